package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
)

const (
	// podInterval is how often pods are looked for. Watching them would cache all of a cluster's.
	podInterval = 2 * time.Second
	// lostPodAfter is how long a pod may exceed its grace period before its node counts as dead.
	lostPodAfter = time.Minute
)

// stopOldPods returns nil once no pod of the provider is left to answer a
// conversion call. Applying the Deployments as usual starts the new pods.
func (in installer) stopOldPods(ctx context.Context) error {
	for _, c := range in.result.Components {
		if c.GroupKind != render.Deployment {
			continue
		}
		t, err := in.target(ctx, c)
		if err != nil {
			return in.failed(err)
		}
		t.stop()
		if err := in.apply(ctx, t); err != nil {
			return err
		}
	}
	deployments, err := in.scaleDownDropped(ctx)
	if err != nil {
		return in.failed(err)
	}
	var pods corev1.PodList
	err = in.live.List(ctx, &pods, client.InNamespace(in.provider.GetNamespace()), client.UnsafeDisableDeepCopy)
	if err != nil {
		return in.failed(fmt.Errorf("listing pods: %w", err))
	}
	for _, d := range deployments {
		runs := func(pod corev1.Pod) bool { return belongs(&pod, &d) && alive(&pod, in.pass.Now()) }
		if d.Status.Replicas > 0 || slices.ContainsFunc(pods.Items, runs) {
			in.pass.After(podInterval)
			condition, _ := installStep(in.provider)
			return waiting(condition, api.ReasonStoppingPods,
				"a CRD gains a version, so the pods of Deployment %s must stop first", d.Name)
		}
	}
	return nil
}

// stoppingPods reports whether the last pass ended in waiting for old pods.
func stoppingPods(provider api.Provider) bool {
	ready := meta.FindStatusCondition(provider.GetStatus().Conditions, converge.ConditionReady)
	return ready != nil && ready.Reason == api.ReasonStoppingPods
}

// scaleDownDropped returns all the provider's Deployments, after scaling down those that the new release drops.
func (in installer) scaleDownDropped(ctx context.Context) ([]appsv1.Deployment, error) {
	var list appsv1.DeploymentList
	if err := in.live.List(ctx, &list, client.InNamespace(in.provider.GetNamespace())); err != nil {
		return nil, fmt.Errorf("listing Deployments: %w", err)
	}
	own := slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool {
		return !slices.ContainsFunc(d.OwnerReferences, refersTo(in.provider)) ||
			d.Labels[providerLabel] != api.ManifestLabel(in.provider)
	})
	wanted := idsOf(in.result)
	for _, d := range own {
		if wanted.Has(render.ID{GroupKind: render.Deployment, Namespace: d.Namespace, Name: d.Name}) ||
			*d.Spec.Replicas == 0 {
			continue
		}
		d.Spec.Replicas = new(int32(0))
		if err := in.pass.Patch(ctx, &d); err != nil {
			return nil, err
		}
	}
	return own, nil
}

// belongs prefers the name of a pod's ReplicaSet to the selector, which two
// providers in one namespace may share, and which an upgrade may change.
func belongs(pod *corev1.Pod, d *appsv1.Deployment) bool {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		hash, ok := strings.CutPrefix(owner.Name, d.Name+"-")
		return owner.Kind == "ReplicaSet" && ok && !strings.Contains(hash, "-")
	}
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

func alive(pod *corev1.Pod, now time.Time) bool {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !ended && (pod.DeletionTimestamp == nil || now.Sub(pod.DeletionTimestamp.Time) < lostPodAfter)
}
