package check_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/check"
	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/settletest"
)

func freePort(t *testing.T) int {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func TestInconclusive(t *testing.T) {
	t.Parallel()
	elsewhere := named(t, "clock").Command("kube-public", true)
	for _, tc := range []struct {
		reason, log string
		command     []string
	}{
		{"crashed: exit status 3", "the token is (hidden)", []string{
			"sh", "-c", "echo the token is correct-horse-battery >&2; exit 3",
		}},
		{"exited with status 0", "done", []string{"echo", "done"}},
		{"did not connect within 2s", "waiting", []string{"sh", "-c", "echo waiting; sleep 600"}},
		{"never touched the manifests", "Starting workers", elsewhere},
	} {
		t.Run(tc.reason, func(t *testing.T) {
			t.Parallel()
			c, spec := sample(t, func(string) []string { return tc.command })
			if tc.log == "waiting" {
				spec.ConnectTimeout = 2 * time.Second
			}
			r := c.Diagnose(t, spec)
			if r.Verdict != "inconclusive" || !strings.Contains(r.Reason, tc.reason) ||
				!strings.Contains(strings.Join(r.Log, "\n"), tc.log) ||
				slices.ContainsFunc(r.Provocations, func(p settletest.Provocation) bool { return p.Ran }) {
				t.Errorf("want %q with %q in the log, got:\n%s", tc.reason, tc.log, r.Text)
			}
		})
	}
}

// The operator reads the Secret from its cache and writes no condition, so no request shows what it lacks.
func TestASampleThatLacksItsSecretIsInconclusive(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string { return named(t, "missed-wakeup").Command(namespace, true) })
	_, spec.YAML, _ = strings.Cut(spec.YAML, "---\n")
	spec.Only = []string{"restart"}
	r := c.Diagnose(t, spec)
	advised := strings.Contains(r.Reason, "The Secret registry does not exist: add it to the manifests (-f).")
	if r.Verdict != "inconclusive" || !advised || len(r.Findings) > 0 {
		t.Errorf("got:\n%s", r.Text)
	}
}

func TestWakeSaysThatItCouldNotTakeEffect(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string { return faulty.Poller.Command(namespace, false) })
	spec.Only, spec.Pokes = []string{"wake"}, 10
	r := c.Check(t, spec)
	i := slices.IndexFunc(r.Provocations, func(p settletest.Provocation) bool { return p.Name == "wake" })
	if p := r.Provocations[i]; p.Ran || !strings.Contains(p.Detail, "could not take effect") {
		t.Errorf("got:\n%s", r.Text)
	}
}

func TestPythonClient(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import importlib.util as u; assert u.find_spec('kubernetes')").Run() != nil {
		t.Skip("needs the Kubernetes client for Python: apt-get install python3-kubernetes")
	}
	for _, repaired := range []bool{false, true} {
		t.Run(fmt.Sprint("repaired=", repaired), func(t *testing.T) {
			t.Parallel()
			c, spec := sample(t, func(namespace string) []string {
				return []string{python, "testdata/widgets.py", namespace, fmt.Sprint(repaired)}
			})
			spec.Only = []string{"wake"}
			verify(t, named(t, "clock-seconds"), repaired, c.Diagnose(t, spec))
		})
	}
}

// A client's rate limit slows a loop to the pace of a heartbeat.
func TestRateLimitedLoop(t *testing.T) {
	t.Parallel()
	o := named(t, "clock")
	c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, false, "--qps=1.25") })
	spec.Skip = check.Provocations()
	verify(t, o, false, c.Diagnose(t, spec))
}

func TestMetricsShowALoopThatSendsNothing(t *testing.T) {
	t.Parallel()
	o, address := named(t, "spin"), fmt.Sprint("127.0.0.1:", freePort(t))
	c, spec := sample(t, func(namespace string) []string {
		return o.Command(namespace, false, "--metrics-bind-address="+address)
	})
	spec.Skip, spec.MetricsURL = check.Provocations(), "http://"+address+"/metrics"
	r := c.Diagnose(t, spec)
	verify(t, o, false, r)
	if !strings.Contains(r.Text, `The controller "widget" ran`) {
		t.Errorf("the evidence is not from the metrics:\n%s", r.Text)
	}
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string { return faulty.Webhook.Command(namespace, false) })
	spec.Only, spec.WebhookPort = []string{"wake"}, freePort(t)
	spec.Webhooks = []string{writeFile(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mirror}
webhooks:
  - name: mirror.faulty.settle.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: webhook, namespace: system, path: %s}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
`, faulty.WebhookPath, spec.Namespace)}
	verify(t, faulty.Webhook, false, c.Diagnose(t, spec))
}

func writeFile(t *testing.T, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

func TestReadyWorkloadsInANamespaceThatIsMissing(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string { return named(t, "clock").Command(namespace, true) })
	const pod = `{metadata: {labels: {a: b}}, spec: {restartPolicy: %s, containers: [{name: c, image: c}]}}`
	key := client.ObjectKey{Namespace: spec.Namespace + "-new", Name: "w"}
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		spec.YAML += fmt.Sprintf("---\napiVersion: apps/v1\nkind: %s\nmetadata: {name: w, namespace: %s}\n"+
			"spec: {replicas: 2, selector: {matchLabels: {a: b}}, template: "+pod+"}\n", kind, key.Namespace, "Always")
	}
	spec.YAML += fmt.Sprintf("---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: w, namespace: %s}\nspec: {template: "+
		pod+"}\n", key.Namespace, "Never")
	spec.Skip, spec.ReadyWorkloads = check.Provocations(), true
	c.Check(t, spec)

	var d appsv1.Deployment
	var s appsv1.StatefulSet
	var j batchv1.Job
	for _, obj := range []client.Object{&d, &s, &j} {
		must(t, c.Client.Get(t.Context(), key, obj))
	}
	if d.Status.AvailableReplicas != 2 || d.Status.ObservedGeneration != 1 || s.Status.ReadyReplicas != 2 ||
		j.Status.Succeeded != 1 {
		t.Errorf("not all are ready: %+v, %+v, %+v", d.Status, s.Status, j.Status)
	}
}

func TestAcceptedFindings(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string {
		return named(t, "regenerated-restart").Command(namespace, false)
	})
	spec.Only = []string{"restart"}
	spec.Accept = writeFile(t,
		"version: 1\naccept:\n- {cause: regenerated, kind: Secret, paths: [.data]}\n- {cause: clock}\n")
	r := c.Check(t, spec)
	if len(r.Accepted) != 1 || r.Accepted[0].Cause != "regenerated" ||
		!slices.Contains(r.Notes, `The accepted finding "clock" was not seen.`) {
		t.Errorf("got:\n%s", r.Text)
	}
}

// Only the checker's own report has every format, so this goes without settletest.
func TestHiddenSecrets(t *testing.T) {
	t.Parallel()
	c, err := localcluster.Start(t.Context(), localcluster.Options{})
	if errors.Is(err, localcluster.ErrNoAPIServer) {
		t.Skip(err)
	}
	must(t, err)
	defer func() { must(t, c.Stop()) }()
	crds, err := manifest.Read(nil, "../faulty/crd.yaml")
	must(t, err)
	widgets, err := manifest.Parse("sample", []byte(faulty.Sample))
	must(t, err)
	r, err := check.Run(t.Context(), c, check.Options{
		Command: named(t, "regenerated-restart").Command("default", false),
		CRDs:    crds, Manifests: widgets, Only: []string{"restart"},
	})
	must(t, err)
	if len(r.Findings) != 1 || r.Findings[0].Object.Kind != "Secret" {
		t.Fatalf("want one finding about the Secret, got %+v", r.Findings)
	}

	admin, err := client.New(c.Config(), client.Options{})
	must(t, err)
	var secret corev1.Secret
	must(t, admin.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "web"}, &secret))
	password := secret.Data["password"]
	for _, format := range []report.Format{report.Text, report.JSON, report.JUnit, report.HTML} {
		var out strings.Builder
		must(t, r.Write(&out, format))
		text := out.String()
		if strings.Contains(text, string(password)) || strings.Contains(text, base64.StdEncoding.EncodeToString(password)) {
			t.Errorf("the password shows in %s", format)
		}
	}
}
