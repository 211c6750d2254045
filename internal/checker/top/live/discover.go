package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"

	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/kube/manifest"
)

// rediscoverEvery finds new kinds for a user who may not watch CRDs, and those of aggregated APIs.
const rediscoverEvery = 30 * time.Second

// resource is a kind that the cluster serves and that can be watched.
type resource struct {
	metav1.APIResource
	gvr schema.GroupVersionResource
}

func (r resource) calledBy(t top.Target) bool {
	named := t.Type == r.Name || t.Type == r.SingularName || t.Type == strings.ToLower(r.Kind) ||
		slices.Contains(r.ShortNames, t.Type)
	return named && t.InGroup(r.gvr.Group, r.gvr.Version)
}

// pick returns what kubectl would take a target for: the first kind of that name, or else a category such as "all".
func pick(served []resource, t top.Target) []resource {
	if i := slices.IndexFunc(served, func(r resource) bool { return r.calledBy(t) }); i >= 0 {
		return served[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(served), func(r resource) bool {
		return t.Qualifier != "" || !slices.Contains(r.Categories, t.Type)
	})
}

// discover returns the preferred version of each kind, in the server's order of groups.
func (w *Watcher) discover(ctx context.Context) ([]resource, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lists, err := w.discovery.ServerPreferredResourcesWithContext(ctx)
	failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partly {
		return nil, err
	}
	var served []resource
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		for _, r := range list.APIResources {
			if err == nil && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch") {
				served = append(served, resource{r, version.WithResource(r.Name)})
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.undiscovered = nil
	for version := range failed {
		w.undiscovered = append(w.undiscovered, version.Group)
	}
	slices.Sort(w.undiscovered)
	w.undiscovered = slices.Compact(w.undiscovered)
	return served, nil
}

// resolve checks the targets. As with kubectl, one type may be followed by the names of its objects.
func (w *Watcher) resolve(ctx context.Context, served []resource) ([]top.Target, error) {
	targets := slices.Clone(w.opts.Targets)
	for i, t := range targets {
		if len(pick(served, t)) > 0 {
			continue
		}
		first := w.opts.Targets[0]
		if i > 0 && first.Name == "" && t.Name == "" && w.exists(ctx, pick(served, first)[0], t.String()) {
			targets[i] = top.Target{Type: first.Type, Qualifier: first.Qualifier, Name: t.String()}
			targets[0] = targets[i]
			continue
		}
		t.Name = ""
		var names []string
		for _, r := range served {
			names = append(names, r.Name)
		}
		hint := `see "kubectl api-resources --verbs=watch"`
		if near := manifest.Closest(t.Type, names); near != "" {
			hint = fmt.Sprintf("did you mean %q?", near)
		} else if i > 0 && first.Name == "" {
			hint = fmt.Sprintf("nor is there an object %s/%s", first, t)
		}
		return nil, fmt.Errorf("the cluster has no resource type %q that can be watched; %s", t, hint)
	}
	return targets, nil
}

func (w *Watcher) exists(ctx context.Context, r resource, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client := w.metadata.Resource(r.gvr).Namespace(w.namespaceOf(r))
	list, err := client.List(ctx, metav1.ListOptions{FieldSelector: byName(name)})
	return err == nil && len(list.Items) > 0
}

func (w *Watcher) namespaceOf(r resource) string {
	if r.Namespaced {
		return w.opts.Namespace
	}
	return ""
}

// wanted returns what is to be watched of the served kinds.
func (w *Watcher) wanted(served []resource) map[kindKey]resource {
	wanted := map[kindKey]resource{}
	if len(w.opts.Targets) == 0 {
		for _, r := range served {
			// events.k8s.io serves the Events of the core group a second time.
			if r.gvr.Group != "events.k8s.io" && (r.Namespaced || w.opts.Namespace == "") {
				wanted[kindKey{resource: r.gvr.GroupResource()}] = r
			}
		}
	}
	for _, t := range w.opts.Targets {
		for _, r := range pick(served, t) {
			wanted[kindKey{r.gvr.GroupResource(), t.Name}] = r
		}
	}
	for key := range wanted {
		if _, all := wanted[kindKey{resource: key.resource}]; all && key.name != "" {
			delete(wanted, key)
		}
	}
	return wanted
}

// syncWatches ends the watches of the kinds that are gone, and starts and returns those that are new.
func (w *Watcher) syncWatches(ctx context.Context, served []resource) (added []*kind) {
	wanted := w.wanted(served)
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, k := range w.kinds {
		r, still := wanted[key]
		// A server that is starting leaves kinds out, so one that still works is never dropped.
		if still && r.gvr != k.gvr || !still && k.state != watching && !slices.Contains(w.undiscovered, key.resource.Group) {
			k.stop()
			delete(w.kinds, key)
		}
	}
	for key, r := range wanted {
		if w.kinds[key] == nil {
			ctx, stop := context.WithCancel(ctx)
			k := &kind{resource: r, name: key.name, namespace: w.namespaceOf(r), stop: stop, tried: make(chan struct{})}
			w.kinds[key], added = k, append(added, k)
			w.running.Go(func() { w.watchKind(ctx, k) })
		}
	}
	return added
}

var crds = resource{
	gvr: schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
}

// rediscover looks for new kinds soon after a CRD changes, and from time to time.
func (w *Watcher) rediscover(ctx context.Context) {
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	w.running.Go(func() {
		s := stream{
			client:  w.metadata.Resource(crds.gvr),
			event:   func(watch.EventType, *metav1.PartialObjectMetadata, string) { signal() },
			skipped: signal,
			outcome: func(error) {},
		}
		s.run(ctx)
	})
	// Discovery lags behind a CRD, so it is asked again at growing intervals.
	for pause := rediscoverEvery; ; {
		select {
		case <-changed:
			pause = time.Second
		case <-time.After(pause):
			pause = min(2*pause, rediscoverEvery)
		case <-ctx.Done():
			return
		}
		if served, err := w.discover(ctx); err == nil {
			w.syncWatches(ctx, served)
		}
		if !sleep(ctx, time.Second) {
			return
		}
	}
}
