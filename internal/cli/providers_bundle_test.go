package cli

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// A bundleForge is a stand-in GitHub, which is all that the command and the controller can reach.
type bundleForge struct{ *forgetest.Server }

func (f bundleForge) publish(version string, files map[string]string) {
	files["metadata.yaml"] = `{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Metadata,
  releaseSeries: [{major: 0, minor: 0, contract: v1beta1}, {major: 0, minor: 1, contract: v1beta2}]}`
	f.Publish(forgetest.Release{Tag: version, Files: files})
}

func (f bundleForge) bundle(t *testing.T, input string, flags ...string) invocation {
	add := func(a *app) {
		addProviders(a)
		a.addCommand(a.providersCommand(provider.Options{Transport: f.Transport}))
	}
	return invokeWith(t.Context(), add, input, append([]string{"providers", "bundle", "-f", "-"}, flags...)...)
}

func (f bundleForge) goDown() {
	f.TakeRequests()
	f.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
}

func providerYAML(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: default}, spec: {%s}}\n",
		v1alpha2.GroupVersion, kind, name, spec)
}

func fromForge(file string) string {
	return fmt.Sprintf("fetchConfig: {url: %q}", "https://github.com/acme/demo/releases/latest/"+file)
}

func accountYAML(name string) string {
	return "{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + "}}\n"
}

func TestTheControllerInstallsFromABundleWithTheForgeDown(t *testing.T) {
	c := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(v1alpha2.AddToScheme), CRDs: []string{"../../config/crd/providers"},
	})
	f := bundleForge{forgetest.Start(t)}
	f.publish("v0.1.0", map[string]string{
		// It fits in a ConfigMap, but not in kubectl's annotation.
		"core-components.yaml": accountYAML("core") + strings.Repeat("# padding\n", 50_000),
		"small.yaml":           "\uFEFF---\r\n" + accountYAML("small"),
	})
	f.publish("v0.0.1+build", map[string]string{"small.yaml": accountYAML("pushed")})
	// The core's source is the one in clusterctl's table.
	manifests := providerYAML("CoreProvider", "cluster-api", "version: v0.1.0") +
		providerYAML("AddonProvider", "small", fromForge("small.yaml"))
	const forRegistry = "version: v0.0.1+build, configSecret: {name: login}, "
	pushed := providerYAML("ControlPlaneProvider", "pushed", forRegistry+fromForge("small.yaml"))
	bundled, toPush := f.bundle(t, manifests), f.bundle(t, pushed)
	if bundled.code != exitOK || strings.Count(bundled.stdout, "compressed: \"true\"") != 1 {
		t.Fatalf("got %+v", bundled)
	}

	f.goDown()
	c.Run(t, func(mgr manager.Manager) error { return provider.Setup(mgr, provider.Options{Transport: f.Transport}) })
	awaitAccount := func(t *testing.T, name string) {
		key := client.ObjectKey{Namespace: "default", Name: name}
		settletest.Eventually(t, func() error { return c.Client.Get(t.Context(), key, &corev1.ServiceAccount{}) })
	}
	kubectl, err := exec.LookPath("kubectl")
	if err != nil {
		t.Skip("kubectl is not on PATH; conda-forge's package kubernetes-client has it")
	}
	c.ApplyYAML(t, manifests)
	settletest.Eventually(t, func() error {
		if len(f.TakeRequests()) == 0 {
			return errors.New("the controller has not tried a download")
		}
		return nil
	})
	apply := exec.CommandContext(t.Context(), kubectl, "apply", "--kubeconfig", c.Kubeconfig, "-f", "-")
	apply.Stdin, apply.Env = strings.NewReader(bundled.stdout), []string{"HOME=" + t.TempDir()}
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	awaitAccount(t, "core")
	awaitAccount(t, "small")
	var kept corev1.ConfigMap
	err = c.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "addon-small-v0.1.0"}, &kept)
	if err != nil || len(kept.OwnerReferences) > 0 {
		t.Errorf("the bundled ConfigMap must stay the user's: %v, %v", kept.OwnerReferences, err)
	}
	unversioned := strings.ReplaceAll(manifests, "version: v0.1.0", "")
	if again := f.bundle(t, unversioned, "--kubeconfig", c.Kubeconfig); again.stdout != bundled.stdout {
		t.Errorf("the cluster's versions and downloads must give the same bundle: %+v", again)
	}

	t.Run("from a registry", func(t *testing.T) {
		const password = "correct-horse"
		options := ocitest.DockerOptions{Username: "robot", Password: password}
		registry, err := ocitest.StartDocker(context.WithoutCancel(t.Context()), options)
		if errors.Is(err, ocitest.ErrNotInstalled) {
			t.Skip(err)
		} else if err != nil {
			t.Fatal(err)
		}
		defer registry.Close()
		push := func(to string) invocation {
			got := f.bundle(t, pushed+toPush.stdout, "--to", to) // the ConfigMaps stand in for the forge
			if strings.Contains(got.stdout+got.stderr, password) {
				t.Errorf("the output has the password: %+v", got)
			}
			return got
		}
		to := "http://" + registry.Host + "/capi"
		t.Setenv("OCI_USERNAME", "")
		push(to).expectFailure(t, "the registry answered 401 Unauthorized; it needs a username and a password")
		t.Setenv("OCI_USERNAME", "robot")
		t.Setenv("OCI_PASSWORD", password+"-not")
		push(to).expectFailure(t, "the registry answered 401 Unauthorized; check the username")
		t.Setenv("OCI_PASSWORD", password)
		push(registry.Host+"/capi").expectFailure(t, "HTTP")
		push("http://robot:"+password+"@"+registry.Host+"/capi").expectFailure(t, "give neither a login nor a digest")
		address := to + "/control-plane-pushed"
		if got := push(to); got.stdout != "ControlPlaneProvider default/pushed v0.0.1+build "+address+"\n" {
			t.Fatalf("got %+v", got)
		}

		c.ApplyYAML(t, `{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default},
  stringData: {OCI_USERNAME: robot, OCI_PASSWORD: `+password+"}}\n"+
			providerYAML("ControlPlaneProvider", "pushed", forRegistry+fmt.Sprintf("fetchConfig: {oci: %q}", address)))
		awaitAccount(t, "pushed")
	})
}

const componentsWithImages = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager}
spec:
  replicas: ${REPLICAS}
  template:
    spec:
      initContainers: [{name: init, image: example.com/demo/init:1}]
      containers:
        - name: manager
          image: example.com/demo/manager:1
          env:
            - name: KEY
              value: ${ACCESS_KEY}
      volumes: [{name: data, image: {reference: example.com/demo/data:1}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sweep}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, image: "example.com/demo/sweep:${TAG:=1}"}]}}}}}
---
apiVersion: example.com/v1
kind: Pool
metadata: {name: workers}
spec: {image: a-machine-image, groups: [{pod: {containers: [{name: a, image: example.com/demo/worker:1}]}}]}
`

func TestABundleListsEveryImageOnce(t *testing.T) {
	f := bundleForge{forgetest.Start(t)}
	f.publish("v0.1.0", map[string]string{
		"a.yaml":        componentsWithImages,
		"variable.yaml": strings.Replace(componentsWithImages, "demo/init:1", "demo/init:1-${FLAVOUR}", 1),
	})
	addon := func(name, spec string) string {
		return providerYAML("AddonProvider", name, "version: v0.1.0, configSecret: {name: variables}, "+spec)
	}
	const secret = `---
{apiVersion: v1, kind: Secret, metadata: {name: variables}, stringData: {TAG: "2", FLAVOUR: x}}
`
	const others = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: settle}, spec: {template: {spec: {containers: [{image: no}]}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: more}
data: {manifests: "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: extra}]}}"}
`
	config := filepath.Join(t.TempDir(), "clusterctl.yaml")
	const override = "images: {addon-a/init: {repository: mirror.example.com}}"
	if err := os.WriteFile(config, []byte(override), 0o600); err != nil {
		t.Fatal(err)
	}
	plain, variable := fromForge("a.yaml"), addon("a", fromForge("variable.yaml"))
	for name, c := range map[string]struct {
		input, want string
		flags       []string
	}{
		"two providers, and no Secret": {
			input: addon("a", plain) + addon("b", plain), want: "data:1 init:1 manager:1 sweep:1 worker:1",
		},
		"variables": {input: variable + secret, want: "data:1 init:1-x manager:1 sweep:2 worker:1"},
		"additional manifests, among other kinds": {
			input: others + addon("a", plain+", additionalManifests: {name: more}"),
			want:  "data:1 init:1 manager:1 sweep:1 worker:1 extra",
		},
		"imageUrl and an override": {
			input: addon("a", plain+", deployment: {containers: [{name: manager, imageUrl: own.example.com/m:3}]}"),
			flags: []string{"--clusterctl-config", config},
			want:  "data:1 sweep:1 worker:1 mirror.example.com/init:1 own.example.com/m:3",
		},
	} {
		got := f.bundle(t, c.input, append(c.flags, "--images")...)
		if strings.ReplaceAll(got.stdout, "example.com/demo/", "") != strings.ReplaceAll(c.want, " ", "\n")+"\n" {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
	f.bundle(t, variable, "--images").expectFailure(t,
		"Deployment default/manager depends on variables that the Secret in spec.configSecret must set: FLAVOUR\n")
	withoutManifests := addon("a", plain+", additionalManifests: {name: more}")
	f.bundle(t, withoutManifests, "--images").expectFailure(t, "the ConfigMap default/more in spec.additionalManifests")
	if got := f.bundle(t, withoutManifests); got.code != exitOK || !strings.Contains(got.stdout, "${ACCESS_KEY}") {
		t.Errorf("the release needs neither the manifests nor the variables: %+v", got)
	}
}

func TestABundleWarnsOfWhatItsUserMustDo(t *testing.T) {
	f := bundleForge{forgetest.Start(t)}
	noise := make([]byte, 200<<10)
	_, _ = rand.Read(noise)
	f.publish("v0.1.0", map[string]string{"a.yaml": accountYAML("a")})
	f.publish("v0.1.2", map[string]string{"a.yaml": accountYAML("a") + "# " + hex.EncodeToString(noise)})
	got := f.bundle(t, providerYAML("AddonProvider", "a", "configSecret: {name: absent}, "+fromForge("a.yaml")))
	for _, want := range []string{"v0.1.2 was chosen", "needs --server-side", "default/absent is not"} {
		if !strings.Contains(got.stderr, want) || !strings.Contains(got.stdout, "addon-a-v0.1.2") {
			t.Errorf("got exit code %d and %q, want %q", got.code, got.stderr, want)
		}
	}
}

func TestABundleChoosesAVersionThatSuitsTheCore(t *testing.T) {
	f := bundleForge{forgetest.Start(t)}
	for _, version := range []string{"v0.0.1", "v0.1.0"} {
		f.publish(version, map[string]string{"a.yaml": accountYAML("a")})
	}
	got := f.bundle(t, providerYAML("AddonProvider", "a", fromForge("a.yaml"))+
		providerYAML("CoreProvider", "cluster-api", "version: v0.0.1, "+fromForge("a.yaml")))
	if !strings.Contains(got.stdout, "name: addon-a-v0.0.1\n") {
		t.Errorf("got %+v", got)
	}
}

func TestABundleHasTheConfigMapsThatSelectorsChoose(t *testing.T) {
	f := bundleForge{forgetest.Start(t)}
	example := editedProvidersExample(t)
	got := f.bundle(t, example)
	if strings.Count(got.stdout, "\nkind: ConfigMap\n") != 2 || strings.Contains(got.stdout, "eu-west") {
		t.Fatalf("got %+v", got)
	}
	withoutSources := editedProvidersExample(t, "kind: ConfigMap", "kind: Other")
	f.bundle(t, withoutSources).expectFailure(t, "no ConfigMap matches")
	if images := f.bundle(t, withoutSources+got.stdout, "--images"); images.stdout != "registry.k8s.io/pause:3.10\n" {
		t.Errorf("from the bundle: %+v", images)
	}
}

func TestABundleIsWholeOrNothing(t *testing.T) {
	f := bundleForge{forgetest.Start(t)}
	f.publish("v0.1.0", map[string]string{"a.yaml": accountYAML("a"), "b.yaml": accountYAML("b")})
	good := providerYAML("AddonProvider", "a", "version: v0.1.0, "+fromForge("a.yaml"))
	missing := providerYAML("AddonProvider", "b", "version: v0.1.9, "+fromForge("a.yaml"))
	namesake := strings.NewReplacer("default", "other", "a.yaml", "b.yaml").Replace(good)
	for message, c := range map[string][]string{
		"<stdin>:4: AddonProvider default/b: downloading from": {good + missing},

		"nothing to bundle":           {accountYAML("a")},
		"already defined":             {good + good},
		`did you mean "version"?`:     {strings.Replace(good, "version:", "versio:", 1)},
		"did you mean AddonProvider?": {good + strings.Replace(good, "AddonProvider", "AddonProvder", 1)},
		"run one after the other":     {good, "--images", "--to=127.0.0.1:1/capi"},
		"give no tag":                 {good, "--to=127.0.0.1:1/capi:v1"},
		"--to must be like":           {good, "--to="},
		"would get the same tag":      {good + namesake, "--to=127.0.0.1:1/capi"},
	} {
		f.bundle(t, c[0], c[1:]...).expectFailure(t, message)
	}
}
