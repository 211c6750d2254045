// Package release_test uses Settle as people get it: from an archive, an image, go install and go get.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

const (
	module       = "github.com/settle/settle"
	version      = "v9.8.7"
	chartArchive = "settle-9.8.7.tgz"
	imageArchive = "settle_v9.8.7_image.tar"
	helmSource   = "conda-forge's package kubernetes-helm"
)

// run returns a command's standard output.
func run(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", command, err, out, &stderr)
	}
	return string(out)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func root(t *testing.T) string {
	path, err := filepath.Abs("../..")
	check(t, err)
	return path
}

func expectDemo(t *testing.T, settle string) {
	t.Helper()
	if out := run(t, t.TempDir(), nil, settle, "demo"); !strings.HasSuffix(out, " 0 API writes\n") {
		t.Errorf("the demo printed:\n%s", out)
	}
}

// need skips the test if a program is missing.
func need(t *testing.T, program, source string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not on PATH; %s has it", program, source)
	}
}

func TestARelease(t *testing.T) {
	dist := t.TempDir()
	run(t, root(t), nil, "make", "dist", "VERSION="+version, "REGISTRY=registry.example.com/team",
		"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "DIST="+dist)
	run(t, dist, nil, "tar", "-xzf", "settle_"+version+"_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz")
	settle := filepath.Join(dist, "settle")

	t.Run("the checksums", func(t *testing.T) {
		need(t, "shasum", "Debian's package perl")
		run(t, dist, nil, "shasum", "--algorithm=256", "--check", "checksums.txt")
		run(t, dist, nil, "grep", "-F", chartArchive, "checksums.txt")
	})
	t.Run("the binary", func(t *testing.T) {
		if out := run(t, dist, nil, settle, "version"); !strings.HasPrefix(out, "settle "+version+" ") {
			t.Errorf("the version is %q", out)
		}
		expectDemo(t, settle)
	})
	t.Run("the chart", func(t *testing.T) { expectChart(t, dist) })
	if runtime.GOOS != "linux" {
		return
	}
	t.Run("the image", func(t *testing.T) {
		unpacked := unpackImage(t, filepath.Join(dist, imageArchive))
		run(t, unpacked.root, nil, "cmp", "settle", settle)
		expectStatic(t, settle)
		t.Run("runs a controller", unpacked.expectController)
	})
	t.Run("publishing", func(t *testing.T) { expectPublishing(t, dist) })
}

func expectChart(t *testing.T, dist string) {
	need(t, "helm", helmSource)
	if out := run(t, dist, nil, "helm", "show", "chart", chartArchive); !strings.Contains(out, "\nversion: 9.8.7\n") {
		t.Errorf("the chart is:\n%s", out)
	}
	const values = "--set=controllers.guards.enabled=true"
	got := run(t, dist, nil, "helm", "template", chartArchive, values)
	want := run(t, root(t), nil, "helm", "template", "charts/settle", values,
		"--set=image.repository=registry.example.com/team/settle,image.tag="+version)
	if got != want {
		t.Errorf("the archive renders:\n%s\nThe repository, with the image's name, renders:\n%s", got, want)
	}
}

// This installs the last commit, not the working tree.
func TestGoInstall(t *testing.T) {
	need(t, "git", "Debian's package git")
	if _, err := os.Stat(filepath.Join(root(t), ".git")); err != nil {
		t.Skip("go install needs the history; get the repository with git clone")
	}
	origin, bin := t.TempDir(), t.TempDir()
	run(t, origin, nil, "git", "init", "--quiet", "--bare", "--initial-branch=main")
	run(t, origin, nil, "git", "fetch", "--quiet", "--update-shallow", root(t), "HEAD:main")
	commit := strings.TrimSpace(run(t, origin, nil, "git", "rev-parse", "main"))
	run(t, t.TempDir(), []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/settle@"+commit)
	expectDemo(t, filepath.Join(bin, "settle"))
}

func TestTheLibraryBringsNothingOfTheControllers(t *testing.T) {
	dir := t.TempDir()
	sums, err := os.ReadFile(filepath.Join(root(t), "go.sum"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(`package main

import (
	"`+module+`/apply"
	"`+module+`/converge"
	"`+module+`/poll"
)

func main() { println(apply.OwnerLabel, converge.ConditionReady, poll.ErrPending.Error()) }
`), 0o600))
	run(t, dir, nil, "go", "mod", "init", "example.com/operator")
	run(t, dir, nil, "go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+root(t))
	run(t, dir, nil, "go", "run", "-mod=mod", ".")
	compiled := run(t, dir, nil, "go", "list", "-deps", ".")
	if !strings.Contains(compiled, "sigs.k8s.io/controller-runtime/pkg/manager") {
		t.Fatalf("these are not the dependencies:\n%s", compiled)
	}
	heavy := regexp.MustCompile(`.*(gardener|gophercloud|cluster-api|etcd|oras|miekg).*`).FindAllString(compiled, -1)
	if heavy != nil {
		t.Errorf("the library compiles %q", heavy)
	}
}
