package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

const featureCapability = "feature"

// declared is a profile's machineCapabilities. Gardener refuses a flavor with any other key or value.
type declared []v1alpha1.CapabilityDefinition

func (r *renderer) declared() declared { return r.spec.CloudProfile.MachineCapabilities }

func (d declared) values(name string) []string {
	for _, definition := range d {
		if definition.Name == name {
			return definition.Values
		}
	}
	return nil
}

func (d declared) architectures() []string { return d.values(constants.ArchitectureName) }

func (d declared) allows(architecture string) bool {
	return len(d) == 0 || slices.Contains(d.architectures(), architecture)
}

// of returns the capabilities of an image with these features.
func (d declared) of(
	architecture string, features []string, featureToCapability map[string]string,
) gardenv1beta1.Capabilities {
	all := gardenv1beta1.Capabilities{featureCapability: features}
	has := map[string]bool{}
	for feature, capability := range featureToCapability {
		has[capability] = has[capability] || slices.Contains(features, feature)
	}
	for capability, yes := range has {
		all[capability] = []string{strconv.FormatBool(yes)}
	}
	all[constants.ArchitectureName] = []string{architecture}
	return d.restrict(all)
}

// restrict keeps the architecture and what is declared. A value cannot start
// with an underscore, so the token _usi is the value usi.
func (d declared) restrict(all gardenv1beta1.Capabilities) gardenv1beta1.Capabilities {
	kept := gardenv1beta1.Capabilities{}
	for name, values := range all {
		for _, value := range values {
			value = strings.TrimLeft(value, "_")
			if (name == constants.ArchitectureName || slices.Contains(d.values(name), value)) &&
				!slices.Contains(kept[name], value) {
				kept[name] = append(kept[name], value)
			}
		}
	}
	return kept
}

// flavors returns a version's core flavors. The extensions' webhooks overwrite them
// from providerConfig, so they keep its order, or are sorted if it has none.
func (d declared) flavors(locations []providerconfig.Location) []gardenv1beta1.MachineImageFlavor {
	if len(d) == 0 {
		return nil
	}
	var flavors []gardenv1beta1.MachineImageFlavor
	add := func(capabilities gardenv1beta1.Capabilities) {
		if !slices.ContainsFunc(flavors, func(f gardenv1beta1.MachineImageFlavor) bool {
			return providerconfig.SameCapabilities(f.Capabilities, capabilities)
		}) {
			flavors = append(flavors, gardenv1beta1.MachineImageFlavor{Capabilities: capabilities})
		}
	}
	if slices.ContainsFunc(locations, providerconfig.Location.IsFlavor) {
		for _, at := range locations {
			add(at.AsFlavor())
		}
	} else {
		for _, architecture := range providerconfig.Architectures(locations) {
			add(providerconfig.Location{Architecture: architecture}.AsFlavor())
		}
	}
	return flavors
}

// conform adapts published locations, in place, to what the profile now declares.
func (r *renderer) conform(locations []providerconfig.Location) []providerconfig.Location {
	d := r.declared()
	for i := range locations {
		at := &locations[i]
		at.Architecture = cmp.Or(architectures[at.Architecture], at.Architecture)
		switch {
		case !at.IsFlavor():
		case len(d) == 0 && (at.Region != "" || !r.Capabilities):
			at.Capabilities = nil
		default:
			at.Capabilities = d.restrict(at.Capabilities)
		}
	}
	return slices.DeleteFunc(locations, func(at providerconfig.Location) bool { return !d.allows(at.Architecture) })
}

// noteDuplicateFlavors warns of flavors that differ only in their image, in the note of the image's first source.
func (r *renderer) noteDuplicateFlavors(image string, sources []*sourceVersions) {
	if sources[0].noted == nil {
		return
	}
	var example string
	affected := 0
	for _, entry := range r.config.Entries(image) {
		if one, other := duplicateFlavors(entry.Flavors); one != "" {
			example = fmt.Sprintf("%s and %s of %s", one, other, entry.Version) // the newest is last
			affected++
		}
	}
	if affected > 0 {
		addNote(&r.out.Sources[*sources[0].noted], fmt.Sprintf(
			"Gardener cannot choose between flavors that differ only in their image, as in %s: see %s. Tell them apart "+
				"with machineCapabilities and featureToCapabilityMap, or leave one out with imageFilter or excludeTags.",
			count(affected, "version"), example))
	}
}

// duplicateFlavors returns the first two images that have the same capabilities, if any do.
func duplicateFlavors(flavors []providerconfig.Flavor) (one, other string) {
	images := map[string]string{}
	for _, f := range flavors {
		var key strings.Builder
		for _, name := range slices.Sorted(maps.Keys(f.Capabilities)) {
			fmt.Fprintln(&key, name, slices.Sorted(slices.Values(f.Capabilities[name])))
		}
		if twin := images[key.String()]; twin != "" && twin != f.Image {
			return twin, f.Image
		}
		images[key.String()] = f.Image
	}
	return "", ""
}
