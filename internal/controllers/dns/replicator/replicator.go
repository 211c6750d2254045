// Package replicator copies the zones and record sets of a tenant cluster to the
// shared cluster, and mirrors their status back.
//
// A copy is wholly ours and its schema has no defaults, so comparing it with its
// original is exact. Copies are therefore created and patched, and need no receipts.
package replicator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/claim"
	"github.com/settle/settle/internal/controllers/dns/lookup"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/quota"
	"github.com/settle/settle/internal/controllers/dns/sweep"
	"github.com/settle/settle/poll"
)

//go:generate go tool controller-gen rbac:roleName=settle-dns-replicator paths=. output:rbac:dir=../../../../config/rbac/dns-replicator

// In the tenant cluster:
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszoneclasses,verbs=get;list;watch
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszones;dnszonediscoveries,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnsrecordsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszones/status;dnsrecordsets/status;dnszonediscoveries/status,verbs=patch
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszones/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// It deletes no discovery, but where owner references are checked, setting one needs that right:
// +kubebuilder:rbac:groups=dns.networking.miloapis.com,resources=dnszonediscoveries,verbs=delete

// In the shared cluster:
// +kubebuilder:rbac:roleName=settle-dns-replicator-downstream,groups=dns.networking.miloapis.com,resources=dnszones;dnsrecordsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:roleName=settle-dns-replicator-downstream,groups=dns.networking.miloapis.com,resources=dnszones/finalizers,verbs=update
// +kubebuilder:rbac:roleName=settle-dns-replicator-downstream,groups="",resources=namespaces,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:roleName=settle-dns-replicator-downstream,groups="",resources=configmaps,verbs=get;list;watch;create;patch;delete

// The defaults of [Options].
const (
	DefaultClusterName         = "single"
	DefaultAccountingNamespace = "datum-downstream-dnszone-accounting"
	DefaultSweepInterval       = 5 * time.Minute
)

const (
	byZone     = "zone"
	byDomain   = "domain"
	byAncestor = "ancestor"
)

// Options configure the replicator. The zero value has one cluster play both parts.
type Options struct {
	// Downstream reaches the shared cluster. The default is the manager's own.
	Downstream *rest.Config
	// ClusterName must differ between the tenant clusters of one shared cluster.
	ClusterName string
	// AccountingNamespace holds the domain claims. Every replicator must use the same.
	AccountingNamespace string
	// Selector chooses zones, record sets and discoveries, each by its own labels.
	Selector labels.Selector
	// SweepInterval is how often copies without an original are looked for.
	SweepInterval time.Duration
	// RestoreDelay is how long a restored zone gets no default SOA and NS. The default is [DefaultRestoreDelay].
	RestoreDelay time.Duration
	// MaxEntries limits the entries of one namespace. The default is [quota.DefaultLimit].
	MaxEntries int
	// Resolver answers discoveries.
	Resolver lookup.Resolver
}

type replicator struct {
	Options
	origin      protocol.Origin
	meter       *quota.Meter
	downstream  converge.Cluster
	discoveries *poll.Poller[discoveryQuery, lookup.Result]
}

// Setup adds the replicator's controllers to a manager of the tenant cluster.
// The shared cluster need not be reachable yet.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	r := &replicator{Options: opts, downstream: converge.Cluster{Name: "downstream", Cluster: mgr}}
	r.ClusterName = cmp.Or(r.ClusterName, DefaultClusterName)
	r.AccountingNamespace = cmp.Or(r.AccountingNamespace, DefaultAccountingNamespace)
	r.SweepInterval = cmp.Or(r.SweepInterval, DefaultSweepInterval)
	r.RestoreDelay = cmp.Or(r.RestoreDelay, DefaultRestoreDelay)
	if r.Selector == nil {
		r.Selector = labels.Everything()
	}
	r.discoveries, r.meter = newDiscoveries(r.Resolver), quota.NewMeter(r.MaxEntries)

	uid, err := protocol.ClusterUID(ctx, mgr.GetAPIReader())
	if err != nil {
		return err
	}
	r.origin = protocol.Origin{Name: r.ClusterName, UID: uid}
	if r.Downstream == nil {
		// An agent in this process must find the mark before it sees a tenant's zone.
		err = r.prepareDownstream(ctx)
	} else {
		err = r.connect(mgr)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		r.addZones(mgr), r.addRecordSets(mgr), r.addDiscoveries(mgr), r.addDownstreamCheck(mgr), r.addSweep(mgr))
}

func (r *replicator) addSweep(mgr manager.Manager) error {
	return mgr.Add(&sweep.Sweeper{
		Origin: r.origin, AccountingNamespace: r.AccountingNamespace, Interval: r.SweepInterval,
		Tenant: mgr.GetAPIReader(), Shared: r.downstream.GetAPIReader(), Client: r.downstream.GetClient(),
		Prepare: r.prepareDownstream, Log: mgr.GetLogger().WithName("dns-sweep"),
	})
}

func (r *replicator) connect(mgr manager.Manager) error {
	shared, err := cluster.New(r.Downstream, func(o *cluster.Options) {
		o.Scheme, o.Logger = mgr.GetScheme(), mgr.GetLogger()
	})
	if err != nil {
		return fmt.Errorf("connecting to the shared cluster: %w", err)
	}
	r.downstream.Cluster = shared
	return mgr.Add(shared)
}

func (r *replicator) addZones(mgr manager.Manager) error {
	downstream := converge.In(r.downstream)
	return converge.For[*v1alpha1.DNSZone](mgr, "dns-replicator-zone").
		Reads(&v1alpha1.DNSZoneClass{}).
		Reads(&v1alpha1.DNSRecordSet{}, converge.Project(summaryOfSet),
			converge.Index(byZone, func(s *v1alpha1.DNSRecordSet) []string { return []string{s.Spec.DNSZoneRef.Name} })).
		Reads(&corev1.Namespace{}, converge.Project(uidOnly)).
		Reads(&v1alpha1.DNSZone{}, downstream, converge.Project(dns.StripLastApplied[*v1alpha1.DNSZone]),
			converge.Index(byDomain, func(z *v1alpha1.DNSZone) []string { return []string{z.Spec.DomainName} })).
		Reads(&corev1.Namespace{}, downstream, converge.Project(dns.StripLastApplied[*corev1.Namespace])).
		Reads(&corev1.ConfigMap{}, downstream, converge.Namespaces(r.AccountingNamespace),
			converge.Project(dns.StripLastApplied[*corev1.ConfigMap]),
			converge.Index(byAncestor, ancestorsOf)).
		Only(func(zone *v1alpha1.DNSZone) bool { return r.handles(zone) }).
		MaxBackoff(dns.MaxBackoff).
		FinalizeIfAdded(v1alpha1.ZoneFinalizer, r.finalizeZone). // in one write with its identity
		Complete(r.reconcileZone)
}

func (r *replicator) addRecordSets(mgr manager.Manager) error {
	downstream := converge.In(r.downstream)
	return converge.For[*v1alpha1.DNSRecordSet](mgr, "dns-replicator-recordset",
		converge.Project(dns.StripLastApplied[*v1alpha1.DNSRecordSet])).
		Reads(&v1alpha1.DNSZone{}, converge.Project(acceptanceOfZone)).
		Reads(&corev1.Namespace{}, converge.Project(uidOnly)).
		Reads(&v1alpha1.DNSZone{}, downstream, converge.Project(lifecycleOfZone)).
		Reads(&v1alpha1.DNSRecordSet{}, downstream, converge.Project(r.ownCopy)).
		Only(func(set *v1alpha1.DNSRecordSet) bool { return r.handles(set) }).
		MaxBackoff(dns.MaxBackoff).
		FinalizeIfAdded(v1alpha1.RecordSetFinalizer, r.finalizeSet). // in one write with the owner
		Complete(r.reconcileSet)
}

func (r *replicator) addDiscoveries(mgr manager.Manager) error {
	return converge.For[*v1alpha1.DNSZoneDiscovery](mgr, "dns-replicator-discovery").
		Reads(&v1alpha1.DNSZone{}, converge.Project(acceptanceOfZone)).
		Only(func(d *v1alpha1.DNSZoneDiscovery) bool { return r.handles(d) }).
		MaxBackoff(dns.MaxBackoff).
		Complete(r.reconcileDiscovery)
}

func ancestorsOf(c *corev1.ConfigMap) []string { return claim.Ancestors(protocol.ClaimedDomain(c)) }

// handles leaves out copies, which are in the same cluster if it plays both parts.
func (r *replicator) handles(obj client.Object) bool {
	return !protocol.IsCopy(obj) && r.Selector.Matches(labels.Set(obj.GetLabels()))
}

// The projections below keep a zone's status from waking all of its record sets, and the reverse.

func uidOnly(*corev1.Namespace) *corev1.Namespace { return &corev1.Namespace{} }

func lifecycleOfZone(zone *v1alpha1.DNSZone) *v1alpha1.DNSZone {
	return &v1alpha1.DNSZone{
		ObjectMeta: metav1.ObjectMeta{Finalizers: zone.Finalizers, DeletionTimestamp: zone.DeletionTimestamp},
		Spec:       zone.Spec,
	}
}

// acceptanceOfZone adds why the zone is not accepted.
func acceptanceOfZone(zone *v1alpha1.DNSZone) *v1alpha1.DNSZone {
	small := lifecycleOfZone(zone)
	if c := dns.Find(zone, v1alpha1.ConditionAccepted); c != nil && c.Status == metav1.ConditionFalse {
		small.Status.Conditions = []metav1.Condition{*c}
	}
	return small
}

// ownCopy keeps little more than the name of other clusters' record sets.
// It trims none of ours, since each patch of their records would then cost a read.
func (r *replicator) ownCopy(set *v1alpha1.DNSRecordSet) *v1alpha1.DNSRecordSet {
	if cluster := protocol.Mark(set, protocol.UpstreamCluster); cluster != "" && cluster != r.origin.Mark() {
		set.Spec, set.Status = v1alpha1.DNSRecordSetSpec{}, v1alpha1.DNSRecordSetStatus{}
		set.Annotations, set.Finalizers = nil, nil
	}
	return set
}
