package check

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return nil }

func killGroup(p *os.Process) { _ = p.Kill() } // it may be gone already

// meter measures nothing on Windows.
type meter struct{ group int }

func (*meter) read() (u usage, runnable bool) { return usage{}, false }

// exposed knows of no open port, since only Linux tells without another program.
func (*meter) exposed() []string { return nil }
