package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// A run of one request ends with a silence this long.
	calm = 3 * time.Second
	// Polls at gaps up to fastPoll, and retries of a failure up to fastRetry, are errors. Up to slowPoll they are waste.
	fastPoll  = 800 * time.Millisecond
	fastRetry = 1200 * time.Millisecond
	slowPoll  = 1600 * time.Millisecond
	// minRun is how long a run must last, so that a burst is not taken for a loop.
	minRun     = 2400 * time.Millisecond
	maxRepeats = 20000
)

type repeatKey struct {
	object                        objectKey
	writer, subresource, selector string
	verb                          Verb
	outcome                       Outcome
}

// repeat is a run of one request that achieves nothing: a read, a failure or a write without effect.
type repeat struct {
	pace
	ref  Ref
	code int
	// version is the resourceVersion that the object had when the run began.
	version string
}

func (a *Analyzer) countRepeat(object objectKey, x *Exchange, e *Effect) {
	if x.Probe && e.Outcome != Read {
		clear(a.repeats) // what follows has a reason
	}
	// While requests fail, the others only follow from the retries.
	if a.episode.mode == Failing && !x.Injected {
		return
	}
	flood := isEvent(object.resource) && x.Verb == Patch
	if x.Probe || x.Verb == Seen || x.Writer == "" || !a.episode.mode.undisturbed() || e.Routine && !flood ||
		e.Outcome == Created || e.Outcome == Changed || e.Outcome == Deleted {
		return
	}
	key := repeatKey{object, x.Writer, x.Subresource, x.Selector, x.Verb, e.Outcome}
	version := a.lookup(object).version()
	r := a.repeats[key]
	// To read again what has changed, or to lose a race for it, is not to repeat oneself.
	if r != nil && (x.Time.Sub(r.last()) > calm || r.version != version &&
		(e.Outcome == Read || x.Code == http.StatusConflict)) {
		if a.episode.mode == Passive {
			a.keep(a.judgeRepeat(key, r)...)
		}
		r = nil
	}
	if r == nil {
		if len(a.repeats) >= maxRepeats {
			a.sweepRepeats()
		}
		r = &repeat{version: version}
		a.repeats[key] = r
	}
	r.ref, r.code = e.Object, x.Code
	r.add(x.Time)
}

func (o *object) version() string {
	switch {
	case o == nil:
		return ""
	case o.stored == nil:
		return "after " + strconv.Itoa(o.writes)
	}
	return text(o.stored, "metadata", "resourceVersion")
}

// sweepRepeats makes room by dropping the runs that have ended, and if that is not enough, the shortest.
func (a *Analyzer) sweepRepeats() {
	for shortest := 0; len(a.repeats) > maxRepeats/2; shortest = 2*shortest + 1 {
		for key, r := range a.repeats {
			if r.n <= shortest || a.now.Sub(r.last()) > calm {
				a.keep(a.judgeRepeat(key, r)...)
				delete(a.repeats, key)
			}
		}
	}
}

func (a *Analyzer) closeRepeats() {
	a.keep(a.judgeRepeats()...)
	clear(a.repeats)
}

// judgeRepeats puts failures first, since the reads of a failing pass only follow from them.
func (a *Analyzer) judgeRepeats() []Finding {
	rank := map[Outcome]int{Failed: 0, Unchanged: 1, Written: 2, Read: 3}
	long := maps.Clone(a.repeats)
	maps.DeleteFunc(long, func(_ repeatKey, r *repeat) bool { return r.n < 3 })
	var found []Finding
	for _, key := range slices.SortedFunc(maps.Keys(long), func(k, l repeatKey) int {
		return cmp.Or(rank[k.outcome]-rank[l.outcome], strings.Compare(long[k].ref.String(), long[l].ref.String()),
			strings.Compare(string(k.verb), string(l.verb)))
	}) {
		found = append(found, a.judgeRepeat(key, long[key])...)
	}
	return found
}

func (a *Analyzer) judgeRepeat(key repeatKey, r *repeat) []Finding {
	end, enough, failing := a.now, 5, key.outcome == Failed && r.code != http.StatusNotFound
	switch {
	case a.episode.mode == Passive:
		end, enough = r.last(), 20
	case key.outcome == Failed:
		// On a slow machine the first steps of a back-off drown in the time of the pass. The twelfth cannot.
		enough = 12
	}
	gap := r.usualGap()
	parents := a.opts.Parents
	if len(parents) > 1 && !slices.ContainsFunc(parents, func(p string) bool { return strings.Contains(r.ref.Name, p) }) {
		enough, gap = enough*len(parents), max(gap, r.meanGap()*time.Duration(len(parents)))
	}
	if r.n < enough || r.span() < minRun || gap > slowPoll || !r.flat(end) {
		return nil
	}
	f := Finding{
		Cause: NoBackoff, Severity: Warning, Object: r.ref, Writers: []string{key.writer}, Count: r.n,
		Provocation: a.episode.name,
	}
	if gap <= fastPoll || failing && gap <= fastRetry {
		f.Severity = Error
	}
	request := strings.TrimSuffix(fmt.Sprintf("%s of %s/%s", key.verb, key.object.resource, key.subresource), "/")
	rate := fmt.Sprintf("%d times in %s, about every %s", r.n, brief(r.span()), brief(r.meanGap()))
	switch {
	case isEvent(key.object.resource):
		f.Cause, f.Severity = Unknown, Warning
		f.Evidence = fmt.Sprintf("One Event was repeated %s, which points to a loop in its sender.", rate)
	case key.outcome == Failed:
		f.retried = failing
		f.Evidence = fmt.Sprintf("The same %s failed with status %d %s, and the gaps did not widen.", request, r.code, rate)
	case key.outcome == Written:
		if gap > hot {
			return nil
		}
		f.Cause = Unknown
		f.Evidence = fmt.Sprintf("The object was written %s. Without bodies the cause cannot be told.", rate)
	case key.outcome == Unchanged:
		f.Evidence = fmt.Sprintf("The same %s, which changes nothing, was sent %s.", request, rate)
		if o := a.lookup(key.object); o != nil && o.waste[key.subresource].specific {
			w := o.waste[key.subresource].finding(o.ref)
			f.Cause, f.Paths, f.Example, f.Evidence = w.Cause, w.Paths, w.Example, f.Evidence+" "+w.Evidence
			f.noOp, f.spins, f.atRest = true, f.Severity == Error, a.episode.mode != Failing
		}
	default:
		f.Evidence = fmt.Sprintf("The same %s was sent %s.", request, rate)
	}
	return []Finding{f}
}

// brief rounds a duration to two digits.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit)
}
