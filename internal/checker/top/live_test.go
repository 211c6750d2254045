package top_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top/live"
	"github.com/settle/settle/settletest"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOnlyWhatKeepsChangingIsFetched(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	var mu sync.Mutex
	var contents []string
	cfg := rest.CopyConfig(c.Config)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			mu.Lock()
			query := r.URL.Query()
			switch {
			case r.Method != http.MethodGet:
				t.Errorf("%s %s is no read", r.Method, r.URL)
			case !strings.Contains(r.URL.Path, "/namespaces/"):
			case !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata"):
				contents = append(contents, query.Get("fieldSelector"))
			case query.Get("limit") != "1" && query.Get("resourceVersion") == "":
				t.Errorf("%s would return every object", r.URL)
			}
			mu.Unlock()
			return next.RoundTrip(r)
		})
	})
	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	put(t, c, meta("quiet"), 0)
	put(t, c, meta("busy"), 0)
	w := watch(t, cfg, live.Options{Namespace: namespace})
	lock := meta("lock")
	for i := 1; i <= 6; i++ {
		lock.Annotations = map[string]string{diagnose.LeaderAnnotation: fmt.Sprint(i)}
		put(t, c, lock, 0)
		put(t, c, meta("edited"), min(i, 3))
		put(t, c, meta("busy"), i)
	}
	expectWrites(t, w, "busy", 6)
	expectWrites(t, w, "edited", 3)

	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(contents, []string{"metadata.name=busy"}) {
		t.Errorf("contents were fetched for %q", contents)
	}
	snap := w.Snapshot()
	if len(snap.Rows) != 2 {
		t.Errorf("got rows %+v", snap.Rows)
	}
	latest := w.Diffs(snap.Rows[0].Key)[0]
	if c := latest.Changes; latest.Writer != "tester" || len(c) != 1 || c[0].Path != ".data.value" || c[0].Before != "5" ||
		c[0].After != "6" {
		t.Errorf("the latest diff is %+v", latest)
	}
	settletest.Eventually(t, func() error {
		return lacks(text(w.Report("")), "6 to configmaps that elect a leader", live.Limitation)
	})
}

func TestFewObjectsOfAKindAreFollowed(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	w := watch(t, c.Config, live.Options{Namespace: namespace}, "cm")
	for i := range 20 * 4 {
		put(t, c, metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("busy-", i/4)}, i)
	}
	expectWrites(t, w, "busy-19", 4)
	// On a slow machine a newcomer may take an idle follower's place, so how many wait is not fixed.
	settletest.Eventually(t, func() error {
		if s := w.Status(); s.Followed != 16 {
			return fmt.Errorf("%d objects are followed, want 16", s.Followed)
		}
		return nil
	})
}

func TestScopeFollowsKubectl(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace, other := c.Namespace(t), c.Namespace(t)
	objects := []metav1.ObjectMeta{
		{Namespace: other, Name: "elsewhere", Labels: map[string]string{"app": namespace}},
		{Namespace: namespace, Name: "plain"},
		{Namespace: namespace, Name: "web.conf", Labels: map[string]string{"app": namespace}},
	}
	put(t, c, objects[2], 0)
	cases := []struct {
		opts live.Options
		args []string
		want string
	}{
		{live.Options{Namespace: namespace}, []string{"cm,deploy"}, "plain web.conf"},
		{live.Options{Namespace: namespace}, []string{"all", "ConfigMap/web.conf"}, "web.conf"},
		{live.Options{Namespace: namespace}, []string{"configmap", "web.conf"}, "web.conf"},
		{live.Options{Selector: "app=" + namespace}, []string{"configmaps.v1.", "widgets.faulty.settle.dev"},
			"elsewhere web.conf"},
	}
	var watchers []*live.Watcher
	for _, tc := range cases {
		watchers = append(watchers, watch(t, c.Config, tc.opts, tc.args...))
	}
	for _, meta := range objects {
		put(t, c, meta, 1)
	}
	for i, tc := range cases {
		expectWrites(t, watchers[i], "web.conf", 1) // the last change, so all others have arrived
		var seen []string
		for _, row := range watchers[i].Snapshot().Rows {
			seen = append(seen, row.Object.Name)
		}
		slices.Sort(seen)
		if strings.Join(seen, " ") != tc.want {
			t.Errorf("%+v %q saw %q, want %s", tc.opts, tc.args, seen, tc.want)
		}
	}
}

func TestRefusedKindsAreListed(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	c.ApplyYAML(t, strings.ReplaceAll(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: NS}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: User, name: reader}]
`, "NS", namespace))
	reader := c.AsUser(t, "reader")
	settletest.Eventually(t, func() error {
		_, stdout, stderr := settleTop(t, "--kubeconfig", reader.Kubeconfig, "--for=1ms", "-n", namespace, "cm,secrets")
		return lacks(stdout+stderr, "Watched 1 kind", "Refused by the cluster: secrets.")
	})

	w := watch(t, reader.Config, live.Options{Fallback: namespace})
	put(t, c, metav1.ObjectMeta{Namespace: namespace, Name: "mine"}, 0)
	expectWrites(t, w, "mine", 1)
	must(t, lacks(text(w.Report("")), "Allowed only in namespace "+namespace+": configmaps.", "deployments.apps, ",
		"nodes, "))

	code, stdout, stderr := settleTop(t, "--kubeconfig", c.Kubeconfig, "--as=nobody", "--for=1ms", "secrets")
	if code != 2 || stdout != "" || lacks(stderr, "nothing can be watched", `"nobody" cannot list`) != nil {
		t.Errorf("with no rights: exit %d, %q, %q", code, stdout, stderr)
	}
}

func TestANewCRDIsNoticed(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	w := watch(t, c.Config, live.Options{Namespace: namespace})
	before := w.Status().Watching
	c.ApplyYAML(t, strings.ReplaceAll(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.NS.example.com}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, "NS", namespace))
	settletest.Eventually(t, func() error {
		if w.Status().Watching == before {
			return fmt.Errorf("still %d kinds", before)
		}
		return nil
	})
	c.ApplyYAML(t, fmt.Sprintf("{apiVersion: %s.example.com/v1, kind: Gadget, metadata: {name: new, namespace: %[1]s}}",
		namespace))
	expectWrites(t, w, "new", 1)
}

func TestAnExpiredWatchStartsAfresh(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	create := func(name string) {
		c.ApplyYAML(t, strings.Replace(faulty.Sample, "  name: web\n", "  name: "+name+"\n  namespace: "+namespace+"\n", 1))
	}
	create("old")
	// The server itself says that the first watch is from too long ago: its history of a custom kind starts with the CRD.
	var once sync.Once
	cfg := rest.CopyConfig(c.Config)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if query := r.URL.Query(); query.Has("watch") && strings.HasSuffix(r.URL.Path, "/widgets") {
				once.Do(func() {
					query.Set("resourceVersion", "1")
					r = r.Clone(r.Context())
					r.URL.RawQuery = query.Encode()
				})
			}
			return next.RoundTrip(r)
		})
	})
	w := watch(t, cfg, live.Options{Namespace: namespace}, "widgets")
	settletest.Eventually(t, func() error {
		return lacks(text(w.Report("")), "A watch expired and started afresh 1 time.")
	})
	create("new")
	expectWrites(t, w, "new", 1)
	expectWrites(t, w, "old", 0)
}

func TestARestartOfTheAPIServerIsSurvived(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, settletest.Options{CRDs: []string{"../faulty/crd.yaml"}})
	w := watch(t, c.Config, live.Options{}, "cm,widgets")
	for i := range 5 {
		put(t, c, metav1.ObjectMeta{Namespace: "default", Name: "before"}, i)
	}
	expectWrites(t, w, "before", 5)

	c.StopAPIServer()
	settletest.Eventually(t, func() error {
		if r := w.Report(""); r.Verdict != report.Inconclusive {
			return fmt.Errorf("without a server the verdict is %s", r.Verdict)
		}
		return nil
	})
	c.RestartAPIServer(t)
	operate(t, c, "default", "clock", false)
	settletest.Eventually(t, func() error {
		if s := w.Status(); s.Watching != 2 {
			return fmt.Errorf("the watches are %+v", s)
		}
		return lacks(text(w.Report("")), "error clock", "Widget default/web")
	})
	expectWrites(t, w, "before", 5)
}
