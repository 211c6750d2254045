package dns_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/joeig/go-powerdns/v3"
	wire "github.com/miekg/dns"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/agent"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/records"
	"github.com/settle/settle/settletest"
)

const mx = "10 mail.example.net."

func onEachBackend(t *testing.T, test func(*bed)) {
	for _, backend := range []pdnstest.Backend{pdnstest.SQLiteDNSSEC, pdnstest.LMDB} {
		t.Run(string(backend), func(t *testing.T) { test(newBedOn(t, backend)) })
	}
}

// handOver makes a zone by hand and puts it into our account, as pdnsutil set-account does.
func (b *bed) handOver(domain string) {
	b.Helper()
	_, err := b.pdns.Admin.Zones.Add(b.Context(), &powerdns.Zone{
		Name: &domain, Kind: new(powerdns.NativeZoneKind), Account: new("settle"),
		Nameservers: []string{"ns1.example.net.", "ns2.example.net."},
	})
	b.must(err)
}

// write is somebody else's change of an RRset, whose zone is the name's last two labels.
func (b *bed) write(name string, recordType powerdns.RRType, values ...string) {
	b.Helper()
	labels := strings.Split(name, ".")
	b.must(b.pdns.Admin.Records.Change(b.Context(), strings.Join(labels[len(labels)-2:], "."), name, recordType,
		300, values))
}

func (b *bed) sign(domain string) {
	b.Helper()
	b.must(b.pdns.Admin.Zones.Change(b.Context(), domain, &powerdns.Zone{DNSsec: new(true)}))
}

// content returns all records of a zone but its SOA, whose serial counts the changes.
func (b *bed) content(domain string) (lines []string) {
	b.Helper()
	zone, err := b.pdns.Admin.Zones.Get(b.Context(), domain)
	b.must(err)
	for _, rrset := range zone.RRsets {
		for _, record := range rrset.Records {
			if *rrset.Type != powerdns.RRTypeSOA {
				lines = append(lines, fmt.Sprint(*rrset.Name, " ", *rrset.Type, " ", *record.Content))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func (b *bed) undeclared(c *settletest.Cluster, zone *v1alpha1.DNSZone, count int64, names ...string) func() error {
	return func() error {
		var fresh v1alpha1.DNSZone
		if err := c.Client.Get(b.Context(), client.ObjectKeyFromObject(zone), &fresh); err != nil {
			return err
		}
		want := &v1alpha1.UndeclaredRecords{Count: count, Names: names}
		if count == 0 {
			want = nil
		}
		if diff := cmp.Diff(want, fresh.Status.Undeclared); diff != "" {
			return fmt.Errorf("status.undeclared (-want +got):\n%s", diff)
		}
		return nil
	}
}

// polls waits until the agent has looked at PowerDNS several times more.
func (b *bed) polls() {
	b.Helper()
	b.eventually(b.polled())
}

func (b *bed) polled() func() error {
	reads := b.pdns.Reads()
	return holds("the agent has polled", func() bool { return b.pdns.Reads() > reads+12 })
}

// recordChanges returns the requests since the nth write that changed a record or deleted a zone.
func (b *bed) recordChanges(n int) []pdnstest.Request {
	return slices.DeleteFunc(b.pdns.Writes()[n:], func(r pdnstest.Request) bool {
		return strings.Contains(r.Path, "/metadata/")
	})
}

func isReportedOrphan(domain string) bool {
	families, _ := metrics.Registry.Gather()
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "settle_dns_orphaned_zone" && series.GetLabel()[0].GetValue() == domain {
				return series.GetGauge().GetValue() == 1
			}
		}
	}
	return false
}

func TestOnlyOurRecordsLeaveAZoneThatWasHandedOver(t *testing.T) {
	onEachBackend(t, func(b *bed) {
		b.agentOptions.Interval = often
		b.handOver("example.com")
		b.write("example.com", "MX", mx, "20 backup.example.net.")
		b.write("example.com", "NS", "ns.example.org.", "secondary.example.org.")
		b.write("example.com", "SOA", `ns.example.org. first\.last.example.org. 1 7200 900 86400 60`)
		b.sign("example.com")
		zone, www := b.start().served()
		b.eventually(b.undeclared(b.up, zone, 2, "example.com MX"), b.serves("example.com", wire.TypeNS, "ns.example.org.",
			"secondary.example.org."))
		if sent := b.recordChanges(0); len(sent) != 1 || strings.Count(sent[0].Body, "changetype") != 1 {
			b.Errorf("the defaults must keep the SOA and NS, so that only www is sent; got %v", sent)
		}

		b.Log("Others write beside the agent, and over a declared record.")
		names := []string{"_acme-challenge.example.com TXT", "example.com MX"}
		for i := range 9 {
			b.write(fmt.Sprintf("host%d.example.com", i), "A", "192.0.2.9")
			names = append(names, fmt.Sprintf("host%d.example.com A", i))
		}
		b.write("_acme-challenge.example.com", "TXT", `"token"`)
		b.write("www.example.com", "A", "192.0.2.66")
		b.eventually(b.undeclared(b.up, zone, 12, names[:10]...), b.serves("www.example.com", wire.TypeA, "192.0.2.1"))
		b.staysQuiet(func() { b.agent.Restart(b.T); b.polls() })

		b.Log("A CNAME does not push a foreign record aside.")
		alias := newSet(zone, "alias", "CNAME", `{name: host0, cname: {content: example.org}}`)
		b.create(b.up, alias)
		b.eventually(b.says(b.up, alias, ready, "Conflict", "host0.example.com A, which Settle did not write"))
		b.remove(b.up, alias)

		b.Log("What is withdrawn while the agent is down goes, but for a value that somebody has added to it.")
		b.agent.Stop(b.T)
		b.edit(b.up, www, func() { www.Spec.Records = entries(a("api", "192.0.2.2")) })
		replica := copyOf(b, www)
		b.eventually(b.has(b.down, replica), holds("the edit is copied", func() bool {
			return replica.Spec.Records[0].Name == "api"
		}))
		b.write("www.example.com", "A", "192.0.2.1", "192.0.2.77")
		b.agent.Start(b.T)
		b.eventually(b.ready(www), b.serves("www.example.com", wire.TypeA, "192.0.2.77"))

		b.Log("A record that we deleted is foreign when somebody writes it again.")
		b.write("www.example.com", "A", "192.0.2.1")
		b.polls()

		want := slices.DeleteFunc(b.content("example.com"), func(line string) bool { return strings.HasPrefix(line, "api.") })

		b.Log("The zone goes, and its copy is slow to follow. If the record sets went first, the class's NS would be served.")
		heal := b.replicator.shared.Fail(func(r settletest.Request) bool {
			return r.Verb == "delete" && r.Resource == "dnszones"
		}, http.StatusServiceUnavailable)
		b.remove(b.up, zone)
		b.eventually(b.says(b.up, newSet(zone, "zone-ns", ""), accepted, "Pending", "is being deleted"))
		b.polls()
		heal()
		b.eventually(b.lacks(b.up, zone))
		keys, err := b.pdns.Admin.Cryptokeys.List(b.Context(), "example.com")
		if diff := cmp.Diff(want, b.content("example.com")); diff != "" || len(want) != 15 || len(keys) != 1 {
			b.Errorf("%d keys (%v) are left, and of %d records (-want +got):\n%s", len(keys), err, len(want), diff)
		}
	})
}

func TestAZoneIsDeletedOnlyIfAllOfItIsOurs(t *testing.T) {
	onEachBackend(t, func(b *bed) {
		b.agentOptions.Interval = often
		b.handOver("adopted.test")
		b.handOver("restored.test") // as a backup of PowerDNS brings one back
		b.agent.Start(b.T)
		namespace, _ := b.namespace(b.down)
		meddle := map[string]func(domain string){
			"ours.test":    func(string) {},
			"adopted.test": func(string) {},
			"record.test":  func(domain string) { b.write(domain, "MX", mx) },
			"signed.test":  b.sign,
			"setting.test": func(domain string) {
				_, err := b.pdns.Admin.Metadata.Set(b.Context(), domain, powerdns.MetadataAllowAXFRFrom, []string{"192.0.2.0/24"})
				b.must(err)
			},
		}
		for domain, change := range meddle {
			zone := newZone(namespace, domain, domain)
			www := newSet(zone, "www."+domain, "A", a("www", "192.0.2.1"))
			b.create(b.down, zone, www)
			b.eventually(b.readyIn(b.down, zone, www))
			change(domain)
			b.remove(b.down, zone)
			b.eventually(b.lacks(b.down, zone))
			b.now(b.serves("www."+domain, wire.TypeA))
			if soa, err := b.pdns.Ask(domain, wire.TypeSOA); err != nil || (len(soa) == 0) != (domain == "ours.test") {
				b.Errorf("%s has the SOA %v (%v)", domain, soa, err)
			}
		}
		b.now(b.serves("record.test", wire.TypeMX, mx))

		b.Log("The zones that have no DNSZone are named, until they have one.")
		for _, domain := range []string{"restored.test", "adopted.test", "record.test"} {
			b.eventually(holds(domain+" is reported", func() bool {
				return isReportedOrphan(domain) && slices.ContainsFunc(strings.Split(b.agent.Logs(), "\n"), func(line string) bool {
					return strings.Contains(line, "has no DNSZone") && strings.Contains(line, domain)
				})
			}))
		}
		b.create(b.down, newZone(namespace, "again", "record.test"))
		b.eventually(holds("record.test is no longer reported", func() bool { return !isReportedOrphan("record.test") }))
		b.now(b.serves("restored.test", wire.TypeNS, "ns1.example.net.", "ns2.example.net."))
	})
}

func TestASecondClusterLeavesAServedZoneAlone(t *testing.T) {
	onEachBackend(t, func(b *bed) {
		b.agentOptions.Interval = often
		b.agent.Start(b.T)
		namespace, _ := b.namespace(b.down)
		zone, trialZone := newZone(namespace, "zone", "example.com"), newZone(b.ns, "zone", "example.com")
		trialZone.Spec.Prune = true
		www, trialWWW := newSet(zone, "www", "A", a("www", "192.0.2.1"), a("api", "192.0.2.2")), newSet(trialZone, "www", "A",
			a("www", "192.0.2.99"))
		b.create(b.down, zone, www)
		b.eventually(b.readyIn(b.down, zone, www))
		first, errFirst := protocol.ClusterUID(b.Context(), b.down.Client)
		second, errSecond := protocol.ClusterUID(b.Context(), b.up.Client)
		b.must(errors.Join(errFirst, errSecond))

		before := len(b.pdns.Writes())
		b.as(b.up, "settle-dns-agent").Run(b.T, func(mgr manager.Manager) error {
			return agent.Setup(b.Context(), mgr, b.agentOptions)
		})
		refused := all(b.says(b.up, trialZone, ready, "ForeignZone", "settle dns handover --from "+string(first)),
			b.says(b.up, trialWWW, ready, "ForeignZone", ""))
		for _, remove := range []bool{true, false} {
			trialZone.ResourceVersion, trialWWW.ResourceVersion = "", ""
			b.create(b.up, trialZone, trialWWW)
			b.eventually(refused)
			if remove {
				b.remove(b.up, trialWWW, trialZone)
				b.eventually(b.lacks(b.up, trialWWW, trialZone))
			}
		}
		if writes := b.pdns.Writes()[before:]; len(writes) > 0 {
			b.Fatalf("the second cluster sent %v", writes)
		}

		b.Log("After a handover the two change places, and what the second has not declared yet stays.")
		b.must(b.agentOptions.PowerDNS.HandOver(b.Context(), "example.com", first, second))
		b.eventually(b.ready(trialZone, trialWWW), b.undeclared(b.up, trialZone, 1, "api.example.com A"),
			b.says(b.down, zone, ready, "ForeignZone", string(second)))
		b.remove(b.down, zone)
		b.eventually(b.lacks(b.down, zone))
		b.polls()
		b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.99"), b.serves("api.example.com", wire.TypeA, "192.0.2.2"))
		b.remove(b.up, trialZone)
		b.eventually(b.lacks(b.up, trialZone))
		b.now(b.serves("example.com", wire.TypeSOA))
	})
}

func TestPruningNamesWhatItDeletes(t *testing.T) {
	b := newBed(t)
	b.agentOptions.PruneDelay = time.Hour
	b.handOver("example.com")
	b.write("example.com", "MX", mx)
	b.write("www.example.com", "A", "192.0.2.1")
	b.write("host.example.com", "HINFO", `"pc" "linux"`)
	b.start()
	b.watchAnswers("www.example.com")

	zone := newZone(b.ns, "zone", "example.com")
	zone.Spec.Prune = true
	b.create(b.up, zone)
	b.eventually(b.ready(zone), b.undeclared(b.up, zone, 3, "example.com MX", "host.example.com HINFO",
		"www.example.com A"))
	b.create(b.up, newSet(zone, "www", "A", a("www", "192.0.2.1"))) // a little late, as in a folder of manifests
	b.eventually(b.undeclared(b.up, zone, 2, "example.com MX", "host.example.com HINFO"))

	b.agent.Stop(t)
	b.agentOptions.PruneDelay = 0 // the default
	started := time.Now()
	b.agent.Start(t)
	b.eventually(b.undeclared(b.up, zone, 1, "host.example.com HINFO"))
	if waited := time.Since(started); waited < agent.DefaultPruneDelay {
		t.Errorf("pruning waited only %v for more record sets", waited)
	}
	b.now(b.serves("example.com", wire.TypeMX))

	const line = "example.com. 300 MX " + mx
	b.eventually(holds("the log and an Event name the record", func() bool {
		var events eventsv1.EventList
		b.must(b.down.Client.List(t.Context(), &events, client.InNamespace(b.copies)))
		return strings.Contains(b.agent.Logs(), line) &&
			slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool {
				return e.Reason == "Pruned" && e.Note == "Deleted "+line
			})
	}))
	b.staysQuiet(func() { b.agent.Restart(t) })
}

// Releases up to 9423efa kept nothing in a zone but its account and its records.
func TestAZoneWithoutALedgerCarriesOn(t *testing.T) {
	onEachBackend(t, func(b *bed) {
		b.handOver("example.com")
		b.write("example.com", "SOA", "ns1.example.net. hostmaster.example.com. 1 10800 3600 604800 3600")
		b.write("example.com", "NS", "ns1.example.net.", "ns2.example.net.")
		b.write("www.example.com", "A", "192.0.2.1")
		b.write("old.example.com", "A", "192.0.2.2")
		dialect, err := b.agentOptions.PowerDNS.Dialect(b.Context())
		b.must(err)
		b.write("_dmarc.example.com", "TXT", dialect.Spell(records.RRset{Values: []string{`"v=DMARC1\\; p=reject"`}}).
			Values...)
		namespace, _ := b.namespace(b.down)
		zone := newZone(namespace, "zone", "example.com")
		www, old := newSet(zone, "www", "A", a("www", "192.0.2.1")), newSet(zone, "old", "A", a("old", "192.0.2.2"))
		dmarc := newSet(zone, "dmarc", "TXT", `{name: _dmarc, txt: {content: 'v=DMARC1\; p=reject'}}`)
		zone.Finalizers, old.Finalizers = []string{v1alpha1.ZoneDownstreamFinalizer}, []string{
			v1alpha1.RecordSetDownstreamFinalizer,
		}
		b.create(b.down, zone, www, old, dmarc)
		b.remove(b.down, old) // between the two releases

		b.agent.Start(b.T)
		b.eventually(b.readyIn(b.down, zone, www, dmarc), b.lacks(b.down, old))
		b.now(b.undeclared(b.down, zone, 0), b.serves("_dmarc.example.com", wire.TypeTXT, `"v=DMARC1; p=reject"`),
			b.serves("old.example.com", wire.TypeA))
		sent := b.recordChanges(0)
		if len(sent) != 1 || sent[0].Method != http.MethodPatch || strings.Count(sent[0].Body, "changetype") != 2 {
			b.Errorf("want a change of _dmarc and old alone, got %v", sent)
		}

		b.agent.Stop(b.T)
		b.must(forceDelete(b.Context(), b.down, www))
		b.agent.Start(b.T)
		b.eventually(b.serves("www.example.com", wire.TypeA))
	})
}
