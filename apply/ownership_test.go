package apply_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/settletest"
)

const legacy = `{apiVersion: v1, kind: ConfigMap, data: {a: old, legacy: x}}`

func (b *bed) expectRefusal(owner string, opts ...apply.Option) {
	b.t.Helper()
	_, err := b.try(0, configMap, opts...)
	refusal, ok := errors.AsType[*apply.NotOwnedError](err)
	if !ok {
		b.t.Fatalf("want a NotOwnedError, got %v", err)
	}
	b.expect(owner, refusal.Owner)
}

func (b *bed) expectOwners(manifest string, want ...types.UID) {
	b.t.Helper()
	var got []types.UID
	for _, ref := range b.live(manifest).GetOwnerReferences() {
		got = append(got, ref.UID)
	}
	b.expect(want, got)
}

func TestAnUnownedObjectIsRefused(t *testing.T) {
	b := newBed(t)
	b.createAs("somebody", legacy)
	b.expectRefusal("")
}

func TestAnotherOwnersObjectCannotBeAdopted(t *testing.T) {
	t.Run("by its controller reference", func(t *testing.T) {
		b := newBed(t)
		b.apply(1, configMap)
		b.owner, b.receipts = b.newOwner("second"), nil
		b.expectRefusal("ConfigMap owner", apply.Adopt())
	})
	t.Run("by its label, from another cluster", func(t *testing.T) {
		b := newBed(t)
		b.target.Name = "far"
		b.apply(1, configMap)
		b.applier, b.receipts = &apply.Applier{FieldManager: manager, ClusterName: "second"}, nil
		label := b.live(configMap).GetLabels()[apply.OwnerLabel]
		b.expectRefusal("another owner (label settle.dev/owner="+label+")", apply.Adopt())
	})
}

func TestAdoptionDropsOnlyThePredecessorsFields(t *testing.T) {
	for name, write := range map[string]func(*bed){
		"created":              func(b *bed) { b.createAs("predecessor", legacy) },
		"applied":              func(b *bed) { b.applyAs("predecessor", legacy) },
		"created by ourselves": func(b *bed) { b.createAs(manager, legacy) },
	} {
		t.Run(name, func(t *testing.T) {
			inEveryForm(t, func(b *bed) {
				write(b)
				b.edit(configMap, `{data: {foreign: x}}`)
				uid := b.live(configMap).GetUID()

				b.apply(2, configMap, apply.Adopt("predecessor"))
				b.expect(uid, b.live(configMap).GetUID())
				b.expectField(configMap, "data", `{a: "1", b: "2", foreign: x}`)
				b.expectOwners(configMap, b.owner.UID)
				b.expectRest(configMap, apply.Adopt("predecessor"))
			})
		})
	}
}

func TestAnInterruptedAdoptionIsFinished(t *testing.T) {
	b := newBed(t)
	b.createAs("predecessor", legacy)
	stop := b.Fail(func(r settletest.Request) bool { return r.Verb == "apply" }, http.StatusInternalServerError)
	if _, err := b.try(2, configMap, apply.Adopt("predecessor")); err == nil {
		t.Fatal("want the injected error")
	}
	stop()
	b.restart()
	b.apply(1, configMap, apply.Adopt("predecessor"))
	b.expectField(configMap, "data", `{a: "1", b: "2"}`)
}

func TestOwnAllTakesOverFromAControllerThatUsedUpdate(t *testing.T) {
	inEveryForm(t, func(b *bed) {
		b.createAs("predecessor", fmt.Sprintf(`{apiVersion: test.settle.dev/v1, kind: Widget,
			metadata: {labels: {team: a}, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s,
				controller: true}]},
			spec: {note: old, keyed: [{name: p, mode: fast}, {name: old}]}}`, b.owner.UID))
		b.apply(2, `{apiVersion: test.settle.dev/v1, kind: Widget, spec: {keyed: [{name: p, mode: fast}]}}`,
			apply.OwnAll("spec"))
		b.expectField(widget, "spec", `{size: 3, keyed: [{name: p, mode: fast}]}`)

		// The predecessor still shares what was equal, which must not keep it alive.
		const next = `{apiVersion: test.settle.dev/v1, kind: Widget, spec: {keyed: [{name: q}]}}`
		b.apply(2, next, apply.OwnAll("spec"))
		b.expectField(widget, "spec", `{size: 3, keyed: [{name: q}]}`)
		b.expect("a", b.live(widget).GetLabels()["team"])
		b.expectRest(next, apply.OwnAll("spec"))
	})
}

func TestARemovedLabelIsPutBack(t *testing.T) {
	b := newBed(t)
	b.applier.NoOwnerReferences = true
	b.apply(1, configMap)
	want := b.live(configMap).GetLabels()
	b.edit(configMap, `{metadata: {labels: null}}`)
	b.apply(1, configMap)
	b.expect(want, b.live(configMap).GetLabels())
}

func TestARestoreWithNewUIDsKeepsTheChild(t *testing.T) {
	for name, lose := range map[string]func(*bed){
		"the child kept": func(*bed) {},
		"the child restored": func(b *bed) {
			b.restore(configMap, func(backup *unstructured.Unstructured) { backup.SetManagedFields(nil) })
		},
		"managedFields wiped": func(b *bed) { b.edit(configMap, wipe) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.apply(1, configMap)
			lose(b)
			b.must(b.admin.Delete(t.Context(), b.owner))
			b.owner = b.newOwner("owner")
			b.restart()

			b.apply(2, configMap)
			b.expectOwners(configMap, b.owner.UID)
			b.expectRest(configMap)
		})
	}
}

func TestOwnerReferencesAreSetOnlyWhereTheyAreValid(t *testing.T) {
	t.Run("on request", func(t *testing.T) {
		b := newBed(t)
		b.applier.NoOwnerReferences = true
		b.apply(1, configMap)
		b.expectOwners(configMap)
	})
	t.Run("in another namespace", func(t *testing.T) {
		b := newBed(t)
		b.ns = shared.Cluster(t).Namespace(t)
		b.apply(1, configMap)
		b.expectOwners(configMap)
	})
	t.Run("in another cluster, whose scheme lacks the owner", func(t *testing.T) {
		b := newBed(t)
		narrow := runtime.NewScheme()
		b.must(addWidget(narrow))
		far, err := client.New(b.Config(), client.Options{Scheme: narrow})
		b.must(err)
		b.target = apply.Target{Name: "far", Client: far, APIReader: far}
		b.owner.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}
		b.apply(1, widget)
		b.expectOwners(widget)
		b.expect("far", b.receipts[0].Cluster)
	})
}

func TestAReleasedChildHasNoOwnerAndCanBeAdopted(t *testing.T) {
	inEveryForm(t, func(b *bed) {
		release := func(set *apply.Set) error {
			return errors.Join(set.Release(b.t.Context(), b.object(configMap)), set.Prune(b.t.Context(), &corev1.ConfigMap{}))
		}
		b.must(b.reconcile(0, release)) // it is missing
		b.apply(1, legacy)
		b.must(b.reconcile(1, release))
		b.must(b.reconcile(0, release))
		b.expect(0, len(b.receipts)+len(b.live(configMap).GetLabels()))
		b.expectOwners(configMap)
		b.expectField(configMap, "data", `{a: old, legacy: x}`)

		b.expectRefusal("")
		b.apply(2, configMap, apply.Adopt())
		b.expectField(configMap, "data", `{a: "1", b: "2"}`)
	})
}
