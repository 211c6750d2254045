package providerconfig

import (
	"cmp"
	"slices"

	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
)

// WithArchitecture returns a copy of the mapping that has what another has for an architecture, unless it has its own.
// Keys that only the extension knows, such as an AMI, come along.
func (m Mapping) WithArchitecture(from Mapping, architecture string) Mapping {
	if len(m.only(architecture)) > 0 {
		return m
	}
	parts := from.only(architecture)
	if len(m) > 0 && len(parts) > 0 &&
		slices.ContainsFunc(m, Entry.hasFlavors) != slices.ContainsFunc(parts, Entry.hasFlavors) {
		return m.With(parts[0].Version, parts.Locations()) // the two forms do not mix
	}
	m = m.clone()
	for _, part := range parts {
		i := slices.IndexFunc(m, func(e Entry) bool { return e.isNested() && e.Architecture == part.Architecture })
		if i < 0 || !part.isNested() {
			m = append(m, part)
			continue
		}
		m[i].Regions, m[i].Flavors = append(m[i].Regions, part.Regions...), append(m[i].Flavors, part.Flavors...)
	}
	return m
}

func (e Entry) isNested() bool { return len(e.Regions)+len(e.Flavors) > 0 }

// only returns the part of the mapping that is for an architecture.
func (m Mapping) only(architecture string) (parts Mapping) {
	for _, e := range m.clone() {
		own, nested := cmp.Or(e.Architecture, constants.ArchitectureAMD64), e.isNested()
		e.Regions = slices.DeleteFunc(e.Regions, func(r Region) bool { return cmp.Or(r.Architecture, own) != architecture })
		e.Flavors = slices.DeleteFunc(e.Flavors, func(f Flavor) bool { return f.architecture() != architecture })
		if e.isNested() || !nested && !e.isBare() && own == architecture {
			parts = append(parts, e)
		}
	}
	return parts
}
