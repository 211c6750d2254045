package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// invocation is the outcome of one command line.
type invocation struct {
	code           int
	stdout, stderr string
}

// invokeWith runs a command line in an app that has only what add registers.
func invokeWith(ctx context.Context, add func(*app), stdin string, args ...string) invocation {
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr}
	add(a)
	code := a.execute(ctx, args)
	return invocation{code, stdout.String(), stderr.String()}
}

func (got invocation) expectFailure(t *testing.T, message string) {
	t.Helper()
	if got.code != exitFailure || got.stdout != "" || !strings.Contains(got.stderr, message) {
		t.Errorf("got %+v\nwant exit code 2, no output, and the message: %s", got, message)
	}
}

func TestAMistakenCommandLineSaysWhatToDo(t *testing.T) {
	t.Setenv("KUBECONFIG", t.TempDir()+"/none")
	t.Setenv("KUBECONTEXT", "")
	for line, message := range map[string]string{
		"pln":                                  "\tplan\n",
		"run":                                  "name the controllers to run: greeter",
		"run greter":                           `unknown controller "greter"; did you mean greeter?`,
		"crds x":                               `unknown controller "x"; choose from greeter`,
		"run greeter --leader-elec":            "did you mean --leader-elect?",
		"run greeter --zap-encoder xml":        `see "settle run --help"`,
		"run greeter":                          "pass --kubeconfig or set KUBECONFIG, or try --local",
		"run greeter --kubeconfig nope":        "nope: no such file",
		"run greeter -f a.yaml":                "-f needs --local",
		"run greeter --local --kubecontext a":  "takes no --kubeconfig",
		"run greeter --poll-interval 0s":       "must be more than zero",
		"run greeter --selector a=b=c":         "--selector should look like",
		"run greeter --secret-namespaces=":     "give * to allow all",
		"run greeter --secret-namespaces a,B":  `"B" is not the name of a namespace`,
		"run greeter --greeting=":              "greeter: --greeting is empty",
		"run greeter --local -f -":             `<stdin>:1: ConfigMap a: dta: unknown field; did you mean "data"?`,
		"run greeter --local -f no\x1b[2J.yml": `no\x1b[2J.yml: no such file`,
		"plan":                                 "name the manifests to plan with -f",
		"plan -f - -o xml":                     `there is no output format "xml"`,
		"completion tcsh":                      `unknown command "tcsh"`,
	} {
		const stdin = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}"
		invokeWith(t.Context(), addGreeter, stdin, strings.Fields(line)...).expectFailure(t, message)
	}
}

func TestInformationGoesToStandardOutput(t *testing.T) {
	for line, want := range map[string]string{
		"":                "Exit codes",
		"version":         "settle (devel) go1.",
		"run --help":      "--zap-log-level",
		"completion bash": "__start_settle",
	} {
		var stdout strings.Builder
		code := Run(t.Context(), strings.Fields(line), nil, &stdout, io.Discard)
		if code != exitOK || !strings.Contains(stdout.String(), want) {
			t.Errorf("settle %s: exit code %d, and output without %q:\n%s", line, code, want, &stdout)
		}
	}
}

func TestControllerNamesAreCompleted(t *testing.T) {
	got := invokeWith(t.Context(), addGreeter, "", "__complete", "run", "gr")
	if !strings.HasPrefix(got.stdout, "greeter\t") {
		t.Errorf("got %+v", got)
	}
}

func TestFindingsExitWithOneAndNoMessage(t *testing.T) {
	got := invokeWith(t.Context(), func(a *app) {
		a.addCommand(&cobra.Command{Use: "judge", RunE: func(*cobra.Command, []string) error { return errFindings }})
	}, "", "judge")
	if got != (invocation{code: exitFindings}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnInterruptEndsAWaitForStandardInput(t *testing.T) {
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	invokeWith(ctx, func(a *app) { a.stdin = stdin }, "", "plan", "-f", "-").expectFailure(t, "interrupted")
}
