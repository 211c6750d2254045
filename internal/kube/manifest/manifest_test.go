package manifest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/manifest"
)

type site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Version  string               `json:"version"`
		Replicas int32                `json:"replicas"`
		Paused   *bool                `json:"paused"`
		Hosts    []string             `json:"hosts"`
		CPU      resource.Quantity    `json:"cpu"`
		MaxAge   metav1.Duration      `json:"maxAge"`
		Expires  *metav1.Time         `json:"expires"`
		Config   runtime.RawExtension `json:"config"`
		Source   struct {
			Registry string `json:"registry"`
			Password string `json:"password"`
		} `json:"source"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

// siteHead ends on line 4.
const siteHead = "apiVersion: test/v1\nkind: Site\nmetadata: {name: web}\nspec:\n"

func parseOne(t *testing.T, text string) manifest.Document {
	t.Helper()
	docs, err := manifest.Parse("in.yaml", []byte(text))
	if err != nil || len(docs) != 1 {
		t.Fatalf("got %v, %v; want one document", docs, err)
	}
	return docs[0]
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error: %v\nwant one with:  %s", err, want)
	}
}

func places(docs []manifest.Document) string {
	var places []string
	for _, d := range docs {
		places = append(places, fmt.Sprintf("%s:%d %s", filepath.Base(d.File), d.Line, d))
	}
	return strings.Join(places, ", ")
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	const (
		a     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    é/😀\n"
		b     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"
		plain = a + "---\n" + b
		jsonA = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"text":"\u00e9\/\ud83d\ude00\n"}}`
		jsonB = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
		flowA = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {text: "é/😀\n"}}`
	)
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
		return text
	}
	want := []corev1.ConfigMap{{Data: map[string]string{"text": "é/😀\n"}}, {}}
	for i, name := range []string{"a", "b"} {
		want[i].APIVersion, want[i].Kind, want[i].Name = "v1", "ConfigMap", name
	}

	for name, text := range map[string]string{
		"plain":           plain,
		"empty documents": "# licence\n---\n---\n" + a + "--- # next\n# nothing\n---\nnull\n---\n" + b + "...\n---\n",
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":             "\uFEFF" + plain,
		"joined BOMs":     "\uFEFF" + a + "\uFEFF---\n" + b,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"flow":            flowA + "\n---\n" + jsonB,
		"JSON stream":     "\uFEFF" + jsonA + "\n\t" + jsonB + "\n",
		"JSON array":      "[" + jsonA + "," + jsonB + "]",
		"JSON List": `{"apiVersion":"v1","items":[` + jsonA + "," + jsonB +
			`],"kind":"List","metadata":{"resourceVersion":""}}`,
		"nested Lists": "apiVersion: v1\nkind: List\nitems:\n- " + flowA + "\n- {apiVersion: v1, kind: List, items: [" +
			jsonB + "]}\n- {apiVersion: v1, kind: List, items: null}",
		"typed list": "apiVersion: v1\nkind: ConfigMapList\nitems:\n- " + flowA + "\n- metadata: {name: b}",
		"merge keys": "apiVersion: v1\nkind: List\nitems:\n- &a " + flowA +
			"\n- {metadata: {name: b}, data: null, <<: *a}",
	} {
		t.Run(name, func(t *testing.T) {
			docs, err := manifest.Read(strings.NewReader(text), "-")
			got := make([]corev1.ConfigMap, len(docs))
			for i, doc := range docs {
				err = errors.Join(err, doc.Decode(&got[i]))
			}
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("error %v, objects (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestFoldersAreReadInOrderAndFilesOnce(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"b.YML": "# first\n\nkind: B\napiVersion: v1\n---\nkind: C\napiVersion: v1\nmetadata: {name: c, " +
			"namespace: ns}\n",
		"a.json":             "\n{\"kind\": \"A\",\n\"apiVersion\": \"v1\"}",
		"sub/d.yaml":         "{kind: D, apiVersion: v1}",
		"empty.yaml":         "",
		"notes/README.md":    "not: [yaml",
		".git/x.yaml":        "not: [yaml",
		"._b.yaml":           "\x00",
		"kustomization.yaml": "resources: []",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755),
			os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	docs, err := manifest.Read(nil, dir, filepath.Join(dir, "a.json"))
	if got, want := places(docs), "a.json:2 A, b.YML:3 B, b.YML:6 C ns/c, d.yaml:1 D"; got != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}

	for path, want := range map[string]string{
		filepath.Join(dir, "nope.yaml"):  "nope.yaml: no such file",
		filepath.Join(dir, "notes"):      "the folder has no .yaml",
		filepath.Join(dir, "empty.yaml"): "no Kubernetes object in",
		"https://settle.invalid/a.yaml":  "URLs are not read",
	} {
		_, err := manifest.Read(nil, path)
		expectError(t, err, want)
	}
}

func TestAMalformedFileIsNamedWithItsLineAndTheFix(t *testing.T) {
	for _, tc := range []struct{ file, text, want string }{
		{"f", siteHead + "\treplicas: 1",
			"f:5: invalid YAML: found character that cannot start any token; indent with spaces, not tabs"},
		{"f", siteHead + "  note: a: b",
			`f:5: invalid YAML: mapping values are not allowed in this context; check the indentation, and put a value`},
		{"f", siteHead + "  a: 1\n  a: 2", `f:6: "a" is already set on line 5`},
		{"f", siteHead + siteHead, `f:5: "apiVersion" is already set on line 1; is a "---" line missing`},
		{"f", siteHead + "  a: {{ .Values.a }}", "f:5: a key must be text; if this is a {{ template }}"},
		{"f", siteHead + "  a: caf\xe9", "f:5: not UTF-8 text"},
		{"f", "k\x00i\x00n\x00d\x00", "f:1: not UTF-8 text, nor UTF-16 with a byte-order mark"},
		{"f", "apiversion: v1\nkind: A", `f:1: the object has no apiVersion; is "apiversion" a misspelling`},
		{"f", "replicas: 3", "f:1: the object has no apiVersion; is this a Kubernetes manifest?"},
		{"f", "\napiVersion: a/b/c\nkind: A", `f:2: apiVersion "a/b/c" should look like`},
		{"f", "404: Not Found\n---\nhello", "f:1: the object has no apiVersion"},
		{"f", "```yaml\n" + siteHead + "```", "remove the ``` lines"},
		{"f", "apiVersion:\u00a0v1\nkind: A", "replace the no-break spaces"},
		{"f.json", "// a note\n{\n\"kind\": \"A\"\n}", "remove the // comments"},
		{"f", siteHead + "  a: \x1b[0m", "f:5: invalid YAML: control characters"},
		{"f", "@a", "f:1: invalid YAML"},
		{"f", "hello", "f:1: expected a Kubernetes object"},
		{"f", "apiVersion: v1\nkind: List\nitem: []", `has no items; is "item" a misspelling`},
		{"f.json", "{\n\"kind\": \"A\",\n}", "f.json:3: invalid JSON"},
		{"f.json", "{\n\"kind\": [", "f.json:2: invalid JSON: it ends too early"},
		{"f.json", "{\"kind\": \"A\",\n\"kind\": \"B\"}", `f.json:2: "kind" is already set on line 1`},
	} {
		_, err := manifest.Parse(tc.file, []byte(tc.text))
		expectError(t, err, tc.want)
	}
}

func TestAWrongFieldIsNamedWithItsLineAndTheFix(t *testing.T) {
	for spec, want := range map[string]string{
		"replcias: 1":             `spec.replcias: unknown field; did you mean "replicas"?`,
		"maxage: 1h":              `spec.maxage: unknown field; did you mean "maxAge"?`,
		"registry: r":             `spec.registry: unknown field; it belongs under "source"`,
		"source: {paused: true}":  `spec.source.paused: unknown field; it belongs one level up`,
		"source: {colour: red}":   `spec.source.colour: unknown field; the fields here are password, registry`,
		"version: 1.30":           `spec.version: expected text, but found the number 1.30; put it in quotes: "1.30"`,
		"hosts: [a, 1877.10]":     `spec.hosts[1]: expected text, but found the number 1877.10`,
		"hosts: a":                `spec.hosts: expected a list, but found the text "a"; begin each item with "- "`,
		"source: [{registry: r}]": `spec.source: expected an object, but found a list; remove the "- "`,
		`replicas: "3"`:           `spec.replicas: expected a number, but found the text "3"; remove the quotes`,
		"replicas: 2.5":           `spec.replicas: expected a number that fits int32, but found the number 2.5`,
		"replicas: 3000000000": `spec.replicas: expected a number that fits int32, but found the number ` +
			`3000000000`,
		`paused: "true"`: `spec.paused: expected true or false, but found the text "true"; ` +
			`remove the quotes`,
		"maxAge: 30d": `spec.maxAge: expected a duration such as`,
		"expires: 2027-01-31": `spec.expires: expected a time such as 2027-01-31T00:00:00Z, but found the text ` +
			`"2027-01-31"`,
		"cpu: 2 cores": `spec.cpu: expected a quantity such as 2, 500m or 8Gi, but found the ` +
			`text "2 cores"`,
		`cpu: "1e-999999999"`:             `spec.cpu: expected a quantity`,
		"config: {1.30: a}":               `spec.config: kubectl would send the key 1.30 as 1.3; put it in quotes: "1.30"`,
		"config: {images: [{tag: 1.30}]}": `spec.config.images[0].tag: 1.30 would be read as the number 1.3; write "1.30"`,
	} {
		expectError(t, parseOne(t, siteHead+"  "+spec).Decode(&site{}), "in.yaml:5: Site web: "+want)
	}
}

// forgiving decodes anything, as a type that shields a watch from bad objects does.
type forgiving struct {
	Size int `json:"size"`
}

func (*forgiving) UnmarshalJSON([]byte) error { return nil }

func TestAStructThatDecodesItselfIsStillChecked(t *testing.T) {
	var into struct {
		Spec forgiving `json:"spec"`
	}
	expectError(t, parseOne(t, siteHead+"  size: big").DecodeKnown(&into),
		"in.yaml:5: Site web: spec.size: expected a number")
	expectError(t, parseOne(t, siteHead+"  sise: 1").Decode(&into), `spec.sise: unknown field; did you mean "size"?`)
}

func TestSeveralMistakesAreReportedAtOnce(t *testing.T) {
	doc := parseOne(t, siteHead+"  colour: red\n  replicas: x\n")
	err := doc.Decode(&site{})
	expectError(t, err, "in.yaml:5")
	expectError(t, err, "in.yaml:6")
	if err := doc.DecodeKnown(&site{}); err == nil || strings.Contains(err.Error(), "colour") {
		t.Errorf("DecodeKnown gave %v, want only the wrong type", err)
	}
}

func TestKubectlOutputDecodes(t *testing.T) {
	var got site
	err := parseOne(t, `apiVersion: test/v1
kind: Site
metadata:
  creationTimestamp: null
  name: web
  managedFields:
  - {manager: kubectl, time: 2026-01-02T03:04:05Z, fieldsV1: {"f:spec": {.: {}}}}
spec: {version: "1.30", paused: yes, cpu: 1.50, hosts: [no, 2026-01-02]}
status: {phase: Ready, fromANewerRelease: 1}`).Decode(&got)
	summary := fmt.Sprintln(got.Spec.Version, got.Spec.Paused != nil && *got.Spec.Paused, &got.Spec.CPU, got.Spec.Hosts,
		got.Status.Phase)
	if err != nil || summary != "1.30 true 1500m [no 2026-01-02] Ready\n" {
		t.Errorf("got %s, %v", summary, err)
	}
}

func TestAnUntypedVersionNeverLosesADigit(t *testing.T) {
	for _, spec := range []string{
		"version: 1.30", "kubernetes: 1.30", "anything: [1877.10]", "versions: [2.0]", "imageTag: 0.10", "release: 010",
		`{"version": 1.30}`,
	} {
		_, err := parseOne(t, siteHead+"  "+spec).Unstructured()
		expectError(t, err, "would be read as the number")
	}
}

func TestUntypedValuesAreWhatKubectlWouldSend(t *testing.T) {
	text := siteHead + `  {version: 1.31, weight: 1.0, ratio: 0.50, cpu: 1.50, mode: 0644, big: 9007199254740993, a: ` +
		`yes, b: "yes", c: ~, d: 2026-01-02, e: !!str 1.30, f: !!binary aGk=}`
	obj, err := parseOne(t, text).Unstructured()
	if err != nil {
		t.Fatal(err)
	}
	got, _ := json.Marshal(obj.Object)
	if want, err := yaml.YAMLToJSON([]byte(text)); string(got) != string(want) || err != nil {
		t.Errorf("got  %s\nwant %s, %v", got, want, err)
	}
}

func TestJSONStringsKeepWhatYAMLWouldChange(t *testing.T) {
	const text = `\\u0041 \/ \ud83d\ude00\u00e9 \ud83d \b\u0000\"` + " \x7f\u0085 \u2028\ufeff #: &a"
	var want string
	if err := json.Unmarshal([]byte(`"`+text+`"`), &want); err != nil {
		t.Fatal(err)
	}
	var got corev1.ConfigMap
	doc := parseOne(t, "{\r\n\t"+`"apiVersion":"v1","kind":"ConfigMap","data":{"a":"`+text+`"}}`)
	if err := doc.Decode(&got); err != nil || got.Data["a"] != want {
		t.Errorf("got %q, %v; want %q", got.Data["a"], err, want)
	}
}

func TestErrorsNeverQuoteASecret(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	for _, text := range []string{
		secret + "stringData: {a: 31337}",
		secret + "stringData: {a: 31337.10}",
		secret + "stringData: a=31337",
		secret + "data: {a: pass-31337}",
		secret + "stringData: {a: *31337}",
		secret + "stringData: {a: !31337 }",
		secret + "stringData: {a: !!int x31337}",
		secret + "stringData: {a:31337}",
		siteHead + "  source: {password: 31337}",
	} {
		docs, err := manifest.Parse("f", []byte(text))
		for _, doc := range docs {
			_, untyped := doc.Unstructured()
			err = errors.Join(untyped, doc.Decode(map[string]any{"Secret": &corev1.Secret{}, "Site": &site{}}[doc.GVK.Kind]))
		}
		if err == nil || strings.Contains(err.Error(), "31337") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLimits(t *testing.T) {
	doubling := func(seed string) string {
		text := siteHead + "  a0: &a0 " + seed + "\n"
		for i := range 40 {
			text += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		}
		return text
	}
	for name, tc := range map[string]struct {
		in   io.Reader
		want string
	}{
		"size": {endless{}, "larger than 32 MiB"},
		"values": {strings.NewReader("[" + strings.Repeat("1,", manifest.MaxValues+1)),
			"more than 2000000 lines and commas"},
		"YAML depth": {strings.NewReader(siteHead + "  a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300)),
			"nested more than 200 deep"},
		"huge YAML depth": {strings.NewReader(siteHead + "  a: " + strings.Repeat("[", 20_000)), "nested more than 200 deep"},
		"JSON depth": {strings.NewReader(strings.Repeat("[", 300) + strings.Repeat("]", 300)),
			"nested more than 200 deep"},
		"alias cycle":  {strings.NewReader(siteHead + "  a: &a [*a]"), "nested more than 200 deep"},
		"alias values": {strings.NewReader(doubling("x")), "more than 2000000 values"},
		"alias text":   {strings.NewReader(doubling(strings.Repeat("x", 1000))), "more than 128 MiB of text"},
		"objects": {
			strings.NewReader(`{"apiVersion":"v1","kind":"AList","items":[` + strings.Repeat("{},", manifest.MaxDocuments) +
				"{}]}"), "more than 100000 objects",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := manifest.Read(tc.in, "-")
			expectError(t, err, tc.want)
		})
	}
}

// Whatever the input, an error names the file, and a document that converts
// reads back from its own JSON unchanged.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		siteHead + "  version: 1.30\n  cpu: 1e3\n  config: {a: [1, ~, yes]}\n---\n",
		siteHead + "  a: &a {b: !!binary aGk=}\n  c: {<<: [*a]}",
		`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"A","x":[1e400,"\ud83d"]}]} []`,
		"\xff\xfek\x00:\x00",
	} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, named bool) {
		name := "input"
		if named {
			name += ".json"
		}
		check := func(err error) bool {
			if err != nil && !strings.HasPrefix(err.Error(), name+":") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return err == nil
		}
		docs, err := manifest.Parse(name, data)
		check(err)
		for _, doc := range docs {
			check(doc.Decode(&site{}))
			obj, err := doc.Unstructured()
			if !check(err) {
				continue
			}
			first, _ := json.Marshal(obj.Object)
			again, err := parseOne(t, string(first)).Unstructured()
			if err != nil {
				t.Fatalf("%s does not read back: %v", first, err)
			}
			if second, _ := json.Marshal(again.Object); string(first) != string(second) {
				t.Errorf("%s reads back as %s", first, second)
			}
		}
	})
}
