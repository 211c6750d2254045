package faulty

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// clockSlow makes its child at once, and then calls a slow service. So its time in whole seconds differs in each pass.
func clockSlow(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		if err := k.setConfig(ctx, w, "image", w.Spec.Image); err != nil {
			return err
		}
		time.Sleep(1600 * time.Millisecond)
		if !k.repaired || w.Status.LastSync == "" {
			w.Status.LastSync = time.Now().UTC().Format(time.RFC3339)
		}
		return nil
	}))
}

// healthyHashedName keeps a child for each set of annotations that a Widget has had, as revisions for a rollback.
func healthyHashedName(k *kit) error {
	var revisions sync.Map
	remember := predicate.NewPredicateFuncs(func(w client.Object) bool {
		sum := sha256.Sum256(fmt.Append(nil, w.GetAnnotations()))
		revisions.Store(fmt.Sprintf("-%x", sum[:4]), true)
		return true
	})
	return k.filtered(remember, &corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		for suffix := range revisions.Range {
			if err := k.ensure(ctx, &corev1.ConfigMap{ObjectMeta: childOf(w, fmt.Sprint(suffix))}, func() {}); err != nil {
				return err
			}
		}
		w.Status.Phase = "Ready"
		return nil
	}))
}
