package replicator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

func (r *replicator) reconcileZone(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) error {
	// By reference and not by owner, which a record set gets only later.
	var sets v1alpha1.DNSRecordSetList
	if err := p.List(ctx, &sets, client.InNamespace(zone.Namespace), client.MatchingFields{byZone: zone.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	p.MinInterval(dns.MinInterval(len(sets.Items)))
	found := summarizeZone(zone.Spec.DomainName, sets.Items)
	zone.Status.RecordCount = found.entries
	replica, err := r.copyZone(ctx, p, zone)
	if err != nil {
		return err
	}
	zone.Status.Nameservers = slices.Compact(slices.Sorted(slices.Values(replica.Status.Nameservers)))
	zone.Status.Undeclared = replica.Status.Undeclared
	if c := dns.Current(replica, v1alpha1.ConditionAccepted); c != nil && c.Status == metav1.ConditionFalse {
		return dns.Refuse(zone, c.Reason, c.Message)
	}
	served := dns.Current(replica, v1alpha1.ConditionProgrammed)
	failing := served != nil && served.Status == metav1.ConditionFalse
	switch {
	case len(zone.Status.Nameservers) > 0:
	case failing:
		return dns.Refuse(zone, v1alpha1.ReasonPending, served.Message)
	default:
		return dns.Refuse(zone, v1alpha1.ReasonPending, "Waiting for the agent to serve the zone and name its nameservers")
	}
	dns.MarkTrue(zone, v1alpha1.ConditionAccepted, "")

	if err := r.addDefaults(ctx, p, zone, replica, found); err != nil {
		return err
	}
	switch {
	case failing:
		return dns.NotProgrammed(served.Reason, served.Message)
	case !found.apex[v1alpha1.TypeSOA] || !found.apex[v1alpha1.TypeNS]:
		const message = "Waiting for an SOA and an NS record set to be programmed at the apex"
		converge.SetCondition(zone, v1alpha1.ConditionProgrammed, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
		return converge.Waiting(v1alpha1.ReasonApexPending, message)
	}
	dns.MarkTrue(zone, v1alpha1.ConditionProgrammed, found.remark())
	p.Ready(v1alpha1.ConditionProgrammed, "%s", found.remark())
	return nil
}

// copyZone returns the zone's copy, made or updated, or the reason why it has none.
func (r *replicator) copyZone(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) (*v1alpha1.DNSZone, error) {
	if zone.Spec.DNSZoneClassName == "" {
		return nil, dns.Await(zone, v1alpha1.ReasonClassPending, "The zone names no DNSZoneClass")
	}
	var class v1alpha1.DNSZoneClass
	if err := find(ctx, p, "", zone.Spec.DNSZoneClassName, &class); err != nil {
		return nil, err
	} else if !exists(&class) {
		return nil, dns.Await(zone, v1alpha1.ReasonClassPending, fmt.Sprintf("DNSZoneClass %.253s does not exist", class.Name))
	}

	replica := &v1alpha1.DNSZone{}
	if err := r.findCopy(ctx, p, zone, replica); err != nil {
		return nil, err
	}
	if exists(replica) && (!isLive(replica) || replica.Spec.DomainName != zone.Spec.DomainName) {
		// The domain differs if an earlier zone of this name was deleted by force.
		if err := p.In(r.downstream).Delete(ctx, replica); err != nil {
			return nil, err
		}
		return nil, dns.Refuse(zone, v1alpha1.ReasonPending, "The copy in the shared cluster is being deleted, and will be made again")
	}
	if err := r.claim(ctx, p, zone, replica); err != nil {
		return nil, err
	}
	if err := r.ensureNamespace(ctx, p, zone.Namespace, replica.Namespace); err != nil {
		return nil, err
	}
	r.origin.Annotate(&replica.ObjectMeta, zoneKind, zone)
	replica.Spec = zone.Spec
	return replica, r.saveCopy(ctx, p, replica)
}

func (r *replicator) ensureNamespace(ctx context.Context, p *converge.Pass, original, name string) error {
	var namespace corev1.Namespace
	if err := find(ctx, p.In(r.downstream), "", name, &namespace); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, protocol.UpstreamCluster, r.origin.Mark())
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, protocol.UpstreamNamespace, original)
	r.origin.Sign(&namespace.ObjectMeta)
	return p.In(r.downstream).CreateOrPatch(ctx, &namespace)
}

// finalizeZone gives up the domain last, so that no rival gets it while it is
// still served. The record sets remove their own copies, once they see the zone going.
func (r *replicator) finalizeZone(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) error {
	var replica v1alpha1.DNSZone
	if err := r.findCopy(ctx, p, zone, &replica); err != nil {
		return err
	}
	if err := r.removeCopy(ctx, p, zone, &replica); err != nil {
		return err
	}
	return r.release(ctx, p, zone, &replica)
}
