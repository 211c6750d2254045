package guard_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

const (
	pause   = guardtest.Pause
	unpause = `{spec: {pausedUntil: null}}`
	held    = "{metadata: {finalizers: [example.com/hold]}}"
	letGo   = "{metadata: {finalizers: null}}"
	// theirPause is how HyperShift and backup tools pause.
	theirPause = guardtest.TheirPause
	noPause    = `{metadata: {annotations: {cluster.x-k8s.io/paused: null}}}`
)

func TestAPausedPoolPausesAllThatItOwns(t *testing.T) {
	w := newWorld(t)
	pool := w.create(w.NodePool("workers"), w.NodePool("workers-b"), w.HostedCluster(), w.ControlPlane())
	ours := []*object{
		with(w.Member(deployment, "workers", ""), "{metadata: {annotations: {example.com/keep: me}}}"),
		w.Member(deployment, "renamed", "workers"),
		w.Member(set, "left-from-a-rollout", "workers"),
		with(w.Member(set, "workers-x7k2p", ""), "{metadata: {labels: {cluster.x-k8s.io/deployment-name: workers}}}"),
		w.Member(healthCheck, "workers", "workers"),
		w.Member(healthCheck, "workers-spot", ""),
	}
	untouched := []*object{
		with(w.Member(set, "backed-up", "workers"), theirPause),
		w.Member(deployment, "workers-b", ""),
		w.Member(set, "workers", "workers-b"),
		w.Member(set, "workers-stray", ""),
		w.Machine("workers"),
	}
	w.create(append(ours, untouched...)...)
	g := w.guard("mode: Enforce, pause: {}")

	w.patch(pool, pause)
	w.awaitPaused(true, ours...)
	ours = append(ours, w.create(w.Member(set, "later", "workers")))
	w.awaitPaused(true, ours...)
	w.awaitFindings(g, "PoolPaused NodePool workers")
	w.awaitOneEvent(ours[2], guardv1.Paused)
	w.expectRest()

	w.patch(pool, unpause)
	w.awaitPaused(false, ours...)
	w.awaitFindings(g)

	ends := time.Now().Add(time.Hour)
	w.patch(pool, "{spec: {pausedUntil: %q}}", ends.Format(time.RFC3339))
	w.awaitPaused(true, ours...)
	ends = time.Now().Add(2 * time.Second).Truncate(time.Second)
	w.patch(pool, "{spec: {pausedUntil: %q}}", ends.Format(time.RFC3339))
	w.awaitPaused(false, ours[0])
	w.must(equal("lifted before the expiry", time.Now().Before(ends), false))
	w.awaitPaused(false, ours...)

	w.patch(pool, `{spec: {pausedUntil: "2130-01-01T00:00:00"}}`)
	w.awaitCondition(g, guardv1.InvalidPause, "True", "NodePool "+w.home()+"/workers", "2130-01-01T00:00:00")
	w.awaitOneEvent(pool, guardv1.InvalidPause)
	w.awaitPaused(false, ours...)

	for _, obj := range untouched {
		w.must(equal(obj.GetName()+"'s resourceVersion", w.live(obj).GetResourceVersion(), obj.GetResourceVersion()))
	}
	w.must(equal("another annotation", w.live(ours[0]).GetAnnotations()["example.com/keep"], "me"))
}

func TestOurPausesDoNotHoldUpADeletion(t *testing.T) {
	w := newWorld(t)
	cluster := w.create(with(w.HostedCluster(), held))
	pools, sets := map[string]*object{}, map[string]*object{}
	for _, name := range []string{"deleting", "gone", "own-deletion", "cluster-deleting"} {
		pools[name] = w.create(with(w.NodePool(name), pause))
		sets[name] = w.create(with(w.Member(set, name+"-1", name), held))
	}
	second := w.sibling("ending")
	inEndingNamespace := w.create(second.Member(set, "last-1", "last"), with(second.NodePool("last"), pause))
	w.patch(pools["deleting"], held)
	g := w.guard("mode: Enforce, pause: {}")
	w.awaitPaused(true, sets["deleting"], sets["gone"], sets["own-deletion"], sets["cluster-deleting"], inEndingNamespace)

	// A pool that cannot be read is not a pool that is gone.
	heal := w.failReads("nodepools", http.StatusForbidden)
	w.awaitCondition(g, "Ready", "False NamespacesFailing", "NodePool")
	w.must(equal("a pause during the failure", w.live(sets["gone"]).GetAnnotations()[pausedKey], "settle.dev/v1"))
	heal()

	w.delete(pools["deleting"], pools["gone"], sets["own-deletion"], namespace(second.ControlPlaneNamespace()))
	w.awaitPaused(false, sets["deleting"], sets["own-deletion"], inEndingNamespace)
	w.awaitFindings(g, "PoolMissing MachineSet gone-1", "PoolPaused NodePool cluster-deleting")
	w.delete(cluster, sets["gone"])
	w.awaitPaused(false, sets["cluster-deleting"], sets["gone"])
	w.must(equal("deletes without cleanup", len(w.m.Writes().Where(isDelete)), 0))
}

func isDelete(r settletest.Request) bool { return r.Verb == "delete" }

// onEach calls do for each new version of an object of Cluster API, as a controller would be woken.
func (w *world) onEach(kind string, do func(*object)) {
	var list unstructured.UnstructuredList
	list.SetAPIVersion("cluster.x-k8s.io/v1beta2")
	list.SetKind(kind + "List")
	changes, err := w.Client.Watch(w.t.Context(), &list, client.InNamespace(w.ControlPlaneNamespace()))
	w.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		for change := range changes.ResultChan() {
			if obj, ok := change.Object.(*object); ok && change.Type != watch.Deleted {
				do(obj)
			}
		}
	})
	w.t.Cleanup(func() { changes.Stop(); running.Wait() })
}

// strip acts as HyperShift does: at each change of a MachineDeployment, it removes the pause unless told otherwise.
func (w *world) strip(unless func() bool) {
	w.onEach(deployment, func(md *object) {
		if md.GetAnnotations()[pausedKey] != "" && !unless() {
			_ = w.tryPatch(md, noPause)
		}
	})
}

func TestNoFightWithAControllerThatStripsPauses(t *testing.T) {
	w := newWorld(t)
	pool, md := w.create(w.NodePool("workers")), w.create(w.Member(deployment, "workers", "workers"))
	w.strip(func() bool {
		live := pool.DeepCopy()
		err := w.Client.Get(t.Context(), client.ObjectKeyFromObject(pool), live)
		until, _, _ := unstructured.NestedString(live.Object, "spec", "pausedUntil")
		return err != nil || until == "true"
	})
	g := w.guard("mode: Enforce, pause: {}, machineLimit: {factor: 1, minimum: 0}")
	writes := func() int { return len(w.m.Writes().To("machinedeployments")) }

	w.createMany(4, w.Machine("workers"))
	w.awaitRefused(w.Machine("workers"))
	w.patch(pool, pause)
	w.awaitPaused(true, md)

	// It sees the pause end, and strips ours, while we do not know yet.
	release := w.m.HoldWatches("nodepools")
	w.patch(pool, unpause)
	w.patch(md, "{metadata: {labels: {example.com/wake: up}}}")
	w.awaitPaused(false, md)
	w.m.Settle(t)
	release()
	w.awaitFindings(g, "MachineLimitExceeded NodePool workers")
	w.must(equal("writes for a trip, a pause and an unpause", writes(), 1))

	// One that disagrees about the pause for good is reported, and left alone.
	w.patch(pool, `{spec: {pausedUntil: "True"}}`)
	w.awaitCondition(g, guardv1.PauseContested, "True", "workers")
	w.m.Settle(t)
	accepted := w.m.Writes().To("machinedeployments").Where(func(r settletest.Request) bool {
		return r.Code == http.StatusOK
	})
	if len(accepted) > 1+3 {
		t.Errorf("more than three tries at a contested pause:%s", accepted)
	}
}
