package settletest

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/settle/settle/internal/checker/report"
)

// Report is the result of a check. Its JSON is that of `settle check -o json`.
type Report struct {
	// Verdict is "quiet", "findings" or "inconclusive".
	Verdict string `json:"verdict"`
	// Reason says why the run is inconclusive, or why it ended early.
	Reason   string    `json:"reason,omitempty"`
	Findings []Finding `json:"findings"`
	// Accepted are known findings, which do not count towards the verdict.
	Accepted []Finding `json:"accepted,omitempty"`

	// Tool is the command that made the report, and Subject what it looked at.
	Tool    string  `json:"tool,omitempty"`
	Subject string  `json:"subject,omitempty"`
	Seed    uint64  `json:"seed,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`

	Provocations []Provocation `json:"provocations,omitempty"`
	Rhythms      []Rhythm      `json:"rhythms,omitempty"`
	// Notes say what was not seen.
	Notes []string `json:"notes,omitempty"`
	// Log is the end of the operator's output, if the run was cut short.
	Log []string `json:"log,omitempty"`

	// Text is the whole report, as `settle check` prints it.
	Text string `json:"-"`
}

// Finding is one fault, however many objects have it.
type Finding struct {
	// Cause is one of the names that the checker's guide lists, such as "clock".
	Cause string `json:"cause"`
	// Severity is "error" or "warning".
	Severity string `json:"severity"`
	// Object is the one wrongly written or left stale, and Others have the same fault.
	Object   ObjectRef   `json:"object"`
	Others   []ObjectRef `json:"others,omitempty"`
	Paths    []string    `json:"paths"`
	Writers  []string    `json:"writers"`
	Evidence string      `json:"evidence"`
	Example  *Change     `json:"example,omitempty"`
	// Provocation is the name of the one that showed the fault.
	Provocation string `json:"provocation,omitempty"`
	// Count is how many writes or requests bear the finding out.
	Count int    `json:"count"`
	Fix   string `json:"fix"`
	// Reproduce is the shortest way to see the fault again, such as one edit of a sample.
	Reproduce string `json:"reproduce,omitempty"`
}

// ObjectRef names an object.
type ObjectRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Change is an excerpt of a field before and after a write.
type Change struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Provocation is one thing that was, or was not, done to the operator.
type Provocation struct {
	Name    string  `json:"name"`
	Ran     bool    `json:"ran"`
	Detail  string  `json:"detail"`
	Seconds float64 `json:"seconds,omitempty"`
}

// Rhythm is a periodic write, such as a heartbeat, which is no finding.
type Rhythm struct {
	Object  ObjectRef     `json:"object"`
	Path    string        `json:"path"`
	Writers []string      `json:"writers"`
	Every   time.Duration `json:"everyNanoseconds"`
}

// newReport goes by way of the command's JSON, and fails on a field that Report lacks.
func newReport(from *report.Report) (*Report, error) {
	var encoded, text strings.Builder
	if err := from.Write(&encoded, report.JSON); err != nil {
		return nil, err
	}
	if err := from.Write(&text, report.Text); err != nil {
		return nil, err
	}
	result := &Report{Text: text.String()}
	decoder := json.NewDecoder(strings.NewReader(encoded.String()))
	decoder.DisallowUnknownFields()
	return result, decoder.Decode(result)
}
