package poll

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/settle/settle/internal/kube/errtext"
)

const (
	minBackoff    = time.Second
	maxRetryAfter = time.Hour
	// maxDisagreements is how many second looks in a row may differ before that counts as a failure.
	maxDisagreements = 3
)

var errUnsteady = errors.New("the answer changes from one request to the next")

// query is the state of one query. The poller's lock guards it.
type query[V any] struct {
	value    V
	err      error
	revision uint64
	readers  map[*func()]struct{}
	stop     context.CancelFunc
	stats    *queryStats

	// confirmed is set if the last two successes were equal, and awaited while a reader waits for that.
	confirmed, awaited bool
	disagreements      int
	// confirmAfter gives the loop the pause before a second look.
	confirmAfter chan time.Duration
}

// awaitConfirmation asks for a second look, and returns what to tell the reader meanwhile.
func (s *query[V]) awaitConfirmation() error {
	if !s.awaited {
		s.awaited = true
		select {
		case s.confirmAfter <- backoff(s.disagreements + 1):
		default:
		}
	}
	if s.disagreements >= maxDisagreements {
		return &Error{Err: errUnsteady}
	}
	return ErrPending
}

// start begins polling q with no answer. The caller holds the lock.
func (p *Poller[Q, V]) start(q Q, state *query[V]) {
	ctx, stop := context.WithCancel(context.Background())
	confirmAfter := make(chan time.Duration, 1)
	*state = query[V]{
		err: ErrPending, revision: state.revision, readers: state.readers, stats: state.stats, stop: stop,
		confirmAfter: confirmAfter,
	}
	go p.loop(ctx, q, state, confirmAfter)
}

func (p *Poller[Q, V]) loop(ctx context.Context, q Q, state *query[V], confirmAfter <-chan time.Duration) {
	failures := 0
	for ctx.Err() == nil {
		value, err := p.fetchOnce(ctx, q)
		for _, wake := range p.store(ctx, state, value, err) {
			wake()
		}
		failures++
		if err == nil {
			failures = 0
		}
		pause(ctx, delay(p.interval, failures, err), confirmAfter)
	}
}

// pause waits for d, or for less if confirmAfter says so.
func pause(ctx context.Context, d time.Duration, confirmAfter <-chan time.Duration) {
	due := time.After(d)
	var sooner <-chan time.Time
	for {
		select {
		case d := <-confirmAfter:
			sooner = time.After(d)
			continue
		case <-sooner:
		case <-due:
		case <-ctx.Done():
		}
		return
	}
}

func (p *Poller[Q, V]) fetchOnce(ctx context.Context, q Q) (value V, err error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	defer func() {
		// One source's strange answer must not take down the other objects.
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return p.fetch(ctx, q)
}

// store keeps the result of a fetch, and returns whom to wake.
func (p *Poller[Q, V]) store(ctx context.Context, state *query[V], value V, err error) []func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	select {
	case <-state.confirmAfter: // this fetch was the second look
	default:
	}
	awaited := state.awaited
	state.awaited = false
	sourceMetrics.countFetch(state.stats, err)
	if err == nil {
		state.confirmed = HasValue(state.err) && reflect.DeepEqual(state.value, value)
		state.disagreements++
		if state.confirmed || !awaited {
			state.disagreements = 0
		}
		if state.err == nil && state.confirmed && !awaited {
			return nil
		}
		state.value, state.err = value, nil
	} else {
		if failed, ok := errors.AsType[*Error](state.err); ok && errtext.Stable(failed) == errtext.Stable(err) {
			return nil
		}
		state.err = &Error{Err: err, stale: HasValue(state.err)}
	}
	p.revision++
	state.revision = p.revision
	wakes := make([]func(), 0, len(state.readers))
	for wake := range state.readers {
		wakes = append(wakes, *wake)
	}
	return wakes
}

type retryAfterError interface {
	error
	RetryAfter() time.Duration
}

func backoff(failures int) time.Duration { return minBackoff << min(failures-1, 20) }

// delay returns the pause after a fetch. Jitter only lengthens it, so the
// interval is a bound on the load and Retry-After is kept.
func delay(interval time.Duration, failures int, err error) time.Duration {
	d := interval
	if failures > 0 {
		d = min(d, backoff(failures))
	}
	if asked, ok := errors.AsType[retryAfterError](err); ok {
		d = max(d, min(asked.RetryAfter(), maxRetryAfter))
	}
	return d + rand.N(d/10+1)
}
