package conformance

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"
	gardenhelper "github.com/gardener/gardener/pkg/api/core/v1beta1/helper"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// This file has the terms in which the rules are written.

func (v *verdict) ref(name string) v1alpha1.VersionReference {
	return v1alpha1.VersionReference{ImageName: v.image, Version: name}
}

var parse = memoized(semver.MustParse)

// memoized remembers a function's results. Parsing would take a third of the test's time.
func memoized[T any](f func(string) T) func(string) T {
	var known sync.Map
	return func(key string) T {
		value, found := known.Load(key)
		if !found {
			value, _ = known.LoadOrStore(key, f(key))
		}
		return value.(T)
	}
}

// compareVersions orders as SemVer does, and builds by their numbers.
func compareVersions(a, b string) int {
	x, y := parse(a), parse(b)
	return cmp.Or(x.Compare(y), cmp.Compare(len(x.Metadata()), len(y.Metadata())), cmp.Compare(x.Metadata(), y.Metadata()))
}

// above reports whether a release is higher than another, which may be "".
func above(release, other string) bool { return other == "" || compareVersions(release, other) > 0 }

func (l *landscape) lineOf(image, version string) string {
	parts, line := strings.Split(version, "."), l.policies[image].Line
	if line == v1alpha1.LineMinor ||
		line == "" && (image == kubernetes || l.strategy == gardenv1beta1.UpdateStrategyPatch) {
		return parts[0] + "." + parts[1]
	}
	return parts[0]
}

func (v *verdict) line(version string) string { return v.lineOf(v.image, version) }

// names reports whether a list of the policy has a version's release. A name without a build stands for all builds.
func names(list []string, version string) bool {
	release := releaseOf(version)
	unbuilt, _, _ := strings.Cut(release, "+")
	return slices.ContainsFunc(list, func(name string) bool { return name == release || name == unbuilt })
}

func (l *landscape) isWithdrawn(ref v1alpha1.VersionReference) bool {
	return names(l.policies[ref.ImageName].Withdraw, ref.Version)
}

// inBaseHands reports whether the policy has to leave a version alone.
func (l *landscape) inBaseHands(ref v1alpha1.VersionReference) bool {
	if ref.ImageName == kubernetes {
		return l.baseKubernetes != nil && l.baseKubernetes.Version == ref.Version && isClassified(l.baseKubernetes)
	}
	return isClassified(new(l.baseImages[ref.Version].ExpirableVersion)) || l.base.own && ref.Version == ownVersion ||
		l.bastion != nil && ptr.Deref(l.bastion.MachineImage.Version, "") == ref.Version
}

func (v *verdict) isOffered(name string) bool {
	return slices.Contains(v.offers[releaseOf(name)].versions, name)
}

func (v *verdict) isCandidate(name string) bool {
	return v.isOffered(name) && v.admits(releaseOf(name))
}

func (v *verdict) admits(release string) bool {
	return inRange(parse(release), v.policy.Versions) && !names(v.policy.Withdraw, release)
}

// isComplete reports whether a release is in every region, with every architecture of another, which may be "".
func (v *verdict) isComplete(release, current string) bool {
	o, offered := v.offers[release]
	return offered && !o.lagging && !slices.ContainsFunc(v.offers[current].architectures, func(architecture string) bool {
		return !slices.Contains(o.architectures, architecture)
	})
}

// lacksListed reports whether a release lacks an architecture that the current one keeps for its Shoots.
func (v *verdict) lacksListed(release, current string) bool {
	return v.image == synced &&
		slices.ContainsFunc(versionsOf(&v.live.Spec), func(listed gardenv1beta1.MachineImageVersion) bool {
			return releaseOf(listed.Version) == current && v.isOffered(listed.Version) &&
				slices.ContainsFunc(listed.Architectures,
					func(architecture string) bool { return !slices.Contains(v.offers[release].architectures, architecture) })
		})
}

func (v *verdict) isReady(release, current string) bool {
	return v.admits(release) && v.isComplete(release, current) && !names(v.policy.Hold, release)
}

// mayBeCurrent is true of a supported candidate. Where the base has a word on a release, its variants have none.
func (v *verdict) mayBeCurrent(name string, entry *gardenv1beta1.ExpirableVersion) bool {
	if v.inBaseHands(v.ref(name)) && isExpired(entry, v.now) || name != releaseOf(name) &&
		v.inBaseHands(v.ref(releaseOf(name))) {
		return false
	}
	return isSupported(entry) && v.isCandidate(name)
}

// current returns the release that is current in a line, or "".
func (v *verdict) current(listed entries, line string) (current string) {
	for name, entry := range listed {
		if v.line(name) == line && v.mayBeCurrent(name, entry) && above(releaseOf(name), current) {
			current = releaseOf(name)
		}
	}
	return current
}

func (v *verdict) endOfLife(line string) (end time.Time, passed bool) {
	end, err := time.Parse(time.RFC3339, v.policy.EndOfLife[line])
	return end, err == nil && !end.After(v.now)
}

func (v *verdict) isOpen(line string) bool {
	higher := map[string]bool{}
	for name, entry := range v.after {
		if above(v.line(name), line) && v.mayBeCurrent(name, entry) {
			higher[v.line(name)] = true
		}
	}
	for other := range v.policy.EndOfLife {
		if _, passed := v.endOfLife(other); passed && above(other, line) {
			higher[other] = true
		}
	}
	_, passed := v.endOfLife(line)
	return !passed && (v.policy.KeepLines == nil || len(higher) < *v.policy.KeepLines)
}

func (v *verdict) isCurrent(name string) bool {
	return v.isCandidate(name) && v.current(v.after, v.line(name)) == releaseOf(name) && v.isOpen(v.line(name))
}

func (v *verdict) waits(name string) bool {
	return classOf(v.after[name]) == gardenv1beta1.ClassificationPreview && v.isCandidate(name) &&
		above(releaseOf(name), v.current(v.after, v.line(name))) && v.isOpen(v.line(name))
}

// classOf returns a version's classification whatever its date, or "" if it is unlisted.
func classOf(entry *gardenv1beta1.ExpirableVersion) gardenv1beta1.VersionClassification {
	if entry == nil {
		return ""
	}
	return gardenhelper.ToLifecycleStages(*entry)[0].Classification
}

// isSupported is true of an unclassified version too.
func isSupported(entry *gardenv1beta1.ExpirableVersion) bool {
	return classOf(entry) == gardenv1beta1.ClassificationSupported
}

// dateOf returns when a version expires, or zero.
func dateOf(entry *gardenv1beta1.ExpirableVersion) time.Time {
	if entry == nil || len(gardenhelper.ToLifecycleStages(*entry)) < 2 {
		return time.Time{}
	}
	return gardenhelper.ToLifecycleStages(*entry)[1].StartTime.Time
}

func isExpired(entry *gardenv1beta1.ExpirableVersion, now time.Time) bool {
	return !dateOf(entry).IsZero() && !dateOf(entry).After(now)
}

func durationOr(d v1alpha1.Duration, unset time.Duration) time.Duration {
	if d == "" {
		return unset
	}
	parsed, _ := d.Parse() // the spec is valid
	return parsed
}

func (v *verdict) promoteAfter() time.Duration { return durationOr(v.policy.PromoteAfter, 7*day) }

// notice returns the date of a version that is retired now.
func (v *verdict) notice(name string) time.Time {
	date := v.now.Add(durationOr(v.policy.ExpireAfter, 30*day))
	if end, _ := v.endOfLife(v.line(name)); end.After(v.now) && end.Before(date) {
		return end
	}
	return date
}

func (v *verdict) isLatestKubernetes(name string) bool {
	return v.image == kubernetes && name == slices.MaxFunc(v.listed(kubernetes), compareVersions)
}

// mustStayUndated reports whether Gardener would refuse a date on a version, or strand a Shoot by it.
func (v *verdict) mustStayUndated(name string, date time.Time) bool {
	if v.isLatestKubernetes(name) || v.servesBastion(name) {
		return true
	}
	dated := v.expiring(&v.live.Spec, name, date)
	for _, shoot := range slices.Concat(v.on(v.image, name), tenants{shoots: v.pools()}.on(v.image, name)) {
		if v.strands(shoot, dated, v.image, name) || v.image == kubernetes && v.mayBeRefused(shoot, name) {
			return true
		}
	}
	return v.isLastTarget(name, date) || v.image == kubernetes && v.isLastPatch(name)
}

// isLastPatch reports whether a Shoot on a lower patch of the same minor may be refused the next minor.
func (v *verdict) isLastPatch(name string) bool {
	return slices.ContainsFunc(v.shoots, func(shoot *gardenv1beta1.Shoot) bool {
		return slices.ContainsFunc(running(shoot, kubernetes), func(own string) bool {
			return above(name, own) && parse(own).Minor() == parse(name).Minor() && v.mayBeRefused(shoot, own)
		})
	})
}

// mayBeRefused reports whether the next Kubernetes minor is refused if a pool stays behind, or changes its image.
func (v *verdict) mayBeRefused(shoot *gardenv1beta1.Shoot, name string) bool {
	for _, pool := range shoot.Spec.Provider.Workers {
		if kubeletOf(shoot, pool).Minor()+3 <= parse(name).Minor() {
			return true
		}
		for _, image := range versionsOf(&v.live.Spec) {
			kubelets := ptr.Deref(image.KubeletVersionConstraint, "")
			if above(image.Version, *pool.Machine.Image.Version) && inRange(parse(name), kubelets) &&
				!inRange(new(parse(name).IncMinor()), kubelets) {
				return true
			}
		}
	}
	return false
}

// isLastTarget reports whether some pool has only this version to go to, once all others that are retired have expired.
func (v *verdict) isLastTarget(name string, date time.Time) bool {
	if !v.isTarget(name, v.after[name]) {
		return false
	}
	late := v.now.Add(9999 * day)
	for _, shoot := range v.pools() {
		for _, own := range running(shoot, v.image) {
			if v.after[own] == nil || !above(name, own) {
				continue
			}
			spec := v.expiring(&v.live.Spec, own, late)
			entriesOf(spec, v.image)[name].ExpirationDate = nil
			for other, entry := range entriesOf(spec, v.image) {
				retired := classOf(entry) == gardenv1beta1.ClassificationDeprecated || isSupported(entry) && v.hasEndOfLife(other)
				if retired && other != name && other != own && !v.inBaseHands(v.ref(other)) && !v.isLatestKubernetes(other) {
					entry.ExpirationDate = &metav1.Time{Time: date}
				}
			}
			if v.strands(shoot, spec, v.image, own) {
				continue
			}
			entriesOf(spec, v.image)[name].ExpirationDate = new(metav1.NewTime(date))
			if v.strands(shoot, spec, v.image, own) {
				return true
			}
		}
	}
	return false
}

func (v *verdict) hasEndOfLife(name string) bool { return v.policy.EndOfLife[v.line(name)] != "" }

// pools returns a Shoot for each control plane and each pool, so that one which cannot move does not hide the others.
func (t tenants) pools() (shoots []*gardenv1beta1.Shoot) {
	for _, shoot := range t.shoots {
		controlPlane := shoot.DeepCopy()
		controlPlane.Spec.Provider.Workers = nil
		shoots = append(shoots, controlPlane)
		for _, pool := range shoot.Spec.Provider.Workers {
			single := shoot.DeepCopy()
			single.Spec.Kubernetes.Version, pool.Kubernetes = kubeletOf(shoot, pool).Original(), nil
			single.Spec.Provider.Workers = []gardenv1beta1.Worker{pool}
			shoots = append(shoots, single)
		}
	}
	return shoots
}

// targets returns where a Shoot's pools and control plane would be forced if a version expired now, and "" for none.
func (v *verdict) targets(
	shoot *gardenv1beta1.Shoot, spec *gardenv1beta1.CloudProfileSpec, version string,
) (targets []string) {
	after := running(v.force(shoot, v.expiring(spec, version, v.now), v.image, v.now), v.image)
	for i, was := range running(shoot, v.image) {
		switch {
		case was != version:
		case after[i] == version:
			targets = append(targets, "")
		default:
			targets = append(targets, after[i])
		}
	}
	return targets
}

// expiring returns a copy of spec in which a version has a date. Gardener takes an expired version for a target even
// if it was a preview or is withdrawn. No Shoot's way may depend on that, so those become undated previews.
func (v *verdict) expiring(
	spec *gardenv1beta1.CloudProfileSpec, version string, date time.Time,
) *gardenv1beta1.CloudProfileSpec {
	spec = spec.DeepCopy()
	for name, entry := range entriesOf(spec, v.image) {
		switch {
		case name == version:
			entry.Classification, entry.Lifecycle = new(gardenv1beta1.ClassificationDeprecated), nil
			entry.ExpirationDate = &metav1.Time{Time: date}
		case !v.isTarget(name, entry):
			entry.Classification, entry.Lifecycle, entry.ExpirationDate = new(gardenv1beta1.ClassificationPreview), nil, nil
		}
	}
	return spec
}

func (v *verdict) isTarget(name string, entry *gardenv1beta1.ExpirableVersion) bool {
	return classOf(entry) != gardenv1beta1.ClassificationPreview &&
		(!v.isWithdrawn(v.ref(name)) || v.inBaseHands(v.ref(name)) || v.servesBastion(name))
}

// wayUp returns the versions at which a Shoot ends if whatever it runs expires.
func (v *verdict) wayUp(shoot *gardenv1beta1.Shoot, spec *gardenv1beta1.CloudProfileSpec) []string {
	for {
		at := running(shoot, v.image)
		for _, name := range at {
			if entriesOf(spec, v.image)[name] != nil {
				spec = v.expiring(spec, name, v.now.Add(-time.Second))
			}
		}
		shoot = v.force(shoot, spec, v.image, v.now)
		if slices.Equal(at, running(shoot, v.image)) {
			return at
		}
	}
}

// without returns a copy of spec that lacks a version.
func (v *verdict) without(spec *gardenv1beta1.CloudProfileSpec, name string) *gardenv1beta1.CloudProfileSpec {
	spec = spec.DeepCopy()
	*entriesOf(spec, v.image)[name] = gardenv1beta1.ExpirableVersion{Version: "0.0.1"} // below every Shoot
	return spec
}
