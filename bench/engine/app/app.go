// Package app is what the compared controllers have in common: their kind, its
// children, and a program around them that the benchmark can question.
package app

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge"
)

// Kind is that of an [App].
var Kind = schema.GroupVersionKind{Group: "bench.settle.dev", Version: "v1", Kind: "App"}

// An App is a parent. Every controller gives it a Ready condition.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		Image string `json:"image"`
	} `json:"spec"`
	Status converge.Status `json:"status,omitzero"`
}

// EngineStatus implements converge.Reporter.
func (a *App) EngineStatus() *converge.Status { return &a.Status }

// DeepCopyObject implements runtime.Object.
func (a *App) DeepCopyObject() runtime.Object {
	out := *a
	a.DeepCopyInto(&out.ObjectMeta)
	a.Status.DeepCopyInto(&out.Status)
	return &out
}

// A List holds Apps.
type List struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []App `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *List) DeepCopyObject() runtime.Object {
	out := *l
	out.Items = make([]App, len(l.Items))
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*App)
	}
	return &out
}

// AddToScheme registers the kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypeWithName(Kind, &App{})
	scheme.AddKnownTypeWithName(Kind.GroupVersion().WithKind("AppList"), &List{})
	metav1.AddToGroupVersion(scheme, Kind.GroupVersion())
	return nil
}

// Label is on every child.
const Label = "app.kubernetes.io/name"

// ConfigMaps is how many of an App's ten children are ConfigMaps.
const ConfigMaps = 8

// Settings is the content of each ConfigMap.
var Settings = strings.Repeat("setting = value\n", 32)

// ChildKinds returns an empty object of each kind of child.
func ChildKinds() []client.Object {
	return []client.Object{&appsv1.Deployment{}, &corev1.Service{}, &corev1.ConfigMap{}}
}

// Children returns what an App should have.
func (a *App) Children() []client.Object {
	labels := func() map[string]string { return map[string]string{Label: a.Name} }
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: a.Namespace, Name: name, Labels: labels()}
	}
	deployment := &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: named(a.Name),
	}
	deployment.Spec.Replicas = new(int32(2))
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels()}
	deployment.Spec.Template.Labels = labels()
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{
		Name: "app", Image: a.Spec.Image,
		Env:   []corev1.EnvVar{{Name: "APP", Value: a.Name}},
		Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
	}}
	children := []client.Object{deployment, &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: named(a.Name),
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: labels(),
			Ports: []corev1.ServicePort{
				{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromString("http")},
			},
		},
	}}
	for i := range ConfigMaps {
		children = append(children, &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: named(fmt.Sprintf("%s-%d", a.Name, i)),
			Data: map[string]string{"settings": Settings},
		})
	}
	return children
}
