package dns_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	miekg "github.com/miekg/dns"

	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

func TestZonesWithAnUnderscoreOrASlashAreClaimedServedAndDeleted(t *testing.T) {
	b := newBed(t)
	b.replicator.options.SweepInterval = often
	b.start()
	service := newZone(b.ns, "service", "_msdcs.example.com")
	reverse := newZone(b.ns, "reverse", "0/25.2.0.192.in-addr.arpa")
	host := newSet(service, "host", "A", a("gc", "192.0.2.1"))
	pointer := newSet(reverse, "pointer", "PTR", `{name: "1", ptr: {content: gc.example.com}}`)
	b.create(b.up, service, reverse, host, pointer)
	b.eventually(b.ready(service, reverse, host, pointer))
	b.now(b.serves("gc._msdcs.example.com", miekg.TypeA, "192.0.2.1"),
		b.serves("1.0/25.2.0.192.in-addr.arpa", miekg.TypePTR, "gc.example.com."))
	b.staysQuiet(func() { b.agent.Restart(t); b.replicator.Restart(t) })

	other, _ := b.namespace(b.up)
	for name, domain := range map[string]string{
		"same": "_msdcs.example.com", "above": "example.com", "below": "dc._msdcs.example.com",
	} {
		rival := newZone(other, name, domain)
		b.create(b.up, rival)
		b.eventually(b.says(b.up, rival, accepted, "DNSZoneInUse", "_msdcs.example.com"))
	}

	claim := claimOn(protocol.ClaimName(reverse.Spec.DomainName))
	b.now(b.has(b.down, claim))
	b.remove(b.up, reverse)
	b.eventually(b.lacks(b.up, reverse), b.lacks(b.down, claim))
	if zones, err := b.pdns.Admin.Zones.List(t.Context()); err != nil || len(zones) != 1 {
		t.Errorf("PowerDNS has %d zones, want 1 (%v)", len(zones), err)
	}
}

func TestControlCharactersOfTenantsAndPowerDNSAreSpelledOut(t *testing.T) {
	b := newBed(t).start()
	zone, _ := b.served()
	b.pdns.Intercept(func(w http.ResponseWriter, req pdnstest.Request, forward func(http.ResponseWriter)) {
		if !strings.Contains(req.Body, "refused.example.com") {
			forward(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, `{"error": "no\u001b[2J"}`)
	})
	refused := newSet(zone, "refused", "A", a("refused", "192.0.2.1"))
	lost := newSet(newZone(b.ns, "a\x1b[2J\nb", ""), "lost", "A", a("www", "192.0.2.1"))
	b.create(b.up, refused, lost)
	b.eventually(b.says(b.up, refused, ready, "PDNSError", `no\x1b[2J`),
		b.says(b.up, lost, accepted, "Pending", `a\x1b[2J\nb`))
	if message := refused.Status.RecordSets[0].Conditions[0].Message; !strings.Contains(message, `no\x1b[2J`) {
		t.Errorf("the name's message is %q", message)
	}
}
