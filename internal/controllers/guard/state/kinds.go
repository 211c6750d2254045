package state

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/kube/objects"
)

// A Kind is one that [Gather] reads.
type Kind struct {
	Object client.Object
	// Project keeps the fields that are read. A change to any other, such as a Machine's status, runs no pass.
	Project func(client.Object) client.Object
	// Indexes are keyed by the namespace whose pass needs the object.
	Indexes map[string]client.IndexerFunc
}

const (
	byClusterNamespace      = "clusterNamespace"
	byControlPlaneNamespace = "controlPlaneNamespace"
	byInvalidPause          = "invalidPause"
)

// Namespaces is the kind that is reconciled. [Gather] reads it too.
var Namespaces = kind(&corev1.Namespace{}, namespaceFields)

// Kinds returns the others, with Cluster API's in these versions.
func Kinds(versions []string) []Kind {
	planes, pools := kind(&hypershift.HostedControlPlane{}, controlPlaneFields), kind(&hypershift.NodePool{}, poolFields)
	planes.Indexes = map[string]client.IndexerFunc{byClusterNamespace: clusterNamespace}
	pools.Indexes = map[string]client.IndexerFunc{
		byControlPlaneNamespace: controlPlaneNamespace, byInvalidPause: invalidPause,
	}
	kinds := []Kind{
		kind(&corev1.ResourceQuota{}, quotaFields), kind(&hypershift.HostedCluster{}, hostedClusterFields), planes, pools,
	}
	for _, version := range versions {
		kinds = append(kinds,
			kind(Metadata(capi.Kind(version, capi.Machine)), machineFields),
			kind(Metadata(capi.Kind(version, capi.MachineHealthCheck)), poolObjectFields),
			kind(objects.Unstructured(capi.Kind(version, capi.Cluster)), clusterFields))
		for _, name := range []string{capi.MachineSet, capi.MachineDeployment, capi.MachinePool, capi.KubeadmControlPlane} {
			kinds = append(kinds, kind(objects.Unstructured(capi.Kind(version, name)), scalableFields))
		}
	}
	return kinds
}

func kind[T client.Object](obj T, project func(T) T) Kind {
	return Kind{Object: obj, Project: func(obj client.Object) client.Object { return project(obj.(T)) }}
}

// Metadata returns an empty object that stands for the metadata of a kind.
func Metadata(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return obj
}

func namespaceFields(ns *corev1.Namespace) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Labels: ns.Labels, Annotations: ns.Annotations,
		CreationTimestamp: ns.CreationTimestamp, DeletionTimestamp: ns.DeletionTimestamp,
	}}
}

func quotaFields(q *corev1.ResourceQuota) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Labels: q.Labels}, Spec: q.Spec}
}

func hostedClusterFields(c *hypershift.HostedCluster) *hypershift.HostedCluster {
	c.ObjectMeta = metav1.ObjectMeta{
		Annotations: only(c.Annotations, records.ConflictPauseAnnotation), DeletionTimestamp: c.DeletionTimestamp,
	}
	return c
}

func controlPlaneFields(c *hypershift.HostedControlPlane) *hypershift.HostedControlPlane {
	c.ObjectMeta = metav1.ObjectMeta{Annotations: only(c.Annotations, hypershift.ClusterAnnotation)}
	return c
}

func poolFields(p *hypershift.NodePool) *hypershift.NodePool {
	p.ObjectMeta = metav1.ObjectMeta{DeletionTimestamp: p.DeletionTimestamp}
	return p
}

func machineFields(m *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	var owners []metav1.OwnerReference
	for _, owner := range m.OwnerReferences {
		if capi.MakesMachines(owner.Kind) {
			owners = append(owners, metav1.OwnerReference{Kind: owner.Kind, Name: owner.Name})
		}
	}
	m.ObjectMeta = metav1.ObjectMeta{
		Annotations: only(m.Annotations, hypershift.PoolAnnotation, capi.PausedAnnotation),
		Labels: only(m.Labels,
			capi.ClusterLabel, capi.ControlPlaneLabel, capi.DeploymentLabel, capi.SetLabel, capi.MachinePoolLabel),
		OwnerReferences: owners,
	}
	return m
}

func poolObjectFields(m *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	m.ObjectMeta = metav1.ObjectMeta{
		Annotations: only(m.Annotations,
			hypershift.PoolAnnotation, capi.PausedAnnotation, capi.AutoscalerMaxAnnotation, capi.DesiredReplicasAnnotation),
		Labels:            only(m.Labels, capi.DeploymentLabel),
		OwnerReferences:   m.OwnerReferences,
		CreationTimestamp: m.CreationTimestamp,
		DeletionTimestamp: m.DeletionTimestamp,
	}
	return m
}

func scalableFields(u *unstructured.Unstructured) *unstructured.Unstructured {
	return through(u, func(s *capi.Scalable) { poolObjectFields(&s.PartialObjectMetadata) })
}

func clusterFields(u *unstructured.Unstructured) *unstructured.Unstructured {
	return through(u, func(c *capi.ClusterObject) { c.ObjectMeta = metav1.ObjectMeta{} })
}

// through keeps the fields of a partial type. It keeps whole an object that
// does not decode, so that the error is met in that object's own namespace.
func through[T any](u *unstructured.Unstructured, trim func(*T)) *unstructured.Unstructured {
	partial := new(T)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, partial) != nil {
		return u
	}
	trim(partial)
	if small, err := runtime.DefaultUnstructuredConverter.ToUnstructured(partial); err == nil {
		u.Object = small
	}
	return u
}

// only returns a new map, since one that is emptied keeps its memory.
func only(m map[string]string, keys ...string) (kept map[string]string) {
	for _, key := range keys {
		if value, ok := m[key]; ok {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

func clusterNamespace(obj client.Object) []string {
	if cluster, ok := obj.(*hypershift.HostedControlPlane).Cluster(); ok {
		return []string{cluster.Namespace}
	}
	return nil
}

func controlPlaneNamespace(obj client.Object) []string {
	return []string{hypershift.ControlPlaneKey(obj.(*hypershift.NodePool).Cluster()).Namespace}
}

func invalidPause(obj client.Object) []string {
	if obj.(*hypershift.NodePool).Spec.PausedUntil.Valid() {
		return nil
	}
	return []string{obj.GetNamespace()}
}
