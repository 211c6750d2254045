package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// customObjects returns the objects of the provider's CRDs: the names of those of others, and its own
// components. It stops once it has too many names to show.
func (in installer) customObjects(ctx context.Context, crds []unstructured.Unstructured,
) (users []string, components []*metav1.PartialObjectMetadata, _ error) {
	isComponent, err := in.componentTest(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, crd := range crds {
		kind, served := servedKind(&crd)
		if !served {
			continue
		}
		for next, more := "", true; more && len(users) <= maxNamedObjects; {
			page := &metav1.PartialObjectMetadataList{}
			page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if err := in.live.List(ctx, page, client.Limit(objectsPerPage), client.Continue(next)); err != nil {
				return nil, nil, fmt.Errorf("listing %s: %w", crd.GetName(), err)
			}
			for _, obj := range page.Items {
				obj.SetGroupVersionKind(kind)
				if id := (render.ID{GroupKind: kind.GroupKind(), Namespace: obj.Namespace, Name: obj.Name}); isComponent(id, &obj) {
					components = append(components, &obj)
				} else {
					users = append(users, id.String())
				}
			}
			next, more = page.Continue, page.Continue != ""
		}
	}
	return users, components, nil
}

// crdsInUse returns those that the provider applies or shares, and that no other provider has taken on for good.
func (in installer) crdsInUse(ctx context.Context) ([]unstructured.Unstructured, error) {
	crds, err := in.labelled(ctx, crdKind)
	if err != nil {
		return nil, err
	}
	requirements := sharedCRDsRecord.get(in.provider)
	crds = slices.DeleteFunc(crds, func(crd unstructured.Unstructured) bool {
		dropped := crd.GetLabels()[apply.OwnerLabel] == "" && !takingOver(in.provider)
		return dropped && !requirements[crd.GetName()].InUse
	})
	peers, err := in.peers()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(requirements)) {
		crd := objects.Unstructured(crdKind)
		err := in.live.Get(ctx, client.ObjectKey{Name: name}, crd)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && requirements[name].InUse && !in.isOurs(crd) && !isServedByPeer(crd, peers) {
			crds = append(crds, *crd)
		}
	}
	return crds, nil
}

func isServedByPeer(crd *unstructured.Unstructured, peers map[string]peer) bool {
	p, exists := peers[crd.GetLabels()[providerLabel]]
	return exists && p.GetDeletionTimestamp() == nil && p.GetStatus().InstalledVersion != "" &&
		(crd.GetLabels()[apply.OwnerLabel] != "" || takingOver(p))
}

// handOverCRDs lets go of those that another provider ships too, and returns the labels of those providers.
// We go on sharing each until it has been taken, since our webhook converts its objects until then.
func (in installer) handOverCRDs(ctx context.Context, crds []unstructured.Unstructured) ([]string, error) {
	peers, err := in.peers()
	if err != nil {
		return nil, err
	}
	heirs, requirements := sets.New[string](), map[string]crdRequirement{}
	maps.Copy(requirements, sharedCRDsRecord.get(in.provider))
	for _, crd := range crds {
		its := successorsOf(crd.GetName(), peers)
		heirs.Insert(its...)
		if its == nil || !in.isOurs(&crd) {
			continue
		}
		requirements[crd.GetName()] = crdRequirement{InUse: true}
		sharedCRDsRecord.set(in.provider, requirements)
		if err := in.pass.Patch(ctx, in.provider); err != nil {
			return nil, err
		}
		if crd.GetLabels()[apply.OwnerLabel] != "" {
			if err := in.pass.Release(ctx, &crd); err != nil {
				return nil, err
			}
		}
	}
	return sets.List(heirs), nil
}

func successorsOf(crd string, peers map[string]peer) (labels []string) {
	for label, p := range peers {
		if _, ships := p.requirements[crd]; ships && p.GetDeletionTimestamp() == nil {
			labels = append(labels, label)
		}
	}
	return labels
}

// componentTest returns a test for the objects that the deletion would remove.
func (in installer) componentTest(ctx context.Context) (func(render.ID, metav1.Object) bool, error) {
	leftovers, err := in.leftovers(ctx, nil)
	known := sets.New[render.ID]()
	for _, obj := range leftovers {
		known.Insert(render.IDOf(obj))
	}
	for _, receipt := range in.provider.GetStatus().Receipts {
		known.Insert(idOf(receipt))
	}
	return func(id render.ID, obj metav1.Object) bool {
		return known.Has(id) || obj.GetLabels()[providerLabel] == api.ManifestLabel(in.provider) &&
			fields.Applied(obj.GetManagedFields(), fieldManager(in.provider.ProviderKind())) >= 0
	}, err
}

// servedKind prefers the version in which objects are stored, since listing that needs no conversion webhook.
func servedKind(crd *unstructured.Unstructured) (kind schema.GroupVersionKind, served bool) {
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	for _, version := range render.Items(crd.Object, "spec", "versions") {
		if version["served"] == true && (kind.Version == "" || version["storage"] == true) {
			kind.Version, _ = version["name"].(string)
		}
	}
	return kind, kind.Version != ""
}
