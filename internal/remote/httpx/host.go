package httpx

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// MaxPerHost is how many requests run at once on one host, and so how many connections it gets.
const MaxPerHost = 64

// slotsPerFree is how many slots a client of a contended host may hold for each that is left free. So a client whose
// requests hang cannot take the last ones.
const slotsPerFree = 8

// A host admits the requests to one host and port: [MaxPerHost] at once, at the pacer's pace, and its clients in turn.
type host struct {
	mu      sync.Mutex
	pacer   pacer
	start   slowStart
	timer   *time.Timer
	waiting []*slot // in order of arrival
	running int
	clients map[*Transport]*client // those with a request that waits or runs
	// contended is set once two clients have wanted the host at the same time.
	contended bool
	// events counts arrivals of clients and admissions, to order them.
	events uint64
}

type client struct {
	transport      *Transport
	slots, running int
	// served is the event with which the client went to the back of the line.
	served uint64
}

// A slot is one attempt's share of a host, from when it begins to wait.
type slot struct {
	client   *client
	attempt  int // from 1
	admitted chan struct{}
	sent     time.Time // zero while it waits
	probe    bool      // see [throttleState]
}

// acquire waits for a slot, which must be released.
func (h *host) acquire(ctx context.Context, transport *Transport, attempt int) (*slot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := h.enqueue(transport, attempt)
	select {
	case <-t.admitted:
		return t, nil
	case <-ctx.Done():
		h.release(t, nil)
		return nil, ctx.Err()
	}
}

func (h *host) enqueue(transport *Transport, attempt int) *slot {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.clients == nil {
		h.clients = map[*Transport]*client{}
	}
	c := h.clients[transport]
	if c == nil {
		h.events++
		c = &client{transport: transport, served: h.events}
		h.clients[transport] = c
		h.contended = h.contended || len(h.clients) > 1
	}
	c.slots++
	t := &slot{client: c, attempt: attempt, admitted: make(chan struct{})}
	h.waiting = append(h.waiting, t)
	h.admit()
	return t
}

// release frees a slot. resp is nil if there was no answer.
func (h *host) release(t *slot, resp *http.Response) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.sent.IsZero() {
		h.waiting = slices.DeleteFunc(h.waiting, func(other *slot) bool { return other == t })
	} else {
		h.running--
		h.start.answered(t, resp, len(h.waiting) > 0, h.running, time.Now())
		t.client.running--
	}
	t.client.slots--
	if t.client.slots == 0 {
		delete(h.clients, t.client.transport)
	}
	if resp != nil {
		h.throttleStateOf(t.client.transport).answered(&h.pacer, t, resp, time.Now())
	}
	h.admit()
}

func (h *host) throttleStateOf(transport *Transport) *throttleState {
	s, _ := transport.throttleStates.LoadOrStore(h, new(throttleState))
	return s.(*throttleState)
}

// admit starts the attempts that may run now. It needs the lock.
func (h *host) admit() {
	for len(h.waiting) > 0 {
		now := time.Now()
		if wait := max(h.pacer.next.Sub(now), h.start.wait(h.running, now)); wait > 0 {
			h.admitAfter(wait)
			return
		}
		if h.running >= h.start.maxRunning() {
			return
		}
		t := slices.MinFunc(h.waiting, func(a, b *slot) int {
			return cmp.Or(cmp.Compare(a.client.running, b.client.running), cmp.Compare(a.client.served, b.client.served))
		})
		if h.contended && t.client.running >= slotsPerFree*(h.start.maxRunning()-h.running) {
			return
		}
		h.waiting = slices.DeleteFunc(h.waiting, func(other *slot) bool { return other == t })
		h.running++
		h.events++
		t.client.running++
		t.client.served, t.sent = h.events, now
		h.pacer.sent(now)
		h.throttleStateOf(t.client.transport).sent(t)
		h.start.sent(h.running, now)
		close(t.admitted)
	}
}

func (h *host) admitAfter(wait time.Duration) {
	if h.timer != nil {
		h.timer.Reset(wait)
		return
	}
	h.timer = time.AfterFunc(wait, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.admit()
	})
}
