package watch

import (
	"context"
	"fmt"
	"strings"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/settle/settle/converge/internal/track"
)

// ready indexes a filled cache and opens it to readers.
func (w *Watch) ready(ctx context.Context, c cache.Cache) error {
	namespaced, err := apiutil.IsGVKNamespaced(w.Kind, w.cluster.GetRESTMapper())
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.clusterScoped = !namespaced
	err = w.addIndexes(ctx, c)
	if err == nil {
		w.setLocked(c, nil) // under the same lock, so that no subscriber joins unindexed
	}
	w.mu.Unlock()
	w.notifyState()
	return err
}

// addIndexes adds those of the subscribers' indexes that c lacks. The caller holds the lock.
func (w *Watch) addIndexes(ctx context.Context, c cache.Cache) error {
	for sub := range w.subscribers {
		for name, values := range sub.Indexes {
			// A cache may have it from another subscriber, even of a watch that has
			// ended. client-go has no error value for that.
			err := c.IndexField(ctx, w.cached(), name, values)
			if err != nil && !strings.Contains(err.Error(), "indexer conflict") {
				return fmt.Errorf("adding index %s: %w", name, err)
			}
		}
	}
	return nil
}

// setFailure records why there is no cache; nil means that it is opening again.
func (w *Watch) setFailure(err error) {
	w.mu.Lock()
	w.setLocked(nil, err)
	w.mu.Unlock()
	w.notifyState()
}

func (w *Watch) setLocked(c cache.Cache, err error) {
	wasOpening, opening := w.cache == nil && w.err == nil, c == nil && err == nil
	switch {
	case wasOpening && !opening:
		close(w.opened)
	case opening && !wasOpening:
		w.opened = make(chan struct{})
	}
	w.cache, w.err, w.contents = c, err, nil
	w.revision++
}

func (w *Watch) notifyState() {
	for _, sub := range w.copySubscribers() {
		sub.State()
	}
}

func (w *Watch) handler() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, initial bool) {
			if !initial {
				w.dispatch(obj.(client.Object))
			}
		},
		UpdateFunc: func(before, after any) {
			w.checkHistory(before.(client.Object), after.(client.Object))
			w.dispatch(before.(client.Object), after.(client.Object))
		},
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			if obj, ok := obj.(client.Object); ok {
				w.dispatch(obj)
			}
		},
	}
}

func (w *Watch) dispatch(states ...client.Object) {
	last := states[len(states)-1]
	key := client.ObjectKeyFromObject(last)
	w.mu.Lock()
	if len(states) == 1 || states[0].GetResourceVersion() != last.GetResourceVersion() {
		w.latest[w.streamOf(key)] = last.GetResourceVersion() // not the highest so far, which a restore may have undone
	}
	held := w.contents[key]
	if held != nil && (len(states) == 1 || held.GetUID() != last.GetUID() ||
		!track.AtLeast(held.GetResourceVersion(), last.GetResourceVersion())) {
		delete(w.contents, key)
	}
	w.mu.Unlock()
	if len(states) == 2 && VersionOf(states[0]).Same(VersionOf(last)) {
		return // a resync, or a change outside the projection: no pass could tell
	}
	for _, sub := range w.copySubscribers() {
		sub.Event(states...)
	}
}
