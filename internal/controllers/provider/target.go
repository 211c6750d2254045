package provider

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// The two labels on every component, whoever installed it.
const (
	clusterctlLabel = "clusterctl.cluster.x-k8s.io"
	providerLabel   = "cluster.x-k8s.io/provider"
)

// A clusterView reads the cluster that one provider is installed in.
type clusterView struct {
	provider api.Provider
	mapper   meta.RESTMapper
	// cached may hold only what we have applied.
	cached, live client.Reader
	// namespace is the provider's. A plan leaves it empty.
	namespace corev1.Namespace
	// peers returns the other providers. To call it is to be woken by them.
	peers func() (map[string]peer, error)
}

// A target is a component, fitted to what the cluster holds of it. Targets are
// made one at a time and let go, because decoded CRDs are large.
type target struct {
	render.Component
	desired *unstructured.Unstructured
	// live is nil if the object does not exist. It is shared with the cache.
	live *unstructured.Unstructured

	manager string
	// replacedCount is that of a Deployment which a change under way replaces, or nil.
	replacedCount *int64
	// predecessors installed the live object, if we have not taken it over yet.
	predecessors []string
	fieldOwners  []fieldOwner
}

// A fieldOwner is an entry of managedFields.
type fieldOwner struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

func (v clusterView) target(ctx context.Context, c render.Component) (_ *target, err error) {
	t := &target{Component: c, manager: fieldManager(v.provider.ProviderKind())}
	t.desired, err = c.Object()
	if err == nil {
		t.live, err = v.read(ctx, t.desired)
	}
	if err == nil {
		err = v.place(t)
	}
	if err == nil {
		err = t.readFieldOwners()
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.ID, err)
	}
	if count, ok := changeRecord.get(v.provider).Replicas[c.Name]; ok {
		t.replacedCount = &count
	}
	t.shareFields()
	t.keepRevisions()
	return t, nil
}

func (v clusterView) read(ctx context.Context, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, key := objects.Unstructured(like.GroupVersionKind()), client.ObjectKeyFromObject(like)
	err := v.cached.Get(ctx, key, live, client.UnsafeDisableDeepCopy)
	if err != nil && !meta.IsNoMatchError(err) { // not ours yet, or a Secret outside the namespaces for config Secrets
		err = v.live.Get(ctx, key, live)
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// place gives the provider's namespaced objects their owners, and the others no namespace.
func (v clusterView) place(t *target) error {
	namespaced, err := apiutil.IsGVKNamespaced(t.desired.GroupVersionKind(), v.mapper)
	switch {
	case err != nil:
		return err
	case !namespaced:
		t.Namespace = ""
		t.desired.SetNamespace("")
	case t.Namespace == v.provider.GetNamespace() && v.provider.GetUID() != "":
		t.desired.SetOwnerReferences(slices.Concat(t.desired.GetOwnerReferences(),
			[]metav1.OwnerReference{referenceTo(v.provider)}, v.secondOwner(t.live)))
	}
	return nil
}

func referenceTo(provider api.Provider) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: api.GroupVersion.String(), Kind: provider.ProviderKind().Name, Name: provider.GetName(),
		UID: provider.GetUID(),
	}
}

func ownerLabelOf(provider api.Provider) string {
	return applyhook.OwnerHash("", api.GroupVersion.WithKind(provider.ProviderKind().Name).GroupKind(), provider)
}

// refersTo goes by name, since the provider has a new UID after a restore.
func refersTo(provider api.Provider) func(metav1.OwnerReference) bool {
	return func(ref metav1.OwnerReference) bool {
		return ref.Kind == provider.ProviderKind().Name && ref.Name == provider.GetName()
	}
}

// readFieldOwners finds out who owns which fields. The Cluster API Operator writes
// under two names, one of which is that of its binary, so predecessors are known
// by the label that they set.
func (t *target) readFieldOwners() error {
	if t.live == nil {
		return nil
	}
	for _, entry := range t.live.GetManagedFields() {
		set, err := fields.SetOf(entry)
		if err != nil {
			return err
		}
		t.fieldOwners = append(t.fieldOwners, fieldOwner{entry, set})
		if !t.owned() &&
			(entry.Manager == operatorManager || set.Has(fieldpath.MakePathOrDie("metadata", "labels", clusterctlLabel))) {
			t.predecessors = append(t.predecessors, entry.Manager)
		}
	}
	return nil
}

// owned reports whether Settle has applied the live object, for this provider or another.
func (t *target) owned() bool { return t.live != nil && t.live.GetLabels()[apply.OwnerLabel] != "" }

func (t *target) inherits(o fieldOwner) bool {
	return o.Subresource == "" && slices.Contains(t.predecessors, o.Manager)
}

func (t *target) anyoneOwns(path fieldpath.Path) bool {
	return slices.ContainsFunc(t.fieldOwners, func(o fieldOwner) bool { return o.fields.Has(path) })
}

// othersOwn reports whether a field was last set by neither us nor a predecessor.
func (t *target) othersOwn(path fieldpath.Path) bool {
	return slices.ContainsFunc(t.fieldOwners, func(o fieldOwner) bool {
		ours := o.Manager == t.manager || o.Manager == applyhook.ReplicasManager
		return !ours && !t.inherits(o) && o.fields.Has(path)
	})
}

// weApply reports whether our last apply had a field.
func (t *target) weApply(path fieldpath.Path) bool {
	return slices.ContainsFunc(t.fieldOwners, func(o fieldOwner) bool {
		return o.Manager == t.manager && o.Operation == metav1.ManagedFieldsOperationApply && o.fields.Has(path)
	})
}

// adoptable reports whether the live object was installed for this provider. A CRD
// is never deleted, and one that is another provider's does not get this far.
func (t *target) adoptable() bool {
	label := t.live.GetLabels()[providerLabel]
	return label == t.desired.GetLabels()[providerLabel] && label != "" || t.GroupKind == render.CRD
}

// podSpec is where a field that somebody adds to a workload counts as drift.
var podSpec = []string{"spec", "template", "spec"}

func (t *target) runsPods() bool {
	return t.GroupKind == render.Deployment || t.GroupKind == render.DaemonSet
}

// replaceable are the kinds that hold no state, so that one can be deleted and made again.
var replaceable = sets.New("Deployment.apps", "DaemonSet.apps", "Job.batch", "Service", "ConfigMap", "Secret",
	"RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io")

func (t *target) replaceable() bool { return replaceable.Has(t.GroupKind.String()) }

func (t *target) options() []apply.Option {
	if t.replaceable() {
		return append(t.optionsInPlace(), apply.Recreate())
	}
	return t.optionsInPlace()
}

func (t *target) optionsInPlace() []apply.Option {
	var opts []apply.Option
	if t.live != nil && t.adoptable() {
		opts = append(opts, apply.Adopt(t.predecessors...))
	}
	if t.runsPods() {
		opts = append(opts, apply.OwnAll(podSpec...), apply.Except(t.reloaderVariables()...))
	}
	if t.GroupKind != render.CRD {
		opts = append(opts, apply.Signed())
	}
	return opts
}
