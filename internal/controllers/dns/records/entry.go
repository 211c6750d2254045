package records

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// EntryOf returns the entry, less its name, that declares a record as it was read from a DNS message.
// It reports false if no record set has the record's type.
func EntryOf(rr dns.RR) (e v1alpha1.RecordEntry, ok bool) {
	e.TTL = new(int64(rr.Header().Ttl))
	switch rr := rr.(type) {
	case *dns.A:
		e.A = &v1alpha1.ARecord{Content: rr.A.String()}
	case *dns.AAAA:
		addr, _ := netip.AddrFromSlice(rr.AAAA) // net.IP would print a mapped address as IPv4
		e.AAAA = &v1alpha1.AAAARecord{Content: addr.String()}
	case *dns.CAA:
		e.CAA = &v1alpha1.CAARecord{
			Flag: int64(rr.Flag), Tag: strings.ToLower(rr.Tag), Value: cmp.Or(Content(rr.Value), `""`),
		}
	case *dns.CNAME:
		e.CNAME = &v1alpha1.TargetRecord{Content: targetContent(rr.Target)}
	case *dns.DS:
		e.DS = &v1alpha1.DSRecord{
			KeyTag: int64(rr.KeyTag), Algorithm: int64(rr.Algorithm),
			DigestType: int64(rr.DigestType), Digest: rr.Digest,
		}
	case *dns.HTTPS:
		e.HTTPS = serviceOf(&rr.SVCB)
	case *dns.MX:
		e.MX = &v1alpha1.MXRecord{Preference: int64(rr.Preference), Exchange: targetContent(rr.Mx)}
	case *dns.NAPTR:
		e.NAPTR = &v1alpha1.NAPTRRecord{
			Order: int64(rr.Order), Preference: int64(rr.Preference), Flags: textContent(rr.Flags),
			Service: textContent(rr.Service), Regexp: textContent(rr.Regexp),
			Replacement: targetContent(rr.Replacement),
		}
	case *dns.NS:
		e.NS = &v1alpha1.NSRecord{Content: targetContent(rr.Ns)}
	case *dns.PTR:
		e.PTR = &v1alpha1.PTRRecord{Content: targetContent(rr.Ptr)}
	case *dns.SOA:
		e.SOA = &v1alpha1.SOARecord{
			MName: targetContent(rr.Ns), RName: rr.Mbox, Serial: new(int64(rr.Serial)),
			Refresh: new(int64(rr.Refresh)), Retry: new(int64(rr.Retry)),
			Expire: new(int64(rr.Expire)), TTL: new(int64(rr.Minttl)),
		}
	case *dns.SRV:
		e.SRV = &v1alpha1.SRVRecord{
			Priority: int64(rr.Priority), Weight: int64(rr.Weight),
			Port: int64(rr.Port), Target: targetContent(rr.Target),
		}
	case *dns.SSHFP:
		e.SSHFP = &v1alpha1.SSHFPRecord{
			Algorithm: int64(rr.Algorithm), FingerprintType: int64(rr.Type), Fingerprint: rr.FingerPrint,
		}
	case *dns.SVCB:
		e.SVCB = serviceOf(rr)
	case *dns.TLSA:
		e.TLSA = &v1alpha1.TLSARecord{
			Usage: int64(rr.Usage), Selector: int64(rr.Selector),
			MatchingType: int64(rr.MatchingType), CertData: rr.Certificate,
		}
	case *dns.TXT:
		e.TXT = &v1alpha1.TXTRecord{Content: txtContent(rr.Txt)}
	default:
		return e, false
	}
	return e, true
}

// targetContent keeps the final dot, unless the schema has no room for it.
func targetContent(name string) string {
	name = dns.CanonicalName(name)
	if len(name) == maxName+1 {
		return name[:maxName]
	}
	return name
}

func textContent(escaped string) string { return Content(Unescape(escaped)) }

// txtContent is the plain text, unless that would be split into other strings than these.
func txtContent(escaped []string) string {
	parts := make([]string, len(escaped))
	for i, part := range escaped {
		parts[i] = Unescape(part)
	}
	if text := strings.Join(parts, ""); quoteTXT([]string{text}) == quoteTXT(parts) {
		return Content(text)
	}
	return quoteTXT(parts)
}

func serviceOf(rr *dns.SVCB) *v1alpha1.SVCBRecord {
	service := &v1alpha1.SVCBRecord{Priority: int64(rr.Priority), Target: targetContent(rr.Target)}
	for _, param := range rr.Value {
		if service.Params == nil {
			service.Params = map[string]string{}
		}
		service.Params[param.Key().String()] = textContent(param.String())
	}
	return service
}
