package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/settletest"
)

const providersExample = "../../examples/providers/offline.yaml"

func editedProvidersExample(t *testing.T, pairs ...string) string {
	data, err := os.ReadFile(providersExample)
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(pairs...).Replace(string(data))
}

func TestPlanRendersProvidersWithoutACluster(t *testing.T) {
	got := invokeWith(t.Context(), addProviders, "", "plan", "-f", providersExample)
	if got.code != exitOK || got.stderr != "" ||
		!strings.Contains(got.stdout, "- --region=eu-west\n        - --workers=4\n") ||
		strings.Count(got.stdout, "\nkind: ") != 2 {
		t.Errorf("got %+v", got)
	}
	for message, edit := range map[string][]string{
		"InfrastructureProvider demo-system/demo: the Secret in spec.configSecret must set these variables: DEMO_REGION": {
			"DEMO_REGION: ", "OTHER: ",
		},
		`did you mean "deployment"?`:               {"  deployment:", "  deploymnt:"},
		"write operator.cluster.x-k8s.io/v1alpha2": {"v1alpha2", "v1alpha1"},
		"no ConfigMap matches":                     {"        components: demo", "        components: typo"},
	} {
		invokeWith(t.Context(), addProviders, editedProvidersExample(t, edit...), "plan", "-f", "-").expectFailure(t, message)
	}
	invokeWith(t.Context(), addProviders, "", "run", "providers", "--local", "--clusterctl-config", "nope.yaml").
		expectFailure(t, "nope.yaml: no such file")
}

func TestPlanDiffsProvidersAgainstACluster(t *testing.T) {
	c := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(v1alpha2.AddToScheme), CRDs: []string{"../../config/crd/providers"},
	})
	diff := func(edits ...string) invocation {
		return invokeWith(t.Context(), addProviders, editedProvidersExample(t, edits...), "plan", "-f", "-", "-o", "diff",
			"--kubeconfig", c.Kubeconfig)
	}
	if got := diff(); got.code != exitFindings || !strings.Contains(got.stdout, "+kind: Deployment") {
		t.Errorf("before the install: %+v", got)
	}
	c.ApplyFiles(t, providersExample)
	c.Run(t, func(mgr manager.Manager) error { return provider.Setup(mgr, provider.Options{}) })
	settletest.Eventually(t, func() error {
		if got := diff(); got.code != exitOK {
			return fmt.Errorf("after the install: %+v", got)
		}
		return nil
	})
	got := diff("eu-west", "us-east", "pause:3.10", "pause:3.11") // in the Secret and the ConfigMap
	if got.code != exitFindings || !strings.Contains(got.stdout, "+        - --region=us-east") ||
		!strings.Contains(got.stdout, "pause:3.11") || !strings.Contains(got.stderr, "1 of 2") {
		t.Errorf("with other files: %+v", got)
	}
}

// withPassword has the example's password land in a Secret, a ConfigMap and a flag.
func withPassword(t *testing.T, password string) string {
	return editedProvidersExample(t, "DEMO_REGION: eu-west", "DEMO_REGION: eu-west\n  PASSWORD: "+password,
		`"--region=${DEMO_REGION}"]`, `"--region=${DEMO_REGION}", "--login=app/${PASSWORD}"]
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {login: "app/${PASSWORD}"}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {login: "${PASSWORD}", user: private-user}}`)
}

func TestNeitherAPlanNorTheLogShowsACredential(t *testing.T) {
	c := settletest.Start(t, settletest.Options{CRDs: []string{"../../config/crd/providers"}})
	c.ApplyYAML(t, withPassword(t, "old-sesame"))
	expectHidden := func(what, text string) {
		t.Helper()
		for _, value := range []string{"old-sesame", "new-sesame", "private-user"} {
			if strings.Contains(text, value) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value))) {
				t.Errorf("%s shows %s:\n%.3000s", what, value, text)
			}
		}
	}

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan invocation)
	go func() {
		ended <- invokeWith(ctx, addProviders, "", "run", "providers", "--kubeconfig", c.Kubeconfig, "--zap-log-level=10",
			"--metrics-bind-address=0", "--health-probe-bind-address=0")
	}()
	settletest.Eventually(t, func() error {
		return c.Client.Get(t.Context(), client.ObjectKey{Namespace: "demo-system", Name: "login"}, &corev1.Secret{})
	})
	stop()
	log := (<-ended).stderr
	expectHidden("the log", log)
	// A body in protobuf would be a dump in hexadecimal.
	if strings.Contains(log, `"body":`) || !strings.Contains(log, "Listing and watching") {
		t.Errorf("the log must have its details, but no bodies:\n%.3000s", log)
	}

	const providerAlone = `{apiVersion: operator.cluster.x-k8s.io/v1alpha2, kind: InfrastructureProvider,
  metadata: {name: demo, namespace: demo-system},
  spec: {version: v0.1.0, configSecret: {name: demo-variables},
    fetchConfig: {selector: {matchLabels: {components: demo}}}}}`
	plan := func(input string, args ...string) invocation {
		return invokeWith(t.Context(), addProviders, input, append([]string{"plan", "-f", "-", "--kubeconfig", c.Kubeconfig},
			args...)...)
	}
	for _, input := range []string{
		providerAlone, withPassword(t, "new-sesame"),
		strings.Replace(withPassword(t, "new-sesame"), "name: settings", "name: renamed", 1),
	} {
		for _, args := range [][]string{nil, {"-o", "json"}, {"-o", "diff"}} {
			got := plan(input, args...)
			expectHidden(fmt.Sprint("plan ", args), got.stdout+got.stderr)
			if !strings.Contains(got.stdout, "--login=app/(hidden") {
				t.Errorf("plan %v: %+v", args, got)
			}
		}
	}
	if got := plan(withPassword(t, "new-sesame"), "-o", "diff"); !strings.Contains(got.stderr, "3 of 4") {
		t.Errorf("a new password must change three objects: %+v", got)
	}
	got := plan(providerAlone, "--show-secrets")
	if !strings.Contains(got.stdout, "login: app/old-sesame") || strings.Contains(got.stdout, "hidden") {
		t.Errorf("with --show-secrets: %+v", got)
	}
	plan(providerAlone, "--secret-namespaces=garden").expectFailure(t, "not from demo-system")
}
