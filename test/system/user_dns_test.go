package system_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/joeig/go-powerdns/v3"
	miekg "github.com/miekg/dns"

	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/replicator"
)

const tenantNamespace = "shop"

var (
	// The zone main and its record set www are in use, and it prunes the strays. The rest comes and goes.
	zoneNames = []string{"main", "second", "third"}
	hostNames = []string{"api", "blog", "mail"}
)

// A dnsUser has zones below .test, and a record set <zone>-<host> for each host.
type dnsUser struct {
	*world
	copies string // the namespace
	zones  map[string]map[string]record
	serial int
}

type record struct{ kind, value string }

func (u *dnsUser) zone(name string) ref { return u.ref("DNSZone", tenantNamespace, name) }

func (u *dnsUser) set(zone, host string) ref {
	return u.ref("DNSRecordSet", tenantNamespace, zone+"-"+host)
}

func (u *dnsUser) copyOf(r ref) ref { return u.in(u.shared, r.kind, u.copies, r.name) }

func (u *dnsUser) begin() {
	for _, c := range u.clusters() {
		c.ApplyFiles(u.t, root+"/examples/dns/class.yaml")
	}
	u.create(u.ref("Namespace", "", tenantNamespace), "{}")
	namespace, err := u.ref("Namespace", "", tenantNamespace).get()
	must(u.t, err)
	u.copies, u.zones = protocol.CopyNamespace(namespace.GetUID()), map[string]map[string]record{}
	u.toggleZone("main")
	u.toggleZone("second")
	u.put("main", "www", "A")
	u.await(u.check) // a discovery asks only once
	u.create(u.ref("DNSZoneDiscovery", tenantNamespace, "main"), "spec: {dnsZoneRef: {name: main}}")
}

func (u *dnsUser) edits() []func() {
	anyHost := func() (zone, host string) {
		return pick(u.world, slices.Sorted(maps.Keys(u.zones))...), pick(u.world, hostNames...)
	}
	put := func() {
		zone, host := anyHost()
		u.put(zone, host, pick(u.world, "A", "CNAME", "TXT"))
	}
	return []func(){
		put,
		func() { u.toggleZone(pick(u.world, zoneNames[1:]...)) },
		put,
		u.touch,
		func() {
			u.meddle(u.copyOf(u.set("main", "www")), "spec: {records: [{name: www, a: {content: 203.0.113.1}}]}")
		},
		func() { u.destroy(u.copyOf(u.set(anyHost()))) },
		func() {
			must(u.t, u.pdns.Admin.Records.Add(u.t.Context(), "main.test", "stray.main.test", powerdns.RRTypeA, 60,
				[]string{"203.0.113.2"}))
		},
		func() { u.remove(anyHost()) },
		func() { u.toggleZone("second") },
	}
}

func (u *dnsUser) toggleZone(name string) {
	if u.zones[name] == nil {
		u.zones[name] = map[string]record{}
		u.create(u.zone(name), "spec: {domainName: %s.test, dnsZoneClassName: public, prune: %t}", name, name == "main")
		u.put(name, hostNames[0], "A")
		return
	}
	for _, host := range hostNames { // one that has no owner yet would stay
		u.remove(name, host)
	}
	delete(u.zones, name)
	u.delete(u.zone(name))
}

// put gives a host a new value. For another type it replaces the record set.
func (u *dnsUser) put(zone, host, kind string) {
	u.serial++
	value := map[string]string{
		"A": fmt.Sprint("192.0.2.", u.serial%256), "CNAME": fmt.Sprintf("host%d.example.net.", u.serial),
		"TXT": fmt.Sprint("text", u.serial),
	}[kind]
	spec := fmt.Sprintf("spec: {dnsZoneRef: {name: %s}, recordType: %s, records: [{name: %s, %s: {content: %s}}]}",
		zone, kind, host, strings.ToLower(kind), value)
	if u.zones[zone][host].kind == kind {
		u.patch(u.set(zone, host), "%s", spec)
	} else {
		u.remove(zone, host)
		u.create(u.set(zone, host), "%s", spec)
	}
	if kind == "TXT" {
		value = `"` + value + `"`
	}
	u.zones[zone][host] = record{kind, value}
}

func (u *dnsUser) remove(zone, host string) {
	if _, exists := u.zones[zone][host]; exists {
		delete(u.zones[zone], host)
		u.delete(u.set(zone, host))
	}
}

func (u *dnsUser) touch() { u.put("main", "www", "A") }

func (u *dnsUser) check() error {
	var want []string
	for zone, hosts := range u.zones {
		want = append(want, zone+".test. NS ns1.example.net.", zone+".test. NS ns2.example.net.")
		for host, r := range hosts {
			want = append(want, fmt.Sprintf("%s.%s.test. %s %s", host, zone, r.kind, r.value))
		}
	}
	slices.Sort(want)
	got, err := u.served()
	err = errors.Join(err, equal("PowerDNS", strings.Join(got, "\n"), strings.Join(want, "\n")),
		u.pdns.Serves("www.main.test", miekg.TypeA, u.zones["main"]["www"].value))
	for _, zone := range zoneNames {
		exists := u.zones[zone] != nil
		err = errors.Join(err, u.zone(zone).exists(exists), u.copyOf(u.zone(zone)).exists(exists),
			u.claim(zone).exists(exists))
	}
	return err
}

// served returns the records in PowerDNS, but for the SOAs, whose serials count changes.
func (u *dnsUser) served() (lines []string, err error) {
	zones, err := u.pdns.Admin.Zones.List(u.t.Context())
	for _, listed := range zones {
		zone, err := u.pdns.Admin.Zones.Get(u.t.Context(), *listed.Name)
		if err != nil {
			return nil, err
		}
		for _, set := range zone.RRsets {
			for _, r := range set.Records {
				if *set.Type != powerdns.RRTypeSOA {
					lines = append(lines, fmt.Sprint(*set.Name, " ", *set.Type, " ", *r.Content))
				}
			}
		}
	}
	slices.Sort(lines)
	return lines, err
}

func (u *dnsUser) claim(zone string) ref {
	return u.in(u.shared, "ConfigMap", replicator.DefaultAccountingNamespace, zone+".test")
}

func (u *dnsUser) inUse() []ref {
	refs := []ref{u.claim("main")}
	for _, r := range []ref{u.zone("main"), u.set("main", "www"), u.set("main", "soa"), u.set("main", "ns")} {
		refs = append(refs, r, u.copyOf(r))
	}
	return refs
}

// movable includes the zone's copy, by whose labels agents are sharded.
func (u *dnsUser) movable() []ref {
	return []ref{u.zone("main"), u.set("main", "www"), u.copyOf(u.zone("main"))}
}

func (u *dnsUser) harm() error {
	for _, r := range u.pdns.Writes() {
		var change powerdns.RRsets
		_ = json.Unmarshal([]byte(r.Body), &change) // only a PATCH has any
		deletesWWW := slices.ContainsFunc(change.Sets, func(set powerdns.RRset) bool {
			return *set.Name == "www.main.test." && len(set.Records) == 0
		})
		if deletesWWW || r.Method == http.MethodDelete && strings.HasSuffix(r.Path, "/main.test.") {
			return fmt.Errorf("www.main.test was taken out of PowerDNS: %v", r)
		}
	}
	return nil
}
