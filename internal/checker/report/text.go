package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/term"
)

type terminal struct {
	strings.Builder
	term.Palette
}

func (t *terminal) section(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintln(t, t.Bold(term.Safe(title)))
	for _, line := range lines {
		fmt.Fprintln(t, strings.TrimRight("  "+term.Safe(line), " "))
	}
	fmt.Fprintln(t)
}

func (t *terminal) finding(f diagnose.Finding) {
	style := t.Red
	if f.Severity == diagnose.Warning {
		style = t.Yellow
	}
	fmt.Fprintf(t, "%s %s: %s\n", style(string(f.Severity)), t.Bold(string(f.Cause)), f.Cause.Title())
	for _, fact := range facts(f) {
		fmt.Fprintf(t, "  %s %s\n", t.Dim(fmt.Sprintf("%-9s", fact.Label)), fact.Value)
	}
	fmt.Fprintln(t)
}

// writeText ends with the verdict, which is then what stays on the screen.
func (r *Report) writeText(w io.Writer) error {
	t := &terminal{Palette: term.PaletteFor(w)}
	for _, table := range r.tables() {
		t.section(table.Title, table.lines())
	}
	t.section("Notes", strings.FieldsFunc(strings.Join(r.notes(), "\n"), func(r rune) bool { return r == '\n' }))
	for _, f := range r.Findings {
		t.finding(f)
	}
	t.section("The end of the operator's log", r.Log)
	style := map[Verdict]func(string) string{Quiet: t.Green, Findings: t.Red, Inconclusive: t.Yellow}[r.Verdict]
	fmt.Fprint(t, style(term.Safe(r.Summary())))
	if r.Seed != 0 {
		fmt.Fprint(t, t.Dim(fmt.Sprintf("  [%.0fs, --seed %d]", r.Seconds, r.Seed)))
	}
	_, err := io.WriteString(w, t.String()+"\n")
	return err
}

func (r *Report) notes() []string {
	if r.Verdict != Inconclusive && r.Reason != "" {
		return append([]string{"The run ended early: " + r.Reason}, r.Notes...)
	}
	return r.Notes
}

// maxRhythms is how many heartbeats are listed; a cluster has one for every node.
const maxRhythms = 10

// tables returns every part of the report that is a table and has rows.
func (r *Report) tables() []Table {
	provocations := Table{Title: "Provocations"}
	for _, p := range r.Provocations {
		state := "not run"
		if p.Ran {
			state = fmt.Sprintf("%.1fs", p.Seconds)
		}
		provocations.Rows = append(provocations.Rows, []string{p.Name, state, p.Detail})
	}
	rhythms := Table{Title: "On a timer of their own, and so no fault"}
	for i, h := range r.Rhythms {
		if i == maxRhythms {
			rhythms.Rows = append(rhythms.Rows, []string{fmt.Sprintf("and %d more", len(r.Rhythms)-i), "", ""})
			break
		}
		rhythms.Rows = append(rhythms.Rows, []string{
			h.Object.String(), h.Path, "every " + h.Every.Round(100*time.Millisecond).String(),
		})
	}
	accepted := Table{Title: "Accepted"}
	for _, f := range r.Accepted {
		accepted.Rows = append(accepted.Rows, []string{string(f.Cause), f.Object.String(), strings.Join(f.Paths, ", ")})
	}
	var tables []Table
	for _, t := range append(append([]Table{provocations}, r.Tables...), rhythms, accepted) {
		if len(t.Rows) > 0 {
			tables = append(tables, t)
		}
	}
	return tables
}

func (t Table) lines() []string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{t.Columns}, t.Rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = term.Safe(cell)
		}
		if len(cells) > 0 {
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	}
	_ = w.Flush() // a strings.Builder does not fail
	return strings.Split(strings.TrimSuffix(b.String(), "\n"), "\n")
}
