// Package agent serves the zones of a cluster from PowerDNS.
//
// The zone controller does all the talking to PowerDNS: it reads a zone, compares
// it with the plan made from all of its record sets, sends one change, and reads it back. A ledger
// in the zone's metadata says which records it wrote, and it deletes no others unless
// the zone asks for pruning. It publishes each record set's outcome in a table, from which
// the record set controller writes statuses and lets finalizers go.
package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/quota"
)

//go:generate go tool controller-gen rbac:roleName=settle-dns-agent paths=. output:rbac:dir=../../../../config/rbac/dns-agent

// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszoneclasses,verbs=get;list;watch
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszones;dnsrecordsets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszones/status;dnsrecordsets/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// It deletes no record set, but where owner references are checked, setting one needs these rights:
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnsrecordsets,verbs=delete
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszones/finalizers,verbs=update

// DefaultInterval is how often a zone is checked for drift.
const DefaultInterval = time.Minute

const (
	byZone   = "zone"
	byDomain = "domain"
)

// Options configure the agent.
type Options struct {
	// PowerDNS is required.
	PowerDNS *pdns.Client
	// Selector chooses zones; record sets follow their zone. The default is all.
	Selector labels.Selector
	// Interval is how often each zone is checked for drift. The default is [DefaultInterval].
	Interval time.Duration
	// PruneDelay is how long pruning waits for further record sets. The default is [DefaultPruneDelay].
	PruneDelay time.Duration
	// MaxEntries limits the entries of one namespace. The default is [quota.DefaultLimit].
	MaxEntries int
}

type agent struct {
	Options
	// cluster is the UID that our zones in PowerDNS bear.
	cluster  types.UID
	outcomes converge.Table[outcomeKey, outcome]
	meter    *quota.Meter
	// searchLimiter paces the search for refused changes, so that its requests do not grow with the number of zones.
	searchLimiter *rate.Limiter
}

// Setup adds the agent's controllers to a manager of the shared cluster.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	cluster, err := protocol.ClusterUID(ctx, mgr.GetAPIReader())
	if err != nil {
		return err
	}
	opts.PowerDNS = opts.PowerDNS.Guarded(converge.MayWrite)
	a := &agent{
		Options: opts, cluster: cluster,
		meter: quota.NewMeter(opts.MaxEntries), searchLimiter: rate.NewLimiter(rate.Every(searchInterval), 1),
	}
	a.Interval, a.PruneDelay = cmp.Or(a.Interval, DefaultInterval), cmp.Or(a.PruneDelay, DefaultPruneDelay)
	if a.Selector == nil {
		a.Selector = labels.Everything()
	}
	marker := converge.Matching(labels.SelectorFromSet(labels.Set{protocol.CopiesOnly: "true"}))

	zones := converge.For[*v1alpha1.DNSZone](mgr, "dns-agent-zone",
		converge.Index(byDomain, func(z *v1alpha1.DNSZone) []string { return []string{z.Spec.DomainName} })).
		Reads(&v1alpha1.DNSRecordSet{}, converge.Project(specOfSet),
			converge.Index(byZone, func(s *v1alpha1.DNSRecordSet) []string { return []string{s.Spec.DNSZoneRef.Name} })).
		Reads(&v1alpha1.DNSZoneClass{}).
		Reads(&corev1.Namespace{}, marker).
		Only(a.selects).
		MaxBackoff(dns.MaxBackoff).
		FinalizeIfAdded(v1alpha1.ZoneDownstreamFinalizer, a.finalizeZone) // only a zone that we serve gets the finalizer

	sets := converge.For[*v1alpha1.DNSRecordSet](mgr, "dns-agent-recordset", converge.Project(statusOfSet)).
		Reads(&v1alpha1.DNSZone{}, converge.Project(lifecycleOfZone)).
		Reads(&v1alpha1.DNSZoneClass{}).
		Reads(&corev1.Namespace{}, marker).
		MaxBackoff(dns.MaxBackoff).
		FinalizeIfAdded(v1alpha1.RecordSetDownstreamFinalizer, a.finalizeSet)

	orphans := &orphanReporter{agent: a, zones: mgr.GetClient(), log: mgr.GetLogger().WithName("dns-agent-orphans")}
	return errors.Join(zones.Complete(a.reconcileZone), sets.Complete(a.reconcileSet), mgr.Add(orphans))
}

func (a *agent) selects(zone *v1alpha1.DNSZone) bool {
	return a.Selector.Matches(labels.Set(zone.Labels))
}

// specOfSet keeps what a plan needs, so that a record set's status does not wake its zone.
func specOfSet(set *v1alpha1.DNSRecordSet) *v1alpha1.DNSRecordSet {
	return &v1alpha1.DNSRecordSet{Spec: set.Spec, ObjectMeta: metav1.ObjectMeta{
		Generation: set.Generation, CreationTimestamp: metav1.NewTime(protocol.Created(set)),
		DeletionTimestamp: set.DeletionTimestamp,
	}}
}

// statusOfSet drops the entries of a large record set, which only its zone reads. A small
// one stays whole, since each write to the status of one that is not costs a read.
func statusOfSet(set *v1alpha1.DNSRecordSet) *v1alpha1.DNSRecordSet {
	const small = 8
	if len(set.Spec.Records) > small {
		set.Spec.Records = nil
	}
	return dns.StripLastApplied(set)
}

// lifecycleOfZone keeps what a record set needs, so that a zone's status does not wake them all.
func lifecycleOfZone(zone *v1alpha1.DNSZone) *v1alpha1.DNSZone {
	return &v1alpha1.DNSZone{ObjectMeta: metav1.ObjectMeta{
		Labels: zone.Labels, Finalizers: zone.Finalizers, DeletionTimestamp: zone.DeletionTimestamp,
	}, Spec: v1alpha1.DNSZoneSpec{DNSZoneClassName: zone.Spec.DNSZoneClassName}}
}

// isOriginal reports whether obj is a tenant's own, in a cluster that plays both
// parts. It is the replicator's then, and we serve its copy.
func isOriginal(ctx context.Context, p *converge.Pass, obj client.Object) (bool, error) {
	if protocol.IsCopy(obj) {
		return false, nil
	}
	var marked corev1.NamespaceList
	err := p.List(ctx, &marked)
	return len(marked.Items) > 0, err
}
