package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	// maxTrials is how many run side by side, and maxTrialObjects how many objects they should have together.
	maxTrials       = 8
	maxTrialObjects = 80
	// maxRetries is how many second runs a provocation makes whatever the budget.
	maxRetries = 2
)

var namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")

// testbed is what the provocations that compare runs share. The first of them sets it up.
type testbed struct {
	// home has the samples where they were given. trials are those that can run side by side, or only home.
	home   *trial
	trials []*trial
	// namespaces were created for trials.
	namespaces []string
	err        error

	// fresh and again are the outcomes of two creates of the samples, and variation is what differs between such.
	fresh, again diagnose.Snapshot
	variation    diagnose.Variation
	// earlier holds the findings from before the trials, among which the loops are.
	earlier []diagnose.Finding
	// pause is how long the operator may do nothing between two steps of its work.
	pause time.Duration

	// panicsOnDeletion is set if the operator does so with no edit, which is for delete to report.
	panicsOnDeletion bool

	edits *editSurvey
	// panics holds those that were reported, and retries counts a provocation's second runs.
	panics  map[string]bool
	retries int
	// spent is the part of the budget that has been used.
	spent time.Duration
}

func (b *testbed) all() []*trial { return slices.Compact(append([]*trial{b.home}, b.trials...)) }

// sideBySide ends a provocation's account of what it did.
func (b *testbed) sideBySide() string {
	if len(b.trials) == 1 {
		return ""
	}
	return fmt.Sprintf(", up to %d side by side", len(b.trials))
}

// onTestbed makes a provocation start and end with no samples, and with an operator that runs.
// The first learns how a create of the samples ends, and whether copies in other namespaces end the same.
func onTestbed(provoke provoker) provoker {
	return func(r *run, ctx context.Context) (string, error) {
		defer r.markLoops()()
		if r.testbed.home == nil {
			r.testbed.home, r.testbed.panics = r.newTrial(""), map[string]bool{}
			r.testbed.trials = []*trial{r.testbed.home}
			r.testbed.err = r.calibrate(ctx)
		}
		if r.testbed.err != nil {
			return "", r.testbed.err
		}
		if err := r.resetTrials(ctx); err != nil {
			return "", err
		}
		detail, err := provoke(r, ctx)
		if _, fatal := errors.AsType[inconclusive](err); fatal {
			return "", err
		}
		return detail, cmp.Or(r.resetTrials(ctx), err)
	}
}

// clearTrials deletes the samples of every trial, and all children.
func (r *run) clearTrials(ctx context.Context) error {
	r.inject(proxy.Faults{})
	var parents, inputs []*target
	for _, t := range r.testbed.all() {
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
	return r.awaitRest(ctx, max(r.testbed.pause, r.window(quietWindow*3/2)))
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
	for _, t := range r.testbed.all() {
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

// closeTestbed leaves the cluster with the samples and their children, as the other provocations do.
func (r *run) closeTestbed(ctx context.Context) error {
	if r.testbed.home == nil || r.mayStartAgain() != nil {
		return nil
	}
	r.doing = "Applying the samples again"
	for _, name := range r.testbed.namespaces {
		_ = r.api.client.Resource(namespaceResource).Delete(ctx, name, metav1.DeleteOptions{}) // it is empty
	}
	_, err := r.advanceAnswered(ctx, []*trial{r.testbed.home}, r.creating())
	return err
}
