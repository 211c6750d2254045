package render

import (
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
)

// Gardener refuses a whole profile unless the bastion has a version that is explicitly supported.

// bastionImage returns the bastion's choice, if it names this image.
func bastionImage(b *gardenv1beta1.Bastion, image string) *gardenv1beta1.BastionMachineImage {
	if b != nil && b.MachineImage != nil && b.MachineImage.Name == image {
		return b.MachineImage
	}
	return nil
}

// bastionVersion returns the version of this image that bastions are to use, if any.
func (im *syncedImage) bastionVersion() string {
	if image := bastionImage(im.spec.CloudProfile.Bastion, im.name); image != nil {
		return ptr.Deref(image.Version, "")
	}
	return ""
}

// pinBastion treats the bastion's version as supported in the base.
func (im *syncedImage) pinBastion() {
	if v := im.versions[im.bastionVersion()]; v != nil && (v.base != nil || v.live != nil || v.listed) {
		v.base = supportedForBastion(v.base)
	}
}

// supportedForBastion returns the base's entry, which may be nil, as supported unless it is classified.
func supportedForBastion(base *gardenv1beta1.MachineImageVersion) *gardenv1beta1.MachineImageVersion {
	pinned := ptr.Deref(base, gardenv1beta1.MachineImageVersion{})
	if !isClassifiedBy(&pinned.ExpirableVersion) {
		pinned.Classification = new(gardenv1beta1.ClassificationSupported)
	}
	return &pinned
}

// supportBastion classifies the newest version that can serve the bastion as supported, unless one is.
// Versions without a classification act as supported anyway. The spec must have its defaults.
func (r *renderer) supportBastion() {
	spec := &r.out.Spec
	if spec.Bastion == nil || spec.Bastion.MachineImage == nil {
		return
	}
	image := spec.Bastion.MachineImage
	versions := findImage(spec.MachineImages, image.Name).Versions
	taken := map[[2]uint64]bool{}
	for _, v := range expirables(versions) {
		taken[r.minorOf(v)] = taken[r.minorOf(v)] || validation.ClaimsSupport(*v)
	}
	var candidates []*gardenv1beta1.ExpirableVersion
	for i, v := range expirables(versions) {
		switch {
		case ptr.Deref(image.Version, v.Version) != v.Version, !fitsBastion(spec, versions[i].Architectures):
		case len(v.Lifecycle) > 0, stageAt(*v, r.Now) == gardenv1beta1.ClassificationExpired:
		case is(v, gardenv1beta1.ClassificationSupported):
			return
		case v.Classification == nil && !taken[r.minorOf(v)]:
			candidates = append(candidates, v)
		}
	}
	if len(candidates) > 0 {
		newest := r.order.latest(candidates)
		newest.Classification = new(gardenv1beta1.ClassificationSupported)
		r.why[refOf(image.Name, newest.Version)] = "the bastion needs a supported version"
	}
}

func fitsBastion(spec *gardenv1beta1.CloudProfileSpec, architectures []string) bool {
	return spec.Bastion.MachineType == nil ||
		slices.ContainsFunc(spec.MachineTypes, func(t gardenv1beta1.MachineType) bool {
			return t.Name == spec.Bastion.MachineType.Name && slices.Contains(architectures, ptr.Deref(t.Architecture, ""))
		})
}
