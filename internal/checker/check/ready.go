package check

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// maxReadyEdits is how many edits are tried with each obstacle.
const maxReadyEdits = 3

// provokeReady keeps an edit from taking effect, and looks whether the status claims that it has.
func (r *run) provokeReady(ctx context.Context) (string, error) {
	if !r.testbed.fresh.ClaimsReady() {
		return "", inapplicable("no sample's status says for which generation it is ready")
	}
	edits, err := r.effectiveEdits(ctx, r.Budget/6)
	if err != nil {
		return "", err
	}
	if len(edits) == 0 {
		return "", inapplicable("no edit changed a child")
	}
	rolling := where(edits, func(e *edit) bool { return slices.ContainsFunc(e.writes, diagnose.Action.RollsPods) })
	edits, rolling = edits[:min(len(edits), maxReadyEdits)], rolling[:min(len(rolling), 1)]
	done := []string{"refused the writes of " + report.Count(len(edits), "edit")}
	if err := r.tryReady(ctx, edits, false); err != nil {
		return "", err
	}
	if r.ReadyWorkloads && len(rolling) > 0 {
		done, err = append(done, "held back a rollout"), r.tryReady(ctx, rolling, true)
	}
	return strings.Join(done, ", and "), err
}

// tryReady reports the first of the edits that is falsely ready twice.
func (r *run) tryReady(ctx context.Context, edits []*edit, holdRollout bool) error {
	for batch := range slices.Chunk(edits, len(r.testbed.trials)) {
		first, err := r.runObstructed(ctx, batch, holdRollout, false)
		if asPanic(err) != nil {
			return r.blamePanicOnObstacle(ctx, batch, holdRollout)
		}
		if err != nil {
			return err
		}
		i := slices.IndexFunc(first, func(found []diagnose.Finding) bool { return len(found) > 0 })
		if i < 0 {
			continue
		}
		second, err := r.runObstructed(ctx, batch[i:i+1], holdRollout, true)
		if err != nil {
			return err
		}
		if confirmed := diagnose.Confirmed(first[i], second[0]); len(confirmed) > 0 {
			r.recordTrial(confirmed[0], reproduceObstructed(batch[i], holdRollout))
			return nil
		}
	}
	return nil
}

func reproduceObstructed(e *edit, holdRollout bool) string {
	if holdRollout {
		return "Before the last step, keep new Pods from starting. " + e.reproduce()
	}
	return "Before the last step, have the server refuse the operator's writes of children. " + e.reproduce()
}

// blamePanicOnObstacle tries each edit again by itself. To exit on a failed write, with no panic, is no fault.
func (r *run) blamePanicOnObstacle(ctx context.Context, edits []*edit, holdRollout bool) error {
	for _, e := range edits {
		_, err := r.runObstructed(ctx, []*edit{e}, holdRollout, false)
		p := asPanic(err)
		if p != nil && p.line != "" {
			after := e.String() + " that could not take effect"
			r.recordPanic(e.given, e.Path, after, reproduceObstructed(e, holdRollout), p)
			return nil
		}
		if p == nil && err != nil {
			return err
		}
	}
	return inapplicable("the operator exited when an edit could not take effect, and was restarted as its Pod would be")
}

func (r *run) runObstructed(
	ctx context.Context, edits []*edit, holdRollout, confirming bool,
) ([][]diagnose.Finding, error) {
	trials := r.testbed.trials[:len(edits)]
	before, err := r.advanceAnswered(ctx, trials, r.creating(startsOf(edits)...))
	if err != nil {
		return nil, err
	}
	r.holdingRollouts.Store(holdRollout)
	defer r.holdingRollouts.Store(false)
	if !holdRollout {
		r.refuseWrites(trials, func(_ int, req proxy.Request) bool {
			return !r.isParentResource(req.Resource.GroupResource())
		})
	}
	after, err := r.advance(ctx, trials, r.editing(edits))
	if err == nil && confirming {
		// The claim was false when it was made, so a short wait only rules out one that a pass takes back at once.
		err = r.awaitRest(ctx, r.window(shortRest))
		after = r.snapshots(trials)
	}
	if err := r.survived(ctx, update, err); err != nil {
		return nil, err
	}
	found := make([][]diagnose.Finding, len(edits))
	for i, e := range edits {
		run := diagnose.Run{Before: before[i], After: after[i]}
		t := diagnose.ReadyTrial{Run: run, Sample: e.given.ref, Path: e.Path, RolloutHeld: holdRollout}
		found[i] = diagnose.ApartFromLoops(diagnose.JudgeReady(t), r.testbed.earlier)
	}
	return found, r.resetTrials(ctx)
}

// heldRolloutPatch returns the status patch of a workload whose old Pods all still serve, and which has no new one.
// It leaves the observed generation behind too, so that an operator may go by either sign.
func heldRolloutPatch(obj *unstructured.Unstructured) object {
	status := object{"updatedReplicas": 0}
	switch obj.GetKind() {
	case "DaemonSet":
		status = object{"updatedNumberScheduled": 0}
	case "StatefulSet":
		status["updateRevision"] = obj.GetName() + "-next"
	}
	return object{"status": status}
}
