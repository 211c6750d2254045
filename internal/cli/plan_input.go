package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/manifest"
)

func (a *app) readPlanInput(
	ctx context.Context, files []string, cluster *clusterFlags, gate gateFlags,
) (in planInput, err error) {
	in.all, err = a.readManifests(ctx, files)
	if gate.prune && len(files) == 1 && errors.Is(err, manifest.ErrEmpty) {
		err = nil // the last file has been deleted
	}
	if err != nil {
		return in, err
	}
	if err := a.checkPlannable(in.all, gate.prune); err != nil {
		return in, err
	}
	return a.newPlanInput(ctx, in.all, cluster, cluster.given())
}

func (a *app) newPlanInput(
	ctx context.Context, docs []manifest.Document, cluster *clusterFlags, connect bool,
) (in planInput, err error) {
	in.all, in.byKind = docs, map[schema.GroupVersionKind][]manifest.Document{}
	for _, doc := range in.all {
		in.byKind[doc.GVK] = append(in.byKind[doc.GVK], doc)
	}
	var kinds []func(*runtime.Scheme) error
	for _, p := range a.planners {
		kinds = append(kinds, p.addToScheme)
	}
	in.scheme, err = schemeWith(kinds...)
	if err != nil || !connect {
		return in, err
	}
	if in.config, err = cluster.load(); err != nil {
		return in, err
	}
	if _, err := checkCluster(ctx, in.config); err != nil {
		return in, err
	}
	in.cluster, err = client.New(in.config, client.Options{Scheme: in.scheme, DryRun: new(true)})
	return in, err
}

// checkPlannable refuses input that would be passed over in silence.
func (a *app) checkPlannable(docs []manifest.Document, mayBeEmpty bool) error {
	var kinds []schema.GroupKind
	var live []schema.GroupVersionKind
	for _, p := range a.planners {
		kinds, live = append(kinds, p.kinds...), append(live, p.live...)
	}
	seen, others := map[string]manifest.Document{}, sets.New[string]()
	for _, doc := range docs {
		if !slices.Contains(kinds, doc.GVK.GroupKind()) {
			if err := cmp.Or(misspeltKind(doc, kinds), misspeltLiveKind(doc, live)); err != nil {
				return err
			}
			others.Insert(doc.GVK.Kind)
			continue
		}
		if doc.Name == "" {
			return doc.Errorf("metadata.name is missing")
		}
		if first, twice := seen[doc.String()]; twice {
			return doc.Errorf("already defined at %s:%d; remove one of them", first.File, first.Line)
		}
		seen[doc.String()] = doc
	}
	if len(seen) == 0 && !mayBeEmpty {
		return fmt.Errorf("nothing to plan: the input has only %s; plan needs one of %s",
			strings.Join(sets.List(others), ", "), strings.Join(a.plannedKinds(), ", "))
	}
	return nil
}

// misspeltKind reports a document whose kind or group is nearly one of ours.
func misspeltKind(doc manifest.Document, kinds []schema.GroupKind) error {
	var inGroup []string
	for _, kind := range kinds {
		if kind.Group == doc.GVK.Group {
			inGroup = append(inGroup, kind.Kind)
		} else if kind.Kind == doc.GVK.Kind &&
			(doc.GVK.Group == "" || manifest.Closest(doc.GVK.Group, []string{kind.Group}) != "") {
			return doc.Errorf("unknown apiVersion %q; did you mean the group %s?", doc.GVK.GroupVersion(), kind.Group)
		}
	}
	// NFKC turns full-width letters into the usual ones.
	if near := manifest.Closest(norm.NFKC.String(doc.GVK.Kind), inGroup); near != "" {
		return doc.Errorf("unknown kind; did you mean %s?", near)
	}
	return nil
}

// misspeltLiveKind reports a document that is nearly one of the live state, and so would count for nothing.
func misspeltLiveKind(doc manifest.Document, live []schema.GroupVersionKind) error {
	if slices.Contains(live, doc.GVK) {
		return nil
	}
	var kinds []schema.GroupKind
	for _, gvk := range live {
		if gvk.GroupKind() == doc.GVK.GroupKind() {
			return doc.Errorf("unknown apiVersion %q; write %s", doc.GVK.GroupVersion(), gvk.GroupVersion())
		}
		kinds = append(kinds, gvk.GroupKind())
	}
	return misspeltKind(doc, kinds)
}
