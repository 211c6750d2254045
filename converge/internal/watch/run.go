package watch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/kube/errtext"
)

const (
	minRetry = 100 * time.Millisecond
	maxRetry = 30 * time.Second
	// probeAfter is how long the cluster's cache may take before we ask why.
	probeAfter = 3 * time.Second
)

var crds = Spec{
	Kind:     schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
	Like:     &metav1.PartialObjectMetadata{},
	OnDemand: true,
}

// run keeps the watch open until ctx ends. A missing kind is tried again when any
// CRD changes, and, in case we may not watch those, with back-off.
func (w *Watch) run(ctx context.Context) {
	crdChanged := make(chan struct{}, 1)
	var leaveCRDs context.CancelFunc
	onReady := func() {
		if leaveCRDs != nil {
			leaveCRDs()
			leaveCRDs = nil
		}
	}
	for delay, again := minRetry, false; ; delay, again = min(2*delay, maxRetry), true {
		began := time.Now()
		err := w.fail(ctx, w.runCache(ctx, again, onReady))
		if meta.IsNoMatchError(err) && leaveCRDs == nil && w.Kind != crds.Kind {
			leaveCRDs = w.followCRDs(ctx, func() { trySend(crdChanged, struct{}{}) })
		}
		if time.Since(began) > maxRetry {
			delay = minRetry
		}
		select {
		case <-time.After(delay):
		case <-crdChanged:
			delay = minRetry / 2 // discovery trails the CRD a little
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watch) followCRDs(ctx context.Context, changed func()) context.CancelFunc {
	ctx, leave := context.WithCancel(ctx)
	Join(ctx, w.cluster, crds, &Subscriber{Event: func(...client.Object) { changed() }, State: changed})
	return leave
}

// runCache fills a cache and passes on its events. It returns why it could not, or
// nil once the server stops serving the kind to us: the cache would then go stale
// in silence, so the watch starts over.
func (w *Watch) runCache(ctx context.Context, again bool, onReady func()) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	if again && !w.Whole() {
		// An informer that may list but not watch would become ready, and fail, for ever.
		if err := w.tryWatching(ctx); err != nil {
			return err
		}
	}
	c, failures, err := w.newCache(ctx)
	if err != nil {
		return err
	}
	informer, err := c.GetInformer(ctx, w.cached(), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	// Not c.WaitForCacheSync: in the cluster's cache, that waits for other kinds too.
	if err := w.awaitSync(ctx, informer, failures); err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(w.handler())
	if err != nil {
		return err
	}
	defer informer.RemoveEventHandler(registration) //nolint:errcheck // fails only for a foreign handle
	if err := w.ready(ctx, c); err != nil {
		return err
	}
	onReady()
	for {
		select {
		case err := <-failures:
			if isServerError(err) {
				w.setFailure(nil)
				return nil
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// isServerError tells an answer of the server from the network's errors, which say
// nothing about the kind, and from those that are routine for a watch.
func isServerError(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) && !apierrors.IsTooManyRequests(err)
}

// newCache returns the running cache to use. Only a private one reports its failures.
func (w *Watch) newCache(ctx context.Context) (cache.Cache, <-chan error, error) {
	if w.Whole() {
		return w.cluster.GetCache(), nil, nil
	}
	failures := make(chan error, 1)
	opts := cache.Options{
		HTTPClient: w.cluster.GetHTTPClient(), Scheme: w.cluster.GetScheme(), Mapper: w.cluster.GetRESTMapper(),
		// An informer that resyncs can hide a relisted object whose version is the same.
		SyncPeriod:           new(time.Duration(0)),
		DefaultLabelSelector: w.Selector, DefaultTransform: w.transform,
		DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) { trySend(failures, err) },
	}
	if w.Project != nil {
		opts.NewInformer = w.newPagedInformer
	}
	if w.Namespaces != nil {
		opts.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range w.Namespaces {
			opts.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	c, err := cache.New(w.cluster.GetConfig(), opts)
	if err != nil {
		return nil, nil, err
	}
	go func() {
		if err := c.Start(ctx); err != nil {
			trySend(failures, err)
		}
	}()
	return c, failures, nil
}

func (w *Watch) awaitSync(ctx context.Context, informer cache.Informer, failures <-chan error) error {
	check := time.NewTicker(10 * time.Millisecond)
	defer check.Stop()
	probe := time.After(probeAfter)
	for !informer.HasSynced() {
		select {
		case <-check.C:
		case err := <-failures:
			return err
		case <-probe:
			if w.Whole() {
				_ = w.fail(ctx, w.tryListing(ctx)) // the informer goes on trying
			}
			check.Reset(minRetry)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func trySend[T any](ch chan<- T, v T) {
	select {
	case ch <- v:
	default:
	}
}

// fail tells readers of err, if there is one, and returns it in the form that they get.
func (w *Watch) fail(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return nil
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		// One text for a kind that never existed and one that went away. Readers
		// must not take the latter for a missing object.
		err = &meta.NoKindMatchError{GroupKind: w.Kind.GroupKind(), SearchedVersions: []string{w.Kind.Version}}
	} else if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		err = status
	}
	w.mu.RLock()
	known := w.err != nil && (errtext.Stable(w.err) == errtext.Stable(err) ||
		apierrors.IsForbidden(w.err) && apierrors.IsForbidden(err)) // to list, and then to watch
	w.mu.RUnlock()
	if !known {
		log.FromContext(ctx).Info("Cannot watch a kind yet", "kind", w.Kind.GroupKind().String(), "reason", err.Error())
		w.setFailure(err)
	}
	return err
}
