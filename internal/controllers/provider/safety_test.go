package provider_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/settletest"
)

// gainVersion is an edit of the small release.
var gainVersion = []string{
	"# more versions", "- {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}",
}

func (b *bed) createWidget() client.Object {
	widget := &unstructured.Unstructured{}
	widget.SetAPIVersion(b.name + ".example.com/v1alpha1")
	widget.SetKind("Widget")
	widget.SetNamespace(b.namespace)
	widget.SetName("users-own")
	settletest.Eventually(b, func() error { return b.c.Client.Create(b.Context(), widget) })
	return widget
}

func (b *bed) scale(replicas int32) {
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	must(b, b.c.Client.SubResource("scale").Update(b.Context(), b.deployment(), client.WithSubResourceBody(scale),
		client.FieldOwner("autoscaler")))
}

func (b *bed) awaitReplicas(want int32) {
	b.Helper()
	b.awaitDeployment(fmt.Sprint(want, " replicas"), func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == want })
}

// injectCA does cert-manager's part.
func (b *bed) injectCA(manager string) []byte {
	bundle, _, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	must(b, err)
	crd, webhooks := b.crd(), b.webhooks()
	crd.Spec.Conversion.Webhook.ClientConfig.CABundle, webhooks.Webhooks[0].ClientConfig.CABundle = bundle, bundle
	must(b, b.c.Client.Update(b.Context(), crd, client.FieldOwner(manager)))
	must(b, b.c.Client.Update(b.Context(), webhooks, client.FieldOwner(manager)))
	return bundle
}

func (b *bed) expectCA(bundle []byte) {
	b.Helper()
	equal(b, "the CRD's caBundle", b.crd().Spec.Conversion.Webhook.ClientConfig.CABundle, bundle)
	equal(b, "the webhook's caBundle", b.webhooks().Webhooks[0].ClientConfig.CABundle, bundle)
}

func TestABadInputLeavesTheInstallAsItIs(t *testing.T) {
	b := newBed(t).install()
	b.publish("v0.1.1", "${REGION}", "${ZONE}${ACCOUNT}")
	b.publish("v0.1.2", "{name: v1alpha1", "{name: v1beta1")
	b.publish("v0.1.3", "kind: Certificate", "kind: Unheard")
	b.publish("v0.1.4", "{name: settings", "{name: users-own")
	b.publish("v0.1.5", "kind: ConfigMap\nmetadata: {name: settings", "kind: Secret\nmetadata: {name: variables")
	b.publish("v0.3.0")
	b.create(&corev1.ConfigMap{ObjectMeta: b.meta("users-own")})
	original, hash := *b.provider.GetSpec(), b.hash()
	for _, c := range []struct{ spec, condition, reason, message string }{
		{`{"version": "latest"}`, api.ConditionPreflight, api.ReasonVersionFormat, `"latest"`},
		{`{"version": "v0.0.9"}`, api.ConditionPreflight, api.ReasonDowngrade, "from v0.1.0 to v0.0.9"},
		{`{"fetchConfig": null}`, api.ConditionPreflight, api.ReasonFetchConfig, "table has no InfrastructureProvider"},
		{`{"configSecret": {"name": "typo"}}`, api.ConditionPreflight, api.ReasonSecretMissing, "/typo"},
		{`{"version": "v0.3.0"}`, api.ConditionInstalled, api.ReasonIncompatible, "v1alpha4"},
		{`{"version": "v0.1.1"}`, api.ConditionInstalled, api.ReasonFetch, "ACCOUNT, ZONE"},
		{`{"manager": {"syncPeriod": "soon"}}`, api.ConditionInstalled, api.ReasonCustomization, "syncPeriod"},
		{`{"patches": [{"patch": "[{op: remove, path: /nothing}]"}]}`, api.ConditionInstalled, api.ReasonPatch,
			"spec.patches[0]"},
		{ // Only the server knows that the second patch is bad, and the first must not get through.
			`{"patches": [{"target": {"kind": "ConfigMap"}, "patch": "data: {more: x}"}, {"target": {"kind": "Service"}, ` +
				`"patch": "spec: {type: eu-west}"}]}`,
			api.ConditionInstalled, api.ReasonInstallFailed, `Unsupported value: "${REGION}"`,
		},
		{`{"version": "v0.1.2"}`, api.ConditionUpgraded, api.ReasonUpgradeFailed, "would lose the stored version v1alpha1"},
		{`{"version": "v0.1.3"}`, api.ConditionUpgraded, api.ReasonUpgradeFailed, "cert-manager's CRDs are missing"},
		{`{"version": "v0.1.4"}`, api.ConditionUpgraded, api.ReasonUpgradeFailed,
			"users-own exists and was not installed for this provider"},
		{`{"version": "v0.1.5"}`, api.ConditionUpgraded, api.ReasonUpgradeFailed, "variables, which the provider reads"},
	} {
		b.setSpec(c.spec)
		b.expectRefused(c.condition, c.reason, c.message)
		equal(t, "the hash", b.hash(), hash)
		equal(t, "the installed version", b.provider.GetStatus().InstalledVersion, "v0.1.0")

		settletest.Eventually(t, func() error {
			b.hash()
			*b.provider.GetSpec() = original
			return b.c.Client.Update(t.Context(), b.provider)
		})
		b.await("Ready", true, "MinimumReplicasAvailable")
		if slices.ContainsFunc(b.provider.GetStatus().Conditions, func(c metav1.Condition) bool {
			return c.Status != metav1.ConditionTrue
		}) {
			t.Errorf("after %s was reverted: %v", c.spec, b.provider.GetStatus().Conditions)
		}
	}
	equal(t, "writes to components", len(b.componentWrites()), 0)
}

func TestTheHashWaitsForACompleteApply(t *testing.T) {
	b := newBed(t)
	heal := b.m.Fail(func(r settletest.Request) bool {
		return r.IsWrite() && r.Resource == "validatingwebhookconfigurations"
	}, http.StatusForbidden)
	b.start()
	b.await(api.ConditionInstalled, false, api.ReasonInstallFailed, "ValidatingWebhookConfiguration")
	equal(t, "the hash", b.hash(), "")
	equal(t, "the installed version", b.provider.GetStatus().InstalledVersion, "")
	heal()
	b.becomeReady()
	equal(t, "writes to the Deployment", len(b.m.Writes().To("deployments")), 1)
}

func TestOldPodsStopBeforeACRDGainsAVersion(t *testing.T) {
	b := newBed(t).install()
	b.scale(3)
	b.becomeReady()
	b.create(&corev1.ServiceAccount{ObjectMeta: b.meta("default")})
	pod := func(name, replicaSet string) *corev1.Pod {
		pod := &corev1.Pod{
			ObjectMeta: b.meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}
		pod.Labels = map[string]string{"app": "manager"}
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: replicaSet, UID: "1", Controller: new(true)},
		}
		b.create(pod)
		return pod
	}
	old := pod("old", "manager-5d8f")
	pod("somebody-elses", "manager-of-others-7c4b")
	webhooks := b.webhooks()

	b.m.Reset()
	b.publish("v0.2.0", gainVersion...)
	b.setSpec(`{"version": "v0.2.0"}`)
	b.await(api.ConditionUpgraded, false, api.ReasonStoppingPods)
	b.awaitReplicas(0)
	b.rollOut() // a Deployment does not count a pod that is terminating
	b.expectWrites(2, "apply deployments")
	b.expectQuietAcrossRestart()
	settletest.Eventually(t, func() error {
		if looks := len(b.m.Reads().To("pods")); looks < 2 {
			return fmt.Errorf("%d looks for pods", looks)
		}
		return nil
	})
	equal(t, "dry runs while an old pod runs",
		len(b.m.Requests().Where(func(r settletest.Request) bool { return r.DryRun })), 0)
	equal(t, "versions while an old pod runs", len(b.crd().Spec.Versions), 1)

	b.remove(old)
	b.awaitInstalled()
	b.expectWrites(2, "apply customresourcedefinitions", "apply deployments")
	b.awaitReplicas(3)
	b.becomeReady()
	b.expectKept(webhooks)
	b.expectQuietAcrossRestart()

	b.scale(2)
	b.m.Settle(t)
	b.awaitReplicas(2)
}

func TestAnUpgradeCanBeCalledOffWhileThePodsStop(t *testing.T) {
	b := newBed(t).install()
	b.publish("v0.2.0", append(slices.Clone(gainVersion), "kind: Deployment\nmetadata: {name: manager",
		"kind: Deployment\nmetadata: {name: renamed")...)
	b.setSpec(`{"version": "v0.2.0"}`)
	b.await(api.ConditionUpgraded, false, api.ReasonStoppingPods, "Deployment manager")
	b.awaitReplicas(0)
	renamed := get[appsv1.Deployment](b, "renamed")

	b.setSpec(`{"version": "v0.1.0"}`)
	b.awaitReplicas(1)
	b.awaitGone(renamed)
	b.becomeReady()
	equal(t, "the condition of an upgrade", meta.FindStatusCondition(b.provider.GetStatus().Conditions,
		api.ConditionUpgraded), nil)
	b.expectQuietAcrossRestart()
}

// crashAfterEveryWrite restarts the stopped manager until done, and loses the reply to each first write.
func (b *bed) crashAfterEveryWrite(done func() bool) (crashes int) {
	b.Helper()
	for ; !done(); crashes++ {
		if crashes > 50 {
			b.Fatalf("no end after %s", b.m.Writes())
		}
		cut := b.m.CutAfter(1)
		b.m.Start(b)
		settletest.Eventually(b, func() error {
			select {
			case <-cut:
				return nil
			default:
				return fmt.Errorf("no write after %d crashes: %v", crashes, b.provider.GetStatus().Conditions)
			}
		})
		b.m.Stop(b)
		b.m.Heal()
	}
	return crashes
}

// crashAtEachStep runs the stopped manager and crashes it after one write, then after two, and so on, until it is done.
func (b *bed) crashAtEachStep(done func() bool) (crashes int) {
	b.Helper()
	for ; !done(); crashes++ {
		cut := b.m.CutAfter(crashes + 1)
		b.m.Start(b)
		settletest.Eventually(b, func() error {
			select {
			case <-cut:
			default:
				if !done() {
					return fmt.Errorf("stuck after %d crashes: %v", crashes, b.provider.GetStatus().Conditions)
				}
			}
			return nil
		})
		b.m.Stop(b)
		b.m.Heal()
	}
	return crashes
}

func (b *bed) hasInstalled(version string) func() bool {
	return func() bool {
		return strings.HasPrefix(b.hash(), "v1:") && b.provider.GetStatus().InstalledVersion == version &&
			len(b.provider.GetStatus().Receipts) > 0
	}
}

func TestEveryStepSurvivesACrash(t *testing.T) {
	b := newBed(t)
	b.create(b.provider)
	if crashes := b.crashAtEachStep(b.hasInstalled("v0.1.0")); crashes < 9 {
		t.Errorf("only %d crashes in an install of 9 components", crashes)
	}
	b.scale(2)
	settings, crd, webhooks := get[corev1.ConfigMap](b, "settings"), b.crd(), b.webhooks()

	b.publish("v0.2.0", append(slices.Clone(gainVersion), "{name: settings", "{name: settings-v2")...)
	b.setSpec(`{"version": "v0.2.0"}`)
	b.crashAtEachStep(b.hasInstalled("v0.2.0"))
	b.m.Start(t)
	b.becomeReady()
	b.awaitReplicas(2)
	b.awaitGone(settings)
	b.expectKept(crd, webhooks)
	equal(t, "versions", len(b.crd().Spec.Versions), 2)
	b.expectQuietAcrossRestart()

	b.m.Stop(t)
	role, deployment := get[rbacv1.ClusterRole](b, b.name+"-manager"), b.deployment()
	b.remove(b.provider)
	b.crashAfterEveryWrite(func() bool {
		return b.c.Client.Get(t.Context(), client.ObjectKeyFromObject(b.provider), b.provider) != nil
	})
	b.awaitGone(b.provider, role, deployment, webhooks)
	b.expectKept(crd)
}

func TestFieldsOfOthersAreNotFoughtOver(t *testing.T) {
	b := newBed(t).install()
	bundle := b.injectCA("cainjector")
	b.scale(3)
	b.becomeReady()
	equal(t, "writes to components", len(b.componentWrites()), 0)

	b.publish("v0.2.0", "/validate", "/validate-v2", "/convert", "/convert-v2", "replicas: 1", "replicas: 2")
	b.setSpec(`{"version": "v0.2.0"}`)
	b.becomeReady()
	b.expectCA(bundle)
	b.awaitReplicas(3)

	b.scale(0)
	b.await("Ready", false, api.ReasonScaledToZero)

	b.setSpec(`{"deployment": {"replicas": 1}}`)
	b.awaitReplicas(1)
	b.scale(5)
	b.awaitReplicas(1)

	b.setSpec(`{"deployment": null}`)
	b.awaitReplicas(2)
	b.m.Settle(t)
	b.scale(4)
	b.becomeReady()
	b.awaitReplicas(4)
	b.expectQuietAcrossRestart()
}

func TestAnImmutableFieldIsChangedByReplacingItsObject(t *testing.T) {
	b := newBed(t).install()
	webhooks, service := b.webhooks(), get[corev1.Service](b, "webhook")
	b.publish("v0.2.0", "app: manager", "app: manager-v2", "kind: ClusterRole, name: NAME-manager",
		"kind: ClusterRole, name: view")
	b.setSpec(`{"version": "v0.2.0"}`)
	b.becomeReady()
	equal(t, "the selector", b.deployment().Spec.Selector.MatchLabels, map[string]string{"app": "manager-v2"})
	equal(t, "the role", get[rbacv1.ClusterRoleBinding](b, b.name+"-manager").RoleRef.Name, "view")
	b.expectKept(webhooks, service)

	// A selector that also fails to match the pods is a mistake, and no reason to delete.
	deployment := b.deployment()
	b.setSpec(`{"patches": [{"target": {"kind": "Deployment"}, "patch": "spec: {selector: {matchLabels: {app: typo}}}"}]}`)
	b.await(api.ConditionInstalled, false, api.ReasonInstallFailed, "does not match template")
	b.expectKept(deployment)
}

func TestASecondInstallHarmsNotTheFirst(t *testing.T) {
	b := newBed(t).install()
	second := bedIn(t, b.c, api.Infrastructure, b.name)
	second.publish("v0.1.0")
	second.start()
	second.expectRefused(api.ConditionPreflight, api.ReasonMoreThanOne, b.namespace)
	b.expectWrites(0)

	b.setSpec(`{"manager": {"verbosity": 3}}`)
	b.expectRefused(api.ConditionPreflight, api.ReasonMoreThanOne, second.namespace)

	webhooks := b.webhooks()
	second.remove(second.provider)
	b.becomeReady()
	b.expectKept(webhooks)
	equal(t, "the second's writes", len(second.componentWrites()), 0)
}
