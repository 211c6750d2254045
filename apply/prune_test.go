package apply_test

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/settletest"
)

func named(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}`, name)
}

// prune applies the manifests, whatever comes of that, and prunes ConfigMaps.
func (b *bed) prune(writes int, manifests ...string) error {
	b.t.Helper()
	return b.reconcile(writes, func(set *apply.Set) error {
		for _, manifest := range manifests {
			_, _ = set.Apply(b.t.Context(), b.object(manifest))
		}
		return set.Prune(b.t.Context(), &corev1.ConfigMap{})
	})
}

func (b *bed) expectConfigMaps(want ...string) {
	b.t.Helper()
	var list corev1.ConfigMapList
	b.must(b.admin.List(b.t.Context(), &list, client.InNamespace(b.ns), client.HasLabels{apply.OwnerLabel}))
	var got []string
	for _, cm := range list.Items {
		got = append(got, cm.Name)
	}
	b.expect(want, got)
}

func TestPruneFindsChildrenByLabelAlone(t *testing.T) {
	b := newBed(t)
	b.must(b.prune(2, named("kept"), named("unwanted")))
	b.restart()
	b.receipts = b.receipts[:1]
	b.must(b.prune(1, named("kept")))
	b.expectConfigMaps("kept")
	b.must(b.prune(0, named("kept")))
}

func TestPruneFollowsReceiptsToOtherKinds(t *testing.T) {
	b := newBed(t)
	b.apply(1, secret)
	b.restart()
	b.receipts = append(b.receipts, apply.Receipt{APIVersion: "test.settle.dev/v1", Kind: "Uninstalled", Name: "child"})
	b.must(b.prune(1))
	b.expect(false, b.exists(b.parse(secret)))
	b.expect(0, len(b.receipts))
}

func TestPruneSparesWhatIsNotOurs(t *testing.T) {
	b := newBed(t)
	b.apply(1, named("ours"))
	label := b.live(named("ours")).GetLabels()[apply.OwnerLabel]
	b.createAs("somebody", fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, labels: {%s: %q}}}`,
		apply.OwnerLabel, label))
	_, err := (&apply.Applier{FieldManager: "another"}).Begin(b.target, b.owner, nil).
		Apply(t.Context(), b.object(named("of-another-controller")))
	b.must(err)
	_, err = b.applier.Begin(b.target, b.newOwner("second"), nil).Apply(t.Context(), b.object(named("of-another-owner")))
	b.must(err)

	b.must(b.prune(1))
	b.expectConfigMaps("copy", "of-another-controller", "of-another-owner")
}

func TestPruneSparesNamespacesAndCRDs(t *testing.T) {
	b := newBed(t)
	b.owner.Namespace = "" // or it could own neither
	namespace := fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s-child}}`, b.ns)
	crd := fmt.Sprintf(
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%[1]s.settle.dev},
		spec: {group: %[1]s.settle.dev, scope: Cluster, names: {kind: Gadget, plural: gadgets},
			versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, b.ns)
	b.must(b.prune(2, namespace, crd))
	b.must(b.prune(0))
	b.expectOwners(namespace)
	b.expectOwners(crd)
}

func TestPruneDeletesNothingAfterAFailure(t *testing.T) {
	for name, fails := range map[string]func(settletest.Request) bool{
		"of an apply": func(r settletest.Request) bool { return r.Verb == "apply" },
		"of a list":   func(r settletest.Request) bool { return r.Verb == "list" },
		"of a get":    func(r settletest.Request) bool { return r.Resource == "secrets" },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.must(b.prune(2, named("unwanted"), secret))
			b.Fail(fails, http.StatusInternalServerError)
			if err := b.prune(1, named("new")); err == nil {
				t.Fatal("want an error")
			}
			b.expect(true, b.exists(b.parse(named("unwanted"))))
		})
	}
}

func TestPruneDoesNotDeleteWhatChangedHands(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	b.beforeFirstWrite(func() { b.edit(configMap, `{metadata: {labels: null}}`) })
	b.expectConflict(b.prune(1))
	b.must(b.prune(0))
	b.expect(true, b.exists(b.parse(configMap)))
}

func TestPruneAsksOnlyOnceForADeleteThatIsHeldUp(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	b.edit(configMap, `{metadata: {finalizers: [test.settle.dev/hold]}}`)
	b.must(b.prune(1))
	b.must(b.prune(0))
}

func TestPruneKnowsASignedChildAfterARestore(t *testing.T) {
	b := newBed(t)
	b.apply(1, named("signed"), apply.Signed())
	b.apply(1, named("created"), apply.CreateOnly())
	b.apply(1, named("created"), apply.CreateOnly(), apply.Signed())
	b.apply(1, named("unsigned"))
	for _, name := range []string{"signed", "created", "unsigned"} {
		b.restore(named(name), func(backup *unstructured.Unstructured) { backup.SetManagedFields(nil) })
	}
	copied := b.parse(named("copy"))
	copied.SetLabels(b.live(named("signed")).GetLabels())
	b.must(b.admin.Create(t.Context(), copied))
	b.restart()
	b.receipts = nil
	b.must(b.prune(2))
	b.expectConfigMaps("copy", "unsigned")
}
