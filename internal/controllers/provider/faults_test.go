package provider_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/settletest"
)

// Each test here rules out one fault that was seen in the Cluster API Operator v0.28.0.

func TestOnlyARealChangeIsWritten(t *testing.T) {
	b := newBed(t).install()
	b.patch(b.provider, `{"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}}`)
	b.patch(get[corev1.ConfigMap](b, "v0.1.0"), `{"metadata": {"labels": {"team": "a"}}}`)
	must(t, b.c.Client.Status().Update(t.Context(), withCondition(b.provider, "Audited")))
	b.expectWrites(0)
	b.expectQuietAcrossRestart()

	b.setSpec(`{"deployment": {"containers": [{"name": "manager", "args": {"--workers": "4"}}]}}`)
	b.await("Ready", false, api.ReasonRollingOut)
	b.expectWrites(2, "apply deployments")
	equal(t, "args", b.container().Args, []string{"--leader-elect", "--workers=4"})

	// A new pod beside the old one is not the end of the rollout.
	must(t, b.c.Client.Status().Patch(t.Context(), b.deployment(),
		mergePatch(`{"status": {"observedGeneration": 2, "replicas": 2}}`)))
	b.expectWrites(0)
	b.becomeReady()
	b.expectWrites(1)
}

func withCondition(p api.Provider, conditionType string) api.Provider {
	meta.SetStatusCondition(&p.GetStatus().Conditions, metav1.Condition{
		Type: conditionType, Status: metav1.ConditionTrue, Reason: "Test",
	})
	return p
}

func TestASecretEditedDuringAnInstallIsNotLost(t *testing.T) {
	b := newBed(t)
	var edit sync.Once
	b.m.Intercept(func(r settletest.Request) error {
		if r.IsWrite() && r.Resource == "serviceaccounts" { // before the ConfigMap, in the same pass
			edit.Do(func() { b.setVariable("REGION", "ap-south") })
		}
		return nil
	})
	b.install()
	b.awaitRegion("ap-south")
	b.expectQuietAcrossRestart()

	hash := b.hash()
	b.m.Reset()
	b.setVariable("REGION", "us-east")
	b.awaitRegion("us-east")
	b.expectWrites(2, "apply configmaps")
	b.setVariable("REGION", "ap-south")
	b.awaitRegion("ap-south")
	b.m.Settle(t)
	equal(t, "the hash of the same inputs", b.hash(), hash)
}

func (b *bed) awaitRegion(want string) {
	b.Helper()
	settletest.Eventually(b, func() error {
		if got := get[corev1.ConfigMap](b, "settings").Data["region"]; got != want {
			return fmt.Errorf("the region is %q, want %q", got, want)
		}
		return nil
	})
}

func TestAdditionalManifestsAreFollowed(t *testing.T) {
	b := newBed(t)
	b.provider.GetSpec().AdditionalManifests = &api.Reference{Name: "extra"}
	b.start()
	b.expectRefused(api.ConditionInstalled, api.ReasonFetch, "/extra in spec.additionalManifests does not exist")

	// The Widget's kind is new with this very install.
	extra := &corev1.ConfigMap{ObjectMeta: b.meta("extra"), Data: map[string]string{"manifests": `
{apiVersion: ` + b.name + `.example.com/v1alpha1, kind: Widget, metadata: {name: default}}
---
{apiVersion: v1, kind: Secret, metadata: {name: first}, stringData: {region: "${REGION}"}}`}}
	b.create(extra)
	b.becomeReady()
	first := get[corev1.Secret](b, "first")
	equal(t, "the Secret", string(first.Data["region"]), "eu-west")

	b.m.Reset()
	b.patch(extra, `{"data": {"manifests": null, "manifest": ""}}`)
	b.expectRefused(api.ConditionInstalled, api.ReasonFetch, `has no key "manifests"`)

	b.patch(extra, `{"data": {"manifests": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: second}}"}}`)
	b.awaitGone(first)
	b.becomeReady()
	get[corev1.ServiceAccount](b, "second")
	equal(t, "writes to Widgets", len(b.m.Writes().To("widgets")), 1)
}

func TestWhatIsDroppedIsRemoved(t *testing.T) {
	b := newBed(t)
	b.provider.GetSpec().Deployment = &api.DeploymentSpec{
		NodeSelector: map[string]string{"pool": "a"}, Tolerations: []corev1.Toleration{},
	}
	b.install()
	pod := b.deployment().Spec.Template.Spec
	if pod.NodeSelector["pool"] != "a" || len(pod.Tolerations) != 0 {
		t.Errorf("the pod has %v and %v", pod.NodeSelector, pod.Tolerations)
	}
	b.expectQuietAcrossRestart()

	b.setSpec(`{"deployment": null}`)
	b.awaitDeployment("the shipped scheduling", func(d *appsv1.Deployment) bool {
		return d.Spec.Template.Spec.NodeSelector == nil && len(d.Spec.Template.Spec.Tolerations) == 1
	})
	b.becomeReady()

	account, crd := get[corev1.ServiceAccount](b, "manager"), b.crd()
	b.m.Stop(t) // also what was dropped while nobody looked
	b.publish("v0.1.0", "kind: ServiceAccount\nmetadata: {name: manager", "kind: ServiceAccount\nmetadata: {name: other",
		"widgets.NAME", "gadgets.NAME", "{kind: Widget, plural: widgets}", "{kind: Gadget, plural: gadgets}")
	b.m.Start(t)
	b.awaitGone(account)
	b.expectKept(crd)
	equal(t, "the dropped CRD's owner", b.crd().Labels[apply.OwnerLabel], "")
	b.expectQuietAcrossRestart()
}

func (b *bed) crd() *apiextensionsv1.CustomResourceDefinition {
	return get[apiextensionsv1.CustomResourceDefinition](b, "widgets."+b.name+".example.com")
}

func (b *bed) webhooks() *admissionv1.ValidatingWebhookConfiguration {
	return get[admissionv1.ValidatingWebhookConfiguration](b, b.name+"-validation")
}

func TestDriftIsRepairedAtOnce(t *testing.T) {
	b := newBed(t).install()
	b.m.Restart(t)
	b.m.Settle(t)
	expectOneWrite := func(want string) {
		t.Helper()
		b.m.Settle(t)
		if got := b.componentWrites(); len(got) != 1 || got[0].Resource != want {
			t.Errorf("want one write, to %s; got %s", want, got)
		}
		b.m.Reset()
	}

	b.patch(get[corev1.ConfigMap](b, "settings"), `{"data": {"region": "by-hand"}, "metadata": {"labels": {"team": "a"}}}`)
	b.awaitRegion("eu-west")
	expectOneWrite("configmaps")
	equal(t, "a label that somebody added", get[corev1.ConfigMap](b, "settings").Labels["team"], "a")

	b.patch(b.deployment(), `{"spec": {"template": {"spec": {"hostNetwork": true}}}}`)
	b.awaitDeployment("no added field", func(d *appsv1.Deployment) bool { return !d.Spec.Template.Spec.HostNetwork })
	expectOneWrite("deployments")

	// This is what kubectl rollout restart does.
	b.patch(b.deployment(), `{"spec": {"template": {"metadata": {"annotations": {"restartedAt": "now"}}}}}`)
	b.becomeReady()
	equal(t, "writes after a restart of the pods", len(b.componentWrites()), 0)

	b.remove(b.deployment())
	b.await("Ready", false, api.ReasonNoAvailableCondition)
	expectOneWrite("deployments")
	b.becomeReady()

	b.remove(b.webhooks())
	expectOneWrite("validatingwebhookconfigurations")
	b.webhooks()
}

func TestRevertingAVersionThatDoesNotExistRecovers(t *testing.T) {
	b := newBed(t).install()
	b.setSpec(`{"version": "v0.1.9"}`)
	b.expectRefused(api.ConditionInstalled, api.ReasonIncompatible,
		"no ConfigMap holds the version v0.1.9; there are v0.1.0")

	b.setSpec(`{"version": "v0.1.0"}`)
	b.await(api.ConditionInstalled, true, api.ReasonInstalled)
	b.await("Ready", true, "MinimumReplicasAvailable")
	b.expectWrites(2)

	must(t, b.c.Client.Status().Patch(t.Context(), b.deployment(),
		mergePatch(`{"status": {"conditions": [{"type": "Available", "status": "False", "reason": `+
			`"MinimumReplicasUnavailable"}]}}`)))
	b.await("Ready", false, "MinimumReplicasUnavailable")
}

func TestAnUnusedSecretKeyChangesNothing(t *testing.T) {
	b := newBed(t)
	b.provider.GetSpec().Deployment = &api.DeploymentSpec{Containers: []api.ContainerSpec{
		{Name: "manager", Args: map[string]string{"--d": "4", "--b": "2", "--a": "1", "--c": "3"}},
	}}
	b.install()
	for i := range 8 {
		b.m.Reset()
		b.setVariable("UNUSED", fmt.Sprint(i))
		settletest.Eventually(t, func() error {
			if !slices.ContainsFunc(b.m.Reads(), func(r settletest.Request) bool {
				return r.Name == "variables" && r.Code != 0
			}) {
				return fmt.Errorf("edit %d has not been read", i)
			}
			return nil
		})
		equal(t, "writes", len(b.m.Writes()), 0)
	}
	b.m.ExpectQuiet(t)
	equal(t, "args", b.container().Args, []string{"--leader-elect", "--workers=2", "--a=1", "--b=2", "--c=3", "--d=4"})
}

func TestSeveralVersionsShareASelector(t *testing.T) {
	b := newBed(t)
	b.publish("v0.1.1")
	b.provider.GetSpec().Version = ""
	b.install()
	equal(t, "the version that was chosen", b.provider.GetSpec().Version, "v0.1.1")
	equal(t, "the condition of an upgrade", meta.FindStatusCondition(b.provider.GetStatus().Conditions,
		api.ConditionUpgraded), nil)

	b.publish("v0.2.0")
	b.expectWrites(0)
	b.setSpec(`{"version": "v0.2.0"}`)
	b.await(api.ConditionUpgraded, true, api.ReasonUpgraded)
	b.expectWrites(2, "apply deployments")
	b.becomeReady()
	equal(t, "the image", b.container().Image, "registry.example.com/demo/manager:v0.2.0")
	b.expectQuietAcrossRestart()
}

func TestAggregatedRulesAreLeftAlone(t *testing.T) {
	b := newBed(t).install()
	role := func() *rbacv1.ClusterRole { return get[rbacv1.ClusterRole](b, b.name+"-manager") }
	b.patch(role(), `{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}`)
	b.expectWrites(0)

	b.setSpec(`{"patches": [{"target": {"kind": "ClusterRole"}, "patch": "metadata: {labels: {team: a}}"}]}`)
	b.awaitInstalled()
	b.expectWrites(2, "apply clusterroles")
	equal(t, "rules", len(role().Rules), 1)
}

func TestUpgradesAreInPlaceAndDeletionIsComplete(t *testing.T) {
	b := newBed(t).install()
	deployment, service, webhooks := b.deployment(), get[corev1.Service](b, "webhook"), b.webhooks()
	b.publish("v0.2.0", "/validate", "/validate-v2", "9443", "9444")
	b.setSpec(`{"version": "v0.2.0"}`)
	b.awaitInstalled()
	b.expectWrites(2, "apply services", "apply deployments", "apply validatingwebhookconfigurations")
	b.expectKept(deployment, service, webhooks)

	widget := b.createWidget()
	lookalike := &corev1.ConfigMap{ObjectMeta: b.meta("mine")}
	lookalike.Labels = deployment.Labels
	b.create(lookalike)
	role, binding, crd := get[rbacv1.ClusterRole](b, b.name+"-manager"), get[rbacv1.ClusterRoleBinding](b,
		b.name+"-manager"), b.crd()
	b.remove(b.provider)
	b.await("Ready", false, api.ReasonInUse, widget.GetName())
	b.patch(b.provider, `{"metadata": {"annotations": {"`+api.ForceDeleteAnnotation+`": "true"}}}`)
	b.awaitGone(b.provider, deployment, service, webhooks, role, binding)
	b.expectKept(crd, widget, lookalike, get[corev1.Namespace](b, b.namespace), get[corev1.Secret](b, "variables"),
		get[corev1.ConfigMap](b, "v0.1.0"))
	equal(t, "the CRD's owners", b.crd().OwnerReferences, nil)

	// The CRD is free for an install in another namespace.
	again := bedIn(t, b.c, api.Infrastructure, b.name)
	again.publish("v0.1.0")
	again.install().expectKept(crd)
}
