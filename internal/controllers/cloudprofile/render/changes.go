package render

import (
	"cmp"
	"slices"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// A Change is a version that comes, goes or is classified anew.
type Change struct {
	v1alpha1.VersionReference
	// Verb is add, remove, deprecate or reclassify.
	Verb string
	// Before and After are nil where the version is not listed.
	Before, After *gardenv1beta1.ExpirableVersion
	Reason        string
}

// A Transition is a version's new state from a moment on. That it has expired is not one, since its date tells.
type Transition struct {
	v1alpha1.VersionReference
	At time.Time
	// After is nil if the version goes.
	After  *gardenv1beta1.ExpirableVersion
	Reason string
}

// Subject names the version.
func (c Change) Subject() string { return cmp.Or(c.ImageName, "Kubernetes") + " " + c.Version }

func (c Change) String() string {
	var state string
	switch c.Verb {
	case "add":
		state = stateOf(c.After)
	case "deprecate":
		state = strings.TrimPrefix(stateOf(c.After), " as deprecated")
	case "reclassify":
		state = cmp.Or(stateOf(c.After), " as unclassified")
	}
	return c.Verb + " " + c.Subject() + state + ": " + c.Reason
}

type listedVersion struct {
	ref v1alpha1.VersionReference
	*gardenv1beta1.ExpirableVersion
}

func listVersions(spec *gardenv1beta1.CloudProfileSpec) []listedVersion {
	var all []listedVersion
	for _, image := range spec.MachineImages {
		for i, v := range image.Versions {
			all = append(all, listedVersion{refOf(image.Name, v.Version), &image.Versions[i].ExpirableVersion})
		}
	}
	for i, v := range spec.Kubernetes.Versions {
		all = append(all, listedVersion{v1alpha1.VersionReference{Version: v.Version}, &spec.Kubernetes.Versions[i]})
	}
	return all
}

func stateOf(v *gardenv1beta1.ExpirableVersion) (state string) {
	if v.Classification != nil {
		state = " as " + string(*v.Classification)
	}
	if v.ExpirationDate != nil {
		state += ", expiring " + v.ExpirationDate.UTC().Format(time.RFC3339)
	}
	return state
}

func (r *renderer) changes() []Change {
	published := listVersions(r.live)
	before := make(map[v1alpha1.VersionReference]listedVersion, len(published))
	for _, v := range published {
		before[v.ref] = v
	}
	var changes []Change
	for _, v := range listVersions(&r.out.Spec) {
		was, existed := before[v.ref]
		delete(before, v.ref)
		c := Change{v.ref, "reclassify", was.ExpirableVersion, v.ExpirableVersion,
			cmp.Or(r.why[v.ref], "the base or the source says so")}
		switch {
		case !existed:
			c.Verb, c.Reason = "add", cmp.Or(r.why[v.ref], r.origin(v.ref))
		case stateOf(c.Before) == stateOf(c.After):
			continue
		case is(c.After, gardenv1beta1.ClassificationDeprecated) && !is(c.Before, gardenv1beta1.ClassificationDeprecated):
			c.Verb = "deprecate"
		}
		changes = append(changes, c)
	}
	for _, v := range published {
		if _, gone := before[v.ref]; gone {
			changes = append(changes,
				Change{v.ref, "remove", v.ExpirableVersion, nil, cmp.Or(r.why[v.ref], "it is no longer offered")})
		}
	}
	return changes
}

// origin says where a new version comes from.
func (r *renderer) origin(ref v1alpha1.VersionReference) string {
	inBase := ref.ImageName == "" && r.spec.KubernetesUpdate == nil
	for _, image := range r.spec.CloudProfile.MachineImages {
		inBase = inBase || image.Name == ref.ImageName &&
			slices.ContainsFunc(image.Versions, func(v v1alpha1.MachineImageVersion) bool { return v.Version == ref.Version })
	}
	if inBase {
		return "it is in the base"
	}
	return "its source offers it"
}
