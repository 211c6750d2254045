package check

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// rewrites holds the writes of each workload. Creations may be known only by their collection.
type rewrites map[key]diagnose.Rewrites

// provokeAdmission has admission add to the operator's workloads, and compares what the operator then writes with
// what it wrote before. The analyzer is told to expect input throughout, since it would blame defaults or recreation.
func (r *run) provokeAdmission(ctx context.Context) (string, error) {
	workloads := r.workloads()
	editable := choose(r, where(workloads, func(t *target) bool { return !t.hasFixedPods() }), maxWoken)
	fixed := createdWorkloads(where(r.baseline, write.hasFixedPods)) > 0
	if len(editable) == 0 && !fixed {
		return "", inapplicable("the operator created no workloads")
	}
	control, err := r.countRewrites(ctx, nil)
	if err != nil {
		return "", err
	}
	control.addIdleChanges(r.idleWrites)
	forgetLoops := r.markLoops()
	defer forgetLoops()
	m, stop, err := r.startMutator(ctx, r.workloadNamespaces())
	if err != nil {
		return "", err
	}
	defer stop()

	detail := "added resources, a sidecar and a toleration to " + report.Count(len(editable), "workload")
	if len(editable) > 0 {
		// Any update passes through admission.
		r.begin(diagnose.Input)
		if err := r.poke(ctx, diagnose.Poke, nil, editable); err != nil {
			return "", err
		}
		if err := r.judgeAdmission(ctx, m, control); err != nil {
			return "", err
		}
	}
	if fixed {
		err := r.replayWorkloads(ctx)
		if reason, ok := errors.AsType[inapplicable](err); ok && len(editable) > 0 {
			detail, fixed = detail+", but not to Jobs and Pods: "+string(reason), false
		} else if err != nil {
			return "", err
		}
	}
	if fixed {
		detail = "applied the samples anew while admission added resources, a sidecar and a toleration to workloads"
		if err := r.judgeAdmission(ctx, m, control); err != nil {
			return "", err
		}
	}
	stop()
	forgetLoops()
	if err := r.undoAdmission(ctx, fixed); err != nil {
		return "", err
	}
	changed := false
	m.locked(func() { changed = m.changed })
	if !changed {
		return "", inapplicable("none of the operator's workloads passed through admission")
	}
	return detail, r.quiet(ctx)
}

func (r *run) workloadNamespaces() []string {
	namespaces := map[string]bool{}
	for _, t := range r.workloads() {
		namespaces[t.namespace] = true
	}
	for _, w := range where(r.baseline, write.isWorkload) {
		namespaces[w.object.Namespace] = true
	}
	return slices.Sorted(maps.Keys(namespaces))
}

func createdWorkloads(writes []write) int {
	n := 0
	for _, w := range where(writes, write.isWorkload) {
		n += len(w.names)
	}
	return n
}

// replayWorkloads starts again, and waits for as many workloads as there were the first time.
func (r *run) replayWorkloads(ctx context.Context) error {
	if err := r.replay(ctx, nil); err != nil {
		return err
	}
	silent := r.silence()
	_, err := r.until(ctx, r.Patience, func() bool {
		created := createdWorkloads(r.snapshot().writes)
		return created >= createdWorkloads(r.baseline) || created > 0 && silent() > r.window(2*time.Second)
	})
	return err
}

func (r *run) undoAdmission(ctx context.Context, fixed bool) error {
	if fixed {
		return r.replayWorkloads(ctx)
	}
	r.begin(diagnose.Input)
	return r.each(ctx, r.workloads(), func(t *target) error {
		return r.amend(ctx, t, func(obj object) {
			for _, a := range platformAdditions(t.resource) {
				a.removeFrom(obj)
			}
		})
	})
}

func (r *run) judgeAdmission(ctx context.Context, m *mutator, control rewrites) error {
	if _, err := r.quietFor(ctx, r.window(quietWindow), busyTimeout/2); err != nil {
		return err
	}
	admitted, err := r.countRewrites(ctx, control)
	if err != nil {
		return err
	}
	// Named workloads come before their collection.
	for _, k := range slices.Backward(slices.SortedFunc(maps.Keys(admitted), key.compare)) {
		severity, evidence := diagnose.JudgeAdmission(control[k], admitted[k])
		t := r.workloadAt(k)
		if severity == "" || t == nil {
			continue
		}
		f := diagnose.Finding{
			Cause: diagnose.Admission, Severity: severity, Object: t.ref, Writers: []string{t.creator},
			Evidence: evidence, Count: admitted[k].Written + admitted[k].AtRest,
			Fix: "Set and compare only the fields that you own, " +
				"compare a hash of what you last sent, or use server-side apply.",
		}
		m.locked(func() { f.Paths = m.lacked[k.resource] })
		r.record(f)
	}
	return nil
}

// workloadAt returns the workload with a key, or one of that collection. It need not exist just now.
func (r *run) workloadAt(k key) *target {
	candidates := r.workloads()
	for _, w := range where(r.baseline, write.isWorkload) {
		candidates = append(candidates, &target{
			key: key{w.resource, w.object.Namespace, w.object.Name}, ref: w.object, creator: w.writer,
		})
	}
	i := slices.IndexFunc(candidates, func(t *target) bool { return t.key == k })
	if i < 0 {
		i = slices.IndexFunc(candidates, func(t *target) bool { return t.resource == k.resource })
	}
	if i < 0 {
		return nil
	}
	return candidates[i]
}

// countRewrites wakes the operator with a poke, or if that leads to no write with a restart, and then leaves it alone.
// Given a control, it wakes the operator again for as long as that does more than it did there.
func (r *run) countRewrites(ctx context.Context, control rewrites) (rewrites, error) {
	poke := func() error {
		r.begin(diagnose.Input)
		if err := r.poke(ctx, diagnose.Poke, nil, choose(r, r.workloads(), maxWoken)); err != nil {
			return err
		}
		if err := r.poke(ctx, diagnose.Poke, choose(r, r.parents(), maxWoken), nil); err != nil {
			return err
		}
		_, err := r.quietFor(ctx, r.window(quietWindow*2/3), r.window(quietWindow*3))
		return err
	}
	restart := func() error {
		_, err := r.restart(ctx, diagnose.Input)
		return err
	}
	counts := rewrites{}
	for _, wake := range []func() error{poke, restart} {
		for round := 1; round <= diagnose.Confirmations; round++ {
			if err := wake(); err != nil {
				return nil, err
			}
			counts.addWakeUp(r.snapshot())
			if control == nil || !counts.exceeds(control, round) {
				break
			}
		}
		if len(counts) > 0 {
			break
		}
	}
	if len(counts) == 0 {
		return counts, nil
	}
	r.begin(diagnose.Input)
	if _, err := r.quietFor(ctx, r.window(time.Second), busyTimeout*3/4); err != nil {
		return nil, err
	}
	for sent, t := range r.snapshot().requests {
		if count, written := counts[sent.key]; written && !sent.verb.Reads() && sent.subresource == "" {
			count.AtRest = max(count.AtRest, t.n)
			counts[sent.key] = count
		}
	}
	return counts, nil
}

func (c rewrites) addWakeUp(s step) {
	changed := map[key]bool{}
	for sent := range s.requests {
		if !sent.isWorkload() || sent.verb.Reads() || sent.subresource != "" {
			continue
		}
		changed[sent.key] = slices.ContainsFunc(s.writes, func(w write) bool {
			return w.resource == sent.resource && (sent.name == "" || w.object.Name == sent.name) &&
				(w.outcome == diagnose.Created || w.outcome == diagnose.Deleted || diagnose.Under(w.path, ".spec"))
		})
	}
	for k := range changed {
		count := c[k]
		count.Written++
		if changed[k] {
			count.Changed++
		}
		c[k] = count
	}
}

// addIdleChanges marks the workloads that are known to change for no reason, which one wake-up may not show.
func (c rewrites) addIdleChanges(idle map[mark]bool) {
	for m := range idle {
		if m.isWorkload() && diagnose.Under(m.path, ".spec") {
			count := c[m.key]
			count.Written, count.Changed = 1, 1
			c[m.key] = count
		}
	}
}

// exceeds reports whether each of the wake-ups so far has led to a sort of write that the control lacks.
func (c rewrites) exceeds(control rewrites, wakeUps int) bool {
	for k, count := range c {
		if count.Written == wakeUps && control[k].Written == 0 || count.Changed == wakeUps && control[k].Changed == 0 {
			return true
		}
	}
	return false
}
