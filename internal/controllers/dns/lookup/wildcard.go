package lookup

import (
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// probeLabel is one that no zone has, so that only a wildcard answers for it. Not all resolvers take a "*".
const probeLabel = "settle-wildcard-probe"

// namesToAsk returns the apex, the common names, and a probe beside each name on the way to those.
func namesToAsk(apex string) []string {
	names, probes := []string{apex}, map[string]bool{}
	for _, common := range commonNames {
		names = append(names, common+"."+apex)
		for name := common + "." + apex; name != apex; name = parentOf(name) {
			probes[probeLabel+"."+parentOf(name)] = true
		}
	}
	return slices.DeleteFunc(append(names, slices.Sorted(maps.Keys(probes))...), func(name string) bool {
		_, fits := dns.IsDomainName(name)
		return !fits
	})
}

// withWildcards returns the records that a zone must have in order to give these answers, which are by name.
// What a wildcard answers is there once, under "*".
func withWildcards(apex string, answers map[string][]dns.RR) (found []dns.RR) {
	own := func(name string) bool {
		return len(answers[name]) > 0 && (name == apex || !sameValues(answers[name], answers[coveringProbe(name)]))
	}
	// No wildcard reaches a name that has another below it (RFC 4592), so its answers are its own.
	exists := map[string]bool{}
	for name := range answers {
		for above := name; above != apex && own(name); above = parentOf(above) {
			exists[above] = true
		}
	}
	for name, rrs := range answers {
		parent, isProbe := strings.CutPrefix(name, probeLabel+".")
		if !own(name) && !exists[name] && (!isProbe || !exists[parent]) {
			continue
		}
		for _, rr := range rrs {
			if isProbe {
				rr.Header().Name = "*." + parent
			}
			found = append(found, rr)
		}
	}
	return found
}

// coveringProbe returns the probe that has the same answers as name if a wildcard gives them.
func coveringProbe(name string) string {
	return probeLabel + "." + parentOf(strings.TrimPrefix(name, probeLabel+"."))
}

func parentOf(name string) string {
	_, parent, _ := strings.Cut(name, ".")
	return parent
}

// sameValues compares answers without their names, order and TTLs, which a cache counts down.
func sameValues(a, b []dns.RR) bool { return maps.Equal(valuesOf(a), valuesOf(b)) }

func valuesOf(rrs []dns.RR) map[string]bool {
	values := make(map[string]bool, len(rrs))
	for _, rr := range rrs {
		values[dns.Type(rr.Header().Rrtype).String()+" "+strings.TrimPrefix(rr.String(), rr.Header().String())] = true
	}
	return values
}
