package provider_test

import (
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/settletest"
)

// A cluster has one core provider, so each test here has a cluster of its own.
func ownCluster(t *testing.T, crds ...string) *settletest.Cluster {
	t.Parallel()
	return settletest.Start(t, settletest.Options{Scheme: scheme, CRDs: append(crds, providerCRDs)})
}

// existing is a view of a provider that a test has applied.
func existing(t *testing.T, c *settletest.Cluster, kind *api.Kind, namespace, name string) *bed {
	b := &bed{T: t, c: c, provider: kind.New(), namespace: namespace, name: name}
	b.provider.SetNamespace(namespace)
	b.provider.SetName(name)
	return b
}

func TestTheExamplesAndAllKindsInstallWithTheGeneratedRole(t *testing.T) {
	c := ownCluster(t)
	c.ApplyFiles(t, "../../../config/rbac/providers")
	c.ApplyYAML(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: settle},
  roleRef: {kind: ClusterRole, name: settle-providers},
  subjects: [{kind: ServiceAccount, namespace: default, name: settle}]}`)
	forge := forgetest.Start(t)
	m := c.AsServiceAccount(t, "default", "settle").Run(t, func(mgr manager.Manager) error {
		return provider.Setup(mgr, provider.Options{Transport: forge.Transport})
	})

	// These three come from the built-in table.
	c.ApplyFiles(t, "../../../examples/providers/cluster-api.yaml")
	core, bootstrap := existing(t, c, api.Core, "capi-system", "cluster-api"), existing(t, c, api.Bootstrap,
		"capi-kubeadm-bootstrap-system", "kubeadm")
	core.await(api.ConditionInstalled, false, api.ReasonFetch,
		"https://github.com/kubernetes-sigs/cluster-api/releases/latest/core-components.yaml")
	bootstrap.await(api.ConditionPreflight, false, api.ReasonWaitingForCore)
	role := func(name string) string {
		return `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ` + name +
			`}, rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}`
	}
	forge.Publish(forgetest.Release{Tag: "v1.12.10", Files: map[string]string{
		"metadata.yaml": metadata, "core-components.yaml": role("core"),
		"bootstrap-components.yaml": role("bootstrap"), "control-plane-components.yaml": role("control-plane"),
	}})
	bootstrap.await("Ready", true, api.ReasonInstalled)
	existing(t, c, api.ControlPlane, "capi-kubeadm-control-plane-system", "kubeadm").
		await("Ready", true, api.ReasonInstalled)

	// The second example has a core of its own.
	c.ApplyFiles(t, "../../../examples/providers/offline.yaml")
	toyCore, demo := existing(t, c, api.Core, "demo-system", "cluster-api"), existing(t, c, api.Infrastructure,
		"demo-system", "demo")
	toyCore.await(api.ConditionPreflight, false, api.ReasonMoreThanOne, "capi-system")
	core.remove(core.provider)
	toyCore.await("Ready", true, api.ReasonInstalled)
	demo.awaitInstalled()
	demo.deploymentName = "demo-controller-manager"
	equal(t, "args", demo.container().Args, []string{"--region=eu-west", "--workers=4"})

	for kind, label := range map[*api.Kind]string{
		api.Bootstrap: "bootstrap-x", api.ControlPlane: "control-plane-x", api.Infrastructure: "infrastructure-x",
		api.Addon: "addon-x", api.IPAM: "ipam-x", api.RuntimeExtension: "runtime-extension-x",
	} {
		b := bedIn(t, c, kind, "x")
		b.store(release.Release{
			Version: "v0.1.0", Metadata: []byte(metadata),
			Components: []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}"),
		})
		b.create(b.provider)
		b.await("Ready", true, api.ReasonInstalled)
		account := get[corev1.ServiceAccount](b, "x")
		equal(t, "the provider label", account.Labels["cluster.x-k8s.io/provider"], label)
		equal(t, "the owners", account.OwnerReferences, []metav1.OwnerReference{
			{APIVersion: api.GroupVersion.String(), Kind: kind.Name, Name: "x", UID: b.provider.GetUID()}, b.namespaceAsOwner(),
		})
		equal(t, "the finalizers", b.provider.GetFinalizers(), []string{"provider.cluster.x-k8s.io"})
		equal(t, "the contract", b.provider.GetStatus().Contract, "v1beta2")
	}

	// A core that is in trouble costs the installed providers no write.
	m.Settle(t)
	m.Reset()
	toyCore.setSpec(`{"version": "v0.1.9"}`)
	toyCore.await("Ready", false, api.ReasonIncompatible)
	m.Settle(t)
	equal(t, "writes", len(m.Writes()), 1)
}

func TestMissingCertManagerHoldsTheWholeInstall(t *testing.T) {
	b := bedIn(t, ownCluster(t), api.Core, "cluster-api")
	b.publish("v0.1.0")
	b.start()
	b.expectRefused(api.ConditionInstalled, api.ReasonInstallFailed, "install cert-manager")
	b.c.InstallCRDs(t, certManagerCRDs)
	b.becomeReady()
}

// realRelease reads a release of Cluster API itself.
func realRelease(t *testing.T, folder, version, file string) release.Release {
	root := os.Getenv("SETTLE_TEST_DATA")
	if root == "" {
		t.Skip("set SETTLE_TEST_DATA to a folder with providers/cluster-api/VERSION/{metadata,core-components}.yaml")
	}
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(root, "providers", folder, version, name))
		must(t, err)
		return data
	}
	return release.Release{Version: version, Metadata: read("metadata.yaml"), Components: read(file)}
}

func TestClusterAPIItselfCostsTheWritesThatArePromised(t *testing.T) {
	old, next := realRelease(t, "cluster-api", "v1.12.10", "core-components.yaml"), realRelease(t, "cluster-api",
		"v1.13.5", "core-components.yaml")
	b := bedIn(t, ownCluster(t, certManagerCRDs), api.Core, "cluster-api")
	b.deploymentName, b.provider.GetSpec().Version = "capi-controller-manager", old.Version
	b.store(old)
	b.store(next)

	b.start()
	b.becomeReady()
	equal(t, "components", len(b.provider.GetStatus().Receipts), 25) // the 26th is the Namespace
	t.Logf("the first install took %d writes", len(b.m.Writes()))
	if writes := b.m.Writes(); len(writes) > 35 {
		t.Errorf("the first install took %d writes: %s", len(writes), writes)
	}

	b.m.Reset()
	b.m.Restart(t)
	b.patch(b.provider, `{"metadata": {"labels": {"team": "a"}}}`)
	b.setVariable("UNUSED", "x")
	b.patch(get[rbacv1.ClusterRole](b, "capi-aggregated-manager-role"),
		`{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}`)
	b.expectWrites(0)

	b.setSpec(`{"manager": {"verbosity": 3}}`)
	b.await("Ready", false, api.ReasonRollingOut)
	b.expectWrites(2, "apply deployments")
	b.becomeReady()
	b.expectWrites(1)

	hash := b.hash()
	b.setVariable("CLUSTER_TOPOLOGY", "true")
	b.awaitNewHash(hash)
	b.expectWrites(2, "apply deployments")
	b.becomeReady()
	b.m.Reset()

	b.remove(get[corev1.Service](b, "capi-webhook-service"))
	b.expectWrites(1, "apply services") // its receipt is new

	deployment := b.deployment()
	b.setSpec(`{"version": "v1.13.5"}`)
	b.becomeReady()
	b.expectKept(deployment)
	equal(t, "deletions in the upgrade",
		len(b.m.Writes().Where(func(r settletest.Request) bool { return r.Verb == "delete" })), 0)
	equal(t, "aggregated rules", len(get[rbacv1.ClusterRole](b, "capi-aggregated-manager-role").Rules), 1)
	b.expectQuietAcrossRestart()

	// The same cluster serves for a takeover of real components.
	kubeadm := bedIn(t, b.c, api.Bootstrap, "kubeadm")
	kubeadm.deploymentName, kubeadm.provider.GetSpec().Version = "capi-kubeadm-bootstrap-controller-manager", old.Version
	kubeadm.installAsOperator(realRelease(t, "bootstrap-kubeadm", old.Version, "bootstrap-components.yaml"))
	kubeadm.expectPlan(kubeadm.provider)
	before, hash := kubeadm.deployment(), kubeadm.hash()
	kubeadm.m.Start(t)
	kubeadm.awaitNewHash(hash)
	kubeadm.await("Ready", true, "MinimumReplicasAvailable")
	kubeadm.expectTakenOver(before)
	kubeadm.expectQuietAcrossRestart()

	var deployments appsv1.DeploymentList
	must(t, b.c.Client.List(t.Context(), &deployments, client.HasLabels{"clusterctl.cluster.x-k8s.io"}))
	equal(t, "Deployments with clusterctl's label", len(deployments.Items), 2)
}
