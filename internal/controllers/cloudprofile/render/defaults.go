package render

import (
	"cmp"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"

	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// Defaulted returns a copy of spec with what Gardener would fill in. What the
// server fills in belongs to nobody, so it would stay when its cause has changed.
func Defaulted(spec *gardenv1beta1.CloudProfileSpec) gardenv1beta1.CloudProfileSpec {
	profile := gardenv1beta1.CloudProfile{Spec: *spec.DeepCopy()}
	gardenv1beta1.SetObjectDefaults_CloudProfile(&profile)
	spec = &profile.Spec
	declared := gardenv1beta1.GetCapabilitiesWithAppliedDefaults(nil, spec.MachineCapabilities)[constants.ArchitectureName]
	if len(declared) == 0 {
		return *spec
	}
	for i := range spec.MachineTypes {
		defaultMachineType(&spec.MachineTypes[i], declared)
	}
	for _, image := range spec.MachineImages {
		for i := range image.Versions {
			defaultVersion(&image.Versions[i], declared)
		}
	}
	return *spec
}

// defaultMachineType fills the old field for the architecture and the capability from one another.
func defaultMachineType(t *gardenv1beta1.MachineType, declared []string) {
	if len(declared) > 1 && len(t.Capabilities) == 0 {
		t.Capabilities = providerconfig.Location{
			Architecture: *cmp.Or(t.Architecture, new(constants.ArchitectureAMD64)),
		}.AsFlavor()
	}
	if named := architecturesOf(t.Capabilities, declared); t.Architecture == nil && len(named) == 1 {
		t.Architecture = new(named[0])
	}
}

// defaultVersion does so for an image's version.
func defaultVersion(v *gardenv1beta1.MachineImageVersion, declared []string) {
	if len(declared) > 1 && len(v.CapabilityFlavors) == 0 {
		if len(v.Architectures) == 0 {
			v.Architectures = []string{constants.ArchitectureAMD64}
		}
		for _, architecture := range v.Architectures {
			flavor := providerconfig.Location{Architecture: architecture}.AsFlavor()
			v.CapabilityFlavors = append(v.CapabilityFlavors, gardenv1beta1.MachineImageFlavor{Capabilities: flavor})
		}
	}
	if len(v.Architectures) > 0 {
		return
	}
	var named []string
	for _, flavor := range v.CapabilityFlavors {
		named = append(named, architecturesOf(flavor.Capabilities, declared)...)
	}
	if len(declared) == 1 {
		named = declared
	}
	v.Architectures = slices.Compact(slices.Sorted(slices.Values(named)))
}

func architecturesOf(capabilities gardenv1beta1.Capabilities, declared []string) []string {
	if named := capabilities[constants.ArchitectureName]; len(named) > 0 {
		return named
	}
	return declared
}

// clockSkew is how far Gardener's clock may be from ours.
const clockSkew = 10 * time.Minute

// ForCreation returns the spec with which to create a CloudProfile before spec is written over it,
// or nil if spec itself will do. Only at creation does Gardener drop expired versions and
// unavailable ones of Kubernetes, and it may then refuse what is left.
func ForCreation(spec *gardenv1beta1.CloudProfileSpec, now time.Time) *gardenv1beta1.CloudProfileSpec {
	first, dropped := spec.DeepCopy(), false
	drops := func(v gardenv1beta1.ExpirableVersion, kubernetes bool) bool {
		drop := stageAt(v, now.Add(clockSkew)) == gardenv1beta1.ClassificationExpired ||
			kubernetes && stageAt(v, now.Add(-clockSkew)) == gardenv1beta1.ClassificationUnavailable
		dropped = dropped || drop
		return drop
	}
	// A list must have a version, if need be one without its dates.
	for i := range first.MachineImages {
		image := &first.MachineImages[i]
		standIn := image.Versions[0]
		standIn.ExpirableVersion = gardenv1beta1.ExpirableVersion{Version: standIn.Version}
		image.Versions = slices.DeleteFunc(image.Versions, func(v gardenv1beta1.MachineImageVersion) bool {
			return drops(v.ExpirableVersion, false)
		})
		if len(image.Versions) == 0 {
			image.Versions = append(image.Versions, standIn)
		}
	}
	versions := slices.DeleteFunc(first.Kubernetes.Versions, func(v gardenv1beta1.ExpirableVersion) bool {
		return drops(v, true)
	})
	if !dropped {
		return nil
	}
	first.Kubernetes.Versions = versions
	if len(versions) > 0 {
		latest := versionOrder{}.latest(pointersTo(versions))
		*latest = gardenv1beta1.ExpirableVersion{Version: latest.Version} // Gardener refuses an end for it
	}
	return first
}

// stageAt tells whether a version is unavailable or expired at a time.
func stageAt(v gardenv1beta1.ExpirableVersion, t time.Time) gardenv1beta1.VersionClassification {
	if v.ExpirationDate != nil && v.ExpirationDate.Time.Before(t) {
		return gardenv1beta1.ClassificationExpired
	}
	if len(v.Lifecycle) == 0 {
		return gardenv1beta1.ClassificationSupported
	}
	for _, stage := range slices.Backward(v.Lifecycle) {
		if stage.StartTime == nil || stage.StartTime.Time.Before(t) {
			return stage.Classification
		}
	}
	return gardenv1beta1.ClassificationUnavailable
}
