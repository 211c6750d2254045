package records

import (
	"fmt"
	"slices"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// SourceOf returns a record set as a plan takes it. It shares the spec.
func SourceOf(set *v1alpha1.DNSRecordSet) Source {
	return Source{
		Name: set.Name, Created: set.CreationTimestamp.Time, Leaving: set.DeletionTimestamp != nil, Spec: &set.Spec,
	}
}

// Results is [Plan.Results] for one record set, with the names that an undeclared record blocks.
func (d *Diff) Results(source string) []NameResult {
	results := slices.Clone(d.plan.Results[source])
	for i, name := range results {
		if other, blocked := d.Blocked[name.Key]; blocked && name.Reason == "" {
			remedy := "delete it there"
			if d.plan.prunes(other) {
				remedy += ", or set spec.prune on the DNSZone"
			}
			results[i].Reason, results[i].Message = v1alpha1.ReasonConflict, fmt.Sprintf(
				"%s: a CNAME cannot share its name, and PowerDNS has %s, which Settle did not write; %s", name.Name, other, remedy)
		}
	}
	return results
}
