package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
)

// kubernetesByPolicy renders the Kubernetes versions from a repository's tags. The images must have been rendered.
func (r *renderer) kubernetesByPolicy() {
	offered, suspended := r.taggedVersions()
	in, byUser := r.kubernetesInput(offered, suspended, r.live.Kubernetes.Versions)
	result := policy.Decide(in)
	if len(result.Listed) == 0 { // until the repository has a candidate, the base stands in as if it were published
		in, byUser = r.kubernetesInput(offered, suspended, r.out.Spec.Kubernetes.Versions)
		result = policy.Decide(in)
	}
	r.takeResult("", in, result)
	var versions []gardenv1beta1.ExpirableVersion
	for _, v := range in.Versions {
		if entry, listed := decided(v, in, result); listed {
			versions = append(versions, entry)
		}
	}
	if len(versions) == 0 {
		return // the base has none either
	}
	latest := r.order.latest(pointersTo(versions))
	dropExpiry(latest) // the base may have dated it while a higher one was listed
	if len(versions) > 1 && offered[latest.Version] && !in.Rules.Admits(r.order.parse(latest.Version)) &&
		!byUser[latest.Version] {
		r.warn("Kubernetes %s is outside policy.versions, but cannot expire while it is the highest; policy.withdraw "+
			"takes it out",
			latest.Version)
	}
	r.unclassifyOthers("", pointersTo(versions), byUser, nil)
	r.out.Spec.Kubernetes.Versions = versions
}

// kubernetesInput also names the versions that the user has classified.
func (r *renderer) kubernetesInput(offered map[string]bool, suspended policy.Suspension,
	published []gardenv1beta1.ExpirableVersion,
) (in policy.Input, byUser map[string]bool) {
	base, live, pools := byName(r.out.Spec.Kubernetes.Versions), byName(published), r.newKubernetesPools()
	in, byUser = r.policyInput("", suspended), map[string]bool{}
	names := slices.Concat(slices.Collect(maps.Keys(offered)), slices.Collect(maps.Keys(live)))
	for _, name := range r.order.sorted(names) {
		if r.order.parse(name) == nil {
			continue // Gardener has never taken it
		}
		v := r.policyVersion("", name)
		v.Offered, v.Live, v.Pools = offered[name], live[name], pools.on(name)
		v.Fixed, byUser[name] = fixedByBase(name, base[name], v.Live), isClassifiedBy(base[name])
		if suspended != "" && v.Fixed != nil {
			v.Live = v.Fixed
		}
		in.Versions = append(in.Versions, v)
	}
	return in, byUser
}

// taggedVersions returns the versions among the tags, or why they are not to be believed.
func (r *renderer) taggedVersions() (map[string]bool, policy.Suspension) {
	const source = "the source of Kubernetes versions"
	status := r.previousStatus("", 0)
	defer func() { r.out.Sources = append(r.out.Sources, status) }()
	if r.Offline {
		return r.publishedKubernetes(), ""
	}
	offered := map[string]bool{}
	for _, tag := range r.Kubernetes.Tags {
		name := strings.TrimPrefix(tag, "v")
		if _, err := semver.StrictNewVersion(name); err == nil && validation.IsKubernetesVersion(name) {
			offered[name] = true
		}
	}
	switch {
	case !r.Kubernetes.Current:
	case len(offered) == 0:
		r.problem(ReasonSourceEmpty, "none of the %s of %s is a version such as v1.33.5, so what is published stays",
			count(len(r.Kubernetes.Tags), "tag"), source)
	case r.holdsKubernetes(len(offered), &status):
	default:
		status.Offered = len(offered)
		return offered, ""
	}
	return nil, policy.SourceUnavailable
}

func byName(versions []gardenv1beta1.ExpirableVersion) map[string]*gardenv1beta1.ExpirableVersion {
	named := make(map[string]*gardenv1beta1.ExpirableVersion, len(versions))
	for i := range versions {
		named[versions[i].Version] = &versions[i]
	}
	return named
}
