//go:build linux

package top_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
)

const extract = `[.verb, .user.username, .objectRef.resource, .objectRef.namespace, .objectRef.name]`

// BenchmarkAuditLog reads 1 GiB at each of three audit levels, and has jq read the same file.
// A log of a quarter of the length shows whether memory grows.
func BenchmarkAuditLog(b *testing.B) {
	const limitMiB = 300
	if _, err := exec.LookPath("jq"); err != nil {
		b.Skip("jq is not installed; Debian's jq package has it")
	}
	settle := process.Build(b, "../../cmd/settle")
	for _, mix := range mixes {
		b.Run(mix.name, func(b *testing.B) {
			log := filepath.Join(b.TempDir(), "audit.log")
			quarter := diagnoseLog(b, settle, log, mix, 256<<20)
			for b.Loop() {
				whole := diagnoseLog(b, settle, log, mix, 1<<30)
				jq := measure(b, exec.CommandContext(b.Context(), "jq", "-c", extract, log), 0)
				b.ReportMetric(whole.wall.Seconds(), "s")
				b.ReportMetric(whole.cpu.Seconds(), "cpu-s")
				b.ReportMetric(jq.wall.Seconds(), "jq-s")
				b.ReportMetric(jq.cpu.Seconds(), "jq-cpu-s")
				b.ReportMetric(jq.wall.Seconds()/whole.wall.Seconds(), "x-jq")
				b.ReportMetric(whole.peakMiB, "peak-MiB")
				b.ReportMetric(quarter.peakMiB, "peak-MiB-at-quarter")
				if whole.peakMiB >= limitMiB {
					b.Errorf("the peak is %.0f MiB, want under %d", whole.peakMiB, limitMiB)
				}
			}
		})
	}
}

// diagnoseLog writes a log and reads it. Every request must be counted, and the one fault found.
func diagnoseLog(b *testing.B, settle, log string, m mix, size int) cost {
	requests := writeLog(b, log, m, size)
	var out bytes.Buffer
	cmd := exec.CommandContext(b.Context(), settle, "top", "--audit-log", log, "-o", "json")
	cmd.Stdout = &out
	spent := measure(b, cmd, 1)
	var r report.Report
	if err := json.Unmarshal(out.Bytes(), &r); err != nil {
		b.Fatal(err)
	}
	if !strings.HasPrefix(r.Notes[0], fmt.Sprintf("Read %d requests", requests)) {
		b.Errorf("%d requests were logged. %s", requests, r.Notes[0])
	}
	for i, f := range r.Findings {
		if i == 0 && (f.Cause != m.cause || f.Object.Name != "looping") || i > 0 && f.Severity == diagnose.Error {
			b.Errorf("unexpected finding: %+v", f)
		}
	}
	return spent
}

type cost struct {
	wall, cpu time.Duration
	peakMiB   float64
}

func measure(b *testing.B, cmd *exec.Cmd, exitCode int) cost {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	started := time.Now()
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != exitCode {
		b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	state := cmd.ProcessState
	return cost{time.Since(started), state.UserTime() + state.SystemTime(),
		float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}
