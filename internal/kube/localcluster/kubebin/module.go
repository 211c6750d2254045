package kubebin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	moduleVersion  = "v1.37.2"
	stagingVersion = "v0.37.2"
)

func fromModule() source {
	return source{
		name:   "source-" + strings.TrimPrefix(moduleVersion, "v"),
		action: "build it",
		fetch: func(ctx context.Context, j *job) error {
			goTool, err := exec.LookPath("go")
			if err != nil {
				return errors.New("go is not on PATH")
			}
			goCommand := func(args ...string) *exec.Cmd {
				cmd := exec.Command(goTool, args...)
				cmd.Env = append(os.Environ(),
					"GOWORK=off", "GOFLAGS=-mod=mod", "GOOS=", "GOARCH=", "CGO_ENABLED=0", "GOTMPDIR="+j.scratch)
				return cmd
			}
			j.progress.Printf("Building kube-apiserver %s from source. "+
				"That takes 7 minutes or more on two cores, and 3 GB each of memory and disk.", moduleVersion)

			list := goCommand("list", "-m", "-f", "GoMod={{.GoMod}}", "k8s.io/kubernetes@"+moduleVersion)
			if err := j.run(ctx, "Finding the module", list); err != nil {
				return err
			}
			if err := writeBuildModule(j); err != nil {
				return err
			}
			return j.run(ctx, "Building", goCommand("build", "-buildvcs=false",
				"-o", filepath.Join(j.bin, apiServer),
				"-ldflags", "-s -w -X k8s.io/component-base/version.gitVersion="+moduleVersion,
				"k8s.io/kubernetes/cmd/kube-apiserver"))
		},
	}
}

var (
	goModLine     = regexp.MustCompile(`(?m)^GoMod=(.+)$`)
	stagingModule = regexp.MustCompile(`(k8s\.io/[\w-]+) => \./staging/`)
)

// writeBuildModule writes a go.mod that can build Kubernetes. Its own go.mod,
// which the last command named, requires the staging modules at v0.0.0 and
// points them at folders that the published module lacks.
func writeBuildModule(j *job) error {
	listed, err := os.ReadFile(j.log())
	if err != nil {
		return err
	}
	path := goModLine.FindSubmatch(listed)
	if path == nil {
		return errors.New("go did not say where the module is")
	}
	theirs, err := os.ReadFile(string(path[1]))
	if err != nil {
		return err
	}
	ours := "module kube-apiserver\n\nrequire k8s.io/kubernetes " + moduleVersion + "\n\n"
	for _, m := range stagingModule.FindAllSubmatch(theirs, -1) {
		ours += fmt.Sprintf("replace %s => %[1]s %s\n", m[1], stagingVersion)
	}
	return os.WriteFile(filepath.Join(j.scratch, "go.mod"), []byte(ours), 0o644)
}
