package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/internal/kube/localcluster/child"
)

// MainPackage returns the operator's package, as `go build` takes it in the project's root.
func (p *Project) MainPackage() (string, error) {
	if err := p.refuseOtherLanguages(); err != nil {
		return "", err
	}
	scaffolded := []string{"./cmd", ".", "./cmd/manager"}
	candidates := slices.Clone(scaffolded)
	entries, _ := os.ReadDir(p.path("cmd")) // older layouts have no such folder
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "manager" {
			candidates = append(candidates, "./cmd/"+entry.Name())
		}
	}
	var programs, managers []string
	for _, name := range candidates {
		program, manager := inspect(p.path(name))
		if program {
			programs = append(programs, name)
		}
		if manager {
			managers = append(managers, name)
		}
	}
	if len(managers) > 0 {
		programs = managers
	}
	const advice = "build the operator, and give its command: settle check -- bin/manager"
	switch {
	case len(programs) == 0:
		return "", fmt.Errorf("%s has no main package beside it, in cmd or in cmd/*; %s", p.path("PROJECT"), advice)
	case len(programs) > 1 && !slices.Contains(scaffolded, programs[0]):
		return "", fmt.Errorf("any of %s may be the operator; %s", strings.Join(programs, ", "), advice)
	}
	return programs[0], nil
}

// inspect reports whether a folder holds a program, and whether that makes a controller manager.
func inspect(folder string) (program, manager bool) {
	pkg, _ := build.ImportDir(folder, 0) // the compiler says better what is wrong with it
	if pkg.Name != "main" {
		return false, false
	}
	return true, slices.ContainsFunc(pkg.GoFiles, func(name string) bool {
		source, _ := os.ReadFile(filepath.Join(folder, name))
		return bytes.Contains(source, []byte(".NewManager(")) || bytes.Contains(source, []byte("manager.New("))
	})
}

// Program is an operator that has been built.
type Program struct {
	Path string
	// Bound says that it was compiled so that its manager's servers listen on loopback, whatever its flags say.
	Bound bool
}

// Build compiles a package into the folder dir. It calls tick several times a second.
func (p *Project) Build(ctx context.Context, pkg, dir string, tick func()) (Program, error) {
	program, err := p.compile(ctx, pkg, dir, tick)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return Program{}, errors.New("building the operator needs go on PATH; install Go, or give a command after --")
	case ctx.Err() != nil:
		return Program{}, ctx.Err()
	case err != nil:
		const advice = "Correct that, or build it yourself and give its command after --"
		return Program{}, fmt.Errorf("`go build %s` failed: %w\n%s", pkg, err, advice)
	}
	return program, nil
}

func (p *Project) compile(ctx context.Context, pkg, dir string, tick func()) (Program, error) {
	sources, err := p.sources(ctx, pkg, dir, tick)
	if err != nil {
		return Program{}, err
	}
	overlay, err := writeOverlay(sources, dir)
	if err != nil {
		return Program{}, err
	}
	program := Program{Path: filepath.Join(dir, "bin", p.Name), Bound: overlay != ""}
	cmd := p.goCommand(dir, "build", "-overlay="+overlay, "-o", program.Path, pkg)
	return program, run(ctx, cmd, filepath.Join(dir, "build.log"), tick)
}

func (p *Project) goCommand(dir, verb string, args ...string) *exec.Cmd {
	// Git may refuse a checkout that another user owns, and the version is of no use here.
	cmd := exec.Command("go", append([]string{verb, "-buildvcs=false"}, args...)...)
	cmd.Dir = p.Root
	cmd.Env = append(cmd.Environ(), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "GOTMPDIR="+dir)
	return cmd
}

// run waits for a command, and ends it and its children when ctx ends.
func run(ctx context.Context, cmd *exec.Cmd, log string, tick func()) error {
	process, err := child.Start(cmd, log)
	if err != nil {
		return err
	}
	defer process.Kill()
	for {
		tick()
		select {
		case <-process.Exited():
			return process.Wait()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}
