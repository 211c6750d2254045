package audit

import (
	"cmp"
	"container/heap"
	"slices"
	"sort"
	"time"
)

// cursor is a place in a sequence of events that is more or less in order of time.
type cursor struct {
	// at is the time of head. Before the first call of next it is a time that the sequence starts no earlier than.
	at   int64
	head *event
	// next returns nil at the end.
	next func() (*event, error)
}

type cursors []*cursor

func (c cursors) Len() int           { return len(c) }
func (c cursors) Less(i, j int) bool { return c[i].at < c[j].at }
func (c cursors) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *cursors) Push(x any)        { *c = append(*c, x.(*cursor)) }
func (c *cursors) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}

// merge interleaves sequences by time. It does not touch one before its time has come.
func merge(all cursors, emit func(*event) error) (err error) {
	heap.Init(&all)
	for len(all) > 0 {
		c := all[0]
		if c.head != nil {
			if err := emit(c.head); err != nil {
				return err
			}
		}
		c.head, err = c.next()
		if err != nil {
			return err
		}
		if c.head == nil {
			heap.Pop(&all)
			continue
		}
		c.at = c.head.Time
		heap.Fix(&all, 0)
	}
	return nil
}

func byTime(a, b *event) int { return cmp.Compare(a.Time, b.Time) }

// windowBytes is how much of a log is held back to put it in order.
const windowBytes = 8 << 20

// window puts events in order. Those that come too late for that are set aside.
type window struct {
	emit  func(*event) error
	late  *spill
	limit int

	events []*event
	bytes  int
	// passed is the time of the latest event that has left.
	passed int64
	// behind counts the events that were well before an earlier one, until the first has left.
	behind int
	// unordered is set for a log that starts in no order or newest first. All of it is set aside.
	unordered bool
}

func (w *window) add(e *event) error {
	if w.unordered || e.Time < w.passed {
		return w.late.add(e)
	}
	if n := len(w.events); n == 0 || w.events[n-1].Time <= e.Time {
		w.events = append(w.events, e)
	} else {
		if w.passed == 0 && w.events[n-1].Time-e.Time > int64(time.Second) {
			w.behind++
		}
		place := sort.Search(n, func(i int) bool { return w.events[i].Time > e.Time })
		w.events = slices.Insert(w.events, place, e)
	}
	w.bytes += e.weight()
	if w.bytes > w.limit && w.passed == 0 && 2*w.behind > len(w.events) {
		w.unordered, w.emit = true, w.late.add
		return w.drain(0)
	}
	return w.drain(w.limit)
}

// find returns the event with a time and an ID, if it is still held back.
func (w *window) find(at int64, id uint64) *event {
	first := sort.Search(len(w.events), func(i int) bool { return w.events[i].Time >= at })
	for _, e := range w.events[first:] {
		if e.Time != at {
			break
		}
		if e.ID == id {
			return e
		}
	}
	return nil
}

// supplement gives a request that is still held back what only a second server has logged of it.
func (w *window) supplement(at int64, second *event) {
	e := w.find(at, second.ID)
	if e == nil {
		return
	}
	e.Name = cmp.Or(e.Name, second.Name)
	if e.Request == nil && e.Response == nil {
		e.Request, e.Response = second.Request, second.Response
		w.bytes += len(e.Request) + len(e.Response)
	}
}

func (w *window) drain(to int) error {
	for w.bytes > to {
		e := w.events[0]
		w.events[0], w.events = nil, w.events[1:]
		w.bytes, w.passed = w.bytes-e.weight(), e.Time
		if err := w.emit(e); err != nil {
			return err
		}
	}
	return nil
}
