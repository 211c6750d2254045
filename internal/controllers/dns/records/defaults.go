package records

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// Defaults returns the specs, less the zone, of the SOA and NS that a zone begins
// with. Without nameservers there are none.
func Defaults(domain string, nameservers []string) []v1alpha1.DNSRecordSetSpec {
	if len(nameservers) == 0 {
		return nil
	}
	contact := "hostmaster." + domain + "."
	if len(contact) > maxName+1 {
		contact = domain + "."
	}
	soa := v1alpha1.DNSRecordSetSpec{RecordType: v1alpha1.TypeSOA, Records: []v1alpha1.RecordEntry{{
		Name: "@",
		SOA: &v1alpha1.SOARecord{
			MName: dns.Fqdn(nameservers[0]), RName: contact,
			Refresh: new(int64(defaultRefresh)), Retry: new(int64(defaultRetry)),
			Expire: new(int64(defaultExpire)), TTL: new(int64(defaultMinimum)),
		},
	}}}
	ns := v1alpha1.DNSRecordSetSpec{RecordType: v1alpha1.TypeNS}
	for _, server := range nameservers {
		ns.Records = append(ns.Records, v1alpha1.RecordEntry{Name: "@", NS: &v1alpha1.NSRecord{Content: server}})
	}
	return []v1alpha1.DNSRecordSetSpec{soa, ns}
}

// Apex returns the RRsets of [Defaults].
func Apex(domain string, nameservers []string) []RRset {
	var rrsets []RRset
	for _, spec := range Defaults(domain, nameservers) {
		if c := claimsOf(domain, &spec)[0]; c.err == nil {
			rrsets = append(rrsets, c.RRset)
		}
	}
	return rrsets
}

// ApexStatus describes served SOA and NS RRsets. It leaves out the serial, which every change raises.
func ApexStatus(rrsets []RRset) (all []v1alpha1.ApexRecords) {
	for _, r := range rrsets {
		values := slices.Sorted(slices.Values(r.WithoutSerial().Values))
		all = append(all, v1alpha1.ApexRecords{Type: string(r.Type), TTL: int64(r.TTL), Values: values})
	}
	slices.SortFunc(all, func(a, b v1alpha1.ApexRecords) int { return strings.Compare(a.Type, b.Type) })
	return all
}

// ApexEntries returns the entries of a record set that declares what is served.
func ApexEntries(served v1alpha1.ApexRecords) (entries []v1alpha1.RecordEntry) {
	for _, value := range served.Values {
		entry := v1alpha1.RecordEntry{Name: "@", TTL: &served.TTL}
		switch rr, _ := dns.NewRR(". 0 IN " + served.Type + " " + value); rr := rr.(type) {
		case *dns.NS:
			entry.NS = &v1alpha1.NSRecord{Content: rr.Ns}
		case *dns.SOA:
			entry.SOA = &v1alpha1.SOARecord{
				MName: rr.Ns, RName: rr.Mbox,
				Refresh: new(int64(rr.Refresh)), Retry: new(int64(rr.Retry)), Expire: new(int64(rr.Expire)),
				TTL: new(int64(rr.Minttl)),
			}
		}
		entries = append(entries, entry) // one without a value is refused, and what is served stays
	}
	return entries
}
