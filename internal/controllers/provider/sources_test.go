package provider_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

func (b *bed) release(version string, edits ...string) {
	b.forge.Publish(forgetest.Release{
		Tag: version, Files: map[string]string{"metadata.yaml": metadata, "components.yaml": b.components(version, edits...)},
	})
}

func (b *bed) download(version string) *corev1.ConfigMap {
	return get[corev1.ConfigMap](b, "infrastructure-"+b.name+"-"+version)
}

func outage(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, fmt.Sprint("request ", time.Now().UnixNano()), http.StatusServiceUnavailable)
}

func TestADownloadIsMadeOnce(t *testing.T) {
	b := newBed(t)
	padding := "# " + strings.Repeat("large ", 200_000) + "\n# A small"
	b.release("v0.1.0")
	b.release("v0.1.1", "# A small", padding)
	b.provider.GetSpec().Version, b.provider.GetSpec().FetchConfig = "", &api.FetchConfig{URL: forgetest.GitHubURL}
	b.install()
	equal(t, "the version that was chosen", b.provider.GetSpec().Version, "v0.1.1")
	kept := b.download("v0.1.1")
	equal(t, "the download's labels", kept.Labels, map[string]string{
		"managed-by.operator.cluster.x-k8s.io": "true", "provider.cluster.x-k8s.io/name": b.name,
		"provider.cluster.x-k8s.io/type": "infrastructure", "provider.cluster.x-k8s.io/version": "v0.1.1",
	})
	equal(t, "compressed", kept.Annotations[release.CompressedAnnotation], "true")
	equal(t, "the download's owner", kept.OwnerReferences[0].UID, b.provider.GetUID())

	b.forge.TakeRequests()
	b.forge.Fail(outage)
	b.expectQuietAcrossRestart()
	b.setVariable("REGION", "us-east")
	b.awaitRegion("us-east")
	b.expectWrites(2, "apply configmaps")
	equal(t, "requests during the outage", b.forge.TakeRequests(), nil)

	b.setSpec(`{"version": "v0.2.0"}`)
	b.expectRefused(api.ConditionInstalled, api.ReasonFetch, forgetest.GitHubURL, "503 Service Unavailable")
	b.expectQuietAcrossRestart() // though each answer differs
	b.release("v0.2.0")
	b.forge.Fail(nil)
	b.awaitInstalled()
	b.expectKept(kept) // the upgrade can still be called off
	bundled := kept.DeepCopy()
	bundled.ObjectMeta = b.meta("infrastructure-" + b.name + "-v0.2.9")
	bundled.Labels = kept.Labels
	b.create(bundled)
	b.becomeReady()
	b.awaitGone(kept)
	b.expectKept(bundled, b.download("v0.2.0"))

	b.release("v0.2.0", "${REGION}", "from-gitlab")
	b.setSpec(`{"fetchConfig": {"url": "` + forgetest.GitLabURL + `"}}`)
	b.awaitRegion("from-gitlab")
}

func TestAProviderMadeAgainInheritsTheDownload(t *testing.T) {
	b := newBed(t)
	b.release("v0.1.0")
	b.provider.GetSpec().FetchConfig = &api.FetchConfig{URL: forgetest.GitHubURL}
	manifest := b.provider.DeepCopyObject()
	b.install()
	b.forge.Fail(outage)
	makeAgain := func() []metav1.OwnerReference {
		b.remove(b.provider)
		b.awaitGone(b.provider)
		b.provider = manifest.DeepCopyObject().(api.Provider)
		b.create(b.provider)
		b.becomeReady()
		b.expectQuietAcrossRestart()
		return b.download("v0.1.0").OwnerReferences
	}

	owners := makeAgain()
	equal(t, "the download's owners", owners, []metav1.OwnerReference{
		{APIVersion: api.GroupVersion.String(), Kind: "InfrastructureProvider", Name: b.name, UID: b.provider.GetUID()},
	})

	b.patch(b.download("v0.1.0"), `{"metadata": {"ownerReferences": null}}`)
	equal(t, "the owners of a download that the user set free", makeAgain(), nil)
}

func TestARefusedTokenOrARateLimitIsNamed(t *testing.T) {
	b := newBed(t)
	b.release("v0.1.0")
	b.forge.MakePrivate("right-token")
	b.forge.Fail(forgetest.GitHubRateLimit(time.Hour))
	b.provider.GetSpec().FetchConfig = &api.FetchConfig{URL: forgetest.GitHubURL}
	b.start()
	b.expectRefused(api.ConditionInstalled, api.ReasonFetch, "rate limit")
	b.m.Settle(t)
	b.m.ExpectQuiet(t) // longer than the first pause after another failure
	equal(t, "requests while the limit lasts", len(b.forge.TakeRequests()), 1)

	b.forge.Fail(nil)
	b.setVariable("github-token", "wrong-token")
	b.expectRefused(api.ConditionPreflight, api.ReasonInvalidGitHubToken, "github-token")
	b.setVariable("github-token", "right-token\n")
	b.becomeReady()
	text := fmt.Sprint(b.m.Logs(), b.provider, b.download("v0.1.0"))
	if strings.Contains(text, "wrong-token") || strings.Contains(text, "right-token") {
		t.Error("a token is in the log, the provider or the download")
	}
}

func TestTheCacheFolderOutlivesTheCluster(t *testing.T) {
	b := newBed(t)
	b.release("v0.1.0")
	b.opts.CacheDir = t.TempDir()
	b.provider.GetSpec().FetchConfig = &api.FetchConfig{URL: forgetest.GitLabURL}
	manifest := b.provider.DeepCopyObject().(api.Provider)
	b.install()
	b.remove(b.provider)
	b.awaitGone(b.provider)
	b.remove(b.download("v0.1.0"))
	b.forge.TakeRequests()
	b.provider = manifest
	b.create(manifest)
	b.becomeReady()
	b.download("v0.1.0")
	equal(t, "requests", b.forge.TakeRequests(), nil)
}

func TestDeletingADownloadFetchesItAnew(t *testing.T) {
	b := newBed(t)
	b.release("v0.1.0", "${REGION}", "${MISSING}")
	b.opts.CacheDir = t.TempDir()
	b.provider.GetSpec().FetchConfig = &api.FetchConfig{URL: forgetest.WebURL}
	b.start()
	b.await(api.ConditionInstalled, false, api.ReasonFetch, "MISSING")
	b.m.Settle(t)
	b.release("v0.1.0")
	b.remove(b.download("v0.1.0"))
	b.becomeReady()

	b.m.Stop(t)
	b.release("v0.1.0", "${REGION}", "published-again")
	b.remove(b.download("v0.1.0"))
	b.m.Start(t)
	b.awaitRegion("published-again")
	b.m.Settle(t) // until then the answer of a moment ago would serve

	b.forge.Fail(outage)
	b.remove(b.download("v0.1.0"))
	b.await(api.ConditionInstalled, true, api.ReasonInstalled, "the cache folder's copy is in use", "503")
	b.patch(get[corev1.ConfigMap](b, "settings"), `{"data": {"region": "by-hand"}}`)
	b.awaitRegion("published-again")
	b.forge.Fail(nil)
	b.m.Restart(t) // which spares the wait for the next try
	old := &corev1.ConfigMap{ObjectMeta: b.meta("infrastructure-" + b.name + "-v0.1.0")}
	settletest.Eventually(t, func() error { return b.c.Client.Get(t.Context(), client.ObjectKeyFromObject(old), old) })

	b.release("v0.2.0")
	b.setSpec(`{"version": "v0.2.0"}`)
	b.becomeReady()
	b.awaitGone(old)
	files, err := os.ReadDir(filepath.Join(b.opts.CacheDir, "providers"))
	must(t, err)
	equal(t, "files in the cache folder", len(files), 1)
}

func TestTheConfigSecretsImagesAndProvidersAreFollowed(t *testing.T) {
	b := newBed(t)
	b.setVariable("images", "all:\n  repository: mirror.test/capi\n")
	b.installAsOperator(release.Release{Version: "v0.1.0", Metadata: []byte(metadata),
		Components: []byte(b.components("v0.1.0", "registry.example.com/demo", "mirror.test/capi"))})
	download := b.download("v0.1.0")
	download.Data["components"] = b.components("v0.1.0")
	must(t, b.c.Client.Update(t.Context(), download))
	before, hash := b.deployment(), b.hash()
	b.m.Start(t)
	b.awaitNewHash(hash)
	b.expectTakenOver(before)

	b.m.Settle(t)
	b.m.Reset()
	b.setVariable("images", "{all: {repository: mirror.test/capi}, ipam-other: {tag: v9}}")
	b.expectWrites(0)
	b.setVariable("images", "all: {repositry: mirror.test/capi}")
	b.expectRefused(api.ConditionInstalled, api.ReasonImageOverride, "the key images", "repositry")
	b.setVariable("images", "all: {repository: second.test}")
	b.awaitDeployment("the second mirror", func(d *appsv1.Deployment) bool {
		return d.Spec.Template.Spec.Containers[0].Image == "second.test/manager:v0.1.0"
	})

	b.setSpec(`{"fetchConfig": null}`)
	for region, url := range map[string]string{"from-gitlab": forgetest.GitLabURL, "from-the-web": forgetest.WebURL} {
		b.release("v0.1.0", "${REGION}", region)
		b.setVariable("providers", fmt.Sprintf("[{name: %s, type: InfrastructureProvider, url: %q}]", b.name, url))
		b.awaitRegion(region)
	}
}

func TestOCIArtifactsComeFromTheRealRegistry(t *testing.T) {
	b := newBed(t)
	registry, err := ocitest.StartDocker(context.WithoutCancel(t.Context()), ocitest.DockerOptions{
		Username: "robot", Password: "correct-horse",
	})
	if errors.Is(err, ocitest.ErrNotInstalled) {
		t.Skip(err)
	}
	must(t, err)
	defer registry.Close()
	push := func(repository, tag, components string) {
		var layers []ocispec.Descriptor
		for title, content := range map[string]string{
			"metadata.yaml": metadata, "infrastructure-components.yaml": components,
		} {
			layer, err := registry.PushBlob(repository, "application/vnd.test", []byte(content))
			must(t, err)
			layer.Annotations = map[string]string{ocispec.AnnotationTitle: title}
			layers = append(layers, layer)
		}
		must(t, registry.PushArtifact(repository, tag, layers...))
	}
	push("first", "v0.1.0", b.components("v0.1.0"))
	push("second", "stable", b.components("v0.1.0", "${REGION}", "from-second"))

	b.provider.GetSpec().FetchConfig = &api.FetchConfig{OCI: "http://" + registry.Host + "/first"}
	b.start()
	b.expectRefused(api.ConditionInstalled, api.ReasonFetch, "needs a username and a password")
	b.setVariable("OCI_USERNAME", "robot")
	b.setVariable("OCI_PASSWORD", "correct-horse")
	b.becomeReady()
	equal(t, "the download's source", b.download("v0.1.0").Labels["provider.cluster.x-k8s.io/source"], "oci")

	b.setSpec(`{"fetchConfig": {"oci": "http://` + registry.Host + `/second:stable"}}`)
	b.awaitRegion("from-second")
	b.m.Settle(t)
	registry.Close()
	b.expectQuietAcrossRestart()
}

func TestClusterctlYAMLIsFollowed(t *testing.T) {
	b := newBed(t)
	b.release("v0.1.0")
	b.opts.PollInterval = 50 * time.Millisecond
	b.provider.GetSpec().FetchConfig = nil
	table := fmt.Sprintf("providers: [{name: %s, type: InfrastructureProvider, url: %q}]\n", b.name, forgetest.GitHubURL)
	b.writeConfig(table)
	b.install()

	hash := b.hash()
	b.writeConfig(table + "images: {infrastructure-other: {tag: v9}}\nREGION: ignored")
	b.expectWrites(0)
	b.writeConfig(table + "images: {all: {repository: mirror.example.com/capi}, infrastructure-" + b.name +
		"/manager: {tag: 1.30}}")
	b.awaitDeployment("the mirror", func(d *appsv1.Deployment) bool {
		return d.Spec.Template.Spec.Containers[0].Image == "mirror.example.com/capi/manager:1.30"
	})
	b.awaitNewHash(hash)
	b.expectWrites(2, "apply deployments")

	b.writeConfig("images: [")
	b.expectRefused(api.ConditionPreflight, api.ReasonFetchConfig, "clusterctl.yaml")
}

func TestADownloadReplacesNoConfigMapOfTheUsers(t *testing.T) {
	b := newBed(t)
	b.release("v0.1.0")
	own := &corev1.ConfigMap{ObjectMeta: b.meta("infrastructure-" + b.name + "-v0.1.0")}
	b.create(own)
	b.provider.GetSpec().FetchConfig = &api.FetchConfig{URL: forgetest.GitHubURL}
	b.start()
	b.expectRefused(api.ConditionInstalled, api.ReasonFetch, own.Name)
	b.remove(own)
	b.becomeReady()
}

func TestConfigSecretsCanBeConfinedToSomeNamespaces(t *testing.T) {
	b := newBed(t)
	allowed := b.c.Namespace(t)
	b.opts.SecretNamespaces = []string{allowed}
	b.publish("v0.1.0", "kind: ConfigMap", "kind: Secret", "\ndata:", "\nstringData:")
	b.start()
	b.expectRefused(api.ConditionPreflight, api.ReasonSecretUnreadable, "only read from namespace "+allowed)

	b.create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: allowed, Name: "variables"},
		StringData: map[string]string{"REGION": "elsewhere"},
	})
	b.setSpec(`{"configSecret": {"namespace": "` + allowed + `"}}`)
	b.becomeReady()
	equal(t, "a Secret among the components", string(get[corev1.Secret](b, "settings").Data["region"]), "elsewhere")
	b.expectQuietAcrossRestart()
}
