package audit

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/term"
)

func summarize(r *reader, f *feeder) *report.Report {
	var names []string
	events, damaged := 0, 0
	for _, s := range r.sources {
		if s.skipped == nil {
			names = append(names, s.name)
		}
		events, damaged = events+s.found, damaged+s.damaged
	}
	snap := f.session.Snapshot()
	result := f.session.Report(snap, top.Few(names, 3))
	if table := clientTable(f, snap); len(table.Rows) > 0 {
		result.Tables = append([]report.Table{table}, result.Tables...)
	}
	read := fmt.Sprintf("Read %s in %s", report.Count(f.requests, "request"), report.Count(events, "audit event"))
	if f.requests > 0 {
		read += fmt.Sprintf(", from %s to %s", snap.From.Format(time.RFC3339), snap.To.Format(time.RFC3339))
	}
	result.Notes = slices.Concat([]string{read + "."}, result.Notes, optionNotes(r), skipNotes(r.sources),
		sourceNotes(r.sources), orderNotes(r, f), bodyNotes(f))

	switch {
	case result.Verdict == report.Findings:
	case f.requests == 0:
		result.Verdict = report.Inconclusive
		result.Reason = "no request in the log matches the namespace and resources that were asked for"
	case damaged > events:
		result.Verdict, result.Reason = report.Inconclusive, "most of the log could not be read"
	}
	return result
}

func clientTable(f *feeder, snap *top.Snapshot) report.Table {
	table := report.Table{
		Title:   "Busiest writers",
		Columns: []string{"USER", "PROGRAM", "WRITES", "RATE", "NO-OP", "FAILED", "READS", "FAILED READS"},
	}
	// One program may send several user agents, such as one for each of its controllers.
	programs := map[clientKey]*client{}
	for _, c := range f.clients {
		key := clientKey{c.user, c.program()}
		if programs[key] == nil {
			programs[key] = &client{clientKey: key}
		}
		p := programs[key]
		p.Writes += c.Writes
		p.Unchanged += c.Unchanged
		p.Failed += c.Failed
		p.Unseen += c.Unseen
		p.reads += c.reads
		p.failedReads += c.failedReads
	}
	for _, c := range slices.SortedFunc(maps.Values(programs), busiestFirst) {
		if len(table.Rows) < top.TableRows && c.Writes+c.reads > 0 {
			table.Rows = append(table.Rows, []string{
				c.user, c.agent, strconv.Itoa(c.Writes), snap.MeanRate(c.Writes), c.NoOps(), strconv.Itoa(c.Failed),
				strconv.Itoa(c.reads), strconv.Itoa(c.failedReads),
			})
		}
	}
	return table
}

// optionNotes says what the user asked for to no effect.
func optionNotes(r *reader) []string {
	var notes []string
	if unseen := r.scope.unseen(); len(unseen) > 0 {
		notes = append(notes, "No request concerns "+strings.Join(unseen, " or ")+
			". An argument is a resource, such as deployments, or one object, such as deploy/web.")
	}
	if r.opts.For > 0 && !slices.ContainsFunc(r.sources, func(s *source) bool { return s.stream }) {
		notes = append(notes, "--for ends the reading of a pipe. Files are read to their end.")
	}
	return notes
}

// skipNotes names the files in folders that are no audit logs.
func skipNotes(sources []*source) []string {
	var reasons []string
	for _, s := range sources {
		if s.skipped != nil {
			reasons = append(reasons, "  "+term.Safe(s.skipped.Error()))
		}
	}
	skipped := len(reasons)
	if skipped == 0 {
		return nil
	}
	if skipped > listedProblems {
		reasons = append(reasons[:listedProblems], fmt.Sprintf("  and %d more", skipped-listedProblems))
	}
	files := report.Count(skipped, "file")
	return []string{fmt.Sprintf("Skipped %s without audit events:\n%s", files, strings.Join(reasons, "\n"))}
}

func sourceNotes(sources []*source) []string {
	var notes, places []string
	damaged, foreign, truncated := 0, 0, 0
	for _, s := range sources {
		damaged, foreign, truncated = damaged+s.damaged, foreign+s.foreign, truncated+s.truncated
		for _, p := range s.problems {
			if len(places) < 2*listedProblems {
				places = append(places, fmt.Sprintf("  %s, line %d: %s", term.Safe(s.name), p.line, p.fault))
			}
		}
		if s.broken != nil {
			notes = append(notes, fmt.Sprintf("%s is damaged or cut short (%v). What came before that was read.",
				term.Safe(s.name), s.broken))
		}
	}
	if damaged > len(places) {
		places = append(places, fmt.Sprintf("  and %d more", damaged-len(places)))
	}
	if damaged > 0 {
		notes = append(notes, fmt.Sprintf("Skipped %s:\n%s", report.Count(damaged, "malformed line"),
			strings.Join(places, "\n")))
	}
	if truncated > 0 {
		events := report.Count(truncated, "event")
		notes = append(notes, "Counted "+events+" that the log service had cut off, from the part before the cut.")
	}
	if foreign > 0 {
		notes = append(notes, fmt.Sprintf("Skipped %s of other logs.", report.Count(foreign, "record")))
	}
	return notes
}

func orderNotes(r *reader, f *feeder) []string {
	var notes []string
	if n := r.stages.unanswered; n > 0 {
		notes = append(notes, fmt.Sprintf("The log has no response for %s.", report.Count(n, "request")))
	}
	if n := r.window.late.count; !r.window.unordered && 100*n > f.requests {
		notes = append(notes, fmt.Sprintf("%s stood far behind later ones, and were judged apart from them. "+
			"If the input joins several files, pass them one by one.", report.Count(n, "request")))
	}
	return notes
}

func bodyNotes(f *feeder) []string {
	total := 0
	for _, n := range f.bodiless {
		total += n
	}
	if total == 0 {
		return nil
	}
	note := fmt.Sprintf("The log lacks the response of %s, so paths, causes and writes that change nothing may "+
		"be missing.", report.Count(total, "write"))
	if f.assumed > 0 {
		note += fmt.Sprintf(" For %d of them the request stood in.", f.assumed)
	}
	notes := []string{note}
	secrets := schema.GroupResource{Resource: "secrets"}
	if f.bodiless[secrets] > 0 {
		notes = append(notes,
			"Secrets are best left at the Metadata level. To see why one changes, watch the cluster: settle top secrets.")
	}
	if f.bodiless[secrets] < total {
		wanted := maps.Clone(f.bodiless)
		delete(wanted, secrets)
		notes = append(notes,
			"This audit policy would show more (a managed cluster's is fixed; watch that cluster instead):\n"+policy(wanted))
	}
	return notes
}

// policy returns an audit policy that logs the bodies of writes to the most written resources.
func policy(writes map[schema.GroupResource]int) string {
	const most = 10
	busiest := top.Ranked(writes, schema.GroupResource.String)
	lines := []string{
		"apiVersion: audit.k8s.io/v1",
		"kind: Policy",
		"omitStages: [RequestReceived]",
		"omitManagedFields: true",
		"rules:",
		"- level: RequestResponse",
		"  verbs: [create, update, patch, delete]",
		"  resources:",
	}
	// Subresources are named one by one, because serviceaccounts/token would put tokens in the log.
	for _, r := range busiest[:min(len(busiest), most)] {
		lines = append(lines, fmt.Sprintf("  - {group: %+q, resources: [%+q, %+q]}",
			r.Group, r.Resource, r.Resource+"/status"))
	}
	return "  " + strings.Join(append(lines, "- level: Metadata"), "\n  ")
}
