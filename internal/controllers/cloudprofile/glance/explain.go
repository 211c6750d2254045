package glance

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// A Match is an image that gives a version, or looks as if it should.
type Match struct {
	Name, Version string
	// Rejected says why the image gives no version, or is empty.
	Rejected string

	result checkResult
}

var versionInName = regexp.MustCompile(`[0-9]+(?:\.[0-9]+){1,2}`)

// Matches returns the images that have a version where the filter looks for one, or else anywhere in their name. Those
// that pass more of its checks come first.
func (f Filter) Matches(images []Image) (matches []Match) {
	for _, image := range images {
		text, _ := f.versionText(image)
		parsed, err := semver.NewVersion(text)
		if err != nil {
			parsed, err = semver.NewVersion(versionInName.FindString(image.Name))
		}
		if err == nil {
			_, result := f.check(image)
			matches = append(matches, Match{image.Name, parsed.String(), f.whyRejected(image, result), result})
		}
	}
	slices.SortFunc(matches, func(a, b Match) int {
		return cmp.Or(cmp.Compare(b.result, a.result), cmp.Compare(a.Name, b.Name))
	})
	return matches
}

// whyRejected speaks of this image alone, where [Filter.describe] takes it as an example.
func (f Filter) whyRejected(image Image, result checkResult) string {
	subject := fmt.Sprintf("image %.100q", image.Name)
	suffix := slices.IndexFunc(f.ExcludedSuffixes, func(s string) bool {
		return s != "" && strings.HasSuffix(image.Name, s)
	})
	switch {
	case result == noMatch && f.VersionProperty != "":
		return fmt.Sprintf("%s lacks the property %s, which versionProperty names", subject, f.VersionProperty)
	case result == noMatch && f.NamePattern != nil:
		return fmt.Sprintf("%s does not match namePattern (%s)", subject, f.NamePattern)
	case result == noMatch:
		return fmt.Sprintf("%s is not named %s<version>-<hash>, as namePrefix demands", subject, f.prefix())
	case result == excludedName && suffix >= 0:
		return fmt.Sprintf("%s ends in %s, which is one of excludedSuffixes", subject, f.ExcludedSuffixes[suffix])
	case result == excludedName:
		return fmt.Sprintf("%s has %s in its name, which only a namePattern with %[2]s admits", subject, inPlaceMark)
	default:
		return f.describe(image)
	}
}
