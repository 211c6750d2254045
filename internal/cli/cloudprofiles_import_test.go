package cli

import (
	"strings"
	"testing"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

const handWritten = `---
apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata: {name: metal, labels: {team: compute}}
spec:
  type: ironcore-metal
  kubernetes: {versions: [{version: 1.33.5, classification: supported}]}
  machineImages:
  - name: gardenlinux
    updateStrategy: minor
    versions:
    - {version: 2.1.0, classification: supported, cri: [{name: containerd, containerRuntimes: [{type: gvisor}]}]}
    - {version: 1.1.0, classification: deprecated, expirationDate: "2020-01-01T00:00:00Z"}
    - {version: 1.0.0, classification: deprecated, expirationDate: "2020-01-01T00:00:00Z"}
  machineTypes: [{name: m5.metal, cpu: "96", gpu: "0", memory: 384Gi}]
  regions: [{name: RegionOne}]
  providerConfig:
    machineImages: [{name: gardenlinux, versions: [{version: 2.1.0, image: "mirror.example.com/os:2.1.0"}]}]
`

func importProfiles(t *testing.T, manifests string, args ...string) invocation {
	add := func(a *app) {
		addCloudProfiles(a)
		a.addCommand(a.cloudProfilesCommand())
	}
	return invokeWith(t.Context(), add, manifests, append([]string{cloudProfiles, "import", "-f", "-"}, args...)...)
}

func expectAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestThePlanOfAnImportChangesNothing(t *testing.T) {
	t.Parallel()
	input := handWritten + loginSecret + strings.Replace(handWritten, "name: metal", "name: second", 1)
	got := importProfiles(t, input)
	if got.code != exitOK || got.stderr != "" || strings.Count(got.stdout, "adopt: true") != 2 {
		t.Fatalf("got %+v", got)
	}
	if plan := planProfiles(t, got.stdout+input, "-o", "diff"); plan != (invocation{stderr: "Nothing would change.\n"}) {
		t.Errorf("its plan: %+v", plan)
	}
	if named := importProfiles(t, input, "second"); named.stdout != strings.Split(got.stdout, "---\n")[1] {
		t.Errorf("by name: %+v", named)
	}
}

func TestAnImportSaysWhatIsInItsWay(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		old, new, message string
		code              int
	}{
		{"cpu:", "tpu: 1, cpu:", "spec.machineTypes[0].tpu is unknown", exitFindings},
		{"1.33.5", "banana", "Gardener would refuse spec.cloudProfile.kubernetes.versions[0]", exitFindings},
		{"team: compute", "kustomize.toolkit.fluxcd.io/name: apps", "belongs to the Flux Kustomization apps", exitOK},
		{"labels:", "managedFields: [{manager: helm, fieldsV1: {f:spec: {}}}], labels:", "was written by Helm", exitOK},
		{"labels:", "ownerReferences: [{kind: Garden, name: g, controller: true}], labels:", "cannot be adopted",
			exitFindings},
		{"labels:", "ownerReferences: [{kind: ManagedCloudProfile, name: metal, controller: true}], labels:",
			"would lose its sources", exitFindings},
		{"name: metal", "name: Metal", "metadata.name: Invalid value", exitFailure},
		{"1.33.5", "1.30", `put it in quotes: "1.30"`, exitFailure},
		{"kind: CloudProfile", "kind: Cloudprofile", "did you mean CloudProfile?", exitFailure},
		{"kind: CloudProfile", "kind: Seed", "no object of the kind", exitFailure},
		{"---\n", handWritten + "---\n", "already defined", exitFailure},
	} {
		got := importProfiles(t, strings.Replace(handWritten, c.old, c.new, 1))
		if got.code != c.code || !strings.Contains(got.stderr, c.message) || (got.stdout == "") != (c.code == exitFailure) {
			t.Errorf("with %q: got %+v, want exit code %d and %q", c.new, got, c.code, c.message)
		}
	}
	for args, message := range map[string]string{
		"other":                              `no CloudProfile "other", but only metal`,
		"--oci-secret=a/b":                   "needs a value for --oci",
		"--oci=robot:s3cret@127.0.0.1/os":    "no login",
		"--oci=127.0.0.1/os --oci-secret=s3": "must name a Secret",
		"--oci=127.0.0.1/os --image=ubuntu":  "of: gardenlinux",
		"--glance=http://127.0.0.1":          "needs --glance-secret",
	} {
		got := importProfiles(t, handWritten, strings.Fields(args)...)
		got.expectFailure(t, message)
		if strings.Contains(got.stderr, "s3") {
			t.Errorf("a credential is repeated: %s", got.stderr)
		}
	}
}

func TestAnImportProposesRegistriesAndShowsWhatTheyChange(t *testing.T) {
	t.Parallel()
	registry, _ := metalExample(t, "1.0.0", "1.1.0", "2.1.0", "2.2.0")
	for _, tag := range []string{"v1.33.5", "v1.33.6", "v1.34.0"} {
		if err := registry.PushImage("kubernetes", tag, ocitest.Image{}); err != nil {
			t.Fatal(err)
		}
	}
	input := handWritten + loginSecret + `---
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata: {name: user}
spec: {cloudProfileName: metal, provider: {workers: [{name: a, machine: {image: {name: gardenlinux, version: 1.1.0}}}]}}
`
	from := func(flag, repository string) []string {
		return []string{
			flag, "http://" + registry.Host + "/" + repository, flag + "-username=robot",
			flag + "-secret=default/login:password",
		}
	}
	got := importProfiles(t, input, append(from("--oci", "os/gardenlinux"), from("--kubernetes", "kubernetes")...)...)
	if got.code != exitOK || strings.Contains(got.stdout, "version:") ||
		strings.Contains(got.stdout+got.stderr, "s3cret") {
		t.Fatalf("the base must list no version: %+v", got)
	}
	expectAll(t, got.stderr, "3 versions would change", "| gardenlinux 2.2.0 | not listed | preview |",
		"| gardenlinux 1.0.0 | deprecated, expired | removed |", "| Kubernetes 1.33.6 | not listed | preview |")
	plan := planProfiles(t, got.stdout+input).stdout
	expectAll(t, plan, "mirror.example.com/os:2.2.0", "version: 1.1.0")
	if strings.Count(plan, "gvisor") < 2 {
		t.Errorf("the new version lacks gVisor:\n%s", plan)
	}

	importProfiles(t, input, from("--kubernetes", "os/gardenlinux")...).
		expectFailure(t, "offers none of the listed versions of Kubernetes")
}

func TestAnImportProposesGlance(t *testing.T) {
	t.Parallel()
	cloud := glancetest.NewFake(t, glancetest.RegionOne)
	var ids []string
	for _, version := range []string{"2.1", "2.2", "2.3", "2.4"} { // more than the default window
		ids = append(ids, cloud.Upload(t, glancetest.RegionOne, glancetest.Image{Name: glancetest.Name(version)}))
	}
	input := strings.NewReplacer("ironcore-metal", "openstack", "s3cret", glancetest.Password,
		`image: "mirror.example.com/os:2.1.0"`, "regions: [{name: RegionOne, id: "+ids[0]+"}]").
		Replace(handWritten + loginSecret)
	got := importProfiles(t, input, "--glance", cloud.AuthURLFormat(), "--glance-secret=default/login:password",
		"--glance-username", glancetest.Username, "--glance-project", glancetest.Project)
	if got.code != exitOK || strings.Contains(got.stdout, "2.1.0") {
		t.Fatalf("the source must take 2.1.0 over: %+v", got)
	}
	expectAll(t, got.stderr, "each of gardenlinux 1.1.0, 1.0.0 stays in the base", "3 versions would change")
	expectAll(t, planProfiles(t, got.stdout+input).stdout, ids...)
}
