package provider_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/settletest"
)

// silenceWidgets puts a webhook that never answers before the bed's Widgets.
func (b *bed) silenceWidgets() client.Object {
	var asked atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		_, _ = io.Copy(io.Discard, r.Body) // only then is the end of the connection noticed
		<-r.Context().Done()
	}))
	b.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	webhook := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: b.name + "-silent"}}
	webhook.Webhooks = []admissionv1.ValidatingWebhook{{
		Name: "silent.example.com", AdmissionReviewVersions: []string{"v1"},
		SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(7)),
		ClientConfig: admissionv1.WebhookClientConfig{
			URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule: admissionv1.Rule{
				APIGroups: []string{b.name + ".example.com"}, APIVersions: []string{"*"}, Resources: []string{"widgets"},
			},
		}},
	}}
	b.create(webhook)
	settletest.Eventually(b, func() error {
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		err := b.c.Client.Create(ctx, b.widget("default", "probe"), client.DryRunAll)
		if !asked.Load() {
			return fmt.Errorf("the webhook is not in force yet (%w)", err)
		}
		return nil
	})
	return webhook
}

func (b *bed) withShippedWidget() *bed {
	b.store(b.plainRelease("---\n{apiVersion: " + b.name +
		".example.com/v1alpha1, kind: Widget, metadata: {name: shipped}}"))
	return b
}

func (b *bed) expectRepair() {
	b.Helper()
	b.patch(get[corev1.ConfigMap](b, "settings"), `{"data": {"region": "by-hand"}}`)
	b.awaitRegion("eu-west")
}

func TestASilentWebhookHoldsUpNoOtherRepair(t *testing.T) {
	b := newBed(t).withShippedWidget().install()
	webhook, widget := b.silenceWidgets(), b.widget(b.namespace, "shipped")
	b.remove(widget)
	b.await("Ready", false, api.ReasonInstallFailed, "Widget", "silent.example.com")

	// No pass sends what would hang, so none can wait for it.
	b.m.Reset()
	b.expectRepair()
	b.expectRepair()
	equal(t, "writes to Widgets", len(b.m.Writes().To("widgets")), 0)

	b.remove(webhook)
	b.await("Ready", true, "MinimumReplicasAvailable")
	must(t, b.c.Client.Get(t.Context(), client.ObjectKeyFromObject(widget), widget))
	b.expectQuietAcrossRestart()
}

func TestStuckProvidersHoldUpNoHealthyOne(t *testing.T) {
	healthy := newBed(t).install()
	// The first write of a change is waited for, so these passes end only with the test.
	const stuck = 5
	var held atomic.Int32
	healthy.m.Intercept(func(r settletest.Request) error {
		if r.IsWrite() && r.Resource == "serviceaccounts" {
			held.Add(1)
			<-t.Context().Done()
		}
		return nil
	})
	for i := range stuck {
		b := bedIn(t, healthy.c, api.Infrastructure, fmt.Sprint(healthy.name, "-stuck", i))
		b.provider.SetLabels(healthy.provider.GetLabels())
		b.ship("v0.1.0")
		b.create(b.provider)
	}
	settletest.Eventually(t, func() error {
		if n := held.Load(); n < stuck {
			return fmt.Errorf("%d passes are held", n)
		}
		return nil
	})
	healthy.expectRepair()
}
