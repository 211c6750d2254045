package provider_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/settletest"
)

// withRealCore returns a cluster with Cluster API itself, less the webhooks, which no pod would answer.
func withRealCore(t *testing.T) *settletest.Cluster {
	r := realRelease(t, "cluster-api", "v1.12.10", "core-components.yaml")
	b := bedIn(t, settletest.Start(t, settletest.Options{Scheme: scheme, CRDs: []string{providerCRDs, certManagerCRDs}}),
		api.Core, "cluster-api")
	b.deploymentName, b.provider.GetSpec().Version, b.opts.Inventory = "capi-controller-manager", r.Version, true
	b.provider.GetSpec().Patches = []api.Patch{
		{Target: &api.PatchTarget{Group: "admissionregistration.k8s.io"}, Patch: "webhooks: null"},
	}
	b.store(r)
	return b.install().c
}

func withInfrastructure(t *testing.T, c *settletest.Cluster) *bed {
	b := bedIn(t, c, api.Infrastructure, "moved")
	b.opts.Inventory = true
	b.store(b.plainRelease(""))
	return b.install()
}

func namedObject(kind schema.GroupVersionKind, namespace, name string) client.Object {
	obj := objects.Unstructured(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func TestClusterctlMovesAClusterByTheInventory(t *testing.T) {
	t.Parallel()
	source, target := withRealCore(t), withRealCore(t)
	program, err := exec.CommandContext(t.Context(), "go", "tool", "-n", "clusterctl").Output()
	must(t, err)
	move := func() (string, error) {
		cmd := exec.CommandContext(t.Context(), strings.TrimSpace(string(program)), "move",
			"--kubeconfig", source.Kubeconfig, "--to-kubeconfig", target.Kubeconfig, "--namespace", "default")
		cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "CLUSTERCTL_DISABLE_VERSIONCHECK=true"}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}

	from := withInfrastructure(t, source)
	source.ApplyYAML(t,
		`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: workload, namespace: default},
  spec: {infrastructureRef: {apiGroup: moved.example.com, kind: Widget, name: workload}}}`)
	cluster := namedObject(schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: "v1beta2", Kind: "Cluster"},
		"default", "workload")
	must(t, source.Client.Status().
		Patch(t.Context(), cluster, mergePatch(`{"status": {"initialization": {"infrastructureProvisioned": true},
		"conditions": [{"type": "ControlPlaneInitialized", "status": "True", "reason": "Test", "message": "",
			"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)))
	widget := from.widget("default", "workload")
	from.create(widget)
	from.patch(widget, `{"metadata": {"ownerReferences": [
		{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": "workload", "uid": "`+string(cluster.GetUID())+
		`"}]}}`)
	login := &corev1.Secret{ObjectMeta: from.meta("login")} // only the provider's entry leads clusterctl to its namespace
	login.Labels = map[string]string{"clusterctl.cluster.x-k8s.io/move": ""}
	from.create(login)

	if out, err := move(); err == nil || !strings.Contains(out, "infrastructure-moved not found in the target cluster") {
		t.Fatalf("to a cluster without the provider: %v\n%s", err, out)
	}
	to := withInfrastructure(t, target)
	if out, err := move(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	from.awaitGone(cluster, widget)
	for _, obj := range []client.Object{cluster, widget, login} {
		must(t, target.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
	}
	from.expectWrites(0)
	to.expectWrites(0)

	entry := objects.Unstructured(schema.GroupVersionKind{
		Group: "clusterctl.cluster.x-k8s.io", Version: "v1alpha3", Kind: "Provider",
	})
	to.publish("v0.2.0")
	to.setSpec(`{"version": "v0.2.0"}`)
	to.awaitInstalled()
	must(t, target.Client.Get(t.Context(), client.ObjectKey{Namespace: to.namespace, Name: "infrastructure-moved"}, entry))
	equal(t, "the version in the inventory", entry.Object["version"], "v0.2.0")
	to.expectQuietAcrossRestart()
	to.patch(to.provider, `{"metadata": {"annotations": {"`+api.ForceDeleteAnnotation+`": "true"}}}`)
	to.remove(to.provider)
	to.awaitGone(entry)
}
