package check

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func fromYAML(t *testing.T, text string) object {
	t.Helper()
	var obj object
	if err := yaml.Unmarshal([]byte(text), &obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestAdditionsKeepWhatTheOperatorSet(t *testing.T) {
	const pod = `spec: {tolerations: [{key: own}],
  containers: [{name: a, resources: {requests: {cpu: "2"}, limits: {}}}]}`
	obj, additions := fromYAML(t, pod), platformAdditions(schema.GroupResource{Resource: "pods"})
	for range 2 {
		for _, a := range additions {
			a.addTo(obj)
		}
	}
	containers, _, _ := unstructured.NestedSlice(obj, "spec", "containers")
	want := fromYAML(t, `{name: a, resources: {
  requests: {cpu: "2", memory: 3Mi, ephemeral-storage: 3Mi}, limits: {ephemeral-storage: 3Ti}}}`)
	if len(containers) != 2 || !cmp.Equal(containers[0], any(want)) {
		t.Errorf("got the containers %v", containers)
	}
	for _, a := range additions {
		a.removeFrom(obj)
	}
	if diff := cmp.Diff(fromYAML(t, pod), obj); diff != "" {
		t.Errorf("after the removal (-want +got):\n%s", diff)
	}
}

func TestMutatorLeavesAloneWhatItMayNotChange(t *testing.T) {
	raw := runtime.RawExtension{Raw: []byte(`{"apiVersion":"v1","kind":"Pod","spec":{"containers":[{"name":"a"}]}}`)}
	for name, tc := range map[string]struct {
		operation    admissionv1.Operation
		own, patched bool
	}{
		"a new Pod":           {admissionv1.Create, true, true},
		"another run's Pod":   {admissionv1.Create, false, false},
		"a Pod that is older": {admissionv1.Update, true, false},
	} {
		m := &mutator{covers: func(key) bool { return tc.own }, lacked: map[schema.GroupResource][]string{}}
		patch, err := m.mutate(&admissionv1.AdmissionRequest{
			Resource: metav1.GroupVersionResource{Resource: "pods"}, Operation: tc.operation,
			Object: raw, OldObject: raw,
		})
		if err != nil || (patch != nil) != tc.patched {
			t.Errorf("%s: got %s, %v", name, patch, err)
		}
	}
}

func TestWhatTheRivalAdds(t *testing.T) {
	const expression = `{key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}`
	for _, tc := range []struct{ resource, given, want string }{
		{
			"services", `spec: {selector: {a: b}}`,
			`spec: {selector: {a: b, rollouts-pod-template-hash: settle-check-rival}}`,
		},
		{"services", `spec: {type: ExternalName}`, `spec: {type: ExternalName}`},
		{
			"validatingwebhookconfigurations.admissionregistration.k8s.io",
			`webhooks: [{name: a}, {name: b, namespaceSelector: {matchExpressions: [{key: own}]}}]`,
			`webhooks: [{name: a, namespaceSelector: {matchExpressions: [` + expression + `]}},
  {name: b, namespaceSelector: {matchExpressions: [{key: own}, ` + expression + `]}}]`,
		},
		{
			"mutatingwebhookconfigurations.admissionregistration.k8s.io",
			`{metadata: {annotations: {cert-manager.io/inject-ca-from: a/b, admissions.enforcer/disabled: "true"}},
  webhooks: [{name: a}]}`,
			`webhooks: [{name: a, clientConfig: {caBundle: c2V0dGxlLWNoZWNrLXJpdmFs}}]`,
		},
		{
			"configmaps", `metadata: {labels: {config.openshift.io/inject-trusted-cabundle: "true"}}`,
			`data: {ca-bundle.crt: settle-check-rival}`,
		},
		{"configmaps", `data: {a: b}`, `data: {a: b}`},
		{
			"clusterroles.rbac.authorization.k8s.io", `aggregationRule: {}`,
			`{aggregationRule: {}, rules: [{apiGroups: [check.settle.dev], resources: [rivals], verbs: [get]}]}`,
		},
		{"clusterroles.rbac.authorization.k8s.io", `rules: []`, `rules: []`},
		{
			"deployments.apps", `spec: {template: {spec: {containers: [{name: c}]}}}`,
			`spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: "2020-01-01T00:00:00Z"}},
  spec: {containers: [{name: c, env: [{name: STAKATER_SETTLE_CHECK_SECRET, value: settle-check-rival}]}]}}}`,
		},
	} {
		obj := &unstructured.Unstructured{Object: fromYAML(t, tc.given)}
		for _, item := range rivalItems(targetOf(schema.ParseGroupResource(tc.resource), obj), obj, nil) {
			item.addTo(obj.Object)
		}
		delete(obj.Object, "metadata")
		if diff := cmp.Diff(fromYAML(t, tc.want), obj.Object); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.given, diff)
		}
	}
}

func TestOppositeOfASwitch(t *testing.T) {
	for _, tc := range []struct {
		name, value string
		other       any
		isSwitch    bool
	}{
		{"any", "false", "true", true},
		{"any", "True", "False", true},
		{"any", "ENABLED", "DISABLED", true},
		{"cluster.x-k8s.io/paused", "", nil, true},
		{"skip-reconcile", "0", "1", true},
		{"shard", "0", nil, false},
		{"paused-by", "ann", nil, false},
	} {
		if other, isSwitch := opposite(tc.name, tc.value); other != tc.other || isSwitch != tc.isSwitch {
			t.Errorf("%s=%s: got %v, %t", tc.name, tc.value, other, isSwitch)
		}
	}
}

func TestWhichSwitchesArePauses(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"example.com/paused", "True"}:        true,
		{"example.com/paused", "false"}:       false,
		{"cluster.x-k8s.io/paused", ""}:       true,
		{"example.com/reconcile", "disabled"}: true,
		{"example.com/skip-reconcile", "no"}:  false,
		{"example.com/state", "Unmanaged"}:    true,
		{"example.com/tls", "false"}:          false,
	} {
		if isPause(pair[0], pair[1]) != want {
			t.Errorf("%s=%s: want %t", pair[0], pair[1], want)
		}
	}
}
