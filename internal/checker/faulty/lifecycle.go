package faulty

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/settle/settle/internal/checker/diagnose"
)

// lifecycleOperators go quiet, and fail to act. Their faults show only when two runs are compared.
var lifecycleOperators = []Operator{
	{"ignored-edit", diagnose.IgnoredEdit, fault, "ConfigMap", ".data.alpha", "edit", false, ignoredEdit},
	{"panic", diagnose.Panic, fault, "Widget", ".spec.hosts", "edit", false, panicOnNoHosts},
	{"crash-unsafe", diagnose.CrashUnsafe, fault, "ConfigMap", "", "crash", false, crashUnsafe},
	{"stuck-deletion", diagnose.StuckDeletion, fault, "Widget", ".metadata.finalizers", "delete", false, stuckDeletion},
	{"leak", diagnose.Leak, waste, "ConfigMap", "", "delete", false, leak},
	{"false-ready", diagnose.FalseReady, fault, "Widget", ".status.phase", "ready", false, falseReady},
	{Name: "healthy-history", Provocation: "edit", setup: healthyHistory},
}

// Operators that need more than the sample. Upgrade is also its own old version, with the flag --old.
var (
	Upgrade = Operator{"upgrade", diagnose.Upgrade, fault, "Deployment", "", "upgrade", false, versionInSelector}
	// Remade makes its child again during a deletion in the foreground.
	Remade = Operator{"remade", diagnose.StuckDeletion, fault, "ConfigMap", "", "delete", false, remade}
	// Exits is the panic that no library recovers from.
	Exits = Operator{"exits", diagnose.Panic, fault, "Widget", ".spec.hosts", "edit", false, exitOnNoHosts}
)

// ignoredEdit merges the hosts into the live map, so none is ever removed.
func ignoredEdit(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		config := &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
		return k.ensure(ctx, config, func() {
			if k.repaired || config.Data == nil {
				config.Data = map[string]string{}
			}
			config.Data["image"] = w.Spec.Image
			maps.Copy(config.Data, w.Spec.Hosts)
		})
	}))
}

func (k *kit) firstHost(w *Widget) string {
	if k.repaired && len(w.Spec.Hosts) == 0 {
		return ""
	}
	return slices.Sorted(maps.Keys(w.Spec.Hosts))[0]
}

func panicOnNoHosts(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		return k.setConfig(ctx, w, "primary", k.firstHost(w))
	}))
}

func exitOnNoHosts(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		primary := make(chan string)
		go func() { primary <- k.firstHost(w) }()
		return k.setConfig(ctx, w, "primary", <-primary)
	}))
}

// crashUnsafe takes its Secret for a sign that the ConfigMap, which it creates next, is there too.
func crashUnsafe(k *kit) error {
	b := k.widgets(&corev1.Secret{}, &corev1.ConfigMap{})
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		secret, config := &corev1.Secret{ObjectMeta: childOf(w, "")}, &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
		result, err := controllerutil.CreateOrUpdate(ctx, k.Client, secret, func() error { return nil })
		if err != nil || result != controllerutil.OperationResultCreated && !k.repaired {
			return err
		}
		return k.ensure(ctx, config, func() {})
	}))
}

// stuckDeletion needs the Widget's Secret to finish its finalizer.
func stuckDeletion(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		if w.DeletionTimestamp != nil && w.Spec.SecretName != "" {
			err := k.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.SecretName}, &corev1.Secret{})
			if err != nil && (!k.repaired || !apierrors.IsNotFound(err)) {
				return err
			}
		}
		if done, err := k.finalize(ctx, w); done {
			return err
		}
		return k.setConfig(ctx, w, "image", w.Spec.Image)
	}))
}

// leak gives its child no owner.
func leak(k *kit) error {
	b := k.widgets().Watches(&corev1.ConfigMap{}, &handler.EnqueueRequestForObject{}) // it has the Widget's name
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		config := &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
		if !k.repaired {
			config.OwnerReferences = nil
		}
		return k.ensure(ctx, config, func() {})
	}))
}

func remade(k *kit) error {
	k.ignoresDeletion = !k.repaired
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		return k.setConfig(ctx, w, "image", w.Spec.Image)
	}))
}

// falseReady keeps its phase when a write fails, while the kit moves the observed generation on.
func falseReady(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		err := k.setConfig(ctx, w, "image", w.Spec.Image)
		if err == nil {
			w.Status.Phase = "Ready"
		} else if k.repaired && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
			w.Status.Phase = "Failed"
		}
		return err
	}))
}

func versionInSelector(k *kit) error {
	labels := map[string]string{"app": "web"}
	if !k.repaired && !k.old {
		labels["version"] = "2"
	}
	return k.widgets(&appsv1.Deployment{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		d := &appsv1.Deployment{ObjectMeta: childOf(w, "")}
		return k.ensure(ctx, d, func() {
			d.Spec.Selector, d.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
			if len(d.Spec.Template.Spec.Containers) == 0 {
				d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "web", Image: "web"}}
			}
		})
	}))
}

// healthyHistory differs from a fresh create after most edits. It keeps a volume for each host that it ever had and
// its password, runs a Job for each generation, and turns down another Secret.
func healthyHistory(k *kit) error {
	b := k.widgets(&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.PersistentVolumeClaim{}, &batchv1.Job{})
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		config := &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
		err := k.ensure(ctx, config, func() {
			first, known := config.Data["secret"]
			if !known {
				first = w.Spec.SecretName
			}
			config.Data = map[string]string{"secret": first, "image": w.Spec.Image}
		})
		if err != nil {
			return err
		}
		w.Status.Message = ""
		if config.Data["secret"] != w.Spec.SecretName {
			w.Status.Message = "secretName cannot be changed"
		}
		_, err = k.setPassword(ctx, w, "", func(stored string) string { return cmp.Or(stored, rand.Text()) })
		for host := range w.Spec.Hosts {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: childOf(w, "-"+host)}
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
			claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
			err = errors.Join(err, k.ensure(ctx, claim, func() {}))
		}
		job := &batchv1.Job{ObjectMeta: childOf(w, fmt.Sprint("-migrate-", w.Generation))}
		job.Spec.Template.Spec = corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "migrate", Image: cmp.Or(w.Spec.Image, "web")}},
		}
		return errors.Join(err, k.ensure(ctx, job, func() {}))
	}))
}
