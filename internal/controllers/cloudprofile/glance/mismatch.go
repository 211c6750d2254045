package glance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Mismatch says why images give no version, by the one that comes closest. Of equals it shows one whose name resembles
// likeName, and then the last by name. It returns "" if an image does give a version.
func (f Filter) Mismatch(images []Image, likeName string) string {
	if len(images) == 0 {
		return "Glance lists no active image of that visibility"
	}
	like := letters(likeName)
	rank := func(image Image) int {
		_, result := f.check(image)
		if strings.Contains(letters(image.Name), like) {
			return 2*int(result) + 1
		}
		return 2 * int(result)
	}
	closest, best := images[0], rank(images[0])
	for _, image := range images[1:] {
		if r := rank(image); cmp.Or(cmp.Compare(r, best), cmp.Compare(image.Name, closest.Name)) > 0 {
			closest, best = image, r
		}
	}
	return f.describe(closest)
}

func (f Filter) describe(image Image) string {
	subject := fmt.Sprintf("image %.100q", image.Name)
	switch _, result := f.check(image); result {
	case noMatch:
		return f.describeNoMatch(image.Name)
	case otherProperties:
		name := slices.Min(f.differences(image))
		if value, has := image.Properties[name]; has {
			return fmt.Sprintf("%s has %s %.100q, and properties asks for %.100q", subject, name, value, f.Properties[name])
		}
		return fmt.Sprintf("%s lacks the property %s", subject, name)
	case otherArchitecture:
		return fmt.Sprintf("%s is for %s, and architecture is %s",
			subject, image.Properties[architectureProperty], f.architecture())
	case excludedName:
		return fmt.Sprintf("%s has %s in its name, or one of excludedSuffixes", subject, inPlaceMark)
	case malformedVersion:
		text, _ := f.versionText(image)
		return fmt.Sprintf("%s gives %.100q, which is no version", subject, text)
	default:
		return ""
	}
}

func (f Filter) describeNoMatch(example string) string {
	switch {
	case f.VersionProperty != "":
		return "no image has the property " + f.VersionProperty
	case f.NamePattern != nil:
		return fmt.Sprintf("namePattern matches no name; one is %.100q", example)
	default:
		return fmt.Sprintf(
			"no image is named %s<version>-<hash>; for names such as %.100q, set namePattern or versionProperty",
			f.prefix(), example)
	}
}

// letters reduces "Garden Linux 1592.8" to "gardenlinux".
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
