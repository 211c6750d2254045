package apply_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/settle/settle/settletest"
)

// mutate rewrites one key of a ConfigMap and strips another. When the manager
// "bystander" writes, it also edits a third.
func mutate(_ context.Context, req admission.Request) admission.Response {
	var cm corev1.ConfigMap
	var options metav1.UpdateOptions
	if err := errors.Join(json.Unmarshal(req.Object.Raw, &cm), json.Unmarshal(req.Options.Raw, &options)); err != nil {
		return admission.Denied(err.Error())
	}
	cm.Data["image"] = "mirror/" + strings.TrimPrefix(cm.Data["image"], "mirror/")
	delete(cm.Data, "stripped")
	if options.FieldManager == "bystander" {
		cm.Data["mode"] = "edited"
	}
	mutated, err := json.Marshal(cm)
	if err != nil {
		return admission.Denied(err.Error())
	}
	return admission.PatchResponseFromRaw(req.Object.Raw, mutated)
}

// installWebhook has mutate see the ConfigMaps that are labelled webhook=yes.
func installWebhook(t *testing.T) {
	b := newBed(t)
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(mutate)})
	t.Cleanup(server.Close)
	config := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: b.ns},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "mutate.test.settle.dev",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule: admissionv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"},
				},
			}},
			ObjectSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{"webhook": "yes"}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			TimeoutSeconds:          new(int32(30)),
		}},
	}
	b.must(b.admin.Create(t.Context(), config))
	t.Cleanup(func() { b.must(b.admin.Delete(context.Background(), config)) })

	settletest.Eventually(t, func() error {
		probe := b.object(mutated).(*corev1.ConfigMap)
		if err := b.admin.Create(t.Context(), probe, client.DryRunAll); err != nil || probe.Data["image"] == "mirror/nginx" {
			return err
		}
		return errors.New("the webhook is not called yet")
	})
}
