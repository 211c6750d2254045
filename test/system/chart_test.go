package system_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/settletest"
)

func render(t *testing.T, values string, flags ...string) (string, error) {
	return renderFrom(t, chart, values, flags...)
}

func renderFrom(t *testing.T, chart, values string, flags ...string) (string, error) {
	return try(t, "helm", append([]string{
		"template", release, chart, "--namespace", releaseNamespace,
		"--set", "image.repository=registry.example.com/settle", "--values", writeFile(t, "values.yaml", values),
	}, flags...)...)
}

func TestTheChartRendersWhatIsEnabled(t *testing.T) {
	t.Parallel()
	const rights = "ClusterRole:1 ClusterRoleBinding:1 "
	const forTwoReleases = `controllers: {guards: {enabled: true, kubeconfig: {secretName: a}}}, monitoring: ` +
		`{alerts: true}`
	const forTenants = `controllers: {dns-agent: {enabled: true, kubeconfig: {secretName: a}}}, dnsTenants: [a], ` +
		`crds: false`
	documented := regexp.MustCompile("(?s)```text\n(controllers:.*?)```").FindSubmatch(readFile(t, root+"/docs/deploy.md"))
	for values, want := range map[string]string{
		`controllers: {dns-agent: {enabled: true}}`: rights +
			"CustomResourceDefinition:4 Deployment:1 Role:1 RoleBinding:1 ServiceAccount:1",
		`{controllers: {guards: {enabled: true}}, workloads: false, crds: false}`: rights +
			"Role:1 RoleBinding:1 ServiceAccount:1",
		`controllers: {cloud-profiles: {enabled: true, kubeconfig: {secretName: the-garden}}}`: "Deployment:1 " +
			"ServiceAccount:1",

		`{workloads: true, ` + forTwoReleases + `}`: "Deployment:1 PrometheusRule:1 ServiceAccount:1",
		`{workloads: false, ` + forTwoReleases + `}`: rights +
			"CustomResourceDefinition:1 Role:1 RoleBinding:1 ServiceAccount:1",

		`{workloads: true, ` + forTenants + `}`:  "Deployment:1 ServiceAccount:1",
		`{workloads: false, ` + forTenants + `}`: "ClusterRole:2 ClusterRoleBinding:2 Role:1 RoleBinding:1 ServiceAccount:2",

		string(documented[1]): "ClusterRole:2 ClusterRoleBinding:2 CustomResourceDefinition:5 Deployment:2 Role:3 " +
			"RoleBinding:3 ServiceAccount:2",
	} {
		out, err := render(t, values)
		must(t, err)
		docs, err := manifest.Parse("the chart", []byte(out))
		must(t, err)
		counts := map[string]int{}
		for _, doc := range docs {
			counts[doc.GVK.Kind]++
			obj, _ := doc.Unstructured()
			if doc.GVK.Kind == "CustomResourceDefinition" {
				must(t, equal(doc.Name+" under Argo CD", obj.GetAnnotations()["argocd.argoproj.io/sync-options"],
					"Prune=false,Delete=false"))
			}
		}
		var got []string
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			got = append(got, fmt.Sprint(kind, ":", counts[kind]))
		}
		must(t, equal(values, strings.Join(got, " "), want))
	}
}

func TestTheChartGrantsOnlyTheSecretsThatItsFlagAllows(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		`[]`:       "--secret-namespaces=settle,garden Role/settle Role/garden",
		`[vault]`:  "--secret-namespaces=vault Role/vault",
		`[a, "*"]`: "--secret-namespaces=* ClusterRole/",
	} {
		out, err := render(t, `controllers: {cloud-profiles: {enabled: true, secretNamespaces: `+setting+`}}`)
		must(t, err)
		docs, err := manifest.Parse("the chart", []byte(out))
		must(t, err)
		got := regexp.MustCompile(`--secret-namespaces=\S+`).FindString(out[strings.Index(out, "kind: Deployment"):])
		for _, doc := range docs {
			var role rbacv1.Role
			must(t, doc.DecodeKnown(&role))
			if slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.Resources, "secrets")
			}) {
				got += " " + doc.GVK.Kind + "/" + doc.Namespace
			}
		}
		must(t, equal(setting, got, want))
	}
}

// No controller runs here, since the manifests name hosts that are not ours.
func TestOnABareCluster(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, settletest.Options{})
	t.Run("the documented command takes over a CRD", func(t *testing.T) { takeOverACRD(t, c) })
	t.Run("the chart installs where there is no namespace garden", func(t *testing.T) { installWithoutGarden(t, c) })
	t.Run("it is the runtime cluster of gardener-operator", func(t *testing.T) { manageAVirtualGarden(t, c) })
	t.Run("every manifest in the docs applies", func(t *testing.T) { applyEveryManifest(t, c) })
	t.Run("Flux waits for what Settle has not seen", func(t *testing.T) { expectInProgressInFlux(t, c) })
}

func installWithoutGarden(t *testing.T, c *settletest.Cluster) {
	run(t, "helm", "install", release, chart, "--kubeconfig", c.Kubeconfig, "--namespace", releaseNamespace,
		"--create-namespace", "--set", "image.repository=registry.example.com/settle,controllers.cloud-profiles.enabled=true")
	var deployment appsv1.Deployment
	must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: release + "-cloud-profiles"},
		&deployment))
	args := deployment.Spec.Template.Spec.Containers[0].Args
	if !slices.Contains(args, "--secret-namespaces="+releaseNamespace) {
		t.Errorf("the arguments are %q", args)
	}
}

func TestTheChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`{}`:                                    "enable a controller",
		`controllers: {guard: {enabled: true}}`: "'guard' not allowed",
		`controllers: {guards: {enabled: true, replica: 1}}`:                     "'replica' not allowed",
		`controllers: {guards: {enabled: "yes"}}`:                                "/controllers/guards/enabled",
		`controllers: {providers: {enabled: true, secretNamespaces: ["a,b"]}}`:   "/controllers/providers/secretNamespaces/0",
		`controllers: {guards: {enabled: true, kubeconfig: {secret: a-garden}}}`: "'secret' not allowed",

		`controllers: {guards: {enabled: true, kubeconfig: {tokenRequestorClass: garden}}}`: "set " +
			"controllers.guards.kubeconfig.secretName",
		`controllers: {guards: {enabled: true, ` +
			`kubeconfig: {tokenRequestorClass: garden, secretName: a}}}`: "into the namespace garden",
	} {
		if _, err := render(t, values); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}
