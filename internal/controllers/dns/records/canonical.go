package records

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// canonical returns the same string for two spellings of one value: its wire
// format, with names in lower case and an SOA's serial left out. What miekg/dns
// cannot read, such as ipv4hint=auto, stands for itself.
func canonical(recordType v1alpha1.RecordType, value string) string {
	switch recordType {
	case v1alpha1.TypeALIAS, v1alpha1.TypeCNAME, v1alpha1.TypeMX, v1alpha1.TypeNS, v1alpha1.TypePTR, v1alpha1.TypeSRV,
		v1alpha1.TypeSOA:
		value = strings.ToLower(value) // these hold only names and numbers
	}
	rr, err := dns.NewRR(". 0 IN " + string(recordType) + " " + value)
	if err != nil || rr == nil {
		return value
	}
	switch rr := rr.(type) {
	case *dns.SOA:
		rr.Serial = 0
	case *dns.NAPTR:
		rr.Replacement = strings.ToLower(rr.Replacement)
	case *dns.SVCB:
		rr.Target = strings.ToLower(rr.Target)
	case *dns.HTTPS:
		rr.Target = strings.ToLower(rr.Target)
	}
	wire := make([]byte, dns.Len(rr)+1) // packing an empty string wants a spare byte
	n, err := dns.PackRR(rr, wire, 0, nil, false)
	if err != nil {
		return value
	}
	return string(wire[:n])
}
