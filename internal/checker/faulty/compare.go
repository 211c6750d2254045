package faulty

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These operators misjudge whether an object is as they want it, or whose it is.

func defaults(k *kit) error {
	return k.widgets(&appsv1.Deployment{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		d := &appsv1.Deployment{ObjectMeta: childOf(w, "")}
		return k.ensure(ctx, d, func() {
			if k.repaired && d.ResourceVersion != "" {
				d.Spec.Template.Spec.Containers[0].Image = w.Spec.Image
				return
			}
			d.Spec = plainDeployment(w, d.Spec.Replicas)
		})
	}))
}

func plainDeployment(w *Widget, replicas *int32) appsv1.DeploymentSpec {
	labels := map[string]string{"app": w.Name}
	return appsv1.DeploymentSpec{
		Replicas: replicas,
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: w.Spec.Image}}},
		},
	}
}

// spelling asks for half a core as "0.5", which the server stores as "500m".
func spelling(k *kit) error {
	return k.widgets(&corev1.ResourceQuota{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		quota := &unstructured.Unstructured{}
		quota.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ResourceQuota"))
		quota.SetNamespace(w.Namespace)
		quota.SetName(w.Name)
		return k.ensure(ctx, quota, func() {
			cpu := "0.5"
			if k.repaired {
				cpu = new(resource.MustParse(cpu)).String()
			}
			quota.SetOwnerReferences(childOf(w, "").OwnerReferences)
			quota.Object["spec"] = map[string]any{"hard": map[string]any{"cpu": cpu}}
		})
	}))
}

// admission sets a status field that its CRD lacks.
func admission(k *kit) error {
	return k.widgets().Complete(k.each(func(_ context.Context, w *Widget) error {
		if k.repaired {
			w.Status.Message = "https://" + w.Name + ".example"
		} else {
			w.Status.Endpoint = "https://" + w.Name + ".example"
		}
		return nil
	}))
}

// prunedLoop dates each change of that field, and finds it changed in every pass.
func prunedLoop(k *kit) error {
	return k.widgets().Complete(k.each(func(_ context.Context, w *Widget) error {
		field := &w.Status.Endpoint
		if k.repaired {
			field = &w.Status.Message
		}
		if endpoint := "https://" + w.Name + ".example"; *field != endpoint {
			*field, w.Status.LastSync = endpoint, time.Now().UTC().Format(time.RFC3339Nano)
		}
		return nil
	}))
}

// fight runs two controllers that both want to set one key.
func fight(k *kit) error {
	for _, name := range []string{"blue", "green"} {
		own := *k
		own.Client = client.WithFieldOwner(k.Client, "faulty-fight-"+name)
		key := "mode"
		if k.repaired {
			key = name
		}
		err := ctrl.NewControllerManagedBy(k.mgr).Named(name).For(&Widget{}).Owns(&corev1.ConfigMap{}).
			Complete(k.each(func(ctx context.Context, w *Widget) error {
				config := &corev1.ConfigMap{ObjectMeta: childOf(w, ""), Data: map[string]string{}}
				return own.ensure(ctx, config, func() { config.Data[key] = name })
			}))
		if err != nil {
			return err
		}
	}
	return nil
}

func fightLabels(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		config := &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
		return k.ensure(ctx, config, func() {
			if !k.repaired {
				config.Labels = nil
			}
			metav1.SetMetaDataLabel(&config.ObjectMeta, "app", w.Name)
		})
	}))
}

// fightReplicas has no count of its own, and leaves out the one that is there.
func fightReplicas(k *kit) error {
	return k.widgets(&appsv1.Deployment{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		d := &appsv1.Deployment{ObjectMeta: childOf(w, "")}
		return k.ensure(ctx, d, func() {
			if d.ResourceVersion == "" {
				d.Spec = plainDeployment(w, nil)
			} else if !k.repaired && *d.Spec.Replicas != 1 {
				d.Spec.Replicas = nil
			}
			d.Spec.Template.Spec.Containers[0].Image = w.Spec.Image
		})
	}))
}

func recreate(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		if k.repaired {
			return k.setConfig(ctx, w, "image", w.Spec.Image)
		}
		config := &corev1.ConfigMap{ObjectMeta: childOf(w, ""), Data: map[string]string{"image": w.Spec.Image}}
		if err := k.Delete(ctx, config); client.IgnoreNotFound(err) != nil {
			return err
		}
		return k.Create(ctx, config)
	}))
}

// children looks for its child under another label than it gives it.
func children(k *kit) error {
	if k.repaired {
		return generateChild(k, k.live, "widget")
	}
	return generateChild(k, k.live, "owner")
}

// childrenFromCache looks for its child in a cache that may not have it yet.
func childrenFromCache(k *kit) error {
	if k.repaired {
		return generateChild(k, k.live, "widget")
	}
	return generateChild(k, k.Client, "widget")
}

func generateChild(k *kit, reader client.Reader, label string) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(reconcileOnly(k, func(ctx context.Context, w *Widget) error {
		var have corev1.ConfigMapList
		err := reader.List(ctx, &have, client.InNamespace(w.Namespace), client.MatchingLabels{label: w.Name})
		if err != nil || len(have.Items) > 0 {
			return err
		}
		config := &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
		config.Name, config.GenerateName, config.Labels = "", w.Name+"-", map[string]string{"widget": w.Name}
		return k.Create(ctx, config)
	}))
}
