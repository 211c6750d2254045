package child

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// ownGroup keeps Ctrl-C from a child, so that its clients can stop first.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killTree kills a child that has its own group, and its children.
func killTree(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGKILL) }

func killAtExit(p *os.Process) (dismiss func()) {
	return atExit(`kill -s KILL -- "-$1"`, strconv.Itoa(p.Pid))
}

func removeAtExit(dir string) (dismiss func()) {
	// A child may still be writing there during the first attempt.
	return atExit(`rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`, dir)
}

// atExit has a script run when this process ends, even by SIGKILL, unless
// dismiss is called first: a shell waits on a pipe that only we hold open.
// Without a shell it does nothing.
func atExit(script, arg string) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r dismissed || { `+script+`; }`, "cleanup", arg)
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = ownGroup()
	pipe, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		fmt.Fprintln(pipe)
		_ = cmd.Wait()
	}
}
