package track_test

import (
	"slices"
	"testing"
	"time"

	"github.com/settle/settle/converge/internal/track"
)

var key = keyOf("a")

func mustRun(t *testing.T, w *world) track.Decision {
	t.Helper()
	decision := w.tracker.Decide(key)
	if decision.Run == nil {
		t.Fatalf("want a pass, got a delay of %v", decision.After)
	}
	return decision
}

func mustSkip(t *testing.T, w *world) time.Duration {
	t.Helper()
	decision := w.tracker.Decide(key)
	if decision.Run != nil {
		t.Fatal("want no pass")
	}
	return decision.After
}

func TestWritesAloneCauseFiveConfirmingPasses(t *testing.T) {
	w := newWorld(0)
	for confirmations := range 6 {
		decision := mustRun(t, w)
		if decision.Run.Last() != (confirmations == 5) {
			t.Fatalf("after %d confirmations, Last is %t", confirmations, decision.Run.Last())
		}
		decision.Run.Changed()
		if after := w.tracker.Finish(decision.Run, track.Outcome{}); after > time.Second {
			t.Fatalf("a write need not cause an event, but the next look is after %v", after)
		}
	}
	mustSkip(t, w)
}

func TestBackOffSurvivesEventsAndTheFailedPassesOwnWrites(t *testing.T) {
	w := newWorld(0)
	fail := func() time.Duration {
		run := mustRun(t, w).Run
		run.Changed()
		w.tracker.Finish(run, track.Outcome{Retry: true})
		delay := mustSkip(t, w)
		w.now = w.now.Add(delay)
		return delay
	}
	for want, n := 100*time.Millisecond, 0; n < 80; want, n = min(2*want, 5*time.Minute), n+1 {
		if got := fail(); got != want {
			t.Fatalf("failure %d: want a delay of %v, got %v", n, want, got)
		}
	}
	w.now = w.now.Add(w.tracker.Finish(mustRun(t, w).Run, track.Outcome{}))
	if got := fail(); got != 100*time.Millisecond {
		t.Fatalf("a success should reset the back-off, got %v", got)
	}
}

func TestAPassWaitsForItsOwnWritesButNotForEver(t *testing.T) {
	for name, write := range map[string]func(*pass, object) error{
		"an update": func(p *pass, o object) error { return p.put(p.parents, &o) },
		"a delete":  func(p *pass, o object) error { return p.remove(p.parents, o) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(0)
			w.stormy = false
			w.parents.relist()
			p := &pass{world: w, run: mustRun(t, w).Run, wrote: map[*kind]int{}}
			stale := p.get(w.parents, "a")
			if err := write(p, stale); err != nil {
				t.Fatal(err)
			}
			w.tracker.Finish(p.run, track.Outcome{})
			w.parents.cache["a"], w.parents.routed = stale, 0

			w.now = w.now.Add(track.CacheTimeout - 1)
			mustSkip(t, w)
			w.now = w.now.Add(1)
			mustRun(t, w)
		})
	}
}

func TestEventsReachOnlyCurrentReaders(t *testing.T) {
	w := newWorld(0)
	w.stormy = false
	expect := func(o object, want ...track.Key) {
		t.Helper()
		if got := w.tracker.Readers(w.inputs, w.inputs.describe(o)); !slices.Equal(got, want) {
			t.Fatalf("%+v: want the readers %v, got %v", o, want, got)
		}
	}
	p := &pass{world: w, run: mustRun(t, w).Run}
	p.get(w.inputs, "0")
	expect(object{name: "0"}, key) // already while the pass runs
	expect(object{name: "1"})
	w.now = w.now.Add(w.tracker.Finish(p.run, track.Outcome{}))

	p = &pass{world: w, run: mustRun(t, w).Run}
	p.list(w.inputs, "c")
	w.now = w.now.Add(w.tracker.Finish(p.run, track.Outcome{}))
	expect(object{name: "0", group: "b"})
	expect(object{name: "1", group: "c"}, key)

	w.tracker.Abandon(mustRun(t, w).Run)
	expect(object{name: "1", group: "c"})
}

func TestTheReadersOfOneObjectComeAndGoInAnyOrder(t *testing.T) {
	w := newWorld(0)
	w.stormy = false
	reading := map[string]bool{}
	for range 200 {
		name := string(rune('a' + w.IntN(4)))
		p := &pass{world: w, run: w.tracker.Decide(keyOf(name)).Run}
		reading[name] = w.IntN(2) == 0
		if reading[name] {
			p.get(w.inputs, "0")
		}
		if w.IntN(4) == 0 {
			w.tracker.Abandon(p.run)
			reading[name] = false
		} else {
			w.now = w.now.Add(w.tracker.Finish(p.run, track.Outcome{}) + track.Resync)
		}
		readers := w.tracker.Readers(w.inputs, w.inputs.describe(object{name: "0"}))
		for name, want := range reading {
			if slices.Contains(readers, keyOf(name)) != want {
				t.Fatalf("want the readers %v, got %v", reading, readers)
			}
		}
	}
}

func TestAnInputThatChangesDuringTheLastConfirmationStartsANewSeries(t *testing.T) {
	for name, change := range map[string]func(*world){
		"an object": func(w *world) { w.inputs.store(w.inputs.put(object{name: "0"})) },
		"a list":    func(w *world) { w.members.store(w.members.put(object{name: "0", group: "a"})) },
		"a signal":  func(w *world) { w.feed.revision++ },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(0)
			w.stormy = false
			for n := range 11 {
				p := &pass{world: w, run: mustRun(t, w).Run}
				if n == 5 {
					change(w)
				}
				p.get(w.inputs, "0")
				p.list(w.members, "a")
				p.run.Follow(&w.feed)
				p.run.Changed()
				w.tracker.Finish(p.run, track.Outcome{})
			}
			mustSkip(t, w)
		})
	}
}

func TestAPassThatGotTwoAnswersToOneListRunsAgain(t *testing.T) {
	w := newWorld(0)
	w.stormy = false
	p := &pass{world: w, run: mustRun(t, w).Run}
	p.list(w.members, "a")
	w.members.store(object{name: "0", uid: 1, group: "a"})
	p.list(w.members, "a")
	w.members.store(object{name: "0"})
	w.tracker.Finish(p.run, track.Outcome{})
	mustRun(t, w)
}
