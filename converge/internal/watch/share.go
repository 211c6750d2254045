package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// A Subscriber is notified by a watch. Its functions must not block.
type Subscriber struct {
	// Event gets the states of an object before and after a change; one of them
	// for a create or a delete. It is not called for the initial list.
	Event func(states ...client.Object)
	// State is called when the watch becomes ready, fails, or starts over.
	State func()
	// Indexes are added to the cache. Subscribers that use one name must mean one index.
	Indexes map[string]client.IndexerFunc
}

// shared lets controllers that want the same objects hold them once.
var shared = struct {
	sync.Mutex
	watches map[identity]*Watch
}{watches: map[identity]*Watch{}}

type identity struct {
	cluster cluster.Cluster
	spec    string
	// projected keeps projections apart, as functions cannot be compared.
	projected *Subscriber
}

// Join subscribes to the watch for spec until ctx ends, and starts it if need be.
func Join(ctx context.Context, cl cluster.Cluster, spec Spec, sub *Subscriber) *Watch {
	id := identity{cluster: cl, spec: fmt.Sprintf("%v %T %v %q %t %t",
		spec.Kind, spec.Like, spec.Selector, spec.Namespaces, spec.OnDemand, spec.Whole())}
	if spec.Project != nil {
		id.projected = sub
	}
	shared.Lock()
	defer shared.Unlock()
	w := shared.watches[id]
	if w == nil {
		w = &Watch{
			Spec: spec, cluster: cl, opened: make(chan struct{}),
			subscribers: map[*Subscriber]struct{}{}, latest: map[string]string{},
		}
		var runCtx context.Context
		runCtx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
		shared.watches[id] = w
		go w.run(runCtx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers[sub] = struct{}{}
	if w.cache != nil {
		if err := w.addIndexes(ctx, w.cache); err != nil {
			w.cache, w.err = nil, err
		}
	}
	context.AfterFunc(ctx, func() {
		shared.Lock()
		defer shared.Unlock()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.subscribers, sub)
		if len(w.subscribers) == 0 {
			w.stop()
			delete(shared.watches, id)
		}
	})
	return w
}

func (w *Watch) copySubscribers() []*Subscriber {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Collect(maps.Keys(w.subscribers))
}
