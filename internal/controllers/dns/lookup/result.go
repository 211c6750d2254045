package lookup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// maxResultSize keeps a status within what etcd stores.
const maxResultSize = 512 << 10

// A Result is what a domain serves.
type Result struct {
	// RecordSets are sorted by type, name and value, and have each record once.
	RecordSets []v1alpha1.DiscoveredRecordSet
	// Skipped names the records that a DNSRecordSet could not hold, and with its reason each name that
	// could not be read. It is sorted.
	Skipped []string
}

type identity struct {
	recordType  v1alpha1.RecordType
	name, value string
}

// remark names a name below the apex with what is wrong with it.
func remark(apex, name, reason string) string {
	return fmt.Sprintf("%s (%s)", strings.TrimSuffix(name, "."+apex), reason)
}

func collect(domain string, answers []dns.RR, skipped []string) (Result, error) {
	result := Result{Skipped: skipped}
	entries := map[identity]v1alpha1.RecordEntry{}
	for _, rr := range answers {
		if txt, ok := rr.(*dns.TXT); ok {
			txt.Txt = []string{strings.Join(txt.Txt, "")}
		}
		name, _ := records.Relative(domain, rr.Header().Name)
		recordType := v1alpha1.RecordType(dns.Type(rr.Header().Rrtype).String())
		entry, _ := records.EntryOf(rr)
		entry.Name = name
		_, nameErr := records.Owner(domain, name)
		value, err := records.Render(recordType, &entry)
		if nameErr != nil || err != nil {
			result.Skipped = append(result.Skipped, fmt.Sprintf("%s %s", name, recordType))
			continue
		}
		id := identity{recordType, name, value}
		if known, ok := entries[id]; !ok || *known.TTL < *entry.TTL { // a cache counts down
			entries[id] = entry
		}
	}
	slices.Sort(result.Skipped)
	result.Skipped = slices.Compact(result.Skipped)

	size := 0
	for _, id := range slices.SortedFunc(maps.Keys(entries), func(a, b identity) int {
		return cmp.Or(cmp.Compare(a.recordType, b.recordType), cmp.Compare(a.name, b.name), cmp.Compare(a.value, b.value))
	}) {
		if n := len(result.RecordSets); n == 0 || result.RecordSets[n-1].RecordType != id.recordType {
			result.RecordSets = append(result.RecordSets, v1alpha1.DiscoveredRecordSet{RecordType: id.recordType})
		}
		last := &result.RecordSets[len(result.RecordSets)-1]
		last.Records = append(last.Records, entries[id])
		size += len(id.name) + len(id.value)
	}
	if len(entries) > v1alpha1.MaxRecords || size > maxResultSize {
		return Result{}, fmt.Errorf("%s serves more than a discovery can hold: %d records or %d KiB",
			domain, v1alpha1.MaxRecords, maxResultSize>>10)
	}
	return result, nil
}
