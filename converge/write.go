package converge

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/objects"
)

// A WriteOption adjusts [Pass.Patch], [Pass.Create] or [Pass.Delete].
type WriteOption int

const (
	// DryRun has the server judge a write, admission included, and store nothing.
	// After a patch or a create, the object holds what would have been stored.
	DryRun WriteOption = iota + 1
	// ManagedFields makes a patch send changes to metadata.managedFields, which it otherwise leaves out.
	ManagedFields
)

func dryRun(opts []WriteOption) []string {
	if slices.Contains(opts, DryRun) {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// Patch stores the changes that the caller has made to obj, which it read in this
// pass, except those to its status. If there are none it sends nothing. obj then
// holds the live object, and keeps its status if the caller has changed that.
//
// It is for objects that are not our children, and for the object of the pass.
func (p *Pass) Patch(ctx context.Context, obj client.Object, opts ...WriteOption) error {
	in, base, err := p.base(obj)
	if err != nil {
		return err
	}
	origin := p.origin(in, base, obj)
	live, err := p.patch(ctx, patchRequest{
		input: in, base: base, origin: origin, obj: obj, dryRun: dryRun(opts), managers: slices.Contains(opts, ManagedFields),
	})
	if err != nil || live == nil {
		return err
	}
	unsent, err := objects.MergePatch(origin, obj, true)
	if err == nil && len(unsent) > 0 {
		live, err = objects.WithStatusOf(live, obj)
	}
	if err != nil {
		return err
	}
	if in.watch == nil {
		defer obj.SetSelfLink(liveMark)
	}
	return copyOut(in, obj, live)
}

// patchStatus is [Pass.Patch] for the status alone, and leaves all of the live object in obj.
func (p *Pass) patchStatus(ctx context.Context, obj client.Object) error {
	in, base, err := p.base(obj)
	if err != nil {
		return err
	}
	live, err := p.patch(ctx, patchRequest{input: in, base: base, origin: p.origin(in, base, obj), obj: obj, status: true})
	if err != nil || live == nil {
		return err
	}
	return copyOut(in, obj, live)
}

// Create makes an object that is not a child of ours: one that is shared, or that
// others will edit. Its kind must be declared, unless the pass has read it through
// [Pass.Live]. If the cache shows that it exists, the error says so and nothing is sent.
// A dry run is for the server alone to judge, so it can be of any kind.
func (p *Pass) Create(ctx context.Context, obj client.Object, opts ...WriteOption) error {
	options := &client.CreateOptions{FieldManager: p.controller.name, DryRun: dryRun(opts)}
	if options.DryRun != nil {
		return p.cluster.GetClient().Create(ctx, obj, options)
	}
	in, known, err := p.lookUp(ctx, obj)
	if err != nil {
		return err
	}
	what := describe(in.spec.Kind.Kind, obj)
	if known != nil {
		resource, _ := meta.UnsafeGuessKindToResource(in.spec.Kind)
		return fmt.Errorf("creating %s: %w", what, apierrors.NewAlreadyExists(resource.GroupResource(), obj.GetName()))
	}
	if err := p.cluster.GetClient().Create(ctx, obj, options); err != nil {
		if apierrors.IsAlreadyExists(err) {
			p.lostRace = err // a conflict, unless the author ignores it
		}
		return fmt.Errorf("creating %s: %w", what, err)
	}
	p.wrote(in, nil, objects.Clone(obj))
	return nil
}

// lookUp returns what the pass knows under obj's name. A live read counts before the cache.
func (p *Pass) lookUp(ctx context.Context, obj client.Object) (*input, client.Object, error) {
	kind, err := p.cluster.GetClient().GroupVersionKindFor(obj)
	if err != nil {
		return nil, nil, err
	}
	key := client.ObjectKeyFromObject(obj)
	for _, in := range p.liveInputs(kind) {
		if known, read := p.seen[seenKey{in, key}]; read {
			return in, known, nil
		}
	}
	in, err := p.inputFor(obj, read)
	if err != nil {
		return nil, nil, err
	}
	if key.Name != "" {
		if in, err = p.inputToShow(ctx, in, key); err != nil {
			return nil, nil, err
		}
	}
	known, err := p.load(ctx, in, key)
	return in, known, err
}

// CreateOrPatch is [Pass.Patch] for an object that a read has found, and [Pass.Create] for one
// that it has not. Read into obj, ignoring NotFound, set the fields that you care for, and call it.
func (p *Pass) CreateOrPatch(ctx context.Context, obj client.Object, opts ...WriteOption) error {
	if obj.GetResourceVersion() == "" {
		return p.Create(ctx, obj, opts...)
	}
	return p.Patch(ctx, obj, opts...)
}

// Delete deletes an object that was read in this pass, provided that it has not
// changed since. One that is gone, or already being deleted, is no error.
func (p *Pass) Delete(ctx context.Context, obj client.Object, opts ...WriteOption) error {
	in, base, err := p.base(obj)
	if err != nil || base.GetDeletionTimestamp() != nil {
		return err
	}
	target := objects.Unstructured(in.spec.Kind)
	target.SetNamespace(base.GetNamespace())
	target.SetName(base.GetName())
	options := append(objects.LockedDelete(base), &client.DeleteOptions{DryRun: dryRun(opts)})
	if err := p.cluster.GetClient().Delete(ctx, target, options...); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", describe(in.spec.Kind.Kind, base), p.noteConflict(err))
	}
	if dryRun(opts) == nil {
		p.wrote(in, base, nil)
	}
	return nil
}

// base returns the version of obj that a write is locked on. If the pass knows
// several, from different caches or live reads, it is the one that obj came from.
func (p *Pass) base(obj client.Object) (in *input, base client.Object, err error) {
	kind, err := p.cluster.GetClient().GroupVersionKindFor(obj)
	if err != nil {
		return nil, nil, err
	}
	candidates := slices.Concat(p.controller.inputs.of(kindID{p.cluster.Name, kind}), p.liveInputs(kind))
	if obj.GetSelfLink() == liveMark {
		candidates = p.liveInputs(kind)
	}
	for _, candidate := range candidates {
		known := p.seen[seenKey{candidate, client.ObjectKeyFromObject(obj)}]
		switch {
		case known == nil || isMetadata(known) && candidate.watch == nil && !isMetadata(obj):
		case p.origin(candidate, known, obj).GetResourceVersion() == obj.GetResourceVersion():
			return candidate, known, nil
		case base == nil:
			in, base = candidate, known
		}
	}
	if base == nil {
		return nil, nil, fmt.Errorf("%s cannot be written: this pass has not read it, or has deleted it",
			describe(kind.Kind, obj))
	}
	return in, base, nil
}

// origin returns the version of which obj is a copy. That is base, unless the
// pass has since written the object through another copy.
func (p *Pass) origin(in *input, base, obj client.Object) client.Object {
	if obj.GetResourceVersion() != base.GetResourceVersion() {
		for _, old := range p.replaced[seenKey{in, client.ObjectKeyFromObject(base)}] {
			if old.GetResourceVersion() == obj.GetResourceVersion() {
				return old
			}
		}
	}
	return base
}

func (p *Pass) noteConflict(err error) error {
	if apierrors.IsConflict(err) {
		p.conflict = true
		p.run.Sent(track.Write{})
	}
	return err
}
