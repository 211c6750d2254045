package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// crashPoint is the moment after a number of the operator's writes for an edit, or with none for the create.
type crashPoint struct {
	edit   *edit
	writes int
}

func (p crashPoint) move() string {
	if p.edit == nil {
		return "the create"
	}
	return "its work on " + p.edit.String()
}

func (p crashPoint) String() string { return fmt.Sprintf("after write %d of %s", p.writes, p.move()) }

// crashRun is a move with a kill at a point. It is not reached if the operator wrote less than before.
type crashRun struct {
	diagnose.Run
	reached bool
	last    diagnose.Action
}

// provokeCrash kills the operator after each write but the last, and compares the end with that of an unbroken run.
func (r *run) provokeCrash(ctx context.Context) (string, error) {
	start, share := time.Now(), r.Budget-r.lab.spent
	edits, err := r.effectiveEdits(ctx, share/3)
	if err != nil {
		return "", err
	}
	points := crashPoints(r.lab.fresh.Writes(), edits)
	if len(points) == 0 {
		return "", inapplicable("the operator needs only one write for a create or an edit")
	}
	unbroken, kills := map[unbrokenKey]diagnose.Run{}, 0
	r.lab.retries = 0
	for len(points) > 0 && (kills == 0 || r.since(start) < share) {
		batch := points[:min(len(points), len(r.lab.trials))]
		points, kills = points[len(batch):], kills+len(batch)
		suspects, err := r.tryCrashes(ctx, batch, unbroken)
		if err != nil {
			return "", err
		}
		for _, s := range suspects {
			switch {
			case r.knowsCrash(s):
			case r.lab.retries < maxRetries || r.since(start) < share:
				err = r.confirmCrash(ctx, s)
			default:
				r.noteLeftOut("second run", []string{s.String()})
			}
			if err != nil {
				return "", err
			}
		}
	}
	var left []string
	for _, p := range points {
		left = append(left, p.String())
	}
	r.noteLeftOut("kill", left)
	detail := report.Count(kills, "kill") + " during the create"
	if len(edits) > 0 {
		detail += " and " + report.Count(len(edits), "edit")
	}
	return detail + r.lab.sideBySide(), nil
}

// crashPoints takes turns between the moves, so that a long create does not use up the budget.
func crashPoints(create []diagnose.Action, edits []*edit) []crashPoint {
	var creates, updates []crashPoint
	for n := 1; n < len(create); n++ {
		creates = append(creates, crashPoint{nil, n})
	}
	// The more writes an edit takes, the more there is to go wrong.
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b *edit) int { return len(b.writes) - len(a.writes) })
	for _, e := range edits {
		for n := 1; n < len(e.writes); n++ {
			updates = append(updates, crashPoint{e, n})
		}
	}
	var points []crashPoint
	for i := range max(len(creates), len(updates)) {
		points = slices.Concat(points, creates[min(i, len(creates)):min(i+1, len(creates))],
			updates[min(i, len(updates)):min(i+1, len(updates))])
	}
	return points
}

// unbrokenKey has the trial too, since a hash may cover the namespace.
type unbrokenKey struct {
	trial *trial
	edit  *edit
}

type suspectCrash struct {
	crashPoint
	differences []diagnose.Finding
}

func (r *run) tryCrashes(ctx context.Context, points []crashPoint, unbroken map[unbrokenKey]diagnose.Run) (
	[]suspectCrash, error,
) {
	trials, known := r.lab.trials[:len(points)], true
	for i, p := range points {
		_, ok := unbroken[unbrokenKey{trials[i], p.edit}]
		known = known && ok
	}
	if !known {
		runs, err := r.runUnbroken(ctx, trials, points, false)
		if err != nil {
			return nil, err
		}
		for i, p := range points {
			unbroken[unbrokenKey{trials[i], p.edit}] = runs[i]
		}
	}
	runs, err := r.runCrashed(ctx, trials, points, 0)
	died := r.operator.alive() != nil
	if err != nil && !died {
		return nil, err
	}
	var suspects []suspectCrash
	for i, p := range points {
		differences := r.judgeCrash(p, unbroken[unbrokenKey{trials[i], p.edit}], runs[i], r.lab.variation)
		if len(differences) > 0 {
			suspects = append(suspects, suspectCrash{p, differences})
		}
	}
	return suspects, r.resetTrials(ctx)
}

func (r *run) judgeCrash(p crashPoint, unbroken diagnose.Run, crashed crashRun, v diagnose.Variation) []diagnose.Finding {
	if !crashed.reached {
		return nil
	}
	t := diagnose.CrashTrial{
		Unbroken: unbroken, Crashed: crashed.Run, Write: crashed.last, During: p.move(), Exits: r.operator.alive() != nil,
	}
	return judged(r, func(a *diagnose.Analyzer) []diagnose.Finding { return a.JudgeCrash(t, v) })
}

// prepareMoves creates the samples where the move is an edit. It returns their states, and the moves.
func (r *run) prepareMoves(ctx context.Context, trials []*trial, points []crashPoint) ([]diagnose.Snapshot, move, error) {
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
func (r *run) runUnbroken(ctx context.Context, trials []*trial, points []crashPoint, restart bool) ([]diagnose.Run, error) {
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
	return runs, r.clearTrials(ctx)
}

// runCrashed lets no write through in a trial that has reached its point. To the cluster that is a crash, so one kill
// serves for all the trials. The runs are valid even if the operator then exits.
func (r *run) runCrashed(ctx context.Context, trials []*trial, points []crashPoint, wait time.Duration) ([]crashRun, error) {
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
	_ = r.awaitRestOr(ctx, max(r.lab.pause, r.window(shortRest)), func() bool {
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

// knowsCrash reports whether another point has shown the same harm.
func (r *run) knowsCrash(s suspectCrash) bool {
	lead := diagnose.Lead(s.differences)
	return slices.ContainsFunc(r.findings, func(f diagnose.Finding) bool {
		return f.Cause == diagnose.CrashUnsafe && f.Severity <= lead.Severity &&
			(f.Object == lead.Object || slices.Contains(f.Others, lead.Object))
	})
}

// confirmCrash repeats one point by itself, beside two unbroken runs, and gives the operator its whole patience.
func (r *run) confirmCrash(ctx context.Context, s suspectCrash) error {
	r.lab.retries++
	trials, points := r.lab.trials[:1], []crashPoint{s.crashPoint}
	first, err := r.runUnbroken(ctx, trials, points, false)
	if err != nil {
		return err
	}
	second, err := r.runUnbroken(ctx, trials, points, true)
	if err != nil {
		return err
	}
	variation := r.lab.variation.With(first[0].After, second[0].After)
	runs, err := r.runCrashed(ctx, trials, points, time.Second)
	judge := func(now []diagnose.Snapshot) []diagnose.Finding {
		runs[0].After = now[0]
		return diagnose.Confirmed(s.differences, r.judgeCrash(s.crashPoint, second[0], runs[0], variation))
	}
	if err == nil {
		_, err = r.awaitOutcome(ctx, trials, func(now []diagnose.Snapshot) bool { return len(judge(now)) == 0 })
	}
	if err != nil && r.operator.alive() == nil {
		return err
	}
	if confirmed := judge(r.snapshots(trials)); len(confirmed) > 0 {
		steps := "Apply the samples."
		if s.edit != nil {
			steps = s.edit.reproduce()
		}
		r.recordTrial(diagnose.Lead(confirmed),
			fmt.Sprintf("%s Kill the operator right after %s, and start it again.", steps, runs[0].last))
	}
	return r.resetTrials(ctx)
}
