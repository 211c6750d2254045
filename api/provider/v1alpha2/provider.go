package v1alpha2

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge"
)

const (
	// Finalizer holds a provider until its components are removed.
	Finalizer = "provider.cluster.x-k8s.io"
	// AppliedHashAnnotation holds the hash of the inputs that were last applied in full.
	AppliedHashAnnotation = "operator.cluster.x-k8s.io/applied-spec-hash"
	// ForceDeleteAnnotation lets a provider go although objects of its CRDs exist, if it is "true".
	ForceDeleteAnnotation = "settle.dev/force-delete"
	// PausedAnnotation stops all changes, repairs and the deletion, whatever its value.
	PausedAnnotation = "cluster.x-k8s.io/paused"
)

// A Provider is an object of any of the seven kinds.
//
// +kubebuilder:object:generate=false
type Provider interface {
	client.Object
	converge.Reporter
	ProviderKind() *Kind
	GetSpec() *ProviderSpec
	GetStatus() *ProviderStatus
}

// Body is what every provider has besides its metadata.
type Body struct {
	// Spec says which release to install, and how to adjust it.
	// +optional
	Spec ProviderSpec `json:"spec,omitzero"`
	// Status says what is installed, and whether it runs.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ProviderStatus `json:"status,omitzero"`
}

// GetSpec implements [Provider].
func (b *Body) GetSpec() *ProviderSpec { return &b.Spec }

// GetStatus implements [Provider].
func (b *Body) GetStatus() *ProviderStatus { return &b.Status }

// EngineStatus implements [converge.Reporter].
func (b *Body) EngineStatus() *converge.Status { return &b.Status.Status }

// A Kind describes one of the provider kinds.
//
// +kubebuilder:object:generate=false
type Kind struct {
	// Name is the Kubernetes kind, which is also clusterctl's provider type.
	Name string
	// Type stands for the kind in the names of files and ConfigMaps.
	Type string

	labelPrefix string
	object      Provider
	list        client.ObjectList
}

// The kinds.
var (
	Core      = &Kind{"CoreProvider", "core", "", &CoreProvider{}, &CoreProviderList{}}
	Bootstrap = &Kind{"BootstrapProvider", "bootstrap", "bootstrap-", &BootstrapProvider{},
		&BootstrapProviderList{}}
	ControlPlane = &Kind{"ControlPlaneProvider", "control-plane", "control-plane-", &ControlPlaneProvider{},
		&ControlPlaneProviderList{}}
	Infrastructure = &Kind{"InfrastructureProvider", "infrastructure", "infrastructure-", &InfrastructureProvider{},
		&InfrastructureProviderList{}}
	Addon            = &Kind{"AddonProvider", "addon", "addon-", &AddonProvider{}, &AddonProviderList{}}
	IPAM             = &Kind{"IPAMProvider", "ipam", "ipam-", &IPAMProvider{}, &IPAMProviderList{}}
	RuntimeExtension = &Kind{"RuntimeExtensionProvider", "runtimeextension", "runtime-extension-",
		&RuntimeExtensionProvider{}, &RuntimeExtensionProviderList{}}

	Kinds = []*Kind{Core, Bootstrap, ControlPlane, Infrastructure, Addon, IPAM, RuntimeExtension}
)

// New returns an empty object of the kind.
func (k *Kind) New() Provider { return k.object.DeepCopyObject().(Provider) }

// NewList returns an empty list of the kind.
func (k *Kind) NewList() client.ObjectList { return k.list.DeepCopyObject().(client.ObjectList) }

// ManifestLabel returns the value of the label cluster.x-k8s.io/provider on p's components.
func ManifestLabel(p Provider) string { return p.ProviderKind().labelPrefix + p.GetName() }
