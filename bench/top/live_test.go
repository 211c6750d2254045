package top_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/settletest"
)

// BenchmarkLive watches every kind of a cluster with 100,000 quiet ConfigMaps and one that loops.
// Another process has been watching since before they were created.
func BenchmarkLive(b *testing.B) {
	const objects, limitMiB = 100_000, 200
	settle := process.Build(b, "../../cmd/settle")
	c := settletest.Start(b, settletest.Options{})
	early := process.Start(b, exec.Command(settle, "top", "--kubeconfig", c.Kubeconfig, "--for=24h"))
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range objects {
		creating.Go(func() error {
			return c.Client.Create(b.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: "default", Name: fmt.Sprint("quiet-", i), Labels: map[string]string{"app": "shop"},
				},
				Data: map[string]string{"settings": strings.Repeat("x", 200)},
			})
		})
	}
	if err := creating.Wait(); err != nil {
		b.Fatal(err)
	}
	_, earlyPeak := early.Memory()
	early.Stop()

	for b.Loop() {
		var report bytes.Buffer
		cmd := exec.CommandContext(b.Context(), settle, "top", "--kubeconfig", c.Kubeconfig, "--for=30s")
		cmd.Stdout, cmd.Stderr = &report, &report
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		watcher := process.Of(b, cmd.Process.Pid)
		looping := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "quiet-0"}}
		for end := time.Now().Add(25 * time.Second); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			looping.Data = map[string]string{"synced": time.Now().UTC().Format(time.RFC3339Nano)}
			if err := c.Client.Update(b.Context(), looping); err != nil {
				b.Fatal(err)
			}
		}
		_, peak := watcher.Memory()
		b.ReportMetric(peak, "peak-MiB")
		b.ReportMetric(earlyPeak, "peak-MiB-while-created")
		b.ReportMetric(watcher.CPU().Seconds(), "cpu-s")
		err := cmd.Wait()
		if !strings.Contains(report.String(), "error clock") {
			b.Errorf("the loop was not found (%v):\n%s", err, &report)
		}
		if max(peak, earlyPeak) >= limitMiB {
			b.Errorf("the peaks are %.0f and %.0f MiB, want under %d", peak, earlyPeak, limitMiB)
		}
	}
}
