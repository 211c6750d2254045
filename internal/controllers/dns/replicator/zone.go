package replicator

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
)

// A zoneState is a zone and its copy, which is nil if there is none.
type zoneState struct {
	zone, replica *v1alpha1.DNSZone
	// copies is the namespace of the copy.
	copies      string
	delegations []string
}

func (r *replicator) reconcileZone(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) error {
	// By reference and not by owner, which a record set gets only later.
	var sets v1alpha1.DNSRecordSetList
	err := p.List(ctx, &sets,
		client.InNamespace(zone.Namespace), client.MatchingFields{byZone: zone.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	p.MinInterval(dns.MinInterval(len(sets.Items)))
	found := summarizeZone(zone.Spec.DomainName, sets.Items)
	markIdentity(zone, found)
	if err := p.AddFinalizer(ctx); err != nil {
		return err
	}
	zone.Status.RecordCount = found.entries

	replica, err := r.copyZone(ctx, p, zone, sets.Items)
	if err != nil {
		return err
	}
	if err := mirrorZone(zone, replica); err != nil {
		return err
	}
	if err := r.addDefaults(ctx, p, zone, replica, &found); err != nil {
		return err
	}
	p.Ready(v1alpha1.ConditionProgrammed, "%s", cmp.Or(found.remark(), dns.Warning(zone)))
	return reportServed(zone, replica, found)
}

// copyZone returns the zone's copy, made or updated, or the reason why it has none.
func (r *replicator) copyZone(
	ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone, sets []v1alpha1.DNSRecordSet,
) (*v1alpha1.DNSZone, error) {
	noClass := awaitClass(ctx, p, zone)
	z, err := r.readCopy(ctx, p, zone)
	if err != nil || noClass != nil && z.replica == nil {
		return nil, cmp.Or(noClass, err)
	}
	shared := p.In(r.downstream)
	if z.replica != nil && (!dns.IsLive(z.replica) || z.replica.Spec.DomainName != zone.Spec.DomainName) {
		// The domain differs if an earlier zone of this name was deleted by force.
		if err := shared.Delete(ctx, z.replica); err != nil {
			return nil, err
		}
		return nil, dns.Refuse(zone, v1alpha1.ReasonPending, copyIsGoing)
	}
	ours, err := ourNameservers(ctx, p, zone)
	if err != nil {
		return nil, err
	}
	z.delegations = delegations(zone.Spec.DomainName, sets, ours)
	// Even without a class, since a delegation may have been withdrawn.
	if err := cmp.Or(r.claim(ctx, shared, z), noClass); err != nil {
		return nil, err
	}
	if err := r.ensureNamespace(ctx, shared, zone.Namespace, z.copies); err != nil {
		return nil, err
	}
	replica := copyOfZone(r.origin, z)
	return replica, saveCopy(ctx, shared, replica)
}

func awaitClass(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) error {
	name := zone.Spec.DNSZoneClassName
	if name == "" {
		return dns.Await(zone, v1alpha1.ReasonClassPending, "The zone names no DNSZoneClass")
	}
	if class, err := dns.Get[v1alpha1.DNSZoneClass](ctx, p, "", name); err != nil || class != nil {
		return err
	}
	return dns.Await(zone, v1alpha1.ReasonClassPending, fmt.Sprintf("DNSZoneClass %.253s does not exist", name))
}

func (r *replicator) readCopy(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) (z zoneState, err error) {
	z.zone = zone
	if z.copies, err = copyNamespace(ctx, p, zone); err != nil {
		return z, err
	}
	if z.replica, err = dns.Get[v1alpha1.DNSZone](ctx, p.In(r.downstream), z.copies, zone.Name); err != nil {
		return z, unreadable(err)
	}
	return z, nil
}

// finalizeZone gives up the domain last, so that no rival gets it while it is
// still served. The record sets remove their own copies, once they see the zone going.
func (r *replicator) finalizeZone(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) error {
	z, err := r.readCopy(ctx, p, zone)
	if err != nil {
		return err
	}
	if err := removeCopy(ctx, p.In(r.downstream), zone, z.replica, z.copies); err != nil {
		return err
	}
	return r.release(ctx, p.In(r.downstream), zone, z.copies)
}
