package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// suspectEdit is an edit after which the children differed from those of a fresh create.
type suspectEdit struct {
	*edit
	trial       diagnose.EditTrial
	differences []diagnose.Finding
}

// provokeEdit makes each edit, and compares the children with those of a fresh create of the same spec.
// The fresh create is then edited back, which tries the opposite edit at no further cost.
func (r *run) provokeEdit(ctx context.Context) (string, error) {
	start, share := time.Now(), r.Budget
	if r.chosen("crash") {
		share = r.Budget * 3 / 5
	}
	defer func() { r.testbed.spent += min(r.since(start), share) }()
	survey, err := r.surveyEdits(ctx)
	if err != nil {
		return "", err
	}
	if line := firstPanic(r.testbed.fresh.Log); line != "" && firstPanic(r.testbed.again.Log) != "" {
		r.recordPanic(r.parentSamples()[0], "", "a create of the sample", "Apply the samples.", &panicError{line: line})
	}
	if len(survey.untried) == 0 {
		return "", inapplicable("no sample is a custom resource with a field that can be edited")
	}
	var suspects []suspectEdit
	tried, reserve := 0, time.Duration(0)
	for len(survey.untried) > 0 && (tried == 0 || r.since(start) < share-reserve) {
		edits := r.nextEdits(ctx)
		more, err := r.tryEdits(ctx, edits)
		if err != nil {
			return "", err
		}
		suspects, tried = append(suspects, more...), tried+len(edits)
		if len(suspects) > 0 {
			reserve = min(r.Patience, share/3)
		}
	}
	if tried == 0 {
		return "", inapplicable("the server refused every edit, or undid it with a default")
	}
	unconfirmed, err := r.confirmEdits(ctx, suspects, func() bool { return r.since(start) < share })
	r.noteLeftOut("edit", pathsOf(survey.untried))
	r.noteLeftOut("second run", unconfirmed)
	return survey.describe(tried, r.testbed.sideBySide()), err
}

func (s *editSurvey) describe(tried int, sideBySide string) string {
	detail := report.Count(tried, "edit") + " and their reverses" + sideBySide
	if tried == 1 {
		detail = "1 edit and its reverse"
	}
	if s.refused > 0 {
		detail += fmt.Sprintf("; the server refused %d more", s.refused)
	}
	if len(s.untried) > 0 {
		detail += fmt.Sprintf("; no time for %d more", len(s.untried))
	}
	return detail
}

func pathsOf(edits []*edit) []string {
	paths := make([]string, len(edits))
	for i, e := range edits {
		paths[i] = e.String()
	}
	return paths
}

// trialNamedIn returns the one of the first n trials whose namespace a line of the log names, or -1.
func (r *run) trialNamedIn(line string, n int) int {
	return slices.IndexFunc(r.testbed.trials[:n], func(t *trial) bool { return strings.Contains(line, t.namespace) })
}

// tryEdits halves a set of edits under which the operator panics, until it or the log has the one to blame.
func (r *run) tryEdits(ctx context.Context, edits []*edit) ([]suspectEdit, error) {
	if len(edits) == 0 {
		return nil, nil
	}
	reverses := make([]*edit, len(edits))
	for i, e := range edits {
		reverses[i] = e.reversed()
	}
	current := edits
	there, err := r.runEdits(ctx, edits)
	var back []editRun
	if err == nil {
		current = reverses
		back, err = r.runEdits(ctx, reverses)
	}
	switch p := asPanic(err); {
	case p != nil && (len(edits) == 1 || r.trialNamedIn(p.line, len(edits)) >= 0):
		i := max(0, r.trialNamedIn(p.line, len(edits)))
		if err := r.confirmPanic(ctx, current[i], p); err != nil {
			return nil, err
		}
		return r.tryEdits(ctx, slices.Concat(edits[:i], edits[i+1:]))
	case p != nil:
		first, err := r.tryEdits(ctx, edits[:len(edits)/2])
		if err != nil {
			return nil, err
		}
		second, err := r.tryEdits(ctx, edits[len(edits)/2:])
		return append(first, second...), err
	case err != nil:
		return nil, err
	}
	var suspects []suspectEdit
	for i := range edits {
		suspects = slices.Concat(suspects, r.suspect(edits[i], there[i], back[i]), r.suspect(reverses[i], back[i], there[i]))
	}
	return suspects, nil
}

// suspect compares an edit with the create from which its opposite started.
func (r *run) suspect(e *edit, run, opposite editRun) []suspectEdit {
	if !run.edited || !opposite.created || e.Fixed {
		return nil
	}
	s := suspectEdit{edit: e, trial: diagnose.EditTrial{
		Sample: e.given.ref, Path: e.Path, Old: e.Old, New: e.New, Edit: e.String(),
		Before: run.Before, After: run.After, Fresh: opposite.Before, Updated: r.testbed.edits.updated,
	}}
	s.differences = r.judgeEdit(s.trial, r.testbed.variation)
	if len(s.differences) == 0 {
		return nil
	}
	return []suspectEdit{s}
}

func (r *run) judgeEdit(t diagnose.EditTrial, v diagnose.Variation) []diagnose.Finding {
	return r.compared(func(a *diagnose.Analyzer) []diagnose.Finding { return a.JudgeEdit(t, v) })
}
