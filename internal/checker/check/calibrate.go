package check

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

func (r *run) calibrate(ctx context.Context) error {
	home := []*trial{r.testbed.home}
	settled := r.snapshots(home)[0]
	r.testbed.earlier = r.rec.findings()
	if err := r.mayStartAgain(); err != nil {
		return err
	}
	r.rec.locked(func() { r.rec.collecting = true })
	r.operator.notable.reset()
	err := r.survived(ctx, deletion, r.clearTrials(ctx))
	r.testbed.panicsOnDeletion = asPanic(err) != nil
	if err != nil && !r.testbed.panicsOnDeletion {
		return err
	}
	if slices.ContainsFunc(r.report.Provocations, func(p report.Provocation) bool { return p.Ran }) {
		// The earlier provocations may have left it backing off.
		if err := r.restartTrials(ctx); err != nil {
			return err
		}
	}
	if err := r.timeCreate(ctx, settled); err != nil {
		return err
	}
	first, err := r.createSideBySide(ctx)
	if err != nil {
		return err
	}
	if err := r.resetTrials(ctx); err != nil {
		return err
	}
	second, err := r.advanceAnswered(ctx, r.testbed.trials[:1], r.creating())
	if err != nil {
		return err
	}
	r.testbed.again, r.testbed.variation = second[0], diagnose.Variation{}.With(first, second[0])
	return nil
}

// timeCreate creates the samples, waits until they have come as far as they had before, and notes the longest pause.
func (r *run) timeCreate(ctx context.Context, settled diagnose.Snapshot) error {
	home := []*trial{r.testbed.home}
	r.start(ctx, home, r.creating())
	if refusal := r.testbed.home.refusal; refusal != nil {
		return fmt.Errorf("the samples could not be created again: %w", refusal)
	}
	last := time.Now()
	states, err := r.awaitOutcome(ctx, home, func(s []diagnose.Snapshot) bool {
		lacks := slices.ContainsFunc(settled.Kinds(), func(kind string) bool { return !slices.Contains(s[0].Kinds(), kind) })
		return !lacks && len(s[0].Writes()) > 0 && (s[0].Ready() || !settled.Ready())
	})
	if err != nil {
		return err
	}
	r.testbed.fresh = states[0]
	for i, w := range r.testbed.fresh.Writes() {
		heartbeat := i > 0 && len(w.Changes) == 1 && w.Changes[0].Shape == diagnose.Timed
		if gap := w.Time.Sub(last) - r.stalls.after(last); gap > quietWindow && !heartbeat {
			r.testbed.pause = max(r.testbed.pause, gap*5/4)
		}
		last = w.Time
	}
	if len(r.testbed.fresh.Writes()) == 0 {
		return inapplicable("once the samples were created again, the operator wrote nothing")
	}
	return nil
}

// createSideBySide tries two copies of the samples. If both end as the original does, it makes room for more.
// It returns the outcome of a create in the first of the trials.
func (r *run) createSideBySide(ctx context.Context) (diagnose.Snapshot, error) {
	fresh := r.testbed.fresh
	if !r.mayCopySamples() {
		return fresh, nil
	}
	if err := r.resetTrials(ctx); err != nil {
		return fresh, err
	}
	stem := "settle-trial-" + strings.ToLower(rand.Text()[:5])
	trials := make([]*trial, max(2, min(maxTrials, maxTrialObjects/(1+len(fresh.Children)))))
	for i := range trials {
		trials[i] = r.newTrial(fmt.Sprint(stem, i))
		if err := r.createTrialNamespace(ctx, trials[i].namespace); err != nil {
			return fresh, err
		}
	}
	r.testbed.trials = trials
	start := time.Now()
	copies, err := r.advanceAnswered(ctx, trials[:2], r.creating())
	if err != nil {
		return fresh, err
	}
	// A batch of edits is work for about five such creates in each trial, and should leave time for more batches.
	each := max(r.since(start)-r.window(quietWindow)-r.testbed.pause, tick) / 2
	r.testbed.trials = trials[:max(2, min(len(trials), int(r.Budget/4/(5*each))))]
	shared := slices.ContainsFunc(r.rec.childList(), func(child *target) bool {
		return !trials[0].covers(child.namespace, child.name) && !trials[1].covers(child.namespace, child.name)
	})
	names := diagnose.Variation{}.With(copies[0], copies[1])
	if !shared && names.Alike(fresh, copies[0]) && names.Alike(fresh, copies[1]) {
		return copies[0], nil
	}
	err = r.resetTrials(ctx)
	r.testbed.trials = []*trial{r.testbed.home}
	return fresh, err
}

// mayCopySamples reports whether the samples are in one namespace, and the operator reads them in all.
func (r *run) mayCopySamples() (may bool) {
	parent := r.parents()[0]
	apart := slices.ContainsFunc(r.testbed.home.samples, func(s *sample) bool { return s.namespace != parent.namespace })
	if parent.namespace == "" || apart || r.throttled || r.spinning { // copies of a loop would only slow each other
		return false
	}
	r.rec.locked(func() {
		for read := range r.rec.reads {
			may = may || read.key == key{resource: parent.resource}
		}
	})
	return may
}

// createTrialNamespace gives it the labels of the samples' namespace, by which operators and webhooks may select.
func (r *run) createTrialNamespace(ctx context.Context, name string) error {
	namespaces := r.api.client.Resource(namespaceResource)
	home, err := namespaces.Get(ctx, r.parents()[0].namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	namespace := &unstructured.Unstructured{Object: object{"apiVersion": "v1", "kind": "Namespace"}}
	namespace.SetName(name)
	namespace.SetLabels(home.GetLabels())
	namespace.SetAnnotations(home.GetAnnotations())
	if err := r.local.Apply(ctx, namespace); err != nil {
		return err
	}
	r.testbed.namespaces = append(r.testbed.namespaces, name)
	return r.bindRolesIn(ctx, name)
}
