// Package poll keeps outside services out of a reconcile. A [Poller] fetches in
// the background, once for each distinct query however many objects ask, and
// wakes its readers only when the answer changes.
//
// Unknown is never empty: before the first success there is an error and no
// value, and a failure never replaces the last good value.
package poll

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/settle/settle/internal/feed"
)

// ErrPending means that the first fetch of a query has not ended. The reader is
// woken when it does.
var ErrPending = errors.New("waiting for the first answer")

// An Error is a failed fetch. The poller retries by itself, so a reader need not.
type Error struct {
	Err error
	// stale is true if an earlier fetch succeeded, and [Poller.Get] returned its value.
	stale bool
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// HasValue reports whether the [Poller.Get] that returned err also returned a
// value, fresh or stale.
func HasValue(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return err == nil || ok && failed.stale
}

// A Reader is woken when an answer that it read changes. A *converge.Pass is
// one; in a plain reconciler, get one from [Readers], and elsewhere from [Await].
type Reader interface{ feed.Reader }

// An Option adjusts a [Poller].
type Option func(*options)

type options struct {
	name    string
	timeout time.Duration
}

// Named sets the source label of the poller's metrics.
func Named(name string) Option { return func(o *options) { o.name = name } }

// Timeout limits one fetch. The default is one minute.
func Timeout(d time.Duration) Option { return func(o *options) { o.timeout = d } }

// A Poller answers queries of type Q with values of type V. It needs no starting
// or stopping: a query is polled for as long as somebody reads it.
type Poller[Q comparable, V any] struct {
	options
	interval time.Duration
	fetch    func(context.Context, Q) (V, error)
	address  func(Q) string

	mu       sync.Mutex
	queries  map[Q]*query[V]
	revision uint64
}

// New returns a Poller that calls fetch about once an interval for each query,
// and sooner, with back-off, after a failure.
//
// A query must hold all that the answer depends on, credentials included. Values
// are compared with reflect.DeepEqual and errors by their text, so sort the
// former and keep times and request IDs out of the latter. An error with a method
// RetryAfter() time.Duration postpones the next fetch by that long, up to an hour.
func New[Q comparable, V any](
	interval time.Duration, fetch func(context.Context, Q) (V, error), opts ...Option,
) *Poller[Q, V] {
	if interval <= 0 {
		panic("poll: the interval must be positive")
	}
	p := &Poller[Q, V]{
		options:  options{name: "unnamed", timeout: time.Minute},
		interval: interval, fetch: fetch, queries: map[Q]*query[V]{},
	}
	for _, opt := range opts {
		opt(&p.options)
	}
	sourceMetrics.addSource(p.name)
	return p
}

// ByHost gives the poller's metrics a host label, and returns p. Call it before the first read.
// address returns a query's URL, or its host. Only the host and port are used, never a login.
func (p *Poller[Q, V]) ByHost(address func(Q) string) *Poller[Q, V] {
	p.address = address
	return p
}

func (p *Poller[Q, V]) host(q Q) string {
	if p.address == nil {
		return ""
	}
	return hostOf(p.address(q))
}

// Get returns the latest answer to q at once, and has r woken when it changes.
// The error is [ErrPending], an [*Error] or nil. The value is shared with other
// readers and must not be modified.
func (p *Poller[Q, V]) Get(r Reader, q Q) (V, error) {
	feed.Follow(r, answer[Q, V]{p, q})
	p.mu.Lock()
	defer p.mu.Unlock()
	if state := p.queries[q]; state != nil {
		return state.value, state.err
	}
	var none V
	return none, ErrPending
}

// GetConfirmed is [Poller.Get] for a reader that is about to do what cannot be undone, such as
// removing what the answer lacks. It gives a value only once two fetches in a row have returned
// it, and has the second made within seconds. Until then the error is [ErrPending], or an [*Error]
// if the answer keeps changing.
func (p *Poller[Q, V]) GetConfirmed(r Reader, q Q) (V, error) {
	feed.Follow(r, answer[Q, V]{p, q})
	p.mu.Lock()
	defer p.mu.Unlock()
	var none V
	switch state := p.queries[q]; {
	case state == nil:
		return none, ErrPending
	case state.err != nil || state.confirmed:
		return state.value, state.err
	default:
		return none, state.awaitConfirmation()
	}
}

// Invalidate discards the answer to q, because the caller knows it to be out of
// date, and fetches again. Until a fetch that began after this call has ended,
// Get returns [ErrPending].
func (p *Poller[Q, V]) Invalidate(q Q) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if state := p.queries[q]; state != nil {
		state.stop()
		p.start(q, state)
	}
}

// An answer is the feed of one query, which is polled while it has a subscriber.
type answer[Q comparable, V any] struct {
	poller *Poller[Q, V]
	query  Q
}

func (f answer[Q, V]) Revision() uint64 {
	f.poller.mu.Lock()
	defer f.poller.mu.Unlock()
	if state := f.poller.queries[f.query]; state != nil {
		return state.revision
	}
	return 0
}

func (f answer[Q, V]) Subscribe(wake func()) func() {
	p := f.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.queries[f.query]
	if state == nil {
		state = &query[V]{readers: map[*func()]struct{}{}, stats: sourceMetrics.addQuery(p.name, p.host(f.query))}
		p.queries[f.query] = state
		p.start(f.query, state)
	}
	state.readers[&wake] = struct{}{}
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(state.readers, &wake)
		if len(state.readers) == 0 {
			state.stop()
			sourceMetrics.dropQuery(state.stats)
			delete(p.queries, f.query)
		}
	})
}
