package check

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/checker/diagnose"
)

// versions holds objects as they were stored at one time.
type versions map[*target]*unstructured.Unstructured

func (r *run) versionsOf(targets []*target) versions {
	all := versions{}
	for _, t := range targets {
		if stored := r.rec.stored(t.key); stored != nil {
			all[t] = stored
		}
	}
	return all
}

// rewindStamps finds out whether a stamp that follows the pokes is a loop. It sets the stamp back, which to an event
// filter looks like the operator's own write, and the analyzer sees whether the operator answers.
func (r *run) rewindStamps(ctx context.Context, earlier versions) error {
	var stamps []diagnose.Stamp
	r.rec.locked(func() { stamps = r.rec.analyzer.Stamps() })
	has := func(t *target, part string) bool {
		return slices.ContainsFunc(stamps, func(s diagnose.Stamp) bool {
			return t.key == key{s.Resource, s.Namespace, s.Name} && diagnose.Under(s.Path, part)
		})
	}
	// A stamp anywhere else in a child does harm without a loop: it may roll Pods.
	annotated := func(t *target) bool { return t.asked == nil && has(t, ".metadata.annotations") }
	left := where(slices.Collect(maps.Keys(earlier)), func(t *target) bool { return has(t, ".status") || annotated(t) })
	if len(left) == 0 {
		return nil
	}
	set := func(targets []*target, to versions) error {
		return r.each(ctx, where(targets, func(t *target) bool { return to[t] != nil }), func(t *target) error {
			var err error
			if annotations := to[t].GetAnnotations(); annotated(t) && len(annotations) > 0 {
				err = r.api.merge(ctx, t, object{"metadata": object{"annotations": annotations}})
			}
			if err == nil && has(t, ".status") && to[t].Object["status"] != nil {
				err = r.setStatus(ctx, t, to[t])
			}
			return err
		})
	}
	// A pass that the pokes brought about must not be taken for an answer.
	if _, err := r.quietFor(ctx, r.window(quietWindow), busyTimeout/2); err != nil {
		return err
	}
	latest := r.versionsOf(left)
	var ignored []*target
	r.begin(diagnose.Rewind)
	for round := 0; round < diagnose.Rewinds && len(left) > 0; round++ {
		if err := set(left, earlier); err != nil {
			return err
		}
		silent := r.silence()
		_, err := r.until(ctx, r.window(busyTimeout), func() bool {
			return !slices.ContainsFunc(left, r.isRewound) || silent() > r.window(time.Second)
		})
		if err != nil {
			return err
		}
		ignored = append(ignored, where(left, r.isRewound)...)
		left = where(left, func(t *target) bool { return !slices.Contains(ignored, t) })
	}
	r.begin(diagnose.Input)
	return set(ignored, latest)
}

func (r *run) setStatus(ctx context.Context, t *target, from *unstructured.Unstructured) error {
	patch := object{"status": from.Object["status"]}
	err := r.api.patch(ctx, t, types.MergePatchType, patch, "status")
	if apierrors.IsNotFound(err) { // the kind has no such subresource
		return r.api.merge(ctx, t, patch)
	}
	return err
}

func (r *run) isRewound(t *target) (rewound bool) {
	r.rec.locked(func() { rewound = r.rec.analyzer.Rewound(t.resource, t.namespace, t.name) })
	return rewound
}
