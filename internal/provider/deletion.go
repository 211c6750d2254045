package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/fields"
	"github.com/settle/settle/internal/objects"
	"github.com/settle/settle/internal/provider/render"
)

const (
	maxNamedObjects = 10
	objectsPerPage  = 100
)

// finalize removes the components but for the CRDs, once no object needs their controllers.
func (r *reconciler) finalize(ctx context.Context, p *converge.Pass, provider api.Provider) error {
	r.renders.forget(provider)
	nothing := installer{site: r.site(p, provider), pass: p, result: &render.Result{}}
	orphaned, err := r.markers.Orphaned(ctx, provider)
	if err == nil && !orphaned {
		orphaned, err = nothing.lostAllOwners(ctx)
	}
	switch {
	case err != nil:
		return err
	case orphaned:
		return nothing.releaseAll(ctx)
	case provider.GetAnnotations()[api.ForceDeleteAnnotation] != "true":
		if err := nothing.checkUnused(ctx); err != nil {
			p.After(lookAgain) // the objects are not watched
			return err
		}
	}
	return report(provider, nothing.prune(ctx))
}

// lostAllOwners reports an orphaning that came before the provider had its marker. Its
// Deployments then had no owner but the provider, and the garbage collector has left them none.
func (in installer) lostAllOwners(ctx context.Context) (bool, error) {
	deployments, err := in.labelled(ctx, render.Deployment.WithVersion("v1"))
	return wasInstalled(in.provider) && len(deployments) > 0 && !slices.ContainsFunc(deployments, func(d unstructured.Unstructured) bool {
		return len(d.GetOwnerReferences()) > 0
	}), err
}

// wasInstalled is false for a provider that was refused, such as a second one of its name.
func wasInstalled(provider api.Provider) bool {
	status := provider.GetStatus()
	return status.InstalledVersion != "" || len(status.Receipts) > 0 || provider.GetAnnotations()[api.AppliedHashAnnotation] != ""
}

// releaseAll leaves the components running, for a later provider to take over.
func (in installer) releaseAll(ctx context.Context) error {
	for _, receipt := range in.provider.GetStatus().Receipts {
		obj := objects.Unstructured(schema.FromAPIVersionAndKind(receipt.APIVersion, receipt.Kind))
		obj.SetNamespace(receipt.Namespace)
		obj.SetName(receipt.Name)
		if err := in.pass.Release(ctx, obj); err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

// checkUnused returns nil if the provider's CRDs have no objects but for its own components.
func (in installer) checkUnused(ctx context.Context) error {
	users, err := in.users(ctx)
	wayOut := fmt.Sprintf("To remove the controllers all the same, annotate the provider with %s=true", api.ForceDeleteAnnotation)
	switch {
	case err != nil:
		return converge.WithReason(api.ReasonInUse, fmt.Errorf("the deletion waits, since it is unknown whether objects still need the provider: %w. %s", err, wayOut))
	case len(users) == 0:
		return nil
	case len(users) > maxNamedObjects:
		users = append(users[:maxNamedObjects], "and more")
	}
	return converge.Waiting(api.ReasonInUse, "The deletion waits for the objects that still need the provider's controllers: %s. Delete those. %s",
		strings.Join(users, ", "), wayOut)
}

// users names the objects of the provider's CRDs that are not among its components. It stops once it has too many to show.
func (in installer) users(ctx context.Context) (names []string, _ error) {
	if !wasInstalled(in.provider) {
		return nil, nil
	}
	crds, err := in.labelled(ctx, crdKind)
	if err != nil {
		return nil, err
	}
	isComponent, err := in.componentTest(ctx)
	if err != nil {
		return nil, err
	}
	for _, crd := range crds {
		kind, served := servedKind(&crd)
		if dropped := crd.GetLabels()[apply.OwnerLabel] == "" && !takingOver(in.provider); dropped || !served {
			continue
		}
		for next, more := "", true; more && len(names) <= maxNamedObjects; {
			page := &metav1.PartialObjectMetadataList{}
			page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if err := in.uncached.List(ctx, page, client.Limit(objectsPerPage), client.Continue(next)); err != nil {
				return nil, fmt.Errorf("listing %s: %w", crd.GetName(), err)
			}
			for _, obj := range page.Items {
				if id := (render.ID{GroupKind: kind.GroupKind(), Namespace: obj.Namespace, Name: obj.Name}); !isComponent(id, &obj) {
					names = append(names, id.String())
				}
			}
			next, more = page.Continue, page.Continue != ""
		}
	}
	return names, nil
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
