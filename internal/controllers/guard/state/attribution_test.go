package state_test

import (
	"testing"

	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/internal/controllers/guard/state"
)

var (
	demo = guardtest.Demo
	with = guardtest.With
)

func TestAttribution(t *testing.T) {
	cases := []struct{ rule, kind, metadata, want string }{
		{"the spot check is the pool's", "MachineHealthCheck", "{name: web-spot}", "a-b/web"},
		{"a pool's exact name beats the suffix", "MachineHealthCheck", "{name: db-spot}", "a-b/db-spot"},
		{"only checks have the suffix", "MachineDeployment", "{name: web-spot}", "/"},
		{"the annotation beats the name", "MachineDeployment",
			"{name: web, annotations: {hypershift.openshift.io/nodePool: a-b/db}}", "a-b/db"},
		{"a garbled annotation is not absent", "MachineDeployment",
			"{name: db, annotations: {hypershift.openshift.io/nodePool: 'x: y'}}", "/"},
		{"a name that two clusters claim", "MachineDeployment", "{name: twice}", "/"},
		{"a set follows its deployment", "MachineSet",
			"{name: web-1, ownerReferences: [{kind: MachineDeployment, name: web}]}", "a-b/db"},
		{"even one that is gone", "MachineSet", "{name: x, labels: {cluster.x-k8s.io/deployment-name: db-spot}}",
			"a-b/db-spot"},
		{"an in-place pool's set", "MachineSet", "{name: web}", "a-b/web"},
		{"a prefix is no evidence", "MachineSet", "{name: web-x7k2p}", "/"},
	}
	h, rival := guardtest.Hosted{Namespace: "a-b", Name: "c"}, guardtest.Hosted{Namespace: "a", Name: "b-c"}
	objects := []*guardtest.Object{
		guardtest.Namespace("a-b-c", ""),
		h.NodePool("web"), h.NodePool("db"), h.NodePool("db-spot"), h.NodePool("twice"), rival.NodePool("twice"),
	}
	for _, c := range cases {
		objects = append(objects, with(h.Member(c.kind, "x", ""), "{metadata: %s}", c.metadata))
	}
	all, _ := guardtest.Case{Objects: objects}.Gather(t, "a-b-c").PoolObjects()
	got := map[string]string{}
	for _, o := range all {
		got[o.String()] = o.NodePool.String()
	}
	for i, c := range cases {
		if pool := got[c.kind+" "+objects[len(objects)-len(cases)+i].GetName()]; pool != c.want {
			t.Errorf("%s: got %s, want %s", c.rule, pool, c.want)
		}
	}
}

func TestScope(t *testing.T) {
	type objects = []*guardtest.Object
	bare := demo.Member("MachineSet", "web-1", "")
	for _, c := range []struct {
		guardtest.Case
		want state.Scope
	}{
		{guardtest.Case{Rule: "plain Cluster API goes by itself", Objects: objects{bare}}, state.Scope{Name: "c-demo"}},
		{guardtest.Case{Rule: "a control plane follows its cluster", Objects: objects{demo.ControlPlane()}},
			state.Scope{Name: "c"}},
		{guardtest.Case{Rule: "so does a pool", Objects: objects{demo.NodePool("web")}}, state.Scope{Name: "c"}},
		{guardtest.Case{Rule: "and an object that names one", Objects: objects{demo.Member("MachineSet", "x", "web")}},
			state.Scope{Name: "c"}},
		{guardtest.Case{Rule: "a namespace with HostedClusters is a person's", Objects: objects{
			demo.NodePool("web"), guardtest.Hosted{Namespace: "c-demo", Name: "x"}.HostedCluster(),
		}}, state.Scope{Name: "c-demo"}},
		{guardtest.Case{Rule: "pools that cannot be read may say otherwise", Unreadable: []string{"NodePool"}},
			state.Scope{Name: "c-demo", Unsure: true}},
		{guardtest.Case{Rule: "our pause shows that a pool is to come", Objects: objects{with(bare, guardtest.OurPause)}},
			state.Scope{Name: "c-demo", Unsure: true}},
		{guardtest.Case{Rule: "the cluster's namespace may be restored later", Objects: objects{
			with(bare, "{metadata: {annotations: {hypershift.openshift.io/nodePool: later/web}}}"),
		}}, state.Scope{Name: "later", Unsure: true}},
	} {
		if got := c.Gather(t, "c-demo").Scope; got.Name != c.want.Name || got.Unsure != c.want.Unsure {
			t.Errorf("%s: got %+v, want %+v", c.Rule, got, c.want)
		}
	}
}
