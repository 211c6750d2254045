package project

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

type files map[string]string

// enter writes a project, with a PROJECT file of go/v2 unless it has another, and finds it.
func (f files) enter(t *testing.T) (*Project, error) {
	t.Chdir(t.TempDir())
	tree := fstest.MapFS{"PROJECT": {Data: []byte("version: \"2\"\ndomain: example.com")}}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(".", tree); err != nil {
		t.Fatal(err)
	}
	return Find(".")
}

func (f files) project(t *testing.T) *Project {
	t.Helper()
	p, err := f.enter(t)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func expectNotes(t *testing.T, p *Project, wanted ...string) {
	t.Helper()
	if len(p.Notes) != len(wanted) {
		t.Fatalf("the notes are %q, want %q", p.Notes, wanted)
	}
	for i, want := range wanted {
		if !strings.Contains(p.Notes[i], want) {
			t.Errorf("the note is %q, want %q", p.Notes[i], want)
		}
	}
}

func TestFindLooksUpAsFarAsTheRepository(t *testing.T) {
	files{"api/v1/a.go": "", "other/.git/HEAD": "", "other/pkg/a.go": ""}.project(t)
	if p, err := Find("api/v1"); err != nil || p.Root != "." {
		t.Errorf("got %v, %v", p, err)
	}
	if p, err := Find("other/pkg"); !errors.Is(err, ErrNone) {
		t.Errorf("got %v, %v", p, err)
	}
	for _, text := range []string{"", "Our plans for the year", "layout: [go", "layout: {a: b}"} {
		_, err := files{"PROJECT": text}.enter(t)
		if !strings.HasPrefix(fmt.Sprint(err), "PROJECT is not a kubebuilder PROJECT file") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestMainPackage(t *testing.T) {
	const tool, manager = "package main", "package main\nfunc main() { ctrl.NewManager() }"
	for _, test := range []struct {
		want  string
		files files
	}{
		{". <nil>", files{"main.go": manager, "cmd/cli/main.go": tool}},
		{". <nil>", files{"main.go": tool, "cmd/root.go": "package cmd", "PROJECT": "layout: go.kubebuilder.io/v3"}},
		{"./cmd <nil>", files{"cmd/main.go": manager, "tools.go": "//go:build tools\n\npackage main"}},
		{"./cmd/manager <nil>", files{"cmd/manager/main.go": manager, "cmd/agent/main.go": manager}},
		{"./cmd/operator <nil>", files{"cmd/operator/main.go": manager, "main.go": tool}},
		{"any of ./cmd/a, ./cmd/b may be", files{"cmd/a/main.go": manager, "cmd/b/main.go": manager}},
		{"has no main package", files{"doc.go": "package doc"}},
		{"a Helm operator's", files{"PROJECT": "layout: helm.sdk.operatorframework.io/v1"}},
		{"an Ansible operator's", files{"PROJECT": "layout: [ansible.sdk.operatorframework.io/v1]"}},
		{". <nil>", files{"PROJECT": "layout: [hybrid.helm.sdk.operatorframework.io/v1-alpha]", "main.go": manager}},
	} {
		pkg, err := test.files.project(t).MainPackage()
		if got := fmt.Sprint(pkg, " ", err); !strings.Contains(got, test.want) {
			t.Errorf("%v: got %q, want %q", test.files, got, test.want)
		}
	}
}

func object(apiVersion, kind, metadata string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}}\n", apiVersion, kind, metadata)
}

func expectFound(t *testing.T, look func() (Found, error), want ...string) {
	t.Helper()
	found, err := look()
	var got []string
	for _, doc := range found.Docs {
		got = append(got, doc.Name)
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestABadSampleDoesNotStopTheOthers(t *testing.T) {
	p := files{
		"config/samples/kustomization.yaml": "resources: [a.yaml, b.yaml, c.yaml, d.yaml]",
		"config/samples/a.yaml":             object("example.com/v1", "Site", "name: web, namespace: shop"),
		"config/samples/b.yaml":             "spec: [",
		"config/samples/c.yaml":             object("example.com/v2", "Site", "name: web, namespace: shop"),
		"config/samples/d.yaml":             object("example.com/v1", "Site", "name: d, namespace: <yours>"),
	}.project(t)
	expectFound(t, p.Samples, "web")
	expectNotes(t, p, "no kustomization was used", "b.yaml:1", "a.yaml has the same object", "not a valid name")
	if found, _ := p.Samples(); Namespace(found.Docs) != "shop" {
		t.Errorf("the namespace is %q", Namespace(found.Docs))
	}
}

func TestAScaffoldThatWasNotKeptUp(t *testing.T) {
	crd := func(name string) string {
		return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: "+name)
	}
	p := files{
		"config/crd/kustomization.yaml":     "resources: [bases/a.yaml]",
		"config/crd/bases/a.yaml":           crd("as.example.com"),
		"config/crd/bases/b.yaml":           crd("bs.example.com"),
		"config/crd/bases/_.yaml":           crd(`""`),
		"config/webhook/kustomization.yaml": "resources: [manifests.yaml, service.yaml]",
		"config/webhook/service.yaml":       object("v1", "Service", "name: webhook-service"),
	}.project(t)
	expectFound(t, p.CRDs, "as.example.com", "bs.example.com")
	expectFound(t, p.Webhooks)
	expectNotes(t, p, "make manifests")
}

var deployed = files{
	"config/default/kustomization.yaml": `
namespace: shop-system
namePrefix: shop-
resources: [../manager]
patches:
- target: {kind: Deployment}
  patch: '- {op: add, path: /spec/template/spec/containers/1/args/-, value: --leader-elect}'`,
	"config/manager/kustomization.yaml": `
resources: [manager.yaml]
configMapGenerator: [{name: settings, literals: [zone=north], files: [config.yaml]}]`,
	"config/manager/config.yaml": "kind: ControllerManagerConfig\nleaderElection: {leaderElect: true}\nown: 1",
	"config/manager/manager.yaml": `
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller-manager}
spec:
  template:
    spec:
      volumes: [{name: settings, configMap: {name: settings}}, {name: tls, secret: {secretName: tls}}]
      containers:
      - {name: kube-rbac-proxy, args: [--upstream=x]}
      - name: manager
        command: [/manager, run]
        args: [--image, $(T_IMAGE), --config=config.yaml, --ca=/tls/ca.crt, --gone]
        volumeMounts: [{name: settings, mountPath: /config.yaml, subPath: config.yaml}, {name: tls, mountPath: /tls}]
        env:
        - {name: T_TAG, value: "1"}
        - {name: T_IMAGE, value: "web:$(T_TAG)"}
        - {name: WATCH_NAMESPACE, value: elsewhere}
        - {name: KUBECONFIG, value: /etc/kubeconfig}
        - {name: T_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: T_TARGETS, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['olm.targetNamespaces']"}}}
        - {name: T_ZONE, valueFrom: {configMapKeyRef: {name: settings, key: zone}}}
        - {name: T_TOKEN, valueFrom: {secretKeyRef: {name: cloud, key: token}}}`,
}

func TestEnvironment(t *testing.T) {
	t.Setenv("T_TAG", "2")
	p := deployed.project(t)
	d := p.Deployment()
	want := "T_IMAGE=web:2 T_NAMESPACE=shop T_TAG=2 T_TARGETS= T_ZONE=north WATCH_NAMESPACE=shop"
	if got := strings.Join(Variables(p.Environment(d, "shop")), " "); got != want || d.Namespace != "shop-system" {
		t.Errorf("got %s in %s", got, d.Namespace)
	}
	expectNotes(t, p, "T_TOKEN is not set: config/manager/manager.yaml takes it from the Secret cloud")
}
