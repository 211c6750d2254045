package check

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	rivalKey    = diagnose.Marker + "second-writer"
	rivalRounds = 5
)

// provokeRival is a second writer of the operator's objects.
func (r *run) provokeRival(ctx context.Context) (string, error) {
	children := r.representatives(maxWoken)
	webhooks, err := r.ownWebhooks(ctx)
	if err != nil {
		return "", err
	}
	if len(children)+len(webhooks) == 0 {
		return "", noChildren
	}
	labelled, scaled, err := r.keepValues(ctx, children)
	if err != nil {
		return "", err
	}
	others := where(children, func(t *target) bool { return !isWebhookResource(t.resource) })
	extended, err := r.keepItems(ctx, slices.Concat(others, webhooks))
	if err != nil {
		return "", err
	}
	if labelled+extended == 0 {
		return "", inapplicable("the server refused every edit of the operator's objects")
	}
	return fmt.Sprintf("kept a label and an annotation on %d of the operator's objects, a replica count on %d, "+
		"and items in the lists and selectors of %d", labelled, scaled, extended), r.quiet(ctx)
}

// keepValues keeps a label, an annotation and a replica count on the children, as a service mesh or an
// autoscaler would. The analyzer counts what the operator reverts. It returns how many children took them.
func (r *run) keepValues(ctx context.Context, children []*target) (labelled, scaled int, err error) {
	keep, restore := map[*target]object{}, map[*target]object{}
	for _, t := range children {
		keep[t], restore[t] = rivalPatch(rivalName), rivalPatch(nil)
		if stored := r.rec.stored(t.key); stored != nil {
			if n, scalable, _ := unstructured.NestedInt64(stored.Object, "spec", "replicas"); scalable {
				keep[t]["spec"], restore[t]["spec"] = object{"replicas": n + 2}, object{"replicas": n}
			}
		}
	}
	r.begin(diagnose.Rival)
	for round := range rivalRounds {
		r.beginStep()
		took, err := r.mergeAll(ctx, children, keep)
		if err != nil {
			return 0, 0, err
		}
		labelled = max(labelled, len(took))
		scaled = max(scaled, len(where(took, func(t *target) bool { return keep[t]["spec"] != nil })))
		restarted, err := r.bringPass(ctx)
		if err != nil {
			return 0, 0, err
		}
		// A restart leaves no doubt that the operator has looked, and takes long.
		if len(r.snapshot().writes) == 0 && (round > 0 || restarted) || restarted && round >= diagnose.Confirmations {
			break
		}
	}
	r.begin(diagnose.Input)
	if _, err := r.mergeAll(ctx, children, restore); err != nil {
		return 0, 0, err
	}
	return labelled, scaled, r.quiet(ctx)
}

// wakeParents is for an operator that does not watch its children, and sees a change of theirs when it next runs.
// An edit with content would be a reason to replace them.
func (r *run) wakeParents(ctx context.Context) error {
	if err := r.poke(ctx, diagnose.Poke, r.parents(), nil); err != nil {
		return err
	}
	_, err := r.quietFor(ctx, r.window(quietWindow*2/3), busyTimeout/2)
	return err
}

// bringPass sees to it that the operator runs a pass in this step. One that shows no sign of it may have filtered
// the events out, and would act at its next resync. A restart stands in for that.
func (r *run) bringPass(ctx context.Context) (restarted bool, err error) {
	if err := r.wakeParents(ctx); err != nil || len(r.snapshot().requests) > 0 {
		return false, err
	}
	_, err = r.restartInto(ctx, r.beginStep)
	return true, err
}

func rivalPatch(value any) object {
	return object{"metadata": object{"labels": object{rivalKey: value}, "annotations": object{rivalKey: value}}}
}
