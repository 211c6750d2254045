package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// metalExample starts a registry with these tags, and returns the OCI example pointed at it.
func metalExample(t *testing.T, tags ...string) (*ocitest.Registry, string) {
	t.Helper()
	registry, err := ocitest.Start(ocitest.Options{Auth: ocitest.Basic, Username: "robot", Password: "s3cret"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(registry.Close)
	for _, tag := range tags {
		if err := registry.PushImage("os/gardenlinux", tag, ocitest.Image{Architecture: "amd64"}); err != nil {
			t.Fatal(err)
		}
	}
	return registry, strings.Replace(string(examples.CloudProfile), "registry: registry.example.com",
		"registry: "+registry.Host+`
          insecure: true
          username: robot
          password: {namespace: default, name: login, key: password}`, 1)
}

const loginSecret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: s3cret}}\n"

func planProfiles(t *testing.T, manifests string, args ...string) invocation {
	return invokeWith(t.Context(), addCloudProfiles, manifests, append([]string{"plan", "-f", "-"}, args...)...)
}

func TestPlanRendersACloudProfileWithoutACluster(t *testing.T) {
	_, profile := metalExample(t, "1.10.0", "1877.14")
	want := invocation{stderr: "ManagedCloudProfile metal: image gardenlinux: skipped 1 tag as LooseVersion [see " +
		"source.oci.looseVersions]\n", stdout: `apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata:
  name: metal
spec:
  kubernetes:
    versions:
    - version: 1.33.5
  machineImages:
  - name: gardenlinux
    updateStrategy: major
    versions:
    - architectures:
      - amd64
      cri:
      - name: containerd
      version: 1.10.0
  machineTypes:
  - architecture: amd64
    cpu: "96"
    gpu: "0"
    memory: 384Gi
    name: m5.metal
    usable: true
  providerConfig:
    apiVersion: ironcore-metal.provider.extensions.gardener.cloud/v1alpha1
    kind: CloudProfileConfig
    machineImages:
    - name: gardenlinux
      versions:
      - architecture: amd64
        image: mirror.example.com/os/gardenlinux:1.10.0
        version: 1.10.0
  regions:
  - name: region-a
  type: ironcore-metal
`}
	if diff := cmp.Diff(want, planProfiles(t, profile+loginSecret), cmp.AllowUnexported(invocation{})); diff != "" {
		t.Error(diff)
	}
	// Its own output can stand in for the live profile.
	got := planProfiles(t, profile+loginSecret+"---\n"+want.stdout, "-o", "diff")
	if got.code != exitOK || got.stdout != "" {
		t.Errorf("against its own output: %+v", got)
	}
}

func TestPlanRendersTheGlanceExample(t *testing.T) {
	cloud := glancetest.NewFake(t, glancetest.RegionOne, glancetest.RegionTwo)
	id := cloud.Upload(t, glancetest.RegionTwo, glancetest.Image{Name: glancetest.Name("1877.13")})
	registry, err := ocitest.Start(ocitest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer registry.Close()
	if err := registry.PushComponent("landscape/setup", "1.0.0", ocitest.Component{
		APIServers: []string{"1.33.5"}, VersionData: "providers: [{name: openstack, versions: [{version: 1.33.5}]}]",
	}); err != nil {
		t.Fatal(err)
	}
	example, err := os.ReadFile("../../examples/cloud-profiles/glance.yaml")
	if err != nil {
		t.Fatal(err)
	}
	got := planProfiles(t, strings.NewReplacer("https://identity.%s.example.com/v3", cloud.AuthURLFormat(), "change-me",
		glancetest.Password, "registry.example.com", registry.Host+"\n        insecure: true").Replace(string(example)),
		"-o", "diff")
	for _, want := range []string{"# add gardenlinux 1877.13.0 as supported", "# add Kubernetes 1.33.5", "id: " + id} {
		if got.code != exitFindings || !strings.Contains(got.stdout, want) {
			t.Errorf("got %+v, want exit code 1 and %q", got, want)
		}
	}
}

func TestPlanNamesWhatIsWrongWithAProfile(t *testing.T) {
	registry, profile := metalExample(t, "1.0.0")
	planProfiles(t, profile).expectFailure(t, "Secret default/login does not exist")
	for change, message := range map[[2]string]string{
		{"1.33.5", "1.30"}:                               `put it in quotes: "1.30"`,
		{"imageName", "imagename"}:                       `did you mean "imageName"?`,
		{"insecure: true", "versionOffset: -1"}:          "versionOffset: -1 must not be negative",
		{"insecure: true", "keepLatest: three"}:          "keepLatest",
		{"memory: 384Gi", "memory: 384GB"}:               "memory",
		{"registry: 127", "registry: https://127"}:       "source.oci",
		{"cobaltcore.dev/v1alpha1", "cobaltcore.dev/v1"}: "write cloudprofilesync.cobaltcore.dev/v1alpha1",
	} {
		planProfiles(t, strings.Replace(profile, change[0], change[1], 1)+loginSecret).expectFailure(t, message)
	}
	registry.Fail(ocitest.Fault{Status: http.StatusNotFound})
	planProfiles(t, profile+loginSecret).expectFailure(t, "404")
}

func TestPlanAgreesWithTheController(t *testing.T) {
	c := settletest.Start(t, settletest.Options{
		CRDs: []string{"../../config/crd/cloud-profiles", "../../config/crd/stand-ins"},
	})
	registry, profile := metalExample(t, "1.0.0", "2.0.0", "3.0.0")
	c.ApplyFiles(t, "../../examples/cloud-profiles") // the schema takes them; the selector keeps the controller off
	c.ApplyYAML(t, strings.Replace(profile, "name: metal", "name: metal\n  labels: {test: this}", 1)+loginSecret+`---
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata: {name: user}
spec: {cloudProfileName: metal,
  provider: {workers: [{name: a, machine: {image: {name: gardenlinux, version: 1.0.0}}}]}}`)

	ctx, stop := context.WithCancel(t.Context())
	cacheDir, ended := t.TempDir(), make(chan invocation)
	go func() {
		ended <- invokeWith(ctx, addCloudProfiles, "", "run", cloudProfiles, "--kubeconfig", c.Kubeconfig,
			"--selector=test=this", "--cache-dir", cacheDir, "--metrics-bind-address=0", "--health-probe-bind-address=0",
			"--zap-devel=false", "--enable-machine-image-capabilities", "--recheck-within=1h")
	}()
	settletest.Eventually(t, func() error {
		m := &unstructured.Unstructured{}
		m.SetGroupVersionKind(managedProfileKind)
		err := c.Client.Get(t.Context(), client.ObjectKey{Name: "metal"}, m)
		if status, _, _ := unstructured.NestedString(m.Object, "status", "status"); status != "Succeeded" {
			return fmt.Errorf("the status is %v (%w)", m.Object["status"], err)
		}
		return nil
	})
	stop()
	if got := <-ended; got.code != exitOK {
		t.Fatalf("the controller ended with %+v", got)
	}
	if cached, _ := filepath.Glob(cacheDir + "/oci/v1/*"); len(cached) != 1 {
		t.Errorf("the cache folder holds %q", cached)
	}

	args := []string{"-o", "diff", "--kubeconfig", c.Kubeconfig}
	if got := planProfiles(t, profile, args...); got != (invocation{stderr: "Nothing would change.\n"}) {
		t.Errorf("with no edit: %+v", got)
	}
	const ignored = "The Shoots in the files are ignored, since the cluster is the live state.\n"
	if got := planProfiles(t, profile+"---\n"+shootOn("a", "1.0.0"), args...); !strings.HasPrefix(got.stderr, ignored) {
		t.Errorf("with a Shoot in the files: %+v", got)
	}
	got := planProfiles(t, strings.Replace(profile, "insecure: true", "insecure: true\n          keepLatest: 1", 1),
		args...)
	want := "# deprecate gardenlinux 1.0.0: it stays only because it is in use\n# remove gardenlinux 2.0.0: " +
		"keepLatest is 1\n--- live/CloudProfile/metal\n"
	if got.code != exitFindings || !strings.HasPrefix(got.stdout, want) {
		t.Errorf("with a window: %+v\nwant exit code 1 and:\n%s", got, want)
	}
	checkQuestionsInCluster(t, c, registry,
		strings.Replace(profile, "insecure: true", "insecure: true\n          keepLatest: 1", 1))

	const gone = "ManagedCloudProfile metal is in the cluster and not in the files; if it is deleted, " +
		"its CloudProfile would "
	args = append(args, "--prune")
	if got := planProfiles(t, profile, args...); strings.Contains(got.stderr, gone) ||
		!strings.Contains(got.stdout, "--- live/ManagedCloudProfile/openstack") {
		t.Errorf("with one of the files: %+v", got)
	}
	if got := planProfiles(t, "", args...); got.code != exitFindings ||
		!strings.Contains(got.stdout, gone+"stay, with nobody to update it, because it is in use") {
		t.Errorf("with no file: %+v", got)
	}
	c.ApplyYAML(t, `{apiVersion: core.gardener.cloud/v1beta1, kind: Shoot, metadata: {name: user}, spec: `+
		`{cloudProfileName: other}}`)
	planProfiles(t, "", append(args, "--fail-on=disruption")...).succeeded(t, gone+"be deleted too",
		"--- live/CloudProfile/metal")
}

func TestAProjectsSecretIsSentNowhereByDefault(t *testing.T) {
	c := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(v1alpha1.AddToScheme), CRDs: []string{
			"../../config/crd/cloud-profiles", "../../config/crd/stand-ins",
		},
	})
	registry, profile := metalExample(t, "1.0.0")
	from := func(namespace string) string {
		return strings.Replace(profile, "namespace: default", "namespace: "+namespace, 1)
	}
	for _, namespace := range []string{"default", "garden", "garden-dev"} {
		c.ApplyYAML(t, strings.Replace(loginSecret, "name: login", "name: login, namespace: "+namespace, 1))
	}
	const wantError = "only read from namespace default, garden, not from garden-dev; move the Secret, or name its " +
		"namespace in --secret-namespaces"
	registry.TakeCounts()
	planProfiles(t, from("garden-dev"), "--kubeconfig", c.Kubeconfig).expectFailure(t, wantError)

	c.ApplyYAML(t, from("garden-dev"))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan invocation)
	go func() {
		ended <- invokeWith(ctx, addCloudProfiles, "", "run", cloudProfiles, "--kubeconfig", c.Kubeconfig,
			"--metrics-bind-address=0", "--health-probe-bind-address=0")
	}()
	settletest.Eventually(t, func() error {
		var m v1alpha1.ManagedCloudProfile
		err := c.Client.Get(t.Context(), client.ObjectKey{Name: "metal"}, &m)
		if err != nil || !strings.Contains(fmt.Sprint(m.Status.Conditions), wantError) {
			return fmt.Errorf("the conditions are %v (%w)", m.Status.Conditions, err)
		}
		return nil
	})
	stop()
	<-ended
	if registry.Counts().Total > 0 {
		t.Errorf("the registry saw %+v", registry.Counts())
	}

	planProfiles(t, from("garden"), "--kubeconfig", c.Kubeconfig, "--secret-namespaces=garden-dev").
		expectFailure(t, "not from garden;")
	for _, allowed := range [][]string{
		{"default"}, {"garden"}, {"garden-dev", "--secret-namespaces=garden-dev"}, {"garden-dev", "--secret-namespaces=*"},
	} {
		got := planProfiles(t, from(allowed[0]), append([]string{"--kubeconfig", c.Kubeconfig}, allowed[1:]...)...)
		if got.code != exitOK {
			t.Errorf("%v: %+v", allowed, got)
		}
	}
}
