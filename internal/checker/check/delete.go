package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/diagnose"
)

// deletionMode is one way in which samples are deleted.
type deletionMode struct {
	how, reproduce string
	policy         metav1.DeletionPropagation
	inputsFirst    bool
}

var deletionModes = []deletionMode{
	{"in the background", "kubectl delete", metav1.DeletePropagationBackground, false},
	{"in the foreground", "kubectl delete --cascade=foreground", metav1.DeletePropagationForeground, false},
	{
		"after the Secrets and ConfigMaps among the samples", "delete the Secrets and ConfigMaps, and kubectl delete",
		metav1.DeletePropagationBackground, true,
	},
}

func (s *sample) isInput() bool { return s.rank() == 2 }

// provokeDelete deletes the samples in each way, and looks whether they go, and what stays.
func (r *run) provokeDelete(ctx context.Context) (string, error) {
	hasInputs := slices.ContainsFunc(r.samples, func(s *sample) bool { return s.isInput() && !r.isParent(s) })
	modes := where(deletionModes, func(m deletionMode) bool { return hasInputs || !m.inputsFirst })
	r.finishingJobs.Store(true) // a finalizer may run one
	defer r.finishingJobs.Store(false)
	var hows []string
	for batch := range slices.Chunk(modes, len(r.testbed.trials)) {
		if err := r.tryDeletions(ctx, batch); err != nil {
			return "", err
		}
		for _, m := range batch {
			hows = append(hows, m.how)
		}
	}
	return "deleted the samples " + strings.Join(hows, ", "), nil
}

func (r *run) tryDeletions(ctx context.Context, modes []deletionMode) error {
	first, err := r.runDeletions(ctx, modes, false)
	if asPanic(err) != nil {
		return r.blamePanicOnDeletion(ctx, modes)
	}
	if err != nil {
		return err
	}
	for i, m := range modes {
		if !slices.ContainsFunc(first[i], r.isNewDeletionFault) {
			continue
		}
		// By itself, so that all of the operator's log is about this one.
		second, err := r.runDeletions(ctx, []deletionMode{m}, true)
		if err != nil {
			return err
		}
		confirmed := where(diagnose.Confirmed(first[i], second[0]), r.isNewDeletionFault)
		if len(confirmed) > 0 {
			r.recordTrial(diagnose.Lead(confirmed), r.reproduceDeletion(m))
		}
	}
	return nil
}

func (r *run) isNewDeletionFault(f diagnose.Finding) bool {
	return !slices.ContainsFunc(r.findings, func(g diagnose.Finding) bool {
		return g.Cause == f.Cause && (g.Object == f.Object || slices.Contains(g.Others, f.Object))
	})
}

func (r *run) reproduceDeletion(m deletionMode) string {
	parent := r.parents()[0]
	command := fmt.Sprintf("Apply the samples, and then: %s %s %s", m.reproduce, parent.resource, parent.name)
	if parent.namespace != "" {
		command += " -n " + parent.namespace
	}
	if len(r.parents()) > 1 {
		command += ", together with the other samples"
	}
	return command
}

// blamePanicOnDeletion tries each way by itself, twice.
func (r *run) blamePanicOnDeletion(ctx context.Context, modes []deletionMode) error {
	for _, m := range modes {
		var p *panicError
		for range 2 {
			_, err := r.runDeletions(ctx, []deletionMode{m}, false)
			p = asPanic(err)
			if p == nil && err != nil {
				return err
			}
			if p == nil {
				break
			}
		}
		if p != nil {
			r.recordPanic(r.parentSamples()[0], "", "a deletion of the sample "+m.how, r.reproduceDeletion(m), p)
		}
	}
	return nil
}

// runDeletions creates the samples in a trial for each mode, deletes them, and returns what is amiss in each.
func (r *run) runDeletions(ctx context.Context, modes []deletionMode, confirming bool) ([][]diagnose.Finding, error) {
	trials := r.testbed.trials[:len(modes)]
	before, err := r.advanceAnswered(ctx, trials, r.creating())
	if err == nil && slices.ContainsFunc(modes, func(m deletionMode) bool { return m.inputsFirst }) {
		_, err = r.advance(ctx, trials, func(ctx context.Context, i int, t *trial) error {
			inputs := where(t.samples, func(s *sample) bool { return modes[i].inputsFirst && s.isInput() && !r.isParent(s) })
			return r.deleteSamples(ctx, inputs, metav1.DeletePropagationBackground)
		})
	}
	if err == nil {
		err = r.deleteParents(ctx, trials, modes)
	}
	found, notes := make([][]diagnose.Finding, len(modes)), make([]string, len(modes))
	judge := func(after []diagnose.Snapshot) (clean bool) {
		for i, m := range modes {
			found[i], notes[i] = r.judgeDeletion(trials[i], m, diagnose.Run{Before: before[i], After: after[i]})
		}
		// More time does not undo a child that was made again.
		return !slices.ContainsFunc(slices.Concat(found...), func(f diagnose.Finding) bool {
			return isHeldByFinalizer(f) || f.Cause == diagnose.Leak
		})
	}
	if err == nil && confirming {
		_, err = r.awaitOutcome(ctx, trials, judge)
	}
	if err := r.survived(ctx, deletion, err); err != nil {
		return nil, err
	}
	judge(r.snapshots(trials))
	for _, note := range where(notes, func(note string) bool { return note != "" }) {
		r.note("%s", note)
	}
	if confirming && slices.ContainsFunc(found[0], isHeldByFinalizer) {
		if err := r.restartTrials(ctx); err != nil {
			return nil, err
		}
		now, _ := r.judgeDeletion(trials[0], modes[0], diagnose.Run{Before: before[0], After: r.snapshots(trials)[0]})
		if !slices.ContainsFunc(now, isHeldByFinalizer) {
			found[0][0].Severity = diagnose.Warning
			found[0][0].Evidence += " A restart ended it, so the operator may only wait for longer than --patience."
		}
	}
	return found, r.resetTrials(ctx)
}

func isHeldByFinalizer(f diagnose.Finding) bool {
	return f.Cause == diagnose.StuckDeletion && len(f.Paths) > 0
}

// deleteParents keeps a parent in its foreground deletion until the operator has had its say. In a cluster the
// Pods take that long, and whether a child is made again in time would otherwise be a race.
func (r *run) deleteParents(ctx context.Context, trials []*trial, modes []deletionMode) error {
	r.holdingDeletions.Store(true)
	_, err := r.advance(ctx, trials, func(ctx context.Context, i int, t *trial) error {
		return r.deleteSamples(ctx, where(t.samples, r.isParent), modes[i].policy)
	})
	r.holdingDeletions.Store(false)
	if err != nil {
		return err
	}
	return r.awaitRest(ctx, r.testbed.pause)
}

func (r *run) deleteSamples(ctx context.Context, samples []*sample, policy metav1.DeletionPropagation) error {
	for _, s := range slices.Backward(samples) {
		resource, _ := r.api.at(&s.target)
		err := resource.Delete(ctx, s.name, metav1.DeleteOptions{PropagationPolicy: &policy})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (r *run) judgeDeletion(t *trial, m deletionMode, run diagnose.Run) (found []diagnose.Finding, note string) {
	if t.refusal != nil {
		return nil, fmt.Sprintf("The server refused to delete a sample, so its deletion was not judged: %v", t.refusal)
	}
	deletion := diagnose.DeletionTrial{
		Run: run, How: m.how, Foreground: m.policy == metav1.DeletePropagationForeground, WorkloadsReady: r.ReadyWorkloads,
	}
	for _, s := range r.samples {
		deletion.Given = append(deletion.Given, s.object.Object)
	}
	r.rec.locked(func() { found, note = r.rec.analyzer.JudgeDeletion(deletion, r.testbed.variation) })
	return diagnose.ApartFromLoops(found, r.testbed.earlier), note
}
