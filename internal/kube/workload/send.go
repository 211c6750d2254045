package workload

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// SendReady sends a patch that [ReadyPatch] made, and may change it.
//
// No status of a completed Job suits every server. Kubernetes 1.30 refuses the condition SuccessCriteriaMet
// unless the Job has a success policy, and newer versions demand it. So a refused patch is sent again without it.
func SendReady(patch map[string]any, send func(patch map[string]any) error) error {
	err := send(patch)
	status, _ := patch["status"].(object)
	conditions, isJob := status["conditions"].([]batchv1.JobCondition)
	if !isJob || !apierrors.IsInvalid(err) {
		return err
	}
	status["conditions"] = slices.DeleteFunc(conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobSuccessCriteriaMet
	})
	return send(patch)
}
