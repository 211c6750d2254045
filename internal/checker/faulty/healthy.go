package faulty

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// healthyApply does much that looks like churn: it holds a lease, has a finalizer, applies on every pass,
// copies and hashes its Widget's metadata, follows a rollout, quotes errors, and resyncs.
func healthyApply(k *kit) error {
	return k.widgets(&appsv1.Deployment{}).Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
		if done, err := k.finalize(ctx, w); done {
			return ctrl.Result{}, err
		}
		selector := map[string]string{"app": w.Name}
		d := appsac.Deployment(w.Name, w.Namespace).WithLabels(w.Labels).
			WithOwnerReferences(metaac.OwnerReference().WithAPIVersion(groupVersion.String()).WithKind("Widget").
				WithName(w.Name).WithUID(w.UID).WithController(true)).
			WithSpec(appsac.DeploymentSpec().WithReplicas(2).WithSelector(metaac.LabelSelector().WithMatchLabels(selector)).
				WithTemplate(coreac.PodTemplateSpec().WithLabels(selector).
					WithAnnotations(map[string]string{"checksum": fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, w.Annotations)))}).
					WithSpec(coreac.PodSpec().WithContainers(coreac.Container().WithName("web").WithImage(w.Spec.Image)))))
		if err := k.Apply(ctx, d, client.FieldOwner("faulty-healthy-apply"), client.ForceOwnership); err != nil {
			w.Status.Phase, w.Status.Message = "Failed", err.Error()
			return ctrl.Result{}, err
		}
		phase := "RollingOut"
		if d.Status.ObservedGeneration != nil && *d.Status.ObservedGeneration == *d.Generation {
			phase = "Ready"
		}
		w.Status.Message = ""
		if w.Status.Phase != phase {
			w.Status.Phase, w.Status.LastSync = phase, time.Now().UTC().Format(time.RFC3339Nano)
		}
		return ctrl.Result{RequeueAfter: 3 * time.Second}, nil
	}))
}

// healthyHeartbeat writes the time once a second, however often it is woken.
func healthyHeartbeat(k *kit) error {
	return k.filtered(predicate.GenerationChangedPredicate{}, &corev1.ConfigMap{}).
		Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
			last, _ := time.Parse(time.RFC3339Nano, w.Status.LastSync) // the zero time, at first
			if time.Since(last) >= time.Second {
				last = time.Now()
				w.Status.LastSync = last.UTC().Format(time.RFC3339Nano)
			}
			if err := k.setConfig(ctx, w, "image", w.Spec.Image); err != nil {
				return ctrl.Result{}, err
			}
			return ctrl.Result{RequeueAfter: time.Second - time.Since(last) + time.Millisecond}, nil
		}))
}

// Poller has no watch, so no edit can wake it. It is not among [Operators], which all can be provoked.
var Poller = Operator{Name: "healthy-poll", setup: healthyPoll}

func healthyPoll(k *kit) error {
	poll := func(ctx context.Context) {
		var widgets WidgetList
		// After a failure the list is empty, and the next poll tries again.
		_ = k.live.List(ctx, &widgets, client.InNamespace(k.namespace))
		for _, w := range widgets.Items {
			if w.Status.Phase != "Ready" {
				w.Status.Phase = "Ready"
				_ = k.Status().Update(ctx, &w) // likewise
			}
		}
	}
	return k.mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, poll, 2*time.Second)
		return nil
	}))
}
