package track_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/settle/settle/converge/internal/track"
)

var seeds = flag.Uint64("seeds", 300, "random schedules for each style of controller")

// Whatever the order of events, a controller reaches its goal without the help of
// a resync, and then does nothing.
func TestEveryScheduleConvergesAndFallsSilent(t *testing.T) {
	for _, style := range []style{plain, stepwise, unstable} {
		t.Run(string(style), func(t *testing.T) {
			for seed := range *seeds {
				s := &schedule{world: newWorld(seed), style: style, last: map[string]finished{}}
				s.failf = func(format string, args ...any) { t.Fatalf("seed %d: %s", seed, fmt.Sprintf(format, args...)) }
				for _, steps := range []int{s.IntN(100), 3, 3, 3, 3} { // a later event can hide a lost one
					s.storm(steps)
					s.calm()
					s.checkGoal()
				}
				s.checkSilence()
			}
		})
	}
}

// A schedule drives one controller through one world.
type schedule struct {
	*world
	style          style
	failf          func(format string, args ...any)
	last           map[string]finished
	passes, writes int
}

type finished struct {
	*pass
	at       time.Time
	unstable bool
}

func (s *schedule) storm(steps int) {
	s.stormy = true
	s.meddle(s.parents)
	s.parents.catchUp()
	for range steps {
		s.step()
	}
	s.stormy = false
}

func (s *schedule) calm() {
	for steps := 0; !s.idle(); steps++ {
		if steps == 10000 {
			s.failf("still busy after %d passes", s.passes)
		}
		s.step()
	}
}

// step moves the world, and then the worker or the clock. A long step of the
// clock makes a cache lag by more than a pass will wait.
func (s *schedule) step() {
	s.stir()
	if name, ok := s.dequeue(); ok {
		s.work(name)
	} else {
		s.now = s.now.Add(pick(s.world, time.Millisecond, 50*time.Millisecond, 200*time.Millisecond, time.Second,
			6*time.Second))
	}
}

func (s *schedule) work(name string) {
	decision := s.tracker.Decide(keyOf(name))
	if decision.Run == nil {
		if decision.After <= 0 {
			s.failf("%s was skipped and not queued again", name)
		}
		s.enqueue(name, decision.After)
		return
	}
	s.checkOwnWritesAreCached(name)
	p := &pass{world: s.world, run: decision.Run, wrote: map[*kind]int{}}
	parent := p.get(s.parents, name)
	if !parent.exists() {
		s.tracker.Abandon(decision.Run)
		delete(s.last, name)
		return
	}
	err := p.reconcile(s.style, parent)
	s.enqueue(name, s.tracker.Finish(decision.Run, track.Outcome{Retry: err != nil, After: p.after}))

	s.passes, s.writes = s.passes+1, s.writes+p.writes
	s.last[name] = finished{p, s.now, decision.Run.Last() && p.writes > 0}
	if s.last[name].unstable && s.style != unstable {
		s.failf("%s was taken for unstable", name)
	}
}

func (s *schedule) checkOwnWritesAreCached(name string) {
	last, ok := s.last[name]
	if !ok || s.now.Sub(last.at) >= track.CacheTimeout {
		return
	}
	for k, revision := range last.wrote {
		if k.position < revision {
			s.failf("%s runs on a cache at %d, behind its own write at %d", name, k.position, revision)
		}
	}
}

func (s *schedule) checkGoal() {
	for name, parent := range s.parents.server {
		// A timer that was lost would leave the deadline ahead of the clock.
		want := goal(parent, s.inputs.server[parent.input()], inGroup(s.members.server, parent.members()), s.feed.revision,
			s.now.Add(never))
		children := inGroup(s.children.server, name)
		switch {
		case !parent.finalizer || parent.status != want:
			s.failf("%s is %+v, want the status %q and a finalizer", name, parent, want)
		case len(children) != 1 || children[0].name != childName(name, parent.spec%2) || children[0].status != want:
			s.failf("%s has the children %+v, want one with the status %q", name, children, want)
		case s.style == unstable && !s.last[name].unstable:
			s.failf("%s stopped without being found unstable", name)
		}
	}
}

func (s *schedule) checkSilence() {
	s.passes, s.writes = 0, 0
	for _, name := range parentNames {
		s.enqueue(name, 0)
	}
	for _, k := range s.kinds() {
		for _, name := range slices.Sorted(maps.Keys(k.server)) {
			o := k.server[name]
			if k.projected {
				o.noise++
				k.put(o)
			}
		}
	}
	s.calm()
	if s.passes > 0 {
		s.failf("%d passes although nothing changed", s.passes)
	}
	if got, want := len(s.tracker.Keys()), len(s.parents.server); got != want {
		s.failf("the tracker remembers %d keys for %d objects", got, want)
	}

	s.now = s.now.Add(never)
	s.calm()
	if s.style != unstable && (s.passes != len(s.parents.server) || s.writes > 0) {
		s.failf("a resync of %d objects took %d passes and %d writes", len(s.parents.server), s.passes, s.writes)
	}
}
