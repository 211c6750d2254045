package dns_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	wire "github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/settletest"
)

// lifeOfAZone creates, changes and deletes a zone, calling meddle all the while.
// Whatever a status or a deletion promises must be true of DNS at once.
func lifeOfAZone(b *bed, meddle func()) {
	await := func(checks ...func() error) {
		b.Helper()
		b.eventually(func() error { meddle(); return all(checks...)() })
	}
	zone := newZone(b.ns, "zone", "example.com")
	www := newSet(zone, "www", "A", a("www", "192.0.2.1"))
	b.create(b.up, zone, www)
	await(b.ready(zone, www), b.counts(zone, 4))
	b.now(b.serves("www.example.com", wire.TypeA, "192.0.2.1"))

	b.edit(b.up, www, func() {
		www.Spec.RecordType, www.Spec.Records = "CNAME", entries(`{name: www, cname: {content: example.org}}`)
	})
	await(b.ready(www))
	b.now(b.serves("www.example.com", wire.TypeCNAME, "example.org."))

	b.remove(b.up, www)
	await(b.lacks(b.up, www))
	b.now(b.serves("www.example.com", wire.TypeCNAME), b.lacks(b.down, copyOf(b, www)))

	b.remove(b.up, zone)
	await(b.lacks(b.up, zone))
	b.now(b.serves("example.com", wire.TypeSOA), b.lacks(b.down, copyOf(b, zone), claimOn("example.com")))
	await(b.lacks(b.down, copyOf(b, newSet(zone, "zone-soa", "")), copyOf(b, newSet(zone, "zone-ns", ""))))
}

// killer lets a process make one write, whose answer is lost, and then restarts it.
type killer struct {
	process   *settletest.Manager
	recorders []*settletest.Recorder
	cuts      []<-chan struct{}
	dead      atomic.Bool
	kills     int
}

func (k *killer) arm(t *testing.T) {
	k.dead.Store(false)
	k.cuts = nil
	for _, r := range k.recorders {
		r.Heal()
		k.cuts = append(k.cuts, r.CutAfter(1))
	}
	k.process.Start(t)
}

func (k *killer) restartIfDead(t *testing.T) {
	for _, cut := range k.cuts {
		select {
		case <-cut:
			k.dead.Store(true)
		default:
		}
	}
	if k.dead.Load() {
		k.process.Stop(t)
		k.kills++
		k.arm(t)
	}
}

func TestReplicatorIsKilledAfterEveryWrite(t *testing.T) {
	b := newBed(t)
	b.agent.Start(t)
	k := &killer{
		process: b.replicator.Manager, recorders: []*settletest.Recorder{b.replicator.Recorder, b.replicator.shared},
	}
	k.arm(t)
	lifeOfAZone(b, func() { k.restartIfDead(t) })
	t.Logf("killed %d times", k.kills)
	if k.kills < 8 {
		t.Error("too few kills to prove anything")
	}
}

func TestAgentIsKilledAfterEveryWrite(t *testing.T) { onEachBackend(t, killAgentAfterEveryWrite) }

func killAgentAfterEveryWrite(b *bed) {
	t := b.T
	b.replicator.Start(t)
	k := &killer{process: b.agent, recorders: []*settletest.Recorder{b.agent.Recorder}}
	b.pdns.Intercept(func(w http.ResponseWriter, req pdnstest.Request, forward func(http.ResponseWriter)) {
		switch {
		case k.dead.Load():
		case req.Method == http.MethodGet:
			forward(w)
			return
		default:
			forward(httptest.NewRecorder())
			k.dead.Store(true)
		}
		panic(http.ErrAbortHandler)
	})
	k.arm(t)
	lifeOfAZone(b, func() { k.restartIfDead(t) })
	t.Logf("killed %d times", k.kills)
	if k.kills < 8 {
		t.Error("too few kills to prove anything")
	}
}

func TestDeletionWaitsForAnAgentThatDiedRightAfterServing(t *testing.T) {
	b := newBed(t)
	zone, _ := b.start().served()
	b.agent.Fail(settletest.Request.IsWrite, http.StatusServiceUnavailable)
	brief := newSet(zone, "brief", "A", a("brief", "192.0.2.2"))
	b.create(b.up, brief)
	b.eventually(b.serves("brief.example.com", wire.TypeA, "192.0.2.2"))
	b.agent.Stop(t)

	b.remove(b.up, brief)
	replica := copyOf(b, brief)
	b.eventually(b.has(b.down, replica), holds("the copy is being deleted", func() bool {
		return replica.DeletionTimestamp != nil
	}))
	b.now(b.has(b.up, brief))
	b.agent.Heal()
	b.agent.Start(t)
	b.eventually(b.lacks(b.up, brief))
	b.now(b.serves("brief.example.com", wire.TypeA))
}

func TestPowerDNSGoesAway(t *testing.T) {
	b := newBed(t)
	zone, www := b.start().served()
	kept, added := newSet(zone, "kept", "A", a("kept", "192.0.2.2")), newSet(zone, "added", "A", a("added", "192.0.2.3"))
	doomed := newZone(b.ns, "doomed", "example.org")
	b.create(b.up, kept, doomed)
	b.eventually(b.ready(kept, doomed))

	b.pdns.Stop()
	b.create(b.up, added)
	b.remove(b.up, www, doomed)
	b.eventually(b.says(b.up, added, ready, "PDNSError", ""), b.says(b.up, zone, programmed, "PDNSError", ""),
		b.says(b.down, copyOf(b, www), ready, "PDNSError", "cannot be removed"),
		b.says(b.down, copyOf(b, doomed), ready, "PDNSError", ""))
	b.now(b.has(b.up, www), b.has(b.up, doomed), b.has(b.down, claimOn("example.org")), b.ready(kept))

	b.pdns.Resume(t)
	b.eventually(b.ready(zone, added), b.lacks(b.up, www, doomed))
	b.now(b.serves("www.example.com", wire.TypeA), b.serves("example.org", wire.TypeSOA),
		b.serves("added.example.com", wire.TypeA, "192.0.2.3"), b.serves("kept.example.com", wire.TypeA, "192.0.2.2"))
}

func TestAClusterGoesAway(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval, b.replicator.options.SweepInterval = often, often
	zone, www := b.start().served()
	doomed, added := newSet(zone, "doomed", "A", a("doomed", "192.0.2.2")),
		newSet(zone, "added", "A", a("added", "192.0.2.3"))
	b.create(b.up, doomed)
	b.eventually(b.ready(doomed))
	b.watchAnswers("www.example.com")

	t.Log("The shared cluster's API server dies, and the replicator restarts meanwhile.")
	b.down.StopAPIServer()
	b.create(b.up, added)
	b.remove(b.up, doomed)
	b.replicator.Restart(t)
	b.eventually(b.has(b.up, doomed), holds("the deletion reports the outage", func() bool {
		return meta.IsStatusConditionFalse(doomed.Status.Conditions, ready)
	}))
	b.down.RestartAPIServer(t)
	b.eventually(b.ready(zone, www, added), b.lacks(b.up, doomed))
	b.now(b.serves("doomed.example.com", wire.TypeA), b.serves("added.example.com", wire.TypeA, "192.0.2.3"))

	t.Log("The tenant's cluster is cut off, and sweeps fail without deleting.")
	b.reset()
	b.replicator.CutAfter(0)
	b.edit(b.up, added, func() { added.Spec.Records = entries(a("added", "192.0.2.4")) })
	b.eventually(holds("sweeps have failed", func() bool { return len(b.replicator.Reads().To("namespaces")) > 5 }))
	if writes := b.replicator.shared.Writes(); len(writes) > 0 {
		t.Errorf("wrote while blind:%s", writes)
	}
	b.replicator.Heal()
	b.eventually(b.ready(zone, www, added), b.serves("added.example.com", wire.TypeA, "192.0.2.4"))
}

func TestFinalizerOutlastsAStaleCache(t *testing.T) {
	b := newBed(t)
	zone, _ := b.start().served()
	release := b.replicator.shared.HoldWatches("dnsrecordsets")
	brief := newSet(zone, "brief", "A", a("brief", "192.0.2.2"))
	b.create(b.up, brief)
	b.eventually(b.serves("brief.example.com", wire.TypeA, "192.0.2.2"))

	b.replicator.shared.Reset()
	b.remove(b.up, brief)
	b.eventually(holds("the replicator has looked past its cache", func() bool {
		return len(b.replicator.shared.Reads().To("dnsrecordsets")) > 1
	}))
	b.now(b.has(b.up, brief))
	release()
	b.eventually(b.lacks(b.up, brief))
	b.now(b.serves("brief.example.com", wire.TypeA))
}

func TestSweep(t *testing.T) {
	b := newBed(t)
	zone, www := b.start().served()
	orphanZone := newZone(b.ns, "orphan", "example.org")
	first, second := newSet(zone, "first", "A", a("first", "192.0.2.2")), newSet(zone, "second", "A",
		a("second", "192.0.2.3"))
	b.create(b.up, orphanZone, first, second)
	b.eventually(b.ready(orphanZone, first, second))
	b.replicator.Stop(t)
	b.must(errors.Join(forceDelete(t.Context(), b.up, first), forceDelete(t.Context(), b.up, orphanZone)))

	t.Log("Neither another cluster nor an empty one under our name sweeps anything, or gets our domain.")
	for _, name := range []string{"other", "single"} {
		stranger := b.newTenant(b.down)
		stranger.options.ClusterName, stranger.options.SweepInterval = name, often
		stranger.Start(t)
		b.sweeps(stranger)
		if reported := strings.Contains(stranger.Logs(), "UID mismatch"); reported != (name == "single") {
			t.Errorf("cluster %s: reported a mismatch: %t", name, reported)
		}
		if name == "single" {
			b.down.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+b.ns+"}}")
			twin := newZone(b.ns, "zone", "example.com")
			b.create(b.down, twin)
			b.eventually(b.says(b.down, twin, accepted, "DNSZoneInUse", `also named "single"`))
			b.remove(b.down, twin)
			b.eventually(b.lacks(b.down, twin))
		}
		stranger.Stop(t)
		deletes := stranger.shared.Writes().Where(func(r settletest.Request) bool { return r.Verb == "delete" })
		if len(deletes) > 0 {
			t.Fatalf("cluster %s deleted:%s", name, deletes)
		}
	}

	t.Log("A list that fails deletes nothing. With no timer, the sweep at start-up then does.")
	b.reset()
	isSweep := func(r settletest.Request) bool {
		return r.Resource == "dnsrecordsets" && strings.Contains(r.URL, "limit=500")
	}
	heal := b.replicator.Fail(isSweep, http.StatusNotFound)
	b.replicator.Start(t)
	b.eventually(holds("a sweep has failed", func() bool { return strings.Contains(b.replicator.Logs(), "Cannot sweep") }))
	b.now(b.serves("first.example.com", wire.TypeA, "192.0.2.2"), b.has(b.down, claimOn("example.org")))
	heal()
	b.eventually(b.lacks(b.down, copyOf(b, first), copyOf(b, orphanZone), claimOn("example.org")))
	b.now(b.serves("first.example.com", wire.TypeA), b.serves("example.org", wire.TypeSOA))

	t.Log("The timer finds a copy that appears later.")
	b.replicator.options.SweepInterval = often
	b.replicator.Restart(t)
	b.settle()
	model := copyOf(b, second)
	b.now(b.has(b.down, model))
	late := newSet(zone, "late", "A", a("late", "192.0.2.4"))
	late.Namespace, late.Annotations = b.copies, model.Annotations
	b.create(b.down, late)
	b.eventually(b.lacks(b.down, late))
	b.now(b.ready(www, second), b.serves("www.example.com", wire.TypeA, "192.0.2.1"),
		b.serves("second.example.com", wire.TypeA, "192.0.2.3"))
}
