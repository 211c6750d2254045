package cleanup_test

import (
	"strings"
	"testing"

	"github.com/settle/settle/internal/controllers/guard/cleanup"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
)

type (
	objects = []*guardtest.Object
	lines   = []string
)

var (
	demo       = guardtest.Demo
	with       = guardtest.With
	pool       = demo.NodePool("web")
	deleting   = with(pool, guardtest.Deleting)
	deployment = with(demo.Member("MachineDeployment", "web", "web"), "{metadata: {uid: md}}")
	child      = with(guardtest.SetOf(deployment), "{metadata: {uid: child}}")
	leftover   = with(demo.Member("MachineSet", "old", "web"), "{metadata: {uid: old}}")
)

const (
	refusals   = "Namespace c-demo: settle.dev/pools-deleting="
	seen       = "Namespace c-demo: settle.dev/pools-deleting-objects="
	waits      = "PoolDeleting NodePool web"
	deletesOld = "MachineSet old: delete (checked)"
)

// onRecord returns the Namespace after a refusal for these names, and after these UIDs were seen.
func onRecord(also, uids string) *guardtest.Object {
	annotations := `settle.dev/pools-deleting: "v1\nNodePool c/web` + also + `: it is being deleted"`
	if uids != "" {
		annotations += `, settle.dev/pools-deleting-objects: "v1\nNodePool c/web: ` + uids + `"`
	}
	return guardtest.Namespace("c-demo", "annotations: {"+annotations+"}")
}

func TestDecide(t *testing.T) {
	const both = ", MachineDeployment web, MachineSet web-x7k2p"
	sawOld, restored := onRecord(", MachineSet old", "old"), with(leftover, "{metadata: {uid: new}}")
	for _, c := range []guardtest.Case{
		{Rule: "a pool that stays is left alone", Objects: objects{pool, deployment}},
		{Rule: "a pool that is merely missing is reported", Objects: objects{leftover},
			Want: lines{"PoolMissing MachineSet old"}},
		{Rule: "record, unpause, and delete in order", Objects: objects{
			deleting, with(deployment, guardtest.TheirPause), child, leftover, demo.Member("MachineHealthCheck", "web-spot", ""),
		}, Want: lines{
			refusals + "v1 | NodePool c/web, MachineDeployment web, MachineSet old, MachineSet web-x7k2p: it is being deleted",
			seen + "v1 | NodePool c/web: MachineHealthCheck/web-spot child md old (checked)",
			"MachineDeployment web: cluster.x-k8s.io/paused= (checked)",
			"MachineHealthCheck web-spot: delete (checked)", "MachineDeployment web: delete (checked)", deletesOld, waits,
		}},
		{Rule: "the records are not written again as objects go", Want: lines{deletesOld, waits},
			Objects: objects{onRecord(", MachineDeployment web, MachineSet old", "md old"), deleting, leftover}},
		{Rule: "it finishes after the pool has gone", Objects: objects{sawOld, leftover}, Want: lines{deletesOld, waits}},
		{Rule: "and then forgets", Objects: objects{sawOld}, Want: lines{refusals, seen}},
		{Rule: "a restored object stays, and gets Machines", Objects: objects{sawOld, restored},
			Want: lines{refusals, seen, "PoolMissing MachineSet old"}},
		{Rule: "also beside one that is left", Objects: objects{sawOld, leftover, deployment},
			Want: lines{refusals, deletesOld, "PoolMissing MachineDeployment web", waits}},
		{Rule: "a restored pool keeps even what is left", Objects: objects{sawOld, leftover, pool},
			Want: lines{refusals, seen}},
		{Rule: "a record without UIDs is finished by ownership",
			Objects: objects{onRecord(both, ""), with(deployment, guardtest.Deleting), child},
			Want:    lines{seen + "v1 | NodePool c/web: child md (checked)", waits}},
		{Rule: "and deletes nothing that may be restored", Objects: objects{onRecord(", MachineSet old", ""), restored},
			Want: lines{refusals, "PoolMissing MachineSet old"}},
		{Rule: "a failed read changes nothing", Objects: objects{sawOld, deleting, leftover},
			Unreadable: lines{"MachineDeployment"}, Want: lines{"error: MachineDeployments cannot be listed: unreadable"}},
		{Rule: "unless it is only of the Machines", Objects: objects{sawOld, deleting, leftover},
			Unreadable: lines{"Machine"}, Want: lines{deletesOld, waits, "error: Machines cannot be listed: unreadable"}},
	} {
		c.Expect(t, cleanup.Decide(c.Gather(t, "c-demo")))
	}
}

func TestWhatHoldsUpADeletion(t *testing.T) {
	ns, ending := onRecord(", MachineSet old", "old"), with(leftover, guardtest.Deleting)
	machine := with(guardtest.MachineOf(leftover), "{metadata: {name: m}}")
	pausedCluster := with(demo.Cluster(), "{spec: {paused: true}}")
	for _, c := range []struct {
		guardtest.Case
		message string
	}{
		{guardtest.Case{Rule: "nothing", Objects: objects{ending, machine, demo.Cluster()}, Want: lines{waits}},
			"MachineSet old"},
		{guardtest.Case{Rule: "a paused Cluster", Objects: objects{ending, pausedCluster},
			Want: lines{"DeletionHeldUp Cluster demo-aaaaa", waits}}, "held up by the pause of Cluster demo-aaaaa"},
		{guardtest.Case{Rule: "a paused Machine that outlasts its set", Objects: objects{with(machine, guardtest.TheirPause)},
			Want: lines{"DeletionHeldUp Machine m", waits}}, "its Machines. That is held up by the pause of Machine m"},
		{guardtest.Case{Rule: "not another Cluster, or another pool's Machine", Want: lines{waits}, Objects: objects{
			ending, demo.Cluster(), with(pausedCluster, "{metadata: {name: other}}"),
			with(demo.Machine("db"), guardtest.TheirPause),
		}}, "MachineSet old"},
	} {
		c.Objects = append(c.Objects, ns, deleting)
		plan := cleanup.Decide(c.Gather(t, "c-demo"))
		c.Expect(t, plan)
		if got := plan.Findings[len(plan.Findings)-1].Message; !strings.HasSuffix(got, c.message) {
			t.Errorf("%s: the message is %q", c.Rule, got)
		}
	}
}
