package system_test

import (
	"errors"
	"flag"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settle/settle/settletest"
)

var (
	soakSeed   = flag.Uint64("soak.seed", 1, "the seed of the soak's edits and faults")
	soakRounds = flag.Int("soak.rounds", 1, "how often the soak lets faults begin and end")
)

const editsPerRound = 60

// TestSoak makes the same edits in two worlds, one of which has faults and two replicas of each
// controller. After each round the faults stop, and the two must come to rest in the same state.
func TestSoak(t *testing.T) {
	t.Parallel()
	t.Logf("to repeat this: make soak SEED=%d ROUNDS=%d", *soakSeed, *soakRounds)
	calm, stormy := installApart(t), installApart(t)
	calm.startPods(release, "--leader-elect=false")
	for range 2 {
		// So long that a leader outlasts the restart of an API server, since an exit would shed any leak.
		stormy.startPods(release, "--leader-election-lease-duration=30s")
	}
	calm.begin()
	stormy.begin()
	calmUnharmed, unharmed := calm.guardInUse(), stormy.guardInUse()
	s := newStorm(stormy, *soakSeed)
	expectAlike := func(after string) {
		t.Helper()
		var rest mark
		stormy.await(func() error { // a broken watch may still be backing off, and then brings more work
			rest = stormy.settle()
			if diff := cmp.Diff(calm.state(), stormy.state()); diff != "" {
				return fmt.Errorf("after %s the worlds differ (-calm +stormy):\n%s", after, diff)
			}
			return nil
		})
		must(t, errors.Join(stormy.listen(rest), calmUnharmed(), unharmed()))
	}
	before := map[string]usage{}
	for _, name := range controllers {
		stormy.await(func() (err error) {
			before[name], err = stormy.leader(name).usage()
			return err
		})
	}

	for round := range *soakRounds {
		s.rage()
		for i := range editsPerRound {
			calm.edit(i)
			// Nothing is killed or restored in the last half, or a leak would not show.
			s.editAmidFaults(i, round*editsPerRound+i < *soakRounds*editsPerRound/2)
		}
		s.cease()
		calm.settle()
		expectAlike(fmt.Sprint("round ", round+1))
		s.report(round + 1)
		if round < *soakRounds/2 {
			s.rollBack()
			expectAlike("a restore of etcd")
		}
	}

	for _, name := range controllers {
		var now usage
		stormy.await(func() (err error) {
			now, err = stormy.leader(name).usage()
			return errors.Join(err, now.isBackAt(before[name], name))
		})
		t.Logf("%s had %v, and has %v", name, before[name], now)
	}
	calm.expectNoForbidden()
	calm.expectNoRightsAtHome()

	s.rollBack()
	expectAlike("a restore of etcd")

	calm.offerUsedVersions()
	calm.stop(calm.pods)
	stormy.offerUsedVersions()
	s.restoreObjects()
	must(t, stormy.listen(stormy.settle()))
	for _, u := range stormy.users {
		must(t, u.harm())
	}
	if diff := cmp.Diff(withoutTraces(calm.state()), withoutTraces(stormy.state())); diff != "" {
		t.Errorf("after a restore of objects the worlds differ (-calm +stormy):\n%s", diff)
	}
	stormy.stop(stormy.pods)
}

func installApart(t *testing.T) *world {
	w := newWorld(t, *soakSeed, settletest.Start(t, clusterOptions), settletest.Start(t, settletest.Options{}))
	w.installApart()
	w.collectGarbage()
	return w
}

func (w *world) expectNoRightsAtHome() {
	for _, name := range []string{"cloud-profiles", "dns-replicator", "guards", "providers"} {
		if w.may(w.shared, name, "list", "namespaces", "") || w.may(w.shared, name, "get", "secrets", garden) {
			w.t.Errorf("%s manages another cluster, but has rights in its own", name)
		}
	}
}

// edit has the users take turns at a random edit.
func (w *world) edit(turn int) { pick(w, w.users[turn%len(w.users)].edits()...)() }

func (s *storm) editAmidFaults(turn int, mayKill bool) {
	edit := func() { s.edit(turn) }
	if mayKill && turn%3 == 0 {
		// The controller of the user whose turn it is. DNS has two.
		s.killDuring(controllers[[]int{0, 1 + turn/12%2, 3, 4}[turn%len(s.users)]], edit)
	} else {
		edit()
	}
	switch {
	case turn == editsPerRound/3:
		s.restart(s.shared)
	case turn == editsPerRound*2/3:
		s.restart(s.tenant)
	case turn%6 == 1:
		s.dropWatches(controllers[turn/6%len(controllers)])
	}
	s.pause()
}

func (s *storm) report(rounds int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.t.Logf("after %d edits: %d kills, %d restarts of an API server, %d broken watches, and %d of %d requests failed",
		rounds*editsPerRound, s.kills, s.reboots, s.brokenWatches, s.failures, s.requests)
	if s.kills == 0 || s.reboots == 0 || s.brokenWatches == 0 || s.failures == 0 {
		s.t.Fatal("a kind of fault never happened")
	}
}

// usage is what a process holds on to.
type usage struct{ goroutines, heap float64 }

func (u usage) String() string {
	return fmt.Sprintf("%.0f goroutines and %.1f MiB", u.goroutines, u.heap/(1<<20))
}

func (p *pod) usage() (usage, error) {
	for range 2 { // a sync.Pool survives one collection
		if _, err := p.get("pprof", "/debug/pprof/heap?gc=1"); err != nil {
			return usage{}, err
		}
	}
	s, err := p.scrape()
	return usage{s.sum("go_goroutines"), s.sum("go_memstats_heap_alloc_bytes")}, err
}

// isBackAt allows for a few idle connections, and for buffers that have grown.
func (u usage) isBackAt(level usage, name string) error {
	if u.goroutines > level.goroutines+5 || u.heap > 1.25*level.heap {
		return fmt.Errorf("%s had %v, but has %v", name, level, u)
	}
	return nil
}
