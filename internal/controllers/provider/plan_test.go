package provider_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/kube/fields"
)

// plan returns a line for each difference that planning p finds.
func (b *bed) plan(p api.Provider) (lines []string, _ error) {
	recorder := b.c.Record()
	cluster, err := client.New(recorder.Config(), client.Options{Scheme: scheme})
	must(b, err)
	preview := provider.Plan(b.Context(), []api.Provider{p}, cluster, cluster, b.opts)[0]
	equal(b, "writes of a plan", len(recorder.Writes()), 0)
	for _, c := range preview.Changes {
		switch {
		case c.Live == nil:
			lines = append(lines, "create "+c.Desired.GetKind())
		case c.Desired == nil:
			lines = append(lines, "delete "+c.Live.GetKind())
		default:
			for _, path := range fields.Paths(c.Live.Object, c.Desired.Object) {
				lines = append(lines, c.Live.GetKind()+" "+path)
			}
		}
	}
	return lines, preview.Err
}

func (b *bed) expectPlan(p api.Provider, want ...string) {
	b.Helper()
	got, err := b.plan(p)
	must(b, err)
	equal(b, "the plan", got, want)
}

func TestAPlanShowsWhatTheControllerThenDoes(t *testing.T) {
	b := newBed(t)
	b.expectPlan(b.provider, "create Certificate", "create CustomResourceDefinition", "create ServiceAccount",
		"create ClusterRole", "create ClusterRoleBinding", "create ConfigMap", "create Service", "create Deployment",
		"create ValidatingWebhookConfiguration")
	b.install()
	b.injectCA("cainjector")
	b.scale(3)
	b.expectPlan(b.provider)

	b.m.Stop(t)
	b.patch(b.deployment(), `{"spec": {"template": {"spec": {"nodeSelector": {"by": "hand"}}}}}`)
	b.publish("v0.2.0", "{name: settings", "{name: settings-v2")
	b.publish("v0.2.1", "{name: v1alpha1", "{name: v1beta1")
	next := b.provider.DeepCopyObject().(api.Provider)
	next.GetSpec().Version = "v0.2.1"
	if _, err := b.plan(next); err == nil || !strings.Contains(err.Error(), "would lose the stored version v1alpha1") {
		t.Errorf("got %v", err)
	}
	next.GetSpec().Version = "v0.2.0"
	b.expectPlan(next, "create ConfigMap", "Deployment .spec.template.spec.containers[name=manager].image",
		"Deployment .spec.template.spec.nodeSelector.by", "delete ConfigMap")

	settings := get[corev1.ConfigMap](b, "settings")
	b.setSpec(`{"version": "v0.2.0"}`)
	b.m.Start(t)
	b.awaitGone(settings)
	b.awaitInstalled()
	b.expectPlan(next)
}

func TestAPlanTellsWhetherATakeoverRestartsPods(t *testing.T) {
	b, _ := withOperatorsInstall(t)
	b.injectCA("cainjector")
	b.expectPlan(b.provider, "delete ServiceAccount", "delete ClusterRole")

	b.provider.GetSpec().Deployment.NodeSelector = nil // which the operator would have left in place
	b.expectPlan(b.provider, "Deployment .spec.template.spec.nodeSelector.pool", "delete ServiceAccount",
		"delete ClusterRole")
}
