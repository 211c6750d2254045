package render

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
)

// managerName tells a provider's own manager among several Deployments.
var managerName = regexp.MustCompile(`^ca.*-controller-manager$`)

// customize applies deployment, manager and additionalDeployments.
func (r *renderer) customize() error {
	spec := r.Provider.GetSpec()
	deployments := slices.DeleteFunc(slices.Clone(r.drafts), func(d *draft) bool { return !d.is(Deployment) })
	mains := slices.DeleteFunc(slices.Clone(deployments), func(d *draft) bool {
		return len(deployments) > 1 && !managerName.MatchString(d.GetName())
	})
	unusedMain, unused := spec.Customization != api.Customization{}, sets.KeySet(spec.AdditionalDeployments)
	for _, d := range deployments {
		var layers []api.Customization
		entry, named := spec.AdditionalDeployments[d.GetName()]
		// An entry tells two managers apart. For the only one, it is laid over the main settings.
		if slices.Contains(mains, d) && (!named || len(mains) == 1) {
			layers, unusedMain = append(layers, spec.Customization), false
		}
		unused.Delete(d.GetName())
		d.AppendedFlags = sets.New[string]()
		for _, custom := range append(layers, entry) {
			if err := d.customize(custom); err != nil {
				return fmt.Errorf("customizing Deployment %s: %w", d.GetName(), err)
			}
		}
	}
	if unusedMain {
		r.warn("spec.deployment and spec.manager match no Deployment; use spec.additionalDeployments")
	}
	for _, name := range sets.List(unused) {
		r.warn("spec.additionalDeployments[%s] matches no Deployment", name)
	}
	return nil
}

func (d *draft) customize(custom api.Customization) (err error) {
	if custom == (api.Customization{}) {
		return nil
	}
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(d.Object, &deployment); err != nil {
		return err
	}
	if custom.Deployment != nil {
		if err := d.setDeployment(&deployment.Spec, custom.Deployment.DeepCopy()); err != nil {
			return err
		}
	}
	if containers := deployment.Spec.Template.Spec.Containers; custom.Manager != nil && len(containers) > 0 {
		manager := &containers[max(indexOf(containers, "manager"), 0)]
		if err := setManager(flags{manager, d.AppendedFlags}, custom.Manager); err != nil {
			return err
		}
	}
	if d.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&deployment); err != nil {
		return err
	}
	if spec := custom.Deployment; spec != nil && spec.Tolerations != nil && len(spec.Tolerations) == 0 {
		// The Go type drops an empty list, which says more than an absent one.
		return unstructured.SetNestedSlice(d.Object, []any{}, "spec", "template", "spec", "tolerations")
	}
	return nil
}

func (d *draft) setDeployment(deployment *appsv1.DeploymentSpec, spec *api.DeploymentSpec) error {
	pod := &deployment.Template.Spec
	if spec.Replicas != nil {
		deployment.Replicas, d.PinnedReplicas = spec.Replicas, true
	}
	if spec.NodeSelector != nil {
		pod.NodeSelector = spec.NodeSelector
	}
	if spec.Tolerations != nil {
		pod.Tolerations = spec.Tolerations
	}
	if spec.Affinity != nil {
		pod.Affinity = spec.Affinity
	}
	if spec.ServiceAccountName != "" {
		pod.ServiceAccountName = spec.ServiceAccountName
	}
	if spec.ImagePullSecrets != nil {
		pod.ImagePullSecrets = spec.ImagePullSecrets
	}
	for _, container := range spec.Containers {
		at := indexOf(pod.Containers, container.Name)
		if at < 0 {
			var names []string
			for _, c := range pod.Containers {
				names = append(names, c.Name)
			}
			return fmt.Errorf("it has no container %q, only %s", container.Name, strings.Join(names, ", "))
		}
		setContainer(flags{&pod.Containers[at], d.AppendedFlags}, container)
	}
	return nil
}

func setContainer(c flags, spec api.ContainerSpec) {
	if spec.ImageURL != "" {
		c.Image = spec.ImageURL
	}
	if spec.Command != nil {
		c.Command = spec.Command
	}
	if spec.Resources != nil {
		c.Resources = *spec.Resources
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Args)) {
		c.set(key, spec.Args[key])
	}
	for _, variable := range spec.Env {
		c.Env = append(slices.DeleteFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == variable.Name }), variable)
	}
}

func indexOf(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}

func (r *renderer) overrideImages(images clusterctl.Images) error {
	if len(images) == 0 {
		return nil
	}
	for _, d := range r.drafts {
		if !d.is(Deployment) && !d.is(DaemonSet) {
			continue
		}
		for _, container := range slices.Concat(
			Items(d.Object, "spec", "template", "spec", "initContainers"),
			Items(d.Object, "spec", "template", "spec", "containers"),
		) {
			image, _ := container["image"].(string)
			altered, err := images.Apply(api.ManifestLabel(r.Provider), image)
			if err != nil {
				return fmt.Errorf("overriding the image %q of %s: %w", image, IDOf(d.Unstructured), err)
			}
			container["image"] = altered
		}
	}
	return nil
}

// Items returns the objects in the list at a path. They are not copies.
func Items(obj map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
	list, _ := value.([]any)
	var items []map[string]any
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			items = append(items, item)
		}
	}
	return items
}
