package policy

import (
	"slices"
	"time"
)

// isRemovable reports whether nothing but the policy keeps a version listed.
func (v *version) isRemovable() bool { return v.isManaged() && !v.InBase && !v.Used }

// whyLeaving says why a version that has this date goes, unless somebody needs it. It is empty if the version stays.
func (l *list) whyLeaving(v *version, date time.Time) string {
	switch {
	case !v.isRemovable():
		return ""
	case v.withdrawn:
		return "it is withdrawn"
	case l.Suspended != "":
		return ""
	case !v.offered:
		return "no source offers it"
	case l.isPast(date):
		return reasonExpired
	default:
		return ""
	}
}

const reasonExpired = "it has expired, and is not in use"

func (l *list) isLeaving(v *version) bool { return !v.needed && l.whyLeaving(v, v.date) != "" }

// mayHaveUsers reports whether Shoots that are unknown, or yet to be restored, may run a version.
func (l *list) mayHaveUsers(v *version) bool {
	return l.UsageUnknown || l.now.Before(l.GraceEnd) && !v.Unusable
}

// remove unlists the versions that may go, and reports whether there were any.
func (l *list) remove() (removed bool) {
	goes := func(v *version) bool { return l.isLeaving(v) && !l.mayHaveUsers(v) }
	var last *version
	if l.KeepLast && !slices.ContainsFunc(l.versions, func(v *version) bool { return v.listed && !goes(v) }) {
		last = l.highestListed()
	}
	for _, v := range l.versions {
		if v != last && goes(v) {
			v.state, v.why, removed = state{}, l.whyLeaving(v, v.date), true
		}
	}
	return removed
}

// expiresQuietly reports whether a version's expiry will change nothing else, and so needs no pass.
func (l *list) expiresQuietly(v, top *version) bool { return !v.target && v != top && v.Fixed == nil }

// removeExpired removes the versions that have expired quietly between the last pass and a time.
func (l *list) removeExpired(before time.Time) {
	if !l.begun || l.Suspended != "" {
		return
	}
	top := l.highestListed()
	var expired []*version
	for _, v := range l.versions {
		due := v.date.After(l.now) && v.date.Before(before)
		if due && v.isRemovable() && l.expiresQuietly(v, top) && !l.mayHaveUsers(v) {
			expired = append(expired, v)
		}
	}
	slices.SortStableFunc(expired, func(a, b *version) int { return a.date.Compare(b.date) })
	for _, v := range expired {
		at := v.date
		v.state, v.why = state{}, reasonExpired
		l.record(v, at)
	}
}
