package apply_test

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Widget has one field of each shape that server-side apply treats differently.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WidgetSpec `json:"spec"`
}

type WidgetSpec struct {
	Size   int                  `json:"size,omitempty"`
	Note   string               `json:"note,omitempty"`
	Config runtime.RawExtension `json:"config,omitzero"`
	Tags   []string             `json:"tags,omitempty"`
	Main   Part                 `json:"main,omitzero"`
	Atomic []Part               `json:"atomic,omitempty"`
	Keyed  []Part               `json:"keyed,omitempty"`
}

type Part struct {
	Name string `json:"name"`
	Mode string `json:"mode,omitempty"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	w.Spec.Config.DeepCopyInto(&out.Spec.Config)
	out.Spec.Tags, out.Spec.Atomic, out.Spec.Keyed = slices.Clone(w.Spec.Tags), slices.Clone(w.Spec.Atomic),
		slices.Clone(w.Spec.Keyed)
	return &out
}

func addWidget(scheme *runtime.Scheme) error {
	group := schema.GroupVersion{Group: "test.settle.dev", Version: "v1"}
	scheme.AddKnownTypes(group, &Widget{})
	metav1.AddToGroupVersion(scheme, group)
	return nil
}
