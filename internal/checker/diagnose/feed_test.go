package diagnose

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// feed plays an API server with one kind, on a virtual clock.
type feed struct {
	*Analyzer
	t        testing.TB
	now      time.Time
	resource string
	kind     string
	version  int
	// watch and bodiless choose how much the analyzer is told.
	watch, bodiless bool
}

func newFeed(t testing.TB) *feed {
	return &feed{
		Analyzer: New(Options{}), t: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), resource: "configmaps",
		kind: "ConfigMap",
	}
}

func parse(t testing.TB, format string, args ...any) map[string]any {
	t.Helper()
	var v map[string]any
	if err := json.Unmarshal(fmt.Appendf(nil, format, args...), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func (f *feed) exchange(writer string, verb Verb, name string, after time.Duration) Exchange {
	f.now = f.now.Add(after)
	return Exchange{
		Time: f.now, Writer: writer, Verb: verb, Code: 200, Namespace: "ns", Name: name,
		Resource: schema.GroupVersionResource{Version: "v1", Resource: f.resource},
	}
}

func (f *feed) object(name string, content map[string]any) map[string]any {
	return mergePatch(parse(f.t, `{"apiVersion":"v1","kind":%q,"metadata":{"name":%q,"uid":"u","resourceVersion":"%d"}}`,
		f.kind, name, 1_000_000+f.version), content)
}

// set writes one value at .data.x.
func (f *feed) set(writer, name string, after time.Duration, value any) Effect {
	f.version++
	x := f.exchange(writer, Update, name, after)
	x.Stored = f.object(name, map[string]any{"data": map[string]any{"x": value}})
	switch {
	case f.watch:
		x.Verb, x.Writer = Seen, ""
		x.Stored = mergePatch(x.Stored, parse(f.t, `{"metadata":{"managedFields":[
			{"manager":"bystander","time":"2027-01-01T00:00:00Z","fieldsV1":{"f:data":{"f:y":{}}}},
			{"manager":%q,"time":"2026-01-01T00:00:00Z","fieldsV1":{"f:data":{"f:x":{}}}}]}}`, writer))
	case f.bodiless:
		x.Stored = nil
	default:
		x.Body = x.Stored
	}
	return f.Observe(x)
}

func (f *feed) begin(mode Mode) { f.Begin(f.now, "episode-"+strconv.Itoa(int(mode)), mode) }

// expect compares the findings, each as "severity cause paths writers".
func (f *feed) expect(want ...string) {
	f.t.Helper()
	var got []string
	for _, finding := range f.Findings() {
		got = append(got, fmt.Sprint(finding.Severity, " ", finding.Cause, " ", finding.Paths, " ", finding.Writers))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("findings (-want +got):\n%s", diff)
	}
}
