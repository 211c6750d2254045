package proxy_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
)

// The encodings are tested against a real API server, in package check. These cases need a server that misbehaves or
// tells what it got.
type bed struct {
	*proxy.Proxy
	cfg  *rest.Config
	seen []diagnose.Exchange
}

func start(t *testing.T, upstream http.HandlerFunc) *bed {
	t.Helper()
	server := httptest.NewServer(upstream)
	t.Cleanup(server.Close)
	b := &bed{}
	var err error
	if b.Proxy, err = proxy.Start(&rest.Config{Host: server.URL, BearerToken: "upstream"}, func(x diagnose.Exchange) {
		b.seen = append(b.seen, x)
	}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	kubeconfig, err := b.Kubeconfig("default")
	if err != nil {
		t.Fatal(err)
	}
	if b.cfg, err = clientcmd.RESTConfigFromKubeConfig(kubeconfig); err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *bed) send(t *testing.T, cfg *rest.Config, method, path, body string) int {
	t.Helper()
	client, err := rest.HTTPClientFor(cfg)
	if err != nil {
		t.Fatal(err)
	}
	req, err := http.NewRequestWithContext(t.Context(), method, cfg.Host+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	b.Flush()
	return resp.StatusCode
}

func TestOnlyTheRunsTokenGetsThrough(t *testing.T) {
	got := make(chan string, 3)
	b := start(t, func(_ http.ResponseWriter, r *http.Request) { got <- r.Header.Get("Authorization") })
	if !strings.HasPrefix(b.cfg.Host, "https://127.0.0.1:") {
		t.Errorf("the proxy is at %s", b.cfg.Host)
	}
	for _, token := range []string{"", "upstream"} {
		cfg := rest.CopyConfig(b.cfg)
		cfg.BearerToken = token
		code := b.send(t, cfg, "GET", "/api/v1/secrets", "")
		if code != http.StatusUnauthorized || len(got) > 0 || b.Connected() {
			t.Errorf("the token %q got status %d, and %d requests through", token, code, len(got))
		}
	}
	b.send(t, b.cfg, "GET", "/api/v1/secrets", "")
	if <-got != "Bearer upstream" || !b.Connected() {
		t.Error("the operator's token was not exchanged for the proxy's own")
	}
}

func TestRequestsAreParsed(t *testing.T) {
	b := start(t, func(http.ResponseWriter, *http.Request) {})
	for request, want := range map[string]string{
		"GET /api/v1/namespaces":                               "list namespaces / ",
		"GET /api/v1/namespaces/a":                             "get namespaces /a ",
		"PUT /api/v1/namespaces/a/finalize":                    "update namespaces /a finalize",
		"GET /api/v1/namespaces/a/pods?watch=True":             "watch pods a/ ",
		"GET /api/v1/namespaces/a/pods?watch=false":            "list pods a/ ",
		"GET /api/v1/pods?fieldSelector=metadata.name%3Db":     "list pods / ",
		"GET /api/v1/watch/namespaces/a/pods":                  "watch pods a/ ",
		"PATCH /apis/apps/v1/namespaces/a/deployments/b/scale": "patch deployments.apps a/b scale",
		"DELETE /apis/x.example/v1/things":                     "deletecollection things.x.example / ",
		"GET /apis/apps/v1":                                    "",
	} {
		b.seen = nil
		method, path, _ := strings.Cut(request, " ")
		b.send(t, b.cfg, method, path, "")
		got := ""
		for _, x := range b.seen {
			got += fmt.Sprintf("%s %s %s/%s %s", x.Verb, x.Resource.GroupResource(), x.Namespace, x.Name, x.Subresource)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func TestResponsesAreDecodedOrStillCounted(t *testing.T) {
	want := map[string]any{"kind": "Pod"}
	b := start(t, func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		zip := gzip.NewWriter(&body)
		_ = json.NewEncoder(zip).Encode(want)
		_ = zip.Close()
		if strings.HasSuffix(r.URL.Path, "cut") {
			body.Truncate(12)
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = body.WriteTo(w)
	})
	b.send(t, b.cfg, "PUT", "/api/v1/pods/whole", "{}")
	b.send(t, b.cfg, "PUT", "/api/v1/pods/cut", "not JSON")
	if len(b.seen) != 2 || !cmp.Equal(b.seen[0].Stored, want) || b.seen[1].Stored != nil || b.seen[1].Body != nil {
		t.Errorf("recorded %+v", b.seen)
	}
}

func TestFailuresSpareProbesLeasesAndDiscovery(t *testing.T) {
	b := start(t, func(http.ResponseWriter, *http.Request) {})
	b.Inject(proxy.Faults{Fail: func(proxy.Request) string { return "no" }})
	got := []int{
		b.send(t, b.cfg, "GET", "/api/v1/pods", ""),
		b.send(t, b.ProbeConfig(), "GET", "/api/v1/pods", ""),
		b.send(t, b.cfg, "PUT", "/apis/coordination.k8s.io/v1/namespaces/a/leases/b", "{}"),
		b.send(t, b.cfg, "GET", "/apis", ""),
	}
	if !cmp.Equal(got, []int{500, 200, 200, 200}) || !b.seen[0].Injected || !b.seen[1].Probe {
		t.Errorf("statuses %v, exchanges %+v", got, b.seen)
	}
}

func TestARefusalIsRecordedWithItsMessage(t *testing.T) {
	b := start(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"kind":"Status","message":"no such pod"}`, http.StatusNotFound)
	})
	b.send(t, b.cfg, "GET", "/api/v1/pods/a", "")
	if len(b.seen) != 1 || b.seen[0].Message != "no such pod" || b.seen[0].Stored != nil {
		t.Errorf("recorded %+v", b.seen)
	}
}

func TestAnOversizedRequestIsRefused(t *testing.T) {
	b := start(t, func(http.ResponseWriter, *http.Request) { t.Error("the request was forwarded") })
	code := b.send(t, b.cfg, "PUT", "/api/v1/pods/a", strings.Repeat("x", 8<<20+1))
	if code != http.StatusRequestEntityTooLarge {
		t.Errorf("got status %d", code)
	}
}

// The server tells its watchers of a deletion before it answers the request.
func TestACreationIsRecordedAfterTheDeletionThatItAnswers(t *testing.T) {
	deleted := make(chan struct{})
	b := start(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			close(deleted)
			time.Sleep(200 * time.Millisecond)
		}
	})
	var deleting sync.WaitGroup
	deleting.Go(func() { b.send(t, b.ProbeConfig(), "DELETE", "/api/v1/namespaces/a/pods/b", "") })
	<-deleted
	b.send(t, b.cfg, "POST", "/api/v1/namespaces/a/pods", `{"metadata": {"name": "b"}}`)
	deleting.Wait()
	if len(b.seen) != 2 || b.seen[0].Verb != diagnose.Delete {
		t.Errorf("recorded %+v", b.seen)
	}
}
