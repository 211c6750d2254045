package apply_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/settletest"
)

// workload is a Deployment or a StatefulSet. spec and pod end in a comma, if they are not empty.
func workload(kind, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, spec: {%s selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{%s name: web, image: nginx}]}}}}`, kind, spec, pod)
}

func pool(spec string) string {
	return `{apiVersion: test.settle.dev/v1, kind: Pool, spec: {` + spec + `}}`
}

// ownedBy gives a manifest the controller reference that a plain reconciler sets.
func (b *bed) ownedBy(manifest string) string {
	return strings.Replace(manifest, "{", fmt.Sprintf(`{metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap,
		name: owner, uid: %s, controller: true, blockOwnerDeletion: true}]}, `, b.owner.UID), 1)
}

func (b *bed) expectReplicas(manifest string, want int64) {
	b.t.Helper()
	got, _, _ := unstructured.NestedInt64(b.live(manifest).Object, "spec", "replicas")
	b.expect(want, got)
}

func TestACountThatIsLeftOutStays(t *testing.T) {
	five, open := workload("StatefulSet", "replicas: 5,", ""), workload("StatefulSet", "", "")
	for name, c := range map[string]struct {
		before func(*bed)
		opts   []apply.Option
	}{
		"adopted":           {func(b *bed) { b.createAs("predecessor", five) }, []apply.Option{apply.Adopt("predecessor")}},
		"adopted from ours": {func(b *bed) { b.createAs(manager, five) }, []apply.Option{apply.Adopt()}},
		"adopted and owned": {func(b *bed) { b.applyAs("other", five) },
			[]apply.Option{apply.Adopt(), apply.OwnAll("spec")}},
		"we used to set it":  {func(b *bed) { b.apply(1, five) }, nil},
		"shared with former": {func(b *bed) { b.createAs("former", b.ownedBy(five)); b.apply(1, five) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			c.before(b)
			preview := b.preview(open, c.opts...)
			b.applyAnyhow(open, c.opts...)
			b.expectReplicas(open, 5)
			b.expect(b.live(open).Object["spec"], preview.Object["spec"])
			b.expectRest(open, c.opts...)

			two := workload("StatefulSet", "replicas: 2,", "")
			b.apply(1, two, c.opts...)
			b.applyAnyhow(open, c.opts...)
			b.expectReplicas(open, 2)
		})
	}
}

func TestAnAutoscalerIsNoDriftUnderOwnAll(t *testing.T) {
	b := newBed(t)
	open := workload("Deployment", "", "")
	b.apply(1, open, apply.OwnAll("spec"))
	for replicas := range 2 {
		b.patch(open, "autoscaler", "scale", fmt.Sprintf(`{spec: {replicas: %d}}`, replicas+3))
		b.apply(0, open, apply.OwnAll("spec"))
		b.expectReplicas(open, int64(replicas+3))
	}
}

func TestTheCountOfACustomKindIsFoundInItsCRD(t *testing.T) {
	for _, refused := range []string{"", "get"} {
		b := newBed(t)
		b.typed = false
		stop := b.Fail(func(r settletest.Request) bool {
			return r.Verb == refused && r.Resource == "customresourcedefinitions"
		}, http.StatusForbidden)
		b.apply(1, pool(`zone: a, replicas: 2, workers: {count: 5}`))
		b.apply(2, pool(`zone: a`))
		b.expectField(pool(""), "spec", `{zone: a, workers: {count: 5}}`)
		b.expectRest(pool(`zone: a`))
		stop()
	}
}

func TestADroppedFieldGoesThoughAPredecessorHoldsIt(t *testing.T) {
	const fewer = `{apiVersion: v1, kind: ConfigMap, data: {a: "1"}}`
	for name, before := range map[string]func(*bed){
		"a plain reconciler":  func(b *bed) { b.createAs("former", b.ownedBy(configMap)) },
		"one that applied":    func(b *bed) { b.applyAs("former", b.ownedBy(configMap)) },
		"a tool for restores": func(b *bed) { b.apply(1, configMap); b.restore(configMap, stripManagers) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			before(b)
			b.edit(configMap, `{data: {foreign: x}}`)
			b.apply(1, configMap)
			b.apply(2, fewer)
			b.expectField(configMap, "data", `{a: "1", foreign: x}`)
			b.expectRest(fewer)
		})
	}
}

func stripManagers(backup *unstructured.Unstructured) { backup.SetManagedFields(nil) }

func TestDroppingSparesWhatOthersWant(t *testing.T) {
	const none = `{apiVersion: v1, kind: ConfigMap}`
	b := newBed(t)
	b.apply(1, configMap)
	b.edit(configMap, `{data: {restored: x}}`)
	b.restore(configMap, stripManagers)
	b.apply(1, configMap)
	b.applyAs("partner", `{apiVersion: v1, kind: ConfigMap, data: {b: "2"}}`)
	b.apply(2, none)
	b.expectField(configMap, "data", `{b: "2", restored: x}`)
}

func TestADroppedStructGoesWithThePredecessorsDefaults(t *testing.T) {
	for _, pod := range []string{`livenessProbe: {httpGet: {port: 80}},`, `ports: [{containerPort: 80}],`} {
		b := newBed(t)
		with, without := workload("Deployment", "", pod), workload("Deployment", "", "")
		b.createAs("former", b.ownedBy(with))
		b.apply(1, with)
		b.applyAnyhow(without)
		containers, _, _ := unstructured.NestedSlice(b.live(with).Object, "spec", "template", "spec", "containers")
		if field, _, _ := strings.Cut(pod, ":"); containers[0].(map[string]any)[field] != nil {
			t.Errorf("%s stays in %v", field, containers)
		}
		b.expectRest(without)
	}
}

func TestAdoptWorksLate(t *testing.T) {
	b := newBed(t)
	b.createAs("former", b.ownedBy(legacy))
	b.edit(configMap, `{data: {foreign: x}}`)
	b.apply(1, configMap)
	b.expectField(configMap, "data", `{a: "1", b: "2", legacy: x, foreign: x}`)
	b.restart()
	preview := b.preview(configMap, apply.Adopt("former"))
	b.apply(2, configMap, apply.Adopt("former"))
	b.expectField(configMap, "data", `{a: "1", b: "2", foreign: x}`)
	b.expect(b.live(configMap).Object["data"], preview.Object["data"])
	b.expectRest(configMap, apply.Adopt("former"))
	b.expectRest(configMap)
}

// applyAnyhow applies, however many requests that takes.
func (b *bed) applyAnyhow(manifest string, opts ...apply.Option) {
	b.t.Helper()
	set := b.applier.Begin(b.target, b.owner, b.receipts)
	_, err := set.Apply(b.t.Context(), b.object(manifest), opts...)
	b.must(err)
	b.receipts = set.Receipts()
}

// preview also asserts that it changes nothing.
func (b *bed) preview(manifest string, opts ...apply.Option) *unstructured.Unstructured {
	b.t.Helper()
	b.Reset()
	obj := b.parse(manifest)
	b.must(b.applier.Begin(b.target, b.owner, nil).Preview(b.t.Context(), obj, opts...))
	b.expect(0, len(b.Requests().Where(func(r settletest.Request) bool { return !r.IsRead() && !r.DryRun })))
	return obj
}

func TestAPreviewOfAnAdoptionKeepsAPortThatNamesNoProtocol(t *testing.T) {
	b := newBed(t)
	const service = `{apiVersion: v1, kind: Service, spec: {ports: [{port: 443}]}}`
	live := b.createAs("predecessor", service)
	b.expect(live.Object["spec"], b.preview(service, apply.Adopt("predecessor")).Object["spec"])
}
