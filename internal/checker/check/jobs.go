package check

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/kube/workload"
)

// maxJobStages is how many Jobs in a row are finished, where each leads to the next.
const maxJobStages = 4

const noJobs = inapplicable("the operator has no Jobs")

// finishedJob is one of the operator's Jobs, as it was when it had finished.
type finishedJob struct {
	*target
	object *unstructured.Unstructured
}

// provokeJobs finishes the operator's Jobs, and then deletes those that have a TTL as if that had run out.
func (r *run) provokeJobs(ctx context.Context) (string, error) {
	if len(r.jobs()) == 0 {
		return "", noJobs
	}
	var finished []finishedJob
	for range maxJobStages {
		r.begin(diagnose.Input)
		more, err := r.finishJobs(ctx, finished)
		if err != nil {
			return "", err
		}
		if len(more) == 0 {
			break
		}
		finished = append(finished, more...)
		if err := r.catchUp(ctx); err != nil {
			return "", err
		}
		if r.judgeReruns(finished, "Once it had finished") {
			return "finished " + report.Count(len(finished), "Job"), nil
		}
	}
	if len(finished) == 0 {
		return "", inapplicable("none of the operator's Jobs could finish: they are suspended, or the server refused")
	}
	expired := where(finished, func(j finishedJob) bool {
		_, hasTTL, _ := unstructured.NestedInt64(j.object.Object, "spec", "ttlSecondsAfterFinished")
		return hasTTL
	})
	detail := fmt.Sprintf("finished %s, and deleted the %d with a TTL",
		report.Count(len(finished), "Job"), len(expired))
	if len(expired) == 0 {
		return detail, nil
	}
	r.begin(diagnose.Input)
	targets := make([]*target, len(expired))
	for i, j := range expired {
		targets[i] = j.target
	}
	if err := r.each(ctx, targets, func(t *target) error { return r.api.delete(ctx, t) }); err != nil {
		return "", err
	}
	if err := r.catchUp(ctx); err != nil {
		return "", err
	}
	r.judgeReruns(finished, "Once it had finished and its TTL had removed it")
	return detail, nil
}

func (r *run) jobs() []*target {
	return where(r.rec.childList(), func(t *target) bool { return t.resource.String() == jobResource })
}

// finishJobs returns the Jobs that are complete now, and were not known to be.
func (r *run) finishJobs(ctx context.Context, known []finishedJob) ([]finishedJob, error) {
	jobs := where(r.jobs(), func(t *target) bool {
		return !slices.ContainsFunc(known, func(j finishedJob) bool { return j.target == t })
	})
	jobs = choose(r, jobs, maxWoken)
	// The operator may delete a Job as soon as it ends, so each is kept as it was then.
	finished := make([]finishedJob, len(jobs))
	err := r.each(ctx, jobs, func(t *target) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			r.proxy.Flush()
			job := r.rec.stored(t.key)
			if job == nil {
				return nil
			}
			if patch := workload.ReadyPatch(job); patch != nil {
				if err := r.sendReady(ctx, t, patch); err != nil {
					return err
				}
			} else if !workload.IsComplete(job) {
				return nil
			}
			finished[slices.Index(jobs, t)] = finishedJob{t, job}
			return nil
		})
	})
	return where(finished, func(j finishedJob) bool { return j.target != nil }), err
}

// catchUp sees to it that the operator has looked at what changed, even one that would only poll for it.
func (r *run) catchUp(ctx context.Context) error {
	if err := r.quiet(ctx); err != nil || len(r.unexplainedWrites()) > 0 {
		return err
	}
	_, err := r.restart(ctx, diagnose.Input)
	return err
}

// judgeReruns reports whether the current step has created a Job that repeats a finished one.
func (r *run) judgeReruns(finished []finishedJob, once string) bool {
	created := where(r.unexplainedWrites(), write.createsJob)
	found := false
	for _, w := range created {
		job := r.rec.stored(key{w.resource, w.object.Namespace, w.object.Name})
		repeats := func(j finishedJob) bool { return diagnose.SameJob(j.object.Object, job.Object) }
		if job == nil || !slices.ContainsFunc(finished, repeats) {
			continue
		}
		found = true
		r.record(diagnose.Finding{
			Cause: diagnose.Recreate, Severity: diagnose.Warning, Object: w.object, Paths: []string{".metadata.uid"},
			Writers: []string{w.writer}, Count: w.count,
			Evidence: once + ", the operator ran this Job again, with no new input.",
			Fix:      "Record that the work is done somewhere that outlives the Job, and look there first.",
		})
	}
	return found
}
