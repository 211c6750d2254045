package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

// settle starts the operator, applies the manifests, and waits until it has dealt with them or plainly never will.
func (r *run) settle(ctx context.Context) error {
	r.begin(diagnose.Input)
	if err := r.connect(ctx); err != nil {
		return err
	}
	if err := r.installWebhooks(ctx); err != nil {
		return err
	}
	r.phase, r.doing = unprovoked, "Waiting for the operator to settle"
	r.begin(diagnose.Input)
	r.rec.locked(func() { r.rec.adopting = true })
	if err := r.applySamples(ctx, r.samples); err != nil {
		return err
	}
	if err := r.awaitWork(ctx); err != nil {
		return err
	}
	quiet, err := r.finish(ctx, time.Second)
	if err == nil && quiet {
		err = r.awaitSamples(ctx)
	}
	if err != nil {
		return err
	}
	settled := r.snapshot()
	r.baseline = settled.writes
	for sent, t := range settled.requests {
		if t.n > mostRetries {
			r.repeated[sent] = true
		}
	}
	if !quiet || r.Observe > 0 || !r.chosen("wake") {
		return r.rest(ctx, max(r.Observe, shortRest))
	}
	return nil
}

func (r *run) connect(ctx context.Context) error {
	if err := r.operator.start(); err != nil {
		return err
	}
	started := time.Now()
	if ok, err := r.until(ctx, r.ConnectTimeout, r.proxy.Connected); err != nil {
		return err
	} else if !ok {
		return inconclusive(fmt.Sprintf("the operator did not connect within %s; it must use the file that $KUBECONFIG names",
			r.ConnectTimeout))
	}
	// Discovery and leader election come first. One that reads nothing may still wait for the manifests.
	patience := min(r.ConnectTimeout-r.since(started), r.Patience)
	if _, err := r.until(ctx, patience, func() bool { return len(r.snapshot().requests) > 0 }); err != nil {
		return err
	}
	_, err := r.quietFor(ctx, r.window(quietWindow), busyTimeout/2)
	for sent := range r.snapshot().requests {
		if sent.verb == diagnose.Watch || sent.verb == diagnose.List {
			r.opening = append(r.opening, sent)
		}
	}
	return err
}

// awaitFirstAnswer fails unless the operator both looks at a sample and acts.
// A verdict on one that does neither would say nothing.
func (r *run) awaitFirstAnswer(ctx context.Context) error {
	applied := time.Now()
	looked := false
	acted, err := r.until(ctx, min(r.ConnectTimeout, 2*r.Patience), func() bool {
		s := r.snapshot()
		named := false
		r.rec.locked(func() {
			for _, sent := range slices.Concat(slices.Collect(maps.Keys(s.requests)), slices.Collect(maps.Keys(r.rec.reads))) {
				for _, sample := range r.samples {
					covers := sent.resource == sample.resource && (sent.namespace == "" || sent.namespace == sample.namespace)
					named = named || covers && sent.name == sample.name && s.requests[sent] != nil
					looked = looked || covers && sent.name == "" && sent.verb.Reads()
				}
			}
		})
		return named || looked && !s.firstWrite.IsZero()
	})
	switch {
	case err != nil:
		return err
	case !acted && looked:
		return inconclusive("the operator never touched the manifests: it watches their kind, but wrote nothing")
	case !acted:
		return inconclusive("the operator never touched the manifests: it did not read their kinds in their namespaces")
	}
	r.slowness = r.since(applied)
	return nil
}

const (
	// shortRest shows a poll once a second, and longRest a heartbeat that pokes might be blamed for.
	shortRest = 1200 * time.Millisecond
	longRest  = 3500 * time.Millisecond
	// mostRetries is more tries than a back-off makes while an operator settles.
	mostRetries = 16
	maxLooks    = 3
)

// rest leaves the operator alone for at least the given time, and for longer if it does anything.
func (r *run) rest(ctx context.Context, least time.Duration) error {
	if (r.spinning || len(r.repeated) > 0) && !r.throttled {
		least = max(least, busyTimeout) // a short silence does not clear one that never went quiet, or seemed to loop
	}
	busy := false
	for range maxLooks {
		start := time.Now()
		var err error
		if busy, err = r.watchAtRest(ctx, least); err != nil {
			return err
		}
		r.addIdleWrites(r.snapshot().writes)
		// A stall leaves a gap in the requests, as a back-off does, so it calls for another look.
		if !busy || r.stalls.after(start) == 0 || r.foundFault() {
			break
		}
		least = busyTimeout
	}
	if err := r.holdWatches(ctx); err != nil {
		return err
	}
	r.throttled = r.throttled || busy && r.foundFault()
	r.inject(proxy.Faults{})
	return nil
}

// watchAtRest is one look at the undisturbed operator. It reports whether that sent any request.
func (r *run) watchAtRest(ctx context.Context, least time.Duration) (busy bool, err error) {
	r.begin(diagnose.Idle)
	start, before := time.Now(), r.sampleEffort(ctx)
	if err := r.pause(ctx, least); err != nil {
		return false, err
	}
	busy = len(r.snapshot().requests) > 0
	if !busy && !r.sampleEffort(ctx).suspicious(before) {
		return false, nil
	}
	before = r.sampleEffort(ctx)
	if err := r.pause(ctx, max(busyTimeout-r.since(start), 0)); err != nil {
		return busy, err
	}
	if err := r.judgeEffort(ctx, before); err != nil {
		return busy, err
	}
	if err := r.awaitSecondStamp(ctx); err != nil {
		return busy, err
	}
	return busy, r.outlastStall(ctx)
}

// awaitSecondStamp goes on watching if a time has changed just once, since it takes two changes to know their pace.
func (r *run) awaitSecondStamp(ctx context.Context) error {
	_, err := r.until(ctx, busyTimeout, func() bool {
		stamps := where(r.snapshot().writes, write.isTimed)
		return len(stamps) == 0 || slices.ContainsFunc(stamps, func(w write) bool { return w.count > 1 })
	})
	return err
}

// outlastStall goes on watching an operator that has often repeated a request, with no verdict yet. It is for the
// stalls that the checker cannot see, such as those of another service which the operator calls.
func (r *run) outlastStall(ctx context.Context) error {
	const often = 8
	for sent, t := range r.snapshot().requests {
		if t.n >= often || r.repeated[sent] {
			_, err := r.until(ctx, 2*busyTimeout, r.foundFault)
			return err
		}
	}
	return nil
}

func (r *run) foundFault() bool { return report.VerdictOf(r.rec.findings()) == report.Findings }

// holdWatches tells a heartbeat from a slow loop, if anything changed at rest: only a timer goes on without events.
func (r *run) holdWatches(ctx context.Context) error {
	var idleGap time.Duration
	r.rec.locked(func() { idleGap = r.rec.analyzer.LongestIdleGap() })
	if idleGap == 0 || idleGap > busyTimeout || r.throttled || r.heldWatches {
		return nil
	}
	r.heldWatches = true
	r.begin(diagnose.WatchesHeld)
	r.inject(proxy.Faults{Hold: func(proxy.Request) time.Duration { return time.Hour }})
	err := r.pause(ctx, 3*idleGap+500*time.Millisecond)
	r.begin(diagnose.Idle)
	r.inject(proxy.Faults{})
	if err == nil {
		_, err = r.until(ctx, r.window(2*idleGap), func() bool { return len(r.snapshot().writes) > 0 })
	}
	r.begin(diagnose.Input)
	return err
}
