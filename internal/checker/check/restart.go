package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// provokeRestart restarts the settled operator. What it writes every time is the analyzer's to judge.
// What it writes only the first time was left undone, perhaps for want of a wake-up.
func (r *run) provokeRestart(ctx context.Context) (string, error) {
	first, err := r.restart(ctx, diagnose.Restart)
	if err != nil {
		return "", err
	}
	if !r.readsSamples(r.snapshot()) {
		return "", inapplicable("it could not take effect: once restarted, the operator did not read the samples again")
	}
	second, err := r.restart(ctx, diagnose.Restart)
	if err != nil {
		return "", err
	}
	restarts := 2
	if len(second) > 0 {
		// Slow progress also writes after both. Give it time to end, and ask again.
		r.begin(diagnose.Input)
		if _, err := r.quietFor(ctx, 3*time.Second, 2*busyTimeout); err != nil {
			return "", err
		}
		r.baseline = slices.Concat(r.baseline, second, r.snapshot().writes)
		if second, err = r.restart(ctx, diagnose.Restart); err != nil {
			return "", err
		}
		restarts++
	}
	r.addIdleWrites(second)
	undone := where(first, func(w write) bool { return !r.idleWrites[w.mark] })
	if len(undone) == 0 {
		return report.Count(restarts, "restart"), nil
	}
	r.baseline = append(r.baseline, undone...)
	return report.Count(restarts, "restart") + ", and more to confirm what the first one wrote",
		r.confirmMissed(ctx, undone, "the manifests were applied and the operator fell silent", func() error {
			return r.replay(ctx, nil)
		})
}

// restart kills the operator, starts it again and returns what it then writes.
func (r *run) restart(ctx context.Context, mode diagnose.Mode) ([]write, error) {
	return r.restartInto(ctx, func() { r.begin(mode) })
}

// relaunch replaces the operator's process, and calls between while none runs. It reports whether the new
// one came back.
func (r *run) relaunch(ctx context.Context, between func()) (back bool, err error) {
	r.operator.kill()
	if err := r.releaseLocks(ctx); err != nil {
		return false, err
	}
	between()
	if err := r.operator.start(); err != nil {
		return false, err
	}
	return r.until(ctx, r.ConnectTimeout, func() bool {
		s := r.snapshot()
		return s.injected > 0 || len(s.requests) > 0 && r.reopened(s)
	})
}

// bringBack is relaunch for an operator that must come back.
func (r *run) bringBack(ctx context.Context, between func()) error {
	back, err := r.relaunch(ctx, between)
	switch {
	case err != nil || back:
		return err
	case len(r.snapshot().requests) == 0:
		return inconclusive(fmt.Sprintf("the operator did not come back within %s of a restart", r.ConnectTimeout))
	}
	r.opening = nil // it starts differently now, so do not wait for that again
	return nil
}

// restartInto calls begin, which must start a step, while no operator runs.
func (r *run) restartInto(ctx context.Context, begin func()) ([]write, error) {
	if err := r.bringBack(ctx, begin); err != nil {
		return nil, err
	}
	// Informers are polled for their first sync, which takes a moment in which nothing shows.
	if _, err := r.finish(ctx, quietWindow*3/2); err != nil {
		return nil, err
	}
	return r.unexplainedWrites(), nil
}

// reopened reports whether the operator follows again each resource that it followed at its first start.
func (r *run) reopened(s step) bool {
	now := slices.Collect(maps.Keys(s.requests))
	return !slices.ContainsFunc(r.opening, func(first request) bool {
		return !slices.ContainsFunc(now, func(sent request) bool {
			return sent.resource == first.resource && sent.verb.Reads()
		})
	})
}

// readsSamples reports whether the operator sent any request about the kind of a sample.
func (r *run) readsSamples(s step) bool {
	for sent := range s.requests {
		if slices.ContainsFunc(r.samples, func(given *sample) bool { return given.resource == sent.resource }) {
			return true
		}
	}
	return false
}

// releaseLocks spares the new process the wait for the old one's lease to run out.
func (r *run) releaseLocks(ctx context.Context) error {
	var locks []*target
	r.rec.locked(func() {
		for k := range r.rec.locks {
			locks = append(locks, &target{key: k, ref: diagnose.Ref{APIVersion: "v1", Kind: "lock", Name: k.name}})
		}
	})
	return r.each(ctx, locks, func(t *target) error {
		if t.resource.Resource == "leases" {
			return r.api.merge(ctx, t, object{"spec": object{"holderIdentity": ""}})
		}
		return r.api.merge(ctx, t, object{
			"metadata": object{"annotations": object{diagnose.LeaderAnnotation: `{"holderIdentity":""}`}},
		})
	})
}

// expectAnswer makes a change. If the operator ignores it, and yet acts once restarted, it tries to
// confirm a missed wake-up by making a like change again. It reports whether the operator answered.
func (r *run) expectAnswer(ctx context.Context, what string, change, again func() error) (bool, error) {
	r.begin(diagnose.Input)
	start := time.Now()
	if err := change(); err != nil {
		return false, err
	}
	if err := r.quiet(ctx); err != nil || len(r.unexplainedWrites()) > 0 {
		// The first answer may have been slow only because caches were filling.
		r.slowness = (r.slowness + max(r.snapshot().firstWrite.Sub(start), 0)) / 2
		return true, err
	}
	late, err := r.restart(ctx, diagnose.CatchUp)
	if err != nil || len(late) == 0 {
		return false, err
	}
	known := slices.ContainsFunc(r.findings, func(f diagnose.Finding) bool {
		return f.Cause == diagnose.MissedWakeup && f.Provocation == r.phase &&
			f.Object.GroupKind() == oneFault(late)[0].object.GroupKind()
	})
	if known {
		return true, nil
	}
	return true, r.confirmMissed(ctx, late, what, func() error { r.begin(diagnose.Input); return again() })
}

// confirmMissed repeats a change with more patience, and with a control: the suspect writes must not
// come by themselves, must come after a restart, and must not come after a restart with no change.
func (r *run) confirmMissed(ctx context.Context, suspects []write, what string, again func() error) error {
	if err := again(); err != nil {
		return err
	}
	stale := func() []write {
		came := r.snapshot().writes
		return where(suspects, func(w write) bool { return len(alike([]write{w}, came)) == 0 })
	}
	// Patience runs from the last sign of progress.
	since, seen := time.Now(), 0
	_, err := r.until(ctx, 5*r.Patience, func() bool {
		if n := len(r.unexplainedWrites()); n > seen {
			since, seen = time.Now(), n
		}
		return len(stale()) == 0 || r.since(since) > r.window(r.Patience)
	})
	suspects = stale()
	if err != nil || len(suspects) == 0 {
		return err
	}
	late, err := r.restart(ctx, diagnose.CatchUp)
	suspects = alike(suspects, late)
	if err != nil || len(suspects) == 0 {
		return err
	}
	control, err := r.restart(ctx, diagnose.CatchUp)
	if err != nil {
		return err
	}
	r.addIdleWrites(control)
	suspects = oneFault(where(suspects, func(w write) bool { return !r.idleWrites[w.mark] }))
	if len(suspects) > 0 {
		r.find(diagnose.MissedWakeup, diagnose.Error, suspects, fmt.Sprintf(
			"After %s, nothing followed for %s. Yet after a restart the operator %s this object. That happened twice, "+
				"and a restart with no change before it does not.",
			what, r.Patience, suspects[0].outcome))
	}
	return nil
}
