package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// reads returns the Secrets and ConfigMaps that a workload's pods read. Pull secrets are for the kubelet.
func (d *draft) reads() (ids []ID) {
	if !d.is(Deployment) && !d.is(DaemonSet) && !d.is(StatefulSet) {
		return nil
	}
	var pod corev1.PodSpec
	content, _, _ := unstructured.NestedMap(d.Object, "spec", "template", "spec")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &pod) != nil {
		return nil // the server will say what is wrong with it
	}
	add := func(kind schema.GroupKind, name string) { ids = append(ids, ID{kind, d.GetNamespace(), name}) }
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		visitEnvironment(container, add)
	}
	for _, volume := range pod.Volumes {
		visitVolume(volume, add)
	}
	return ids
}

func visitEnvironment(container corev1.Container, visit func(schema.GroupKind, string)) {
	for _, from := range container.EnvFrom {
		if from.SecretRef != nil {
			visit(Secret, from.SecretRef.Name)
		} else if from.ConfigMapRef != nil {
			visit(ConfigMap, from.ConfigMapRef.Name)
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			visit(Secret, from.SecretKeyRef.Name)
		case from.ConfigMapKeyRef != nil:
			visit(ConfigMap, from.ConfigMapKeyRef.Name)
		}
	}
}

func visitVolume(volume corev1.Volume, visit func(schema.GroupKind, string)) {
	switch {
	case volume.Secret != nil:
		visit(Secret, volume.Secret.SecretName)
	case volume.ConfigMap != nil:
		visit(ConfigMap, volume.ConfigMap.Name)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				visit(Secret, source.Secret.Name)
			} else if source.ConfigMap != nil {
				visit(ConfigMap, source.ConfigMap.Name)
			}
		}
	}
}
