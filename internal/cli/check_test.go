package cli_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/internal/kube/localcluster/kubebin"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

const asSettle = "as-settle"

// The test binary doubles as settle and as the faulty operators, which saves linking them.
func init() {
	faulty.MainIfAsked()
	if len(os.Args) > 1 && os.Args[1] == asSettle {
		os.Args = os.Args[1:]
		os.Exit(cli.Main())
	}
}

var widgetFiles = []string{"check", "--crds", "../checker/faulty/crd.yaml", "-f", "../checker/faulty/sample.yaml"}

func runCheck(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = cli.Run(t.Context(), slices.Concat(widgetFiles, args), strings.NewReader(""), &out, &errs)
	return code, out.String(), errs.String()
}

func needAPIServer(t *testing.T) {
	if _, err := kubebin.Get(t.Context(), os.Stderr); err != nil {
		t.Skip(err)
	}
}

func TestCheckRefusesMistakesBeforeItStartsAnything(t *testing.T) {
	for args, want := range map[string]string{
		"":                                              "give its command after --",
		"-- ./no-such-operator":                         "the operator cannot be run",
		"more.yaml -- true":                             `unexpected argument "more.yaml" before --`,
		"-o yaml -- true":                               `there is no output format "yaml"`,
		"--report page.html -- true":                    "must be FORMAT=FILE",
		"--report html=/no/such/f -- true":              "no such file or directory",
		"--only wak -- true":                            `there is no provocation "wak"`,
		"--pokes 1 -- true":                             "must be from 10 to 10000",
		"--metrics-url :8080 -- true":                   "must look like http://",
		"--accept nowhere.yaml -- true":                 "nowhere.yaml: no such file",
		"--budget -1s -- true":                          "cannot be negative",
		"--upgrade-from ./old -- true":                  "--upgrade-from cannot be run",
		"--upgrade-from 'old -- true":                   "--upgrade-from: EOF found when expecting closing quote",
		"--rbac ../checker/faulty/crd.yaml -- true":     "--rbac holds no Role or ClusterRole",
		"--webhooks ../checker/faulty/crd.yaml -- true": "holds no MutatingWebhookConfiguration",
	} {
		code, stdout, stderr := runCheck(t, strings.Fields(args)...)
		if code != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit code %d, output %q, message %q; want %q", args, code, stdout, stderr, want)
		}
	}
}

func TestCheckPrintsFindingsAndExitsWithOne(t *testing.T) {
	t.Parallel()
	needAPIServer(t)
	operator, _ := faulty.Named("regenerated-restart")
	page := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(page, nil, 0o644); err != nil { // from an earlier run
		t.Fatal(err)
	}
	code, stdout, stderr := runCheck(t, append([]string{
		"--only=restart", "--seed=7", "-o=json", "--report=html=" + page, "--",
	}, operator.Command("default", false)...)...)
	var r report.Report
	if err := json.Unmarshal([]byte(stdout), &r); err != nil || code != 1 || r.Verdict != report.Findings || r.Seed != 7 {
		t.Fatalf("exit code %d, %v:\n%s\n%s", code, err, stdout, stderr)
	}
	if err := operator.Verify(r.Findings, false); err != nil {
		t.Error(err)
	}
	if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), ".data.password") {
		t.Errorf("the page lacks the finding: %v", err)
	}
	expectPrivate(t, page)
}

func expectPrivate(t *testing.T, file string) {
	t.Helper()
	if info, err := os.Stat(file); err != nil {
		t.Error(err)
	} else if info.Mode().Perm() != 0o600 {
		t.Errorf("%s has the mode %v", file, info.Mode())
	}
}

func TestAReportHidesTheCredentialsOfOurEnvironment(t *testing.T) {
	t.Parallel()
	needAPIServer(t)
	page := filepath.Join(t.TempDir(), "page.html")
	args := slices.Concat([]string{asSettle}, widgetFiles, []string{
		"--report=html=" + page, "--", "sh", "-c", `echo "calling $REGION with $API_TOKEN"; exit 1`,
	})
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "API_TOKEN=open sesame", "REGION=eu-west")
	out, _ := cmd.CombinedOutput()
	html, _ := os.ReadFile(page)
	for _, shown := range []string{string(out), string(html)} {
		if !strings.Contains(shown, "calling eu-west with (hidden)") || strings.Contains(shown, "sesame") {
			t.Errorf("the report is:\n%s", shown)
		}
	}
	expectPrivate(t, page)
}

func TestAnInterruptedCheckLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	needAPIServer(t)
	tmp, pidFile := t.TempDir(), filepath.Join(t.TempDir(), "pid")
	// The operator is a script with a child of its own.
	args := append(append([]string{asSettle}, widgetFiles...), "--", "sh", "-c", `sleep 600 & echo $! >"$0"; wait`,
		pidFile)
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var pid string
	settletest.Eventually(t, func() error {
		data, err := os.ReadFile(pidFile)
		pid = strings.TrimSpace(string(data))
		if pid == "" {
			return fmt.Errorf("the operator has not started: %w", err)
		}
		return nil
	})
	_ = cmd.Process.Signal(syscall.SIGINT)
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("%v, want exit code 2", cmd.ProcessState)
	}
	if files, _ := os.ReadDir(tmp); len(files) > 0 {
		t.Errorf("left behind: %v", files)
	}
	settletest.Eventually(t, func() error {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
		if len(state) > 0 && !strings.Contains(string(state), "Z") {
			return fmt.Errorf("the operator's child is in state %s", state)
		}
		return nil
	})
}

var (
	nothingToProvoke = regexp.MustCompile("reads only from its caches|has no Jobs|created no workloads|was not given")
	budget           = flag.Duration("check.budget", 5*time.Second, "the budget for checking Settle's own controllers")
)

// The controllers work on different kinds, so they share a cluster.
func TestSettlesOwnControllersAreQuiet(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, settletest.Options{CRDs: append(guardtest.CRDs(), "../../config/crd")})
	var all sync.WaitGroup
	defer all.Wait()
	checks := map[string]func(*testing.T) settletest.Check{
		"cloud-profiles":           cloudProfilesCheck,
		"dns-replicator dns-agent": dnsCheck,
		"guards":                   guardsCheck,
		"providers": func(*testing.T) settletest.Check {
			return settletest.Check{Manifests: []string{"../../examples/providers/offline.yaml"}, ReadyWorkloads: true}
		},
	}
	for controllers, prepare := range checks {
		// A check mostly waits, so these run side by side however few cores t.Parallel would allow.
		all.Go(func() {
			t.Run(controllers, func(t *testing.T) {
				spec := prepare(t)
				spec.Command = append([]string{
					os.Args[0], asSettle, "run", "--metrics-bind-address=0", "--health-probe-bind-address=0",
				}, strings.Fields(controllers)...)
				// An edit may send a controller to its default source, which the proxy keeps out of reach.
				spec.Env = append(spec.Env, "XDG_CACHE_HOME="+t.TempDir(), "HTTPS_PROXY=http://127.0.0.1:1")
				for _, name := range strings.Fields(controllers) {
					spec.RBAC = append(spec.RBAC, "../../config/rbac/"+name)
				}
				spec.Budget = *budget
				spec.Pokes = 12 // the rest of the default costs a third of the run
				r := c.Check(t, spec)
				if !t.Failed() {
					t.Log(r.Text)
				}
				for _, p := range r.Provocations {
					if !p.Ran && !nothingToProvoke.MatchString(p.Detail) {
						t.Errorf("%s was not run: %s", p.Name, p.Detail)
					}
				}
			})
		})
	}
}

func cloudProfilesCheck(t *testing.T) settletest.Check {
	registry, err := ocitest.Start(ocitest.Options{Auth: ocitest.Basic, Username: "robot", Password: "s3cret"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(registry.Close)
	for _, tag := range []string{"1877.2.0", "1877.10.0", "1592.9.0"} {
		if err := registry.PushImage("os/gardenlinux", tag, ocitest.Image{Architecture: "amd64"}); err != nil {
			t.Fatal(err)
		}
	}
	const login = "\n          insecure: true\n          username: robot\n          password: {namespace: default, " +
		"name: login, key: password}"
	return settletest.Check{YAML: strings.Replace(string(examples.CloudProfile), "registry.example.com\n",
		registry.Host+login+"\n", 1) +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: s3cret}}\n"}
}

func dnsCheck(t *testing.T) settletest.Check {
	return settletest.Check{
		Manifests: []string{"../../examples/dns"},
		Env:       []string{"PDNS_API_URL=" + pdnstest.Start(t).URL, "PDNS_API_KEY=" + pdnstest.Key},
	}
}

func guardsCheck(t *testing.T) settletest.Check {
	hosted := guardtest.Hosted{Namespace: "clusters", Name: "demo"}
	spec := settletest.Check{Manifests: []string{"../../examples/guards/hypershift.yaml"}}
	for _, obj := range []*guardtest.Object{
		hosted.HostedCluster(), hosted.ControlPlane(), hosted.Cluster(),
		hosted.Member("MachineDeployment", "workers", "workers"),
		guardtest.With(hosted.NodePool("workers"), `{spec: {pausedUntil: "true"}}`),
	} {
		data, err := obj.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		spec.YAML += "---\n" + string(data)
	}
	return spec
}
