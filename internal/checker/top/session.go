// Package top holds the state of `settle top`: it passes exchanges to the diagnosis, ranks the
// objects by how often they are written, and makes the report. Packages audit and live supply the
// exchanges; packages view and metrics show them as they come.
package top

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// analyzerBytes leaves room for the garbage collector within the memory that `settle top` promises.
const analyzerBytes = 40 << 20

// Options say what a session keeps besides counts and findings.
type Options struct {
	// Requests says that the exchanges are requests, among which failures and writes that change nothing show.
	Requests bool
	// Diffs keeps the latest changes of each object, for the terminal view.
	Diffs bool
	// Timeline keeps what the HTML page draws.
	Timeline bool
}

// Session is one period of observation, in bounded memory. It is safe for concurrent use.
type Session struct {
	requests bool

	mu          sync.Mutex
	analyzer    *diagnose.Analyzer
	counter     writeCounter
	timeline    *report.Timeline
	first, last time.Time
	// What an analyzer had found before Rewind replaced it.
	findings []diagnose.Finding
	rhythms  []diagnose.Rhythm
	scrubs   []func(string) string
}

// NewSession returns an empty session.
func NewSession(opts Options) *Session {
	s := &Session{requests: opts.Requests, counter: newWriteCounter(opts.Diffs)}
	s.startAnalyzer()
	if opts.Timeline {
		s.timeline = &report.Timeline{}
	}
	return s
}

func (s *Session) startAnalyzer() {
	s.analyzer = diagnose.New(diagnose.Options{MaxBytes: analyzerBytes})
	s.scrubs = append(s.scrubs, s.analyzer.Scrub)
}

// Observe diagnoses an exchange and counts it.
func (s *Session) Observe(x diagnose.Exchange) diagnose.Effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.analyzer.Observe(x)
	s.record(&x, &e)
	return e
}

// Count counts an exchange that shows too little to be diagnosed.
func (s *Session) Count(x diagnose.Exchange, outcome diagnose.Outcome, routine bool) diagnose.Effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref := diagnose.Ref{
		APIVersion: x.Resource.GroupVersion().String(), Kind: cmp.Or(x.Kind, x.Resource.Resource),
		Namespace: x.Namespace, Name: x.Name,
	}
	e := diagnose.Effect{Time: x.Time, Object: ref, Writer: x.Writer, Outcome: outcome, Routine: routine}
	s.record(&x, &e)
	return e
}

func (s *Session) record(x *diagnose.Exchange, e *diagnose.Effect) {
	s.extend(x.Time)
	if x.Verb.Reads() || x.DryRun {
		return
	}
	s.counter.add(x, e)
	if s.timeline != nil {
		s.timeline.Add(*e, false)
	}
}

func (s *Session) extend(t time.Time) {
	if s.first.IsZero() || t.Before(s.first) {
		s.first = t
	}
	if t.After(s.last) {
		s.last = t
	}
}

// Baseline sets the version that the object's next one is compared with. It is no write.
func (s *Session) Baseline(x diagnose.Exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x.Verb, x.Writer = diagnose.Update, ""
	blank := x
	blank.Stored = nil // forgets the earlier version, from which there may have been many steps
	s.analyzer.Observe(blank)
	s.analyzer.Observe(x)
}

// Stored returns the latest known version of an object, or nil. The caller must not change it.
func (s *Session) Stored(resource schema.GroupResource, namespace, name string) map[string]any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.analyzer.Stored(resource, namespace, name)
}

// Conceal has the values of a Secret hidden wherever they turn up.
func (s *Session) Conceal(secret map[string]any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.analyzer.Conceal(secret)
}

// Advance tells the session the time, which is needed where none passes with an exchange.
func (s *Session) Advance(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.extend(now)
	s.analyzer.Advance(now)
}

// Rewind prepares for exchanges that are older than those observed. Counts and findings carry on.
func (s *Session) Rewind() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.findings, s.rhythms = s.judge()
	s.startAnalyzer()
}

func (s *Session) judge() ([]diagnose.Finding, []diagnose.Rhythm) {
	findings := withoutSummaries(s.analyzer.Findings())
	if len(s.findings) > 0 {
		findings = diagnose.Merge(slices.Concat(s.findings, findings), true)
	}
	for i, f := range findings {
		if f.Example != nil {
			findings[i].Example = new(s.scrubChange(*f.Example))
		}
	}
	rhythms := slices.Concat(s.rhythms, s.analyzer.Rhythms())
	rhythms = slices.DeleteFunc(rhythms, func(r diagnose.Rhythm) bool { return followsPods(r.Object, r.Writers, nil) })
	order := func(a, b diagnose.Rhythm) int {
		return cmp.Or(compareRefs(a.Object, b.Object), strings.Compare(a.Path, b.Path))
	}
	slices.SortStableFunc(rhythms, order)
	return findings, slices.CompactFunc(rhythms, func(a, b diagnose.Rhythm) bool { return order(a, b) == 0 })
}

// scrub hides the values that were seen in a Secret only after the text was kept.
func (s *Session) scrub(text string) string {
	for _, hide := range s.scrubs {
		text = hide(text)
	}
	return text
}

func (s *Session) scrubChange(c diagnose.Change) diagnose.Change {
	c.Before, c.After = s.scrub(c.Before), s.scrub(c.After)
	return c
}

// Diffs returns an object's latest writes, newest first.
func (s *Session) Diffs(key Key) []diagnose.Effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.counter.entries[key]
	if entry == nil {
		return nil
	}
	var effects []diagnose.Effect
	for _, e := range slices.Backward(entry.diffs) {
		e.Changes = slices.Clone(e.Changes)
		for i, c := range e.Changes {
			e.Changes[i] = s.scrubChange(c)
		}
		effects = append(effects, e)
	}
	return effects
}

func compareRefs(a, b diagnose.Ref) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Namespace, b.Namespace),
		strings.Compare(a.Name, b.Name), strings.Compare(a.APIVersion, b.APIVersion))
}
