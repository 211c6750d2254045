package diagnose

import (
	"fmt"
	"maps"
	"slices"
)

const replicasPath = ".spec.replicas"

// noteReversals counts the writer's changes to what the observer, as a second writer, has just set.
func (a *Analyzer) noteReversals(o *object, x *Exchange, e *Effect, deltas []delta, mismatches []mismatch) {
	for i, d := range deltas {
		// A list may change in other ways, and keep the observer's item.
		if theirs := marked(d.old); !o.rival[d.path] || theirs != "" && theirs == marked(d.next) {
			continue
		}
		delete(o.rival, d.path)
		c := e.Changes[i]
		c.Shape = Other
		defaulted := slices.ContainsFunc(mismatches, func(m mismatch) bool {
			return Under(d.path, m.path) && m.shape == Defaulted
		})
		t := a.count(o, d.path, x, e.Writer, c, d)
		if t != nil && d.next != nil && !defaulted {
			t.asked++
		}
	}
}

// judgeReversals returns an object's fights with the observer. They stand apart from whatever else is wrong at a path.
func (a *Analyzer) judgeReversals(o *object) []Finding {
	var found []Finding
	for _, path := range slices.Sorted(maps.Keys(o.series)) {
		s := o.series[path]
		for _, t := range s.in(Rival) {
			if t.n < 3 || path == namePath {
				continue
			}
			severity, detail := a.judgeReversal(o, path, t)
			v := violation{s, t, severity, fmt.Sprintf("%d times, each after a second writer's edit", t.n)}
			f := v.finding(o)
			if f.Cause == Fight {
				f.Evidence, f.Writers = "It was reverted "+v.how+". "+detail, append(f.Writers, "settle-check")
			}
			found = append(found, f)
		}
	}
	return found
}

func (a *Analyzer) judgeReversal(o *object, path string, t *tally) (Severity, string) {
	asked := 2*t.asked > t.n
	switch {
	case path == replicasPath && !asked:
		return Error, "The operator leaves the count out of its write, so the server resets it and Pods are lost."
	case path == replicasPath && a.autoscaled(o):
		return Error, "The operator sets the count, although an autoscaler here has this object as its target."
	case asked:
		return Warning, "The operator sets this field itself, so it would fight an autoscaler or any other writer."
	}
	return Error, "The operator does not set this field, yet it removes what others put there."
}

// autoscaled reports whether a HorizontalPodAutoscaler, or a kind that is modelled on it, names the object.
func (a *Analyzer) autoscaled(o *object) bool {
	for el := a.byAge.Front(); el != nil; el = el.Next() {
		scaler := el.Value.(*object)
		target := dig(scaler.stored, "spec", "scaleTargetRef")
		sameKind := text(target, "kind") == "" || text(target, "kind") == o.ref.Kind
		if scaler.key.namespace == o.key.namespace && text(target, "name") == o.key.name && sameKind {
			return true
		}
	}
	return false
}
