package planreport

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

type version = gardenv1beta1.ExpirableVersion

func january(day int) time.Time { return time.Date(2030, time.January, day, 0, 0, 0, 0, time.UTC) }

// listed has no date for the day 0.
func listed(name string, class stage, expires int) *version {
	v := &version{Version: name, Classification: &class}
	if expires != 0 {
		v.ExpirationDate = &metav1.Time{Time: january(expires)}
	}
	return v
}

func ref(name string) v1alpha1.VersionReference {
	return v1alpha1.VersionReference{ImageName: "linux", Version: name}
}

func specWith(versions ...*version) gardenv1beta1.CloudProfileSpec {
	image := gardenv1beta1.MachineImage{Name: "linux"}
	for _, v := range versions {
		image.Versions = append(image.Versions, gardenv1beta1.MachineImageVersion{ExpirableVersion: *v})
	}
	return gardenv1beta1.CloudProfileSpec{MachineImages: []gardenv1beta1.MachineImage{image}}
}

// example is made on the 1st for the 10th.
func example() Profile {
	old, retired := listed("1.8.0", "deprecated", 3), listed("1.9.0", "deprecated", 20)
	current, preview := listed("1.10.0", "supported", 0), listed("1.11.0", "preview", 0)
	wasCurrent, wasPreview := listed("1.9.0", "supported", 0), listed("1.10.0", "preview", 0)
	overdue := listed("1.7.0", "deprecated", 2)
	return Profile{
		Name: "metal", Now: january(1), At: january(10), Live: new(specWith(overdue, old, wasCurrent, wasPreview)),
		Usage: &render.Usage{Shoots: 3, ShootsOn: map[v1alpha1.VersionReference][]string{
			ref("1.9.0"): {"garden/b", "garden/a"}, ref("1.7.0"): {"garden/c"},
		}},
		Planned: &render.Output{
			Spec: specWith(overdue, retired, current, preview),
			Changes: []render.Change{
				{VersionReference: ref("1.9.0"), Before: wasCurrent, After: retired, Reason: "replaced"},
				{VersionReference: ref("1.10.0"), Before: wasPreview, After: current, Reason: "promoted"},
				{VersionReference: ref("1.11.0"), After: preview, Reason: "offered"},
				{VersionReference: ref("1.8.0"), Before: old, Reason: "unused"},
			},
			Transitions: []render.Transition{
				{VersionReference: ref("1.8.0"), At: january(3), Reason: "unused"},
				{VersionReference: ref("1.9.0"), At: january(5), After: retired, Reason: "replaced"},
				{VersionReference: ref("1.10.0"), At: january(5), After: current, Reason: "promoted"},
				{VersionReference: ref("1.11.0"), At: january(17), After: listed("1.11.0", "supported", 0), Reason: "due"},
			},
		},
	}
}

func written(t *testing.T, r Report) (markdown, page string) {
	t.Helper()
	var m, h strings.Builder
	if err := r.WriteMarkdown(&m); err != nil {
		t.Fatal(err)
	}
	if err := r.WriteHTML(&h); err != nil {
		t.Fatal(err)
	}
	return m.String(), h.String()
}

func TestMarkdownHasARowForEachChange(t *testing.T) {
	t.Parallel()
	p := example()
	p.OtherChanges, p.Warnings = []string{"spec.regions"}, []string{"take care"}
	const want = `## CloudProfile metal

4 versions would change by 2030-01-10 00:00 UTC. The profile has 3 Shoots. ` +
		`Gardener would force 1 Shoot off expired versions.

| Version | Old | New | Expires | Shoots | Reason |
|---|---|---|---|---|---|
| linux 1.9.0 | supported | deprecated | 2030-01-20 | 2 | replaced |
| linux 1.10.0 | preview | supported | no date | 0 | promoted |
| linux 1.11.0 | not listed | preview | no date | 0 | offered |
| linux 1.8.0 | deprecated | removed | was 2030-01-03 | 0 | unused |

Other fields that would change:

- spec.regions

Warnings:

- take care
`
	got, _ := written(t, Report{Profiles: []Profile{p}})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	p.Usage = nil
	got, _ = written(t, Report{Profiles: []Profile{p}})
	if strings.Count(got, "| unknown |") != 4 {
		t.Errorf("with no list of Shoots:\n%s", got)
	}
}

func TestObjectsWithoutAProfileHaveANeutralHeadingAndFewNotes(t *testing.T) {
	r := Report{Objects: []Object{{Name: "Zone/e.test", Notes: slices.Repeat([]string{"note"}, 25)}}}
	markdown, page := written(t, r)
	if !strings.HasPrefix(markdown, "## Objects\n") || !strings.Contains(markdown, "note; and 15 more |") {
		t.Errorf("got:\n%s", markdown)
	}
	if !strings.Contains(page, "<h1>Objects</h1>") || strings.Count(page, "<div>note</div>") != 25 {
		t.Errorf("got:\n%s", page)
	}
	r.Profiles = []Profile{example()}
	markdown, _ = written(t, r)
	if !strings.Contains(markdown, "## Objects other than CloudProfiles\n") {
		t.Errorf("beside a profile, got:\n%s", markdown)
	}
}

func TestAHistoryJoinsWritesAndDates(t *testing.T) {
	t.Parallel()
	p := example()
	staged := &version{Version: "2.0.0", Lifecycle: []gardenv1beta1.LifecycleStage{
		{Classification: "supported", StartTime: &metav1.Time{Time: january(4)}},
		{Classification: "expired", StartTime: &metav1.Time{Time: january(30)}},
	}}
	for _, spec := range []*gardenv1beta1.CloudProfileSpec{p.Live, &p.Planned.Spec} {
		spec.MachineImages[0].Versions = append(spec.MachineImages[0].Versions, specWith(staged).MachineImages[0].Versions...)
	}
	got := map[string]string{}
	for ref, h := range p.histories() {
		got[ref.Version] = string(h[0].stage)
		for _, next := range h[1:] {
			got[ref.Version] += fmt.Sprintf(", %d %s (%s)", next.start.Day(), next.stage, next.reason)
		}
	}
	want := map[string]string{
		"1.7.0":  "deprecated, 2 expired (its date has come)",
		"1.8.0":  "deprecated, 3 not listed (unused)",
		"1.9.0":  "supported, 5 deprecated (replaced), 20 expired (its date has come)",
		"1.10.0": "preview, 5 supported (promoted)",
		"1.11.0": "not listed, 10 preview (offered), 17 supported (due)",
		"2.0.0":  "unavailable, 4 supported (its lifecycle says so), 30 expired (its lifecycle says so)",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func elements(t *testing.T, page string) (all []*html.Node) {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(slices.Collect(root.Descendants()), func(n *html.Node) bool {
		return n.Type != html.ElementNode
	})
}

func textOf(n *html.Node) string {
	var words []string
	for child := range n.Descendants() {
		if child.Type == html.TextNode {
			words = append(words, strings.Fields(child.Data)...)
		}
	}
	return strings.Join(words, " ")
}

func TestThePageHasARowForEachVersion(t *testing.T) {
	t.Parallel()
	_, page := written(t, Report{Profiles: []Profile{example()}})
	var rows []string
	for _, n := range elements(t, page) {
		if n.Data == "summary" {
			rows = append(rows, textOf(n))
		}
	}
	want := []string{ // the version, its stage on the 10th, its bars, its Shoots and what is next
		"1.11.0 preview preview supported 0 2030-01-17 supported",
		"1.10.0 supported preview supported 0",
		"1.9.0 deprecated supported deprecated expired 2 2030-01-20 expired",
		"1.8.0 removed deprecated 0",
		"1.7.0 expired deprecated expired 1",
	}
	if diff := cmp.Diff(want, rows); diff != "" {
		t.Error(diff)
	}
	// From the 1st to the 31st, with an eighth of that on each side.
	for _, want := range []string{
		"--today: 10.00%; --at: 34.00%", `deprecated" style="left: 20.67%; width: 40.00%"`, "garden/a, garden/b",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestAnAxisHasAFewTicksAtAnyLength(t *testing.T) {
	t.Parallel()
	for _, days := range []int{-20_000, -3, 0, 30, 100, 400, 730, 4000, 2_000_000} {
		if n := len(newScale(january(1), january(1+days), nil).axis().Ticks); n < 2 || n > mostTicks {
			t.Errorf("%d days have %d ticks", days, n)
		}
	}
}

func TestForeignTextStaysText(t *testing.T) {
	t.Parallel()
	const text = "# <img src=x> | [a](https://b) `c` *d* @e\n\x1b"
	v, named := listed(text, text, 0), v1alpha1.VersionReference{ImageName: text, Version: text}
	spec := specWith(v)
	spec.MachineImages[0].Name = text
	markdown, page := written(t, Report{
		Objects: []Object{{Name: text, Action: "create", Notes: []string{text}}},
		Profiles: []Profile{{
			Name: text, Now: january(1), At: january(1), Warnings: []string{text, "1. a"}, OtherChanges: []string{text},
			Usage: &render.Usage{ShootsOn: map[v1alpha1.VersionReference][]string{named: {text}}},
			Planned: &render.Output{
				Spec: spec, Changes: []render.Change{{VersionReference: named, After: v, Reason: text}},
				Lines: []v1alpha1.LineStatus{
					{ImageName: text, Previews: []v1alpha1.WaitingPreview{{Version: text, Message: text}}},
				},
			},
		}},
	})
	const escaped = `\#&#8203; &lt;img src=x&gt; \| \[a\](https\://b) ` + "\\`c\\`" + ` \*d\* @&#8203;e\\n\\x1b`
	if strings.Count(markdown, escaped) != 9 || strings.Count(markdown, "img") != 9 ||
		!strings.Contains(markdown, `- 1\. a`) {
		t.Errorf("got:\n%s", markdown)
	}
	for _, n := range elements(t, page) {
		loads := slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "src" || a.Key == "href" })
		if loads || n.Data == "script" || n.Data == "style" && strings.Contains(textOf(n), "url(") {
			t.Errorf("the page has <%s %v>", n.Data, n.Attr)
		}
	}
	if !strings.Contains(page, "&lt;img src=x&gt;") {
		t.Error("the page lacks the text")
	}
}
