package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// A Set is the children of one owner in one cluster, during one reconcile. It
// is not safe for concurrent use.
type Set struct {
	applier   *Applier
	target    Target
	owner     client.Object
	ownerKind schema.GroupVersionKind
	label     string
	// unusable is a mistake in the arguments of Begin.
	unusable error
	// observer and pass are nil outside package converge.
	observer applyhook.Observer
	pass     applyhook.Pass

	memory  map[childID]*history
	stored  map[childID]Receipt
	touched map[childID]bool
	// namespaced holds the REST mapper's answers.
	namespaced map[schema.GroupKind]bool
	// seen holds what Get has returned; nil if absent.
	seen map[childID]client.Object
	// err is the first failure. After one, the set of wanted children is not known.
	err error
}

// A Result describes one [Set.Apply].
type Result struct {
	// RetryAfter, if positive, is when the caller must apply again. A child whose
	// drift keeps coming back is repaired only once a minute.
	RetryAfter time.Duration
}

// Apply makes the cluster hold obj, and then overwrites obj with the live
// object. Build obj afresh each time, and give it the Go type that the cache
// holds. Its status is ignored. If it leaves out the count of a kind that can be
// scaled, the count stays as it is.
//
// The child gets [OwnerLabel] and, where Kubernetes allows one, a controller
// reference. An existing object that is not ours is a [*NotOwnedError], and a
// change that the server allows only at creation is an [*ImmutableError].
//
// Every write is locked on the version that was read, so a stale cache gives a
// conflict. So does an object that the cache lacks: the caller may have built obj in
// the belief that there is none. See [Set.Get].
func (s *Set) Apply(ctx context.Context, obj client.Object, opts ...Option) (result Result, err error) {
	defer func() {
		if s.err == nil {
			s.err = err
		}
	}()
	c, err := s.prepare(obj, opts)
	if err != nil {
		return Result{}, fmt.Errorf("applying %w", err)
	}
	s.touched[c.id] = true
	live, report, err := s.settle(ctx, c)
	if err != nil {
		return Result{}, fmt.Errorf("applying %s: %w", c.id, err)
	}
	if r := s.memory[c.id].repairsOf(); r != nil {
		result.RetryAfter, report.Contested = r.contestedFor(time.Now())
		if report.Contested || report.Action == applyhook.Repaired {
			report.Drift = r.drift
		}
	}
	if live == nil {
		s.report(c.id, report)
		return result, nil
	}
	if live.GetDeletionTimestamp() != nil {
		report.Terminating, report.Finalizers = true, live.GetFinalizers()
	}
	s.report(c.id, report)
	return result, objects.Assign(obj, live)
}

func (s *Set) report(id childID, report applyhook.Report) {
	if s.observer == nil {
		return
	}
	if report.Action == applyhook.Repaired || report.Contested || report.Terminating {
		report.Child = id.String()
	}
	s.observer.Report(report)
}

// settle does not ask the server about a child that nothing suggests to exist.
// The create conflicts if it does.
func (s *Set) settle(ctx context.Context, c *child) (client.Object, applyhook.Report, error) {
	live, err := s.locate(ctx, c)
	if err != nil {
		return nil, applyhook.Report{}, err
	}
	applied, action, err := s.settleFrom(ctx, c, live)
	if live != nil || !apierrors.IsConflict(err) {
		return applied, applyhook.Report{Action: action}, err
	}
	live, readErr := s.readLive(ctx, c.id, c.like)
	if live == nil {
		return nil, applyhook.Report{}, cmp.Or(readErr, err)
	}
	s.historyOf(c) // the next attempt reads first
	applied, action, err = s.settleFrom(ctx, c, live)
	return applied, applyhook.Report{Action: action}, err
}

func (s *Set) settleFrom(ctx context.Context, c *child, live client.Object) (client.Object, applyhook.Action, error) {
	if live != nil {
		if settled, err := s.settled(c, live); err != nil || settled {
			s.memory[c.id].repairsOf().noteSettled()
			return live, applyhook.Unchanged, err
		}
		orphaned := s.lostReference(c, live)
		if orphaned && s.owner.GetDeletionTimestamp() != nil {
			return live, applyhook.Unchanged, nil
		}
		if err := s.checkWritable(ctx, c, live, orphaned); err != nil {
			return nil, "", err
		}
	}
	h := s.memory[c.id]
	repair := h.hasReceipt() && h.intent == c.intent
	if repair && h.repairs.mustWait(time.Now()) {
		return live, applyhook.Delayed, nil
	}
	applied, err := s.write(ctx, c, live)
	if err != nil {
		return nil, "", err
	}
	if applied.GetDeletionTimestamp() != nil && c.replacing {
		return applied, applyhook.Unchanged, nil
	}
	sum, err := digest(c, applied, s.applier.FieldManager)
	if err != nil {
		return nil, "", err
	}
	s.remember(c, applied, sum)
	if repair && (live == nil || live.GetResourceVersion() != applied.GetResourceVersion()) {
		drift, err := s.describeDrift(live, applied)
		h.countRepair(time.Now(), drift)
		return applied, applyhook.Repaired, err
	}
	h.repairsOf().noteApplied(!repair)
	if live == nil {
		return applied, applyhook.Created, nil
	}
	return applied, applyhook.Updated, nil
}

// checkWritable makes sure that live is ours, and is what the caller saw.
func (s *Set) checkWritable(ctx context.Context, c *child, live client.Object, lostReference bool) error {
	notOwned := s.checkOwner(live, c.adopt)
	if notOwned != nil {
		s.historyOf(c)
	}
	if err := s.checkSeen(ctx, c, live, notOwned); err != nil {
		return err
	}
	if notOwned == nil && lostReference {
		return s.checkOwnerLives(ctx, c)
	}
	return notOwned
}

// Settled reports whether [Set.Apply] would find nothing to do. It writes nothing,
// leaves obj alone, and does not keep the child from being pruned.
func (s *Set) Settled(ctx context.Context, obj client.Object, opts ...Option) (bool, error) {
	c, err := s.prepare(obj, opts)
	if err != nil {
		return false, fmt.Errorf("checking %w", err)
	}
	live, err := s.locate(ctx, c)
	if err != nil {
		return false, fmt.Errorf("checking %s: %w", c.id, err)
	}
	if live == nil {
		return false, nil
	}
	return s.settled(c, live)
}

// settled reports whether live matches a receipt for the same intent.
func (s *Set) settled(c *child, live client.Object) (bool, error) {
	if c.createOnly {
		return s.marked(c, live)
	}
	if len(c.predecessors) > 0 && slices.ContainsFunc(live.GetManagedFields(), c.isPredecessor) {
		return false, nil
	}
	h := s.memory[c.id]
	if h != nil && h.intent == c.intent && h.uid == live.GetUID() && h.resourceVersion == live.GetResourceVersion() {
		h.argsHash = c.argsHash
		return true, nil
	}
	sum, err := digest(c, live, s.applier.FieldManager)
	if err == nil && len(c.subtree) > 0 && scalableKinds[c.id.kind] && !s.hasReceipt(c.id, sum) {
		sum, err = digestWith(c, live, s.applier.FieldManager, true)
	}
	if err != nil || !s.hasReceipt(c.id, sum) {
		return false, err
	}
	s.remember(c, live, sum)
	return true, nil
}

func (s *Set) hasReceipt(id childID, sum string) bool {
	h := s.memory[id]
	return sum == s.stored[id].Digest || h != nil && sum == h.digest
}

func (s *Set) historyOf(c *child) *history {
	h := s.memory[c.id]
	if h == nil {
		h = &history{apiVersion: c.apiVersion()}
		s.memory[c.id] = h
	}
	return h
}

func (s *Set) remember(c *child, live client.Object, sum string) {
	h := s.historyOf(c)
	h.apiVersion, h.digest, h.invalidUpdate = c.apiVersion(), sum, nil
	h.argsHash, h.intent = c.argsHash, c.intent
	h.uid, h.resourceVersion = live.GetUID(), live.GetResourceVersion()
}

func (s *Set) forget(id childID) {
	delete(s.memory, id)
	delete(s.stored, id)
}

func (s *Set) describeDrift(drifted, repaired client.Object) (applyhook.Drift, error) {
	if drifted == nil {
		return applyhook.Drift{}, nil
	}
	before, errBefore := objects.Content(drifted)
	after, errAfter := objects.Content(repaired)
	paths, errPaths := objects.ChangedPaths(drifted, repaired)
	rivals, err := fields.Rivals(drifted.GetManagedFields(), before, after, s.applier.FieldManager)
	return applyhook.Drift{Paths: paths, Rivals: rivals}, errors.Join(errBefore, errAfter, errPaths, err)
}
