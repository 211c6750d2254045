package track

import (
	"maps"
	"slices"
	"time"
)

// A loop through another writer looks like real work: each pass meets a changed
// input. The two differ in that a loop's input waits for us. So the limiter counts
// passes that write the same objects again, and after too many it probes: it delays
// each pass a little, and watches whether the inputs go on changing meanwhile.
// An input that falls silent each time, and changes after each write, is held.
const (
	// ProbeDelay is how long a probe delays a pass.
	ProbeDelay = 2 * time.Second
	// LoopInterval is the time between the passes of a loop. It doubles if they write many objects.
	LoopInterval = time.Minute

	// streakGap is the time without a write that ends a streak.
	streakGap = 90 * time.Second
	// maxCauses bounds the inputs that a streak follows.
	maxCauses = 256
)

// Pace is what the limiter tells a pass.
type Pace struct {
	// Repeating is set if an earlier pass wrote a moment ago. [Write.Undone] matters only then.
	Repeating bool
	// Streak is set if two or more did.
	Streak bool
	// Loop holds the inputs that answer our writes, while passes are slowed for that.
	Loop []Cause
	// released is set for the pass that ends a wait.
	released bool
}

// A limiter keeps one object's passes from looping through other writers.
type limiter struct {
	lastWrite time.Time
	// streak is nil until the second writing pass, which most objects never have.
	*streak
}

// A streak is a series of writing passes.
type streak struct {
	history
	causes map[Cause]*causeState
	// otherWriters are the writers that keep undoing a write. Their changes to the other objects that we
	// write count alike.
	otherWriters map[string]bool
	// changed are the causes of the pass that is about to run, or is running.
	changed []*causeState
	// writingConfirmations counts the confirming passes that wrote, since the work last proved real.
	writingConfirmations int
	// probing is set once there were too many rounds. probeEnd is the end of the current delay, if any.
	probing  bool
	probeEnd time.Time
	// A slowed object waits from heldSince until release. Both are zero for any other.
	heldSince, release time.Time
	// quietWaits counts the waits in a row in which nobody answered, or that began with nothing to write.
	quietWaits   int
	wroteNothing bool
	// retries is how many more passes may follow a failed one without waiting for a release.
	retries int
}

func (l *limiter) slowed() bool { return l.streak != nil && !l.release.IsZero() }

// active reports whether another write would continue a streak.
func (l *limiter) active(now time.Time) bool { return l.slowed() || now.Sub(l.lastWrite) < streakGap }

// admit says how long a pass must wait. due is set if an input has changed or a timer has
// run out, and confirm if the last pass wrote. Without either, wait is the time until a release.
func (l *limiter) admit(last view, due, confirm bool, now time.Time) (pace Pace, wait time.Duration) {
	if !l.active(now) {
		l.streak = nil
	}
	if l.streak == nil {
		return Pace{Repeating: l.active(now)}, 0
	}
	l.changed = nil
	if due {
		l.observe(last.changes(), now)
	}
	switch {
	case l.slowed() && !now.Before(l.release):
		return l.endWait(now), 0
	case l.probing && slices.ContainsFunc(l.changed, func(c *causeState) bool { return c.independent }):
		l.startOver(now)
	case !l.probeEnd.IsZero():
		wait = l.probeEnd.Sub(now)
	case l.retries > 0:
	case l.slowed() && (l.probing || !confirm) && !l.hasFreeCause():
		wait = l.release.Sub(now)
	case l.probing && len(l.changed) > 0:
		l.probeEnd, wait = now.Add(ProbeDelay), ProbeDelay
	case l.probing && confirm && l.writingConfirmations >= MaxConfirmations:
		// A write now would be taken for the cause of an answer that is still to come.
		wait = l.lastWrite.Add(l.longestLatency()).Sub(now)
	}
	return Pace{Repeating: true, Streak: true, Loop: l.held()}, max(wait, 0)
}

// observe notes the inputs that differ from what the last pass saw, and holds those of a loop.
func (l *limiter) observe(changes []change, now time.Time) {
	if len(l.causes) > maxCauses {
		maps.DeleteFunc(l.causes, func(_ Cause, c *causeState) bool { return !c.held && c.answers == 0 })
	}
	latest := map[Cause]change{}
	for _, c := range changes[:min(len(changes), maxCauses)] {
		if cause := l.causeOf(c); c.state > latest[cause].state {
			latest[cause] = c
		}
	}
	for cause, change := range latest {
		if cause.Writer != "" && l.written[change.ref].contested() {
			l.otherWriters[cause.Writer] = true
		}
	}
	for cause, change := range latest {
		if l.causes[cause] == nil {
			l.causes[cause] = &causeState{}
		}
		c := l.causes[cause]
		written, ours := l.written[change.ref]
		c.undoes = written.contested() || ours && l.otherWriters[cause.Writer] || l.circular && !c.lastChange.IsZero()
		c.see(change, l, now)
		l.changed = append(l.changed, c)
	}
	switch {
	case l.probing && l.foundLoop(now):
		for _, c := range l.causes {
			c.held = c.held || c.answers > 0 || c.showsLoop()
		}
		l.quietWaits, l.wroteNothing = 0, false
		if !l.slowed() {
			// One more pass runs, and reports what it writes.
			l.hold(now)
			l.probeEnd, l.release = now.Add(ProbeDelay), l.release.Add(ProbeDelay)
		}
	case l.slowed() && len(l.held()) == 0:
		l.heldSince, l.release = time.Time{}, time.Time{}
	}
}

func (s *streak) hasFreeCause() bool {
	return slices.ContainsFunc(s.changed, func(c *causeState) bool { return !c.held })
}

// countRetries keeps a failure from making a real change, or the report of a loop, wait for a release.
func (l *limiter) countRetries(failed bool) {
	switch {
	case !failed || !l.slowed():
		l.retries = 0
	case l.retries > 0:
		l.retries--
	case l.hasFreeCause():
		l.retries = 3
	case !l.probeEnd.IsZero():
		l.retries = 1
	}
}

func (s *streak) hold(from time.Time) {
	s.heldSince, s.release = from, from.Add(LoopInterval)
	if max(s.passWrites, s.objects) > 3 {
		s.release = s.release.Add(LoopInterval)
	}
}

// endWait lets a slowed object have its pass. A loop is over after two quiet
// waits, not one, since the other writer may be waiting too.
func (l *limiter) endWait(now time.Time) Pace {
	answered := false
	for _, c := range l.causes {
		answered = answered || c.held && c.lastChange.After(l.heldSince)
		c.unprompted = 0
	}
	l.quietWaits++
	if answered && !l.wroteNothing {
		l.quietWaits = 0
	}
	if l.quietWaits == 2 {
		*l = limiter{}
		return Pace{released: true}
	}
	l.hold(now)
	return Pace{Repeating: true, Streak: true, Loop: l.held(), released: true}
}

func (s *streak) held() (held []Cause) {
	for cause, c := range s.causes {
		if c.held {
			cause.Key = c.last.key
			held = append(held, cause)
		}
	}
	return held
}

func (s *streak) longestLatency() (longest time.Duration) {
	for _, c := range s.causes {
		longest = max(longest, c.latency())
	}
	return longest
}

// startOver ends the probes, because the work is real. What is held stays so.
func (s *streak) startOver(now time.Time) {
	s.probing, s.probeEnd = false, time.Time{}
	s.since, s.rounds, s.writingConfirmations, s.circular = now, nil, 0, false
	for _, c := range s.causes {
		c.answers, c.probed = 0, time.Time{}
	}
}

// count takes note of a pass that has ended.
func (l *limiter) count(run *Run, failed bool, now time.Time) {
	wrote := len(run.writes) > 0
	if l.streak == nil && wrote && l.active(now) {
		l.streak = &streak{history: newHistory(l.lastWrite), causes: map[Cause]*causeState{}, otherWriters: map[string]bool{}}
	}
	if wrote {
		l.lastWrite = now
	}
	if l.streak == nil {
		return
	}
	if wrote && len(run.confirms) > 0 {
		l.writingConfirmations++
	}
	if run.Pace.released {
		l.wroteNothing = !wrote
	}
	l.countRetries(failed)
	l.countFeedback(run.writes)
	for _, c := range l.causes {
		c.passed(wrote && !l.probeEnd.IsZero(), now)
	}
	l.probeEnd = time.Time{}
	if progress := l.add(run.writes, now); progress {
		l.startOver(now)
	} else if wrote && l.excessive(now) {
		l.probing = true
	}
}
