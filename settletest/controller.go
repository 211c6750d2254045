package settletest

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// shortDelay is the longest RequeueAfter that counts as a pause in a run of writes, such as a rate limiter makes.
const shortDelay = 3 * time.Second

// controllerRunnable is what a manager needs from a controller, whatever its type of request.
type controllerRunnable interface {
	manager.Runnable
	manager.LeaderElectionRunnable
	Warmup(context.Context) error
}

// observedController knows whether one of controller-runtime's controllers is starting or reconciling.
type observedController struct {
	controllerRunnable
	name       string
	warmsEarly bool
	// metricsLabel is set if the reconciler could not be wrapped, so that its metrics must tell.
	metricsLabel string

	mu          sync.Mutex
	synced      bool
	reconciling int
	delays      map[reconcile.Request]delay
}

// delay is the first RequeueAfter that an object asked for after a write.
type delay struct{ write, due time.Time }

var relabelled atomic.Int64

// observeController returns nil if the runnable is not a controller.
//
// controller-runtime has no hook for this, and managers share its metrics wherever names are equal. The type of its
// controllers is internal but has exported fields, which are reached by name. A version without them is an error.
func observeController(runnable manager.Runnable, recorder *Recorder) (*observedController, error) {
	value := reflect.Indirect(reflect.ValueOf(runnable))
	_, reconciles := reflect.TypeOf(runnable).MethodByName("Reconcile")
	if !reconciles || !strings.HasPrefix(value.Type().PkgPath(), "sigs.k8s.io/controller-runtime/") {
		return nil, nil
	}
	inner, canWarmUp := runnable.(controllerRunnable)
	name, warmup := field[string](value, "Name"), field[*bool](value, "EnableWarmup")
	if !canWarmUp || name == nil || warmup == nil {
		return nil, fmt.Errorf("settletest cannot observe a %T in this version of controller-runtime", runnable)
	}
	c := &observedController{
		controllerRunnable: inner,
		name:               *name,
		warmsEarly:         *warmup != nil && **warmup,
		delays:             map[reconcile.Request]delay{},
	}
	*warmup = new(true)
	if do := field[reconcile.Reconciler](value, "Do"); do != nil {
		*do = c.wrap(*do, recorder)
	} else {
		// A wrapper for a request type that is unknown at compile time cannot be built.
		c.metricsLabel = fmt.Sprintf("%s_%d", c.name, relabelled.Add(1))
		*name = c.metricsLabel
	}
	return c, nil
}

// field returns the address of a struct's exported field, or nil if it has none of this name and type.
func field[T any](value reflect.Value, name string) *T {
	f := value.FieldByName(name)
	if !f.CanSet() {
		return nil
	}
	pointer, _ := f.Addr().Interface().(*T)
	return pointer
}

// Warmup precedes the election only if the controller's author asked for that.
func (c *observedController) Warmup(ctx context.Context) error {
	if !c.warmsEarly {
		return nil
	}
	return c.controllerRunnable.Warmup(ctx)
}

// Start warms up first, since that returns once the caches are filled, whereas the controller's Start never tells.
func (c *observedController) Start(ctx context.Context) error {
	if err := c.controllerRunnable.Warmup(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	c.synced = true
	c.mu.Unlock()
	return c.controllerRunnable.Start(ctx)
}

func (c *observedController) wrap(next reconcile.Reconciler, recorder *Recorder) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
		c.mu.Lock()
		c.reconciling++
		c.mu.Unlock()
		defer func() { c.finish(req, result.RequeueAfter, recorder.lastWriteTime()) }()
		return next.Reconcile(ctx, req)
	})
}

// finish notes the end of a reconcile. Only one delay counts after each write, so a controller that polls goes idle.
func (c *observedController) finish(req reconcile.Request, after time.Duration, lastWrite time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reconciling--
	isPause := after > 0 && after <= shortDelay && time.Since(lastWrite) <= shortDelay
	if isPause && !c.delays[req].write.Equal(lastWrite) {
		c.delays[req] = delay{write: lastWrite, due: time.Now().Add(after)}
	}
}

// work says what the controller is doing, or nothing if it is idle.
func (c *observedController) work() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.synced {
		return fmt.Sprintf("controller %s is still waiting for its caches", c.name), nil
	}
	active := c.reconciling
	if c.metricsLabel != "" {
		var found bool
		var err error
		active, found, err = activeWorkers(c.metricsLabel)
		if !found {
			return fmt.Sprintf("controller %s has no metric %s yet", c.name, activeWorkersMetric), err
		}
	}
	if active > 0 {
		return fmt.Sprintf("controller %s is still reconciling", c.name), nil
	}
	for req, d := range c.delays {
		if time.Now().Before(d.due) {
			return fmt.Sprintf("controller %s is about to reconcile %s again", c.name, req), nil
		}
	}
	return "", nil
}

const activeWorkersMetric = "controller_runtime_active_workers"

func activeWorkers(controller string) (n int, found bool, err error) {
	families, err := metrics.Registry.Gather()
	for _, family := range families {
		if family.GetName() != activeWorkersMetric {
			continue
		}
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "controller" && label.GetValue() == controller {
					return int(metric.GetGauge().GetValue()), true, nil
				}
			}
		}
	}
	return 0, false, err
}
