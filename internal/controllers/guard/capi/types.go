package capi

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Scalable is part of a MachineDeployment, MachineSet, MachinePool or KubeadmControlPlane.
type Scalable struct {
	metav1.PartialObjectMetadata `json:",inline"`

	Spec struct {
		ClusterName string `json:"clusterName,omitempty"`
		Replicas    int32  `json:"replicas"`
		// Strategy is where v1beta1 has it, and Rollout where v1beta2 does.
		Strategy *strategy `json:"strategy,omitempty"`
		Rollout  *struct {
			Strategy *strategy `json:"strategy,omitempty"`
		} `json:"rollout,omitempty"`
	} `json:"spec"`
}

type strategy struct {
	Type          string `json:"type"`
	RollingUpdate struct {
		MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	} `json:"rollingUpdate"`
}

// Desired returns the most Machines that anybody has asked for.
func (s *Scalable) Desired() int32 {
	desired := s.Spec.Replicas
	for _, key := range []string{AutoscalerMaxAnnotation, DesiredReplicasAnnotation} {
		if n, err := strconv.ParseInt(s.Annotations[key], 10, 32); err == nil {
			desired = max(desired, int32(n))
		}
	}
	return desired
}

// Rollout returns the type of the rollout strategy and its maxSurge, as far as they are set.
func (s *Scalable) Rollout() (strategyType string, maxSurge *intstr.IntOrString) {
	found := s.Spec.Strategy
	if s.Spec.Rollout != nil {
		found = cmp.Or(s.Spec.Rollout.Strategy, found)
	}
	if found == nil {
		return "", nil
	}
	return found.Type, found.RollingUpdate.MaxSurge
}

// ClusterObject is part of a Cluster.
type ClusterObject struct {
	metav1.PartialObjectMetadata `json:",inline"`

	Spec struct {
		// Paused stops every object of the Cluster. Its annotation stops only the Cluster itself.
		Paused          bool `json:"paused,omitempty"`
		ControlPlaneRef *struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"controlPlaneRef,omitempty"`
		Topology *struct {
			ControlPlane struct {
				Replicas *int32 `json:"replicas,omitempty"`
			} `json:"controlPlane"`
		} `json:"topology,omitempty"`
	} `json:"spec"`

	Status struct {
		ControlPlane *ControlPlaneStatus `json:"controlPlane,omitempty"`
		// V1beta2 is where v1beta1 has it.
		V1beta2 struct {
			ControlPlane *ControlPlaneStatus `json:"controlPlane,omitempty"`
		} `json:"v1beta2"`
	} `json:"status"`
}

// ControlPlaneStatus is what a Cluster copies from its control plane, of any provider.
type ControlPlaneStatus struct {
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
}

// ControlPlaneStatus returns nil until the Cluster has been reconciled, as after a restore.
func (c *ClusterObject) ControlPlaneStatus() *ControlPlaneStatus {
	return cmp.Or(c.Status.ControlPlane, c.Status.V1beta2.ControlPlane)
}
