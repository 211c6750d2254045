package check

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
)

const maxSwitches = 3

// toggle is a label or an annotation of a sample that turns something on or off.
type toggle struct {
	target             *target
	field, name, value string
	// other is nil for a switch that works by being there.
	other any
}

func (s toggle) String() string {
	return fmt.Sprintf("the %s %s of %s", strings.TrimSuffix(s.field, "s"), s.name, s.target.ref)
}

var (
	switchWords = [][2]string{
		{"true", "false"}, {"yes", "no"}, {"on", "off"}, {"enabled", "disabled"}, {"enable", "disable"},
		{"managed", "unmanaged"}, {"active", "paused"}, {"running", "stopped"},
	}
	pauseWords = regexp.MustCompile(`(?i)pause|suspend|skip|ignore|disable|reconcil|maintenance`)
)

// opposite returns the other setting of a label or an annotation, if it looks like a switch.
func opposite(name, value string) (other any, isSwitch bool) {
	for _, pair := range switchWords {
		i := slices.Index(pair[:], strings.ToLower(value))
		switch {
		case i < 0:
		case value == pair[i]:
			return pair[1-i], true
		case value == strings.ToUpper(value):
			return strings.ToUpper(pair[1-i]), true
		default:
			return strings.ToUpper(pair[1-i][:1]) + pair[1-i][1:], true
		}
	}
	if !pauseWords.MatchString(name) {
		return nil, false
	}
	other, isSwitch = map[string]any{"0": "1", "1": "0", "": nil}[value]
	return other, isSwitch
}

func (r *run) allSwitches() []toggle {
	var all []toggle
	for _, t := range targetsOf(r.samples) {
		for _, field := range []string{"annotations", "labels"} {
			values := r.valuesAt(t, "metadata", field)
			for _, name := range slices.Sorted(maps.Keys(values)) {
				if other, isSwitch := opposite(name, values[name]); isSwitch {
					all = append(all, toggle{t, field, name, values[name], other})
				}
			}
		}
	}
	return all
}

// switches returns those to try, each once for a kind. What sounds like a pause comes first.
func (r *run) switches() []toggle {
	var pauses, others []toggle
	seen := map[[3]string]bool{}
	for _, s := range r.allSwitches() {
		id := [3]string{s.target.ref.Kind, s.field, s.name}
		switch {
		case seen[id]:
		case pauseWords.MatchString(s.name):
			pauses = append(pauses, s)
		default:
			others = append(others, s)
		}
		seen[id] = true
	}
	if n := len(pauses) + len(others); n > maxSwitches {
		r.note("%d of the samples' %d switches were tried. Another --seed picks others.", maxSwitches, n)
	}
	pauses = choose(r, pauses, maxSwitches)
	return append(pauses, choose(r, others, maxSwitches-len(pauses))...)
}

func (r *run) setSwitch(ctx context.Context, s toggle, value any) error {
	patch := nest([]string{"metadata", s.field, s.name}, value)
	took, err := r.mergeAll(ctx, []*target{s.target}, map[*target]object{s.target: patch})
	if err == nil && len(took) == 0 {
		return refusedEdit
	}
	return err
}

// trySwitch flips a switch, watches the operator in that state, and puts the switch back. In between it edits a child:
// a pause may cause no write, but once it is over the operator must catch up.
func (r *run) trySwitch(ctx context.Context, s toggle) error {
	forgetLoops := r.markLoops()
	set := func(value any) error {
		r.begin(diagnose.Input)
		return r.setSwitch(ctx, s, value)
	}
	flip := func() error { return set(s.other) }
	back := func() error { return set(s.value) }
	if _, err := r.expectAnswer(ctx, s.String()+" changed", flip, back); err != nil {
		return err
	}
	// To confirm a missed wake-up, it may have been put back.
	if err := flip(); err != nil {
		return err
	}
	if _, err := r.watchAtRest(ctx, shortRest); err != nil {
		return err
	}
	undo := func() {}
	editAndPutBack := func() error {
		if err := flip(); err != nil {
			return err
		}
		if _, err := r.quietFor(ctx, r.window(quietWindow/2), busyTimeout/4); err != nil {
			return err
		}
		undo()
		undo = r.driftChildOf(ctx, s.target)
		if _, err := r.quietFor(ctx, r.window(quietWindow), busyTimeout/4); err != nil {
			return err
		}
		forgetLoops()
		return back()
	}
	what := s.String() + " was changed, a child was edited and the change was undone"
	if _, err := r.expectAnswer(ctx, what, editAndPutBack, editAndPutBack); err != nil {
		return err
	}
	r.begin(diagnose.Input)
	undo()
	return r.quiet(ctx)
}

// driftChildOf edits one child of a sample, if any can be, and returns how to undo that.
func (r *run) driftChildOf(ctx context.Context, parent *target) (undo func()) {
	children := where(r.rec.childList(), func(t *target) bool {
		owned := strings.HasPrefix(t.family, parent.ref.Kind+"/"+parent.name+"/")
		return t.ref.Kind != "Secret" && (owned || strings.Contains(t.name, parent.name))
	})
	// A workload's image is the operator's for certain.
	for _, t := range slices.Concat(where(children, (*target).isWorkload), choose(r, children, maxProvoked)) {
		if undo := r.drift(ctx, t); undo != nil {
			return undo
		}
	}
	return func() {}
}
