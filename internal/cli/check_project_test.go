package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/internal/checker/report"
)

// checkIn runs `settle check` in another folder, which takes a process of its own.
func checkIn(t *testing.T, folder string, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0], slices.Concat([]string{asSettle, "check"}, args)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = folder, &out, &errs
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), out.String(), errs.String()
}

func expectMentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestCheckNeedsNoFlagsInAProject(t *testing.T) {
	t.Parallel()
	needAPIServer(t)
	before, _ := filepath.Glob("testdata/greeter/*")
	code, stdout, stderr := checkIn(t, "testdata/greeter/cmd", "--only=restart", "-o=json")
	var r report.Report
	if err := json.Unmarshal([]byte(stdout), &r); err != nil || code != 1 || r.Subject != "greeter" {
		t.Fatalf("exit code %d, %v:\n%s\n%s", code, err, stdout, stderr)
	}
	if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Evidence, "update greetings/finalizers") {
		t.Errorf("want only the permission that the project's role lacks, got %+v", r.Findings)
	}
	expectMentions(t, stderr, "2 from ../config/crd", "4 from ../config/samples", "1 from ../config/webhook",
		"2 from ../config/rbac", "go build ./cmd", "POD_NAMESPACE", "Building the operator", "Provoking: restart")
	notes := strings.Join(r.Notes, "\n")
	expectMentions(t, notes,
		"empty.yaml:1: Greeting empty", "Its spec is empty",
		"rude.yaml:1: Greeting rude", "be polite",
		"good.yaml:1: Greeting good: it names the Secret default/signature, which does not exist")
	for _, unwanted := range []string{"Reply old", "ConfigMap", "metrics", "network", "other machines", "Conversion"} {
		if strings.Contains(notes, unwanted) {
			t.Errorf("the notes mention %q:\n%s", unwanted, notes)
		}
	}
	if after, _ := filepath.Glob("testdata/greeter/*"); !slices.Equal(before, after) {
		t.Errorf("the project had %v, and now has %v", before, after)
	}
}

// The CRD is found, and the command and the manifests are the user's.
func TestARefusedSample(t *testing.T) {
	t.Parallel()
	needAPIServer(t)
	folder := t.TempDir()
	crd, err := os.ReadFile("../checker/faulty/crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	writeProject(t, folder, map[string]string{
		"PROJECT":               "layout: [helm.sdk.operatorframework.io/v1]",
		"config/crd/crd.yaml":   string(crd),
		"config/samples/w.yaml": "{apiVersion: faulty.settle.dev/v1, kind: Widget, metadata: {name: w}, spec: {x: 1}}",
	})
	operator, _ := faulty.Named("order-map")
	command := append([]string{"--only=restart", "--"}, operator.Command("default", true)...)
	const advice = "Remove that field"

	code, stdout, stderr := checkIn(t, folder, command...)
	if code != 2 {
		t.Errorf("exit code %d when it was found:\n%s%s", code, stdout, stderr)
	}
	expectMentions(t, stdout, "no sample was accepted", "config/samples/w.yaml:1", advice)

	code, stdout, stderr = checkIn(t, folder, append([]string{"-f", "config/samples"}, command...)...)
	if code != 2 || stdout != "" {
		t.Errorf("exit code %d when it was named:\n%s%s", code, stdout, stderr)
	}
	expectMentions(t, stderr, "config/samples/w.yaml:1", advice)
}

// A mistake in --only ends the command once it has said what it chose.
func TestFlagsSupplyWhatAProjectLacks(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	writeProject(t, folder, map[string]string{"secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}}"})
	_, _, stderr := checkIn(t, "testdata/greeter", "--only=none", "-f", filepath.Join(folder, "secret.yaml"),
		"--crds", "config/crd/bases/replies.yaml")
	expectMentions(t, stderr, "1 more from config/crd", "4 more from config/samples")

	_, _, stderr = checkIn(t, "testdata/greeter", "--only=none", "-f", "config/samples/good.yaml")
	if strings.Contains(stderr, "more from") || !strings.Contains(stderr, "good.yaml, as given") {
		t.Errorf("a sample that is named should replace the others:\n%s", stderr)
	}
}

func TestCheckExplainsAProjectThatItCannotBuild(t *testing.T) {
	t.Parallel()
	for want, files := range map[string]map[string]string{
		"there is no PROJECT file":  {".git": ""},
		"a Helm operator's project": {"PROJECT": "layout: [helm.sdk.operatorframework.io/v1]"},
		"config/samples does not":   {"PROJECT": "domain: example.com", "main.go": "package main"},
		"undefined: nothing": {
			"PROJECT": "domain: example.com", "go.mod": "module example.com/m\ngo 1.21",
			"main.go":               "package main\nfunc main() { nothing() }",
			"config/samples/s.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: s}}",
		},
	} {
		folder := t.TempDir()
		writeProject(t, folder, files)
		if code, stdout, stderr := checkIn(t, folder); code != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("exit code %d, output %q, message %q; want %q", code, stdout, stderr, want)
		}
	}
}

func writeProject(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(folder, tree); err != nil {
		t.Fatal(err)
	}
}
