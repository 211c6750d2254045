package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/kube/applyhook"
)

// childState is what a pass knows about its children.
type childState struct {
	sets map[string]*apply.Set
	// incomplete is a failed List or Apply, after which Prune refuses.
	incomplete             error
	contested, terminating []string
	childReads
	// referenced is set by a lasting child that has our controller reference, and
	// unreferenced by any other, which cannot show how its owner was deleted.
	referenced, unreferenced bool
}

// childMemory is what is kept about an object's children between passes.
type childMemory struct {
	// warm is set once a pass of this process has dealt with children.
	warm bool
	// missed are the objects that a pass read as absent although they exist.
	missed map[objectID]bool
	// madeIfAbsent are the children that were made after a Get found none, and not applied since.
	madeIfAbsent map[objectID]bool
	cascadeMemory
}

func (p *Pass) childMemory() *childMemory { return &p.state.children }

// childrenError is what keeps a pass that returned nil from being Ready.
func (p *Pass) childrenError() error {
	switch {
	case len(p.contested) > 0:
		message := "Repairs are being delayed. " + strings.Join(p.contested, "; ")
		return &outcomeError{state: failed, reason: reasonContested, err: errors.New(message)}
	case len(p.terminating) > 0 && p.original.GetDeletionTimestamp() == nil:
		return p.awaitTerminating()
	}
	return nil
}

func (p *Pass) awaitTerminating() error {
	names := slices.Compact(slices.Sorted(slices.Values(p.terminating)))
	return Waiting("Terminating", "%w: %s", apply.ErrTerminating, summarize(names))
}

// finishChildren follows the controller's function, whatever that returned.
func (p *Pass) finishChildren(ctx context.Context, err error) error {
	m := p.childMemory()
	m.warm = m.warm || p.sets != nil
	if !p.foundUncached {
		m.missed = nil
	}
	if leaseErr := p.placeLease(ctx); leaseErr != nil {
		return errors.Join(err, leaseErr)
	}
	return err
}

// Apply makes the cluster hold obj as a child of the object of the pass, and then
// overwrites obj with the live object. If that is settled it sends no request.
// See [apply.Set.Apply] for the rules.
//
// Drift wakes the controller and is repaired. If a rival keeps causing it, repairs
// are slowed: Apply still returns nil, so that the pass goes on, and Ready is
// False with the paths and the rival's name. obj then holds the drifted object, or
// is left as it is if the child was deleted.
func (p *Pass) Apply(ctx context.Context, obj client.Object, opts ...apply.Option) error {
	var result apply.Result
	err := p.openChild(ctx, obj)
	if err == nil {
		p.noteApplying(obj)
		result, err = p.set().Apply(ctx, obj, opts...)
	}
	if err != nil {
		p.incomplete = cmp.Or(p.incomplete, err)
		return p.childError(err)
	}
	if result.RetryAfter > 0 {
		p.After(result.RetryAfter)
	}
	p.noteReference(obj)
	return nil
}

func (p *Pass) childError(err error) error {
	if _, ok := errors.AsType[*apply.ImmutableError](err); ok {
		return Stalled("Immutable", "%w", err)
	}
	return p.noteConflict(err)
}

// Preview overwrites obj with what [Pass.Apply] would leave in the cluster, or returns
// the error that it would. It changes nothing. See [apply.Set.Preview].
func (p *Pass) Preview(ctx context.Context, obj client.Object, opts ...apply.Option) error {
	if err := p.openChild(ctx, obj); err != nil {
		return err
	}
	return p.childError(p.set().Preview(ctx, obj, opts...))
}

// Keep spares the child that obj names from [Pass.Prune], without applying it.
func (p *Pass) Keep(obj client.Object) error {
	err := p.set().Keep(obj)
	p.incomplete = cmp.Or(p.incomplete, err)
	return err
}

// Settled reports whether [Pass.Apply] would find nothing to do. It writes
// nothing, leaves obj alone, and does not keep the child from being pruned.
func (p *Pass) Settled(ctx context.Context, obj client.Object, opts ...apply.Option) (bool, error) {
	if err := p.openChild(ctx, obj); err != nil {
		return false, err
	}
	return p.set().Settled(ctx, obj, opts...)
}

// openChild checks that obj can be a child.
func (p *Pass) openChild(ctx context.Context, obj client.Object) error {
	in, err := p.inputFor(obj, applied)
	if err != nil {
		return err
	}
	_, wide := obj.(*unstructured.Unstructured)
	if _, cachedWide := in.spec.Like.(*unstructured.Unstructured); wide && !cachedWide {
		// The cache would lack fields that the reply has, so no receipt would match.
		err = fmt.Errorf("it is unstructured, but the kind was declared as %T", in.spec.Like)
	} else {
		// Reading first makes a missing CRD a dependency.
		_, err = p.load(ctx, in, client.ObjectKeyFromObject(obj))
	}
	if err != nil {
		return fmt.Errorf("applying %s: %w", describe(in.spec.Kind.Kind, obj), err)
	}
	return nil
}

// Prune deletes the children in this cluster that the pass has not applied or kept.
// Call it last, so that an early return deletes nothing. It refuses after a failed
// Apply or List, and spares CRDs, Namespaces and retained children. Ready waits for
// a child that is not gone at once. One that is applied only if Get finds none stays while passes get it.
//
// In a finalizer it returns [Waiting], with apply.ErrTerminating, until the children are
// gone. It deletes none if the deletion had --cascade=orphan, or may have had it.
//
// It looks among the kinds in Applies, and follows the receipts, which a restore loses.
// With [Builder.AppliesAnyKind], moreKinds are looked through as well.
func (p *Pass) Prune(ctx context.Context, moreKinds ...client.Object) error {
	if p.incomplete != nil {
		return fmt.Errorf("not pruning after a failure: %w", p.incomplete)
	}
	if spare, err := p.sparesChildren(ctx); err != nil || spare {
		return err
	}
	if err := p.keepIfOnlyRead(ctx); err != nil {
		return err
	}
	err := p.set().Prune(ctx, slices.Concat(p.controller.inputs.declaredChildren[p.cluster.Name], moreKinds)...)
	if errors.Is(err, apply.ErrTerminating) {
		return p.awaitTerminating()
	}
	return p.noteConflict(err)
}

// Release lets go of the child that obj names, and leaves it in the cluster with no owner.
func (p *Pass) Release(ctx context.Context, obj client.Object) error {
	return p.noteConflict(p.set().Release(ctx, obj))
}

func (p *Pass) set() *apply.Set {
	if p.sets == nil {
		p.sets = map[string]*apply.Set{}
	}
	if p.sets[p.cluster.Name] == nil {
		p.sets[p.cluster.Name] = p.controller.applier.Begin(apply.Target{
			Name:      p.cluster.Name,
			Client:    childClient{p.cluster.GetClient(), p},
			APIReader: p.cluster.GetAPIReader(),
		}, p.original, p.storedReceipts())
	}
	return p.sets[p.cluster.Name]
}

func (p *Pass) ownerLabel() string {
	return applyhook.OwnerHash(p.controller.clusterName, p.controller.inputs.primary.spec.Kind.GroupKind(), p.original)
}

func (p *Pass) storedReceipts() []apply.Receipt {
	if status := statusOf(p.original); status != nil {
		return status.Receipts
	}
	return nil
}

// receipts returns the stored receipts, updated for each cluster that the pass used.
func (p *Pass) receipts(stored []apply.Receipt) []apply.Receipt {
	receipts := slices.DeleteFunc(slices.Clone(stored), func(r apply.Receipt) bool { return p.sets[r.Cluster] != nil })
	for cluster, set := range p.sets {
		elsewhere := func(r apply.Receipt) bool { return r.Cluster != cluster }
		receipts = append(receipts, slices.DeleteFunc(set.Receipts(), elsewhere)...)
	}
	slices.SortStableFunc(receipts, func(a, b apply.Receipt) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return receipts
}

// childClient reads children through the pass, which makes them its dependencies.
type childClient struct {
	client.Client
	pass *Pass
}

var (
	_ applyhook.Observer = childClient{}
	_ applyhook.Pass     = childClient{}
)

func (c childClient) Wrote(before, after client.Object) {
	obj := cmp.Or(after, before)
	if in, err := c.pass.inputFor(obj, applied); err == nil {
		c.pass.wrote(in, before, after)
		if c.pass.shown != nil || c.pass.listed != nil {
			c.pass.show(in, client.ObjectKeyFromObject(obj))
		}
	}
}

func (c childClient) Report(r applyhook.Report) {
	p := c.pass
	switch r.Action {
	case applyhook.Unchanged:
		p.controller.metrics.avoided.Inc()
	case applyhook.Repaired:
		p.controller.metrics.repairs.Inc()
		p.Event(corev1.EventTypeNormal, "Repaired", "Repaired %s: %s", r.Child, describeDrift(r.Drift))
	}
	if r.Contested {
		p.contested = append(p.contested, r.Child+": "+describeDrift(r.Drift))
	}
	if r.Terminating && len(r.Finalizers) > 0 {
		r.Child += " (held by " + strings.Join(r.Finalizers, ", ") + ")"
	}
	if r.Terminating {
		p.terminating = append(p.terminating, r.Child)
	}
}

func (c childClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	in, err := c.pass.inputFor(obj, applied)
	if err != nil {
		// Only Prune gets here, following a receipt of a kind that is no longer declared.
		c.pass.After(unwatchedInterval) // until it is gone
		return c.pass.cluster.GetAPIReader().Get(ctx, key, obj)
	}
	return c.pass.get(ctx, in, key, obj, opts)
}

func (c childClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	in, err := c.pass.inputFor(list, applied)
	if err != nil {
		return err
	}
	return c.pass.list(ctx, in, list, opts, c.pass.members)
}
