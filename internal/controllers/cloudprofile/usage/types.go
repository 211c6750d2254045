// Package usage finds the versions that Shoots and NamespacedCloudProfiles depend on.
//
// It has small types of its own for those kinds. Gardener's take several times the
// memory even when empty, and would let an unrelated field break the decoding.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package usage

import (
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

//go:generate go tool controller-gen object paths=.

// AddToScheme registers the types. A scheme cannot hold Gardener's own as well.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(gardenv1beta1.SchemeGroupVersion, &Shoot{}, &ShootList{}, &NamespacedCloudProfile{},
		&NamespacedCloudProfileList{})
	metav1.AddToGroupVersion(scheme, gardenv1beta1.SchemeGroupVersion)
	return nil
}

// Shoot is a Shoot's profile and versions.
//
// +kubebuilder:object:root=true
type Shoot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              ShootSpec `json:"spec"`
}

// ShootSpec is the part of a Shoot's spec that names versions, or decides which it can move to.
type ShootSpec struct {
	CloudProfile     Reference `json:"cloudProfile"`
	CloudProfileName string    `json:"cloudProfileName"`
	Region           string    `json:"region"`
	Kubernetes       Version   `json:"kubernetes"`
	Provider         Provider  `json:"provider"`
}

// Provider holds a Shoot's worker pools.
type Provider struct {
	Workers []Worker `json:"workers"`
}

// Worker is one pool.
type Worker struct {
	Machine        Machine                             `json:"machine"`
	Kubernetes     Version                             `json:"kubernetes"`
	CRI            CRI                                 `json:"cri"`
	UpdateStrategy gardenv1beta1.MachineUpdateStrategy `json:"updateStrategy"`

	// Only a plan needs these.
	Volume      Volume   `json:"volume"`
	DataVolumes []Volume `json:"dataVolumes"`
	Zones       []string `json:"zones"`
}

// Volume is a disk of a pool's machines.
type Volume struct {
	Type string `json:"type"`
}

// CRI is a pool's container runtime interface.
type CRI struct {
	Name              string    `json:"name"`
	ContainerRuntimes []Runtime `json:"containerRuntimes"`
}

// Runtime is a further container runtime, such as gVisor.
type Runtime struct {
	Type string `json:"type"`
}

// Machine is what a pool runs on.
type Machine struct {
	Type         string       `json:"type"`
	Architecture string       `json:"architecture"`
	Image        MachineImage `json:"image"`
}

// MachineImage names an image version.
type MachineImage struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Reference names a profile.
type Reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Version holds one version.
type Version struct {
	Version string `json:"version"`
}

// NamespacedCloudProfile is a child profile's parent, and the versions that it lists.
//
// +kubebuilder:object:root=true
type NamespacedCloudProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              ChildSpec `json:"spec"`
}

// ChildSpec is the part of a child profile's spec that names versions, or decides which its Shoots can move to.
type ChildSpec struct {
	Parent        Reference     `json:"parent"`
	Kubernetes    VersionList   `json:"kubernetes"`
	MachineImages []VersionList `json:"machineImages"`
	MachineTypes  []MachineType `json:"machineTypes"`
	VolumeTypes   []VolumeType  `json:"volumeTypes"`
	// ProviderConfig is set if the child may map versions of its own.
	ProviderConfig *Unread `json:"providerConfig"`
}

// MachineType is one that a child profile defines.
type MachineType struct {
	Name         string                     `json:"name"`
	Capabilities gardenv1beta1.Capabilities `json:"capabilities"`
}

// VolumeType is one that a child profile defines.
type VolumeType struct {
	Name string `json:"name"`
}

// ListedVersion is a version in a child profile.
type ListedVersion struct {
	Version        string `json:"version"`
	ExpirationDate string `json:"expirationDate"`
}

// Unread is an object whose content does not matter.
type Unread struct{}

// VersionList holds the versions of an image, or of Kubernetes if it has no name.
type VersionList struct {
	Name           string                                   `json:"name"`
	Versions       []ListedVersion                          `json:"versions"`
	UpdateStrategy gardenv1beta1.MachineImageUpdateStrategy `json:"updateStrategy"`
}

// ShootList is a list of Shoots.
//
// +kubebuilder:object:root=true
type ShootList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Shoot `json:"items"`
}

// NamespacedCloudProfileList is a list of NamespacedCloudProfiles.
//
// +kubebuilder:object:root=true
type NamespacedCloudProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []NamespacedCloudProfile `json:"items"`
}
