package planreport

import (
	"cmp"
	_ "embed" // for the page's template
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/natural"
	"github.com/settle/settle/internal/term"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"plain": term.Safe, "day": day, "minute": minute, "count": Count}
	return template.Must(template.New("page").Funcs(funcs).Parse(pageSource))
})

// mostShootNames is how many Shoots a version's details name.
const mostShootNames = 100

type page struct {
	Profiles      []pageProfile
	ObjectHeading string
	ObjectSummary string
	Objects       []Object
}

type pageProfile struct {
	Profile
	Summary string
	Fields  []string
	Axis    pageAxis
	Lists   []pageList
	// NameLength is that of the longest version.
	NameLength int
	// Events are those of all versions, in the order of time.
	Events []pageEvent
}

// pageList is an image, or Kubernetes.
type pageList struct {
	Name string
	Rows []pageRow
}

type pageRow struct {
	Version string
	// Stage is that of the planned time.
	Stage stage
	// BeginsLine is set for the highest version of a release line.
	BeginsLine bool
	Bars       []pageBar
	// Next is the first new stage after the planned time, or else why a preview waits.
	Next       string
	ShootCount string
	Shoots     []string
	Events     []pageEvent
}

type pageEvent struct {
	At           time.Time
	Subject      string
	Stage        stage
	Text, Reason string
	ShootCount   string
}

// WriteHTML writes a complete page, which loads nothing and runs no script.
func (r Report) WriteHTML(w io.Writer) error {
	p := page{Objects: r.changedObjects()}
	if len(r.Objects) > 0 || len(r.Profiles) == 0 {
		p.ObjectHeading, p.ObjectSummary = r.objectHeading(), r.objectSummary()
	}
	for _, profile := range r.Profiles {
		p.Profiles = append(p.Profiles, profile.draw())
	}
	return pageTemplate().Execute(w, p)
}

func (p Profile) draw() pageProfile {
	histories := p.histories()
	scale := newScale(p.Now, p.At, histories)
	drawn := pageProfile{
		Profile: p, Summary: strings.Join(p.summary(), " "), Fields: atMost(mostOtherChanges, p.OtherChanges),
		Axis: scale.axis(),
	}
	lines, waits := p.lines()
	var lastLine v1alpha1.VersionReference
	for _, ref := range slices.SortedFunc(maps.Keys(histories), rowOrder) {
		if name := listName(ref.ImageName); len(drawn.Lists) == 0 || drawn.Lists[len(drawn.Lists)-1].Name != name {
			drawn.Lists = append(drawn.Lists, pageList{Name: name})
		}
		row, line := p.row(ref, histories[ref]), lineOf(ref, lines)
		row.Bars, row.Next = scale.bars(histories[ref]), cmp.Or(row.Next, waits[ref])
		row.BeginsLine, lastLine = line != lastLine, line
		drawn.NameLength = max(drawn.NameLength, len(ref.Version))
		list := &drawn.Lists[len(drawn.Lists)-1]
		list.Rows, drawn.Events = append(list.Rows, row), append(drawn.Events, row.Events...)
	}
	slices.SortStableFunc(drawn.Events, func(a, b pageEvent) int { return a.At.Compare(b.At) })
	return drawn
}

// rowOrder puts Kubernetes after the images, the highest version first, and a release before its suffixes.
func rowOrder(a, b v1alpha1.VersionReference) int {
	if a.ImageName == "" || b.ImageName == "" {
		a.ImageName, b.ImageName = b.ImageName, a.ImageName
	}
	releaseA, suffixA, _ := strings.Cut(a.Version, "-")
	releaseB, suffixB, _ := strings.Cut(b.Version, "-")
	return cmp.Or(
		cmp.Compare(a.ImageName, b.ImageName), natural.Compare(releaseB, releaseA), natural.Compare(suffixA, suffixB))
}

// lines returns the release lines, and why each preview waits.
func (p Profile) lines() (lines map[v1alpha1.VersionReference]bool, waits map[v1alpha1.VersionReference]string) {
	lines, waits = map[v1alpha1.VersionReference]bool{}, map[v1alpha1.VersionReference]string{}
	for _, line := range p.Planned.Lines {
		lines[v1alpha1.VersionReference{ImageName: line.ImageName, Version: line.Line}] = true
		for _, preview := range line.Previews {
			waits[v1alpha1.VersionReference{ImageName: line.ImageName, Version: preview.Version}] = "waits: " + preview.Message
		}
	}
	return lines, waits
}

// lineOf returns the line that is a prefix of the version, or zero.
func lineOf(ref v1alpha1.VersionReference, lines map[v1alpha1.VersionReference]bool) v1alpha1.VersionReference {
	for i, r := range ref.Version {
		line := v1alpha1.VersionReference{ImageName: ref.ImageName, Version: ref.Version[:i]}
		if r == '.' && lines[line] {
			return line
		}
	}
	return v1alpha1.VersionReference{}
}

func (p Profile) row(ref v1alpha1.VersionReference, h history) pageRow {
	row := pageRow{
		Version: ref.Version, Stage: h.at(p.At).stage, ShootCount: p.shootCount(ref),
		Shoots: atMost(mostShootNames, slices.Sorted(slices.Values(p.shootsOn(ref)))),
	}
	if row.Stage == notListed {
		row.Stage = removed
	}
	for i, next := range h[1:] {
		event := pageEvent{
			At: next.start, Subject: listName(ref.ImageName) + " " + ref.Version, Stage: next.stage, Reason: next.reason,
			ShootCount: row.ShootCount,
		}
		switch {
		case next.stage == notListed:
			event.Stage = removed
		case next.stage == expired:
		case !next.expiry.IsZero():
			event.Text = "expires " + day(next.expiry)
		case !h[i].expiry.IsZero():
			event.Text = "loses its date"
		}
		if event.At.After(p.At) && next.stage != h[i].stage {
			row.Next = cmp.Or(row.Next, day(event.At)+" "+string(event.Stage))
		}
		row.Events = append(row.Events, event)
	}
	return row
}
