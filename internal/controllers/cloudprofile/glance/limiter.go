package glance

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A limiter limits how many queries run at once with the same credentials. Each
// query brings its own limit, which a semaphore could not express.
type limiter struct {
	mu     sync.Mutex
	queues map[Credentials][]*limiterEntry // running and waiting, in order of arrival
}

type limiterEntry struct {
	limit    int
	running  bool
	admitted chan struct{}
}

// acquire waits until fewer than limit queries run, and returns the function to
// call when done. A query that outlasts slotTimeout stops counting, so that
// regions that hang do not hold up the rest.
func (l *limiter) acquire(ctx context.Context, who Credentials, limit int, slotTimeout time.Duration) (func(), error) {
	e := &limiterEntry{limit: limit, admitted: make(chan struct{})}
	l.change(who, func(queue []*limiterEntry) []*limiterEntry { return append(queue, e) })
	release := func() {
		l.change(who, func(queue []*limiterEntry) []*limiterEntry {
			return slices.DeleteFunc(queue, func(other *limiterEntry) bool { return other == e })
		})
	}

	select {
	case <-e.admitted:
	case <-ctx.Done():
		release()
		return nil, ctx.Err()
	}
	timer := time.AfterFunc(slotTimeout, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}

// change edits a queue, and admits whoever may run now.
func (l *limiter) change(who Credentials, edit func([]*limiterEntry) []*limiterEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()

	queue := edit(l.queues[who])
	if len(queue) == 0 {
		delete(l.queues, who)
		return
	}
	if l.queues == nil {
		l.queues = map[Credentials][]*limiterEntry{}
	}
	l.queues[who] = queue

	running := 0
	for _, e := range queue {
		if e.running {
			running++
		}
	}
	for _, e := range queue {
		if !e.running && running < e.limit {
			e.running = true
			running++
			close(e.admitted)
		}
	}
}
