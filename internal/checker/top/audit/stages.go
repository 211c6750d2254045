package audit

import (
	"maps"
	"slices"
)

// counted is what is remembered of a request that has been let through.
type counted struct {
	time    int64
	source  int32
	ownTime bool
	// forwarded is set once a second server's record of the request has been seen.
	forwarded bool
}

// recentIDs remembers at least the latest idsPerGeneration requests.
type recentIDs struct{ young, old map[uint64]counted }

const idsPerGeneration = 100_000

func (r *recentIDs) get(id uint64) (counted, bool) {
	if c, ok := r.young[id]; ok {
		return c, true
	}
	c, ok := r.old[id]
	return c, ok
}

func (r *recentIDs) set(id uint64, c counted) {
	if len(r.young) >= idsPerGeneration {
		r.young, r.old = r.old, r.young
		clear(r.young)
	}
	if r.young == nil {
		r.young = map[uint64]counted{}
	}
	r.young[id] = c
}

// stages lets one event of each request through: the first that has the response, or failing that its arrival.
type stages struct {
	out *window
	// A watch ends many minutes after it starts, so watches are remembered apart from the many other requests.
	requests, watches recentIDs
	waiting           map[uint64]*event
	unanswered        int
}

const maxWaiting = 20000

func (s *stages) add(e *event) error {
	if e.ID == 0 {
		if e.Stage == received {
			return nil
		}
		return s.out.add(e)
	}
	if first, known := s.idsFor(e).get(e.ID); known {
		if s.repeats(first, e) {
			return nil
		}
		e.ID = idWithTime(e)
	}
	if e.Stage != received {
		return s.count(e)
	}
	s.waiting[e.ID] = new(*e) // a copy, which does not hold on to the whole batch
	if len(s.waiting) < maxWaiting {
		return nil
	}
	return s.giveUp(maxWaiting / 2)
}

// idWithTime tells apart the records of one audit ID that were received at different times.
func idWithTime(e *event) uint64 { return e.ID ^ uint64(e.Time) }

// repeats reports whether an event belongs to a request that has been counted, given the first with its ID.
//
// A server that forwards a request passes its audit ID on, so the second server logs that ID with a
// time of its own. Any further time means that a client has chosen the ID, and uses it again.
func (s *stages) repeats(first counted, e *event) bool {
	if !first.ownTime || !e.OwnTime || first.time == e.Time {
		return true
	}
	ids := s.idsFor(e)
	if _, known := ids.get(idWithTime(e)); known {
		return true
	}
	mayBeAggregated := builtinKinds()[e.Resource.GroupResource()] == ""
	if first.forwarded || !mayBeAggregated && first.source == e.source {
		return false
	}
	if e.Stage != received {
		first.forwarded = true
		ids.set(e.ID, first)
		ids.set(idWithTime(e), first)
		s.out.supplement(first.time, e) // kube-apiserver does not read the bodies that it forwards
	}
	return true
}

func (s *stages) count(e *event) error {
	delete(s.waiting, e.ID)
	s.idsFor(e).set(e.ID, counted{time: e.Time, source: e.source, ownTime: e.OwnTime})
	return s.out.add(e)
}

func (s *stages) idsFor(e *event) *recentIDs {
	if e.Verb == "watch" || e.Subresource != "" && e.stateless() {
		return &s.watches
	}
	return &s.requests
}

// giveUp lets the n oldest requests through without their response.
func (s *stages) giveUp(n int) error {
	for _, e := range slices.SortedFunc(maps.Values(s.waiting), byTime)[:n] {
		s.unanswered++
		if err := s.count(e); err != nil {
			return err
		}
	}
	return nil
}
