package report

import (
	"cmp"
	_ "embed" // for the page's template
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/term"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"plain": term.Safe,
		"facts": facts,
		"count": Count,
		"lines": func(s string) []string { return strings.Split(s, "\n") },
	}).Parse(pageSource))
})

// page is what the template draws. Positions are percentages of the timeline's width.
type page struct {
	*Report
	AllTables []Table
	AllNotes  []string
	Phases    []pagePhase
	Lanes     []pageLane
	Length    string
	Dropped   int
}

type pagePhase struct {
	Name        string
	Left, Width string
	// Names take turns on two lines, so each has Room until the next phase but one.
	Line int
	Room string
}

type pageLane struct {
	ID       string
	Object   diagnose.Ref
	Severity diagnose.Severity
	Writes   int
	Ticks    []pageTick
	Diffs    []pageDiff
}

type pageTick struct{ Left, Class string }

type pageDiff struct {
	diagnose.Effect
	At string
	// Skipped is how many changes before this one are not shown.
	Skipped int
}

// LaneOf returns the ID of an object's lane, or "".
func (p page) LaneOf(ref diagnose.Ref) string {
	if i := slices.IndexFunc(p.Lanes, func(l pageLane) bool { return l.Object == ref }); i >= 0 {
		return p.Lanes[i].ID
	}
	return ""
}

func (r *Report) writeHTML(w io.Writer) error {
	p := page{Report: r, AllTables: r.tables(), AllNotes: r.notes()}
	if r.Timeline != nil {
		r.Timeline.draw(&p)
	}
	return pageTemplate().Execute(w, p)
}

func (t *Timeline) busiest() []diagnose.Ref {
	return slices.SortedFunc(maps.Keys(t.lanes), func(a, b diagnose.Ref) int {
		return cmp.Or(t.lanes[b].writes-t.lanes[a].writes, strings.Compare(a.String(), b.String()))
	})
}

func (t *Timeline) draw(p *page) {
	length := max(t.end.Sub(t.start), time.Millisecond)
	percent := func(d time.Duration) string { return fmt.Sprintf("%.2f%%", 99.6*float64(d)/float64(length)) }
	p.Length, p.Dropped = length.Round(100*time.Millisecond).String(), t.dropped
	for i, ph := range t.phases {
		until := func(next int) string {
			if next < len(t.phases) {
				return percent(t.phases[next].start.Sub(ph.start))
			}
			return percent(t.end.Sub(ph.start))
		}
		p.Phases = append(p.Phases, pagePhase{ph.name, percent(ph.start.Sub(t.start)), until(i + 1), 10 + 12*(i%2),
			until(i + 2)})
	}
	for i, ref := range t.busiest() {
		l := t.lanes[ref]
		drawn := pageLane{ID: fmt.Sprintf("object-%d", i), Object: ref, Writes: l.writes}
		j := slices.IndexFunc(p.Findings, func(f diagnose.Finding) bool {
			return f.Object == ref || slices.Contains(f.Others, ref)
		})
		if j >= 0 {
			drawn.Severity = p.Findings[j].Severity
		}
		for _, k := range l.ticks {
			class := string(k.outcome)
			if k.probe {
				class = "probe"
			}
			drawn.Ticks = append(drawn.Ticks, pageTick{percent(k.at.Sub(t.start)), class})
		}
		for _, e := range slices.Concat(l.head, l.tail) {
			drawn.Diffs = append(drawn.Diffs, pageDiff{Effect: e, At: fmt.Sprintf("%.2fs", e.Time.Sub(t.start).Seconds())})
		}
		if len(l.tail) > 0 {
			drawn.Diffs[len(l.head)].Skipped = l.changes - len(drawn.Diffs)
		}
		p.Lanes = append(p.Lanes, drawn)
	}
}
