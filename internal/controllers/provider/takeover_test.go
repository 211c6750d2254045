package provider_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/settletest"
)

// installAsOperator leaves what the Cluster API Operator would: objects that were
// created under its binary's name and then applied as capi-operator, its download,
// its cache Secret, and its hash and status on the provider.
func (b *bed) installAsOperator(r release.Release) {
	b.provider.GetSpec().FetchConfig = &api.FetchConfig{URL: forgetest.GitHubURL}
	b.provider.SetFinalizers([]string{api.Finalizer})
	b.provider.SetAnnotations(map[string]string{api.AppliedHashAnnotation: strings.Repeat("ab", 32)})
	b.create(b.provider)
	owner := []metav1.OwnerReference{
		{APIVersion: api.GroupVersion.String(), Kind: b.provider.ProviderKind().Name, Name: b.name, UID: b.provider.GetUID()},
	}

	text, _, err := clusterctl.Substitute(r.Components, map[string]string{"REGION": "eu-west"})
	must(b, err)
	objs, err := clusterctl.Objects(b.provider, text)
	must(b, err)
	for _, obj := range objs {
		if obj.GetNamespace() != "" {
			obj.SetOwnerReferences(owner)
		}
		must(b, b.c.Client.Create(b.Context(), obj.DeepCopy(), client.FieldOwner("manager")))
		must(b, b.c.Client.Apply(b.Context(), client.ApplyConfigurationFromUnstructured(obj.DeepCopy()),
			client.FieldOwner("capi-operator"), client.ForceOwnership))
	}

	download := &corev1.ConfigMap{ObjectMeta: b.meta(b.provider.ProviderKind().Type + "-" + b.name + "-" + r.Version)}
	download.Labels, download.OwnerReferences = map[string]string{
		"managed-by.operator.cluster.x-k8s.io": "true", release.VersionLabel: r.Version,
	}, owner
	must(b, r.Store(download))
	b.create(download)
	if record, err := json.Marshal(objs); err == nil && len(record) < corev1.MaxSecretSize {
		b.create(&corev1.Secret{ObjectMeta: b.meta(download.Name + "-cache"), Data: map[string][]byte{"cache": record}})
	}

	status := b.provider.GetStatus()
	status.InstalledVersion, status.Contract, status.ObservedGeneration = r.Version, "v1beta2", 1
	for _, conditionType := range []string{api.ConditionPreflight, api.ConditionInstalled, "Ready"} {
		withCondition(b.provider, conditionType)
	}
	must(b, b.c.Client.Status().Update(b.Context(), b.provider))
	b.rollOut()
}

// withOperatorsInstall has the flags in the order that chance gave them, and two objects that the release
// has since lost.
func withOperatorsInstall(t *testing.T) (b *bed, stale []client.Object) {
	b = newBed(t)
	b.provider.GetSpec().Deployment = &api.DeploymentSpec{
		NodeSelector: map[string]string{"pool": "a"},
		Containers:   []api.ContainerSpec{{Name: "manager", Args: map[string]string{"--a": "1", "--b": "2", "--c": "3"}}},
	}
	b.installAsOperator(release.Release{Version: "v0.1.0", Metadata: []byte(metadata),
		Components: []byte(b.components("v0.1.0",
			`=2}"]`, `=2}", --c=3, --a=1, --b=2]`, "serviceAccountName: manager",
			"serviceAccountName: manager\n      nodeSelector: {pool: a}",
			"        caBundle: Cg==\n        service", "        service",
		) + `
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: stale}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ` + b.name + `-stale}}`)})
	download := b.download("v0.1.0")
	download.Data["components"] = b.components("v0.1.0")
	must(t, b.c.Client.Update(t.Context(), download))
	return b, []client.Object{get[corev1.ServiceAccount](b, "stale"), get[rbacv1.ClusterRole](b, b.name+"-stale")}
}

// lookalikes are a user's objects that have the provider's labels.
func (b *bed) lookalikes() []client.Object {
	own := []client.Object{
		&corev1.Secret{ObjectMeta: b.meta("mine")}, &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: b.name + "-mine"},
		},
	}
	for _, obj := range own {
		obj.SetLabels(b.deployment().Labels)
		b.create(obj)
	}
	return own
}

func (b *bed) expectTakenOver(before *appsv1.Deployment) {
	b.Helper()
	after := b.deployment()
	equal(b, "the Deployment's spec", after.Spec, before.Spec)
	equal(b, "its generation", after.Generation, before.Generation)
	equal(b, "its owners", after.OwnerReferences, append(before.OwnerReferences, b.namespaceAsOwner()))
	for _, receipt := range b.provider.GetStatus().Receipts {
		obj := &unstructured.Unstructured{}
		obj.SetAPIVersion(receipt.APIVersion)
		obj.SetKind(receipt.Kind)
		must(b, b.c.Client.Get(b.Context(), client.ObjectKey{Namespace: receipt.Namespace, Name: receipt.Name}, obj))
		if slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == "manager" || e.Manager == "capi-operator"
		}) {
			b.Errorf("%s %s still has the operator among its managers", receipt.Kind, receipt.Name)
		}
	}
	equal(b, "downloads", b.forge.TakeRequests(), nil)
}

func TestAnInstallOfTheOperatorIsTakenOverInPlace(t *testing.T) {
	b, stale := withOperatorsInstall(t)
	bundle := b.injectCA("manager") // the worst case: the bundle is among the fields that we inherit
	b.patch(get[rbacv1.ClusterRole](b, b.name+"-manager"),
		`{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}`)
	before, own, hash := b.deployment(), b.lookalikes(), b.hash()
	service := get[corev1.Service](b, "webhook")

	b.m.Start(t)
	b.awaitNewHash(hash)
	b.await("Ready", true, "MinimumReplicasAvailable")
	b.expectTakenOver(before)
	b.expectCA(bundle)
	b.awaitGone(stale...)
	b.expectKept(append(own, before, b.download("v0.1.0"))...)
	equal(t, "the Service", get[corev1.Service](b, "webhook").Spec, service.Spec)
	equal(t, "aggregated rules", len(get[rbacv1.ClusterRole](b, b.name+"-manager").Rules), 1)
	flaps := b.m.Writes().Where(func(r settletest.Request) bool {
		return r.Subresource == "status" && strings.Contains(string(r.Body), `"False"`)
	})
	if len(flaps) > 0 {
		t.Errorf("a condition was False on the way: %s", flaps)
	}
	b.expectQuietAcrossRestart()

	// With either of the two managers left, this field would stay.
	b.setSpec(`{"deployment": {"nodeSelector": null}}`)
	b.awaitDeployment("no nodeSelector", func(d *appsv1.Deployment) bool {
		return d.Spec.Template.Spec.NodeSelector == nil
	})

	b.release("v0.1.0", "${REGION}", "from-gitlab")
	b.setSpec(`{"fetchConfig": {"url": "` + forgetest.GitLabURL + `"}}`)
	b.awaitRegion("from-gitlab")
}

func TestATakeoverSurvivesCrashes(t *testing.T) {
	b, stale := withOperatorsInstall(t)
	bundle, before := b.injectCA("cainjector"), b.deployment()
	b.crashAtEachStep(b.hasInstalled("v0.1.0"))
	b.expectTakenOver(before)
	b.expectCA(bundle)
	b.awaitGone(stale...)
}

func TestAProviderThatWasNeverTakenOverIsDeletedInFull(t *testing.T) {
	b, stale := withOperatorsInstall(t)
	kept := append(b.lookalikes(), b.crd(), b.download("v0.1.0"))
	gone := append(stale, b.provider, b.deployment(), b.webhooks(), get[rbacv1.ClusterRoleBinding](b, b.name+"-manager"))
	b.remove(b.provider)
	b.m.Start(t)
	b.awaitGone(gone...)
	b.expectKept(kept...)
}
