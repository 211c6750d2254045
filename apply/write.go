package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// write brings live, which may be nil, to the desired state.
func (s *Set) write(ctx context.Context, c *child, live client.Object) (client.Object, error) {
	if err := s.render(c); err != nil {
		return nil, err
	}
	switch {
	case live == nil:
		return s.send(ctx, c, s.memory[c.id].bodyOfCreate(c), nil)
	case c.createOnly:
		return s.mark(ctx, c, live)
	}
	if r := s.memory[c.id].lastInvalidUpdate(c, live, time.Now()); r != nil && r.immutable != nil {
		return s.handleInvalid(ctx, c, live, r.immutable)
	}
	applied, err := s.update(ctx, c, live)
	if apierrors.IsInvalid(err) {
		return s.handleInvalid(ctx, c, applied, err)
	}
	return applied, err
}

// update applies to an object that exists. With a refusal it returns the version that was refused.
func (s *Set) update(ctx context.Context, c *child, live client.Object) (client.Object, error) {
	managers := live.GetManagedFields() // read once: an unstructured object converts them each time
	patched, restored, err := s.removeAdditions(ctx, c, live, managers)
	if err != nil || restored {
		return cmp.Or(patched, live), err
	}
	if patched != nil {
		live, managers = patched, patched.GetManagedFields()
	}
	claimed, err := s.claim(ctx, c, live, managers, fields.Exactly)
	if err != nil {
		return live, err
	}
	applied, invalidUpdate := s.send(ctx, c, c.desired, claimed)
	switch {
	case apierrors.IsInvalid(invalidUpdate):
		// What a predecessor holds of a dropped struct, such as a probe's defaults, may be invalid alone.
		live = claimed
		claimed, err = s.claim(ctx, c, live, managers, fields.WholeStructs)
	case invalidUpdate == nil && len(managers) == 0:
		// With managedFields wiped there was nothing to claim, until this apply made
		// the server list the fields that it found.
		live = applied
		claimed, err = s.claim(ctx, c, live, live.GetManagedFields(), fields.Exactly)
	default:
		return applied, invalidUpdate
	}
	if err != nil || claimed.GetResourceVersion() == live.GetResourceVersion() {
		return live, cmp.Or(err, invalidUpdate)
	}
	applied, err = s.send(ctx, c, c.desired, claimed)
	return cmp.Or(applied, claimed), err
}

// removeAdditions repairs with one patch, in place of a claim and an apply, if
// taking out what others added to the subtree gives a state that has a receipt. It
// returns nil if it sent nothing.
func (s *Set) removeAdditions(ctx context.Context, c *child, live client.Object, managers []metav1.ManagedFieldsEntry,
) (_ client.Object, restored bool, err error) {
	if len(c.subtree) == 0 {
		return nil, false, nil
	}
	foreign, err := fields.Foreign(managers, s.applier.FieldManager)
	if err != nil {
		return nil, false, err
	}
	added := c.withoutExcepted(fields.Absent(c.desired.Object, fields.Below(foreign, c.subtree...)))
	if added.Empty() {
		return nil, false, nil
	}
	content, err := objects.Content(live)
	if err != nil {
		return nil, false, err
	}
	replicas, err := s.replicasAmong(ctx, c, content, added, managers)
	added = added.Difference(replicas)
	if err != nil || added.Empty() {
		return nil, false, err
	}
	cleaned := objects.Like(live)
	remaining := &unstructured.Unstructured{Object: fields.Without(content, added).(map[string]any)}
	if err := objects.Share(cleaned, remaining); err != nil {
		return nil, false, err
	}
	want, err := digest(c, cleaned, s.applier.FieldManager)
	if err != nil || !s.hasReceipt(c.id, want) {
		return nil, false, err
	}
	body, err := objects.MergePatch(live, cleaned, false)
	if err != nil {
		return nil, false, err
	}
	if live, err = s.patch(ctx, c.id, live, body); err != nil {
		return nil, false, err
	}
	got, err := digest(c, live, s.applier.FieldManager)
	return live, got == want, err
}

func (s *Set) send(ctx context.Context, c *child, desired *unstructured.Unstructured, live client.Object,
) (client.Object, error) {
	applied, err := s.request(ctx, c, desired, live)
	if err == nil {
		s.wrote(c.id, live, applied)
	}
	return applied, err
}

// request sends an apply that is locked on live, or on there being no object.
func (s *Set) request(ctx context.Context, c *child, desired *unstructured.Unstructured, live client.Object,
	opts ...client.PatchOption,
) (client.Object, error) {
	body := objects.Outline(desired.Object)
	if live != nil {
		body.SetUID(live.GetUID()) // or the apply would re-create a deleted object
		body.SetResourceVersion(live.GetResourceVersion())
	} else {
		// No object has this version, and a create ignores it: if somebody made the
		// object since we looked, this conflicts rather than taking it from them.
		body.SetResourceVersion("1")
	}
	data, err := json.Marshal(body.Object)
	if err != nil {
		return nil, err
	}
	// Unlike client.Apply, a patch has the reply decoded as the cache will decode it,
	// from protobuf if possible. An apply refuses unknown fields in any case, so field
	// validation would only parse the body again, for duplicate keys.
	applied := objects.Named(c.like)
	opts = append(opts, client.FieldOwner(s.applier.FieldManager), client.ForceOwnership,
		client.FieldValidation(metav1.FieldValidationIgnore))
	err = s.target.Client.Patch(ctx, applied, client.RawPatch(types.ApplyPatchType, data), opts...)
	if err != nil {
		return nil, err
	}
	applied.GetObjectKind().SetGroupVersionKind(c.kind)
	return applied, nil
}

func (s *Set) patch(ctx context.Context, id childID, live client.Object, body map[string]any) (client.Object, error) {
	patch, err := objects.LockedPatch(live, body)
	if err != nil {
		return nil, err
	}
	patched := objects.Named(live)
	if err := s.target.Client.Patch(ctx, patched, patch, client.FieldOwner(s.applier.FieldManager)); err != nil {
		return nil, err
	}
	s.wrote(id, live, patched)
	return patched, nil
}

func (s *Set) wrote(id childID, before, after client.Object) {
	if _, ok := s.seen[id]; ok {
		s.seen[id] = after
	}
	if s.observer != nil {
		s.observer.Wrote(before, after)
	}
}
