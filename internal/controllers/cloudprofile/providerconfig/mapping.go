package providerconfig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	"k8s.io/utils/ptr"
)

// A Location is one thing that a node can boot: an OCI reference, or an ID in a region.
type Location struct {
	Architecture string
	// Capabilities is nil unless the location is, or is meant to be, in a flavor.
	Capabilities gardenv1beta1.Capabilities
	Image        string
	Region, ID   string
}

// IsFlavor reports whether the location has capabilities.
func (at Location) IsFlavor() bool { return at.Capabilities != nil }

// AsFlavor returns the location's capabilities, or else just its architecture.
func (at Location) AsFlavor() gardenv1beta1.Capabilities {
	if at.IsFlavor() {
		return at.Capabilities
	}
	return gardenv1beta1.Capabilities{constants.ArchitectureName: {at.Architecture}}
}

// A Mapping is the entries of one version.
type Mapping []Entry

// ByVersion groups entries.
func ByVersion(entries []Entry) map[string]Mapping {
	grouped := make(map[string]Mapping, len(entries))
	for _, e := range entries {
		grouped[e.Version] = append(grouped[e.Version], e)
	}
	return grouped
}

// Equal reports whether two mappings are written alike.
func (m Mapping) Equal(other Mapping) bool {
	if reflect.DeepEqual(m, other) {
		return true
	}
	a, _ := json.Marshal(m) // neither can fail
	b, _ := json.Marshal(other)
	return bytes.Equal(a, b)
}

// Locations lists what the mapping holds. A missing architecture means amd64.
func (m Mapping) Locations() []Location {
	var all []Location
	add := func(at Location, regions []Region) {
		for _, r := range regions {
			architecture := cmp.Or(r.Architecture, at.Architecture, constants.ArchitectureAMD64)
			all = append(all, Location{Architecture: architecture, Capabilities: at.Capabilities, Region: r.Name, ID: r.ID})
		}
		at.Architecture = cmp.Or(at.Architecture, constants.ArchitectureAMD64)
		if len(regions) == 0 && at.Image != "" {
			all = append(all, at)
		}
	}
	for _, e := range m {
		add(Location{Architecture: e.Architecture, Image: ptr.Deref(e.Image, "")}, e.Regions)
		for _, f := range e.Flavors {
			add(Location{Architecture: f.architecture(), Capabilities: f.Capabilities, Image: f.Image}, f.Regions)
		}
	}
	return all
}

func (f Flavor) architecture() string {
	if values := f.Capabilities[constants.ArchitectureName]; len(values) > 0 {
		return values[0]
	}
	return constants.ArchitectureAMD64
}

// Architectures returns those of the locations, sorted and once each.
func Architectures(locations []Location) []string {
	var all []string
	for _, at := range locations {
		if !slices.Contains(all, at.Architecture) {
			all = append(all, at.Architecture)
		}
	}
	slices.Sort(all)
	return all
}

// SameCapabilities compares two sets of capabilities, whatever the order of their values.
func SameCapabilities(a, b gardenv1beta1.Capabilities) bool {
	return maps.EqualFunc(a, b, func(a, b gardenv1beta1.CapabilityValues) bool {
		return len(a) == len(b) && !slices.ContainsFunc(a, func(value string) bool { return !slices.Contains(b, value) })
	})
}

// With returns a copy of the mapping that also holds each location whose place
// is free. The extensions refuse a version that mixes flavors with the older
// form, so locations take the form that the mapping has; if it is empty, they
// become flavors if any of them has capabilities.
func (m Mapping) With(version string, locations []Location) Mapping {
	locations = slices.DeleteFunc(slices.Clone(locations), func(at Location) bool {
		return at.Image == "" && at.Region == ""
	})
	if len(locations) == 0 {
		return m
	}
	m = m.clone()
	if slices.ContainsFunc(m, Entry.hasFlavors) ||
		len(m.Locations()) == 0 && slices.ContainsFunc(locations, Location.IsFlavor) {
		return m.withFlavors(version, locations)
	}
	for _, at := range locations {
		switch {
		case at.Region != "":
			m = m.withRegion(version, at)
		case !slices.Contains(Architectures(m.Locations()), at.Architecture):
			m = append(slices.DeleteFunc(m, Entry.isBare), Entry{
				Version: version, Image: &at.Image, Architecture: at.Architecture,
			})
		}
	}
	return m
}

func (e Entry) hasFlavors() bool { return len(e.Flavors) > 0 }

// isBare reports whether the entry says nothing but its version.
func (e Entry) isBare() bool {
	return ptr.Deref(e.Image, "") == "" && len(e.Regions)+len(e.Flavors)+len(e.rest) == 0
}

func (m Mapping) withRegion(version string, at Location) Mapping {
	if len(m) == 0 {
		m = Mapping{{Version: version}}
	}
	region := Region{Name: at.Region, ID: at.ID}
	if at.Architecture != constants.ArchitectureAMD64 {
		region.Architecture = at.Architecture
	}
	m[0].Regions = addRegion(m[0].Regions, region)
	return m
}

// withFlavors gives each OCI reference a flavor, unless the mapping already has one
// with its capabilities. The IDs of one architecture share a flavor.
func (m Mapping) withFlavors(version string, locations []Location) Mapping {
	if len(m) == 0 {
		m = Mapping{{Version: version}}
		if locations[0].Image != "" {
			m[0].Image = new("") // as cloud-profile-sync writes it
		}
	}
	e := &m[max(slices.IndexFunc(m, Entry.hasFlavors), 0)]
	type place struct{ architecture, image string }
	given, index := e.Flavors, map[place]int{}
	for i, f := range slices.Backward(given) {
		index[place{f.architecture(), f.Image}], index[place{f.architecture(), ""}] = i, i
	}
	for _, at := range locations {
		isSame := func(f Flavor) bool { return SameCapabilities(f.Capabilities, at.AsFlavor()) }
		if at.Region == "" && slices.ContainsFunc(given, isSame) {
			continue
		}
		i, taken := index[place{at.Architecture, at.Image}]
		if !taken {
			i, e.Flavors = len(e.Flavors), append(e.Flavors, Flavor{Capabilities: at.AsFlavor(), Image: at.Image})
			index[place{at.Architecture, at.Image}] = i
		}
		if at.Region != "" {
			e.Flavors[i].Regions = addRegion(e.Flavors[i].Regions, Region{Name: at.Region, ID: at.ID})
		}
	}
	return m
}

func addRegion(regions []Region, region Region) []Region {
	order := func(a, b Region) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name),
			cmp.Compare(cmp.Or(a.Architecture, constants.ArchitectureAMD64),
				cmp.Or(b.Architecture, constants.ArchitectureAMD64)))
	}
	if !slices.ContainsFunc(regions, func(r Region) bool { return order(r, region) == 0 }) {
		regions = append(regions, region)
	}
	slices.SortStableFunc(regions, order)
	return regions
}

func (m Mapping) clone() Mapping {
	m = slices.Clone(m)
	for i := range m {
		e := &m[i]
		e.Regions, e.Flavors = slices.Clone(e.Regions), slices.Clone(e.Flavors)
		for j := range e.Flavors {
			e.Flavors[j].Regions = slices.Clone(e.Flavors[j].Regions)
		}
	}
	return m
}
