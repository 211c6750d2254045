package dns_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	wire "github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/settletest"
)

// watchAnswers asks for a name without pause, and fails the test if it ever has no address.
func (b *bed) watchAnswers(name string) (stop func()) {
	done := make(chan struct{})
	var asker sync.WaitGroup
	asker.Go(func() {
		for {
			if answers, err := b.pdns.Ask(name, wire.TypeA); err != nil || len(answers) == 0 {
				b.Errorf("%s had a gap in its answers: %v", name, err)
				return
			}
			select {
			case <-done:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); asker.Wait() })
	b.Cleanup(stop)
	return stop
}

func TestSpellingsAreOneName(t *testing.T) {
	b := newBed(t)
	zone, www := b.start().served()
	b.watchAnswers("www.example.com")

	before := len(b.pdns.Writes())
	for _, spelling := range []string{"WWW", "www.example.com.", "Www.Example.COM."} {
		b.edit(b.up, www, func() { www.Spec.Records[0].Name = spelling })
		b.eventually(b.ready(www))
	}
	if writes := b.pdns.Writes()[before:]; len(writes) > 0 {
		t.Errorf("respelling sent %v", writes)
	}

	t.Log("The older wins, although the younger has the smaller name.")
	b.eventually(holds("a second has passed", func() bool { return time.Since(www.CreationTimestamp.Time) > time.Second }))
	younger := newSet(zone, "a-younger", "A", a("WWW", "192.0.2.2"), a("own", "192.0.2.3"))
	b.create(b.up, younger)
	b.eventually(b.says(b.up, younger, ready, "NotOwner", "older DNSRecordSet www"),
		b.says(b.up, younger, programmed, "Pending", "records[0] (WWW)"))
	names := younger.Status.RecordSets
	if names[0].Conditions[0].Reason != "NotOwner" || names[1].Conditions[0].Reason != "Programmed" {
		t.Errorf("the names are %+v", names)
	}
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.1"), b.serves("own.example.com", wire.TypeA, "192.0.2.3"))

	t.Log("The younger takes over when the older goes, and a mistake in an edit leaves a name as it was.")
	b.remove(b.up, www)
	b.eventually(b.lacks(b.up, www))
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.2"))
	b.eventually(b.ready(younger))
	b.edit(b.up, younger, func() { younger.Spec.Records = entries(`{name: www, txt: {content: oops}}`) })
	b.eventually(b.says(b.up, younger, ready, "InvalidRecord", "records[0] (www)"))
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.2"), b.serves("own.example.com", wire.TypeA))
}

func TestAgeIsThatOfTheOriginal(t *testing.T) {
	b := newBed(t)
	zone, www := b.start().served()
	b.eventually(holds("a second has passed", func() bool { return time.Since(www.CreationTimestamp.Time) > time.Second }))
	younger := newSet(zone, "a-younger", "A", a("www", "192.0.2.2"))
	b.create(b.up, younger)
	b.eventually(b.says(b.up, younger, ready, "NotOwner", ""))

	replica := copyOf(b, www)
	b.now(b.has(b.down, replica))
	uid := replica.UID
	b.remove(b.down, replica)
	b.eventually(b.readyIn(b.down, replica), holds("the copy is new", func() bool { return replica.UID != uid }),
		b.serves("www.example.com", wire.TypeA, "192.0.2.1"))
}

func TestBadRecordSetsHarmNoOthers(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval = often
	b.pdns.Refuse("192.0.2.13")
	b.replicator.Start(t)
	zone, neighbour := newZone(b.ns, "zone", "example.com"), newZone(b.ns, "neighbour", "notexample.com")
	text := strings.Repeat(`say "héllo; 世界" \o/ `, 30) + "end"
	good := newSet(zone, "a-good", "TXT", `{name: www, txt: {content: '`+text+`'}}`)
	delegation := newSet(zone, "zone-ns", "NS", `{name: sub, ns: {content: ns.example.org}}`)
	b.create(b.up, zone, neighbour, good, delegation)

	checks := []func() error{b.ready(zone, neighbour, good, delegation)}
	for name, c := range map[string]struct {
		recordType           v1alpha1.RecordType
		entry, reason, words string
	}{
		"outside": {"A", a("www.notexample.com.", "192.0.2.1"), "InvalidRecord",
			"records[0] (www.notexample.com.): it is outside the zone"},
		"wrong-type": {"TXT", a("x", "192.0.2.1"), "InvalidRecord", `records[0] (x): it sets "a"`},
		"no-value":   {"A", `{name: x}`, "InvalidRecord", "records[0] (x): it has no value"},
		"cname": {"CNAME", `{name: WWW, cname: {content: example.org}}`, "Conflict",
			"records[0] (WWW): a CNAME cannot share its name"},
		"refused": {"A", a("unlucky", "192.0.2.13"), "PDNSError", "unlucky: PowerDNS refused the record: not to my taste"},
	} {
		set := newSet(zone, name, c.recordType, c.entry)
		b.create(b.up, set)
		checks = append(checks, b.says(b.up, set, ready, c.reason, c.words))
	}
	b.eventually(b.has(b.down, copyOf(b, good)), b.has(b.down, copyOf(b, newSet(zone, "refused", ""))))
	b.agent.Start(t) // now, so that the good and the bad are in one batch
	b.eventually(checks...)
	b.now(b.serves("www.notexample.com", wire.TypeA), b.serves("example.com", wire.TypeNS, "ns1.example.net.",
		"ns2.example.net."))

	answers, err := b.pdns.Ask("www.example.com", wire.TypeTXT)
	if err != nil || len(answers) != 1 {
		t.Fatalf("TXT: %v, %v", answers, err)
	}
	var raw wire.RFC3597
	b.must(raw.ToRFC3597(answers[0]))
	want := ""
	for part := range slices.Chunk([]byte(text), 255) {
		want += fmt.Sprintf("%02x%x", len(part), part)
	}
	if raw.Rdata != want {
		t.Errorf("the TXT record is %v", answers[0])
	}
	b.staysQuiet(func() {}) // what was refused is not sent again
}

func TestSchemaNamesTheEntry(t *testing.T) {
	b := newBed(t)
	zone := newZone(b.ns, "zone", "example.com")
	for field, set := range map[string]*v1alpha1.DNSRecordSet{
		"spec.records[1].ttl": newSet(zone, "x", "A", a("ok", "192.0.2.1"),
			`{name: x, ttl: -5, a: {content: 192.0.2.1}}`),
		"spec.records[0].a.content": newSet(zone, "x", "A", a("x", "192.0.2")),
		"spec.records[0].name":      newSet(zone, "x", "A", a("a b", "192.0.2.1")),
		"spec.records[0].tlsa.usage": newSet(zone, "x", "TLSA",
			`{name: x, tlsa: {usage: 300, selector: 0, matchingType: 0, certData: ab}}`),
		"spec.records[0].soa.serial": newSet(zone, "x", "SOA", `{name: "@", soa: {mname: a, rname: b, serial: -1}}`),
	} {
		if err := b.up.Client.Create(t.Context(), set); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), field) {
			t.Errorf("want a schema error about %s, got %v", field, err)
		}
	}
	b.create(b.up, zone)
	zone.Spec.DomainName = "example.org"
	if err := b.up.Client.Update(t.Context(), zone); !apierrors.IsInvalid(err) {
		t.Errorf("changing the domain: %v", err)
	}
}

func TestStoredNumbersOutOfRangeDoNotBreakTheWatch(t *testing.T) {
	b := newBed(t)
	zone := newZone(b.ns, "zone", "example.com")
	direct, _ := b.namespace(b.down)
	directZone := newZone(direct, "zone", "example.org")
	tlsa := `{name: x, tlsa: {usage: 300, selector: 0, matchingType: 0, certData: ab}}`
	stored := []*v1alpha1.DNSRecordSet{
		newSet(zone, "tlsa", "TLSA", tlsa), newSet(directZone, "tlsa", "TLSA", tlsa),
		newSet(directZone, "soa", "SOA", `{name: "@", ttl: 99999999999, soa: {mname: a, rname: b, serial: -1}}`),
	}
	for i, set := range stored {
		c := b.down
		if i == 0 {
			c = b.up
		}
		crd := &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: "dnsrecordsets.dns.networking.miloapis.com"},
		}
		var strict *apiextensionsv1.JSONSchemaProps
		b.edit(c, crd, func() {
			schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
			strict = schema.DeepCopy()
			schema.Properties["spec"].Properties["records"].Items.Schema = &apiextensionsv1.JSONSchemaProps{
				Type: "object", XPreserveUnknownFields: new(true),
			}
		})
		b.eventually(func() error { return c.Client.Create(t.Context(), set) })
		b.edit(c, crd, func() { crd.Spec.Versions[0].Schema.OpenAPIV3Schema = strict })
		b.eventually(holds("the schema is strict again", func() bool {
			return apierrors.IsInvalid(c.Client.Create(t.Context(), newSet(newZone(set.Namespace, "zone", ""), "probe", "TLSA",
				tlsa), client.DryRunAll))
		}))
	}
	b.create(b.down, directZone)

	b.start().served()
	b.eventually(
		b.says(b.up, stored[0], ready, "InvalidRecord", "spec.records[0].tlsa.usage"),
		b.says(b.down, stored[1], ready, "InvalidRecord", "records[0] (x): tlsa.usage is 300"),
		b.says(b.down, stored[2], ready, "InvalidRecord", "records[0] (@): ttl is 99999999999"),
	)
	b.remove(b.up, stored[0])
	b.eventually(b.lacks(b.up, stored[0]))
}

// Two replicators on one API server, kept apart by selectors, stand for two tenant clusters.
func TestTenantsCannotOverlap(t *testing.T) {
	b := newBed(t)
	east, west := b.replicator, b.newTenant(b.up)
	for name, r := range map[string]*tenant{"east": east, "west": west} {
		r.options.ClusterName, r.options.Selector = name, labels.SelectorFromSet(labels.Set{"cluster": name})
		r.options.SweepInterval = often
		r.Start(t)
	}
	b.agent.Start(t)
	westNamespace, _ := b.namespace(b.up)
	neighbours, _ := b.namespace(b.up)
	claim := func(cluster, namespace, domain string) *v1alpha1.DNSZone {
		zone := newZone(namespace, domain, domain)
		zone.Labels = map[string]string{"cluster": cluster}
		b.create(b.up, zone)
		return zone
	}
	inUse := func(zone *v1alpha1.DNSZone) func() error {
		return b.says(b.up, zone, accepted, "DNSZoneInUse", "another tenant")
	}

	held := claim("east", b.ns, "shop.example.com")
	b.eventually(b.ready(held))
	same, below, above := claim("west", westNamespace, "shop.example.com"), claim("west", westNamespace,
		"a.b.shop.example.com"), claim("west", westNamespace, "example.com")
	nextDoor, suffix := claim("east", neighbours, "x.shop.example.com"), claim("west", westNamespace, "co.uk")
	own, lookalike := claim("east", b.ns, "eu.shop.example.com"), claim("west", westNamespace, "myshop.example.com")
	b.eventually(inUse(same), inUse(below), inUse(above), inUse(nextDoor),
		b.says(b.up, suffix, accepted, "PublicSuffix", ""), b.ready(own, lookalike))
	b.now(b.serves("example.com", wire.TypeSOA), b.lacks(b.down, claimOn("example.com"), claimOn("a.b.shop.example.com")))

	t.Log("A loser's going releases nothing, and a winner's wakes those above it.")
	b.remove(b.up, same, below, nextDoor)
	b.eventually(b.lacks(b.up, same, below, nextDoor))
	b.now(b.has(b.down, claimOn("shop.example.com")))
	b.remove(b.up, held, own)
	b.eventually(b.ready(above))

	t.Log("Of two overlapping claims made blind to each other, the first stands.")
	releaseEast, releaseWest := east.shared.HoldWatches("configmaps"), west.shared.HoldWatches("configmaps")
	parent := claim("east", b.ns, "race.test")
	b.eventually(b.has(b.down, claimOn("race.test")))
	child := claim("west", westNamespace, "sub.race.test")
	b.eventually(b.has(b.down, claimOn("sub.race.test")))
	releaseEast()
	releaseWest()
	b.eventually(b.ready(parent), inUse(child), b.lacks(b.down, claimOn("sub.race.test")))
	for _, write := range b.pdns.Writes() {
		if strings.Contains(write.Body, "sub.race.test") {
			t.Errorf("the loser reached PowerDNS: %v", write)
		}
	}
}

func TestTakeoverKeepsCopiesAndDropsAnchors(t *testing.T) {
	b := newBed(t)
	b.replicator.options.SweepInterval = often
	zone := newZone(b.ns, "zone", "example.com")
	www, gone := newSet(zone, "www", "A", a("www", "192.0.2.1")), newSet(zone, "gone", "A", a("gone", "192.0.2.2"))
	b.create(b.up, zone, www)

	// What Datum's operator leaves: marks as labels, anchors, one that leaked, and an orphan.
	marks := func(name string) map[string]string {
		return map[string]string{
			protocol.UpstreamCluster: "cluster-single", protocol.UpstreamNamespace: b.ns, protocol.UpstreamName: name,
		}
	}
	newAnchor := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: b.copies, Name: "anchor-" + name, Labels: marks(name)},
		}
	}
	leaked, claim := newAnchor("leaked"), claimOn("example.com")
	claim.Data = map[string]string{"owner": "single/" + b.ns + "/zone"}
	b.must(client.IgnoreAlreadyExists(b.down.Client.Create(t.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: accounting},
	})))
	b.create(b.down, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.copies}}, leaked, claim)
	zoneCopy, wwwCopy, goneCopy := copyOf(b, zone), copyOf(b, www), copyOf(b, gone)
	swept := []client.Object{leaked, goneCopy}
	for _, replica := range []client.Object{zoneCopy, wwwCopy, goneCopy} {
		anchor := newAnchor(replica.GetName())
		b.create(b.down, anchor)
		replica.SetLabels(marks(replica.GetName()))
		replica.SetOwnerReferences([]metav1.OwnerReference{
			{APIVersion: "v1", Kind: "ConfigMap", Name: anchor.Name, UID: anchor.UID},
		})
		b.create(b.down, replica)
		swept = append(swept, anchor)
	}
	uids := fmt.Sprint(zoneCopy.UID, wwwCopy.UID, claim.UID)
	b.agent.Start(t)
	b.eventually(b.serves("www.example.com", wire.TypeA, "192.0.2.1"))
	b.watchAnswers("www.example.com")

	b.replicator.Start(t)
	b.eventually(b.ready(zone, www), b.lacks(b.down, swept...), b.serves("gone.example.com", wire.TypeA))
	b.settle()
	b.now(b.has(b.down, zoneCopy), b.has(b.down, wwwCopy), b.has(b.down, claim))
	if got := fmt.Sprint(zoneCopy.UID, wwwCopy.UID, claim.UID); got != uids {
		t.Errorf("something was made anew: %s, was %s", got, uids)
	}
	writes := b.replicator.shared.Writes()
	for _, name := range []string{"zone", "www"} {
		first := func(name string) int {
			return slices.IndexFunc(writes, func(r settletest.Request) bool { return r.Name == name })
		}
		if released, deleted := first(name), first("anchor-"+name); released < 0 || deleted < released {
			t.Errorf("the anchor of %s went before the reference to it:%s", name, writes)
		}
	}
	if len(zoneCopy.OwnerReferences) != 0 || len(zoneCopy.Labels) != 0 ||
		claim.Annotations[protocol.UpstreamClusterUID] == "" {
		t.Errorf("not taken over: %+v, %+v", zoneCopy.ObjectMeta, claim.ObjectMeta)
	}
}
