package identity_test

import (
	"strings"
	"testing"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/internal/controllers/guard/identity"
)

type (
	objects = []*guardtest.Object
	lines   = []string
)

var (
	demo    = guardtest.Demo
	with    = guardtest.With
	cluster = demo.HostedCluster()
	plane   = demo.ControlPlane()
	empty   = with(cluster, "{spec: {infraID: null}}")
	other   = with(cluster, "{spec: {infraID: demo-bbbbb}}")
	marked  = with(other,
		`{metadata: {annotations: {settle.dev/paused-on-conflict: "v1:"}}, spec: {pausedUntil: "true"}}`)
	recorded = guardtest.Namespace("c", "annotations: {"+ids+"}")
	all      = &guardv1.Identity{Mint: true, PauseOnConflict: true}
)

const (
	ids = "infra-id.settle.dev/demo: 'v1:demo-aaaaa', cluster-id.settle.dev/demo: 'v1:" + guardtest.ClusterID + "'" +
		", settle.dev/ids-recorded-in: 'v1:Namespace/c'"
	lifts   = "HostedCluster demo: The guard's pause was lifted"
	forgets = "Namespace c: infra-id.settle.dev/demo= (checked)"
)

func restoredAt(created string) *guardtest.Object {
	return with(recorded, "{metadata: {uid: new, creationTimestamp: %q}}", created)
}

func TestDecide(t *testing.T) {
	forgetsAll := lines{forgets, "Namespace c: cluster-id.settle.dev/demo= (checked)",
		"Namespace c: settle.dev/ids-recorded-in="}
	for _, c := range []guardtest.Case{
		{Rule: "a control plane's IDs are recorded", Objects: objects{cluster, plane}, Want: lines{
			"Namespace c: infra-id.settle.dev/demo=v1:demo-aaaaa",
			"Namespace c: cluster-id.settle.dev/demo=v1:" + guardtest.ClusterID,
			"Namespace c: settle.dev/ids-recorded-in=v1:Namespace/c",
		}},
		{Rule: "the record outlives the cluster", Objects: objects{recorded, plane}},
		{Rule: "and goes with the control plane", Objects: objects{recorded},
			Want: forgetsAll},
		{Rule: "also one of the first release, which has no UID", Want: forgetsAll[:2],
			Objects: objects{with(recorded, "{metadata: {annotations: {settle.dev/ids-recorded-in: null}}}")}},
		{Rule: "a restored record waits for its control plane", Objects: objects{restoredAt("2029-12-31T00:00:01Z")}},
		{Rule: "for a day", Objects: objects{restoredAt("2029-12-31T00:00:00Z")}, Want: forgetsAll},
		{Rule: "and is then like any other", Objects: objects{restoredAt("2029-12-31T23:00:00Z"), plane},
			Want: lines{"Namespace c: settle.dev/ids-recorded-in=v1:new"}},
		{Rule: "our pause outlasts an empty ID", Objects: objects{recorded, with(marked, "{spec: {infraID: null}}"), plane},
			Want: lines{`HostedCluster demo: Restored the infraID from "" to its control plane's "demo-aaaaa" (checked)`}},
		{Rule: "an empty ID is restored", Objects: objects{recorded, empty, plane},
			Want: lines{`HostedCluster demo: Restored the infraID from "" to its control plane's "demo-aaaaa" (checked)`}},
		{Rule: "another is tried before any pause", Objects: objects{recorded, other, plane}, Want: lines{
			`HostedCluster demo: Restored the infraID from "demo-bbbbb" to its control plane's "demo-aaaaa" (checked)`,
			"WouldPause HostedCluster demo",
		}},
		{Rule: "another cluster's control plane is no truth", Want: lines{"ControlPlaneUnverified HostedCluster demo"},
			Objects: objects{empty, with(plane, "{metadata: {annotations: {hypershift.openshift.io/cluster: a/b}}}")}},
		{Rule: "a failed read is not an absence", Objects: objects{recorded, empty}, Unreadable: lines{"HostedControlPlane"},
			Want: lines{"error: HostedControlPlanes cannot be listed: unreadable"}},
		{Rule: "nor is a missing kind", Objects: objects{recorded, empty}, NotInstalled: lines{"HostedControlPlane"}},
		{Rule: "a paused cluster gets no new ID", Objects: objects{with(empty, guardtest.Pause)}},
		{Rule: "nor does a deleted one", Objects: objects{with(empty, guardtest.Deleting)}},
		{Rule: "our pause ends with the conflict", Want: lines{lifts},
			Objects: objects{recorded, with(marked, "{spec: {infraID: demo-aaaaa}}"), plane}},
		{Rule: "or with the cluster", Objects: objects{with(marked, guardtest.Deleting)}, Want: lines{lifts}},
		{Rule: "but not while the control plane is still to be restored", Objects: objects{marked},
			Want: lines{"ControlPlaneUnverified HostedCluster demo"}},
	} {
		plan, _ := identity.Decide(c.Gather(t, "c"), all, nil, guardtest.Now)
		c.Expect(t, plan)
	}
}

func TestMintIsOptIn(t *testing.T) {
	s := guardtest.Case{Objects: objects{empty}}.Gather(t, "c")
	off, _ := identity.Decide(s, &guardv1.Identity{}, nil, guardtest.Now)
	on, _ := identity.Decide(s, all, nil, guardtest.Now)
	got := guardtest.Lines(on)
	if len(off.Actions) > 0 || len(got) != 1 || !strings.Contains(got[0], `Minted the infraID "demo-`) ||
		len(on.Actions[0].Checks) == 0 {
		t.Errorf("without mint: %v; with it: %v", guardtest.Lines(off), got)
	}
}

func TestARefusedRestoreIsNotTriedAgain(t *testing.T) {
	// The hash is a stored format.
	const note = "infra-id-conflict.settle.dev/demo=v1:4471dc010c19b509"
	c := guardtest.Case{Objects: objects{recorded, other, plane}}
	plan, memory := identity.Decide(c.Gather(t, "c"), all, nil, guardtest.Now)
	memory.Record(action.Outcome{Action: plan.Actions[0], Result: action.Invalid})

	c.Rule, c.Want = "from memory", lines{
		"HostedCluster demo: Paused, since its identity is in conflict", "Namespace c: " + note,
		"IdentityConflict HostedCluster demo",
	}
	plan, _ = identity.Decide(c.Gather(t, "c"), all, memory, guardtest.Now)
	c.Expect(t, plan)

	noted := guardtest.Namespace("c", "annotations: {"+ids+", "+strings.Replace(note, "=", ": ", 1)+"}")
	for _, c := range []guardtest.Case{
		{Rule: "from the record", Objects: objects{noted, marked, plane}, Want: lines{"IdentityConflict HostedCluster demo"}},
		{Rule: "a person's unpause stays", Want: lines{"IdentityConflict HostedCluster demo"},
			Objects: objects{noted, with(marked, "{spec: {pausedUntil: null}}"), plane}},
		{Rule: "the record ends with the conflict", Objects: objects{noted, cluster, plane},
			Want: lines{"Namespace c: infra-id-conflict.settle.dev/demo="}},
		{Rule: "and not with a failed read", Objects: objects{noted, plane}, Unreadable: lines{"HostedCluster"},
			Want: lines{"error: HostedClusters cannot be listed: unreadable"}},
	} {
		plan, _ := identity.Decide(c.Gather(t, "c"), all, nil, guardtest.Now)
		c.Expect(t, plan)
	}
}

func TestReleaseKeepsTheIDsOfAControlPlaneThatExists(t *testing.T) {
	for _, c := range []guardtest.Case{
		{Rule: "it exists", Objects: objects{recorded, marked, plane}, Want: lines{lifts}},
		{Rule: "it may be restored", Objects: objects{restoredAt("2029-12-31T23:00:00Z")}},
		{Rule: "it has gone", Objects: objects{recorded},
			Want: lines{forgets, "Namespace c: cluster-id.settle.dev/demo= (checked)"}},
	} {
		c.Expect(t, identity.Release(c.Gather(t, "c"), guardtest.Now))
	}
}
