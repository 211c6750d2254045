package top_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top/live"
	"github.com/settle/settle/settletest"
)

// runPods stands in for the kubelets: a Job's Pod succeeds at once, and any other becomes ready.
func runPods(t *testing.T, c *settletest.Cluster) {
	pods, err := c.Client.Watch(t.Context(), &corev1.PodList{})
	must(t, err)
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		n := 0
		for e := range pods.ResultChan() {
			pod, ok := e.Object.(*corev1.Pod)
			if !ok || e.Type != "ADDED" {
				continue
			}
			n++
			status := fmt.Sprintf(`"phase": "Running", "podIP": "10.1.%d.%d", "conditions": [{"type": "Ready", `+
				`"status": "True"}]`, n/200, n%200+1)
			if pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
				status = `"phase": "Succeeded"`
			}
			err := c.Client.Status().Patch(t.Context(), pod,
				client.RawPatch(types.MergePatchType, []byte(`{"status": {`+status+`}}`)), client.FieldOwner("kubelet"))
			if client.IgnoreNotFound(err) != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		}
	}()
}

// withoutBodies returns a copy of a log as the Metadata level would have written it.
func withoutBodies(t *testing.T, log string) string {
	data, err := os.ReadFile(log)
	must(t, err)
	var out bytes.Buffer
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')]) {
		var e auditv1.Event
		must(t, json.Unmarshal(line, &e))
		e.Level, e.RequestObject, e.ResponseObject = auditv1.LevelMetadata, nil, nil
		must(t, json.NewEncoder(&out).Encode(&e))
	}
	path := filepath.Join(t.TempDir(), "metadata.log")
	must(t, os.WriteFile(path, out.Bytes(), 0o600))
	return path
}

func TestAHealthyControlPlaneGivesNoError(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit.log")
	opts := audited(log)
	opts.Controllers = []string{"*", "-node-lifecycle-controller"} // the Node has no kubelet to keep it alive
	c := settletest.Start(t, opts)
	w := watch(t, c.Config, live.Options{})
	runPods(t, c)
	for _, o := range faulty.Operators {
		if o.Cause == "" || o.Name == "fight" || o.Name == "error-text" || o.Name == "no-backoff" {
			operate(t, c, o.Name, o.Name, true)
		}
	}
	c.ApplyFiles(t, "testdata/workloads.yaml")
	// Somebody may look at any moment of a rollout.
	quiet := func(source string, r *report.Report) {
		if r.Verdict != report.Quiet {
			t.Fatalf("%s:\n%s", source, text(r))
		}
	}
	shop := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop"}}
	rollOut := func(patch string) {
		must(t, c.Client.Patch(t.Context(), shop, client.RawPatch(types.StrategicMergePatchType, []byte(patch))))
		settletest.Eventually(t, func() error {
			quiet("live", w.Report(""))
			err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(shop), shop)
			s, n := shop.Status, *shop.Spec.Replicas
			if err != nil || s.ObservedGeneration != shop.Generation || s.Replicas != n || s.UpdatedReplicas != n ||
				s.ReadyReplicas != n {
				return fmt.Errorf("waiting for the rollout of %s: %+v, %w", patch, s, err)
			}
			return nil
		})
	}
	rollOut(`{}`)
	rollOut(`{"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "web:2"}]}}}}`)
	rollOut(`{"spec": {"replicas": 2}}`)

	settletest.Eventually(t, func() error {
		for _, row := range w.Snapshot().Rows {
			if row.Object.Namespace == "healthy-heartbeat" && row.Heartbeat && row.Writes >= 12 {
				return nil
			}
		}
		return fmt.Errorf("the heartbeat is not recognised:\n%s", text(w.Report("")))
	})
	for source, r := range map[string]*report.Report{"live": w.Report(""), "audit log": readLog(t, log)} {
		quiet(source, r)
		must(t, lacks(text(r), "to leases", "to widgets with a heartbeat", "ReplicaSet shop/shop-", `Cause "pods"`))
		for _, row := range r.Tables[len(r.Tables)-1].Rows {
			if strings.HasPrefix(row[0], "Lease ") || row[0] == "Widget healthy-heartbeat/web" {
				t.Errorf("%s: %s is not folded away", source, row[0])
			}
		}
	}
	quiet("Metadata level", readLog(t, withoutBodies(t, log)))
}
