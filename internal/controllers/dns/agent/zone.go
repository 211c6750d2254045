package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/quota"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// A zoneState is what the cluster holds for one zone.
type zoneState struct {
	// others are the other zones of the same domain.
	others []*v1alpha1.DNSZone
	// sets are shared with the cache. usages and sources have one item for each.
	sets    []v1alpha1.DNSRecordSet
	usages  []quota.Usage
	sources []records.Source
	// pastLimit is what a record set is told if it exceeds the tenant's limit.
	pastLimit notAccepted
}

func (a *agent) reconcileZone(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) error {
	if original, err := isOriginal(ctx, p, zone); err != nil || original {
		return cmp.Or(err, converge.ErrSkip)
	}
	z, err := a.gather(ctx, p, zone)
	if err != nil {
		return err
	}
	p.MinInterval(dns.MinInterval(len(z.sets)))
	class, err := dns.Get[v1alpha1.DNSZoneClass](ctx, p, "", zone.Spec.DNSZoneClassName)
	if err != nil {
		return err
	}
	admitted := admit(zone, class, z.others)
	refused := admitted.notAccepted

	job := a.newJob(p, zone, admitted.nameservers, z.sources)
	switch {
	case refused.reason == "":
		if err := p.AddFinalizer(ctx); err != nil {
			return err
		}
		err = a.serve(ctx, p, zone, job, len(z.sets))
	case refused.reason != v1alpha1.ReasonZoneInUse && hasFinalizer(zone) && slices.ContainsFunc(z.sets, isLeaving):
		err = job.deleteRecords(ctx) // a lost class freezes the zone, but must not block a deletion
	}
	if foreign, ok := errors.AsType[*pdns.ForeignError](err); ok {
		refused, err = notAccepted{v1alpha1.ReasonForeignZone, foreign.Error()}, nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if job.resumeIn > 0 {
		p.After(job.resumeIn)
	}
	// Before any record set says that it is served.
	job.serials.store(zone)
	unrecorded := p.Patch(ctx, zone)
	a.outcomes.Publish(p, job.outcomes(z, refused, err))
	if admitted.elsewhere && !hasFinalizer(zone) {
		return converge.ErrSkip
	}
	err = reportZone(zone, admitted.nameservers, refused, cmp.Or(err, job.undeleted()))
	dns.ShowWarning(p, zone)
	return errors.Join(err, unrecorded)
}

// serve programs a zone that is admitted.
func (a *agent) serve(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone, job *job, sets int) error {
	p.After(wait.Jitter(a.Interval, 0.1))
	arrived := converge.State[arrivals](p)
	arrived.see(sets, p.Now())
	policy, untilPruning := policyFor(zone, arrived.latest.Add(a.PruneDelay), p.Now())
	job.policy = policy
	if untilPruning > 0 {
		p.After(untilPruning)
	}
	if err := job.program(ctx); err != nil {
		return err
	}
	reportContent(zone, job.nameservers, job.diff)
	announcePruned(p, job.pruned())
	return nil
}

// finalizeZone needs no class, which may well have been deleted first.
func (a *agent) finalizeZone(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) error {
	z, err := a.gather(ctx, p, zone)
	isHeir := func(other *v1alpha1.DNSZone) bool { return inherits(other, zone) }
	if err != nil || slices.ContainsFunc(z.others, isHeir) {
		return err
	}
	for i := range z.sources {
		z.sources[i].Leaving = true
	}
	return converge.WithReason(v1alpha1.ReasonPDNSError, a.newJob(p, zone, nil, z.sources).remove(ctx))
}

func (a *agent) newJob(p *converge.Pass, zone *v1alpha1.DNSZone, nameservers []string, sources []records.Source) *job {
	serials := converge.State[serialMemory](p)
	serials.load(zone)
	return &job{
		server: a.PowerDNS, searchLimiter: a.searchLimiter, cluster: a.cluster, domain: zone.Spec.DomainName,
		nameservers: nameservers, plan: records.NewPlan(zone.Spec.DomainName, nameservers, sources),
		policy: records.Policy{Zone: zone.UID}, rejected: converge.State[rejections](p), serials: serials, now: p.Now(),
	}
}

func (a *agent) gather(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) (z zoneState, err error) {
	var sets v1alpha1.DNSRecordSetList
	err = p.List(ctx, &sets,
		client.InNamespace(zone.Namespace), client.MatchingFields{byZone: zone.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return z, err
	}
	if z.others, err = zonesWithDomain(ctx, p, zone); err != nil {
		return z, err
	}
	if z.usages, err = a.meter.Measure(ctx, p, p.Now(), sets.Items...); err != nil {
		return z, err
	}
	z.sets, z.pastLimit = sets.Items, notAccepted{v1alpha1.ReasonTooManyEntries, a.meter.Refusal()}
	z.sources = make([]records.Source, len(z.sets))
	for i := range z.sets {
		z.sources[i] = records.SourceOf(&z.sets[i])
		z.sources[i].Frozen = z.usages[i].Exceeds
	}
	return z, nil
}

// zonesWithDomain returns the other zones of the same domain. Claims keep replicators
// from making any, but a zone can also be created in this cluster by hand.
func zonesWithDomain(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) ([]*v1alpha1.DNSZone, error) {
	var zones v1alpha1.DNSZoneList
	if err := p.List(ctx, &zones, client.MatchingFields{byDomain: zone.Spec.DomainName}); err != nil {
		return nil, err
	}
	var others []*v1alpha1.DNSZone
	for i := range zones.Items {
		other := &zones.Items[i]
		if other.UID == zone.UID {
			continue
		}
		if original, err := isOriginal(ctx, p, other); err != nil {
			return nil, err
		} else if !original {
			others = append(others, other)
		}
	}
	return others, nil
}

// hasFinalizer reports whether the zone has our finalizer, and so may have content in PowerDNS.
func hasFinalizer(zone *v1alpha1.DNSZone) bool {
	return controllerutil.ContainsFinalizer(zone, v1alpha1.ZoneDownstreamFinalizer)
}

func isLeaving(set v1alpha1.DNSRecordSet) bool { return set.DeletionTimestamp != nil }
