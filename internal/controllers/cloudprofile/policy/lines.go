package policy

import (
	"fmt"
	"slices"
	"time"
)

// advanceLines classifies the versions of each line. A line depends only on those above it.
func (l *list) advanceLines() {
	starting := l.seesNew && !slices.ContainsFunc(l.versions, func(v *version) bool {
		return v.recorded.listed && v.Live != nil
	})
	higher := 0
	for _, ln := range l.lines {
		ended := l.isPast(ln.endOfLife)
		ln.closed, ln.current = "", nil
		switch {
		case ended:
			ln.closed = "its line has reached its end of life"
		case l.Rules.keepLines > 0 && higher >= l.Rules.keepLines:
			ln.closed = fmt.Sprintf("its line is closed, since keepLines is %d", l.Rules.keepLines)
		default:
			ln.current = ln.highest(l.isCurrent)
		}
		if l.Suspended == "" {
			l.advance(ln, starting)
		}
		l.retire(ln)
		if ended || ln.current != nil {
			higher++
		}
	}
}

func (l *list) advance(ln *line, starting bool) {
	if ln.closed != "" {
		l.listAgain(ln)
		l.runClocks(ln)
		return
	}
	ln.beforeSupport = ln.beforeSupport[:0]
	if starting {
		l.support(highest(ln.aboveCurrent(), l.isReady), "it is the highest of its line at the start")
	}
	for again := true; again; { // a line's first current release brings in those above it
		former := ln.current
		l.addPreviews(ln)
		l.listAgain(ln)
		l.promote(ln)
		if ln.current == nil {
			l.fallBack(ln)
		}
		again = ln.current != former
	}
	l.runClocks(ln)
}

func (ln *line) highest(is func(*release) bool) *release { return highest(ln.releases, is) }

// highest returns the first of the releases that passes a test, or nil.
func highest(releases []*release, is func(*release) bool) *release {
	if i := slices.IndexFunc(releases, is); i >= 0 {
		return releases[i]
	}
	return nil
}

// aboveCurrent returns all releases if there is no current one.
func (ln *line) aboveCurrent() []*release {
	if i := slices.Index(ln.releases, ln.current); i >= 0 {
		return ln.releases[:i]
	}
	return ln.releases
}

func (l *list) isCurrent(r *release) bool {
	return slices.ContainsFunc(r.versions, func(v *version) bool {
		switch {
		case !v.listed || !v.candidate, r.fixed != nil && v != r.fixed, v.Fixed != nil && l.isPast(v.date):
			return false
		default:
			return v.classification == supported || v.classification == unclassified
		}
	})
}

// mayClassify reports whether the policy may make a version a preview or supported.
func (l *list) mayClassify(v *version) bool {
	return v.candidate && v.Fixed == nil && (v.listed || l.seesNew)
}

func (l *list) isCandidate(r *release) bool { return slices.ContainsFunc(r.versions, l.mayClassify) }

// isComplete reports whether a release is in every region, with every architecture of its line's current one.
func (r *release) isComplete() bool {
	return len(r.missingRegions) == 0 && len(r.missingArchitectures()) == 0
}

func (r *release) missingArchitectures() (missing []string) {
	if r.line.current == nil {
		return nil
	}
	for _, architecture := range r.line.current.architectures {
		if !slices.Contains(r.architectures, architecture) {
			missing = append(missing, architecture)
		}
	}
	return missing
}

func (l *list) isReady(r *release) bool {
	return r.fixed == nil && !r.held && l.isCandidate(r) && r.isComplete()
}

// isPreview reports whether a release that is above the current one of an open line waits for its promotion.
func (r *release) isPreview() bool {
	return r.fixed == nil && slices.ContainsFunc(r.versions, (*version).isCandidatePreview)
}

func (v *version) isCandidatePreview() bool {
	return v.isManaged() && v.candidate && v.classification == preview
}

// waiting returns the previews that may yet be promoted, highest first.
func (ln *line) waiting() (previews []*release) {
	for _, r := range ln.aboveCurrent() {
		if ln.closed == "" && r.isPreview() {
			previews = append(previews, r)
		}
	}
	return previews
}

// support makes a release, unless that is nil, its line's current one.
func (l *list) support(r *release, why string) {
	if r == nil {
		return
	}
	if ln := r.line; ln.current != r || len(ln.beforeSupport) == 0 {
		for _, was := range ln.beforeSupport { // it was current only on the way here
			was.version.state, was.version.why = was.state, was.why
		}
		ln.current, ln.beforeSupport = r, ln.beforeSupport[:0]
		for _, v := range r.versions {
			ln.beforeSupport = append(ln.beforeSupport, formerState{v, v.state, v.why})
		}
	}
	for _, v := range r.versions {
		if l.mayClassify(v) {
			v.classify(supported, why)
		}
	}
}

// addPreviews lists the candidates above the current release. Without one it leaves out the line's past.
func (l *list) addPreviews(ln *line) {
	releases := ln.aboveCurrent()
	if ln.current == nil {
		lowest := slices.IndexFunc(releases, l.isReady)
		if lowest < 0 {
			lowest = slices.IndexFunc(releases, l.isCandidate)
		}
		releases = releases[:lowest+1]
	}
	for _, r := range releases {
		for _, v := range r.versions {
			if !v.listed && l.mayClassify(v) {
				v.classify(preview, "its source offers it")
			}
		}
	}
	l.support(ln.current, "it is the current version of its line") // a variant may come late
}

// listAgain lists what must not be missing. Gardener would move other Shoots onto a deprecated pre-release.
func (l *list) listAgain(ln *line) {
	for _, r := range ln.releases {
		for _, v := range r.versions {
			if v.listed || !l.seesNew || !v.InBase && (!v.Used || v.Custom || !v.offered) {
				continue
			}
			classification, why := deprecated, "it is in use"
			if v.PreRelease {
				classification = preview
			}
			if v.InBase {
				why = "it is in the base"
			}
			v.classify(classification, why)
		}
	}
}

// promotionTime returns when a release's clock runs out, or zero if it has none.
func (l *list) promotionTime(r *release) time.Time {
	if r.clock.IsZero() {
		return time.Time{}
	}
	return roundUp(r.clock.Add(l.Rules.promoteAfter))
}

func (l *list) promote(ln *line) {
	r := highest(ln.waiting(), func(r *release) bool {
		return (r.urgent || l.Rules.promoteAfter == 0 || l.isPast(l.promotionTime(r))) && l.isReady(r)
	})
	if r != nil && r.urgent {
		l.support(r, "policy.promote names it")
	} else {
		l.support(r, "its time as a preview is over")
	}
}

// fallBack gives a line that has lost its current release an older one.
func (l *list) fallBack(ln *line) {
	lost := slices.IndexFunc(ln.releases, func(r *release) bool { return slices.ContainsFunc(r.versions, l.wasInService) })
	if lost >= 0 {
		l.support(highest(ln.releases[lost:], l.isReady), "its line has no other version to support")
	}
}

// wasInService reports whether a version of a line without a current one is deprecated or withdrawn, or about to be.
// A withdrawn preview that nobody runs leaves no gap, so the one before it must still wait.
func (l *list) wasInService(v *version) bool {
	switch {
	case !v.listed:
		return false
	case v.Fixed != nil:
		return v.classification == deprecated || v.classification != preview && l.isPast(v.date)
	default:
		return v.classification != preview || v.withdrawn && v.Used
	}
}

// runClocks starts the clocks of previews that are complete, and drops those of all other releases.
func (l *list) runClocks(ln *line) {
	mayWait := ln.closed == ""
	for _, r := range ln.releases {
		mayWait = mayWait && r != ln.current
		switch {
		case !mayWait || !r.isPreview():
			r.clock = time.Time{}
		case r.clock.IsZero() && l.seesNew && r.isComplete():
			r.clock = roundUp(l.now)
		}
	}
}
