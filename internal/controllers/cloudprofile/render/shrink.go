package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// previousStatus returns what was last believed of the nth source of an image.
func (r *renderer) previousStatus(image string, nth int) v1alpha1.SourceStatus {
	for _, s := range r.Profile.Status.Sources {
		if s.ImageName == image {
			nth--
			if nth < 0 {
				return s
			}
		}
	}
	return v1alpha1.SourceStatus{ImageName: image}
}

// holdsKubernetes reports whether the source of Kubernetes versions has suddenly shrunk. After a takeover, or a restore
// without status, it had at least the published ones that stay neither for the base nor for Shoots.
func (r *renderer) holdsKubernetes(offered int, status *v1alpha1.SourceStatus) bool {
	had, base := status.Offered, byName(r.spec.CloudProfile.Kubernetes.Versions)
	for _, v := range r.live.Kubernetes.Versions {
		mayBeRetained := is(&v, gardenv1beta1.ClassificationDeprecated) && r.inUse(refOf("", v.Version))
		if status.Offered == 0 && base[v.Version] == nil && !mayBeRetained {
			had++
		}
	}
	what := fmt.Sprintf("the source of Kubernetes versions offers %s where it had %d", count(offered, "version"), had)
	if 2*offered >= had || !r.holdShrunk(what) {
		return false
	}
	status.Offered = had
	return true
}

// A filter hash begins with its format, which says what the status counts as offered.
const (
	countsVersions = "v1:" // each variant apart
	countsReleases = "v2:"
)

// filterHash covers the settings with which a user narrows a source on purpose.
// Where the source is does not count: a half-filled mirror should be held.
func (r *renderer) filterHash(source v1alpha1.ImageSource) string {
	var settings string
	format := countsVersions
	if s := source.OCI; s != nil {
		format = countsReleases
		settings = fmt.Sprintf("%q %q %q %t %t %t %q", requiredFeatures(s), s.IncludeTags, s.ExcludeTags,
			s.IncludeIndexes, s.LooseVersions, r.Capabilities, r.declared().architectures())
	} else {
		s := source.Glance
		settings = fmt.Sprintf("%q %q %q %q %q", s.NamePrefix, s.Architecture, s.Visibility, s.ExcludedSuffixes,
			slices.Sorted(slices.Values(s.Regions)))
		if s.NamePattern != "" || s.VersionProperty != "" || len(s.Properties) > 0 { // stored hashes know none of these
			settings += fmt.Sprintf(" %q %q %q", s.NamePattern, s.VersionProperty, s.Properties)
		}
	}
	sum := sha256.Sum256([]byte(settings))
	return fmt.Sprintf("%s%x", format, sum[:6])
}

// holds reports whether a source's answer is not to be believed, because it
// offers nothing or has suddenly shrunk. If so, status keeps the earlier counts.
func (r *renderer) holds(name string, update v1alpha1.MachineImageUpdate, offers tagOffers,
	before v1alpha1.SourceStatus, status *v1alpha1.SourceStatus,
) bool {
	had, has, sameFilter := before.Offered, status.Offered, before.Filter == status.Filter
	// The two counts must be made in the same way, or a drop says nothing about the source.
	switch {
	case update.Source.OCI == nil || has == 0:
	case sameFilter:
		has = offers.releases(before.NewestUnread)
	case before.Filter == strings.Replace(status.Filter, countsReleases, countsVersions, 1):
		has, sameFilter = offers.versions(), true
	}
	if before.Filter == "" { // a takeover, or a restore without status
		had, sameFilter = cmp.Or(had, r.publishedUnits(update)), true
	}
	var lostRegions []string
	if sameFilter {
		lostRegions = slices.DeleteFunc(slices.Clone(before.Regions), func(region string) bool {
			return slices.Contains(status.Regions, region)
		})
	}
	var what string
	aside := skippedNote(status.Skipped)
	if has == 0 {
		aside += r.mismatchNote(update)
	}
	switch {
	case had > 0 && has == 0, sameFilter && 2*has < had:
		what = fmt.Sprintf("%s offers %s where it had %d%s", name, count(has, "version"), had, aside)
	case len(lostRegions) > 0:
		what = fmt.Sprintf("%s suddenly offers nothing in region %s", name, strings.Join(lostRegions, ", "))
	}
	if what != "" && r.holdShrunk(what) {
		status.Offered, status.Regions, status.Filter = had, before.Regions, before.Filter
		status.NewestUnread = before.NewestUnread
		return true
	}
	if status.Offered == 0 {
		r.problem(ReasonSourceEmpty, "%s offers no version%s", name, aside)
	}
	return false
}

// publishedUnits is a lower bound on what a source had when the live profile was
// written: the releases that are not from the base. Their builds
// and previews count as one.
func (r *renderer) publishedUnits(update v1alpha1.MachineImageUpdate) int {
	base := versionsByName(findImage(r.out.Spec.MachineImages, update.ImageName).Versions)
	releases := map[[3]uint64]bool{}
	for _, v := range findImage(r.live.MachineImages, update.ImageName).Versions {
		if base[v.Version] == nil {
			releases[r.order.release(v.Version)] = true
		}
	}
	for _, other := range r.spec.MachineImageUpdates {
		if other.ImageName == update.ImageName && other.Source != update.Source {
			return min(len(releases), 1) // they cannot be told apart, so only an empty source is held
		}
	}
	return len(releases)
}

// DescribeSkipped says in a line which tags were skipped.
func DescribeSkipped(skipped []v1alpha1.SkippedTags) string {
	var parts []string
	for _, s := range skipped {
		part := fmt.Sprintf("%s as %s", count(s.Count, "tag"), s.Reason)
		if s.AdmittedBy != "" {
			part += " [see " + s.AdmittedBy + "]"
		}
		parts = append(parts, part)
	}
	return "skipped " + strings.Join(parts, ", ")
}

func skippedNote(skipped []v1alpha1.SkippedTags) string {
	if len(skipped) == 0 {
		return ""
	}
	return " (" + DescribeSkipped(skipped) + ")"
}
