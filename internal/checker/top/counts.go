package top

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	maxEntries = 20000
	// With diffs an entry is up to ten times larger.
	maxEntriesWithDiffs = 2000
	keptDiffs           = 10
	changesPerDiff      = 8
	namesPerEntry       = 8
	maxCadences         = 2000
	maxKinds            = 1000
)

// Key identifies an object. A name that ends in * stands for the objects with one generated name.
type Key struct {
	Resource        schema.GroupResource
	Namespace, Name string
}

// Counts are numbers of write requests. Writes includes the others.
type Counts struct {
	Writes    int
	Unchanged int
	Failed    int
	// Unseen writes succeeded with an effect that is unknown.
	Unseen int
}

// Add counts one write.
func (c *Counts) Add(outcome diagnose.Outcome) {
	c.Writes++
	switch outcome {
	case diagnose.Unchanged:
		c.Unchanged++
	case diagnose.Failed:
		c.Failed++
	case diagnose.Written:
		c.Unseen++
	default:
	}
}

// NoOps formats the number of writes that changed nothing, which a log without bodies does not tell.
func (c *Counts) NoOps() string {
	if c.Unchanged == 0 && c.Unseen > 1 && 2*c.Unseen > c.Writes-c.Failed {
		return "?"
	}
	return strconv.Itoa(c.Unchanged)
}

// writeCounter counts the writes of the busiest objects.
type writeCounter struct {
	entries map[Key]*entry
	limit   int
	diffs   bool
	// dropped counts the entries that were evicted.
	dropped int
	// writes and routine count by resource; routine writes have no entry.
	writes, routine map[schema.GroupResource]int
	cadences        map[writerResource]*cadence
}

type entry struct {
	Counts
	key            Key
	ref            diagnose.Ref
	last           time.Time
	history        history
	writers, paths ranking
	diffs          []diagnose.Effect
	// timeOrCount counts the writes that moved a time or a counter, and compared all whose changes are known.
	timeOrCount, compared int
	shape                 diagnose.Shape
}

func newWriteCounter(diffs bool) writeCounter {
	w := writeCounter{
		entries: map[Key]*entry{}, limit: maxEntries, diffs: diffs,
		writes: map[schema.GroupResource]int{}, routine: map[schema.GroupResource]int{},
		cadences: map[writerResource]*cadence{},
	}
	if diffs {
		w.limit = maxEntriesWithDiffs
	}
	return w
}

func (w *writeCounter) add(x *diagnose.Exchange, e *diagnose.Effect) {
	key := Key{x.Resource.GroupResource(), x.Namespace, entryName(x, e)}
	totals := w.writes
	if e.Routine {
		totals = w.routine
	}
	if len(totals) < maxKinds || totals[key.Resource] > 0 {
		totals[key.Resource]++
	}
	if e.Routine {
		return
	}
	w.step(writerResource{key.Resource, e.Writer}, e.Time)
	n := w.entries[key]
	if n == nil {
		if len(w.entries) >= w.limit {
			w.shrink(e.Time)
		}
		n = &entry{key: key}
		w.entries[key] = n
	}
	n.ref = e.Object
	n.ref.Name = key.Name
	if e.Time.After(n.last) {
		n.last = e.Time
	}
	n.Add(e.Outcome)
	n.history.add(e.Time)
	n.writers.add(e.Writer)
	if len(e.Changes) > 0 {
		n.compared++
		n.shape = e.Changes[0].Shape
	}
	if slices.ContainsFunc(e.Changes, isTimeOrCount) {
		n.timeOrCount++
	}
	changes := e.Changes[:min(len(e.Changes), changesPerDiff)]
	for _, c := range changes {
		n.paths.add(c.Path)
	}
	if w.diffs {
		kept := *e
		kept.Changes = slices.Clone(changes)
		n.diffs = append(slices.Delete(n.diffs, 0, max(0, len(n.diffs)+1-keptDiffs)), kept)
	}
}

func (w *writeCounter) step(j writerResource, now time.Time) {
	if w.cadences[j] == nil {
		if len(w.cadences) >= maxCadences {
			// Each kubelet is a writer of its own, so room is made of those that have shown nothing.
			maps.DeleteFunc(w.cadences, func(_ writerResource, c *cadence) bool { return c.longest == 0 && c.even == 0 })
		}
		if len(w.cadences) >= maxCadences {
			return
		}
		w.cadences[j] = &cadence{}
	}
	w.cadences[j].add(now)
}

func isTimeOrCount(c diagnose.Change) bool {
	return c.Shape == diagnose.Timed || c.Shape == diagnose.Counted
}

// entryName puts the creates and deletes of generated names together, since each alone is one write.
func entryName(x *diagnose.Exchange, e *diagnose.Effect) string {
	if e.Outcome == diagnose.Created || e.Outcome == diagnose.Deleted {
		if stem, _, _ := unstructured.NestedString(x.Stored, "metadata", "generateName"); stem != "" {
			return stem + "*"
		}
	}
	return cmp.Or(e.Object.Name, "*")
}

// shrink keeps the entries that were busiest overall, and those that are busiest now.
func (w *writeCounter) shrink(now time.Time) {
	type scored struct {
		*entry
		recent int
	}
	all := make([]scored, 0, len(w.entries))
	for _, n := range w.entries {
		all = append(all, scored{n, n.history.sum(now)})
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Or(b.Writes-a.Writes, b.last.Compare(a.last)) })
	rest := all[w.limit/4:]
	slices.SortFunc(rest, func(a, b scored) int { return cmp.Or(b.recent-a.recent, b.last.Compare(a.last)) })
	for _, n := range rest[w.limit/4:] {
		delete(w.entries, n.key)
		w.dropped++
	}
}

// ranking counts a few names. When it is full the rarest is evicted, so a frequent one always stays.
type ranking []ranked

type ranked struct {
	name string
	n    int
}

func (r *ranking) add(name string) {
	switch i := slices.IndexFunc(*r, func(k ranked) bool { return k.name == name }); {
	case name == "":
	case i >= 0:
		(*r)[i].n++
	case len(*r) < namesPerEntry:
		*r = append(*r, ranked{name, 1})
	default:
		r.sort()
		(*r)[len(*r)-1] = ranked{name, 1}
	}
}

func (r ranking) sort() {
	slices.SortFunc(r, func(a, b ranked) int { return cmp.Or(b.n-a.n, strings.Compare(a.name, b.name)) })
}

// names returns the most frequent first, and leaves out what is rare beside them, such as an object's creator.
func (r ranking) names() []string {
	r.sort()
	var names []string
	for _, k := range r {
		if 10*k.n >= r[0].n {
			names = append(names, k.name)
		}
	}
	return names
}
