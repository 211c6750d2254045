package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/settle/settle/internal/kube/fields"
)

const managedFieldsPath = ".metadata.managedFields"

// waste sums up the writes of one object, or of one of its subresources, that changed nothing.
type waste struct {
	n           int
	cause       Cause
	paths       []string
	writers     []string
	example     *Change
	applied     bool
	provocation string
	// specific is set if the request shows why it was sent.
	specific bool
}

// wasted records a write that changed nothing. moved means that it got a new resourceVersion all the same.
func (a *Analyzer) wasted(o *object, x *Exchange, e *Effect, in intent, mismatches []mismatch, moved bool) {
	if a.episode.mode == Input || a.episode.mode == Rival {
		return
	}
	cause, at := explainNoOp(in, mismatches)
	if moved {
		c := Change{Path: managedFieldsPath, Before: "(an earlier time)", After: "(a later time)", Shape: Respelled}
		a.count(o, managedFieldsPath, x, e.Writer, c, delta{next: x.Time.String()})
	}
	if x.Verb == Seen {
		return
	}
	for _, s := range o.series {
		t := s.tallies[len(s.tallies)-1]
		if t.episode == a.episode && Under(s.path, ".status") == (x.Subresource == "status") {
			t.wasted++
		}
	}
	if a.episode.mode == Failing {
		return // a retry repeats the whole pass
	}
	if o.waste == nil {
		o.waste = map[string]waste{}
	}
	w := o.waste[x.Subresource]
	w.n++
	w.writers = union(w.writers, []string{e.Writer}, maxWriters)
	explained := w.specific && (len(at) == 0 || w.cause == Admission) || w.n > 1 && w.cause == cause
	if !explained {
		w.cause, w.applied, w.specific, w.provocation = cause, in.applied, len(at) > 0, a.episode.name
		w.paths, w.example = writtenParts(in.object, x.Subresource), nil
		if w.specific {
			w.paths, w.example = pathsOf(at), a.describeMismatch(o, at[0])
		}
	}
	o.waste[x.Subresource] = w
}

func pathsOf(mismatches []mismatch) []string {
	var paths []string
	for _, m := range mismatches[:min(len(mismatches), maxPaths)] {
		paths = append(paths, m.path)
	}
	return paths
}

func (a *Analyzer) describeMismatch(o *object, m mismatch) *Change {
	d := delta{path: m.path, old: m.asked, next: m.stored, named: m.named}
	c := a.describe(d, m.shape, isSecret(o.ref) && secretField(m.path))
	c.Before, c.After = "sent "+c.Before, "stored "+c.After
	return &c
}

// writtenParts names the top-level fields of a request, for want of anything more exact.
func writtenParts(object map[string]any, subresource string) []string {
	if subresource == "status" {
		return []string{".status"}
	}
	var paths []string
	for _, k := range slices.Sorted(maps.Keys(object)) {
		if at := fields.Child("", k); !bookkeeping[at] && k != "metadata" && k != "status" {
			paths = append(paths, at)
		}
	}
	return paths
}

func (w waste) finding(ref Ref) Finding {
	why := map[Cause]string{
		Admission: "the server stored something else than was sent, so the two never match",
		Defaults:  "the request leaves out fields that the server fills in again",
		Spelling:  "the request spells the stored value in another way",
	}[w.cause]
	fix := ""
	switch {
	case !w.specific && w.applied:
		why = "the same apply is sent again, which is accepted practice"
		fix = "Nothing is wrong. To save the requests, skip the apply when neither the goal nor the live object has changed."
	case !w.specific:
		why = "the request equals the stored object, so the comparison is missing or tells empty from absent"
		fix = "Write only on a difference. Compare by meaning (equality.Semantic), and leave empty values out."
	}
	return Finding{
		Cause: w.cause, Severity: Warning, Object: ref, Paths: w.paths, Writers: w.writers, Example: w.example, Count: w.n,
		Provocation: w.provocation, Fix: cmp.Or(fix, w.cause.Fix()), noOp: true, vague: !w.specific,
		Evidence: fmt.Sprintf("%d writes changed nothing: %s.", w.n, why),
	}
}
