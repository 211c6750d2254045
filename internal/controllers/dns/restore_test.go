package dns_test

import (
	"strings"
	"testing"
	"time"

	wire "github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/settletest"
)

// lose takes objects out of a cluster behind the controllers' backs, and leaves in them what a backup holds.
func (b *bed) lose(c *settletest.Cluster, objs ...dns.Object) {
	b.Helper()
	for _, obj := range objs {
		b.now(b.has(c, obj))
		b.eventually(holds("a second has passed", func() bool {
			return time.Since(obj.GetCreationTimestamp().Time) > time.Second
		}))
		b.must(forceDelete(b.Context(), c, obj))
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetOwnerReferences(nil)
		obj.SetManagedFields(nil)
	}
}

// sweeps waits until the replicator has swept twice more.
func (b *bed) sweeps(r *tenant) {
	b.Helper()
	count := func() int {
		return len(r.Reads().Where(func(r settletest.Request) bool { return r.Name == metav1.NamespaceSystem }))
	}
	before := count()
	b.eventually(holds("it has swept", func() bool { return count() > before+2 }))
}

func (b *bed) expectNoRecordChanged(since int) {
	b.Helper()
	if sent := b.recordChanges(since); len(sent) > 0 {
		b.Fatalf("PowerDNS got %v", sent)
	}
}

func TestARestoreOfTheAgentsClusterLosesNoRecord(t *testing.T) {
	onEachBackend(t, func(b *bed) {
		b.agentOptions.Interval = often
		b.agent.Start(b.T)
		namespace, _ := b.namespace(b.down)
		zone := newZone(namespace, "zone", "example.com")
		zone.Spec.Prune = true
		www, ns := newSet(zone, "www", "A", a("www", "192.0.2.1")),
			newSet(zone, "ns", "NS", `{name: "@", ns: {content: ns.example.org}}`)
		soa := newSet(zone, "soa", "SOA", `{name: "@", soa: {mname: ns.example.org, rname: dns@example.org}}`)
		b.create(b.down, zone, www, ns, soa)
		b.eventually(b.readyIn(b.down, zone, www, ns, soa))
		b.agent.Stop(b.T)
		b.lose(b.down, www, ns, soa, zone)

		before := len(b.pdns.Writes())
		b.agent.Start(b.T)
		b.create(b.down, zone)
		b.eventually(b.readyIn(b.down, zone), b.undeclared(b.down, zone, 2, "example.com NS", "www.example.com A"))
		b.polls()
		b.create(b.down, www, ns, soa)
		b.eventually(b.readyIn(b.down, www, ns, soa), b.undeclared(b.down, zone, 0))
		b.expectNoRecordChanged(before)

		b.edit(b.down, zone, func() { zone.Spec.Prune = false })
		b.edit(b.down, www, func() { www.Spec.Records = entries(a("api", "192.0.2.2")) })
		b.eventually(b.readyIn(b.down, www), b.serves("www.example.com", wire.TypeA))
	})
}

func TestARestoreOfATenantLosesNoRecord(t *testing.T) {
	b := newBed(t)
	b.replicator.options.SweepInterval, b.replicator.options.RestoreDelay = often, time.Nanosecond
	zone, www := b.start().served()
	mail, soa, ns := newSet(zone, "mail", "A", a("mail", "192.0.2.2")), newSet(zone, "zone-soa", ""),
		newSet(zone, "zone-ns", "")
	other := newZone(b.ns, "other", "example.org")
	otherNS, otherSOA := newSet(other, "own-ns", "NS", `{name: "@", ns: {content: ns.example.com}}`),
		newSet(other, "other-soa", "")
	b.create(b.up, mail, otherNS)
	b.eventually(b.says(b.up, otherNS, accepted, "Pending", "does not exist"))
	b.create(b.up, other)
	b.eventually(b.ready(zone, mail, ns, other, otherNS, otherSOA))
	b.edit(b.up, ns, func() { ns.Spec.Records = entries(`{name: "@", ns: {content: edited.example.net}}`) })
	b.eventually(b.ready(ns))
	before := len(b.pdns.Writes())
	everything := []dns.Object{www, mail, soa, ns, zone, otherNS, otherSOA, other}

	// The defaults are not in the backup, as with manifests from version control.
	for _, order := range [][]client.Object{{zone, www, mail, other, otherNS}, {www, otherNS, zone, other, mail}} {
		b.replicator.Stop(t)
		b.lose(b.up, everything...)
		b.create(b.up, order[0])
		b.replicator.Start(t)
		for _, obj := range order[1:] {
			b.sweeps(b.replicator)
			b.create(b.up, obj)
		}
		b.eventually(b.ready(everything...))
		b.expectNoRecordChanged(before)
	}

	t.Log("The garbage collector deletes a record set that comes back with its former owner.")
	b.replicator.Stop(t)
	b.lose(b.up, mail)
	collected := mail.DeepCopy()
	collected.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: v1alpha1.GroupVersion.String(), Kind: "DNSZone", Name: zone.Name, UID: "former"},
	}
	b.create(b.up, collected)
	b.remove(b.up, collected)
	b.replicator.Start(t)
	b.eventually(b.lacks(b.up, collected))
	b.sweeps(b.replicator)
	b.create(b.up, mail)
	b.eventually(b.ready(mail))
	b.expectNoRecordChanged(before)

	t.Log("The namespace comes back too, with another UID.")
	b.replicator.Stop(t)
	b.lose(b.up, everything...)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.ns}}
	b.remove(b.up, namespace)
	b.now(b.has(b.up, namespace))
	namespace.Spec.Finalizers = nil // the namespace controller's part
	b.must(b.up.Client.SubResource("finalize").Update(t.Context(), namespace))
	b.eventually(b.lacks(b.up, namespace))
	b.create(b.up, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.ns}}, zone)
	b.replicator.Start(t)
	b.eventually(b.ready(zone), b.lacks(b.down, copyOf(b, zone), copyOf(b, www)),
		b.undeclared(b.up, zone, 2, "mail.example.com A", "www.example.com A"))
	b.sweeps(b.replicator)
	b.create(b.up, www, mail, otherNS, other)
	b.eventually(b.ready(everything...), b.undeclared(b.up, zone, 0))
	b.expectNoRecordChanged(before)
}

func TestARestoreBringsBackAnEditedDefaultAfterItsZone(t *testing.T) {
	b := newBed(t)
	zone, www := b.start().served()
	soa, ns := newSet(zone, "zone-soa", ""), newSet(zone, "zone-ns", "")
	b.edit(b.up, ns, func() { ns.Spec.Records = entries(`{name: "@", ns: {content: edited.example.net}}`) })
	b.eventually(b.ready(ns))
	edited := b.serves("example.com", wire.TypeNS, "edited.example.net.")
	restore := func() {
		t.Helper()
		b.create(b.up, zone)
		b.replicator.Start(t)
		b.eventually(b.ready(zone), b.says(b.up, zone, ready, "Programmed", "no default SOA or NS"))
		b.create(b.up, ns, soa, www)
		b.eventually(b.ready(zone, ns, soa, www), edited)
	}

	t.Log("The copies have lived on, and the backup has no annotations.")
	before := len(b.pdns.Writes())
	b.replicator.Stop(t)
	b.lose(b.up, www, soa, ns, zone)
	zone.Annotations = nil
	restore()
	b.expectNoRecordChanged(before)

	t.Log("Nothing is left but the backup.")
	b.replicator.Stop(t)
	b.lose(b.up, www, soa, ns, zone)
	b.remove(b.down, copyOf(b, zone), claimOn("example.com"))
	b.eventually(b.lacks(b.down, copyOf(b, zone), copyOf(b, ns), copyOf(b, soa), copyOf(b, www)),
		b.serves("example.com", wire.TypeNS))
	restore()

	t.Log("The restore is over, so a default that is deleted is made afresh.")
	b.eventually(b.has(b.up, zone), holds("the zone bears its own UID", func() bool {
		return strings.HasSuffix(zone.Annotations[protocol.Identity], string(zone.UID))
	}))
	uid := ns.UID
	b.remove(b.up, ns)
	b.eventually(b.ready(ns), holds("it is new", func() bool { return ns.UID != uid }))
}

// The steps are those of "After a restore" in docs/dns.md. The shared cluster's API server plays the rebuilt tenant's.
func TestARebuiltTenantClusterTakesOverWithoutAGap(t *testing.T) {
	b := newBed(t)
	zone, www := b.start().served()
	b.replicator.Stop(t)
	before := len(b.pdns.Writes())

	rebuilt := b.newTenant(b.down)
	rebuilt.Start(t)
	b.down.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+b.ns+"}}")
	again := newZone(b.ns, zone.Name, zone.Spec.DomainName)
	wwwAgain := newSet(again, www.Name, "A", a("www", "192.0.2.1"))
	b.create(b.down, again, wwwAgain)
	b.eventually(b.says(b.down, again, accepted, "DNSZoneInUse", "also named"))

	b.remove(b.down, claimOn("example.com"))
	b.eventually(b.says(b.down, again, accepted, "DNSZoneInUse", "is served for another DNSZone"))
	b.must(b.down.Client.DeleteAllOf(t.Context(), &v1alpha1.DNSZone{}, client.InNamespace(b.copies)))
	b.eventually(b.readyIn(b.down, again, wwwAgain), b.lacks(b.down, copyOf(b, www)))
	b.expectNoRecordChanged(before)
	if strings.Contains(b.agent.Logs(), "Deleting a zone") {
		t.Error("the agent meant to delete the zone")
	}
}
