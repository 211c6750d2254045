// Package report writes the result of `settle check` or `settle top` as text, JSON, JUnit or HTML.
// Whatever came from a cluster stays text in each of them.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/term"
)

// Verdict is the outcome of a run.
type Verdict string

// The verdicts.
const (
	Quiet        Verdict = "quiet"
	Findings     Verdict = "findings"
	Inconclusive Verdict = "inconclusive"
)

// VerdictOf returns Findings if any finding is an error, and otherwise Quiet.
func VerdictOf(findings []diagnose.Finding) Verdict {
	if slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Severity == diagnose.Error }) {
		return Findings
	}
	return Quiet
}

// Report is the result of a run. Only Verdict and Findings are required.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Reason says why the run is inconclusive, or why it ended early.
	Reason   string             `json:"reason,omitempty"`
	Findings []diagnose.Finding `json:"findings"`
	// Accepted are known findings, which do not count towards the verdict.
	Accepted []diagnose.Finding `json:"accepted,omitempty"`

	// Tool is the command that made the report, and Subject what it looked at.
	Tool    string  `json:"tool,omitempty"`
	Subject string  `json:"subject,omitempty"`
	Seed    uint64  `json:"seed,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`

	Provocations []Provocation     `json:"provocations,omitempty"`
	Rhythms      []diagnose.Rhythm `json:"rhythms,omitempty"`
	// Tables hold whatever else a tool has to show, such as a ranking of writers.
	Tables []Table `json:"tables,omitempty"`
	// Notes say what was not seen. A note may have several lines.
	Notes []string `json:"notes,omitempty"`
	// Log is the end of the operator's output, if the run was cut short.
	Log []string `json:"log,omitempty"`

	// Timeline is drawn in HTML only.
	Timeline *Timeline `json:"-"`
}

// Provocation is one thing that was, or was not, done to the operator. Ran is false if it could not take effect.
type Provocation struct {
	Name    string  `json:"name"`
	Ran     bool    `json:"ran"`
	Detail  string  `json:"detail"`
	Seconds float64 `json:"seconds,omitempty"`
}

// Table is a titled table of text.
type Table struct {
	Title   string     `json:"title"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// Format is a way to write a report.
type Format string

// The formats.
const (
	Text  Format = "text"
	JSON  Format = "json"
	JUnit Format = "junit"
	HTML  Format = "html"
)

// Write writes the report. Text has colour if w is a terminal.
func (r *Report) Write(w io.Writer, format Format) error {
	switch format {
	case Text:
		return r.writeText(w)
	case JSON:
		return r.writeJSON(w)
	case JUnit:
		return r.writeJUnit(w)
	case HTML:
		return r.writeHTML(w)
	}
	return fmt.Errorf("unknown output format %q", format)
}

func (r *Report) writeJSON(w io.Writer) error {
	out := *r
	if out.Findings == nil {
		out.Findings = []diagnose.Finding{}
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(out)
}

// Summary is the verdict in one line.
func (r *Report) Summary() string {
	errors := 0
	for _, f := range r.Findings {
		if f.Severity == diagnose.Error {
			errors++
		}
	}
	warnings := ""
	if n := len(r.Findings) - errors; n > 0 {
		warnings = " and " + Count(n, "warning")
	}
	switch r.Verdict {
	case Inconclusive:
		return "Inconclusive: " + r.Reason
	case Findings:
		return "Found " + Count(errors, "error") + warnings
	case Quiet:
	}
	var ran []string
	for _, p := range r.Provocations {
		if p.Ran {
			ran = append(ran, p.Name)
		}
	}
	summary := "Quiet while observed"
	if len(ran) > 0 {
		summary = "Quiet under these provocations: " + strings.Join(ran, ", ")
	} else if len(r.Provocations) > 0 {
		summary += ", but no provocation took effect"
	}
	if warnings != "" {
		summary += " (" + strings.TrimPrefix(warnings, " and ") + ")"
	}
	return summary
}

// Count returns "1 error" or "2 errors".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// fact is one labelled line of a finding.
type fact struct{ Label, Value string }

// facts lists what every format says about a finding, in order.
func facts(f diagnose.Finding) []fact {
	object := f.Object.String()
	if n := len(f.Others); n > 0 {
		object += ", and " + Count(n, "other")
	}
	all := []fact{
		{"Object", object},
		{"Paths", strings.Join(f.Paths, ", ")},
		{"Writers", strings.Join(f.Writers, ", ")},
		{"Evidence", f.Evidence},
	}
	if f.Example != nil {
		all = append(all, fact{"Before", f.Example.Before}, fact{"After", f.Example.After})
	}
	all = append(all, fact{"Shown by", f.Provocation}, fact{"To see it", f.Reproduce}, fact{"Fix", f.Fix})
	for i := range all {
		all[i].Value = term.Safe(all[i].Value)
	}
	return slices.DeleteFunc(all, func(f fact) bool { return f.Value == "" })
}
