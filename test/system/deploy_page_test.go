package system_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	resourcesv1 "github.com/gardener/gardener/pkg/apis/resources/v1alpha1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/settle/settle/settletest"
)

// fromDeployPage returns the block of docs/deploy.md that has some text.
func fromDeployPage(t *testing.T, blocks *regexp.Regexp, text string) string {
	for _, block := range blocks.FindAllStringSubmatch(string(readFile(t, root+"/docs/deploy.md")), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	t.Fatalf("the page has no block with %q", text)
	return ""
}

// runCommands runs a script in a folder that has the charts, and kubeconfigs by these names.
func runCommands(t *testing.T, script string, clusters map[string]*settletest.Cluster) {
	dir := t.TempDir()
	charts, err := filepath.Abs(root + "/charts")
	must(t, err)
	must(t, os.Symlink(charts, filepath.Join(dir, "charts")))
	for name, c := range clusters {
		must(t, os.Symlink(c.Kubeconfig, filepath.Join(dir, name)))
	}
	path := filepath.Dir(tool(t, "helm")) + ":" + filepath.Dir(tool(t, "kubectl"))
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + path, "KUBECONFIG=default.yaml", lessGC}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// schemalessCRD stands in for somebody else's cluster-scoped kind.
func schemalessCRD(kind, group string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[3]s}
spec:
  group: %[3]s
  scope: Cluster
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, strings.ToLower(kind), kind, group)
}

func takeOverACRD(t *testing.T, c *settletest.Cluster) {
	w := &world{owner: t, t: t, tenant: c, shared: c}
	c.ApplyYAML(t, schemalessCRD("ManagedCloudProfile", "cloudprofilesync.cobaltcore.dev"))
	profile := w.ref("ManagedCloudProfile", "", "inherited")
	w.create(profile, "{}")

	runCommands(t, fromDeployPage(t, shellBlock, "--take-ownership"), map[string]*settletest.Cluster{"default.yaml": c})
	crd, err := w.ref("CustomResourceDefinition", "", "managedcloudprofiles.cloudprofilesync.cobaltcore.dev").get()
	must(t, err)
	must(t, equal("the schema is Settle's", strings.Contains(fmt.Sprint(crd.Object["spec"]), "receipts"), true))

	w.helm(c, "uninstall", release)
	must(t, profile.exists(true))
}

// manageAVirtualGarden plays gardener-operator, with the names, labels and paths of Gardener 1.155.
func manageAVirtualGarden(t *testing.T, runtime *settletest.Cluster) {
	const generic = "generic-token-kubeconfig-0a1b2c3d"
	virtual := settletest.Start(t, clusterOptions)
	w := &world{owner: t, t: t, tenant: virtual, shared: runtime}
	for _, c := range w.clusters() {
		w.create(w.in(c, "Namespace", "", garden), "{}")
	}
	runtime.ApplyYAML(t, schemalessCRD("Garden", "operator.gardener.cloud")+`---
apiVersion: operator.gardener.cloud/v1alpha1
kind: Garden
metadata: {name: garden, annotations: {generic-token-kubeconfig.secret.gardener.cloud/name: `+generic+`}}`)
	f := newFront(t, virtual)
	w.create(w.in(runtime, "Secret", garden, generic), "stringData: {kubeconfig: %q}", genericTokenKubeconfig(t, f))

	runCommands(t, fromDeployPage(t, shellBlock, "values-gardener-operator.yaml"),
		map[string]*settletest.Cluster{"virtual-garden.yaml": virtual, "runtime.yaml": runtime})
	w.requestTokens()
	p := w.startPodIn(runtime, garden, release, "cloud-profiles")

	profile := w.ref("ManagedCloudProfile", "", "plain")
	w.create(profile, `spec: {cloudProfile: {type: example, kubernetes: {versions: [{version: 1.33.5}]},
  regions: [{name: one}], `+machineTypes+`}}`, 1)
	w.await(func() error { return w.list(profile.kind)[0].isReady() })
	w.await(p.ready)
	must(t, w.ref("CloudProfile", "", profile.name).exists(true))
	must(t, p.leads(true))
	if refusals := f.refusals(); len(refusals) > 0 {
		t.Errorf("the virtual garden refused %q", refusals)
	}

	metrics, err := p.scrape()
	must(t, err)
	must(t, equal("Go's memory limit in MiB", int(metrics.sum("go_gc_gomemlimit_bytes"))>>20, 512*9/10))
}

func genericTokenKubeconfig(t *testing.T, f *front) []byte {
	config, err := clientcmd.Load([]byte(f.kubeconfig(t, "")))
	must(t, err)
	for _, user := range config.AuthInfos {
		user.TokenFile = "/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig/token"
	}
	content, err := clientcmd.Write(*config)
	must(t, err)
	return content
}

// requestTokens gives each Secret that asks for one a token of the virtual garden.
func (w *world) requestTokens() {
	for _, secret := range w.listIn(w.shared, "Secret") {
		labels, annotations := secret.listed.GetLabels(), secret.listed.GetAnnotations()
		if labels[resourcesv1.ResourceManagerPurpose] != resourcesv1.LabelPurposeTokenRequest ||
			labels[resourcesv1.ResourceManagerClass] != resourcesv1.ResourceManagerClassGarden {
			continue
		}
		namespace, name := annotations[resourcesv1.ServiceAccountNamespace], annotations[resourcesv1.ServiceAccountName]
		must(w.t, w.ref("ServiceAccount", namespace, name).exists(false)) // Helm and Gardener would contend for it
		token := w.tenant.AsServiceAccount(w.t, namespace, name).Config.BearerToken
		w.patch(secret, "stringData: {%s: %s}", resourcesv1.DataKeyToken, token)
	}
}
