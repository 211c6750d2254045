package manual_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/settle/settle/internal/kube/localcluster/kubebin"
)

// A tutorial is followed as a reader would, in one shell that starts at the root of the repository:
//
//   - A block after a line that ends in "as `NAME`:" is saved under that name.
//   - Any other sh block is run, and must succeed.
//   - A text block is what the sh block before it prints on standard output. In it, "..." stands for any text.
var block = regexp.MustCompile("(?ms)(?:as `([^`\n]+)`:\n\n)?^```(\\w+)\n(.*?)^```$")

const (
	// practicePort is replaced by a free one.
	practicePort = "5111"
	endOfStep    = "--- end of step ---\n"
	// hungAfter only ends a tutorial that waits for ever.
	hungAfter = 20 * time.Minute
)

type step struct{ commands, output string }

func stepsOf(page string) (steps []step) {
	for _, match := range block.FindAllStringSubmatch(page, -1) {
		switch file, language, content := match[1], match[2], match[3]; {
		case file != "":
			steps = append(steps, step{commands: fmt.Sprintf("cat >%s <<'END_OF_FILE'\n%sEND_OF_FILE\n", file, content)})
		case language == "sh":
			steps = append(steps, step{commands: content})
		case language == "text":
			steps[len(steps)-1].output = content
		}
	}
	return steps
}

// shows reports whether a page's block is the whole output, but for white space and its ellipses.
func shows(block, output string) bool {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	parts := strings.Split(block, "...")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(squeeze(part))
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$").MatchString(squeeze(output))
}

func TestTutorials(t *testing.T) {
	if _, err := kubebin.Get(t.Context(), os.Stderr); err != nil {
		t.Skipf("the tutorials need kube-apiserver, which `make control-plane` installs: %v", err)
	}
	bin := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-o", bin, root+"/cmd/settle")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building settle: %v\n%s", err, out)
	}
	for _, path := range filesBelow(t, "docs/tutorials", ".md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			follow(t, strings.ReplaceAll(readFile(t, path), practicePort, freePort(t)), bin)
		})
	}
}

func follow(t *testing.T, page, bin string) {
	for tool, source := range map[string]string{
		"kubectl": "conda-forge's package kubernetes-client",
		"curl":    "Debian's package curl",
	} {
		if _, err := exec.LookPath(tool); err != nil && strings.Contains(page, "\n"+tool+" ") {
			t.Skipf("%s is not on PATH; %s has it", tool, source)
		}
	}
	steps := stepsOf(page)
	var script strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&script, "%sprintf %%s '%s'\n", s.commands, endOfStep)
	}
	stdout, stderr, err := runScript(t, script.String(), bin)
	outputs := strings.Split(stdout, endOfStep)
	if last := len(outputs) - 1; last < len(steps) {
		t.Fatalf("these commands ended with %v:\n%s\n%s\n%s", err, steps[last].commands, outputs[last], stderr)
	}
	compared := 0
	for i, s := range steps {
		if s.output == "" {
			continue
		}
		compared++
		if !shows(s.output, outputs[i]) {
			t.Errorf("%s\nprinted:\n%s\nbut the page has:\n%s", s.commands, outputs[i], s.output)
		}
	}
	if compared == 0 {
		t.Error("the page shows no output")
	}
}

func runScript(t *testing.T, script, bin string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), hungAfter)
	defer cancel()
	dir := t.TempDir()
	// The trap stops what a failed step has left in the background.
	const prelude = `trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT` + "\n"
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", prelude+script)
	cmd.Dir = root
	cmd.Env = append(cmd.Environ(),
		"PATH="+bin+":"+os.Getenv("PATH"), "TMPDIR="+dir,
		"KUBECONFIG="+filepath.Join(dir, "no-cluster"), "KUBECACHEDIR="+filepath.Join(dir, "kubectl"),
		"GOFLAGS="+os.Getenv("GOFLAGS")+" -ldflags=-w -vet=off", // to save CPU time
	)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func TestAnEllipsisIsTheOnlyWildcard(t *testing.T) {
	const output = "NAME   READY\nmetal  True   3s\n"
	for block, want := range map[string]bool{
		"NAME READY\nmetal True 3s\n":   true,
		"NAME READY\nmetal True ...\n":  true,
		"...\nmetal ...\n":              true,
		"NAME READY\n":                  false,
		"NAME READY\nmetal False ...\n": false,
		"NAME READY\nmetal True .s\n":   false,
	} {
		if got := shows(block, output); got != want {
			t.Errorf("%q: got %t, want %t", block, got, want)
		}
	}
}
