package render

import (
	"fmt"
	"math"
	"slices"

	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
)

// A tagSpan is the window of a registry.
//
// With keepLatest it goes by the names of tags, so that older tags need not be read. That holds if each tag that
// decides the window is named after its version annotation, and an older tag that is not is then no flavor.
// Otherwise, as with tags that are all 0.0.0-<commit>, a flavor counts as its annotation says.
type tagSpan struct {
	span
	byName bool
	// newestNamed is the newest release by name, or nil. Its tags put names to the test even if others fill the window.
	newestNamed *release
}

// span gives the artifacts their releases, and lays the source's window over them.
func (r *tagReader) span(artifacts []*artifact) (s tagSpan) {
	var misnamed []*artifact
	for _, a := range artifacts {
		name := r.name(a.tag)
		if !r.setRelease(a, name) {
			misnamed = append(misnamed, a)
		}
		if name.isVersion && (s.newestNamed == nil || name.release.compare(*s.newestNamed) > 0) {
			s.newestNamed = &name.release
		}
	}
	dropSupersededFlavors(artifacts, misnamed)
	s.span = window{r.source.VersionOffset, r.source.KeepLatest}.over(artifacts)
	s.byName = s.keep > 0 && !slices.ContainsFunc(misnamed, func(a *artifact) bool { return s.dependsOn(a.release) })
	for _, a := range misnamed {
		if s.byName {
			a.flavor = nil
		} else {
			a.release.numbers = r.order.release(a.annotated)
		}
	}
	if !s.byName {
		s.span = s.over(artifacts)
	}
	return s
}

// setRelease goes by the tag's name, as far as that tells. It returns false if the artifact is grouped under an
// annotation that contradicts the name.
func (r *tagReader) setRelease(a *artifact, name tagName) bool {
	annotated := r.order.releaseOf(a.annotated)
	a.release = name.release
	switch {
	case !name.isVersion:
		a.release = annotated
	case a.flavor == nil && a.listed:
	case name.short && name.release.minor() == annotated.minor():
		a.release.numbers = annotated.numbers
	default:
		return name.release.numbers == annotated.numbers
	}
	return true
}

// dropSupersededFlavors takes previews out of a version that has a stable flavor, since 5.0.0-rc.1 may well be
// annotated as 5.0.0.
func dropSupersededFlavors(artifacts, except []*artifact) {
	excepted, released := map[*artifact]bool{}, map[string]bool{}
	for _, a := range except {
		excepted[a] = true
	}
	for _, a := range artifacts {
		if a.flavor != nil && !a.release.isPreview() && !excepted[a] {
			released[a.annotated] = true
		}
	}
	for _, a := range artifacts {
		if a.release.isPreview() && released[a.annotated] && !excepted[a] {
			a.flavor = nil
		}
	}
}

// dependsOn reports whether a tag of this release could be in the window, or move it.
func (s tagSpan) dependsOn(r release) bool {
	switch {
	case s.newestNamed == nil || r.compare(*s.newestNamed) >= 0:
		return true
	case !s.hasStable():
		return !r.isPreview() || !s.isTooOld(r)
	case r.isPreview():
		return !s.skips(r) && !s.isTooOld(r)
	default:
		return !s.isTooOld(r)
	}
}

// mayDependOn is dependsOn for an unread tag that is named like a version. A short name may stand for any patch.
func (s tagSpan) mayDependOn(name tagName) bool {
	if !name.short {
		return s.dependsOn(name.release)
	}
	latest := name.release
	latest.numbers[2] = math.MaxUint64
	return s.dependsOn(latest) || !s.isTooOld(latest)
}

// explainUnread says why the window leaves out the versions that the unread tags may stand for.
func (r *tagReader) explainUnread(tags []oci.Tag, s span) map[string]string {
	why := map[string]string{}
	for _, tag := range tags {
		if !tag.Unread {
			continue
		}
		version, _ := readVersion(tag.Name, r.source.LooseVersions)
		release := r.name(tag.Name).release
		why[version] = s.drops(release)
		n := release.numbers
		if r.capabilities {
			why[fmt.Sprintf("%d.%d.%d", n[0], n[1], n[2])] = why[version]
		}
	}
	return why
}
