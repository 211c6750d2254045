package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
)

const (
	defaultGlanceKeep = 3
	defaultNotice     = v1alpha1.Duration("720h")
)

// A window skips the newest offset releases and keeps the next keep, or all if that is not positive.
//
// Gardener moves no Shoot to a preview, so one must not take the place of a stable release. Previews count only in a
// source that has nothing else. Otherwise the newest keep of those that are not older than the window stay as well.
type window struct{ offset, keep int }

// A span is a window, laid over the releases that a source has.
type span struct {
	window
	// counted are the releases that the window counts, oldest first. Those before end are not skipped.
	counted []release
	end     int
	// previews are the others that are not skipped, oldest first.
	previews []release
}

func (w window) over(artifacts []*artifact) span {
	var stable, previews []release
	for _, a := range artifacts {
		switch _, counts := a.unit(); {
		case !counts:
		case a.release.isPreview():
			previews = append(previews, a.release)
		default:
			stable = append(stable, a.release)
		}
	}
	if len(stable) == 0 {
		stable, previews = previews, nil
	}
	s := span{window: w, counted: sortedReleases(stable)}
	s.end = max(len(s.counted)-w.offset, 0)
	s.previews = slices.DeleteFunc(sortedReleases(previews), s.skips)
	return s
}

func (s span) hasStable() bool { return len(s.counted) > 0 && !s.counted[0].isPreview() }

// pastEnd reports whether the offset skips all that there is.
func (s span) pastEnd() bool { return len(s.counted) > 0 && s.end == 0 }

// skips reports whether a release is too new. The previews of a skipped release are.
func (s span) skips(r release) bool {
	switch {
	case s.end == len(s.counted):
		return false
	case s.end == 0:
		return true
	case r.isPreview():
		return r.compare(s.counted[s.end-1]) > 0
	default:
		return r.compare(s.counted[s.end]) >= 0
	}
}

// isTooOld reports whether a release is too old.
func (s span) isTooOld(r release) bool {
	pushedOutBy := func(newer []release) bool {
		return s.keep > 0 && len(newer) >= s.keep && r.compare(newer[len(newer)-s.keep]) < 0
	}
	return pushedOutBy(s.counted[:s.end]) || r.isPreview() && pushedOutBy(s.previews)
}

// drops says why a release is outside the window, or returns "".
func (s span) drops(r release) string {
	switch {
	case s.skips(r):
		return fmt.Sprintf("versionOffset is %d", s.offset)
	case s.isTooOld(r):
		return fmt.Sprintf("keepLatest is %d", s.keep)
	default:
		return ""
	}
}

// glanceSpan gives the artifacts their releases, and lays the source's window over them.
func (r *renderer) glanceSpan(artifacts []*artifact, update v1alpha1.MachineImageUpdate) span {
	for _, a := range artifacts {
		a.release = r.order.releaseOf(a.version)
	}
	if update.Policy != nil {
		return window{}.over(artifacts)
	}
	source := update.Source.Glance
	return window{source.VersionOffset, cmp.Or(source.KeepLatest, defaultGlanceKeep)}.over(artifacts)
}

// keptReleases returns the releases that Shoots can choose and that are not dropped, oldest first.
func keptReleases(artifacts []*artifact) []release {
	var kept []release
	for _, a := range artifacts {
		if _, counts := a.unit(); counts && a.dropped == "" {
			kept = append(kept, a.release)
		}
	}
	return sortedReleases(kept)
}

// classify deprecates the oldest stable release of a Glance window, unless it is also the newest.
func (r *renderer) classify(artifacts []*artifact, source *v1alpha1.GlanceSource) {
	notice, _ := cmp.Or(source.ExpireAfter, defaultNotice).Parse()
	stable := slices.DeleteFunc(keptReleases(artifacts), release.isPreview)
	for _, a := range artifacts {
		switch {
		case a.dropped != "" || a.release.isPreview():
		case len(stable) > 1 && a.release == stable[0]:
			a.classification, a.notice = gardenv1beta1.ClassificationDeprecated, &notice
		default:
			a.classification = gardenv1beta1.ClassificationSupported
		}
	}
}

// AgeSource returns where the ages of an update's tags come from, or "" if none are collected.
func AgeSource(gc *v1alpha1.GarbageCollection, update v1alpha1.MachineImageUpdate) v1alpha1.AgeSource {
	switch {
	case gc == nil || !gc.Enabled || update.Policy != nil:
		return ""
	case gc.AgeFrom == "" && oci.IsKeppel(update.Source.OCI.Registry):
		return v1alpha1.AgeFromKeppel
	default:
		return gc.AgeFrom
	}
}

// collect drops the tags that are too old, and returns a note if it never can.
// It filters before anything is written, so a collected version cannot flap.
func (r *renderer) collect(sv *sourceVersions, update v1alpha1.MachineImageUpdate, listing *Listing) (note string) {
	gc, kept := r.spec.GarbageCollection, keptReleases(sv.artifacts)
	switch {
	case gc == nil || !gc.Enabled || len(kept) == 0:
		return ""
	case AgeSource(gc, update) == "":
		return "Nothing is collected: this registry is not Keppel, and garbageCollection.ageFrom is not set."
	case listing.PushedError != "":
		// Without ages, all that was ever collected would come back.
		sv.frozen, sv.unsure = true, true
		r.problem(ReasonAgesUnknown, "image %s: %s", update.ImageName, listing.PushedError)
		return ""
	}
	maxAge, _ := gc.MaxAge.Parse()
	tooOld := fmt.Sprintf("it is older than garbageCollection.maxAge (%s)", cmp.Or(gc.MaxAge, "0s"))
	// The newest release stays with all its builds. If it is a preview, so does the newest stable one.
	newest := []release{kept[len(kept)-1].anyBuild()}
	if stable := slices.DeleteFunc(kept, release.isPreview); len(stable) > 0 {
		newest = append(newest, stable[len(stable)-1].anyBuild())
	}
	for _, a := range sv.artifacts {
		switch end := a.createdAt.Add(maxAge); {
		case a.dropped != "" || a.createdAt.Unix() <= 0 || slices.Contains(newest, a.release.anyBuild()):
		case end.Before(r.Now):
			a.dropped = tooOld
		default:
			r.wakeAt(end.Add(time.Second))
		}
	}
	return ""
}
