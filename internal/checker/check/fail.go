package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// maxFailedReads is how many sorts of reads are failed.
const maxFailedReads = 6

// provokeFailedReads fails one sort of read at a time, since a pass that stops at its first read
// never shows what it makes of the second.
func (r *run) provokeFailedReads(ctx context.Context) (string, error) {
	reads := r.liveReads()
	if len(reads) == 0 {
		return "", inapplicable("the operator reads only from its caches")
	}
	var outages []*outage
	var failed, retried []string
	for _, read := range choose(r, reads, maxFailedReads) {
		o, err := r.failRead(ctx, read)
		if err != nil {
			return "", err
		}
		outages = append(outages, o)
		name := fmt.Sprintf("%s %s", read.verb, read.resource)
		switch {
		case o.noticed && !slices.Contains(failed, name):
			failed = append(failed, name)
		case !o.noticed && o.injected > 0 && !slices.Contains(retried, name):
			retried = append(retried, name)
		}
	}
	if len(failed)+len(retried) == 0 {
		return "", inapplicable("the settled operator reads only from its caches")
	}
	return describeOutages(outages, failed, retried)
}

// describeOutages says what was failed, and what the client only retried. If that is all, the provocation
// had no effect.
func describeOutages(outages []*outage, failed, retried []string) (string, error) {
	unnoticed := fmt.Sprintf("the client only retried %s, so the operator's code may never have seen that fail",
		strings.Join(retried, ", "))
	if len(failed) == 0 {
		return "", inapplicable(unnoticed)
	}
	var codes []string
	for _, o := range outages {
		for _, round := range o.rounds {
			if code := strconv.Itoa(round.code); !slices.Contains(codes, code) {
				codes = append(codes, code)
			}
		}
	}
	detail := fmt.Sprintf("failed %s with status %s", strings.Join(failed, ", "), strings.Join(codes, ", then "))
	if len(retried) > 0 {
		detail += "; " + unnoticed
	}
	return detail, nil
}

// liveReads returns one read of each sort. A list that only fills a cache is none.
func (r *run) liveReads() []request {
	var all []request
	r.rec.locked(func() { all = slices.Collect(maps.Keys(r.rec.reads)) })
	slices.SortFunc(all, func(a, b request) int { return a.compare(b.key) })
	byRole := map[string]request{}
	for _, read := range all {
		watched := slices.ContainsFunc(all, func(w request) bool {
			return w.verb == diagnose.Watch && w.resource == read.resource
		})
		if read.verb == diagnose.Get || read.verb == diagnose.List && (!watched || r.awakeReads[read]) {
			if role := r.role(read.key); !r.awakeReads[byRole[role]] {
				byRole[role] = read
			}
		}
	}
	return slices.SortedFunc(maps.Values(byRole), func(a, b request) int { return a.compare(b.key) })
}

func (r *run) failRead(ctx context.Context, read request) (*outage, error) {
	role := r.role(read.key)
	o := &outage{mayRestart: true, match: func(req proxy.Request) bool {
		return req.Verb == read.verb && r.role(requestOf(req).key) == role
	}}
	if err := r.failing(ctx, o, func() error { return r.bringRequest(ctx, o) }); err != nil {
		return nil, err
	}
	err := r.clearFault(ctx, o)
	var control []write
	if err == nil && slices.ContainsFunc(o.rounds, func(s outageRound) bool {
		return len(r.harmfulWrites(s.writes)) > 0
	}) {
		control, err = r.answerToEdits(ctx)
	}
	r.judgeFailOpen(o, fmt.Sprintf("a %s of %s", read.verb, read.resource), func(_ *step, w write) bool {
		// Names are left aside, since a child may be named for a hash.
		return !slices.ContainsFunc(control, func(c write) bool {
			return c.resource == w.resource && c.outcome == w.outcome && c.path == w.path
		})
	})
	return o, err
}

// answerToEdits returns what the edits of a nudge make the operator write when nothing fails.
// It may hash its parent's labels, or replace a child that copies them.
func (r *run) answerToEdits(ctx context.Context) ([]write, error) {
	samples, children := r.wakeTargets()
	if err := r.poke(ctx, diagnose.Edit, samples, children); err != nil {
		return nil, err
	}
	// The first answer may also be the repair of the harm, so only the second counts.
	if err := r.quiet(ctx); err != nil {
		return nil, err
	}
	err := r.unmark(ctx, samples, children)
	return r.snapshot().writes, err
}

// judgeFailOpen looks at the suspect writes that followed a failure. To report it is right; to act on it is not.
func (r *run) judgeFailOpen(o *outage, failed string, suspect func(*step, write) bool) {
	var refused []write
	var refusedAfter string
	for _, round := range o.rounds {
		writes := where(round.writes, func(w write) bool { return suspect(&round.step, w) })
		after := fmt.Sprintf("After %s failed with status %d", failed, round.code)
		if harmful := oneFault(r.harmfulWrites(writes)); len(harmful) > 0 {
			r.find(diagnose.FailOpen, diagnose.Error, harmful,
				fmt.Sprintf("%s, the operator %s this object, which it otherwise leaves alone.", after, harmful[0].outcome))
			return
		}
		if len(refused) == 0 {
			refusedAfter, refused = after, where(writes, func(w write) bool {
				return w.afterFailure && !r.idleWrites[w.mark] && w.outcome == diagnose.Failed
			})
		}
	}
	r.find(diagnose.FailOpen, diagnose.Warning, refused, refusedAfter+
		", the operator tried to create this object, which exists. Only the server's refusal kept it from harm.")
}

// harmfulWrites returns the deletes, overwrites and new identities that followed a failure.
func (r *run) harmfulWrites(writes []write) []write {
	writes = where(writes, func(w write) bool { return w.afterFailure && !r.idleWrites[w.mark] })
	reports := func(w write) bool {
		return slices.ContainsFunc(writes, func(v write) bool { return v.key == w.key && v.change.Complains() })
	}
	return where(writes, func(w write) bool {
		switch shape := w.change.Shape; {
		case w.outcome == diagnose.Deleted || w.outcome == diagnose.Created:
			return true
		case w.outcome != diagnose.Changed || reports(w) || diagnose.Under(w.path, ".metadata") && shape != diagnose.Fresh:
			return false
		case diagnose.Under(w.path, ".status"):
			return shape == diagnose.Fresh
		default:
			// A slow heartbeat, with its time and its count, may fall into the failure by chance.
			return !slices.Contains([]diagnose.Shape{diagnose.Timed, diagnose.Counted, diagnose.Permuted, diagnose.Echo}, shape)
		}
	})
}

// provokeFailedWrites first refuses repairs of drifted children. Then it applies the samples anew,
// refusing the children, and then the status that would record them.
func (r *run) provokeFailedWrites(ctx context.Context) (string, error) {
	repairs, err := r.failRepairs(ctx)
	if err != nil {
		return "", err
	}
	if err := r.tearDown(ctx); err != nil {
		return "", err
	}
	creations := &outage{match: func(req proxy.Request) bool { return !req.Verb.Reads() && !r.isSample(req) }}
	status := &outage{match: func(req proxy.Request) bool { return !req.Verb.Reads() && r.isSample(req) }}
	move := func() error { return r.applySamples(ctx, r.parentSamples()) }
	if slices.ContainsFunc(r.baseline, func(w write) bool { return w.outcome == diagnose.Created }) {
		if err := r.failing(ctx, creations, move); err != nil {
			return "", err
		}
		move = func() error { return r.resume(ctx, creations) }
		status.match = func(req proxy.Request) bool {
			return !req.Verb.Reads() && r.isSample(req) && req.Subresource == "status"
		}
	}
	if err := r.failing(ctx, status, move); err != nil {
		return "", err
	}
	// Children that a library's retries have put off come only in a later round, so the rounds count as one.
	r.judgeReplay(status.writes(), "its status writes failed")
	if err := r.clearFault(ctx, status); err != nil {
		return "", err
	}
	return describeFailedWrites(repairs, creations, status)
}

func describeFailedWrites(repairs, creations, status *outage) (string, error) {
	outages, names := []*outage{repairs, creations, status}, []string{"repair", "creation", "status write"}
	var failed, retried []string
	for i, o := range outages {
		if o.noticed {
			failed = append(failed, report.Count(o.injected, names[i]))
		} else if o.injected > 0 {
			retried = append(retried, "each "+names[i])
		}
	}
	if len(failed)+len(retried) == 0 {
		return "", inapplicable("the operator sent no write that could be failed")
	}
	return describeOutages(outages, failed, retried)
}

func (r *run) isSample(req proxy.Request) bool {
	return slices.ContainsFunc(r.samples, func(s *sample) bool { return s.key == requestOf(req).key })
}

func (r *run) failRepairs(ctx context.Context) (*outage, error) {
	children := where(r.representatives(maxProvoked), func(t *target) bool { return t.ref.Kind != "Secret" })
	o := &outage{match: func(req proxy.Request) bool {
		return (req.Verb == diagnose.Update || req.Verb == diagnose.Patch) &&
			slices.ContainsFunc(children, func(t *target) bool { return t.key == requestOf(req).key })
	}}
	if len(children) == 0 {
		return o, nil
	}
	err := r.failing(ctx, o, func() error {
		for _, t := range children {
			r.drift(ctx, t)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	// An operator that replaces a drifted child without trying to update it has not failed open.
	r.judgeFailOpen(o, "an update of it", func(s *step, w write) bool {
		refused := func(verb diagnose.Verb) bool { return s.requests[request{key: w.key, verb: verb}] != nil }
		return w.outcome == diagnose.Deleted && (refused(diagnose.Update) || refused(diagnose.Patch))
	})
	r.begin(diagnose.Input)
	r.inject(proxy.Faults{})
	return o, nil
}
