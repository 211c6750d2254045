package cloudprofile

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

const (
	reasonVersionsChanged = "VersionsChanged"
	// maxSingleEvents is how many transitions of one write get an Event each. More share
	// Events, since each is a request, and the recorder drops what its queue cannot hold.
	maxSingleEvents = 20
	// maxNote is the API's limit on an Event's text.
	maxNote = 1024
)

// recordChanges logs each change that has been written, since Events last an hour, and records Events for them.
func recordChanges(ctx context.Context, p *converge.Pass, spec *v1alpha1.ManagedCloudProfileSpec, out *render.Output) {
	// The logger samples lines that have the same message, whatever their values.
	logger := log.FromContext(ctx).WithValues("reason", reasonVersionsChanged)
	for _, c := range out.Changes {
		logger.Info(describeChange(c))
	}
	for _, amendment := range out.Amendments {
		logger.Info(amendment.String())
	}

	transitions, others := splitChanges(spec, out.Changes)
	var notes []string
	if len(transitions) > maxSingleEvents {
		transitions, notes = nil, sharedNotes(transitions)
	}
	for _, c := range transitions {
		notes = append(notes, describeChange(c))
	}
	if len(others) > 0 {
		notes = append(notes, summarize(others))
	}
	for _, note := range notes {
		p.Event(corev1.EventTypeNormal, reasonVersionsChanged, "%s", note)
	}
}

func describeChange(c render.Change) string {
	return c.Subject() + " is now " + newState(c) + ": " + c.Reason
}

// withPolicy returns the names of the images that have a release policy, and "" if Kubernetes has one.
func withPolicy(spec *v1alpha1.ManagedCloudProfileSpec) sets.Set[string] {
	names := sets.New[string]()
	for _, update := range spec.MachineImageUpdates {
		if update.Policy != nil {
			names.Insert(update.ImageName)
		}
	}
	if spec.KubernetesUpdate != nil && spec.KubernetesUpdate.Policy != nil {
		names.Insert("")
	}
	return names
}

// splitChanges separates the changes of versions that are under a policy from the others.
func splitChanges(
	spec *v1alpha1.ManagedCloudProfileSpec, changes []render.Change,
) (transitions, others []render.Change) {
	governed := withPolicy(spec)
	for _, c := range changes {
		if governed.Has(c.ImageName) {
			transitions = append(transitions, c)
		} else {
			others = append(others, c)
		}
	}
	return transitions, others
}

func newState(c render.Change) string {
	if c.After == nil {
		return "removed"
	}
	state := render.Unclassified
	if c.After.Classification != nil {
		state = string(*c.After.Classification)
	}
	if date := c.After.ExpirationDate; date != nil {
		state += ", expiring " + date.UTC().Format(time.RFC3339)
	}
	return state
}

// sharedNotes names every version in few notes, each of which is about one image and one new state.
func sharedNotes(transitions []render.Change) (notes []string) {
	type group struct{ image, state string }
	filling := map[group]int{}
	for _, c := range transitions {
		g := group{c.ImageName, newState(c)}
		if i, ok := filling[g]; ok && len(notes[i])+len(", ")+len(c.Version) <= maxNote {
			notes[i] += ", " + c.Version
		} else {
			filling[g], notes = len(notes), append(notes, "Now "+g.state+": "+c.Subject())
		}
	}
	return notes
}

// summarize lists removals and deprecations first, since an Event is short.
func summarize(changes []render.Change) string {
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b render.Change) int { return strings.Compare(b.Verb, a.Verb) })
	var parts []string
	for _, c := range changes {
		parts = append(parts, c.Verb+" "+c.Subject())
	}
	return firstOf(parts)
}
