// Package hypershift holds the few fields and conventions of HyperShift that the
// guards depend on. The types are partial: patch with them, and never update.
//
// +kubebuilder:object:generate=true
package hypershift

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

//go:generate go tool controller-gen object paths=.

// GroupVersion is HyperShift's API.
var GroupVersion = schema.GroupVersion{Group: "hypershift.openshift.io", Version: "v1beta1"}

// AddToScheme registers the partial types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&HostedCluster{}, &HostedClusterList{}, &HostedControlPlane{}, &HostedControlPlaneList{},
		&NodePool{}, &NodePoolList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Identity is what cloud resources and the cluster's telemetry are named after.
type Identity struct {
	InfraID   string `json:"infraID,omitempty"`
	ClusterID string `json:"clusterID,omitempty"`
}

// HostedCluster is a cluster as its user declares it.
//
// +kubebuilder:object:root=true
type HostedCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              HostedClusterSpec `json:"spec"`
}

// HostedClusterSpec is part of a HostedCluster's spec.
type HostedClusterSpec struct {
	Identity    `json:",inline"`
	PausedUntil PausedUntil `json:"pausedUntil,omitempty"`
}

// HostedControlPlane is HyperShift's copy of a HostedCluster, in the control-plane namespace.
//
// +kubebuilder:object:root=true
type HostedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Identity `json:"spec"`
}

// NodePool is a group of a hosted cluster's Machines.
//
// +kubebuilder:object:root=true
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NodePoolSpec `json:"spec"`
}

// NodePoolSpec is part of a NodePool's spec.
type NodePoolSpec struct {
	ClusterName string       `json:"clusterName"`
	PausedUntil PausedUntil  `json:"pausedUntil,omitempty"`
	Replicas    int32        `json:"replicas,omitempty"`
	AutoScaling *AutoScaling `json:"autoScaling,omitempty"`
	Management  Management   `json:"management"`
}

// AutoScaling bounds the autoscaler.
type AutoScaling struct {
	Max int32 `json:"max"`
}

// Management says how a pool's Machines are upgraded.
type Management struct {
	UpgradeType string  `json:"upgradeType"`
	Replace     Replace `json:"replace"`
}

// Replace is the upgrade that makes new Machines.
type Replace struct {
	Strategy      string        `json:"strategy"`
	RollingUpdate RollingUpdate `json:"rollingUpdate"`
}

// RollingUpdate paces a replacement.
type RollingUpdate struct {
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// HostedClusterList is a list of HostedClusters.
//
// +kubebuilder:object:root=true
type HostedClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HostedCluster `json:"items"`
}

// HostedControlPlaneList is a list of HostedControlPlanes.
//
// +kubebuilder:object:root=true
type HostedControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HostedControlPlane `json:"items"`
}

// NodePoolList is a list of NodePools.
//
// +kubebuilder:object:root=true
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodePool `json:"items"`
}
