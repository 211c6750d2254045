package guard_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

type object = guardtest.Object

var with = guardtest.With

const (
	deployment    = "MachineDeployment"
	set           = "MachineSet"
	healthCheck   = "MachineHealthCheck"
	deploymentKey = "cluster.x-k8s.io/deployment-name"
	pausedKey     = "cluster.x-k8s.io/paused"
	allSections   = "identity: {}, pause: {}, cleanup: {}, machineLimit: {}"
)

var (
	scheme = settletest.NewScheme(guard.AddToScheme)
	shared = settletest.Share(settletest.Options{
		Scheme: scheme, CRDs: append(guardtest.CRDs(), guardtest.PlainCRDs()...),
		Controllers: []string{"resourcequota-controller"},
	})
)

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// A world is one test's namespace, with a hosted cluster named demo and a guard named like the namespace.
type world struct {
	*settletest.Cluster
	guardtest.Hosted
	t *testing.T
	m *settletest.Manager
}

func newWorld(t *testing.T) *world { return worldIn(t, shared.Cluster(t), guard.Options{}) }

// worldIn runs the controllers with only the rights of the generated role.
func worldIn(t *testing.T, c *settletest.Cluster, opts guard.Options) *world {
	c.ApplyFiles(t, "../../../config/rbac/guards")
	c.ApplyYAML(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: settle-guards},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-guards},
  subjects: [{kind: User, name: settle}]}`)
	w := &world{Cluster: c, t: t, Hosted: guardtest.Hosted{Namespace: c.Namespace(t), Name: "demo"}}
	w.sibling("demo")
	settle := c.AsUser(t, "settle")
	w.eventually(func() error { return settle.Client.List(t.Context(), &guardv1.ClusterGuardList{}) })
	w.m = settle.Run(t, func(mgr manager.Manager) error { return guard.Setup(mgr, opts) })
	return w
}

func (w *world) home() string { return w.Hosted.Namespace }

// sibling makes room for another hosted cluster in the same namespace.
func (w *world) sibling(name string) guardtest.Hosted {
	h := guardtest.Hosted{Namespace: w.home(), Name: name}
	w.create(namespace(h.ControlPlaneNamespace()))
	return h
}

func namespace(name string) *object { return guardtest.Namespace(name, "") }

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) eventually(check func() error) {
	w.t.Helper()
	settletest.Eventually(w.t, check)
}

// create returns the first of the objects.
func (w *world) create(objs ...*object) *object {
	w.t.Helper()
	for _, obj := range objs {
		w.must(w.Client.Create(w.t.Context(), obj))
	}
	return objs[0]
}

func (w *world) createMany(n int, like *object) (made []*object) {
	w.t.Helper()
	for range n {
		made = append(made, w.create(like.DeepCopy()))
	}
	return made
}

func (w *world) tryPatch(obj *object, patch string, opts ...client.PatchOption) error {
	return w.Client.Patch(w.t.Context(), obj.DeepCopy(),
		client.RawPatch(types.MergePatchType, guardtest.JSON("%s", patch)), opts...)
}

func (w *world) patch(obj *object, format string, args ...any) {
	w.t.Helper()
	w.must(w.tryPatch(obj, fmt.Sprintf(format, args...)))
}

func (w *world) delete(objs ...*object) {
	w.t.Helper()
	for _, obj := range objs {
		w.must(w.Client.Delete(w.t.Context(), obj.DeepCopy()))
	}
}

// live returns the stored object, or nil.
func (w *world) live(obj *object) *object {
	w.t.Helper()
	live := obj.DeepCopy()
	err := w.Client.Get(w.t.Context(), client.ObjectKeyFromObject(obj), live)
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	return live
}

func (w *world) spec(obj *object, field string) string {
	value, _, _ := unstructured.NestedString(w.live(obj).Object, "spec", field)
	return value
}

func (w *world) awaitSpec(obj *object, field, want string) {
	w.t.Helper()
	w.eventually(func() error { return equal(obj.GetName()+"'s "+field, w.spec(obj, field), want) })
}

func (w *world) awaitGone(objs ...*object) {
	w.t.Helper()
	for _, obj := range objs {
		w.eventually(func() error { return equal(obj.GetKind()+" "+obj.GetName()+" exists", w.live(obj) != nil, false) })
	}
}

func (w *world) awaitPaused(want bool, objs ...*object) {
	w.t.Helper()
	for _, obj := range objs {
		w.eventually(func() error {
			_, paused := w.live(obj).GetAnnotations()[pausedKey]
			return equal(obj.GetKind()+" "+obj.GetName()+" is paused", paused, want)
		})
	}
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func contains(what, text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%s lacks %q: %s", what, part, text)
		}
	}
	return nil
}

func (w *world) tryCreate(obj *object) error {
	return w.Client.Create(w.t.Context(), obj.DeepCopy(), client.DryRunAll)
}

func checkRefused(err error, parts ...string) error {
	if !apierrors.IsForbidden(err) {
		return fmt.Errorf("want a refusal, got: %w", err)
	}
	return contains("the refusal", err.Error(), parts...)
}

func (w *world) awaitRefused(obj *object, parts ...string) {
	w.t.Helper()
	w.eventually(func() error { return checkRefused(w.tryCreate(obj), parts...) })
}

func (w *world) awaitAllowed(obj *object) {
	w.t.Helper()
	w.eventually(func() error { return w.tryCreate(obj) })
}

// awaitPolicies waits for exactly these policies, each with its binding.
func (w *world) awaitPolicies(g *object, want string) {
	w.t.Helper()
	w.eventually(func() error {
		var errs []error
		for _, kind := range []string{"ValidatingAdmissionPolicyList", "ValidatingAdmissionPolicyBindingList"} {
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind))
			w.must(w.Client.List(w.t.Context(), &list))
			var roles []string
			for _, item := range list.Items {
				if role, ok := strings.CutPrefix(item.Name, "settle."+g.GetName()+"."); ok {
					roles = append(roles, role)
				}
			}
			errs = append(errs, equal(kind, strings.Join(roles, " "), want))
		}
		return errors.Join(errs...)
	})
}

// records returns the keys of our labels and annotations on the world's two namespaces.
func (w *world) records() (keys []string) {
	for _, name := range []string{w.home(), w.ControlPlaneNamespace()} {
		var ns corev1.Namespace
		w.must(w.Client.Get(w.t.Context(), client.ObjectKey{Name: name}, &ns))
		for _, m := range []map[string]string{ns.Labels, ns.Annotations} {
			for key := range m {
				if strings.Contains(key, "settle.dev/") {
					keys = append(keys, key)
				}
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// expectRest checks that nothing more is sent, not even a dry run, before or after a restart.
func (w *world) expectRest() {
	w.t.Helper()
	w.m.Settle(w.t)
	w.m.Reset()
	w.m.Restart(w.t)
	w.eventually(func() error { return equal("Machines are watched again", len(w.m.Reads().To("machines")) > 0, true) })
	w.m.ExpectQuiet(w.t)
	if sent := w.m.Requests().Where(func(r settletest.Request) bool { return r.DryRun }); len(sent) > 0 {
		w.t.Errorf("dry runs after a restart:%s", sent)
	}
}

// metric returns the sum of the series of a gauge or counter that have all these label values.
func (w *world) metric(name string, values ...string) (sum float64) {
	families, err := metrics.Registry.Gather()
	w.must(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var has []string
			for _, label := range m.GetLabel() {
				has = append(has, label.GetValue())
			}
			if family.GetName() == name && !slices.ContainsFunc(values, func(v string) bool {
				return !slices.Contains(has, v)
			}) {
				sum += m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return sum
}

// failReads makes the manager's cache of a resource fail from a restart on.
func (w *world) failReads(resource string, code int) (stop func()) {
	w.m.Stop(w.t)
	stop = w.m.Fail(func(r settletest.Request) bool { return r.Resource == resource && r.IsRead() }, code)
	w.m.Start(w.t)
	return stop
}
