package records

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/api/dns/v1alpha1"
)

const thisZone, formerZone types.UID = "this", "former"

func (l Ledger) with(zone types.UID, rrsets ...RRset) Ledger {
	for _, r := range rrsets {
		l.Add(zone, r)
	}
	return l
}

func rrsets(texts ...string) (all []RRset) {
	for _, text := range texts {
		all = append(all, rrset(text))
	}
	return all
}

// texts is the inverse of rrsets.
func texts(all []RRset) (lines []string) {
	for _, r := range all {
		name, _ := Relative("e.test", r.Name)
		lines = append(lines, name+" "+string(r.Type)+" "+strings.Join(r.Values, "|"))
	}
	return lines
}

func TestOnlyWhatWeWroteIsDeleted(t *testing.T) {
	declare := func(recordType v1alpha1.RecordType, text string, leaving bool) []Source {
		return []Source{
			{Name: "set", Leaving: leaving, Spec: &v1alpha1.DNSRecordSetSpec{
				RecordType: recordType, Records: []v1alpha1.RecordEntry{entry(t, text)},
			}},
		}
	}
	const one, www, cname = "x A 192.0.2.1", "name: x, a: {content: 192.0.2.1}", "name: x, cname: {content: y.test}"
	changed := func(sources []Source, edit func(*Source)) []Source {
		edit(&sources[0])
		return sources
	}
	shared := func() []Source { return changed(declare("A", www, false), func(s *Source) { s.Spec.Shared = true }) }
	frozen := func() []Source {
		return changed(declare("A", www, false), func(s *Source) { s.Name, s.Frozen = "z", true })
	}
	const two, both, sshfp = "x A 192.0.2.2", one + "|192.0.2.2", "y SSHFP 1 1 aa"
	type result struct{ Changes, Undeclared, Pruned, Overwritten []string }

	for rule, c := range map[string]struct {
		sources            []Source
		ns                 string
		live, ours, former []string
		policy             Policy
		want               result
	}{
		"a foreign record stays": {live: []string{one}, want: result{Undeclared: []string{one}}},
		"ours goes, however PowerDNS spells it": {
			live: []string{"x AAAA ::ffff:192.0.2.1"}, ours: []string{"x AAAA ::FFFF:c000:201"},
			want: result{Changes: []string{"x AAAA "}},
		},
		"a foreign value beside ours stays": {
			live: []string{one + "|192.0.2.2"}, ours: []string{one}, want: result{
				Changes: []string{"x A 192.0.2.2"}, Undeclared: []string{"x A 192.0.2.2"},
			},
		},
		"a foreign value in a declared record is drift": {
			sources: declare("A", www, false), live: []string{one + "|192.0.2.2"}, want: result{
				Changes: []string{one}, Overwritten: []string{"x A 192.0.2.2"},
			},
		},
		"a record waits for its restore, even under pruning": {
			live: []string{one}, former: []string{one}, policy: Policy{Prune: true}, want: result{Undeclared: []string{one}},
		},
		"but not for ever": {
			live: []string{one}, former: []string{one}, policy: Policy{Prune: true, Former: true},
			want: result{Changes: []string{"x A "}, Pruned: []string{one}},
		},
		"a record set that is deleted on its way back, as by the garbage collector, takes nothing with it": {
			sources: declare("A", www, true), live: []string{one}, former: []string{one},
			want: result{Undeclared: []string{one}},
		},
		"nor in the way of a CNAME": {
			sources: declare("CNAME", cname, false), live: []string{one}, former: []string{one},
			want: result{Changes: []string{"x A ", "x CNAME y.test."}, Pruned: []string{one}},
		},
		"a record set that never wrote takes nothing with it": {sources: declare("A", www, true), live: []string{one},
			want: result{Undeclared: []string{one}}},
		"a CNAME is not sent over a foreign record": {sources: declare("CNAME", cname, false), live: []string{one},
			want: result{Undeclared: []string{one}}},
		"pruning spares what no record set can declare": {
			live: []string{one, "x HINFO pc linux"}, policy: Policy{Prune: true},
			want: result{Changes: []string{"x A "}, Undeclared: []string{"x HINFO pc linux"}, Pruned: []string{one}},
		},
		"and a type that tools write": {live: []string{sshfp}, policy: Policy{Prune: true},
			want: result{Undeclared: []string{sshfp}}},
		"until the zone declares it": {
			sources: declare("SSHFP", "name: x", false), live: []string{sshfp}, policy: Policy{Prune: true},
			want: result{Changes: []string{"y SSHFP "}, Pruned: []string{sshfp}},
		},
		"a shared value that is withdrawn goes": {sources: shared(), live: []string{both}, ours: []string{both},
			want: result{Changes: []string{one}}},
		"one that waits for its restore stays": {sources: shared(), live: []string{both}, former: []string{both},
			want: result{Undeclared: []string{two}}},
		"as does one of a record set past the limit": {
			sources: append(shared(), changed(frozen(), func(s *Source) {
				s.Spec.Shared, s.Spec.Records[0].A.Content = true, "192.0.2.2"
			})...),
			live: []string{both}, ours: []string{both}, want: result{Undeclared: []string{two}},
		},
		"but no other of that name": {
			sources: append(shared(), frozen()...), live: []string{both}, ours: []string{both},
			want: result{Changes: []string{one}},
		},
		"one that never came back is pruned": {
			sources: shared(), live: []string{both}, former: []string{both}, policy: Policy{Prune: true, Former: true},
			want: result{Changes: []string{one}, Pruned: []string{two}},
		},
		"to delete its rival takes nothing from a record set past the limit": {
			sources: append(declare("A", www, true), frozen()...), live: []string{one}, ours: []string{one},
		},
		"the class does not replace foreign nameservers": {ns: "@ NS other.test.",
			want: result{Undeclared: []string{"@ NS other.test."}}},
		"unless it is asked to prune": {
			ns: "@ NS other.test.", policy: Policy{Prune: true}, want: result{
				Changes: []string{"@ NS ns.test."}, Pruned: []string{"@ NS other.test."},
			},
		},
		"or they replaced its own": {
			ns: "@ NS other.test.", ours: []string{"@ NS ns.test."}, want: result{
				Changes: []string{"@ NS ns.test."}, Overwritten: []string{"@ NS other.test."},
			},
		},
		"or we wrote them": {ns: "@ NS other.test.", ours: []string{"@ NS other.test."},
			want: result{Changes: []string{"@ NS ns.test."}}},
	} {
		c.policy.Zone = thisZone
		if c.ns == "" {
			c.ns = "@ NS ns.test."
		}
		stored := Ledger{}.with(thisZone, rrsets(append(c.ours, apexSOA)...)...).with(formerZone, rrsets(c.former...)...)
		d := NewPlan("e.test", []string{"ns.test"}, c.sources).Diff(rrsets(append(c.live, apexSOA, c.ns)...), stored,
			c.policy)
		diff := cmp.Diff(c.want, result{texts(d.Changes), texts(d.Undeclared), texts(d.Pruned), texts(d.Overwritten)})
		if diff != "" {
			t.Errorf("%s (-want +got):\n%s", rule, diff)
		}
	}
}

func TestTheLedgerHoldsARecordFromBeforeItIsWrittenUntilItIsGone(t *testing.T) {
	spec := &v1alpha1.DNSRecordSetSpec{
		RecordType: "A", Records: []v1alpha1.RecordEntry{entry(t, "name: x, a: {content: 192.0.2.2}")},
	}
	old, next, vanished, awaited := rrset("x A 192.0.2.1"), rrset("x A 192.0.2.2"), rrset("y A 192.0.2.3"),
		rrset("z A 192.0.2.4")
	stored := Ledger{}.with(thisZone, old, vanished).with(formerZone, awaited)
	d := NewPlan("e.test", nil, []Source{{Name: "set", Spec: spec}}).Diff([]RRset{old, awaited}, stored,
		Policy{Zone: thisZone})
	if want := (Ledger{}).with(thisZone, old, next).with(formerZone, awaited); !maps.Equal(d.Ledger, want) {
		t.Errorf("before the change it is %v, want %v", d.Ledger, want)
	}
	got, want := d.LedgerAfter(d.Changes), (Ledger{}).with(thisZone, next).with(formerZone, awaited)
	if !maps.Equal(got, want) {
		t.Errorf("after the change it is %v, want %v", got, want)
	}
}

func TestAMalformedEntryKeepsWhatAnEarlierReleaseWroteAsOurs(t *testing.T) {
	spec := &v1alpha1.DNSRecordSetSpec{RecordType: "A", Records: []v1alpha1.RecordEntry{entry(t, "name: x")}}
	for served, want := range map[bool]int{true: 1, false: 0} {
		d := NewPlan("e.test", nil, []Source{{Name: "set", Spec: spec}}).Diff(rrsets("x A 192.0.2.1"), nil,
			Policy{Zone: thisZone, Served: served})
		if len(d.Ledger) != want || len(d.Changes) > 0 {
			t.Errorf("served before: %t; the ledger is %v, and the changes %v", served, d.Ledger, d.Changes)
		}
	}
}

// PowerDNS holds these, so another result needs a new format and a migration.
func TestFingerprintsKeepTheirFormat(t *testing.T) {
	got := slices.Concat(rrset("x A 192.0.2.1").fingerprints(), rrset(`x TXT "a b"`).fingerprints(),
		rrset("x ALIAS Y.test.").fingerprints())
	if want := []Fingerprint{"Mjx5Kkv73HZ3", "8BdYVfFoCwIg", "MOILVdkInH1g"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASharedValueStaysTheFormerZonesUntilItIsDeclared(t *testing.T) {
	spec := &v1alpha1.DNSRecordSetSpec{
		RecordType: "A", Shared: true, Records: []v1alpha1.RecordEntry{entry(t, "name: x, a: {content: 192.0.2.1}")},
	}
	served := rrset("x A 192.0.2.2")
	d := NewPlan("e.test", nil, []Source{{Name: "set", Spec: spec}}).
		Diff([]RRset{served}, Ledger{}.with(formerZone, served), Policy{Zone: thisZone})
	got, want := d.LedgerAfter(d.Changes), (Ledger{}).with(thisZone, rrset("x A 192.0.2.1")).with(formerZone, served)
	if !maps.Equal(got, want) {
		t.Errorf("the ledger is %v, want %v", got, want)
	}
}

func TestADeclaredSerialOfOneIsNotLaterThanALargeOne(t *testing.T) {
	if serial, _ := rrset("@ SOA a. b. 1 1 1 1 1").AtLeast(2503141200).Serial(); serial != 2503141200 {
		t.Errorf("got %d", serial)
	}
}
