package agent

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// maxOrphanSeries bounds the metric. The log names every zone.
const maxOrphanSeries = 1000

var orphanedZones = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "settle_dns_orphaned_zone",
	Help: "1 for each zone of ours that PowerDNS serves although no DNSZone declares it.",
}, []string{"domain"})

// An orphanReporter names the zones of ours that have no DNSZone. It deletes none: a restore may bring theirs back.
type orphanReporter struct {
	*agent
	zones    client.Reader
	log      logr.Logger
	reported sets.Set[string]
}

// Start implements manager.Runnable.
func (r *orphanReporter) Start(ctx context.Context) error {
	defer orphanedZones.Reset()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if orphans, err := r.find(ctx); err == nil {
			r.report(orphans)
		} else if ctx.Err() == nil {
			r.log.Error(err, "Cannot look for zones that have no DNSZone")
		}
	}, r.Interval)
	return nil
}

func (r *orphanReporter) find(ctx context.Context) ([]string, error) {
	declared, err := r.declared(ctx)
	if err != nil {
		return nil, err
	}
	served, err := r.PowerDNS.DomainsByCluster(ctx, r.cluster, func(domain string) bool { return !declared.Has(domain) })
	if err != nil {
		return nil, err
	}
	// A DNSZone may have come, and made its zone, since the first look.
	if declared, err = r.declared(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Concat(served[r.cluster], served[""]), declared.Has), nil
}

func (r *orphanReporter) declared(ctx context.Context) (sets.Set[string], error) {
	var zones v1alpha1.DNSZoneList
	err := r.zones.List(ctx, &zones, client.UnsafeDisableDeepCopy)
	domains := sets.New[string]()
	for i := range zones.Items {
		domains.Insert(zones.Items[i].Spec.DomainName)
	}
	return domains, err
}

func (r *orphanReporter) report(orphans []string) {
	now := sets.New(orphans...)
	for domain := range r.reported.Difference(now) {
		orphanedZones.DeleteLabelValues(domain)
	}
	for i, domain := range orphans {
		if i < maxOrphanSeries {
			orphanedZones.WithLabelValues(domain).Set(1)
		} else {
			orphanedZones.DeleteLabelValues(domain)
		}
		if !r.reported.Has(domain) {
			r.log.Info("PowerDNS serves a zone of ours that has no DNSZone. Declare it again, or delete it there",
				"domain", domain)
		}
	}
	r.reported = now
}
