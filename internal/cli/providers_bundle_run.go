package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/controllers/provider/oci"
	"github.com/settle/settle/internal/kube/crdschema"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/term"
)

// A bundleRun has the providers of one command line, and collects its output.
type bundleRun struct {
	bundler provider.Bundler
	// docs and providers are the same objects.
	docs      []manifest.Document
	providers []v1alpha2.Provider
	progress  *term.Progress
	out       strings.Builder
}

func (a *app) newBundleRun(ctx context.Context, files []string, cluster *clusterFlags, opts provider.Options,
) (*bundleRun, error) {
	docs, err := a.readManifests(ctx, files)
	if err != nil {
		return nil, err
	}
	if err := a.checkPlannable(docs, true); err != nil {
		return nil, err
	}
	in, err := a.newPlanInput(ctx, docs, cluster, cluster.given())
	if err != nil {
		return nil, err
	}
	run := &bundleRun{progress: term.NewProgress(a.stderr)}
	if run.docs, run.providers, err = decodeProviders(ctx, in); err != nil {
		return nil, err
	}
	run.bundler = provider.Bundler{Options: opts, Sources: providerSources{in}, Cluster: in.cluster, Warn: run.warn}
	return run, nil
}

// decodeProviders holds the providers in the files to their CRDs, and passes over other kinds.
func decodeProviders(ctx context.Context, in planInput) (docs []manifest.Document, _ []v1alpha2.Provider, _ error) {
	for _, kind := range v1alpha2.Kinds { // the core is first
		for _, doc := range in.all {
			if doc.GVK.Group == v1alpha2.GroupVersion.Group && doc.GVK.Kind == kind.Name {
				docs = append(docs, doc)
			}
		}
	}
	if len(docs) == 0 {
		return nil, nil, fmt.Errorf("nothing to bundle: the input has no provider of %s", v1alpha2.GroupVersion)
	}
	decoder := planDecoder{in.scheme, map[schema.GroupVersionKind]*crdschema.Validator{}}
	objects, err := decoder.decodeAll(ctx, planner{addToScheme: v1alpha2.AddToScheme}, docs)
	if err != nil {
		return nil, nil, err
	}
	providers := make([]v1alpha2.Provider, len(docs))
	for i, doc := range docs {
		providers[i] = objects[i].(v1alpha2.Provider)
		providers[i].SetNamespace(namespaceOf(doc))
	}
	return docs, providers, nil
}

func (r *bundleRun) warn(p v1alpha2.Provider, warning string) {
	r.progress.Printf("%s: %s", term.Safe(providerName(p)), term.Safe(warning))
}

func providerName(p v1alpha2.Provider) string {
	return fmt.Sprintf("%s %s/%s", p.ProviderKind().Name, p.GetNamespace(), p.GetName())
}

// each calls do for every provider, and gives an error its place in the files.
func (r *bundleRun) each(verb string, do func(i int, p v1alpha2.Provider) error) error {
	for i, p := range r.providers {
		r.progress.Update("%s %s", verb, term.Safe(providerName(p)))
		if err := do(i, p); err != nil {
			return r.docs[i].Errorf("%v", err)
		}
	}
	return nil
}

func (r *bundleRun) writeConfigMaps(ctx context.Context) error {
	written := sets.New[string]() // two selectors may choose the same one
	return r.each("Reading", func(_ int, p v1alpha2.Provider) error {
		bundled, err := r.bundler.Release(ctx, p)
		if err != nil {
			return err
		}
		cm, err := bundled.ConfigMap()
		if err != nil {
			return err
		}
		key := cm.Namespace + "/" + cm.Name
		if written.Has(key) {
			return nil
		}
		written.Insert(key)
		if provider.NeedsServerSideApply(cm) {
			r.warn(p, "its ConfigMap is so large that kubectl apply needs --server-side")
		}
		text, err := yaml.Marshal(cm)
		fmt.Fprintf(&r.out, "---\n%s", text)
		return err
	})
}

func (r *bundleRun) writeImages(ctx context.Context) error {
	all := sets.New[string]()
	err := r.each("Rendering", func(_ int, p v1alpha2.Provider) error {
		images, err := r.bundler.Images(ctx, p)
		all = all.Union(images)
		return err
	})
	for _, image := range sets.List(all) {
		fmt.Fprintln(&r.out, image)
	}
	return err
}

// push reads every release before it pushes any.
func (r *bundleRun) push(ctx context.Context, destination oci.Destination) error {
	var releases []provider.Bundled
	err := r.each("Reading", func(_ int, p v1alpha2.Provider) error {
		bundled, err := r.bundler.Release(ctx, p)
		if err != nil {
			return err
		}
		for _, other := range releases {
			sameRepository := v1alpha2.ManifestLabel(other.Provider) == v1alpha2.ManifestLabel(p)
			if sameRepository && other.Version == bundled.Version && !bytes.Equal(other.Components, bundled.Components) {
				return fmt.Errorf("%s has other components for %s, and both would get the same tag; "+
					"push them to different paths", providerName(other.Provider), bundled.Version)
			}
		}
		releases = append(releases, bundled)
		return nil
	})
	if err != nil {
		return err
	}
	return r.each("Pushing", func(i int, p v1alpha2.Provider) error {
		address, err := destination.Push(ctx, v1alpha2.ManifestLabel(p), p.ProviderKind().Type, releases[i].Release)
		fmt.Fprintf(&r.out, "%s %s %s\n", providerName(p), releases[i].Version, address)
		return err
	})
}
