package track

import (
	"slices"
	"time"
)

// A Cause is an input, together with whoever changes it, so that a person's edit is not taken
// for a part of a loop. Signal is set, or else Source. Writer is empty if it is not known.
type Cause struct {
	Signal Signal
	Source Source
	Key    Key
	Writer string
}

const (
	// slack is how much later than usual an input may change without that meaning anything.
	slack = time.Second
	// An input that is held is free again after so many changes that no write of ours prompted.
	// Changes closer than burst count as one.
	maxUnprompted = 3
	burst         = 400 * time.Millisecond
)

// causeState is what a streak has learned about one cause.
type causeState struct {
	last       change
	lastChange time.Time
	// gaps are the latest times between its changes, from before the probes.
	gaps []time.Duration
	// pending is set once it has changed since the last pass.
	pending bool
	// probed is when a pass that was delayed wrote, until the next change.
	probed time.Time
	// answers counts the probes in a row after which it changed, with much the same delay.
	answers int
	delay   time.Duration
	// independent means that it has changed without waiting for us.
	independent bool
	// undoes and feedsBack each show a loop without a probe. See [Write.Undone] and [streak.countFeedback].
	undoes, feedsBack bool

	held           bool
	unprompted     int
	lastUnprompted time.Time
}

func (c *causeState) usualGap() time.Duration {
	if len(c.gaps) == 0 {
		return 0
	}
	return slices.Max(c.gaps)
}

// latency is the longest that an answer takes. The other writer may be probing us too.
func (c *causeState) latency() time.Duration { return c.usualGap() + slack + ProbeDelay }

func (c *causeState) showsLoop() bool { return c.undoes || c.feedsBack }

func (c *causeState) answersNeeded() int {
	if c.usualGap() > slack {
		return 4 // a slow, irregular input may seem to answer by chance
	}
	return 3
}

// see judges a change of the input, unless it has been seen before.
func (c *causeState) see(change change, l *limiter, now time.Time) {
	if change == c.last {
		return
	}
	gap := now.Sub(c.lastChange)
	switch {
	case c.showsLoop():
	case c.lastChange.IsZero():
		c.independent = true // a loop has only so many inputs
	case c.held:
		c.seeWhileHeld(now.Sub(l.lastWrite), now)
	case !l.probing:
		if gap < slowWindow {
			c.gaps = append(c.gaps[max(len(c.gaps)-5, 0):], gap)
		}
	case !c.probed.IsZero():
		c.seeAfterProbe(gap, now.Sub(c.probed))
	case c.pending && !l.probeEnd.IsZero() && l.probeEnd.Sub(now) < ProbeDelay-slack:
		// A writer that probes us in turn changes it once in each delay.
		c.independent = gap < ProbeDelay-burst
	}
	c.last, c.lastChange, c.pending, c.probed = change, now, true, time.Time{}
}

func (c *causeState) seeAfterProbe(gap, delay time.Duration) {
	switch {
	case gap < c.usualGap()+slack || delay > c.latency():
		c.independent = true
	case (delay - c.delay).Abs() > slack:
		c.answers = 1
	default:
		c.answers++
	}
	c.delay = delay
}

func (c *causeState) seeWhileHeld(sinceWrite time.Duration, now time.Time) {
	if !c.pending || sinceWrite < slack || now.Sub(c.lastUnprompted) < burst {
		return
	}
	c.unprompted, c.lastUnprompted = c.unprompted+1, now
	if c.unprompted >= maxUnprompted {
		c.held, c.independent, c.answers, c.unprompted = false, true, 0, 0
	}
}

// passed takes note of a pass. probe is set if it was delayed, and then wrote.
func (c *causeState) passed(probe bool, now time.Time) {
	if probe && c.pending {
		c.probed = now
	}
	c.pending, c.independent = false, false
	c.last.state = "" // a projection that is put back to the same value has the same digest
}

// foundLoop reports whether an input that is not held yet belongs to a loop. While any
// other may still prove independent, that one may be what keeps all of them changing.
func (s *streak) foundLoop(now time.Time) bool {
	if slices.ContainsFunc(s.changed, func(c *causeState) bool { return !c.held && c.showsLoop() }) {
		return true
	}
	answered := false
	for _, c := range s.causes {
		switch {
		case c.held, now.Sub(c.lastChange) > 2*c.latency():
		case c.independent, c.answers > 0 && c.answers < c.answersNeeded():
			return false
		case c.answers > 0:
			answered = true
		}
	}
	return answered
}

// countFeedback finds children that we rewrite whenever they change, with no other
// input changing and no quiet pass in between: our output never settles.
func (s *streak) countFeedback(writes []Write) {
	const enoughPasses, enoughWrites = 3, 12
	conflict := slices.ContainsFunc(writes, func(w Write) bool { return w.Source == nil })
	isOther := func(c *causeState) bool {
		rewritten := slices.ContainsFunc(writes, func(w Write) bool { return w.isTo(c.last.ref) })
		return !s.written[c.last.ref].child || !rewritten && !conflict
	}
	if len(writes) == 0 {
		for _, c := range s.causes {
			c.feedsBack = false
		}
	}
	if len(writes) == 0 || slices.ContainsFunc(s.changed, isOther) {
		s.feedbackPasses, s.feedbackWrites = 0, 0
		return
	}
	if conflict {
		return // the pass was cut short
	}
	s.feedbackPasses, s.feedbackWrites = s.feedbackPasses+1, s.feedbackWrites+len(writes)
	for _, c := range s.changed {
		c.feedsBack = c.feedsBack || s.feedbackPasses >= enoughPasses ||
			s.feedbackPasses > 1 && s.feedbackWrites >= enoughWrites
	}
}
