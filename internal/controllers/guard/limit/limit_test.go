package limit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/internal/controllers/guard/limit"
)

type (
	objects = []*guardtest.Object
	lines   = []string
)

var (
	demo = guardtest.Demo
	with = guardtest.With
	many = guardtest.Many

	pool       = demo.NodePool("web")
	deployment = with(demo.Member("MachineDeployment", "web", ""), "{metadata: {uid: md}}")
	child      = with(guardtest.SetOf(deployment), "{metadata: {uid: child}}")
	loneSet    = with(demo.Member("MachineSet", "lone", ""), "{metadata: {uid: lone}}")

	cluster, controlPlane = demo.KubeadmCluster(3)
	garbled               = with(demo.Machine(""), "{metadata: {annotations: {hypershift.openshift.io/nodePool: 'x: y'}}}")
)

const (
	noLabels = "{metadata: {labels: null}}"
	maxSize  = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
	refusals = "Namespace c-demo: settle.dev/pools-over-limit="
)

func decide(t *testing.T, spec guardv1.MachineLimit, c guardtest.Case) action.Plan {
	t.Helper()
	plan, _ := limit.Decide(c.Gather(t, "c-demo"), &spec, limit.Memory{}, guardtest.Now)
	return plan
}

func refused(names string) *guardtest.Object {
	return guardtest.Namespace("c-demo", fmt.Sprintf(`annotations: {settle.dev/pools-over-limit: "v1\n%s: it was over"}`,
		names))
}

func TestLimits(t *testing.T) {
	nodePool := func(spec string) objects { return objects{with(pool, "{spec: %s}", spec)} }
	md := func(patch string) objects {
		return objects{with(with(deployment, "{spec: {replicas: 4}}"), "%s", patch)}
	}
	ofPool, ofDeployment, loose := demo.Machine("web"), guardtest.MachineOf(child), demo.Machine("")
	withStatus := func(status string) *guardtest.Object {
		return with(cluster, "{spec: {controlPlaneRef: {kind: OtherControlPlane}}, status: %s}", status)
	}
	for _, c := range []struct {
		rule    string
		objects objects
		machine *guardtest.Object
		refused string
		most    int
	}{
		{"the minimum", nodePool("{replicas: null}"), ofPool, "NodePool c/web", 11},
		{"the factor", nodePool("{replicas: 3}"), ofPool, "NodePool c/web", 16},
		{"autoscaling", nodePool("{replicas: null, autoScaling: {max: 4}}"), ofPool, "NodePool c/web", 21},
		{"never below replicas", nodePool("{replicas: 4, autoScaling: {max: 1}}"), ofPool, "NodePool c/web", 21},
		{"in place", nodePool("{replicas: 3, management: {upgradeType: InPlace}}"), ofPool, "NodePool c/web", 15},
		{"on delete", nodePool("{replicas: 3, management: {replace: {strategy: OnDelete}}}"), ofPool, "NodePool c/web", 15},
		{"no surge", nodePool("{management: {replace: {rollingUpdate: {maxSurge: 0}}}}"), ofPool, "NodePool c/web", 10},
		{"a surge rounds up", nodePool("{replicas: 3, management: {replace: {rollingUpdate: {maxSurge: 50%}}}}"), ofPool,
			"NodePool c/web", 17},
		{"a garbled surge", nodePool("{management: {replace: {rollingUpdate: {maxSurge: lots}}}}"), ofPool, "NodePool c/web",
			11},
		{"a NodePool decides over what is below it", append(md("{}"), pool, child), ofDeployment,
			"NodePool c/web, MachineDeployment web, MachineSet web-x7k2p", 11},

		{"a MachineDeployment", md("{}"), ofDeployment, "MachineDeployment web", 21},
		{"its v1beta1 surge", md("{spec: {rollout: null, strategy: {rollingUpdate: {maxSurge: 2}}}}"), ofDeployment,
			"MachineDeployment web", 22},
		{"its autoscaler", md("{metadata: {annotations: {" + maxSize + ": '6'}}}"), ofDeployment, "MachineDeployment web",
			31},
		{"HyperShift's 0", md("{metadata: {annotations: {" + maxSize + ": '0'}}}"), ofDeployment, "MachineDeployment web",
			21},
		{"a garbled maximum", md("{metadata: {annotations: {" + maxSize + ": x}}}"), ofDeployment, "MachineDeployment web",
			21},
		{"a Machine without labels counts by its owner", append(md("{}"), child), with(ofDeployment, noLabels),
			"MachineDeployment web, MachineSet web-x7k2p", 21},

		{"a MachineSet of its own", objects{loneSet}, with(guardtest.MachineOf(loneSet), noLabels), "MachineSet lone", 10},
		{"an old set is as large as its missing deployment",
			objects{with(guardtest.SetOf(md("{}")[0]), "{spec: {replicas: 0}}")},
			ofDeployment, "MachineSet web-x7k2p", 20},

		{"a Cluster by its control plane", objects{cluster, controlPlane}, guardtest.MachineOf(controlPlane),
			"Cluster demo-aaaaa", 15},
		{"by its topology", objects{with(cluster, "{spec: {topology: {controlPlane: {replicas: 5}}}}"), controlPlane}, loose,
			"Cluster demo-aaaaa", 25},
		{"by its status", objects{withStatus("{controlPlane: {desiredReplicas: 3}}")}, loose, "Cluster demo-aaaaa", 15},
		{"by its v1beta1 status", objects{withStatus("{v1beta2: {controlPlane: {desiredReplicas: 3}}}")}, loose,
			"Cluster demo-aaaaa", 15},
		{"with a control plane that a cloud runs", objects{withStatus("{controlPlane: {}}")}, loose, "Cluster demo-aaaaa",
			10},
		{"with a hosted one", objects{demo.Cluster()}, loose, "Cluster demo-aaaaa", 10},
		{"with none, and no label", objects{with(cluster, "{spec: {controlPlaneRef: null}}")}, with(loose, noLabels),
			"Cluster demo-aaaaa", 10},
	} {
		plan := func(n int) lines {
			return guardtest.Lines(decide(t, guardv1.MachineLimit{}, guardtest.Case{
				Objects: append(many(n, "m", c.machine), c.objects...),
			}))
		}
		want := fmt.Sprintf("%sv1 | %s: it has more than its limit of %d Machines", refusals, c.refused, c.most)
		at, over := plan(c.most), plan(c.most+1)
		if len(at) > 0 || len(over) != 2 || !strings.HasPrefix(over[0], want) ||
			!strings.HasPrefix(over[1], "MachineLimitExceeded") {
			t.Errorf("%s: with %d Machines %q, and with one more %q", c.rule, c.most, at, over)
		}
	}
}

func TestTheLargestPoolDoesNotOverflow(t *testing.T) {
	c := guardtest.Case{Objects: append(many(20, "m", demo.Machine("web")), with(pool, "{spec: {replicas: 2147483647}}"))}
	c.Expect(t, decide(t, guardv1.MachineLimit{Factor: 1000}, c))
}

// Every order of a restore passes through some of these subsets.
func TestNoPartOfARestoreIsRefused(t *testing.T) {
	const forty = "{spec: {replicas: 40}}"
	hosted, plain := with(demo.Member("MachineDeployment", "web", "web"), forty),
		with(deployment, "{spec: {replicas: 40}, metadata: {uid: null}}")
	oldSet := with(guardtest.SetOf(hosted), "{metadata: {name: web-old}, spec: {replicas: 0}}")
	inPlace, machinePool := with(demo.Member("MachineSet", "web", "web"), forty), with(demo.MachinePool("spot"), forty)
	for name, parts := range map[string][]objects{
		"a NodePool": {
			{with(pool, forty)}, {hosted}, {oldSet}, {guardtest.SetOf(hosted)}, {demo.Cluster()},
			many(40, "m", guardtest.MachineOf(guardtest.SetOf(hosted))),
		},
		"an in-place pool": {{with(pool, forty)}, {inPlace}, {demo.Cluster()}, many(40, "m", guardtest.MachineOf(inPlace))},
		"plain Cluster API": {
			{cluster}, {controlPlane}, many(3, "c", guardtest.MachineOf(controlPlane)), {machinePool},
			many(40, "s", guardtest.MachineOf(machinePool)), {plain}, many(40, "m", guardtest.MachineOf(guardtest.SetOf(plain))),
		},
	} {
		for subset := range 1 << len(parts) {
			var c guardtest.Case
			for i, part := range parts {
				if subset>>i&1 == 1 {
					c.Objects = append(c.Objects, part...)
				}
			}
			strictest := guardv1.MachineLimit{Factor: 1, Minimum: new(int32(0)), Quota: &guardv1.Quota{Headroom: new(int32(1))}}
			for _, line := range guardtest.Lines(decide(t, strictest, c)) {
				if !strings.HasPrefix(line, "PoolMissing") && !strings.Contains(line, "The quota was set") {
					t.Errorf("%s, with the parts %b: %s", name, subset, line)
				}
			}
		}
	}
}

func TestWhatIsNeitherTrippedNorReset(t *testing.T) {
	fifty := func(like *guardtest.Object, more ...*guardtest.Object) objects {
		return append(many(50, "m", like), more...)
	}
	const unsized = "PoolMissing Cluster demo-aaaaa"
	ofControlPlane := guardtest.MachineOf(controlPlane)
	for _, c := range []guardtest.Case{
		{Rule: "a missing pool does not trip, nor its Cluster", Objects: fifty(demo.Machine("web"), demo.Cluster()),
			Want: lines{"PoolMissing NodePool web"}},
		{Rule: "nor is it reset", Objects: fifty(demo.Machine("web"), refused("NodePool c/web")),
			Want: lines{"MachineLimitExceeded NodePool web"}},
		{Rule: "until its Machines have gone", Objects: objects{refused("NodePool c/web")}, Want: lines{refusals}},
		{Rule: "a missing owner is a pool", Objects: fifty(with(guardtest.MachineOf(loneSet), noLabels), demo.Cluster()),
			Want: lines{"PoolMissing MachineSet lone"}},
		{Rule: "a garbled annotation is no name", Objects: fifty(garbled, demo.Cluster())},
		{Rule: "a MachinePool is not limited",
			Objects: fifty(guardtest.MachineOf(demo.MachinePool("spot")), demo.MachinePool("spot"))},
		{Rule: "a Cluster without its control plane",
			Objects: fifty(ofControlPlane, with(cluster, "{status: {controlPlane: {}}}")),
			Want:    lines{unsized}},
		{Rule: "or without its status",
			Objects: fifty(demo.Machine(""), with(cluster, "{spec: {controlPlaneRef: {kind: Other}}}")),
			Want:    lines{unsized}},
		{Rule: "Clusters that cannot be read refuse no pool", Objects: fifty(ofControlPlane, cluster, controlPlane, pool),
			Unreadable: lines{"Cluster"}, Want: lines{unsized, "error: Clusters cannot be listed: unreadable"}},
	} {
		c.Expect(t, decide(t, guardv1.MachineLimit{GracePeriodSeconds: new(int32(0))}, c))
	}
}

func TestAnUnknownCountFailsClosed(t *testing.T) {
	c := guardtest.Case{
		Objects: objects{refused("NodePool c/over"), pool, cluster, controlPlane}, Unreadable: lines{"Machine"},
	}
	s, spec := c.Gather(t, "c-demo"), &guardv1.MachineLimit{}
	findings := lines{"CountUnknown NodePool over", "CountUnknown NodePool web"}

	plan, memory := limit.Decide(s, spec, limit.Memory{}, guardtest.Now)
	guardtest.Case{
		Rule: "at first", Want: append(findings, "error: Machines cannot be listed: unreadable"),
	}.Expect(t, plan)

	plan, _ = limit.Decide(s, spec, memory, plan.Wake)
	guardtest.Case{Rule: "after the grace period, but for the control plane", Want: slices.Concat(
		lines{refusals + "v1 | NodePool c/over: it was over | NodePool c/web: its Machines cannot be counted"},
		findings, lines{"error: counting Machines: Machines cannot be listed: unreadable"},
	)}.Expect(t, plan)
	if waited := plan.Wake; !waited.IsZero() {
		t.Errorf("it wakes again at %v", waited.Format(time.RFC3339))
	}
}

func TestQuota(t *testing.T) {
	quota := func(n int) *guardtest.Object {
		return guardtest.Parse(`{apiVersion: v1, kind: ResourceQuota, spec: {hard: {count/machines.cluster.x-k8s.io: "%d"}},
  metadata: {namespace: c-demo, name: settle-machines, labels: {settle.dev/machine-quota: v1}}}`, n)
	}
	sets := func(n int) lines {
		return lines{fmt.Sprintf("ResourceQuota settle-machines: The quota was set to %d Machines", n)}
	}
	removes := lines{"ResourceQuota settle-machines: delete"}
	for _, c := range []guardtest.Case{
		{Rule: "it is the limits and the headroom", Objects: objects{pool, demo.Cluster()}, Want: sets(11 + 2)},
		{Rule: "it is written once", Objects: objects{pool, quota(13)}},
		{Rule: "it counts a MachinePool and a control plane", Want: sets(200 + 15 + 11 + 2),
			Objects: objects{with(demo.MachinePool("spot"), "{spec: {replicas: 40}}"), cluster, controlPlane, deployment}},
		{Rule: "it goes with the last pool", Objects: objects{quota(13)}, Want: removes},
		{Rule: "and when the glass is broken", Want: append(removes, "BreakGlass Namespace c-demo"),
			Objects: objects{pool, quota(13), guardtest.Namespace("c-demo", "labels: {settle.dev/break-glass: x}")}},
		{Rule: "a missing pool does not shrink it", Objects: append(many(3, "m", demo.Machine("db")), pool, quota(70))},
		{Rule: "nor does a kind that cannot be read", Objects: objects{pool, quota(70)}, Unreadable: lines{"MachinePool"},
			Want: lines{"error: MachinePools cannot be listed: unreadable"}},
		{Rule: "it stays ahead of a restore", Objects: append(many(10, "m", demo.Machine("db")), pool, quota(13)),
			Want: sets(11 + 32 + 2)},
		{Rule: "a full one is a finding", Want: lines{"QuotaFull ResourceQuota settle-machines"},
			Objects: slices.Concat(many(11, "m", demo.Machine("web")), many(2, "g", garbled), objects{pool, quota(13)})},
		{Rule: "another's is left alone", Objects: objects{pool, with(quota(5), noLabels)}, Want: lines{
			"error: the ResourceQuota c-demo/settle-machines is somebody else's: it lacks the label settle.dev/machine-quota=v1",
		}},
	} {
		c.Expect(t, decide(t, guardv1.MachineLimit{Quota: &guardv1.Quota{Headroom: new(int32(2))}}, c))
	}
}

func TestTheQuotaDoesNotGrowForEver(t *testing.T) {
	var memory limit.Memory
	for _, step := range []struct {
		after         time.Duration
		machines, cap int
	}{{0, 5, 21 + 16}, {59 * time.Minute, 9, 21 + 32}, {time.Hour, 9, 21 + 10}} {
		var plan action.Plan
		s := guardtest.Case{Objects: append(many(step.machines, "m", demo.Machine("gone")), pool)}.Gather(t, "c-demo")
		plan, memory = limit.Decide(s, &guardv1.MachineLimit{Quota: &guardv1.Quota{}}, memory, guardtest.Now.Add(step.after))
		want := fmt.Sprintf("ResourceQuota settle-machines: The quota was set to %d Machines", step.cap)
		guardtest.Case{Rule: step.after.String(), Want: lines{want}}.Expect(t, plan)
	}
}
