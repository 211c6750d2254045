package limit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// A poolCount holds the Machines of the topmost object that exists above them: a NodePool,
// a MachineDeployment, a MachineSet or a MachinePool. Those of no pool are their Cluster's.
type poolCount struct {
	name  records.Pool
	about corev1.ObjectReference
	// also are the MachineDeployments and MachineSets below it.
	also []records.Pool
	// size is nil if the pool is missing and only Machines name it, or if a Cluster does not tell it.
	size *size
	// sizeUnknownSince is set while size is nil.
	sizeUnknownSince time.Time
	// replicas is the number that its MachineDeployments, or else the pool itself, ask for now.
	replicas int64
	// machines includes those that are terminating, which still cost money.
	machines             []types.UID
	controlPlaneMachines int64
}

func (c *poolCount) count() int64 { return int64(len(c.machines)) }

// isLimited is false for a MachinePool. Its Machines mirror what a cloud has made, so a refusal would stop nothing.
func (c *poolCount) isLimited() bool { return c.about.Kind != capi.MachinePool }

// isWorkerPool tells the pools that make their own Machines from a MachinePool and a Cluster.
func (c *poolCount) isWorkerPool() bool { return c.isLimited() && c.about.Kind != capi.Cluster }

// counter finds a pool by its own name, or by that of an object below it.
type counter map[records.Pool]*poolCount

// countMachines returns the pools in order. With an error, it returns those that could be read.
func countMachines(s *state.Namespace) ([]*poolCount, error) {
	pools, poolsErr := findPools(s)
	machines, machinesErr := s.Machines.Get()
	clusters, _ := s.Clusters.Get()
	for i := range machines {
		machine := &machines[i]
		claims := state.Claims(machine)
		if len(claims) == 0 {
			claims = []records.Pool{records.PoolOf(capi.Cluster, state.ClusterName(machine, clusters))}
		}
		if c := pools.claim(s, claims); c != nil {
			c.machines = append(c.machines, machine.UID)
			if metav1.HasLabel(machine.ObjectMeta, capi.ControlPlaneLabel) {
				c.controlPlaneMachines++
			}
		}
	}
	planes, _ := s.KubeadmControlPlanes.Get()
	for _, cluster := range clusters {
		pools.sizeCluster(cluster, planes)
	}
	return pools.sorted(), cmp.Or(machinesErr, poolsErr)
}

func findPools(s *state.Namespace) (counter, error) {
	nodePools, poolsErr := s.NodePools.Get()
	deployments, deploymentsErr := s.Deployments.Get()
	sets, setsErr := s.Sets.Get()
	machinePools, _ := s.MachinePools.Get()

	pools := counter{}
	for key, pool := range nodePools {
		name := state.PoolName(key)
		pools[name] = &poolCount{name: name, about: action.Reference(pool), size: sizeOfNodePool(pool.NodePool)}
	}
	for _, o := range slices.Concat(deployments, sets) {
		name, above := o.Pool(), pools[state.PoolName(o.NodePool)]
		var deployment *poolCount
		if o.Kind == capi.MachineSet {
			deployment = pools[records.PoolOf(capi.MachineDeployment, o.Deployment())]
		}
		c := cmp.Or(above, deployment)
		if c == nil {
			c = newCount(&o.Scalable)
		} else {
			c.also = append(c.also, name)
		}
		pools[name] = c
		if deployment == nil {
			c.replicas += int64(o.Spec.Replicas)
		}
	}
	for key, pool := range nodePools {
		if c := pools[state.PoolName(key)]; len(c.also) == 0 {
			c.replicas = int64(pool.Spec.Replicas)
		}
	}
	for _, pool := range machinePools {
		c := newCount(pool)
		pools[c.name], c.replicas = c, int64(pool.Spec.Replicas)
	}
	return pools, cmp.Or(poolsErr, deploymentsErr, setsErr)
}

func newCount(o *capi.Scalable) *poolCount {
	return &poolCount{
		name: records.PoolOf(o.Kind, o.Name), about: action.Reference(&o.PartialObjectMetadata), size: sizeOf(o),
	}
}

var topDown = []string{hypershift.PoolKind, capi.MachineDeployment, capi.MachineSet, capi.MachinePool, capi.Cluster}

// claim returns the first of the pools that exists, or else stands in for the topmost.
// It returns nil if no object could have any of these names.
func (pools counter) claim(s *state.Namespace, names []records.Pool) *poolCount {
	for _, name := range names {
		if c := pools[name]; c != nil && c.size != nil {
			return c
		}
	}
	for _, kind := range topDown {
		for _, name := range names {
			if pools[name] == nil && isValid(name, kind) {
				pools[name] = &poolCount{name: name, about: s.Reference(name)}
			}
			if c := pools[name]; c != nil && c.about.Kind == kind {
				return c
			}
		}
	}
	return nil
}

// isValid keeps text that anybody can write on a Machine out of the records.
func isValid(pool records.Pool, wantKind string) bool {
	kind, name := pool.Split()
	if kind != wantKind {
		return false
	}
	if kind == hypershift.PoolKind {
		_, ok := hypershift.ParseKey(name)
		return ok
	}
	// A label holds a hash, with underscores, in place of a long name.
	return len(validation.IsDNS1123Subdomain(name)) == 0 || name != "" && len(validation.IsValidLabelValue(name)) == 0
}

// sizeCluster makes a pool of a Cluster that has a control plane of Machines, or other Machines of no pool.
func (pools counter) sizeCluster(cluster *capi.ClusterObject, planes []*capi.Scalable) {
	name := records.PoolOf(capi.Cluster, cluster.Name)
	c := cmp.Or(pools[name], &poolCount{name: name})
	c.about = action.Reference(&cluster.PartialObjectMetadata)
	c.size = sizeOfCluster(cluster, planes, c.controlPlaneMachines > 0)
	if c.size != nil {
		c.replicas = c.size.desired
	}
	if c.replicas > 0 {
		pools[name] = c
	}
}

func (pools counter) sorted() []*poolCount {
	all := slices.SortedFunc(maps.Values(pools), func(a, b *poolCount) int { return cmp.Compare(a.name, b.name) })
	return slices.Compact(all)
}
