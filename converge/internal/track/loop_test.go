package track_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/settle/settle/converge/internal/track"
)

const tick = 10 * time.Millisecond

// A fleet runs controllers beside other writers, on a clock that moves in ticks.
type fleet struct {
	*world
	reconcile func(p *fleetPass, name string)
	// answer is the other writer. It is told of each write of a pass.
	answer func(k *kind, o object)
	timers []timer
	edited map[string]bool

	// wrote holds the status that each controller last gave an object.
	wrote  map[writeID]string
	writes map[string][]time.Time
	slowed map[string]bool
}

type timer struct {
	at time.Time
	fn func()
}

func newFleet(seed uint64) *fleet {
	f := &fleet{
		world: newWorld(seed), answer: func(*kind, object) {},
		wrote: map[writeID]string{}, edited: map[string]bool{}, writes: map[string][]time.Time{}, slowed: map[string]bool{},
	}
	f.stormy = false
	f.tracker.Edited = func(key track.Key) bool { return f.edited[key.Name] }
	return f
}

func (f *fleet) elapsed() time.Duration { return f.now.Sub(time.Unix(0, 0)) }

// soon runs fn after about d.
func (f *fleet) soon(d time.Duration, fn func()) {
	f.timers = append(f.timers, timer{f.now.Add(d + time.Duration(f.Int64N(int64(d/20+tick)))), fn})
}

func (f *fleet) every(gap func() time.Duration, fn func()) {
	f.soon(gap(), func() {
		fn()
		f.every(gap, fn)
	})
}

// change is a write by somebody else.
func (f *fleet) change(k *kind, name, writer string, edit func(*object)) {
	o := k.server[name]
	o.name, o.writer = name, writer
	edit(&o)
	k.put(o)
}

func (f *fleet) runFor(d time.Duration) {
	for end := f.now.Add(d); f.now.Before(end); f.now = f.now.Add(tick) {
		timers := f.timers
		f.timers = nil
		for _, t := range timers {
			if t.at.After(f.now) {
				f.timers = append(f.timers, t)
			} else {
				t.fn()
			}
		}
		for _, k := range f.kinds() {
			for len(k.unseen) > 0 && f.IntN(4) > 0 {
				k.watchOne()
				k.routeOne()
			}
		}
		for _, name := range parentNames {
			if at, queued := f.queue[name]; queued && !at.After(f.now) {
				delete(f.queue, name)
				f.work(name)
			}
		}
	}
}

func (f *fleet) work(name string) {
	decision := f.tracker.Decide(keyOf(name))
	if decision.Run == nil {
		f.enqueue(name, decision.After)
		return
	}
	p := &fleetPass{fleet: f, run: decision.Run, name: name}
	p.get(f.parents, name)
	f.edited[name] = false
	f.reconcile(p, name)
	f.slowed[name] = f.slowed[name] || len(p.run.Pace.Loop) > 0
	f.enqueue(name, f.tracker.Finish(p.run, track.Outcome{Retry: p.conflict}))
}

func (f *fleet) writesIn(name string, minute int) (n int) {
	for _, at := range f.writes[name] {
		if int(at.Unix()/60) == minute {
			n++
		}
	}
	return n
}

type fleetPass struct {
	*fleet
	run      *track.Run
	name     string
	conflict bool
}

func (p *fleetPass) get(k *kind, name string) (o object) {
	p.run.Get(k, keyOf(name), func() track.Version { return k.Version(keyOf(name)) })
	o = k.cache[name]
	o.name = name
	return o
}

// set gives an object a status, unless it has it. Only others change its spec.
func (p *fleetPass) set(k *kind, name, status string) {
	o := p.get(k, name)
	if p.conflict || o.status == status {
		return
	}
	p.writes[p.name] = append(p.writes[p.name], p.now)
	p.conflict = k.server[name].revision != o.revision
	if p.conflict {
		p.run.Sent(track.Write{})
		return
	}
	ours, known := p.wrote[writeID{p.name, k, name}]
	p.run.Sent(track.Write{
		Source: k, Key: keyOf(name), Created: !o.exists(), Child: k == p.children, Undone: known && ours != o.status,
	})
	p.wrote[writeID{p.name, k, name}] = status
	o.status, o.writer = status, "controller"
	o = k.put(o)
	p.run.Changed()
	p.run.Wrote(k, k.describe(o))
	p.answer(k, o)
}

type writeID struct {
	by   string
	kind *kind
	name string
}

// answersChildren bumps each child that was written, in some steps, as the Deployment controller does.
func (f *fleet) answersChildren(latency time.Duration, steps int) {
	f.answer = func(k *kind, o object) {
		for step := range steps {
			if k == f.children {
				f.soon(latency+time.Duration(step)*3*tick, func() { f.change(k, o.name, "other", func(o *object) { o.spec++ }) })
			}
		}
	}
}

// only runs a function for the object "a" alone.
func only(fn func(*fleetPass)) func(*fleetPass, string) {
	return func(p *fleetPass, name string) {
		if name == "a" {
			fn(p)
		}
	}
}

func clockIn(children int, latency time.Duration, steps int) func(*fleet) {
	return func(f *fleet) {
		f.answersChildren(latency, steps)
		f.reconcile = only(func(p *fleetPass) {
			for n := range children {
				p.set(f.children, childName("a", n), f.now.String())
			}
			p.set(f.parents, "a", f.now.String())
		})
	}
}

// counterThrough copies a number out, and has somebody else add one and put it back.
func counterThrough(latency time.Duration) func(*fleet) {
	return func(f *fleet) {
		f.reconcile = only(func(p *fleetPass) { p.set(f.members, "out", strconv.Itoa(p.get(f.inputs, "in").spec)) })
		f.answer = func(*kind, object) {
			f.soon(latency, func() { f.change(f.inputs, "in", "other", func(o *object) { o.spec++ }) })
		}
	}
}

var loops = map[string]func(*fleet){
	"a clock in a child":                 clockIn(1, tick, 1),
	"a clock, answered in several steps": clockIn(1, tick, 3),
	"a clock, answered slowly":           clockIn(1, 3*time.Second, 1),
	"a clock in five children":           clockIn(5, tick, 1),
	"a counter through another object":   counterThrough(tick),
	"a counter, answered in a second":    counterThrough(time.Second),
	"a counter, answered slowly":         counterThrough(6 * time.Second),
	"three objects that patch one field": func(f *fleet) {
		f.reconcile = func(p *fleetPass, name string) { p.set(f.inputs, "shared", name) }
	},
	"two objects that count each other up": func(f *fleet) {
		f.reconcile = func(p *fleetPass, name string) {
			if other := map[string]string{"a": "b", "b": "a"}[name]; other != "" {
				n, _ := strconv.Atoi(p.get(f.parents, other).status)
				p.set(f.parents, name, strconv.Itoa(n+1))
			}
		}
	},
	"another process that writes our status": func(f *fleet) {
		f.reconcile = only(func(p *fleetPass) { p.set(f.parents, "a", "ours") })
		f.answer = func(k *kind, _ object) {
			f.soon(tick, func() { f.change(k, "a", "controller", func(o *object) { o.status = "theirs" }) })
		}
	},
	"a rival that edits ten children, one after another": func(f *fleet) {
		f.reconcile = only(func(p *fleetPass) {
			for n := range 10 {
				p.set(f.children, childName("a", n), "ours")
			}
		})
		f.answer = func(k *kind, o object) {
			f.soon(time.Duration(f.IntN(30))*tick, func() {
				f.change(k, o.name, "other", func(o *object) { o.status = "theirs" })
			})
		}
	},
	"a rival on a timer": func(f *fleet) {
		f.reconcile = only(func(p *fleetPass) { p.set(f.inputs, "shared", "ours") })
		f.every(fixed(4*time.Second), func() {
			f.change(f.inputs, "shared", "other", func(o *object) { o.status = "theirs" })
		})
	},
	"a new name in each pass": func(f *fleet) {
		f.answersChildren(tick, 1)
		f.reconcile = only(func(p *fleetPass) {
			p.run.List(f.children, track.Query{}, func() map[track.Key]track.Version {
				return f.children.Members(track.Query{})
			})
			p.set(f.children, f.now.String(), "new")
		})
	},
}

func fixed(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

// forSeeds runs a test on fewer schedules than the other property test, since each lasts minutes.
func forSeeds(t *testing.T, name string, test func(f *fleet) error) {
	t.Run(name, func(t *testing.T) {
		for seed := range max(*seeds/100, 1) {
			if err := test(newFleet(seed)); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	})
}

func TestALoopThroughAnotherWriterIsSlowedAndReported(t *testing.T) {
	for name, setUp := range loops {
		forSeeds(t, name, func(f *fleet) error {
			setUp(f)
			f.runFor(5 * time.Minute)
			for _, name := range parentNames {
				// Later a pass over ten children may fall into any minute.
				for minute, most := range []int{60, 6, 10, 10, 10} {
					if n := f.writesIn(name, minute); n > most {
						return fmt.Errorf("%s made %d writes in minute %d", name, n, minute+1)
					}
				}
			}
			if !f.slowed["a"] && !f.slowed["b"] && !f.slowed["c"] {
				return fmt.Errorf("no loop was reported after %d writes", len(f.writes["a"]))
			}
			return nil
		})
	}
}

// follows adds a real input to the fleet's controller, and returns how late a change of it was acted on, at worst.
func (f *fleet) follows(gap func() time.Duration) (worst *time.Duration) {
	var unseen []time.Time
	seen, worst, before := 0, new(time.Duration), f.reconcile
	f.every(gap, func() {
		f.change(f.inputs, "real", "person", func(o *object) { o.spec++ })
		unseen = append(unseen, f.now)
	})
	f.every(fixed(10*tick), func() {
		if len(unseen) > 0 {
			*worst = max(*worst, f.now.Sub(unseen[0]))
		}
	})
	f.reconcile = func(p *fleetPass, name string) {
		if name == "a" {
			value := p.get(f.inputs, "real").spec
			p.set(f.children, "copy", strconv.Itoa(value))
			if !p.conflict {
				seen, unseen = value, slices.Delete(unseen, 0, value-seen)
			}
		}
		before(p, name)
	}
	return worst
}

func TestRealWorkIsNeitherSlowedNorReported(t *testing.T) {
	for name, gap := range map[string]func(*fleet) time.Duration{
		"twice a second":      func(*fleet) time.Duration { return 500 * time.Millisecond },
		"all the time":        func(*fleet) time.Duration { return tick },
		"every two seconds":   func(*fleet) time.Duration { return 2 * time.Second },
		"every seven seconds": func(*fleet) time.Duration { return 7 * time.Second },
		"at random, often":    func(f *fleet) time.Duration { return time.Duration(f.ExpFloat64() * float64(time.Second/2)) },
		"at random, seldom":   func(f *fleet) time.Duration { return time.Duration(f.ExpFloat64() * float64(5*time.Second)) },
	} {
		forSeeds(t, name, func(f *fleet) error {
			f.answersChildren(tick, 2)
			f.reconcile = only(func(p *fleetPass) { p.set(f.parents, "a", strconv.Itoa(p.get(f.children, "copy").spec)) })
			worst := f.follows(func() time.Duration { return gap(f) })
			f.runFor(5 * time.Minute)
			if f.slowed["a"] || *worst > 5*time.Second {
				return fmt.Errorf("slowed: %t; a change waited for %v", f.slowed["a"], *worst)
			}
			return nil
		})
	}
}

func TestOneRepairAmidRealWorkIsNoLoop(t *testing.T) {
	for at := 10 * time.Second; at < time.Minute; at += 3 * time.Second {
		f := newFleet(0)
		f.answer = func(k *kind, o object) {
			if k == f.members {
				f.soon(3*tick, func() { f.change(k, o.name, "other", func(o *object) { o.spec++ }) })
			}
		}
		f.reconcile = only(func(p *fleetPass) { p.set(f.members, "default", "ours") })
		f.follows(fixed(7 * time.Second))
		f.soon(at, func() { f.change(f.members, "default", "person", func(o *object) { o.status = "theirs" }) })
		f.runFor(at + 20*time.Second)
		if f.slowed["a"] || f.members.server["default"].status != "ours" {
			t.Errorf("undone after %v: slowed: %t; it holds %q", at, f.slowed["a"], f.members.server["default"].status)
		}
	}
}

func TestARolloutThatWaitsForEachStepIsNoLoop(t *testing.T) {
	const steps = 100
	for name, exist := range map[string]bool{"of updates": true, "of creates": false} {
		forSeeds(t, name, func(f *fleet) error {
			for n := 0; exist && n < steps; n++ {
				f.children.put(object{name: childName("a", n)})
			}
			f.children.catchUp()
			f.answersChildren(300*time.Millisecond, 1)
			f.reconcile = only(func(p *fleetPass) {
				n := 0
				for n < steps && p.get(f.children, childName("a", n)).spec > 0 {
					n++
				}
				p.set(f.children, childName("a", min(n, steps-1)), "new")
				p.set(f.parents, "a", strconv.Itoa(n))
			})
			f.runFor(40 * time.Second)
			if f.slowed["a"] || f.parents.server["a"].status != strconv.Itoa(steps) {
				return fmt.Errorf("slowed: %t; %s steps are done", f.slowed["a"], f.parents.server["a"].status)
			}
			return nil
		})
	}
}

func TestASlowedObjectStillFollowsRealChanges(t *testing.T) {
	for name, setUp := range loops {
		forSeeds(t, name, func(f *fleet) error {
			setUp(f)
			start := 100 * time.Second
			worst := f.follows(func() time.Duration { return max(start-f.elapsed(), 500*time.Millisecond) })
			f.runFor(3 * time.Minute)
			if *worst > 5*time.Second {
				return fmt.Errorf("a change waited for %v", *worst)
			}
			return nil
		})
	}
}

func TestAnEditReachesASlowedObjectAtOnce(t *testing.T) {
	for name, setUp := range loops {
		forSeeds(t, name, func(f *fleet) error {
			setUp(f)
			f.runFor(time.Duration(f.IntN(120_000)) * time.Millisecond)
			f.change(f.parents, "a", "person", func(o *object) { o.spec = 7 })
			f.parents.catchUp()
			f.edited["a"] = true
			f.runFor(200 * time.Millisecond)
			if f.edited["a"] {
				return fmt.Errorf("the edit at %v has had no pass", f.elapsed())
			}
			return nil
		})
	}
}

func TestAnInputThatWasHeldIsFollowedOnceItChangesByItself(t *testing.T) {
	forSeeds(t, "twice a second", func(f *fleet) error {
		counterThrough(tick)(f)
		f.runFor(20 * time.Second)
		f.answer = func(*kind, object) {}
		f.every(fixed(500*time.Millisecond), func() { f.change(f.inputs, "in", "other", func(o *object) { o.spec++ }) })
		before := f.members.server["out"].status
		f.runFor(5 * time.Second)
		if !f.slowed["a"] || f.members.server["out"].status == before {
			return fmt.Errorf("slowed: %t; the output is still %s", f.slowed["a"], before)
		}
		return nil
	})
}

func TestARealChangeOfASlowedObjectIsTriedAgainAfterAFailure(t *testing.T) {
	forSeeds(t, "two failures", func(f *fleet) error {
		counterThrough(tick)(f)
		loop, failures := f.reconcile, 2
		f.reconcile = only(func(p *fleetPass) {
			value := p.get(f.inputs, "real").spec
			if value > 0 && failures > 0 {
				p.conflict, failures = true, failures-1
			}
			p.set(f.children, "copy", strconv.Itoa(value))
			loop(p, "a")
		})
		f.runFor(20 * time.Second)
		f.change(f.inputs, "real", "person", func(o *object) { o.spec = 1 })
		f.runFor(5 * time.Second)
		if !f.slowed["a"] || f.children.server["copy"].status != "1" {
			return fmt.Errorf("slowed: %t; the copy is %q", f.slowed["a"], f.children.server["copy"].status)
		}
		return nil
	})
}
