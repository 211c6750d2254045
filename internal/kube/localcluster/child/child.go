// Package child provides processes and folders that do not outlive this process.
package child

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Process is a running program whose output goes to a file.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error
}

// Start starts cmd in a process group of its own, with its output in the file
// log. It is killed if this process dies.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	out, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, ownGroup()

	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", cmd.Path, err)
	}

	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	dismiss := killAtExit(cmd.Process)
	go func() {
		defer close(p.exited)
		defer dismiss()
		p.err = cmd.Wait()
	}()
	return p, nil
}

// Exited is closed when the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the program to end. A failure quotes the end of its output.
func (p *Process) Wait() error {
	<-p.exited
	if p.err != nil {
		return fmt.Errorf("%w; its output ends:\n%s", p.err, p.LogTail())
	}
	return nil
}

// Kill ends the program and its children, and waits for it. p may be nil.
func (p *Process) Kill() {
	if p == nil {
		return
	}
	select {
	case <-p.exited: // its ID may be someone else's by now
	default:
		_ = killTree(p.cmd.Process)
		<-p.exited
	}
}

// LogTail returns the end of the program's output, indented.
func (p *Process) LogTail() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return "  " + strings.Join(lines[max(0, len(lines)-10):], "\n  ")
}

// Dir is a temporary folder. It is removed even if this process is killed.
type Dir struct {
	Path    string
	dismiss func()
}

// TempDir creates a Dir as [os.MkdirTemp] does.
func TempDir(parent, pattern string) (*Dir, error) {
	path, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return nil, err
	}
	return &Dir{Path: path, dismiss: removeAtExit(path)}, nil
}

// Remove removes the folder and everything in it.
func (d *Dir) Remove() error {
	defer d.dismiss()
	return os.RemoveAll(d.Path)
}
