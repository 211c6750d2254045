package track

import (
	"maps"
	"slices"
)

// A Run collects what one pass reads and writes. It is not safe for concurrent use.
//
// Reads take the read itself as a function, because the dependency must be
// registered first: a change between the read and the registration would be lost.
type Run struct {
	tracker *Tracker
	record  *record
	routes  []*route

	view
	pending map[ref]pendingWrite
	wrote   bool
	// confirms holds what the earlier passes of this series saw. An input may change
	// between the decision to confirm and the read, which starts a new series.
	confirms []view
	// inconsistentList means that one query gave two answers, of which only the first is kept.
	inconsistentList bool
	// staleRead means that a write showed the pass to have read an outdated version.
	staleRead bool

	// writes are the requests that the pass sent. They are dropped when it ends.
	writes []Write
	// Pace says what the loop limiter knows about this pass.
	Pace Pace
}

// Last reports whether this is the final confirming pass, and has met no new
// input so far. If such a pass writes, the output is unstable.
func (r *Run) Last() bool { return len(r.confirms) == MaxConfirmations }

// A pendingWrite is a write of ours that a cache has yet to show.
type pendingWrite struct {
	version Version
	// replaced means that version is the one that must go, since a delete
	// returns no resourceVersion to wait for.
	replaced bool
}

func (e pendingWrite) observed(at ref) bool {
	cached := at.source.Version(at.key)
	if e.replaced {
		return cached.UID != e.version.UID || !AtLeast(e.version.ResourceVersion, cached.ResourceVersion)
	}
	return AtLeast(cached.ResourceVersion, e.version.ResourceVersion) ||
		at.source.Reached(at.key, e.version.ResourceVersion)
}

// Get records that the pass depends on one object, present or not. If it is
// read again, the first version counts.
func (r *Run) Get(source Source, key Key, read func() Version) {
	at := ref{source, key}
	if _, ok := r.objects[at]; ok {
		read()
		return
	}
	if !r.record.last.read(at) {
		r.tracker.mu.Lock()
		r.tracker.objects.add(at, r.record)
		r.tracker.mu.Unlock()
	}
	r.objects[at] = read()
	r.restartIf(func(earlier view) bool {
		was, ok := earlier.objects[at]
		return ok && !was.Same(r.objects[at])
	})
}

// read reports whether r, which may be nil, depends on an object.
func (r *Run) read(at ref) (ok bool) {
	if r != nil {
		_, ok = r.objects[at]
	}
	return ok
}

// List records that the pass depends on the answer to a query.
func (r *Run) List(source Source, q Query, read func() map[Key]Version) {
	at := queryKeyOf(source, q)
	if first, ok := r.lists[at]; ok {
		r.inconsistentList = !first.has(read()) || r.inconsistentList
		return
	}
	r.register(listAddress(source, q), q)
	members := read()
	if members == nil {
		members = map[Key]Version{}
	}
	r.lists[at] = list{q, members}
	r.restartIf(func(earlier view) bool {
		was, ok := earlier.lists[at]
		return ok && !was.has(members)
	})
}

// Follow records that the pass depends on a signal. Call it before reading
// what the signal stands for. Waking the pass is the caller's job.
func (r *Run) Follow(signal Signal) {
	if _, ok := r.signals[signal]; ok {
		return
	}
	r.signals[signal] = signal.Revision()
	r.restartIf(func(earlier view) bool {
		was, ok := earlier.signals[signal]
		return ok && was != r.signals[signal]
	})
}

func (r *Run) restartIf(differs func(earlier view) bool) {
	if slices.ContainsFunc(r.confirms, differs) {
		r.confirms = nil
	}
}

// Sent records a request that tried a write, whatever came of it.
func (r *Run) Sent(w Write) { r.writes = append(r.writes, w) }

// MarkStaleRead records that an input has changed since the pass read it, although the
// pass's own write hides that.
func (r *Run) MarkStaleRead() { r.staleRead = true }

// Changed records that the pass changed something, so it needs a confirming pass.
func (r *Run) Changed() { r.wrote = true }

// Wrote records the response to a write, which the source will come to hold.
// The write must have been locked on the version that the pass saw, or obj may
// include a change that the pass never acted on.
func (r *Run) Wrote(source Source, obj Object) {
	r.update(source, obj, true)
	r.Await(source, obj.Key, obj.Version)
}

// Await has the next pass wait until the source shows a write.
func (r *Run) Await(source Source, key Key, version Version) {
	r.await(ref{source, key}, pendingWrite{version: version})
}

func (r *Run) await(at ref, w pendingWrite) {
	if r.pending == nil {
		r.pending = map[ref]pendingWrite{}
	}
	r.pending[at] = w
}

// Removed records that a write took an object, last seen at version, out of the source.
func (r *Run) Removed(source Source, key Key, version Version) {
	r.update(source, Object{Key: key}, false)
	r.await(ref{source, key}, pendingWrite{version: version, replaced: true})
}

func (r *Run) update(source Source, obj Object, present bool) {
	r.include(source, obj, present)
	for _, earlier := range r.confirms {
		earlier.include(source, obj, present)
	}
}

func (r *Run) register(at address, q Query) {
	rt := &route{at: at, query: q, to: r.record.key}
	r.routes = append(r.routes, rt)
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	r.tracker.routes.add(rt)
}

// behind reports whether a cache still lacks one of the run's writes.
func (r *Run) behind() bool {
	maps.DeleteFunc(r.pending, func(at ref, e pendingWrite) bool { return e.observed(at) })
	return len(r.pending) > 0
}
