package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// PoolName returns the name of a NodePool in the records.
func PoolName(key client.ObjectKey) records.Pool {
	return records.PoolOf(hypershift.PoolKind, key.String())
}

// RecordedPools returns the NodePools that are on record as being deleted. They may be gone by now.
func (s *Namespace) RecordedPools() []client.ObjectKey {
	keys := map[client.ObjectKey]bool{}
	refused := records.ParseRefusals(s.Annotations[records.DeletingAnnotation]).Pools()
	for _, pool := range slices.AppendSeq(refused, maps.Keys(s.Deletions)) {
		_, name := pool.Split()
		if key, ok := hypershift.ParseKey(name); ok {
			keys[key] = true
		}
	}
	return SortedKeys(keys)
}

// SeenDeleting reports whether an object is left from the deletion of its NodePool, and is
// not a namesake from a restore. That also holds for what such a MachineDeployment has made since.
func (s *Namespace) SeenDeleting(o *PoolObject) bool {
	if !slices.Contains(s.RecordedPools(), o.NodePool) {
		return false
	}
	seen := func(o *PoolObject) bool {
		return o.DeletionTimestamp != nil || slices.Contains(s.Deletions[PoolName(o.NodePool)], o.UID)
	}
	owner := func(d *PoolObject) bool {
		return seen(d) && slices.ContainsFunc(o.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == d.UID })
	}
	return seen(o) || slices.ContainsFunc(s.Deployments.value, owner)
}

// attribute finds each object's NodePool: by the annotation, or else, for objects
// older than that, by its MachineDeployment or its name.
func (s *Namespace) attribute() {
	if !s.NodePools.Installed() {
		return
	}
	named := map[string]client.ObjectKey{}
	for _, key := range slices.Concat(SortedKeys(s.NodePools.value), s.RecordedPools()) {
		if other, taken := named[key.Name]; taken && other != key {
			named[key.Name] = client.ObjectKey{} // two clusters claim the name, so it decides nothing
			continue
		}
		named[key.Name] = key
	}
	ofDeployment := map[string]client.ObjectKey{}
	objects, _ := s.PoolObjects()
	for _, o := range objects {
		annotation, annotated := o.Annotations[hypershift.PoolAnnotation]
		byDeployment, deployed := ofDeployment[o.Deployment()]
		switch {
		case annotated:
			o.NodePool, _ = hypershift.ParseKey(annotation)
		case o.Kind == capi.MachineSet && deployed:
			o.NodePool = byDeployment
		case o.Kind == capi.MachineSet:
			o.NodePool = named[cmp.Or(o.Deployment(), o.Name)]
		case o.Kind == capi.MachineHealthCheck:
			o.NodePool = cmp.Or(named[o.Name], named[strings.TrimSuffix(o.Name, hypershift.SpotSuffix)])
		default:
			o.NodePool = named[o.Name]
		}
		if o.Kind == capi.MachineDeployment {
			ofDeployment[o.Name] = o.NodePool
		}
	}
}

// hostedClusterNamespace returns the namespace of the HostedCluster that this one serves, or else its own name.
func (s *Namespace) hostedClusterNamespace() (name string, sure bool) {
	if plane := s.ControlPlane.value; plane != nil {
		cluster, _ := plane.Cluster()
		return cluster.Namespace, true
	}
	if len(s.HostedClusters.value)+len(s.ControlPlanes.value) > 0 {
		return s.Name, true
	}
	objects, _ := s.PoolObjects()
	pools := slices.Concat(SortedKeys(s.NodePools.value), s.RecordedPools())
	for _, o := range objects {
		pools = append(pools, o.NodePool)
	}
	for _, pool := range pools {
		if pool.Namespace != "" {
			return pool.Namespace, true
		}
	}
	// Only an object of a NodePool gets our pause, so the rest of its cluster is still to be restored.
	_, err := s.NodePools.Get()
	return s.Name, err == nil && !slices.ContainsFunc(objects, (*PoolObject).PausedByUs)
}

// Claims returns the pools that a Machine names, in the order in which they count. A policy reads the same.
func Claims(machine *metav1.PartialObjectMetadata) (pools []records.Pool) {
	if pool := machine.Annotations[hypershift.PoolAnnotation]; pool != "" {
		pools = append(pools, records.PoolOf(hypershift.PoolKind, pool))
	}
	for _, owner := range machine.OwnerReferences {
		if capi.MakesMachines(owner.Kind) {
			pools = append(pools, records.PoolOf(owner.Kind, owner.Name))
		}
	}
	for _, by := range capi.PoolLabels {
		if name := machine.Labels[by.Label]; name != "" {
			pools = append(pools, records.PoolOf(by.Kind, name))
		}
	}
	return pools
}

// ClusterName returns the name of a Machine's Cluster, or "". Cluster API's webhook labels each Machine with it.
func ClusterName(machine *metav1.PartialObjectMetadata, clusters []*capi.ClusterObject) string {
	name := machine.Labels[capi.ClusterLabel]
	if name == "" && len(clusters) == 1 {
		return clusters[0].Name
	}
	return name
}
