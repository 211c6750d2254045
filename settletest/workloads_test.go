package settletest_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/settletest"
)

func podTemplate(restart corev1.RestartPolicy) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{RestartPolicy: restart, Containers: []corev1.Container{{Name: "web", Image: "web"}}},
	}
}

func expectStatus(t *testing.T, c *settletest.Cluster, obj client.Object, want kstatus.Status) {
	t.Helper()
	kind, err := c.Client.GroupVersionKindFor(obj)
	ok(t, err)
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	ok(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), live))
	got, err := kstatus.Compute(live)
	ok(t, err)
	if got.Status != want {
		t.Errorf("the %s is %s (%s), want %s", kind.Kind, got.Status, got.Message, want)
	}
}

func TestMarkReadyHoldsUntilTheSpecChanges(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	meta := metav1.ObjectMeta{Namespace: c.Namespace(t), Name: "web"}
	pods := podTemplate(corev1.RestartPolicyAlways)
	selector, three := &metav1.LabelSelector{MatchLabels: pods.Labels}, new(int32(3))
	const scaleDown, edit = `{"spec":{"replicas":0}}`, `{"spec":{"minReadySeconds":1}}`
	for obj, change := range map[client.Object]string{
		&appsv1.Deployment{
			ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: three, Selector: selector, Template: pods},
		}: scaleDown,
		&appsv1.StatefulSet{
			ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: three, Selector: selector, Template: pods},
		}: scaleDown,
		&appsv1.DaemonSet{
			ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: pods},
		}: edit,
	} {
		obj = obj.DeepCopyObject().(client.Object)
		ok(t, c.Client.Create(t.Context(), obj))
		for range 2 {
			expectStatus(t, c, obj, kstatus.InProgressStatus)
			c.MarkReady(t, obj)
			expectStatus(t, c, obj, kstatus.CurrentStatus)
			ok(t, c.Client.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(change))))
		}
	}
}

func TestMarkReadyCompletesAJob(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	ns := c.Namespace(t)
	create := func(name string, suspend bool) *batchv1.Job {
		job := &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name},
			Spec: batchv1.JobSpec{
				Completions: new(int32(2)), Suspend: &suspend, Template: podTemplate(corev1.RestartPolicyNever),
			},
		}
		ok(t, c.Client.Create(t.Context(), job))
		return job
	}
	fresh, running := create("fresh", false), create("running", false)
	running.Status = batchv1.JobStatus{
		StartTime: &metav1.Time{Time: running.CreationTimestamp.AddDate(0, 0, 1)}, Active: 1,
	}
	ok(t, c.Client.Status().Update(t.Context(), running))
	for _, job := range []*batchv1.Job{fresh, running, fresh} {
		c.MarkReady(t, job)
		expectStatus(t, c, job, kstatus.CurrentStatus)
		if job.Status.Succeeded != 2 || job.Status.Active != 0 || job.Status.CompletionTime == nil {
			t.Errorf("%s is not complete: %+v", job.Name, job.Status)
		}
	}

	suspended := create("suspended", true)
	expectFailure(t, func(t testing.TB) { c.MarkReady(t, suspended) }, "Job "+ns+"/suspended cannot become ready")
}
