package replicator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/kube/errtext"
)

func (r *replicator) reconcileSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	var zone, zoneCopy v1alpha1.DNSZone
	if err := find(ctx, p, set.Namespace, set.Spec.DNSZoneRef.Name, &zone); err != nil {
		return err
	}
	setOwner(set, &zone)
	if err := p.AddFinalizer(ctx); err != nil {
		return err
	}

	var replica v1alpha1.DNSRecordSet
	if err := cmp.Or(r.findCopy(ctx, p, &zone, &zoneCopy), r.findCopy(ctx, p, set, &replica)); err != nil {
		return err
	}
	if why := whyNoCopy(&zone, &zoneCopy); why != "" {
		// A restore may bring a record set before its zone. If the zone has gone for good, the sweep deletes the copies.
		awaited := !exists(&zone) && isLive(&zoneCopy) && replica.Spec.DNSZoneRef == set.Spec.DNSZoneRef
		// A zone goes before its record sets, or the agent would replace its NS and SOA with the class's.
		zoneFirst := exists(&zone) && !isLive(&zone) && exists(&zoneCopy)
		if exists(&replica) && !awaited && !zoneFirst {
			if err := p.In(r.downstream).Delete(ctx, &replica); err != nil {
				return err
			}
		}
		if isLive(&zone) && dns.Find(&zone, v1alpha1.ConditionAccepted) == nil && isNew(p, set, set.CreationTimestamp) {
			return converge.ErrSkip // the two were created together, and the zone's copy is on its way
		}
		set.Status.RecordSets = nil
		return dns.Await(set, v1alpha1.ReasonZonePending, why)
	}
	if replica.DeletionTimestamp != nil {
		return dns.NotProgrammed(v1alpha1.ReasonPending, "The copy in the shared cluster is being deleted, and will be made again")
	}

	r.origin.Annotate(&replica.ObjectMeta, setKind, set)
	setOwner(&replica, &zoneCopy)
	set.Spec.DeepCopyInto(&replica.Spec)
	if !exists(&replica) && controllerutil.ContainsFinalizer(&zoneCopy, v1alpha1.ZoneDownstreamFinalizer) {
		// The agent serves the zone, and may serve this record set before it gets to add the finalizer.
		replica.Finalizers = []string{v1alpha1.RecordSetDownstreamFinalizer}
	}
	if err := r.saveCopy(ctx, p, &replica); apierrors.IsInvalid(err) { // it was stored under a looser schema
		return dns.NotProgrammed(v1alpha1.ReasonInvalidRecord, errtext.Stable(err))
	} else if err != nil {
		return err
	}
	if dns.Current(&replica, v1alpha1.ConditionProgrammed) == nil && isNew(p, set, replica.CreationTimestamp) {
		return converge.ErrSkip
	}
	return mirrorSet(set, &replica)
}

// isNew reports whether a record set has no status yet, and can do without one a little longer.
func isNew(p *converge.Pass, set *v1alpha1.DNSRecordSet, since metav1.Time) bool {
	return len(set.Status.Conditions) == 0 && withinGrace(p, since)
}

// whyNoCopy says why a zone's record sets must not be in the shared cluster, if so.
func whyNoCopy(zone, zoneCopy *v1alpha1.DNSZone) string {
	switch refused := dns.Find(zone, v1alpha1.ConditionAccepted); {
	case !exists(zone):
		return fmt.Sprintf("DNSZone %.253s does not exist", zone.Name)
	case !isLive(zone):
		return fmt.Sprintf("DNSZone %s is being deleted", zone.Name)
	case isLive(zoneCopy) && zoneCopy.Spec.DomainName == zone.Spec.DomainName:
		return ""
	case refused != nil:
		return fmt.Sprintf("DNSZone %s is not accepted: %s", zone.Name, refused.Message)
	default:
		return fmt.Sprintf("DNSZone %s has not reached the shared cluster", zone.Name)
	}
}

// mirrorSet gives a record set the status of its copy, which has the same spec,
// and returns the result of its pass. Generations are those of the original.
func mirrorSet(set, replica *v1alpha1.DNSRecordSet) error {
	if c := dns.Current(replica, v1alpha1.ConditionAccepted); c != nil && c.Status == metav1.ConditionFalse {
		set.Status.RecordSets = nil
		return dns.Refuse(set, c.Reason, c.Message)
	}
	dns.MarkTrue(set, v1alpha1.ConditionAccepted, "")
	if dns.Current(replica, v1alpha1.ConditionProgrammed) == nil {
		return dns.NotProgrammed(v1alpha1.ReasonPending, "Waiting for the agent to program the records")
	}
	for _, c := range replica.Status.Conditions {
		switch c.Type {
		case converge.ConditionReady, converge.ConditionReconciling, converge.ConditionStalled, converge.ConditionUnstable:
		default:
			c.ObservedGeneration = set.Generation
			meta.SetStatusCondition(&set.Status.Conditions, c)
		}
	}
	set.Status.RecordSets = replica.Status.RecordSets
	for _, name := range set.Status.RecordSets {
		for i := range name.Conditions {
			name.Conditions[i].ObservedGeneration = set.Generation
		}
	}
	return dns.Readiness(set)
}

func (r *replicator) finalizeSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	var replica v1alpha1.DNSRecordSet
	if err := r.findCopy(ctx, p, set, &replica); err != nil {
		return err
	}
	var zone v1alpha1.DNSZone
	if err := find(ctx, p, set.Namespace, set.Spec.DNSZoneRef.Name, &zone); err != nil {
		return err
	}
	// Restored with its former owner, it was deleted by the garbage collector and not by the tenant. Its copy is left to the sweep.
	collected := protocol.Outlived(&replica, set) && slices.ContainsFunc(set.OwnerReferences, func(o metav1.OwnerReference) bool { return isZone(o) && o.UID != zone.UID })
	if collected {
		return nil
	}
	return r.removeCopy(ctx, p, set, &replica)
}
