package pause_test

import (
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/internal/controllers/guard/pause"
)

type (
	objects = []*guardtest.Object
	lines   = []string
)

var (
	demo       = guardtest.Demo
	with       = guardtest.With
	pool       = demo.NodePool("web")
	pausedPool = with(pool, guardtest.Pause)
	set        = demo.Member("MachineSet", "web-1", "web")
	ours       = with(set, guardtest.OurPause)
)

const (
	pauses  = "MachineSet web-1: cluster.x-k8s.io/paused=settle.dev/v1"
	lifts   = "MachineSet web-1: cluster.x-k8s.io/paused="
	missing = "PoolMissing MachineSet web-1"
)

func TestDecide(t *testing.T) {
	until := func(value string) *guardtest.Object { return with(pool, "{spec: {pausedUntil: %q}}", value) }
	for _, c := range []guardtest.Case{
		{Rule: "a paused pool pauses its objects", Objects: objects{pausedPool, set, demo.Machine("web")},
			Want: lines{pauses}},
		{Rule: "once", Objects: objects{pausedPool, ours}, Want: lines{"PoolPaused NodePool web"}},
		{Rule: "another's pause is not taken over", Objects: objects{pausedPool, with(set, guardtest.TheirPause)}},
		{Rule: "nor lifted", Objects: objects{pool, with(set, guardtest.TheirPause)}},
		{Rule: "a pool that arrives unpaused lifts ours", Objects: objects{pool, ours}, Want: lines{lifts}},
		{Rule: "so does one whose pause has expired", Objects: objects{until("2030-01-01T00:00:00Z"), ours},
			Want: lines{lifts}},
		{Rule: "or does not parse", Objects: objects{until("2031-01-01T00:00:00"), ours}, Want: lines{lifts}},
		{Rule: "a missing pool lifts no pause", Objects: objects{ours}, Want: lines{missing}},
		{Rule: "even if the object does not name it", Want: lines{missing},
			Objects: objects{with(demo.Member("MachineSet", "web-1", ""), guardtest.OurPause)}},
		{Rule: "or its kind is missing", Objects: objects{ours}, NotInstalled: lines{"NodePool"}, Want: lines{missing}},
		{Rule: "nor does a pool that cannot be read", Objects: objects{pool, ours}, Unreadable: lines{"NodePool"},
			Want: lines{"error: NodePools cannot be listed: unreadable"}},
		{Rule: "a deleted pool does", Objects: objects{with(pausedPool, guardtest.Deleting), ours}, Want: lines{lifts}},
		{Rule: "a deleted cluster does", Want: lines{lifts},
			Objects: objects{pausedPool, ours, with(demo.HostedCluster(), guardtest.Deleting)}},
		{Rule: "a deleted object ends with no pool", Objects: objects{with(ours, guardtest.Deleting)}, Want: lines{lifts}},
		{Rule: "and so does a deleted namespace", Want: lines{lifts, missing},
			Objects: objects{ours, guardtest.Namespace("c-demo", "deletionTimestamp: '2029-01-01T00:00:00Z'")}},
		{Rule: "one kind's error spares the others", Objects: objects{pausedPool, set},
			Unreadable: lines{"MachineHealthCheck"},
			Want:       lines{pauses, "error: MachineHealthChecks cannot be listed: unreadable"}},
	} {
		plan, _ := pause.Decide(c.Gather(t, "c-demo"), nil, guardtest.Now)
		c.Expect(t, plan)
	}
}

func TestTheEndOfAPauseWakes(t *testing.T) {
	c := guardtest.Case{Objects: objects{with(pool, "{spec: {pausedUntil: '2030-01-01T01:00:00Z'}}"), ours}}
	if plan, _ := pause.Decide(c.Gather(t, "c-demo"), nil, guardtest.Now); !plan.Wake.Equal(guardtest.Now.Add(time.Hour)) {
		t.Errorf("it wakes at %v", plan.Wake)
	}
}

func TestAnInvalidPauseIsFoundBesideItsObject(t *testing.T) {
	const zoneless = "{spec: {pausedUntil: '2031-01-01T00:00:00'}}"
	c := guardtest.Case{
		Objects: objects{with(pool, zoneless), with(demo.HostedCluster(), zoneless), demo.NodePool("valid")},
		Want:    lines{"InvalidPause NodePool web", "InvalidPause HostedCluster demo"},
	}
	plan, _ := pause.Decide(c.Gather(t, "c"), nil, guardtest.Now)
	c.Expect(t, plan)
}

func TestAContestedPauseIsLeftAloneForAWhile(t *testing.T) {
	s := guardtest.Case{Objects: objects{pausedPool, set}}.Gather(t, "c-demo")
	var memory pause.Memory
	for _, step := range []struct {
		after time.Duration
		want  string
	}{
		{0, pauses}, {time.Second, pauses + " (checked)"}, {2 * time.Second, pauses + " (checked)"},
		{9 * time.Minute, "PauseContested MachineSet web-1"}, {10 * time.Minute, pauses + " (checked)"},
	} {
		var plan action.Plan
		now := guardtest.Now.Add(step.after)
		plan, memory = pause.Decide(s, memory, now)
		guardtest.Case{Rule: step.after.String(), Want: lines{step.want}}.Expect(t, plan)
		for _, a := range plan.Actions {
			memory.Record(action.Outcome{Action: a, Result: action.Done}, now)
		}
	}
}
