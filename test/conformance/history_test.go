package conformance

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/test/conformance/judge"
)

var seeds = flag.Uint64("seeds", 10, "how many histories to try for each setup")

const steps = 50

// TestHistories renders after each event of a random history, and checks every
// property. The name of a failing subtest replays it with -run.
func TestHistories(t *testing.T) {
	for name, s := range map[string]setup{
		"oci":                      {},
		"oci-capabilities":         {capabilities: true},
		"no-provider":              {noProvider: true},
		"no-provider-capabilities": {noProvider: true, capabilities: true},
		"glance":                   {glance: true},
		"glance-capabilities":      {glance: true, capabilities: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runHistory(t, newWorld(s, seed)) }) {
					break
				}
			}
		})
	}
}

// A history checks a world as it changes.
type history struct {
	*world
	t     *testing.T
	story []string
	// dates are those that were published for versions which have been deprecated ever since.
	dates map[v1alpha1.VersionReference]time.Time
}

func runHistory(t *testing.T, w *world) {
	h := &history{world: w, t: t, dates: map[v1alpha1.VersionReference]time.Time{}}
	for range steps {
		h.story = append(h.story, w.step())
		before := w.live
		out := h.pass(w)
		if before != nil {
			h.checkNothingIsLost(&before.Spec, out)
			h.checkPause(&before.Spec, out)
		}
		h.checkDates(out)
		h.checkAtRest(out)
		h.checkRecovery()
	}
}

func (h *history) fatalf(format string, args ...any) {
	h.t.Helper()
	h.t.Fatalf("%s\nafter:\n  %s", fmt.Sprintf(format, args...), strings.Join(h.story, "\n  "))
}

// render renders once, and checks that the input is left alone.
func (h *history) render(w *world) *render.Output {
	in := w.input()
	if err := render.Validate(&in.Profile.Spec); err != nil {
		h.fatalf("the test's spec is invalid: %v", err)
	}
	snapshot := func() []byte { return h.marshal([]any{in.Profile, in.Live, in.Images, in.Kubernetes}) }
	before := snapshot()
	out, err := render.Profile(in)
	if err != nil {
		h.fatalf("rendering: %v", err)
	}
	if !bytes.Equal(before, snapshot()) || in.Usage != nil && !maps.Equal(in.Usage.Versions, w.used) {
		h.fatalf("rendering modified its input")
	}
	return out
}

// pass renders, and writes the result through Gardener's validators.
func (h *history) pass(w *world) *render.Output {
	out := h.render(w)
	profile := &gardenv1beta1.CloudProfile{ObjectMeta: metav1.ObjectMeta{Name: w.profile.Name}, Spec: out.Spec}
	var err error
	if w.live == nil {
		err = judge.Validate(profile)
	} else {
		err = judge.ValidateUpdate(w.live, profile)
	}
	if err == nil {
		w.live, err = judge.Stored(w.live, profile)
	}
	if err != nil {
		h.fatalf("Gardener refuses the profile: %v\n%s", err, h.marshal(out.Spec))
	}
	w.record(out)
	return out
}

func (h *history) checkNothingIsLost(before *gardenv1beta1.CloudProfileSpec, out *render.Output) {
	was, is := list(before), list(&out.Spec)
	for _, ref := range was.refs {
		if _, kept := is.versions[ref]; kept {
			continue
		}
		switch {
		case h.used[ref] || h.failing[shootList] || h.now.Before(h.graceEnd):
			h.fatalf("%v was removed, and may be in use", ref)
		case ref.ImageName == synced && (h.imageSourceFails() || h.pausedUpdates() > 0):
			h.fatalf("%v was removed while its source is failing or paused", ref)
		case ref.ImageName == "" && h.failing[component] && h.profile.Spec.KubernetesUpdate != nil:
			h.fatalf("Kubernetes %s was removed while its source is failing", ref.Version)
		}
	}
	if !h.glance || !h.imageSourceFails() {
		return
	}
	// A region that is up may change an ID.
	mappings := providerconfig.ByVersion(h.entries(&out.Spec))
	for version, mapping := range providerconfig.ByVersion(h.entries(before)) {
		for _, at := range mapping.Locations() {
			if !slices.ContainsFunc(mappings[version].Locations(), func(now providerconfig.Location) bool {
				return now.Region == at.Region && now.Architecture == at.Architecture
			}) {
				h.fatalf("%s lost %+v while a region is failing", version, at)
			}
		}
	}
}

func (h *history) checkPause(before *gardenv1beta1.CloudProfileSpec, out *render.Output) {
	if h.pausedUpdates() < len(h.profile.Spec.MachineImageUpdates) || versionsOf(before) == nil {
		return
	}
	h.same("a paused image changed", []any{versionsOf(before), h.entries(before)}, []any{
		versionsOf(&out.Spec), h.entries(&out.Spec),
	})
}

func (h *history) checkDates(out *render.Output) {
	published := list(&out.Spec).versions
	if trusted := !h.imageSourceFails() && h.pausedUpdates() == 0 && !held(out); trusted {
		maps.DeleteFunc(h.dates, func(ref v1alpha1.VersionReference, _ time.Time) bool {
			return published[ref].Version == ""
		})
	}
	for ref, v := range published {
		date, dated := h.dates[ref]
		switch pin := h.base.pin; {
		case ref.ImageName != synced:
		case pin != nil && pin.Version == ref.Version && pin.ExpirationDate != nil:
			delete(h.dates, ref)
			if h.pausedUpdates() == 0 && !v.ExpirationDate.Equal(pin.ExpirationDate) {
				h.fatalf("%s does not have the base's date", describe(v))
			}
		case v.Classification == nil || *v.Classification != gardenv1beta1.ClassificationDeprecated:
			delete(h.dates, ref)
		case dated && (v.ExpirationDate == nil || !v.ExpirationDate.Time.Equal(date)):
			h.fatalf("%s had the date %v", describe(v), date)
		case v.ExpirationDate != nil && h.pausedUpdates() == 0:
			h.dates[ref] = v.ExpirationDate.Time
		}
	}
}

// checkAtRest renders again a little later, and once more as if after a restart.
func (h *history) checkAtRest(first *render.Output) {
	written := func(out *render.Output) []any { return []any{out.Spec, out.Sources, out.Retained, out.Expirations} }
	w := *h.world
	for _, when := range []string{"a second pass", "a restart"} {
		if first.Next.IsZero() {
			w.now = w.now.Add(time.Hour)
		}
		again := h.render(&w)
		if len(again.Changes) > 0 {
			h.fatalf("%s reports %v", when, again.Changes)
		}
		h.same(when+" writes", written(first), written(again))
		w.remembered = sources{}
	}
	stored := h.live.Spec.DeepCopy()
	for _, spec := range []*gardenv1beta1.CloudProfileSpec{stored, &first.Spec} {
		dropRepeatedFlavors(spec)
	}
	h.same("Gardener stores something else", first.Spec, stored)
}

// checkRecovery ends all faults in a copy of the world. Nothing of its history
// may then show, but for dates and for what Shoots use.
func (h *history) checkRecovery() {
	w := *h.world
	w.profile, w.base.pin, w.graceEnd = w.profile.DeepCopy(), nil, time.Time{}
	w.heal()
	w.resume()
	w.confirmShrink()
	for _, update := range w.profile.Spec.MachineImageUpdates { // an offset past the end keeps what is published
		if w.glance {
			update.Source.Glance.VersionOffset = 0
		} else {
			update.Source.OCI.VersionOffset = 0
		}
	}
	fresh := w
	fresh.profile, fresh.live, fresh.used = w.profile.DeepCopy(), nil, nil
	fresh.profile.Status = v1alpha1.ManagedCloudProfileStatus{}
	want := h.render(&fresh)

	out := h.pass(&w)
	got := slices.DeleteFunc(list(&out.Spec).refs, func(ref v1alpha1.VersionReference) bool {
		return slices.Contains(out.Retained, ref)
	})
	h.same("versions differ from a first sync's, besides those retained", list(&want.Spec).refs, got)

	w.used = nil
	out = h.render(&w)
	for _, spec := range []*gardenv1beta1.CloudProfileSpec{&want.Spec, &out.Spec} {
		dropDates(spec)
	}
	h.same("the profile differs from a first sync's", want.Spec, out.Spec)
}

// same compares two values byte for byte, as they would be sent.
func (h *history) same(complaint string, want, got any) {
	h.t.Helper()
	a, b := h.marshal(want), h.marshal(got)
	if bytes.Equal(a, b) {
		return
	}
	var x, y bytes.Buffer
	_, _ = json.Indent(&x, a, "", " "), json.Indent(&y, b, "", " ") // both are valid
	h.fatalf("%s (-want +got):\n%s", complaint, cmp.Diff(x.String(), y.String()))
}

func (h *history) marshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		h.t.Fatal(err)
	}
	return data
}

// entries returns the synced image's entries in providerConfig.
func (h *history) entries(spec *gardenv1beta1.CloudProfileSpec) []providerconfig.Entry {
	config, err := providerconfig.Parse(spec.ProviderConfig)
	if err != nil {
		h.t.Fatal(err)
	}
	return config.Entries(synced)
}
