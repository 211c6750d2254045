// Package policy moves the versions of one machine image, or of Kubernetes, through preview, supported, deprecated
// and removal. It does no I/O and reads no clock. docs/release-policy.md states the rules.
package policy

import (
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// Input is all that a policy decides on. Deciding does not modify it.
type Input struct {
	Rules    *Rules
	Versions []Version
	// Clocks say, by release, when each preview was first seen complete.
	Clocks map[string]time.Time

	// Suspended is why only withdrawals apply, or is empty.
	Suspended Suspension
	// UsageUnknown says that any version may have Shoots.
	UsageUnknown bool
	// GraceEnd is when versions may be removed again.
	GraceEnd time.Time
	// KeepLast says that the list must not become empty.
	KeepLast bool

	Now time.Time
	// FirstPass, if it is set and before Now, is the first of the passes that lead up to Now. They see only what is
	// listed, and start no clock.
	FirstPass time.Time
	// Forecast adds the transitions after Now to the result.
	Forecast bool
}

// A Suspension is a reason for which a policy stands still.
type Suspension string

// The suspensions, which are also reasons for which a preview waits.
const (
	Paused            Suspension = "Paused"
	SourceUnavailable Suspension = "SourceUnavailable"
)

// A Version is one that is published, offered by a source or named by the base.
type Version struct {
	// Name and Release must be versions. They differ for a variant, which follows its release.
	Name, Release string
	// Live is what is published, or nil.
	Live *gardenv1beta1.ExpirableVersion
	// Fixed, if set, is the user's own classification, date or lifecycle, which stays as it is.
	Fixed *gardenv1beta1.ExpirableVersion
	// InBase says that the version is always listed.
	InBase bool

	Offered, PreRelease bool
	// MissingRegions are those of its source that lack it.
	MissingRegions []string
	// Image says which pools can run it. It is nil for Kubernetes.
	Image *gardenv1beta1.MachineImageVersion

	// Used says that a Shoot runs it or a NamespacedCloudProfile lists it, and Custom that the latter may define it.
	Used, Custom bool
	// Unusable says that the profile allows none of its architectures, so that no Shoot can come back to it.
	Unusable bool
	Pools    []Pool
}

// Result is what a policy has decided.
type Result struct {
	// Listed are the versions to publish, by name. More than one of a minor may be supported.
	Listed map[string]gardenv1beta1.ExpirableVersion
	// Reasons explain, by name, the last change of each version that has changed.
	Reasons map[string]string
	Clocks  map[string]time.Time
	// Next is when time alone changes the result, or zero.
	Next time.Time

	Transitions []Transition
	// Lines lack their image's name.
	Lines []v1alpha1.LineStatus
	// Stranded are the Shoots for whose sake a date is held back, in no order and perhaps repeated.
	Stranded []string
	// Retained are the versions that stay only for their users, and Deferred those that stay only for the grace period.
	Retained, Deferred []string
	// Blocked counts the versions whose date or removal waits because usage is unknown.
	Blocked int
	// Overruled are the withdrawn versions that the base keeps as they are.
	Overruled []string
	// Unmatched are the entries of policy.withdraw that name no version.
	Unmatched []string
}

// A Transition is a version's new state from a moment on.
type Transition struct {
	Version string
	At      time.Time
	// After is nil if the version goes.
	After  *gardenv1beta1.ExpirableVersion
	Reason string
}

// Decide applies a policy.
func Decide(in Input) Result {
	l := decide(in)
	result := l.result()
	if in.Forecast {
		l.seesNew = false
		l.runPasses(l.nextPass(), endOfTime)
	}
	result.Transitions = l.transitions
	return result
}

// decide runs the passes up to now.
func decide(in Input) *list {
	l := newList(in)
	if !in.FirstPass.IsZero() {
		l.runPasses(in.FirstPass, in.Now)
	}
	l.seesNew = true
	l.pass(in.Now)
	return l
}

var endOfTime = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)

// runPasses runs the passes from first until before end.
func (l *list) runPasses(first, end time.Time) {
	for at := first; !at.IsZero() && at.Before(end); at = l.nextPass() {
		l.pass(at)
	}
	l.removeExpired(end)
}

// pass applies the rules until nothing changes.
func (l *list) pass(now time.Time) {
	l.removeExpired(now)
	l.now = now
	l.readBase()
	for _, v := range l.versions {
		v.hasExpired = l.isPast(v.date)
	}
	for again := true; again; {
		l.advanceLines()
		l.giveDates()
		l.withdraw()
		removed, expired := l.remove(), l.noteExpiries()
		again = removed || expired
	}
	for _, v := range l.versions {
		l.record(v, now)
	}
}

// noteExpiries reports whether a version has expired by a date that this round gave it. The round took it for a target.
func (l *list) noteExpiries() (found bool) {
	for _, v := range l.versions {
		if !v.hasExpired && l.isPast(v.date) {
			v.hasExpired, found = true, true
		}
	}
	return found
}

// record notes a transition, if the version has had one.
func (l *list) record(v *version, at time.Time) {
	if v.equal(v.recorded) {
		return
	}
	v.recorded, v.reason = v.state, v.why
	t := Transition{Version: v.Name, At: at, Reason: v.why}
	if v.listed {
		t.After = new(v.published())
	}
	l.transitions = append(l.transitions, t)
}
