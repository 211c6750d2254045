package check

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
)

var topFieldPattern = regexp.MustCompile(`^(\.spec)?[.[][^.[]*`)

// topField returns the start of a path, as in .spec.tls.
func topField(path string) string { return topFieldPattern.FindString(path) }

// worthConfirming keeps a suspect for each child and part of the spec, with the first for every child in front.
func (r *run) worthConfirming(suspects []suspectEdit) []suspectEdit {
	for i, s := range suspects { // by now more is known of which children the operator updates
		suspects[i].differences = r.judgeEdit(s.trial, r.testbed.variation)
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
	for len(suspects) > 0 && (len(confirmed) == 0 && r.testbed.retries < maxRetries || timeLeft()) {
		batch := suspects[:min(len(suspects), len(r.testbed.trials))]
		if !timeLeft() {
			batch = batch[:min(len(batch), maxRetries)]
		}
		suspects = suspects[len(batch):]
		r.testbed.retries++
		more, err := r.repeatEdits(ctx, batch)
		if err := cmp.Or(r.survived(ctx, update, err), r.resetTrials(ctx)); err != nil && asPanic(err) == nil {
			return nil, err
		}
		if err != nil {
			r.note("The operator exited during a second run of %s, which so was not judged.", batch[0])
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
	trials, edits := r.testbed.trials[:len(suspects)], make([]*edit, len(suspects))
	second, variations := make([]diagnose.EditTrial, len(suspects)), make([]diagnose.Variation, len(suspects))
	for i, s := range suspects {
		// One at a time, so that all of the operator's log is about this one.
		fresh, err := r.advanceAnswered(ctx, trials[i:i+1], r.creating(variant{s.given, s.to}))
		if err != nil {
			return nil, err
		}
		edits[i], second[i] = s.edit, s.trial
		second[i].Fresh, variations[i] = fresh[0], r.testbed.variation.With(s.trial.Fresh, fresh[0])
	}
	if err := r.resetTrials(ctx); err != nil {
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
