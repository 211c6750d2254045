package top

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
)

// Snapshot is a session's state at one moment.
type Snapshot struct {
	From, To time.Time
	// Rows has the most written object first.
	Rows     []Row
	Findings []diagnose.Finding
	Rhythms  []diagnose.Rhythm
	// Writes counts by resource. Routine counts the lease renewals, leader elections, Events and reviews that
	// it leaves out.
	Writes, Routine map[schema.GroupResource]int
	// Dropped is how often a seldom written object lost its row, and with it its count.
	Dropped int
}

// Row is what is known of the writes to one object.
type Row struct {
	Counts
	Key    Key
	Object diagnose.Ref
	Last   time.Time
	// Seconds has the writes in each second of the last [Window], oldest first, and Rate their mean.
	Seconds        [windowSeconds]int
	Rate           float64
	Writers, Paths []string
	// Finding is the most severe that concerns the object, if any.
	Finding *diagnose.Finding
	// Periodic means that what keeps changing does so on a timer of its own, and Heartbeat that it is only a time
	// or a counter.
	Periodic, Heartbeat bool
	// FollowsPods means that the control plane keeps the object in step with Pods.
	FollowsPods bool
	// Inferred means that the contents were not seen, and the above is that of a like object.
	Inferred bool

	// shape is that of the latest change.
	shape diagnose.Shape
}

// writerResource is that of the row's most frequent writer, which it must have.
func (r *Row) writerResource() writerResource { return writerResource{r.Key.Resource, r.Writers[0]} }

// Cause names the row's finding, or says why it needs none.
func (r *Row) Cause() string {
	cause := ""
	switch {
	case r.Finding != nil:
		cause = string(r.Finding.Cause)
	case r.FollowsPods:
		cause = "pods"
	case r.Heartbeat:
		cause = "heartbeat"
	case r.Periodic:
		cause = "timer"
	}
	if r.Inferred {
		cause += "?"
	}
	return cause
}

// Meaning explains a cause that is no finding, or returns "".
func (r *Row) Meaning() string {
	switch {
	case r.Finding != nil:
	case r.FollowsPods:
		return "Kubernetes updates the object as Pods come and go, which is normal during a rollout or a Job. " +
			"If it does not end, find what keeps changing the Pods."
	case r.Periodic:
		return "The object changes at a steady pace, as on a timer."
	}
	return ""
}

// Snapshot judges what has been observed so far.
func (s *Session) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap := &Snapshot{
		From: s.first, To: s.last, Dropped: s.counter.dropped,
		Writes: maps.Clone(s.counter.writes), Routine: maps.Clone(s.counter.routine),
		Rows: make([]Row, 0, len(s.counter.entries)),
	}
	snap.Findings, snap.Rhythms = s.judge()
	periodicPaths := map[diagnose.Ref][]string{}
	for _, r := range snap.Rhythms {
		periodicPaths[r.Object] = append(periodicPaths[r.Object], r.Path)
	}
	seconds := min(max(s.last.Sub(s.first), time.Second), Window).Seconds()
	entries := slices.SortedFunc(maps.Values(s.counter.entries), func(a, b *entry) int {
		if a.Writes != b.Writes {
			return b.Writes - a.Writes
		}
		return compareRefs(a.ref, b.ref)
	})
	for _, n := range entries {
		row := Row{
			Counts: n.Counts, Key: n.key, Object: n.ref, Last: n.last,
			Seconds: n.history.until(s.last), Rate: float64(n.history.sum(s.last)) / seconds,
			Writers: n.writers.names(), Paths: n.paths.names(), shape: n.shape,
		}
		row.Finding = findingOf(&row, snap.Findings)
		if row.Finding != nil && len(row.Paths) == 0 {
			row.Paths = row.Finding.Paths
		}
		row.FollowsPods = len(row.Writers) > 0 && followsPods(row.Object, row.Writers[:1], row.Paths)
		row.Periodic = row.Finding == nil && len(row.Paths) > 0 && slices.Contains(periodicPaths[n.ref], row.Paths[0])
		row.Heartbeat = row.Periodic && 2*n.timeOrCount > n.compared
		snap.Rows = append(snap.Rows, row)
	}
	infer(snap.Rows)
	snap.reportSaturation(s.counter.cadences)
	return snap
}

// infer explains the objects whose contents were not seen. Each gets the cause of the most written of those
// with its kind, its writer and much its number of writes.
func infer(rows []Row) {
	const often = 3
	models := map[writerResource]*Row{}
	for i := range rows {
		if row := &rows[i]; len(row.Paths) > 0 && len(row.Writers) > 0 && (row.Finding != nil || row.Periodic) {
			models[row.writerResource()] = cmp.Or(models[row.writerResource()], row)
		}
	}
	for i := range rows {
		row := &rows[i]
		if len(row.Paths) > 0 || len(row.Writers) == 0 || row.Finding != nil || row.Unseen < often {
			continue
		}
		if m := models[row.writerResource()]; m != nil && m.Writes <= 2*row.Writes && row.Writes <= 2*m.Writes {
			row.Finding, row.Periodic, row.Heartbeat, row.Inferred = m.Finding, m.Periodic, m.Heartbeat, true
		}
	}
}

// findingOf returns the first finding that names the row's object. A finding lists only so many
// objects, so one of the same kind, path and writer will do for an object that is written often.
func findingOf(row *Row, findings []diagnose.Finding) *diagnose.Finding {
	const often = 8
	stem, generated := strings.CutSuffix(row.Object.Name, "*")
	names := func(ref diagnose.Ref) bool {
		return ref.Kind == row.Object.Kind && ref.Namespace == row.Object.Namespace &&
			(ref.Name == stem || generated && stem != "" && strings.HasPrefix(ref.Name, stem))
	}
	for i := range findings {
		if f := &findings[i]; names(f.Object) || slices.ContainsFunc(f.Others, names) {
			return f
		}
	}
	if row.Writes < often || len(row.Paths) == 0 || len(row.Writers) == 0 {
		return nil
	}
	for i := range findings {
		f := &findings[i]
		if len(f.Others) >= listedOthers && f.Object.Kind == row.Object.Kind && slices.Contains(f.Paths, row.Paths[0]) &&
			slices.Contains(f.Writers, row.Writers[0]) {
			return f
		}
	}
	return nil
}

// Folded describes the writes that are left out of the table of objects, or returns "".
func (s *Snapshot) Folded() string {
	counts := map[string]int{}
	for resource, n := range s.Routine {
		what := resource.Resource
		if !diagnose.Routine(resource) {
			what += " that elect a leader"
		}
		counts[what] += n
	}
	for i := range s.Rows {
		if row := &s.Rows[i]; row.Heartbeat {
			counts[row.Key.Resource.Resource+" with a heartbeat"] += row.Writes
		}
	}
	var parts []string
	for _, what := range Ranked(counts, strings.Clone) {
		parts = append(parts, strconv.Itoa(counts[what])+" to "+what)
	}
	if len(parts) == 0 {
		return ""
	}
	return "Routine writes, folded away: " + strings.Join(parts, ", ") + "."
}

// Ranked returns the keys with the highest count first, and those with the same count by name.
func Ranked[K comparable](counts map[K]int, name func(K) string) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int {
		if counts[a] != counts[b] {
			return counts[b] - counts[a]
		}
		return strings.Compare(name(a), name(b))
	})
}
