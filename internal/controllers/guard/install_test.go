package guard_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/settle/settle/internal/controllers/guard"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/settletest"
)

// installLoose installs v1beta1 kinds that take any content.
func (w *world) installLoose(group string, kinds ...string) {
	var crds []string
	for _, kind := range kinds {
		crds = append(crds, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]ss}
  versions: [{name: v1beta1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, strings.ToLower(kind), group, kind))
	}
	w.ApplyYAML(w.t, strings.Join(crds, "---"))
}

func (w *world) example(file string) *object {
	docs, err := manifest.Read(nil, "../../../examples/guards/"+file)
	w.must(err)
	g, err := docs[0].Unstructured()
	w.must(err)
	w.ApplyFiles(w.t, "../../../examples/guards/"+file)
	w.removeAtEnd(g)
	return g
}

const v1beta1 = "{apiVersion: cluster.x-k8s.io/v1beta1}"

func TestKindsComeAndGo(t *testing.T) {
	t.Parallel()
	w := worldIn(t, settletest.Start(t, settletest.Options{Scheme: scheme, CRDs: []string{"../../../config/crd/guards"}}),
		guard.Options{})
	g := w.example("hypershift.yaml")
	w.awaitCondition(g, "Ready", "False KindMissing")
	w.awaitPolicies(g, "")

	// Plain Cluster API, in its older version.
	w.installLoose("cluster.x-k8s.io", "Cluster", "Machine", set, deployment, healthCheck)
	w.awaitCondition(g, "Ready", "True Enforcing: Enforcing machineLimit", "identity, pause, cleanup")
	w.awaitPolicies(g, "machine-limit")
	md := w.create(with(with(w.Member(deployment, "workers", ""), v1beta1),
		"{spec: {rollout: null, strategy: {rollingUpdate: {maxSurge: 2}}}}"))
	machineOf := func(name string) *object {
		return with(with(w.Machine(""), v1beta1), "{metadata: {labels: {cluster.x-k8s.io/deployment-name: %s}}}", name)
	}
	w.createMany(13, machineOf("workers"))
	w.awaitRefused(machineOf("workers"), "MachineDeployment workers", "limit of 12")
	w.must(w.tryCreate(machineOf("other")))
	w.expectRest()
	w.patch(md, `{metadata: {annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "3"}}}`)
	w.awaitAllowed(machineOf("workers"))

	// Watches that fail after they have worked fail closed too, although no pool can be read any more.
	w.patch(g, "{spec: {machineLimit: {gracePeriodSeconds: 0}}}")
	w.awaitReady(g)
	heal := w.m.Fail(func(r settletest.Request) bool {
		return r.Group == "cluster.x-k8s.io" && r.IsRead()
	}, http.StatusInternalServerError)
	w.RestartAPIServer(t)
	w.awaitRefused(machineOf("workers"), "cannot be counted")
	heal()
	w.awaitAllowed(machineOf("workers"))

	// HyperShift, with a CRD that lets a conflict be restored.
	w.installLoose("hypershift.openshift.io", "HostedCluster", "HostedControlPlane", "NodePool")
	w.awaitPolicies(g, allPolicies)
	w.must(w.tryCreate(machineOf("other")))
	cluster := w.create(with(w.HostedCluster(), otherInfra), w.ControlPlane(), with(w.NodePool("workers"), pause))
	w.awaitSpec(cluster, "infraID", guardtest.InfraID)
	w.awaitPaused(true, md)
	w.awaitRefused(machineOf("workers"), "NodePool "+w.home()+"/workers", "limit of 11")
	w.eventually(func() error { return checkRefused(w.tryPatch(w.ControlPlane(), otherInfra), "must stay") })

	var planes apiextensionsv1.CustomResourceDefinition
	planes.Name = "hostedcontrolplanes.hypershift.openshift.io"
	w.must(w.Client.Delete(t.Context(), &planes))
	w.awaitPolicies(g, "deleting-pools machine-limit")
	w.m.Restart(t)
	w.m.Settle(t)
	w.awaitCondition(g, "Ready", "True", "installed: identity")
}

func TestAGuardIsNotReadyWhilePoliciesDoNotBite(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, settletest.Options{
		Scheme: scheme, CRDs: []string{"../../../config/crd/guards"}, APIServerFlags: []string{
			"--disable-admission-plugins=ValidatingAdmissionPolicy",
		},
	})
	w := worldIn(t, c, guard.Options{})
	w.installLoose("cluster.x-k8s.io", "Machine")
	g := w.example("cluster-api.yaml")
	w.awaitCondition(g, "Ready", "False PolicyNotInForce", "settle.production.machine-limit", "let a dry run pass")
	w.must(equal("unproven policies", w.metric("settle_guard_policies", "production", "Unproven"), 1))

	w.awaitCondition(w.example("report.yaml"), "Ready", "True Reporting")
	var installed admissionv1.ValidatingAdmissionPolicyList
	w.must(w.Client.List(t.Context(), &installed))
	w.must(equal("policies", len(installed.Items), 1))
}
