package apply

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// Preview overwrites obj with what [Set.Apply] would leave in the cluster, or returns
// the error that it would. It changes nothing, and does not keep the child from being
// pruned. A settled child costs no request, and any other one or two dry runs.
//
// If the server cannot show the result, obj gets no defaults. That is so for a child that
// would be made again, and for one that is valid only once a predecessor's fields are gone.
func (s *Set) Preview(ctx context.Context, obj client.Object, opts ...Option) error {
	c, err := s.prepare(obj, opts)
	if err != nil {
		return fmt.Errorf("previewing %w", err)
	}
	after, err := s.preview(ctx, c)
	if err != nil {
		return fmt.Errorf("previewing %s: %w", c.id, err)
	}
	return objects.Assign(obj, after)
}

func (s *Set) preview(ctx context.Context, c *child) (client.Object, error) {
	live, err := s.read(ctx, c.id, c.like)
	if err != nil {
		return nil, err
	}
	if live != nil {
		if settled, err := s.settled(c, live); err != nil || settled {
			return live, err
		}
		if err := s.checkOwner(live, c.adopt); err != nil || c.createOnly {
			return live, err
		}
	}
	if err := s.render(c); err != nil {
		return nil, err
	}
	if live == nil {
		return s.request(ctx, c, c.desired, nil, client.DryRunAll)
	}
	after, claims, err := s.previewUpdate(ctx, c, live)
	if !apierrors.IsInvalid(err) {
		return after, err
	}
	immutable, findErr := s.findImmutable(ctx, c, live, err)
	switch {
	case findErr != nil:
		return nil, findErr
	case immutable == nil:
		return nil, err
	case c.mayRecreate():
		return c.desired, s.tryCreate(ctx, c)
	case claims && immutable.rule != "":
		return c.desired, nil
	}
	return nil, immutable
}

// previewUpdate cannot claim, since one dry run does not see another. It takes the claimed
// fields out of the apply's result, and has a second dry run put back the defaults.
func (s *Set) previewUpdate(ctx context.Context, c *child, live client.Object) (_ client.Object, claims bool, _ error) {
	entries, replicas, err := s.planClaim(ctx, c, live, live.GetManagedFields(), fields.Exactly)
	if err != nil {
		return nil, false, err
	}
	claims = entries != nil
	body, err := previewBody(c, live, replicas)
	if err != nil {
		return nil, claims, err
	}
	after, err := s.request(ctx, c, body, live, client.DryRunAll)
	if err != nil || !claims {
		return after, claims, err
	}
	removed, err := fields.Removed(entries, after.GetManagedFields(), s.applier.FieldManager)
	if err != nil || removed.Empty() {
		return after, claims, err
	}
	content, err := objects.Content(after)
	if err != nil {
		return nil, claims, err
	}
	cleaned := &unstructured.Unstructured{Object: fields.Without(content, removed).(map[string]any)}
	changes, err := objects.MergePatch(live, cleaned, false)
	if err != nil {
		return nil, claims, err
	}
	patch, err := objects.LockedPatch(live, changes)
	if err != nil {
		return nil, claims, err
	}
	after = objects.Named(live)
	return after, claims, s.target.Client.Patch(ctx, after, patch, client.FieldOwner(s.applier.FieldManager),
		client.DryRunAll)
}

// previewBody is the desired object with the count that a claim would keep.
func previewBody(c *child, live client.Object, replicas *fieldpath.Set) (*unstructured.Unstructured, error) {
	if replicas.Empty() {
		return c.desired, nil
	}
	content, err := objects.Content(live)
	if err != nil {
		return nil, err
	}
	body := c.desired.DeepCopy()
	for path := range replicas.All() {
		var names []string
		for _, step := range path {
			names = append(names, *step.FieldName)
		}
		count, _, _ := unstructured.NestedFieldNoCopy(content, names...)
		if err := unstructured.SetNestedField(body.Object, count, names...); err != nil {
			return nil, err
		}
	}
	return body, nil
}
