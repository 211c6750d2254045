package guard_test

import (
	"fmt"
	"slices"
	"testing"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
)

// The tables of package limit try every subset. Here the controller rests after each part, and the policies judge.
func TestARestoreIsAdmittedInAnyOrder(t *testing.T) {
	w := newWorld(t)
	g := w.guard("mode: Enforce, " + allSections)
	const forty = "{spec: {replicas: 40}}"
	for i, order := range []string{"dsmcp", "cmspd"} {
		h := w.sibling(fmt.Sprint("order-", i))
		md := with(h.Member(deployment, h.Name, h.Name), forty)
		machine := guardtest.MachineOf(guardtest.SetOf(md))
		parts := map[rune][]*object{
			'p': {with(h.NodePool(h.Name), forty)}, 'c': {h.Cluster(), h.ControlPlane(), h.HostedCluster()},
			'd': {md}, 's': {guardtest.SetOf(md)}, 'm': guardtest.Many(40, "machine-", machine),
		}
		for _, part := range order {
			w.create(parts[part]...)
			w.m.Settle(t)
			w.must(w.tryCreate(machine))
		}
	}
	w.awaitFindings(g)
	w.must(equal("refusals", w.metric("settle_guard_actions_total", g.GetName(), guardv1.MachinesRefused), 0))
}

func TestTheQuotaMakesRoomForARestore(t *testing.T) {
	w := newWorld(t)
	w.create(w.NodePool("small"))
	g := w.guard("mode: Enforce, machineLimit: {quota: {}}")
	w.awaitCap(11 + 10)
	for _, part := range []struct{ machines, cap int }{{10, 21 + 32}, {30, 21 + 128}} {
		w.createMany(part.machines, w.Machine("large"))
		w.awaitCap(part.cap)
	}
	w.create(with(w.NodePool("large"), "{spec: {replicas: 40}}"))
	w.awaitCap(21 + 201)
	w.awaitFindings(g)
}

func TestAMissingPoolLiftsNoPause(t *testing.T) {
	w := newWorld(t)
	sets := []*object{
		with(w.Member(set, "still-paused-1", "still-paused"), guardtest.OurPause),
		with(w.Member(set, "resumed-1", "resumed"), guardtest.OurPause),
	}
	// Nothing yet shows which cluster this one serves, or that the guard covers it.
	second := w.sibling("second")
	unnamed := with(second.Member(set, "old", ""), guardtest.OurPause)
	w.create(append(sets, unnamed)...)
	w.m.ExpectQuiet(t) // the guard is still to be restored too

	manifest, err := w.guardNamed("trial", "machineLimit: {}").MarshalJSON()
	w.must(err)
	plan, _ := w.settle(w.Cluster, 0, string(manifest), "plan", "-f", "-")
	w.must(contains("the plan of a guard that lacks the section", plan, "resumed-1: The guard's pause would be lifted"))

	g := w.guard("mode: Enforce, " + allSections)
	w.awaitFindings(g, "PoolMissing MachineSet still-paused-1", "PoolMissing MachineSet resumed-1")
	w.expectRest()
	w.awaitPaused(true, append(sets, unnamed)...)

	w.create(with(w.NodePool("still-paused"), pause), w.NodePool("resumed"), second.NodePool("old"))
	w.awaitPaused(false, sets[1], unnamed)
	w.awaitFindings(g, "PoolPaused NodePool still-paused")
	w.must(equal("writes to the set that stays paused", w.live(sets[0]).GetResourceVersion(),
		sets[0].GetResourceVersion()))
}

func TestTheRestoredObjectsOfADeletedPoolStay(t *testing.T) {
	w := newWorld(t)
	backup := []*object{w.Member(deployment, "workers", "workers"), w.Member(set, "leftover", "workers")}
	pool := w.create(with(w.NodePool("workers"), held), with(backup[0], held), with(backup[1], held))
	g := w.guard("mode: Enforce, " + allSections)
	w.delete(pool)
	w.awaitFindings(g, "PoolDeleting NodePool workers")
	w.m.Settle(t)
	w.awaitRefused(guardtest.MachineOf(w.live(backup[1])), "it is being deleted")

	w.m.Stop(t)
	for _, obj := range append(backup, pool) {
		w.patch(obj, letGo)
	}
	w.awaitGone(append(backup, pool)...)
	w.create(backup...)
	// The refusal is still on record, but holds back neither a restored Machine nor what a restored set makes.
	w.must(checkRefused(w.tryCreate(w.Machine("workers"))))
	w.must(w.tryCreate(with(w.Machine("workers"), "{spec: {providerID: 'example://host-1'}}")))
	w.must(w.tryCreate(guardtest.MachineOf(backup[1])))

	w.m.Start(t)
	w.awaitFindings(g, "PoolMissing MachineDeployment workers", "PoolMissing MachineSet leftover")
	w.awaitAllowed(w.Machine("workers"))
	w.expectRest()
	w.must(equal("deleted again", slices.ContainsFunc(backup, func(obj *object) bool { return w.live(obj) == nil }),
		false))
}

func TestAStaleCacheDeletesNoRestoredObject(t *testing.T) {
	w := newWorld(t)
	pool := w.create(with(w.NodePool("workers"), held))
	g := w.guard("mode: Enforce, cleanup: {}")
	w.delete(pool)
	w.awaitRefused(w.Machine("workers"))

	release := w.m.HoldWatches("nodepools")
	w.patch(pool, letGo)
	md := w.create(w.Member(deployment, "workers", "workers"))
	w.awaitFindings(g, "PoolDeleting NodePool workers")
	release()
	w.awaitFindings(g, "PoolMissing MachineDeployment workers")
	w.must(equal("the restored MachineDeployment exists", w.live(md) != nil, true))
}

func TestARestoredNamespaceKeepsItsIDsUntilTheControlPlaneIsBack(t *testing.T) {
	w := newWorld(t)
	w.create(w.ControlPlane())
	g := w.guard("mode: Enforce, identity: {}")
	const both = `{spec: {namespaceSelector: {matchLabels: null,
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [%[1]s, %[1]s-restored]}]}}}`
	w.patch(g, both, w.home())
	w.awaitReady(g)

	restored := guardtest.Hosted{Namespace: w.home() + "-restored", Name: "demo"}
	ns := namespace(restored.Namespace)
	ns.SetAnnotations(w.live(namespace(w.home())).GetAnnotations())
	w.create(ns, namespace(restored.ControlPlaneNamespace()))
	w.m.Settle(t)
	w.awaitRefused(with(restored.HostedCluster(), noIDs), "must be "+guardtest.InfraID)
}
