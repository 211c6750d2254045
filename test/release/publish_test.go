package release_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settle/settle/internal/remote/oci/ocitest"
)

// expectPublishing runs the release workflow's script against a real registry that demands TLS and a password.
func expectPublishing(t *testing.T, dist string) {
	need(t, "helm", helmSource)
	need(t, "skopeo", "Debian's package skopeo")
	const user, password = "releaser", "correct horse"
	registry, err := ocitest.StartDocker(t.Context(), ocitest.DockerOptions{Username: user, Password: password, TLS: true})
	if errors.Is(err, ocitest.ErrNotInstalled) {
		t.Skip(err)
	}
	check(t, err)
	defer registry.Close()
	home := t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, "ca.crt"), []byte(registry.CABundle), 0o600))
	env := []string{
		"HOME=" + home, "SSL_CERT_FILE=" + filepath.Join(home, "ca.crt"),
		"REGISTRY_USER=" + user, "REGISTRY_PASSWORD=" + password,
	}
	team := registry.Host + "/team"
	run(t, root(t), env, ".ci/publish", version, team, dist)

	// The configuration holds the digests of the layers.
	got := run(t, home, env, "skopeo", "inspect", "--config", "--creds="+user+":"+password,
		"docker://"+team+"/settle:"+version)
	if want := run(t, dist, env, "skopeo", "inspect", "--config", "oci-archive:"+imageArchive); got != want {
		t.Errorf("the registry has the image:\n%s\nwant:\n%s", got, want)
	}
	run(t, home, env, "helm", "pull", "--username="+user, "--password="+password,
		"oci://"+team+"/charts/settle", "--version=9.8.7")
	run(t, home, nil, "cmp", chartArchive, filepath.Join(dist, chartArchive))
}

func TestPublishingRefusesATagThatIsNoVersion(t *testing.T) {
	for _, tag := range []string{"1.2.3", "v1.2", "v01.2.3", "v1.2.3+build"} {
		out, err := exec.CommandContext(t.Context(), "../../.ci/publish", tag, "127.0.0.1:1", t.TempDir()).CombinedOutput()
		if err == nil || !strings.Contains(string(out), tag+" is not a version") {
			t.Errorf("%s: got %v, %s", tag, err, out)
		}
	}
}
