package system_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settle/settle/settletest"
)

const handWrittenProfile = `apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata:
  name: metal
  labels: {team: compute}
  annotations: {}
spec:
  type: ironcore-metal
  kubernetes: {versions: [{version: 1.33.5}]}
  machineImages: [{name: gardenlinux, versions: [{version: 1877.4.0}]}]
  machineTypes: [{name: m5.metal, cpu: "96", gpu: "0", memory: 384Gi}]
  regions: [{name: region-a}]
`

func TestThePageForMovingInLetsHelmDeleteNoCloudProfile(t *testing.T) {
	t.Parallel()
	work := t.TempDir()
	crds := []string{root + "/config/crd/cloud-profiles", root + "/config/crd/stand-ins"}
	m, steps := followPage(t, "cloud-profiles-migration.md", settletest.Options{CRDs: crds}, "WORK="+work)
	m.variables += "cd \"$WORK\"\n"
	write := func(name, content string) {
		path := filepath.Join(work, "profiles", name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	const upgrade = `helm upgrade --install "$release" "$chart" -n "$namespace" --create-namespace`
	profile := func() string {
		return m.run(`kubectl get cloudprofile "$profile" --ignore-not-found -o jsonpath='{.metadata.uid} ` +
			`{.metadata.labels.team}'`)
	}
	expectWarning := func(want string) {
		t.Helper()
		out := m.run(`settle plan -f first.yaml --kubeconfig "$kubeconfig" 2>&1 >plan.yaml`)
		if !strings.Contains(out, want) {
			t.Fatalf("the plan must warn that %s:\n%s", want, out)
		}
	}
	write("Chart.yaml", "{apiVersion: v2, name: profiles, version: 1.0.0}")

	t.Log("What the page warns of does happen.")
	write("templates/cloudprofile.yaml", handWrittenProfile)
	m.run(upgrade + `; settle cloud-profiles import --kubeconfig "$kubeconfig" >first.yaml`)
	expectWarning("belongs to the Helm release profiles, which may delete it")
	m.run(`cp first.yaml "$chart/templates/cloudprofile.yaml"; ` + upgrade)
	must(t, equal("the profile after a plain swap", profile(), ""))

	write("templates/cloudprofile.yaml", handWrittenProfile)
	m.run(upgrade)
	before := profile()
	must(t, equal("whether the profile is back", strings.HasSuffix(before, " compute"), true))
	m.startSettle("cloud-profiles")

	write("templates/cloudprofile.yaml", strings.Replace(handWrittenProfile, "{}", "{helm.sh/resource-policy: keep}", 1))
	m.run(steps[0])
	m.run(steps[1])
	expectWarning("still has the marks of the Helm release profiles")
	if out := m.run(steps[2]); !strings.HasSuffix(out, "labeled\nNothing would change.\n") {
		t.Errorf("the last plan must warn of nothing:\n%s", out)
	}
	again, _ := m.try(`settle cloud-profiles import --kubeconfig "$kubeconfig"`)
	must(t, equal("whether a second import skips it",
		strings.Contains(again, "skipped, since it has a ManagedCloudProfile"), true))
	must(t, equal("the profile after the steps", profile(), before))
	m.run(`helm uninstall "$release" -n "$namespace" --wait`)
	must(t, equal("the profile after an uninstall", profile(), before))
}
