package converge_test

import (
	"context"
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge"
)

func (b *bed) batchJob(name, image string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: b.meta(name)}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	job.Spec.Template.Spec.Containers = []corev1.Container{{Name: "run", Image: image}}
	return job
}

func (b *bed) editStatus(job *batchv1.Job, status string) {
	b.t.Helper()
	b.must(b.cluster.Client.Status().Patch(b.t.Context(), job, mergePatch(`{"status": %s}`, status)))
}

const (
	jobRuns  = `{"startTime": "2026-01-01T00:00:00Z"}`
	jobFails = `{"startTime": "2026-01-01T00:00:00Z",
		"conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]}`
)

func TestHealthyWaitsForWorkloads(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) { sites.Applies(&appsv1.Deployment{}).Applies(&batchv1.Job{}) },
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			web, job := &appsv1.Deployment{ObjectMeta: b.meta("web")}, b.batchJob(s.Spec.Text, "image")
			web.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
			web.Spec.Template.Labels = web.Spec.Selector.MatchLabels
			web.Spec.Template.Spec.Containers = []corev1.Container{{Name: "web", Image: "image"}}
			if err := errors.Join(p.Apply(ctx, web), p.Apply(ctx, job)); err != nil {
				return err
			}
			return p.Healthy(web, job)
		})
	site := b.createSite(SiteSpec{Text: "first"})
	b.expectContains(b.awaitReason(site, "ChildNotReady").Message, "Deployment "+b.ns+"/web", "Job")
	b.cluster.MarkReady(t, &appsv1.Deployment{ObjectMeta: b.meta("web")})
	b.editStatus(b.batchJob("first", ""), jobRuns)
	b.await(site, "only the Job that runs", func() bool {
		return condition(site, converge.ConditionReady).Message == "Job "+b.ns+"/first: it has not finished"
	})
	b.cluster.MarkReady(t, b.batchJob("first", ""))
	b.awaitReason(site, "Succeeded")

	b.edit(site, `{"spec": {"text": "second"}}`)
	b.awaitReason(site, "ChildNotReady")
	b.editStatus(b.batchJob("second", ""), jobFails)
	b.awaitReason(site, "ChildFailed")
}

func TestAFinishedJobDoesNotRunAgain(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) { sites.Applies(&batchv1.Job{}) },
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			job := b.batchJob(s.Spec.Text, "image")
			job.Spec.TTLSecondsAfterFinished = new(int32(0))
			return errors.Join(p.RunJob(ctx, job), p.Prune(ctx))
		})
	site, job := b.createSite(SiteSpec{Text: "first"}), b.batchJob("first", "")
	b.awaitReason(site, "ChildNotReady")
	b.await(job, "no time to live yet", func() bool { return job.Spec.TTLSecondsAfterFinished == nil })
	b.cluster.MarkReady(t, job)
	b.await(job, "its time to live", func() bool { return job.Spec.TTLSecondsAfterFinished != nil })
	b.awaitReason(site, "Succeeded")

	b.Stop(t)
	b.must(b.cluster.Client.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	b.must(b.cluster.Client.Status().Patch(t.Context(), site, mergePatch(`{"status": null}`))) // as a restore does
	b.Start(t)
	b.awaitReason(site, "Succeeded")
	b.expectRest()
	b.awaitGone(job)

	b.edit(site, `{"spec": {"text": "second"}}`)
	b.awaitReason(site, "ChildNotReady")
	b.editStatus(b.batchJob("second", ""), jobFails)
	b.awaitReason(site, "ChildFailed")
}

func TestAnImmutableFieldStalls(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) { sites.Applies(&batchv1.Job{}) },
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			return p.Apply(ctx, b.batchJob("job", s.Spec.Text))
		})
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitReason(site, "Succeeded")
	b.edit(site, `{"spec": {"text": "two"}}`)
	want := "applying Job " + b.ns + "/job: spec.template cannot be changed, since it is immutable"
	got := b.awaitReason(site, "Immutable").Message
	if got != want || condition(site, converge.ConditionStalled).Status != "True" {
		t.Errorf("want it stalled with %q, got %v", want, site.Status.Conditions)
	}
	b.Settle(t)
	b.editStatus(b.batchJob("job", ""), jobRuns)
	b.ExpectQuiet(t)
}

func TestATerminatingChildIsWaitedFor(t *testing.T) {
	b := newBed(t)
	prune := func(ctx context.Context, p *converge.Pass, _ *Site) error { return p.Prune(ctx) }
	b.run(func(sites builder) { sites.Applies(&corev1.ConfigMap{}).Finalize("test.settle.dev/pages", prune) },
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			for _, name := range s.Spec.Pages {
				if err := p.Apply(ctx, b.page(name, "")); err != nil {
					return err
				}
			}
			return p.Prune(ctx)
		})
	site := b.createSite(SiteSpec{Pages: []string{"deleted", "pruned", "last"}})
	for _, step := range []struct {
		page string
		act  func()
	}{
		{"deleted", func() { b.delete(b.page("deleted", "")) }},
		{"pruned", func() { b.edit(site, `{"spec": {"pages": ["last"]}}`) }},
		{"last", func() { b.delete(site) }},
	} {
		b.awaitReason(site, "Succeeded")
		b.edit(b.page(step.page, ""), `{"metadata": {"finalizers": ["test.settle.dev/hold"]}}`)
		step.act()
		b.expectContains(b.awaitReason(site, "Terminating").Message, "ConfigMap "+b.ns+"/"+step.page, "test.settle.dev/hold")
		b.edit(b.page(step.page, ""), `{"metadata": {"finalizers": null}}`)
	}
	b.awaitGone(site)
}
