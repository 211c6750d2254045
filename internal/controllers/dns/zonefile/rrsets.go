package zonefile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// An rrset is the entries of one name and type, which must be in one record set.
type rrset struct {
	// line is that of its first record.
	line    int
	key     records.Key
	entries []v1alpha1.RecordEntry
}

func (r rrset) isApex() bool {
	return r.entries[0].Name == "@" && (r.key.Type == v1alpha1.TypeSOA || r.key.Type == v1alpha1.TypeNS)
}

// group gathers the records into RRsets, sorted by type and name, and leaves out those that would not be served.
func (z *Zone) group(all []record) error {
	type identity struct {
		key   records.Key
		value string
	}
	position, seen := map[records.Key]int{}, map[identity]bool{}
	for _, r := range all {
		i, known := position[r.key]
		if !known {
			i, position[r.key] = len(z.rrsets), len(z.rrsets)
			z.rrsets = append(z.rrsets, rrset{line: r.line, key: r.key})
		}
		switch set, repeated := &z.rrsets[i], seen[identity{r.key, r.value}]; {
		case r.key.Type == v1alpha1.TypeSOA && known && !repeated:
			return errSecondSOA(r.line)
		case repeated: // as the SOA that ends a transfer is
		case known && (r.key.Type == v1alpha1.TypeCNAME || r.key.Type == v1alpha1.TypeALIAS):
			z.leaveOut(r.line, r.key, fmt.Sprintf("a name has one %s, and line %d gives another", r.key.Type, set.line))
		default:
			seen[identity{r.key, r.value}], set.entries = true, append(set.entries, r.entry)
		}
	}
	for _, set := range z.rrsets {
		z.levelTTLs(set)
	}
	z.dropUnserved()
	slices.SortFunc(z.rrsets, func(a, b rrset) int {
		return cmp.Or(cmp.Compare(a.key.Type, b.key.Type), cmp.Compare(a.entries[0].Name, b.entries[0].Name))
	})
	return nil
}

func errSecondSOA(line int) error {
	return errorAt(line, "this is a second SOA, and a file must hold one version of one zone")
}

// levelTTLs gives an RRset its lowest TTL, as RFC 2181 tells resolvers to.
func (z *Zone) levelTTLs(set rrset) {
	byTTL := func(a, b v1alpha1.RecordEntry) int { return cmp.Compare(*a.TTL, *b.TTL) }
	lowest, highest := slices.MinFunc(set.entries, byTTL).TTL, slices.MaxFunc(set.entries, byTTL).TTL
	if *lowest != *highest {
		z.warn(set.line, set.key, "its values have TTLs from %d to %d, and must share one, which is the lowest",
			*lowest, *highest)
	}
	for i := range set.entries {
		set.entries[i].TTL = lowest
	}
}

// dropUnserved asks the agent's own rules, so that every record set that is printed becomes ready.
func (z *Zone) dropUnserved() {
	sources := sourcesOf(z.rrsets)
	results := records.NewPlan(z.Domain, nil, sources).Results
	var served []rrset
	for i, set := range z.rrsets {
		switch result := results[sources[i].Name][0]; {
		case len(set.entries) > v1alpha1.MaxRecords:
			z.leaveOut(set.line, set.key, fmt.Sprintf("it has more than %d values", v1alpha1.MaxRecords))
		case result.Reason == v1alpha1.ReasonConflict && result.Name != "@":
			z.leaveOut(set.line, set.key, "a CNAME cannot share its name, and the file has other records there")
		case result.Reason != "":
			z.leaveOut(set.line, set.key, withoutEntry(result.Message))
		default:
			served = append(served, set)
		}
	}
	z.rrsets = served
}

// sourcesOf makes each RRset a record set. CNAMEs are the youngest, so they lose to other records.
func sourcesOf(rrsets []rrset) []records.Source {
	sources := make([]records.Source, len(rrsets))
	for i, set := range rrsets {
		sources[i] = records.Source{
			Name: strconv.Itoa(i), Spec: &v1alpha1.DNSRecordSetSpec{RecordType: set.key.Type, Records: set.entries},
		}
		if set.key.Type == v1alpha1.TypeCNAME {
			sources[i].Created = time.Unix(0, 0)
		}
	}
	return sources
}
