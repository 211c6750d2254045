package render

import (
	"cmp"
	"reflect"
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"

	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// place returns a version's providerConfig entries, and the locations that give its architectures.
func (im *syncedImage) place(v *version) (providerconfig.Mapping, []providerconfig.Location) {
	if v.disposition == removed {
		return v.baseMapping, nil
	}
	locations := im.locations(v)
	mapping := im.mapping(v, locations)
	if mapped := mapping.Locations(); im.mapped && len(mapped) > 0 {
		return mapping, mapped // the extensions refuse an architecture that has no image
	}
	return mapping, locations
}

// locations returns what the sources have of a version, and what must stay of
// the published locations, sorted.
func (im *syncedImage) locations(v *version) []providerconfig.Location {
	locations, offered := slices.Clone(v.locations), providerconfig.Architectures(v.locations)
	for _, at := range im.conform(im.liveLocations(v)) {
		// The base may name a version and leave it to the source to say where that is.
		promised := v.base != nil && v.baseMapping == nil &&
			(len(offered) == 0 || slices.Contains(v.base.Architectures, at.Architecture))
		needed := v.disposition == retained || im.inUse(v.ref) || promised && im.mapped
		if v.disposition == carried || needed && !slices.Contains(offered, at.Architecture) || im.isBooted(v, at) {
			locations = append(locations, at)
		}
	}
	if v.base != nil && (!im.mapped || len(locations) == 0) { // with no mapping to follow, the base's word counts
		for _, architecture := range v.base.Architectures {
			if !slices.Contains(providerconfig.Architectures(locations), architecture) {
				locations = append(locations, providerconfig.Location{Architecture: architecture})
			}
		}
	}
	// Where two locations want one place the earlier wins, so the sort must keep them in order.
	flavored := slices.ContainsFunc(locations, providerconfig.Location.IsFlavor)
	slices.SortStableFunc(locations, func(a, b providerconfig.Location) int {
		if flavored {
			return cmp.Or(cmp.Compare(a.Architecture, b.Architecture), cmp.Compare(a.Image, b.Image))
		}
		return cmp.Compare(a.Architecture, b.Architecture)
	})
	return locations
}

// isBooted reports whether nodes may boot a published ID or flavor for which the sources have no successor.
func (im *syncedImage) isBooted(v *version, at providerconfig.Location) bool {
	if at.Region != "" {
		return im.runsIn(v.ref, at.Region) && !slices.ContainsFunc(v.locations, func(offered providerconfig.Location) bool {
			return offered.Region == at.Region && offered.Architecture == at.Architecture
		})
	}
	return at.Image != "" && at.IsFlavor() && im.inUse(v.ref) &&
		!slices.ContainsFunc(v.locations, func(offered providerconfig.Location) bool {
			return offered.Image == at.Image || providerconfig.SameCapabilities(offered.AsFlavor(), at.Capabilities)
		})
}

// liveLocations returns what is published of a version. Without a mapping of
// ours, they have only an architecture and capabilities.
func (im *syncedImage) liveLocations(v *version) []providerconfig.Location {
	var locations []providerconfig.Location
	if im.mapped {
		locations = v.liveMapping.Locations()
	}
	if len(locations) > 0 || v.live == nil {
		return locations
	}
	return coreLocations(v.live)
}

// coreLocations returns a version's architectures and capabilities.
func coreLocations(v *gardenv1beta1.MachineImageVersion) (locations []providerconfig.Location) {
	for _, f := range v.CapabilityFlavors {
		if named := slices.Concat(f.Capabilities[constants.ArchitectureName], v.Architectures); len(named) > 0 {
			locations = append(locations, providerconfig.Location{Architecture: named[0], Capabilities: f.Capabilities})
		}
	}
	if len(locations) == 0 {
		for _, architecture := range v.Architectures {
			locations = append(locations, providerconfig.Location{Architecture: architecture})
		}
	}
	return locations
}

// mapping returns a version's providerConfig entries.
func (im *syncedImage) mapping(v *version, locations []providerconfig.Location) providerconfig.Mapping {
	if !im.mapped {
		if v.baseMapping == nil && v.disposition != rendered {
			return v.liveMapping
		}
		return v.baseMapping
	}
	onlyLive := v.baseMapping == nil && len(v.locations) == 0
	if onlyLive && reflect.DeepEqual(im.conform(im.liveLocations(v)), im.liveLocations(v)) {
		return v.liveMapping // with any keys that a location cannot hold
	}
	return v.baseMapping.With(v.ref.Version, locations)
}

// describe returns what the sources, or else the published profile, say of a version.
func (im *syncedImage) describe(v *version, locations []providerconfig.Location) gardenv1beta1.MachineImageVersion {
	var core gardenv1beta1.MachineImageVersion
	switch {
	case v.live != nil && v.disposition != rendered:
		core = *v.live.DeepCopy()
	case v.classification != "":
		core.Classification = new(v.classification)
	}
	core.Version = v.ref.Version
	if v.inPlace && core.InPlaceUpdates == nil {
		core.InPlaceUpdates = &gardenv1beta1.InPlaceUpdates{Supported: true}
	}
	switch {
	case im.Offline && (im.seemsOffered(v) || im.baseSeemsOffered(v) || v.base != nil && im.isTemplateEdited()):
		im.replaceTemplate(&core)
	case v.disposition != carried:
		ApplyTemplate(&core, v.template)
	}
	if len(locations) > 0 {
		core.Architectures, core.CapabilityFlavors = providerconfig.Architectures(locations), im.declared().flavors(locations)
	}
	return core
}

// core returns a version's entry in spec.machineImages.
func (im *syncedImage) core(v *version, locations []providerconfig.Location) gardenv1beta1.MachineImageVersion {
	core := im.describe(v, locations)
	switch v.disposition {
	case retained:
		im.retain(im.name, &core.ExpirableVersion)
	case carried:
		im.carry(v.ref)
	}
	im.markPreview(v, &core.ExpirableVersion)
	if v.base != nil {
		overlay(&core, v.base)
	}
	return core
}

// overlay lets whatever the user wrote on a base version win.
func overlay(core, base *gardenv1beta1.MachineImageVersion) {
	switch { // Gardener takes one notation or the other
	case len(base.Lifecycle) > 0:
		core.Lifecycle, core.Classification, core.ExpirationDate = base.Lifecycle, base.Classification, base.ExpirationDate
	case base.Classification != nil || base.ExpirationDate != nil:
		core.Lifecycle = nil
		core.Classification = cmp.Or(base.Classification, core.Classification)
		core.ExpirationDate = cmp.Or(base.ExpirationDate, core.ExpirationDate)
	}
	core.KubeletVersionConstraint = cmp.Or(base.KubeletVersionConstraint, core.KubeletVersionConstraint)
	if wanted := base.InPlaceUpdates; wanted != nil {
		least := cmp.Or(wanted.MinVersionForUpdate, cmp.Or(core.InPlaceUpdates, wanted).MinVersionForUpdate)
		core.InPlaceUpdates = &gardenv1beta1.InPlaceUpdates{Supported: wanted.Supported, MinVersionForUpdate: least}
	}
	if len(base.CRI) > 0 {
		core.CRI = base.CRI
	}
	if len(base.CapabilityFlavors) > 0 {
		var named []string
		for _, f := range base.CapabilityFlavors {
			named = append(named, f.Capabilities[constants.ArchitectureName]...)
		}
		slices.Sort(named)
		core.CapabilityFlavors, core.Architectures = base.CapabilityFlavors, slices.Compact(named)
	}
	if len(base.Architectures) > 0 {
		core.Architectures = base.Architectures
	}
}
