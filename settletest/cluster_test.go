package settletest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/settletest"
)

func TestOtherUsersHaveOnlyTheRightsGivenToThem(t *testing.T) {
	t.Parallel()
	c, ns := withConfigMap(t)
	c.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers, namespace: `+ns+`}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects:
  - {kind: Group, name: readers}
  - {kind: ServiceAccount, name: robot}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: `+ns+`}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]`)

	for _, user := range []*settletest.Cluster{c.AsUser(t, "ada", "readers"), c.AsServiceAccount(t, ns, "robot")} {
		cfg, err := clientcmd.BuildConfigFromFlags("", user.Kubeconfig)
		ok(t, err)
		fromFile, err := client.New(cfg, client.Options{})
		ok(t, err)
		for _, cl := range []client.Client{user.Client, fromFile} {
			cm := configMap(ns, "web")
			settletest.Eventually(t, func() error { return cl.Get(t.Context(), client.ObjectKeyFromObject(cm), cm) })
			if err := cl.Delete(t.Context(), cm); !apierrors.IsForbidden(err) {
				t.Errorf("deleting gave %v, want Forbidden", err)
			}
		}
	}
}

func TestManifestsApplyInAnyOrderAndFromAnotherCluster(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	crd, err := os.ReadFile("testdata/widgets.yaml")
	ok(t, err)
	c.ApplyYAML(t, `
apiVersion: test.settle.dev/v1
kind: Gadget
metadata: {name: early}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: exported
  namespace: not-created-yet
  uid: 3f0c2c0e-0000-4000-8000-000000000000
  resourceVersion: "987654321"
  managedFields: [{manager: kubectl, operation: Update}]
---
`+strings.NewReplacer("widget", "gadget", "Widget", "Gadget").Replace(string(crd)))

	gadget := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "test.settle.dev/v1", Kind: "Gadget"}}
	ok(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "early"}, gadget))
	ok(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: "not-created-yet", Name: "exported"}, &corev1.ConfigMap{}))
}

func TestARefusedManifestIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	for yaml, want := range map[string][]string{
		"\n{apiVersion: test.settle.dev/v1, kind: Widget, metadata: {name: w}, spec: {sise: 1}}": {"yaml:2: Widget w",
			"spec.sise"},
		"{apiVersion: test.settle.dev/v1, kind: Gizmo, metadata: {name: g}}": {"yaml:1: Gizmo g",
			"add its CRD"},
	} {
		expectFailure(t, func(t testing.TB) { c.ApplyYAML(t, yaml) }, want...)
	}
}

func TestASecondClusterIsApartAndKeepsItsDataOverARestart(t *testing.T) {
	t.Parallel()
	first, ns := withConfigMap(t)
	dir := t.TempDir()
	policy, audit := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	ok(t, os.WriteFile(policy,
		[]byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [create], namespaces: "+
			"[default]}]"), 0o600))
	second := settletest.Start(t, settletest.Options{
		APIServerFlags: []string{"--audit-policy-file=" + policy, "--audit-log-path=" + audit},
	})

	if err := second.Client.Get(t.Context(), client.ObjectKey{Name: ns}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		t.Errorf("looking for the first cluster's Namespace gave %v", err)
	}
	kept := configMap("default", "kept")
	ok(t, second.Client.Create(t.Context(), kept))
	if log, err := os.ReadFile(audit); !strings.Contains(string(log), "/namespaces/default/configmaps") {
		t.Errorf("the audit log lacks the request: %q, %v", log, err)
	}

	second.StopAPIServer()
	if second.Client.Create(t.Context(), configMap("default", "lost")) == nil {
		t.Error("a stopped server answered")
	}
	ok(t, first.Client.Get(t.Context(), client.ObjectKey{Name: ns}, &corev1.Namespace{}))
	second.RestartAPIServer(t)
	ok(t, second.Client.Get(t.Context(), client.ObjectKeyFromObject(kept), kept))
}

func TestABadFlagIsReportedInTheServersWords(t *testing.T) {
	t.Parallel()
	shared.Cluster(t)
	expectFailure(t, func(t testing.TB) {
		settletest.Start(t, settletest.Options{APIServerFlags: []string{"--no-such-flag"}})
	}, "unknown flag: --no-such-flag")
}
