package limit

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
)

type size struct {
	desired, surge int64
	// ofControlPlane is set for a Cluster.
	ofControlPlane bool
}

// limit returns the most Machines that a pool may have without tripping.
func (s size) limit(spec *guardv1.MachineLimit) int64 {
	return max(minimum(spec), factor(spec)*s.desired) + s.surge
}

// explain says why a pool that is over its limit is refused.
func (s size) explain(spec *guardv1.MachineLimit) string {
	if s.ofControlPlane {
		return fmt.Sprintf(
			"it has more than its limit of %d Machines of no pool, which is max(%d, %d x %d control plane replicas)",
			s.limit(spec), minimum(spec), factor(spec), s.desired)
	}
	return fmt.Sprintf("it has more than its limit of %d Machines, which is max(%d, %d x %d desired) + %d surge",
		s.limit(spec), minimum(spec), factor(spec), s.desired, s.surge)
}

func minimum(spec *guardv1.MachineLimit) int64 { return valueOr(spec.Minimum, 10) }
func factor(spec *guardv1.MachineLimit) int64  { return int64(cmp.Or(spec.Factor, 5)) }

// valueOr reads a field that the CRD defaults, which a manifest in a plan may lack.
func valueOr(field *int32, fallback int32) int64 { return int64(*cmp.Or(field, &fallback)) }

func sizeOfNodePool(p *hypershift.NodePool) *size {
	desired, management := p.Spec.Replicas, p.Spec.Management
	if p.Spec.AutoScaling != nil {
		desired = max(desired, p.Spec.AutoScaling.Max)
	}
	if management.UpgradeType == "InPlace" {
		return &size{desired: int64(desired)}
	}
	return rollingSize(desired, management.Replace.Strategy, management.Replace.RollingUpdate.MaxSurge)
}

func sizeOf(o *capi.Scalable) *size {
	if o.Kind != capi.MachineDeployment {
		return &size{desired: int64(o.Desired())}
	}
	strategy, maxSurge := o.Rollout()
	return rollingSize(o.Desired(), strategy, maxSurge)
}

// rollingSize reads maxSurge as Cluster API does: 1 by default, and a percentage rounds up.
func rollingSize(desired int32, strategy string, maxSurge *intstr.IntOrString) *size {
	surge, err := intstr.GetScaledValueFromIntOrPercent(maxSurge, int(desired), true)
	if strategy == "OnDelete" {
		surge = 0
	} else if err != nil {
		surge = 1
	}
	return &size{desired: int64(desired), surge: int64(max(surge, 0))}
}

// sizeOfCluster returns nil if the Cluster has a control plane whose replicas are not known yet, as in a restore.
// The places that tell them follow each other with a delay, so the greatest counts.
func sizeOfCluster(c *capi.ClusterObject, planes []*capi.Scalable, hasControlPlaneMachines bool) *size {
	ref, status := c.Spec.ControlPlaneRef, c.ControlPlaneStatus()
	isKubeadm := ref != nil && ref.Kind == capi.KubeadmControlPlane
	var told []*int32
	if c.Spec.Topology != nil {
		told = append(told, c.Spec.Topology.ControlPlane.Replicas)
	}
	if status != nil {
		told = append(told, status.DesiredReplicas)
	}
	for _, plane := range planes {
		if isKubeadm && plane.Name == ref.Name {
			told = append(told, &plane.Spec.Replicas)
		}
	}
	found, known := size{ofControlPlane: true}, false
	for _, replicas := range told {
		if replicas != nil {
			found.desired, known = max(found.desired, int64(*replicas)), true
		}
	}

	hasNone := ref == nil && c.Spec.Topology == nil
	isHosted := ref != nil && ref.Kind == hypershift.ControlPlaneKind
	// A control plane that a cloud runs has no replicas, which shows once the Cluster has a status.
	isManaged := status != nil && !isKubeadm && !hasControlPlaneMachines
	if known || hasNone || isHosted || isManaged {
		return &found
	}
	return nil
}
