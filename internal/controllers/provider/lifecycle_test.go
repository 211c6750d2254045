package provider_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/settletest"
)

// lose deletes obj past its finalizers. bringBack then makes it as a restore does.
func (b *bed) lose(obj client.Object) (bringBack func()) {
	b.Helper()
	must(b, b.c.Client.Get(b.Context(), client.ObjectKeyFromObject(obj), obj))
	backup := objects.Clone(obj)
	b.patch(obj, `{"metadata": {"finalizers": null}}`)
	b.remove(obj)
	return func() {
		backup.SetUID("")
		backup.SetResourceVersion("")
		backup.SetManagedFields(nil)
		backup.SetOwnerReferences(nil)
		must(b, b.c.Client.Create(b.Context(), backup, client.FieldOwner("restore")))
	}
}

func (b *bed) restore(objs ...client.Object) {
	b.Helper()
	for _, obj := range objs {
		b.lose(obj)()
	}
}

func TestARestoreKeepsNoDroppedComponent(t *testing.T) {
	b := newBed(t)
	policy := func(name string) string {
		return "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: " + name +
			"}, spec: {podSelector: {}}}\n---\n"
	}
	b.publish("v0.1.0", "apiVersion: cert-manager.io/v1", policy("early")+policy("late")+
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME-dropped}}\n---\n"+
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: dropped}}\n---\napiVersion: cert-manager.io/v1")
	b.install()
	b.m.Stop(t)
	dropped := []client.Object{
		get[networkingv1.NetworkPolicy](b, "early"), get[rbacv1.ClusterRole](b, b.name+"-dropped"),
		get[corev1.ServiceAccount](b, "dropped"),
	}
	copied := &corev1.ServiceAccount{ObjectMeta: b.meta("copied")}
	copied.Labels = dropped[2].GetLabels()
	b.create(copied)
	late := get[networkingv1.NetworkPolicy](b, "late")
	bringLateBack := b.lose(late)
	b.restore(append(dropped, b.provider, b.deployment())...)
	b.publish("v0.1.0")
	kept := b.someComponents()

	b.m.Start(t)
	b.becomeReady()
	b.awaitGone(dropped...)
	bringLateBack()
	b.awaitGone(late)
	b.expectKept(append(kept, copied)...)
	b.expectQuietAcrossRestart()
}

func TestAnUpgradeThatNeverWasReadyCanBeCalledOff(t *testing.T) {
	b := newBed(t)
	b.provider.GetSpec().FetchConfig = &api.FetchConfig{URL: forgetest.GitHubURL}
	b.release("v0.1.0")
	b.release("v0.2.0")
	b.release("v0.2.1")
	b.install()
	first := b.download("v0.1.0")
	for _, version := range []string{"v0.2.0", "v0.2.1"} {
		b.setSpec(fmt.Sprintf(`{"version": %q}`, version))
		b.awaitInstalled()
	}
	b.m.Restart(t)
	b.forge.Fail(outage)
	b.setSpec(`{"version": "v0.1.0"}`)
	b.becomeReady()
	equal(t, "the image", b.container().Image, "registry.example.com/demo/manager:v0.1.0")
	equal(t, "the condition of an upgrade", meta.FindStatusCondition(b.provider.GetStatus().Conditions,
		api.ConditionUpgraded), nil)
	b.expectKept(first)
	b.expectQuietAcrossRestart()

	b.forge.Fail(nil)
	b.setSpec(`{"version": "v0.2.0"}`)
	b.becomeReady()
	b.m.Reset()
	b.setSpec(`{"version": "v0.1.0"}`)
	b.expectRefused(api.ConditionPreflight, api.ReasonDowngrade, "from v0.2.0 to v0.1.0")

	b.m.Stop(t)
	b.restore(b.provider)
	b.m.Start(t)
	b.await(api.ConditionPreflight, false, api.ReasonDowngrade, "from v0.2.0 to v0.1.0", "remove the annotation")
}

func TestAnUpgradeThatStoredANewVersionIsNotCalledOff(t *testing.T) {
	t.Parallel()
	for name, complete := range map[string]bool{"applied": true, "half applied": false} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			plain := func(version string, edits ...string) {
				b.store(release.Release{Version: version, Metadata: []byte(metadata),
					Components: []byte(conversion.ReplaceAllString(b.components(version, edits...), "$1"))})
			}
			plain("v0.1.0")
			plain("v0.2.0", "storage: true", "storage: false", "/validate", "/validate-v2",
				gainVersion[0], strings.Replace(gainVersion[1], "storage: false", "storage: true", 1))
			b.install()
			b.m.Fail(func(r settletest.Request) bool {
				return !complete && r.IsWrite() && r.Resource == "validatingwebhookconfigurations"
			}, http.StatusForbidden)
			b.setSpec(`{"version": "v0.2.0"}`)
			if complete {
				b.awaitInstalled()
			} else {
				b.await(api.ConditionUpgraded, false, api.ReasonUpgradeFailed, "ValidatingWebhookConfiguration")
			}
			b.m.Stop(t)
			b.m.Reset()
			b.setSpec(`{"version": "v0.1.0"}`)
			b.m.Start(t)
			b.await("Ready", false, map[bool]string{true: api.ReasonUpgradeFailed, false: api.ReasonInstallFailed}[complete],
				"cannot be called off", b.crd().Name, "v1beta1")
			equal(t, "writes to components", len(b.componentWrites()), 0)
		})
	}
}

func TestAVersionThatWasChosenCanBeSetWithoutAConflict(t *testing.T) {
	b := newBed(t)
	b.provider.GetSpec().Version = ""
	b.install()
	pinned := namedObject(api.GroupVersion.WithKind(api.Infrastructure.Name), b.namespace,
		b.name).(*unstructured.Unstructured)
	pinned.Object["spec"] = map[string]any{"version": "v0.1.1"}
	must(t, b.c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(pinned), client.FieldOwner("helm")))
}

func TestAPauseStopsChangesAndRepairs(t *testing.T) {
	b := newBed(t).install()
	b.patch(b.provider, `{"metadata": {"annotations": {"`+api.PausedAnnotation+`": ""}}}`)
	b.await(converge.ConditionPaused, true, "Paused")
	b.setSpec(`{"manager": {"verbosity": 3}}`)
	b.setVariable("REGION", "us-east")
	b.remove(b.webhooks())
	b.expectWrites(1)
	b.expectQuietAcrossRestart()

	b.patch(b.provider, `{"metadata": {"annotations": {"`+api.PausedAnnotation+`": null}}}`)
	b.awaitRegion("us-east")
	b.becomeReady()
	b.webhooks()
	equal(t, "the flag arrived", slices.Contains(b.container().Args, "--v=3"), true)
	equal(t, "the condition", meta.FindStatusCondition(b.provider.GetStatus().Conditions, converge.ConditionPaused), nil)
}

func TestAProviderThatWasNotSeenYetIsInProgress(t *testing.T) {
	b := newBed(t)
	b.create(b.provider)
	stored := objects.Unstructured(api.GroupVersion.WithKind(api.Infrastructure.Name))
	must(t, b.c.Client.Get(t.Context(), client.ObjectKeyFromObject(b.provider), stored))
	result, err := status.Compute(stored)
	must(t, err)
	equal(t, "kstatus", result.Status, status.InProgressStatus)
}

func TestProvidersHeedTheCoresContract(t *testing.T) {
	const series = `releaseSeries: [{major: 0, minor: 1, contract: v1beta1}, {major: 0, minor: 2, contract: v1beta2}]`
	core := bedIn(t, ownCluster(t), api.Core, "cluster-api")
	account := func(version string) release.Release {
		return release.Release{
			Version: version, Metadata: []byte(series),
			Components: []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}"),
		}
	}
	newProvider := func(name, version string, from *api.FetchConfig) *bed {
		b := bedIn(t, core.c, api.Infrastructure, name)
		for _, r := range []release.Release{account("v0.1.0"), account("v0.2.0")} {
			b.store(r)
			b.forge.Publish(forgetest.Release{
				Tag: r.Version, Files: map[string]string{"metadata.yaml": series, "components.yaml": string(r.Components)},
			})
		}
		b.provider.GetSpec().Version = version
		if from != nil {
			b.provider.GetSpec().FetchConfig = from
		}
		b.start()
		return b
	}
	core.store(account("v0.1.0"))
	core.store(account("v0.2.0"))
	core.start()

	tooNew := newProvider("new", "v0.2.0", nil)
	tooNew.expectRefused(api.ConditionInstalled, api.ReasonIncompatible,
		"contract v1beta2, and the core provider only v1beta1")
	if _, err := tooNew.plan(tooNew.provider); err == nil {
		t.Error("a plan takes it")
	}

	// A paused core holds up no other provider.
	core.patch(core.provider, `{"metadata": {"annotations": {"`+api.PausedAnnotation+`": "true"}}}`)
	core.await(converge.ConditionPaused, true, "Paused")
	for _, b := range []*bed{
		newProvider("selected", "", nil), newProvider("latest", "", &api.FetchConfig{URL: forgetest.GitHubURL}),
	} {
		b.awaitInstalled()
		equal(t, "the version of "+b.name, b.provider.GetSpec().Version, "v0.1.0")
	}

	core.patch(core.provider, `{"metadata": {"annotations": {"`+api.PausedAnnotation+
		`": null}}, "spec": {"version": "v0.2.0"}}`)
	tooNew.awaitInstalled()
}
