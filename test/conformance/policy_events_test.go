package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
)

// policyEvents are what can happen to a landscape. Each says what it did, or "" if it could do nothing.
var policyEvents = []struct {
	name   string
	weight int
	happen func(*landscape) string
}{
	{"image release", 14, (*landscape).releaseImage},
	{"late upload", 4, (*landscape).completeImage},
	{"Kubernetes release", 9, (*landscape).releaseKubernetes},
	{"deleted release", 3, (*landscape).deleteRelease},
	{"shrink", 1, (*landscape).shrink},
	{"policy edit", 7, (*landscape).editPolicy},
	{"hold, promote or withdraw", 9, (*landscape).nameRelease},
	{"end of life edit", 5, (*landscape).editEndOfLife},
	{"policy on or off", 1, (*landscape).togglePolicy},
	{"base edit", 3, (*landscape).classifyInBase},
	{"limits in the base", 6, (*landscape).limitInBase},
	{"bastion edit", 1, (*landscape).editBastion},
	{"outage", 3, (*landscape).fail},
	{"pause", 1, (*landscape).togglePause},
	{"recovery", 9, (*landscape).recover},
	{"restart", 2, (*landscape).restart},
	{"backup", 1, (*landscape).takeBackup},
	{"restore", 2, (*landscape).restore},
	{"lost clocks", 1, (*landscape).loseClocks},
	{"new Shoot", 12, (*landscape).createShoot},
	{"deleted Shoot", 3, (*landscape).deleteShoot},
	{"child edit", 2, (*landscape).editChild},
	{"maintenance", 10, (*landscape).maintainShoots},
	{"wait", 16, (*landscape).wait},
	{"downtime", 2, (*landscape).downtime},
	{"plan", 4, (*landscape).plan},
}

// happen reports whether the event that it chose could do anything.
func (l *landscape) happen() bool {
	var lots []int
	for i, event := range policyEvents {
		lots = append(lots, slices.Repeat([]int{i}, event.weight)...)
	}
	event := policyEvents[oneOf(l.world, lots...)]
	did := event.happen(l)
	if did != "" {
		l.seen["event: "+event.name]++
		l.tell("%s", did)
	}
	return did != ""
}

func (l *landscape) oneIn(n int) bool { return l.rand.IntN(n) == 0 }

func (l *landscape) anyImage() string { return oneOf(l.world, synced, synced, kubernetes) }

// recent returns one of the last few items, or "".
func (l *landscape) recent(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return oneOf(l.world, items[max(0, len(items)-oneOf(l.world, 2, 4, 8)):]...)
}

// listed returns the published versions of an image, or of Kubernetes, oldest first.
func (l *landscape) listed(image string) []string {
	if l.live == nil {
		return nil
	}
	return slices.SortedFunc(maps.Keys(entriesOf(&l.live.Spec, image)), compareVersions)
}

// newRelease invents a successor of a recent release.
func (l *landscape) newRelease(image, first string, steps ...func(semver.Version) semver.Version) string {
	next, step := semver.MustParse(first), oneOf(l.world, steps...)
	if from := l.recent(l.releases[image]); from != "" {
		next = semver.MustParse(from)
	}
	for slices.Contains(l.releases[image], next.String()) || next.String() == ownVersion {
		next = new(step(*next))
	}
	l.releases[image] = append(l.releases[image], next.String())
	return next.String()
}

var nextPatch, nextMinor, nextMajor = semver.Version.IncPatch, semver.Version.IncMinor, semver.Version.IncMajor

func (l *landscape) releaseImage() string {
	release := l.newRelease(synced, "2.0.0", nextPatch, nextPatch, nextPatch, nextMinor, nextMinor, nextMajor)
	switch {
	case l.glance:
	case l.oneIn(12):
		return l.pushTag(release+"-rc1", oneOf(l.world, "", release, release+"-rc1"), "amd64", "sci")
	case l.oneIn(12):
		return l.pushTag(release+"_9", "", "amd64", "sci")
	}
	did := l.upload(release, "amd64")
	if !l.oneIn(4) {
		did += ", " + l.upload(release, "arm64")
	}
	if !l.glance && l.oneIn(2) {
		did += ", " + l.pushTag(release+"-usi", release, "amd64", "sci,_usi")
	}
	return did
}

// completeImage adds a build, a variant, an architecture or regions to a release.
func (l *landscape) completeImage() string {
	release := l.recent(l.releases[synced])
	switch {
	case slices.ContainsFunc(l.sources.listing.Tags, func(tag oci.Tag) bool {
		return strings.HasPrefix(tag.Name, release+"_")
	}):
		return l.pushTag(release+"_10", "", "amd64", "sci")
	case !l.glance && l.oneIn(3):
		return l.pushTag(release+"-usi", release, "amd64", "sci,_usi")
	}
	return l.upload(release, "amd64") + ", " + l.upload(release, "arm64")
}

func (l *landscape) upload(release, architecture string) string {
	switch {
	case !l.glance && architecture == "arm64":
		return l.pushTag(release+"-arm", release, architecture, "sci")
	case !l.glance:
		return l.pushTag(release, release, architecture, oneOf(l.world, "sci", "sci", "sci,_usi"))
	case architecture == "arm64" && len(l.profile.Spec.MachineImageUpdates) == 1:
		return "no arm64"
	}
	name, where := architecture+"-"+release+"-c0ffee", shuffled(l.world, regions)[:oneOf(l.world, 2, 3, 3, 3, 3, 3, 3)]
	for _, region := range where {
		if !slices.ContainsFunc(l.sources.regions[region], func(image glance.Image) bool { return image.Name == name }) {
			l.sources.regions[region] = append(l.sources.regions[region], glance.Image{ID: region + "-" + name, Name: name})
		}
	}
	return fmt.Sprint("upload ", name, " to ", where)
}

func (l *landscape) pushTag(name, release, architecture, features string) string {
	listing := l.sources.listing
	if slices.ContainsFunc(listing.Tags, func(tag oci.Tag) bool { return tag.Name == name }) {
		return "keep " + name
	}
	listing.Tags = append(listing.Tags, oci.Tag{
		Name: name, Image: oci.Image{Architecture: architecture, Version: release, FeatureSet: features},
	})
	return fmt.Sprintf("push %s (%s %s)", name, release, features)
}

func (l *landscape) releaseKubernetes() string {
	release := l.newRelease(kubernetes, "1.30.0", nextPatch, nextPatch, nextMinor)
	tag := oneOf(l.world, "v", "v", "") + release
	if len(l.tags) > 0 && l.oneIn(8) {
		tag = oneOf(l.world, tag+"-rc.0", "latest")
	}
	l.tags = append(l.tags, tag)
	return "push Kubernetes " + tag
}

// deleteRelease removes a release, or a part of it, from its source.
func (l *landscape) deleteRelease() string {
	image := l.anyImage()
	version := l.recent(shuffled(l.world, l.listed(image)))
	where := regions[:oneOf(l.world, 1, 3, 3)]
	switch {
	case version == "":
		return ""
	case image == kubernetes:
		l.tags = slices.DeleteFunc(l.tags, func(tag string) bool { return strings.TrimPrefix(tag, "v") == version })
	case l.glance:
		for _, region := range where {
			l.sources.regions[region] = slices.DeleteFunc(l.sources.regions[region], func(image glance.Image) bool {
				return strings.Contains(image.Name, "-"+version+"-")
			})
		}
		version += fmt.Sprint(" in ", where)
	default:
		l.sources.listing.Tags = slices.DeleteFunc(l.sources.listing.Tags, func(tag oci.Tag) bool {
			return strings.Replace(tag.Name, "_", "+", 1) == version || tag.Version == version
		})
	}
	return fmt.Sprintf("delete %s %s", nameOf(image), version)
}

func (l *landscape) shrink() string {
	if l.oneIn(3) {
		l.tags = l.tags[len(l.tags)*oneOf(l.world, 2, 3)/3:]
		return fmt.Sprint("delete the tags of Kubernetes but for ", l.tags)
	}
	return l.deleteImages() + fmt.Sprint(", so that the source has ", slices.Sorted(maps.Keys(l.offers(synced))))
}

func (l *landscape) recover() string {
	did := l.heal() + ", " + l.resume() + ", " + l.confirmShrink()
	for _, image := range []string{synced, kubernetes} {
		if l.off[image] && l.oneIn(2) {
			did += ", " + l.turnOn(image)
		}
	}
	if len(l.absent) > 0 {
		l.shoots, l.absent, did = append(l.shoots, l.absent...), nil, did+", the Shoots come back"
	}
	return did
}

func (l *landscape) restart() string {
	l.remembered, l.lastTags = sources{}, nil
	return "restart"
}

func (l *landscape) takeBackup() string {
	l.backup = &backup{l.live, l.annotation, maps.Clone(l.previews)}
	return "take a backup"
}

// restore brings back the CloudProfile as it is or as a backup has it, with no status, and perhaps the
// Shoots only later.
func (l *landscape) restore() string {
	l.restart()
	l.profile.Status, l.profile.Annotations = v1alpha1.ManagedCloudProfileStatus{}, nil
	did := l.world.restore()
	if l.backup != nil && l.bastion == nil && l.child == nil {
		l.live, l.annotation, l.previews, l.backup = l.backup.live, l.backup.annotation, l.backup.previews, nil
		maps.DeleteFunc(l.baseImages, func(name string, _ v1alpha1.MachineImageVersion) bool {
			return entriesOf(&l.live.Spec, synced)[name] == nil
		})
		l.baseKubernetes, did = nil, did+", from the backup"
		l.seen["restore of an older profile"]++
	}
	if l.oneIn(2) {
		l.shoots, l.absent, did = nil, append(l.absent, l.shoots...), did+", without Shoots"
	}
	return did
}

func (l *landscape) loseClocks() string {
	l.annotation = oneOf(l.world, "", "{", `{"version":1,"images":7}`)
	clear(l.previews)
	return fmt.Sprintf("set the clocks to %q", l.annotation)
}

func (l *landscape) someTime() time.Time {
	return l.now.Add(oneOf(l.world, time.Hour+300*time.Millisecond, 3*day, 7*day, 12*day, 30*day, 70*day, 200*day))
}

// wait lets time pass, with a pass whenever the controller has asked to be woken.
func (l *landscape) wait() string {
	l.waitUntil(l.someTime())
	return "time has passed"
}

func (l *landscape) waitUntil(end time.Time) {
	for !l.next.IsZero() && l.next.Before(end) {
		l.moveClock(l.next)
		l.tell("the controller wakes")
		l.reconcile()
	}
	l.moveClock(end)
}

func (l *landscape) downtime() string {
	l.moveClock(l.someTime())
	return "the controller has been down, " + l.restart()
}
