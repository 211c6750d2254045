package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/converge"
)

// ClusterGuard keeps the identity of hosted clusters, makes a paused NodePool
// stop, and limits how many Machines a pool can have.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=settle
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name must have at most 63 characters, since it is part of the names of admission policies"
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=".spec.mode"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=".status.summary.hostedClusters"
// +kubebuilder:printcolumn:name="Pools",type=integer,JSONPath=".status.summary.pools"
// +kubebuilder:printcolumn:name="Findings",type=integer,JSONPath=".status.summary.findings"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type ClusterGuard struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to guard. A section that is present is on, even if it is empty: {}.
	Spec ClusterGuardSpec `json:"spec"`
	// Status says what was found and done.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ClusterGuardStatus `json:"status,omitzero"`
}

// EngineStatus implements converge.Reporter.
func (g *ClusterGuard) EngineStatus() *converge.Status { return &g.Status.Status }

// ClusterGuardList is a list of ClusterGuards.
//
// +kubebuilder:object:root=true
type ClusterGuardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterGuard `json:"items"`
}

// Mode says whether a guard acts.
//
// +kubebuilder:validation:Enum=Report;Enforce
type Mode string

// The modes.
const (
	Report  Mode = "Report"
	Enforce Mode = "Enforce"
)

// ClusterGuardSpec says what to guard.
type ClusterGuardSpec struct {
	// Mode is Report, which changes and refuses nothing and says what it would do, or Enforce.
	// +kubebuilder:default=Report
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// NamespaceSelector chooses the namespaces to guard; empty or absent means all.
	// A hosted cluster, its control-plane namespace included, goes by the namespace
	// of its HostedCluster.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Identity keeps the infraID and clusterID that a HostedControlPlane has: it
	// restores them on the HostedCluster, and refuses other values at admission.
	// +optional
	Identity *Identity `json:"identity,omitempty"`

	// Pause pauses every MachineDeployment, MachineSet and MachineHealthCheck of a
	// NodePool while its pausedUntil is in force.
	// +optional
	Pause *Pause `json:"pause,omitempty"`

	// Cleanup unpauses and deletes the MachineHealthChecks, MachineDeployments and
	// MachineSets of a NodePool that is being deleted.
	// +optional
	Cleanup *Cleanup `json:"cleanup,omitempty"`

	// MachineLimit refuses new Machines for a NodePool, or for a MachineDeployment or
	// MachineSet that belongs to no other pool, that has more than
	// max(minimum, factor x desired) + maxSurge. Machines of no pool count against their Cluster.
	// +optional
	MachineLimit *MachineLimit `json:"machineLimit,omitempty"`
}

// Identity holds the options of the identity section.
type Identity struct {
	// Mint generates an ID when neither the HostedCluster nor its HostedControlPlane
	// has one. Leave it off beside HyperShift, which mints too.
	// +optional
	Mint bool `json:"mint,omitempty"`

	// PauseOnConflict pauses a HostedCluster for as long as it has an ID that
	// differs from its HostedControlPlane's and cannot be restored.
	// +optional
	PauseOnConflict bool `json:"pauseOnConflict,omitempty"`
}

// Pause has no options.
type Pause struct{}

// Cleanup has no options.
type Cleanup struct{}

// MachineLimit holds the options of the machineLimit section.
type MachineLimit struct {
	// Factor multiplies a pool's desired size, which is the greater of its replicas and
	// the autoscaler's maximum. That of a Cluster is its control plane's replicas.
	// +kubebuilder:default=5
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Factor int32 `json:"factor,omitempty"`

	// Minimum is the number of Machines that a pool of any size may have.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=0
	// +optional
	Minimum *int32 `json:"minimum,omitempty"`

	// GracePeriodSeconds is how long a pool's count may be unreadable before new Machines are refused.
	// +kubebuilder:default=120
	// +kubebuilder:validation:Minimum=0
	// +optional
	GracePeriodSeconds *int32 `json:"gracePeriodSeconds,omitempty"`

	// Quota keeps a ResourceQuota on Machines in each namespace that has pools. It
	// is the cap that holds while Settle is down.
	// +optional
	Quota *Quota `json:"quota,omitempty"`
}

// Quota sizes the ResourceQuota.
type Quota struct {
	// Headroom is added to the sum of the limits of the namespace's pools, MachinePools and Clusters.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=0
	// +optional
	Headroom *int32 `json:"headroom,omitempty"`
}
