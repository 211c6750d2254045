package provider

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/objects"
)

// prune removes what is not in the render. A CRD stays, free for a later install to adopt.
func (in installer) prune(ctx context.Context) error {
	wanted := idsOf(in.result)
	err := in.releaseCRDs(ctx, wanted)
	if err == nil {
		err = in.deleteLeftovers(ctx, wanted)
	}
	if err == nil {
		err = in.pass.Prune(ctx, in.kindsToPrune()...)
	}
	if errors.Is(err, apply.ErrTerminating) {
		return nil // the controller that would finalize the component is gone too
	}
	return failed(api.ConditionInstalled, api.ReasonDeletion, err)
}

// restoredKinds are those that a provider had before it lost its receipts. They are kept
// beyond the first prune, since a restore may bring a dropped component back after that.
type restoredKinds []metav1.TypeMeta

// kindsToPrune returns the unusual kinds among which there may be components that have no receipt.
func (in installer) kindsToPrune() (kinds []client.Object) {
	restored, current := converge.State[restoredKinds](in.pass), unusualKinds(in.result)
	for _, kind := range kindsRecord.get(in.provider) {
		hasReceipt := func(r apply.Receipt) bool { return idOf(r).GroupKind == kind.GroupVersionKind().GroupKind() }
		if !slices.ContainsFunc(in.provider.GetStatus().Receipts, hasReceipt) && !slices.Contains(*restored, kind) {
			*restored = append(*restored, kind)
		}
	}
	seen := sets.New[schema.GroupKind]()
	for _, kind := range append(current, *restored...) {
		if gvk := kind.GroupVersionKind(); !seen.Has(gvk.GroupKind()) {
			seen.Insert(gvk.GroupKind())
			kinds = append(kinds, objects.Unstructured(gvk))
		}
	}
	return kinds
}

func unusualKinds(result *render.Result) (kinds []metav1.TypeMeta) {
	for _, c := range result.Components {
		kind := metav1.TypeMeta{APIVersion: c.APIVersion, Kind: c.Kind}
		if c.GroupKind != render.CRD && !slices.Contains(usualKinds, kind.GroupVersionKind()) &&
			!slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// idsOf names each component twice, since only the cluster knows whether a rare kind is namespaced.
func idsOf(result *render.Result) sets.Set[render.ID] {
	ids := sets.New[render.ID]()
	for _, c := range result.Components {
		ids.Insert(c.ID, render.ID{GroupKind: c.GroupKind, Name: c.Name})
	}
	return ids
}

func (in installer) releaseCRDs(ctx context.Context, wanted sets.Set[render.ID]) error {
	crds := listOf(crdKind)
	ofProvider := client.MatchingLabels{providerLabel: api.ManifestLabel(in.provider)}
	if err := in.pass.List(ctx, crds, ofProvider, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range crds.Items {
		if crd := &crds.Items[i]; !wanted.Has(render.IDOf(crd)) {
			if err := in.pass.Release(ctx, crd); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in installer) deleteLeftovers(ctx context.Context, wanted sets.Set[render.ID]) error {
	leftovers, err := in.leftovers(ctx, wanted)
	if err != nil {
		return err
	}
	for _, obj := range leftovers {
		if err := in.pass.Delete(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}

func listOf(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}
