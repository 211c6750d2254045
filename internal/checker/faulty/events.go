package faulty

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// These operators run too often, too seldom, or on after a failure.

// noBackoff waits for a Secret that never comes.
func noBackoff(k *kit) error {
	return k.widgets().Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
		return k.retry(k.live.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: "licence"}, &corev1.Secret{}))
	}))
}

func noBackoffOnWrite(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
		return k.retry(k.setConfig(ctx, w, "image", w.Spec.Image))
	}))
}

func (k *kit) retry(err error) (ctrl.Result, error) {
	if err == nil || k.repaired {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
}

// spin polls its cache, and so sends no request.
func spin(k *kit) error {
	return k.widgets().Complete(k.timed(func(context.Context, *Widget) (ctrl.Result, error) {
		if k.repaired {
			return ctrl.Result{RequeueAfter: time.Minute}, nil
		}
		return ctrl.Result{RequeueAfter: time.Nanosecond}, nil
	}))
}

func missedSecret(k *kit) error {
	b := k.widgets(&corev1.ConfigMap{})
	if k.repaired {
		b = b.Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(k.allWidgets))
	}
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		var secret corev1.Secret
		if err := k.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.SecretName}, &secret); err != nil {
			return err
		}
		return k.setConfig(ctx, w, "tokenLength", strconv.Itoa(len(secret.Data["token"])))
	}))
}

func (k *kit) allWidgets(ctx context.Context, _ client.Object) []ctrl.Request {
	var widgets WidgetList
	_ = k.List(ctx, &widgets) // a synced cache does not fail
	var requests []ctrl.Request
	for _, w := range widgets.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&w)})
	}
	return requests
}

// generationFilter is the usual cure for a loop, and the usual cause of a missed wake-up.
func (k *kit) generationFilter() predicate.Predicate {
	if k.repaired {
		return predicate.Funcs{}
	}
	return predicate.GenerationChangedPredicate{}
}

func missedLabel(k *kit) error {
	return k.filtered(k.generationFilter(), &corev1.ConfigMap{}).
		Complete(k.each(func(ctx context.Context, w *Widget) error {
			return k.setConfig(ctx, w, "tier", w.Labels["tier"])
		}))
}

func missedChild(k *kit) error {
	b := k.widgets()
	if k.repaired {
		b = b.Owns(&corev1.ConfigMap{})
	}
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		return k.setConfig(ctx, w, "image", w.Spec.Image)
	}))
}

const finalizer = "faulty.settle.dev/cleanup"

// finalize adds or removes the finalizer, and reports whether the pass should end there.
func (k *kit) finalize(ctx context.Context, w *Widget) (bool, error) {
	if w.DeletionTimestamp != nil {
		controllerutil.RemoveFinalizer(w, finalizer)
		return true, k.Update(ctx, w)
	}
	if controllerutil.AddFinalizer(w, finalizer) {
		return true, k.Update(ctx, w)
	}
	return false, nil
}

func missedFinalizer(k *kit) error {
	return k.filtered(k.generationFilter(), &corev1.ConfigMap{}).
		Complete(k.each(func(ctx context.Context, w *Widget) error {
			if done, err := k.finalize(ctx, w); done {
				return err
			}
			return k.setConfig(ctx, w, "image", w.Spec.Image)
		}))
}

// failOpen takes any failure to read its Secret for its absence.
func failOpen(k *kit) error {
	return k.widgets(&corev1.Secret{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		secret := &corev1.Secret{ObjectMeta: childOf(w, "")}
		err := k.live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		if err == nil || k.repaired && !apierrors.IsNotFound(err) {
			return err
		}
		secret.StringData = map[string]string{"password": rand.Text()}
		if err := k.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return k.Update(ctx, secret)
	}))
}

// failOpenPrune keeps a ConfigMap for each key of a Secret, and prunes by what it could read.
func failOpenPrune(k *kit) error {
	b := k.widgets(&corev1.ConfigMap{}).Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(k.allWidgets))
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		var secret corev1.Secret
		err := k.live.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.SecretName}, &secret)
		if k.repaired && client.IgnoreNotFound(err) != nil {
			return err
		}
		wanted := slices.Sorted(maps.Keys(secret.Data))
		for _, key := range wanted {
			config := &corev1.ConfigMap{ObjectMeta: childOf(w, "-"+key)}
			if err := k.ensure(ctx, config, func() { config.Data = map[string]string{"key": key} }); err != nil {
				return err
			}
		}
		var have corev1.ConfigMapList
		if err := k.List(ctx, &have); err != nil {
			return err
		}
		for _, config := range have.Items {
			if len(config.OwnerReferences) > 0 && !slices.Contains(wanted, config.Data["key"]) {
				if err := k.Delete(ctx, &config); client.IgnoreNotFound(err) != nil {
					return err
				}
			}
		}
		return nil
	}))
}
