package check

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// operator is the command under test, across its restarts.
type operator struct {
	command, env []string
	dir          string
	log          tail
	notable      notableLines
	// vars replace $(NAME) in the command.
	vars map[string]string

	process *os.Process
	exited  chan struct{}
	err     error
	meter   *meter
}

// newOperator prepares the command. vars go to its environment, and replace $(NAME) in its arguments.
func newOperator(opts *Options, vars map[string]string) *operator {
	o := &operator{command: opts.Command, vars: vars, dir: opts.Dir, log: tail{copy: opts.Log}}
	// Inside a Pod these would lead the operator to the real cluster.
	o.env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "KUBERNETES_SERVICE_") || strings.HasPrefix(v, "KUBERNETES_MASTER=")
	})
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		o.env = append(o.env, name+"="+strings.TrimPrefix(os.Getenv(name)+",127.0.0.1", ","))
	}
	o.env = append(o.env, "PYTHONUNBUFFERED=1") // or the end of the log is lost with the process
	o.env = append(o.env, opts.Env...)
	for name, value := range vars {
		o.env = append(o.env, name+"="+value)
	}
	return o
}

func (o *operator) start() error {
	args := slices.Clone(o.command)
	for name, value := range o.vars {
		for i, arg := range args {
			args[i] = strings.ReplaceAll(arg, "$("+name+")", value)
		}
	}
	cmd, output := exec.Command(args[0], args[1:]...), io.MultiWriter(&o.log, &o.notable)
	cmd.Env, cmd.Stdout, cmd.Stderr = o.env, output, output
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = o.dir, ownGroup(), time.Second
	exited, started := make(chan struct{}), make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			o.err = cmd.Wait()
			killGroup(cmd.Process) // what a wrapper script left behind
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting the operator: %w", err)
	}
	o.process, o.exited, o.meter = cmd.Process, exited, &meter{group: cmd.Process.Pid}
	return nil
}

// kill ends the operator as a node failure would, so that it cannot tidy up.
func (o *operator) kill() {
	if o.process != nil && o.alive() == nil {
		killGroup(o.process)
		<-o.exited
	}
}

func (o *operator) alive() error {
	select {
	case <-o.exited:
		if o.err == nil {
			return inconclusive("the operator exited with status 0, and must keep running to be checked")
		}
		return inconclusive("the operator crashed: " + o.err.Error())
	default:
		return nil
	}
}

const (
	tailBytes = 16 << 10
	tailLines = 30
)

// tail keeps the end of what is written to it.
type tail struct {
	copy io.Writer
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.copy != nil {
		_, _ = t.copy.Write(p) // a full disk must not stop the operator
	}
	t.data = append(t.data, p...)
	if len(t.data) > 2*tailBytes {
		t.data, t.cut = slices.Delete(t.data, 0, len(t.data)-tailBytes), true
	}
	return len(p), nil
}

// lines gives scrub the whole text, since a credential may take several lines.
func (t *tail) lines(scrub func(string) string) []string {
	t.mu.Lock()
	text, cut := string(t.data), t.cut
	t.mu.Unlock()
	lines := strings.FieldsFunc(strings.ReplaceAll(scrub(text), "\t", "    "), func(r rune) bool {
		return r == '\n' || r == '\r'
	})
	if cut && len(lines) > 0 {
		lines = lines[1:] // it may begin inside a secret, which would then not be recognised
	}
	return lines[max(0, len(lines)-tailLines):]
}

// usage is what the operator's processes have consumed.
type usage struct {
	// cpu is time spent running, and waiting is time spent ready to run on a busy machine.
	cpu, waiting time.Duration
	wakeups      int64
}

func (u usage) since(v usage) usage {
	return usage{max(0, u.cpu-v.cpu), max(0, u.waiting-v.waiting), max(0, u.wakeups-v.wakeups)}
}
