package live

import (
	"context"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/top"
)

type kindKey struct {
	resource schema.GroupResource
	// name is set if only one object is watched.
	name string
}

type state int

const (
	starting state = iota
	watching
	refused
	failing
)

// kind is the watch of one resource's metadata.
type kind struct {
	resource
	name string
	stop context.CancelFunc
	// tried is closed once the state is no longer starting.
	tried chan struct{}

	// The watcher's mutex guards these.
	namespace string
	state     state
	err       error
}

func (k *kind) String() string {
	return strings.TrimSuffix(k.gvr.GroupResource().String()+"/"+k.name, "/")
}

func (w *Watcher) watchKind(ctx context.Context, k *kind) {
	tried := sync.OnceFunc(func() { close(k.tried) })
	defer tried()
	s := stream{client: w.metadata.Resource(k.gvr).Namespace(k.namespace), labels: w.opts.Selector, fields: byName(k.name)}
	s.event = func(t watch.EventType, object *metav1.PartialObjectMetadata, from string) {
		w.changed(ctx, k, t, object, from)
	}
	s.skipped = func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.gaps++
	}
	s.outcome = func(err error) {
		defer tried()
		w.mu.Lock()
		defer w.mu.Unlock()
		k.err = err
		switch {
		case err == nil:
			k.state = watching
		case apierrors.IsForbidden(err) && !s.worked:
			k.state = refused
		default:
			k.state = failing
		}
	}
	if k.Namespaced && k.namespace == "" && w.opts.Fallback != "" {
		s.refused = func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			k.namespace = w.opts.Fallback
			s.client, s.refused = w.metadata.Resource(k.gvr).Namespace(k.namespace), nil
		}
	}
	s.run(ctx)
}

// changed takes in a change of which only the metadata is known.
func (w *Watcher) changed(
	ctx context.Context, k *kind, t watch.EventType, object *metav1.PartialObjectMetadata, from string,
) {
	x := k.exchange(object)
	_, election := object.Annotations[diagnose.LeaderAnnotation]
	if election || diagnose.Routine(k.gvr.GroupResource()) {
		w.session.Count(x, diagnose.Written, true)
		return
	}
	key := top.Key{Resource: k.gvr.GroupResource(), Namespace: object.Namespace, Name: object.Name}
	if w.isFollowed(key) {
		return
	}
	if t == watch.Modified {
		x.Writer = latestManager(object)
		w.session.Count(x, diagnose.Written, false)
		w.consider(ctx, k, key, from, x.Time)
		return
	}
	// Metadata is enough to tell an object that is made again, or children that multiply.
	x.Verb = w.verb(t)
	x.Stored, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(object) // metadata always converts
	x.Stored["apiVersion"], x.Stored["kind"] = k.gvr.GroupVersion().String(), k.Kind
	w.session.Observe(x)
}

func (k *kind) exchange(object metav1.Object) diagnose.Exchange {
	return diagnose.Exchange{
		Time: time.Now(), Verb: diagnose.Seen, Resource: k.gvr, Kind: k.Kind,
		Namespace: object.GetNamespace(), Name: object.GetName(),
	}
}

func (w *Watcher) verb(t watch.EventType) diagnose.Verb {
	switch {
	case t == watch.Deleted:
		return diagnose.Delete
	case t == watch.Added && w.opts.Selector == "": // with a selector, an old object may just have come to match
		return diagnose.Create
	}
	return diagnose.Seen
}

// latestManager is the best guess at a writer when the changed fields are unknown.
func latestManager(object metav1.Object) string {
	manager, latest := "unknown", time.Time{}
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && !entry.Time.Time.Before(latest) {
			manager, latest = entry.Manager, entry.Time.Time
		}
	}
	return manager
}
