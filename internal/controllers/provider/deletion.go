package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/objects"
)

const (
	maxNamedObjects = 10
	objectsPerPage  = 100
	// finalizeWithin is how long a component may hold up the deletion of the controller that finalizes it.
	finalizeWithin = 30 * time.Second
)

// finalize removes the components but for the CRDs, once no object needs their controllers.
func (r *reconciler) finalize(ctx context.Context, p *converge.Pass, provider api.Provider) error {
	nothing, err := r.newInstaller(ctx, p, provider)
	if err != nil {
		return err
	}
	orphaned, err := nothing.orphaned(ctx)
	switch {
	case err != nil:
		return err
	case orphaned:
		return nothing.releaseAll(ctx)
	case provider.GetAnnotations()[api.ForceDeleteAnnotation] == "true":
	case nothing.namespace.DeletionTimestamp != nil:
		// Its controllers go with the Namespace. To wait would only leave their webhooks to refuse requests.
	default:
		if err := nothing.awaitObjects(ctx); err != nil {
			return err
		}
	}
	return nothing.prune(ctx)
}

// orphaned reports whether the deletion had --cascade=orphan.
func (in installer) orphaned(ctx context.Context) (bool, error) {
	orphaned, err := in.pass.Orphaned(ctx)
	if errors.Is(err, converge.ErrCascadeUnknown) && !apierrors.IsForbidden(err) {
		err = nil // there is no Lease, and we have applied nothing
	}
	if orphaned || err != nil {
		return orphaned, err
	}
	return in.lostAllOwners(ctx)
}

// lostAllOwners reports an orphaning that came before the provider had its Lease. Its
// Deployments then had no owner but the provider, and the garbage collector has left them none.
func (in installer) lostAllOwners(ctx context.Context) (bool, error) {
	deployments, err := in.labelled(ctx, render.Deployment.WithVersion("v1"))
	hasOwner := func(d unstructured.Unstructured) bool { return len(d.GetOwnerReferences()) > 0 }
	return wasInstalled(in.provider) && len(deployments) > 0 && !slices.ContainsFunc(deployments, hasOwner), err
}

// wasInstalled is false for a provider that was refused, such as a second one of its name.
func wasInstalled(provider api.Provider) bool {
	status := provider.GetStatus()
	return status.InstalledVersion != "" || len(status.Receipts) > 0 ||
		provider.GetAnnotations()[api.AppliedHashAnnotation] != ""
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
	err := in.editOwners(ctx, func(owners []metav1.OwnerReference) []metav1.OwnerReference {
		return slices.DeleteFunc(owners, isNamespace)
	})
	if err == nil {
		in.pass.Event(corev1.EventTypeNormal, "Released", "The components stay, since the deletion had --cascade=orphan")
	}
	return err
}

// awaitObjects returns nil once the provider's CRDs have no objects that its controllers must still finalize.
func (in installer) awaitObjects(ctx context.Context) error {
	if !wasInstalled(in.provider) {
		return nil
	}
	crds, err := in.crdsInUse(ctx)
	if err != nil {
		return err
	}
	heirs, err := in.handOverCRDs(ctx, crds)
	if err != nil {
		return err
	}
	users, components, err := in.customObjects(ctx, crds)
	if err == nil && len(users) == 0 {
		return in.deleteFirst(ctx, components)
	}
	in.pass.After(notOwnedRetry) // the objects are not watched
	wayOut := fmt.Sprintf("To remove the controllers all the same, annotate the provider with %s=true",
		api.ForceDeleteAnnotation)
	if err != nil {
		return converge.WithReason(api.ReasonInUse,
			fmt.Errorf("the deletion waits, since it is unknown whether objects still need the provider: %w. %s", err, wayOut))
	}
	if len(users) > maxNamedObjects {
		users = append(users[:maxNamedObjects], "and more")
	}
	remedy := "Delete those"
	if len(heirs) > 0 {
		remedy = fmt.Sprintf("Wait for %s to take over the CRDs that it ships too, and delete the objects of any others",
			strings.Join(heirs, " or "))
	}
	return converge.Waiting(api.ReasonInUse,
		"The deletion waits for the objects that still need the provider's controllers: %s. %s. %s",
		strings.Join(users, ", "), remedy, wayOut)
}

// deleteFirst gives the controllers a moment to finalize the components of their own kinds.
func (in installer) deleteFirst(ctx context.Context, components []*metav1.PartialObjectMetadata) error {
	var result error
	for _, obj := range components {
		overdue := obj.DeletionTimestamp != nil && in.pass.Now().Sub(obj.DeletionTimestamp.Time) > finalizeWithin
		if len(obj.Finalizers) == 0 || overdue {
			continue
		}
		if err := in.pass.Delete(ctx, obj); err != nil {
			return err
		}
		in.pass.After(time.Second)
		result = converge.Waiting(api.ReasonInUse,
			"The provider's controllers are finalizing the components of their own kinds")
	}
	return result
}
