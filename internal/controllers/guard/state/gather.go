package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// A Source is where namespaces are gathered from.
type Source struct {
	// Reader serves the [Kinds], with their indexes.
	client.Reader
	// Versions are those of Cluster API, the preferred one first.
	Versions []string
	// Machines says whether to read those, and the kinds that only size their pools.
	Machines bool
}

var errNotRead = errors.New("it was not asked for")

// Gather makes all the reads of a namespace that do not have to be live.
func Gather(ctx context.Context, from Source, ns *corev1.Namespace) *Namespace {
	g := gatherer{from, ns.Name}
	s := &Namespace{Namespace: ns, Deletions: records.ParseDeletions(ns.Annotations[records.DeletingObjectsAnnotation])}

	var planes hypershift.HostedControlPlaneList
	s.ControlPlanes.err = g.listBy(ctx, byClusterNamespace, &planes)
	s.ControlPlanes.value = planes.Items
	var invalid hypershift.NodePoolList
	s.InvalidPauses.err = g.listBy(ctx, byInvalidPause, &invalid)
	s.InvalidPauses.value = invalid.Items
	s.HostedClusters = g.hostedClusters(ctx)

	s.ControlPlane = g.controlPlane(ctx)
	s.NodePools = g.nodePools(ctx, s.ControlPlane)
	s.HealthChecks = g.healthChecks(ctx)
	s.Deployments = decodeAll[PoolObject](ctx, g, capi.MachineDeployment)
	s.Sets = decodeAll[PoolObject](ctx, g, capi.MachineSet)
	s.Quota = get[corev1.ResourceQuota](ctx, g, client.ObjectKey{Namespace: ns.Name, Name: records.QuotaName})

	s.Machines.err, s.Clusters.err = errNotRead, errNotRead
	s.MachinePools.err, s.KubeadmControlPlanes.err = errNotRead, errNotRead
	if from.Machines {
		s.Machines = g.metadata(ctx, capi.Machine)
		s.Clusters = decodeAll[capi.ClusterObject](ctx, g, capi.Cluster)
		s.MachinePools = decodeAll[capi.Scalable](ctx, g, capi.MachinePool)
		s.KubeadmControlPlanes = decodeAll[capi.Scalable](ctx, g, capi.KubeadmControlPlane)
	}

	s.attribute()
	s.Scope = g.scope(ctx, s)
	return s
}

type gatherer struct {
	Source
	namespace string
}

func (g gatherer) list(ctx context.Context, list client.ObjectList) error {
	return g.List(ctx, list, client.InNamespace(g.namespace), client.UnsafeDisableDeepCopy)
}

func (g gatherer) listBy(ctx context.Context, index string, list client.ObjectList) error {
	return g.List(ctx, list, client.MatchingFields{index: g.namespace}, client.UnsafeDisableDeepCopy)
}

// listCAPI lists a kind of Cluster API in the first version that is served.
func (g gatherer) listCAPI(ctx context.Context, kind string, list client.ObjectList) (err error) {
	for _, version := range g.Versions {
		list.GetObjectKind().SetGroupVersionKind(capi.Kind(version, kind).GroupVersion().WithKind(kind + "List"))
		err = g.list(ctx, list)
		if !meta.IsNoMatchError(err) {
			break
		}
	}
	return err
}

// get reads an object, which is nil if it does not exist.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, key client.ObjectKey) Read[*T] {
	obj := new(T)
	if err := from.Get(ctx, key, P(obj), client.UnsafeDisableDeepCopy); err != nil {
		return Read[*T]{err: client.IgnoreNotFound(err)}
	}
	return Read[*T]{value: obj}
}

func decodeAll[T any](ctx context.Context, g gatherer, kind string) (all Read[[]*T]) {
	var list unstructured.UnstructuredList
	all.err = g.listCAPI(ctx, kind, &list)
	for _, item := range list.Items {
		obj := new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, obj); err != nil {
			all.err = fmt.Errorf("reading %s %s/%s: %w", kind, g.namespace, item.GetName(), err)
			continue
		}
		all.value = append(all.value, obj)
	}
	return all
}

func (g gatherer) metadata(ctx context.Context, kind string) Read[[]metav1.PartialObjectMetadata] {
	var list metav1.PartialObjectMetadataList
	err := g.listCAPI(ctx, kind, &list)
	return Read[[]metav1.PartialObjectMetadata]{list.Items, err}
}

func (g gatherer) healthChecks(ctx context.Context) (all Read[[]*PoolObject]) {
	read := g.metadata(ctx, capi.MachineHealthCheck)
	for _, check := range read.value {
		all.value = append(all.value, &PoolObject{Scalable: capi.Scalable{PartialObjectMetadata: check}})
	}
	all.err = read.err
	return all
}

func (g gatherer) hostedClusters(ctx context.Context) (all Read[[]HostedCluster]) {
	var list hypershift.HostedClusterList
	all.err = g.list(ctx, &list)
	for i := range list.Items {
		place := hypershift.ControlPlaneKey(client.ObjectKeyFromObject(&list.Items[i]))
		all.value = append(all.value, HostedCluster{&list.Items[i], get[hypershift.HostedControlPlane](ctx, g, place)})
	}
	return all
}

func (g gatherer) controlPlane(ctx context.Context) Read[*hypershift.HostedControlPlane] {
	var list hypershift.HostedControlPlaneList
	err := g.list(ctx, &list)
	for i := range list.Items {
		if _, ok := list.Items[i].Cluster(); ok {
			return Read[*hypershift.HostedControlPlane]{value: &list.Items[i]}
		}
	}
	return Read[*hypershift.HostedControlPlane]{err: err}
}

func (g gatherer) nodePools(ctx context.Context, controlPlane Read[*hypershift.HostedControlPlane],
) (all Read[map[client.ObjectKey]*NodePool]) {
	var list hypershift.NodePoolList
	plane, planeErr := controlPlane.Get()
	all.err = cmp.Or(g.listBy(ctx, byControlPlaneNamespace, &list), planeErr)
	all.value = map[client.ObjectKey]*NodePool{}
	for i := range list.Items {
		pool := &NodePool{NodePool: &list.Items[i]}
		// The pools of a-b/c and of a/b-c both map here. The control plane says whose namespace it is.
		if plane != nil && plane.Annotations[hypershift.ClusterAnnotation] != pool.Cluster().String() {
			continue
		}
		if pool.Spec.PausedUntil != "" {
			cluster := get[hypershift.HostedCluster](ctx, g, pool.Cluster())
			pool.ClusterDeleting = Read[bool]{cluster.value != nil && cluster.value.DeletionTimestamp != nil, cluster.err}
		}
		all.value[client.ObjectKeyFromObject(pool)] = pool
	}
	return all
}

// scope finds the namespace whose labels choose the guards. People label
// the namespaces that they make, and HyperShift makes the others.
func (g gatherer) scope(ctx context.Context, s *Namespace) Scope {
	name, sure := s.hostedClusterNamespace()
	if name == s.Name {
		return Scope{Name: name, Labels: s.Labels, Unsure: !sure}
	}
	ns := get[corev1.Namespace](ctx, g, client.ObjectKey{Name: name}).value
	if ns == nil {
		return Scope{Name: name, Unsure: true}
	}
	return Scope{Name: name, Labels: ns.Labels}
}
