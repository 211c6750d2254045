package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

const (
	wakeKey = diagnose.Marker + "wake"
	// maxWoken is how many samples, and how many children, a round pokes.
	maxWoken = 16
	// wakeSpread is the least length of a series of pokes: a time in whole seconds then changes four times.
	wakeSpread  = 3300 * time.Millisecond
	wakeLatency = 10 * time.Millisecond
)

// provokeWake wakes the operator in two ways. The first changes no content, so nothing excuses a write.
// The second changes a label and an annotation, which gets past most event filters.
func (r *run) provokeWake(ctx context.Context) (string, error) {
	samples, children := r.wakeTargets()
	r.states = r.sampleStates() // a slow operator has had more time by now
	r.inject(proxy.Faults{Latency: func(proxy.Request) time.Duration { return wakeLatency }})
	least, before, effort := shortRest, r.rec.editCount(), r.sampleEffort(ctx)
	versions := r.versionsOf(slices.Concat(samples, children))
	began := time.Now()
	for _, mode := range []diagnose.Mode{diagnose.Poke, diagnose.Edit} {
		r.begin(mode)
		start := time.Now()
		if err := r.pokeSeries(ctx, mode, samples, children); err != nil {
			return "", err
		}
		if _, err := r.quietFor(ctx, r.window(quietWindow/2), time.Second); err != nil {
			return "", err
		}
		s := r.snapshot()
		if slices.ContainsFunc(s.writes, func(w write) bool {
			return w.count >= 3 && w.change.Shape != diagnose.Echo && w.change.Shape != diagnose.Permuted
		}) {
			// Rest for long enough that a timer as quick as the pokes would fire twice.
			least = max(least, 4*max(r.since(start)/time.Duration(r.Pokes), longRest/4))
		}
		if s.conflicts > 0 || slices.ContainsFunc(s.writes, write.isTimed) {
			least = max(least, longRest) // a loop whose passes take seconds shows no more than this of itself here
		}
		if mode == diagnose.Poke {
			r.addIdleWrites(where(s.writes, func(w write) bool { return w.count >= 2 }))
		}
		for sent := range s.requests {
			r.awakeReads[sent] = sent.verb == diagnose.Get || sent.verb == diagnose.List
		}
	}
	r.inject(proxy.Faults{})
	if err := r.awaitBacklog(ctx, r.since(began)); err != nil {
		return "", err
	}
	unheard := r.whyNotWoken(slices.Concat(samples, children), r.rec.editCount()-before, effort, r.sampleEffort(ctx))
	if err := r.rewindStamps(ctx, versions); err != nil {
		return "", err
	}
	if err := r.rest(ctx, least); err != nil {
		return "", err
	}
	detail := fmt.Sprintf("%d empty and %d harmless edits of %s and %d of the operator's objects",
		r.Pokes, r.Pokes, report.Count(len(samples), "sample"), len(children))
	return detail, cmp.Or(r.unmark(ctx, samples, children), unheard)
}

// whyNotWoken returns why the pokes cannot have woken the operator, or nil if they may have.
func (r *run) whyNotWoken(poked []*target, edits int, before, after effort) error {
	watched := false
	r.rec.locked(func() {
		for read := range r.rec.reads {
			watched = watched || read.verb == diagnose.Watch && slices.ContainsFunc(poked, func(t *target) bool {
				return t.resource == read.resource && (read.namespace == "" || read.namespace == t.namespace)
			})
		}
	})
	switch {
	case edits == 0:
		return inapplicable("it could not take effect: the server refused every edit")
	case !watched:
		return inapplicable("it could not take effect: the operator watches neither the samples nor its children")
	case len(before.reconciles) > 0 && maps.Equal(before.reconciles, after.reconciles):
		return inapplicable("it could not take effect: by its metrics, no edit brought the operator to run a pass")
	}
	return nil
}

// wakeTargets returns the samples and children to poke.
func (r *run) wakeTargets() (samples, children []*target) {
	parents := r.parents()
	if len(parents) > maxWoken {
		r.note("%d of %d samples were woken. Another --seed picks others.", maxWoken, len(parents))
	}
	samples = choose(r, parents, maxWoken)
	inputs := where(r.samples, func(s *sample) bool { return s.rank() >= 2 && !slices.Contains(parents, &s.target) })
	return append(samples, choose(r, targetsOf(inputs), maxWoken-len(samples))...), choose(r, r.rec.childList(), maxWoken)
}

// pokeSeries lets a pass that has lost a race to a poke run again before the next. One that takes longer than the
// gap between pokes, as a call to another service makes it, would otherwise never get its write through.
func (r *run) pokeSeries(ctx context.Context, mode diagnose.Mode, samples, children []*target) error {
	const longestPass = 3 * time.Second
	spare, before := longestPass, r.snapshot()
	for range r.Pokes {
		if err := r.pokeRound(ctx, mode, samples, children); err != nil {
			return err
		}
		lost := r.snapshot()
		if lost.conflicts > before.conflicts && lost.landed == before.landed {
			start := time.Now()
			if _, err := r.until(ctx, spare, func() bool { return r.snapshot().landed > lost.landed }); err != nil {
				return err
			}
			spare -= r.since(start)
		}
		before = r.snapshot()
	}
	return nil
}

func (r *run) pokeRound(ctx context.Context, mode diagnose.Mode, samples, children []*target) error {
	start := time.Now()
	// Uneven gaps keep the pokes from falling into step with a timer.
	gap := time.Duration((0.7 + 0.6*r.rand.Float64()) * float64(wakeSpread) / float64(min(r.Pokes, DefaultPokes)))
	var err error
	r.racing = r.racing || r.snapshot().conflicts > 0
	if r.racing {
		err = r.pokeOneKind(ctx, mode, samples, children)
	} else {
		err = r.poke(ctx, mode, samples, children)
	}
	if err == nil && !r.racing {
		_, err = r.quietFor(ctx, tick, r.window(8*tick))
	}
	if err != nil {
		return err
	}
	r.rec.locked(r.rec.analyzer.Poked)
	return r.pause(ctx, gap-time.Since(start))
}

// pokeOneKind pokes kind after kind, until the operator answers. It is for one that writes on every
// pass: poked everywhere at once, it would lose a race for some object, and never end a pass.
func (r *run) pokeOneKind(ctx context.Context, mode diagnose.Mode, samples, children []*target) error {
	all := slices.Concat(samples, children)
	kinds := split(all, len(all), func(t *target) string { return t.resource.String() })
	r.turn++
	for i := range kinds {
		kind, start := kinds[(r.turn+i)%len(kinds)], time.Now()
		ofKind := func(t *target) bool { return slices.Contains(kind, t) }
		if err := r.poke(ctx, mode, where(samples, ofKind), where(children, ofKind)); err != nil {
			return err
		}
		if _, err := r.quietFor(ctx, tick+r.api.latency(), r.window(8*tick)); err != nil || r.snapshot().active.After(start) {
			return err
		}
	}
	return nil
}

func (r *run) poke(ctx context.Context, mode diagnose.Mode, samples, children []*target) error {
	r.round++
	if mode != diagnose.Edit {
		return r.each(ctx, slices.Concat(samples, children), func(t *target) error { return r.api.touch(ctx, t, r.round) })
	}
	// Two values in turn, so that what is computed from them can be told from what is not.
	return r.mark(ctx, samples, children, func(t *target) any {
		t.edits++
		return fmt.Sprintf("settle-check-%d", t.edits%2)
	})
}

func noMark(*target) any { return nil }

// mark sets the wake-up label, and on samples the annotation. An annotation would raise a child
// Deployment's generation, and Secrets and ConfigMaps among the samples are better left as they are.
func (r *run) mark(ctx context.Context, samples, children []*target, next func(*target) any) error {
	parents := r.parents()
	samples = where(samples, func(t *target) bool { return slices.Contains(parents, t) })
	return r.each(ctx, slices.Concat(samples, children), func(t *target) error {
		value := next(t)
		metadata := object{"labels": object{wakeKey: value}}
		if t.asked == nil {
			metadata["annotations"] = object{wakeKey: value}
		}
		return r.api.merge(ctx, t, object{"metadata": metadata})
	})
}

// unmark removes the wake-up marks, and has the operator take that in.
func (r *run) unmark(ctx context.Context, samples, children []*target) error {
	r.begin(diagnose.Input)
	if err := r.mark(ctx, samples, children, noMark); err != nil {
		return err
	}
	if err := r.poke(ctx, diagnose.Poke, samples, children); err != nil {
		return err
	}
	return r.quiet(ctx)
}

// nudge wakes the operator once, in both ways, and leaves no mark.
func (r *run) nudge(ctx context.Context) error {
	samples, children := r.wakeTargets()
	if err := r.poke(ctx, diagnose.Edit, samples, children); err != nil {
		return err
	}
	return r.mark(ctx, samples, children, noMark)
}
