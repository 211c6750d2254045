package diagnose

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
)

// A value that holds copies of itself reaches the server's limit within a few writes. That is over before anybody
// can watch the writer at rest, so it is the one fault for which new input is no excuse.

// lengthening is a run of writes, during new input, that each made one large value longer.
type lengthening struct {
	n                   int
	example             Change
	writer, provocation string
}

const (
	// largeValue is the weight from which a value's growth is followed.
	largeValue = 4 << 10
	// enoughLengthenings is more than a value that is merely too large has.
	enoughLengthenings = 2
)

var sizeRefusal = regexp.MustCompile(`Too long|too large|larger than max`)

// refusedForSize reports whether the server refused a write because the object would be too large.
func refusedForSize(x *Exchange) bool {
	if x.Verb.Reads() || x.Injected {
		return false
	}
	weight := weigh(x.Body)
	return x.Code == http.StatusRequestEntityTooLarge || x.Code >= http.StatusUnprocessableEntity &&
		(weight > 200<<10 || weight > largeValue && sizeRefusal.MatchString(x.Message))
}

func (a *Analyzer) noteLengthening(o *object, e *Effect, deltas []delta) {
	for i, d := range deltas {
		weight := weigh(d.next)
		if d.old == nil || weight < largeValue || weight <= weigh(d.old) {
			delete(o.lengthenings, d.path)
			continue
		}
		if o.lengthenings == nil {
			o.lengthenings = map[string]lengthening{}
		}
		if l, known := o.lengthenings[d.path]; known || len(o.lengthenings) < maxSeries {
			o.lengthenings[d.path] = lengthening{l.n + 1, e.Changes[i], e.Writer, a.episode.name}
		}
	}
}

// judgeOvergrowth is for an object that has just been refused for its size.
func (o *object) judgeOvergrowth() []Finding {
	var found []Finding
	for _, path := range slices.Sorted(maps.Keys(o.lengthenings)) {
		if l := o.lengthenings[path]; l.n >= enoughLengthenings {
			found = append(found, Finding{
				Cause: Growth, Severity: Error, Object: o.ref, Paths: []string{path}, Writers: []string{l.writer},
				Example: &l.example, Count: l.n, Provocation: l.provocation,
				Evidence: fmt.Sprintf(
					"It grew with each of the last %d writes, until the server refused the object for its size.", l.n),
			})
		}
	}
	return found
}
