package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// LeaderAnnotation marks a ConfigMap or Endpoints that serves for leader election.
const LeaderAnnotation = "control-plane.alpha.kubernetes.io/leader"

// write records a successful write, or a version from a watch.
func (a *Analyzer) write(o *object, x *Exchange, e *Effect) {
	before, after := o.stored, completed(x, o.stored)
	if e.Writer == "" && after != nil {
		e.Writer = writerOf("", before, after)
	}
	if dig(after, "metadata", "annotations", LeaderAnnotation) != nil {
		o.election = true
	}
	if x.Verb == Delete {
		o.noteDeleteRequest(x)
	}
	switch {
	case gone(x, after):
		e.Outcome = Deleted
		a.noteDeleted(o, x)
		after = nil
	case isCreation(x, before, after):
		e.Outcome = Created
		a.noteCreated(o, x, e, after)
	case after == nil && x.Stored != nil:
		return // a subresource such as a token, which stores nothing
	case after == nil || before == nil || text(before, "apiVersion") != text(after, "apiVersion"):
	case o.election:
		e.Outcome = Changed
	default:
		a.compare(o, x, e, before, after)
	}
	a.versions.add(text(after, "metadata", "resourceVersion"), o.key, x.Probe)
	a.store(o, after)
}

// completed returns the whole object after x, given that the response may show only a part.
func completed(x *Exchange, before map[string]any) map[string]any {
	switch {
	case whole(x):
		return x.Stored
	case before == nil || x.Stored == nil:
		return nil
	case x.Subresource == "scale" && dig(before, "spec", "replicas") != nil:
		return mergePatch(before, map[string]any{
			"metadata": map[string]any{"resourceVersion": dig(x.Stored, "metadata", "resourceVersion")},
			"spec":     map[string]any{"replicas": cmp.Or[any](dig(x.Stored, "spec", "replicas"), int64(0))},
		})
	case text(x.Stored, "kind") == "PartialObjectMetadata":
		after := mergePatch(before, nil)
		after["metadata"] = x.Stored["metadata"]
		return after
	}
	return nil
}

// gone reports whether x removed the object: a delete that nothing holds up, or the last finalizer's removal.
func gone(x *Exchange, after map[string]any) bool {
	held := !empty(dig(after, "metadata", "finalizers"))
	if x.Verb == Delete {
		return !held || x.Writer == ""
	}
	return x.Verb != Seen && !held && dig(after, "metadata", "deletionTimestamp") != nil &&
		empty(dig(after, "metadata", "deletionGracePeriodSeconds"))
}

func isCreation(x *Exchange, before, after map[string]any) bool {
	if x.Subresource == "" && (x.Verb == Create || x.Code == 201) {
		return true
	}
	if after == nil || before == nil {
		return x.Verb == Seen && justCreated(after, x.Time)
	}
	return text(before, "metadata", "uid") != text(after, "metadata", "uid")
}

// compare records how an object changed, or that it did not.
func (a *Analyzer) compare(o *object, x *Exchange, e *Effect, before, after map[string]any) {
	deltas := diff(before, after)
	in := intent{}
	if whole(x) && !x.Probe {
		in = intentOf(x, before)
	}
	mismatches := in.mismatches(after, x.Subresource)
	a.notePruning(o, x, in, mismatches, deltas)
	if len(deltas) == 0 {
		e.Outcome = Unchanged
		moved := text(before, "metadata", "resourceVersion") != text(after, "metadata", "resourceVersion")
		if !x.Probe && (x.Verb != Seen || moved) && x.Verb != Delete {
			if x.Subresource == "" {
				mismatches = append(mismatches, in.droppedStatus(after)...)
			}
			a.wasted(o, x, e, in, mismatches, moved)
		}
		return
	}
	e.Outcome = Changed
	for i := range deltas {
		e.Changes = append(e.Changes, a.examine(o, x, &deltas[i], mismatches))
	}
	switch {
	case x.Probe:
		a.noteProbe(o, e, before, after)
	case dig(after, "metadata", "deletionTimestamp") != nil &&
		(x.Verb == Delete || dig(before, "metadata", "deletionTimestamp") == nil):
		// The deletion is counted when it is complete.
	case a.episode.mode == Rival:
		a.noteReversals(o, x, e, deltas, mismatches)
	case a.episode.mode == Rewind:
		o.rewinds.noteWrite(e)
	case a.reportsLostRace(o, e):
	case a.episode.mode == Input:
		a.noteLengthening(o, e, deltas)
	default:
		a.tallyChanges(o, x, e, deltas, before, after)
	}
}

var (
	generationPath = regexp.MustCompile(`(?i)generation"?\]?$`)
	injectedID     = regexp.MustCompile(InjectedID + `\w+`)
)

// examine classifies one delta, whose values it decodes if they are a Secret's.
func (a *Analyzer) examine(o *object, x *Exchange, d *delta, mismatches []mismatch) Change {
	secret := isSecret(o.ref) && secretField(d.path)
	if secret && Under(d.path, ".data") {
		d.old, d.next = decodeSecret(d.old), decodeSecret(d.next)
	}
	shape := classify(*d, secret, x.Time)
	i := slices.IndexFunc(mismatches, func(m mismatch) bool { return Under(d.path, m.path) })
	if i >= 0 && a.episode.mode != Rival {
		if m := mismatches[i]; m.shape == Altered || m.shape == Defaulted && d.old != nil && shape != Other {
			shape = m.shape
		}
	}
	switch {
	case shape == Permuted:
	case strings.Contains(d.path, Marker) || marked(d.old) != marked(d.next):
		shape = Echo
	// At rest nothing excuses a new version: two objects that record each other's never stop.
	case a.provoked && a.episode.mode != Idle && a.versions.explain(*d, o.key):
		shape = Echo
	case a.episode.mode == Edit && generationPath.MatchString(d.path):
		shape = Echo
	}
	return a.describe(*d, shape, secret)
}

var markedText = regexp.MustCompile(regexp.QuoteMeta(Marker) + `\w+\W{0,6}\w*|settle-check-\w+`)

// marked returns the observer's labels and annotations that a value quotes.
func marked(v any) string {
	s := render(v)
	if !strings.Contains(s, Marker) && !strings.Contains(s, "settle-check-") {
		return ""
	}
	return strings.Join(markedText.FindAllString(s, -1), " ")
}

func (a *Analyzer) noteProbe(o *object, e *Effect, before, after map[string]any) {
	switch a.episode.mode {
	case Edit:
		// A Deployment's generation counts its annotations.
		if !equal(dig(before, "metadata", "generation"), dig(after, "metadata", "generation")) {
			a.episode.used = true
		}
	case Rival:
		if o.rival == nil {
			o.rival = map[string]bool{}
		}
		for _, c := range e.Changes {
			if !Under(c.Path, ".status") && !strings.Contains(c.Path, Marker+"wake") {
				o.rival[c.Path] = true
			}
		}
	case Rewind:
		o.rewinds.noteRewind(e)
	default:
	}
}

// reportsLostRace reports whether a write only tells of a conflict that a poke caused, or takes that back.
func (a *Analyzer) reportsLostRace(o *object, e *Effect) bool {
	recovers, mode := o.lostRace, a.episode.mode
	o.lostRace = (mode == Poke || mode == Edit) && e.Time.Sub(a.episode.conflict) < calm &&
		slices.ContainsFunc(e.Changes, func(c Change) bool { return c.complains && !c.complained })
	return recovers || o.lostRace
}

func (a *Analyzer) tallyChanges(o *object, x *Exchange, e *Effect, deltas []delta, before, after map[string]any) {
	has := func(s Shape) bool { return slices.ContainsFunc(e.Changes, func(c Change) bool { return c.Shape == s }) }
	transition := has(Other) || has(Echo)
	grown := map[string]bool{}
	for i, d := range deltas {
		c := e.Changes[i]
		// A version that is copied into a spec starts a rollout, which is a real change.
		if c.Shape == Echo && (a.episode.mode == Edit || a.episode.mode == Poke && Under(c.Path, ".spec")) {
			a.episode.used = true
		}
		// A timestamp beside a real change dates that change.
		if c.Shape == Echo || c.Shape == Timed && transition {
			continue
		}
		writer := x.Writer
		if writer == "" {
			writer = writerOf(d.path, before, after)
			e.Writer = writer
		}
		if d.newKeyIn != "" && o.series[d.path] == nil && !grown[d.newKeyIn] {
			// A map that gains a key it never had may be growing. If another key goes, it only churns.
			grown[d.newKeyIn] = true
			growth := Change{
				Path: d.newKeyIn, Before: absent, After: a.Scrub(strings.TrimPrefix(d.path, d.newKeyIn)), Shape: Grew,
			}
			if slices.ContainsFunc(deltas, func(r delta) bool { return r.next == nil && Under(r.path, d.newKeyIn) }) {
				growth.Shape = Other
			}
			a.count(o, d.newKeyIn, x, writer, growth, delta{next: d.path})
		}
		t := a.count(o, d.path, x, writer, c, d)
		if t != nil && a.episode.mode == Failing && relayed(d) {
			t.relayed++
		}
	}
}

// relayed reports whether a message differs only in the request ID of an injected failure.
func relayed(d delta) bool {
	return injectedID.ReplaceAllString(render(d.old), "") == injectedID.ReplaceAllString(render(d.next), "")
}

// count adds a change to the series of a path. It returns nil if the object has too many series.
func (a *Analyzer) count(o *object, path string, x *Exchange, writer string, c Change, d delta) *tally {
	s := o.series[path]
	if s == nil {
		if len(o.series) >= maxSeries && !o.dropOneOff() {
			return nil
		}
		if o.series == nil {
			o.series = map[string]*series{}
		}
		s = &series{path: path}
		o.series[path] = s
	}
	if a.episode.mode == Passive && len(s.tallies) > 0 {
		// A loop that has ended by the time of the report is still worth reporting.
		if t := s.tallies[0]; x.Time.Sub(t.last()) > max(10*t.gap(), calm) {
			a.keep(a.judgeObject(o)...)
		}
	}
	t := s.current(a.episode, x.Time)
	t.record(x.Time, cmp.Or(writer, unknownWriter), c, hash(d.old), hash(d.next))
	if a.episode.mode.harmless() {
		s.lastHarmless = x.Time
	}
	return t
}

// dropOneOff forgets the paths that changed only once, and reports whether there were any.
func (o *object) dropOneOff() bool {
	for path, s := range o.series {
		if len(s.tallies) == 1 && s.tallies[0].n == 1 {
			delete(o.series, path)
		}
	}
	return len(o.series) < maxSeries
}
