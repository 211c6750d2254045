package check

import (
	"context"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
)

// prepareMoves creates the samples where the move is an edit. It returns their states, and the moves.
func (r *run) prepareMoves(
	ctx context.Context, trials []*trial, points []crashPoint,
) ([]diagnose.Snapshot, move, error) {
	edits := make([]*edit, len(points))
	for i, p := range points {
		edits[i] = p.edit
	}
	create, edit := r.creating(startsOf(edits)...), r.editing(edits)
	next := func(ctx context.Context, i int, t *trial) error {
		if edits[i] == nil {
			return create(ctx, i, t)
		}
		return edit(ctx, i, t)
	}
	if !slices.ContainsFunc(points, func(p crashPoint) bool { return p.edit != nil }) {
		return make([]diagnose.Snapshot, len(trials)), next, nil
	}
	before, err := r.advanceAnswered(ctx, trials, func(ctx context.Context, i int, t *trial) error {
		if edits[i] == nil {
			return nil
		}
		return create(ctx, i, t)
	})
	return before, next, err
}

// runUnbroken makes the moves undisturbed. A restart at their end shows what any restart changes.
func (r *run) runUnbroken(
	ctx context.Context, trials []*trial, points []crashPoint, restart bool,
) ([]diagnose.Run, error) {
	before, next, err := r.prepareMoves(ctx, trials, points)
	if err == nil && restart {
		err = r.pause(ctx, time.Second) // a stamp in whole seconds then differs from that of the create
	}
	if err == nil {
		_, err = r.advanceAnswered(ctx, trials, next)
	}
	if err == nil && restart {
		err = r.restartTrials(ctx)
	}
	if err != nil {
		return nil, err
	}
	runs := make([]diagnose.Run, len(trials))
	for i, after := range r.snapshots(trials) {
		runs[i] = diagnose.Run{Before: before[i], After: after}
	}
	return runs, r.resetTrials(ctx)
}

// runCrashed lets no write through in a trial that has reached its point. To the cluster that is a crash, so one kill
// serves for all the trials. The runs are valid even if the operator then exits.
func (r *run) runCrashed(
	ctx context.Context, trials []*trial, points []crashPoint, wait time.Duration,
) ([]crashRun, error) {
	runs := make([]crashRun, len(trials))
	before, next, err := r.prepareMoves(ctx, trials, points)
	if err == nil {
		err = r.pause(ctx, wait)
	}
	if err != nil {
		return runs, err
	}
	landed := func(i int) []diagnose.Action {
		r.proxy.Flush()
		return where(r.actionsIn(trials[i]), diagnose.Action.Landed)
	}
	r.begin(diagnose.Input)
	r.refuseWrites(trials, func(i int, _ proxy.Request) bool { return len(landed(i)) >= points[i].writes })
	r.start(ctx, trials, next)
	// An operator that exits on a refusal has crashed all the same.
	_ = r.awaitRestOr(ctx, max(r.testbed.pause, r.window(shortRest)), func() bool {
		for i, p := range points {
			if len(landed(i)) < p.writes {
				return false
			}
		}
		return true
	})
	r.operator.kill()
	for i, atKill := range r.snapshots(trials) {
		writes := atKill.Writes()
		if len(writes) >= points[i].writes {
			runs[i].reached, runs[i].last = true, writes[len(writes)-1]
		}
	}
	err = r.restartTrials(ctx)
	if r.operator.alive() != nil { // its Pod would be restarted too
		err = r.restartTrials(ctx)
	}
	for i, after := range r.snapshots(trials) {
		runs[i].Run = diagnose.Run{Before: before[i], After: after}
	}
	return runs, err
}
