package lookup

import (
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// probeLabels are some that no zone has, so that only a wildcard answers for them. Not all resolvers take a "*".
// It takes two to see that a wildcard's values vary, as those of an ALIAS to a CDN do.
var probeLabels = []string{"settle-wildcard-probe1", "settle-wildcard-probe2"}

// namesToAsk returns the apex, the common names, and the probes beside each name on the way to those.
func namesToAsk(apex string) []string {
	names, probes := []string{apex}, map[string]bool{}
	for _, common := range commonNames {
		names = append(names, common+"."+apex)
		for name := common + "." + apex; name != apex; name = parentOf(name) {
			for _, label := range probeLabels {
				probes[label+"."+parentOf(name)] = true
			}
		}
	}
	return slices.DeleteFunc(append(names, slices.Sorted(maps.Keys(probes))...), func(name string) bool {
		_, fits := dns.IsDomainName(name)
		return !fits
	})
}

// ownerOf returns the wildcard that a probe stands for, or else the name.
func ownerOf(name string) string {
	if label, parent, _ := strings.Cut(name, "."); slices.Contains(probeLabels, label) {
		return "*." + parent
	}
	return name
}

// An answer is what a name or a wildcard has.
type answer struct {
	rrs []dns.RR
	// varying are the types for which a wildcard's probes got different values.
	varying []uint16
}

// byOwner joins the answers to a wildcard's probes, and gives them its name.
func byOwner(names []string, found [][]dns.RR) map[string]answer {
	answers := map[string]answer{}
	for i, name := range names {
		a := answers[ownerOf(name)]
		for _, rr := range found[i] {
			rr.Header().Name = ownerOf(name)
		}
		if len(a.rrs) == 0 {
			a.rrs = found[i]
		} else if len(found[i]) > 0 {
			a.varying = slices.DeleteFunc(slices.Clone(types), func(recordType uint16) bool {
				return maps.Equal(valuesOf(a.rrs, recordType), valuesOf(found[i], recordType))
			})
		}
		answers[ownerOf(name)] = a
	}
	return answers
}

// withWildcards returns the records that a zone must have in order to give these answers, and the wildcards among
// them whose values vary. What a wildcard answers is there once, under "*".
func withWildcards(apex string, answers map[string]answer) (found []dns.RR, varying []string) {
	own := func(name string) bool {
		covering := "*." + parentOf(strings.TrimPrefix(name, "*."))
		return len(answers[name].rrs) > 0 && (name == apex || !answers[covering].explains(answers[name].rrs))
	}
	// No wildcard reaches a name that has another below it (RFC 4592), so its answers are its own.
	exists := map[string]bool{}
	for name := range answers {
		for above := name; above != apex && own(name); above = parentOf(above) {
			exists[above] = true
		}
	}
	for name, a := range answers {
		if own(name) || exists[strings.TrimPrefix(name, "*.")] {
			found = append(found, a.rrs...)
			if len(a.varying) > 0 {
				varying = append(varying, name)
			}
		}
	}
	return found, varying
}

// explains reports whether a wildcard could have given these records.
func (a answer) explains(rrs []dns.RR) bool {
	return !slices.ContainsFunc(types, func(recordType uint16) bool {
		mine, theirs := valuesOf(a.rrs, recordType), valuesOf(rrs, recordType)
		if slices.Contains(a.varying, recordType) {
			return (len(mine) > 0) != (len(theirs) > 0)
		}
		return !maps.Equal(mine, theirs)
	})
}

func parentOf(name string) string {
	_, parent, _ := strings.Cut(name, ".")
	return parent
}

// valuesOf drops the names, the order and the TTLs, which a cache counts down.
func valuesOf(rrs []dns.RR, recordType uint16) map[string]bool {
	values := map[string]bool{}
	for _, rr := range rrs {
		if rr.Header().Rrtype == recordType {
			values[strings.TrimPrefix(rr.String(), rr.Header().String())] = true
		}
	}
	return values
}
