package track

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// MaxConfirmations bounds the passes that follow from our own writes alone.
	MaxConfirmations = 5
	// Resync is the longest that an object goes without a pass, before jitter.
	Resync = 10 * time.Minute
	// CacheTimeout is how long a pass waits for the cache to show the last one's
	// writes. After that it runs anyway: its writes are locked, so that is safe.
	CacheTimeout = 5 * time.Second

	// DefaultMaxBackoff is the longest wait before a failed pass is tried again.
	DefaultMaxBackoff = 5 * time.Minute

	// cachePoll covers writes whose events wake nobody, such as a change outside a projection.
	cachePoll  = 100 * time.Millisecond
	minBackoff = 100 * time.Millisecond
)

// A Tracker serves one controller. Calls for one key must not overlap, which
// a work queue guarantees; all else is safe for concurrent use.
type Tracker struct {
	// MaxBackoff caps the wait after a failure.
	MaxBackoff time.Duration
	// Edited reports whether somebody has edited or deleted an object since its last
	// pass. That is never a part of a loop.
	Edited func(Key) bool

	now    func() time.Time
	jitter func(time.Duration) time.Duration

	mu      sync.RWMutex
	records map[Key]*record
	objects objectReaders
	routes  routes
}

type record struct {
	key           Key
	last          *Run
	finished, due time.Time
	// earliest is the end of the minimum interval that the last pass asked for.
	earliest time.Time
	failures int
	limiter  limiter
}

// New returns a Tracker that reads the time from now and spreads resyncs with jitter.
func New(now func() time.Time, jitter func(time.Duration) time.Duration) *Tracker {
	return &Tracker{
		MaxBackoff: DefaultMaxBackoff, Edited: func(Key) bool { return false },
		now: now, jitter: jitter, records: map[Key]*record{}, objects: objectReaders{}, routes: routes{},
	}
}

// A Decision says what to do with a key that left the queue.
type Decision struct {
	// Run is the pass to run, or nil. It must end in Finish or Abandon.
	Run *Run
	// After is when to look again if there is nothing to run. An event replaces
	// a queued delay, so the delay is renewed at every dequeue.
	After time.Duration
}

// Decide says whether key needs a pass.
func (t *Tracker) Decide(key Key) Decision {
	rec, now := t.record(key), t.now()
	last := rec.last
	switch {
	case last == nil:
		return Decision{Run: t.newRun(rec, nil, Pace{})}
	case now.Before(rec.earliest):
		return Decision{After: rec.earliest.Sub(now)}
	case last.behind() && now.Sub(rec.finished) < CacheTimeout:
		return Decision{After: cachePoll}
	}
	due := !now.Before(rec.due) || last.inconsistentList || last.staleRead || last.outdated()
	confirm := !due && rec.failures == 0 && last.wrote && !last.Last()
	if due && rec.limiter.active(now) && t.Edited(key) {
		rec.limiter = limiter{}
	}
	pace, wait := rec.limiter.admit(last.view, due, confirm, now)
	switch {
	case wait > 0 && (due || confirm):
		return Decision{After: wait}
	case wait > 0:
		return Decision{After: min(wait, rec.due.Sub(now))}
	case confirm:
		return Decision{Run: t.newRun(rec, append(last.confirms, last.view), pace)}
	case due || pace.released:
		return Decision{Run: t.newRun(rec, nil, pace)}
	default:
		return Decision{After: rec.due.Sub(now)}
	}
}

func (t *Tracker) newRun(rec *record, confirms []view, pace Pace) *Run {
	return &Run{tracker: t, record: rec, view: newView(), confirms: confirms, Pace: pace}
}

// An Outcome is how a pass ended.
type Outcome struct {
	// Retry asks for another pass after a back-off.
	Retry bool
	// After, if positive, asks for another pass no later than this.
	After time.Duration
	// MinInterval is how long the next pass must wait, whatever changes.
	MinInterval time.Duration
}

// Finish stores what a run saw, and returns when to look at its key again.
func (t *Tracker) Finish(run *Run, outcome Outcome) time.Duration {
	rec := run.record
	t.mu.Lock()
	t.unregister(rec.last, run)
	rec.last = run
	t.mu.Unlock()

	after := t.jitter(Resync)
	if outcome.Retry {
		after = min(minBackoff<<min(rec.failures, 20), t.MaxBackoff)
		rec.failures++
	} else {
		rec.failures = 0
	}
	if outcome.After > 0 {
		after = min(after, outcome.After)
	}
	rec.finished = t.now()
	rec.due = rec.finished.Add(after)
	rec.earliest = rec.finished.Add(outcome.MinInterval)
	rec.limiter.count(run, outcome.Retry, rec.finished)
	run.writes = nil
	if run.wrote || run.staleRead || rec.limiter.slowed() {
		return min(after, cachePoll)
	}
	run.confirms = nil // the series is over
	return after
}

// Abandon ends a run and forgets its key, because the object is gone.
func (t *Tracker) Abandon(run *Run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unregister(run, nil)
	t.unregister(run.record.last, nil)
	delete(t.records, run.record.key)
}

// unregister drops the dependencies of run that next does not have. Either may
// be nil. The caller holds the lock.
func (t *Tracker) unregister(run, next *Run) {
	if run == nil {
		return
	}
	t.routes.remove(run.routes)
	for at := range run.objects {
		if !next.read(at) {
			t.objects.remove(at, run.record)
		}
	}
}

// Readers returns the keys whose passes read any of the given states of an
// object. Give it both sides of an update, or a List misses a member that leaves.
// A key may be returned more than once.
func (t *Tracker) Readers(source Source, states ...Object) []Key {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var keys []Key
	for _, obj := range states {
		keys = t.routes.readers(source, obj, t.objects.readers(ref{source, obj.Key}, keys))
	}
	return keys
}

// Keys returns every key that has had a pass or is having its first.
func (t *Tracker) Keys() []Key {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Keys(t.records))
}

func (t *Tracker) record(key Key) *record {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.records[key] == nil {
		t.records[key] = &record{key: key}
	}
	return t.records[key]
}
