package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
)

// provokeUpgrade lets the old operator create the samples' children, and then swaps in the new one.
func (r *run) provokeUpgrade(ctx context.Context) (string, error) {
	if len(r.UpgradeFrom) == 0 {
		return "", inapplicable("--upgrade-from was not given")
	}
	// The user has asked for this by name, so a failure must not end in a quiet verdict.
	detail, err := onTestbed(func(r *run, ctx context.Context) (string, error) {
		return "let the old operator settle, and swapped in the new one", r.tryUpgrade(ctx)
	})(r, ctx)
	if err != nil && ctx.Err() == nil {
		return "", inconclusive("the upgrade could not be tried: " + err.Error())
	}
	return detail, err
}

func (r *run) tryUpgrade(ctx context.Context) error {
	first, err := r.runUpgrade(ctx)
	if err != nil || len(first) == 0 {
		return err
	}
	second, err := r.runUpgrade(ctx)
	confirmed := diagnose.Confirmed(first, second)
	for i, f := range confirmed {
		sameObject := func(g diagnose.Finding) bool { return g.Object == f.Object }
		if slices.IndexFunc(confirmed, sameObject) == i {
			r.recordTrial(diagnose.Lead(where(confirmed, sameObject)),
				"Apply the samples while the old operator runs, stop it, and start the new one.")
		}
	}
	return err
}

func (r *run) runUpgrade(ctx context.Context) ([]diagnose.Finding, error) {
	home, opening := []*trial{r.testbed.home}, r.opening
	var t diagnose.UpgradeTrial
	// The old operator may watch other kinds, and need other permissions.
	r.operator.kill()
	r.operator.command, r.opening = r.UpgradeFrom, nil
	r.enforceRoles(false)
	err := r.settleOldOperator(ctx, &t)
	r.operator.kill()
	r.operator.command, r.opening = r.Command, opening
	r.enforceRoles(true)
	if err != nil {
		log := r.operator.log.lines(r.rec.scrub)
		return nil, fmt.Errorf("with the old command, %w. Its log ends: %s", err, strings.Join(log[max(0, len(log)-3):], " "))
	}
	r.start(ctx, nil, nil)
	err = r.restartTrials(ctx)
	if err == nil {
		err = r.awaitRest(ctx, r.window(shortRest))
	}
	t.Upgraded, t.Exits = r.snapshots(home)[0], r.operator.alive() != nil
	if err != nil && !t.Exits {
		return nil, err
	}
	found := r.compared(func(a *diagnose.Analyzer) []diagnose.Finding { return a.JudgeUpgrade(t) })
	return found, r.resetTrials(ctx)
}

func (r *run) settleOldOperator(ctx context.Context, t *diagnose.UpgradeTrial) error {
	home := []*trial{r.testbed.home}
	if err := r.restartTrials(ctx); err != nil {
		return err
	}
	r.start(ctx, home, r.creating())
	if refusal := r.testbed.home.refusal; refusal != nil {
		return refusal
	}
	fresh := r.testbed.fresh
	works := func(s diagnose.Snapshot) bool {
		// An older status may say less, but it must not say that the sample fails.
		return len(s.Writes()) > 0 && (s.Created() || !fresh.Created()) && (!s.Unready() || fresh.Unready())
	}
	_, err := r.awaitOutcome(ctx, home, func(now []diagnose.Snapshot) bool { return works(now[0]) })
	if err == nil {
		err = r.awaitRest(ctx, max(r.testbed.pause, r.window(shortRest)))
	}
	if err != nil {
		return err
	}
	t.Settled = r.snapshots(home)[0]
	if !works(t.Settled) {
		return inapplicable("the samples did not come as far as they do with the new one")
	}
	r.start(ctx, nil, nil)
	err = r.restartTrials(ctx)
	t.Restarted = r.snapshots(home)[0]
	return err
}
