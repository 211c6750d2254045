package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/term"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Seconds  string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// writeJUnit makes a case of each finding and of each provocation that showed no error.
func (r *Report) writeJUnit(w io.Writer) error {
	s := junitSuite{Name: r.Tool, Seconds: fmt.Sprintf("%.3f", r.Seconds), Output: term.Safe(r.Summary())}
	failed := map[string]bool{}
	for _, f := range r.Findings {
		var text strings.Builder
		for _, fact := range facts(f) {
			fmt.Fprintf(&text, "%s: %s\n", fact.Label, fact.Value)
		}
		c := junitCase{Name: term.Safe(fmt.Sprintf("%s: %s", f.Cause, f.Object)), Class: string(f.Severity)}
		if f.Severity == diagnose.Error {
			c.Failure = &junitMessage{f.Cause.Title(), string(f.Cause), text.String()}
			failed[f.Provocation] = true
			s.Failures++
		} else {
			c.Output = text.String()
		}
		s.Cases = append(s.Cases, c)
	}
	for _, p := range r.Provocations {
		switch {
		case !p.Ran:
			s.Cases = append(s.Cases, junitCase{
				Name: p.Name, Class: "provocation", Skipped: &junitMessage{Message: term.Safe(p.Detail)},
			})
			s.Skipped++
		case r.Verdict == Inconclusive:
			const message = "it ran, but shows nothing, since the run is inconclusive"
			s.Cases = append(s.Cases, junitCase{Name: p.Name, Class: "provocation", Skipped: &junitMessage{Message: message}})
			s.Skipped++
		case !failed[p.Name]:
			s.Cases = append(s.Cases, junitCase{Name: p.Name, Class: "provocation", Output: term.Safe(p.Detail)})
		}
	}
	if r.Verdict == Inconclusive {
		var log strings.Builder
		for _, line := range r.Log {
			fmt.Fprintln(&log, term.Safe(line))
		}
		s.Cases = append(s.Cases, junitCase{
			Name: "verdict", Class: "run", Error: &junitMessage{term.Safe(r.Reason), string(Inconclusive), log.String()},
		})
		s.Errors++
	}
	if len(s.Cases) == 0 {
		s.Cases = []junitCase{{Name: "verdict", Class: "run"}}
	}
	s.Tests = len(s.Cases)
	out, err := xml.MarshalIndent(junitSuites{Suite: s}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, out)
	return err
}
