package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	modulePrefix = "github.com/settle/settle/"

	namesPerReason  = 3
	linesPerFailure = 12
	lineLength      = 600
)

// An event is a line of `go test -json`, as `go doc test2json` describes it.
type event struct {
	Time                          time.Time
	Action, Package, Test, Output string
}

// A test is one test, or with an empty name a whole package.
type test struct{ pkg, name string }

func (t test) String() string {
	return strings.TrimSpace(strings.TrimPrefix(t.pkg, modulePrefix) + " " + t.name)
}

type failure struct {
	test
	output string
}

type summary struct {
	out         io.Writer
	verbose     bool
	refuseSkips bool
	except      string

	started map[string]time.Time      // the packages that are running
	output  map[test]*strings.Builder // of the tests that are running
	passed  int
	failed  []failure
	skipped map[string][]test // by reason
}

func newSummary(out io.Writer) *summary {
	return &summary{
		out:     out,
		started: map[string]time.Time{},
		output:  map[test]*strings.Builder{},
		skipped: map[string][]test{},
	}
}

func (s *summary) addLine(line []byte) {
	var e event
	switch err := json.Unmarshal(line, &e); {
	case err != nil:
		fmt.Fprintf(s.out, "%s", line)
	case e.Test == "":
		s.addPackageEvent(e)
	default:
		s.addTestEvent(e)
	}
}

func (s *summary) addPackageEvent(e event) {
	switch e.Action {
	case "start":
		s.started[e.Package] = e.Time
	case "output", "build-output":
		if e.Output != "PASS\n" && !strings.HasSuffix(e.Output, "[no test files]\n") {
			fmt.Fprint(s.out, e.Output)
		}
	case "pass", "skip":
		delete(s.started, e.Package)
	case "fail":
		delete(s.started, e.Package)
		s.failPackage(e.Package)
	}
}

// failPackage accounts for a crash, a time-out and a failed build, none of which gives a test a result.
func (s *summary) failPackage(pkg string) {
	for _, t := range slices.SortedFunc(maps.Keys(s.output), compareTests) {
		if t.pkg == pkg && s.output[t].Len() > 0 {
			s.addTestEvent(event{Action: "fail", Package: pkg, Test: t.name})
		}
	}
	if !slices.ContainsFunc(s.failed, func(f failure) bool { return f.pkg == pkg }) {
		s.failed = append(s.failed, failure{test: test{pkg: pkg}})
	}
}

var framing = regexp.MustCompile(`^=== (RUN|PAUSE|CONT|NAME) `)

func (s *summary) addTestEvent(e event) {
	t := test{e.Package, e.Test}
	if s.output[t] == nil {
		s.output[t] = new(strings.Builder)
	}
	output := s.output[t].String()
	switch e.Action {
	case "pass":
		s.passed++
	case "skip":
		reason := lastMessage(output)
		s.skipped[reason] = append(s.skipped[reason], t)
	case "fail":
		s.failed = append(s.failed, failure{t, output})
	default:
		if !framing.MatchString(e.Output) {
			s.output[t].WriteString(e.Output)
		}
		return
	}
	if s.verbose || e.Action == "fail" {
		fmt.Fprint(s.out, output)
	}
	delete(s.output, t)
}

// message matches what one call of t.Log or t.Skip prints. Its further lines are indented more deeply.
var message = regexp.MustCompile(`(?m)^    \S+\.go:\d+: (.+(?:\n        .*)*)`)

func lastMessage(output string) string {
	all := message.FindAllStringSubmatch(output, -1)
	if all == nil {
		return "no reason was given"
	}
	return all[len(all)-1][1]
}

func compareTests(a, b test) int { return strings.Compare(a.String(), b.String()) }

func (s *summary) printWaiting(now time.Time) {
	var running []string
	for _, pkg := range slices.Sorted(maps.Keys(s.started)) {
		running = append(running, fmt.Sprintf("%v (%v)", test{pkg: pkg}, now.Sub(s.started[pkg]).Round(time.Second)))
	}
	if running == nil {
		running = []string{"the compiler"}
	}
	fmt.Fprintf(s.out, "Waiting for %s.\n", strings.Join(running, ", "))
}

// finish prints the summary, and reports whether the run has passed.
func (s *summary) finish() bool {
	skipped, refused := s.printSkips()
	s.printFailures()
	fmt.Fprintf(s.out, "\n%d passed, %d failed, %d skipped\n", s.passed, len(s.failed), skipped)
	if refused > 0 {
		fmt.Fprintf(s.out, "This run fails, because %d of the skipped tests must run.\n", refused)
	}
	return len(s.failed) == 0 && refused == 0
}

func (s *summary) printSkips() (skipped, refused int) {
	for _, reason := range slices.Sorted(maps.Keys(s.skipped)) {
		tests := s.skipped[reason]
		slices.SortFunc(tests, compareTests)
		fmt.Fprintf(s.out, "\nSkipped %d: %s\n", len(tests), reason)
		for _, t := range tests[:min(len(tests), namesPerReason)] {
			fmt.Fprintf(s.out, "    %v\n", t)
		}
		if more := len(tests) - namesPerReason; more > 0 {
			fmt.Fprintf(s.out, "    and %d more\n", more)
		}
		skipped += len(tests)
		excepted := s.except != "" && strings.Contains(reason, s.except)
		if s.refuseSkips && !excepted {
			refused += len(tests)
		}
	}
	if skipped > 0 {
		fmt.Fprintln(s.out, "\nCONTRIBUTING.md has the commands that install what the tests need.")
	}
	return skipped, refused
}

// printFailures repeats the start of each failure, which may be thousands of lines further up.
func (s *summary) printFailures() {
	for _, f := range s.failed {
		fmt.Fprintf(s.out, "\nFailed: %v\n", f.test)
		lines := slices.Collect(strings.Lines(f.output))
		for _, line := range lines[:min(len(lines), linesPerFailure)] {
			fmt.Fprintf(s.out, "%.*s\n", lineLength, strings.TrimSuffix(line, "\n"))
		}
	}
}
