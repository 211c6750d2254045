package release_test

import (
	"debug/elf"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/match"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

const (
	imageUser = 65532
	cacheDir  = "/var/cache/settle"
)

// An unpackedImage is this platform's image as a container runtime sees it.
type unpackedImage struct {
	root   string
	config v1.Config
}

func unpackImage(t *testing.T, archive string) unpackedImage {
	dir := t.TempDir()
	run(t, dir, nil, "tar", "-xf", archive)
	top, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	manifest, err := top.IndexManifest()
	check(t, err)
	index, err := top.ImageIndex(manifest.Manifests[0].Digest)
	check(t, err)
	images, err := partial.FindImages(index, match.Platforms(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil || len(images) != 1 {
		t.Fatalf("found %d images for this platform: %v", len(images), err)
	}
	check(t, validate.Image(images[0]))
	file, err := images[0].ConfigFile()
	check(t, err)
	user := fmt.Sprintf("%d:%[1]d", imageUser)
	if file.Config.User != user || !slices.Equal(file.Config.Entrypoint, []string{"/settle"}) {
		t.Fatalf("the image's configuration is %+v", file.Config)
	}

	unpacked := unpackedImage{root: t.TempDir(), config: file.Config}
	check(t, os.Chmod(unpacked.root, 0o755))
	extract := exec.CommandContext(t.Context(), "tar", "-x", "-f", "-", "-C", unpacked.root)
	extract.Stdin = mutate.Extract(images[0])
	check(t, extract.Run())
	return unpacked
}

func expectStatic(t *testing.T, path string) {
	program, err := elf.Open(path)
	check(t, err)
	defer func() { check(t, program.Close()) }()
	if program.Section(".interp") != nil {
		t.Error("the binary is linked dynamically")
	}
}

// expectController runs the entry point as a kubelet would. Its only files are the image's and the Pod's volumes,
// its only credentials are a ServiceAccount's, and it can write nowhere but in the cache.
func (i unpackedImage) expectController(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("running the image as its own user needs root; run this test in a container")
	}
	cluster := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(v1alpha1.AddToScheme),
		CRDs:   []string{"../../config/crd/cloud-profiles", "../../config/crd/stand-ins"},
	})
	profile := createProfile(t, cluster)
	cmd := exec.Command(i.config.Entrypoint[0], "run", "cloud-profiles", "--leader-elect", "--cache-dir="+cacheDir,
		"--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0")
	cmd.Dir, cmd.Env = "/", append(i.mountVolumes(t, cluster), i.config.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: i.root, Credential: &syscall.Credential{Uid: imageUser, Gid: imageUser}}
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	check(t, cmd.Start())
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()

	settletest.Eventually(t, func() error {
		check(t, cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(profile), profile))
		if !meta.IsStatusConditionTrue(profile.Status.Conditions, "Ready") || profile.Status.ImageVersions != 1 {
			return fmt.Errorf("want a ready profile with one version, got %+v", profile.Status)
		}
		return nil
	})
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
	if run(t, i.root, nil, "find", "."+cacheDir, "-type", "f", "-user", fmt.Sprint(imageUser)) == "" {
		t.Errorf("user %d has written nothing into the cache", imageUser)
	}
}

// mountVolumes adds what a Pod gets, and returns the variables that go with that.
func (i unpackedImage) mountVolumes(t *testing.T, cluster *settletest.Cluster) (env []string) {
	const name, namespace = "settle", "default"
	account := cluster.AsServiceAccount(t, namespace, name).Config
	// The system tests check the chart's roles.
	check(t, cluster.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: namespace}},
	}))
	secrets := filepath.Join(i.root, "var/run/secrets/kubernetes.io/serviceaccount")
	cache := filepath.Join(i.root, cacheDir)
	check(t, os.MkdirAll(secrets, 0o755))
	check(t, os.WriteFile(filepath.Join(secrets, "token"), []byte(account.BearerToken), 0o644))
	check(t, os.WriteFile(filepath.Join(secrets, "ca.crt"), account.CAData, 0o644))
	check(t, os.WriteFile(filepath.Join(secrets, "namespace"), []byte(namespace), 0o644))
	check(t, os.MkdirAll(cache, 0o755))
	run(t, i.root, nil, "chmod", "-R", "a+rX", "var") // whatever the umask is
	check(t, os.Chown(cache, imageUser, imageUser))

	server, err := url.Parse(account.Host)
	check(t, err)
	return []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
}

// createProfile creates the example's profile, whose source is a registry with one version.
func createProfile(t *testing.T, cluster *settletest.Cluster) *v1alpha1.ManagedCloudProfile {
	registry, err := ocitest.Start(ocitest.Options{})
	check(t, err)
	t.Cleanup(registry.Close)
	var profile v1alpha1.ManagedCloudProfile
	check(t, yaml.Unmarshal(examples.ReleasePolicy, &profile))
	source := profile.Spec.MachineImageUpdates[0].Source.OCI
	source.Registry, source.Insecure = registry.Host, true
	check(t, registry.PushImage(source.Repository, "2150.0.0", ocitest.Image{Architecture: "amd64", Version: "2150.0.0"}))
	check(t, cluster.Client.Create(t.Context(), &profile))
	return &profile
}
