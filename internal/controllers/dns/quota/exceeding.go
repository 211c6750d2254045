package quota

import "github.com/settle/settle/api/dns/v1alpha1"

// Exceeding returns the names of those among all the record sets of a namespace that a [Meter] would refuse.
func Exceeding(limit int, all []v1alpha1.DNSRecordSet) map[string]bool {
	t := newTenant()
	usages := t.see(all)
	t.markExceeding(limit, all, usages)
	names := map[string]bool{}
	for _, u := range usages {
		if u.Exceeds {
			names[u.name] = true
		}
	}
	return names
}
