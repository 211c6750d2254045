package check

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/kube/workload"
)

const (
	podResource = "pods"
	jobResource = "jobs.batch"
)

// podSpecPaths says where each kind of workload has the spec of its Pods. ReplicaSets are left out:
// platforms leave them alone, since their Deployment would then make another, without end.
var podSpecPaths = map[string][]string{
	podResource:         {"spec"},
	jobResource:         {"spec", "template", "spec"},
	"deployments.apps":  {"spec", "template", "spec"},
	"statefulsets.apps": {"spec", "template", "spec"},
	"daemonsets.apps":   {"spec", "template", "spec"},
	"cronjobs.batch":    {"spec", "jobTemplate", "spec", "template", "spec"},
}

func (k key) isWorkload() bool { return podSpecPaths[k.resource.String()] != nil }

// hasFixedPods reports whether a workload's containers can be set only as it is created.
func (k key) hasFixedPods() bool {
	return k.resource.String() == podResource || k.resource.String() == jobResource
}

// workloads returns the workloads among the operator's children.
func (r *run) workloads() []*target { return where(r.rec.childList(), (*target).isWorkload) }

// needsStandIn reports whether a built-in controller would act on this version of an object.
func needsStandIn(k key, stored object) bool {
	return slices.Contains(workload.Resources, k.resource.String()) ||
		(&unstructured.Unstructured{Object: stored}).GetDeletionTimestamp() != nil
}

// standInForControllers does the little of kube-controller-manager's work that operators wait for:
// it removes Kubernetes' own finalizers and the rival's, collects garbage during trials and, if asked to,
// marks workloads ready.
func (r *run) standInForControllers(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(tick):
			}
			var standInQueue map[key]bool
			r.rec.locked(func() { standInQueue, r.rec.standInQueue = r.rec.standInQueue, map[key]bool{} })
			for k := range standInQueue {
				if obj := r.rec.stored(k); obj != nil {
					// A failure means that the object has changed or gone, and a change brings it back here.
					_ = r.standIn(ctx, targetOf(k.resource, obj), obj)
				}
			}
			r.collectGarbage(ctx)
		}
	})
	return func() { cancel(); wg.Wait() }
}

func (r *run) standIn(ctx context.Context, t *target, obj *unstructured.Unstructured) error {
	lock := object{"resourceVersion": obj.GetResourceVersion()}
	if obj.GetDeletionTimestamp() != nil {
		var collecting bool
		r.rec.locked(func() { collecting = r.rec.collecting })
		kept := slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool {
			return f == metav1.FinalizerOrphanDependents || f == metav1.FinalizerDeleteDependents && !collecting ||
				strings.HasPrefix(f, "kubernetes.io/") || f == rivalFinalizer
		})
		if len(kept) == len(obj.GetFinalizers()) {
			return nil
		}
		lock["finalizers"] = kept
		return r.api.merge(ctx, t, object{"metadata": lock})
	}
	if t.resource.String() == jobResource && r.failingJobs.Load() {
		return r.failJob(ctx, t, obj)
	}
	observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	patch := workload.ReadyPatch(obj)
	isJob := t.resource.String() == jobResource
	switch {
	case patch == nil || observed == obj.GetGeneration():
		return nil
	case !isJob && r.holdingRollouts.Load():
		patch = heldRolloutPatch(obj)
	case !r.ReadyWorkloads && (!isJob || !r.finishingJobs.Load()):
		return nil
	}
	return r.sendReady(ctx, t, patch)
}

func (r *run) sendReady(ctx context.Context, t *target, patch object) error {
	return workload.SendReady(patch, func(patch object) error {
		return r.api.patch(ctx, t, types.MergePatchType, patch, "status")
	})
}
