package dns_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/joeig/go-powerdns/v3"
	wire "github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/settletest"
)

func TestExampleIsServedAndStaysQuiet(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval, b.replicator.options.SweepInterval = often, often
	b.start()
	b.up.ApplyFiles(t, "../../../examples/dns")
	zone := newZone("default", "shop", "")
	web, soa := newSet(zone, "shop-web", ""), newSet(zone, "shop-soa", "")
	b.eventually(b.ready(zone, web, soa, newSet(zone, "shop-ns", ""), newSet(zone, "shop-mail", ""),
		newSet(zone, "shop-text", "")), b.counts(zone, 9))
	b.now(
		b.serves("www.example.com", wire.TypeA, "192.0.2.10", "192.0.2.11"),
		b.serves("example.com", wire.TypeMX, "10 mail.example.net."),
		b.serves("example.com", wire.TypeNS, "ns1.example.net.", "ns2.example.net."),
		b.serves("_dmarc.example.com", wire.TypeTXT, `"v=DMARC1; p=reject"`),
	)
	if want := []string{"ns1.example.net", "ns2.example.net"}; !slices.Equal(zone.Status.Nameservers, want) {
		t.Errorf("nameservers are %v, want %v", zone.Status.Nameservers, want)
	}
	diff := cmp.Diff(entries(`{name: "@", soa: {mname: ns1.example.net., rname: hostmaster.example.com., refresh: `+
		`10800, retry: 3600, expire: 604800, ttl: 3600}}`), soa.Spec.Records)
	if diff != "" {
		t.Errorf("the default SOA (-want +got):\n%s", diff)
	}

	// A discovery finds what has just been served, and never looks again.
	b.up.ApplyFiles(t, "../../../examples/dns-discovery")
	discovery := &v1alpha1.DNSZoneDiscovery{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}}
	b.eventually(b.says(b.up, discovery, v1alpha1.ConditionDiscovered, "Discovered", ""))
	got := discovery.Status.RecordSets
	if len(got) != 3 || len(got[0].Records) != 3 || !metav1.IsControlledBy(discovery, zone) ||
		!dns.Holds(discovery, ready) {
		t.Errorf("the discovery is %+v", discovery)
	}
	b.edit(b.up, web, func() { web.Spec.Records = entries(a("api", "192.0.2.12")) })
	b.eventually(b.ready(web), b.counts(zone, 7))

	before, err := b.pdns.Ask("example.com", wire.TypeSOA)
	b.must(err)
	b.staysQuiet(func() {
		b.replicator.Restart(t)
		b.agent.Restart(t)
		reads := b.pdns.Reads()
		b.eventually(holds("the agent has checked for drift", func() bool { return b.pdns.Reads() > reads+3 }))
	})
	after, err := b.pdns.Ask("example.com", wire.TypeSOA)
	b.must(err)
	if len(before) != 1 || fmt.Sprint(before) != fmt.Sprint(after) {
		t.Errorf("the SOA went from %v to %v", before, after)
	}
}

func TestCopiesFollowTheProtocol(t *testing.T) {
	b := newBed(t)
	b.replicator.options.ClusterName = "eu/1"
	zone, www := b.start().served()
	b.edit(b.up, www, func() {
		www.Labels, www.Annotations = map[string]string{"team": "web"}, map[string]string{"note": "private"}
	})
	zoneCopy, wwwCopy, claim := copyOf(b, zone), copyOf(b, www), claimOn("example.com")
	namespace, system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.copies}}, &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-system"},
	}

	// Tampering is undone, and moves the copy's generation ahead of the original's.
	b.edit(b.down, wwwCopy, func() {
		wwwCopy.Annotations["foreign"], wwwCopy.Annotations[protocol.UpstreamKind] = "stays", "Other"
		wwwCopy.Spec.Records = entries(a("www", "192.0.2.66"))
	})
	b.eventually(b.readyIn(b.down, wwwCopy), holds("the spec is restored", func() bool {
		return cmp.Equal(wwwCopy.Spec, www.Spec)
	}), b.ready(www))
	b.now(b.has(b.down, zoneCopy), b.has(b.down, claim), b.has(b.down, namespace), b.has(b.up, system),
		b.serves("www.example.com", wire.TypeA, "192.0.2.1"))

	for what, pair := range map[string][2]any{
		"annotations of the copy": {wwwCopy.Annotations, map[string]string{
			"meta.datumapis.com/upstream-cluster-name": "cluster-eu_1",
			"meta.datumapis.com/upstream-group":        "dns.networking.miloapis.com",
			"foreign":                                  "stays", "meta.datumapis.com/upstream-kind": "DNSRecordSet",
			"meta.datumapis.com/upstream-name": "www", "meta.datumapis.com/upstream-namespace": b.ns,
			"settle.dev/dns-format": "v1", "settle.dev/upstream-cluster-uid": string(system.UID),
			"settle.dev/upstream-created": www.CreationTimestamp.UTC().Format(time.RFC3339),
		}},
		"labels of the copy": {len(wwwCopy.Labels), 0},
		"namespace's origin": {namespace.Annotations[protocol.UpstreamCluster] + " " +
			namespace.Annotations[protocol.UpstreamNamespace], "cluster-eu_1 " + b.ns},
		"claim":       {claim.Data, map[string]string{"owner": "eu/1/" + b.ns + "/zone"}},
		"owners":      {metav1.IsControlledBy(www, zone) && metav1.IsControlledBy(wwwCopy, zoneCopy), true},
		"generations": {[]int64{www.Generation, wwwCopy.Generation}, []int64{1, 3}},
		"observed generations": {[]int64{
			www.Status.ObservedGeneration, www.Status.RecordSets[0].Conditions[0].ObservedGeneration,
		}, []int64{1, 1}},
		"finalizers": {slices.Concat(zone.Finalizers, www.Finalizers, zoneCopy.Finalizers, wwwCopy.Finalizers), []string{
			"dns.networking.miloapis.com/finalize-dnszone", "dns.networking.miloapis.com/finalize-dnsrecordset",
			"dns.networking.miloapis.com/finalize-dnszone-downstream",
			"dns.networking.miloapis.com/finalize-dnsrecordset-downstream",
		}},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}

	// A deleted copy comes back.
	uid := zoneCopy.UID
	b.remove(b.down, zoneCopy)
	b.eventually(b.readyIn(b.down, zoneCopy, wwwCopy),
		holds("the copy is new", func() bool { return zoneCopy.UID != uid }),
		b.ready(zone, www), b.serves("www.example.com", wire.TypeA, "192.0.2.1"))

	// Records move with their reference.
	other := newZone(b.ns, "other", "example.org")
	b.create(b.up, other)
	b.edit(b.up, www, func() { www.Spec.DNSZoneRef.Name = "other" })
	b.eventually(b.ready(other, www), b.counts(zone, 3), b.counts(other, 4), b.serves("www.example.com", wire.TypeA),
		b.serves("www.example.org", wire.TypeA, "192.0.2.1"))
	if len(www.OwnerReferences) != 1 || !metav1.IsControlledBy(www, other) {
		t.Errorf("after the move the owners are %v", www.OwnerReferences)
	}
}

// No timer fires here, so each step needs its event.
func TestEverythingWakesWithLaggingCaches(t *testing.T) {
	b := newBed(t)
	for _, r := range []*settletest.Recorder{b.replicator.Recorder, b.replicator.shared, b.agent.Recorder} {
		r.LagWatches(80 * time.Millisecond)
	}
	b.start()
	zone := newZone(b.ns, "zone", "example.com")
	zone.Spec.DNSZoneClassName = "late"
	www := newSet(zone, "www", "A", a("www", "192.0.2.1"))

	t.Log("A record set waits for its zone, and a zone for its class in each cluster.")
	b.create(b.up, www)
	b.eventually(b.says(b.up, www, accepted, "Pending", "DNSZone zone does not exist"))
	b.create(b.up, zone)
	b.eventually(b.says(b.up, zone, accepted, "Pending", "DNSZoneClass late does not exist"),
		b.says(b.up, www, accepted, "Pending", "late does not exist"))
	b.eventually(b.exports(b.ns, "dns-replicator-zone zone DNSZoneClassPending",
		"dns-replicator-recordset www DNSZonePending"))
	const late = `{apiVersion: dns.networking.miloapis.com/v1alpha1, kind: DNSZoneClass, metadata: {name: late},
		spec: {controllerName: powerdns, nameServerPolicy: {mode: Static, static: {servers: [b.test, a.test, B.test.]}}}}`
	b.up.ApplyYAML(t, late)
	b.eventually(b.says(b.up, zone, accepted, "Pending", "agent's cluster"))
	b.eventually(b.exports(b.copies, "dns-agent-zone zone Pending", "dns-agent-recordset www Pending"))
	b.down.ApplyYAML(t, late)
	b.eventually(b.ready(zone, www), b.counts(zone, 4))

	t.Log("The count follows a record set that comes, grows and goes, even if the cache stands still.")
	release := b.replicator.HoldWatches("dnsrecordsets")
	more := newSet(zone, "more", "A", a("a", "192.0.2.2"))
	b.create(b.up, more)
	b.edit(b.up, zone, func() { zone.Labels = map[string]string{"poked": "yes"} })
	b.settle()
	release()
	b.eventually(b.counts(zone, 5), b.ready(more))
	b.edit(b.up, more, func() { more.Spec.Records = entries(a("a", "192.0.2.2"), a("www", "192.0.2.3")) })
	b.eventually(b.counts(zone, 6))
	b.remove(b.up, more)
	b.eventually(b.counts(zone, 4), b.lacks(b.up, more))

	t.Log("Programmed follows the SOA, and tells of a record set that is refused.")
	soa := newSet(zone, "zone-soa", "")
	b.edit(b.up, soa, func() { soa.Spec.Records[0].SOA.MName = "not a name" })
	b.eventually(b.says(b.up, zone, programmed, "Pending", "SOA"))
	b.eventually(b.exports(b.ns, "dns-replicator-zone zone ApexPending",
		"dns-replicator-recordset zone-soa InvalidRecord"))
	b.remove(b.up, soa)
	b.eventually(b.ready(zone, soa))
	bad := newSet(zone, "bad", "A", a("a..b", "192.0.2.1"))
	b.create(b.up, bad)
	b.eventually(b.says(b.up, zone, programmed, "Programmed", "DNSRecordSet bad is refused"))

	t.Log("A zone gets the domain when its rival gives it up.")
	rivalNamespace, _ := b.namespace(b.up)
	rival := newZone(rivalNamespace, "zone", "example.com")
	rivalWWW := newSet(rival, "www", "A", a("www", "192.0.2.99"))
	b.create(b.up, rival, rivalWWW)
	b.eventually(b.says(b.up, rival, programmed, "DNSZoneInUse", "another tenant"),
		b.says(b.up, rivalWWW, accepted, "Pending", "another tenant"))
	b.remove(b.up, zone)
	b.eventually(b.ready(rival, rivalWWW), b.lacks(b.up, zone), b.lacks(b.down, copyOf(b, www)))
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.99"))
}

func TestMirroringAStatusCostsOneWrite(t *testing.T) {
	b := newBed(t)
	b.replicator.LagWatches(80 * time.Millisecond)
	_, www := b.start().served()
	b.settle()
	b.reset()

	replica := copyOf(b, www)
	b.now(b.has(b.down, replica))
	dns.MarkTrue(replica, "Audited", "by somebody else")
	b.must(b.down.Client.Status().Update(t.Context(), replica))
	b.eventually(b.says(b.up, www, "Audited", "Audited", "by somebody else"))
	b.settle()
	if writes := b.writes(); len(writes) != 1 {
		t.Errorf("want the one write upstream, got:%s", writes)
	}
}

func TestWritesPerRecordSet(t *testing.T) {
	const sets, budget = 200, 5
	b := newBed(t)
	zone, _ := b.start().served()
	b.settle()
	b.reset()

	for i := range sets {
		b.create(b.up, newSet(zone, fmt.Sprint("host-", i), "A", a(fmt.Sprint("host-", i), "192.0.2.1")))
	}
	b.eventually(b.counts(zone, sets+4), func() error {
		var list v1alpha1.DNSRecordSetList
		b.must(b.up.Client.List(t.Context(), &list, client.InNamespace(b.ns)))
		return holds("all are ready", func() bool {
			return !slices.ContainsFunc(list.Items, func(set v1alpha1.DNSRecordSet) bool { return !dns.Holds(&set, ready) })
		})()
	})
	b.settle()
	writes := b.writes()
	t.Logf("%.2f writes for each record set; %d in all to the zone", float64(len(writes))/sets, len(writes.To("dnszones")))
	if len(writes) > sets*budget {
		t.Errorf("%d writes for %d record sets, want at most %d each", len(writes), sets, budget)
	}

	t.Log("A lost zone comes back with one creation and one change.")
	b.agent.Stop(t)
	b.must(b.pdns.Admin.Zones.Delete(t.Context(), "example.com"))
	before := len(b.pdns.Writes())
	b.reset()
	b.agent.Start(t)
	b.eventually(b.serves("host-199.example.com", wire.TypeA, "192.0.2.1"))
	b.agent.Settle(t)
	if writes := b.agent.Writes(); len(writes) != 1 || len(writes.To("dnszones")) != 1 {
		t.Errorf("want one write, of the zone's serial, got:%s", writes)
	}
	var methods []string
	for _, sent := range b.pdns.Writes()[before:] {
		methods = append(methods, sent.Method)
	}
	// Between the two: the zone's cluster, its account, and the two pages of its ledger.
	want := []string{http.MethodPost, http.MethodPut, http.MethodPut, http.MethodPut, http.MethodPut, http.MethodPatch}
	if !slices.Equal(methods, want) {
		t.Errorf("PowerDNS got %v, want %v", methods, want)
	}
}

func TestDriftIsRepairedAndForeignZonesAreLeftAlone(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval = often
	ctx, admin := t.Context(), b.pdns.Admin
	for _, domain := range []string{"theirs.test", "unrelated.test"} {
		_, err := admin.Zones.Add(ctx, &powerdns.Zone{
			Name: &domain, Kind: new(powerdns.NativeZoneKind), Nameservers: []string{"ns.test."},
		})
		b.must(err)
		b.must(admin.Records.Add(ctx, domain, "www."+domain, "A", 60, []string{"192.0.2.50"}))
	}
	b.start().served()
	ours, err := admin.Zones.Get(ctx, "example.com")
	b.must(err)
	if *ours.Account != "settle" || len(ours.RRsets) != 3 {
		t.Errorf("want the account settle and no record but SOA, NS and A; got %q and %d", *ours.Account, len(ours.RRsets))
	}

	b.must(admin.Records.Change(ctx, "example.com", "www.example.com", "A", 300, []string{"192.0.2.66"}))
	b.must(admin.Records.Add(ctx, "example.com", "extra.example.com", "TXT", 300, []string{`"x"`}))
	b.must(admin.Records.Delete(ctx, "example.com", "example.com", "NS"))
	b.eventually(b.serves("www.example.com", wire.TypeA, "192.0.2.1"), b.serves("extra.example.com", wire.TypeTXT, `"x"`),
		b.serves("example.com", wire.TypeNS, "ns1.example.net.", "ns2.example.net."))

	before := len(b.pdns.Writes())
	theirs := newZone(b.ns, "theirs", "theirs.test")
	www := newSet(theirs, "theirs-www", "A", a("www", "192.0.2.1"))
	b.create(b.up, theirs, www)
	b.eventually(b.says(b.up, theirs, ready, "ForeignZone", "left alone"), b.says(b.up, www, ready, "ForeignZone", ""))
	b.remove(b.up, www, theirs)
	b.eventually(b.lacks(b.up, www, theirs))
	b.now(b.serves("www.theirs.test", wire.TypeA, "192.0.2.50"), b.serves("www.unrelated.test", wire.TypeA, "192.0.2.50"))
	if writes := b.pdns.Writes()[before:]; len(writes) > 0 {
		t.Errorf("PowerDNS got %v", writes)
	}
}

func TestOneClusterPlaysBothParts(t *testing.T) {
	b := newBed(t)
	b.up = b.down
	b.ns, b.copies = b.namespace(b.up)
	b.replicator = b.newTenant(b.up)
	b.replicator.options.Downstream = nil
	b.up.ApplyYAML(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: both-parts},
		roleRef: {kind: ClusterRole, name: settle-dns-replicator-downstream},
		subjects: [{kind: User, name: settle-dns-replicator}]}`)
	b.eventually(func() error {
		return b.as(b.up, "settle-dns-replicator").Client.List(t.Context(), &corev1.ConfigMapList{})
	})
	b.replicator.Start(t)
	b.agent.Start(t)

	zone, www := b.served()
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.1"))
	b.settle()
	var sets v1alpha1.DNSRecordSetList
	b.must(b.up.Client.List(t.Context(), &sets))
	if len(sets.Items) != 6 {
		t.Errorf("want three record sets and their copies, got %d in all", len(sets.Items))
	}
	touched := b.agent.Writes().Where(func(r settletest.Request) bool { return r.Namespace == b.ns })
	if len(touched) > 0 {
		t.Errorf("the agent wrote to originals:%s", touched)
	}

	b.remove(b.up, zone)
	b.eventually(b.lacks(b.up, zone, www, copyOf(b, zone), copyOf(b, www), claimOn("example.com")))
	b.now(b.serves("example.com", wire.TypeSOA))
}

func TestAgentAlone(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Selector = labels.SelectorFromSet(labels.Set{"shard": "a"})
	b.agent.Start(t)
	namespace, _ := b.namespace(b.down)
	first, second, unselected := newZone(namespace, "first", "example.com"), newZone(namespace, "second", "example.com"),
		newZone(namespace, "unselected", "example.org")
	first.Labels, second.Labels = map[string]string{"shard": "a"}, map[string]string{"shard": "a"}
	www, rivalWWW := newSet(first, "www", "A", a("www", "192.0.2.1")), newSet(second, "rival", "A", a("www", "192.0.2.2"))
	mail, ignored := newSet(first, "mail", "A", a("mail", "192.0.2.3")), newSet(unselected, "ignored", "A",
		a("www", "192.0.2.4"))
	b.create(b.down, unselected, first, second, www, mail, rivalWWW, ignored)
	b.eventually(b.readyIn(b.down, first, www, mail), b.says(b.down, second, ready, "DNSZoneInUse", ""),
		b.says(b.down, rivalWWW, ready, "DNSZoneInUse", ""))
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.1"), b.serves("example.com", wire.TypeNS, "ns1.example.net.",
		"ns2.example.net."), b.serves("example.org", wire.TypeSOA))

	t.Log("The loser's going does not take the zone down.")
	b.remove(b.down, rivalWWW, second)
	b.eventually(b.lacks(b.down, rivalWWW, second))
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.1"))

	t.Log("Without its class a zone is still served, and can still be deleted.")
	b.remove(b.down, &v1alpha1.DNSZoneClass{ObjectMeta: metav1.ObjectMeta{Name: "public"}})
	b.eventually(b.says(b.down, www, accepted, "Pending", "DNSZoneClass public"))
	b.remove(b.down, mail)
	b.eventually(b.lacks(b.down, mail))
	b.now(b.serves("mail.example.com", wire.TypeA), b.serves("www.example.com", wire.TypeA, "192.0.2.1"))
	b.remove(b.down, first)
	b.eventually(b.lacks(b.down, first))
	b.now(b.serves("example.com", wire.TypeSOA), b.has(b.down, unselected),
		holds("the other shard's zone is untouched", func() bool {
			return len(unselected.Finalizers)+len(unselected.Status.Conditions) == 0
		}))
}

func TestDiscoveryReportsAFailedLookup(t *testing.T) {
	b := newBed(t)
	b.replicator.Start(t) // its resolver is PowerDNS, which refuses a domain that it does not serve
	zone := newZone(b.ns, "zone", "example.com")
	discovery := &v1alpha1.DNSZoneDiscovery{ObjectMeta: metav1.ObjectMeta{Namespace: b.ns, Name: "import"}}
	discovery.Spec.DNSZoneRef.Name = zone.Name
	b.create(b.up, discovery)
	b.eventually(b.says(b.up, discovery, accepted, "Pending", "does not exist"),
		b.says(b.up, discovery, ready, "DNSZonePending", ""))
	b.create(b.up, zone)
	b.eventually(b.says(b.up, discovery, v1alpha1.ConditionDiscovered, "LookupFailed", "REFUSED"),
		b.says(b.up, discovery, ready, "LookupFailed", ""))

	b.agent.Start(t)
	b.eventually(b.says(b.up, discovery, v1alpha1.ConditionDiscovered, "Discovered", ""))
}
