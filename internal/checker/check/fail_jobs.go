package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/kube/workload"
)

// mostJobTries is more tries than a back-off makes without a pause of a second, or than a usual limit allows.
const mostJobTries = 12

// provokeFailedJobs applies the samples anew, and has every Job fail as soon as it is created.
func (r *run) provokeFailedJobs(ctx context.Context) (string, error) {
	if !slices.ContainsFunc(r.baseline, write.createsJob) {
		return "", noJobs
	}
	defer r.failingJobs.Store(false)
	if err := r.replay(ctx, func() { r.failingJobs.Store(true) }); err != nil {
		return "", err
	}
	failed, err := r.until(ctx, r.window(r.Patience), func() bool { return r.failedJobs.Load() > 0 })
	if err != nil {
		return "", err
	}
	if !failed {
		return "", inapplicable("once the samples were applied anew, the operator ran no Job that could fail")
	}
	silent := r.silence()
	_, err = r.until(ctx, r.window(4*busyTimeout), func() bool {
		return len(r.retriedJobs()) > 0 || silent() > r.window(time.Second) || r.busyWithoutJobs()
	})
	if err != nil {
		return "", err
	}
	r.failingJobs.Store(false)
	detail := "applied the samples anew, and failed " + report.Count(int(r.failedJobs.Load()), "Job")
	retried := r.retriedJobs()
	for _, w := range retried {
		r.record(diagnose.Finding{
			Cause: diagnose.NoBackoff, Severity: diagnose.Warning, Object: w.object, Writers: []string{w.writer},
			Evidence: fmt.Sprintf("Each time this Job failed, the operator ran it again at once, %d times.", w.count),
			Fix:      "Wait longer after each failed Job, or give up after a few and say so in the status.",
			Count:    w.count,
		})
	}
	if len(retried) > 0 {
		return detail, nil
	}
	// The code that reports a failure may have a loop of its own.
	_, err = r.watchAtRest(ctx, shortRest)
	return detail, err
}

func (w write) createsJob() bool {
	return w.outcome == diagnose.Created && w.resource.String() == jobResource
}

// retriedJobs returns the Jobs that this step has created far more often than the first run did.
func (r *run) retriedJobs() []write {
	return where(r.snapshot().writes, func(w write) bool {
		usual := 0
		for _, b := range alike(r.baseline, []write{w}) {
			usual += b.count
		}
		return w.createsJob() && w.count > mostJobTries*max(usual, 1)
	})
}

// busyWithoutJobs reports whether the operator, though not silent, has long stopped creating Jobs.
func (r *run) busyWithoutJobs() bool {
	for sent, t := range r.snapshot().requests {
		if sent.resource.String() == jobResource && !sent.verb.Reads() && r.since(t.last) < busyTimeout/2 {
			return false
		}
	}
	return true
}

// failJob ends a Job as its controller does once the Pods have used up their tries.
func (r *run) failJob(ctx context.Context, t *target, job *unstructured.Unstructured) error {
	if workload.ReadyPatch(job) == nil {
		return nil // it is suspended, or has ended
	}
	since := job.GetCreationTimestamp()
	var conditions []batchv1.JobCondition
	for _, kind := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
		conditions = append(conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: since,
			Reason: batchv1.JobReasonBackoffLimitExceeded, Message: "settle check failed this Job",
		})
	}
	limit, _, _ := unstructured.NestedInt64(job.Object, "spec", "backoffLimit")
	err := r.api.patch(ctx, t, types.MergePatchType, object{
		"metadata": object{"resourceVersion": job.GetResourceVersion()},
		"status":   batchv1.JobStatus{StartTime: &since, Failed: int32(min(limit, 100) + 1), Conditions: conditions},
	}, "status")
	if err == nil {
		r.failedJobs.Add(1)
	}
	return err
}
