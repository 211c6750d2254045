// Package guard runs the ClusterGuards.
//
// One controller reconciles each Namespace and does there what the guards ask. A
// Namespace outlives the pools and clusters in it, so what they leave behind is
// cleared without a finalizer on HyperShift's objects, and the work for an event
// is bounded by one namespace. A pass gathers the namespace's state, gives each
// section its mode, has it decide in a pure function, and executes the actions.
// [Plan] and [Release] share those steps.
//
// Another controller keeps each guard's admission policies, and sums the
// namespaces' reports into its status.
package guard

import (
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/state"
)

//go:generate go tool controller-gen rbac:roleName=settle-guards paths=. output:rbac:dir=../../../config/rbac/guards

// +kubebuilder:rbac:groups=settle.dev,resources=clusterguards,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=settle.dev,resources=clusterguards/status,verbs=patch
// +kubebuilder:rbac:groups=settle.dev,resources=clusterguards/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=hypershift.openshift.io,resources=hostedclusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=hypershift.openshift.io,resources=hostedcontrolplanes;nodepools,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinedeployments;machinesets;machinehealthchecks,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machinepools;machines,verbs=get;list;watch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=kubeadmcontrolplanes,verbs=get;list;watch

// The engine looks for a Lease when a guard without policies is deleted:
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get

// For dry runs only, which RBAC cannot tell from real requests:
// +kubebuilder:rbac:groups=hypershift.openshift.io,resources=hostedclusters,verbs=create
// +kubebuilder:rbac:groups=hypershift.openshift.io,resources=hostedcontrolplanes,verbs=patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=create

const (
	finalizer            = "settle.dev/guard"
	namespacesController = "guarded-namespaces"
)

// Options adjust the controllers.
type Options struct {
	// Selector limits the process to the ClusterGuards that match. Nil means all.
	Selector labels.Selector
}

// AddToScheme registers the types that [Setup] needs.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(guardv1.AddToScheme(scheme), hypershift.AddToScheme(scheme))
}

// Setup adds the guards' controllers to the manager.
func Setup(mgr manager.Manager, opts Options) error {
	if opts.Selector == nil {
		opts.Selector = labels.Everything()
	}
	versions, err := capiVersions(mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	mine := func(g *guardv1.ClusterGuard) bool { return opts.Selector.Matches(labels.Set(g.Labels)) }
	shared := &shared{mine: mine, versions: versions}
	return errors.Join(setupGuards(mgr, guardReconciler{shared}), setupNamespaces(mgr, namespaceReconciler{shared}))
}

// shared is what the two controllers have in common.
type shared struct {
	mine     func(*guardv1.ClusterGuard) bool
	versions []string
	// entries has one for each Namespace, by its UID.
	entries converge.Table[types.UID, entry]
}

func setupGuards(mgr manager.Manager, r guardReconciler) error {
	return converge.For[*guardv1.ClusterGuard](mgr, "guards").
		Only(r.mine).
		Reads(&corev1.Namespace{}, converge.Project(namespaceLabels)).
		Reads(state.Metadata(crdKind), converge.Project(existence)).
		Applies(&admissionv1.ValidatingAdmissionPolicy{}).
		Applies(&admissionv1.ValidatingAdmissionPolicyBinding{}).
		Finalize(finalizer, r.finalize).
		Complete(r.reconcile)
}

func setupNamespaces(mgr manager.Manager, r namespaceReconciler) error {
	b := converge.For[*corev1.Namespace](mgr, namespacesController, converge.Project(state.Namespaces.Project)).
		Workers(16).
		Reads(&guardv1.ClusterGuard{}, converge.Project(guardSpec))
	for _, kind := range state.Kinds(r.versions) {
		opts := []converge.KindOption{converge.Project(kind.Project)}
		for name, values := range kind.Indexes {
			opts = append(opts, converge.Index(name, values))
		}
		b.Reads(kind.Object, opts...)
	}
	// A terminating namespace is reconciled too: a pause of ours would hold it for ever.
	return b.Finalize("", r.reconcile).Complete(r.reconcile)
}

// capiVersions returns the versions to watch, the preferred one first. Unless
// that is served already, either may be the one that is installed later.
// A failed discovery says neither, and to watch both would hold each Machine twice.
func capiVersions(mapper meta.RESTMapper) ([]string, error) {
	hasFailed := func(err error) bool { return !meta.IsNoMatchError(err) }
	err := retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}, hasFailed, func() error {
		_, err := mapper.RESTMapping(schema.GroupKind{Group: capi.Group, Kind: capi.Machine}, capi.V1beta2)
		return err
	})
	switch {
	case err == nil:
		return []string{capi.V1beta2}, nil
	case hasFailed(err):
		return nil, fmt.Errorf("finding the version of Cluster API: %w", err)
	default:
		return []string{capi.V1beta2, capi.V1beta1}, nil
	}
}

func existence(obj *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	obj.ObjectMeta = metav1.ObjectMeta{DeletionTimestamp: obj.DeletionTimestamp}
	return obj
}

func namespaceLabels(ns *corev1.Namespace) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: ns.Labels, DeletionTimestamp: ns.DeletionTimestamp}}
}

func guardSpec(g *guardv1.ClusterGuard) *guardv1.ClusterGuard {
	return &guardv1.ClusterGuard{Spec: g.Spec, ObjectMeta: metav1.ObjectMeta{
		Labels: g.Labels, Generation: g.Generation,
		CreationTimestamp: g.CreationTimestamp, DeletionTimestamp: g.DeletionTimestamp,
	}}
}
