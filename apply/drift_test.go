package apply_test

import (
	"cmp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/kube/applyhook"
)

const (
	configMap = `{apiVersion: v1, kind: ConfigMap, data: {a: "1", b: "2"}}`
	mutated   = `{apiVersion: v1, kind: ConfigMap, metadata: {labels: {webhook: "yes"}}, data: {image: nginx, stripped: ` +
		`x, mode: plain}}`
	secret  = `{apiVersion: v1, kind: Secret, stringData: {password: hunter2}}`
	service = `{apiVersion: v1, kind: Service, spec: {clusterIP: None, ports: [{name: http, port: 80}]}}`

	deployment = `
apiVersion: apps/v1
kind: Deployment
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: nginx
          ports: [{containerPort: 80}]
          resources: {requests: {cpu: "0.5", memory: 1024Mi}}
          env:
            - {name: A, value: a}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
`
	zeros = `
apiVersion: apps/v1
kind: Deployment
metadata: {annotations: {empty: ""}}
spec:
  replicas: 0
  paused: false
  minReadySeconds: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      automountServiceAccountToken: false
      containers: [{name: web, image: nginx, args: [], env: [{name: A, value: ""}]}]
`
	statefulSet = `
apiVersion: apps/v1
kind: StatefulSet
spec:
  serviceName: web
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: nginx}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
`
	widget = `
apiVersion: test.settle.dev/v1
kind: Widget
spec:
  config: {zone: {name: a, weight: 1.5, count: 2}, hosts: [{name: p}], none: {}}
  tags: [p, q]
  main: {name: p}
  atomic: [{name: p}]
  keyed: [{name: p, mode: fast}]
`
	container = "/spec/template/spec/containers/0"
	wipe      = `{metadata: {managedFields: [{}]}}`
)

// A driftCase applies an object, lets something happen, and applies again.
type driftCase struct {
	name, manifest string
	// edit is a patch by somebody else, and meddle is anything more.
	edit   string
	meddle func(b *bed, manifest string)
	// then is what is applied the second time, if that differs.
	then string
}

var needNoRequest = []driftCase{
	{name: "server defaults", manifest: service},
	{name: "quantities and a defaulted fieldRef", manifest: deployment},
	{name: "zero values", manifest: zeros},
	{name: "volumeClaimTemplates", manifest: statefulSet},
	{name: "defaults in atomic values, and a RawExtension", manifest: widget},
	{name: "stringData", manifest: secret},
	{name: "a webhook rewrites and strips", manifest: mutated},
	{name: "a foreign label", manifest: deployment, edit: `{metadata: {labels: {team: a}}}`},
	{name: "a foreign key", manifest: secret, edit: `{stringData: {other: x}}`},
	{name: "a foreign item in a set", manifest: widget, edit: `[{op: add, path: /spec/tags/-, value: r}]`},
	{name: "a sidecar", manifest: deployment,
		edit: `[{op: add, path: /spec/template/spec/containers/-, value: {name: proxy, image: envoy}}]`},
	{name: "a foreign status", manifest: deployment, meddle: func(b *bed, m string) {
		b.patch(m, "rival", "status", `{status: {replicas: 2}}`)
	}},
	{name: "a co-owner", manifest: configMap, meddle: func(b *bed, m string) { b.applyAs("rival", m) }},
}

var needOneApply = []driftCase{
	{name: "a field edited", manifest: configMap, edit: `{data: {a: edited}}`},
	{name: "a field removed", manifest: configMap, edit: `{data: {a: null}}`},
	{name: "a list item removed", manifest: deployment, edit: `[{op: remove, path: ` + container + `/env/0}]`},
	{name: "an item of a set removed", manifest: widget, edit: `{spec: {tags: [p]}}`},
	{name: "the scale subresource", manifest: deployment, meddle: func(b *bed, m string) {
		b.patch(m, "rival", "scale", `{spec: {replicas: 5}}`)
	}},
	{name: "an atomic list appended to", manifest: widget, edit: `[{op: add, path: /spec/atomic/-, value: {name: q}}]`},
	{name: "a default in an atomic list edited", manifest: widget,
		edit: `[{op: replace, path: /spec/atomic/0/mode, value: manual}]`},
	{name: "a default in an atomic struct edited", manifest: widget, edit: `{spec: {main: {mode: manual}}}`},
	{name: "a RawExtension key edited", manifest: widget, edit: `{spec: {config: {zone: {name: b}}}}`},
	{name: "a RawExtension key removed", manifest: widget, edit: `{spec: {config: {zone: {weight: null}}}}`},
	{name: "env reordered", manifest: deployment, edit: `[{op: move, from: ` + container + `/env/0, path: ` + container +
		`/env/-}]`},
	{name: "a zero value overwritten", manifest: zeros, edit: `{spec: {replicas: 1}}`},
	{name: "a zero value set", manifest: deployment, then: strings.Replace(deployment, "replicas: 2", "replicas: 0", 1)},
	{name: "a webhook's edit during a foreign write", manifest: mutated, meddle: func(b *bed, m string) {
		b.patch(m, "bystander", "", `{metadata: {labels: {team: a}}}`)
	}},
	{name: "an edit after a webhook's", manifest: mutated, edit: `{data: {image: mirror/httpd}}`},
	{name: "Secret data edited", manifest: secret, edit: `{data: {password: ZWRpdGVk}}`},
	{name: "managedFields wiped", manifest: configMap, edit: wipe},
	{name: "a restore from an edited backup", manifest: configMap, meddle: func(b *bed, m string) {
		b.restore(m, func(backup *unstructured.Unstructured) {
			b.must(unstructured.SetNestedField(backup.Object, "edited", "data", "a"))
		})
	}},
	{name: "a field that we drop", manifest: configMap, then: `{apiVersion: v1, kind: ConfigMap, data: {a: "1"}}`},
}

func TestApplyAgreesWithADryRun(t *testing.T) {
	installWebhook(t)
	for writes, cases := range [][]driftCase{needNoRequest, needOneApply} {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) { inEveryForm(t, func(b *bed) { c.run(b, writes, false) }) })
			t.Run(c.name+" and a restart", func(t *testing.T) { inEveryForm(t, func(b *bed) { c.run(b, writes, true) }) })
		}
	}
}

func (c driftCase) run(b *bed, writes int, restart bool) {
	b.expect(applyhook.Created, b.apply(1, c.manifest).Action)
	if c.edit != "" {
		b.edit(c.manifest, c.edit)
	}
	if c.meddle != nil {
		c.meddle(b, c.manifest)
	}
	if restart {
		b.restart()
	}
	manifest := cmp.Or(c.then, c.manifest)
	if needed := b.needsApply(manifest); needed != (writes > 0) {
		b.t.Fatalf("the case expects %d writes, but the dry run says that an apply is needed: %t", writes, needed)
	}
	b.apply(writes, manifest)
	if b.needsApply(manifest) {
		b.t.Fatal("the dry run still finds something to change")
	}
	b.expectRest(manifest)
}

func TestAnAddedFieldSurvivesARepair(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	b.edit(configMap, `{data: {a: edited, added: x}}`)
	b.expect(applyhook.Report{
		Action: applyhook.Repaired, Drift: applyhook.Drift{Paths: []string{".data.a"}, Rivals: []string{"rival"}},
	}, b.apply(1, configMap))
	b.expectField(configMap, "data", `{a: "1", b: "2", added: x}`)
}

func TestAFieldCanBeDroppedAfterManagedFieldsWereWiped(t *testing.T) {
	const fewer = `{apiVersion: v1, kind: ConfigMap, data: {a: "1"}}`
	b := newBed(t)
	b.apply(1, configMap)
	b.edit(configMap, `{data: {added: x}}`)
	b.edit(configMap, wipe)
	b.apply(1, configMap)
	b.apply(2, fewer)
	b.expectField(fewer, "data", `{a: "1", added: x}`)
	b.expectRest(fewer)
}

func TestOwnAllRemovesAdditions(t *testing.T) {
	const additions = `[
		{op: add, path: /spec/note, value: added},
		{op: add, path: /spec/tags/-, value: r},
		{op: add, path: /spec/keyed/-, value: {name: q, mode: slow}},
		{op: add, path: /spec/config/zone/added, value: {deep: x}},
		{op: add, path: /metadata/labels/team, value: a}]`
	for _, c := range []struct {
		name   string
		meddle func(*bed)
		writes int
	}{
		{"nothing in the subtree", func(b *bed) { b.edit(widget, `{metadata: {labels: {team: a}}}`) }, 0},
		{"an edit", func(b *bed) { b.edit(widget, `{metadata: {labels: {team: a}}, spec: {main: {name: q}}}`) }, 1},
		{"an edited default", func(b *bed) { b.edit(widget, `{metadata: {labels: {team: a}}, spec: {size: 9}}`) }, 2},
		{"by a patch", func(b *bed) { b.edit(widget, additions) }, 1},
		{"and an edit", func(b *bed) { b.edit(widget, additions); b.edit(widget, `{spec: {main: {name: q}}}`) }, 2},
		{"by an apply", func(b *bed) {
			b.applyAs("rival", `{apiVersion: test.settle.dev/v1, kind: Widget, metadata: {labels: {team: a}}, spec: {note: x, `+
				`keyed: [{name: q}]}}`)
		}, 1},
		{"with managedFields wiped", func(b *bed) { b.edit(widget, additions); b.edit(widget, wipe) }, 3},
		{"while we were down", func(b *bed) { b.edit(widget, additions); b.restart() }, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			inEveryForm(t, func(b *bed) {
				b.apply(1, widget, apply.OwnAll("spec"))
				want := b.live(widget).Object["spec"]
				c.meddle(b)
				b.apply(c.writes, widget, apply.OwnAll("spec"))
				live := b.live(widget)
				b.expect(want, live.Object["spec"])
				b.expect("a", live.GetLabels()["team"])
				b.expectRest(widget, apply.OwnAll("spec"))
			})
		})
	}
}

func TestOwnAllLeavesTheDefaultsOfABuiltInKind(t *testing.T) {
	inEveryForm(t, func(b *bed) {
		b.apply(1, deployment, apply.OwnAll("spec"))
		want := b.live(deployment).Object["spec"]
		b.edit(deployment, `[{op: add, path: /spec/template/spec/containers/-, value: {name: proxy, image: envoy}}]`)
		result := b.apply(1, deployment, apply.OwnAll("spec"))
		b.expect(applyhook.Report{
			Action: applyhook.Repaired, Drift: applyhook.Drift{
				Paths: []string{".spec.template.spec.containers"}, Rivals: []string{"rival"},
			},
		}, result)
		b.expect(want, b.live(deployment).Object["spec"])
		b.expectRest(deployment, apply.OwnAll("spec"))
	})
}
