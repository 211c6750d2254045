// Package fence keeps a manager from acting on stale state. Once its Lease may
// have expired, or a cluster has gone back in time, its fence closes for good: no
// write starts, and the manager stops.
//
// The fence sits in the HTTP client of each cluster, so it holds for the engine's
// writes, for Events, and for whatever else uses that client.
package fence

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge/internal/inspect"
)

// A Fence belongs to one manager. It is safe for concurrent use.
type Fence struct {
	// closed ends when the fence closes, with the reason as its cause.
	closed context.Context
	close  context.CancelCauseFunc

	home  *http.Client
	lease *lease // nil if there is no election

	clusters sync.Map // *http.Client to the cluster.Cluster that stands for its own
}

func newFence(home *http.Client) *Fence {
	f := &Fence{home: home}
	f.closed, f.close = context.WithCancelCause(context.Background())
	return f
}

// fences holds, by its HTTP client, the fence of each cluster that has one.
var fences sync.Map

// For returns a manager's fence, and sets it up if need be. It also covers the
// manager's own cluster and the given ones.
func For(mgr manager.Manager, clusters ...cluster.Cluster) (*Fence, error) {
	var f *Fence
	var isNew bool
	err := inspect.Election(mgr, func(lock *resourcelock.Interface, started bool) error {
		f = Of(mgr)
		if f == nil || f.home != mgr.GetHTTPClient() { // a manager can be another's second cluster
			if started && *lock != nil {
				return errors.New("a manager that stands for election must get its first controller before it starts")
			}
			f, isNew = newFence(mgr.GetHTTPClient()), true
			if *lock != nil {
				f.lease = &lease{Interface: *lock, fence: f}
				*lock = f.lease
			}
			fences.Store(mgr.GetHTTPClient(), f)
		}
		if !started { // or the HTTP clients would be in use
			for _, c := range append([]cluster.Cluster{mgr}, clusters...) {
				f.coverInPlace(c)
			}
		}
		return nil
	})
	if err == nil && isNew {
		err = mgr.Add(stopper{f})
	}
	return f, err
}

// Of returns the fence that covers a cluster, or nil.
func Of(c cluster.Cluster) *Fence {
	f, _ := fences.Load(c.GetHTTPClient())
	found, _ := f.(*Fence)
	return found
}

// Close closes the fence. The first reason is the one that counts.
func (f *Fence) Close(reason error) { f.close(reason) }

// Check returns nil if a write may start now, and otherwise why the fence is closed.
func (f *Fence) Check() error {
	if f.lease != nil {
		_ = f.lease.check() // in a process that was stopped, a write can wake before the Lease's timer
	}
	return context.Cause(f.closed)
}

type contextKey struct{}

// Into returns a context from which [From] gets the fence.
func (f *Fence) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, f)
}

// From returns the fence that [Fence.Into] has put into ctx, or nil.
func From(ctx context.Context) *Fence {
	f, _ := ctx.Value(contextKey{}).(*Fence)
	return f
}

// stopper ends the manager when the fence closes.
type stopper struct{ *Fence }

func (stopper) NeedLeaderElection() bool { return false }

func (s stopper) Start(ctx context.Context) error {
	defer fences.Range(func(client, f any) bool {
		if f == s.Fence {
			fences.Delete(client)
		}
		return true
	})
	select {
	case <-ctx.Done():
		return nil
	case <-s.closed.Done():
		return context.Cause(s.closed)
	}
}
