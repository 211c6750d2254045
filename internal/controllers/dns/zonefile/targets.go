package zonefile

import (
	"net"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/net/publicsuffix"

	"github.com/settle/settle/internal/controllers/dns/records"
)

var targetFields = map[string][]int{
	"CNAME": {0}, "NS": {0}, "PTR": {0}, "SOA": {0, 1}, "MX": {1}, "HTTPS": {1}, "SVCB": {1}, "SRV": {3}, "NAPTR": {5},
}

// privateTLDs are those that networks use without a registry.
var privateTLDs = []string{"corp", "internal", "lan", "local"}

// targets returns the positions of the names in a record's data.
func (r rawRecord) targets() []int {
	return slices.DeleteFunc(slices.Clone(targetFields[r.recordType]), func(i int) bool {
		return i >= len(r.data) || r.data[0] == `\#`
	})
}

// warnOfRelativeTargets judges the parsed target, in which $GENERATE has put its number.
func (p *parser) warnOfRelativeTargets(r rawRecord, rr dns.RR, key records.Key) {
	if https, ok := rr.(*dns.HTTPS); ok {
		rr = &https.SVCB
	}
	// No host has its name in a reverse zone.
	reverse := r.recordType == "PTR" &&
		(dns.IsSubDomain("in-addr.arpa.", p.apex) || dns.IsSubDomain("ip6.arpa.", p.apex))
	for _, i := range r.targets() {
		name, inOrigin := strings.CutSuffix(strings.ToLower(dns.Field(rr, i+1)), "."+p.origin)
		if inOrigin && !dns.IsFqdn(r.data[i]) && (reverse || looksAbsolute(name)) {
			p.zone.warn(r.line, key, "%s has no final dot, so it means %[1]s.%s", r.data[i], p.origin)
		}
	}
}

// looksAbsolute reports whether a name without a final dot ends in a top-level domain, or is an address.
func looksAbsolute(name string) bool {
	dot := strings.LastIndex(name, ".")
	if dot < 0 {
		return false
	}
	// The list has com.np but not np, and github.io hides that io is ICANN's.
	_, icannSuffix := publicsuffix.PublicSuffix(name)
	_, icannTLD := publicsuffix.PublicSuffix(name[dot+1:])
	return icannSuffix || icannTLD || slices.Contains(privateTLDs, name[dot+1:]) || net.ParseIP(name) != nil
}
