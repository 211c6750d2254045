package top

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/report"
)

const (
	// TableRows is the length of a ranking in a report.
	TableRows = 15
	kindRows  = 8
)

// Report makes the report of a snapshot, to which the source adds what it alone knows.
func (s *Session) Report(snap *Snapshot, subject string) *report.Report {
	r := &report.Report{
		Verdict: report.VerdictOf(snap.Findings), Findings: snap.Findings, Rhythms: snap.Rhythms,
		Tool: "settle top", Subject: subject, Seconds: snap.To.Sub(snap.From).Round(100 * time.Millisecond).Seconds(),
	}
	r.Tables = slices.DeleteFunc([]report.Table{kindTable(snap), objectTable(snap, s.requests)},
		func(t report.Table) bool { return len(t.Rows) == 0 })
	for _, row := range snap.listed() {
		note := fmt.Sprintf("Cause %q: %s", row.Cause(), row.Meaning())
		if row.Meaning() != "" && !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
	if folded := snap.Folded(); folded != "" {
		r.Notes = append(r.Notes, folded)
	}
	if snap.Dropped > 0 {
		r.Notes = append(r.Notes,
			"More objects were written than are kept count of, so the count of one that is seldom written may be too low.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timeline != nil {
		s.timeline.Scrub(s.scrub)
		r.Timeline = s.timeline
	}
	return r
}

// kindTable shows the load that is spread over so many objects that none stands out, heartbeats included.
func kindTable(snap *Snapshot) report.Table {
	table := report.Table{
		Title:   "Most written kinds",
		Columns: []string{"RESOURCE", "WRITES", "RATE", "OBJECTS", "WRITERS"},
	}
	resources := Ranked(snap.Writes, schema.GroupResource.String)
	for _, resource := range resources[:min(len(resources), kindRows)] {
		objects, writers := 0, map[string]int{}
		for i := range snap.Rows {
			if row := &snap.Rows[i]; row.Key.Resource == resource {
				objects++
				for _, writer := range row.Writers {
					writers[writer] += row.Writes
				}
			}
		}
		count := strconv.Itoa(objects)
		if snap.Dropped > 0 {
			count += "+"
		}
		writes := snap.Writes[resource]
		table.Rows = append(table.Rows, []string{
			resource.String(), strconv.Itoa(writes), snap.MeanRate(writes), count, Few(Ranked(writers, strings.Clone), 1),
		})
	}
	return table
}

func objectTable(snap *Snapshot, requests bool) report.Table {
	columns := func(left, ofRequests, right []string) []string {
		if !requests {
			ofRequests = nil
		}
		return slices.Concat(left, ofRequests, right)
	}
	table := report.Table{
		Title: "Most written objects",
		Columns: columns([]string{"OBJECT", "WRITES", "RATE"}, []string{"NO-OP", "FAILED", "LAST"},
			[]string{"CAUSE", "WRITERS", "PATHS"}),
	}
	for _, row := range snap.listed() {
		table.Rows = append(table.Rows, columns(
			[]string{row.Object.String(), strconv.Itoa(row.Writes), snap.MeanRate(row.Writes)},
			[]string{row.NoOps(), strconv.Itoa(row.Failed), snap.clock(row.Last)},
			[]string{row.Cause(), Few(row.Writers, 1), Few(row.Paths, 1)}))
	}
	return table
}

// listed returns the rows that a report has room for.
func (s *Snapshot) listed() (rows []*Row) {
	for i := 0; i < len(s.Rows) && len(rows) < TableRows; i++ {
		if !s.Rows[i].Heartbeat {
			rows = append(rows, &s.Rows[i])
		}
	}
	return rows
}

// clock formats a time, with the day if the snapshot has several.
func (s *Snapshot) clock(t time.Time) string {
	if s.From.Format(time.DateOnly) == s.To.Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("Jan 2 15:04")
}

// MeanRate formats a count as a rate over the whole snapshot.
func (s *Snapshot) MeanRate(n int) string {
	return Rate(float64(n) / max(s.To.Sub(s.From), time.Second).Seconds())
}

// Rate formats a rate per second in the unit that suits it.
func Rate(perSecond float64) string {
	switch {
	case perSecond == 0:
		return "0"
	case perSecond >= 100:
		return fmt.Sprintf("%.0f/s", perSecond)
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond*60 >= 1:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}

// Few lists the first n names, and says how many more there are.
func Few(names []string, n int) string {
	if len(names) <= n {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:n], ", "), len(names)-n)
}
