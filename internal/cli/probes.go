package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	probeTimeout = 3 * time.Second
	// probeCacheTTL keeps a stream of probes, which anybody may send, from reaching the API server.
	probeCacheTTL = time.Second
)

// addProbes makes /healthz answer while the process does, since no restart fixes
// an outage. /readyz asks the API server, and so is as true of a standby, which
// has no watches yet, as of the leader.
func addProbes(mgr manager.Manager, controllers []controller) error {
	disc, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	watches := &watchProbe{api: disc.RESTClient(), log: mgr.GetLogger()}
	for _, c := range controllers {
		watches.resources = append(watches.resources, c.resources...)
	}
	cachesFilled := func(req *http.Request) error {
		ctx, cancel := context.WithTimeout(req.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the caches are not filled yet")
		}
		return nil
	}
	return errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", cachesFilled),
		mgr.AddReadyzCheck("watches", watches.check))
}

// watchProbe finds out whether some resources can be watched.
type watchProbe struct {
	api       rest.Interface
	resources []schema.GroupVersionResource
	log       logr.Logger

	mu    sync.Mutex
	asked time.Time
	err   error
}

func (p *watchProbe) check(req *http.Request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.asked) < probeCacheTTL {
		return p.err
	}
	// The answer is shared, so it must not depend on this caller's patience.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), probeTimeout)
	defer cancel()
	err := p.ask(ctx)
	switch {
	case err != nil && p.err == nil:
		p.log.Error(err, "Not ready") // /readyz withholds the reason
	case err == nil && p.err != nil:
		p.log.Info("Ready again")
	}
	p.asked, p.err = time.Now(), err
	return err
}

// ask opens, and at once closes, a watch for a name that no object can have.
// It uses Stream, because Watch takes a broken connection for an empty watch.
func (p *watchProbe) ask(ctx context.Context) error {
	for _, r := range p.resources {
		events, err := p.api.Get().AbsPath("/apis", r.Group, r.Version, r.Resource).MaxRetries(0).
			Param("watch", "true").Param("resourceVersion", "0").Param("fieldSelector", "metadata.name=-").Stream(ctx)
		if err != nil {
			return fmt.Errorf("watching %s: %w", r.GroupResource(), err)
		}
		_ = events.Close()
	}
	return nil
}

// resourcesOf names resources of one API group, for [controller].
func resourcesOf(group schema.GroupVersion, plurals ...string) (resources []schema.GroupVersionResource) {
	for _, plural := range plurals {
		resources = append(resources, group.WithResource(plural))
	}
	return resources
}
