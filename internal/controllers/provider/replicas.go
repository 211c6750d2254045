package provider

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/internal/kube/objects"
)

// replicasAnnotation keeps a replica count that somebody else chose, once an
// upgrade or a replacement has had to take the field from them.
const (
	replicasAnnotation = "settle.dev/replicas"
	replicasFormat     = "v1:%d"
)

var replicasPath = fieldpath.MakePathOrDie("spec", "replicas")

// shareReplicas lets others scale a Deployment whose count the spec does not set.
func (t *target) shareReplicas() {
	shipped, _ := replicasOf(t.desired.Object)
	running, _ := replicasOf(t.liveContent())
	count, chosen := t.chosenReplicas()
	switch {
	case t.PinnedReplicas:
	case t.scaledByOthers() && !t.changesSelector(): // if it does, the count must be ours to send
		unstructured.RemoveNestedField(t.desired.Object, "spec", "replicas")
	case chosen:
		t.setReplicas(count)
		objects.SetAnnotation(t.desired, replicasAnnotation, fmt.Sprintf(replicasFormat, count))
	case running != shipped, t.weApply(replicasPath):
		t.setReplicas(shipped) // a count that is left out stays as it is, even the zero of an upgrade
	case shipped == 1:
		// That is the default. If we never hold the field, scaling costs no write of ours.
		unstructured.RemoveNestedField(t.desired.Object, "spec", "replicas")
	}
}

func (t *target) changesSelector() bool {
	selector := func(obj *unstructured.Unstructured) (s metav1.LabelSelector) {
		content, _, _ := unstructured.NestedMap(obj.Object, "spec", "selector")
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &s) // the server will refuse a bad one
		return s
	}
	return t.live != nil && !equality.Semantic.DeepEqual(selector(t.live), selector(t.desired))
}

func (t *target) scaledByOthers() bool {
	if t.anyoneOwns(replicasPath) {
		return t.othersOwn(replicasPath)
	}
	// The scale subresource records no manager for a field that had none.
	count, _ := replicasOf(t.liveContent())
	return count != 1
}

// chosenReplicas returns the count that somebody other than the spec and the release has asked for.
func (t *target) chosenReplicas() (count int64, chosen bool) {
	switch {
	case t.PinnedReplicas, t.live == nil && t.replacedCount == nil:
		return 0, false
	case t.live == nil:
		return *t.replacedCount, true
	case t.scaledByOthers():
		return replicasOf(t.live.Object)
	}
	_, err := fmt.Sscanf(t.live.GetAnnotations()[replicasAnnotation], replicasFormat, &count)
	return count, err == nil && count >= 0
}

// stop makes the Deployment run no pods, and notes a count that must come back.
func (t *target) stop() {
	if count, chosen := t.chosenReplicas(); chosen {
		objects.SetAnnotation(t.desired, replicasAnnotation, fmt.Sprintf(replicasFormat, count))
	}
	t.setReplicas(0)
}

func replicasOf(deployment map[string]any) (count int64, set bool) {
	count, set, _ = unstructured.NestedInt64(deployment, "spec", "replicas")
	if !set {
		return 1, false
	}
	return count, true
}

func (t *target) setReplicas(count int64) {
	_ = unstructured.SetNestedField(t.desired.Object, count, "spec", "replicas") // rendering checked the type
}
