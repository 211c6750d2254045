package render

import (
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// Offline, an image without a policy keeps its versions as it does in an outage, since a window cannot be laid over
// what is left of another. A policy needs no more than the published versions.

// warnOfUnpublished names the lists of which only their source could tell.
func (r *renderer) warnOfUnpublished() {
	const unknown = "no version of %s is published, and no source was asked, so the plan has only those of the base"
	var images []string
	for _, update := range r.spec.MachineImageUpdates {
		images = appendNew(images, update.ImageName)
	}
	for _, image := range without(images, imageNames(r.live.MachineImages)) {
		r.warn(unknown, "image "+image)
	}
	if r.spec.KubernetesUpdate != nil && len(r.live.Kubernetes.Versions) == 0 {
		r.warn(unknown, "Kubernetes")
	}
}

// seemsOffered reports whether a published version has come from a source, as far as that can be told without asking.
func (im *syncedImage) seemsOffered(v *version) bool {
	return v.live != nil && v.base == nil && !slices.Contains(im.Profile.Status.Retained, v.ref)
}

// baseSeemsOffered reports whether a version of the base has its providerConfig entry from a source.
func (im *syncedImage) baseSeemsOffered(v *version) bool {
	return v.live != nil && v.base != nil && im.mapped && v.baseMapping == nil && v.liveMapping != nil
}

// replaceTemplate gives a published version what the template says now. A deprecated one may have left its source,
// and so loses nothing that the template no longer has.
func (im *syncedImage) replaceTemplate(core *gardenv1beta1.MachineImageVersion) {
	if !is(&core.ExpirableVersion, gardenv1beta1.ClassificationDeprecated) {
		core.CRI, core.KubeletVersionConstraint = []gardenv1beta1.CRI{{Name: gardenv1beta1.CRINameContainerD}}, nil
		if core.InPlaceUpdates != nil {
			core.InPlaceUpdates.MinVersionForUpdate = nil
		}
	}
	ApplyTemplate(core, im.templateOf(im.name))
}

// isTemplateEdited goes by the newest version from a source. Such an edit may reach any version of the base.
func (im *syncedImage) isTemplateEdited() bool {
	newest := im.versions[im.newestLive]
	if newest == nil || !im.seemsOffered(newest) {
		return false
	}
	core := newest.live.DeepCopy()
	im.replaceTemplate(core)
	im.lostNeeds(im.name, newest.live, core).restoreAbilities(core, newest.live)
	return !equality.Semantic.DeepEqual(core, newest.live)
}

// hidesReleases reports whether versions are named like 0.0.0-<commit>, whose releases only the source knows.
func (im *syncedImage) hidesReleases() bool {
	for name, v := range im.versions {
		if im.seemsOffered(v) && im.order.release(name) == [3]uint64{} {
			return true
		}
	}
	return false
}

// publishedOffers takes the sources to offer what is published. The IDs tell which regions have it.
func (im *syncedImage) publishedOffers(sources []*sourceVersions) map[string]*offer {
	offers := map[string]*offer{}
	for name, v := range im.versions {
		inService := v.live != nil && v.base != nil && !is(&v.live.ExpirableVersion, gardenv1beta1.ClassificationDeprecated)
		if !im.seemsOffered(v) && !im.baseSeemsOffered(v) && !inService || im.order.parse(name) == nil {
			continue
		}
		known := im.policyVersion(im.name, name)
		o := &offer{release: known.Release, stable: !known.PreRelease, listed: true}
		locations := v.liveMapping.Locations()
		for _, sv := range sources {
			for _, region := range sv.regions {
				inRegion := func(at providerconfig.Location) bool { return at.Region == region }
				if sv.mapped && !slices.ContainsFunc(locations, inRegion) {
					o.missingRegions = append(o.missingRegions, region)
				}
			}
		}
		offers[name] = o
	}
	return offers
}

func (r *renderer) publishedKubernetes() map[string]bool {
	offered := map[string]bool{}
	for _, v := range r.live.Kubernetes.Versions {
		offered[v.Version] = !slices.Contains(r.Profile.Status.Retained, refOf("", v.Version))
	}
	return offered
}
