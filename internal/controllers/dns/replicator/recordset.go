package replicator

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/kube/errtext"
)

const copyIsGoing = "The copy in the shared cluster is being deleted, and will be made again"

// A setState is a record set, its zone, and their copies. What does not exist is nil.
type setState struct {
	set, replica   *v1alpha1.DNSRecordSet
	zone, zoneCopy *v1alpha1.DNSZone
	// copies is the namespace of the copies.
	copies string
}

func (r *replicator) reconcileSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	zone, err := dns.Get[v1alpha1.DNSZone](ctx, p, set.Namespace, set.Spec.DNSZoneRef.Name)
	if err != nil {
		return err
	}
	dns.SetOwner(set, set.Spec.DNSZoneRef, zone)
	if err := p.AddFinalizer(ctx); err != nil {
		return err
	}
	s, err := r.readCopies(ctx, p, set, zone)
	if err != nil {
		return err
	}
	if why := s.whyNoCopy(); why != "" {
		return r.awaitZone(ctx, p, s, why)
	}
	if s.replica != nil && !dns.IsLive(s.replica) {
		return dns.NotProgrammed(v1alpha1.ReasonPending, copyIsGoing)
	}
	if err := r.checkQuota(ctx, p, s); err != nil {
		return err
	}

	replica := copyOfSet(r.origin, s)
	switch err := saveCopy(ctx, p.In(r.downstream), replica); {
	case apierrors.IsInvalid(err): // it was stored under a looser schema
		return dns.NotProgrammed(v1alpha1.ReasonInvalidRecord, errtext.Stable(err))
	case err != nil:
		return err
	case dns.Current(replica, v1alpha1.ConditionProgrammed) == nil && isNew(p, set, replica.CreationTimestamp):
		return converge.ErrSkip
	}
	err = mirrorSet(set, replica)
	dns.ShowWarning(p, set)
	return err
}

func (r *replicator) readCopies(
	ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet, zone *v1alpha1.DNSZone,
) (s setState, err error) {
	s.set, s.zone = set, zone
	if s.copies, err = copyNamespace(ctx, p, set); err != nil {
		return s, err
	}
	var zoneErr error
	s.zoneCopy, zoneErr = dns.Get[v1alpha1.DNSZone](ctx, p.In(r.downstream), s.copies, set.Spec.DNSZoneRef.Name)
	s.replica, err = dns.Get[v1alpha1.DNSRecordSet](ctx, p.In(r.downstream), s.copies, set.Name)
	if err = cmp.Or(zoneErr, err); err != nil {
		return s, unreadable(err)
	}
	return s, nil
}

func (r *replicator) awaitZone(ctx context.Context, p *converge.Pass, s setState, why string) error {
	if s.copyMustGo() {
		if err := p.In(r.downstream).Delete(ctx, s.replica); err != nil {
			return err
		}
	}
	if s.replica == nil {
		r.meter.DropCopy(p.Now(), s.set)
	}
	unrefused := dns.IsLive(s.zone) && dns.Find(s.zone, v1alpha1.ConditionAccepted) == nil
	if unrefused && isNew(p, s.set, s.set.CreationTimestamp) {
		return converge.ErrSkip // the two were created together, and the zone's copy is on its way
	}
	dns.ClearNames(s.set)
	return dns.Await(s.set, v1alpha1.ReasonZonePending, why)
}

// checkQuota keeps what is past the limit out of the shared cluster, since the agent would hold it in memory.
func (r *replicator) checkQuota(ctx context.Context, p *converge.Pass, s setState) error {
	set := s.set
	usages, err := r.meter.Measure(ctx, p, p.Now(), *set)
	if err != nil || r.meter.AdmitCopy(p.Now(), set, s.replica, usages[0]) {
		return err
	}
	p.After(min(r.SweepInterval, time.Minute)) // room that comes free wakes nobody
	dns.ClearNames(set)
	return dns.Refuse(set, v1alpha1.ReasonTooManyEntries, r.meter.Refusal())
}

// isNew reports whether a record set has no status yet, and can do without one a little longer.
func isNew(p *converge.Pass, set *v1alpha1.DNSRecordSet, since metav1.Time) bool {
	return len(set.Status.Conditions) == 0 && withinGrace(p, since)
}

func (r *replicator) finalizeSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	zone, err := dns.Get[v1alpha1.DNSZone](ctx, p, set.Namespace, set.Spec.DNSZoneRef.Name)
	if err != nil {
		return err
	}
	s, err := r.readCopies(ctx, p, set, zone)
	if err != nil {
		return err
	}
	if _, err := r.meter.Measure(ctx, p, p.Now(), *set); err != nil { // which frees its room
		return err
	}
	if s.wasCollected() {
		return nil // its copy is left to the sweep
	}
	return removeCopy(ctx, p.In(r.downstream), set, s.replica, s.copies)
}
