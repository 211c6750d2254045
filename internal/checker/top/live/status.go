package live

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top"
)

// Limitation says what no watch shows.
const Limitation = "A watch cannot see writes that change nothing, failed requests or reads. An audit log can: " +
	"settle top --audit-log."

// Status says how much of the cluster is watched.
type Status struct {
	Watching int
	// Confined kinds are watched only in the fallback namespace. Failing ones are being tried again.
	Confined, Refused, Failing []string
	Fallback                   string
	// Failure is why the first of Failing fails.
	Failure error
	// Undiscovered are the API groups whose kinds are unknown.
	Undiscovered []string
	// Followed objects have their contents watched. Waiting ones keep changing too, but are over the limit.
	Followed, Waiting int
	// Gaps counts the times that a watch could not be resumed where it had ended.
	Gaps int
}

// Status returns the state of the watches.
func (w *Watcher) Status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := Status{
		Fallback: w.opts.Fallback, Undiscovered: slices.Clone(w.undiscovered), Followed: len(w.followed),
		Waiting: w.changing.waiting(time.Now()), Gaps: w.gaps,
	}
	inOrder := func(a, b *kind) int { return strings.Compare(a.String(), b.String()) }
	for _, k := range slices.SortedFunc(maps.Values(w.kinds), inOrder) {
		switch k.state {
		case watching:
			s.Watching++
			if k.namespace != w.namespaceOf(k.resource) {
				s.Confined = append(s.Confined, k.String())
			}
		case refused:
			s.Refused = append(s.Refused, k.String())
		case failing:
			s.Failing = append(s.Failing, k.String())
			if s.Failure == nil {
				s.Failure = k.err
			}
		case starting:
		}
	}
	return s
}

// Snapshot judges what has been seen until now.
func (w *Watcher) Snapshot() *top.Snapshot {
	w.session.Advance(time.Now())
	return w.session.Snapshot()
}

// Diffs returns an object's latest writes, newest first.
func (w *Watcher) Diffs(key top.Key) []diagnose.Effect { return w.session.Diffs(key) }

// Report makes the report of what has been seen until now.
func (w *Watcher) Report(subject string) *report.Report {
	snap, s := w.Snapshot(), w.Status()
	r := w.session.Report(snap, subject)
	duration := snap.To.Sub(snap.From).Round(time.Second)
	watched := fmt.Sprintf("Watched %s for %s.", report.Count(s.Watching, "kind"), duration)
	r.Notes = slices.Concat([]string{watched}, r.Notes, s.Notes(), []string{Limitation})
	if r.Verdict == report.Quiet && len(s.Failing) > s.Watching {
		r.Verdict, r.Reason = report.Inconclusive, "the watches were lost: "+s.Failure.Error()
	}
	return r
}

// Notes says what is not watched.
func (s Status) Notes() []string {
	var notes []string
	list := func(names []string, format string, args ...any) {
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf(format, args...)+": "+strings.Join(names, ", ")+".")
		}
	}
	list(s.Refused, "Refused by the cluster")
	list(s.Confined, "Allowed only in namespace %s", s.Fallback)
	list(s.Failing, "Cannot be watched (%v)", s.Failure)
	list(s.Undiscovered, "API groups that did not answer")
	if s.Gaps > 0 {
		notes = append(notes, fmt.Sprintf("A watch expired and started afresh %s. What changed in between was not seen.",
			report.Count(s.Gaps, "time")))
	}
	if s.Waiting > 0 {
		notes = append(notes, fmt.Sprintf("The contents of %s that keep changing were not fetched, because at most %d are "+
			"followed at once, %d of a kind. Name them to see more.",
			report.Count(s.Waiting, "object"), maxFollowed, maxFollowedPerKind))
	}
	return notes
}
