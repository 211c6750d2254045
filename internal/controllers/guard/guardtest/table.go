package guardtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/state"
	"github.com/settle/settle/settletest"
)

// Demo is the cluster of the tables of decisions, and Now their time.
var (
	Demo = Hosted{Namespace: "c", Name: "demo"}
	Now  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Patches that the tests share.
const (
	Deleting   = "{metadata: {deletionTimestamp: '2029-12-31T23:00:00Z'}}"
	Pause      = `{spec: {pausedUntil: "true"}}`
	OurPause   = `{metadata: {annotations: {cluster.x-k8s.io/paused: settle.dev/v1}}}`
	TheirPause = `{metadata: {annotations: {cluster.x-k8s.io/paused: "true"}}}`
)

var scheme = settletest.NewScheme(hypershift.AddToScheme)

// A Case is a row in a table of decisions.
type Case struct {
	Rule string
	// Objects get the UID "<kind>/<name>" unless they have one. [Demo]'s two Namespaces are added if they are absent.
	Objects []*Object
	// Unreadable and NotInstalled are kinds.
	Unreadable, NotInstalled []string
	// Want is the plan, as [Lines] gives it.
	Want []string
}

// Namespace returns one with these labels and annotations, in YAML.
func Namespace(name, metadata string) *Object {
	return With(Parse("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name), "{metadata: {%s}}", metadata)
}

// Many returns n copies of a Machine, with names that begin with prefix.
func Many(n int, prefix string, like *Object) (machines []*Object) {
	for i := range n {
		machines = append(machines, like.DeepCopy())
		machines[i].SetName(fmt.Sprint(prefix, i))
	}
	return machines
}

// List serves the case's objects.
func (c Case) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	gvk, err := apiutil.GVKForObject(list, scheme)
	if err != nil {
		return err
	}
	kind := strings.TrimSuffix(gvk.Kind, "List")
	switch {
	case slices.Contains(c.Unreadable, kind):
		return errors.New("unreadable")
	case slices.Contains(c.NotInstalled, kind):
		return &meta.NoKindMatchError{}
	}
	items := map[client.ObjectKey]*Object{}
	namespaces := []*Object{Namespace(Demo.Namespace, ""), Namespace(Demo.ControlPlaneNamespace(), "")}
	for _, obj := range append(namespaces, c.Objects...) {
		if obj.GetKind() == kind {
			obj = obj.DeepCopy()
			obj.SetResourceVersion("1")
			if obj.GetUID() == "" {
				obj.SetUID(types.UID(kind + "/" + obj.GetName()))
			}
			items[client.ObjectKeyFromObject(obj)] = obj
		}
	}
	page := struct {
		APIVersion string    `json:"apiVersion"`
		Kind       string    `json:"kind"`
		Items      []*Object `json:"items"`
	}{gvk.GroupVersion().String(), gvk.Kind, []*Object{}}
	for _, key := range state.SortedKeys(items) {
		page.Items = append(page.Items, items[key])
	}
	data, err := json.Marshal(page)
	return errors.Join(err, json.Unmarshal(data, list))
}

// Gather returns the state of one namespace.
func (c Case) Gather(t *testing.T, namespace string) *state.Namespace {
	t.Helper()
	all, err := state.GatherAll(t.Context(), c, scheme, true)
	if err != nil {
		t.Fatal(err)
	}
	return all[slices.IndexFunc(all, func(s *state.Namespace) bool { return s.Name == namespace })]
}

// Expect compares a plan with the case's.
func (c Case) Expect(t *testing.T, plan action.Plan) {
	t.Helper()
	if diff := cmp.Diff(c.Want, Lines(plan)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", c.Rule, diff)
	}
}

// Lines gives a plan's actions, findings and errors, with a line for each. "checked" marks an action with a live read.
func Lines(plan action.Plan) (lines []string) {
	for _, a := range plan.Actions {
		var what string
		switch change := a.Change.(type) {
		case action.Annotate:
			what = change.Key + "=" + strings.ReplaceAll(change.Value, "\n", " | ")
		case action.Delete:
			what = "delete"
		default:
			what = a.Notes[0].Message
		}
		if len(a.Checks) > 0 {
			what += " (checked)"
		}
		lines = append(lines, action.Reference(a.Object).Kind+" "+a.Object.GetName()+": "+what)
	}
	for _, f := range plan.Findings {
		lines = append(lines, f.Reason+" "+f.About.Kind+" "+f.About.Name)
	}
	for _, err := range plan.Errs {
		lines = append(lines, "error: "+err.Error())
	}
	return slices.Compact(lines)
}
