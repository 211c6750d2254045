package top_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/settletest"
)

func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	kubeconfig := "--kubeconfig=" + shared.Cluster(t).Kubeconfig
	for want, args := range map[string][]string{
		`did you mean "configmaps"?`:       {kubeconfig, "configmpas"},
		"nor is there an object cm/absent": {kubeconfig, "cm", "absent"},
		"neither TYPE nor TYPE/NAME":       {kubeconfig, "cm/"},
		"is not valid":                     {kubeconfig, "-l", "a in b"},
		`"other" does not exist`:           {kubeconfig, "--context=other"},
		"serving metrics":                  {kubeconfig, "cm", "--metrics-bind-address=127.0.0.1:port"},
		"use --audit-log audit.log":        {kubeconfig, "audit.log"},
		"longer than zero":                 {kubeconfig, "--for=0s"},
		"no output format":                 {kubeconfig, "-o", "junit"},
		"-l needs a live cluster":          {"--audit-log", auditLog, "-l", "a=b"},
		"missing.log":                      {"--audit-log", auditLog, "missing.log"},
		"standard input is empty":          {"--audit-log", "-"},
		"it is an audit policy":            {"--audit-log", "testdata/policy.yaml"},
	} {
		if code, stdout, stderr := settleTop(t, args...); code != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit %d, %q, %q; want an error with %q", args, code, stdout, stderr, want)
		}
	}
}

func TestFilesThatTheShellExpandedAreRead(t *testing.T) {
	t.Parallel()
	_, stdout, stderr := settleTop(t, "--audit-log", "audit/testdata/events.log", "audit/testdata/gke.json", "cm")
	must(t, lacks(stdout+stderr, "Read 6 requests"))
}

func TestMetricsAreServedUntilAnInterruptPrintsTheReport(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	operate(t, c, namespace, "clock", false)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var stdout, stderr output
	code := make(chan int, 1)
	go func() {
		code <- cli.Run(ctx, []string{
			"top", "--kubeconfig", c.Kubeconfig, "-n", namespace, "widgets", "-o", "html", "--metrics-bind-address=127.0.0.1:0",
		}, nil, &stdout, &stderr)
	}()
	settletest.Eventually(t, func() error {
		url := regexp.MustCompile(`http://\S+`).FindString(stderr.String())
		resp, err := http.Get(url)
		if err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return errors.Join(err, lacks(string(body),
			`settle_top_findings{cause="clock",kind="Widget.faulty.settle.dev",severity="error",writer="faulty-clock"} 1`,
			`settle_top_changes_total{resource="widgets.faulty.settle.dev"}`, `settle_top_kinds{state="watching"} 1`))
	})
	interrupt()
	if got := <-code; got != 1 {
		t.Errorf("exit code %d: %s", got, &stderr)
	}
	must(t, lacks(stdout.String(), "Found 1 error", "Writes over", "<td>.status.lastSync</td>"))
}

func TestKubectlRunsItAsAPlugin(t *testing.T) {
	t.Parallel()
	need(t, "kubectl", "conda-forge's kubernetes-client package")
	c := shared.Cluster(t)
	for name, command := range map[string]string{
		"kubectl-settle": "settle top", "kubectl-settle-top": "settle top", "kubectl-settle_top": "settle-top",
	} {
		cmd := exec.CommandContext(t.Context(), "kubectl",
			strings.Fields(command+" --context settle-local -n kube-public secrets --for 1ms")...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "PATH="+filepath.Dir(link(t, name)))
		out, err := cmd.CombinedOutput()
		must(t, errors.Join(err, lacks(string(out), "Watched 1 kind", "Quiet while observed")))
	}
}

// terminal is a tmux server of the test's own, with one window.
type terminal struct {
	t      *testing.T
	socket string
}

func openTerminal(t *testing.T, command string) terminal {
	t.Helper()
	need(t, "tmux", "Debian's tmux package")
	dir, err := os.MkdirTemp("", "tmux") // the test's own folder has too long a path for a socket
	must(t, err)
	term := terminal{t, filepath.Join(dir, "socket")}
	term.tmux("new-session", "-d", "-x", "130", "-y", "30", command+"; echo exit code $?; read line")
	t.Cleanup(func() {
		term.tmux("kill-server")
		_ = os.RemoveAll(dir)
	})
	return term
}

func (term terminal) tmux(args ...string) string {
	term.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "SHELL=/bin/sh")
	out, err := cmd.CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

func (term terminal) expect(pattern string) {
	term.t.Helper()
	settletest.Eventually(term.t, func() error {
		if screen := term.tmux("capture-pane", "-p"); !regexp.MustCompile(pattern).MatchString(screen) {
			return fmt.Errorf("the screen does not match %s:\n%s", pattern, screen)
		}
		return nil
	})
}

func TestTheLiveTable(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	term := openTerminal(t, fmt.Sprintf("%s top --kubeconfig %s -n %s cm,widgets",
		link(t, "settle"), c.Kubeconfig, namespace))
	term.expect(`(?s)Watching 2 kinds.*Nothing has changed yet.*cannot see writes that change nothing`)

	for i := range 5 {
		put(t, c, metav1.ObjectMeta{Namespace: namespace, Name: "markup"}, fmt.Sprint("\x1b[2J\x1b]0;title\a[red]", i))
	}
	term.expect(`ConfigMap .*markup .* tester +\.data\.value`)
	term.tmux("send-keys", "Enter")
	term.expect(`(?s)Recent diffs.*- \\x1b\[2J\\x1b\]0;title\\a\[red\]3\n +\+ \\x1b\[2J\\x1b\]0;title\\a\[red\]4`)
	term.tmux("send-keys", "Escape")
	term.expect(`OBJECT`)

	operate(t, c, namespace, "clock", false)
	term.expect(`PATHS\nWidget .*web +[\d.]+/s +[ ▁-█]*[▁-█] clock +faulty-clock +\.status\.lastSync\n`)
	term.tmux("send-keys", "Home", "Enter")
	term.expect(`(?s)a clock value is rewritten.*changed by faulty-clock\n +\.status\.lastSync\n +- 20\d\d-.*\+ 20\d\d-`)
	term.tmux("send-keys", "Enter", "p")
	term.tmux("resize-window", "-x", "80", "-y", "12")
	term.expect(`(?s)PAUSED.*\nWidget [^\n]*… *[^\n]* clock .*q quit`)

	term.tmux("resize-window", "-x", "130", "-y", "30")
	term.tmux("send-keys", "C-c")
	term.expect(`(?s)error clock.*Found 1 error\nexit code 1`)
}
