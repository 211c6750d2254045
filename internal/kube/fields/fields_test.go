package fields_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/fields"
)

func parse(t *testing.T, text string) (obj map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func entry(manager, operation, fieldsV1 string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationType(operation),
		APIVersion: "v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fieldsV1),
	}
}

func setOf(t *testing.T, fieldsV1 string) *fieldpath.Set {
	t.Helper()
	set, err := fields.SetOf(entry("", "", fieldsV1))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func expect(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPaths(t *testing.T) {
	for _, c := range []struct{ rule, before, after, want string }{
		{"equal objects have none", `{a: [1, {b: 2}]}`, `{a: [1, {b: 2}]}`, ``},
		{"they are sorted", `{c: 1, a: 1}`, `{b: 1, c: 2}`, `.a .b .c`},
		{"bookkeeping is left out", `{metadata: {resourceVersion: "1", generation: 1}}`,
			`{metadata: {generation: 2, managedFields: []}}`, ``},
		{"a first key is named", `{}`, `{labels: {a.b/c: x}}`, `.labels["a.b/c"]`},
		{"an empty map is not an absent one", `{}`, `{a: {}}`, `.a`},
		{"a zero is not an absent value", `{}`, `{a: 0}`, `.a`},
		{"a change of type is one change", `{a: {b: 1}}`, `{a: text}`, `.a`},
		{"items go by name", `{l: [{name: p, v: 1}]}`, `{l: [{name: p, v: 2}]}`, `.l[name=p].v`},
		{"or by type", `{l: [{type: Ready, v: 1}]}`, `{l: [{type: Ready, v: 2}]}`, `.l[type=Ready].v`},
		{"or by position if names repeat", `{l: [{name: p}, {name: p, v: 1}]}`, `{l: [{name: p}, {name: p, v: 2}]}`,
			`.l[1].v`},
		{"a new order is one change", `{l: [{name: p}, {name: q}]}`, `{l: [{name: q}, {name: p}]}`, `.l`},
		{"so is a new length", `{l: [{name: p}]}`, `{l: [{name: p}, {name: q}]}`, `.l`},
		{"scalars are never shown", `{l: [secret]}`, `{l: [other]}`, `.l`},
	} {
		t.Run(c.rule, func(t *testing.T) {
			expect(t, c.want, strings.Join(fields.Paths(parse(t, c.before), parse(t, c.after)), " "))
		})
	}
}

func TestDiffCarriesBothSides(t *testing.T) {
	expect(t, []fields.Change{{Path: ".a", Before: "p", After: "q"}, {Path: ".b", After: true}},
		fields.Diff(parse(t, `{a: p}`), parse(t, `{a: q, b: true}`)))
}

func TestReadingAnObjectThroughASet(t *testing.T) {
	for _, c := range []struct{ rule, obj, set, project, without, absent string }{
		{
			"a leaf takes the whole value", `{a: {b: 1, c: 2}, d: 3}`, `{"f:a":{},"f:e":{}}`,
			`{a: {b: 1, c: 2}}`, `{d: 3}`, `{"f:e":{}}`,
		},
		{
			"a parent takes only its children", `{a: {b: 1, c: 2}}`, `{"f:a":{"f:b":{},"f:e":{"f:f":{}}}}`,
			`{a: {b: 1}}`, `{a: {c: 2}}`, `{"f:a":{"f:e":{"f:f":{}}}}`,
		},
		{
			"keyed items keep the live order", `{l: [{k: r, v: 1, w: 1}, {k: q}, {k: p, v: 2}]}`,
			`{"f:l":{"k:{\"k\":\"p\"}":{".":{},"f:v":{}},"k:{\"k\":\"r\"}":{"f:v":{}},"k:{\"k\":\"s\"}":{}}}`,
			`{l: [{v: 1}, {v: 2}]}`, `{l: [{k: r, w: 1}, {k: q}]}`, `{"f:l":{"k:{\"k\":\"s\"}":{}}}`,
		},
		{
			"all parts of a key count, and one may be optional", `{l: [{port: 53, via: UDP}, {port: 53, via: TCP}, {port: 80}]}`,
			`{"f:l":{"k:{\"port\":53,\"via\":\"TCP\"}":{},"k:{\"port\":80}":{}}}`,
			`{l: [{port: 53, via: TCP}, {port: 80}]}`, `{l: [{port: 53, via: UDP}]}`, `{}`,
		},
		{
			"the items of a set go by value", `{l: [r, q, p]}`, `{"f:l":{"v:\"p\"":{},"v:\"r\"":{},"v:\"s\"":{}}}`,
			`{l: [r, p]}`, `{l: [q]}`, `{"f:l":{"v:\"s\"":{}}}`,
		},
		{
			"a scalar where a map was is kept whole", `{a: text}`, `{"f:a":{"f:b":{}}}`,
			`{a: text}`, `{a: text}`, `{"f:a":{"f:b":{}}}`,
		},
	} {
		t.Run(c.rule, func(t *testing.T) {
			obj, set := parse(t, c.obj), setOf(t, c.set)
			expect(t, parse(t, c.project), fields.Project(obj, set))
			expect(t, parse(t, c.without), fields.Without(obj, set))
			expect(t, setOf(t, c.absent).String(), fields.Absent(obj, set).String())
			expect(t, parse(t, c.obj), obj)
		})
	}
}

func TestProjectingALongListTakesLinearWork(t *testing.T) {
	allocations := func(n int) float64 {
		list, set := make([]any, n), &fieldpath.Set{}
		for i := range list {
			version := fmt.Sprintf("%05d", i)
			list[i] = map[string]any{"version": version}
			set.Insert(fieldpath.MakePathOrDie(fieldpath.KeyByFields("version", version), "version"))
		}
		return testing.AllocsPerRun(1, func() { expect(t, n, len(fields.Project(list, set).([]any))) })
	}
	if short, long := allocations(200), allocations(2000); long > 20*short {
		t.Fatalf("ten times the items took %.0f allocations in place of %.0f", long, short)
	}
}

func TestBelowExcludesTheRootAndItsSiblings(t *testing.T) {
	set := setOf(t, `{"f:spec":{".":{},"f:a":{}},"f:status":{"f:a":{}}}`)
	expect(t, ".spec.a", fields.Below(set, "spec").String())
	expect(t, true, fields.Below(set, "spec", "a").Empty())
}

func TestClaim(t *testing.T) {
	type entries = []metav1.ManagedFieldsEntry
	a := setOf(t, `{"f:a":{}}`)
	for _, c := range []struct {
		rule          string
		entries, want entries
	}{
		{"nothing to move gives nil", entries{entry("us", "Apply", `{"f:a":{}}`), entry("them", "Update", `{"f:b":{}}`)},
			nil},
		{
			"a field joins ours",
			entries{entry("us", "Apply", `{"f:c":{}}`), entry("them", "Update", `{"f:a":{},"f:b":{}}`)},
			entries{entry("them", "Update", `{"f:b":{}}`), entry("us", "Apply", `{"f:a":{},"f:c":{}}`)},
		},
		{
			"every holder loses it, and an empty entry goes",
			entries{entry("us", "Update", `{"f:a":{}}`), entry("them", "Apply", `{"f:a":{}}`)},
			entries{entry("us", "Apply", `{"f:a":{}}`)},
		},
	} {
		t.Run(c.rule, func(t *testing.T) {
			got, err := fields.Claim(c.entries, "us", "v1",
				func(_ metav1.ManagedFieldsEntry, holds *fieldpath.Set) *fieldpath.Set {
					return holds.Intersection(a)
				})
			expect(t, nil, err)
			expect(t, fmt.Sprint(c.want), fmt.Sprint(got))
		})
	}
}

func TestBrokenManagedFieldsNameTheirManager(t *testing.T) {
	_, err := fields.Foreign([]metav1.ManagedFieldsEntry{entry("them", "Update", `{"f:a":`)}, "us")
	if !strings.Contains(fmt.Sprint(err), `"them"`) {
		t.Fatalf("got %v", err)
	}
}

func TestRivals(t *testing.T) {
	at := func(second int64, manager, holds string) metav1.ManagedFieldsEntry {
		e := entry(manager, "Update", holds)
		e.Time = new(metav1.Unix(second, 0))
		return e
	}
	us, early := at(9, "us", `{"f:spec":{"f:c":{}}}`), at(1, "early", `{"f:spec":{"f:a":{}}}`)
	late := at(2, "late", `{"f:spec":{"f:b":{}},"f:type":{"f:c":{}}}`)
	finalizer := at(3, "gardener", `{"f:metadata":{"f:finalizers":{}}}`)
	rivals := func(drifted map[string]any, entries ...metav1.ManagedFieldsEntry) []string {
		names, err := fields.Rivals(entries, map[string]any{"spec": drifted}, map[string]any{
			"spec": map[string]any{"a": 1, "b": 1, "c": 1},
		}, "us")
		if err != nil {
			t.Fatal(err)
		}
		return names
	}
	expect(t, []string{"early"}, rivals(map[string]any{"a": 2, "b": 1, "c": 1}, us, early, late, finalizer))
	withoutOurs := map[string]any{"a": 1, "b": 1}
	expect(t, []string{"late"}, rivals(withoutOurs, us, late, early, finalizer))
	expect(t, []string(nil), rivals(withoutOurs, us, finalizer))
}
