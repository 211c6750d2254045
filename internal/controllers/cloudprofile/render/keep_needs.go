package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// needs are what a version's Shoots depend on.
type needs struct {
	runtimes, architectures []string
	inPlace                 bool
}

// keepNeeds gives back to each version what is published of it and its Shoots need, even against the base. Gardener
// would take a pool whose version no longer fits for expired. The spec must have its defaults.
func (r *renderer) keepNeeds() {
	for _, image := range r.out.Spec.MachineImages {
		live := versionsByName(findImage(r.live.MachineImages, image.Name).Versions)
		var kept []string
		for i := range image.Versions {
			v := &image.Versions[i]
			if published := live[v.Version]; published != nil {
				lost := r.lostNeeds(image.Name, published, v)
				r.restore(image.Name, v, published, lost)
				kept = append(kept, lost.describe(v.Version)...)
				r.trace.keep(refOf(image.Name, v.Version), lost)
			}
		}
		const most = 5
		if len(kept) > most {
			kept = append(kept[:most], fmt.Sprintf("and %d more", len(kept)-most))
		}
		if len(kept) > 0 {
			r.warn("image %s keeps what Shoots may need, although its spec no longer has that: %s",
				image.Name, strings.Join(kept, ", "))
		}
	}
}

// lostNeeds returns what the published version has, the rendered one lacks, and a Shoot needs or may need.
func (r *renderer) lostNeeds(image string, published, rendered *gardenv1beta1.MachineImageVersion) needs {
	lost := needs{
		runtimes:      without(runtimesOf(published), runtimesOf(rendered)),
		architectures: without(published.Architectures, rendered.Architectures),
		inPlace:       supportsInPlace(published) && !supportsInPlace(rendered),
	}
	lost.architectures = slices.DeleteFunc(lost.architectures, func(a string) bool { return !r.declared().allows(a) })
	if r.usersUnknown() || len(lost.runtimes)+len(lost.architectures) == 0 && !lost.inPlace {
		return lost
	}
	needed, machineTypes := needs{}, machineTypesOf(&r.out.Spec)
	for pool := range r.poolsOn(image, published.Version) {
		needed.runtimes = append(needed.runtimes, strings.Split(pool.Runtimes, ",")...)
		needed.architectures = append(needed.architectures, architectureOf(pool, machineTypes[pool.MachineType]))
		needed.inPlace = needed.inPlace || pool.InPlace
	}
	return needs{
		runtimes:      without(lost.runtimes, without(lost.runtimes, needed.runtimes)),
		architectures: without(lost.architectures, without(lost.architectures, needed.architectures)),
		inPlace:       lost.inPlace && needed.inPlace,
	}
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(others, s) })
}

func (n needs) describe(version string) (parts []string) {
	for _, what := range slices.Concat(n.runtimes, n.architectures) {
		parts = append(parts, what+" in "+version)
	}
	if n.inPlace {
		parts = append(parts, "in-place updates in "+version)
	}
	return parts
}

// restoreAbilities restores all but architectures, which need their images too.
func (n needs) restoreAbilities(v, published *gardenv1beta1.MachineImageVersion) {
	for _, runtime := range n.runtimes {
		v.CRI[0].ContainerRuntimes = append(v.CRI[0].ContainerRuntimes, gardenv1beta1.ContainerRuntime{Type: runtime})
	}
	if n.inPlace {
		wanted := ptr.Deref(v.InPlaceUpdates, gardenv1beta1.InPlaceUpdates{})
		v.InPlaceUpdates = &gardenv1beta1.InPlaceUpdates{
			Supported:           true,
			MinVersionForUpdate: cmp.Or(wanted.MinVersionForUpdate, published.InPlaceUpdates.MinVersionForUpdate),
		}
	}
}

func (r *renderer) restore(image string, v, published *gardenv1beta1.MachineImageVersion, lost needs) {
	lost.restoreAbilities(v, published)
	for _, architecture := range lost.architectures {
		locations := slices.DeleteFunc(coreLocations(published), func(at providerconfig.Location) bool {
			return at.Architecture != architecture
		})
		v.Architectures = append(v.Architectures, architecture)
		v.CapabilityFlavors = append(v.CapabilityFlavors, r.declared().flavors(r.conform(locations))...)
		r.restoreMapping(image, v.Version, architecture)
	}
}

// restoreMapping keeps the version's place among the entries.
func (r *renderer) restoreMapping(image, version, architecture string) {
	entries := r.config.Entries(image)
	ofVersion := func(e providerconfig.Entry) bool { return e.Version == version }
	mapping := providerconfig.ByVersion(entries)[version].
		WithArchitecture(providerconfig.ByVersion(r.liveConfig.Entries(image))[version], architecture)
	at := slices.IndexFunc(entries, ofVersion)
	entries = slices.DeleteFunc(entries, ofVersion)
	if at < 0 {
		at = len(entries)
	}
	r.setEntries(image, slices.Insert(entries, at, mapping...))
}
