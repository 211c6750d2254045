package records

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// A union is what the shared record sets of one name and type have given so far.
type union struct {
	seen map[string]bool
	size int
}

// add returns those of a claim's values that are new, and the union with them.
func (u union) add(c *claim) (added []string, _ union) {
	next := union{seen: make(map[string]bool, len(u.seen)+len(c.Values)), size: u.size}
	maps.Copy(next.seen, u.seen)
	for _, value := range c.Values {
		if wire := canonical(c.Type, value); !next.seen[wire] {
			next.seen[wire], next.size = true, next.size+len(wire)+1
			added = append(added, value)
		}
	}
	return added, next
}

// share lets later shared record sets join a claim that has won.
func (p *Plan) share(c *claim) {
	_, p.shared[c.Key] = union{}.add(c)
}

// merge adds a shared claim's values to those of the older ones, or says why not.
func (p *Plan) merge(c *claim) (reason, message string) {
	added, merged := p.shared[c.Key].add(c)
	name := strings.TrimSuffix(c.Name, ".")
	switch {
	case len(added) > 0 && hasOneValue(c.Type):
		return v1alpha1.ReasonNotOwner, fmt.Sprintf("%s: a name has one %s, and the older DNSRecordSet %s gives %s another",
			c.entry, c.Type, p.winner[c.Key], name)
	case merged.size > maxRRsetSize:
		return v1alpha1.ReasonConflict, fmt.Sprintf(
			"%s: with those of older record sets, the values of %s take more than the %d bytes that fit into a DNS answer",
			c.entry, name, maxRRsetSize)
	}
	rrset := p.want[c.Key]
	rrset.Values = slices.Concat(rrset.Values, added)
	p.want[c.Key], p.shared[c.Key] = rrset, merged
	return "", c.remark
}

func hasOneValue(recordType v1alpha1.RecordType) bool {
	return recordType == v1alpha1.TypeCNAME || recordType == v1alpha1.TypeALIAS || recordType == v1alpha1.TypeSOA
}
