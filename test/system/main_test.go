// Package system_test tests Settle as it is deployed: the chart installed by Helm
// on real API servers, and the binary run from the chart's Deployments.
//
// A world (world_test.go) is the clusters, outside services and pods of one test.
// Its users (user_*_test.go) make edits, and know what must come of them.
package system_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/settletest"
)

const (
	root  = "../.."
	chart = root + "/charts/settle"
	// lessGC is for tools that end soon, and parse large CRDs.
	lessGC = "GOGC=400"
)

var (
	controllers = []string{"cloud-profiles", "dns-replicator", "dns-agent", "guards", "providers"}

	// clusterOptions give a cluster the CRDs of others that our controllers work with.
	clusterOptions = settletest.Options{
		Scheme: settletest.NewScheme(gardenv1beta1.AddToScheme),
		CRDs:   []string{root + "/config/crd/stand-ins", "testdata/crds.yaml"},
		// As on OpenShift, setting an owner needs rights of its own.
		APIServerFlags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
	}

	scratch *child.Dir
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait
	// After many faults, client-go waits up to a minute before it lists again.
	flag.DurationVar(&settletest.Timeout, "patience", 5*time.Minute, "the limit of every wait")
	var err error
	if scratch, err = child.TempDir("", "settle-system-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = scratch.Remove()
	os.Exit(code)
}

// buildSettle uses the race detector if the tests do.
var buildSettle = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(scratch.Path, "settle")
	args := []string{"build", "-ldflags=-w", "-o", binary}
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, root+"/cmd/settle")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building settle: %w\n%s", err, out)
	}
	return binary, nil
})

// tool finds a program, or skips the test.
func tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not on PATH; %s has it", name, map[string]string{
			"helm":     "conda-forge's package kubernetes-helm",
			"kubectl":  "conda-forge's package kubernetes-client",
			"promtool": "Debian's package prometheus",
		}[name])
	}
	return path
}

// try runs a tool with none of the caller's configuration, and returns its output.
func try(t testing.TB, name string, args ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), settletest.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool(t, name), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), lessGC}
	out, err := cmd.Output()
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output does not wrap it
		err = fmt.Errorf("%s %q: %w\n%s%s", name, args, err, out, exit.Stderr)
	}
	return string(out), err
}

func run(t testing.TB, name string, args ...string) string {
	t.Helper()
	out, err := try(t, name, args...)
	must(t, err)
	return out
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
