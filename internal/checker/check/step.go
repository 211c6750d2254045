package check

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

// step is what the operator did between two of the checker's moves. The recorder's lock guards it.
type step struct {
	requests map[request]*tries
	writes   []write
	index    map[mark]int
	// actions holds every write and warning, in order.
	actions []diagnose.Action
	// active is the time of the last request that is not background, and firstWrite that of the first write.
	active, firstWrite time.Time
	// injected counts the failures that the proxy made up, and conflicts the races that the operator lost.
	injected, conflicts int
	// landed counts the writes that the server took, with or without effect.
	landed                      int
	firstInjected, lastInjected time.Time
}

// tries is how one request recurred.
type tries struct {
	n, injected       int
	last              time.Time
	firstGap, lastGap time.Duration
}

// mark identifies a kind of write, so that two steps can be compared.
// A creation is known by its family, since its name may be generated.
type mark struct {
	key
	outcome diagnose.Outcome
	path    string
}

// write is the first of the writes with one mark.
type write struct {
	mark
	object diagnose.Ref
	writer string
	change diagnose.Change
	count  int
	// names holds the distinct names of a family's creations, each after its namespace.
	names []string
	// afterFailure means that a failure had been injected earlier in the step.
	afterFailure bool
}

func (w write) isTimed() bool { return w.change.Shape == diagnose.Timed }

func newStep() *step {
	return &step{requests: map[request]*tries{}, index: map[mark]int{}}
}

func (s *step) record(sent request, x *diagnose.Exchange, e diagnose.Effect, family string, background bool) {
	if !background {
		s.active = x.Time
	}
	if s.firstWrite.IsZero() && !x.Verb.Reads() {
		s.firstWrite = x.Time
	}
	if !x.Verb.Reads() && !x.Failed() {
		s.landed++
	}
	if s.requests[sent] == nil && len(s.requests) < maxEntries {
		s.requests[sent] = &tries{}
	}
	if t := s.requests[sent]; t != nil {
		t.add(x)
	}
	w := write{
		mark: mark{key: sent.key, outcome: e.Outcome}, object: e.Object, writer: e.Writer, afterFailure: s.injected > 0,
	}
	switch {
	case x.Injected:
		if s.injected == 0 {
			s.firstInjected = x.Time
		}
		s.injected, s.lastInjected = s.injected+1, x.Time
	case e.Outcome == diagnose.Created:
		w.namespace, w.name = "", family
		s.add(w)
	case e.Outcome == diagnose.Deleted, x.Verb == diagnose.Create && x.Code == http.StatusConflict:
		s.add(w)
	case x.Code == http.StatusConflict:
		s.conflicts++
	}
	for _, c := range e.Changes {
		w.path, w.change = c.Path, c
		s.add(w)
	}
}

func (t *tries) add(x *diagnose.Exchange) {
	if t.n > 0 {
		t.lastGap = x.Time.Sub(t.last)
	}
	if t.n == 1 {
		t.firstGap = t.lastGap
	}
	if x.Injected {
		t.injected++
	}
	t.n, t.last = t.n+1, x.Time
}

func (s *step) add(w write) {
	i, known := s.index[w.mark]
	if !known {
		if len(s.writes) == maxEntries {
			return
		}
		i, s.index[w.mark], s.writes = len(s.writes), len(s.writes), append(s.writes, w)
	}
	first := &s.writes[i]
	first.count++
	name := path.Join(w.object.Namespace, w.object.Name)
	if w.outcome == diagnose.Created && len(first.names) < maxChildren && !slices.Contains(first.names, name) {
		first.names = append(first.names, name)
	}
}

// begin starts a step, and tells the analyzer what the checker is about to do.
func (r *run) begin(mode diagnose.Mode) {
	r.proxy.Flush()
	r.rec.locked(func() {
		now := time.Now()
		r.rec.step = newStep()
		r.rec.analyzer.Begin(now, r.phase, mode)
		if r.phase == unprovoked {
			r.rec.timeline.Phase(now, "settle")
		} else {
			r.rec.timeline.Phase(now, r.phase)
		}
	})
}

// beginStep starts a step within the analyzer's current episode.
func (r *run) beginStep() {
	r.proxy.Flush()
	r.rec.locked(func() { r.rec.step = newStep() })
}

// continueStep forgets the requests of the step, and keeps its actions.
func (r *run) continueStep() {
	r.proxy.Flush()
	r.rec.locked(func() {
		actions := r.rec.step.actions
		r.rec.step = newStep()
		r.rec.step.actions = actions
	})
}

// snapshot returns a copy of the current step.
func (r *run) snapshot() step {
	r.proxy.Flush()
	r.rec.mu.Lock()
	defer r.rec.mu.Unlock()
	s := *r.rec.step
	s.writes, s.index, s.requests = slices.Clone(s.writes), nil, maps.Clone(s.requests)
	for sent, t := range s.requests {
		s.requests[sent] = new(*t)
	}
	return s
}

// unexplainedWrites returns the writes of the current step that the operator is not known to make without a reason.
// Times and permutations are left to the analyzer.
func (r *run) unexplainedWrites() []write {
	return where(r.snapshot().writes, func(w write) bool {
		shape := w.change.Shape
		return !r.idleWrites[w.mark] && w.outcome != diagnose.Failed && shape != diagnose.Timed && shape != diagnose.Permuted
	})
}

// addIdleWrites records writes for which there was no reason.
func (r *run) addIdleWrites(writes []write) {
	for _, w := range writes {
		r.idleWrites[w.mark] = true
	}
}

// alike returns the writes of a whose marks are also in b.
func alike(a, b []write) []write {
	return where(a, func(w write) bool { return slices.ContainsFunc(b, func(v write) bool { return v.mark == w.mark }) })
}
