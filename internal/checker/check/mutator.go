package check

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/apitap"
)

const platformName = "settle-check-platform"

// platformAdditions returns what admission adds to a kind of workload. The sidecar meets the strictest
// Pod Security Standard, the requests are below any limit and the limit is above any request, so that a valid
// workload stays valid.
func platformAdditions(resource schema.GroupResource) []addition {
	at := func(path ...string) []string { return slices.Concat(podSpecPaths[resource.String()], path) }
	request := func(name, value string) addition {
		return addition{path: at("containers", everyItem, "resources", "requests", name), value: value}
	}
	return []addition{
		{path: at("containers"), item: object{
			"name": platformName, "image": "sidecar.invalid/proxy:1",
			"securityContext": object{
				"allowPrivilegeEscalation": false, "runAsNonRoot": true,
				"capabilities": object{"drop": []any{"ALL"}}, "seccompProfile": object{"type": "RuntimeDefault"},
			},
		}},
		request("cpu", "3m"), request("memory", "3Mi"), request("ephemeral-storage", "3Mi"),
		{path: at("containers", everyItem, "resources", "limits", "ephemeral-storage"), value: "3Ti"},
		{path: at("tolerations"), item: object{"key": diagnose.Marker + "platform", "operator": "Exists"}},
	}
}

// mutator is a mutating webhook that adds to workloads as a platform does.
type mutator struct {
	// covers reports whether a workload is this run's to change.
	covers func(key) bool

	mu sync.Mutex
	// called is set once the API server uses the webhook, and changed once that has added anything.
	called, changed bool
	// lacked holds the paths that the latest request for each kind lacked, if it lacked any.
	lacked map[schema.GroupResource][]string
}

func (m *mutator) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *mutator) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	const maxReview = 8 << 20 // two objects of the largest size
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxReview)).Decode(&review)
	if err != nil || review.Request == nil {
		http.Error(w, "this is no AdmissionReview", http.StatusBadRequest)
		return
	}
	patch, err := m.mutate(review.Request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if patch != nil {
		review.Response.Patch, review.Response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // the API server may have given up
}

// mutate returns a JSON patch, or nil.
func (m *mutator) mutate(req *admissionv1.AdmissionRequest) ([]byte, error) {
	m.locked(func() { m.called = true })
	k := key{schema.GroupResource{Group: req.Resource.Group, Resource: req.Resource.Resource}, req.Namespace, req.Name}
	if !k.isWorkload() || !m.covers(k) {
		return nil, nil
	}
	additions := platformAdditions(k.resource)
	var obj, old unstructured.Unstructured
	if k.hasFixedPods() && req.Operation == admissionv1.Update {
		// The server would refuse a sidecar that was not there from the start.
		if err := old.UnmarshalJSON(req.OldObject.Raw); err != nil || additions[0].missingFrom(old.Object) {
			return nil, err
		}
	}
	if err := obj.UnmarshalJSON(req.Object.Raw); err != nil {
		return nil, err
	}
	var lacked []string
	for _, a := range where(additions, func(a addition) bool { return a.missingFrom(obj.Object) }) {
		lacked = append(lacked, a.String())
	}
	if len(lacked) == 0 {
		return nil, nil
	}
	for _, a := range additions {
		a.addTo(obj.Object)
	}
	m.locked(func() { m.changed, m.lacked[k.resource] = true, lacked })
	return json.Marshal([]object{{"op": "replace", "path": "/spec", "value": obj.Object["spec"]}})
}

// isOwnWorkload reports whether a workload is a child, or is being written by the operator and so may become one.
func (r *run) isOwnWorkload(k key) bool {
	if slices.ContainsFunc(r.samples, func(s *sample) bool { return s.key == k }) {
		return false
	}
	child := false
	r.rec.locked(func() { child = r.rec.children[k] != nil })
	return child || slices.ContainsFunc(r.proxy.Pending(), func(p proxy.Request) bool {
		sent := requestOf(p)
		return !sent.verb.Reads() && sent.resource == k.resource && sent.namespace == k.namespace &&
			(sent.name == "" || sent.name == k.name)
	})
}

// startMutator serves the webhook on loopback, and returns once the API server calls it for these namespaces.
// stop may be called more than once.
func (r *run) startMutator(ctx context.Context, namespaces []string) (_ *mutator, stop func(), err error) {
	api, err := kubernetes.NewForConfig(r.local.Config())
	if err != nil {
		return nil, nil, err
	}
	cert, err := apitap.NewCertificate()
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(cert.Cert, cert.Key)
	if err != nil {
		return nil, nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}})
	if err != nil {
		return nil, nil, fmt.Errorf("serving admission: %w", err)
	}
	m := &mutator{covers: r.isOwnWorkload, lacked: map[schema.GroupResource][]string{}}
	server := &http.Server{Handler: m, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }() // it ends with Close

	configs := api.AdmissionregistrationV1().MutatingWebhookConfigurations()
	config, err := configs.Create(ctx, mutatorConfig(listener.Addr(), cert.CA, namespaces), metav1.CreateOptions{})
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("installing admission: %w", err), server.Close())
	}
	stop = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		if err := configs.Delete(ctx, config.Name, metav1.DeleteOptions{}); err != nil {
			r.note("The MutatingWebhookConfiguration %s could not be removed. It has no effect any more: %v",
				config.Name, err)
		}
		_ = server.Close() // from here on the API server's calls fail, and it ignores that
	})
	// The API server learns of a configuration through a watch, so only a call shows that it has.
	trial := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: platformName}}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	called, err := r.until(ctx, r.ConnectTimeout, func() (called bool) {
		// The Pod is invalid, which is found out only after admission.
		_, _ = api.CoreV1().Pods(namespaces[0]).Create(ctx, trial, dryRun)
		m.locked(func() { called = m.called })
		return called
	})
	if err == nil && !called {
		err = inapplicable("the API server did not call the checker's admission webhook")
	}
	if err != nil {
		stop()
		return nil, nil, err
	}
	return m, stop, nil
}

func mutatorConfig(address net.Addr, ca []byte, namespaces []string) *registrationv1.MutatingWebhookConfiguration {
	var rules []registrationv1.RuleWithOperations
	for name := range podSpecPaths {
		resource := schema.ParseGroupResource(name)
		rules = append(rules, registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule: registrationv1.Rule{
				APIGroups: []string{resource.Group}, APIVersions: []string{"v1"},
				Resources: []string{resource.Resource},
			},
		})
	}
	return &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: platformName + "-"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:         "platform.check.settle.dev",
			ClientConfig: registrationv1.WebhookClientConfig{URL: new("https://" + address.String()), CABundle: ca},
			Rules:        rules,
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
			}},
			// A check that is killed must not leave a cluster that refuses workloads.
			FailurePolicy:           new(registrationv1.Ignore),
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}
