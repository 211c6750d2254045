package settletest_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/settletest"
)

func expectRequests(t *testing.T, requests settletest.Requests, ns string, want ...string) {
	t.Helper()
	var got []string
	for _, r := range requests {
		got = append(got, strings.ReplaceAll(r.String(), ns, "NS"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
}

func TestEveryAttemptToWriteIsCounted(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	ns, ctx := c.Namespace(t), t.Context()
	r, cl := recordedClient(t, c)

	cm, stale := configMap(ns, "web"), configMap(ns, "web")
	stale.ResourceVersion = "1"
	widget := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "test.settle.dev/v1", "kind": "Widget", "metadata": map[string]any{"namespace": ns, "name": "w"},
	}}
	ok(t, errors.Join(
		cl.Create(ctx, cm),
		cl.Update(ctx, cm),
		cl.Apply(ctx, corev1ac.ConfigMap("web", ns), client.FieldOwner("test")),
		cl.Create(ctx, widget),
		cl.Status().Update(ctx, widget),
		cl.Status().Update(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns}}),

		cl.Get(ctx, client.ObjectKeyFromObject(cm), cm),
		cl.List(ctx, &corev1.ConfigMapList{}, client.InNamespace(ns)),
		cl.Update(ctx, cm, client.DryRunAll),
		cl.Delete(ctx, cm, client.DryRunAll),
		cl.Create(ctx, &coordinationv1.Lease{ObjectMeta: configMap(ns, "leader").ObjectMeta}),
		cl.Create(ctx, &corev1.Event{
			ObjectMeta: configMap(ns, "news").ObjectMeta, InvolvedObject: corev1.ObjectReference{Namespace: ns},
		}),
		cl.Create(ctx, &authorizationv1.SelfSubjectRulesReview{
			Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: ns},
		}),
	))
	if err := cl.Update(ctx, stale); !apierrors.IsConflict(err) {
		t.Fatalf("got %v, want a conflict", err)
	}
	ok(t, errors.Join(cl.Delete(ctx, cm), cl.DeleteAllOf(ctx, cm, client.InNamespace(ns))))

	expectRequests(t, r.Writes(), ns,
		"create configmaps NS/web: 201", "update configmaps NS/web: 200", "apply configmaps NS/web: 200",
		"create widgets NS/w: 201", "update widgets/status NS/w: 200", "update namespaces/status NS: 200",
		"update configmaps NS/web: 409", "delete configmaps NS/web: 200", "deletecollection configmaps NS: 200")
	expectRequests(t, r.Reads().To("configmaps"), ns, "get configmaps NS/web: 200", "list configmaps NS: 200")
	expectRequests(t, r.Requests().To("events"), ns, "create events NS/news: 201")
	expectRequests(t, r.Requests().To("leases"), ns, "create leases NS/leader: 201")
	r.Reset()
	expectRequests(t, r.Requests(), ns)
}

func TestASecretsBodyIsNotPrinted(t *testing.T) {
	text := settletest.Requests{
		{Verb: "apply", Resource: "secrets", Body: []byte(`{"stringData":{"a":"hunter2"}}`)},
	}.String()
	if strings.Contains(text, "hunter2") || !strings.Contains(text, "apply secrets") {
		t.Error(text)
	}
}

func TestAFailedRequestIsCountedButNeverArrives(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	ns := c.Namespace(t)
	r, cl := recordedClient(t, c)
	for code, is := range map[int]func(error) bool{
		http.StatusConflict: apierrors.IsAlreadyExists, http.StatusForbidden: apierrors.IsForbidden,
		http.StatusInternalServerError: apierrors.IsInternalError,
	} {
		stop := r.Fail(settletest.Request.IsWrite, code)
		if err := cl.Create(t.Context(), configMap(ns, "web")); !is(err) {
			t.Errorf("with %d got %v", code, err)
		}
		stop()
	}
	ok(t, cl.Create(t.Context(), configMap(ns, "web")))
	if writes := r.Writes(); len(writes) != 4 {
		t.Errorf("want 4 writes, got:%s", writes)
	}
}

func watchConfigMaps(t *testing.T, cl client.WithWatch, ns string) <-chan watch.Event {
	t.Helper()
	w, err := cl.Watch(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(ns), &client.ListOptions{
		Raw: &metav1.ListOptions{ResourceVersion: "0"},
	})
	ok(t, err)
	t.Cleanup(w.Stop)
	return w.ResultChan()
}

func TestACutLosesTheResponseAndEverythingAfter(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	ns, ctx := c.Namespace(t), t.Context()
	r, cl := recordedClient(t, c)
	events := watchConfigMaps(t, cl, ns)

	cut := r.CutAfter(2)
	ok(t, cl.Create(ctx, configMap(ns, "a")))
	if cl.Create(ctx, configMap(ns, "b")) == nil || cl.Create(ctx, configMap(ns, "c")) == nil ||
		cl.List(ctx, &corev1.ConfigMapList{}) == nil {
		t.Error("a request succeeded after the cut")
	}
	<-cut
	for event := range events { // the cut ends the watch
		if cm, isConfigMap := event.Object.(*corev1.ConfigMap); isConfigMap && cm.Name == "c" {
			t.Error("c was created")
		}
	}

	r.Heal()
	var list corev1.ConfigMapList
	ok(t, cl.List(ctx, &list, client.InNamespace(ns)))
	if len(list.Items) != 2 {
		t.Errorf("the server has %d ConfigMaps, want a and b", len(list.Items))
	}
}

func TestWatchFaultsDelayEventsAndLoseNone(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	ns := c.Namespace(t)
	r, cl := recordedClient(t, c)
	faulty, direct := watchConfigMaps(t, cl, ns), watchConfigMaps(t, c.Client, ns)
	create := func(name string) {
		ok(t, c.Client.Create(t.Context(), configMap(ns, name)))
		<-direct
	}
	expect := func(name string) {
		t.Helper()
		if got := (<-faulty).Object.(*corev1.ConfigMap).Name; got != name {
			t.Errorf("got an event for %s, want %s", got, name)
		}
	}

	r.HoldWatches("secrets")
	create("a")
	expect("a")

	const lag = 300 * time.Millisecond
	r.LagWatches(lag)
	start := time.Now()
	create("b")
	expect("b")
	if time.Since(start) < lag {
		t.Errorf("the event took only %v", time.Since(start))
	}
	r.Heal()

	release := r.HoldWatches("configmaps")
	create("c")
	create("d")
	select {
	case <-faulty:
		t.Fatal("an event passed the hold")
	case <-time.After(lag):
	}
	release()
	expect("c")
	expect("d")
}
