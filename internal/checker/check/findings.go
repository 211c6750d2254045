package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// conclude fills in the report. Errors found before the operator failed still stand.
func (r *run) conclude(stopped string) {
	r.proxy.Flush()
	found, rhythms, timeline := r.rec.results()
	found = diagnose.Merge(append(found, r.findings...), false)
	out := &r.report
	out.Findings, out.Accepted = partition(found, r.Accept)
	out.Rhythms, out.Timeline, out.Verdict = rhythms, timeline, report.VerdictOf(out.Findings)
	if stopped != "" {
		out.Reason = r.rec.scrub(stopped)
		out.Log = r.operator.log.lines(r.rec.scrub)
		if out.Verdict == report.Quiet {
			out.Verdict = report.Inconclusive
		}
		return
	}
	switch stuck := r.judgeSamples(); {
	case stuck == "":
	case out.Verdict == report.Findings:
		r.note("%s", stuck)
	default:
		out.Verdict, out.Reason, out.Log = report.Inconclusive, stuck, r.operator.log.lines(r.rec.scrub)
	}
	for _, a := range r.Accept {
		if !slices.ContainsFunc(out.Accepted, a.covers) {
			r.note("The accepted finding %q was not seen.", a)
		}
	}
	if r.MetricsURL == "" {
		r.note("A loop that only reads the cache or calls other services shows here only by its CPU time. " +
			"Give --metrics-url to count reconciles too.")
	}
}

func (r *run) note(format string, args ...any) {
	if note := r.rec.scrub(fmt.Sprintf(format, args...)); !slices.Contains(r.report.Notes, note) {
		r.report.Notes = append(r.report.Notes, note)
	}
}

// find records the finding of an experiment, from the writes that bear it out.
func (r *run) find(cause diagnose.Cause, severity diagnose.Severity, writes []write, evidence string) {
	for _, w := range writes {
		f := diagnose.Finding{
			Cause: cause, Severity: severity, Object: w.object, Writers: []string{w.writer},
			Evidence: evidence, Provocation: r.phase, Count: w.count,
		}
		if w.change.Path != "" {
			f.Paths = []string{w.change.Path}
			f.Example = &diagnose.Change{
				Path: w.change.Path, Before: r.rec.scrub(w.change.Before), After: r.rec.scrub(w.change.After),
			}
		}
		r.findings = append(r.findings, f)
	}
}

// oneFault keeps the writes of one kind of object, preferring a child to the status that reports on it.
func oneFault(writes []write) []write {
	if len(writes) == 0 {
		return nil
	}
	lead := writes[max(0, slices.IndexFunc(writes, func(w write) bool {
		return !strings.HasPrefix(w.change.Path, ".status")
	}))]
	return where(writes, func(w write) bool { return w.object.GroupKind() == lead.object.GroupKind() })
}

// judged asks the analyzer, which hides credentials, for a judgement.
func judged[T any](r *run, judge func(*diagnose.Analyzer) T) (verdict T) {
	r.rec.locked(func() { verdict = judge(r.rec.analyzer) })
	return verdict
}

// compared is judged for the differences between two runs.
func (r *run) compared(compare func(*diagnose.Analyzer) []diagnose.Finding) []diagnose.Finding {
	return diagnose.ApartFromLoops(judged(r, compare), r.testbed.earlier)
}

// recordTrial keeps a finding that a second run has confirmed.
func (r *run) recordTrial(f diagnose.Finding, reproduce string) {
	f.Reproduce = r.rec.scrub(reproduce)
	r.record(f)
}

// noteLeftOut says which trials the budget had no time for.
func (r *run) noteLeftOut(noun string, trials []string) {
	const listed = 12
	if len(trials) == 0 {
		return
	}
	list := strings.Join(trials[:min(len(trials), listed)], "; ")
	if len(trials) > listed {
		list += fmt.Sprintf("; and %d more", len(trials)-listed)
	}
	r.note("During %q, --budget %s left out %s: %s.", r.phase, r.Budget, report.Count(len(trials), noun), list)
}
