package provider

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
)

// checkApplicable says why applying t would lose something, or take what is not ours.
func (v clusterView) checkApplicable(t *target) error {
	if sourcesOf(v.provider).Has(t.ID) {
		return fmt.Errorf("the components hold %s, which the provider reads; give one of them another name", t.ID)
	}
	if t.live == nil {
		return nil
	}
	if t.GroupKind == render.CRD {
		return checkStoredVersions(t, isRollingBack(v.provider))
	}
	applied := slices.ContainsFunc(v.provider.GetStatus().Receipts, func(r apply.Receipt) bool { return idOf(r) == t.ID })
	switch theirs := t.live.GetLabels()[providerLabel]; {
	case t.adoptable(), t.owned() && applied:
		return nil
	case theirs != "":
		return fmt.Errorf("%s exists and belongs to the provider %s", t.ID, theirs)
	default:
		return fmt.Errorf("%s exists and was not installed for this provider; delete it, or hand it over with the "+
			"label %s=%s",
			t.ID, providerLabel, api.ManifestLabel(v.provider))
	}
}

func idOf(r apply.Receipt) render.ID {
	return render.ID{
		GroupKind: schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind(), Namespace: r.Namespace, Name: r.Name,
	}
}

// sourcesOf returns the objects that the spec names as inputs.
func sourcesOf(provider api.Provider) sets.Set[render.ID] {
	ids := sets.New[render.ID]()
	for kind, ref := range map[string]*api.Reference{
		"Secret": provider.GetSpec().ConfigSecret, "ConfigMap": provider.GetSpec().AdditionalManifests,
	} {
		if ref != nil {
			key := keyOf(provider, ref)
			ids.Insert(render.ID{GroupKind: schema.GroupKind{Kind: kind}, Namespace: key.Namespace, Name: key.Name})
		}
	}
	return ids
}

func versionsOf(crd *unstructured.Unstructured) sets.Set[string] {
	names := sets.New[string]()
	for _, version := range render.Items(crd.Object, "spec", "versions") {
		name, _ := version["name"].(string)
		names.Insert(name)
	}
	return names
}

// droppedVersions returns the versions in which a CRD's objects may be stored, but which it would no longer have.
func droppedVersions(live, desired *unstructured.Unstructured) []string {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	return sets.List(sets.New(stored...).Difference(versionsOf(desired)))
}

func storageVersion(crd *unstructured.Unstructured) (name string) {
	for _, version := range render.Items(crd.Object, "spec", "versions") {
		if version["storage"] == true {
			name, _ = version["name"].(string)
		}
	}
	return name
}

func checkStoredVersions(t *target, isRollingBack bool) error {
	stored := storageVersion(t.live)
	if isRollingBack && stored != storageVersion(t.desired) {
		return fmt.Errorf("the upgrade cannot be called off, since %s has the new stored version %s", t.ID, stored)
	}
	if dropped := droppedVersions(t.live, t.desired); len(dropped) > 0 {
		return fmt.Errorf("%s would lose the stored version %s; migrate its objects, then take that version out of the "+
			"CRD's status.storedVersions",
			t.ID, strings.Join(dropped, ", "))
	}
	return nil
}

// altersCRD leaves out a write that only takes a CRD over.
func altersCRD(t *target) bool {
	if t.GroupKind != render.CRD || t.live == nil {
		return false
	}
	live, errLive := crdDigest(t.live)
	desired, errDesired := crdDigest(t.desired)
	return live != desired || errLive != nil || errDesired != nil
}

// gainsConvertedVersion reports whether a webhook would be asked about a version that the running pods do not know.
func gainsConvertedVersion(t *target) bool {
	if t.GroupKind != render.CRD || t.live == nil {
		return false
	}
	strategy, _, _ := unstructured.NestedString(t.desired.Object, "spec", "conversion", "strategy")
	return strategy == "Webhook" && !versionsOf(t.live).IsSuperset(versionsOf(t.desired))
}

// explainMissingKind names what to install, if err says that the cluster lacks c's kind.
func explainMissingKind(c render.Component, err error) error {
	switch {
	case !meta.IsNoMatchError(err):
		return err
	case c.Group == render.CertManagerGroup:
		return fmt.Errorf("cert-manager's CRDs are missing; install cert-manager: %w", err)
	}
	return fmt.Errorf("the CRD of %s is missing: %w", c.GroupKind, err)
}
