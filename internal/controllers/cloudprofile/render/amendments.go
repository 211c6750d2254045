package render

import (
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// An Amendment is a change to a version that stays, other than of its classification or date.
type Amendment struct {
	v1alpha1.VersionReference
	Fields []string
}

func (a Amendment) String() string {
	return Change{VersionReference: a.VersionReference}.Subject() + " has changed in " + strings.Join(a.Fields, ", ")
}

func (r *renderer) amendments() (all []Amendment) {
	compare := func(ref v1alpha1.VersionReference, was, is *gardenv1beta1.MachineImageVersion, remapped bool) {
		a := Amendment{VersionReference: ref}
		note := func(field string, same bool) {
			if !same {
				a.Fields = append(a.Fields, field)
			}
		}
		equal := equality.Semantic.DeepEqual
		note("lifecycle", equal(was.Lifecycle, is.Lifecycle))
		note("architectures", equal(was.Architectures, is.Architectures))
		note("capabilityFlavors", equal(was.CapabilityFlavors, is.CapabilityFlavors))
		note("cri", equal(was.CRI, is.CRI))
		note("kubeletVersionConstraint", equal(was.KubeletVersionConstraint, is.KubeletVersionConstraint))
		note("inPlaceUpdates", equal(was.InPlaceUpdates, is.InPlaceUpdates))
		note("providerConfig", !remapped)
		if len(a.Fields) > 0 {
			all = append(all, a)
		}
	}
	for _, image := range r.out.Spec.MachineImages {
		live := versionsByName(findImage(r.live.MachineImages, image.Name).Versions)
		before := providerconfig.ByVersion(r.liveConfig.Entries(image.Name))
		after := providerconfig.ByVersion(r.config.Entries(image.Name))
		for i, v := range image.Versions {
			if was := live[v.Version]; was != nil {
				compare(refOf(image.Name, v.Version), was, &image.Versions[i], !before[v.Version].Equal(after[v.Version]))
			}
		}
	}
	live := byName(r.live.Kubernetes.Versions)
	for _, v := range r.out.Spec.Kubernetes.Versions {
		if was := live[v.Version]; was != nil {
			compare(refOf("", v.Version), &gardenv1beta1.MachineImageVersion{ExpirableVersion: *was},
				&gardenv1beta1.MachineImageVersion{ExpirableVersion: v}, false)
		}
	}
	return all
}
