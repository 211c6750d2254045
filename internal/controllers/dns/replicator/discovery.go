package replicator

import (
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/lookup"
	"github.com/settle/settle/internal/kube/errtext"
	"github.com/settle/settle/poll"
)

const (
	// lookupRetry is the longest pause between the tries of a look-up that fails.
	lookupRetry   = 5 * time.Minute
	lookupTimeout = 5 * time.Minute
	maxSkipped    = 1000
)

// A discoveryQuery names its discovery, so that a new one never gets an old answer.
type discoveryQuery struct {
	domain, namespace string
	discoveryUID      types.UID
}

func newDiscoveries(resolver lookup.Resolver) *poll.Poller[discoveryQuery, lookup.Result] {
	limiter := lookup.NewLimiter()
	return poll.New(lookupRetry, func(ctx context.Context, q discoveryQuery) (lookup.Result, error) {
		return limiter.Discover(ctx, resolver, q.namespace, q.domain)
	}, poll.Named("dns-discovery"), poll.Timeout(lookupTimeout))
}

func (r *replicator) reconcileDiscovery(ctx context.Context, p *converge.Pass, d *v1alpha1.DNSZoneDiscovery) error {
	if dns.Holds(d, v1alpha1.ConditionDiscovered) {
		return nil // one shot: nobody reads the query now, so it is not polled again
	}
	zone, err := dns.Get[v1alpha1.DNSZone](ctx, p, d.Namespace, d.Spec.DNSZoneRef.Name)
	if err != nil {
		return err
	}
	dns.SetOwner(d, d.Spec.DNSZoneRef, zone)
	if err := p.Patch(ctx, d); err != nil {
		return err
	}
	d.Status.RecordSets = nil
	if !dns.IsLive(zone) {
		message := dns.ZoneIs(d.Spec.DNSZoneRef, "does not exist")
		converge.SetCondition(d, v1alpha1.ConditionAccepted, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
		converge.SetCondition(d, v1alpha1.ConditionDiscovered, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
		return converge.Waiting(v1alpha1.ReasonZonePending, "%s", message)
	}
	dns.MarkTrue(d, v1alpha1.ConditionAccepted, "")

	result, err := r.discoveries.Get(p, discoveryQuery{zone.Spec.DomainName, d.Namespace, d.UID})
	switch {
	case errors.Is(err, poll.ErrPending):
		message := "Looking up " + zone.Spec.DomainName
		converge.SetCondition(d, v1alpha1.ConditionDiscovered, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
		return err
	case err != nil:
		return converge.WithCondition(v1alpha1.ConditionDiscovered, converge.WithReason(v1alpha1.ReasonLookupFailed, err))
	}
	for _, set := range result.RecordSets {
		d.Status.RecordSets = append(d.Status.RecordSets, *set.DeepCopy())
	}
	remark := ""
	if len(result.Skipped) > 0 {
		remark = errtext.Cut("Left out: "+strings.Join(result.Skipped, ", "), maxSkipped)
	}
	dns.MarkTrue(d, v1alpha1.ConditionDiscovered, remark)
	return nil
}
