package diagnose

import (
	"math"
	"slices"
	"time"
)

const (
	paceLength  = 32
	knownValues = 16
)

// pace holds when something happened: the count, the first time and the latest few.
type pace struct {
	n      int
	first  time.Time
	recent []time.Time
}

func (p *pace) add(t time.Time) {
	if p.n == 0 {
		p.first = t
	}
	p.n++
	if len(p.recent) == paceLength {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	p.recent = append(p.recent, t)
}

func (p *pace) last() time.Time { return p.recent[len(p.recent)-1] }

func (p *pace) span() time.Duration { return p.last().Sub(p.first) }

// gap is the mean time between the latest events.
func (p *pace) gap() time.Duration {
	if len(p.recent) < 2 {
		return math.MaxInt64 / 4
	}
	return p.last().Sub(p.recent[0]) / time.Duration(len(p.recent)-1)
}

// meanGap is the mean time between all events.
func (p *pace) meanGap() time.Duration { return p.span() / time.Duration(max(p.n-1, 1)) }

// usualGap is the gap in which a random moment falls, on average. Unlike the mean it is long for
// bursts that are far apart.
func (p *pace) usualGap() time.Duration {
	if p.n > paceLength && p.meanGap() < hot/4 {
		return p.meanGap() // the latest few say little about so many
	}
	var squares float64
	for i := 1; i < len(p.recent); i++ {
		squares += math.Pow(float64(p.recent[i].Sub(p.recent[i-1])), 2)
	}
	return time.Duration(squares / float64(max(p.last().Sub(p.recent[0]), 1)))
}

// flat reports whether the events go on until end without thinning out, as they would with back-off.
func (p *pace) flat(end time.Time) bool {
	silence := end.Sub(p.last())
	switch {
	case silence > max(2*p.meanGap(), time.Second):
		return false
	case p.n >= 2*paceLength:
		return true // no back-off allows so many tries in a row
	case p.n > paceLength:
		return p.gap() < 2*p.meanGap() && silence < hot
	}
	// Compare the halves by their counts, and by their longest gaps, which shows several back-offs that overlap.
	middle := p.first.Add(end.Sub(p.first) / 2)
	var count [2]int
	longest := [2]time.Duration{0, silence}
	for i := 1; i < len(p.recent); i++ {
		half := 0
		if p.recent[i].After(middle) {
			half = 1
		}
		count[half]++
		longest[half] = max(longest[half], p.recent[i].Sub(p.recent[i-1]))
	}
	return count[1] >= 2 && 5*count[1] >= 3*count[0] && longest[1] <= max(longest[0]*3/2, hot)
}

// regular reports whether most of the latest gaps are alike, as a timer's are.
func (p *pace) regular() bool {
	gaps := make([]time.Duration, 0, len(p.recent))
	for i := 1; i < len(p.recent); i++ {
		gaps = append(gaps, p.recent[i].Sub(p.recent[i-1]))
	}
	slices.Sort(gaps)
	return len(gaps) > 0 && gaps[len(gaps)*3/4] <= 2*gaps[len(gaps)/4]
}

// tally sums up the changes of one path during one episode.
type tally struct {
	pace
	episode *episode
	shapes  [shapeCount]int
	example [shapeCount]*Change
	writers map[string]int
	// values holds hashes of the latest values; returns counts changes back to one of them.
	values  []uint64
	returns int
	// bounces counts the returns that undo the previous change within a second.
	bounces int
	// wasted counts the object's writes that changed nothing, or a family's members that were deleted.
	wasted int
	// relayed counts changes that only repeat the request ID of an injected failure.
	relayed int
	// asked counts reversals of the observer's edit in which the request had a value of its own.
	asked int
}

func (t *tally) record(now time.Time, writer string, c Change, old, next uint64) {
	if t.n == 0 {
		t.writers = map[string]int{}
		t.values = []uint64{old}
	}
	n := len(t.values)
	if slices.Contains(t.values, next) {
		t.returns++
		if n > 1 && t.values[n-2] == next && now.Sub(t.last()) < time.Second {
			t.bounces++
		}
	}
	if len(t.values) == knownValues {
		t.values = slices.Delete(t.values, 0, 1)
	}
	t.values = append(t.values, next)
	if _, known := t.writers[writer]; known || len(t.writers) < maxWriters {
		t.writers[writer]++
	}
	t.shapes[c.Shape]++
	t.example[c.Shape] = &c
	t.add(now)
}

// shape is the commonest shape. Other wins only by a wide margin, since a random value sometimes
// looks like a word, and never the reverse.
func (t *tally) shape() Shape {
	best := Timed
	for s := Timed; s < shapeCount; s++ {
		if t.shapes[s] > t.shapes[best] {
			best = s
		}
	}
	if 3*t.shapes[best] < t.shapes[Other] || t.shapes[best] == 0 {
		return Other
	}
	if best == Fresh && t.cycles() {
		return Digest // a random value does not come back
	}
	return best
}

// cycles reports whether the path goes round a few values.
func (t *tally) cycles() bool { return t.returns > 0 && 2*t.returns >= t.n }

// contested reports whether two writers keep undoing each other.
func (t *tally) contested() bool {
	busy := 0
	for _, n := range t.writers {
		if n >= 2 && 5*n >= t.n {
			busy++
		}
	}
	return busy >= 2 && t.cycles()
}

// series is the history of one path of one object.
type series struct {
	path    string
	tallies []*tally
	// lastHarmless is the latest change that no input explains.
	lastHarmless time.Time
}

const (
	maxTallies = 24
	// passiveSilence ends a run of changes, for an observer that has no episodes.
	passiveSilence = 15 * time.Minute
)

// current returns the tally of the episode, which it starts if need be.
func (s *series) current(e *episode, now time.Time) *tally {
	if n := len(s.tallies); n > 0 {
		t := s.tallies[n-1]
		if t.episode == e && (e.mode != Passive || now.Sub(t.last()) < passiveSilence) {
			return t
		}
		if n == maxTallies || e.mode == Passive {
			s.tallies = s.tallies[:n-1]
		}
	}
	t := &tally{episode: e}
	s.tallies = append(s.tallies, t)
	return t
}

func (s *series) in(mode Mode) []*tally {
	return slices.DeleteFunc(slices.Clone(s.tallies), func(t *tally) bool { return t.episode.mode != mode })
}
