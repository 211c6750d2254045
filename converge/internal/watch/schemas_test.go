package watch

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestACachedCRDKeepsEqualPartsOnce(t *testing.T) {
	crd := &unstructured.Unstructured{}
	if err := crd.UnmarshalJSON(
		[]byte(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
		"a": {"enum": [1, "1", 1.0, true, "true", null, [], {}, ""]},
		"b": {"enum": [1, "1", 1.0, true, "true", null, [], {}, ""]},
		"c": {"x": "y"}, "d": {"y": "x"}, "e": ["x", "y"]}}`)); err != nil {
		t.Fatal(err)
	}
	before := crd.DeepCopy()
	shareSchemas(crd)
	if !reflect.DeepEqual(crd, before) {
		t.Errorf("got %v, want %v", crd, before)
	}
	spec := crd.Object["spec"].(map[string]any)
	if reflect.ValueOf(spec["a"]).Pointer() != reflect.ValueOf(spec["b"]).Pointer() {
		t.Error("two equal parts are kept apart")
	}
}
