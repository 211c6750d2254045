package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	gardenhelper "github.com/gardener/gardener/pkg/api/core/v1beta1/helper"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// A verdict holds one pass to what a policy promises, for the synced image or for Kubernetes.
// It is written from the documented rules and shares no code with the policy.
type verdict struct {
	*landscape
	image         string
	policy        *v1alpha1.ReleasePolicy
	offers        map[string]offer
	old           *gardenv1beta1.CloudProfileSpec
	before, after entries
	stranded      []string // as reported
	// starts is set if nothing was listed.
	starts bool
	// frozen is set in a pause, in an outage and while the source is held.
	frozen bool
	// blind is set if Shoots cannot be listed, and mayRemove if they can and no grace period runs.
	blind, mayRemove bool
}

type entries = map[string]*gardenv1beta1.ExpirableVersion

// A previewClock brackets the start of a preview's clock: when it was first complete, and since when it has been.
type previewClock struct{ earliest, latest time.Time }

func (l *landscape) newVerdict(
	image string, in render.Input, out *render.Output, old *gardenv1beta1.CloudProfileSpec,
) *verdict {
	v := &verdict{
		landscape: l, image: image, policy: l.policy(image), offers: l.offers(image), old: old, stranded: out.Stranded,
		before: entriesOf(old, image), after: entriesOf(&l.live.Spec, image),
		frozen: l.failing[component], blind: in.Usage == nil, mayRemove: in.Usage != nil && !l.now.Before(l.graceEnd),
	}
	if image == synced {
		v.frozen = l.imageSourceFails() || l.pausedUpdates() > 0
	}
	v.frozen = v.frozen || slices.ContainsFunc(out.Problems, func(p render.Problem) bool {
		return strings.Contains(p.Message, nameOf(image)) &&
			(p.Reason == render.ReasonSourceShrank || p.Reason == render.ReasonSourceEmpty && image == kubernetes)
	})
	return v
}

func (v *verdict) check() {
	all := maps.Clone(v.before)
	maps.Copy(all, v.after)
	names := slices.SortedFunc(maps.Keys(all), compareVersions)
	for _, name := range names {
		if v.after[name] == nil && (v.uses(v.image, name) || !v.mayRemove) {
			v.complain(name, "may be in use")
		}
	}
	if v.policy == nil {
		maps.DeleteFunc(v.previews, func(ref v1alpha1.VersionReference, _ previewClock) bool {
			return ref.ImageName == v.image
		})
		return
	}
	v.seen["lines by "+cmp.Or(string(v.policy.Line), "default")]++
	v.starts = len(v.before) == 0
	for _, name := range names {
		if v.inBaseHands(v.ref(name)) && v.after[name] != nil {
			v.before[name] = v.after[name] // the policy starts from the base's word
		}
	}
	for _, name := range names {
		switch {
		case v.inBaseHands(v.ref(name)):
			v.checkBase(name)
		case v.isWithdrawn(v.ref(name)):
			v.checkWithdrawn(name)
		case v.frozen:
			v.checkFrozen(name)
		case v.after[name] == nil:
			v.checkRemoved(name)
		case v.comesBack(name):
			v.seen["expired and a preview again"]++
		case v.inBaseHands(v.ref(releaseOf(name))): // a variant follows its release
		default:
			v.checkAdded(name)
			v.checkPromoted(name)
			v.checkClassification(name)
			v.checkDate(name)
			v.checkKept(name)
		}
	}
	if !v.frozen {
		v.checkNothingIsDue()
	}
	v.checkNobodyIsStranded()
	v.checkDefault()
	v.setClocks()
}

func (v *verdict) complain(name, format string, args ...any) {
	v.t.Helper()
	var listed []string
	for _, other := range v.listed(v.image) {
		listed = append(listed, other+" "+state(v.after[other]))
	}
	for _, shoot := range v.shoots {
		listed = append(listed, describeShoot(shoot))
	}
	v.story = append(v.story, "which leaves:\n    "+strings.Join(listed, "\n    "), "and "+v.describePolicy(v.image))
	v.fatalf("%s %s was %s and is %s, but %s", nameOf(v.image), name, state(v.before[name]), state(v.after[name]),
		fmt.Sprintf(format, args...))
}

func (v *verdict) checkBase(name string) {
	want := v.baseImages[name].ExpirableVersion
	if v.image == kubernetes {
		want = *v.baseKubernetes
	}
	is := v.after[name]
	switch {
	case v.frozen, !isClassified(&want):
	case is == nil:
		v.complain(name, "it is in the base")
	case v.isLatestKubernetes(name):
	case classOf(is) != classOf(&want), !dateOf(&want).IsZero() && !dateOf(is).Equal(dateOf(&want)):
		v.complain(name, "the base has it as %s", state(&want))
	default:
		v.seen["base wins"]++
	}
}

// isPinned reports whether the base names a version, or the profile needs it to have any.
func (v *verdict) isPinned(name string) bool {
	_, inBase := v.baseImages[name]
	return inBase && v.image == synced || len(v.after) == 1 || v.servesBastion(name)
}

// servesBastion reports whether a version may have stayed supported because Gardener demands one for the bastion.
func (v *verdict) servesBastion(name string) bool {
	return v.image == synced && v.bastion != nil && v.bastion.MachineImage.Version == nil && isSupported(v.after[name])
}

func (v *verdict) checkWithdrawn(name string) {
	was, is := v.before[name], v.after[name]
	if is == nil {
		v.seen["withdrawn and removed"]++
		return
	}
	if v.servesBastion(name) {
		return
	}
	shoots := v.on(v.image, name)
	canMove := !slices.ContainsFunc(shoots, func(shoot *gardenv1beta1.Shoot) bool {
		return slices.ContainsFunc(v.targets(shoot, &v.live.Spec, name), func(target string) bool {
			return target == "" || v.line(target) != v.line(name)
		})
	})
	expired := isExpired(is, v.now.Add(time.Second))
	switch {
	case !expired && (classOf(is) != gardenv1beta1.ClassificationPreview || is.ExpirationDate != nil):
		v.complain(name, "it is withdrawn, and Gardener would update Shoots to it")
	case v.blind:
	case !v.uses(v.image, name) && v.mayRemove && !v.isPinned(name):
		v.complain(name, "it is withdrawn and unused")
	case expired && !canMove && !slices.ContainsFunc(shoots, v.isStuckByBase):
		v.complain(name, "it is withdrawn, and a Shoot has no target in its line")
	case !expired && canMove && len(shoots) > 0 && !v.mustStayUndated(name, v.now):
		v.complain(name, "it is withdrawn, and its Shoots can move")
	case state(was) == state(is):
	case expired:
		v.seen["withdrawn and expired"]++
	default:
		v.seen["withdrawn and a preview"]++
	}
	if v.frozen && state(was) != state(is) {
		v.seen["withdrawn in a pause or an outage"]++
	}
}

func (v *verdict) checkFrozen(name string) {
	was, is := v.before[name], v.after[name]
	_, inBase := v.baseImages[name]
	switch {
	case was == nil && (inBase || v.starts):
	case is == nil || classOf(was) != classOf(is), !dateOf(is).IsZero() && !dateOf(is).Equal(dateOf(was)):
		v.complain(name, "only withdrawals apply in a pause or an outage")
	case dateOf(is).Equal(dateOf(was)):
	case !v.mustStayUndated(name, dateOf(was)):
		v.complain(name, "its date stranded nobody")
	default:
		v.seen["date lifted in a pause or an outage"]++
	}
}

func (v *verdict) checkRemoved(name string) {
	_, inBase := v.baseImages[name]
	offered := v.isOffered(name) || v.hasTag(name)
	switch {
	case inBase && v.image == synced:
		v.complain(name, "it is in the base")
	case isPrerelease(name) && v.flag && names(v.policy.Withdraw, strings.TrimSuffix(name, "-rc1")): // a flavor of it
	case !offered:
		v.seen["removed with its source"]++
	case !isExpired(v.before[name], v.now) && v.notice(name).After(v.now):
		v.complain(name, "it has not expired")
	default:
		v.seen["removed on expiry"]++
	}
	restored := v.live.Spec.DeepCopy()
	if v.image == kubernetes {
		restored.Kubernetes.Versions = append(restored.Kubernetes.Versions, *v.before[name])
	} else if i := slices.IndexFunc(restored.MachineImages, func(i gardenv1beta1.MachineImage) bool {
		return i.Name == synced
	}); i >= 0 {
		version, _ := gardenhelper.FindMachineImageVersion(v.old.MachineImages, synced, name)
		restored.MachineImages[i].Versions = append(restored.MachineImages[i].Versions, version)
	}
	if entry := entriesOf(restored, v.image)[name]; entry != nil && !v.notice(name).After(v.now) { // it expires at once
		entry.Lifecycle, entry.ExpirationDate = nil, &metav1.Time{Time: v.now.Add(-time.Second)}
	}
	for _, shoot := range v.shoots {
		for _, own := range running(shoot, v.image) {
			mustLeave := v.after[own] != nil &&
				(!dateOf(v.after[own]).IsZero() || !v.isCurrent(own) && !v.waits(own) && !v.inBaseHands(v.ref(own)))
			if mustLeave && !v.isWithdrawn(v.ref(own)) && above(name, own) &&
				slices.Contains(v.targets(shoot, &v.live.Spec, own), "") &&
				!slices.Contains(v.targets(shoot, restored, own), "") {
				v.complain(name, "%s is stranded without it", describeShoot(shoot))
			}
		}
	}
}

// hasTag reports whether the source has a pre-release.
func (v *verdict) hasTag(name string) bool {
	for _, tag := range v.sources.listing.Tags {
		if v.image == synced && (tag.Name == name || tag.Version == name && v.flag) {
			return true
		}
	}
	return false
}

// comesBack reports whether an unused version has expired and gone, and was then added as the candidate that it is.
func (v *verdict) comesBack(name string) bool {
	was := v.before[name]
	expired := was != nil && (isExpired(was, v.now) || !v.notice(name).After(v.now))
	return expired && classOf(was) == gardenv1beta1.ClassificationDeprecated && v.waits(name) && !v.uses(v.image, name)
}

// wasListed reports whether some version of a release was listed before the pass.
func (v *verdict) wasListed(release string, as func(*gardenv1beta1.ExpirableVersion) bool) bool {
	for name, entry := range v.before {
		if releaseOf(name) == release && as(entry) {
			return true
		}
	}
	return false
}

func (v *verdict) checkAdded(name string) {
	_, inBase := v.baseImages[name]
	switch line := v.line(name); {
	case v.before[name] != nil, inBase, isSupported(v.after[name]):
	case v.wasListed(releaseOf(name), func(*gardenv1beta1.ExpirableVersion) bool { return true }):
	case v.isCandidate(name) && classOf(v.after[name]) == gardenv1beta1.ClassificationPreview &&
		above(releaseOf(name), v.current(v.before, line)):
		v.seen["added as a preview"]++
	case v.uses(v.image, name):
		v.seen["listed again"]++
	case len(v.after) > 1:
		v.complain(name, "it is no candidate above the current version, and unused")
	}
}

func (v *verdict) checkPromoted(name string) {
	release, line := releaseOf(name), v.line(name)
	if !isSupported(v.after[name]) || v.wasListed(release, isSupported) || v.isPinned(name) && !v.isCurrent(name) {
		return
	}
	former, fallsBack := v.current(v.before, line), false
	for other, entry := range v.before {
		retired := classOf(entry) != gardenv1beta1.ClassificationPreview || v.isWithdrawn(v.ref(other))
		fallsBack = fallsBack || former == "" && v.line(other) == line && retired && !above(release, releaseOf(other))
	}
	for other, o := range v.offers { // one that is listed again counts as deprecated
		isUsed := func(name string) bool { return v.before[name] == nil && v.uses(v.image, name) }
		fallsBack = fallsBack || former == "" && v.line(other) == line && !above(release, other) &&
			slices.ContainsFunc(o.versions, isUsed)
	}
	started := v.previews[v.ref(release)].earliest
	switch {
	case !v.isReady(release, former):
		v.complain(name, "it is not ready")
	case v.starts:
		v.seen["supported at the start"]++
	case fallsBack:
		v.seen["supported as a fall back"]++
	case v.promoteAfter() == 0:
		v.seen["promoted with no wait"]++
	case !started.IsZero() && !started.Add(v.promoteAfter()-time.Second).After(v.now):
		v.seen["promoted after its wait"]++
	case names(v.policy.Promote, name):
		v.seen["promoted by name"]++
	default:
		v.complain(name, "it has been complete only since %v", started)
	}
}

func (v *verdict) checkClassification(name string) {
	was, is := v.before[name], v.after[name]
	switch {
	case len(is.Lifecycle) > 0:
		v.complain(name, "a policy writes no lifecycle")
	case isSupported(is) && !v.isCurrent(name) && !v.servesBastion(name):
		v.complain(name, "it is not the current version of an open line")
	case was != nil && classOf(was) != classOf(is) && classOf(is) == gardenv1beta1.ClassificationPreview &&
		!isPrerelease(releaseOf(name)):
		v.complain(name, "only a withdrawal makes a preview of a listed version")
	case isSupported(was) && !isSupported(is) && v.isCandidate(name) && v.isOpen(v.line(name)) &&
		above(releaseOf(name), v.current(v.after, v.line(name))):
		v.complain(name, "it has no successor")
	case isSupported(was) && !isSupported(is):
		v.seen["deprecated"]++
	}
}

func (v *verdict) checkDate(name string) {
	was, is := dateOf(v.before[name]), dateOf(v.after[name])
	end, _ := v.endOfLife(v.line(name))
	want, what := v.notice(name), "notice given"
	switch {
	case isSupported(v.after[name]):
		want, what = end, "dated by its end of life"
	case v.waits(name):
		if !is.IsZero() && !is.Equal(was) && !is.Equal(end) {
			v.complain(name, "it waits for its promotion")
		}
		return
	case was.IsZero(), isSupported(v.before[name]) && want.Before(was):
	case end.After(v.now) && end.Before(was):
		want, what = end, "notice shortened by an end of life"
	default:
		want = was
	}
	switch {
	case is.Sub(want).Abs() < time.Second:
		if !is.Equal(was) && !is.IsZero() {
			v.seen[what]++
		}
		if v.blind && was.IsZero() && !is.IsZero() {
			v.complain(name, "its Shoots are unknown")
		}
	case v.blind && is.Equal(was):
	case !is.IsZero():
		v.complain(name, "its date should be %v", want)
	case v.blind:
	case !v.mustStayUndated(name, want):
		v.complain(name, "the date %v would strand nobody", want)
	case was.IsZero():
		v.seen["date held back"]++
		v.checkReported(name)
	default:
		v.seen["date lifted"]++
	}
}

// checkReported looks for the Shoots that hold back a retired version's date.
func (v *verdict) checkReported(name string) {
	for _, shoot := range v.on(v.image, name) {
		reported := slices.Contains(v.stranded, shoot.Namespace+"/"+shoot.Name)
		if !reported && !v.servesBastion(name) && slices.Contains(v.targets(shoot, &v.live.Spec, name), "") &&
			!v.isLatestKubernetes(name) {
			v.complain(name, "%s is not reported as stranded", describeShoot(shoot))
		}
	}
}

// isDue reports whether a version goes unless some Shoot needs it as a target.
func (v *verdict) isDue(name string) bool {
	over := isExpired(v.after[name], v.now) || !v.isOffered(name) && !v.hasTag(name)
	return over && !v.uses(v.image, name) && !v.isPinned(name) && !v.inBaseHands(v.ref(name))
}

// checkKept asks why a version stays that has expired or left its source.
func (v *verdict) checkKept(name string) {
	if !v.isDue(name) {
		return
	}
	alone := &v.live.Spec
	for other := range v.after {
		if other != name && v.isDue(other) {
			alone = v.without(alone, other)
		}
	}
	helps := func(spec *gardenv1beta1.CloudProfileSpec) bool {
		return slices.ContainsFunc(v.pools(), func(shoot *gardenv1beta1.Shoot) bool {
			return !slices.Equal(v.wayUp(shoot, spec), v.wayUp(shoot, v.without(spec, name)))
		})
	}
	switch {
	case !v.mayRemove:
		v.seen["removal delayed"]++
	case helps(&v.live.Spec), helps(alone), v.isLastTarget(name, v.now):
		v.seen["kept as a Shoot's way up"]++
	default:
		v.complain(name, "nothing needs it")
	}
}

// checkNothingIsDue looks for versions that should have been added or promoted.
func (v *verdict) checkNothingIsDue() {
	releases := slices.SortedFunc(maps.Keys(v.offers), compareVersions)
	highestReady := map[string]string{}
	for _, release := range releases {
		if v.isReady(release, "") {
			highestReady[v.line(release)] = release
		}
	}
	for _, release := range releases {
		line := v.line(release)
		current := v.current(v.after, line)
		eligible := v.admits(release) && above(release, current) && v.isOpen(line)
		wanted := eligible && (current != "" || highestReady[line] != "" && !above(highestReady[line], release))
		started := v.previews[v.ref(release)].latest
		due := names(v.policy.Promote, release) || v.promoteAfter() == 0 ||
			!started.IsZero() && !started.Add(v.promoteAfter()+time.Second).After(v.now)
		for _, name := range v.offers[release].versions {
			switch {
			case v.after[name] == nil && !v.blind && len(v.on(v.image, name)) > 0 && !v.childLists(v.image, name):
				v.complain(name, "a Shoot runs it")
			case v.after[name] == nil && wanted && !v.hasBaseVariant(release):
				v.complain(name, "it is a candidate above the current version")
			case eligible && due && v.waits(name) && names(v.policy.Hold, name):
				v.seen["held"]++
			case eligible && v.waits(name) && !v.isComplete(release, current):
				v.seen["waiting for a region or an architecture"]++
			case !eligible || v.hasBaseVariant(release) || !v.isReady(release, current) || v.lacksListed(release, current):
			case due && v.waits(name):
				v.complain(name, "its promotion is due")
			case current == "" && v.fallsBackTo(release):
				v.complain(name, "its line should fall back to it")
			}
		}
	}
}

func (v *verdict) hasBaseVariant(release string) bool {
	return v.inBaseHands(v.ref(release)) ||
		slices.ContainsFunc(v.offers[release].versions, func(name string) bool { return v.inBaseHands(v.ref(name)) })
}

func (v *verdict) fallsBackTo(release string) bool {
	for name, entry := range v.after {
		retired := classOf(entry) == gardenv1beta1.ClassificationDeprecated || v.isWithdrawn(v.ref(name)) &&
			v.uses(v.image, name) && !v.blind
		if retired && v.line(name) == v.line(release) && !above(release, releaseOf(name)) && !v.inBaseHands(v.ref(name)) {
			return true
		}
	}
	return false
}

func (v *verdict) checkNobodyIsStranded() {
	if v.blind {
		return
	}
	for _, shoot := range v.shoots {
		for _, name := range running(shoot, v.image) {
			if v.strands(shoot, &v.live.Spec, v.image, name) && !v.isStuckByBase(shoot) {
				v.complain(name, "that strands %s", describeShoot(shoot))
			}
		}
	}
}

// isStuckByBase reports whether a date of the base strands a Shoot, so that Gardener may refuse its whole update.
func (v *verdict) isStuckByBase(shoot *gardenv1beta1.Shoot) bool {
	return slices.ContainsFunc(running(shoot, v.image), func(name string) bool {
		return v.inBaseHands(v.ref(name)) && v.strands(shoot, &v.live.Spec, v.image, name)
	})
}

func (v *verdict) checkDefault() {
	if name := defaultImage(&v.live.Spec); v.image == synced && name != "" && !v.inBaseHands(v.ref(name)) {
		if v.isWithdrawn(v.ref(name)) && !v.servesBastion(name) {
			v.complain(name, "it is withdrawn, and new Shoots default to it")
		}
	}
}

// setClocks notes which previews are complete. A pass that cannot tell may or may not start a clock.
func (v *verdict) setClocks() {
	clocks := map[v1alpha1.VersionReference]previewClock{}
	for name, entry := range v.after {
		if classOf(entry) != gardenv1beta1.ClassificationPreview {
			continue
		}
		release := releaseOf(name)
		clock := v.previews[v.ref(release)]
		current := v.current(v.after, v.line(name))
		complete := v.isComplete(release, current)
		if clock.earliest.IsZero() && (v.frozen || complete) {
			clock.earliest = v.now
		}
		switch {
		case v.isWithdrawn(v.ref(name)), v.hasBaseVariant(release),
			!v.frozen && (!complete || !v.waits(name) || v.lacksListed(release, current)):
			clock.latest = time.Time{}
		case !v.frozen && clock.latest.IsZero():
			clock.latest = v.now
		}
		if other, has := clocks[v.ref(release)]; !has || other.latest.IsZero() {
			clocks[v.ref(release)] = clock
		}
	}
	maps.DeleteFunc(v.previews, func(ref v1alpha1.VersionReference, _ previewClock) bool {
		return ref.ImageName == v.image
	})
	maps.Copy(v.previews, clocks)
}
