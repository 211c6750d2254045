package system_test

import (
	"errors"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	providerv1 "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

type object = unstructured.Unstructured

// kinds are all that the tests touch, by API version.
var kinds = map[string][]string{
	"v1":                              {"Namespace", "ConfigMap", "Secret", "ServiceAccount", "ResourceQuota"},
	"apiextensions.k8s.io/v1":         {"CustomResourceDefinition"},
	"rbac.authorization.k8s.io/v1":    {"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"},
	"apps/v1":                         {"Deployment"},
	"admissionregistration.k8s.io/v1": {"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"},
	"core.gardener.cloud/v1beta1":     {"CloudProfile", "Shoot"},
	"hypershift.openshift.io/v1beta1": {"HostedCluster", "HostedControlPlane", "NodePool"},
	"cluster.x-k8s.io/v1beta2":        {"MachineDeployment", "MachineSet", "MachineHealthCheck", "Machine"},
	"example.com/v1":                  {"Widget"},

	"cloudprofilesync.cobaltcore.dev/v1alpha1": {"ManagedCloudProfile"},
	"dns.networking.miloapis.com/v1alpha1":     {"DNSZoneClass", "DNSZone", "DNSRecordSet", "DNSZoneDiscovery"},
	"settle.dev/v1alpha1":                      {"ClusterGuard"},
	providerv1.GroupVersion.String():           providerKinds(),
}

func providerKinds() (names []string) {
	for _, kind := range providerv1.Kinds {
		names = append(names, kind.Name)
	}
	return names
}

// ownKinds are those that Settle reconciles. A DNSZoneClass is only configuration.
func ownKinds() []string {
	return append(providerKinds(), "ManagedCloudProfile", "DNSZone", "DNSRecordSet", "DNSZoneDiscovery", "ClusterGuard")
}

func apiVersionOf(kind string) string {
	for apiVersion, names := range kinds {
		if slices.Contains(names, kind) {
			return apiVersion
		}
	}
	panic("unknown kind " + kind)
}

// A ref names an object in one of a world's clusters.
type ref struct {
	w                     *world
	cluster               *settletest.Cluster
	kind, namespace, name string
	// listed is the object itself, if the ref came from a list.
	listed *object
}

func (w *world) in(c *settletest.Cluster, kind, namespace, name string) ref {
	return ref{w: w, cluster: c, kind: kind, namespace: namespace, name: name}
}

func (w *world) ref(kind, namespace, name string) ref { return w.in(w.tenant, kind, namespace, name) }

func (w *world) refTo(obj *object) ref {
	return w.ref(obj.GetKind(), obj.GetNamespace(), obj.GetName())
}

func (r ref) String() string { return r.kind + " " + path.Join(r.namespace, r.name) }

func (r ref) object() *object {
	return guardtest.Parse("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %q}}",
		apiVersionOf(r.kind), r.kind, r.namespace, r.name)
}

func (r ref) get() (*object, error) {
	obj := r.object()
	return obj, r.read(obj)
}

func (r ref) read(into client.Object) error {
	return r.cluster.Client.Get(r.w.t.Context(), client.ObjectKey{Namespace: r.namespace, Name: r.name}, into)
}

// exists returns an error unless the object is there, or is not, as wanted.
func (r ref) exists(want bool) error {
	_, err := r.get()
	return errors.Join(client.IgnoreNotFound(err), equal(r.String()+" exists", err == nil, want))
}

// has returns an error unless a text field has this value.
func (r ref) has(want string, field ...string) error {
	obj, err := r.get()
	got, _, _ := unstructured.NestedString(obj.Object, field...)
	return errors.Join(err, equal(fmt.Sprint(r, field), got, want))
}

func statusOf(obj *object) (status converge.Status) {
	content, _, _ := unstructured.NestedMap(obj.Object, "status")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status) // a bad one is not Ready
	return status
}

func (r ref) isReady() error {
	ready := meta.FindStatusCondition(statusOf(r.listed).Conditions, converge.ConditionReady)
	if ready == nil || ready.Status != metav1.ConditionTrue || ready.ObservedGeneration != r.listed.GetGeneration() ||
		r.listed.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s at generation %d, deleted at %v, has Ready %+v",
			r, r.listed.GetGeneration(), r.listed.GetDeletionTimestamp(), ready)
	}
	return nil
}

// list returns the tenant cluster's objects of some kinds.
func (w *world) list(kinds ...string) []ref {
	w.t.Helper()
	return w.listIn(w.tenant, kinds...)
}

func (w *world) listIn(c *settletest.Cluster, kinds ...string) (found []ref) {
	w.t.Helper()
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(apiVersionOf(kind))
		list.SetKind(kind + "List")
		w.insist(func() error { return c.Client.List(w.t.Context(), list) })
		for i := range list.Items {
			r := w.in(c, kind, list.Items[i].GetNamespace(), list.Items[i].GetName())
			r.listed = &list.Items[i]
			found = append(found, r)
		}
	}
	return found
}

// insist repeats a request while the refusal may pass: while an API server
// warms up, a namesake is being deleted, or a guard has not caught up.
func (w *world) insist(request func() error) {
	w.t.Helper()
	w.await(func() error {
		err := request()
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) {
			w.t.Fatal(err)
		}
		return err
	})
}

// create makes an object with the content of some YAML.
func (w *world) create(r ref, format string, args ...any) {
	w.t.Helper()
	obj := guardtest.With(r.object(), format, args...)
	w.insist(func() error { return r.cluster.Client.Create(w.t.Context(), obj) })
}

func (w *world) add(objs ...*object) {
	w.t.Helper()
	for _, obj := range objs {
		w.insist(func() error { return w.tenant.Client.Create(w.t.Context(), obj) })
	}
}

// patch sends a merge patch in YAML to one of a user's own objects.
func (w *world) patch(r ref, format string, args ...any) {
	w.t.Helper()
	w.insist(func() error { return r.tryPatch(format, args...) })
}

func (w *world) delete(r ref) {
	w.t.Helper()
	w.insist(r.tryDelete)
}

// meddle patches one of Settle's objects, which may not be there at the moment.
func (w *world) meddle(r ref, format string, args ...any) {
	w.t.Helper()
	w.insist(func() error { return client.IgnoreNotFound(r.tryPatch(format, args...)) })
}

// destroy deletes one of Settle's objects, which may not be there at the moment.
func (w *world) destroy(r ref) {
	w.t.Helper()
	w.insist(func() error { return client.IgnoreNotFound(r.tryDelete()) })
}

func (r ref) tryPatch(format string, args ...any) error {
	return r.cluster.Client.Patch(r.w.t.Context(), r.object(),
		client.RawPatch(types.MergePatchType, guardtest.JSON(format, args...)))
}

func (r ref) tryDelete() error { return r.cluster.Client.Delete(r.w.t.Context(), r.object()) }
