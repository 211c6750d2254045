package project

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle/internal/kube/kustomize"
	"github.com/settle/settle/internal/kube/manifest"
)

// Deployment is how the project runs its operator in a cluster. The zero value is one with no settings.
type Deployment struct {
	// File is where it is written, and Namespace where it is installed.
	File, Namespace string

	pod        corev1.PodSpec
	container  corev1.Container
	configMaps map[string]map[string]string
}

// Deployment returns the operator's, with the patches of config/default if that can be built.
func (p *Project) Deployment() Deployment {
	for _, name := range []string{"config/default", "config/manager", "config/manager/manager.yaml"} {
		if !exists(p.path(name)) {
			continue
		}
		docs, warnings, err := kustomize.Read(nil, p.path(name))
		if err != nil {
			p.note("The operator's arguments and environment could not be taken from %s: %v", p.path(name), err)
			continue
		}
		if d, ok := p.findDeployment(docs); ok {
			p.Notes = append(p.Notes, warnings...)
			return d
		}
	}
	return Deployment{}
}

func (p *Project) findDeployment(docs []manifest.Document) (d Deployment, ok bool) {
	configMaps := map[string]map[string]string{}
	best := 0
	for _, doc := range docs {
		var configMap corev1.ConfigMap
		if doc.GVK.Kind == "ConfigMap" && doc.DecodeKnown(&configMap) == nil {
			configMaps[doc.Name] = configMap.Data
		}
		if doc.GVK.Kind != "Deployment" && doc.GVK.Kind != "StatefulSet" {
			continue
		}
		var workload appsv1.Deployment
		if err := doc.DecodeKnown(&workload); err != nil {
			p.note("No arguments or environment were taken from %v", err)
			continue
		}
		for _, container := range workload.Spec.Template.Spec.Containers {
			if score := likelihood(doc, container); score > best {
				best, d = score, Deployment{doc.File, doc.Namespace, workload.Spec.Template.Spec, container, configMaps}
			}
		}
	}
	return d, best > 0
}

// likelihood ranks containers by how much they look like the operator.
func likelihood(doc manifest.Document, container corev1.Container) int {
	if container.Name == "kube-rbac-proxy" {
		return 0
	}
	score := 1
	if container.Name == "manager" {
		score += 2
	}
	if strings.Contains(doc.File, "manager") {
		score++
	}
	return score
}

// Environment returns the container's variables as they would be in a Pod in the namespace. Our own environment
// wins. Secrets are not read: they would give the operator credentials for real services.
func (p *Project) Environment(d Deployment, namespace string) map[string]string {
	env := map[string]string{}
	for _, from := range d.container.EnvFrom {
		switch {
		case from.ConfigMapRef != nil && d.configMaps[from.ConfigMapRef.Name] != nil:
			for name, value := range d.configMaps[from.ConfigMapRef.Name] {
				env[from.Prefix+name] = cmp.Or(os.Getenv(from.Prefix+name), value)
			}
		case from.ConfigMapRef != nil && required(from.ConfigMapRef.Optional):
			p.note("%s takes variables from the ConfigMap %s. Export those that it needs.",
				d.File, from.ConfigMapRef.Name)
		case from.SecretRef != nil && required(from.SecretRef.Optional):
			p.note("%s takes variables from the Secret %s. Export those that it needs.", d.File, from.SecretRef.Name)
		}
	}
	for _, v := range d.container.Env {
		value, known := expand(v.Value, env), true
		if v.ValueFrom != nil {
			value, known = p.valueFrom(d, v, namespace)
		}
		if v.Name == "WATCH_NAMESPACE" && value != "" && !slices.Contains(strings.Split(value, ","), namespace) {
			value = namespace // or it would not see the samples
		}
		if own, set := os.LookupEnv(v.Name); set {
			value, known = own, true
		}
		if known {
			env[v.Name] = value
		}
	}
	maps.DeleteFunc(env, func(name, _ string) bool {
		return name == "KUBECONFIG" || name == "KUBERNETES_MASTER" || strings.HasPrefix(name, "KUBERNETES_SERVICE_")
	})
	return env
}

func required(optional *bool) bool { return optional == nil || !*optional }

func (p *Project) valueFrom(d Deployment, v corev1.EnvVar, namespace string) (value string, known bool) {
	var source string
	switch from := v.ValueFrom; {
	case from.FieldRef != nil:
		// A label or an annotation, such as the namespaces that OLM sets, is empty.
		return map[string]string{
			"metadata.namespace": namespace, "metadata.name": p.Name, "spec.nodeName": "localhost",
			"spec.serviceAccountName": cmp.Or(d.pod.ServiceAccountName, "default"),
			"status.podIP":            loopback, "status.podIPs": loopback, "status.hostIP": loopback,
		}[from.FieldRef.FieldPath], true
	case from.ConfigMapKeyRef != nil:
		value, known = d.configMaps[from.ConfigMapKeyRef.Name][from.ConfigMapKeyRef.Key]
		if !known && required(from.ConfigMapKeyRef.Optional) {
			source = "the ConfigMap " + from.ConfigMapKeyRef.Name
		}
	case from.SecretKeyRef != nil && required(from.SecretKeyRef.Optional):
		source = "the Secret " + from.SecretKeyRef.Name
	}
	if _, set := os.LookupEnv(v.Name); source != "" && !set {
		p.note("%s is not set: %s takes it from %s. Export it if the operator needs it.", v.Name, d.File, source)
	}
	return value, known
}

// expand replaces $(NAME) as the kubelet does, for the container's variables only.
func expand(text string, env map[string]string) string {
	pairs := []string{"$$", "$"}
	for name, value := range env {
		pairs = append(pairs, "$("+name+")", value)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// mounted returns the content of a file that the container gets from one of the project's ConfigMaps.
func (d Deployment) mounted(file string) (content string, ok bool) {
	file = path.Join("/", file)
	for _, mount := range d.container.VolumeMounts {
		i := slices.IndexFunc(d.pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if i < 0 || d.pod.Volumes[i].ConfigMap == nil {
			continue
		}
		for key, content := range d.configMaps[d.pod.Volumes[i].ConfigMap.Name] {
			if file == path.Join(mount.MountPath, key) || mount.SubPath == key && file == path.Clean(mount.MountPath) {
				return content, true
			}
		}
	}
	return "", false
}

// inVolume reports whether a path exists only in the Pod.
func (d Deployment) inVolume(file string) bool {
	return slices.ContainsFunc(d.container.VolumeMounts, func(m corev1.VolumeMount) bool {
		return strings.HasPrefix(file+"/", path.Clean(m.MountPath)+"/")
	})
}

// WebhookPort returns the port that the container declares for its webhook server, or 0.
func (d Deployment) WebhookPort() int {
	for _, port := range d.container.Ports {
		if strings.Contains(port.Name, "webhook") {
			return int(port.ContainerPort)
		}
	}
	return 0
}
