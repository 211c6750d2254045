package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// hot is a gap shorter than any heartbeat's.
const hot = 450 * time.Millisecond

// judgeObject returns the findings about one object.
func (a *Analyzer) judgeObject(o *object) []Finding {
	var found []Finding
	for _, path := range slices.Sorted(maps.Keys(o.series)) {
		if v := a.judgeSeries(o, o.series[path]); v != nil {
			found = append(found, v.finding(o))
		}
	}
	found = o.blamePruning(foldCompanions(found))
	found = append(found, a.judgeReversals(o)...)
	for _, subresource := range slices.Sorted(maps.Keys(o.waste)) {
		if w := o.waste[subresource]; w.n >= 10 || a.provoked && (w.n >= 4 || w.n >= 2 && w.specific) {
			found = append(found, w.finding(o.ref))
		}
	}
	if p := o.pruning; p.changing >= 10 || a.provoked && p.changing >= 2 {
		found = append(found, p.finding(o.ref))
	}
	return found
}

// foldCompanions adds to a finding the paths that merely change along with it, such as a flipping condition's time.
func foldCompanions(found []Finding) []Finding {
	leads := map[Cause][]Cause{
		Clock:     {Fight, Flip, ErrorText, Regenerated, Growth},
		ErrorText: {Fight, Flip},
		Flip:      {Fight, ErrorText, Order},
		Growth:    {Fight, Flip},
		Unknown:   {Clock, Order, Regenerated, Fight, Flip, ErrorText, Growth, Admission, Defaults},
	}
	for i := len(found) - 1; i >= 0; i-- {
		f := found[i]
		j := slices.IndexFunc(found, func(g Finding) bool {
			if f.Cause == Flip && g.Cause != Fight {
				return slices.Contains(leads[Flip], g.Cause) && Under(g.Paths[0], f.Paths[0])
			}
			return slices.Contains(leads[f.Cause], g.Cause) && g.Severity <= f.Severity && 2*f.Count <= 3*g.Count
		})
		if j >= 0 {
			found[j].Paths = append(found[j].Paths, f.Paths...)
			found = slices.Delete(found, i, i+1)
		}
	}
	return found
}

// judgeSeries tries each way in which a series can be at fault, and returns the gravest.
func (a *Analyzer) judgeSeries(o *object, s *series) *violation {
	var worst *violation
	consider := func(t *tally, severity Severity, how string) {
		// A loop that needs no poke is graver than one that does.
		if severity != "" &&
			(worst == nil ||
				severity == Error && (worst.severity == Warning || t.episode.mode == Idle && worst.tally.episode.mode != Idle)) {
			worst = &violation{s, t, severity, how}
		}
	}
	for _, t := range s.tallies {
		rate := fmt.Sprintf("%d times in %s", t.n, brief(t.span()))
		switch t.episode.mode {
		case Passive:
			consider(t, a.judgePassive(o, s, t), rate)
		case Idle:
			consider(t, a.judgeIdle(o, s, t), rate+" with no new input")
		case Poke, Edit:
			consider(t, a.judgePoked(o, s, t), fmt.Sprintf("%d times during %d harmless wake-ups", t.n, t.episode.pokes))
		case Restart, CatchUp:
			consider(t, a.judgeRestarted(s, t), "after a restart, with no new input")
		case Failing:
			consider(t, a.judgeFailing(s, t), rate+" while requests failed in one way")
		case Input, WatchesHeld, Rival, Rewind:
		}
	}
	return worst
}

// timeless judges what no timer and no input can excuse: permutations, recreations and fights.
func timeless(s *series, t *tally) bool {
	n := 0
	for _, u := range s.tallies {
		if u.episode.mode.harmless() && (!u.episode.used || t.shape() == Permuted) {
			n += u.shapes[t.shape()]
		}
	}
	return t.shape() == Permuted && n >= 2 || t.shape() == recreated && n >= 3 && !t.episode.used ||
		t.contested() && !t.episode.used
}

func (a *Analyzer) judgeIdle(o *object, s *series, t *tally) Severity {
	switch {
	case timeless(s, t):
		return Error
	case a.stopped(o, s):
		return ""
	case t.n >= 6 && t.usualGap() < hot && (t.flat(t.episode.end) || o.tooLarge), t.hidesInSeconds(), t.bounces >= 2:
		return Error
	case a.wakesItself(o, s, t):
		return Error
	case t.n >= 3 && (t.shape() == Grew || t.shape() == sibling && t.wasted == 0):
		return Warning // on a timer, and so perhaps bounded
	}
	return ""
}

// wakesItself reports whether a series paused while its writer's watches were held, and went on afterwards.
// That shows a loop which a client's rate limit has slowed to the pace of a heartbeat.
func (a *Analyzer) wakesItself(o *object, s *series, t *tally) bool {
	d := a.watchesHeld
	if d == nil || t.n < 2 || !t.episode.end.Equal(d.start) || s.path == namePath {
		return false
	}
	pause := d.end.Add(-t.meanGap()*3/2 - 300*time.Millisecond)
	return pause.After(d.start) && o.triedWhileHeld.Before(pause) && s.lastHarmless.After(d.end)
}

// hidesInSeconds reports whether a time in whole seconds is written far more often than it can change.
func (t *tally) hidesInSeconds() bool {
	return (t.shape() == Timed || t.shape() == Reworded) && t.n >= 3 && t.wasted >= 2*t.n &&
		t.gap() < 1500*time.Millisecond
}

// stopped reports whether a series came to rest by itself, so that it was a burst and not a loop.
func (a *Analyzer) stopped(o *object, s *series) bool {
	w := a.lastWake
	if w == nil || o.tooLarge {
		return false
	}
	// A loop that ran until the pokes began may only be backing off, after it lost a race to one.
	interrupted := a.lostToPoke.After(s.lastHarmless) && a.firstWake.Sub(s.lastHarmless) < calm
	return !interrupted && s.lastHarmless.Before(w.start.Add(w.end.Sub(w.start)/2))
}

func (a *Analyzer) judgePoked(o *object, s *series, t *tally) Severity {
	e, shape := t.episode, t.shape()
	if timeless(s, t) {
		return Error
	}
	// The observer's label and annotation take two values, and so does anything computed from them.
	if e.used || e.mode == Edit && t.cycles() && 2*t.n <= 3*e.pokes || s.path == managedFieldsPath {
		return ""
	}
	// What is computed from a small map changes only now and then, and comes back.
	if t.cycles() && (shape == Digest || e.mode == Poke && t.n >= 4 && len(s.in(Idle)) == 0) {
		return Error
	}
	enough := 3
	if shape != Timed && shape != Fresh && shape != Reworded && shape != Altered {
		enough = max(enough, e.pokes/5)
	}
	follows := t.n >= enough && t.span() >= e.end.Sub(e.start)/3 && t.meanGap() <= max(time.Second, e.pokeGap())*3/2
	if !follows || a.stopped(o, s) {
		return ""
	}
	if own := s.rhythm(); own != nil && 5*own.meanGap() <= 8*t.meanGap() {
		return ""
	}
	if isStamp(shape) && o.rewinds.ignored(s) {
		return Warning
	}
	return Error
}

// rhythm returns the tally in which the series kept a pace of its own, if there is one.
func (s *series) rhythm() *tally {
	for _, t := range slices.Backward(s.tallies) {
		idle := t.episode.mode == Idle && t.n >= 2
		passive := t.episode.mode == Passive && t.n >= 3 && (t.regular() || heartbeatPath.MatchString(s.path))
		if (idle || passive) && t.gap() >= hot && !t.cycles() {
			return t
		}
	}
	return nil
}

var heartbeatPath = regexp.MustCompile(`(?i)heartbeat|renew|probe|refresh|last_?seen|ping`)

func (a *Analyzer) judgeRestarted(s *series, t *tally) Severity {
	shape := t.shape()
	if shape == Permuted {
		return Error
	}
	restarts := s.in(Restart)
	awake := slices.ContainsFunc(s.tallies, func(u *tally) bool {
		return u.episode.mode == Idle || u.episode.mode == Poke && u.n > 1
	})
	if t.episode.mode != Restart || len(restarts) < 2 || s.path == managedFieldsPath || awake && shape != recreated {
		return ""
	}
	last := restarts[len(restarts)-1]
	switch {
	case last.episode != a.lastRestart:
		return "" // slow progress, which has come to its end
	case t.returns > 0 && last.returns > 0, shape == Fresh, shape == recreated, shape == sibling, shape == Digest:
		return Error
	case shape == Other, shape == Timed && heartbeatPath.MatchString(s.path):
		return ""
	case shape == Timed && Under(s.path, ".spec"), shape == Grew && !Under(s.path, ".status"):
		return Error
	}
	return Warning // perhaps a timer that also fires at start-up
}

func (a *Analyzer) judgeFailing(s *series, t *tally) Severity {
	// What also changes without a failure is judged there.
	if len(s.in(Idle)) > 0 || t.n < 4 || s.path == managedFieldsPath {
		return ""
	}
	loops := t.n >= 8 && t.usualGap() < hot && t.span() > time.Second && t.flat(t.episode.end) || t.hidesInSeconds()
	switch {
	case 2*t.relayed >= t.n:
		return Warning
	case loops:
		return Error
	case t.shape() == Reworded:
		return Warning
	}
	return ""
}

// judgePassive has only rate and shape to go by, so it asks for more than the others.
func (a *Analyzer) judgePassive(o *object, s *series, t *tally) Severity {
	shape, gap := t.shape(), t.gap()
	lasts := t.n >= 8 && t.span() >= minRun
	going := a.now.Sub(t.last()) <= max(calm, 5*gap)
	switch {
	case shape == Permuted && t.shapes[Permuted] >= 4, t.contested() && t.n >= 8 && gap < time.Minute, t.hidesInSeconds():
		return Error
	case shape == recreated && t.n >= 5 && gap < 10*time.Second:
		return Error
	case shape == Grew && o.tooLarge && t.n >= 8:
		return Error
	case !lasts:
		return ""
	case t.cycles() && shape != Digest && shape != Reworded:
		// Counts of replicas go up and down during a rollout, and a condition may follow them.
		if shape != Counted && !strings.Contains(strings.ToLower(s.path), "replicas") && t.bounces >= 8 &&
			3*t.bounces >= t.n {
			return Error
		}
		return ""
	case shape == Other || shape == Counted || shape == Grew || shape == sibling:
		// Scaling up looks the same, but ends.
		if gap < hot && (t.n >= 500 || t.n >= 40 && going) {
			return Error
		}
		return ""
	case gap < hot:
		return Error
	case s.rhythm() == nil && gap < 10*time.Second, shape == Reworded && gap < 10*time.Second,
		shape == Respelled && gap < 2*time.Second:
		return Warning
	}
	return ""
}
