package faulty

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// kit is what the operators share, so that each is little more than its fault.
type kit struct {
	client.Client
	mgr       ctrl.Manager
	live      client.Reader
	namespace string
	repaired  bool
	old       bool
	// ignoresDeletion has passes run for a Widget that only waits for its children to go.
	ignoresDeletion bool
}

// awaitsCollector reports whether a Widget is being deleted, and needs nothing more of its operator.
func (w *Widget) awaitsCollector() bool {
	return w.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(w, finalizer)
}

type pass func(context.Context, *Widget) error

// widgets starts a controller that wakes on every change of a Widget or of its children.
func (k *kit) widgets(children ...client.Object) *builder.Builder {
	return k.filtered(predicate.Funcs{}, children...)
}

func (k *kit) filtered(filter predicate.Predicate, children ...client.Object) *builder.Builder {
	b := ctrl.NewControllerManagedBy(k.mgr).For(&Widget{}, builder.WithPredicates(filter))
	for _, child := range children {
		b = b.Owns(child)
	}
	return b
}

// each runs a pass, and then writes the status if the pass changed it.
func (k *kit) each(p pass) reconcile.Reconciler {
	return k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) { return ctrl.Result{}, p(ctx, w) })
}

type timedPass func(context.Context, *Widget) (ctrl.Result, error)

func (k *kit) timed(p timedPass) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		w := &Widget{}
		if err := k.Get(ctx, req.NamespacedName, w); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		if w.awaitsCollector() && !k.ignoresDeletion {
			return ctrl.Result{}, nil
		}
		before := w.DeepCopyObject().(*Widget)
		result, err := p(ctx, w)
		w.Status.ObservedGeneration = w.Generation
		if w.DeletionTimestamp == nil && !reflect.DeepEqual(before.Status, w.Status) {
			if err := k.Status().Update(ctx, w); err != nil {
				return ctrl.Result{}, err
			}
		}
		return result, err
	})
}

func childOf(w *Widget, suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: w.Namespace, Name: w.Name + suffix,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w, groupVersion.WithKind("Widget"))},
	}
}

// ensure creates or updates a child, and sends nothing if mutate changes nothing.
func (k *kit) ensure(ctx context.Context, child client.Object, mutate func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, k.Client, child, func() error { mutate(); return nil })
	return err
}

func (k *kit) setConfig(ctx context.Context, w *Widget, key, value string) error {
	config := &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
	return k.ensure(ctx, config, func() { config.Data = map[string]string{key: value} })
}

func (k *kit) setPassword(
	ctx context.Context, w *Widget, suffix string, choose func(stored string) string,
) (string, error) {
	secret := &corev1.Secret{ObjectMeta: childOf(w, suffix)}
	err := k.ensure(ctx, secret, func() {
		secret.Data = map[string][]byte{"password": []byte(choose(string(secret.Data["password"])))}
	})
	return string(secret.Data["password"]), err
}

// reconcileOnly runs a pass and writes no status, so that nothing but a child's event follows it.
func reconcileOnly(k *kit, p pass) reconcile.Reconciler {
	return reconcile.AsReconciler(k.Client, p)
}

// Reconcile implements reconcile.ObjectReconciler.
func (p pass) Reconcile(ctx context.Context, w *Widget) (ctrl.Result, error) {
	if w.awaitsCollector() {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, p(ctx, w)
}
