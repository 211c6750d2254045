// Package process runs programs for benchmarks, and reads their cost from /proc,
// so that a figure covers the program alone. It works on Linux only.
package process

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// Build compiles a main package, such as "../../cmd/settle", and returns the binary's path.
func Build(tb testing.TB, pkg string) string {
	tb.Helper()
	binary := filepath.Join(tb.TempDir(), filepath.Base(pkg))
	if out, err := exec.CommandContext(tb.Context(), "go", "build", "-o", binary, pkg).CombinedOutput(); err != nil {
		tb.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return binary
}

// A Process is a running program.
type Process struct {
	tb  testing.TB
	pid int
	// Stop ends a process that came from Start. The end of the benchmark does so too.
	Stop func()
}

// Start runs a command. Its output is shown if the benchmark fails.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	p := &Process{tb: tb, pid: cmd.Process.Pid, Stop: sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		if tb.Failed() {
			tb.Logf("%s:\n%s", cmd.Path, output.Bytes()[max(output.Len()-8<<10, 0):])
		}
	})}
	tb.Cleanup(p.Stop)
	return p
}

// Controllers starts `settle run` on a cluster, with no listeners of its own.
func Controllers(tb testing.TB, settle, kubeconfig string, args ...string) *Process {
	tb.Helper()
	args = append([]string{"run", "--kubeconfig", kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0"},
		args...)
	return Start(tb, exec.Command(settle, args...)) //nolint:noctx // Stop ends it
}

// Of measures a process that something else started.
func Of(tb testing.TB, pid int) *Process { return &Process{tb: tb, pid: pid} }

// CPU returns the user and system time that the process has used.
func (p *Process) CPU() time.Duration {
	p.tb.Helper()
	stat, err := p.proc().Stat()
	if err != nil {
		p.tb.Fatal(err)
	}
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// Memory returns the resident memory in MiB, now and at its peak. Both include
// the pages of the binary itself.
func (p *Process) Memory() (now, peak float64) {
	p.tb.Helper()
	status, err := p.proc().NewStatus()
	if err != nil {
		p.tb.Fatal(err)
	}
	return float64(status.VmRSS) / (1 << 20), float64(status.VmHWM) / (1 << 20)
}

func (p *Process) proc() procfs.Proc {
	p.tb.Helper()
	if _, err := os.Stat(procfs.DefaultMountPoint); err != nil {
		p.tb.Skip("this benchmark reads /proc, which only Linux has")
	}
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		p.tb.Fatal(err)
	}
	return proc
}
