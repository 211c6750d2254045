package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/settle/settle/internal/checker/check/proxy"
)

// fieldManager owns what the checker writes.
const fieldManager = "settle-check"

// object is a JSON object, for patches of kinds that are known only at run time.
type object = map[string]any

// probe is the checker's own client. It goes through the proxy, so that the recording misses no version.
type probe struct {
	client *dynamic.DynamicClient
	mapper meta.RESTMapper
	rec    *recorder

	mu sync.Mutex
	// trips holds the latest round trips, which tell how busy the machine is.
	trips [8]time.Duration
	sent  int
}

func newProbe(p *proxy.Proxy, rec *recorder) (*probe, error) {
	cfg := p.ProbeConfig()
	httpClient, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return nil, err
	}
	c, err := dynamic.NewForConfigAndClient(cfg, httpClient)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(cfg, httpClient)
	return &probe{client: c, mapper: mapper, rec: rec}, err
}

// latency is the second longest of the latest round trips, so that one hiccup does not slow down what follows.
func (p *probe) latency() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(slices.Values(p.trips[:]))[len(p.trips)-2]
}

func (p *probe) timeTrip(start time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trips[p.sent%len(p.trips)] = time.Since(start)
	p.sent++
}

// at addresses an object in the version that the operator uses, so that successive versions can be compared.
func (p *probe) at(t *target) (dynamic.ResourceInterface, string) {
	var version string
	p.rec.locked(func() { version = p.rec.versions[t.resource] })
	gvr := t.resource.WithVersion(cmp.Or(version, t.version()))
	return p.client.Resource(gvr).Namespace(t.namespace), gvr.GroupVersion().String()
}

func (p *probe) patch(
	ctx context.Context, t *target, patchType types.PatchType, patch any, subresource ...string,
) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	resource, _ := p.at(t)
	defer p.timeTrip(time.Now())
	_, err = resource.Patch(ctx, t.name, patchType, body, metav1.PatchOptions{FieldManager: fieldManager}, subresource...)
	if err != nil {
		return fmt.Errorf("editing %s: %w", t.ref, err)
	}
	return nil
}

func (p *probe) merge(ctx context.Context, t *target, patch object) error {
	return p.patch(ctx, t, types.MergePatchType, patch)
}

// touch gives an object a new resourceVersion and nothing else, by changing one entry of its
// managedFields. Every watcher gets an event, and no operator can have a reason to act on it.
func (p *probe) touch(ctx context.Context, t *target, round int) error {
	_, apiVersion := p.at(t)
	// The server keeps one entry for each manager: the last.
	return p.patch(ctx, t, types.JSONPatchType,
		[]object{{"op": "add", "path": "/metadata/managedFields/-", "value": object{
			"manager": fieldManager + "-wake", "operation": "Update", "apiVersion": apiVersion, "fieldsType": "FieldsV1",
			"fieldsV1": object{"f:metadata": object{"f:annotations": object{fmt.Sprintf("f:%s-%d", wakeKey, round): object{}}}},
		}}})
}

func (p *probe) delete(ctx context.Context, t *target) error {
	resource, _ := p.at(t)
	err := resource.Delete(ctx, t.name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground), GracePeriodSeconds: new(int64(0)),
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", t.ref, err)
	}
	return nil
}

func (p *probe) setFinalizers(ctx context.Context, t *target, finalizers []string) error {
	return client.IgnoreNotFound(p.merge(ctx, t, object{"metadata": object{"finalizers": finalizers}}))
}

// each does something to several objects at once. One that the operator has deleted meanwhile is no
// failure, and one that refuses is only noted, since the others can still be provoked.
func (r *run) each(ctx context.Context, targets []*target, do func(*target) error) error {
	errs := make([]error, len(targets))
	var g errgroup.Group
	g.SetLimit(4)
	for i, t := range targets {
		g.Go(func() error {
			errs[i] = client.IgnoreNotFound(do(t))
			return nil
		})
	}
	_ = g.Wait() // no task fails
	for i, err := range errs {
		if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !r.refused[targets[i].resource] {
			r.refused[targets[i].resource] = true
			r.note("During %q the server refused an edit, so that object was not provoked: %v", r.phase, err)
		}
	}
	return ctx.Err()
}
