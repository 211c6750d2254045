package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

const (
	// maxTrials is how many run side by side, and maxTrialObjects how many objects they should have together.
	maxTrials       = 8
	maxTrialObjects = 80
	// maxRetries is how many second runs a provocation makes whatever the budget.
	maxRetries = 2
)

var namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")

// lab is what the provocations that compare runs share. The first of them sets it up.
type lab struct {
	// home has the samples where they were given. trials are those that can run side by side, or only home.
	home   *trial
	trials []*trial
	// namespaces were created for trials.
	namespaces []string
	err        error

	// fresh and again are the outcomes of two creates of the samples, and variation is what differs between such.
	fresh, again diagnose.Snapshot
	variation    diagnose.Variation
	// pause is how long the operator may do nothing between two steps of its work.
	pause time.Duration

	edits *editSurvey
	// panics holds those that were reported, and retries counts a provocation's second runs.
	panics  map[string]bool
	retries int
	// spent is the part of the budget that has been used.
	spent time.Duration
}

func (l *lab) all() []*trial { return slices.Compact(append([]*trial{l.home}, l.trials...)) }

// sideBySide ends a provocation's account of what it did.
func (l *lab) sideBySide() string {
	if len(l.trials) == 1 {
		return ""
	}
	return fmt.Sprintf(", up to %d side by side", len(l.trials))
}

// inLab makes a provocation start and end with no samples, and with an operator that runs.
// The first learns how a create of the samples ends, and whether copies in other namespaces end the same.
func inLab(provoke provoker) provoker {
	return func(r *run, ctx context.Context) (string, error) {
		defer r.markLoops()()
		if r.lab.home == nil {
			r.lab.home, r.lab.panics = r.newTrial(""), map[string]bool{}
			r.lab.trials = []*trial{r.lab.home}
			r.lab.err = r.calibrate(ctx)
		}
		if r.lab.err != nil {
			return "", r.lab.err
		}
		if err := r.resetTrials(ctx); err != nil {
			return "", err
		}
		detail, err := provoke(r, ctx)
		if death := r.operator.alive(); err != nil && death != nil {
			err = inapplicable(death.Error() + ", and was started again")
		}
		return detail, cmp.Or(r.resetTrials(ctx), err)
	}
}

func (r *run) calibrate(ctx context.Context) error {
	home := []*trial{r.lab.home}
	settled := r.snapshots(home)[0]
	if err := r.mayStartAgain(); err != nil {
		return err
	}
	r.rec.locked(func() { r.rec.collecting = true })
	if err := r.clearTrials(ctx); err != nil {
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
	if err := r.clearTrials(ctx); err != nil {
		return err
	}
	second, err := r.advanceAnswered(ctx, r.lab.trials[:1], r.creating())
	if err != nil {
		return err
	}
	r.lab.again, r.lab.variation = second[0], diagnose.Variation{}.With(first, second[0])
	return nil
}

// timeCreate creates the samples, waits until they have come as far as they had before, and notes the longest pause.
func (r *run) timeCreate(ctx context.Context, settled diagnose.Snapshot) error {
	home := []*trial{r.lab.home}
	r.start(ctx, home, r.creating())
	if refusal := r.lab.home.refusal; refusal != nil {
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
	r.lab.fresh = states[0]
	for i, w := range r.lab.fresh.Writes() {
		heartbeat := i > 0 && len(w.Changes) == 1 && w.Changes[0].Shape == diagnose.Timed
		if gap := w.Time.Sub(last) - r.stalls.after(last); gap > quietWindow && !heartbeat {
			r.lab.pause = max(r.lab.pause, gap*5/4)
		}
		last = w.Time
	}
	if len(r.lab.fresh.Writes()) == 0 {
		return inapplicable("once the samples were created again, the operator wrote nothing")
	}
	return nil
}

// createSideBySide tries two copies of the samples. If both end as the original does, it makes room for more.
// It returns the outcome of a create in the first of the lab's trials.
func (r *run) createSideBySide(ctx context.Context) (diagnose.Snapshot, error) {
	fresh := r.lab.fresh
	if !r.mayCopySamples() {
		return fresh, nil
	}
	if err := r.clearTrials(ctx); err != nil {
		return fresh, err
	}
	stem := "settle-trial-" + strings.ToLower(rand.Text()[:5])
	trials := make([]*trial, max(2, min(maxTrials, maxTrialObjects/len(slices.Concat(fresh.Parents, fresh.Children)))))
	for i := range trials {
		trials[i] = r.newTrial(fmt.Sprint(stem, i))
		if err := r.createTrialNamespace(ctx, trials[i].namespace); err != nil {
			return fresh, err
		}
	}
	r.lab.trials = trials
	copies, err := r.advanceAnswered(ctx, trials[:2], r.creating())
	if err != nil {
		return fresh, err
	}
	shared := slices.ContainsFunc(r.rec.childList(), func(child *target) bool {
		return !trials[0].covers(child.namespace, child.name) && !trials[1].covers(child.namespace, child.name)
	})
	names := diagnose.Variation{}.With(copies[0], copies[1])
	if !shared && names.Alike(fresh, copies[0]) && names.Alike(fresh, copies[1]) {
		return copies[0], nil
	}
	err = r.clearTrials(ctx)
	r.lab.trials = []*trial{r.lab.home}
	return fresh, err
}

// mayCopySamples reports whether the samples are in one namespace, and the operator reads them in all.
func (r *run) mayCopySamples() (may bool) {
	parent := r.parents()[0]
	apart := slices.ContainsFunc(r.lab.home.samples, func(s *sample) bool { return s.namespace != parent.namespace })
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
	r.lab.namespaces = append(r.lab.namespaces, name)
	return r.bindRolesIn(ctx, name)
}

// clearTrials deletes the samples of every trial, and all children.
func (r *run) clearTrials(ctx context.Context) error {
	r.inject(proxy.Faults{})
	var parents, inputs []*target
	for _, t := range r.lab.all() {
		for _, s := range where(t.samples, func(s *sample) bool { return r.rec.stored(s.key) != nil }) {
			if r.isParent(s) {
				parents = append(parents, &s.target)
			} else {
				inputs = append(inputs, &s.target)
			}
		}
	}
	if len(parents)+len(inputs)+len(r.rec.childList()) == 0 {
		return nil
	}
	return r.removeAll(ctx, parents, inputs)
}

// restartTrials replaces the operator's process, and waits until the new one is at rest. The record goes on.
func (r *run) restartTrials(ctx context.Context) error {
	err := r.bringBack(ctx, func() {
		r.inject(proxy.Faults{})
		r.continueStep()
	})
	if err != nil {
		return err
	}
	// Informers are polled for their first sync, which takes a moment in which nothing shows.
	return r.awaitRest(ctx, max(r.lab.pause, r.window(quietWindow*3/2)))
}

// resetTrials is clearTrials for an operator that a trial may have killed.
func (r *run) resetTrials(ctx context.Context) error {
	if r.operator.alive() == nil {
		err := r.clearTrials(ctx)
		if r.operator.alive() == nil {
			return err
		}
	}
	// The samples go before it starts, or they would kill it again.
	for _, t := range r.lab.all() {
		targets := targetsOf(where(t.samples, r.isParent))
		err := r.each(ctx, targets, func(t *target) error {
			if err := r.api.setFinalizers(ctx, t, nil); err != nil {
				return err
			}
			return r.api.delete(ctx, t)
		})
		if err != nil {
			return err
		}
	}
	if err := r.restartTrials(ctx); err != nil {
		return err
	}
	return r.clearTrials(ctx)
}

// closeLab leaves the cluster with the samples and their children, as the other provocations do.
func (r *run) closeLab(ctx context.Context) error {
	if r.lab.home == nil || r.mayStartAgain() != nil {
		return nil
	}
	r.doing = "Applying the samples again"
	for _, name := range r.lab.namespaces {
		_ = r.api.client.Resource(namespaceResource).Delete(ctx, name, metav1.DeleteOptions{}) // it is empty
	}
	_, err := r.advanceAnswered(ctx, []*trial{r.lab.home}, r.creating())
	return err
}
