package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/net/websocket"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	cbor "k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/settletest"
)

// recording is a proxy before the real API server, and what an analyzer made of each write.
type recording struct {
	*proxy.Proxy
	cfg       *rest.Config
	namespace string
	effects   []string
	exchanges []diagnose.Exchange
}

func record(t *testing.T, contentType string) (*recording, *kubernetes.Clientset) {
	t.Helper()
	return recordOn(t, shared.Cluster(t), contentType)
}

func recordOn(t *testing.T, c *settletest.Cluster, contentType string) (*recording, *kubernetes.Clientset) {
	t.Helper()
	r, analyzer := &recording{namespace: c.Namespace(t)}, diagnose.New(diagnose.Options{})
	var err error
	r.Proxy, err = proxy.Start(c.Config, func(x diagnose.Exchange) {
		r.exchanges = append(r.exchanges, x)
		if e := analyzer.Observe(x); e.Outcome != diagnose.Read {
			line := fmt.Sprint(e.Outcome, " ", e.Object.Kind, " ", e.Object.Name)
			for _, change := range e.Changes {
				line += " " + change.Path
			}
			r.effects = append(r.effects, line)
		}
	})
	must(t, err)
	t.Cleanup(r.Close)
	kubeconfig, err := r.Kubeconfig(r.namespace)
	must(t, err)
	r.cfg, err = clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	must(t, err)
	r.cfg.ContentType, r.cfg.QPS = contentType, -1
	return r, kubernetes.NewForConfigOrDie(r.cfg)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *recording) expect(t *testing.T, want ...string) {
	t.Helper()
	r.Flush()
	if diff := cmp.Diff(want, r.effects); diff != "" {
		t.Errorf("effects (-want +got):\n%s", diff)
	}
}

func TestProxyUnderstandsEveryWrite(t *testing.T) {
	t.Parallel()
	for _, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(contentType, func(t *testing.T) {
			r, clients := record(t, contentType)
			ctx, deployments := t.Context(), clients.AppsV1().Deployments(r.namespace)
			labels := map[string]string{"app": "web"}
			d, err := deployments.Create(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"},
				Spec: appsv1.DeploymentSpec{
					Selector: &metav1.LabelSelector{MatchLabels: labels},
					Template: corev1.PodTemplateSpec{
						ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
							Containers: []corev1.Container{{Name: "c", Image: "a"}},
						},
					},
				}}, metav1.CreateOptions{})
			must(t, err)
			_, err = deployments.Update(ctx, d, metav1.UpdateOptions{})
			must(t, err)
			for _, p := range []struct {
				patchType         types.PatchType
				body, subresource string
			}{
				{types.MergePatchType, `{"spec":{"paused":true}}`, ""},
				{types.JSONPatchType, `[{"op":"replace","path":"/spec/revisionHistoryLimit","value":3}]`, ""},
				{types.StrategicMergePatchType, `{"spec":{"template":{"spec":{"containers":[{"name":"c","image":"b"}]}}}}`, ""},
				{types.ApplyPatchType, "apiVersion: apps/v1\nkind: Deployment\nspec: {minReadySeconds: 5}\n", ""},
				{types.MergePatchType, `{"status":{"replicas":1}}`, "status"},
				{types.MergePatchType, `{"spec":{"replicas":4}}`, "scale"},
			} {
				must(t, clients.AppsV1().RESTClient().Patch(p.patchType).Namespace(r.namespace).Resource("deployments").Name("web").
					Suffix(p.subresource).Param("fieldManager", "test").Body([]byte(p.body)).Do(ctx).Error())
			}
			_, err = metadata.NewForConfigOrDie(r.cfg).Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).
				Namespace(r.namespace).
				Patch(ctx, "web", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
			must(t, err)
			must(t, deployments.Delete(ctx, "web", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
			must(t, deployments.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
			r.expect(t,
				"created Deployment web",
				"unchanged Deployment web",
				"changed Deployment web .spec.paused",
				"changed Deployment web .spec.revisionHistoryLimit",
				"changed Deployment web .spec.template.spec.containers[name=c].image",
				"changed Deployment web .spec.minReadySeconds",
				"changed Deployment web .status.replicas",
				"changed Deployment web .spec.replicas",
				"changed Deployment web .metadata.labels.a",
				"written Deployment ",
				"deleted Deployment web")
		})
	}
}

// startWithCBOR starts a cluster of its own, since an older server would refuse the feature gate for every test.
func startWithCBOR(t *testing.T) *settletest.Cluster {
	t.Helper()
	server, err := kubernetes.NewForConfigOrDie(shared.Cluster(t).Config).ServerVersion()
	must(t, err)
	if version.MustParse(server.GitVersion).LessThan(version.MajorMinor(1, 32)) {
		t.Skip("needs Kubernetes 1.32 or later, which serves CBOR")
	}
	return settletest.Start(t, settletest.Options{APIServerFlags: []string{"--feature-gates=CBORServingAndStorage=true"}})
}

func TestProxyUnderstandsCBORAndGzip(t *testing.T) {
	t.Parallel()
	r, clients := recordOn(t, startWithCBOR(t), runtime.ContentTypeJSON)
	// The server compresses a response from 128 KiB on.
	for _, value := range []string{"a", "b", strings.Repeat("large ", 40_000)} {
		body, err := cbor.Marshal(map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "c"},
			"data": map[string]any{"key": value},
		})
		must(t, err)
		answer, err := clients.CoreV1().RESTClient().Patch(types.ApplyCBORPatchType).Namespace(r.namespace).
			Resource("configmaps").Name("c").
			Param("fieldManager", "test").SetHeader("Accept", runtime.ContentTypeCBOR).Body(body).DoRaw(t.Context())
		if err != nil || answer[0] == '{' {
			t.Fatalf("the server answered %.300q, %v", answer, err)
		}
	}
	r.expect(t, "created ConfigMap c", "changed ConfigMap c .data.key", "changed ConfigMap c .data.key")
}

func TestProxyStreamsListsAndHoldsWatches(t *testing.T) {
	t.Parallel()
	r, clients := record(t, runtime.ContentTypeProtobuf)
	ctx, configs := t.Context(), clients.CoreV1().ConfigMaps(r.namespace)
	create := func(name string) {
		_, err := configs.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		must(t, err)
	}
	create("old")
	w, err := configs.Watch(ctx, metav1.ListOptions{
		SendInitialEvents: new(true), AllowWatchBookmarks: true,
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	if err != nil && strings.Contains(err.Error(), "WatchList feature gate") {
		t.Skip("needs Kubernetes 1.34 or later, which streams lists by default")
	}
	must(t, err)
	defer w.Stop()
	got := []watch.EventType{(<-w.ResultChan()).Type, (<-w.ResultChan()).Type}
	if !slices.Equal(got, []watch.EventType{watch.Added, watch.Bookmark}) {
		t.Fatalf("the streaming list gave %v", got)
	}

	r.holdEventOf(t, func() { create("new") })
	select {
	case e := <-w.ResultChan():
		t.Fatalf("a held watch delivered %v", e.Type)
	default:
	}
	r.Inject(proxy.Faults{})
	for e := range w.ResultChan() {
		if e.Type == watch.Added {
			return
		}
	}
	t.Error("the held event was lost")
}

// holdEventOf holds all watches, and returns once the event of a change is waiting.
func (r *recording) holdEventOf(t *testing.T, change func()) {
	t.Helper()
	r.Inject(proxy.Faults{Hold: func(proxy.Request) time.Duration { return time.Hour }})
	change()
	settletest.Eventually(t, func() error {
		if len(r.Pending()) == 0 {
			return fmt.Errorf("no event is being held")
		}
		return nil
	})
}

// The Java client watches in this way.
func TestProxyRecordsAndHoldsAWatchOverWebSocket(t *testing.T) {
	t.Parallel()
	r, clients := record(t, runtime.ContentTypeJSON)
	address := strings.Replace(r.cfg.Host, "https", "wss", 1) + "/api/v1/namespaces/" + r.namespace
	cfg, err := websocket.NewConfig(address+"/configmaps?watch=true&resourceVersion=0", r.cfg.Host)
	must(t, err)
	cfg.Header.Set("Authorization", "Bearer "+r.cfg.BearerToken)
	cfg.TlsConfig, err = rest.TLSConfigFor(r.cfg)
	must(t, err)
	socket, err := cfg.DialContext(t.Context())
	must(t, err)
	defer socket.Close()
	r.Flush()
	if len(r.exchanges) != 1 || r.exchanges[0].Verb != diagnose.Watch || r.exchanges[0].Failed() {
		t.Fatalf("recorded %+v", r.exchanges)
	}

	events := make(chan string, 1)
	go func() {
		defer close(events)
		for event := ""; websocket.Message.Receive(socket, &event) == nil; {
			events <- event
		}
	}()
	r.holdEventOf(t, func() {
		config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "new"}}
		_, err := clients.CoreV1().ConfigMaps(r.namespace).Create(t.Context(), config, metav1.CreateOptions{})
		must(t, err)
	})
	if len(events) > 0 {
		t.Fatalf("a held watch delivered %s", <-events)
	}
	r.Inject(proxy.Faults{})
	if event := <-events; !strings.Contains(event, `"name":"new"`) {
		t.Errorf("the held event came as %q", event)
	}

	// A frame of the client's reaches the server too, which then ends the watch.
	must(t, socket.WriteClose(1000))
	if event, open := <-events; open {
		t.Errorf("a closed watch delivered %s", event)
	}
}

func TestTheEncodingNeverMatters(t *testing.T) {
	t.Parallel()
	c := startWithCBOR(t)
	for collection, manifest := range map[string]string{
		"/apis/apps/v1/namespaces/NS/statefulsets": `{apiVersion: apps/v1, kind: StatefulSet, spec: {
			selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, resources: {limits: {cpu: 1}}}]}},
			volumeClaimTemplates: [{metadata: {name: data},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`,
		"/api/v1/namespaces/NS/secrets": `{apiVersion: v1, kind: Secret, data: {binary: /wD+, empty: ""}}`,
		"/api/v1/namespaces/NS/services": `{apiVersion: v1, kind: Service,
			spec: {clusterIP: None, ports: [{name: a, port: 1, targetPort: web}, {name: b, port: 2}]}}`,
		"/apis/rbac.authorization.k8s.io/v1/namespaces/NS/roles": `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role}`,
		"/apis/apps/v1/namespaces/NS/controllerrevisions": `{apiVersion: apps/v1, kind: ControllerRevision,
			revision: 1, data: {fraction: 1.5, whole: 2}}`,
	} {
		r, clients := recordOn(t, c, runtime.ContentTypeJSON)
		path := strings.Replace(collection, "NS", r.namespace, 1) + "/x"
		inYAML := []byte("{metadata: {name: x}, " + strings.ReplaceAll(manifest[1:], "\t", " "))
		inJSON, err := yaml.YAMLToJSON(inYAML)
		must(t, err)
		var object map[string]any
		must(t, json.Unmarshal(inJSON, &object))
		inCBOR, err := cbor.Marshal(object)
		must(t, err)
		for _, e := range []struct {
			patchType types.PatchType
			body      []byte
			accept    string
		}{
			{types.ApplyYAMLPatchType, inJSON, runtime.ContentTypeJSON},
			{types.ApplyYAMLPatchType, inJSON, runtime.ContentTypeProtobuf},
			{types.ApplyYAMLPatchType, inYAML, runtime.ContentTypeYAML},
			{types.ApplyCBORPatchType, inCBOR, runtime.ContentTypeCBOR},
		} {
			_, err := clients.RESTClient().Patch(e.patchType).AbsPath(path).
				Param("fieldManager", "test").SetHeader("Accept", e.accept).Body(e.body).DoRaw(t.Context())
			must(t, err)
			r.Flush()
			first, last := r.exchanges[0], r.exchanges[len(r.exchanges)-1]
			// An apply may move the time in managedFields, and with it the version.
			bookkeeping := cmpopts.IgnoreMapEntries(func(k string, _ any) bool { return k == "time" || k == "resourceVersion" })
			diff := cmp.Diff(first.Body, last.Body) + cmp.Diff(first.Stored, last.Stored, bookkeeping)
			if diff != "" || last.Body == nil || last.Stored == nil {
				t.Errorf("%s in %s (-JSON +got):\n%s", object["kind"], e.accept, diff)
			}
		}
		// An update in protobuf sends back what it has read, and so must ask for just what is stored.
		stored, err := clients.RESTClient().Get().AbsPath(path).
			SetHeader("Accept", runtime.ContentTypeProtobuf).DoRaw(t.Context())
		must(t, err)
		_, err = clients.RESTClient().Put().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeProtobuf).
			SetHeader("Accept", runtime.ContentTypeJSON).Body(stored).DoRaw(t.Context())
		must(t, err)
		same := fmt.Sprintf("unchanged %s x", object["kind"])
		r.expect(t, fmt.Sprintf("created %s x", object["kind"]), same, same, same, same)
		update := r.exchanges[len(r.exchanges)-1]
		if diff := cmp.Diff(any(update.Stored), update.Body); diff != "" {
			t.Errorf("%s (-stored +asked for in protobuf):\n%s", object["kind"], diff)
		}
	}
}
