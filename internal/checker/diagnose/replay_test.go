package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// recording replays the exchanges of one run, and gives its snapshots. Each line is one of these:
//
//	Kind/name {content}         the operator stores an object; Widget/web is the sample
//	user Kind/name {content}    the observer does
//	delete Kind/name            the operator deletes one, and with "user delete" the observer
//	422 Kind/name message       the server refuses a write, and with 424 the observer does
//	event message               a warning about the sample
//	log text                    a line of the operator's output
type recording struct {
	t        *testing.T
	analyzer *Analyzer
	objects  map[string]content
	uids     *int
}

var apiVersions = map[string]string{
	"Widget": "example.com/v1", "Deployment": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1",
	"HorizontalPodAutoscaler": "autoscaling/v2", "ClusterRole": "rbac.authorization.k8s.io/v1",
}

var widget = Ref{"example.com/v1", "Widget", "ns", "web"}

// recordings returns a function that starts a run. All share one analyzer, as the runs of a check do.
func recordings(t *testing.T) (*Analyzer, func() *recording) {
	a, uids := New(Options{}), 0
	a.Begin(time.Now(), "trial", Input)
	return a, func() *recording { return &recording{t, a, map[string]content{}, &uids} }
}

func (r *recording) play(script string) Snapshot {
	r.t.Helper()
	var s Snapshot
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if text, isLog := strings.CutPrefix(line, "log "); isLog && Notable(text) {
			s.Log = append(s.Log, text)
		}
		if line == "" || strings.HasPrefix(line, "log ") {
			continue
		}
		x := r.exchange(line)
		if action, ok := ActionOf(&x, r.analyzer.Observe(x)); ok {
			s.Actions = append(s.Actions, action)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.objects)) {
		if name == "Widget/web" {
			s.Parents = append(s.Parents, r.objects[name])
		} else {
			s.Children = append(s.Children, r.objects[name])
		}
	}
	return s
}

func (r *recording) exchange(line string) Exchange {
	x := Exchange{Time: time.Now(), Writer: "operator", Verb: Update, Code: 200, Namespace: "ns"}
	line, x.Probe = strings.CutPrefix(line, "user ")
	first, rest, _ := strings.Cut(line, " ")
	if first == "event" {
		x.Verb, x.Resource = Create, schema.GroupVersionResource{Version: "v1", Resource: "events"}
		about := content{"apiVersion": widget.APIVersion, "kind": "Widget", "namespace": "ns", "name": "web"}
		x.Stored = content{"type": "Warning", "message": rest, "involvedObject": about}
		return x
	}
	id := first
	if !strings.Contains(first, "/") {
		id, rest, _ = strings.Cut(rest, " ")
	}
	x.Kind, x.Name, _ = strings.Cut(id, "/")
	apiVersion := apiVersions[x.Kind]
	if apiVersion == "" {
		apiVersion = "v1"
	}
	x.Resource = schema.FromAPIVersionAndKind(apiVersion, "").GroupVersion().WithResource(strings.ToLower(x.Kind) + "s")
	if x.Kind == "ClusterRole" {
		x.Namespace = ""
	}
	code, _ := strconv.Atoi(first)
	switch {
	case first == "delete":
		x.Verb = Delete
		delete(r.objects, id)
	case code != 0:
		x.Code, x.Message, x.Injected = code, rest, code == 424
	default:
		uid := text(r.objects[id], "metadata", "uid")
		if uid == "" {
			*r.uids++
			x.Verb, uid = Create, fmt.Sprint("uid-", *r.uids)
		}
		metadata := content{"name": x.Name, "namespace": x.Namespace, "uid": uid, "creationTimestamp": "2026-03-01T12:00:00Z"}
		x.Stored = mergePatch(content{"apiVersion": apiVersion, "kind": x.Kind, "metadata": metadata}, r.decode(rest))
		x.Body, r.objects[id] = x.Stored, x.Stored
	}
	return x
}

func (r *recording) decode(text string) (object content) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &object)
	}
	if err != nil {
		r.t.Fatalf("%s: %v", text, err)
	}
	return object
}

// expectFindings compares findings, each as "severity cause Kind/name path", separated by semicolons.
func expectFindings(t *testing.T, findings []Finding, want string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		line := fmt.Sprintf("%s %s %s/%s %s", f.Severity, f.Cause, f.Object.Kind, f.Object.Name, strings.Join(f.Paths, ","))
		got = append(got, strings.TrimSpace(line))
	}
	if diff := cmp.Diff(want, strings.Join(got, "; ")); diff != "" {
		t.Errorf("findings (-want +got):\n%s", diff)
	}
}
