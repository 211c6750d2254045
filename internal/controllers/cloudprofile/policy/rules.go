package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

const (
	defaultPromoteAfter = v1alpha1.Duration("168h")
	defaultExpireAfter  = v1alpha1.Duration("720h")
)

// Rules are a parsed [v1alpha1.ReleasePolicy], for versions that Gardener updates by one strategy.
type Rules struct {
	strategy Strategy
	// versions is nil for all, and keepLines zero.
	versions                  *semver.Constraints
	line                      v1alpha1.LinePrefix
	keepLines                 int
	promoteAfter, expireAfter time.Duration
	endOfLife                 map[lineKey]time.Time
	hold, promote, withdraw   versionSet
}

// A lineKey is a major and a minor. The minor is zero for lines by major.
type lineKey [2]uint64

// A versionSet has versions in three parts.
type versionSet map[string]bool

// Parse reads a policy. Each line of its error names a field below path.
func Parse(path *field.Path, p *v1alpha1.ReleasePolicy, strategy Strategy) (*Rules, error) {
	r := &Rules{strategy: strategy, line: cmp.Or(p.Line, strategy.defaultLine()), endOfLife: map[lineKey]time.Time{}}
	var errs []error
	check := func(path *field.Path, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
	}
	var err error
	r.versions, err = parseRange(p.Versions)
	check(path.Child("versions"), err)
	if r.line != v1alpha1.LineMajor && r.line != v1alpha1.LineMinor {
		check(path.Child("line"), fmt.Errorf("%q is neither Major nor Minor", p.Line))
	}
	if p.KeepLines != nil {
		r.keepLines = *p.KeepLines
	}
	if p.KeepLines != nil && r.keepLines < 1 {
		check(path.Child("keepLines"), fmt.Errorf("%d must be at least 1; leave it out to keep all lines", r.keepLines))
	}
	r.promoteAfter, err = cmp.Or(p.PromoteAfter, defaultPromoteAfter).Parse()
	check(path.Child("promoteAfter"), err)
	r.expireAfter, err = cmp.Or(p.ExpireAfter, defaultExpireAfter).Parse()
	check(path.Child("expireAfter"), err)
	for _, line := range slices.Sorted(maps.Keys(p.EndOfLife)) {
		check(path.Child("endOfLife").Key(line), r.addEndOfLife(line, p.EndOfLife[line]))
	}
	setOf := func(name string, versions []string) versionSet {
		set := versionSet{}
		for i, text := range versions {
			version, err := r.parseVersion(text)
			check(path.Child(name).Index(i), err)
			set[version] = true
		}
		return set
	}
	r.hold, r.promote, r.withdraw = setOf("hold", p.Hold), setOf("promote", p.Promote), setOf("withdraw", p.Withdraw)
	return r, errors.Join(errs...)
}

func parseRange(text string) (*semver.Constraints, error) {
	if text == "" {
		return nil, nil
	}
	constraints, err := semver.NewConstraint(text)
	if err != nil {
		return nil, fmt.Errorf(`%q is not a range of versions, such as ">=1.31 <1.34"`, text)
	}
	return constraints, nil
}

// parseVersion refuses what may be meant as a whole line.
func (r *Rules) parseVersion(text string) (string, error) {
	parsed, err := semver.NewVersion(text)
	dots := strings.Count(text, ".")
	switch {
	case err != nil:
		return "", fmt.Errorf("%q is not a version, such as 1.33.5", text)
	case dots == 0, dots == 1 && (r.strategy == Kubernetes || r.line == v1alpha1.LineMinor):
		return "", fmt.Errorf("%q names a line; write one version, such as %s, or leave the line out with policy.versions",
			text, parsed)
	default:
		return parsed.String(), nil
	}
}

var lineName = regexp.MustCompile(`^(?:0|[1-9][0-9]*)(\.[0-9]+)?$`) // as in Ubuntu 22.04

func (r *Rules) addEndOfLife(line, date string) error {
	parsed, err := semver.NewVersion(line)
	match := lineName.FindStringSubmatch(line)
	if err != nil || match == nil || (match[1] != "") != (r.line == v1alpha1.LineMinor) {
		return fmt.Errorf("%q is not a line, which looks like %q since policy.line is %s",
			line, r.nameOf(lineKey{88, 2}), r.line)
	}
	end, err := time.Parse(time.RFC3339, date)
	if err != nil || end.Unix() <= 0 || end.UTC().Year() > endOfTime.Year() {
		return fmt.Errorf("%q is not an RFC 3339 time after 1970 and before 10000, such as 2028-06-30T00:00:00Z", date)
	}
	r.endOfLife[r.lineOf(parsed)] = end.UTC().Truncate(time.Second)
	return nil
}

func (r *Rules) lineOf(v *semver.Version) lineKey {
	if r.line == v1alpha1.LineMinor {
		return lineKey{v.Major(), v.Minor()}
	}
	return lineKey{v.Major()}
}

func (r *Rules) nameOf(line lineKey) string {
	if r.line == v1alpha1.LineMinor {
		return fmt.Sprintf("%d.%d", line[0], line[1])
	}
	return fmt.Sprint(line[0])
}

// Admits reports whether a release is in the policy's range.
func (r *Rules) Admits(release *semver.Version) bool {
	return r.versions == nil || r.versions.Check(release)
}

// Equal reports whether two policies mean the same, however they are written.
func (r *Rules) Equal(other *Rules) bool {
	return fmt.Sprint(r.versions) == fmt.Sprint(other.versions) && r.line == other.line &&
		r.keepLines == other.keepLines &&
		r.promoteAfter == other.promoteAfter && r.expireAfter == other.expireAfter &&
		maps.EqualFunc(r.endOfLife, other.endOfLife, time.Time.Equal) &&
		maps.Equal(r.hold, other.hold) && maps.Equal(r.promote, other.promote) && maps.Equal(r.withdraw, other.withdraw)
}

// has reports whether the set names a version, its release, or that release without a build.
func (s versionSet) has(v *version) bool {
	return len(s) > 0 && slices.ContainsFunc(v.names(), func(name string) bool { return s[name] })
}

func (v *version) names() []string {
	anyBuild, _, _ := strings.Cut(v.Release, "+")
	return []string{v.parsed.String(), v.Release, anyBuild}
}

// unmatched returns the entries that name none of the versions, sorted.
func (s versionSet) unmatched(versions []*version) []string {
	rest := maps.Clone(s)
	for i := 0; len(rest) > 0 && i < len(versions); i++ {
		for _, name := range versions[i].names() {
			delete(rest, name)
		}
	}
	return slices.Sorted(maps.Keys(rest))
}
