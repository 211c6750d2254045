package dns_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/agent"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/replicator"
	"github.com/settle/settle/settletest"
)

const (
	crds       = "../../../config/crd/dns-replicator"
	accounting = replicator.DefaultAccountingNamespace
	// often is the interval of tests that need a timer to fire.
	often = 200 * time.Millisecond

	accepted, programmed, ready = v1alpha1.ConditionAccepted, v1alpha1.ConditionProgrammed, "Ready"
)

// Only the shared cluster collects garbage, so that both kinds of cluster are covered.
var (
	scheme        = settletest.NewScheme(v1alpha1.AddToScheme)
	tenantCluster = settletest.Share(settletest.Options{Scheme: scheme, CRDs: []string{crds}})
	sharedCluster = settletest.Share(settletest.Options{
		Scheme: scheme, CRDs: []string{crds}, Controllers: []string{"garbage-collector-controller"},
	})
)

func TestMain(m *testing.M) {
	code := tenantCluster.Run(m)
	sharedCluster.Stop()
	os.Exit(code)
}

// A bed is two API servers, PowerDNS, and the two controllers with the rights
// that config/rbac gives them. Controllers see whole clusters, so tests take turns.
type bed struct {
	*testing.T
	up, down *settletest.Cluster
	pdns     *pdnstest.Server
	// ns is a tenant's namespace, and copies is where its copies go.
	ns, copies string

	replicator *tenant
	agent      *settletest.Manager
	// agentOptions are used at every start. No timer fires unless a test asks for it.
	agentOptions agent.Options
}

// A tenant is a replicator. The manager records its upstream requests.
type tenant struct {
	*settletest.Manager
	shared  *settletest.Recorder
	options replicator.Options
}

// newBed leaves the controllers stopped.
func newBed(t *testing.T) *bed { return newBedOn(t, pdnstest.SQLite) }

func newBedOn(t *testing.T, backend pdnstest.Backend) *bed {
	b := &bed{T: t, pdns: pdnstest.StartOn(t, backend), up: tenantCluster.Cluster(t), down: sharedCluster.Cluster(t)}
	t.Cleanup(func() { b.wipe(b.up); b.wipe(b.down) })
	for _, c := range []*settletest.Cluster{b.up, b.down} {
		c.ApplyFiles(t, "../../../examples/dns/class.yaml")
	}
	b.ns, b.copies = b.namespace(b.up)
	b.replicator = b.newTenant(b.up)

	server, err := pdns.New(pdns.Config{URL: b.pdns.URL, Key: pdnstest.Key, Account: pdns.DefaultAccount})
	b.must(err)
	b.agentOptions = agent.Options{PowerDNS: server, Interval: time.Hour, PruneDelay: often}
	b.agent = b.as(b.down, "settle-dns-agent").NewManager(t, func(mgr manager.Manager) error {
		return agent.Setup(b.Context(), mgr, b.agentOptions)
	})
	return b
}

func (b *bed) newTenant(c *settletest.Cluster) *tenant {
	r := &tenant{shared: b.as(b.down, "settle-dns-replicator-downstream").Record()}
	r.options = replicator.Options{Downstream: r.shared.Config(), SweepInterval: time.Hour}
	r.options.Resolver.Servers = []string{b.pdns.DNSAddress()}
	r.Manager = b.as(c, "settle-dns-replicator").NewManager(b.T, func(mgr manager.Manager) error {
		return replicator.Setup(b.Context(), mgr, r.options)
	})
	return r
}

type grant struct {
	cluster *settletest.Cluster
	role    string
}

var users = map[grant]*settletest.Cluster{}

// as returns the cluster as seen by a user who has one of the generated roles.
func (b *bed) as(c *settletest.Cluster, role string) *settletest.Cluster {
	if users[grant{c, role}] == nil {
		c.ApplyFiles(b.T, "../../../config/rbac/dns-replicator", "../../../config/rbac/dns-agent")
		b.must(c.Client.Create(b.Context(), &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
		}))
		user := c.AsUser(b.T, role)
		b.eventually(func() error { return user.Client.List(b.Context(), &v1alpha1.DNSZoneList{}) })
		users[grant{c, role}] = user
	}
	return users[grant{c, role}]
}

func (b *bed) namespace(c *settletest.Cluster) (name, copies string) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"}}
	b.create(c, namespace)
	return namespace.Name, protocol.CopyNamespace(namespace.UID)
}

// wipe removes what a test has left, after its controllers have stopped.
func (b *bed) wipe(c *settletest.Cluster) {
	ctx := context.Background()
	for _, list := range []client.ObjectList{
		&v1alpha1.DNSRecordSetList{}, &v1alpha1.DNSZoneDiscoveryList{}, &v1alpha1.DNSZoneList{}, &v1alpha1.DNSZoneClassList{},
		&corev1.ConfigMapList{},
	} {
		b.must(c.Client.List(ctx, list))
		b.must(meta.EachListItem(list, func(item runtime.Object) error {
			if obj := item.(client.Object); obj.GetNamespace() != metav1.NamespaceSystem {
				return forceDelete(ctx, c, obj)
			}
			return nil
		}))
	}
	unmark := client.RawPatch(client.Merge.Type(), fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`,
		protocol.CopiesOnly))
	b.must(client.IgnoreNotFound(c.Client.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: accounting}},
		unmark)))
}

func forceDelete(ctx context.Context, c *settletest.Cluster, obj client.Object) error {
	strip := client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"finalizers":null}}`))
	return errors.Join(client.IgnoreNotFound(c.Client.Patch(ctx, obj, strip)),
		client.IgnoreNotFound(c.Client.Delete(ctx, obj)))
}

func (b *bed) start() *bed {
	b.agent.Start(b.T)
	b.replicator.Start(b.T)
	return b
}

// settle waits until nobody writes.
func (b *bed) settle() {
	b.Helper()
	for before := -1; before != len(b.writes()); {
		before = len(b.writes())
		b.replicator.Settle(b.T)
	}
}

func (b *bed) reset() {
	b.replicator.Reset()
	b.replicator.shared.Reset()
	b.agent.Reset()
}

// writes returns the controllers' writes to both clusters.
func (b *bed) writes() settletest.Requests {
	return append(append(b.replicator.Writes(), b.replicator.shared.Writes()...), b.agent.Writes()...)
}

// staysQuiet settles, does something, and fails if anybody then writes to a cluster or to PowerDNS.
func (b *bed) staysQuiet(action func()) {
	b.Helper()
	b.settle()
	b.agent.Settle(b.T) // for its Events
	b.reset()
	before := len(b.pdns.Writes())
	action()
	b.replicator.ExpectQuiet(b.T)
	b.agent.ExpectQuiet(b.T)
	if writes := b.writes(); len(writes) > 0 {
		b.Fatalf("unexpected writes:%s", writes)
	}
	if writes := b.pdns.Writes()[before:]; len(writes) > 0 {
		b.Fatalf("unexpected writes to PowerDNS: %.500v", writes)
	}
}

func (b *bed) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bed) eventually(checks ...func() error) {
	b.Helper()
	settletest.Eventually(b.T, all(checks...))
}

func (b *bed) now(checks ...func() error) {
	b.Helper()
	b.must(all(checks...)())
}

func all(checks ...func() error) func() error {
	return func() error {
		for _, check := range checks {
			if err := check(); err != nil {
				return err
			}
		}
		return nil
	}
}

func newZone(namespace, name, domain string) *v1alpha1.DNSZone {
	return &v1alpha1.DNSZone{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.DNSZoneSpec{DomainName: domain, DNSZoneClassName: "public"},
	}
}

// newSet makes a record set of entries in YAML.
func newSet(
	zone *v1alpha1.DNSZone, name string, recordType v1alpha1.RecordType, records ...string,
) *v1alpha1.DNSRecordSet {
	return &v1alpha1.DNSRecordSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: zone.Namespace, Name: name},
		Spec: v1alpha1.DNSRecordSetSpec{
			DNSZoneRef: v1alpha1.ZoneReference{Name: zone.Name}, RecordType: recordType, Records: entries(records...),
		},
	}
}

func entries(records ...string) (parsed []v1alpha1.RecordEntry) {
	if err := yaml.UnmarshalStrict([]byte("["+strings.Join(records, ",")+"]"), &parsed); err != nil {
		panic(err)
	}
	return parsed
}

func a(name, address string) string {
	return fmt.Sprintf("{name: %q, a: {content: %s}}", name, address)
}

// copyOf returns an object that names the copy of one in the bed's namespace.
func copyOf[T client.Object](b *bed, original T) T {
	replica := original.DeepCopyObject().(T)
	replica.SetNamespace(b.copies)
	replica.SetUID("")
	replica.SetResourceVersion("")
	return replica
}

func claimOn(domain string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: accounting, Name: domain}}
}

func (b *bed) create(c *settletest.Cluster, objs ...client.Object) {
	b.Helper()
	for _, obj := range objs {
		b.must(c.Client.Create(b.Context(), obj))
	}
}

func (b *bed) remove(c *settletest.Cluster, objs ...client.Object) {
	b.Helper()
	for _, obj := range objs {
		b.must(c.Client.Delete(b.Context(), obj))
	}
}

// edit reads obj, calls change, and stores obj.
func (b *bed) edit(c *settletest.Cluster, obj client.Object, change func()) {
	b.Helper()
	b.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		b.now(b.has(c, obj))
		before := obj.DeepCopyObject().(client.Object)
		change()
		return c.Client.Patch(b.Context(), obj, client.MergeFrom(before))
	}))
}

// served creates a zone for example.com with a record set for www, and waits for both.
func (b *bed) served() (*v1alpha1.DNSZone, *v1alpha1.DNSRecordSet) {
	b.Helper()
	zone := newZone(b.ns, "zone", "example.com")
	www := newSet(zone, "www", "A", a("www", "192.0.2.1"))
	b.create(b.up, zone, www)
	b.eventually(b.ready(zone, www))
	return zone, www
}

// The checks below read their objects afresh.

func (b *bed) has(c *settletest.Cluster, obj client.Object) func() error {
	return func() error { return c.Client.Get(b.Context(), client.ObjectKeyFromObject(obj), obj) }
}

func (b *bed) lacks(c *settletest.Cluster, objs ...client.Object) func() error {
	return func() error {
		for _, obj := range objs {
			if err := b.has(c, obj)(); err == nil {
				return fmt.Errorf("%T %s is still there, with finalizers %v", obj, client.ObjectKeyFromObject(obj),
					obj.GetFinalizers())
			} else if !apierrors.IsNotFound(err) {
				return err
			}
		}
		return nil
	}
}

// says checks a condition of the current generation by its reason and a part of its message.
func (b *bed) says(c *settletest.Cluster, obj dns.Object, conditionType, reason, words string) func() error {
	return all(b.has(c, obj), func() error {
		got := dns.Find(obj, conditionType)
		if got == nil || got.ObservedGeneration != obj.GetGeneration() || got.Reason != reason ||
			!strings.Contains(got.Message, words) {
			return fmt.Errorf("%s at generation %d has %s %+v, want %s with %q", obj.GetName(), obj.GetGeneration(),
				conditionType, got, reason, words)
		}
		return nil
	})
}

func (b *bed) ready(objs ...dns.Object) func() error { return b.readyIn(b.up, objs...) }

func (b *bed) readyIn(c *settletest.Cluster, objs ...dns.Object) func() error {
	return func() error {
		for _, obj := range objs {
			if err := b.has(c, obj)(); err != nil {
				return err
			}
			if !dns.Holds(obj, accepted) || !dns.Holds(obj, programmed) || !dns.Holds(obj, ready) {
				return fmt.Errorf("%s at generation %d is not ready: %+v", obj.GetName(), obj.GetGeneration(),
					obj.EngineStatus().Conditions)
			}
		}
		return nil
	}
}

func (b *bed) counts(zone *v1alpha1.DNSZone, want int64) func() error {
	return all(b.has(b.up, zone), func() error {
		if zone.Status.RecordCount != want {
			return fmt.Errorf("recordCount is %d, want %d", zone.Status.RecordCount, want)
		}
		return nil
	})
}

func (b *bed) serves(name string, recordType uint16, want ...string) func() error {
	return func() error { return b.pdns.Serves(name, recordType, want...) }
}

// holds checks that a condition is so, for what no other check says.
func holds(what string, condition func() bool) func() error {
	return func() error {
		if !condition() {
			return errors.New("it is not true that " + what)
		}
		return nil
	}
}
