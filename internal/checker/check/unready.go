package check

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/workload"
)

// tryUnready has the Pods of one workload turn unready and recover, which changes nothing but its status.
// It reports whether there was a workload to do that to.
func (r *run) tryUnready(ctx context.Context) (bool, error) {
	const refused = inapplicable("the status could not be changed")
	candidates := where(r.workloads(), func(t *target) bool { return t.resource.Group == appsv1.GroupName })
	if !r.ReadyWorkloads || len(candidates) == 0 {
		return false, nil
	}
	t := choose(r, candidates, 1)[0]
	set := func(patchFor func(*unstructured.Unstructured) object) func() error {
		return func() error {
			err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
				r.proxy.Flush()
				stored := r.rec.stored(t.key)
				if stored == nil {
					return refused
				}
				return r.api.patch(ctx, t, types.MergePatchType, patchFor(stored), "status")
			})
			if err != nil {
				return refused
			}
			return nil
		}
	}
	fail, restore := set(unreadyPatch), set(workload.ReadyPatch)
	// An operator with this fault may not even know that the workload is ready.
	if _, err := r.restart(ctx, diagnose.Input); err != nil {
		return false, err
	}
	_, err := r.expectAnswer(ctx, "the readiness of "+t.ref.String()+" changed", fail, restore)
	if err == nil {
		r.begin(diagnose.Input)
		err = restore()
	}
	if errors.Is(err, refused) {
		return false, ctx.Err()
	}
	if err != nil {
		return false, err
	}
	return true, r.catchUp(ctx)
}

// unreadyPatch returns the patch for the status of a workload whose Pods all fail their readiness probes.
func unreadyPatch(obj *unstructured.Unstructured) object {
	if obj.GetKind() == "DaemonSet" {
		return object{"status": object{"numberReady": 0, "numberAvailable": 0, "numberUnavailable": 1}}
	}
	status := object{"readyReplicas": 0, "availableReplicas": 0}
	if obj.GetKind() == "Deployment" {
		since := obj.GetCreationTimestamp()
		status["unavailableReplicas"], _, _ = unstructured.NestedInt64(obj.Object, "spec", "replicas")
		status["conditions"] = []appsv1.DeploymentCondition{{
			Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable",
			LastUpdateTime: since, LastTransitionTime: since,
		}}
	}
	return object{"status": status}
}
