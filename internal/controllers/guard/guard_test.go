package guard_test

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

const allPolicies = "cluster-identity control-plane-identity deleting-pools machine-identity machine-limit"

func TestReportThenEnforceThenRemove(t *testing.T) {
	w := newWorld(t)
	cluster := w.create(with(w.HostedCluster(), "{spec: {infraID: demo-bbbbb, clusterID: null}}"), w.ControlPlane())
	w.create(with(w.sibling("new").HostedCluster(), "{spec: {infraID: null}}"))
	w.create(with(w.NodePool("paused"), pause), w.NodePool("runaway"))
	w.delete(w.create(with(w.NodePool("deleting"), held)))
	pausedSet, leftover := w.create(w.Member(set, "paused-1", "paused")), w.create(w.Member(set, "deleting-1", "deleting"))
	w.createMany(4, w.Machine("runaway"))

	g := w.guard("identity: {mint: true, pauseOnConflict: true}, pause: {}, cleanup: {}, machineLimit: {factor: 1, " +
		"minimum: 0, quota: {}}")
	w.awaitCondition(g, "Ready", "True Reporting")
	w.awaitFindings(g, "IdentityConflict HostedCluster demo", "WouldRestore HostedCluster demo",
		"WouldPause HostedCluster demo", "WouldMint HostedCluster new",
		"WouldPause MachineSet paused-1", "WouldDelete MachineSet deleting-1", "MachineLimitExceeded NodePool runaway")
	w.awaitCondition(g, guardv1.MachineLimitExceeded, "would be refused")
	w.awaitOneEvent(leftover, guardv1.WouldDelete)
	w.must(equal("the summary", *w.status(g).Summary, guardv1.Summary{HostedClusters: 2, Pools: 3, Findings: 7}))
	w.must(equal("writes to others", w.m.Writes().Where(func(r settletest.Request) bool {
		return r.Resource != "clusterguards"
	}).String(), ""))
	w.must(w.tryCreate(w.Machine("runaway")))
	w.expectRest()

	expectTraces := func(want bool) {
		t.Helper()
		_, paused := w.live(pausedSet).GetAnnotations()[pausedKey]
		w.must(equal("the MachineSet is paused", paused, want))
		w.must(equal("the cluster is paused", w.spec(cluster, "pausedUntil") != "", want))
		w.must(equal("there is a quota", w.live(w.quota()) != nil, want))
		w.must(equal("there are the records "+strings.Join(w.records(), " "), len(w.records()) > 0, want))
		w.awaitPolicies(g, map[bool]string{true: allPolicies}[want])
	}
	for _, mode := range []string{"Enforce", "Report", "Enforce"} {
		w.patch(g, "{spec: {mode: %s}}", mode)
		w.awaitReady(g)
		expectTraces(mode == "Enforce")
	}
	w.awaitGone(leftover)
	w.expectRest()

	// The guard stays for as long as something that it did cannot be undone.
	heal := w.m.Fail(func(r settletest.Request) bool {
		return r.Resource == "machinesets" && r.IsWrite()
	}, http.StatusInternalServerError)
	w.delete(g)
	w.awaitCondition(g, "Ready", "False NamespacesFailing", "paused-1")
	heal()
	w.awaitGone(g)
	expectTraces(false)
	w.awaitAllowed(w.Machine("runaway"))
	w.must(equal("metrics left", w.metric("settle_guard_covered", g.GetName()), 0))
}

func TestPoliciesAreProvenAndMaintained(t *testing.T) {
	w := newWorld(t)
	w.create(w.NodePool("workers"))
	w.createMany(4, w.Machine("workers"))

	// What was found is stored, although the pass gets no further.
	heal := w.m.Fail(func(r settletest.Request) bool {
		return r.Resource == "validatingadmissionpolicybindings" && r.IsWrite()
	}, http.StatusForbidden)
	g := w.newGuard(w.home(), "mode: Enforce, identity: {}, machineLimit: {factor: 1, minimum: 0}")
	w.awaitCondition(g, "Ready", "False PolicyNotInstalled")
	w.awaitFindings(g, "MachineLimitExceeded NodePool workers")
	heal()
	w.awaitReady(g)
	w.must(checkRefused(w.tryCreate(w.Machine("workers"))))

	awaitStates := func(want string) {
		t.Helper()
		w.eventually(func() error {
			var states []string
			for _, p := range w.status(g).Policies {
				states = append(states, string(p.State))
			}
			return equal("states", strings.Join(states, " "), want)
		})
	}
	awaitStates("Untried Untried Proven Proven")
	w.create(w.ControlPlane())
	awaitStates("Proven Proven Proven Proven")

	const stub = "{apiVersion: admissionregistration.k8s.io/v1, kind: %s, metadata: {name: settle.%s.machine-limit}}"
	limit, binding := guardtest.Parse(stub, "ValidatingAdmissionPolicy", g.GetName()),
		guardtest.Parse(stub, "ValidatingAdmissionPolicyBinding", g.GetName())
	for _, disarm := range []func(){
		func() { w.patch(limit, `{spec: {validations: [{expression: "true"}]}}`) },
		func() { w.patch(binding, `{spec: {matchResources: {objectSelector: {matchLabels: {never: set}}}}}`) },
		func() { w.delete(binding) },
	} {
		w.m.Stop(t)
		disarm()
		w.awaitAllowed(w.Machine("workers"))
		proof := w.status(g).Policies[3].Proof
		w.m.Start(t)
		w.eventually(func() error {
			now := w.status(g).Policies[3]
			return equal("proven anew", now.State == guardv1.Proven && now.Proof != proof, true)
		})
		w.must(checkRefused(w.tryCreate(w.Machine("workers"))))
	}

	w.patch(g, "{spec: {identity: null}}")
	w.awaitPolicies(g, "machine-limit")
}

func TestOverlappingGuards(t *testing.T) {
	w := newWorld(t)
	w.create(w.NodePool("workers"))
	w.createMany(4, w.Machine("workers"))
	first := w.newGuard("a-"+w.home(), "mode: Enforce, machineLimit: {factor: 1, minimum: 0}")
	second := w.newGuard("b-"+w.home(), "mode: Enforce, machineLimit: {}")
	apart := w.newGuard("c-"+w.home(), "mode: Enforce, pause: {}")

	message := []string{first.GetName() + " and " + second.GetName(), "machineLimit", w.home(), "only " + first.GetName()}
	w.awaitCondition(second, "Ready", append(message, "False Overlap")...)
	w.awaitCondition(second, guardv1.Overlap, message...)
	w.awaitCondition(first, guardv1.Overlap, message...)
	w.awaitReady(first)
	w.awaitReady(apart)
	w.awaitNoCondition(apart, guardv1.Overlap)
	w.awaitRefused(w.Machine("workers"), "limit of 3")

	// A mistake in a selector disarms nothing.
	w.delete(second)
	w.awaitNoCondition(first, guardv1.Overlap)
	w.patch(first, "{spec: {namespaceSelector: {matchExpressions: [{key: env, operator: Is}]}}}")
	w.awaitCondition(first, "Stalled", "True InvalidSelector", `"Is" is not a valid`)
	w.expectRest()
	w.must(checkRefused(w.tryCreate(w.Machine("workers"))))

	w.patch(first, "{spec: {namespaceSelector: {matchExpressions: [{key: env, operator: Exists}]}}}")
	w.awaitAllowed(w.Machine("workers"))
}

func TestAnotherShardsGuardIsLeftAlone(t *testing.T) {
	w := worldIn(t, shared.Cluster(t), guard.Options{Selector: labels.SelectorFromSet(labels.Set{"shard": "a"})})
	w.create(with(w.NodePool("workers"), pause))
	g := w.newGuard(w.home(), "mode: Enforce, "+allSections)
	w.m.Restart(t) // so that it knows of the guard
	theirs := w.create(with(w.Member(set, "theirs", "workers"),
		"{metadata: {annotations: {cluster.x-k8s.io/paused: settle.dev/v1}}}"))
	running := w.create(w.Member(set, "running", "workers"))
	w.m.ExpectQuiet(t)
	w.must(equal("writes", len(w.m.Writes()), 0))

	w.patch(g, "{metadata: {labels: {shard: a}}}")
	w.awaitReady(g)
	w.awaitPaused(true, theirs, running)
}
