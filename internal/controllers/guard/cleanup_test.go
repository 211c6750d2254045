package guard_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/settle/settle/settletest"
)

func TestCleanupUnpausesAndThenDeletesInOrder(t *testing.T) {
	w := newWorld(t)
	pool := w.create(with(w.NodePool("workers"),
		`{metadata: {finalizers: [hypershift.openshift.io/finalizer]}, spec: {pausedUntil: "true"}}`))
	md := w.create(with(with(w.Member(deployment, "workers", "workers"), theirPause), held))
	child := w.create(with(w.Member(set, "child", "workers"),
		"{metadata: {labels: {cluster.x-k8s.io/deployment-name: workers}}}"))
	leftover, spot := w.create(w.Member(set, "leftover", "workers")), w.create(w.Member(healthCheck, "workers-spot", ""))
	other := w.create(w.Member(set, "other-1", "other"), w.NodePool("other"))
	restoring := w.create(w.Member(set, "restoring-1", "restoring"))
	g := w.guard("mode: Enforce, pause: {}, cleanup: {}")
	w.awaitPaused(true, child, leftover, spot)
	w.m.Settle(t)
	w.m.Reset()

	w.delete(pool)
	w.awaitGone(leftover)
	w.awaitRefused(w.Machine("workers"), "it is being deleted")
	w.must(w.tryCreate(w.Machine("other")))
	w.awaitFindings(g, "PoolDeleting NodePool workers", "PoolMissing MachineSet restoring-1")
	var steps []string
	for _, r := range w.m.Writes().Where(func(r settletest.Request) bool {
		return r.Group != "settle.dev" && r.Code == http.StatusOK
	}) {
		steps = append(steps, r.Verb+" "+strings.Replace(r.Name, w.ControlPlaneNamespace(), "namespace", 1))
	}
	w.must(equal("steps", strings.Join(steps, ", "),
		"patch namespace, patch workers-spot, patch workers, patch child, patch leftover, delete workers-spot, "+
			"delete workers, delete leftover"))
	w.must(equal("finalizers of others", len(w.live(md).GetFinalizers()), 1))

	// The work is finished even if the pool goes first, and Settle restarts.
	w.m.Stop(t)
	w.patch(pool, letGo)
	w.patch(md, letGo)
	w.m.Start(t)
	w.awaitGone(child)
	w.awaitAllowed(w.Machine("workers"))
	w.must(equal("the objects of other pools exist", w.live(other) != nil && w.live(restoring) != nil, true))
}

func TestCleanupSparesANewPoolOfAnOldName(t *testing.T) {
	w := newWorld(t)
	pool := w.create(with(w.NodePool("workers"), held))
	g := w.guard("mode: Enforce, cleanup: {}")
	w.delete(pool)
	w.awaitRefused(w.Machine("workers"))

	release := w.m.HoldWatches("nodepools")
	w.patch(pool, letGo)
	w.create(w.NodePool("workers"))
	md := w.create(w.Member(deployment, "workers", "workers"))
	w.awaitFindings(g, "PoolDeleting NodePool workers")
	release()
	w.awaitFindings(g)
	w.awaitAllowed(w.Machine("workers"))
	w.must(equal("the new MachineDeployment exists", w.live(md) != nil, true))
}
