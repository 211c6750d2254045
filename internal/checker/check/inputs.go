package check

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/diagnose"
)

const inputKey = diagnose.Marker + "input"

const refusedEdit = inapplicable("the server refused every edit of the samples")

// input is a map, on one or several samples, that the operator may have read.
type input struct {
	targets []*target
	path    []string
}

func (in input) String() string {
	name := in.targets[0].ref.String()
	if len(in.targets) > 1 {
		name = fmt.Sprintf("%s and %d more", name, len(in.targets)-1)
	}
	return fmt.Sprintf("the %s of %s", in.path[len(in.path)-1], name)
}

// provokeInputs changes one input at a time, since one that wakes the operator would hide one that does not.
func (r *run) provokeInputs(ctx context.Context) (string, error) {
	var done []string
	for _, in := range r.inputs() {
		err := r.changeInput(ctx, in)
		if errors.Is(err, refusedEdit) {
			continue
		}
		if err != nil {
			return "", err
		}
		done = append(done, in.String())
	}
	for _, s := range r.switches() {
		err := r.trySwitch(ctx, s)
		if errors.Is(err, refusedEdit) {
			continue
		}
		if err != nil {
			return "", err
		}
		done = append(done, s.String())
	}
	if len(done) == 0 {
		return "", refusedEdit
	}
	return "changed " + strings.Join(done, ", "), nil
}

func (r *run) inputs() []input {
	var inputs []input
	for _, group := range split(r.parents(), 2, func(t *target) string { return t.ref.Kind }) {
		inputs = append(inputs,
			input{group, []string{"metadata", "labels"}}, input{group, []string{"metadata", "annotations"}})
	}
	for _, kind := range []string{"Secret", "ConfigMap"} {
		all := where(targetsOf(r.samples), func(t *target) bool {
			return t.ref.APIVersion == "v1" && t.ref.Kind == kind && len(r.valuesAt(t, "data")) > 0
		})
		for _, group := range split(all, 3, func(t *target) string { return t.ref.String() }) {
			inputs = append(inputs, input{group, []string{"data"}})
		}
	}
	return inputs
}

// split groups targets by a name, unless that gives more than limit groups: then they stay together.
func split(targets []*target, limit int, name func(*target) string) [][]*target {
	groups := map[string][]*target{}
	for _, t := range targets {
		groups[name(t)] = append(groups[name(t)], t)
	}
	if len(groups) > limit {
		return [][]*target{targets}
	}
	var sorted [][]*target
	for _, n := range slices.Sorted(maps.Keys(groups)) {
		sorted = append(sorted, groups[n])
	}
	return sorted
}

func (r *run) sampleAt(t *target) *sample {
	return r.samples[slices.IndexFunc(r.samples, func(s *sample) bool { return &s.target == t })]
}

// valuesAt returns the values that a sample's manifest has in a map, as they are stored now.
// What the operator added there is not its input.
func (r *run) valuesAt(t *target, path ...string) map[string]string {
	stored := r.rec.stored(t.key)
	if stored == nil {
		return nil
	}
	values, _, _ := unstructured.NestedStringMap(stored.Object, path...)
	if path[0] == "metadata" {
		given, _, _ := unstructured.NestedStringMap(r.sampleAt(t).object.Object, path...)
		maps.DeleteFunc(values, func(k, _ string) bool {
			_, ok := given[k]
			return !ok || strings.HasPrefix(k, "kubectl.kubernetes.io/")
		})
	}
	return values
}

func (r *run) changeInput(ctx context.Context, in input) error {
	changed, original := map[*target]object{}, map[*target]object{}
	for _, t := range in.targets {
		now, was := object{}, object{}
		if in.path[0] == "metadata" {
			now[inputKey], was[inputKey] = "settle-check-input", nil
		}
		for k, v := range r.valuesAt(t, in.path...) {
			// A switch is tried by itself: one that pauses the operator would hide all else.
			if _, isSwitch := opposite(k, v); !isSwitch || in.path[0] != "metadata" {
				now[k], was[k] = vary(v, t.ref.Kind == "Secret" && in.path[0] == "data"), v
			}
		}
		changed[t], original[t] = nest(in.path, now), nest(in.path, was)
	}
	set := func(patches map[*target]object) func() error {
		return func() error {
			took, err := r.mergeAll(ctx, in.targets, patches)
			if err == nil && len(took) == 0 {
				return refusedEdit
			}
			return err
		}
	}
	if _, err := r.expectAnswer(ctx, in.String()+" changed", set(changed), set(original)); err != nil {
		return err
	}
	r.begin(diagnose.Input)
	if err := set(original)(); err != nil {
		return err
	}
	// A pass that this wakes must be over, or it would pick up the next change by luck.
	return r.quiet(ctx)
}

func nest(path []string, value any) object {
	if len(path) > 1 {
		value = nest(path[1:], value)
	}
	return object{path[0]: value}
}

// vary returns another value of the same sort, which is as likely as may be to be valid.
func vary(value string, encoded bool) string {
	if encoded {
		plain, _ := base64.StdEncoding.DecodeString(value) // the server has checked it
		return base64.StdEncoding.EncodeToString([]byte(vary(string(plain), false)))
	}
	if n, err := strconv.Atoi(value); err == nil {
		return strconv.Itoa(n + 1)
	}
	const maxLabel = 63
	switch {
	case value == "true" || value == "false":
		return strconv.FormatBool(value == "false")
	case strings.HasSuffix(value, "\n"):
		return value + "# changed\n"
	case len(value) == maxLabel:
		return value[:maxLabel-2] + "x"
	}
	return value + "x"
}
