package render

import (
	"cmp"
	"maps"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
)

func is(v *gardenv1beta1.ExpirableVersion, classification gardenv1beta1.VersionClassification) bool {
	return v.Classification != nil && *v.Classification == classification
}

func (r *renderer) minorOf(v *gardenv1beta1.ExpirableVersion) [2]uint64 {
	release := r.order.release(v.Version)
	return [2]uint64(release[:2])
}

// oneSupportedPerMinor enforces that rule. A version that the user classified or gave a lifecycle wins, and
// otherwise the newest.
func (r *renderer) oneSupportedPerMinor(
	image string, versions []*gardenv1beta1.ExpirableVersion, byUser func(version string) bool,
) {
	versions = slices.DeleteFunc(slices.Clone(versions), func(v *gardenv1beta1.ExpirableVersion) bool {
		return !validation.ClaimsSupport(*v)
	})
	slices.SortFunc(versions, func(a, b *gardenv1beta1.ExpirableVersion) int {
		return r.order.compare(b.Version, a.Version)
	})
	supported := map[[2]uint64]*gardenv1beta1.ExpirableVersion{}
	for _, v := range versions {
		if byUser(v.Version) {
			supported[r.minorOf(v)] = v
		}
	}
	for _, v := range versions {
		switch winner := supported[r.minorOf(v)]; {
		case byUser(v.Version):
		case winner == nil:
			supported[r.minorOf(v)] = v
		case len(winner.Lifecycle) > 0, // whose turn may be yet to come
			len(v.Lifecycle) == 0 && r.order.compare(v.Version, winner.Version) > 0:
			v.Classification = nil // it acts as supported without counting, and the newest is never deprecated
		default:
			deprecate(v)
			r.why[refOf(image, v.Version)] = winner.Version + " is the supported version of that minor"
		}
	}
}

// deprecate keeps only the end of a lifecycle.
func deprecate(v *gardenv1beta1.ExpirableVersion) {
	for _, stage := range v.Lifecycle {
		if stage.Classification == gardenv1beta1.ClassificationExpired {
			v.ExpirationDate = stage.StartTime
		}
	}
	v.Classification, v.Lifecycle = new(gardenv1beta1.ClassificationDeprecated), nil
}

// date gives the image's deprecated versions their expiration dates, and records them.
func (im *syncedImage) date(versions []gardenv1beta1.MachineImageVersion) {
	recorded := map[string]*metav1.Time{}
	for _, e := range im.Profile.Status.Expirations {
		if e.ImageName == im.name {
			recorded[e.Version] = &e.Date
		}
	}
	dates := map[string]*metav1.Time{}
	if im.frozen {
		maps.Copy(dates, recorded) // the CloudProfile may have lost a version that the source will bring back
	}
	for _, core := range expirables(versions) {
		delete(dates, core.Version)
		switch v := im.versions[core.Version]; {
		case v.base != nil && v.base.ExpirationDate != nil:
		case is(core, gardenv1beta1.ClassificationDeprecated):
			if v.notice != nil {
				im.why[v.ref] = cmp.Or(im.why[v.ref], "it is the oldest in the window")
			}
			core.ExpirationDate = cmp.Or(core.ExpirationDate, deprecatedUntil(v.live), recorded[core.Version], im.newDate(v))
			dates[core.Version] = core.ExpirationDate
		case v.base != nil && v.base.Classification != nil:
			core.ExpirationDate = nil // the user has taken a carried version out of deprecation
		}
	}
	for _, name := range im.order.sorted(slices.Collect(maps.Keys(dates))) {
		if date := dates[name]; date != nil {
			ref := v1alpha1.VersionReference{ImageName: im.name, Version: name}
			im.out.Expirations = append(im.out.Expirations, v1alpha1.Expiration{VersionReference: ref, Date: *date})
		}
	}
}

// deprecatedUntil returns the date of a version that is published as deprecated, or nil.
func deprecatedUntil(live *gardenv1beta1.MachineImageVersion) *metav1.Time {
	if live == nil || !is(&live.ExpirableVersion, gardenv1beta1.ClassificationDeprecated) {
		return nil
	}
	return live.ExpirationDate
}

// newDate returns the end of a notice that starts now, or nil if the version is given none.
func (im *syncedImage) newDate(v *version) *metav1.Time {
	notice := v.notice
	if v.disposition != rendered {
		notice = im.noticeOfRetained(v)
	}
	if notice == nil {
		return nil
	}
	return &metav1.Time{Time: im.Now.Add(*notice).UTC().Truncate(time.Second)}
}

// noticeOfRetained returns that of the image's Glance source for a version that has left
// its window and is in use. Without a date its Shoots would never move, if they have somewhere to go.
func (im *syncedImage) noticeOfRetained(v *version) *time.Duration {
	if v.disposition != retained || im.frozen || im.Usage == nil || !im.Usage.Versions[v.ref] || !im.hasSuccessor(v) {
		return nil
	}
	for _, update := range im.spec.MachineImageUpdates {
		if source := update.Source; update.ImageName == im.name && source.OCI == nil {
			notice, _ := cmp.Or(source.Glance.ExpireAfter, defaultNotice).Parse()
			return &notice
		}
	}
	return nil
}

func (im *syncedImage) hasSuccessor(v *version) bool {
	for name, other := range im.versions {
		if other.disposition == rendered && other.inSpec() && other.stable && im.order.compare(name, v.ref.Version) > 0 {
			return true
		}
	}
	return false
}

func (o versionOrder) latest(versions []*gardenv1beta1.ExpirableVersion) *gardenv1beta1.ExpirableVersion {
	return slices.MaxFunc(versions, func(a, b *gardenv1beta1.ExpirableVersion) int {
		return o.compare(a.Version, b.Version)
	})
}

func pointersTo(versions []gardenv1beta1.ExpirableVersion) []*gardenv1beta1.ExpirableVersion {
	all := make([]*gardenv1beta1.ExpirableVersion, len(versions))
	for i := range versions {
		all[i] = &versions[i]
	}
	return all
}

func expirables(versions []gardenv1beta1.MachineImageVersion) []*gardenv1beta1.ExpirableVersion {
	all := make([]*gardenv1beta1.ExpirableVersion, len(versions))
	for i := range versions {
		all[i] = &versions[i].ExpirableVersion
	}
	return all
}
