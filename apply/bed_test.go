package apply_test

import (
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/settletest"
)

var (
	scheme = settletest.NewScheme(addWidget)
	shared = settletest.Share(settletest.Options{
		Scheme: scheme, CRDs: []string{"testdata/widgets.yaml", "testdata/pools.yaml"},
	})
)

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

const manager = "tester"

// recorded is the applier's client. Tests take turns with it.
var recorded struct {
	sync.Once
	*settletest.Recorder
	client client.Client
}

// A bed is a namespace with an owner, and a stand-in for its reconciler.
type bed struct {
	*settletest.Recorder
	t     *testing.T
	admin client.Client
	ns    string
	typed bool

	applier  *apply.Applier
	target   apply.Target
	owner    *corev1.ConfigMap
	receipts []apply.Receipt
	// report and result are those of the last Apply.
	report applyhook.Report
	result apply.Result
}

// observed gives a bed its reports.
type observed struct {
	client.Client
	b *bed
}

func (observed) Wrote(_, _ client.Object) {}

func (o observed) Report(r applyhook.Report) {
	o.b.report = r
	o.b.report.Child = ""
}

func newBed(t *testing.T) *bed {
	c := shared.Cluster(t)
	b := &bed{t: t, admin: c.Client, ns: c.Namespace(t), typed: true}
	recorded.Do(func() {
		var err error
		recorded.Recorder = c.Record()
		recorded.client, err = client.New(recorded.Config(), client.Options{Scheme: scheme})
		b.must(err)
	})
	b.Recorder, b.target = recorded.Recorder, apply.Target{Client: recorded.client, APIReader: recorded.client}
	t.Cleanup(b.Heal)
	b.owner = b.newOwner("owner")
	b.restart()
	return b
}

// inEveryForm runs a test with typed and with unstructured objects.
func inEveryForm(t *testing.T, test func(*bed)) {
	for _, form := range []string{"typed", "unstructured"} {
		t.Run(form, func(t *testing.T) {
			b := newBed(t)
			b.typed = form == "typed"
			test(b)
		})
	}
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bed) newOwner(name string) *corev1.ConfigMap {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: b.ns, Name: name}}
	b.must(b.admin.Create(b.t.Context(), owner))
	return owner
}

// restart loses all but the stored receipts.
func (b *bed) restart() { b.applier = &apply.Applier{FieldManager: manager} }

// parse reads a manifest. Unless it says otherwise, it is named "child".
func (b *bed) parse(manifest string) *unstructured.Unstructured {
	b.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(manifest))
	b.must(err)
	u := &unstructured.Unstructured{}
	b.must(u.UnmarshalJSON(data))
	u.SetNamespace(b.ns)
	if u.GetName() == "" {
		u.SetName("child")
	}
	return u
}

// object is parse in the bed's form.
func (b *bed) object(manifest string) client.Object {
	b.t.Helper()
	u := b.parse(manifest)
	if !b.typed {
		return u
	}
	obj, err := scheme.New(u.GroupVersionKind())
	b.must(err)
	b.must(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(u.Object, obj, true))
	return obj.(client.Object)
}

// reconcile runs fn on a new Set, and checks how many writes it tried.
func (b *bed) reconcile(writes int, fn func(*apply.Set) error) error {
	b.t.Helper()
	b.Reset()
	target := b.target
	target.Client = observed{target.Client, b}
	set := b.applier.Begin(target, b.owner, b.receipts)
	err := fn(set)
	b.receipts = set.Receipts()
	if got := b.Writes(); len(got) != writes {
		b.t.Fatalf("want %d writes, got %d (error: %v):%s", writes, len(got), err, got)
	}
	return err
}

func (b *bed) try(writes int, manifest string, opts ...apply.Option) (_ applyhook.Report, err error) {
	b.t.Helper()
	err = b.reconcile(writes, func(set *apply.Set) error {
		b.result, err = set.Apply(b.t.Context(), b.object(manifest), opts...)
		return err
	})
	return b.report, err
}

func (b *bed) apply(writes int, manifest string, opts ...apply.Option) applyhook.Report {
	b.t.Helper()
	result, err := b.try(writes, manifest, opts...)
	b.must(err)
	return result
}

// expectRest asserts that applying again sends nothing, before and after a restart.
func (b *bed) expectRest(manifest string, opts ...apply.Option) {
	b.t.Helper()
	b.expect(applyhook.Unchanged, b.apply(0, manifest, opts...).Action)
	b.restart()
	b.expect(applyhook.Unchanged, b.apply(0, manifest, opts...).Action)
}

func (b *bed) expect(want, got any) {
	b.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		b.t.Fatalf("(-want +got):\n%s", diff)
	}
}

func (b *bed) live(manifest string) *unstructured.Unstructured {
	b.t.Helper()
	u := b.parse(manifest)
	b.must(b.admin.Get(b.t.Context(), client.ObjectKeyFromObject(u), u))
	return u
}

func (b *bed) exists(obj client.Object) bool {
	b.t.Helper()
	err := b.admin.Get(b.t.Context(), client.ObjectKeyFromObject(obj), obj)
	b.must(client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

// expectField compares a top-level field of the live object with YAML.
func (b *bed) expectField(manifest, field, want string) {
	b.t.Helper()
	b.expect(b.parse("{apiVersion: v1, kind: Any, value: " + want + "}").Object["value"], b.live(manifest).Object[field])
}

// patch edits the object as somebody else. A YAML list is a JSON patch, and a map a merge patch.
func (b *bed) patch(manifest, fieldManager, subresource, patch string) {
	b.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	b.must(err)
	raw := client.RawPatch(types.MergePatchType, data)
	if data[0] == '[' {
		raw = client.RawPatch(types.JSONPatchType, data)
	}
	if subresource == "" {
		b.must(b.admin.Patch(b.t.Context(), b.parse(manifest), raw, client.FieldOwner(fieldManager)))
	} else {
		b.must(b.admin.SubResource(subresource).Patch(b.t.Context(), b.parse(manifest), raw, client.FieldOwner(fieldManager)))
	}
}

func (b *bed) edit(manifest, patch string) {
	b.t.Helper()
	b.patch(manifest, "rival", "", patch)
}

func (b *bed) createAs(fieldManager, manifest string) *unstructured.Unstructured {
	b.t.Helper()
	u := b.parse(manifest)
	b.must(b.admin.Create(b.t.Context(), u, client.FieldOwner(fieldManager)))
	return u
}

func (b *bed) applyAs(fieldManager, manifest string) {
	b.t.Helper()
	b.must(b.admin.Apply(b.t.Context(), client.ApplyConfigurationFromUnstructured(b.parse(manifest)),
		client.FieldOwner(fieldManager)))
}

// restore deletes the object and creates it from a backup, which edit may change.
func (b *bed) restore(manifest string, edit func(backup *unstructured.Unstructured)) {
	b.t.Helper()
	backup := b.live(manifest)
	b.must(b.admin.Delete(b.t.Context(), backup))
	backup.SetUID("")
	backup.SetResourceVersion("")
	edit(backup)
	b.must(b.admin.Create(b.t.Context(), backup, client.FieldOwner("restore")))
}

// needsApply is the judge: it asks the server what a forced apply would change.
func (b *bed) needsApply(manifest string) bool {
	b.t.Helper()
	live := b.live(manifest)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(b.object(manifest))
	b.must(err)
	delete(content, "status")
	tried := &unstructured.Unstructured{Object: content}
	b.must(unstructured.SetNestedField(content, live.GetLabels()[apply.OwnerLabel], "metadata", "labels",
		apply.OwnerLabel))
	tried.SetOwnerReferences([]metav1.OwnerReference{
		*metav1.NewControllerRef(b.owner, corev1.SchemeGroupVersion.WithKind("ConfigMap")),
	})
	b.must(b.admin.Apply(b.t.Context(), client.ApplyConfigurationFromUnstructured(tried), client.FieldOwner(manager),
		client.ForceOwnership, client.DryRunAll))

	owned := slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager
	})
	live.SetManagedFields(nil)
	tried.SetManagedFields(nil)
	return !owned || !cmp.Equal(live.Object, tried.Object)
}
