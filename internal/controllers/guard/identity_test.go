package guard_test

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

const (
	noIDs      = "{spec: {infraID: null, clusterID: null}}"
	otherInfra = "{spec: {infraID: demo-bbbbb}}"
	otherID    = "{spec: {clusterID: 22222222-2222-4222-8222-222222222222}}"
)

func TestEmptyIDsAreRestoredAndAConflictIsReportedOnce(t *testing.T) {
	w := newWorld(t)
	empty := w.create(with(w.HostedCluster(), noIDs), w.ControlPlane())
	second, third, fourth := w.sibling("conflict"), w.sibling("unverified"), w.sibling("new")
	conflict := w.create(with(second.HostedCluster(), "{spec: {infraID: demo-bbbbb, clusterID: null}}"),
		second.ControlPlane())
	unverified := w.create(with(third.HostedCluster(), noIDs),
		with(third.ControlPlane(), "{metadata: {annotations: {hypershift.openshift.io/cluster: a/b}}}"))
	unminted := w.create(with(fourth.HostedCluster(), noIDs))

	g := w.guard("mode: Enforce, identity: {}")
	w.awaitSpec(empty, "infraID", guardtest.InfraID)
	w.awaitSpec(empty, "clusterID", guardtest.ClusterID)
	w.awaitSpec(conflict, "clusterID", guardtest.ClusterID)
	w.awaitFindings(g, "IdentityConflict HostedCluster conflict", "ControlPlaneUnverified HostedCluster unverified")
	w.awaitCondition(g, guardv1.IdentityConflict, "True", "demo-bbbbb", guardtest.InfraID)
	w.must(equal("restores counted", w.metric("settle_guard_actions_total", g.GetName(), "Restored"), 3))
	w.must(equal("conflicts counted", w.metric("settle_guard_findings", g.GetName(), "IdentityConflict"), 1))

	// Another change to the cluster is admitted, and is no reason to try again.
	w.patch(conflict, "{metadata: {annotations: {example.com/note: seen}}}")
	w.m.Settle(t)
	refused := w.m.Writes().To("hostedclusters").Where(func(r settletest.Request) bool {
		return r.Code == http.StatusUnprocessableEntity
	})
	w.must(equal("refused restores", len(refused), 1))
	for _, r := range w.m.Writes() {
		if r.Resource == "hostedcontrolplanes" || r.Resource == "hostedclusters" &&
			(r.Verb != "patch" || strings.Contains(string(r.Body), "null")) {
			t.Errorf("a forbidden write: %s %s", r, r.Body)
		}
	}
	w.must(equal("actions in the status", len(w.status(g).RecentActions), 3))
	w.expectRest()
	w.awaitOneEvent(conflict, guardv1.IdentityConflict, "demo-bbbbb", guardtest.InfraID)
	w.awaitOneEvent(empty, guardv1.Restored, guardtest.ClusterID)
	w.must(equal("IDs and pauses that must stay empty", w.spec(unverified, "infraID")+w.spec(unminted, "infraID")+
		w.spec(conflict, "pausedUntil"), ""))
}

func TestPoliciesKeepTheIdentityWhileSettleIsDown(t *testing.T) {
	w := newWorld(t)
	cluster, plane := w.create(w.HostedCluster()), w.create(w.ControlPlane())
	outside := guardtest.Hosted{Namespace: w.Cluster.Namespace(t), Name: "demo"}
	w.create(namespace(outside.ControlPlaneNamespace()))
	outsidePlane := w.create(outside.ControlPlane())

	g := w.guard("mode: Enforce, identity: {}")
	w.awaitPolicies(g, "cluster-identity control-plane-identity machine-identity")
	for _, p := range w.status(g).Policies {
		w.must(equal(p.Name, p.State, guardv1.Proven))
	}
	w.m.Stop(t)

	for _, patch := range []string{
		otherInfra, otherID, `{spec: {infraID: ""}}`, "{spec: {clusterID: null}}", "{spec: null}",
	} {
		w.must(checkRefused(w.tryPatch(plane, patch), "must stay"))
	}
	w.must(checkRefused(w.tryPatch(plane,
		"{metadata: {annotations: {settle.dev/probe: another}}, spec: {infraID: demo-bbbbb}}"), "must stay"))
	w.patch(plane, "{spec: {releaseImage: example.com/release:2}}")
	w.patch(outsidePlane, otherInfra)

	w.must(checkRefused(w.tryCreate(with(w.Hosted.Cluster(), "{metadata: {name: demo-bbbbb}}")), guardtest.InfraID,
		"demo-bbbbb"))
	w.must(checkRefused(w.tryCreate(with(w.Machine("workers"), "{spec: {clusterName: demo-bbbbb}}")),
		"second set of infrastructure"))
	w.must(w.tryCreate(w.Hosted.Cluster()))
	w.must(w.tryCreate(w.Machine("workers")))
	w.must(w.tryCreate(outside.Machine("workers")))

	w.delete(cluster)
	for _, patch := range []string{noIDs, otherInfra, otherID} {
		w.awaitRefused(with(w.HostedCluster(), "%s", patch), "as in the existing control plane")
	}
	w.must(w.tryCreate(w.HostedCluster()))
	w.must(w.tryCreate(with(w.HostedCluster(), "{metadata: {name: unrelated}, spec: {infraID: null}}")))

	// The record outlives the HostedCluster, and goes with the control plane.
	w.m.Start(t)
	w.m.Settle(t)
	w.must(checkRefused(w.tryCreate(with(w.HostedCluster(), otherInfra))))
	w.delete(plane)
	w.awaitAllowed(with(w.HostedCluster(), otherInfra))
	w.create(with(w.HostedCluster(), otherInfra), with(w.ControlPlane(), otherInfra))
	w.awaitAllowed(with(w.Hosted.Cluster(), "{metadata: {name: demo-bbbbb}}"))
}

func TestOldCRDLetsAnIDBeRemoved(t *testing.T) {
	if guardtest.RealCRDs("crds") == "" {
		t.Skip("set SETTLE_TEST_DATA to a folder that has HyperShift's CRDs; without it the other tests use stand-ins")
	}
	const file = "hostedclusters-Hypershift-Default.crd.yaml"
	w := newWorld(t)
	cluster := w.create(w.HostedCluster(), w.ControlPlane())
	second := w.sibling("conflict")
	conflict := w.create(with(second.HostedCluster(), otherInfra), second.ControlPlane())
	w.must(equal("the current CRD refuses a removal", apierrors.IsInvalid(w.tryPatch(cluster, noIDs)), true))
	w.InstallCRDs(t, filepath.Join(guardtest.RealCRDs("crds-before-pr9102"), file))
	defer w.InstallCRDs(t, filepath.Join(guardtest.RealCRDs("crds"), file))
	w.eventually(func() error { return w.tryPatch(cluster, noIDs) })

	g := w.guard("mode: Enforce, identity: {}")
	w.awaitSpec(cluster, "infraID", guardtest.InfraID)
	w.eventually(func() error {
		return checkRefused(w.tryPatch(cluster, noIDs, client.DryRunAll), "must be "+guardtest.InfraID)
	})
	// Here clearing the ID would get the old one back in, but HyperShift could mint in between.
	w.awaitFindings(g, "IdentityConflict HostedCluster conflict")
	w.must(equal("the conflicting infraID", w.spec(conflict, "infraID"), "demo-bbbbb"))
}

func TestMintNeedsToKnowThatThereIsNoID(t *testing.T) {
	w := newWorld(t)
	g := w.guard("mode: Enforce, identity: {mint: true}")
	heal := w.failReads("hostedcontrolplanes", http.StatusForbidden)
	fresh := w.create(with(w.HostedCluster(), noIDs))
	paused := w.create(with(w.sibling("paused").HostedCluster(), `{spec: {infraID: null, pausedUntil: "true"}}`))
	w.awaitCondition(g, "Ready", "False NamespacesFailing", "HostedControlPlane")
	w.eventually(func() error { return equal("clusters seen", w.status(g).Summary.HostedClusters, 2) })
	w.must(equal("minted after a failed read", w.spec(fresh, "infraID"), ""))
	heal()
	w.eventually(func() error {
		minted := w.spec(fresh, "infraID") + " " + w.spec(fresh, "clusterID")
		return equal(minted+" is minted", regexp.MustCompile(`^demo-[a-z0-9]{5} [0-9a-f-]{36}$`).MatchString(minted), true)
	})
	w.awaitReady(g)

	// A control plane that the cache has yet to show is not "none" either.
	release := w.m.HoldWatches("hostedcontrolplanes")
	second := w.sibling("late")
	w.create(second.ControlPlane())
	late := w.create(with(second.HostedCluster(), noIDs))
	w.eventually(func() error { return equal("clusters seen", w.status(g).Summary.HostedClusters, 3) })
	w.must(equal("minted from a stale cache", w.spec(late, "infraID"), ""))
	release()
	w.awaitSpec(late, "infraID", guardtest.InfraID)
	w.must(equal("minted while paused", w.spec(paused, "infraID"), ""))
}

func TestPauseOnConflictIsLiftedWithTheConflict(t *testing.T) {
	w := newWorld(t)
	plane := w.create(w.ControlPlane())
	cluster := w.create(with(w.HostedCluster(), `{spec: {infraID: demo-bbbbb, pausedUntil: "false"}}`))
	second, third := w.sibling("theirs"), w.sibling("overruled")
	theirs := w.create(with(second.HostedCluster(), `{spec: {infraID: demo-bbbbb, pausedUntil: "true"}}`),
		second.ControlPlane())
	overruled := w.create(with(third.HostedCluster(), otherInfra), third.ControlPlane())
	g := w.guard("mode: Enforce, identity: {pauseOnConflict: true}")
	w.awaitSpec(cluster, "pausedUntil", "true")
	w.awaitSpec(overruled, "pausedUntil", "true")

	w.patch(overruled, "{spec: {pausedUntil: null}}")
	w.expectRest()
	w.must(equal("a pause that a person lifted", w.spec(overruled, "pausedUntil"), ""))

	// The runbook's way to accept the HostedCluster's ID.
	w.patch(namespace(w.ControlPlaneNamespace()), `{metadata: {labels: {settle.dev/break-glass: ""}}}`)
	w.eventually(func() error { return w.tryPatch(plane, otherInfra) })
	w.awaitSpec(cluster, "pausedUntil", "false")

	w.delete(g)
	w.awaitGone(g)
	w.must(equal("somebody else's pause", w.spec(theirs, "pausedUntil"), "true"))
	w.must(equal("marks left", len(w.live(cluster).GetAnnotations())+len(w.live(overruled).GetAnnotations()), 0))
}
