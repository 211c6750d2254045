// Package live watches a cluster for `settle top`. It only reads, and reads little: for each kind one
// watch of metadata that starts now, with no listing of what exists, and a watch of the contents only
// for an object that keeps changing. A quiet object costs nothing, here or in the API server.
package live

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/checker/top"
)

// requestTimeout bounds every request but a watch.
const requestTimeout = 30 * time.Second

// Options say what to watch. The zero value means everything.
type Options struct {
	Namespace string
	// Fallback is the namespace in which to watch a kind that is refused for the whole cluster.
	Fallback string
	Selector string
	Targets  []top.Target
}

// Watcher feeds a session from a cluster.
type Watcher struct {
	opts      Options
	session   *top.Session
	discovery *discovery.DiscoveryClient
	metadata  metadata.Interface
	dynamic   dynamic.Interface

	stop    context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	kinds map[kindKey]*kind
	// undiscovered are the API groups that did not answer.
	undiscovered []string
	// gaps counts the times that a watch could not be resumed where it had ended.
	gaps     int
	changing candidates
	followed map[top.Key]*follower
}

// Start returns once every kind is watched or has failed. It fails if none can be watched.
func Start(ctx context.Context, cfg *rest.Config, session *top.Session, opts Options) (_ *Watcher, err error) {
	if _, err := labels.Parse(opts.Selector); err != nil {
		return nil, fmt.Errorf("the label selector %q is not valid: %w", opts.Selector, err)
	}
	w := &Watcher{opts: opts, session: session, kinds: map[kindKey]*kind{}, followed: map[top.Key]*follower{}}
	if err := w.connect(cfg); err != nil {
		return nil, err
	}
	ctx, w.stop = context.WithCancel(ctx)
	defer func() {
		if err != nil {
			w.Stop()
		}
	}()
	served, err := w.discover(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking %s for its kinds: %w", cfg.Host, err)
	}
	w.opts.Targets, err = w.resolve(ctx, served)
	if err != nil {
		return nil, err
	}
	session.Advance(time.Now())
	for _, k := range w.syncWatches(ctx, served) {
		<-k.tried
	}
	if err := errors.Join(ctx.Err(), w.requireWatch()); err != nil {
		return nil, err
	}
	w.running.Go(func() { w.rediscover(ctx) })
	return w, nil
}

func (w *Watcher) connect(cfg *rest.Config) error {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent, cfg.WarningHandler = "settle-top", rest.NoWarnings{}
	cfg.QPS, cfg.Burst, cfg.Timeout = 50, 100, 0
	client, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return err
	}
	var errs [3]error
	w.discovery, errs[0] = discovery.NewDiscoveryClientForConfigAndClient(cfg, client)
	w.metadata, errs[1] = metadata.NewForConfigAndClient(cfg, client)
	w.dynamic, errs[2] = dynamic.NewForConfigAndClient(cfg, client)
	return errors.Join(errs[:]...)
}

func (w *Watcher) requireWatch() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var example *kind
	for _, k := range w.kinds {
		if k.state == watching {
			return nil
		}
		if example == nil || k.String() < example.String() {
			example = k
		}
	}
	if example == nil {
		return errors.New("the cluster serves no kind that can be watched")
	}
	return fmt.Errorf("nothing can be watched, for which list and watch must both be allowed: %w", example.err)
}

// Stop ends the watches and waits for them. The state that they were in is kept for the report.
func (w *Watcher) Stop() {
	w.stop()
	w.running.Wait()
}

// sleep reports whether ctx lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
