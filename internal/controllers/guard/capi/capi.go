// Package capi holds the few fields and conventions of Cluster API that the guards depend on, for both of
// its API versions. The types are kept out of the scheme, where another controller may have put Cluster API's own.
package capi

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API group and its versions.
const (
	Group   = "cluster.x-k8s.io"
	V1beta1 = "v1beta1"
	V1beta2 = "v1beta2"
)

// The kinds.
const (
	Cluster             = "Cluster"
	Machine             = "Machine"
	MachineSet          = "MachineSet"
	MachineDeployment   = "MachineDeployment"
	MachineHealthCheck  = "MachineHealthCheck"
	MachinePool         = "MachinePool"
	KubeadmControlPlane = "KubeadmControlPlane"
)

// The labels that say what an object belongs to.
const (
	ClusterLabel     = "cluster.x-k8s.io/cluster-name"
	DeploymentLabel  = "cluster.x-k8s.io/deployment-name"
	SetLabel         = "cluster.x-k8s.io/set-name"
	MachinePoolLabel = "cluster.x-k8s.io/pool-name"
	// ControlPlaneLabel has no value.
	ControlPlaneLabel = "cluster.x-k8s.io/control-plane"
)

const (
	// PausedAnnotation stops an object's controller, whatever its value. It stops deletion too.
	PausedAnnotation = "cluster.x-k8s.io/paused"
	// AutoscalerMaxAnnotation is the size to which the autoscaler may grow an object.
	// HyperShift writes "0" where there is no autoscaling.
	AutoscalerMaxAnnotation = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
	// DesiredReplicasAnnotation on a MachineSet is the size of its whole MachineDeployment.
	DesiredReplicasAnnotation = "machinedeployment.clusters.x-k8s.io/desired-replicas"
)

// PoolLabels are the kinds that make Machines, each with the label that it gives them, the nearest owner first.
var PoolLabels = []struct{ Kind, Label string }{
	{MachineSet, SetLabel}, {MachineDeployment, DeploymentLabel}, {MachinePool, MachinePoolLabel},
}

// Kind returns one version of a kind.
func Kind(version, kind string) schema.GroupVersionKind {
	if kind == KubeadmControlPlane {
		return schema.GroupVersionKind{Group: "controlplane." + Group, Version: version, Kind: kind}
	}
	return schema.GroupVersionKind{Group: Group, Version: version, Kind: kind}
}

// MakesMachines reports whether a kind is one of [PoolLabels].
func MakesMachines(kind string) bool {
	return kind == MachineSet || kind == MachineDeployment || kind == MachinePool
}
