package converge_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

var shared = settletest.Share(settletest.Options{Scheme: settletest.NewScheme(addSite), CRDs: []string{"testdata"}})

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the tests mostly listen for silence
	os.Exit(shared.Run(m))
}

type (
	builder = *converge.Builder[*Site]
	pass    = converge.Func[*Site]
)

// A bed is one test's namespace, and a controller for the Sites in it. The
// controller has the namespace's name.
type bed struct {
	*settletest.Manager
	t       *testing.T
	cluster *settletest.Cluster
	ns      string
	passes  atomic.Int64
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	return newSerialBed(t)
}

func newSerialBed(t *testing.T) *bed {
	c := shared.Cluster(t)
	return &bed{t: t, cluster: c, ns: c.Namespace(t)}
}

// setup returns the set-up of a controller. declare may be nil.
func (b *bed) setup(declare func(builder), fn pass) func(manager.Manager) error {
	return func(mgr manager.Manager) error {
		sites := converge.For[*Site](mgr, b.ns).Only(func(s *Site) bool { return s.Namespace == b.ns })
		if declare != nil {
			declare(sites)
		}
		return sites.Complete(func(ctx context.Context, p *converge.Pass, s *Site) error {
			defer b.passes.Add(1)
			return fn(ctx, p, s)
		})
	}
}

func (b *bed) run(declare func(builder), fn pass) {
	b.Manager = b.cluster.Run(b.t, b.setup(declare, fn))
}

func appliesConfigMaps(sites builder) { sites.Applies(&corev1.ConfigMap{}) }

func (b *bed) key(name string) client.ObjectKey { return client.ObjectKey{Namespace: b.ns, Name: name} }

func (b *bed) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: b.ns, Name: name}
}

func (b *bed) page(name, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: b.meta(name), Data: map[string]string{"text": text}}
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func create[T client.Object](b *bed, obj T) T {
	b.t.Helper()
	b.must(b.cluster.Client.Create(b.t.Context(), obj))
	return obj
}

func (b *bed) createSite(spec SiteSpec) *Site {
	b.t.Helper()
	return create(b, &Site{ObjectMeta: b.meta("web"), Spec: spec})
}

// edit sends a merge patch, as the manager "rival".
func (b *bed) edit(obj client.Object, patch string, args ...any) {
	b.t.Helper()
	b.must(b.cluster.Client.Patch(b.t.Context(), obj, mergePatch(patch, args...), client.FieldOwner("rival")))
}

func mergePatch(patch string, args ...any) client.Patch {
	return client.RawPatch(client.Merge.Type(), fmt.Appendf(nil, patch, args...))
}

func (b *bed) delete(obj client.Object) {
	b.t.Helper()
	b.must(b.cluster.Client.Delete(b.t.Context(), obj))
}

// await reads obj until holds is true.
func (b *bed) await(obj client.Object, want string, holds func() bool) {
	b.t.Helper()
	key := client.ObjectKeyFromObject(obj)
	settletest.Eventually(b.t, func() error {
		if err := b.cluster.Client.Get(b.t.Context(), key, obj); err != nil {
			return err
		}
		if !holds() {
			return fmt.Errorf("want %s, got %+v", want, obj)
		}
		return nil
	})
}

func (b *bed) awaitGone(obj client.Object) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		if err := b.cluster.Client.Get(b.t.Context(), client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is not gone (error: %v)", obj.GetName(), err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func (b *bed) awaitNote(s *Site, note string) {
	b.t.Helper()
	b.await(s, "the note "+note, func() bool { return s.Status.Note == note })
}

func (b *bed) awaitPage(name, text string) *corev1.ConfigMap {
	b.t.Helper()
	page := b.page(name, "")
	b.await(page, "the text "+text, func() bool { return page.Data["text"] == text })
	return page
}

// awaitReason waits until Ready has a reason for the current generation.
func (b *bed) awaitReason(s *Site, reason string) metav1.Condition {
	b.t.Helper()
	b.await(s, "the reason "+reason, func() bool {
		return condition(s, converge.ConditionReady).Reason == reason && s.Status.ObservedGeneration == s.Generation
	})
	return condition(s, converge.ConditionReady)
}

func condition(s *Site, conditionType string) metav1.Condition {
	if c := meta.FindStatusCondition(s.Status.Conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func (b *bed) awaitPasses(n int64) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		if got := b.passes.Load(); got < n {
			return fmt.Errorf("want %d passes, got %d", n, got)
		}
		return nil
	})
}

// expectRest asserts that the controller goes quiet, and that a restart, with
// the pass that follows it, writes nothing.
func (b *bed) expectRest() {
	b.t.Helper()
	b.Settle(b.t)
	b.Stop(b.t)
	before := b.passes.Load()
	b.Start(b.t)
	b.awaitPasses(before + 1)
	b.ExpectQuiet(b.t)
}

// expectNoPass asserts that a change neither runs a pass nor causes a write.
func (b *bed) expectNoPass(change func()) {
	b.t.Helper()
	b.Settle(b.t)
	before := b.passes.Load()
	change()
	b.ExpectQuiet(b.t)
	if n := b.passes.Load() - before; n != 0 {
		b.t.Fatalf("want no pass, got %d", n)
	}
}

func (b *bed) expectCount(what string, requests settletest.Requests, want int) {
	b.t.Helper()
	if len(requests) != want {
		b.t.Fatalf("want %d %s, got %d:%s", want, what, len(requests), requests)
	}
}

func (b *bed) expectContains(text string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.t.Errorf("want %q in %q", part, text)
		}
	}
}

// awaitEvents returns the notes of the Events with a reason, once there is one.
// A series counts as often as it occurred.
func (b *bed) awaitEvents(reason string) (notes []string) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		var events eventsv1.EventList
		b.must(b.cluster.Client.List(b.t.Context(), &events, client.InNamespace(b.ns),
			client.MatchingFields{"reason": reason}))
		for _, e := range events.Items {
			notes = append(notes, e.Note)
			for n := int32(1); e.Series != nil && n < e.Series.Count; n++ {
				notes = append(notes, e.Note)
			}
		}
		if notes == nil {
			return fmt.Errorf("no %s Event", reason)
		}
		return nil
	})
	return notes
}

// metric returns the value of one of the controller's counters or gauges.
func (b *bed) metric(name string) (value float64) {
	families, err := metrics.Registry.Gather()
	b.must(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name && m.GetLabel()[0].GetValue() == b.ns {
				value += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return value
}

// gadgetKind is a kind of this test alone, which has no CRD until installGadgets.
func (b *bed) gadgetKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: b.ns + ".settle.dev", Version: "v1", Kind: "Gadget"}
}

func (b *bed) gadget(name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(b.gadgetKind())
	u.SetNamespace(b.ns)
	u.SetName(name)
	return u
}

func (b *bed) installGadgets() {
	b.t.Helper()
	b.cluster.ApplyYAML(b.t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.%[1]s}
spec:
  group: %[1]s
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, b.gadgetKind().Group))
}
