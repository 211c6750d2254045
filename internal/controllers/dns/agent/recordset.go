package agent

import (
	"cmp"
	"context"
	"slices"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

func (a *agent) reconcileSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	if original, err := isOriginal(ctx, p, set); err != nil || original {
		return cmp.Or(err, converge.ErrSkip)
	}
	zone, err := a.zoneOf(ctx, p, set)
	if err != nil {
		return err
	}
	switch err := attach(ctx, p, set, zone); {
	case err != nil:
		return err
	case zone == nil:
		return awaitZone(set, "does not exist")
	case zone.DeletionTimestamp != nil:
		return awaitZone(set, "is being deleted")
	}
	o, known := a.outcomeOf(p, set)
	accepted := o.notAccepted.reason == ""
	if !known || accepted && !hasFinalizer(zone) {
		return converge.ErrSkip // the zone's pass is about to tell, so "pending" is not worth a write
	}
	stillServed := dns.Holds(set, v1alpha1.ConditionProgrammed) && !slices.ContainsFunc(o.names, isRefused)
	if accepted && o.failure != "" && stillServed {
		return converge.ErrSkip // an outage of the API does not undo what was programmed; the zone reports it
	}
	err = reportSet(set, o)
	dns.ShowWarning(p, set)
	return err
}

func (a *agent) finalizeSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	zone, err := a.zoneOf(ctx, p, set)
	if err != nil {
		return err
	}
	original, err := isOriginal(ctx, p, set)
	if err != nil {
		return err
	}
	if zone == nil || !hasFinalizer(zone) || original {
		return nil
	}
	switch o, known := a.outcomeOf(p, set); {
	case !known:
		return converge.ErrSkip // not worth a write: the zone is about to have a pass, or to let go of PowerDNS
	case o.failure != "":
		return converge.Waiting(v1alpha1.ReasonPDNSError, "The records cannot be removed yet: %s", o.failure)
	}
	return nil
}

// zoneOf returns nil if the zone does not exist, and converge.ErrSkip if it is another agent's.
func (a *agent) zoneOf(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) (*v1alpha1.DNSZone, error) {
	zone, err := dns.Get[v1alpha1.DNSZone](ctx, p, set.Namespace, set.Spec.DNSZoneRef.Name)
	if zone != nil && !a.selects(zone) {
		return nil, converge.ErrSkip
	}
	return zone, err
}

// attach has a record set go with its zone, and not before its records. A copy gets its owner from the replicator.
func attach(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet, zone *v1alpha1.DNSZone) error {
	owner := zone
	if zone != nil && !hasFinalizer(zone) {
		class, err := dns.Get[v1alpha1.DNSZoneClass](ctx, p, "", zone.Spec.DNSZoneClassName)
		if err != nil {
			return err
		} else if class == nil || class.Spec.ControllerName != v1alpha1.ControllerPowerDNS {
			owner = nil // its record sets may be another controller's too
		}
	}
	if !protocol.IsCopy(set) {
		dns.SetOwner(set, set.Spec.DNSZoneRef, owner)
	}
	if dns.IsLive(zone) && hasFinalizer(zone) {
		return p.AddFinalizer(ctx)
	}
	return p.Patch(ctx, set)
}

func awaitZone(set *v1alpha1.DNSRecordSet, state string) error {
	dns.ClearNames(set)
	return dns.Await(set, v1alpha1.ReasonZonePending, dns.ZoneIs(set.Spec.DNSZoneRef, state))
}
