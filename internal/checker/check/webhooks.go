package check

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/kube/apitap"
	"github.com/settle/settle/internal/kube/manifest"
)

// webhooks leads the API server to a webhook server on loopback.
type webhooks struct {
	dir  string
	port int
	ca   string
}

// newWebhooks writes a certificate where controller-runtime looks for one, given that tmp is the operator's TMPDIR.
func newWebhooks(tmp string, port int) (*webhooks, error) {
	cert, err := apitap.NewCertificate()
	if err != nil {
		return nil, err
	}
	w := &webhooks{filepath.Join(tmp, "k8s-webhook-server", "serving-certs"), port,
		base64.StdEncoding.EncodeToString(cert.CA)}
	return w, errors.Join(
		os.MkdirAll(w.dir, 0o700),
		os.WriteFile(filepath.Join(w.dir, "tls.crt"), cert.Cert, 0o600),
		os.WriteFile(filepath.Join(w.dir, "ca.crt"), cert.CA, 0o600),
		os.WriteFile(filepath.Join(w.dir, "tls.key"), cert.Key, 0o600),
	)
}

// localize replaces a Service in the clientConfig of hook by the local address. A URL is left alone.
func (w *webhooks) localize(hook object) {
	if service, ok, _ := unstructured.NestedMap(hook, "clientConfig", "service"); ok {
		path, _ := service["path"].(string)
		hook["clientConfig"] = object{"url": fmt.Sprintf("https://127.0.0.1:%d%s", w.port, path), "caBundle": w.ca}
	}
}

// adaptConversion points a CRD's conversion at the local server if there is one, and reports if it had to
// drop it instead.
func (w *webhooks) adaptConversion(crd *unstructured.Unstructured, serving bool) (dropped bool) {
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "conversion", "webhook")
	hook, ok := field.(object)
	switch {
	case !ok:
	case serving:
		w.localize(hook)
	default:
		unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
		return true
	}
	return false
}

// CallsWebhooks reports whether the server will call the operator, to admit or to convert.
func (o *Options) CallsWebhooks() bool {
	converts := func(doc manifest.Document) bool {
		var crd struct {
			Spec struct {
				Conversion struct {
					Strategy string `json:"strategy"`
				} `json:"conversion"`
			} `json:"spec"`
		}
		return isCRD(doc) && doc.DecodeKnown(&crd) == nil && crd.Spec.Conversion.Strategy == "Webhook"
	}
	return slices.ContainsFunc(slices.Concat(o.Webhooks, o.Manifests), isWebhookConfiguration) ||
		o.Conversion && slices.ContainsFunc(slices.Concat(o.CRDs, o.Manifests), converts)
}

func (r *run) webhookDocuments() []manifest.Document {
	return where(slices.Concat(r.Webhooks, r.Manifests), isWebhookConfiguration)
}

// installWebhooks comes after the operator's start, so that it need not admit its own first writes.
func (r *run) installWebhooks(ctx context.Context) error {
	docs := r.webhookDocuments()
	for _, doc := range docs {
		config, err := doc.Unstructured()
		if err != nil {
			return err
		}
		list, _ := config.Object["webhooks"].([]any)
		for _, item := range list {
			if hook, ok := item.(object); ok {
				r.hooks.localize(hook)
			}
		}
		webhooksAsV1(config)
		if err := r.local.Apply(ctx, config); err != nil {
			return doc.Errorf("%w", err)
		}
	}
	if len(docs) == 0 {
		return nil
	}
	// The API server learns of a configuration through a watch, and nothing tells when it has.
	return r.pause(ctx, time.Second)
}

// uninstallWebhooks keeps a cluster that outlives the run from calling a server that does not.
func (r *run) uninstallWebhooks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, doc := range r.webhookDocuments() {
		resource := admissionv1.SchemeGroupVersion.WithResource(strings.ToLower(doc.GVK.Kind) + "s")
		_ = r.api.client.Resource(resource).Delete(ctx, doc.Name, metav1.DeleteOptions{}) // it may never have been installed
	}
}
