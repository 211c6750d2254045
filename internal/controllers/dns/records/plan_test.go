package records

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settle/settle/api/dns/v1alpha1"
)

const apexSOA = "@ SOA ns.test. hostmaster.e.test. 2030010107 10800 3600 604800 3600"

// rrset reads "name TYPE value|value".
func rrset(text string) RRset {
	fields := strings.SplitN(text, " ", 3)
	name, _ := Owner("e.test", fields[0])
	return RRset{Key: Key{name, v1alpha1.RecordType(fields[1])}, TTL: DefaultTTL, Values: strings.Split(fields[2], "|")}
}

func TestPlan(t *testing.T) {
	source := func(name string, age int, recordType v1alpha1.RecordType, entries ...string) Source {
		s := Source{
			Name: name, Created: time.Unix(int64(1000-age), 0), Spec: &v1alpha1.DNSRecordSetSpec{RecordType: recordType},
		}
		for _, text := range entries {
			s.Spec.Records = append(s.Spec.Records, entry(t, text))
		}
		return s
	}
	leaving := func(s Source) Source { s.Leaving = true; return s }
	shared := func(s Source) Source { s.Spec.Shared = true; return s }
	frozen := func(s Source) Source { s.Frozen = true; return s }
	const one, two, alias = "a: {content: 192.0.2.1}", "a: {content: 192.0.2.2}", "cname: {content: x.test}"

	for rule, c := range map[string]struct {
		sources        []Source
		live           []string
		changes, fates []string
	}{
		"the older wins, whatever the spelling": {
			sources: []Source{source("a", 1, "A", "name: WWW, "+one), source("b", 2, "A", "name: www.e.test., "+two)},
			changes: []string{"www A 192.0.2.2"}, fates: []string{"a WWW NotOwner"},
		},
		"the smaller name wins a tie": {
			sources: []Source{source("b", 1, "A", "name: www, "+two), source("a", 1, "A", "name: www, "+one)},
			changes: []string{"www A 192.0.2.1"}, fates: []string{"b www NotOwner"},
		},
		"the younger takes over from one that leaves": {
			sources: []Source{leaving(source("a", 2, "A", "name: www, "+one)), source("b", 1, "A", "name: www, "+two)},
			live:    []string{"www A 192.0.2.1"}, changes: []string{"www A 192.0.2.2"},
		},
		"an older CNAME shuts out other data, and older data a CNAME": {
			sources: []Source{
				source("a", 3, "CNAME", "name: x, "+alias), source("b", 2, "A", "name: x, "+one, "name: z, "+one),
				source("c", 1, "CNAME", "name: z, "+alias),
			},
			changes: []string{"x CNAME x.test.", "z A 192.0.2.1"}, fates: []string{"b x Conflict", "c z Conflict"},
		},
		"no CNAME at the apex, and no SOA elsewhere": {
			sources: []Source{
				source("a", 1, "CNAME", "name: '@', "+alias), source("b", 1, "SOA", "name: x, soa: {mname: a, rname: b}"),
			},
			fates: []string{"a @ Conflict", "b x InvalidRecord"},
		},
		"shared record sets merge, and a name still has one CNAME": {
			sources: []Source{
				shared(source("a", 3, "A", "name: x, "+one)), shared(source("b", 2, "A", "name: X, "+two, "name: x, "+one)),
				shared(source("c", 3, "CNAME", "name: z, "+alias)), shared(source("d", 2, "CNAME", "name: z, "+alias)),
				shared(source("e", 1, "CNAME", "name: z, cname: {content: z.test}")),
			},
			changes: []string{"x A 192.0.2.1|192.0.2.2", "z CNAME x.test."}, fates: []string{"e z NotOwner"},
		},
		"the merged values must fit into a message": {
			sources: []Source{
				shared(source("a", 2, "TXT", "name: x, txt: {content: "+strings.Repeat("x", 255)+"}")),
				shared(source("b", 1, "TXT", "name: x, txt: {content: "+strings.Repeat("y", 64600)+"}")),
			},
			live: []string{`x TXT "` + strings.Repeat("x", 255) + `"`}, fates: []string{"b x Conflict"},
		},
		"a frozen record set changes nothing": {
			sources: []Source{frozen(source("a", 1, "A", "name: www, "+two, "name: new, "+two))},
			live:    []string{"www A 192.0.2.1"},
		},
		"a deletion precedes what replaces it": {
			sources: []Source{source("a", 1, "A", "name: www, "+one)},
			live:    []string{"www CNAME x.test."}, changes: []string{"www CNAME ", "www A 192.0.2.1"},
		},
		"a malformed name keeps what is served, and its neighbours go on": {
			sources: []Source{source("a", 1, "A", "name: www, "+two, "name: www", "name: ok, "+one)},
			live:    []string{"www A 192.0.2.1"}, changes: []string{"ok A 192.0.2.1"}, fates: []string{"a www InvalidRecord"},
		},
		"but not the values of one that leaves, nor in a CNAME's way": {
			sources: []Source{
				source("a", 3, "A", "name: x", "name: z"), leaving(source("b", 2, "A", "name: x, "+one)),
				source("c", 1, "CNAME", "name: z, "+alias),
			},
			live:    []string{"x A 192.0.2.1", "z A 192.0.2.1"},
			changes: []string{"x A ", "z A ", "z CNAME x.test."}, fates: []string{"a x InvalidRecord", "a z InvalidRecord"},
		},
		"spelling, order and repetition are no change": {
			sources: []Source{
				source("a", 1, "AAAA", "name: x, aaaa: {content: '2001:DB8:0::1'}", "name: X, aaaa: {content: '::ffff:c000:201'}",
					"name: x, aaaa: {content: '2001:db8::1'}"),
				source("b", 1, "TXT", "name: x, txt: {content: é;}"),
				source("c", 1, "MX", "name: x, mx: {preference: 1, exchange: MAIL.test}"),
			},
			live: []string{"x AAAA ::ffff:192.0.2.1|2001:db8::1", `x TXT "é\;"`, "x MX 1 mail.test."},
		},
		"the case of a text and a TTL are changes": {
			sources: []Source{source("a", 1, "TXT", "name: x, txt: {content: A}"), source("b", 1, "A", "name: z, ttl: 0, "+one)},
			live:    []string{`x TXT "a"`, "z A 192.0.2.1"}, changes: []string{`x TXT "A"`, "z A 192.0.2.1"},
		},
		"a name has its first CNAME": {
			sources: []Source{source("a", 1, "CNAME", "name: x, "+alias, "name: x, cname: {content: z.test}")},
			changes: []string{"x CNAME x.test."},
		},
		"the last SOA counts, and keeps the served serial": {
			sources: []Source{
				source("a", 1, "SOA", "name: '@', soa: {mname: x, rname: x}", "name: '@', soa: {mname: a, rname: b, serial: 7}"),
			},
			changes: []string{"@ SOA a. b. 2030010107 10800 3600 604800 3600"},
		},
		"a later serial is sent": {
			sources: []Source{
				source("a", 1, "SOA", "name: '@', soa: {mname: ns.test, rname: hostmaster@e.test, serial: 2040010100}"),
			},
			changes: []string{"@ SOA ns.test. hostmaster.e.test. 2040010100 10800 3600 604800 3600"},
		},
		"an answer must fit into a message": {
			sources: []Source{source("a", 1, "TXT", "name: x, txt: {content: "+strings.Repeat("x", 66000)+"}")},
			fates:   []string{"a x InvalidRecord"},
		},
	} {
		t.Run(rule, func(t *testing.T) {
			live := []RRset{rrset(apexSOA), rrset("@ NS ns.test.")}
			for _, text := range c.live {
				live = append(live, rrset(text))
			}
			plan := NewPlan("e.test", []string{"ns.test"}, c.sources)
			changes := texts(plan.Diff(live, Ledger{}.with(thisZone, live...), Policy{Zone: thisZone}).Changes)
			var fates []string
			for set, results := range plan.Results {
				for _, result := range results {
					if result.Reason != "" {
						fates = append(fates, set+" "+result.Name+" "+result.Reason)
					}
				}
			}
			slices.Sort(fates)
			if diff := cmp.Diff([][]string{c.changes, c.fates}, [][]string{changes, fates}); diff != "" {
				t.Errorf("changes and refusals (-want +got):\n%s", diff)
			}
		})
	}
}

func TestApexOutlivesItsNameservers(t *testing.T) {
	changes := NewPlan("e.test", nil, nil).Diff(rrsets(apexSOA, "@ NS ns.test."), nil, Policy{Prune: true}).Changes
	if len(changes) > 0 {
		t.Errorf("got %v", changes)
	}
}

func TestDisabledRecordIsDrift(t *testing.T) {
	ns := rrset("@ NS ns.test.")
	ns.Disabled = ns.Values
	changes := NewPlan("e.test", []string{"ns.test"}, nil).Diff([]RRset{rrset(apexSOA), ns}, Ledger{}.with(thisZone, ns),
		Policy{Zone: thisZone}).Changes
	if len(changes) != 1 {
		t.Errorf("got %v", changes)
	}
}
