package policy

import (
	"slices"

	"github.com/Masterminds/semver/v3"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// A Strategy is how far Gardener moves a Shoot: an image's updateStrategy, or [Kubernetes].
type Strategy string

// The strategies.
const (
	Patch      = Strategy(gardenv1beta1.UpdateStrategyPatch)
	Minor      = Strategy(gardenv1beta1.UpdateStrategyMinor)
	Major      = Strategy(gardenv1beta1.UpdateStrategyMajor)
	Kubernetes = Strategy("kubernetes")
)

func (s Strategy) defaultLine() v1alpha1.LinePrefix {
	if s == Patch || s == Kubernetes {
		return v1alpha1.LineMinor
	}
	return v1alpha1.LineMajor
}

// A Pool stands for the worker pools, or control planes, that run one version and can move to the same ones.
type Pool struct {
	// Needs is nil for Kubernetes. Pools that need the same should share it.
	Needs *Needs
	// Limits are ranges outside which Gardener refuses to update the pool's Kubernetes.
	Limits []*semver.Constraints
	Shoots []string
}

// allows reports whether Gardener admits the update that its maintenance chooses, if that finds a target.
func (p Pool) allows(target *version) bool {
	return target != nil && !slices.ContainsFunc(p.Limits, func(c *semver.Constraints) bool {
		return !c.Check(target.parsed)
	})
}

// Needs are what a pool asks of an image version.
type Needs struct {
	Architecture string
	// Capabilities are those of the machine type. It and a flavor have all values of one that they do not name.
	Capabilities gardenv1beta1.Capabilities
	CRI          gardenv1beta1.CRIName
	Runtimes     []string
	// Kubelet is nil if it is unknown.
	Kubelet *semver.Version
	InPlace bool
	// Strategy is set if a NamespacedCloudProfile overrides the image's.
	Strategy Strategy
}

// fit reports whether a pool can be updated from one version to another.
func (n *Needs) fit(from, to *version) bool {
	if n == nil {
		return true
	}
	image := to.Image
	return slices.Contains(image.Architectures, n.Architecture) &&
		FitsMachine(image.CapabilityFlavors, n.Capabilities) &&
		slices.ContainsFunc(image.CRI, n.fitRuntime) &&
		(!n.InPlace || updatesInPlace(from, image.InPlaceUpdates)) &&
		(to.kubelet == nil || n.Kubelet != nil && to.kubelet.Check(n.Kubelet))
}

// FitsMachine reports whether a version with these flavors runs on a machine type with these capabilities.
func FitsMachine(flavors []gardenv1beta1.MachineImageFlavor, machine gardenv1beta1.Capabilities) bool {
	return len(flavors) == 0 ||
		slices.ContainsFunc(flavors, func(flavor gardenv1beta1.MachineImageFlavor) bool {
			return hasCapabilities(flavor, machine)
		})
}

func hasCapabilities(flavor gardenv1beta1.MachineImageFlavor, machine gardenv1beta1.Capabilities) bool {
	for name, wanted := range machine {
		offered := flavor.Capabilities[name]
		isOffered := func(value string) bool { return slices.Contains(offered, value) }
		if len(offered) > 0 && len(wanted) > 0 && !slices.ContainsFunc(wanted, isOffered) {
			return false
		}
	}
	return true
}

func (n *Needs) fitRuntime(cri gardenv1beta1.CRI) bool {
	return cri.Name == n.CRI && !slices.ContainsFunc(n.Runtimes, func(wanted string) bool {
		return !slices.ContainsFunc(cri.ContainerRuntimes, func(r gardenv1beta1.ContainerRuntime) bool {
			return r.Type == wanted
		})
	})
}

// updatesInPlace compares the numbers alone, as Gardener does.
func updatesInPlace(from *version, to *gardenv1beta1.InPlaceUpdates) bool {
	if to == nil || !to.Supported || to.MinVersionForUpdate == nil {
		return false
	}
	least, err := semver.NewVersion(*to.MinVersionForUpdate)
	return err == nil && slices.Compare(numbers(least), numbers(from.parsed)) <= 0
}

func numbers(v *semver.Version) []uint64 { return []uint64{v.Major(), v.Minor(), v.Patch()} }
