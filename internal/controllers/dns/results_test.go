package dns_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	wire "github.com/miekg/dns"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/agent"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
)

// direct starts the agent alone, and returns a zone for example.com that it serves.
func (b *bed) direct() *v1alpha1.DNSZone {
	b.Helper()
	b.agent.Start(b.T)
	namespace, _ := b.namespace(b.down)
	zone := newZone(namespace, "zone", "example.com")
	b.create(b.down, zone)
	b.eventually(b.readyIn(b.down, zone))
	return zone
}

// restsAfterARestart fails if the agent writes anything while it polls, before a restart or after.
func (b *bed) restsAfterARestart() {
	b.Helper()
	b.polls()
	b.staysQuiet(func() { b.polls(); b.agent.Restart(b.T); b.polls() })
}

func txt(name, content string) string {
	return fmt.Sprintf("{name: %q, txt: {content: %q}}", name, content)
}

// patchesWith counts the changes that PowerDNS was sent with some text in them.
func (b *bed) patchesWith(text string) (n int) {
	for _, r := range b.pdns.Writes() {
		if r.Method == http.MethodPatch && strings.Contains(r.Body, text) {
			n++
		}
	}
	return n
}

func TestPowerDNSIsUpgradedTo51UnderTheAgent(t *testing.T) {
	b := newBedOn(t, pdnstest.LMDB)
	b.agentOptions.Interval = often
	zone := b.direct()
	declare := func(name string) []dns.Object {
		text := newSet(zone, name+"-txt", "TXT", txt(name, `a\b`), txt(name, `say "hi"`), txt(name, "é"))
		service := newSet(
			zone,
			name+"-svcb",
			"SVCB",
			`{name: `+name+`, svcb: {priority: 1, params: {dohpath: "/q{?dns}", key8: ""}}}`,
		)
		b.create(b.down, text, service)
		b.eventually(b.readyIn(b.down, text, service))
		b.now(b.serves(name+".example.com", wire.TypeTXT, `"a\\b"`, `"say \"hi\""`, `"\195\169"`),
			b.serves(name+".example.com", wire.TypeSVCB, `1 . dohpath="/q{?dns}" ohttp=""`))
		return []dns.Object{text, service}
	}
	before := declare("before")

	b.pdns.Imitate51(t)
	declare("after")
	soa := newSet(zone, "soa", "SOA", `{name: "@", soa: {mname: ns1.example.net, rname: john.doe@example.com}}`)
	auto := newSet(zone, "auto", "HTTPS", `{name: auto, https: {priority: 1, params: {ipv4hint: auto}}}`)
	b.create(b.down, soa, auto)
	b.eventually(b.readyIn(b.down, soa), b.says(b.down, auto, ready, "InvalidRecord", "auto is not supported"))
	if contact := b.soa().Mbox; contact != `john\.doe.example.com.` {
		t.Errorf("the contact is %s", contact)
	}
	b.restsAfterARestart()
	if n := b.patchesWith("before."); n > len(before) {
		t.Errorf("what was written before the upgrade was sent %d times", n)
	}

	t.Log("The records are still ours to delete, and so is the zone.")
	b.remove(b.down, before[0], before[1])
	b.eventually(b.lacks(b.down, before[0], before[1]))
	b.now(b.serves("before.example.com", wire.TypeTXT), b.serves("before.example.com", wire.TypeSVCB))
	b.remove(b.down, zone)
	b.eventually(b.lacks(b.down, zone))
	b.now(b.serves("example.com", wire.TypeSOA))
}

func TestALastingDifferenceIsReportedAndNotSentAgain(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval = often
	b.pdns.Rewrite(strings.NewReplacer("colour", "color", `"ttl":7,`, `"ttl":60,`).Replace)
	zone := b.direct()
	text := newSet(zone, "text", "TXT", txt("odd", "colour"), txt("fine", "shape"))
	brief := newSet(zone, "brief", "A", `{name: brief, ttl: 7, a: {content: 192.0.2.1}}`)
	b.create(b.down, text, brief)
	b.eventually(
		b.says(
			b.down,
			text,
			ready,
			"PDNSError",
			`odd: PowerDNS accepted the change, but holds something else: TTL 300, "color"`,
		),
		b.says(b.down, brief, ready, "PDNSError", "TTL 60"),
		b.readyIn(b.down, zone),
	)
	b.restsAfterARestart()
	if n := b.patchesWith("colour"); n != 2 || text.Status.RecordSets[0].Conditions[0].Status != metav1.ConditionTrue {
		t.Errorf("the value was sent %d times, want twice; the names are %+v", n, text.Status.RecordSets)
	}

	t.Log("An edit is sent, and what was stored in place of our value goes with its name.")
	b.edit(b.down, brief, func() { brief.Spec.Records[0].TTL = new(int64(90)) })
	b.edit(b.down, text, func() { text.Spec.Records = text.Spec.Records[1:] })
	b.eventually(
		b.readyIn(b.down, text, brief),
		b.serves("odd.example.com", wire.TypeTXT),
		b.undeclared(b.down, zone, 0),
	)

	t.Log("One difference may be somebody else's write.")
	var interfered atomic.Bool
	b.pdns.Intercept(func(w http.ResponseWriter, req pdnstest.Request, forward func(http.ResponseWriter)) {
		if req.Method == http.MethodGet && !strings.Contains(req.Path, "metadata") && b.patchesWith("raced") > 0 &&
			!interfered.Swap(true) {
			b.write("raced.example.com", "TXT", `"theirs"`)
		}
		forward(w)
	})
	raced := newSet(zone, "raced", "TXT", txt("raced", "ours"))
	b.create(b.down, raced)
	b.eventually(b.readyIn(b.down, raced))
	b.now(
		b.serves("raced.example.com", wire.TypeTXT, `"ours"`),
		holds("it was sent twice", func() bool { return b.patchesWith("raced") == 2 }),
	)

	t.Log("A deletion that has no effect holds the finalizer.")
	b.pdns.Intercept(func(w http.ResponseWriter, req pdnstest.Request, forward func(http.ResponseWriter)) {
		if req.Method == http.MethodPatch {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		forward(w)
	})
	b.remove(b.down, raced)
	b.eventually(b.says(b.down, raced, ready, "PDNSError", "deleting raced.example.com TXT"))
	b.polls()
	b.now(holds("it was sent twice more", func() bool { return b.patchesWith("raced") == 4 }))
	b.must(b.pdns.Admin.Records.Delete(t.Context(), "example.com", "raced.example.com", "TXT"))
	b.eventually(b.lacks(b.down, raced), b.readyIn(b.down, zone))
}

func TestRecordSetsGoWithTheirZoneWithoutAReplicator(t *testing.T) {
	b := newBed(t)
	zone := b.direct()
	other := newZone(zone.Namespace, "other", "example.org")
	www, moved := newSet(zone, "www", "A", a("www", "192.0.2.1")), newSet(zone, "moved", "A", a("moved", "192.0.2.2"))
	b.create(b.down, other, www, moved)
	b.eventually(b.readyIn(b.down, www, moved))
	b.edit(b.down, moved, func() { moved.Spec.DNSZoneRef.Name = other.Name })
	b.eventually(b.readyIn(b.down, moved))

	b.remove(b.down, zone)
	b.eventually(b.lacks(b.down, zone, www))
	b.now(b.readyIn(b.down, moved), b.serves("moved.example.org", wire.TypeA, "192.0.2.2"))

	t.Log("Those of another controller's zone get no owner.")
	b.down.ApplyYAML(t, `{apiVersion: dns.networking.miloapis.com/v1alpha1, kind: DNSZoneClass, metadata: {name: theirs},
		spec: {controllerName: bind}}`)
	theirs := newZone(zone.Namespace, "theirs", "example.net")
	theirs.Spec.DNSZoneClassName = "theirs"
	set := newSet(theirs, "theirs", "A", a("www", "192.0.2.3"))
	b.create(b.down, theirs, set)
	b.agent.Settle(t)
	b.now(b.has(b.down, set))
	if len(set.OwnerReferences) > 0 {
		t.Errorf("the owners are %v", set.OwnerReferences)
	}
}

func TestTwoAgentsThatDisagreeAreSlowedAndSaySo(t *testing.T) {
	b := newBed(t)
	zone := b.direct()
	www := newSet(zone, "www", "A", a("www", "192.0.2.1"))
	b.create(b.down, www)
	b.eventually(b.readyIn(b.down, www))

	other, err := pdns.New(pdns.Config{URL: b.pdns.URL, Key: pdnstest.Key, Account: "other"})
	b.must(err)
	second := b.as(b.down, "settle-dns-agent").Run(t, func(mgr manager.Manager) error {
		return agent.Setup(t.Context(), mgr, agent.Options{PowerDNS: other})
	})
	// Either object may get it only with its next slowed pass, a minute later.
	reported := holds("a condition names the second agent", func() bool {
		return b.says(b.down, zone, "Unstable", "WriteLoop", "a second dns-agent-zone")() == nil ||
			b.says(b.down, www, "Unstable", "WriteLoop", "a second dns-agent-recordset")() == nil
	})
	b.eventually(reported)
	// Neither would ever come to rest if it were not slowed, and neither may take the other's condition away.
	b.agent.Settle(t)
	second.Settle(t)
	b.now(reported)
	t.Logf("%d and %d writes", len(b.agent.Writes()), len(second.Writes()))
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.1"))
}

func TestLikelyMistakesAreServedWithAWarning(t *testing.T) {
	b := newBed(t)
	zone, _ := b.start().served()
	const warning = v1alpha1.ConditionWarning
	unwarned := func(obj dns.Object) func() error {
		return all(b.ready(obj), holds("there is no warning", func() bool { return dns.Find(obj, warning) == nil }))
	}
	alias := newSet(zone, "alias", "CNAME", `{name: shop.example.com, cname: {content: www}}`)
	hidden := newSet(zone, "hidden", "A", a("host.sub", "192.0.2.2"))
	b.create(b.up, alias, hidden)
	b.eventually(
		b.ready(alias),
		unwarned(hidden),
		unwarned(zone),
		b.says(b.up, alias, warning, "LikelyMistake", "no final dot"),
		b.says(b.up, alias, ready, "Programmed", "has one label"),
	)
	b.now(b.serves("shop.example.com.example.com", wire.TypeCNAME, "www."))

	b.create(b.up, newSet(zone, "sub", "NS", `{name: sub, ns: {content: ns.example.org}}`))
	b.edit(b.up, alias, func() { alias.Spec.Records = entries(`{name: shop, cname: {content: www.example.com}}`) })
	class := &v1alpha1.DNSZoneClass{ObjectMeta: metav1.ObjectMeta{Name: "public"}}
	b.edit(b.down, class, func() { class.Spec.NameServerPolicy.Static.Servers = []string{"NS3.example.net."} })
	b.eventually(
		unwarned(alias),
		b.says(b.up, hidden, warning, "LikelyMistake", "sub.example.com is delegated"),
		b.ready(zone),
		b.says(
			b.up,
			zone,
			warning,
			"NameserversDiffer",
			"ns1.example.net, ns2.example.net, but DNSZoneClass public has ns3.example.net",
		),
	)

	b.remove(b.up, newSet(zone, "zone-ns", ""))
	b.eventually(unwarned(zone), b.serves("example.com", wire.TypeNS, "NS3.example.net."))
}
