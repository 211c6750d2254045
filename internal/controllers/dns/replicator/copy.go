package replicator

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// copyOfZone returns a zone's copy as it should be.
func copyOfZone(origin protocol.Origin, z zoneState) *v1alpha1.DNSZone {
	replica := z.replica.DeepCopy()
	if replica == nil {
		replica = &v1alpha1.DNSZone{ObjectMeta: metav1.ObjectMeta{Namespace: z.copies, Name: z.zone.Name}}
	}
	origin.Annotate(&replica.ObjectMeta, protocol.ZoneKind, z.zone)
	replica.Spec = z.zone.Spec
	return replica
}

// copyOfSet returns a record set's copy as it should be. Its zone must have one.
func copyOfSet(origin protocol.Origin, s setState) *v1alpha1.DNSRecordSet {
	replica := s.replica.DeepCopy()
	if replica == nil {
		replica = &v1alpha1.DNSRecordSet{ObjectMeta: metav1.ObjectMeta{Namespace: s.copies, Name: s.set.Name}}
		if controllerutil.ContainsFinalizer(s.zoneCopy, v1alpha1.ZoneDownstreamFinalizer) {
			// The agent serves the zone, and may serve this record set before it gets to add the finalizer.
			replica.Finalizers = []string{v1alpha1.RecordSetDownstreamFinalizer}
		}
	}
	origin.Annotate(&replica.ObjectMeta, protocol.SetKind, s.set)
	s.set.Spec.DeepCopyInto(&replica.Spec)
	dns.SetOwner(replica, replica.Spec.DNSZoneRef, s.zoneCopy)
	return replica
}

// whyNoCopy says why a zone's record sets must not be in the shared cluster, if so.
func (s setState) whyNoCopy() string {
	switch {
	case s.zone == nil:
		return dns.ZoneIs(s.set.Spec.DNSZoneRef, "does not exist")
	case !dns.IsLive(s.zone):
		return dns.ZoneIs(s.set.Spec.DNSZoneRef, "is being deleted")
	case dns.IsLive(s.zoneCopy) && s.zoneCopy.Spec.DomainName == s.zone.Spec.DomainName:
		return ""
	}
	if refused := dns.Find(s.zone, v1alpha1.ConditionAccepted); refused != nil {
		return dns.ZoneIs(s.set.Spec.DNSZoneRef, "is not accepted: "+refused.Message)
	}
	return dns.ZoneIs(s.set.Spec.DNSZoneRef, "has not reached the shared cluster")
}

// copyMustGo reports whether a record set that may have no copy loses the one that it has.
func (s setState) copyMustGo() bool {
	switch {
	case s.replica == nil:
		return false
	case s.zone == nil:
		// A restore may bring a record set before its zone. If that has gone for good, the sweep deletes the copies.
		return !dns.IsLive(s.zoneCopy) || s.replica.Spec.DNSZoneRef != s.set.Spec.DNSZoneRef
	default:
		// A zone goes before its record sets, or the agent would replace its NS and SOA with the class's.
		return dns.IsLive(s.zone) || s.zoneCopy == nil
	}
}

// wasCollected reports whether a record set was restored with its former owner,
// and so was deleted by the garbage collector and not by the tenant.
func (s setState) wasCollected() bool {
	isFormer := func(o metav1.OwnerReference) bool { return dns.IsZone(o) && (s.zone == nil || o.UID != s.zone.UID) }
	return s.replica != nil && protocol.Outlived(s.replica, s.set) &&
		slices.ContainsFunc(s.set.OwnerReferences, isFormer)
}
