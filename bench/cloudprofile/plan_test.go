package cloudprofile_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

const (
	versionsPerLine  = 10
	shootsPerVersion = 10
	twoYears         = 2 * 365 * 24 * time.Hour
)

// A landscape has lines of ten versions: five deprecated, one supported and four previews. No two dates, clocks or
// ends of life are the same, and each falls due within two years.
type landscape struct {
	versions int
	now      time.Time
	random   *rand.Rand
}

func (l landscape) version(i int) string {
	return fmt.Sprintf("%d.%d.0", 1000+i/versionsPerLine, i%versionsPerLine)
}

func (l landscape) someTime() time.Time {
	return l.now.Add(time.Duration(l.random.Int64N(int64(twoYears)))).UTC()
}

const planBase = `type: other
    kubernetes: {versions: [{version: 1.31.9}, {version: 1.32.7}, {version: 1.33.5}]}
    machineTypes: [{name: small, cpu: 1, gpu: 0, memory: 1Gi}, {name: large, cpu: 8, gpu: 0, memory: 8Gi}]
    regions: [{name: a}, {name: b}]`

func (l landscape) managedProfile(registry string) string {
	var ends strings.Builder
	for line := range l.versions / versionsPerLine {
		if line%2 == 0 {
			fmt.Fprintf(&ends, "\n        '%d': %s", 1000+line, l.someTime().Format(time.RFC3339))
		}
	}
	return fmt.Sprintf(`apiVersion: cloudprofilesync.cobaltcore.dev/v1alpha1
kind: ManagedCloudProfile
metadata: {name: metal}
spec:
  cloudProfile:
    %s
    machineImages: [{name: gardenlinux, updateStrategy: minor}]
  machineImageUpdates:
  - imageName: gardenlinux
    source: {oci: {registry: '%s', repository: %s, insecure: true}}
    provider: {ironcoreMetal: {registry: mirror.example.com, repository: os}}
    policy:
      endOfLife:%s
`, planBase, registry, repository, &ends)
}

func (l landscape) liveProfile() string {
	var versions strings.Builder
	clocks := render.Clocks{}
	for i := range l.versions {
		state := "supported"
		switch place := i % versionsPerLine; {
		case place < 5:
			state = "deprecated, expirationDate: " + l.someTime().Format(time.RFC3339)
		case place > 5:
			state = "preview"
			clocks[v1alpha1.VersionReference{ImageName: "gardenlinux", Version: l.version(i)}] = l.someTime()
		}
		fmt.Fprintf(&versions,
			"\n      - {version: %s, architectures: [amd64], cri: [{name: containerd}], classification: %s}",
			l.version(i), state)
	}
	return fmt.Sprintf(`apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata: {name: metal, annotations: {%s: '%s'}}
spec:
    %s
    machineImages:
    - name: gardenlinux
      updateStrategy: minor
      versions:%s
`, render.ClocksAnnotation, clocks, planBase, &versions)
}

// shoots have one or two pools of several shapes. They leave every third version unused, so that it can go.
func (l landscape) shoots() string {
	pick := func(choices ...string) string { return choices[l.random.IntN(len(choices))] }
	var list strings.Builder
	list.WriteString("apiVersion: v1\nkind: List\nitems:")
	for i := range l.versions * shootsPerVersion {
		fmt.Fprintf(&list, `
- apiVersion: core.gardener.cloud/v1beta1
  kind: Shoot
  metadata: {name: shoot-%d, namespace: garden-%d}
  spec:
    cloudProfile: {name: metal}
    region: %s
    kubernetes: {version: %s}
    provider:
      workers:`, i, i/20, pick("a", "b"), pick("1.32.7", "1.33.5"))
		for pool := range 1 + l.random.IntN(2) {
			fmt.Fprintf(&list, `
      - name: pool-%d
        machine: {type: %s, architecture: amd64, image: {name: gardenlinux, version: %s}}
        %s`, pool, pick("small", "large"), l.version(l.random.IntN(l.versions/3)*3+l.random.IntN(2)),
				pick("", "cri: {name: containerd}", "kubernetes: {version: 1.31.9}", "updateStrategy: AutoInPlaceUpdate"))
		}
	}
	return list.String()
}

// planArgs writes a landscape, and returns the arguments that plan it two years ahead.
func planArgs(tb testing.TB, versions int) []string {
	tb.Helper()
	l := landscape{versions, time.Now(), rand.New(rand.NewPCG(1, 2))}
	registry, err := ocitest.Start(ocitest.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(registry.Close)
	for i := range versions {
		if err := registry.PushImage(repository, l.version(i), ocitest.Image{Architecture: "amd64"}); err != nil {
			tb.Fatal(err)
		}
	}
	file := filepath.Join(tb.TempDir(), "landscape.yaml")
	content := strings.Join([]string{l.managedProfile(registry.Host), l.liveProfile(), l.shoots()}, "---\n")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	return []string{"plan", "-f", file, "--at", l.now.Add(twoYears).Format(time.RFC3339)}
}

// BenchmarkPlan measures `settle plan --at` over two years, with ten Shoots for each version. It compares ten times
// the input twice, since the start of the process weighs on the smallest. The largest is near the limit for files.
func BenchmarkPlan(b *testing.B) {
	settle := process.Build(b, "../../cmd/settle")
	args := map[int][]string{}
	for _, versions := range []int{100, 250, 1_000, 2_500} {
		args[versions] = planArgs(b, versions)
	}
	for _, format := range []string{"markdown", "html"} {
		cpu := func(versions int) float64 {
			var stdout, stderr bytes.Buffer
			cmd := exec.CommandContext(b.Context(), settle, append(args[versions], "-o", format)...)
			cmd.Stdout, cmd.Stderr = &stdout, &stderr
			if err := cmd.Run(); err != nil || bytes.Count(stdout.Bytes(), []byte("removed")) < versions/10 {
				b.Fatalf("%d versions were not planned (%v):\n%s\n%.2000s", versions, err, &stderr, &stdout)
			}
			return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		}
		thousand := cpu(1_000)
		b.ReportMetric(thousand, format+"-cpu-s/1000")
		b.ReportMetric(thousand/cpu(100), format+"-cpu-ratio/100-to-1000")
		b.ReportMetric(cpu(2_500)/cpu(250), format+"-cpu-ratio/250-to-2500")
	}
}
