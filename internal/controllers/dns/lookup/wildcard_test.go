package lookup_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/joeig/go-powerdns/v3"
	"github.com/miekg/dns"

	"github.com/settle/settle/internal/controllers/dns/lookup"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/records"
)

func TestAWildcardIsDiscoveredOnce(t *testing.T) {
	server := pdnstest.Start(t)
	for domain, zone := range map[string][]string{
		"plain.test": {"* A 192.0.2.1", "* MX 1 mx.test.", "@ A 192.0.2.1", "ftp A 192.0.2.1", "www A 192.0.2.2"},
		"alias.test": {"* CNAME www.alias.test.", "www A 192.0.2.1"},
		"deep.test":  {"* A 192.0.2.1", `*._domainkey TXT "p="`, `google._domainkey TXT "p=key"`},
		// The wildcard no longer covers mail, so it must be declared although its address is the same.
		"parent.test": {"* A 192.0.2.1", "_25._tcp.mail TLSA 3 1 1 ab", "mail A 192.0.2.1"},
	} {
		created := &powerdns.Zone{Name: &domain, Kind: new(powerdns.NativeZoneKind), Nameservers: []string{"ns.test."}}
		for _, line := range zone {
			fields := strings.SplitN(line, " ", 3)
			owner, _ := records.Owner(domain, fields[0])
			created.RRsets = append(created.RRsets, powerdns.RRset{
				Name: &owner, Type: new(powerdns.RRType(fields[1])), TTL: new(uint32(60)),
				Records: []powerdns.Record{{Content: &fields[2], Disabled: new(false)}},
			})
		}
		if _, err := server.Admin.Zones.Add(t.Context(), created); err != nil {
			t.Fatal(err)
		}
		resolver := lookup.Resolver{Servers: []string{server.DNSAddress()}, Timeout: pdnstest.Patience}
		expect(t, resolver, domain, zone)
	}
}

func TestAWildcardWhoseValuesVaryIsDiscoveredOnce(t *testing.T) {
	var asked atomic.Int64
	resolver := serve(t, func(q dns.Question, reply *dns.Msg) *dns.Msg {
		switch {
		case q.Name == "e.test.":
		case q.Name == "ftp.e.test." && q.Qtype == dns.TypeMX:
			reply.Answer = rrs(q.Name + " 60 MX 1 other.test.")
		case q.Qtype == dns.TypeMX:
			reply.Answer = rrs(q.Name + " 60 MX 1 mx.test.")
		case q.Qtype == dns.TypeA && q.Name != "ntp.e.test.":
			reply.Answer = rrs(fmt.Sprintf("%s 60 A 192.0.2.%d", q.Name, asked.Add(1)))
		}
		return reply
	})
	result, err := resolver.Discover(t.Context(), "e.test")
	var found []string
	for _, set := range result.RecordSets {
		for _, e := range set.Records {
			found = append(found, e.Name+" "+string(set.RecordType))
		}
	}
	if want := []string{"* A", "ftp A", "* MX", "ftp MX", "ntp MX"}; err != nil || !slices.Equal(found, want) {
		t.Errorf("got %q, %v; want %q", found, err, want)
	}
	if want := []string{"any name with the same types as * (its values vary)"}; !slices.Equal(result.Skipped, want) {
		t.Errorf("skipped %q, want %q", result.Skipped, want)
	}
}
