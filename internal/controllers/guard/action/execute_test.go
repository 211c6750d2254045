package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// faultyCluster lists the writes, and fails those to one object.
type faultyCluster struct {
	failing string
	writes  []string
}

func (c *faultyCluster) Live() client.Reader { return nil }

func (c *faultyCluster) Save(_ context.Context, _, edited client.Object) error {
	return c.write(fmt.Sprint(edited.GetName(), " ", edited.GetAnnotations()), edited)
}

func (c *faultyCluster) Delete(_ context.Context, read client.Object) error {
	return c.write("delete "+read.GetName(), read)
}

func (c *faultyCluster) write(what string, obj client.Object) error {
	if obj.GetName() == c.failing {
		return errors.New("refused")
	}
	c.writes = append(c.writes, what)
	return nil
}

type fixedCheck bool

func (c fixedCheck) Holds(context.Context, client.Reader) (bool, error) { return bool(c), nil }

func TestExecute(t *testing.T) {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "ns"}}
	named := func(name string) client.Object { return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}} }
	set := func(obj client.Object, key string, checks ...Check) Action {
		return Action{Object: obj, Change: Annotate{Key: key, Value: "x"}, Checks: checks}
	}
	remove := func(name, sequence string) Action {
		return Action{Object: named(name), Change: Delete{}, Sequence: sequence}
	}
	for _, c := range []struct {
		rule, failing string
		actions       []Action
		writes        []string
		results       []Result
	}{
		{"the Namespace comes first, in one patch", "", []Action{set(named("a"), "k"), set(ns, "k"), set(ns, "l")},
			[]string{"ns map[k:x l:x]", "a map[k:x]"}, []Result{Done, Done, Done}},
		{"changes of one object build on each other, and a repeat is not sent", "",
			[]Action{set(named("a"), "k"), set(named("a"), "l"), set(named("a"), "k")},
			[]string{"a map[k:x]", "a map[k:x l:x]"}, []Result{Done, Done, Skipped}},
		{"a failure stops only its own sequence", "a", []Action{remove("a", "1"), remove("b", "1"), remove("c", "2")},
			[]string{"delete c"}, []Result{Failed, Skipped, Done}},
		{"no sequence runs without its record", "ns", []Action{set(ns, "k"), remove("a", "1"), remove("b", "")},
			[]string{"delete b"}, []Result{Failed, Skipped, Done}},
		{"a stale action is left out of the patch", "",
			[]Action{set(ns, "k", fixedCheck(true)), set(ns, "l", fixedCheck(false)), remove("a", "1")},
			[]string{"ns map[k:x]"}, []Result{Done, Stale, Skipped}},
	} {
		cluster := &faultyCluster{failing: c.failing}
		var results []Result
		for _, o := range Execute(t.Context(), cluster, c.actions) {
			results = append(results, o.Result)
		}
		if !slices.Equal(cluster.writes, c.writes) || !slices.Equal(results, c.results) || ns.Annotations != nil {
			t.Errorf("%s: wrote %q, with the results %v", c.rule, cluster.writes, results)
		}
	}
}
