package render_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/render"
)

func deployment(name string) string {
	return `
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ` + name + `, namespace: shipped, labels: {tier: web}}
spec:
  replicas: 1
  template:
    spec:
      nodeSelector: {os: linux}
      tolerations: [{key: shipped}]
      imagePullSecrets: [{name: shipped}]
      initContainers: [{name: init, image: example.com/demo/init:v1}]
      containers:
        - {name: proxy, image: example.com/demo/proxy:v1}
        - name: manager
          image: example.com/demo/manager:v1
          command: [/manager]
          args: [--leader-elect, "--feature-gates=B=true,A=false", --v=2]
          env: [{name: FIRST, value: "1"}, {name: SECOND, value: "2"}]
          livenessProbe: {httpGet: {path: /healthz, port: 80}}
`
}

const account = "\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: demo}}\n"

func inputs(t *testing.T, spec, components string) render.Inputs {
	t.Helper()
	p := &api.InfrastructureProvider{}
	p.Name, p.Namespace = "demo", "here"
	if err := yaml.UnmarshalStrict([]byte(spec), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return render.Inputs{Provider: p, Components: []byte(components)}
}

func mustRender(t *testing.T, in render.Inputs) (*render.Result, []*unstructured.Unstructured) {
	t.Helper()
	result, err := render.Render(in)
	if err != nil {
		t.Fatal(err)
	}
	var objs []*unstructured.Unstructured
	for _, c := range result.Components {
		obj, err := c.Object()
		if err != nil {
			t.Fatal(err)
		}
		objs = append(objs, obj)
	}
	return result, objs
}

func podOf(t *testing.T, obj *unstructured.Unstructured) corev1.PodSpec {
	t.Helper()
	var d appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &d); err != nil {
		t.Fatal(err)
	}
	return d.Spec.Template.Spec
}

func renderPod(t *testing.T, spec string) corev1.PodSpec {
	t.Helper()
	_, objs := mustRender(t, inputs(t, spec, deployment("demo")))
	return podOf(t, objs[0])
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestManagerFieldsBecomeFlags(t *testing.T) {
	const shipped = "--leader-elect --feature-gates=B=true,A=false --v=2"
	for manager, want := range map[string]string{
		`{verbosity: 1, syncPeriod: 0s, metrics: {insecureDiagnostics: false}}`:         shipped,
		`{gracefulShutDown: 5s, controller: {cacheSyncTimeout: 5, recoverPanic: true}}`: shipped,
		`{verbosity: 0}`:                     "--leader-elect --feature-gates=B=true,A=false --v=0",
		`{featureGates: {C: true, A: true}}`: "--leader-elect --feature-gates=A=true,B=true,C=true --v=2",
		`{controller: {groupKindConcurrency: {Machine: 5, Cluster: 2}}, maxConcurrentReconciles: 3}`: shipped +
			" --cluster-concurrency=2 --machine-concurrency=5 --max-concurrent-reconciles=3",
		`{cacheNamespace: a, profilerAddress: ":1", health: {healthProbeBindAddress: ":2"}}`: shipped +
			" --namespace=a --profiler-address=:1 --health-addr=:2",
		`{metrics: {bindAddress: ":1", diagnosticsAddress: ":2", insecureDiagnostics: true}}`: shipped +
			" --metrics-bind-addr=:1 --diagnostics-address=:2 --insecure-diagnostics=true",
		`{webhook: {host: h, port: 1, certDir: /c}, syncPeriod: 1m0.6s}`: shipped +
			" --webhook-host=h --webhook-port=1 --webhook-cert-dir=/c --sync-period=61s",
		`{leaderElection: {leaderElect: false, leaseDuration: 9s}}`: shipped + " --leader-elect=false",
		`{leaderElection: {leaderElect: true, resourceNamespace: a, resourceName: b, resourceLock: leases, leaseDuration: ` +
			`1m, renewDeadline: 9s, retryPeriod: 2s}}`: shipped +
			" --leader-elect=true --leader-election-id=a/b --leader-elect-lease-duration=60s --leader-elect-renew-deadline=9s " +
			"--leader-elect-retry-period=2s",
		`{additionalArgs: {--z: "1", --y: ""}, cacheNamespace: a}`: shipped +
			" --namespace=a --y= --z=1",
		"{verbosity: 5}\ndeployment: {containers: [{name: manager, args: {--v: '9', --new: a=b}}]}": "--leader-elect " +
			"--feature-gates=B=true,A=false --v=5 --new=a=b",
	} {
		equal(t, manager, strings.Join(renderPod(t, "manager: "+manager).Containers[1].Args, " "), want)
	}
	manager := renderPod(t, `manager: {health: {livenessEndpointName: live, readinessEndpointName: ready}}`).Containers[1]
	if manager.LivenessProbe.HTTPGet.Path != "/live" || manager.ReadinessProbe != nil {
		t.Errorf("the probes are %v and %v", manager.LivenessProbe, manager.ReadinessProbe)
	}
	_, objs := mustRender(t,
		inputs(t, `manager: {verbosity: 4}`, strings.Replace(deployment("demo"), "name: manager", "name: other", 1)))
	equal(t, "the first container, where none is called manager", podOf(t, objs[0]).Containers[0].Args, []string{"--v=4"})
}

func TestDeploymentFieldsReplace(t *testing.T) {
	got := renderPod(t, `
deployment:
  nodeSelector: {pool: a}
  tolerations: [{key: own}]
  affinity: {nodeAffinity: {}}
  serviceAccountName: own
  imagePullSecrets: [{name: own}]
  containers:
    - {name: manager, imageUrl: "own:v2", command: [/own], env: [{name: FIRST, value: own}],
      resources: {limits: {cpu: 1}}}`)
	want := renderPod(t, "")
	want.NodeSelector, want.Tolerations = map[string]string{"pool": "a"}, []corev1.Toleration{{Key: "own"}}
	want.Affinity, want.ServiceAccountName = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}}, "own"
	want.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "own"}}
	manager := &want.Containers[1]
	manager.Image, manager.Command = "own:v2", []string{"/own"}
	manager.Env = []corev1.EnvVar{{Name: "SECOND", Value: "2"}, {Name: "FIRST", Value: "own"}}
	manager.Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1")}
	equal(t, "the pod", got, want)
}

func TestAnEmptyListDiffersFromAnAbsentOne(t *testing.T) {
	const absent = `deployment: {containers: [{name: manager}]}`
	size := func(pod corev1.PodSpec) int {
		return len(pod.Tolerations) + len(pod.NodeSelector) + len(pod.ImagePullSecrets) + len(pod.Containers[1].Command)
	}
	equal(t, "what an absent one leaves", size(renderPod(t, absent)), 4)
	for _, empty := range []string{
		`deployment: {tolerations: [], containers: [{name: manager}]}`,
		`deployment: {nodeSelector: {}, containers: [{name: manager}]}`,
		`deployment: {imagePullSecrets: [], containers: [{name: manager}]}`,
		`deployment: {containers: [{name: manager, command: []}]}`,
	} {
		equal(t, empty, size(renderPod(t, empty)), 3)
		if inputs(t, empty, "").Hash() == inputs(t, absent, "").Hash() {
			t.Errorf("%s has the hash of an absent one", empty)
		}
	}
}

func TestEachOfSeveralDeploymentsGetsItsOwnSettings(t *testing.T) {
	result, objs := mustRender(t, inputs(t, `
deployment: {serviceAccountName: main, replicas: 2}
additionalDeployments:
  helper: {deployment: {serviceAccountName: helper}, manager: {verbosity: 7}}
  typo: {}`, deployment("capd-controller-manager")+deployment("helper")+deployment("other-controller-manager")))
	for i, want := range []string{"main", "helper", ""} {
		equal(t, objs[i].GetName(), podOf(t, objs[i]).ServiceAccountName, want)
		equal(t, "pinned", result.Components[i].PinnedReplicas, i == 0)
	}
	equal(t, "the helper's flag", podOf(t, objs[1]).Containers[1].Args[2], "--v=7")
	equal(t, "warnings", result.Warnings, []string{"spec.additionalDeployments[typo] matches no Deployment"})
}

func TestTheEntryThatNamesADeploymentWins(t *testing.T) {
	const spec = `
deployment: {serviceAccountName: main, containers: [{name: manager, imageUrl: main}]}
additionalDeployments: {capb-controller-manager: {deployment: {containers: [{name: manager, imageUrl: own}]}}}`
	for components, want := range map[string]string{
		deployment("capa-controller-manager") + deployment("capb-controller-manager"): "main:main :own",

		deployment("capb-controller-manager") + deployment("helper"): "main:own :example.com/demo/manager:v1",
		deployment("capb-controller-manager"):                        "main:own",
	} {
		result, objs := mustRender(t, inputs(t, spec, components))
		got := slices.Clone(result.Warnings)
		for _, obj := range objs {
			got = append(got, podOf(t, obj).ServiceAccountName+":"+podOf(t, obj).Containers[1].Image)
		}
		equal(t, "accounts and images", strings.Join(got, " "), want)
	}
}

func TestAPatchRenamesNothing(t *testing.T) {
	for patch, warnings := range map[string][]string{
		"metadata: {name: placeholder, namespace: other, labels: {hit: a}}": nil,
		"[{op: replace, path: /metadata/name, value: b}, {op: add, path: /metadata/labels/hit, value: a}]": {
			"spec.patches[0] cannot rename Deployment here/demo",
		},
	} {
		result, objs := mustRender(t, inputs(t, `patches: [{target: {kind: Deployment}, patch: "`+patch+`"}]`,
			deployment("demo")))
		equal(t, patch, render.IDOf(objs[0]).String()+" "+objs[0].GetLabels()["hit"], "Deployment here/demo a")
		equal(t, "warnings", result.Warnings, warnings)
	}
	_, objs := mustRender(t, inputs(t, `patches: [{patch: "metadata: {namespace: kube-system}"}]`, account))
	equal(t, "the namespace that a patch asks for", objs[0].GetNamespace(), "kube-system")
}

func TestTheSecretsImagesComeFirst(t *testing.T) {
	in := inputs(t, `deployment: {containers: [{name: manager, imageUrl: own.test/manager:v2}]}`, deployment("demo"))
	in.SecretImages = clusterctl.Images{"all": {Repository: "mirror.test", Tag: "secret"}}
	in.Images = clusterctl.Images{"infrastructure-demo/init": {Tag: "file"}}
	_, objs := mustRender(t, in)
	pod := podOf(t, objs[0])
	equal(t, "images", []string{pod.InitContainers[0].Image, pod.Containers[0].Image, pod.Containers[1].Image},
		[]string{"mirror.test/init:file", "mirror.test/proxy:secret", "own.test/manager:v2"})
}

func TestWhatPodsReadIsAppliedBeforeThem(t *testing.T) {
	components := strings.NewReplacer("      nodeSelector:", `      volumes:
        - {name: a, secret: {secretName: a}}
        - {name: b, configMap: {name: b}}
        - {name: c, projected: {sources: [{secret: {name: c}}, {configMap: {name: d}}]}}
      nodeSelector:`,
		"demo/init:v1", "demo/init:v1, envFrom: [{secretRef: {name: e}}, {configMapRef: {name: f}}]",
		`value: "1"`, "valueFrom: {secretKeyRef: {name: g}}", `value: "2"`, "valueFrom: {configMapKeyRef: {name: h}}",
	).Replace(deployment("demo"))
	for i, name := range strings.Fields("shipped a b c d e f g h") {
		kind := []string{"Secret", "ConfigMap"}[max(i-1, 0)%2]
		components += fmt.Sprintf("---\n{apiVersion: v1, kind: %s, metadata: {name: %s}}\n", kind, name)
	}
	result, _ := mustRender(t, inputs(t, "", components))
	var order []string
	for _, c := range result.Components {
		order = append(order, c.Name)
	}
	equal(t, "the order", strings.Join(order, " "), "a b c d e f g h demo shipped")
}

func TestPatchesSelectTheirTargets(t *testing.T) {
	const label = `"metadata: {labels: {hit: 'yes'}}"`
	for spec, want := range map[string]string{
		`patches: [{patch: ` + label + `}]`:                                                       "a b demo",
		`patches: [{target: {group: apps, version: v1}, patch: ` + label + `}]`:                   "a b",
		`patches: [{target: {kind: Deployment, name: b, namespace: here}, patch: ` + label + `}]`: "b",
		`patches: [{target: {labelSelector: "!tier"}, patch: ` + label + `}]`:                     "demo",
		`patches: [{target: {namespace: shipped}, patch: ` + label + `}]`: "spec.patches[0] " +
			"matches no component",
		`patches: [{target: {name: a}, patch: "[{op: add, path: /metadata/labels/hit, value: 'yes'}]"}]`: "a",
		`manifestPatches: ["{apiVersion: any, kind: Deployment, metadata: {labels: {hit: 'yes'}}}"]`:     "a b",
		`manifestPatches: ["{apiVersion: v1, kind: Deployment, metadata: {name: a, namespace: other, labels: {hit: ` +
			`'yes'}}}"]`: "a",
		`manifestPatches: ["{kind: Deployment, metadata: {labels: {hit: 'yes'}}}"]`: "spec.manifestPatches[0] has no " +
			"apiVersion, so it matches no component",
	} {
		result, objs := mustRender(t, inputs(t, spec, deployment("a")+deployment("b")+account))
		got := slices.Clone(result.Warnings)
		for _, obj := range objs {
			if obj.GetLabels()["hit"] == "yes" && obj.GetNamespace() == "here" && strings.HasSuffix(obj.GetAPIVersion(), "v1") {
				got = append(got, obj.GetName())
			}
		}
		equal(t, spec, strings.Join(got, " "), want)
	}
}

func TestPatchesComeAfterTheSpecAndBeforeImageOverrides(t *testing.T) {
	in := inputs(t, `
deployment: {serviceAccountName: spec}
patches:
  - patch: "spec: {template: {spec: {serviceAccountName: first,
      containers: [{name: only, image: example.com/own/manager:v2}]}}}"
  - patch: "[{op: test, path: /spec/template/spec/serviceAccountName, value: first},
      {op: replace, path: /spec/replicas, value: 1}]"`, deployment("demo"))
	in.Images = clusterctl.Images{
		"all": {Repository: "mirror.test/all", Tag: "all"}, "infrastructure-demo": {Tag: "own"},
		"infrastructure-demo/init": {Tag: "init"},
	}
	result, objs := mustRender(t, in)
	pod := podOf(t, objs[0])
	equal(t, "containers", pod.Containers, []corev1.Container{{Name: "only", Image: "mirror.test/all/manager:own"}})
	equal(t, "the init container", pod.InitContainers[0].Image, "mirror.test/all/init:init")
	equal(t, "a count that a patch sets is pinned", result.Components[0].PinnedReplicas, true)
}

func TestComponentsAreMovedLabelledAndOrdered(t *testing.T) {
	in := inputs(t, "", "\uFEFF---\n"+strings.ReplaceAll(`{apiVersion: v1, kind: Namespace, metadata: {name: shipped}}
---
{apiVersion: demo.test/v1, kind: Identity, metadata: {name: own}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b},
  subjects: [{kind: ServiceAccount, name: a, namespace: shipped}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: p}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: c},
  spec: {group: demo.test, scope: Cluster, names: {kind: Identity}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: c, namespace: shipped},
  spec: {dnsNames: [a.shipped.svc]}}`+account, "\n", "\r\n"))
	in.Additional = []byte(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: demo, labels: {more: "${ MORE }"}}}`)
	in.Variables = map[string]string{"MORE": "yes"}
	result, objs := mustRender(t, in)
	var order []string
	for _, c := range result.Components {
		order = append(order, c.String())
	}
	equal(t, "the order", order, []string{
		"Certificate here/c", "CustomResourceDefinition c", "ClusterRoleBinding b", "ValidatingAdmissionPolicy p",
		"ServiceAccount here/demo", "Identity own",
	})
	equal(t, "dnsNames", fmt.Sprint(objs[0].Object["spec"]), "map[dnsNames:[a.here.svc]]")
	equal(t, "the subject's namespace", render.Items(objs[2].Object, "subjects")[0]["namespace"], "here")
	equal(t, "labels", objs[4].GetLabels(), map[string]string{
		"clusterctl.cluster.x-k8s.io": "", "cluster.x-k8s.io/provider": "infrastructure-demo", "more": "yes",
	})
}

func TestTheHashCoversWhatIsUsedAndNothingElse(t *testing.T) {
	base := func() render.Inputs {
		in := inputs(t, `deployment: {containers: [{name: manager, args: {--d: "", --c: "", --b: "", --a: ""}}]}`,
			deployment("demo")+`# ${USED} ${OPTIONAL:=${NESTED}} ${images:=none}`)
		in.Variables = map[string]string{"USED": "a", "NESTED": "b", "UNUSED": "c"}
		return in
	}
	want, wantObjects := mustRender(t, base())
	for what, c := range map[string]struct {
		edit    func(*render.Inputs)
		changes bool
	}{
		"nothing":               {func(*render.Inputs) {}, false},
		"an unused variable":    {func(in *render.Inputs) { in.Variables["UNUSED"] = "x" }, false},
		"a used one":            {func(in *render.Inputs) { in.Variables["USED"] = "x" }, true},
		"one that had defaults": {func(in *render.Inputs) { in.Variables["OPTIONAL"] = "x" }, true},
		"one within a default":  {func(in *render.Inputs) { in.Variables["NESTED"] = "x" }, true},
		"the spec":              {func(in *render.Inputs) { in.Provider.GetSpec().Version = "v1.0.0" }, true},
		"the components":        {func(in *render.Inputs) { in.Components = append(in.Components, account...) }, true},
		"additional manifests":  {func(in *render.Inputs) { in.Additional = []byte(account) }, true},
		"one in the Secret":     {func(in *render.Inputs) { in.SecretImages = clusterctl.Images{"all": {Tag: "x"}} }, true},
		"an image override":     {func(in *render.Inputs) { in.Images = clusterctl.Images{"all": {Tag: "x"}} }, true},
	} {
		for range 5 { // maps are walked in another order each time
			in := base()
			c.edit(&in)
			got, objects := mustRender(t, in)
			equal(t, what+" changes the hash", got.Hash != want.Hash, c.changes)
			if !c.changes {
				equal(t, "the objects", objects, wantObjects)
			}
		}
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	t.Setenv("FROM_ENVIRONMENT", "x")
	const secret = "hunter2-secret"
	for _, c := range []struct{ spec, components, reason, message string }{
		{"", "a: ${FROM_ENVIRONMENT} ${password} ${EMPTY:=}", api.ReasonFetch,
			"must set these variables: EMPTY, FROM_ENVIRONMENT, password"},
		{"", "a: ${BROKEN", api.ReasonFetch, "malformed"},
		{"", strings.Repeat("${LARGE}", 40), api.ReasonFetch, "more than the limit of 32 MiB"},
		{"", strings.Repeat(account, 2001), api.ReasonFetch, "the limit is 2000"},
		{"", "# nothing", api.ReasonFetch, "no objects"},
		{"", "<html>Sign in</html>", api.ReasonFetch, "the 1st document is not valid"},
		{"", account + "---\nkind: Secret\nstringData: {a: ${PASSWORD}, b: [}", api.ReasonFetch, "2nd document is not valid"},
		{"", "kind: Secret\nstringData: {a: *${PASSWORD}}", api.ReasonFetch, "unknown anchor '${PASSWORD}'"},
		{"", "{apiVersion: v1, kind: Secret}", api.ReasonFetch, "needs an apiVersion, a kind and a metadata.name"},
		{"", strings.Repeat("---\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n", 2), api.ReasonFetch,
			"no more than one"},
		{`deployment: {containers: [{name: typo}]}`, deployment("demo"), api.ReasonCustomization,
			`no container "typo", only proxy, manager`},
		{`manager: {additionalArgs: {--v: "3"}}`, deployment("demo"), api.ReasonCustomization,
			"--v, which already has a value"},
		{`patches: [{patch: ""}]`, account, api.ReasonPatch, "spec.patches[0]: it must be a list"},
		{`patches: [{patch: "a: [" }]`, account, api.ReasonPatch, "spec.patches[0]: yaml"},
		{`patches: [{patch: "[{op: frob, path: /a}]"}]`, account, api.ReasonPatch, "frob"},
		{`patches: [{patch: "spec: {replicas: many}"}]`, deployment("demo"), api.ReasonPatch, "replicas"},
		{`patches: [{patch: "kind: Secret"}]`, account, api.ReasonPatch, "would become a Secret"},
		{`patches: [{patch: "{}", target: {labelSelector: "a b"}}]`, account, api.ReasonPatch, "labelSelector"},
		{`patches: [{patch: "[` +
			strings.Repeat("{op: copy, from: /metadata, path: /metadata/a},{op: copy, from: /metadata, path: /metadata/b},",
				20) + `]"}]`,
			account, api.ReasonPatch, "exceeding the limit"},
		{`manifestPatches: ["apiVersion: v1"]`, account, api.ReasonPatch, "no kind"},
		{`{patches: [{patch: "{}"}], manifestPatches: ["{}"]}`, account, api.ReasonPatch, "not both"},
		{`deployment: {containers: [{name: manager, imageUrl: "Not An Image"}]}`, deployment("demo"), api.ReasonImageOverride,
			"Not An Image"},
	} {
		in := inputs(t, c.spec, c.components)
		in.Variables, in.Images = map[string]string{"PASSWORD": secret, "LARGE": strings.Repeat("x", 1<<20)},
			clusterctl.Images{"all": {Tag: "x"}}
		_, err := render.Render(in)
		failure, ok := errors.AsType[*render.Error](err)
		if !ok || failure.Reason != c.reason || !strings.Contains(err.Error(), c.message) ||
			strings.Contains(err.Error(), secret) {
			t.Errorf("%s %.40q: got %+v, want %s with %q", c.spec, c.components, err, c.reason, c.message)
		}
	}
}

func TestTheHashCannotConfirmAGuessAtACredential(t *testing.T) {
	for variable, salted := range map[string]bool{"PASSWORD": true, "REGION": false} {
		in := inputs(t, "", deployment("demo")+"# ${"+variable+"}")
		in.Variables = map[string]string{"PASSWORD": "guess", "REGION": "eu"}
		guessed, _ := mustRender(t, in)
		in.SecretUID = "unseen"
		if stored, _ := mustRender(t, in); (stored.Hash != guessed.Hash) != salted || !stored.HasHash(guessed.Hash) {
			t.Errorf("with %s in use, the hash depends on the Secret's UID: %t", variable, !salted)
		}
	}
}
