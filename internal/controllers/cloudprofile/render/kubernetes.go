package render

import (
	"cmp"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
)

// kubernetes renders the Kubernetes versions: the component's or else the
// base's, and then the published ones that must stay.
func (r *renderer) kubernetes() {
	versions, frozen := r.out.Spec.Kubernetes.Versions, false
	var outdated []gardenv1beta1.ExpirableVersion
	if r.spec.KubernetesUpdate != nil {
		versions, outdated, frozen = r.componentVersions()
	}
	wanted := len(versions)
	for _, v := range slices.Concat(r.live.Kubernetes.Versions, outdated) {
		ref := v1alpha1.VersionReference{Version: v.Version}
		switch {
		case findVersion(versions, v.Version) != nil:
			continue
		case frozen:
			r.carry(ref)
			if r.Offline && !slices.Contains(r.Profile.Status.Retained, ref) {
				v = r.datedByBase(v)
			}
		case r.inUse(ref):
			r.retain("", &v)
		default:
			r.why[ref] = cmp.Or(r.why[ref], "it is no longer offered")
			continue
		}
		versions = append(versions, v)
	}
	if len(versions) == 0 {
		return // until the component has answered once, the base stands in
	}
	r.out.Spec.Kubernetes.Versions = versions
	byUser := func(version string) bool {
		v := findVersion(versions[:wanted], version)
		return v != nil && (r.spec.KubernetesUpdate == nil || len(v.Lifecycle) > 0)
	}
	r.oneSupportedPerMinor("", pointersTo(versions), byUser)
	latest := r.order.latest(pointersTo(versions))
	if !byUser(latest.Version) {
		dropExpiry(latest)
	}
}

// dropExpiry is for the latest Kubernetes version, whose expiry Gardener refuses in either notation.
func dropExpiry(latest *gardenv1beta1.ExpirableVersion) {
	latest.ExpirationDate = nil
	latest.Lifecycle = slices.DeleteFunc(slices.Clone(latest.Lifecycle), func(stage gardenv1beta1.LifecycleStage) bool {
		return stage.Classification == gardenv1beta1.ClassificationExpired
	})
}

// componentVersions returns the component's versions that have not expired for
// too long, those that have and that Shoots run, and whether it cannot be trusted to remove any.
func (r *renderer) componentVersions() (versions, outdated []gardenv1beta1.ExpirableVersion, frozen bool) {
	answer, status := r.Kubernetes, r.previousStatus("", 0)
	defer func() { r.out.Sources = append(r.out.Sources, status) }()
	offered := len(answer.Versions)
	if !answer.Current || r.holdsKubernetes(offered, &status) {
		return nil, nil, true
	}
	if i := slices.IndexFunc(answer.Versions, isInvalidVersion); i >= 0 {
		r.problem(ReasonSourceInvalid, "the source of Kubernetes versions offers %q with classification %q, which Gardener "+
			"would refuse, so what is published stays",
			answer.Versions[i].Version, answer.Versions[i].Classification)
		return nil, nil, true
	}
	status.Offered = offered

	threshold, _ := r.spec.KubernetesUpdate.ExpirationThreshold.Parse()
	for _, offered := range answer.Versions {
		v := r.componentVersion(offered)
		if v.ExpirationDate != nil {
			end := v.ExpirationDate.Add(threshold)
			ref := v1alpha1.VersionReference{Version: v.Version}
			if end.Before(r.Now) {
				r.why[ref] = "it has been expired for longer than expirationThreshold"
				if r.isRunning(ref) {
					outdated = append(outdated, v)
				}
				continue
			}
			r.wakeAt(end.Add(time.Second))
		}
		// An inherited date removes nothing: the version would come back without it.
		live := findVersion(r.live.Kubernetes.Versions, v.Version)
		if live != nil && is(live, gardenv1beta1.ClassificationDeprecated) && is(&v, gardenv1beta1.ClassificationDeprecated) {
			v.ExpirationDate = cmp.Or(v.ExpirationDate, live.ExpirationDate)
		}
		if findVersion(versions, v.Version) == nil {
			versions = append(versions, v)
		}
	}
	if len(versions) == 0 {
		r.problem(ReasonSourceEmpty, "every Kubernetes version of provider %s has expired, so what is published stays",
			r.spec.KubernetesUpdate.LandscapeSetup.Provider)
	}
	return versions, outdated, len(versions) == 0
}

// isInvalidVersion reports whether a version would get the whole profile refused.
func isInvalidVersion(v oci.KubernetesVersion) bool {
	return !validation.IsKubernetesVersion(v.Version) ||
		!slices.Contains([]string{"", "preview", "supported", "deprecated", "expired"}, v.Classification)
}

func (r *renderer) componentVersion(offered oci.KubernetesVersion) gardenv1beta1.ExpirableVersion {
	v := gardenv1beta1.ExpirableVersion{Version: offered.Version}
	switch classification := gardenv1beta1.VersionClassification(offered.Classification); classification {
	case "":
	case gardenv1beta1.ClassificationExpired: // which a spec expresses by the date alone
		v.Classification = new(gardenv1beta1.ClassificationDeprecated)
	default:
		v.Classification = &classification
	}
	if !offered.ExpirationDate.IsZero() {
		v.ExpirationDate = &metav1.Time{Time: offered.ExpirationDate}
	}
	return r.datedByBase(v)
}

// datedByBase lets the base's date or lifecycle win over the component's.
func (r *renderer) datedByBase(v gardenv1beta1.ExpirableVersion) gardenv1beta1.ExpirableVersion {
	switch base := findVersion(r.spec.CloudProfile.Kubernetes.Versions, v.Version); {
	case base != nil && len(base.Lifecycle) > 0:
		return *base.DeepCopy()
	case base != nil && base.ExpirationDate != nil:
		v.Lifecycle, v.ExpirationDate = nil, base.ExpirationDate.DeepCopy()
	}
	return v
}

func findVersion(versions []gardenv1beta1.ExpirableVersion, version string) *gardenv1beta1.ExpirableVersion {
	i := slices.IndexFunc(versions, func(v gardenv1beta1.ExpirableVersion) bool { return v.Version == version })
	if i >= 0 {
		return &versions[i]
	}
	return nil
}
