// Package kubebin finds kube-apiserver, and installs it if there is none.
package kubebin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/internal/term"
)

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
)

// ErrUnavailable means that kube-apiserver could be neither found nor installed.
var ErrUnavailable = errors.New("no kube-apiserver: " +
	"put one on PATH or in the folder that KUBEBUILDER_ASSETS names, or install micromamba and try again")

// Binaries are the paths of the control plane's programs.
type Binaries struct {
	APIServer         string
	ControllerManager string // empty if there is none
}

// Get looks for kube-apiserver in KUBEBUILDER_ASSETS, on PATH, and in the
// folder settle/kubernetes of the user's cache. If there is none it installs
// one into the cache, by the first means that works: from conda-forge with
// micromamba, by downloading a pinned envtest release, or by building it from
// its Go module. It tells progress, which may be nil, about that.
//
// Several processes may call Get at once, and any of them may be killed: an
// installation enters the cache whole or not at all.
func Get(ctx context.Context, progress io.Writer) (Binaries, error) {
	for _, dir := range append([]string{os.Getenv("KUBEBUILDER_ASSETS")}, filepath.SplitList(os.Getenv("PATH"))...) {
		if bin, ok := findIn(dir); ok {
			return bin, nil
		}
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return Binaries{}, fmt.Errorf("%w\nthere is no cache to install into: %w", ErrUnavailable, err)
	}
	c := cache{
		dir:      filepath.Join(userCache, "settle", "kubernetes"),
		sources:  []source{fromConda(), fromRelease(pinnedRelease(runtime.GOOS, runtime.GOARCH)), fromModule()},
		progress: term.NewProgress(progress),
	}
	return c.get(ctx)
}

func findIn(dir string) (bin Binaries, ok bool) {
	if dir == "" {
		return bin, false
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return bin, false
	}
	bin.APIServer, err = exec.LookPath(filepath.Join(dir, apiServer))
	if err != nil {
		return Binaries{}, false
	}
	bin.ControllerManager, err = exec.LookPath(filepath.Join(dir, controllerManager))
	if err != nil {
		bin.ControllerManager, _ = exec.LookPath(controllerManager)
	}
	return bin, true
}

// source is one way to get the programs.
type source struct {
	name   string // of its folder in the cache
	action string // completes "Could not ..."
	fetch  func(context.Context, *job) error
}

// job is one attempt to install.
type job struct {
	scratch  string // is thrown away
	bin      string // receives the programs
	progress *term.Progress
}

type cache struct {
	dir      string
	sources  []source
	progress *term.Progress
}

const partialPattern = "partial-*"

func (c *cache) get(ctx context.Context) (Binaries, error) {
	if bin, ok := c.find(); ok {
		return bin, nil
	}
	defer c.progress.Done()
	lock, err := c.lock(ctx)
	if err != nil {
		return Binaries{}, err
	}
	defer lock.Close()
	if bin, ok := c.find(); ok { // whoever held the lock has installed it
		return bin, nil
	}
	leftovers, _ := filepath.Glob(filepath.Join(c.dir, partialPattern))
	for _, dir := range leftovers {
		_ = os.RemoveAll(dir)
	}

	c.progress.Printf("There is no kube-apiserver yet. Installing one, once, into %s.", c.dir)
	failures := []error{ErrUnavailable}
	for _, s := range c.sources {
		err := c.install(ctx, s)
		if bin, ok := c.find(); ok {
			c.progress.Printf("Installed %s.", bin.APIServer)
			return bin, nil
		}
		if ctx.Err() != nil {
			return Binaries{}, ctx.Err()
		}
		c.progress.Printf("Could not %s: %v", s.action, err)
		failures = append(failures, fmt.Errorf("could not %s: %w", s.action, err))
	}
	return Binaries{}, errors.Join(failures...)
}

func (c *cache) find() (Binaries, bool) {
	for _, s := range c.sources {
		if bin, ok := findIn(filepath.Join(c.dir, s.name)); ok {
			return bin, true
		}
	}
	return Binaries{}, false
}

// lock takes a lock that the system releases if this process dies.
func (c *cache) lock(ctx context.Context) (io.Closer, error) {
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return nil, fmt.Errorf("%w\ncreating the cache: %w", ErrUnavailable, err)
	}
	for told := false; ; told = true {
		lock, err := fileutil.TryLockFile(filepath.Join(c.dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o644)
		switch {
		case err == nil:
			return lock, nil
		case !errors.Is(err, fileutil.ErrLocked):
			return nil, fmt.Errorf("%w\nlocking the cache: %w", ErrUnavailable, err)
		case !told:
			c.progress.Printf("Waiting for another process to install kube-apiserver.")
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// install fetches into a temporary folder, proves that the result runs, and
// only then renames it into place.
func (c *cache) install(ctx context.Context, s source) error {
	partial, err := child.TempDir(c.dir, partialPattern)
	if err != nil {
		return err
	}
	defer func() { _ = partial.Remove() }() // or the next installation does it

	j := &job{scratch: partial.Path, bin: filepath.Join(partial.Path, "bin"), progress: c.progress}
	if err := os.Mkdir(j.bin, 0o755); err != nil {
		return err
	}
	if err := s.fetch(ctx, j); err != nil {
		return err
	}
	program := filepath.Join(j.bin, apiServer)
	if err := j.run(ctx, "Checking it", exec.Command(program, "--version")); err != nil {
		return fmt.Errorf("the result does not run: %w", err)
	}
	target := filepath.Join(c.dir, s.name)
	if err := os.RemoveAll(target); err != nil { // someone has emptied it
		return err
	}
	return os.Rename(j.bin, target)
}

// log is the file with the output of the last program run.
func (j *job) log() string { return filepath.Join(j.scratch, "log") }

// run runs a program in the scratch folder, showing how long it is taking.
func (j *job) run(ctx context.Context, doing string, cmd *exec.Cmd) error {
	cmd.Dir = j.scratch
	p, err := child.Start(cmd, j.log())
	if err != nil {
		return err
	}
	defer p.Kill()
	start := time.Now()
	for {
		select {
		case <-p.Exited():
			return p.Wait()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
			j.progress.Update("%s: %v", doing, time.Since(start).Round(time.Second))
		}
	}
}
