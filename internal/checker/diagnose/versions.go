package diagnose

import (
	"cmp"
	"regexp"
)

// recentVersions remembers who made the latest resourceVersions, so that recording one is not taken for churn.
type recentVersions struct {
	recent, older map[string]version
}

type version struct {
	of    objectKey
	probe bool
}

func (r *recentVersions) add(rv string, of objectKey, probe bool) {
	if r.recent == nil || len(r.recent) >= 2048 {
		r.older, r.recent = r.recent, map[string]version{}
	}
	if _, known := r.recent[rv]; !known && rv != "" {
		r.recent[rv] = version{of, probe}
	}
}

// maxVersioned is the longest text that is searched for resourceVersions.
const maxVersioned = 1024

var digits = regexp.MustCompile(`\d+`)

// explain reports whether a text differs only in the resourceVersions of other objects, or of the observer's edits.
func (r *recentVersions) explain(d delta, in objectKey) bool {
	old, _ := d.old.(string)
	next, _ := d.next.(string)
	if r.foreign(next, in) {
		return true
	}
	if old == next || len(next) > maxVersioned || timePattern.MatchString(next) ||
		digits.ReplaceAllString(old, "0") != digits.ReplaceAllString(next, "0") {
		return false
	}
	// Both must be versions of one object, or any small number in a text might pass for one.
	was := digits.FindAllString(old, -1)
	for i, is := range digits.FindAllString(next, -1) {
		if is != was[i] && (!r.foreign(is, in) || r.lookup(was[i]).of != r.lookup(is).of) {
			return false
		}
	}
	return true
}

func (r *recentVersions) lookup(rv string) version { return cmp.Or(r.recent[rv], r.older[rv]) }

func (r *recentVersions) foreign(rv string, in objectKey) bool {
	v := r.lookup(rv)
	return v != version{} && (v.probe || v.of != in)
}
