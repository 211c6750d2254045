package diagnose

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rewinds is how often an observer sets a stamp back, for as long as the writer answers.
const Rewinds = 6

// Stamp is a time, a counter or a detail of a message that is written anew whenever the writer is woken.
// That is a loop only if the write wakes the writer again, which a [Rewind] episode finds out.
type Stamp struct {
	Resource              schema.GroupResource
	Namespace, Name, Path string
}

// Stamps returns the stamps that only pokes have shown, and that count as errors until they are rewound.
func (a *Analyzer) Stamps() []Stamp {
	var found []Stamp
	for el := a.byAge.Front(); el != nil; el = el.Next() {
		o := el.Value.(*object)
		for _, s := range o.series {
			v := a.judgeSeries(o, s)
			if v == nil || v.tally.episode.mode != Poke && v.tally.episode.mode != Edit {
				continue
			}
			if isStamp(v.tally.shape()) {
				found = append(found, Stamp{o.key.resource, o.key.namespace, o.key.name, s.path})
			}
		}
	}
	return found
}

// Rewound reports whether an object's stamps have been set back, and its writer has not answered since. A count of
// its writes cannot tell, since one that was under way may land just before the stamps are set back.
func (a *Analyzer) Rewound(resource schema.GroupResource, namespace, name string) bool {
	o := a.lookup(objectKey{resource, namespace, name})
	return o != nil && o.rewinds.pending
}

func isStamp(s Shape) bool { return s == Timed || s == Counted || s == Reworded }

// rewinds is how the writer answered when the stamps of one object were set back.
type rewinds struct {
	paths   []string
	pending bool
	answers pace
}

func (r *rewinds) noteRewind(e *Effect) {
	r.pending = true
	for _, c := range e.Changes {
		r.paths = union(r.paths, []string{c.Path}, maxSeries)
	}
}

func (r *rewinds) noteWrite(e *Effect) {
	if r.pending {
		r.answers.add(e.Time)
	}
	r.pending = false
}

// ignored reports whether a stamp was set back, and its writer came no sooner than a timer would bring it.
func (r *rewinds) ignored(s *series) bool {
	const slowestAnswer = 1500 * time.Millisecond
	if !slices.Contains(r.paths, s.path) {
		return false
	}
	if r.answers.n < Rewinds {
		return true
	}
	gap, own := r.answers.meanGap(), s.rhythm()
	return gap > slowestAnswer || own != nil && 2*gap > own.meanGap()
}
