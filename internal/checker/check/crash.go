package check

import (
	"context"
	"fmt"
	"slices"
	"time"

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
	start, share := time.Now(), r.Budget-r.testbed.spent
	edits, err := r.effectiveEdits(ctx, share/3)
	if err != nil {
		return "", err
	}
	points := crashPoints(r.testbed.fresh.Writes(), edits)
	if len(points) == 0 {
		return "", inapplicable("the operator needs only one write for a create or an edit")
	}
	unbroken, kills := map[unbrokenKey]diagnose.Run{}, 0
	r.testbed.retries = 0
	for len(points) > 0 && (kills == 0 || r.since(start) < share) {
		batch := points[:min(len(points), len(r.testbed.trials))]
		points, kills = points[len(batch):], kills+len(batch)
		suspects, err := r.tryCrashes(ctx, batch, unbroken)
		if err != nil {
			return "", err
		}
		for _, s := range suspects {
			switch {
			case r.knowsCrash(s):
			case r.testbed.retries < maxRetries || r.since(start) < share:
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
	return detail + r.testbed.sideBySide(), nil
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
	trials, known := r.testbed.trials[:len(points)], true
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
		differences := r.judgeCrash(p, unbroken[unbrokenKey{trials[i], p.edit}], runs[i], r.testbed.variation)
		if len(differences) > 0 {
			suspects = append(suspects, suspectCrash{p, differences})
		}
	}
	return suspects, r.resetTrials(ctx)
}

func (r *run) judgeCrash(
	p crashPoint, unbroken diagnose.Run, crashed crashRun, v diagnose.Variation,
) []diagnose.Finding {
	if !crashed.reached {
		return nil
	}
	t := diagnose.CrashTrial{
		Unbroken: unbroken, Crashed: crashed.Run, Write: crashed.last, During: p.move(), Exits: r.operator.alive() != nil,
	}
	return r.compared(func(a *diagnose.Analyzer) []diagnose.Finding { return a.JudgeCrash(t, v) })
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
	r.testbed.retries++
	trials, points := r.testbed.trials[:1], []crashPoint{s.crashPoint}
	first, err := r.runUnbroken(ctx, trials, points, false)
	if err != nil {
		return err
	}
	second, err := r.runUnbroken(ctx, trials, points, true)
	if err != nil {
		return err
	}
	variation := r.testbed.variation.With(first[0].After, second[0].After)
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
