package v1alpha2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Lists and maps that replace a value are omitzero, not omitempty: an empty one clears that value.

// ProviderSpec is the spec of every provider kind.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.patches) && has(self.manifestPatches))",message="set patches or manifestPatches, not both"
type ProviderSpec struct {
	// Version is the release to install, such as v1.12.10. If it is empty, the
	// source's default or highest version is chosen and written here.
	// +optional
	Version string `json:"version,omitempty"`
	// ConfigSecret names a Secret whose keys are the variables of the components,
	// and the credentials of the source.
	// +optional
	ConfigSecret *Reference `json:"configSecret,omitempty"`
	// FetchConfig says where the release comes from. Without it, the provider is
	// looked up by kind and name in clusterctl's provider table.
	// +optional
	FetchConfig *FetchConfig `json:"fetchConfig,omitempty"`
	// AdditionalManifests names a ConfigMap whose key "manifests" holds further
	// components. They get variables, labels and patches like the others.
	// +optional
	AdditionalManifests *Reference `json:"additionalManifests,omitempty"`

	Customization `json:",inline"`

	// AdditionalDeployments adjusts, by name, the Deployments other than the
	// provider's own manager. An entry wins over deployment and manager.
	// +optional
	AdditionalDeployments map[string]Customization `json:"additionalDeployments,omitempty"`
	// ManifestPatches are merge patches (RFC 7386) in YAML, applied in order. Each
	// needs an apiVersion, and selects components by its kind and metadata.name.
	// +optional
	ManifestPatches []string `json:"manifestPatches,omitempty"`
	// Patches are applied to the components in order, after deployment and manager.
	// +optional
	Patches []Patch `json:"patches,omitempty"`
}

// Reference names a Secret or a ConfigMap.
type Reference struct {
	// Name is the object's name.
	Name string `json:"name"`
	// Namespace is the object's namespace. The default is the provider's.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// FetchConfig is a source of releases.
//
// +kubebuilder:validation:XValidation:rule="[has(self.url), has(self.selector), has(self.oci)].exists_one(given, given)",message="set exactly one of url, selector and oci"
type FetchConfig struct {
	// URL is a components file on GitHub,
	// https://github.com/OWNER/REPO/releases/latest/FILE, on GitLab,
	// https://gitlab.HOST/api/v4/projects/PROJECT/packages/generic/PACKAGE/VERSION/FILE,
	// or on any web server, https://HOST/PATH/VERSION/FILE, with metadata.yaml beside it.
	// +optional
	URL string `json:"url,omitempty"`
	// Selector selects ConfigMaps in the provider's namespace, one for each
	// version, with the keys "metadata" and "components".
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// OCI is an artifact, as HOST[:PORT]/REPOSITORY[:TAG]. The tag defaults to the
	// version. The prefix http:// turns TLS off.
	// +optional
	OCI string `json:"oci,omitempty"`
}

// Customization adjusts one Deployment.
type Customization struct {
	// Deployment replaces parts of the Deployment.
	// +optional
	Deployment *DeploymentSpec `json:"deployment,omitempty"`
	// Manager sets flags of the container called manager, or else of the first
	// one. It wins over deployment.
	// +optional
	Manager *ManagerSpec `json:"manager,omitempty"`
}

// DeploymentSpec replaces parts of a Deployment.
type DeploymentSpec struct {
	// Replicas is the number of pods. If it is unset, others may scale the Deployment.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`
	// NodeSelector replaces the pods' node selector. An empty one clears it.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitzero"`
	// Tolerations replace the pods' tolerations. An empty list clears them.
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitzero"`
	// Affinity replaces the pods' affinity.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// ServiceAccountName replaces the pods' ServiceAccount.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// ImagePullSecrets replace the pods' pull secrets. An empty list clears them.
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitzero"`
	// Containers adjust the containers of the same names.
	// +optional
	Containers []ContainerSpec `json:"containers,omitempty"`
}

// ContainerSpec adjusts one container.
type ContainerSpec struct {
	// Name is that of a container of the Deployment. No match is an error.
	Name string `json:"name"`
	// ImageURL replaces the image.
	// +optional
	ImageURL string `json:"imageUrl,omitempty"`
	// Command replaces the command. An empty list clears it.
	// +optional
	Command []string `json:"command,omitzero"`
	// Args sets flags. A key includes its dashes. The first argument that begins
	// with "key=" is overwritten; other flags are appended, sorted by key.
	// +optional
	Args map[string]string `json:"args,omitempty"`
	// Env entries go last, each in place of any variable of its name.
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`
	// Resources replace the requests and limits.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// Patch changes some of the components.
type Patch struct {
	// Patch is YAML or JSON. A list is a JSON patch (RFC 6902). A map is a merge
	// patch (RFC 7386), which replaces lists whole.
	// +optional
	Patch string `json:"patch,omitempty"`
	// Target selects the components. Without it, all are patched.
	// +optional
	Target *PatchTarget `json:"target,omitempty"`
}

// PatchTarget selects the components that match every field that is set.
type PatchTarget struct {
	// Group is the API group.
	// +optional
	Group string `json:"group,omitempty"`
	// Version is the API version, without the group.
	// +optional
	Version string `json:"version,omitempty"`
	// Kind is the kind.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Name is the exact name.
	// +optional
	Name string `json:"name,omitempty"`
	// Namespace is the namespace that the component is installed in.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// LabelSelector is a selector as kubectl takes it, such as "tier=web,env!=dev".
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`
}
