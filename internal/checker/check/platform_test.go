package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/settletest"
)

func TestSwitches(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"missed-resume", "clock-paused"} {
		for _, repaired := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/repaired=", repaired), func(t *testing.T) {
				t.Parallel()
				o := named(t, name)
				c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, repaired) })
				spec.YAML = fmt.Sprintf(`
apiVersion: faulty.settle.dev/v1
kind: Widget
metadata: {name: web, annotations: {%s: "%t"}}
spec: {image: web}
`, faulty.PausedAnnotation, name == "missed-resume") // that one is given paused, and so makes nothing at first
				spec.Only = []string{"inputs"}
				verify(t, o, repaired, c.Diagnose(t, spec))
			})
		}
	}
}

func TestChildrenSecondsApartInNamespacesOfTheirOwn(t *testing.T) {
	t.Parallel()
	for _, repaired := range []bool{false, true} {
		t.Run(fmt.Sprint("repaired=", repaired), func(t *testing.T) {
			t.Parallel()
			o := named(t, "children-slow")
			c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, repaired) })
			spec.Only, spec.Observe, spec.Patience = []string{"duplicates"}, 5*time.Second, 0
			r := c.Diagnose(t, spec)
			// The severity depends on how quickly the machine restarts the operator.
			found := slices.ContainsFunc(r.Findings, func(f settletest.Finding) bool {
				return f.Cause == "children" && f.Object.Kind == "ConfigMap"
			})
			if found == repaired || r.Reason != "" {
				t.Errorf("got:\n%s", r.Text)
			}
		})
	}
}

func TestAdmissionChangesOnlyChildrenAndIsRemoved(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string { return named(t, "healthy-apply").Command(namespace, false) })
	spec.YAML += `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: given}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}
`
	spec.Only = []string{"jobs", "admission"}
	r := c.Check(t, spec)
	for _, p := range r.Provocations {
		if p.Ran != (p.Name == "admission") || p.Name == "jobs" && !strings.Contains(p.Detail, "no Jobs") {
			t.Errorf("%s: ran is %t: %s", p.Name, p.Ran, p.Detail)
		}
	}
	if slices.ContainsFunc(r.Findings, func(f settletest.Finding) bool { return f.Cause == "admission" }) {
		t.Errorf("an operator that applies is blamed:\n%s", r.Text)
	}

	// The child is created, added to and restored.
	for name, generation := range map[string]int64{"given": 1, "web": 3} {
		var d appsv1.Deployment
		must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: spec.Namespace, Name: name}, &d))
		pod := d.Spec.Template.Spec
		added := len(pod.Containers) - 1 + len(pod.Tolerations) + len(pod.Containers[0].Resources.Requests)
		if d.Generation != generation || added > 0 {
			t.Errorf("%s is at generation %d, want %d and no additions: %+v", name, d.Generation, generation, pod)
		}
	}
	var configs registrationv1.MutatingWebhookConfigurationList
	must(t, c.Client.List(t.Context(), &configs))
	for _, config := range configs.Items {
		for _, expression := range config.Webhooks[0].NamespaceSelector.MatchExpressions {
			if slices.Contains(expression.Values, spec.Namespace) {
				t.Errorf("%s is left", config.Name)
			}
		}
	}
}

func TestRefusedEditsAreNotCountedAsPassed(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string { return named(t, "missed-child").Command(namespace, true) })
	// Nothing serves this webhook, so it refuses what the checker's edits and deletions send.
	url := fmt.Sprint("https://127.0.0.1:", freePort(t))
	inNamespace := fmt.Sprintf("has(request.namespace) && request.namespace == %q", spec.Namespace)
	refusal := &registrationv1.ValidatingWebhookConfiguration{Webhooks: []registrationv1.ValidatingWebhook{{
		Name:                    "refuse.faulty.settle.dev",
		AdmissionReviewVersions: []string{"v1"},
		SideEffects:             new(registrationv1.SideEffectClassNone),
		ClientConfig:            registrationv1.WebhookClientConfig{URL: &url},
		MatchConditions:         []registrationv1.MatchCondition{{Name: "namespace", Expression: inNamespace}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Update, registrationv1.Delete},
			Rule: registrationv1.Rule{
				APIGroups: []string{"", "faulty.settle.dev"}, APIVersions: []string{"v1"},
				Resources: []string{"configmaps", "secrets", "widgets"},
			},
		}},
	}}}
	refusal.Name = spec.Namespace
	must(t, c.Client.Create(t.Context(), refusal))
	defer func() { must(t, c.Client.Delete(t.Context(), refusal)) }()
	spec.Only = []string{"rival", "inputs", "children"}
	for _, p := range c.Diagnose(t, spec).Provocations {
		if slices.Contains(spec.Only, p.Name) && (p.Ran || !strings.Contains(p.Detail, "refused")) {
			t.Errorf("%s: ran is %t: %s", p.Name, p.Ran, p.Detail)
		}
	}
}
