package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/objects"
)

// ErrSyncing means that the first list of a kind has neither ended nor failed.
var ErrSyncing = errors.New("the cache is still filling")

const syncTimeout = 30 * time.Second

// A Watch is the cache of one kind. The objects that it returns are shared and
// must not be modified.
type Watch struct {
	Spec
	cluster cluster.Cluster
	stop    context.CancelFunc
	// rereading is set while a wake-up of all readers is due.
	rereading atomic.Bool

	mu          sync.RWMutex
	subscribers map[*Subscriber]struct{}
	// While opening, cache and err are nil and opened is open. After that, one of them is set.
	cache         cache.Cache
	err           error
	opened        chan struct{}
	revision      uint64
	clusterScoped bool
	latest        map[string]string // resourceVersions, by stream
	contents      map[client.ObjectKey]client.Object
}

// Wait gives a watch that is opening some time to become ready or to fail.
func (w *Watch) Wait(ctx context.Context) {
	w.mu.RLock()
	opened, ready := w.opened, w.cache != nil
	w.mu.RUnlock()
	if ready {
		return
	}
	select {
	case <-opened:
	case <-time.After(syncTimeout):
	case <-ctx.Done():
	}
}

func (w *Watch) reader() (client.Reader, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.cache != nil {
		return w.cache, nil
	}
	err := w.err
	if err == nil {
		err = ErrSyncing
	}
	return nil, fmt.Errorf("watching %s: %w", w.Kind.Kind, err)
}

// Revision changes whenever the watch becomes ready, fails or starts over.
func (w *Watch) Revision() uint64 {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.revision
}

// ClusterScoped reports whether the kind is known to have no namespaces.
func (w *Watch) ClusterScoped() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.clusterScoped
}

// Reached reports whether the stream that carries key has shown an event at or after resourceVersion.
func (w *Watch) Reached(key client.ObjectKey, resourceVersion string) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return track.AtLeast(w.latest[w.streamOf(key)], resourceVersion)
}

// Get returns the cached object, or nil.
func (w *Watch) Get(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	reader, err := w.reader()
	if err != nil {
		return nil, err
	}
	obj := w.cached()
	if err := reader.Get(ctx, key, obj, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// List returns the cached objects that match q, in no order.
func (w *Watch) List(ctx context.Context, q track.Query) ([]client.Object, error) {
	reader, err := w.reader()
	if err != nil {
		return nil, err
	}
	list, err := objects.ListOf(w.cluster.GetScheme(), w.cached(), w.Kind)
	if err != nil {
		return nil, err
	}
	opts := []client.ListOption{
		client.UnsafeDisableDeepCopy, &client.ListOptions{Namespace: q.Namespace, LabelSelector: q.Selector},
	}
	if q.Index != "" {
		opts = append(opts, client.MatchingFields{q.Index: q.Value})
	}
	if err := reader.List(ctx, list, opts...); err != nil {
		return nil, err
	}
	items := make([]client.Object, 0, meta.LenList(list))
	err = meta.EachListItem(list, func(item runtime.Object) error {
		items = append(items, item.(client.Object))
		return nil
	})
	return items, err
}

// Content returns all of an object whose metadata came from an OnDemand watch,
// or nil if it has gone since. It costs one request for each version.
func (w *Watch) Content(ctx context.Context, metadata client.Object) (client.Object, error) {
	key := client.ObjectKeyFromObject(metadata)
	w.mu.RLock()
	obj := w.contents[key]
	w.mu.RUnlock()
	if obj != nil && track.AtLeast(obj.GetResourceVersion(), metadata.GetResourceVersion()) {
		return obj, nil
	}
	obj = objects.Like(w.Like)
	if err := w.cluster.GetAPIReader().Get(ctx, key, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.contents == nil {
		w.contents = map[client.ObjectKey]client.Object{}
	}
	w.contents[key] = obj
	return obj, nil
}
