package dns_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	wire "github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
)

// manyTXT returns a record set of n names, which the format makes of their numbers.
func manyTXT(zone *v1alpha1.DNSZone, name string, n int, format, content string) *v1alpha1.DNSRecordSet {
	set := newSet(zone, name, "TXT")
	for i := range n {
		entry := v1alpha1.RecordEntry{Name: fmt.Sprintf(format, i), TXT: &v1alpha1.TXTRecord{Content: content}}
		set.Spec.Records = append(set.Spec.Records, entry)
	}
	return set
}

func TestRefusedRecordsDoNotHoldUpAHealthyZone(t *testing.T) {
	b := newBed(t)
	healthy := b.direct()
	b.agent.Stop(t)
	var bad []*v1alpha1.DNSRecordSet
	for i := range 4 {
		zone := newZone(healthy.Namespace, fmt.Sprint("bad-", i), fmt.Sprintf("bad-%d.test", i))
		bad = append(bad, manyTXT(zone, zone.Name, 1500, "n%d", "refused"))
		b.create(b.down, zone, bad[i])
	}

	// The edit comes at the worst moment: each worker has begun on one of the four.
	var waiting atomic.Int32
	edited := make(chan struct{})
	b.pdns.Intercept(func(w http.ResponseWriter, req pdnstest.Request, forward func(http.ResponseWriter)) {
		if !strings.Contains(req.Body, "refused") {
			forward(w)
			return
		}
		waiting.Add(1)
		select {
		case <-edited:
		case <-t.Context().Done():
		}
		pdnstest.WriteRefusal(w, "not to my taste")
	})
	b.agent.Start(t)
	b.eventually(holds("all workers are busy", func() bool { return waiting.Load() >= 4 }))
	www := newSet(healthy, "www", "A", a("www", "192.0.2.1"))
	b.create(b.down, www)
	b.eventually(
		b.has(b.down, www),
		holds("the agent has seen the edit", func() bool { return len(www.Finalizers) > 0 }),
	)
	before := len(b.pdns.Writes())
	close(edited)
	b.eventually(b.readyIn(b.down, www))
	ahead := slices.IndexFunc(
		b.pdns.Writes()[before:],
		func(r pdnstest.Request) bool { return strings.Contains(r.Body, "www.") },
	)
	t.Logf("the edit waited behind %d writes", ahead)
	if ahead < 0 || ahead > 100 {
		t.Error("it must be among them, and behind 100 at most")
	}

	t.Log("An edit in one of the four waits for no search either.")
	beside := newSet(newZone(healthy.Namespace, "bad-0", ""), "beside", "A", a("www", "192.0.2.2"))
	b.eventually(b.says(b.down, bad[0], ready, "PDNSError", "in parts"))
	b.create(b.down, beside)
	b.eventually(b.readyIn(b.down, beside))
	b.now(b.says(b.down, bad[0], ready, "PDNSError", "in parts")) // so its search has not ended
}

func TestEachRefusalIsFoundOnceAndOutlastsARestart(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval = often
	b.pdns.Refuse("refused")
	zone := b.direct()
	const refused = 40
	mixed := manyTXT(zone, "mixed", refused, "n%d", "refused")
	mixed.Spec.Records = append(mixed.Spec.Records, entries(txt("n20-good", "fine"), txt("z", "fine"))...)
	b.agent.Reset()
	b.create(b.down, mixed)
	b.eventually(b.says(b.down, mixed, ready, "PDNSError",
		"40 of 42 names are not programmed; the first: n0: PowerDNS refused the record: not to my taste"))
	b.now(b.serves("n20-good.example.com", wire.TypeTXT, `"fine"`), b.serves("z.example.com", wire.TypeTXT, `"fine"`))
	sent, writes := b.patchesWith("refused"), b.agent.Writes().To("dnsrecordsets")
	if sent > refused+10 || len(writes) > 5 {
		t.Errorf("%d refused requests, and these writes:%s", sent, writes)
	}
	b.restsAfterARestart()
}

func TestStatusAlwaysFitsAndHasTheVerdict(t *testing.T) {
	b := newBed(t)
	zone, _ := b.start().served()
	const most = v1alpha1.MaxRecords
	long := manyTXT(zone, "long", most, "n%d", strings.Repeat("x", 500))
	invalid := manyTXT(zone, "invalid", most, "n%d.."+strings.Repeat("x", 240), "x")
	b.create(b.up, long, invalid)
	// Reading one of these is not cheap, so the zone tells when it is worth it.
	b.eventually(b.says(b.up, zone, programmed, "Programmed", "invalid is refused"))
	b.eventually(b.ready(long), b.says(b.up, invalid, ready, "InvalidRecord", "2500 of 2500 names are not programmed"))
	if listed := len(invalid.Status.RecordSets); listed < 100 || listed+int(invalid.Status.OmittedNames) != most {
		t.Errorf("%d invalid names are listed, and %d omitted", listed, invalid.Status.OmittedNames)
	}
	if long.Status.OmittedNames != most {
		t.Errorf("%d names are omitted beside the long values", long.Status.OmittedNames)
	}
}

func TestATenantHasALimitOfEntries(t *testing.T) {
	const tooMany = "TooManyEntries"
	b := newBed(t)
	b.replicator.options.MaxEntries, b.replicator.options.SweepInterval = 24, often
	b.agentOptions.Interval = often
	zone, _ := b.start().served()
	second := newZone(b.ns, "second", "example.org")
	b.create(b.up, second)
	b.eventually(b.ready(second))
	elsewhere, _ := b.namespace(b.up)
	neighbour := newZone(elsewhere, "zone", "example.net")
	// In the order of their age, to the second, and then of their names.
	fits, past := manyTXT(zone, "zz-1", 10, "n%d", "x"), manyTXT(second, "zz-2", 10, "n%d", "x")
	long := manyTXT(neighbour, "zz-long", 1, "n%d", strings.Repeat("x", 24*256))
	theirs := manyTXT(neighbour, "theirs", 20, "m%d", "x")
	b.create(b.up, fits)
	b.eventually(b.ready(fits))
	b.create(b.up, past, neighbour, theirs)
	b.eventually(b.ready(fits, neighbour, theirs), b.says(b.up, past, ready, tooMany, "limit of 24 entries"))
	b.create(b.up, long)
	b.eventually(b.says(b.up, long, ready, tooMany, ""))
	b.now(b.lacks(b.down, copyOf(b, past)))

	b.remove(b.up, fits)
	b.eventually(b.ready(past))

	t.Log("The agent has a limit of its own. What is served stays, as after an upgrade, and can be deleted.")
	b.agent.Stop(t)
	b.agentOptions.MaxEntries = 12
	b.edit(b.up, past, func() { past.Spec.Records[0].TXT.Content = "edited" })
	b.agent.Start(t)
	b.eventually(b.says(b.up, past, ready, tooMany, "limit of 12 entries"), b.says(b.up, theirs, ready, tooMany, ""))
	b.now(b.serves("n0.example.org", wire.TypeTXT, `"x"`), b.undeclared(b.up, second, 0))
	b.remove(b.up, past)
	b.eventually(b.lacks(b.up, past))
	b.now(b.serves("n0.example.org", wire.TypeTXT))
}

func TestAnOlderRecordSetCannotGrowPastTheCopiesOfYoungerOnes(t *testing.T) {
	b := newBed(t)
	b.replicator.options.MaxEntries, b.replicator.options.SweepInterval = 24, often
	zone, _ := b.start().served()
	older, younger := manyTXT(zone, "zz-1", 1, "n%d", "x"), manyTXT(zone, "zz-2", 15, "m%d", "x")
	for _, set := range []*v1alpha1.DNSRecordSet{older, younger} {
		b.create(b.up, set)
		b.eventually(b.ready(set))
	}
	b.edit(b.up, older, func() { older.Spec = manyTXT(zone, "zz-1", 15, "n%d", "x").Spec })
	b.eventually(b.says(b.up, older, ready, "TooManyEntries", ""))
	b.now(b.serves("n14.example.com", wire.TypeTXT), b.serves("m14.example.com", wire.TypeTXT, `"x"`))
	b.edit(b.up, younger, func() {
		younger.Spec.DNSZoneRef.Name, younger.Spec.Records = "missing", younger.Spec.Records[:1]
	})
	b.eventually(b.says(b.up, younger, ready, "DNSZonePending", ""))
	b.eventually(b.ready(older))
}
