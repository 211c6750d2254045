package lookup_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/lookup"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// serve runs a resolver on loopback. A nil reply is never sent.
func serve(t *testing.T, answer func(q dns.Question, reply *dns.Msg) *dns.Msg) lookup.Resolver {
	t.Helper()
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, req *dns.Msg) {
		if reply := answer(req.Question[0], new(dns.Msg).SetReply(req)); reply != nil {
			if w.LocalAddr().Network() == "udp" {
				reply.Truncate(dns.MinMsgSize)
			}
			_ = w.WriteMsg(reply)
		}
	})
	for {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = tcp.Close() })
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if err != nil {
			continue // the port is taken for UDP
		}
		t.Cleanup(func() { _ = udp.Close() })
		for _, server := range []*dns.Server{{Listener: tcp, Handler: handler}, {PacketConn: udp, Handler: handler}} {
			go func() { _ = server.ActivateAndServe() }()
		}
		return lookup.Resolver{Servers: []string{tcp.Addr().String()}, Timeout: time.Minute}
	}
}

func rrs(lines ...string) (parsed []dns.RR) {
	for _, line := range lines {
		rr, err := dns.NewRR(line)
		if err != nil {
			panic(err)
		}
		parsed = append(parsed, rr)
	}
	return parsed
}

func TestDiscoverSortsAndStaysInTheZone(t *testing.T) {
	long := strings.Repeat("x", 250)
	zone := map[string][]string{
		"e.test. A":         {"e.test. 60 A 192.0.2.2", "E.test. 60 A 192.0.2.1", "e.test. 50 A 192.0.2.1"},
		"ftp.e.test. A":     {"ftp.e.test. 60 A 192.0.2.3"},
		"e.test. MX":        {"e.test. 60 MX 10 Mail.e.test.", "e.test. 60 MX 20 _odd.e.test."},
		"www.e.test. CNAME": {"www.e.test. 60 CNAME cdn.note.test.", "cdn.note.test. 60 A 192.0.2.9"},
		// too long for UDP
		"_dmarc.e.test. TXT": {fmt.Sprintf(`_dmarc.e.test. 60 TXT "a\"\195" "\169" %q %[1]q %[1]q`, long)},
	}
	resolver := serve(t, func(q dns.Question, reply *dns.Msg) *dns.Msg {
		reply.Answer = rrs(zone[q.Name+" "+dns.Type(q.Qtype).String()]...)
		rand.Shuffle(len(reply.Answer), func(i, j int) {
			reply.Answer[i], reply.Answer[j] = reply.Answer[j], reply.Answer[i]
		})
		switch {
		case q.Name == "www.e.test." && q.Qtype != dns.TypeCNAME:
			reply.Rcode = dns.RcodeServerFailure // the alias dangles
		case q.Name == "ntp.e.test.":
			reply.Rcode = dns.RcodeNameError
		}
		return reply
	})
	want := lookup.Result{Skipped: []string{"@ MX"}, RecordSets: []v1alpha1.DiscoveredRecordSet{}}
	if err := yaml.UnmarshalStrict([]byte(`
- {recordType: A, records: [{name: "@", ttl: 60, a: {content: 192.0.2.1}},
  {name: "@", ttl: 60, a: {content: 192.0.2.2}}, {name: ftp, ttl: 60, a: {content: 192.0.2.3}}]}
- {recordType: CNAME, records: [{name: www, ttl: 60, cname: {content: cdn.note.test.}}]}
- {recordType: MX, records: [{name: "@", ttl: 60, mx: {preference: 10, exchange: mail.e.test.}}]}
- {recordType: TXT, records: [{name: _dmarc, ttl: 60, txt: {content: 'a"é`+long+long+long+`'}}]}`),
		&want.RecordSets); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		got, err := resolver.Discover(t.Context(), "e.test")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%v (-want +got):\n%s", err, diff)
		}
	}
}

func TestFailureIsNeverNoRecords(t *testing.T) {
	for want, fault := range map[string]func(*dns.Msg) *dns.Msg{
		"NOTIMP":           func(m *dns.Msg) *dns.Msg { m.Rcode = dns.RcodeNotImplemented; return m },
		"does not recurse": func(m *dns.Msg) *dns.Msg { m.Ns = rrs("test. NS a.test."); return m },
		"cut short":        func(m *dns.Msg) *dns.Msg { m.Truncated = true; return m },
	} {
		resolver := serve(t, func(q dns.Question, reply *dns.Msg) *dns.Msg {
			if (q.Name == "mail.e.test." || q.Name == "pop.e.test.") && q.Qtype == dns.TypeTXT {
				return fault(reply)
			}
			return reply
		})
		_, err := resolver.Discover(t.Context(), "e.test")
		if err == nil || !strings.Contains(err.Error(), "mail.e.test TXT") || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about mail.e.test TXT with %q, got %v", want, err)
		}
	}
	silent := serve(t, func(dns.Question, *dns.Msg) *dns.Msg { return nil })
	silent.Timeout = 20 * time.Millisecond
	if _, err := silent.Discover(t.Context(), "e.test"); err == nil || !strings.Contains(err.Error(), "timeout") {
		t.Errorf("want a time-out, got %v", err)
	}
}

func TestADeclinedNameIsSkippedUnlessItIsTheApex(t *testing.T) {
	for _, rcode := range []int{dns.RcodeServerFailure, dns.RcodeRefused} {
		resolver := serve(t, func(q dns.Question, reply *dns.Msg) *dns.Msg {
			if dns.IsSubDomain("www.e.test.", q.Name) || q.Name == "dead.test." {
				reply.Rcode = rcode
			} else if q.Name == "mail.e.test." && q.Qtype == dns.TypeA {
				reply.Answer = rrs("mail.e.test. 60 A 192.0.2.1")
			}
			return reply
		})
		why := " (the resolver answered " + dns.RcodeToString[rcode] + ")"
		expect(t, resolver, "e.test", []string{"mail A 192.0.2.1"},
			"*._tcp.www"+why, "*.www"+why, "_443._tcp.www"+why, "www"+why)
		_, err := resolver.Discover(t.Context(), "dead.test")
		if err == nil || !strings.Contains(err.Error(), dns.RcodeToString[rcode]) {
			t.Errorf("for the apex, got %v", err)
		}
	}
}

func TestOnlyACNAMEIsKeptOfAnACMEChallenge(t *testing.T) {
	resolver := serve(t, func(q dns.Question, reply *dns.Msg) *dns.Msg {
		if q.Name == "_acme-challenge.stale.test." && q.Qtype == dns.TypeTXT {
			reply.Answer = rrs(q.Name + " 60 TXT token")
		} else if q.Name == "_acme-challenge.e.test." {
			reply.Answer = rrs(q.Name + " 60 CNAME solver.test.")
		}
		return reply
	})
	expect(t, resolver, "stale.test", nil)
	expect(t, resolver, "e.test", []string{"_acme-challenge CNAME solver.test."})
}

// expect takes the records as sorted lines of name, type and value.
func expect(t *testing.T, resolver lookup.Resolver, domain string, want []string, skipped ...string) {
	t.Helper()
	result, err := resolver.Discover(t.Context(), domain)
	var found []string
	for _, set := range result.RecordSets {
		for _, e := range set.Records {
			value, _ := records.Render(set.RecordType, &e)
			found = append(found, e.Name+" "+string(set.RecordType)+" "+value)
		}
	}
	slices.Sort(found)
	if diff := cmp.Diff(want, found); err != nil || diff != "" || !slices.Equal(result.Skipped, skipped) {
		t.Errorf("%s: %v, skipped %q (-want +got):\n%s", domain, err, result.Skipped, diff)
	}
}

func TestSecondServerStandsIn(t *testing.T) {
	resolver := serve(t, func(_ dns.Question, m *dns.Msg) *dns.Msg { m.Rcode = dns.RcodeRefused; return m })
	resolver.Servers = append(resolver.Servers, serve(t, func(_ dns.Question, m *dns.Msg) *dns.Msg { return m }).
		Servers...)
	if got, err := resolver.Discover(t.Context(), "e.test"); err != nil || len(got.RecordSets) > 0 {
		t.Errorf("got %v, %v; want no records", got, err)
	}
}

func TestAddress(t *testing.T) {
	for in, want := range map[string]string{
		"127.0.0.1": "127.0.0.1:53", "::1": "[::1]:53", "[::1]": "[::1]:53", "[::1]:54": "[::1]:54",
		"localhost": "localhost:53", "": "", ":53": "", "a:b": "", "a:70000": "", "udp://a:53": "",
	} {
		if got, err := lookup.Address(in); got != want || (err != nil) != (want == "") {
			t.Errorf("Address(%q) = %q, %v; want %q", in, got, err, want)
		}
	}
}
