package render

import (
	"cmp"
	"maps"
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// ApplyTemplate sets on a version what a template says. It takes nil for none.
func ApplyTemplate(core *gardenv1beta1.MachineImageVersion, template *v1alpha1.VersionTemplate) {
	template = template.DeepCopy()
	if template == nil {
		return
	}
	if len(template.CRI) > 0 {
		core.CRI = template.CRI
	}
	core.KubeletVersionConstraint = cmp.Or(template.KubeletVersionConstraint, core.KubeletVersionConstraint)
	if wanted := template.InPlaceUpdates; wanted != nil {
		has := ptr.Deref(core.InPlaceUpdates, gardenv1beta1.InPlaceUpdates{})
		core.InPlaceUpdates = &gardenv1beta1.InPlaceUpdates{
			Supported:           ptr.Deref(wanted.Supported, has.Supported),
			MinVersionForUpdate: cmp.Or(wanted.MinVersionForUpdate, has.MinVersionForUpdate),
		}
	}
}

// templateOf returns the first template among an image's updates, or nil.
func (r *renderer) templateOf(image string) *v1alpha1.VersionTemplate {
	for _, update := range r.spec.MachineImageUpdates {
		if update.ImageName == image && update.VersionTemplate != nil {
			return update.VersionTemplate
		}
	}
	return nil
}

// warnOfGaps names what an image's pools would need in order to be updated, and its source cannot say.
func (r *renderer) warnOfGaps(image gardenv1beta1.MachineImage) {
	template := ptr.Deref(r.templateOf(image.Name), v1alpha1.VersionTemplate{})
	base, live := r.baseVersionsOf(image.Name), versionsByName(findImage(r.live.MachineImages, image.Name).Versions)
	var noMinimum []string
	// listedBy has the newest version that lists each runtime, or is published with it.
	listedBy, lacking := map[string]string{}, map[string]string{}
	for _, v := range image.Versions {
		ownWord := base[v.Version] != nil && base[v.Version].InPlaceUpdates != nil
		if supportsInPlace(&v) && v.InPlaceUpdates.MinVersionForUpdate == nil && !ownWord {
			noMinimum = append(noMinimum, v.Version)
		}
		runtimes := runtimesOf(&v)
		for _, runtime := range slices.Concat(runtimes, runtimesOf(live[v.Version])) {
			listedBy[runtime] = v.Version
		}
		for runtime := range listedBy {
			if slices.Contains(runtimes, runtime) {
				delete(lacking, runtime)
			} else if base[v.Version] == nil || len(base[v.Version].CRI) == 0 {
				lacking[runtime] = v.Version
			}
		}
	}
	if len(noMinimum) > 0 {
		r.warn("image %s supports in-place updates in %s, such as %s, with no inPlaceUpdates.minVersionForUpdate, so "+
			"Gardener updates no in-place pool to them; set it in the update's versionTemplate",
			image.Name, count(len(noMinimum), "version"), noMinimum[len(noMinimum)-1])
	}
	for _, runtime := range slices.Sorted(maps.Keys(lacking)) {
		if len(template.CRI) == 0 {
			r.warn("image %s has the runtime %s up to version %s, but its source cannot give that to %s, so a pool with "+
				"it has nowhere to go; set cri in the update's versionTemplate", image.Name, runtime, listedBy[runtime],
				lacking[runtime])
		}
	}
}

func (r *renderer) baseVersionsOf(image string) map[string]*v1alpha1.MachineImageVersion {
	versions := map[string]*v1alpha1.MachineImageVersion{}
	for _, candidate := range r.spec.CloudProfile.MachineImages {
		for i, v := range candidate.Versions {
			if candidate.Name == image {
				versions[v.Version] = &candidate.Versions[i]
			}
		}
	}
	return versions
}

func supportsInPlace(v *gardenv1beta1.MachineImageVersion) bool {
	return v.InPlaceUpdates != nil && v.InPlaceUpdates.Supported
}

// runtimesOf returns those beside containerd, which is the only interface that Gardener allows. v may be nil.
func runtimesOf(v *gardenv1beta1.MachineImageVersion) (runtimes []string) {
	for _, cri := range ptr.Deref(v, gardenv1beta1.MachineImageVersion{}).CRI {
		for _, runtime := range cri.ContainerRuntimes {
			runtimes = append(runtimes, runtime.Type)
		}
	}
	return runtimes
}
