package guard_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

// settle runs a command as a user, and returns its output if it exits as it should.
func (w *world) settle(as *settletest.Cluster, exit int, stdin string, args ...string) (stdout, stderr string) {
	w.t.Helper()
	var out, errOut strings.Builder
	code := cli.Run(w.t.Context(), append(args, "--kubeconfig", as.Kubeconfig), strings.NewReader(stdin), &out, &errOut)
	if code != exit {
		w.t.Fatalf("settle %s: exit code %d, want %d\n%s%s", strings.Join(args, " "), code, exit, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// viewer may write nothing, not even as a dry run.
func (w *world) viewer() *settletest.Cluster {
	w.ApplyYAML(w.t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer},
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: viewer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: viewer},
  subjects: [{kind: User, name: viewer}]}`)
	viewer := w.AsUser(w.t, "viewer")
	w.eventually(func() error { return viewer.Client.List(w.t.Context(), &guardv1.ClusterGuardList{}) })
	return viewer
}

func TestPlanSaysWhatTheGuardThenDoes(t *testing.T) {
	w := newWorld(t)
	viewer := w.viewer()
	w.create(with(w.HostedCluster(), noIDs), w.ControlPlane(), with(w.NodePool("paused"), pause), w.NodePool("runaway"))
	w.delete(w.create(with(w.NodePool("deleting"), held)))
	w.create(w.Member(set, "paused-1", "paused"), with(w.Member(set, "deleting-1", "deleting"), theirPause))
	w.createMany(4, w.Machine("runaway"))
	const spec = "identity: {}, pause: {}, cleanup: {}, machineLimit: {factor: 1, minimum: 0, quota: {}}"
	plan := func(mode string, exit int, args ...string) string {
		t.Helper()
		manifest, err := w.guardNamed(w.home(), "mode: "+mode+", "+spec).MarshalJSON()
		w.must(err)
		out, _ := w.settle(viewer, exit, string(manifest), append([]string{"plan", "-f", "-"}, args...)...)
		return out
	}

	here := w.ControlPlaneNamespace()
	w.must(contains("the plan", plan("Report", 0), "# The guards would change nothing.",
		"# WouldPause: MachineSet "+here+"/paused-1", "# WouldDelete: MachineSet "+here+"/deleting-1"))
	w.must(contains("the plan", plan("Enforce", 0), "# MachineSet "+here+"/deleting-1: It would be deleted",
		"# MachineLimitExceeded: NodePool "+w.home()+"/runaway", "kind: ValidatingAdmissionPolicyBinding",
		"kind: ResourceQuota"))
	w.must(contains("the diff", plan("Enforce", 1, "-o", "diff"), "+    cluster.x-k8s.io/paused: settle.dev/v1",
		"+  infraID: "+guardtest.InfraID, "-  name: deleting-1", "+    settle.dev/pools-over-limit:"))
	w.must(contains("the Markdown", plan("Enforce", 0, "-o", "markdown"), "MachineLimitExceeded", "delete"))
	var planned struct {
		Guards struct{ Actions []guardv1.Note }
	}
	w.must(json.Unmarshal([]byte(plan("Enforce", 0, "-o", "json")), &planned))

	g := w.guard("mode: Enforce, " + spec)
	w.awaitFindings(g, "MachineLimitExceeded NodePool runaway", "PoolPaused NodePool paused")
	var foreseen, done []string
	for _, a := range planned.Guards.Actions {
		if a.Reason != "" {
			foreseen = append(foreseen, a.Reason+" "+a.Name)
		}
	}
	for _, a := range w.status(g).RecentActions {
		done = append(done, a.Reason+" "+a.Name)
	}
	slices.Sort(foreseen)
	slices.Sort(done)
	w.must(equal("the planned actions", strings.Join(foreseen, ", "), strings.Join(done, ", ")))
	w.must(equal("their number", len(done), 6))

	plan("Enforce", 0, "-o", "diff")
	w.must(contains("the plan for going back", plan("Report", 0),
		"paused-1: The guard's pause would be lifted", "machine-limit: It would be removed", "The quota would be removed"))
}

func TestReleaseNeedsNoController(t *testing.T) {
	w := newWorld(t)
	const keep = "{metadata: {annotations: {example.com/keep: me}}}"
	second := w.sibling("second")
	w.create(with(w.NodePool("paused"), pause), w.NodePool("runaway"), with(second.NodePool("other"), pause),
		w.ControlPlane())
	conflict := w.create(with(w.HostedCluster(), otherInfra))
	w.delete(w.create(with(w.NodePool("deleting"), held)))
	ours := w.create(with(w.Member(healthCheck, "paused", ""), keep), w.Member(deployment, "paused", "paused"))
	theirs := w.create(with(w.Member(set, "backed-up", "paused"), theirPause))
	elsewhere := w.create(second.Member(set, "other-1", "other"))
	w.createMany(4, w.Machine("runaway"))
	w.guard("mode: Enforce, identity: {pauseOnConflict: true}, pause: {}, cleanup: {}, machineLimit: {factor: 1, " +
		"minimum: 0, quota: {}}")
	w.awaitPaused(true, ours, elsewhere)
	w.awaitSpec(conflict, "pausedUntil", "true")
	w.awaitRefused(w.Machine("runaway"))
	w.m.Stop(t)
	defer w.m.Start(t)

	here, viewer := w.ControlPlaneNamespace(), w.viewer()
	foreseen, _ := w.settle(viewer, 0, "", "guards", "release", "--namespace", here, "--dry-run")
	_, complaint := w.settle(viewer, 2, "", "guards", "release", "--namespace", here)
	w.must(contains("the error", complaint, "MachineDeployment "+here+"/paused", "ResourceQuota", "forbidden"))
	for _, name := range []string{"", "misspelt"} {
		_, complaint = w.settle(w.Cluster, 2, "", "guards", "release", "--namespace", name)
		w.must(contains("the error", complaint, "namespace", name))
	}
	w.awaitPaused(true, ours)

	did, hint := w.settle(w.Cluster, 0, "", "guards", "release", "--namespace", here)
	w.must(equal("the output", strings.NewReplacer(here, "here", w.home(), "home").Replace(did),
		`NodePool home/runaway: New Machines are allowed again
ResourceQuota here/settle-machines: The quota was removed
NodePool home/deleting: New Machines are allowed again
MachineHealthCheck here/paused: The guard's pause was lifted
MachineDeployment here/paused: The guard's pause was lifted
`))
	w.must(equal("the dry run", foreseen, strings.NewReplacer(" are ", " would be ", " was ", " would be ").Replace(did)))
	w.must(contains("the hint", hint, "kubectl patch clusterguard "+w.home()))
	w.awaitAllowed(w.Machine("runaway"))
	w.awaitAllowed(w.Machine("deleting"))
	w.awaitPaused(false, ours)
	w.awaitPaused(true, theirs, elsewhere)
	w.must(equal("the quota", w.live(w.quota()), nil))
	w.must(equal("another annotation", w.live(ours).GetAnnotations()["example.com/keep"], "me"))

	followers, _ := w.settle(viewer, 0, "", "guards", "release", "-n", w.home(), "--dry-run")
	w.must(contains("the clusters' namespace", followers, "HostedCluster", "other-1"))
	w.settle(w.Cluster, 0, "", "guards", "release")
	w.awaitPaused(false, elsewhere)
	w.awaitSpec(conflict, "pausedUntil", "")
	w.must(checkRefused(w.tryPatch(w.ControlPlane(), otherInfra), "must stay"))
	did, hint = w.settle(w.Cluster, 0, "", "guards", "release")
	w.must(equal("a second release", did, ""))
	w.must(contains("its message", hint, "nothing to release"))
}
