package app

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Workers is the number of workers of every controller, and Settle's default.
const Workers = 4

// Plain adds an ordinary reconciler around sync, tuned as a careful author would:
// neither its status nor the children that it creates wake it, and an unchanged
// status is not sent.
func (p *Program) Plain(sync func(context.Context, *App) error, watch ...builder.OwnsOption) error {
	b := ctrl.NewControllerManagedBy(p).
		For(&App{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(p.resyncSource()).
		WithOptions(controller.Options{MaxConcurrentReconciles: Workers})
	watch = append(watch, builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
	}))
	for _, kind := range ChildKinds() {
		b = b.Owns(kind, watch...)
	}
	return b.Complete(reconcile.AsReconciler(p.GetClient(), plain{p, sync}))
}

type plain struct {
	*Program
	sync func(context.Context, *App) error
}

func (r plain) Reconcile(ctx context.Context, a *App) (ctrl.Result, error) {
	if err := r.sync(ctx, a); err != nil {
		return ctrl.Result{}, err
	}
	r.Reconciled(a)
	before := client.MergeFrom(a.DeepCopyObject().(*App))
	a.Status.ObservedGeneration = a.Generation
	changed := meta.SetStatusCondition(&a.Status.Conditions, metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Succeeded", ObservedGeneration: a.Generation,
	})
	if !changed {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.GetClient().Status().Patch(ctx, a, before)
}

// Manifests returns the children as the bodies of applies.
func (a *App) Manifests() ([]*unstructured.Unstructured, error) {
	var manifests []*unstructured.Unstructured
	for _, child := range a.Children() {
		child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(a, Kind)})
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(child)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		manifests = append(manifests, &unstructured.Unstructured{Object: content})
	}
	return manifests, nil
}
