package diagnose

import (
	"fmt"
	"slices"
	"testing"
)

func TestJudgeAdmission(t *testing.T) {
	for name, tc := range map[string]struct {
		control, admitted Rewrites
		want              Severity
	}{
		"it sets only its own fields":    {},
		"it applies on each pass":        {Rewrites{Written: 1}, Rewrites{Written: 1}, ""},
		"it repairs once":                {Rewrites{}, Rewrites{Written: 1, Changed: 1}, ""},
		"it updates in vain when woken":  {Rewrites{}, Rewrites{Written: 3}, Warning},
		"it retries with back-off":       {Rewrites{}, Rewrites{Written: 3, AtRest: 2}, Warning},
		"it loops":                       {Rewrites{Written: 1}, Rewrites{Written: 1, AtRest: 20}, Error},
		"it looped before":               {Rewrites{1, 1, 15}, Rewrites{1, 1, 25}, ""},
		"it replaces at each wake-up":    {Rewrites{Written: 1}, Rewrites{Written: 3, Changed: 3}, Error},
		"it replaced at each one before": {Rewrites{1, 1, 0}, Rewrites{3, 3, 0}, ""},
	} {
		if got, _ := JudgeAdmission(tc.control, tc.admitted); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestJudgeRemovals(t *testing.T) {
	removals := []Removal{
		{Path: ".metadata.finalizers", AddedBy: "any", Harmful: true, Times: 3},
		{Path: ".metadata.ownerReferences", Times: 1},
		{Path: ".imagePullSecrets", AddedBy: "OpenShift", Harmful: true, Times: 3},
		{Path: ".secrets", AddedBy: "OpenShift", Harmful: true, Times: 3},
		{Path: ".spec.selector", AddedBy: "Argo", Times: 3},
	}
	want := []string{"error [.metadata.finalizers]", "error [.imagePullSecrets .secrets]", "warning [.spec.selector]"}
	labels := Finding{Severity: Error, Paths: []string{".metadata.labels.x"}, foreign: true}
	for left, known := range [][]Finding{nil, {labels}} {
		var got []string
		for _, f := range JudgeRemovals(removals, known) {
			got = append(got, fmt.Sprint(f.Severity, " ", f.Paths))
		}
		if !slices.Equal(got, want[left:]) {
			t.Errorf("knowing %v: got %q, want %q", known, got, want[left:])
		}
	}
}

func TestRemovalsAtOnePathAreOneFaultOnWhateverKind(t *testing.T) {
	var found []Finding
	for _, kind := range []string{"ConfigMap", "Service", "StatefulSet"} {
		removal := Removal{Object: Ref{Kind: kind}, Path: ".metadata.ownerReferences", Times: Confirmations}
		found = append(found, JudgeRemovals([]Removal{removal}, nil)...)
	}
	if got := Merge(found, false); len(got) != 1 || len(got[0].Others) != 2 {
		t.Errorf("got %v", got)
	}
}

func TestSameJob(t *testing.T) {
	job := func(uid, name, owner, command string) map[string]any {
		return parse(t, `{"metadata":{"uid":%q,"name":%q,"ownerReferences":[{"name":%q}]},
			"spec":{"template":{"spec":{"containers":[{"args":[%q]}]}}}}`, uid, name, owner, command)
	}
	earlier := job("1", "web-a", "web", "migrate")
	for name, tc := range map[string]struct {
		job  map[string]any
		want bool
	}{
		"itself":           {earlier, false},
		"its name again":   {job("2", "web-a", "web", "migrate now"), true},
		"a generated name": {job("2", "web-b", "web", "migrate"), true},
		"the next step":    {job("2", "web-b", "web", "seed"), false},
		"another owner's":  {job("2", "shop-a", "shop", "migrate"), false},
	} {
		if SameJob(earlier, tc.job) != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}

func TestReadsSecret(t *testing.T) {
	for spec, want := range map[string]bool{
		`"containers":[{"env":[{"valueFrom":{"secretKeyRef":{"name":"db","key":"password"}}}]}]`: true,
		`"containers":[{"env":[{"valueFrom":{"secretKeyRef":{"name":"db","key":"user"}}}]}]`:     false,
		`"initContainers":[{"envFrom":[{"secretRef":{"name":"db"}}]}]`:                           true,
		`"containers":[{"envFrom":[{"configMapRef":{"name":"db"}}]}]`:                            false,
		`"volumes":[{"secret":{"secretName":"db"}}]`:                                             true,
		`"volumes":[{"secret":{"secretName":"db","items":[{"key":"user"}]}}]`:                    false,
		`"volumes":[{"projected":{"sources":[{"secret":{"name":"db"}}]}}]`:                       true,
		`"imagePullSecrets":[{"name":"db"}]`:                                                     false,
	} {
		if ReadsSecret(parse(t, "{%s}", spec), "db", "password") != want {
			t.Errorf("%s: want %t", spec, want)
		}
	}
}
