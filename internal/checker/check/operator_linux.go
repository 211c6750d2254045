package check

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) } // it may be gone already

// meter reads the usage of a process group, since the operator may run under a script or `go run`.
type meter struct {
	group   int
	members []int
	listed  time.Time
}

// read also reports whether any thread has work to do at this instant: it is ready to run, waits for the disk,
// or has been stopped.
func (m *meter) read() (u usage, runnable bool) {
	if time.Since(m.listed) > 500*time.Millisecond {
		m.list()
	}
	for _, pid := range m.members {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid)) // the pattern is valid
		for _, thread := range threads {
			var t usage
			if data, err := os.ReadFile(thread + "/schedstat"); err == nil {
				_, _ = fmt.Sscan(string(data), &t.cpu, &t.waiting, &t.wakeups) // zero if the kernel keeps none
			}
			u = usage{u.cpu + t.cpu, u.waiting + t.waiting, u.wakeups + t.wakeups}
			if stat, err := os.ReadFile(thread + "/stat"); err == nil {
				state := bytes.TrimSpace(stat[bytes.LastIndexByte(stat, ')')+1:])
				runnable = runnable || bytes.IndexAny(state, "RDT") == 0
			}
		}
	}
	return u, runnable
}

func (m *meter) list() {
	m.members, m.listed = nil, time.Now()
	entries, _ := os.ReadDir("/proc") // without /proc the usage is zero
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if group, err := syscall.Getpgid(pid); err == nil && group == m.group {
				m.members = append(m.members, pid)
			}
		}
	}
}

// exposed returns the TCP addresses, other than loopback, on which the group listens.
func (m *meter) exposed() []string {
	m.list()
	return exposedIn(procfs.DefaultMountPoint, m.members)
}

func exposedIn(proc string, pids []int) (addresses []string) {
	const listening = 0x0A
	fs, err := procfs.NewFS(proc)
	if err != nil {
		return nil
	}
	var open []string
	for _, pid := range pids {
		if process, err := fs.Proc(pid); err == nil {
			targets, _ := process.FileDescriptorTargets() // it may have ended
			open = append(open, targets...)
		}
	}
	v4, _ := fs.NetTCP()  //nolint:staticcheck // netlink is faster, but this is read once
	v6, _ := fs.NetTCP6() //nolint:staticcheck // as above, and IPv6 may be off
	for _, s := range slices.Concat(v4, v6) {
		ours := slices.Contains(open, fmt.Sprintf("socket:[%d]", s.Inode))
		if ours && s.St == listening && !s.LocalAddr.IsLoopback() {
			addresses = append(addresses, net.JoinHostPort(s.LocalAddr.String(), strconv.FormatUint(s.LocalPort, 10)))
		}
	}
	slices.Sort(addresses)
	return addresses
}
