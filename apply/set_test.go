package apply_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/settletest"
)

// frozen is a client whose cache holds one version of one object, or nothing.
type frozen struct {
	client.Client
	held client.Object
}

func (f frozen) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if f.held == nil {
		return apierrors.NewNotFound(corev1.Resource("objects"), key.Name)
	}
	return objects.Assign(obj, f.held)
}

// beforeFirstWrite lets something happen between the applier's read and its write.
func (b *bed) beforeFirstWrite(race func()) {
	once := sync.OnceFunc(race)
	b.Intercept(func(r settletest.Request) error {
		if r.IsWrite() {
			once()
		}
		return nil
	})
}

func (b *bed) expectConflict(err error) {
	b.t.Helper()
	if !apierrors.IsConflict(err) {
		b.t.Fatalf("want a conflict, got %v", err)
	}
}

func expectError[T error](b *bed, err error) T {
	b.t.Helper()
	found, ok := errors.AsType[T](err)
	if !ok {
		b.t.Fatalf("want a %T, got %v", found, err)
	}
	return found
}

func TestACreateDoesNotTakeAnObjectThatHasJustAppeared(t *testing.T) {
	for _, manifest := range []string{configMap, widget} {
		b := newBed(t)
		b.beforeFirstWrite(func() { b.createAs("somebody", manifest) })
		_, err := b.try(1, manifest)
		_ = expectError[*apply.NotOwnedError](b, err)
		b.expect(0, len(b.live(manifest).GetLabels()))
	}
}

func TestAnApplyIsLockedOnWhatWasRead(t *testing.T) {
	for name, race := range map[string]func(*bed){
		"edited":  func(b *bed) { b.edit(configMap, `{data: {a: edited}}`) },
		"deleted": func(b *bed) { b.must(b.admin.Delete(b.t.Context(), b.parse(configMap))) },
		"replaced": func(b *bed) {
			b.must(b.admin.Delete(b.t.Context(), b.parse(configMap)))
			b.createAs("somebody", configMap)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.apply(1, configMap)
			b.beforeFirstWrite(func() { race(b) })
			_, err := b.try(1, legacy)
			b.expectConflict(err)
			b.expect(name != "deleted", b.exists(b.parse(configMap)))
		})
	}
}

func TestACacheThatIsBehindCostsNoWrite(t *testing.T) {
	b := newBed(t)
	b.target.Client = frozen{Client: b.target.Client}
	b.apply(1, legacy)
	b.apply(0, legacy)

	b.target.Client = frozen{b.target.Client, b.live(legacy)}
	b.apply(1, configMap)
	b.apply(0, configMap)
	b.apply(1, legacy) // the cache and an old receipt agree, but the server does not
	b.expectField(legacy, "data", `{a: old, legacy: x}`)
}

func TestApplyLeavesTheLiveObjectInItsArgument(t *testing.T) {
	b := newBed(t)
	for _, writes := range []int{1, 0} {
		obj := b.object(widget).(*Widget)
		b.must(b.reconcile(writes, func(set *apply.Set) error {
			_, err := set.Apply(t.Context(), obj)
			return err
		}))
		b.expect(3, obj.Spec.Size)
		b.expect(b.live(widget).GetUID(), obj.UID)
	}
}

func TestApplyDoesNotModifyWhatItsArgumentShares(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: Secret, metadata: {labels: {a: b}}, data: {a: Yg==}, stringData: {c: d}}`
	b := newBed(t)
	template := b.parse(manifest)
	b.must(b.reconcile(1, func(set *apply.Set) error {
		_, err := set.Apply(t.Context(), &unstructured.Unstructured{Object: template.Object})
		return err
	}))
	b.expect(b.parse(manifest), template)
}

func TestSettledOnlyLooks(t *testing.T) {
	b := newBed(t)
	check := func(want bool, manifest string) func(*apply.Set) error {
		return func(set *apply.Set) error {
			got, err := set.Settled(t.Context(), b.object(manifest))
			b.expect(want, got)
			return err
		}
	}
	b.must(b.reconcile(0, check(false, configMap)))
	b.apply(1, configMap)
	b.must(b.reconcile(0, check(false, legacy)))
	b.must(b.reconcile(1, func(set *apply.Set) error {
		b.must(check(true, configMap)(set))
		return set.Prune(t.Context())
	}))
}

func TestNewIntentIsSeenInAnyArgument(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	b.applier.NoOwnerReferences = true
	b.apply(2, configMap) // one drops the reference, whoever holds it
	b.expect(0, len(b.live(configMap).GetOwnerReferences()))
	b.applier.NoOwnerReferences = false
	b.apply(1, configMap)
	b.owner.UID = "restored"
	b.apply(2, configMap) // one drops the old reference
	b.expect(b.owner.UID, b.live(configMap).GetOwnerReferences()[0].UID)
	b.edit(configMap, `{data: {added: x}}`)
	b.apply(0, configMap)
	b.apply(2, configMap, apply.OwnAll("data"))
	b.expectRest(configMap, apply.OwnAll("data"))
}

func TestAnUnknownFieldIsRefused(t *testing.T) {
	b := newBed(t)
	b.typed = false
	for _, manifest := range []string{
		`{apiVersion: v1, kind: ConfigMap, typo: {}}`, `{apiVersion: test.settle.dev/v1, kind: Widget, spec: {typo: 1}}`,
	} {
		if _, err := b.try(1, manifest); !strings.Contains(fmt.Sprint(err), "typo") {
			t.Errorf("%s: want the field named, got %v", manifest, err)
		}
	}
}

func TestWithoutReceiptsARestartCostsOneApply(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	b.restart()
	b.receipts = nil
	b.expect(applyhook.Updated, b.apply(1, configMap).Action)
	b.expectRest(configMap)
}

func TestADeletedChildIsRepaired(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	b.must(b.admin.Delete(t.Context(), b.parse(configMap)))
	b.expect(applyhook.Repaired, b.apply(1, configMap).Action)
	b.expectRest(configMap)
}

func TestTheSixthRepairInAMinuteIsDelayed(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	for range 5 {
		b.edit(configMap, `{data: {a: edited}}`)
		b.expect(applyhook.Repaired, b.apply(1, configMap).Action)
	}
	b.edit(configMap, `{data: {a: edited}}`)
	result := b.apply(0, configMap)
	if wait := b.result.RetryAfter; wait <= 0 || wait > time.Minute {
		t.Errorf("want a delay of a minute at most, got %v", wait)
	}
	drift := applyhook.Drift{Paths: []string{".data.a"}, Rivals: []string{"rival"}}
	b.expect(applyhook.Report{Action: applyhook.Delayed, Contested: true, Drift: drift}, result)

	// Neither new intent nor a delete has to wait.
	b.expect(applyhook.Updated, b.apply(1, legacy).Action)
	b.must(b.reconcile(1, func(set *apply.Set) error { return set.Prune(t.Context()) }))
}

func TestMistakesAreNamed(t *testing.T) {
	b := newBed(t)
	for want, obj := range map[string]client.Object{
		"it has no name":                 &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: b.ns}},
		"it has no namespace":            &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "child"}},
		"stringData.pin is not a string": b.parse(`{apiVersion: v1, kind: Secret, stringData: {pin: 1234}}`),
		"no matches for kind":            b.parse(`{apiVersion: test.settle.dev/v1, kind: Missing}`),
	} {
		err := b.reconcile(0, func(set *apply.Set) error {
			_, err := set.Apply(t.Context(), obj)
			return err
		})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	b.applier = &apply.Applier{}
	if _, err := b.try(0, configMap); !strings.Contains(fmt.Sprint(err), "no FieldManager") {
		t.Errorf("want the missing FieldManager named, got %v", err)
	}
}
