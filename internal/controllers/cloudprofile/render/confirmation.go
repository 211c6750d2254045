package render

import (
	"maps"
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// holdShrunk reports a shrunken source, unless the user has just confirmed it.
func (r *renderer) holdShrunk(what string) bool {
	if r.Profile.ConfirmsShrink() {
		r.out.ShrinkAccepted = true
		return false
	}
	r.problem(ReasonSourceShrank, `%s, so nothing is removed; if that is right, confirm it with: `+
		`kubectl annotate managedcloudprofile %s --overwrite %s="$(date)"`, what, r.Profile.Name,
		v1alpha1.AcceptShrinkAnnotation)
	return true
}

// HoldsSource reports whether a source seems to have shrunk, or to be empty.
func (o *Output) HoldsSource() bool {
	return slices.ContainsFunc(o.Problems, func(p Problem) bool {
		return p.Reason == ReasonSourceShrank || p.Reason == ReasonSourceEmpty
	})
}

// withdraws reports whether the output takes anything away that a policy would not, whatever the source said.
func (r *renderer) withdraws() bool {
	if slices.ContainsFunc(r.out.Changes, func(c Change) bool {
		return (c.Verb == "remove" || c.Verb == "deprecate") && !r.byPolicy[c.VersionReference]
	}) {
		return true
	}
	gone, kept := bootables(r.live, r.liveConfig), bootables(&r.out.Spec, r.config)
	stays := map[v1alpha1.VersionReference]bool{}
	for b := range kept {
		stays[b.VersionReference] = true
	}
	maps.DeleteFunc(gone, func(b bootable, _ bool) bool {
		return kept[b] || r.byPolicy[b.VersionReference] && !stays[b.VersionReference]
	})
	return len(gone) > 0
}

// A bootable is a version's architecture, OCI reference or ID.
type bootable struct {
	v1alpha1.VersionReference
	architecture, reference, region, id string
}

func bootables(spec *gardenv1beta1.CloudProfileSpec, config *providerconfig.Config) map[bootable]bool {
	all := map[bootable]bool{}
	for _, image := range spec.MachineImages {
		for _, v := range image.Versions {
			for _, architecture := range v.Architectures {
				all[bootable{VersionReference: refOf(image.Name, v.Version), architecture: architecture}] = true
			}
		}
		for _, entry := range config.Entries(image.Name) {
			for _, at := range (providerconfig.Mapping{entry}).Locations() {
				all[bootable{refOf(image.Name, entry.Version), at.Architecture, at.Image, at.Region, at.ID}] = true
			}
		}
	}
	return all
}
