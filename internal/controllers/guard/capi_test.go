package guard_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
)

func runClusterAPI(t *testing.T, kubeconfig string) {
	program := filepath.Join(t.TempDir(), "capi")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, "../../../test/capi")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building Cluster API's controllers: %v\n%s", err, out)
	}
	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+kubeconfig), &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("the end of Cluster API's log:\n%s", log.String()[max(log.Len()-8000, 0):])
		}
	})
}

func (w *world) list(kind string) (objs []*object) {
	var list unstructured.UnstructuredList
	list.SetAPIVersion("cluster.x-k8s.io/v1beta2")
	list.SetKind(kind + "List")
	w.must(w.Client.List(w.t.Context(), &list, client.InNamespace(w.ControlPlaneNamespace())))
	for i := range list.Items {
		objs = append(objs, &list.Items[i])
	}
	return objs
}

// awaitCount waits for as long as the count keeps coming closer.
func (w *world) awaitCount(kind string, want int) {
	w.t.Helper()
	count := func() int {
		list := metav1.PartialObjectMetadataList{
			TypeMeta: metav1.TypeMeta{APIVersion: "cluster.x-k8s.io/v1beta2", Kind: kind + "List"},
		}
		w.must(w.Client.List(w.t.Context(), &list, client.InNamespace(w.ControlPlaneNamespace())))
		return len(list.Items)
	}
	distance := func(n int) int { return max(n-want, want-n) }
	for best := count(); best != want; {
		w.eventually(func() error {
			now := count()
			if distance(now) >= distance(best) {
				return equal(kind+"s", now, want)
			}
			best = now
			time.Sleep(100 * time.Millisecond) // or the counting slows the work
			return nil
		})
	}
}

// awaitReported waits until Cluster API shows a condition on obj.
func (w *world) awaitReported(obj *object, conditionType string, parts ...string) {
	w.t.Helper()
	w.eventually(func() error {
		live := w.live(obj)
		conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
		for _, c := range conditions {
			if c := c.(map[string]any); c["type"] == conditionType && c["observedGeneration"] == live.GetGeneration() {
				return contains(conditionType, fmt.Sprint(c["status"], " ", c["message"]), parts...)
			}
		}
		return fmt.Errorf("%s has no current condition %s: %v", obj.GetName(), conditionType, conditions)
	})
}

// The overshoot is the figure in docs/performance.md. One Machine crosses the limit, and no other
// should be made until the refusal is stored. A stall of the machine may spoil a runaway, but not all.
const overshoot, overshootInAStall = 1, 10

// awaitStopped waits until Cluster API has been refused a Machine of a pool, and returns how far it got over the limit.
func (w *world) awaitStopped(g *object, kind, name string, limit int) (over int) {
	w.t.Helper()
	w.awaitFindings(g, "MachineLimitExceeded "+kind+" "+name)
	w.eventually(func() error {
		return contains("the MachineSet", fmt.Sprint(w.list(set)[0].Object["status"]), "no new Machines for "+kind)
	})
	over = len(w.list("Machine")) - limit
	w.t.Logf("the limit of %d was overshot by %d", limit, over)
	return over
}

func TestWithClusterAPIsControllers(t *testing.T) {
	runClusterAPI(t, shared.Cluster(t).Kubeconfig)
	start := func(t *testing.T, spec string) (w *world, g, pool, md *object) {
		w = newWorld(t)
		pool = w.create(with(w.NodePool("workers"), held), w.HostedCluster(), w.ControlPlane(), w.Hosted.Cluster(),
			w.Template())
		g = w.guard("mode: Enforce, " + spec)
		md = w.create(w.Member(deployment, "workers", "workers"))
		w.awaitCount("Machine", 2)
		return w, g, pool, md
	}

	t.Run("a paused pool makes no Machine, and a deleting pool ends", func(t *testing.T) {
		w, _, pool, md := start(t, allSections)
		rollout := w.list(set)[0]
		w.patch(md, theirPause) // all that HyperShift does
		w.patch(pool, pause)
		w.awaitReported(rollout, "Paused", "True")

		w.delete(w.list("Machine")[0])
		w.awaitCount("Machine", 1)
		w.patch(rollout, "{spec: {replicas: 5}}")
		w.awaitReported(rollout, "Paused", "True") // so it has seen the new size
		w.must(equal("Machines of the paused pool", len(w.list("Machine")), 1))

		w.patch(pool, unpause)
		w.awaitCount("Machine", 5)
		w.patch(md, noPause)
		w.awaitCount("Machine", 2)

		leftover := w.create(w.Member(set, "leftover", "workers"), w.Member(healthCheck, "workers-spot", "workers"))
		w.awaitCount("Machine", 4)
		w.patch(md, theirPause)
		w.patch(pool, pause)
		w.awaitReported(leftover, "Paused", "True")
		w.delete(pool)
		for _, kind := range []string{healthCheck, deployment, set, "Machine"} {
			w.awaitCount(kind, 0)
		}
	})

	t.Run("a paused Cluster or Machine is named when it holds up a deletion", func(t *testing.T) {
		w, g, pool, _ := start(t, allSections)
		machine := w.list("Machine")[0]
		w.patch(machine, theirPause)
		w.patch(w.Hosted.Cluster(), "{spec: {paused: true}}")
		w.awaitReported(machine, "Paused", "True", "Cluster spec.paused")
		w.delete(pool)
		const waits = "PoolDeleting NodePool workers"
		w.awaitFindings(g, waits, "DeletionHeldUp Cluster "+guardtest.InfraID, "DeletionHeldUp Machine "+machine.GetName())

		w.patch(w.Hosted.Cluster(), "{spec: {paused: false}}")
		w.awaitCount("Machine", 1)
		w.awaitFindings(g, waits, "DeletionHeldUp Machine "+machine.GetName())
		w.must(contains("the finding", w.status(g).Findings[1].Message, "held up by the pause of Machine "+machine.GetName()))
		w.patch(machine, noPause)
		w.awaitCount(deployment, 0)
		w.awaitFindings(g)
	})

	var overshoots []int
	defer func() {
		if len(overshoots) > 0 && (slices.Min(overshoots) != overshoot || slices.Max(overshoots) > overshootInAStall) {
			t.Errorf("the runaways overshot their limits by %v, want %d", overshoots, overshoot)
		}
	}()

	t.Run("a runaway is stopped", func(t *testing.T) {
		w, g, _, md := start(t, allSections)
		w.patch(md, "{spec: {replicas: 500}}")
		overshoots = append(overshoots, w.awaitStopped(g, "NodePool", "workers", 11))
		w.patch(md, "{spec: {replicas: 2}}")
		w.awaitCount("Machine", 2)
		w.awaitAllowed(w.Machine("workers"))
	})

	startPlain := func(t *testing.T) (w *world, g *object) {
		w = newWorld(t)
		w.create(with(w.Hosted.Cluster(), "{spec: {controlPlaneRef: null}}"), w.Template())
		return w, w.plainGuard("mode: Enforce, machineLimit: {}")
	}

	t.Run("a MachineSet whose selector misses its own Machines is stopped", func(t *testing.T) {
		w, g := startPlain(t)
		// Cluster API's webhook admits this, since the template matches. The controller then overwrites that label.
		const label = "{cluster.x-k8s.io/set-name: former-name}"
		lone := w.create(with(w.Member(set, "lone", ""),
			"{spec: {selector: {matchLabels: %[1]s}, template: {metadata: {labels: %[1]s}}}}", label))
		overshoots = append(overshoots, w.awaitStopped(g, set, "lone", 10))
		w.patch(lone, theirPause)
	})

	t.Run("Machines that lose their labels count by their owner", func(t *testing.T) {
		w, g := startPlain(t)
		w.onEach("Machine", func(machine *object) {
			if machine.GetLabels()[deploymentKey] != "" {
				_ = w.tryPatch(machine,
					"{metadata: {labels: {cluster.x-k8s.io/deployment-name: null, cluster.x-k8s.io/set-name: null}}}")
			}
		})
		const label = "{cluster.x-k8s.io/deployment-name: workers}" // as the webhook's default selector has it
		w.create(with(w.Member(deployment, "workers", ""),
			"{spec: {selector: {matchLabels: %[1]s}, template: {metadata: {labels: %[1]s}}}}", label))
		overshoots = append(overshoots, w.awaitStopped(g, deployment, "workers", 11))
		unlabelled := with(guardtest.MachineOf(w.list(set)[0]), "{metadata: {labels: null}}")
		w.must(checkRefused(w.tryCreate(unlabelled), "no new Machines for MachineDeployment workers: "))
		w.patch(w.Hosted.Cluster(), "{spec: {paused: true}}")
	})

	t.Run("scaling from 100 to 2 completes", func(t *testing.T) {
		w, g, pool, md := start(t, "machineLimit: {}")
		w.patch(pool, "{spec: {replicas: 100}}")
		w.patch(md, "{spec: {replicas: 100}}")
		w.awaitCount("Machine", 100)
		w.patch(pool, "{spec: {replicas: 2}}")
		w.awaitRefused(w.Machine("workers"))
		w.patch(md, "{spec: {replicas: 2}}")
		w.awaitCount("Machine", 2)
		w.awaitAllowed(w.Machine("workers"))
		w.awaitNoCondition(g, guardv1.MachineLimitExceeded)
	})
}
