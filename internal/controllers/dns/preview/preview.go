// Package preview says what the agent would make of a zone, by the agent's own rules. It does no I/O.
package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// Input is what is known of a zone.
type Input struct {
	Zone *v1alpha1.DNSZone
	// Nameservers give the zone its SOA and NS while no record set does. Without them, those that are served stay.
	Nameservers []string
	Sources     []records.Source
	// PastLimit is what a source is told that is frozen, for exceeding the limit of entries.
	PastLimit string
	// Served and Ledger are empty if PowerDNS does not have the zone, or was not asked.
	Served []records.RRset
	Ledger records.Ledger
}

// A Result has one line in each element.
type Result struct {
	// Before and After are the zone's records, as a zone file has them.
	Before, After []string
	// NotServed are the names that lose to a rival or are malformed, each with its record set.
	NotServed []string
	// Warnings are about names that are served.
	Warnings []string
	// Undeclared are the records that stay although nothing declares them, and Pruned those that go for it.
	Undeclared, Pruned []string
}

// Zone plans one zone.
func Zone(in Input) Result {
	plan := records.NewPlan(in.Zone.Spec.DomainName, in.Nameservers, in.Sources)
	prune := in.Zone.Spec.Prune
	diff := plan.Diff(in.Served, in.Ledger, records.Policy{Zone: presentZone(in.Ledger), Prune: prune, Former: prune})

	after := make(map[records.Key]records.RRset, len(in.Served))
	for _, rrset := range slices.Concat(in.Served, diff.Changes) {
		after[rrset.Key] = rrset
	}
	result := Result{
		Before: linesOf(in.Served), After: linesOf(slices.Collect(maps.Values(after))),
		Undeclared: linesOf(diff.Undeclared), Pruned: linesOf(diff.Pruned),
	}
	warnings := plan.Warnings(in.Sources)
	for _, set := range slices.Sorted(maps.Keys(plan.Results)) {
		for _, name := range diff.Results(set) {
			if name.Reason != "" {
				result.NotServed = append(result.NotServed, fmt.Sprintf("%s: %s: %s", set, name.Reason, name.Message))
			} else if name.Message != "" {
				result.Warnings = append(result.Warnings, fmt.Sprintf("%s: %s: %s", set, name.Name, name.Message))
			}
		}
		for _, warning := range warnings[set] {
			result.Warnings = append(result.Warnings, set+": "+warning.Message)
		}
	}
	for _, source := range in.Sources {
		if source.Frozen {
			line := fmt.Sprintf("%s: %s: %s", source.Name, v1alpha1.ReasonTooManyEntries, in.PastLimit)
			result.NotServed = append(result.NotServed, line)
		}
	}
	slices.Sort(result.NotServed)
	result.NotServed = slices.Compact(result.NotServed) // two spellings of a name share a message
	return result
}

// presentZone returns the UID for which the agent writes. That is a copy's, which the tenant cannot know,
// so it is taken to be the one with the most records. There are others only after a restore.
func presentZone(ledger records.Ledger) (present types.UID) {
	counts := map[types.UID]int{}
	for _, uid := range ledger {
		counts[uid]++
	}
	for _, uid := range slices.Sorted(maps.Keys(counts)) {
		if counts[uid] > counts[present] {
			present = uid
		}
	}
	return cmp.Or(present, "new")
}

// linesOf puts the SOA first, and each name before those below it.
func linesOf(rrsets []records.RRset) []string {
	type line struct{ order, text string }
	var lines []line
	for _, rrset := range rrsets {
		labels := strings.Split(rrset.Name, ".")
		slices.Reverse(labels)
		order := strings.Join(labels, "\x01") + "\x00" + string(rrset.Type)
		if rrset.Type == v1alpha1.TypeSOA {
			order = ""
		}
		for i, text := range rrset.Lines() {
			if slices.Contains(rrset.Disabled, rrset.Values[i]) {
				text = "; disabled: " + text
			}
			lines = append(lines, line{order, text})
		}
	}
	slices.SortFunc(lines, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.text, b.text))
	})
	var texts []string
	for _, l := range lines {
		texts = append(texts, l.text)
	}
	return texts
}
