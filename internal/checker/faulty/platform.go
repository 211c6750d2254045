package faulty

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/settle/settle/internal/checker/diagnose"
)

// platformOperators have faults that show only when a platform does things to their children.
var platformOperators = []Operator{
	{"admission-loop", diagnose.Admission, fault, "Deployment", ".spec.template.spec.containers",
		"admission", false, admissionLoop},
	{"admission-job", diagnose.Admission, fault, "Job", ".spec.template.spec.tolerations",
		"admission", false, admissionJob},
	{"fight-pull-secrets", diagnose.Fight, fault, "ServiceAccount", ".imagePullSecrets",
		"rival", false, fightPullSecrets},
	{"fight-webhook", diagnose.Fight, fault, "ValidatingWebhookConfiguration",
		".webhooks[*].namespaceSelector.matchExpressions", "rival", false, fightWebhook},
	{"recreate-job", diagnose.Recreate, waste, "Job", ".metadata.uid", "jobs", false, recreateJob},
	{"no-backoff-job", diagnose.NoBackoff, waste, "Job", "", "fail-jobs", false, noBackoffOnJob},
	{"missed-readiness", diagnose.MissedWakeup, fault, "Widget", ".status.phase", "children", false, missedReadiness},
	{"regenerated-unrolled", diagnose.Regenerated, waste, "Secret", ".data.password",
		"children", false, regeneratedUnrolled},
}

// unlisted operators have tests of their own, mostly because they need more than [Sample]. Only [Named] finds them.
var unlisted = []Operator{
	{"missed-resume", diagnose.MissedWakeup, fault, "ConfigMap", ".data.image", "inputs", false, missedResume},
	{"clock-paused", diagnose.Clock, fault, "Widget", ".status.lastSync", "inputs", false, clockWhilePaused},
	{"children-slow", diagnose.Children, fault, "ConfigMap", ".metadata.name", "duplicates", false, childrenSlow},
	{Name: "healthy-hashed-name", Provocation: "fail-writes", setup: healthyHashedName},
	{Name: "healthy-backlog", setup: healthyBacklog},
	{Name: "retries-everything", setup: retryingAll.under(withoutCache)},
}

// PausedAnnotation pauses the operators "missed-resume" and "clock-paused" while it is "true" on a Widget.
const PausedAnnotation = "faulty.settle.dev/paused"

func podTemplate(w *Widget) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": w.Name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: w.Spec.Image}}},
	}
}

// setDeployment sets only the image and what mutate sets.
func (k *kit) setDeployment(ctx context.Context, w *Widget, mutate func(*corev1.PodTemplateSpec)) error {
	template := podTemplate(w)
	d := &appsv1.Deployment{ObjectMeta: childOf(w, "")}
	return k.ensure(ctx, d, func() {
		if d.ResourceVersion == "" {
			d.Spec.Selector, d.Spec.Template = &metav1.LabelSelector{MatchLabels: template.Labels}, template
		}
		d.Spec.Template.Spec.Containers[0].Image = w.Spec.Image
		mutate(&d.Spec.Template)
	})
}

// admissionLoop removes the containers that it does not know, and looks again shortly.
func admissionLoop(k *kit) error {
	return k.widgets(&appsv1.Deployment{}).Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
		var result ctrl.Result
		err := k.setDeployment(ctx, w, func(template *corev1.PodTemplateSpec) {
			if !k.repaired && len(template.Spec.Containers) > 1 {
				template.Spec.Containers, result.RequeueAfter = template.Spec.Containers[:1], 100*time.Millisecond
			}
		})
		return result, err
	}))
}

func newJob(w *Widget) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: childOf(w, "-migrate"), Spec: batchv1.JobSpec{Template: podTemplate(w)}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return job
}

// admissionJob replaces a Job whose resources are not the ones that it asked for.
func admissionJob(k *kit) error {
	return k.widgets(&batchv1.Job{}).Complete(reconcileOnly(k, func(ctx context.Context, w *Widget) error {
		want, have := newJob(w), &batchv1.Job{}
		err := k.live.Get(ctx, client.ObjectKeyFromObject(want), have)
		if apierrors.IsNotFound(err) {
			return k.Create(ctx, want)
		}
		if err != nil {
			return err
		}
		asked, got := want.Spec.Template.Spec.Containers[0], have.Spec.Template.Spec.Containers[0]
		if asked.Image == got.Image && (k.repaired || equality.Semantic.DeepEqual(asked.Resources, got.Resources)) {
			return nil
		}
		return k.Delete(ctx, have, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}))
}

// fightPullSecrets filters out edits of its ServiceAccount and its Widget, so only a resync brings its next pass.
func fightPullSecrets(k *kit) error {
	b := k.filtered(predicate.GenerationChangedPredicate{}).
		Owns(&corev1.ServiceAccount{}, builder.WithPredicates(k.generationFilter()))
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		account := &corev1.ServiceAccount{ObjectMeta: childOf(w, "")}
		own := corev1.LocalObjectReference{Name: "registry"}
		return k.ensure(ctx, account, func() {
			if !k.repaired {
				account.ImagePullSecrets = nil
			}
			if !slices.Contains(account.ImagePullSecrets, own) {
				account.ImagePullSecrets = append(account.ImagePullSecrets, own)
			}
		})
	}))
}

// recreateJob takes the absence of its Job to mean that the work is still to be done.
func recreateJob(k *kit) error {
	return k.widgets(&batchv1.Job{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		if k.repaired && w.Status.Phase == "Migrated" {
			return nil
		}
		job := newJob(w)
		job.Spec.TTLSecondsAfterFinished = new(int32(3600))
		if err := k.ensure(ctx, job, func() {}); err != nil {
			return err
		}
		if job.Status.Succeeded > 0 {
			w.Status.Phase = "Migrated"
		}
		return nil
	}))
}

// noBackoffOnJob replaces a failed Job at once. Its twin gives up.
func noBackoffOnJob(k *kit) error {
	return k.widgets(&batchv1.Job{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		job := newJob(w)
		if err := k.ensure(ctx, job, func() {}); err != nil || job.Status.Failed == 0 {
			return err
		}
		if k.repaired {
			w.Status.Phase = "Failed"
			return nil
		}
		return k.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground),
			client.Preconditions{UID: &job.UID})
	}))
}

// regeneratedUnrolled makes a new password if the old one is lost, and does not tell the Pods.
func regeneratedUnrolled(k *kit) error {
	b := k.widgets(&corev1.Secret{}, &appsv1.Deployment{})
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		password, err := k.setPassword(ctx, w, "", func(stored string) string {
			if stored == "" {
				return rand.Text()
			}
			return stored
		})
		if err != nil {
			return err
		}
		return k.setDeployment(ctx, w, func(template *corev1.PodTemplateSpec) {
			template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
				{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: w.Name}}},
			}
			if k.repaired {
				checksum := fmt.Sprintf("%x", sha256.Sum256([]byte(password)))
				metav1.SetMetaDataAnnotation(&template.ObjectMeta, "checksum", checksum)
			}
		})
	}))
}

// missedReadiness polls while its Deployment rolls out, and filters out what its status says after that.
func missedReadiness(k *kit) error {
	b := k.widgets().Owns(&appsv1.Deployment{}, builder.WithPredicates(k.generationFilter()))
	return b.Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
		err := k.setDeployment(ctx, w, func(*corev1.PodTemplateSpec) {})
		var d appsv1.Deployment
		if err == nil {
			err = k.Get(ctx, client.ObjectKeyFromObject(w), &d)
		}
		w.Status.Phase = "Pending"
		if err != nil {
			return ctrl.Result{}, err
		}
		if d.Status.ObservedGeneration < d.Generation {
			return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
		}
		if d.Status.ReadyReplicas > 0 {
			w.Status.Phase = "Ready"
		}
		return ctrl.Result{}, nil
	}))
}

// missedResume filters out the event that ends a pause.
func missedResume(k *kit) error {
	b := k.filtered(k.generationFilter(), &corev1.ConfigMap{})
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		if w.Annotations[PausedAnnotation] == "true" {
			return nil
		}
		return k.setConfig(ctx, w, "image", w.Spec.Image)
	}))
}

// clockWhilePaused dates its pause anew on each pass.
func clockWhilePaused(k *kit) error {
	return k.widgets().Complete(k.each(func(_ context.Context, w *Widget) error {
		switch {
		case w.Annotations[PausedAnnotation] != "true":
			w.Status.LastSync = ""
		case w.Status.LastSync == "" || !k.repaired:
			w.Status.LastSync = time.Now().UTC().Format(time.RFC3339Nano)
		}
		return nil
	}))
}

// childrenSlow gives its child a namespace of its own, looks for it in the Widget's, and resyncs.
func childrenSlow(k *kit) error {
	b := k.filtered(predicate.GenerationChangedPredicate{})
	return b.Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
		resync, labels := ctrl.Result{RequeueAfter: 4 * time.Second}, map[string]string{"widget": string(w.UID)}
		where := w.Namespace
		if k.repaired {
			where = metav1.NamespaceAll
		}
		var have corev1.ConfigMapList
		err := k.live.List(ctx, &have, client.InNamespace(where), client.MatchingLabels(labels))
		if err != nil || len(have.Items) > 0 {
			return resync, err
		}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: w.Name + "-"}}
		if err := k.Create(ctx, namespace); err != nil {
			return ctrl.Result{}, err
		}
		child := metav1.ObjectMeta{Namespace: namespace.Name, Name: w.Name, Labels: labels}
		return resync, k.Create(ctx, &corev1.ConfigMap{ObjectMeta: child})
	}))
}

// fightWebhook keeps a webhook, which has no rules and so is never called, and resets its namespace selector.
func fightWebhook(k *kit) error {
	toWidget := func(_ context.Context, config client.Object) []ctrl.Request {
		if config.GetName() != k.namespace {
			return nil
		}
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: k.namespace, Name: "web"}}}
	}
	b := k.widgets().Watches(&registrationv1.ValidatingWebhookConfiguration{},
		handler.EnqueueRequestsFromMapFunc(toWidget))
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		config := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}
		return k.ensure(ctx, config, func() {
			if config.ResourceVersion == "" {
				config.Webhooks = []registrationv1.ValidatingWebhook{{
					Name: "widgets.faulty.settle.dev", AdmissionReviewVersions: []string{"v1"},
					SideEffects:  new(registrationv1.SideEffectClassNone),
					ClientConfig: registrationv1.WebhookClientConfig{URL: new("https://127.0.0.1")},
				}}
			}
			if !k.repaired {
				config.Webhooks[0].NamespaceSelector = &metav1.LabelSelector{}
			}
		})
	}))
}
