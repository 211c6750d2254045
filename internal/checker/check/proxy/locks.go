package proxy

import (
	"sync"
	"time"
)

// lockPatience ends the wait for a lock, since a webhook may write the object that it is asked about.
const lockPatience = 3 * time.Second

// objectLocks lets one write at a time through for each object. Responses then arrive in the order
// of the versions, and the previous response is the object as the next write found it.
type objectLocks struct {
	mu   sync.Mutex
	held map[string]*objectLock
}

type objectLock struct {
	turn  chan struct{}
	users int
}

func (l *objectLocks) lock(key string) (unlock func()) {
	l.mu.Lock()
	if l.held == nil {
		l.held = map[string]*objectLock{}
	}
	o := l.held[key]
	if o == nil {
		o = &objectLock{turn: make(chan struct{}, 1)}
		l.held[key] = o
	}
	o.users++
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		o.users--
		if o.users == 0 {
			delete(l.held, key)
		}
	}
	select {
	case o.turn <- struct{}{}:
		return func() { <-o.turn; leave() }
	case <-time.After(lockPatience):
		return leave
	}
}
