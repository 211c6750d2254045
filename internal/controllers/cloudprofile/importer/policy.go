package importer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// A version is one that the profile lists, or a source offers.
type version struct {
	gardenv1beta1.ExpirableVersion
	parsed *semver.Version
	stage  gardenv1beta1.VersionClassification
}

// parseVersions returns those that are versions, lowest first.
func parseVersions(all []gardenv1beta1.ExpirableVersion, now time.Time) (versions []version) {
	for _, v := range all {
		if parsed, err := semver.NewVersion(v.Version); err == nil {
			versions = append(versions, version{v, parsed, gardenv1beta1.VersionClassification(render.StageName(v, now))})
		}
	}
	slices.SortStableFunc(versions, func(a, b version) int { return a.parsed.Compare(b.parsed) })
	return versions
}

func (v version) isCurrent() bool {
	return v.stage == gardenv1beta1.ClassificationSupported || v.stage == render.Unclassified
}

// isInService reports whether a version is in service, or on its way there.
func (v version) isInService() bool {
	return v.stage != gardenv1beta1.ClassificationDeprecated && v.stage != gardenv1beta1.ClassificationExpired
}

func (v version) line(prefix v1alpha1.LinePrefix) string {
	if prefix == v1alpha1.LineMinor {
		return fmt.Sprintf("%d.%d", v.parsed.Major(), v.parsed.Minor())
	}
	return fmt.Sprint(v.parsed.Major())
}

// hasLinesByMinor reports whether several minors of one major are in service side by side, as of SUSE's 15.5.x
// and 15.6.x. Without patches, as in Garden Linux's 1877.3.0 and 1877.4.0, a minor is just a release.
func hasLinesByMinor(listed []version) bool {
	patched := slices.DeleteFunc(slices.Clone(listed), func(v version) bool {
		return !v.isCurrent() || v.parsed.Patch() == 0
	})
	return len(linesOf(patched, v1alpha1.LineMinor)) > len(linesOf(patched, v1alpha1.LineMajor))
}

func linesOf(sorted []version, prefix v1alpha1.LinePrefix) (lines []string) {
	for _, v := range sorted {
		lines = append(lines, v.line(prefix))
	}
	return slices.Compact(lines)
}

// derivePolicy returns a policy under which the lines that are alive go on. It admits no other below the highest of
// them, since it would support a version in each: one that is deprecated, or one of a line that was passed over.
func derivePolicy(listed, offered []version, prefix v1alpha1.LinePrefix) *v1alpha1.ReleasePolicy {
	alive := slices.DeleteFunc(slices.Clone(listed), func(v version) bool { return !v.isInService() })
	if len(alive) == 0 {
		alive = listed[len(listed)-1:]
	}
	lines := linesOf(alive, prefix)
	isSkipped := func(v version) bool {
		return !slices.Contains(lines, v.line(prefix)) &&
			v.parsed.GreaterThan(alive[0].parsed) && v.parsed.LessThan(alive[len(alive)-1].parsed)
	}
	// The lines up to the last one that is skipped are named one by one.
	var ranges []string
	from := alive[0]
	for _, v := range slices.Concat(listed, offered) {
		if isSkipped(v) && v.parsed.GreaterThan(from.parsed) {
			from = alive[slices.IndexFunc(alive, func(a version) bool { return a.parsed.GreaterThan(v.parsed) })]
		}
	}
	for _, line := range lines[:slices.Index(lines, from.line(prefix))] {
		ranges = append(ranges, line+".x")
	}
	return &v1alpha1.ReleasePolicy{
		Versions: strings.Join(append(ranges, ">="+from.line(prefix)), " || "),
		Line:     prefix, KeepLines: new(len(lines)), EndOfLife: endsOfLife(alive, prefix),
	}
}

// endsOfLife takes the date of a line's current version for the line's, unless a later version is to outlive it.
func endsOfLife(alive []version, prefix v1alpha1.LinePrefix) map[string]string {
	ends := map[string]time.Time{}
	for _, v := range alive {
		line, date := v.line(prefix), render.ExpiryOf(v.ExpirableVersion)
		switch {
		case date == nil, !v.isCurrent() && date.After(ends[line]):
			delete(ends, line)
		case v.isCurrent():
			ends[line] = date.Time
		}
	}
	written := map[string]string{}
	for line, end := range ends {
		written[line] = end.UTC().Format(time.RFC3339)
	}
	return written
}

// hasComingStage reports whether a lifecycle has a step ahead that a policy would not take at that time.
func hasComingStage(v gardenv1beta1.ExpirableVersion, now time.Time) bool {
	return slices.ContainsFunc(v.Lifecycle, func(stage gardenv1beta1.LifecycleStage) bool {
		return stage.StartTime != nil && stage.StartTime.After(now) &&
			stage.Classification != gardenv1beta1.ClassificationExpired
	})
}
