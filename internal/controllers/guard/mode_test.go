package guard

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/state"
)

func TestAssign(t *testing.T) {
	const (
		trial  = `{metadata: {name: trial, creationTimestamp: "2020-01-01T00:00:00Z"}, spec: {pause: {}}},`
		older  = `{metadata: {name: older, creationTimestamp: "2021-01-01T00:00:00Z"}, spec: {mode: Enforce, pause: {}}},`
		newer  = `{metadata: {name: a-newer, creationTimestamp: "2022-01-01T00:00:00Z"}, spec: {mode: Enforce, pause: {}}},`
		ending = `{metadata: {name: ending, deletionTimestamp: "2023-01-01T00:00:00Z"}, spec: {mode: Enforce, pause: {}}},`
		dev    = `{metadata: {name: dev}, spec: {mode: Enforce, pause: {}, namespaceSelector: {matchLabels: {env: dev}}}},`
		broken = `{metadata: {name: broken}, spec: {mode: Enforce, pause: {}, namespaceSelector: {matchLabels: {"?": x}}}},`
		theirs = `{metadata: {name: theirs}, spec: {mode: Enforce, pause: {}}},`
	)
	for _, c := range []struct {
		rule, guards string
		section      section
		unsure       bool
		mode         mode
		guard        string
		overlaps     int
	}{
		{"the oldest that enforces", trial + newer + older + ending + dev, pauseSection, false, enforcing, "older", 2},
		{"one that reports", trial + dev, pauseSection, false, reporting, "trial", 0},
		{"a deleted guard undoes", ending, pauseSection, true, off, "", 0},
		{"so does one for other namespaces", dev, pauseSection, false, off, "", 0},
		{"or with other sections", older, identitySection, false, off, "", 0},
		{"unless the labels are not known", trial + dev, pauseSection, true, unknown, "", 0},
		{"an invalid selector disarms nothing", trial + broken, pauseSection, false, unknown, "", 0},
		{"and stops no other guard", older + broken, pauseSection, false, enforcing, "older", 0},
		{"another process's", theirs, pauseSection, false, elsewhere, "theirs", 0},
		{"guards that are still to be restored lift no pause", "", pauseSection, false, unknown, "", 0},
		{"but leave no refusal", "", limitSection, false, off, "", 0},
	} {
		var guards []guardv1.ClusterGuard
		if err := yaml.UnmarshalStrict([]byte("["+c.guards+"]"), &guards); err != nil {
			t.Fatal(err)
		}
		scope := state.Scope{Labels: labels.Set{"env": "prod"}, Unsure: c.unsure}
		a := assign(c.section, scope, guards, func(g *guardv1.ClusterGuard) bool { return g.Name != "theirs" })
		if a.mode != c.mode || nameOf(a.guard) != c.guard || len(a.overlaps) != c.overlaps {
			t.Errorf("%s: got the mode %d of %q, with %v", c.rule, a.mode, nameOf(a.guard), a.overlaps)
		}
	}
}

func TestMergingActionsAgainChangesNothing(t *testing.T) {
	var done []guardv1.Action
	for i := range int64(3 * maxActions) {
		done = append(done, guardv1.Action{
			Time: metav1.NewTime(time.Unix(i/7, 0)), Note: guardv1.Note{Name: string(rune('z' - i))},
		})
	}
	stored := latestActions(slices.Clone(done))
	if again := latestActions(slices.Concat(stored, done)); len(stored) != maxActions || !slices.Equal(again, stored) {
		t.Errorf("stored %v, and then %v", stored, again)
	}
}
