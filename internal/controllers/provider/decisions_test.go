package provider

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/controllers/provider/render"
)

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func moving(kind *api.Kind, name, from, to, contract string) api.Provider {
	p := kind.New()
	p.SetName(name)
	p.GetSpec().Version, p.GetStatus().InstalledVersion, p.GetStatus().Contract = to, from, contract
	return p
}

func TestCheckSpec(t *testing.T) {
	both := moving(api.IPAM, "a", "", "", "")
	both.GetSpec().FetchConfig = &api.FetchConfig{URL: "a", Selector: &metav1.LabelSelector{}}
	for p, want := range map[api.Provider]string{
		moving(api.IPAM, "a", "v1.2.3", "v1.2.0-rc.1", ""): "",
		moving(api.IPAM, "a", "v1.9.0", "v1.10.0", ""):     "",
		moving(api.IPAM, "a", "v2.0.0", "v1.9.0", ""):      api.ReasonDowngrade,
		moving(api.IPAM, "a", "", "v1.2", ""):              api.ReasonVersionFormat,
		moving(api.Core, "core", "", "v1.2.0", ""):         api.ReasonCoreName,
		both: api.ReasonFetchConfig,
	} {
		err := checkSpec(p)
		hasReason := reflect.DeepEqual(err, stalled(api.ConditionPreflight, want, "%s", err))
		if want == "" && err != nil || want != "" && !hasReason {
			t.Errorf("%+v: got %v, want the reason %q", p.GetSpec(), err, want)
		}
	}
}

func TestUpgradeObstacle(t *testing.T) {
	core := func(from, to, contract string) api.Provider { return moving(api.Core, coreName, from, to, contract) }
	sharing := core("v1.10.0", "v1.11.0", "v1beta1")
	sharedCRDsRecord.set(sharing, map[string]crdRequirement{"pools.example.com": {InUse: true}})
	aws := func(contract string) api.Provider {
		return moving(api.Infrastructure, "aws", "v2.0.0", "v2.9.0", contract)
	}
	for _, c := range []struct {
		provider, peer api.Provider
		contract, want string
	}{
		{core("v1.10.0", "v1.13.9", "v1beta1"), aws("v1beta1"), "v1beta2", "<nil>"},
		{core("v1.10.0", "v1.14.0", "v1beta1"), aws(""), "v1beta2", "go to v1.13 first"},
		{core("v1.9.0", "v1.14.0", "v1beta1"), aws(""), "v1beta2", "<nil>"},
		{core("v1.9.0", "v1.10.0", "v1beta1"), aws(""), "v1beta1", "must reach the contract v1beta2"},
		{core("v1.11.0", "v1.12.0", "v1beta2"), aws("v1alpha4"), "v1beta2", "aws has the contract v1alpha4"},
		{moving(api.ControlPlane, "kubeadm", "v1.10.0", "v1.14.0", ""), aws(""), "v1beta2", "at most 3"},
		{aws("v1beta1"), core("v1.12.0", "v1.12.0", "v1beta2"), "v1beta1", "<nil>"},
		{aws("v1beta1"), core("v1.10.0", "v1.10.0", "v1beta1"), "v1beta1",
			"cluster-api has the contract v1beta1; upgrade it first"},
		{aws("v1beta1"), sharing, "v1beta2", "<nil>"},
	} {
		got := fmt.Sprint(upgradeObstacle(c.provider, c.contract, []api.Provider{c.provider, c.peer}))
		if !strings.Contains(got, c.want) {
			t.Errorf("%s to %s: got %s, want %s", describe(c.provider), c.provider.GetSpec().Version, got, c.want)
		}
	}
}

func TestReadyMeansThatTheRequestedSpecRuns(t *testing.T) {
	const (
		available = `{type: Available, status: "True", reason: "not one word"}`
		ended     = `{type: Progressing, status: "True", reason: NewReplicaSetAvailable}`
		stuck     = `{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}`
	)
	with := func(observed, replicas, updated, up int, conditions ...string) workload {
		return decode[workload](t, fmt.Sprintf(`{metadata: {generation: 2}, spec: {replicas: 4}, status: {
			observedGeneration: %d, replicas: %d, updatedReplicas: %d, availableReplicas: %d, conditions: [%s]}}`,
			observed, replicas, updated, up, strings.Join(conditions, ",")))
	}
	good := with(2, 4, 4, 4, available)
	for _, c := range []struct {
		what string
		w    workload
		want string
	}{
		{"rolled out", good, "true DeploymentAvailable"},
		{"new", with(0, 0, 0, 0), "false NoDeploymentAvailableConditionReason"},
		{"the status is of the old spec", with(1, 4, 4, 4, available, stuck), "false RollingOut"},
		{"an old pod is left", with(2, 5, 4, 4, available), "false RollingOut"},
		{"a new pod is missing", with(2, 3, 3, 3, available), "false RollingOut"},
		{"a new pod is not up yet", with(2, 4, 4, 3, available), "false RollingOut"},
		{"a pod went down later", with(2, 4, 4, 3, available, ended), "true DeploymentAvailable"},
		{"the old pods keep it available", with(2, 5, 1, 4, available, stuck), "false ProgressDeadlineExceeded"},
	} {
		if got := readiness([]workload{good, c.w, good}); fmt.Sprint(got.ready, " ", got.reason) != c.want {
			t.Errorf("%s: got %+v, want %s", c.what, got, c.want)
		}
	}
}

func TestOnlyAppendedFlagsMayBeInAnyOrder(t *testing.T) {
	for running, want := range map[string]bool{
		"run --x=1 --y=2 --b=2 --a=1": true,
		"run --y=2 --x=1 --a=1 --b=2": false,
		"run --x=1 --y=2 --b=2 --a=9": false,
		"run --x=1 --y=2 --a=1":       false,
	} {
		appended := func(key string) bool { return key == "--a" || key == "--b" }
		if got := sameFlags(strings.Fields("run --x=1 --y=2 --a=1 --b=2"), strings.Fields(running), appended); got != want {
			t.Errorf("%s: got %t", running, got)
		}
	}
}

func TestAShippedCABundleIsSentOnlyIfNobodyInjectsOne(t *testing.T) {
	bundle := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"))
	for _, c := range []struct{ annotation, shipped, want string }{
		{"other", bundle, bundle}, {"other", "Cg==", ""}, {"cert-manager.io/inject-ca-from", bundle, ""},
	} {
		crd := decode[map[string]any](t,
			fmt.Sprintf(`{metadata: {annotations: {%s: a}}, spec: {conversion: {webhook: {clientConfig: {caBundle: %q}}}}}`,
				c.annotation, c.shipped))
		(&target{
			Component: render.Component{ID: render.ID{GroupKind: render.CRD}}, desired: &unstructured.Unstructured{Object: crd},
		}).shareFields()
		got, _, _ := unstructured.NestedString(crd, "spec", "conversion", "webhook", "clientConfig", "caBundle")
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestADeadPodHoldsUpNoUpgrade(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for pod, want := range map[string]bool{
		`status: {phase: Pending}`:                              true,
		`status: {phase: Failed}`:                               false,
		`metadata: {deletionTimestamp: "2026-01-01T11:59:50Z"}`: true,
		`metadata: {deletionTimestamp: "2026-01-01T11:55:00Z"}`: false,
	} {
		if got := alive(new(decode[corev1.Pod](t, pod)), now); got != want {
			t.Errorf("%s: got %t", pod, got)
		}
	}
}

func TestTheOperatorsDownloadIsReusedUnlessItsSourceDiffers(t *testing.T) {
	const fromOCI = `labels: {provider.cluster.x-k8s.io/source: oci}`
	url, artifact := api.FetchConfig{URL: forgetest.GitHubURL}, api.FetchConfig{OCI: "registry.test/a"}
	for _, c := range []struct {
		metadata string
		from     api.FetchConfig
		want     bool
	}{
		{"", url, true}, {"", artifact, false}, {fromOCI, url, false}, {fromOCI, artifact, true},
		{fromOCI + `, annotations: {provider.cluster.x-k8s.io/source: registry.test/a}`, artifact, true},
		{fromOCI + `, annotations: {provider.cluster.x-k8s.io/source: registry.test/b}`, artifact, false},
		{`annotations: {provider.cluster.x-k8s.io/compressed: "true"}`, url, false}, // damaged
	} {
		p := moving(api.IPAM, "a", "", "v1.0.0", "")
		p.GetSpec().FetchConfig = &c.from
		q, err := newQuery(p, clusterctl.Config{}, nil)
		cm := decode[corev1.ConfigMap](t, `{metadata: {`+c.metadata+`}, data: {metadata: a, components: b}}`)
		if _, got := keptIn(&cm, q); err != nil || got != c.want {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}
