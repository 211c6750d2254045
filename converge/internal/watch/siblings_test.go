package watch

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/apply"
)

func TestSiblingsShareOnlyWhatIsEqual(t *testing.T) {
	child := func(tier, fields string, second int64) *corev1.ConfigMap {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Labels:          map[string]string{apply.OwnerLabel: "owner", "tier": tier},
			OwnerReferences: []metav1.OwnerReference{{Name: tier}},
			ManagedFields: []metav1.ManagedFieldsEntry{
				{Manager: "us", Time: new(metav1.Unix(second, 0)), FieldsV1: metav1.NewFieldsV1(fields)},
			},
		}}
		before := cm.DeepCopy()
		if _, err := (Spec{}).transform(cm); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(before, cm); diff != "" {
			t.Fatal(diff)
		}
		return cm
	}
	first, later := child("web", `{"f:data":{}}`, 1), child("web", `{"f:data":{}}`, 2)
	if first.ManagedFields[0].FieldsV1 != later.ManagedFields[0].FieldsV1 ||
		&first.OwnerReferences[0] != &later.OwnerReferences[0] {
		t.Error("equal metadata is held twice")
	}
	child("db", `{}`, 2)
}
