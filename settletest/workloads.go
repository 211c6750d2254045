package settletest

import (
	"encoding/json"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/workload"
)

// MarkReady gives a Deployment, StatefulSet or DaemonSet the status that it has
// once all its Pods run, or a Job that of success, as no kubelet does so here.
// It needs only the kind, namespace and name from obj, waits for that object to
// exist, and leaves the result in obj.
//
// A change to the spec makes a workload unready again. Call [Recorder.Settle]
// first if the controller may be about to make one.
func (c *Cluster) MarkReady(t testing.TB, obj client.Object) {
	t.Helper()
	kind, err := c.Client.GroupVersionKindFor(obj)
	must(t, "marking a workload ready", err)
	key := client.ObjectKeyFromObject(obj)
	Eventually(t, func() error {
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(kind)
		if err := c.Client.Get(t.Context(), key, live); err != nil {
			return fmt.Errorf("marking %s %s ready: %w", kind.Kind, key, err)
		}
		if kind.Kind == "Job" && workload.IsComplete(live) {
			return c.Client.Get(t.Context(), key, obj)
		}
		patch := workload.ReadyPatch(live)
		if patch == nil {
			t.Fatalf("%s %s cannot become ready: it is no workload, or a Job that is suspended or has failed", kind.Kind, key)
		}
		return workload.SendReady(patch, func(patch map[string]any) error {
			body, err := json.Marshal(patch)
			if err != nil {
				return err
			}
			return c.Client.Status().Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, body))
		})
	})
}
