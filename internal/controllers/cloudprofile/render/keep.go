package render

import (
	"cmp"
	"reflect"
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// usersUnknown reports whether any version may be in use: Shoots cannot be read, or may be yet to come back.
func (r *renderer) usersUnknown() bool { return r.Usage == nil || !r.out.GraceEnd.IsZero() }

// inUse reports whether a version is in use, or may be.
func (r *renderer) inUse(ref v1alpha1.VersionReference) bool {
	return r.Usage == nil || r.Usage.Versions[ref] || r.usersUnknown() && !r.undeclared[ref]
}

// undeclaredVersions returns the published versions of which the base allows no architecture. No Shoot
// can come back to one, and Gardener would refuse a profile that kept it.
func (r *renderer) undeclaredVersions() map[v1alpha1.VersionReference]bool {
	undeclared := map[v1alpha1.VersionReference]bool{}
	for _, image := range r.live.MachineImages {
		for _, v := range image.Versions {
			if len(v.Architectures) > 0 && !slices.ContainsFunc(v.Architectures, r.declared().allows) {
				undeclared[v1alpha1.VersionReference{ImageName: image.Name, Version: v.Version}] = true
			}
		}
	}
	return undeclared
}

// runsIn reports whether a Shoot runs a version in a region, or may.
func (r *renderer) runsIn(ref v1alpha1.VersionReference, region string) bool {
	return r.usersUnknown() || slices.Contains(r.Usage.Regions[ref], region) || slices.Contains(r.Usage.Regions[ref], "")
}

// isRunning reports whether a Shoot is known to need a version of this profile.
func (r *renderer) isRunning(ref v1alpha1.VersionReference) bool {
	return r.Usage != nil && len(r.Usage.Regions[ref]) > 0 && !r.Usage.Custom[ref]
}

// retain keeps a version that would go if nothing used it. While its
// use is unknown it stays as it is; otherwise it is deprecated.
func (r *renderer) retain(image string, v *gardenv1beta1.ExpirableVersion) {
	ref := v1alpha1.VersionReference{ImageName: image, Version: v.Version}
	switch {
	case r.Usage == nil:
		r.blocked++
		return
	case r.usersUnknown() && !r.Usage.Versions[ref]:
		r.out.Deferred = append(r.out.Deferred, ref)
		return
	}
	r.out.Retained = append(r.out.Retained, ref)
	r.why[ref] = "it stays only because it is in use"
	if len(v.Lifecycle) == 0 {
		v.Classification = new(gardenv1beta1.ClassificationDeprecated)
	}
}

// carry keeps the status saying that a version stays for its users, while no source can tell.
func (r *renderer) carry(ref v1alpha1.VersionReference) {
	if r.inUse(ref) && slices.Contains(r.Profile.Status.Retained, ref) {
		r.out.Retained = append(r.out.Retained, ref)
	}
}

// lastVersionNeeded returns the version that stays if an image would have none,
// while a NamespacedCloudProfile extends it.
func (r *renderer) lastVersionNeeded(image string) string {
	live := findImage(r.live.MachineImages, image).Versions
	if r.Usage == nil || !r.Usage.Images[image] || len(live) == 0 {
		return ""
	}
	return slices.MaxFunc(live, func(a, b gardenv1beta1.MachineImageVersion) int {
		return r.order.compare(a.Version, b.Version)
	}).Version
}

// staticVersions renders an image that has no source: the base's versions, and
// then those that have left the base and are in use.
func (r *renderer) staticVersions(image gardenv1beta1.MachineImage) []gardenv1beta1.MachineImageVersion {
	base, entries := versionsByName(image.Versions), r.config.Entries(image.Name)
	mappings, liveMappings := providerconfig.ByVersion(entries), providerconfig.ByVersion(r.liveConfig.Entries(image.Name))
	versions := r.baseVersions(image)
	for _, v := range findImage(r.live.MachineImages, image.Name).Versions {
		ref := v1alpha1.VersionReference{ImageName: image.Name, Version: v.Version}
		switch {
		case base[v.Version] != nil:
		case r.inUse(ref), len(base) == 0 && v.Version == r.lastVersionNeeded(image.Name):
			r.retain(image.Name, &v.ExpirableVersion)
			if kept := r.conform(coreLocations(&v)); len(kept) > 0 {
				v.Architectures, v.CapabilityFlavors = providerconfig.Architectures(kept), r.declared().flavors(kept)
			}
			versions = append(versions, v)
			if mappings[v.Version] == nil {
				entries = append(entries, r.conformMapping(v.Version, liveMappings[v.Version])...)
			}
		default:
			r.why[ref] = "it is not in the base, and the image has no source"
		}
	}
	r.setEntries(image.Name, entries)
	r.oneSupportedPerMinor(image.Name, expirables(versions), func(version string) bool { return base[version] != nil })
	return versions
}

// conformMapping adapts a published mapping to what the profile now declares. It keeps one that needs no change whole.
func (r *renderer) conformMapping(version string, mapping providerconfig.Mapping) providerconfig.Mapping {
	kept := r.conform(mapping.Locations())
	if len(kept) == 0 || reflect.DeepEqual(kept, mapping.Locations()) {
		return mapping
	}
	return providerconfig.Mapping(nil).With(version, kept)
}

// baseVersions returns an image's versions in the base, with what Gardener would fill in from providerConfig.
func (r *renderer) baseVersions(image gardenv1beta1.MachineImage) []gardenv1beta1.MachineImageVersion {
	if len(r.declared()) == 0 {
		return image.Versions
	}
	mappings := providerconfig.ByVersion(r.config.Entries(image.Name))
	versions := make([]gardenv1beta1.MachineImageVersion, len(image.Versions))
	for i, base := range image.Versions {
		locations := r.conform(mappings[base.Version].Locations())
		v := &versions[i]
		v.Version = base.Version
		v.Architectures, v.CapabilityFlavors = providerconfig.Architectures(locations), r.declared().flavors(locations)
		overlay(v, &base)
	}
	return versions
}

// pausedVersions returns what is published of an image, or the base's if nothing is.
func (r *renderer) pausedVersions(image gardenv1beta1.MachineImage) []gardenv1beta1.MachineImageVersion {
	versions := findImage(r.live.MachineImages, image.Name).Versions
	if len(versions) == 0 {
		versions = r.baseVersions(image)
	} else {
		r.setEntries(image.Name, r.liveConfig.Entries(image.Name))
	}
	return r.keepPaused(image.Name, versions)
}

// freezeAll keeps every published image, whatever the base says about its versions.
func (r *renderer) freezeAll() {
	var images []gardenv1beta1.MachineImage
	r.config.MachineImages = slices.Clone(r.liveConfig.MachineImages)
	for _, image := range r.live.MachineImages {
		image.UpdateStrategy = cmp.Or(findImage(r.out.Spec.MachineImages, image.Name).UpdateStrategy, image.UpdateStrategy)
		image.Versions = r.keepPaused(image.Name, image.Versions)
		if len(image.Versions) > 0 {
			images = append(images, image)
		}
	}
	r.out.Expirations = r.Profile.Status.Expirations // those of images that are not published too
	r.out.Spec.MachineImages = images
}

// keepPaused returns the versions of a paused image that are not withdrawn, and repeats what the status says of them.
func (r *renderer) keepPaused(
	image string, versions []gardenv1beta1.MachineImageVersion,
) []gardenv1beta1.MachineImageVersion {
	if r.policies.rules[image] != nil {
		return r.pausedByPolicy(image, versions)
	}
	for _, v := range versions {
		r.carry(refOf(image, v.Version))
	}
	for _, e := range r.Profile.Status.Expirations {
		if e.ImageName == image {
			r.out.Expirations = append(r.out.Expirations, e)
		}
	}
	return versions
}

func versionsByName(versions []gardenv1beta1.MachineImageVersion) map[string]*gardenv1beta1.MachineImageVersion {
	byName := make(map[string]*gardenv1beta1.MachineImageVersion, len(versions))
	for i := range versions {
		byName[versions[i].Version] = &versions[i]
	}
	return byName
}
