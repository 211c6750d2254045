package lookup

import (
	"context"
	"errors"
	"sync"
)

// A discovery has up to [parallel] sockets open, so these limit the open files of the process.
const (
	maxRunning          = 10
	maxRunningPerTenant = 4
)

var errNotStarted = errors.New("too many other discoveries are running, so this one has yet to begin")

// A Limiter lets a few discoveries run at a time, and keeps some of the room from any one tenant.
type Limiter struct {
	running chan struct{}

	mu      sync.Mutex
	tenants map[string]*tenantQueue
}

type tenantQueue struct {
	running chan struct{}
	// members counts the discoveries that run or wait.
	members int
}

// NewLimiter returns a limiter for all the discoveries of a process.
func NewLimiter() *Limiter {
	return &Limiter{running: make(chan struct{}, maxRunning), tenants: map[string]*tenantQueue{}}
}

// Discover is [Resolver.Discover], once it is the tenant's turn.
func (l *Limiter) Discover(ctx context.Context, resolver Resolver, tenant, domain string) (Result, error) {
	queue := l.join(tenant)
	defer l.leave(tenant)
	for _, running := range []chan struct{}{queue.running, l.running} {
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
		case <-ctx.Done():
			return Result{}, errNotStarted
		}
	}
	return resolver.Discover(ctx, domain)
}

func (l *Limiter) join(tenant string) *tenantQueue {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tenants[tenant] == nil {
		l.tenants[tenant] = &tenantQueue{running: make(chan struct{}, maxRunningPerTenant)}
	}
	l.tenants[tenant].members++
	return l.tenants[tenant]
}

func (l *Limiter) leave(tenant string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tenants[tenant].members--
	if l.tenants[tenant].members == 0 {
		delete(l.tenants, tenant)
	}
}
