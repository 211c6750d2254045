package records

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// A Policy says which undeclared records may go. Those that were written for Zone always do.
type Policy struct {
	// Zone is the DNSZone's UID.
	Zone types.UID
	// Former lets go what was written for an earlier DNSZone of the domain.
	Former bool
	// Prune lets go what others wrote, if a record set could declare it.
	Prune bool
	// Served says that the zone was served before. If it has no ledger, that was by a release that owned all of it.
	Served bool
}

// A Diff is what a served zone needs in order to match a plan.
type Diff struct {
	// Changes are sorted by name. A name's deletions come first, so that it can change its type.
	Changes []RRset
	// Ledger must be stored before the changes are sent, so that a crash leaves no record of ours without proof.
	Ledger Ledger
	// Undeclared are the records that stay although nothing declares them, sorted.
	Undeclared []RRset
	// Apex holds the SOA and NS that stay in place of those of the class.
	Apex []RRset
	// Pruned are the undeclared records that the changes delete only because of [Policy.Prune] or [Policy.Former].
	Pruned []RRset
	// Overwritten are the values that others wrote under a declared name and type.
	Overwritten []RRset
	// Blocked has, for each wanted RRset that is not sent, the undeclared one that cannot share its name.
	Blocked map[Key]Key

	plan   *Plan
	policy Policy
	served map[Key]RRset
	// kept are the values of shared names that stay for record sets which are absent.
	kept Ledger
}

// Diff compares the plan with a zone's RRsets and its ledger.
func (p *Plan) Diff(live []RRset, stored Ledger, policy Policy) *Diff {
	d := &Diff{
		Ledger: make(Ledger, len(stored)), Blocked: map[Key]Key{},
		plan: p, policy: policy, served: make(map[Key]RRset, len(live)), kept: Ledger{},
	}
	known := stored
	if len(stored) == 0 {
		known = p.presumedLedger(live, policy)
	}
	want := maps.Clone(p.want)
	var unwanted []RRset
	for _, have := range live {
		d.served[have.Key] = have
		if others := d.keepForAbsentSharers(have, known); len(others) > 0 {
			merged := want[have.Key]
			merged.Values = slices.Concat(merged.Values, others)
			want[have.Key] = merged
		}
		if wanted, ok := want[have.Key]; ok && wanted.Equal(have) {
			continue
		}
		for _, f := range have.fingerprints() {
			if zone, ours := known[f]; ours {
				d.Ledger[f] = zone
			}
		}
		if wanted, ok := want[have.Key]; ok && p.winner[have.Key] == "" && !d.takesApex(wanted, have, known) {
			delete(want, have.Key)
			d.Apex = append(d.Apex, have)
			if have.Type == v1alpha1.TypeNS {
				d.Undeclared = append(d.Undeclared, have)
			}
		} else if !ok && !p.keeps(have.Key) && !p.isEssential(have.Key) {
			unwanted = append(unwanted, have)
		}
	}
	staying := map[string][]Key{}
	for _, have := range unwanted {
		if d.withdraw(have) {
			staying[have.Name] = append(staying[have.Name], have.Key)
		}
	}
	for key, wanted := range want {
		if i := slices.IndexFunc(staying[key.Name], func(other Key) bool { return clash(key, other) }); i >= 0 {
			d.Blocked[key] = staying[key.Name][i]
		} else {
			d.serve(wanted)
		}
	}
	maps.Copy(d.Ledger, d.kept) // they have not been declared for this zone
	slices.SortFunc(d.Changes, func(a, b RRset) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(min(len(a.Values), 1), min(len(b.Values), 1)),
			cmp.Compare(a.Type, b.Type))
	})
	slices.SortFunc(d.Undeclared, func(a, b RRset) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type))
	})
	return d
}

// keepForAbsentSharers returns the values of a shared name that we wrote for a record set which is
// past the limit, or may be on its way back in a restore.
func (d *Diff) keepForAbsentSharers(have RRset, known Ledger) []string {
	declared := d.plan.shared[have.Key].seen
	if declared == nil || hasOneValue(have.Type) {
		return nil
	}
	kept, pruned := RRset{Key: have.Key, TTL: have.TTL}, RRset{Key: have.Key, TTL: have.TTL}
	for _, value := range have.Values {
		f := fingerprint(have.Key, value)
		zone, ours := known[f]
		switch former := zone != d.policy.Zone; {
		case !ours, declared[canonical(have.Type, value)]:
		case former && !d.policy.Former, d.plan.sharesFrozen(have.Key, value):
			kept.Values, d.kept[f] = append(kept.Values, value), zone
		case former:
			pruned.Values = append(pruned.Values, value)
		}
	}
	if kept.Values != nil {
		d.Undeclared = append(d.Undeclared, kept)
	}
	if pruned.Values != nil {
		d.Pruned = append(d.Pruned, pruned)
	}
	return kept.Values
}

// presumedLedger is for a zone that has no ledger yet. Beside what is declared, it takes for ours what the record sets
// that are being deleted declare and, if the zone was served before, what stays under the name of a malformed entry.
func (p *Plan) presumedLedger(live []RRset, policy Policy) Ledger {
	ledger := Ledger{}
	for key, values := range p.leaving {
		ledger.Add(policy.Zone, RRset{Key: key, Values: values})
	}
	for _, have := range live {
		if policy.Served && p.isRefused(have.Key) {
			ledger.Add(policy.Zone, have)
		}
	}
	return ledger
}

// takesApex reports whether the SOA or NS that the class gives may replace the one that is served.
func (d *Diff) takesApex(fallback, have RRset, known Ledger) bool {
	wrote := func(f Fingerprint) bool { return known[f] == d.policy.Zone }
	if slices.ContainsFunc(fallback.fingerprints(), wrote) || slices.ContainsFunc(have.fingerprints(), wrote) {
		return true
	}
	if len(d.staying(have).Values) > 0 {
		return false
	}
	d.Pruned = append(d.Pruned, have)
	return true
}

// withdraw removes what may go of an RRset that nothing declares, and reports whether any of it stays.
func (d *Diff) withdraw(have RRset) bool {
	rest := d.staying(have)
	if len(rest.Values) < len(have.Values) {
		d.Changes = append(d.Changes, rest)
	}
	pruned := have.where(func(value string) bool {
		return !slices.Contains(rest.Values, value) && d.Ledger[fingerprint(have.Key, value)] != d.policy.Zone
	})
	if len(pruned.Values) > 0 {
		d.Pruned = append(d.Pruned, pruned)
	}
	if len(rest.Values) > 0 {
		d.Undeclared = append(d.Undeclared, rest)
	}
	return len(rest.Values) > 0
}

// staying returns the part of an undeclared RRset that the policy does not let go.
func (d *Diff) staying(have RRset) RRset {
	first, taken := d.plan.first[have.Name]
	inTheWay := taken && clash(first, have.Key)
	return have.where(func(value string) bool {
		if zone, ours := d.Ledger[fingerprint(have.Key, value)]; ours {
			return zone != d.policy.Zone && !d.policy.Former && !inTheWay
		}
		return !d.policy.Prune || !d.plan.prunes(have.Key)
	})
}

// serve enters a wanted RRset into the ledger, and sends it if it differs.
func (d *Diff) serve(want RRset) {
	d.Ledger.Add(d.policy.Zone, want)
	have, served := d.served[want.Key]
	raised := false
	if served && want.Type == v1alpha1.TypeSOA {
		want, raised = withSerial(want, have)
	}
	if served && !raised && want.Equal(have) {
		return
	}
	d.Changes = append(d.Changes, want)
	pruned := d.plan.isEssential(want.Key) &&
		slices.ContainsFunc(d.Pruned, func(r RRset) bool { return r.Key == want.Key })
	if foreign := d.foreign(have); len(foreign.Values) > 0 && !pruned {
		d.Overwritten = append(d.Overwritten, foreign)
	}
}

func (d *Diff) foreign(have RRset) RRset {
	return have.where(func(value string) bool {
		_, ours := d.Ledger[fingerprint(have.Key, value)]
		return !ours
	})
}

// Withdrawal returns the change that takes out of an RRset our values that nothing declares, if it has any.
func (d *Diff) Withdrawal(key Key) (RRset, bool) {
	have, wanted := d.served[key], d.plan.want[key].fingerprints()
	rest := have.where(func(value string) bool {
		f := fingerprint(key, value)
		_, ours := d.Ledger[f]
		return !ours || d.kept[f] != "" || slices.Contains(wanted, f)
	})
	return rest, len(rest.Values) < len(have.Values)
}

// Served returns an RRset as it was before the changes. It has no values if there was none.
func (d *Diff) Served(key Key) RRset {
	served := d.served[key]
	served.Key = key
	return served
}

// ApexNS returns the nameservers that the apex has once the changes are made.
func (d *Diff) ApexNS() []string {
	key := Key{d.plan.apex, v1alpha1.TypeNS}
	if i := slices.IndexFunc(d.Changes, func(c RRset) bool { return c.Key == key }); i >= 0 {
		return d.Changes[i].Values
	}
	return d.served[key].Values
}

// LedgerAfter returns the ledger without the records that the applied changes have
// removed. Somebody else may write the very same ones next.
func (d *Diff) LedgerAfter(applied []RRset) Ledger {
	if len(applied) == 0 {
		return d.Ledger
	}
	after := maps.Clone(d.Ledger)
	for _, change := range applied {
		for _, f := range d.served[change.Key].fingerprints() {
			delete(after, f)
		}
		for _, f := range change.fingerprints() {
			if zone, ours := d.Ledger[f]; ours {
				after[f] = zone
			}
		}
	}
	return after
}
