package check

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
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
	defer func() { r.lab.spent += min(r.since(start), share) }()
	survey, err := r.surveyEdits(ctx)
	if err != nil {
		return "", err
	}
	if line := firstPanic(r.lab.fresh.Log); line != "" && firstPanic(r.lab.again.Log) != "" {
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
	return survey.describe(tried, r.lab.sideBySide()), err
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

// tryEdits halves a set of edits under which the operator panics, until it has the one to blame.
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
	case p != nil && len(edits) == 1:
		return nil, r.confirmPanic(ctx, current[0], p)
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
	if !run.edited || !opposite.created {
		return nil
	}
	s := suspectEdit{edit: e, trial: diagnose.EditTrial{
		Sample: e.given.ref, Path: e.Path, Old: e.Old, New: e.New, Edit: e.String(),
		Before: run.Before, After: run.After, Fresh: opposite.Before, Updated: r.lab.edits.updated,
	}}
	s.differences = r.judgeEdit(s.trial, r.lab.variation)
	if len(s.differences) == 0 {
		return nil
	}
	return []suspectEdit{s}
}

func (r *run) judgeEdit(t diagnose.EditTrial, v diagnose.Variation) []diagnose.Finding {
	return judged(r, func(a *diagnose.Analyzer) []diagnose.Finding { return a.JudgeEdit(t, v) })
}

var topFieldPattern = regexp.MustCompile(`^(\.spec)?[.[][^.[]*`)

// topField returns the start of a path, as in .spec.tls.
func topField(path string) string { return topFieldPattern.FindString(path) }

// worthConfirming keeps a suspect for each child and part of the spec, with the first for every child in front.
func (r *run) worthConfirming(suspects []suspectEdit) []suspectEdit {
	for i, s := range suspects { // by now more is known of which children the operator updates
		suspects[i].differences = r.judgeEdit(s.trial, r.lab.variation)
	}
	lead := func(s suspectEdit) diagnose.Finding { return diagnose.Lead(s.differences) }
	slices.SortStableFunc(suspects, func(a, b suspectEdit) int {
		return cmp.Or(cmp.Compare(lead(a).Severity, lead(b).Severity), cmp.Compare(a.steps(), b.steps()))
	})
	var firsts, others []suspectEdit
	for i, s := range suspects {
		sameChild := where(suspects[:i], func(earlier suspectEdit) bool { return lead(earlier).Object == lead(s).Object })
		samePart := func(earlier suspectEdit) bool { return topField(earlier.Path) == topField(s.Path) }
		if len(sameChild) == 0 {
			firsts = append(firsts, s)
		} else if !slices.ContainsFunc(sameChild, samePart) {
			others = append(others, s)
		}
	}
	return append(firsts, others...)
}

// steps is how many changes of a sample it takes to make the edit.
func (e *edit) steps() int {
	if e.forward != nil {
		return 2
	}
	return 1
}

// confirmEdits repeats the suspects while there is time, and at least once. It returns those that it did not get to.
func (r *run) confirmEdits(ctx context.Context, suspects []suspectEdit, timeLeft func() bool) ([]string, error) {
	suspects = r.worthConfirming(suspects)
	var confirmed []suspectEdit
	defer func() { r.recordEdits(confirmed) }()
	for len(suspects) > 0 && (len(confirmed) == 0 && r.lab.retries < maxRetries || timeLeft()) {
		batch := suspects[:min(len(suspects), len(r.lab.trials))]
		suspects = suspects[len(batch):]
		r.lab.retries++
		more, err := r.repeatEdits(ctx, batch)
		if err := cmp.Or(r.survived(ctx, update, err), r.resetTrials(ctx)); err != nil && asPanic(err) == nil {
			return nil, err
		}
		confirmed = append(confirmed, more...)
	}
	var left []string
	for _, s := range suspects {
		child := diagnose.Lead(s.differences).Object
		if !slices.ContainsFunc(confirmed, func(c suspectEdit) bool { return diagnose.Lead(c.differences).Object == child }) {
			left = append(left, s.String())
		}
	}
	return left, nil
}

// repeatEdits makes the fresh creates and the edits again, and gives the operator its whole patience for the edits.
func (r *run) repeatEdits(ctx context.Context, suspects []suspectEdit) ([]suspectEdit, error) {
	trials, edits := r.lab.trials[:len(suspects)], make([]*edit, len(suspects))
	second, variations := make([]diagnose.EditTrial, len(suspects)), make([]diagnose.Variation, len(suspects))
	for i, s := range suspects {
		// One at a time, so that all of the operator's log is about this one.
		fresh, err := r.advanceAnswered(ctx, trials[i:i+1], r.creating(variant{s.given, s.to}))
		if err != nil {
			return nil, err
		}
		edits[i], second[i] = s.edit, s.trial
		second[i].Fresh, variations[i] = fresh[0], r.lab.variation.With(s.trial.Fresh, fresh[0])
	}
	if err := r.clearTrials(ctx); err != nil {
		return nil, err
	}
	before, err := r.advanceAnswered(ctx, trials, r.creating(startsOf(edits)...))
	if err != nil {
		return nil, err
	}
	judge := func(after []diagnose.Snapshot) (confirmed []suspectEdit) {
		for i, s := range suspects {
			second[i].Before, second[i].After = before[i], after[i]
			again := r.judgeEdit(second[i], variations[i].With(s.trial.Before, before[i]))
			s.differences = diagnose.Confirmed(s.differences, again)
			if len(s.differences) > 0 && trials[i].refusal == nil {
				confirmed = append(confirmed, s)
			}
		}
		return confirmed
	}
	if _, err := r.advance(ctx, trials, r.editing(edits)); err != nil {
		return nil, err
	}
	after, err := r.awaitOutcome(ctx, trials, func(now []diagnose.Snapshot) bool { return len(judge(now)) == 0 })
	if err != nil {
		return nil, err
	}
	return judge(after), nil
}

// recordEdits makes one finding of all the edits that one child ignores.
func (r *run) recordEdits(confirmed []suspectEdit) {
	for i, s := range confirmed {
		f := diagnose.Lead(s.differences)
		sameChild := func(other suspectEdit) bool { return diagnose.Lead(other.differences).Object == f.Object }
		if slices.IndexFunc(confirmed, sameChild) < i {
			continue
		}
		var more []string
		for _, other := range where(confirmed[i+1:], sameChild) {
			f = diagnose.Lead([]diagnose.Finding{f, diagnose.Lead(other.differences)})
			more = append(more, other.String())
		}
		if len(more) > 0 {
			f.Evidence += " It differs from a fresh one after " + strings.Join(more, ", and after ") + " too."
		}
		r.recordTrial(f, s.reproduce())
	}
}
