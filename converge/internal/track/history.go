package track

import (
	"slices"
	"time"
)

// A Write is a request that tried to change an object.
type Write struct {
	// Source and Key name the object. They are zero if the request failed or changed nothing.
	Source Source
	Key    Key
	// Also is another cache that holds the object, if there is one.
	Also             Source
	Created, Deleted bool
	// Child is set for an object that the pass applied.
	Child bool
	// CreatedAt is when a deleted object had been created.
	CreatedAt time.Time
	// Undone means that somebody had changed what our last write to the object set.
	Undone bool
	// Circular means that it is one of a long chain of edits by passes, each caused by the last.
	Circular bool
}

func (w Write) isTo(at ref) bool {
	return at.source != nil && w.Key == at.key && (w.Source == at.source || w.Also == at.source)
}

const (
	// writeBudget leaves room, within 60 writes a minute, for conflicts and for reporting the loop.
	writeBudget = 42
	// maxUndone is more than the repairs of two children, which package apply limits itself.
	maxUndone = 12
	// A slow loop never uses up the budget, so more than slowWrites in slowWindow are probed too.
	slowWindow = 30 * time.Second
	slowWrites = 3
	// maxWritten bounds the objects that a streak remembers.
	maxWritten = 4096
)

// history is what the passes of a streak wrote. A pass that reaches an object for the first
// time is progress, of which there is only so much to make. Any other that writes is a round.
type history struct {
	began   time.Time
	written map[ref]writeState
	objects int // how many are written; written has an entry for each cache
	// churned are the kinds of which we deleted an object that is younger than the streak.
	churned map[Source]bool
	// created are the objects that the last pass made, and createdBefore those of the last before it that made any.
	created, createdBefore []ref

	// rounds are those of the last minute, since the work last proved real.
	since  time.Time
	rounds []round
	// passWrites is the count of the last writing pass, unless a conflict cut that short.
	passWrites int
	circular   bool
	// See [streak.countFeedback].
	feedbackPasses, feedbackWrites int
}

type writeState struct {
	created, child, undone bool
	// repairs counts the passes that found the last write undone.
	repairs int
}

// contested reports whether somebody keeps undoing our writes. Once may be a person's doing.
func (w writeState) contested() bool { return w.undone && w.repairs > 1 }

type round struct {
	at             time.Time
	writes, undone int
}

func newHistory(began time.Time) history {
	return history{began: began, since: began, written: map[ref]writeState{}, churned: map[Source]bool{}}
}

// add records a pass, and reports whether it was progress.
func (h *history) add(writes []Write, now time.Time) (progress bool) {
	if len(writes) == 0 {
		return h.addQuietPass()
	}
	if len(h.written) > maxWritten {
		clear(h.written)
	}
	if len(h.created) > 0 {
		h.createdBefore, h.created = h.created, nil
	}
	this := round{at: now, writes: len(writes)}
	for _, w := range writes {
		progress = h.addWrite(w) || progress
	}
	for _, w := range writes {
		if w.Undone || w.Circular {
			this.undone++
			h.circular = h.circular || w.Circular
			h.addRepair(w)
		}
	}
	if len(writes) > h.passWrites || !slices.ContainsFunc(writes, func(w Write) bool { return w.Source == nil }) {
		h.passWrites = len(writes)
	}
	h.rounds = append(slices.DeleteFunc(h.rounds, func(r round) bool { return now.Sub(r.at) > time.Minute }), this)
	return progress && this.undone == 0
}

func (h *history) addWrite(w Write) (progress bool) {
	if w.Source == nil {
		return false
	}
	at := ref{w.Source, w.Key}
	was, known := h.written[at]
	young := w.Deleted && !w.CreatedAt.Before(h.began.Truncate(time.Second))
	for _, source := range []Source{w.Source, w.Also} {
		if source != nil {
			h.written[ref{source, w.Key}] = writeState{
				created: was.created || w.Created && !known, child: w.Child, undone: w.Undone, repairs: was.repairs,
			}
			h.churned[source] = h.churned[source] || young
		}
	}
	if !known {
		h.objects++
	}
	if w.Created && !known {
		h.created = append(h.created, at)
	}
	return !known && !w.Created && !young
}

// addRepair comes after all of a pass's writes, since a later one, such as the status, would hide it.
func (h *history) addRepair(w Write) {
	at := ref{w.Source, w.Key}
	if w.Undone {
		state := h.written[at]
		state.repairs++
		h.written[at] = state
	}
	h.addWrite(w)
}

// addQuietPass records a pass that wrote nothing. New names never run out, so making an object is
// progress only if the controller then comes to rest, and what it made before is still there.
func (h *history) addQuietPass() (progress bool) {
	if len(h.created) == 0 {
		return false
	}
	progress = !slices.ContainsFunc(h.createdBefore, func(at ref) bool { return at.source.Version(at.key) == Version{} })
	h.createdBefore, h.created = h.created, nil
	return progress
}

// total is the writes of the last minute, with those of the two passes that began the streak.
func (h *history) total() int {
	total := 2 * h.passWrites
	for _, r := range h.rounds {
		total += r.writes
	}
	return total
}

// excessive reports whether the rounds must be probed now, to hold a loop within its budget.
func (h *history) excessive(now time.Time) bool {
	var recent, undone int
	for _, r := range h.rounds {
		undone += r.undone
		if now.Sub(r.at) <= slowWindow {
			recent += r.writes
		}
	}
	slow := now.Sub(h.since) >= slowWindow && recent > slowWrites && len(h.rounds) > 2
	return len(h.rounds) > 0 && h.total()+4*h.passWrites >= writeBudget || undone >= maxUndone || h.circular || slow
}

// causeOf names the cause of a change. Objects whose names a loop makes up count as one.
func (h *history) causeOf(c change) Cause {
	if c.source == nil {
		return Cause{Signal: c.signal}
	}
	cause := Cause{Source: c.source, Key: c.key, Writer: c.source.Writer(c.key)}
	if w, known := h.written[c.ref]; w.created && !w.undone || !known && h.churned[c.source] {
		cause.Key = Key{}
	}
	return cause
}
