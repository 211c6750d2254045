package system_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/settletest"
)

var shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)^ *```$")

const providerInputs = `
{apiVersion: v1, kind: Secret, metadata: {namespace: capi-system, name: credentials}, stringData: {TOKEN: not-real}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: capi-system, name: v0.1.0, labels: {components: core}}
data:
  metadata: "{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Metadata,
    releaseSeries: [{major: 0, minor: 1, contract: v1beta2}]}"
  components: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: manager}}"
`

// A migration is a shell in which a page's commands run on a cluster.
type migration struct {
	*testing.T
	cluster *settletest.Cluster
	env     []string
	// variables is the first block of the page, which the others rely on.
	variables string
}

func (m migration) try(script string) (string, error) {
	cmd := exec.CommandContext(m.Context(), "bash", "-euo", "pipefail", "-c", m.variables+script)
	cmd.Env, cmd.Dir = m.env, m.TempDir()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (m migration) run(script string) string {
	m.Helper()
	out, err := m.try(script)
	if err != nil {
		m.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// install returns a function that says which of the user's objects are still there.
func (m migration) install(hooks bool) (survivors func() string) {
	if !hooks {
		m.run(`helm upgrade --install "$release" "$CHART" -n "$namespace" --create-namespace --set ` +
			`"webhookURL=$WEBHOOK,providers=false"`)
	}
	m.run(fmt.Sprintf(`helm upgrade --install "$release" "$CHART" -n "$namespace" --create-namespace --set `+
		`"webhookURL=$WEBHOOK,enableHelmHook=%t"`, hooks))
	m.cluster.ApplyYAML(m, providerInputs)
	uids := func() []string {
		return strings.Fields(
			m.run(`kubectl get -n capi-system namespace/capi-system coreprovider/cluster-api secret/credentials ` +
				`--ignore-not-found ` +
				`-o jsonpath='{range .items[*]}{.kind}={.metadata.uid}{.metadata.deletionTimestamp} {end}'`))
	}
	before := strings.Join(uids(), " ") + " "
	return func() (kinds string) {
		for _, now := range uids() {
			kind, _, _ := strings.Cut(now, "=")
			if strings.Contains(before, now+" ") {
				kinds += kind + " "
			}
		}
		return strings.TrimSpace(kinds)
	}
}

func TestTheMigrationPageLetsHelmDeleteNothing(t *testing.T) {
	t.Parallel()
	for hooks, c := range map[bool]struct{ harmful, warning string }{
		true: {`helm upgrade "$release" "$CHART" -n "$namespace" --reuse-values --set replicaCount=0`,
			"helm upgrade deletes it"},
		false: {`helm uninstall "$release" -n "$namespace"`, "helm uninstall deletes it"},
	} {
		t.Run(fmt.Sprint("enableHelmHook=", hooks), func(t *testing.T) {
			t.Parallel()
			m, steps := newMigration(t)

			t.Log("What the page warns of does happen.")
			survivors := m.install(hooks)
			out, err := m.try(c.harmful) // an upgrade may fail too, on the Namespace that it has just deleted
			t.Log(out, err)
			settletest.Eventually(t, func() error { return equal("what survives", survivors(), "") })
			m.run(`helm uninstall "$release" -n "$namespace" --ignore-not-found; kubectl delete namespace capi-system ` +
				`--ignore-not-found`)

			survivors = m.install(hooks)
			if out, err := m.try(steps[0]); !strings.Contains(out, c.warning) || fmt.Sprint(err) != "exit status 1" {
				t.Fatalf("the plan ended with %v, and must warn that %s:\n%s", err, c.warning, out)
			}
			for _, step := range steps[1:] {
				if strings.Contains(step, "kubectl wait") {
					must(t, equal("the operator's replicas",
						m.run(`kubectl get deployments -n "$namespace" -o jsonpath='{..replicas}'`), "0"))
					m.startSettle("providers")
				}
				m.run(step)
			}
			must(t, equal("what survives", survivors(), "Namespace CoreProvider Secret"))
			must(t, equal("Helm's releases", m.run(`helm list -A -q`), ""))
			must(t, equal("what is left of the operator", m.run(`kubectl get -A -l "$operator" -o name `+
				`"$(kubectl api-resources --verbs=list -o name | grep -v `+
				`'^customresourcedefinitions\|^componentstatuses\|^endpoints$' | paste -sd,)" `+
				`| sed '/list\..*<unknown>$/d'`), "")) // Kubernetes 1.30 sends some empty lists as objects
			must(t, equal("conversions", m.run(`kubectl get crds -l "$operator" -o jsonpath='{..conversion.strategy}'`),
				strings.TrimSpace(strings.Repeat("None ", 7))))
			m.run(`kubectl get -n capi-system serviceaccount/manager`)
		})
	}
}

// newMigration also returns the commands of the page's steps.
func newMigration(t *testing.T) (migration, []string) {
	operatorChart, err := filepath.Abs("testdata/operator-chart")
	must(t, err)
	stopped := httptest.NewUnstartedServer(http.NotFoundHandler()) // the API server does not trust it
	stopped.StartTLS()
	t.Cleanup(stopped.Close)
	cluster := settletest.Options{
		CRDs:        []string{root + "/internal/controllers/provider/testdata/cert-manager.yaml"},
		Controllers: localcluster.GarbageCollection,
	}
	return followPage(t, "providers-migration.md", cluster, "CHART="+operatorChart, "WEBHOOK="+stopped.URL)
}

// followPage returns a shell on a new cluster, and the commands of a page's steps.
func followPage(t *testing.T, page string, cluster settletest.Options, env ...string) (_ migration, steps []string) {
	for _, block := range shellBlock.FindAllSubmatch(readFile(t, root+"/docs/"+page), -1) {
		steps = append(steps, string(block[1]))
	}
	binary, err := buildSettle()
	must(t, err)
	path := strings.Join([]string{
		filepath.Dir(binary), filepath.Dir(tool(t, "helm")), filepath.Dir(tool(t, "kubectl")), os.Getenv("PATH"),
	}, ":")
	c := settletest.Start(t, cluster)
	env = append(env, "HOME="+t.TempDir(), "PATH="+path, "KUBECONFIG="+c.Kubeconfig, lessGC)
	return migration{T: t, cluster: c, env: env, variables: steps[0]}, steps[1:]
}

func (m migration) startSettle(controller string) {
	binary, err := buildSettle()
	must(m, err)
	cmd := exec.Command(binary, "run", controller, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	cmd.Env = m.env
	settle, err := child.Start(cmd, filepath.Join(m.TempDir(), "log"))
	must(m, err)
	m.Cleanup(settle.Kill)
}
