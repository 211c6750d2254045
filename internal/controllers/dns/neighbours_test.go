package dns_test

import (
	"testing"

	wire "github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/settle/settle/api/dns/v1alpha1"
)

func shared(set *v1alpha1.DNSRecordSet) *v1alpha1.DNSRecordSet {
	set.Spec.Shared = true
	return set
}

func TestSharedRecordSetsMergeTheirValues(t *testing.T) {
	b := newBed(t)
	zone, _ := b.start().served()
	const name = "_acme-challenge.example.com"
	first := shared(newSet(zone, "a", "TXT", txt("_acme-challenge", "one"), txt("_acme-challenge", "both")))
	second := shared(newSet(zone, "b", "TXT", txt(name+".", "two"), txt(name+".", "both")))
	alone := newSet(zone, "c", "TXT", txt("_acme-challenge", "alone"))
	late := shared(newSet(zone, "z", "A", a("www", "192.0.2.2")))
	b.create(b.up, first, second, alone, late)
	b.eventually(b.ready(first, second), b.says(b.up, alone, ready, "NotOwner", "DNSRecordSet a"),
		b.says(b.up, late, ready, "NotOwner", "DNSRecordSet www"))
	b.now(
		b.serves(name, wire.TypeTXT, `"one"`, `"two"`, `"both"`),
		b.serves("www.example.com", wire.TypeA, "192.0.2.1"),
	)

	t.Log("A value that PowerDNS refuses does not keep a deleted one served, nor take a neighbour's down.")
	b.pdns.Refuse("refused")
	refused := shared(newSet(zone, "d", "TXT", txt("_acme-challenge", "refused")))
	b.create(b.up, refused)
	b.eventually(b.says(b.up, refused, ready, "PDNSError", "not to my taste"))
	b.remove(b.up, first)
	b.eventually(b.lacks(b.up, first))
	b.now(b.serves(name, wire.TypeTXT, `"two"`, `"both"`))

	b.remove(b.up, refused, second)
	b.eventually(b.ready(alone), b.serves(name, wire.TypeTXT, `"alone"`))
}

// Two replicators on one API server, kept apart by selectors, stand for two tenant clusters.
func TestADelegationToOurNameserversIsConsent(t *testing.T) {
	b := newBed(t)
	for name, r := range map[string]*tenant{"east": b.replicator, "west": b.newTenant(b.up)} {
		r.options.ClusterName, r.options.Selector = name, labels.SelectorFromSet(labels.Set{"cluster": name})
		r.Start(t)
	}
	b.agent.Start(t)
	east, west := map[string]string{"cluster": "east"}, map[string]string{"cluster": "west"}
	namespace, _ := b.namespace(b.up)
	parent := newZone(b.ns, "parent", "example.com")
	parent.Labels = east
	b.create(b.up, parent)
	b.eventually(b.ready(parent))

	wants := func(name string) *v1alpha1.DNSZone {
		zone := newZone(namespace, name, name+".example.com")
		zone.Labels = west
		b.create(b.up, zone)
		return zone
	}
	inUse := func(zone *v1alpha1.DNSZone) func() error {
		return b.says(b.up, zone, accepted, "DNSZoneInUse", "overlaps example.com")
	}
	child, elsewhere, outranked := wants("team"), wants("elsewhere"), wants("outranked")
	www := newSet(child, "www", "A", a("www", "192.0.2.1"))
	www.Labels = west
	b.create(b.up, www)
	b.eventually(inUse(child))

	others := newSet(
		parent,
		"a",
		"NS",
		`{name: elsewhere, ns: {content: ns.example.org}}`,
		`{name: outranked, ns: {content: ns.example.org}}`,
	)
	ours := newSet(
		parent,
		"b",
		"NS",
		`{name: Team, ns: {content: NS1.example.net.}}`,
		`{name: outranked, ns: {content: ns1.example.net}}`,
	)
	others.Labels, ours.Labels = east, east
	b.create(b.up, others)
	b.eventually(b.ready(others))
	b.create(b.up, ours)
	b.eventually(b.ready(parent, child, www), inUse(elsewhere), inUse(outranked))
	b.now(b.serves("www.team.example.com", wire.TypeA, "192.0.2.1"), b.lacks(b.down, claimOn("outranked.example.com")))

	t.Log("The child stays when the delegation goes, and does not shut out the parent when that comes again.")
	b.remove(b.up, ours, parent)
	b.eventually(b.lacks(b.up, ours, parent))
	b.remove(b.up, elsewhere, outranked)
	b.eventually(b.lacks(b.up, elsewhere, outranked))
	again := newZone(b.ns, "again", "example.com")
	again.Labels = east
	b.create(b.up, again)
	b.eventually(b.ready(again, child, www))
}
