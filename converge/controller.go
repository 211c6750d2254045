package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge/internal/fence"
	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/converge/internal/watch"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/poll"
)

const (
	defaultWorkers = 4
	// defaultTimeout frees a worker from a request that never returns.
	defaultTimeout = 10 * time.Minute
	// statusTimeout is the time that is left after a pass's timeout to report it.
	statusTimeout = time.Minute
)

type controller struct {
	definition
	home     Cluster
	fence    *fence.Fence
	inputs   *inputs
	tracker  *track.Tracker
	applier  *apply.Applier
	readers  *poll.Readers
	recorder events.EventRecorder
	metrics  controllerMetrics
	notReady *notReadySet
	timeout  time.Duration

	states sync.Map // client.ObjectKey to *objectState
	// deletions holds, by UID, the cascade.Deletion that an object's events have shown.
	deletions sync.Map
}

func addController(mgr manager.Manager, def definition) error {
	fenced, err := fenceClusters(mgr, def.declared)
	if err != nil {
		return err
	}
	def.keepEngineFields()
	ins, err := newInputs(def.declared)
	if err != nil {
		return err
	}
	c := &controller{
		definition: def,
		home:       Cluster{Cluster: mgr}.withFence(fenced),
		fence:      fenced,
		inputs:     ins,
		tracker:    track.New(time.Now, func(d time.Duration) time.Duration { return wait.Jitter(d, 0.1) }),
		applier: &apply.Applier{
			FieldManager: def.name, ClusterName: def.clusterName, NoOwnerReferences: def.noOwnerReferences,
		},
		readers:  &poll.Readers{},
		recorder: mgr.GetEventRecorder(def.name),
		metrics:  metricsFor(def.name),
		notReady: &notReadySet{controller: def.name, kind: ins.primary.spec.Kind.Kind},
	}
	c.tracker.MaxBackoff, c.tracker.Edited = def.maxBackoff, c.edited

	options, defaults := def.options, mgr.GetControllerOptions()
	c.timeout = cmp.Or(options.ReconciliationTimeout, defaults.ReconciliationTimeout, defaultTimeout)
	options.Reconciler, options.ReconciliationTimeout = c, c.timeout+statusTimeout
	options.MaxConcurrentReconciles = cmp.Or(options.MaxConcurrentReconciles,
		defaults.GroupKindConcurrency[ins.primary.spec.Kind.GroupKind().String()], defaults.MaxConcurrentReconciles,
		defaultWorkers)
	loop, err := crcontroller.New(def.name, mgr, options)
	if err != nil {
		return err
	}
	return loop.Watch(source.Func(c.start))
}

// start connects the watches to the queue. Every event enqueues its readers;
// whether they run is decided when they leave the queue.
func (c *controller) start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	enqueue := func(keys ...track.Key) {
		for _, key := range keys {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
	}
	joined := make(chan struct{})
	defer close(joined)
	enqueueAll := func() {
		<-joined
		enqueue(c.tracker.Keys()...)
		for key := range c.inputs.primary.Members(track.Query{}) {
			enqueue(key)
		}
	}
	c.inputs.start(func(in *input) {
		in.manager = c.name
		in.watch = watch.Join(ctx, in.cluster.Cluster, in.spec, &watch.Subscriber{
			Indexes: in.indexes,
			State:   func() { go enqueueAll() },
			Event: func(states ...client.Object) {
				for _, obj := range states {
					enqueue(c.tracker.Readers(in, in.describe(obj))...)
				}
				if in == c.inputs.primary {
					c.noteDeletion(states)
					enqueue(client.ObjectKeyFromObject(states[0]))
				}
			},
		})
	})
	go enqueueAll() // a watch that we share may be ready already
	context.AfterFunc(ctx, c.forgetAll)
	readinessMetrics.export(ctx, c.notReady)
	return c.readers.Start(ctx, queue)
}

// Reconcile never returns an error: an event would replace the queue's
// back-off, so the tracker keeps its own.
func (c *controller) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ctx = c.fence.Into(ctx)
	decision := c.tracker.Decide(req.NamespacedName)
	if decision.Run == nil {
		c.metrics.skipped.Inc()
		return reconcile.Result{RequeueAfter: decision.After}, nil
	}
	reader, doneReading := c.readers.For(req)
	p := newPass(c, decision.Run, reader)
	stored, err := p.load(ctx, c.inputs.primary, req.NamespacedName)
	if err != nil {
		after := c.tracker.Finish(decision.Run, track.Outcome{Retry: true})
		return reconcile.Result{RequeueAfter: after}, nil //nolint:nilerr // the watch logs it
	}
	if !c.handles(stored) {
		doneReading()
		c.tracker.Abandon(decision.Run)
		c.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	}

	c.metrics.run.Inc()
	p.original = objects.Clone(stored)
	c.inputs.primary.prepareCopy(p.original)
	p.obj = objects.Clone(p.original)
	p.state = c.stateOf(stored)
	p.noteEdit(stored)
	p.findOtherWriters(ctx)
	retry := p.finish(ctx, c.call(ctx, p))
	if errors.Is(ctx.Err(), context.Canceled) {
		p.state.leaveTables() // the pass may have published after forgetAll
	}
	if !p.conflict {
		doneReading() // a conflict cuts a pass short, but says nothing about what it needs
	}
	outcome := track.Outcome{Retry: retry, After: p.after, MinInterval: p.minInterval}
	return reconcile.Result{RequeueAfter: c.tracker.Finish(decision.Run, outcome)}, nil
}

func (c *controller) handles(obj client.Object) bool {
	switch {
	case obj == nil, c.only != nil && !c.only(obj):
		return false
	case obj.GetDeletionTimestamp() == nil:
		return true
	default:
		return c.finalize != nil && (c.finalizer == "" || controllerutil.ContainsFinalizer(obj, c.finalizer))
	}
}

// call runs the author's function between the finalizer's coming and going.
func (c *controller) call(ctx context.Context, p *Pass) (err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
			log.FromContext(ctx).Error(err, "A pass panicked", "stack", string(debug.Stack()))
		}
	}()
	obj := p.obj
	if c.paused != nil && c.paused(obj) {
		return errPaused
	}
	if obj.GetDeletionTimestamp() != nil {
		if err := c.finalize(ctx, p, obj); err != nil || c.finalizer == "" || p.conflict {
			return err
		}
		return p.removeFinalizer(ctx)
	}
	if c.finalizer != "" && !c.lazyFinalizer {
		if err := p.AddFinalizer(ctx); err != nil {
			return err
		}
	}
	if err := p.placeLeaseFirst(ctx); err != nil {
		return err
	}
	return p.finishChildren(ctx, c.reconcile(ctx, p, obj))
}
