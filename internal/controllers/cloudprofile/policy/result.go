package policy

import (
	"slices"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// These bound the status.
const (
	maxLines    = 100
	maxPreviews = 10
)

func (l *list) result() Result {
	r := Result{
		Listed: map[string]gardenv1beta1.ExpirableVersion{}, Reasons: map[string]string{}, Clocks: map[string]time.Time{},
		Next: l.next(func(*version) bool { return true }), Unmatched: l.Rules.withdraw.unmatched(l.versions),
	}
	for _, v := range l.versions {
		if v.reason != "" {
			r.Reasons[v.Name] = v.reason
		}
		if !v.release.clock.IsZero() && l.Suspended == "" {
			r.Clocks[v.Release] = v.release.clock
		}
		if !v.listed {
			continue
		}
		r.Listed[v.Name], r.Stranded = v.published(), append(r.Stranded, v.strands...)
		switch {
		case v.withdrawn && v.Fixed != nil:
			r.Overruled = append(r.Overruled, v.Name)
		case v.Used && v.isManaged() && !v.InBase && (v.withdrawn || !v.offered || l.isPast(v.date)):
			r.Retained = append(r.Retained, v.Name)
		case l.UsageUnknown &&
			(l.isLeaving(v) || l.Suspended == "" && v.undated == "" && !v.due.Equal(v.date) && !v.withdrawn):
			r.Blocked++
		case l.isLeaving(v) && l.mayHaveUsers(v):
			r.Deferred = append(r.Deferred, v.Name)
		}
	}
	for release, start := range l.Clocks {
		if l.Suspended != "" && !l.Rules.withdraw[release] { // only the source could tell whose clock it is
			r.Clocks[release] = start
		}
	}
	for _, ln := range l.lines {
		if len(r.Lines) < maxLines && ln.highest((*release).isListed) != nil {
			r.Lines = append(r.Lines, l.describe(ln))
		}
	}
	return r
}

func (r *release) isListed() bool {
	return slices.ContainsFunc(r.versions, func(v *version) bool { return v.listed })
}

func (l *list) describe(ln *line) v1alpha1.LineStatus {
	status := v1alpha1.LineStatus{
		Line: ln.name, Closed: ln.closed != "", Next: l.nextOf(ln, func(*version) bool { return true }),
	}
	if ln.current != nil {
		status.Current = ln.current.name
	}
	waiting := ln.waiting()
	for _, r := range waiting[:min(len(waiting), maxPreviews)] {
		reason, message := l.whyWaiting(r)
		status.Previews = append(status.Previews, v1alpha1.WaitingPreview{Version: r.name, Reason: reason, Message: message})
	}
	return status
}

func (l *list) whyWaiting(r *release) (reason, message string) {
	switch missing := r.missingArchitectures(); {
	case r.held:
		return "Held", "policy.hold names it"
	case l.Suspended == Paused:
		return string(Paused), "nothing is promoted during a pause"
	case l.Suspended != "":
		return string(l.Suspended), "nothing is promoted until the source answers, and is believed"
	case len(r.missingRegions) > 0:
		return "MissingRegion", "it is missing in region " + strings.Join(r.missingRegions, ", ")
	case len(missing) > 0:
		return "MissingArchitecture", "it lacks " + strings.Join(missing, ", ") + ", which " + r.line.current.name + " has"
	default:
		return "PromoteAfter", "its time as a preview ends at " + l.promotionTime(r).Format(time.RFC3339)
	}
}

// nextOf returns a line's next transition, or nil. Of expiries it counts those of some versions.
func (l *list) nextOf(ln *line, counts func(*version) bool) (next *v1alpha1.NextTransition) {
	consider := func(kind v1alpha1.TransitionType, version string, at time.Time) {
		if at.After(l.now) && (next == nil || at.Before(next.Time.Time)) {
			next = &v1alpha1.NextTransition{Type: kind, Version: version, Time: metav1.Time{Time: at}}
		}
	}
	consider(v1alpha1.TransitionEndOfLife, "", ln.endOfLife)
	for _, r := range ln.waiting() {
		if l.Suspended == "" && l.isReady(r) {
			consider(v1alpha1.TransitionPromotion, r.name, l.promotionTime(r))
		}
	}
	for _, r := range ln.releases {
		for _, v := range r.versions {
			if v.listed && counts(v) {
				consider(v1alpha1.TransitionExpiry, v.Name, v.date)
			}
		}
	}
	return next
}

// next returns the first time after the last pass at which anything falls due, or zero.
func (l *list) next(counts func(*version) bool) (next time.Time) {
	consider := func(at time.Time) {
		if at.After(l.now) {
			next = earlier(next, at)
		}
	}
	consider(l.GraceEnd)
	for _, ln := range l.lines {
		if transition := l.nextOf(ln, counts); transition != nil {
			consider(transition.Time.Time)
		}
	}
	for _, v := range l.versions {
		for i := 0; v.Fixed != nil && i < len(v.Fixed.Lifecycle); i++ {
			if start := v.Fixed.Lifecycle[i].StartTime; start != nil {
				consider(start.Time)
			}
		}
	}
	return next
}

// nextPass returns when the rules must be applied again, or zero. To do that for each expiry would cost the square of
// the number of versions.
func (l *list) nextPass() time.Time {
	top := l.highestListed()
	return l.next(func(v *version) bool { return !l.expiresQuietly(v, top) })
}

// FirstDue returns the first time at which a clock, a published date or an end of life falls due, or zero.
func (r *Rules) FirstDue(live []*gardenv1beta1.ExpirableVersion, clocks map[string]time.Time) (first time.Time) {
	for _, start := range clocks {
		first = earlier(first, roundUp(start.Add(r.promoteAfter)))
	}
	for _, v := range live {
		first = earlier(first, stateAt(v, time.Time{}).date)
	}
	for _, end := range r.endOfLife {
		first = earlier(first, end)
	}
	return first
}
