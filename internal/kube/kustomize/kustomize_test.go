package kustomize_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/settle/settle/internal/kube/kustomize"
)

type files map[string]string

func (f files) enter(t *testing.T) {
	t.Chdir(t.TempDir())
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(".", tree); err != nil {
		t.Fatal(err)
	}
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

const k = "k/kustomization.yaml"

func TestRead(t *testing.T) {
	for name, test := range map[string]struct {
		files   files
		want    []string
		warning string
	}{
		"an object is patched, and keeps its file and line": {files: files{
			k:                        "namePrefix: p-\nresources: [../base]\npatches: [{path: patch.yaml}]",
			"k/patch.yaml":           configMap("b") + "data: {x: z}",
			"base/kustomization.yml": "resources: [two.yaml]",
			"base/two.yaml":          configMap("a") + "---\n" + configMap("b"),
		}, want: []string{"base/two.yaml:1 p-a map[]", "base/two.yaml:6 p-b map[x:z]"}},
		"a generated object belongs to the kustomization": {files: files{
			k: "configMapGenerator: [{name: g, literals: [x=z], options: {disableNameSuffixHash: true}}]",
		}, want: []string{k + ":1 g map[x:z]"}},
		"a built-in transformer runs": {files: files{
			k: "resources: [a.yaml]\ntransformers: [t.yaml]", "k/a.yaml": configMap("a"),
			"k/t.yaml": "{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: t}, prefix: p-, " +
				"fieldSpecs: [{path: metadata/name}]}",
		}, want: []string{"k/a.yaml:1 p-a map[]"}},
		"resources may be plain folders, files above, empty, or saved on Windows": {files: files{
			k:                "\uFEFFnameSuffix: -s\r\nresources: [plain, ../b.yaml, empty.yaml]\r\n",
			"k/plain/a.yaml": configMap("a"), "b.yaml": "\uFEFF" + configMap("b"), "k/empty.yaml": "# nothing",
		}, want: []string{"k/plain/a.yaml:1 a-s map[]", "b.yaml:1 b-s map[]"}},
		"one that lists nothing stands for its folder": {
			files: files{k: "resources:\n# none yet", "k/a.yaml": configMap("a")},
			want:  []string{"k/a.yaml:1 a map[]"},
		},
		"a misspelt key is not passed over": {
			files: files{k: "namePrefix: p-\nresource: [a.yaml]", "k/a.yaml": configMap("a")},
			want:  []string{"k/a.yaml:1 a map[]"}, warning: `unknown field "resource"`,
		},
		"two of one name are read as they are": {
			files:   files{k: "resources: [a.yaml, b.yaml]", "k/a.yaml": configMap("a"), "k/b.yaml": configMap("a")},
			want:    []string{"k/a.yaml:1 a map[]", "k/b.yaml:1 a map[]"},
			warning: "already registered",
		},
		"a patch is missing": {
			files: files{k: "resources: [a.yaml]\npatches: [{path: gone.yaml}]", "k/a.yaml": configMap("a")},
			want:  []string{"k/a.yaml:1 a map[]"}, warning: "gone.yaml: no such file",
		},
		"a patch is malformed": {
			files: files{
				k: "resources: [a.yaml]\npatches: [{path: p.yaml}]", "k/a.yaml": configMap("a"), "k/p.yaml": "a:\n\tb: c",
			},
			want: []string{"k/a.yaml:1 a map[]"}, warning: "k/p.yaml:2: invalid YAML",
		},
		"a circle ends": {
			files: files{k: "resources: [., a.yaml]", "k/a.yaml": configMap("a")},
			want:  []string{"k/a.yaml:1 a map[]"}, warning: k + " cannot be built",
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.files.enter(t)
			docs, warnings, err := kustomize.Read(nil, "k", k) // the folder and its file are one
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, doc := range docs {
				obj, err := doc.Unstructured()
				if err != nil || len(obj.GetAnnotations()) > 0 {
					t.Fatalf("%v: %v", obj, err)
				}
				data, _ := obj.Object["data"].(map[string]any)
				got = append(got, fmt.Sprintf("%s:%d %s %v", doc.File, doc.Line, doc.Name, data))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
			said := strings.Join(warnings, "")
			if (said == "") != (test.warning == "") || !strings.Contains(said, test.warning) {
				t.Errorf("warned %q, want %q", said, test.warning)
			}
		})
	}
}

func TestErrorsNameTheFile(t *testing.T) {
	for want, files := range map[string]files{
		"no-break spaces":         {k: "resources:\u00a0[a.yaml]"},
		k + ":1: invalid YAML":    {k: "resources: [a.yaml"},
		k + " lists k/gone.yaml:": {k: "resources: [gone.yaml]"},
		"k/a.yaml:2":              {k: "resources: [a.yaml]", "k/a.yaml": "apiVersion: v1\nkind: [x]"},
	} {
		files.enter(t)
		if _, _, err := kustomize.Read(nil, "k"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFailedBuildQuotesNoSecret(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}"
	for _, rest := range []string{
		"secretGenerator: [{name: s, literals: [hunter2]}]",
		"secretGenerator: [{name: s, literals: [a=hunter2, a=hunter2]}]",
		"secretGenerator: [{name: s, envs: [bad.env]}]",
		"patches: [{patch: '" + secret + "'}]",
		`patches: [{patch: "password: hunter2"}]`,
		`patchesStrategicMerge: ["password: hunter2"]`,
		"patches: [{path: bad.yaml}]",
	} {
		files{
			k: "resources: [a.yaml]\n" + rest, "k/a.yaml": configMap("a"),
			"k/bad.yaml": "stringData:\n  a: hunter2", "k/bad.env": "a=hunter2\na=hunter2",
		}.enter(t)
		_, warnings, err := kustomize.Read(nil, "k")
		if said := fmt.Sprint(warnings, err); !strings.Contains(said, k) || strings.Contains(said, "hunter2") {
			t.Errorf("%s: %s", rest, said)
		}
	}
}

func TestNothingIsFetchedOrRun(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was requested", r.URL)
	}))
	defer server.Close()
	t.Setenv("PATH", "") // so that no mistake here can start git
	const builtin = "apiVersion: builtin, metadata: {name: b}, kind: "
	for _, text := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]",
		"Resources: [URL]", "openapi: {path: URL}", "replacements: [{path: URL}]",
		"patches: [{path: URL}]", "patchesJson6902: [{path: URL}]", "patchesStrategicMerge: [URL]",
		"configMapGenerator: [{name: c, files: [key=URL]}]", "secretGenerator: [{name: s, env: URL}]",
		"generators: [URL]", "transformers: [URL]", "validators: [URL]",
		"transformers: ['{" + builtin + "PatchTransformer, path: \"URL\"}']",
		"transformers: ['{" + builtin + "ReplacementTransformer, replacements: [{path: \"URL\"}]}']",
		"generators: ['{" + builtin + "ConfigMapGenerator, files: [\"URL\"]}']",
		"generators: ['{" + builtin + "HelmChartInflationGenerator}']",
		"generators: ['{apiVersion: example.com/v1, kind: Exec, metadata: {name: e}}']",
		"transformers: [../k]", "helmCharts: [{name: c}]", "helmChartInflationGenerator: [{chartName: c}]",
		"resources: ['git@127.0.0.1:org/repo']", "resources: ['ssh://127.0.0.1/org/repo']",
		"resources: ['file:///org/repo']", "resources: ['git::URL']",
	} {
		url := strings.Replace(server.URL, "//", "//user:hunter2@", 1) + "/org/repo"
		files{k: "resources: [../base]", "base/kustomization.yaml": strings.ReplaceAll(text, "URL", url)}.enter(t)
		_, _, err := kustomize.Read(nil, "k")
		said := fmt.Sprint(err)
		named := strings.HasPrefix(said, "base/kustomization.yaml: ")
		if !errors.Is(err, kustomize.ErrRefused) || !named || strings.Contains(said, "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
