package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/cascade"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// ErrCascadeUnknown is in the error of [Pass.Orphaned] if nothing tells how the object
// was deleted. That takes a deletion while the controller was down, and then either no
// children, or none with an owner reference and no right to get and create Leases. It will not pass.
var ErrCascadeUnknown = errors.New("nothing shows whether the deletion had --cascade=orphan")

// maxDeletionEventDelay is how soon the event of a deletion must come to be trusted. One from a
// relist may have skipped the finalizer "orphan".
const maxDeletionEventDelay = 10 * time.Second

type cascadeMemory struct {
	// leasePlaced is set if the Lease exists, or may not be made.
	leasePlaced bool
	// concluded outlasts the children that showed it.
	concluded cascade.Deletion
}

// NoOwnerReferences leaves out the children's controller references, so that the
// garbage collector never deletes one before the finalizer has decided. Each object
// gets the Lease of [Pass.Orphaned] before its first pass.
func (b *Builder[T]) NoOwnerReferences() *Builder[T] {
	b.def.noOwnerReferences = true
	return b
}

// Orphaned tells a finalizer whether its object was deleted with --cascade=orphan,
// even if the controller was down then. [Pass.Prune] asks by itself.
//
// Owner references show it. An object that has children, but none with a reference,
// gets an empty Lease for the purpose, if the controller may get and create Leases.
func (p *Pass) Orphaned(ctx context.Context) (bool, error) {
	if p.original.GetDeletionTimestamp() == nil {
		return false, nil
	}
	m := p.childMemory()
	watched, _ := p.controller.watchedDeletion(p.original)
	how := cmp.Or(cascade.ByFinalizers(p.original), m.concluded)
	if watched == cascade.Orphan {
		how = cascade.Orphan
	}
	if how == cascade.Unmarked {
		var err error
		if how, err = p.In(p.controller.home).deduceDeletion(ctx); err != nil {
			return false, err
		}
	}
	m.concluded = how
	return how == cascade.Orphan, nil
}

// deduceDeletion goes by what the garbage collector has left, and last by the watch.
func (p *Pass) deduceDeletion(ctx context.Context) (cascade.Deletion, error) {
	byChildren, hasChildren, err := p.deletionByChildren(ctx)
	if err != nil || byChildren == cascade.Cascading {
		return byChildren, err
	}
	byLease, err := cascade.ByLease(ctx, p.cluster, p.original)
	watched, heard := p.controller.watchedDeletion(p.original)
	switch {
	case err != nil && !apierrors.IsForbidden(err), byLease != cascade.Unmarked:
		return byLease, err
	case byChildren == cascade.Orphan:
		return cascade.Orphan, nil
	case watched != cascade.Unmarked:
		return watched, nil
	case err == nil && (hasChildren || len(p.storedReceipts()) > 0 || p.hasRemoteChildren()):
		return p.deletionWithoutLease(ctx)
	case !heard && p.childMemory().warm && time.Since(p.original.GetDeletionTimestamp().Time) < maxDeletionEventDelay:
		p.After(100 * time.Millisecond) // the cache is ahead of its events
		return cascade.Unmarked, Waiting("Terminating", "finding out how the object was deleted")
	case err != nil:
		return cascade.Unmarked, fmt.Errorf("%w: %w", ErrCascadeUnknown, err)
	}
	return cascade.Unmarked, ErrCascadeUnknown
}

// deletionWithoutLease concludes that a deletion in the foreground has taken the Lease, if there can have been one.
func (p *Pass) deletionWithoutLease(ctx context.Context) (cascade.Deletion, error) {
	err := cascade.CheckRight(ctx, p.cluster, p.original)
	if apierrors.IsForbidden(err) {
		return cascade.Unmarked, fmt.Errorf("%w: %w", ErrCascadeUnknown, err)
	}
	if err != nil {
		return cascade.Unmarked, err
	}
	return cascade.Cascading, nil
}

// hasRemoteChildren reports whether there may be any, for an object that keeps no receipts.
func (p *Pass) hasRemoteChildren() bool {
	for cluster := range p.controller.inputs.declaredChildren {
		if cluster != "" {
			return statusOf(p.original) == nil
		}
	}
	return false
}

// deletionByChildren asks the children in the object's cluster. One that has lost its
// reference is proof. One that has it may be stale, and must have it on the server too.
func (p *Pass) deletionByChildren(ctx context.Context) (_ cascade.Deletion, hasChildren bool, _ error) {
	label := p.ownerLabel()
	shows := func(child client.Object) cascade.Deletion {
		if p.controller.noOwnerReferences || child.GetLabels()[apply.OwnerLabel] != label || !isPrunable(child) ||
			fields.Applied(child.GetManagedFields(), p.controller.name) < 0 {
			return cascade.Unmarked
		}
		return cascade.ByChild(p.original, child)
	}
	var candidates []client.Object
	for _, like := range p.controller.inputs.declaredChildren[""] {
		in, err := p.inputFor(like, applied)
		if err != nil {
			return cascade.Unmarked, false, err
		}
		cached, err := p.members(ctx, in, track.Query{Index: apply.OwnerLabel, Value: label})
		if err != nil && !meta.IsNoMatchError(err) {
			return cascade.Unmarked, false, err
		}
		for _, child := range cached {
			child, hasChildren = objects.Clone(child), true
			child.GetObjectKind().SetGroupVersionKind(in.spec.Kind)
			switch shows(child) {
			case cascade.Orphan:
				return cascade.Orphan, true, nil
			case cascade.Cascading:
				candidates = append(candidates, child)
			}
		}
	}
	for _, r := range p.storedReceipts() {
		if r.Cluster == "" && cascade.CanReference(p.original, r.Namespace) && !p.controller.noOwnerReferences {
			child := objects.Unstructured(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind))
			child.SetNamespace(r.Namespace)
			child.SetName(r.Name)
			candidates = append(candidates, child)
		}
	}
	for _, candidate := range candidates {
		live := objects.Unstructured(candidate.GetObjectKind().GroupVersionKind())
		err := p.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(candidate), live)
		if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return cascade.Unmarked, false, fmt.Errorf("reading %s: %w", describe(live.GetKind(), candidate), err)
		}
		if how := shows(live); how != cascade.Unmarked {
			return how, true, nil
		}
	}
	return cascade.Unmarked, hasChildren, nil
}

func isPrunable(child client.Object) bool {
	return !applyhook.IsNeverPruned(child.GetObjectKind().GroupVersionKind().GroupKind()) &&
		child.GetAnnotations()[applyhook.RetainAnnotation] == ""
}

// sparesChildren reports whether Prune must delete nothing.
func (p *Pass) sparesChildren(ctx context.Context) (bool, error) {
	orphaned, err := p.Orphaned(ctx)
	if !errors.Is(err, ErrCascadeUnknown) {
		return orphaned, err
	}
	if apierrors.IsForbidden(err) {
		p.Event(corev1.EventTypeWarning, "ChildrenKept", "Any children that have no owner reference stay, since %v", err)
	}
	return true, nil
}

// noteReference records whether a child that was applied will show how its owner is deleted.
func (p *Pass) noteReference(child client.Object) {
	if p.controller.finalizer == "" || child.GetUID() == "" {
		return
	}
	_, isJob := child.(*batchv1.Job) // it may go by itself
	if metav1.IsControlledBy(child, p.original) && !isJob {
		p.referenced = true
	} else {
		p.unreferenced = true
	}
}

// placeLeaseFirst precedes the controller's function if no child will have a reference. Children
// may exist although no pass gets as far as applying one, as after a restore or a takeover.
func (p *Pass) placeLeaseFirst(ctx context.Context) error {
	if !p.controller.noOwnerReferences || !slices.Contains(p.obj.GetFinalizers(), p.controller.finalizer) {
		return nil
	}
	p.unreferenced = true
	return p.placeLease(ctx)
}

// placeLease asks the cluster once for each object. A lack of rights holds up no work.
func (p *Pass) placeLease(ctx context.Context) error {
	m := p.childMemory()
	if !p.unreferenced || p.referenced || m.leasePlaced {
		return nil
	}
	err := cascade.PlaceLease(ctx, p.controller.home, p.original)
	if apierrors.IsForbidden(err) {
		log.FromContext(ctx).Info("If the object is deleted while the controller is down, its children will stay",
			"reason", err.Error())
	} else if err != nil {
		return err
	}
	m.leasePlaced = true
	return nil
}

// noteDeletion receives the events of the reconciled kind. The finalizer "orphan" is
// usually gone before a pass can see it.
func (c *controller) noteDeletion(states []client.Object) {
	before, now := states[0], states[len(states)-1]
	if len(states) == 1 || before.GetUID() != now.GetUID() {
		c.deletions.Delete(before.GetUID()) // it is gone, or new
		return
	}
	if c.finalize == nil || now.GetDeletionTimestamp() == nil {
		return
	}
	how, begins := cascade.ByFinalizers(now), before.GetDeletionTimestamp() == nil
	if how == cascade.Unmarked && begins && time.Since(now.GetDeletionTimestamp().Time) < maxDeletionEventDelay {
		how = cascade.Cascading
	}
	if begins || how == cascade.Orphan {
		c.deletions.Store(now.GetUID(), how)
	}
}

func (c *controller) watchedDeletion(obj client.Object) (_ cascade.Deletion, heard bool) {
	noted, heard := c.deletions.Load(obj.GetUID())
	how, _ := noted.(cascade.Deletion)
	return how, heard
}
