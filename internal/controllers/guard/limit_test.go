package guard_test

import (
	"cmp"
	"net/http"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
)

func TestTheLimitTripsAndResets(t *testing.T) {
	w := newWorld(t)
	pool := w.create(w.NodePool("workers"), w.NodePool("workers-b"), w.Member(deployment, "workers", "workers"))
	unannotated := with(w.Machine(""), "{metadata: {labels: {cluster.x-k8s.io/deployment-name: workers}}}")
	machines := append(w.createMany(10, w.Machine("workers")), w.create(with(unannotated, held)))
	g := w.guard("mode: Enforce, machineLimit: {}")
	w.awaitFindings(g)

	machines = append(machines, w.create(w.Machine("workers")))
	w.awaitRefused(w.Machine("workers"), "NodePool "+w.home()+"/workers", "limit of 11 Machines",
		"max(10, 5 x 2 desired) + 1 surge")
	w.must(checkRefused(w.tryCreate(unannotated)))
	w.must(checkRefused(w.Client.Create(t.Context(),
		with(w.Machine("workers"), "{metadata: {annotations: {settle.dev/probe: another}}}"))))
	w.must(w.tryCreate(w.Machine("workers-b")))
	w.must(w.tryCreate(w.Machine("")))
	w.awaitCondition(g, guardv1.MachineLimitExceeded, "True", "With 12 Machines")
	w.awaitOneEvent(pool, guardv1.MachinesRefused)
	w.awaitReady(g)
	w.expectRest()

	// A Machine's status is no input, and a terminating Machine still counts.
	passes := w.metric("settle_passes_total", "guarded-namespaces")
	w.must(unstructured.SetNestedField(machines[0].Object, "Running", "status", "phase"))
	w.must(w.Client.Status().Update(t.Context(), machines[0]))
	w.delete(machines[10])
	w.m.ExpectQuiet(t)
	w.must(equal("wake-ups", w.metric("settle_passes_total", "guarded-namespaces"), passes))

	w.patch(namespace(w.ControlPlaneNamespace()), `{metadata: {labels: {settle.dev/break-glass: incident-7}}}`)
	w.awaitAllowed(w.Machine("workers"))
	w.awaitCondition(g, guardv1.BreakGlass, "True", w.ControlPlaneNamespace())
	w.patch(namespace(w.ControlPlaneNamespace()), `{metadata: {labels: {settle.dev/break-glass: null}}}`)
	w.awaitRefused(w.Machine("workers"))

	w.patch(machines[10], letGo)
	w.awaitAllowed(w.Machine("workers"))
	w.awaitNoCondition(g, guardv1.MachineLimitExceeded)
	w.awaitOneEvent(pool, guardv1.MachinesAllowed)

	w.create(w.Machine("workers"))
	w.awaitRefused(w.Machine("workers"))
	w.patch(pool, "{spec: {replicas: null, autoScaling: {min: 1, max: 3}}}")
	w.awaitAllowed(w.Machine("workers"))
}

func TestTheLimitFailsClosed(t *testing.T) {
	w := newWorld(t)
	w.create(w.NodePool("tripped"), w.NodePool("healthy"))
	machines := w.createMany(4, w.Machine("tripped"))
	g := w.guard("mode: Enforce, machineLimit: {factor: 1, minimum: 0, gracePeriodSeconds: 3600}")
	w.awaitRefused(w.Machine("tripped"))

	heal := w.failReads("machines", http.StatusInternalServerError)
	w.delete(machines...)
	w.awaitFindings(g, "CountUnknown NodePool healthy", "CountUnknown NodePool tripped")
	w.awaitCondition(g, "Ready", "False NamespacesFailing", "watching Machine")
	w.must(checkRefused(w.tryCreate(w.Machine("tripped")), "limit of 3"))
	w.must(w.tryCreate(w.Machine("healthy")))

	w.patch(g, "{spec: {machineLimit: {gracePeriodSeconds: 3}}}")
	w.awaitRefused(w.Machine("healthy"), "cannot be counted")

	heal()
	w.awaitAllowed(w.Machine("healthy"))
	w.awaitAllowed(w.Machine("tripped"))
	w.awaitReady(g)
	w.awaitFindings(g)
}

func (w *world) quota() *object {
	return guardtest.Parse("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: settle-machines}}",
		w.ControlPlaneNamespace())
}

// awaitCap waits until the quota is in force.
func (w *world) awaitCap(want int) {
	w.t.Helper()
	w.eventually(func() error {
		got, _, _ := unstructured.NestedString(cmp.Or(w.live(w.quota()), &object{}).Object, "status", "hard",
			"count/machines.cluster.x-k8s.io")
		return equal("the cap", got, strconv.Itoa(want))
	})
}

func TestTheQuotaHoldsWhileSettleIsDown(t *testing.T) {
	w := newWorld(t)
	pool := w.create(w.NodePool("workers"))
	g := w.guard("mode: Enforce, machineLimit: {factor: 1, minimum: 0, quota: {headroom: 2}}")
	quota := w.quota()
	w.awaitCap(5)
	w.patch(pool, "{spec: {replicas: 3}}")
	w.awaitCap(6)
	w.expectRest()

	w.m.Stop(t)
	for range 6 {
		w.eventually(func() error { return w.Client.Create(t.Context(), w.Machine("workers")) })
	}
	w.awaitRefused(w.Machine("workers"), "exceeded quota")
	w.m.Start(t)
	w.awaitCondition(g, guardv1.QuotaFull, "True", w.ControlPlaneNamespace()+"/settle-machines", "all the 6 Machines")
	w.patch(g, "{spec: {machineLimit: {quota: null}}}")
	w.awaitGone(quota)
	w.awaitNoCondition(g, guardv1.QuotaFull)

	w.create(quota)
	w.patch(g, "{spec: {machineLimit: {quota: {}}}}")
	w.awaitCondition(g, "Ready", "False", "is somebody else's")
	w.delete(g)
	w.awaitGone(g)
	w.must(equal("somebody else's quota", w.live(quota).GetResourceVersion() != "", true))
}

func TestMachinesOfNoPoolCountAgainstTheirCluster(t *testing.T) {
	w := newWorld(t)
	cluster, controlPlane := w.KubeadmCluster(3)
	spot := w.create(with(w.MachinePool("spot"), "{spec: {replicas: 12}}"), cluster, controlPlane)
	g := w.plainGuard("mode: Enforce, machineLimit: {factor: 1, minimum: 0, quota: {headroom: 5}}")
	w.awaitCap(12 + 3 + 5)
	w.createMany(12, guardtest.MachineOf(spot))
	w.createMany(3, guardtest.MachineOf(controlPlane))
	w.m.Settle(t)
	w.awaitFindings(g)

	w.create(w.Machine(""))
	w.awaitRefused(w.Machine(""), "Cluster "+guardtest.InfraID, "max(0, 1 x 3 control plane replicas)")
	w.awaitFindings(g, "MachineLimitExceeded Cluster "+guardtest.InfraID)
	w.must(checkRefused(w.tryCreate(guardtest.MachineOf(controlPlane))))
	for _, metadata := range []string{
		"annotations: {hypershift.openshift.io/nodePool: a/missing}",
		"labels: {cluster.x-k8s.io/deployment-name: missing}",
		"labels: {cluster.x-k8s.io/set-name: missing}",
		"labels: {cluster.x-k8s.io/pool-name: missing}",
		"ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: missing, uid: x}]",
	} {
		w.must(w.tryCreate(with(w.Machine(""), "{metadata: {%s}}", metadata)))
	}
	w.must(w.tryCreate(with(w.Machine(""), "{spec: {clusterName: another}}")))
	w.expectRest()

	w.patch(controlPlane, "{spec: {replicas: 5}}")
	w.awaitAllowed(w.Machine(""))
}

func TestChurnIsFoundInAnyModeAndNotRefused(t *testing.T) {
	for _, mode := range []string{"Report", "Enforce"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			pool, machines := w.create(w.NodePool("workers")), w.createMany(2, w.Machine("workers"))
			g := w.guard("mode: " + mode + ", machineLimit: {}")
			replace := func() {
				for i, old := range machines {
					machines[i] = w.create(w.Machine("workers"))
					w.delete(old)
				}
			}
			replace()
			w.m.Settle(t)
			w.awaitFindings(g)

			for range 19 {
				passes := w.metric("settle_passes_total", "guarded-namespaces", "run")
				replace()
				w.eventually(func() error { // real Machines outlive a pass
					return equal("a pass", w.metric("settle_passes_total", "guarded-namespaces", "run") > passes, true)
				})
			}
			w.awaitFindings(g, "MachineChurn NodePool workers")
			w.awaitOneEvent(pool, guardv1.MachineChurn)
			w.must(w.tryCreate(w.Machine("workers")))
		})
	}
}
