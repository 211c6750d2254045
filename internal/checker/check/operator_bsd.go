//go:build !linux

package check

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) } // it may be gone already

// meter reads the CPU time of a process group from ps.
type meter struct{ group int }

func (m *meter) read() (u usage, runnable bool) {
	out, _ := exec.Command("ps", "-A", "-o", "pgid=,time=").Output() // without ps the usage is zero
	for line := range strings.Lines(string(out)) {
		var group int
		var minutes, seconds float64
		_, err := fmt.Sscanf(strings.TrimSpace(line), "%d %f:%f", &group, &minutes, &seconds)
		if err == nil && group == m.group {
			u.cpu += time.Duration((60*minutes + seconds) * float64(time.Second))
		}
	}
	return u, false
}

// exposed knows of no open port, since only Linux tells without another program.
func (*meter) exposed() []string { return nil }
