package specedit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/checker/specedit"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestList(t *testing.T) {
	for _, tc := range []struct{ name, schema, spec, other, want string }{
		{
			name:   "removals and zero values come first",
			schema: "{required: [size], properties: {size: {type: integer}, tls: {type: boolean}, debug: {type: boolean}}}",
			spec:   "{size: 3, tls: true}",
			want:   "size=0 tls=<nil> tls=false size=4 debug=true",
		},
		{
			name:   "numbers keep to their bounds",
			schema: "{required: [size], properties: {size: {type: integer, minimum: 1, maximum: 3}}}",
			spec:   "{size: 3}", want: "size=2",
		},
		{
			name:   "the ends of a list, and its first item's fields",
			schema: "{required: [ports], properties: {ports: {type: array, items: {properties: {name: {type: string}}}}}}",
			spec:   "{ports: [{name: a}, {name: b}, {name: c}]}",
			want:   "ports[2]=<nil> ports[0]=<nil> ports[0].name=<nil> ports[0].name=a2",
		},
		{
			name:   "the keys of a map, which may hold a slash",
			schema: "{properties: {labels: {type: object, additionalProperties: {type: string}}}}",
			spec:   "{labels: {example.com/a: 'a b'}}", want: `labels=<nil> labels["example.com/a"]=<nil>`,
		},
		{
			name: "a spec with no schema", schema: "{x-kubernetes-preserve-unknown-fields: true}",
			spec: "{a: {b: 1}}", want: "a=<nil> a.b=<nil> a.b=0 a.b=2",
		},
		{
			name:   "images, versions, quantities and enums",
			schema: "{required: [a, b, c, d], properties: {d: {enum: [x, z]}}}",
			spec:   "{a: 'example.com/web:1.9', b: v2, c: 1Gi, d: x}", want: "a=example.com/web:1.10 b=v3 c=2Gi d=z",
		},
		{
			name:   "values from another sample",
			schema: "{required: [schedule], properties: {schedule: {type: string}, note: {type: string}}}",
			spec:   "{schedule: '@daily'}", other: "{schedule: '@hourly', note: hello}", want: "note=hello schedule=@hourly",
		},
		{
			name: "what the schema suggests for absent fields",
			schema: `{properties: {a: {type: boolean, default: true}, b: {type: object, properties: {enabled: {type: boolean}}},
  c: {type: object, properties: {d: {type: string}}}, e: {type: string}}}`,
			spec: "{}", want: "a=false b=map[enabled:true] c=map[]",
		},
		{
			name:   "no address is made up, and an endpoint is left alone",
			schema: "{required: [db, host, ip], properties: {db: {required: [port]}}}",
			spec:   "{api: 'https://example.com', db: {host: 127.0.0.1, port: 5432}, host: db1, ip: 192.0.2.1}",
			other:  "{api: 'https://example.org'}",
		},
		{
			name: "no credential is changed, nor the name of another sample", schema: "{required: [password, secretName]}",
			spec: "{password: sesame, secretName: login}", other: "{password: hunter}",
		},
		{
			name: "a field that is set once is only removed",
			schema: `{properties: {a: {description: A is immutable.}, b: {description: Only used at creation.},
  c: {x-kubernetes-validations: [{rule: self == oldSelf}]}}}`,
			spec: "{a: 1, b: 1, c: 1}", want: "a=<nil> b=<nil> c=<nil>",
		},
		{
			name: "a port is not counted up, nor a test service removed", schema: "{required: [broker]}",
			spec: "{broker: 'kafka:9092', backend: {url: 'http://127.0.0.1:8080'}}",
		},
		{
			name:   "a variable that holds a credential",
			schema: "{required: [a], properties: {a: {required: [name, value]}, b: {type: array}}}",
			spec:   "{a: {name: DB_PASSWORD, value: sesame}}", other: "{b: [{name: API_TOKEN, value: hunter}]}",
			want: "a.name=DB_PASSWORD2",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			schema := decode[specedit.Schema](t, "{properties: {spec: "+tc.schema+"}}")
			sample := decode[specedit.Object](t, "{kind: Widget, metadata: {name: web}, spec: "+tc.spec+"}")
			others := []specedit.Object{decode[specedit.Object](t, "{spec: "+tc.other+" }")}
			var got []string
			for _, e := range specedit.List(sample, &schema, others, []string{"login"}) {
				got = append(got, fmt.Sprint(strings.TrimPrefix(e.Path, ".spec."), "=", e.New))
				edited, err := e.Apply(sample)
				if err != nil || cmp.Equal(edited, sample) {
					t.Errorf("%s changes nothing: %v", e.Patch(), err)
				}
			}
			if diff := cmp.Diff(tc.want, strings.Join(got, " ")); diff != "" {
				t.Errorf("edits (-want +got):\n%s", diff)
			}
		})
	}
}
