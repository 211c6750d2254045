package converge

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/watch"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// A patchRequest is the difference between origin and obj, locked on base.
type patchRequest struct {
	*input
	base, origin, obj client.Object
	status, managers  bool
	dryRun            []string
}

// patch returns the object as readers now see it, or nil if nothing was sent.
func (p *Pass) patch(ctx context.Context, r patchRequest) (client.Object, error) {
	body, err := objects.MergePatch(r.origin, r.obj, r.status)
	if err == nil && r.spec.Project != nil {
		err = p.keepHiddenFields(ctx, r, body)
	}
	if err == nil && r.managers && !fields.SameEntries(r.origin.GetManagedFields(), r.obj.GetManagedFields()) {
		(&unstructured.Unstructured{Object: body}).SetManagedFields(r.obj.GetManagedFields())
	}
	if err == nil && len(body) == 0 {
		p.controller.metrics.avoided.Inc()
		return nil, nil
	}
	var live client.Object
	if err == nil {
		live, err = p.sendPatch(ctx, r, body)
	}
	// A Go type cannot tell a zero from a field that is not stored, so the difference leaves it out.
	if objects.AddFields(body, r.obj, requiredFields(err, r.status)) {
		live, err = p.sendPatch(ctx, r, body)
	}
	if apierrors.IsNotFound(err) {
		key := client.ObjectKeyFromObject(r.base)
		if r.status && p.cluster.GetAPIReader().Get(ctx, key, objects.Like(r.spec.Like)) == nil {
			return nil, fmt.Errorf("patching %s: the kind has no status subresource", describe(r.spec.Kind.Kind, r.base))
		}
		p.conflict = true
	}
	if err != nil {
		return nil, fmt.Errorf("patching %s: %w", describe(r.spec.Kind.Kind, r.base), p.noteConflict(err))
	}
	if r.dryRun == nil {
		p.wrote(r.input, r.base, live)
	}
	return r.spec.View(live)
}

func (p *Pass) sendPatch(ctx context.Context, r patchRequest, body map[string]any) (client.Object, error) {
	patch, err := objects.LockedPatch(r.base, body)
	if err != nil {
		return nil, err
	}
	live := objects.Like(r.spec.Like)
	live.SetNamespace(r.base.GetNamespace())
	live.SetName(r.base.GetName())
	options := client.PatchOptions{FieldManager: p.controller.name, DryRun: r.dryRun}
	if r.status {
		statusOptions := &client.SubResourcePatchOptions{PatchOptions: options}
		return live, p.cluster.GetClient().Status().Patch(ctx, live, patch, statusOptions)
	}
	return live, p.cluster.GetClient().Patch(ctx, live, patch, &options)
}

// keepHiddenFields rewrites a patch of a projection, so that it leaves alone what that hides.
// A merge patch replaces a list whole, so for one that may be trimmed it reads the rest.
func (p *Pass) keepHiddenFields(ctx context.Context, r patchRequest, body map[string]any) error {
	if err := objects.SpareHiddenKeys(body, r.origin); err != nil {
		return err
	}
	if watch.ShowsAllLists(r.base) || !objects.ReplacesList(body) {
		return nil
	}
	whole := objects.Like(r.spec.Like)
	if err := p.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(r.base), whole); err != nil {
		return err
	}
	return objects.SpareHiddenItems(body, r.origin, whole) // if whole is newer than base, the lock refuses the patch
}

// requiredFields returns the paths that the server has found missing.
func requiredFields(err error, ofStatus bool) (paths []string) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		if cause.Type != metav1.CauseTypeFieldValueRequired {
			continue
		}
		paths = append(paths, cause.Field)
		if ofStatus { // older servers, such as 1.30, give the path from the status down
			paths = append(paths, "status."+cause.Field)
		}
	}
	return paths
}
