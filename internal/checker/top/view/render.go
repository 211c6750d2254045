package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/checker/top/live"
)

// Three lines stand above the body, and two below.
func (m *model) bodyHeight() int { return max(m.height-5, 2) }

func (m *model) render() []line {
	var body []line
	keys := "↑↓ scroll  Esc back  p pause  q quit"
	switch m.page {
	case tablePage:
		body, keys = m.table(), "↑↓ select  Enter diffs  h heartbeats  n notes  p pause  q quit"
	case objectPage:
		body = m.scrolled(m.object())
	case notesPage:
		body = m.scrolled(m.notes())
	}
	body = append(body, make([]line, m.bodyHeight()-len(body))...)
	return slices.Concat([]line{m.title(), m.coverage(), nil}, body, []line{
		{styled(dim, "A watch cannot see writes that change nothing. "+m.snap.Folded())},
		{styled(dim, keys)},
	})
}

func (m *model) scrolled(lines []line) []line {
	m.scroll = max(0, min(m.scroll, len(lines)-m.bodyHeight()))
	return lines[m.scroll:min(len(lines), m.scroll+m.bodyHeight())]
}

func (m *model) title() line {
	r := report.Report{Verdict: report.VerdictOf(m.snap.Findings), Findings: m.snap.Findings}
	verdict := styled(green, r.Summary())
	if r.Verdict == report.Findings {
		verdict.style = red.Bold(true)
	}
	l := line{styled(bold, "settle top  "), verdict,
		styled(plain, "  "+m.snap.To.Sub(m.snap.From).Round(time.Second).String())}
	if m.paused {
		l = append(l, styled(yellow.Bold(true), "  PAUSED"))
	}
	return append(l, styled(dim, "  "+m.subject))
}

func (m *model) coverage() line {
	s := m.status
	l := line{
		styled(plain, fmt.Sprintf("Watching %s, and the contents of %s", report.Count(s.Watching, "kind"),
			report.Count(s.Followed, "object"))),
	}
	if len(s.Failing) > 0 {
		l = append(l, styled(red, "  Reconnecting: "+top.Few(s.Failing, 1)))
	}
	if len(s.Refused) > 0 {
		l = append(l, styled(yellow, "  Refused: "+top.Few(s.Refused, 1)))
	}
	return l
}

func causeStyle(row *top.Row) tcell.Style {
	switch {
	case row.Finding == nil:
		return dim
	case row.Finding.Severity == diagnose.Error:
		return red
	}
	return yellow
}

func (m *model) table() []line {
	const rate, cause, gaps = 8, 11, 5
	spark := 10
	if m.width >= 120 {
		spark = 20
	}
	rest := max(m.width-rate-spark-cause-gaps, 15)
	columns := []int{rest * 2 / 5, rate, spark, cause, rest / 4, rest - rest*2/5 - rest/4}
	layOut := func(selected bool, cells ...span) (l line) {
		for i, cell := range cells {
			cell = cell.fit(columns[i])
			if selected {
				cell.style = plain.Reverse(true)
			}
			cell.text += " "
			l = append(l, cell)
		}
		return l
	}
	lines := []line{
		layOut(false, styled(bold, "OBJECT"), styled(bold, "    RATE"), styled(bold, "LAST 60s"), styled(bold, "CAUSE"),
			styled(bold, "WRITERS"), styled(bold, "PATHS")),
	}
	if len(m.rows) == 0 {
		return append(lines, line{styled(dim, "Nothing has changed yet, routine writes apart.")})
	}
	room := m.bodyHeight() - 1
	from := m.cursor / room * room
	for i := from; i < min(len(m.rows), from+room); i++ {
		row := &m.rows[i]
		lines = append(lines, layOut(i == m.cursor,
			styled(plain, row.Object.String()), styled(plain, fmt.Sprintf("%*s", rate, top.Rate(row.Rate))),
			styled(cyan, sparkline(row.Seconds[:], spark)), styled(causeStyle(row), row.Cause()),
			styled(plain, strings.Join(row.Writers, ", ")), styled(plain, top.Few(row.Paths, 1))))
	}
	return lines
}

func (m *model) object() []line {
	row := &m.opened
	lines := wrap(span{}, styled(bold, row.Object.String()), m.width)
	fact := func(label string, style tcell.Style, text string) {
		lines = append(lines, wrap(styled(dim, fmt.Sprintf("  %-9s ", label)), styled(style, text), m.width)...)
	}
	fact("Writes", plain, fmt.Sprintf("%d, lately %s", row.Writes, top.Rate(row.Rate)))
	fact("Writers", plain, strings.Join(row.Writers, ", "))
	if f := row.Finding; f != nil {
		fact("Cause", causeStyle(row), fmt.Sprintf("%s: %s (%s)", f.Cause, f.Cause.Title(), f.Severity))
		if row.Inferred {
			fact("Seen in", plain,
				f.Object.String()+", of the same kind and writer. The contents of this object were not fetched.")
		}
		fact("Evidence", plain, f.Evidence)
		fact("Fix", plain, f.Fix)
	} else if meaning := row.Meaning(); meaning != "" {
		fact("Cause", plain, row.Cause()+": "+meaning)
	}
	lines = append(lines, nil, line{styled(bold, "Recent diffs, newest first")})
	for _, e := range m.diffs {
		what := string(e.Outcome)
		switch {
		case e.Outcome == diagnose.Written:
			what = "changed (contents not fetched)"
		case e.Outcome == diagnose.Unchanged:
			what = "changed in managedFields only"
		case e.Object != row.Object:
			what += " " + e.Object.Name
		}
		if e.Outcome != diagnose.Deleted { // managedFields do not tell who deleted
			what += " by " + e.Writer
		}
		lines = append(lines, line{styled(dim, e.Time.Format("15:04:05.000 ")), styled(plain, what)})
		for _, c := range e.Changes {
			lines = slices.Concat(lines,
				wrap(styled(plain, "  "), styled(cyan, c.Path), m.width),
				wrap(styled(red, "    - "), styled(red, cmp.Or(c.Before, `""`)), m.width),
				wrap(styled(green, "    + "), styled(green, cmp.Or(c.After, `""`)), m.width))
		}
	}
	return lines
}

func (m *model) notes() []line {
	lines := []line{{styled(bold, "Notes")}}
	for _, note := range append(m.status.Notes(), m.snap.Folded(), live.Limitation) {
		lines = append(lines, wrap(styled(dim, "- "), styled(plain, note), m.width)...)
	}
	return lines
}
