package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// violation is what is held against one series.
type violation struct {
	series   *series
	tally    *tally
	severity Severity
	how      string // completes "The field changed ..."
}

func (v *violation) cause() Cause {
	t := v.tally
	shape := t.shape()
	switch {
	case shape == recreated || shape == sibling && 2*t.wasted >= t.n:
		return Recreate
	case t.episode.mode == Rival || t.contested() && shape != Permuted:
		return Fight
	case shape == Digest && (t.cycles() || t.returns > 2):
		return Order
	case t.returns > 0 && (t.cycles() || t.episode.mode == Restart) && shape != Permuted && shape != Respelled &&
		shape != Altered:
		return Flip
	}
	cause, known := map[Shape]Cause{
		Timed: Clock, Permuted: Order, Fresh: Regenerated, Digest: Regenerated, Respelled: Spelling, Reworded: ErrorText,
		Grew: Growth, Altered: Admission, Defaulted: Defaults, sibling: Children,
	}[shape]
	if !known || shape == Grew && 4*t.shapes[Grew] < 3*t.n {
		return Unknown
	}
	return cause
}

func (v *violation) finding(o *object) Finding {
	t, mode := v.tally, v.tally.episode.mode
	f := Finding{
		Cause: v.cause(), Severity: v.severity, Object: o.ref, Count: t.n, Provocation: t.episode.name,
		Paths: []string{v.series.path}, Writers: slices.Sorted(maps.Keys(t.writers)),
		Example: cmp.Or(t.example[t.shape()], t.example[Fresh]),
		derived: t.shape() == Digest, foreign: mode == Rival && t.shape() != recreated,
		spins: mode.undisturbed() && (v.severity == Error || t.relayed > 0), atRest: mode != Failing,
		unprompted: mode == Passive || mode.harmless(),
	}
	subject, detail := "It changed", ""
	switch f.Cause {
	case Clock:
		detail = "Only the time differs."
	case Order:
		detail = "Only the order differs."
		if f.derived {
			detail = "It is a digest that goes back and forth between a few values, as that of something unsorted does."
		}
	case Regenerated:
		detail = "Each value is brand new."
	case Fight:
		detail = "Each writer undoes the other's value."
	case Flip:
		detail = "It keeps returning to the value that it had."
	case ErrorText:
		detail = "Only a detail of the message differs."
		if 2*t.relayed >= t.n {
			detail = "The operator copies the server's error text, so any error that carries a request ID or an address " +
				"makes it loop."
		}
	case Recreate:
		subject, detail = "It was deleted and made again", ""
	case Growth:
		detail = "It is longer after each write."
	case Children:
		subject, detail = "Another child of the same owner was created", ""
	case Admission, Defaults:
		detail = "The new value comes from the server, not from the request."
	case Spelling:
		detail = "The meaning stays the same, but each write wakes every watcher."
	default:
	}
	if v.severity == Warning && (mode == Poke || mode == Edit) {
		detail += " It is written in every pass, but a change of it does not wake the operator, so it does not loop."
		f.Fix = "Nothing is wrong while that event filter stays. To save the writes: " + f.Cause.Fix()
	}
	f.Evidence = strings.TrimSpace(subject + " " + v.how + ". " + detail)
	return f
}
