// Package state gathers what the guards need to know of one namespace.
package state

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// A Read is a value or an error, so that unknown cannot pass for empty.
type Read[T any] struct {
	value T
	err   error
}

// Get returns the value. A kind that is not installed has no objects, which is no error.
func (r Read[T]) Get() (T, error) {
	if !r.Installed() {
		return r.value, nil
	}
	return r.value, r.err
}

// Installed reports whether the cluster has the kind, as far as is known.
func (r Read[T]) Installed() bool { return !meta.IsNoMatchError(r.err) }

// Namespace is one namespace and what concerns it. It may hold HostedClusters, or the
// Cluster API objects of one, or those of plain Cluster API. All is shared with the cache.
type Namespace struct {
	*corev1.Namespace
	Scope Scope

	HostedClusters Read[[]HostedCluster]
	// ControlPlanes name a HostedCluster in this namespace, which need not exist.
	ControlPlanes Read[[]hypershift.HostedControlPlane]
	// InvalidPauses are the NodePools in this namespace whose pausedUntil does not parse.
	InvalidPauses Read[[]hypershift.NodePool]

	// ControlPlane is the one in this namespace, if there is one that names its cluster rightly.
	ControlPlane Read[*hypershift.HostedControlPlane]
	// NodePools are those whose Machines are in this namespace.
	NodePools                       Read[map[client.ObjectKey]*NodePool]
	HealthChecks, Deployments, Sets Read[[]*PoolObject]

	Clusters                           Read[[]*capi.ClusterObject]
	MachinePools, KubeadmControlPlanes Read[[]*capi.Scalable]
	Machines                           Read[[]metav1.PartialObjectMetadata]
	// Quota is the one that has our quota's name, if there is one.
	Quota Read[*corev1.ResourceQuota]

	// Deletions are the objects that clean-up saw while their pool was being deleted.
	Deletions records.Deletions
}

// A Scope is the namespace whose labels choose the guards.
type Scope struct {
	Name   string
	Labels labels.Set
	// Unsure is set if a failed read, or a restore, may hide the labels that should decide.
	Unsure bool
}

// A HostedCluster has the HostedControlPlane that is at its place, or nil. That may be another cluster's.
type HostedCluster struct {
	*hypershift.HostedCluster
	ControlPlane Read[*hypershift.HostedControlPlane]
}

// A NodePool knows, if it has a pausedUntil, whether its HostedCluster is being deleted.
type NodePool struct {
	*hypershift.NodePool
	ClusterDeleting Read[bool]
}

// A PoolObject is a MachineHealthCheck, MachineDeployment or MachineSet.
type PoolObject struct {
	capi.Scalable
	// NodePool is the one that it belongs to, which need not exist, or else zero.
	NodePool client.ObjectKey
}

// Metadata is the form in which the object is written.
func (o *PoolObject) Metadata() *metav1.PartialObjectMetadata { return &o.PartialObjectMetadata }

func (o *PoolObject) String() string { return o.Kind + " " + o.Name }

// Pool returns the object's name in the records.
func (o *PoolObject) Pool() records.Pool { return records.PoolOf(o.Kind, o.Name) }

// Paused reports whether anybody has paused the object.
func (o *PoolObject) Paused() bool { return metav1.HasAnnotation(o.ObjectMeta, capi.PausedAnnotation) }

// PausedByUs reports whether the object's pause has our mark.
func (o *PoolObject) PausedByUs() bool {
	return o.Annotations[capi.PausedAnnotation] == records.PauseMark
}

// Deployment names the MachineDeployment of a MachineSet, if it names one.
func (o *PoolObject) Deployment() string {
	for _, owner := range o.OwnerReferences {
		if owner.Kind == capi.MachineDeployment {
			return owner.Name
		}
	}
	return o.Labels[capi.DeploymentLabel]
}

// PoolObjects returns them in the order in which they are deleted. With an error, it returns those that were read.
func (s *Namespace) PoolObjects() ([]*PoolObject, error) {
	checks, checksErr := s.HealthChecks.Get()
	deployments, deploymentsErr := s.Deployments.Get()
	sets, setsErr := s.Sets.Get()
	return slices.Concat(checks, deployments, sets), cmp.Or(checksErr, deploymentsErr, setsErr)
}

// Exempt reports whether a person has set the break-glass label.
func (s *Namespace) Exempt() bool { return metav1.HasLabel(s.ObjectMeta, records.BreakGlassLabel) }

// SortedKeys returns the keys of a map in order.
func SortedKeys[V any](m map[client.ObjectKey]V) []client.ObjectKey {
	return slices.SortedFunc(maps.Keys(m), func(a, b client.ObjectKey) int { return cmp.Compare(a.String(), b.String()) })
}
