package diagnose

import (
	"cmp"
	"container/list"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/kube/redact"
)

// Options configure an analyzer. The zero value is ready to use.
type Options struct {
	// MaxBytes is roughly how much is kept about objects; the least recently written go first.
	// What was already found about them is kept. The default is 64 MiB.
	MaxBytes int
	// Parents names the objects that the writer reconciles, if they are known. A request for an
	// object whose name holds none of them may come from the passes of all, and so more often.
	Parents []string
}

// Analyzer finds faults in a stream of exchanges. The exchanges of one object must come in the
// order in which they happened. It is not safe for concurrent use.
type Analyzer struct {
	opts     Options
	now      time.Time
	provoked bool
	episode  *episode

	lastWake, lastRestart, watchesHeld *episode
	// firstWake is when the pokes began, and lostToPoke when one last cost the writer a write.
	firstWake, lostToPoke time.Time

	objects map[objectKey]*list.Element
	byAge   *list.List // of *object, the latest write first
	bytes   int
	kinds   map[schema.GroupResource]string

	setup    setup
	versions recentVersions
	repeats  map[repeatKey]*repeat
	redactor redact.Redactor
	// kept holds findings whose evidence has been let go.
	kept []Finding
}

// New returns an analyzer in Passive mode.
func New(opts Options) *Analyzer {
	opts.MaxBytes = cmp.Or(opts.MaxBytes, 64<<20)
	return &Analyzer{
		opts:    opts,
		episode: &episode{},
		objects: map[objectKey]*list.Element{},
		byAge:   list.New(),
		kinds:   map[schema.GroupResource]string{},
		repeats: map[repeatKey]*repeat{},
		setup:   setup{ready: map[Ref]bool{}, deployed: map[Ref]bool{}, warnings: map[Ref]string{}},
	}
}

type objectKey struct {
	resource        schema.GroupResource
	namespace, name string
}

// object is what is known of one name, across deletions.
type object struct {
	key    objectKey
	ref    Ref
	stored map[string]any
	bytes  int
	series map[string]*series
	// waste is by subresource.
	waste   map[string]waste
	pruning pruning
	rewinds rewinds
	// writes counts the successful ones, and stands in for the resourceVersion in a log without bodies.
	writes int
	// election marks a ConfigMap or Endpoints that serves as a lock.
	election bool
	// tooLarge records that the server refused a write for its size.
	tooLarge bool
	// lengthenings is by path.
	lengthenings map[string]lengthening
	// rival holds the paths that the observer set as a second writer.
	rival     map[string]bool
	tombstone *tombstone
	// lostRace means that its latest version reports a race which the writer lost to a poke.
	lostRace bool
	// triedWhileHeld is the last attempt to write it during the WatchesHeld episode.
	triedWhileHeld time.Time
}

const (
	maxSeries = 48
	maxKinds  = 4096
	maxKept   = 1000
	// What an object and a series cost besides the stored version.
	objectBytes = 600
	seriesBytes = 2000
)

// Observe takes in one exchange and says what it did.
func (a *Analyzer) Observe(x Exchange) Effect {
	a.Advance(x.Time)
	x.Name = cmp.Or(x.Name, text(x.Stored, "metadata", "name"), text(x.Body, "metadata", "name"))
	if text(x.Stored, "kind") == "Status" && text(x.Stored, "apiVersion") == "v1" {
		x.Stored = nil
	}
	key := objectKey{x.Resource.GroupResource(), x.Namespace, x.Name}
	e := Effect{Time: x.Time, Object: a.ref(&x), Writer: x.Writer, Outcome: Written, Routine: Routine(key.resource)}
	if isSecret(e.Object) {
		a.redactor.AddSecret(x.Body)
		a.redactor.AddSecret(x.Stored)
	}
	known := a.lookup(key)
	switch {
	case x.Probe && x.Code == http.StatusNotFound && x.Subresource == "" && known != nil && known.stored != nil:
		e.Outcome = Deleted // by someone who does not use the proxy, such as a garbage collector
		a.noteDeleted(known, &x)
		a.store(known, nil)
	case x.Failed():
		e.Outcome = Failed
		if x.Code == http.StatusConflict && x.Verb != Create && !x.Probe {
			a.episode.conflict = x.Time
			if a.episode == a.lastWake {
				a.lostToPoke = x.Time
			}
		}
		if known != nil && refusedForSize(&x) {
			known.tooLarge = true
			a.keep(known.judgeOvergrowth()...)
		}
	case x.Verb.Reads() || x.DryRun:
		e.Outcome = Read
	case !e.Routine && x.Name != "":
		known = a.touch(key, e.Object)
		known.writes++
		a.write(known, &x, &e)
		a.evict()
	}
	if known != nil && a.episode.mode == WatchesHeld && !x.Probe && !x.Verb.Reads() {
		known.triedWhileHeld = x.Time
	}
	e.Routine = e.Routine || known != nil && known.election
	a.countRepeat(key, &x, &e)
	if a.provoked {
		a.noteSetup(key, &x, &e)
	}
	return e
}

func (a *Analyzer) ref(x *Exchange) Ref {
	resource := x.Resource.GroupResource()
	kind := x.Kind
	if kind == "" && whole(x) {
		kind = text(x.Stored, "kind")
	}
	if kind == "" && x.Subresource == "" && (x.Verb == Create || x.Verb == Update) {
		kind = text(x.Body, "kind")
	}
	if kind != "" && len(a.kinds) < maxKinds {
		a.kinds[resource] = kind
	}
	return Ref{x.Resource.GroupVersion().String(), cmp.Or(kind, a.kinds[resource], resource.Resource), x.Namespace, x.Name}
}

// whole reports whether Stored is the object itself, and not a view such as its scale or metadata.
func whole(x *Exchange) bool {
	kind := text(x.Stored, "kind")
	return x.Stored != nil && kind != "PartialObjectMetadata" && kind != "Table" && !x.Verb.Reads() &&
		x.Verb != DeleteCollection &&
		slices.Contains([]string{"", "status", "finalize", "approval", "resize", "ephemeralcontainers"}, x.Subresource)
}

// Stored returns the latest known version of an object, or nil. The caller must not change it.
func (a *Analyzer) Stored(resource schema.GroupResource, namespace, name string) map[string]any {
	if o := a.lookup(objectKey{resource, namespace, name}); o != nil {
		return o.stored
	}
	return nil
}

func (a *Analyzer) lookup(key objectKey) *object {
	if el, ok := a.objects[key]; ok {
		return el.Value.(*object)
	}
	return nil
}

func (a *Analyzer) touch(key objectKey, ref Ref) *object {
	el, ok := a.objects[key]
	if !ok {
		el = a.byAge.PushFront(&object{key: key})
		a.objects[key] = el
	}
	a.byAge.MoveToFront(el)
	o := el.Value.(*object)
	o.ref = ref
	if !ok {
		a.store(o, nil)
	}
	return o
}

func (a *Analyzer) store(o *object, stored map[string]any) {
	size := objectBytes + seriesBytes*len(o.series) + weigh(stored)
	a.bytes += size - o.bytes
	o.stored, o.bytes = stored, size
}

func (a *Analyzer) evict() {
	for a.bytes > a.opts.MaxBytes && a.byAge.Len() > 1 {
		o := a.byAge.Remove(a.byAge.Back()).(*object)
		delete(a.objects, o.key)
		a.bytes -= o.bytes
		a.keep(a.judgeObject(o)...)
	}
}

// keep holds on to findings whose evidence is about to be let go.
func (a *Analyzer) keep(findings ...Finding) {
	for _, f := range findings {
		i := slices.IndexFunc(a.kept, func(g Finding) bool {
			return g.Cause == f.Cause && g.Severity == f.Severity && g.Object.GroupKind() == f.Object.GroupKind() &&
				slices.Equal(g.Writers, f.Writers) && g.foughtOver() == f.foughtOver()
		})
		if i >= 0 {
			a.kept[i].absorb(&f)
		} else if len(a.kept) < maxKept {
			a.kept = append(a.kept, f)
		}
	}
}

// Findings returns the faults seen so far, errors first.
func (a *Analyzer) Findings() []Finding {
	var found []Finding
	for el := a.byAge.Front(); el != nil; el = el.Next() {
		found = append(found, a.judgeObject(el.Value.(*object))...)
	}
	slices.SortStableFunc(found, func(f, g Finding) int { return strings.Compare(f.Object.String(), g.Object.String()) })
	for el := a.byAge.Front(); el != nil && a.provoked; el = el.Next() {
		found = el.Value.(*object).blamePruning(found) // now for the loops of other objects
	}
	found = append(found, a.kept...)
	found = append(found, a.judgeRepeats()...)
	found = Merge(withoutDrivenRepeats(found), !a.provoked)
	for i := range found {
		if c := found[i].Example; c != nil {
			found[i].Example = &Change{Path: c.Path, Before: a.Scrub(c.Before), After: a.Scrub(c.After), Shape: c.Shape}
		}
	}
	return found
}

// Rhythm is a field that changes on a timer of its own, such as a heartbeat. It is no fault.
type Rhythm struct {
	Object  Ref           `json:"object"`
	Path    string        `json:"path"`
	Writers []string      `json:"writers"`
	Every   time.Duration `json:"everyNanoseconds"`
}

// Rhythms returns the periodic writes that were recognised and left out of the findings.
func (a *Analyzer) Rhythms() []Rhythm {
	var found []Rhythm
	for el := a.byAge.Front(); el != nil; el = el.Next() {
		o := el.Value.(*object)
		for _, s := range o.series {
			if t := s.rhythm(); t != nil && a.judgeSeries(o, s) == nil {
				found = append(found, Rhythm{o.ref, s.path, slices.Sorted(maps.Keys(t.writers)), t.gap()})
			}
		}
	}
	slices.SortFunc(found, func(r, s Rhythm) int {
		return cmp.Or(strings.Compare(r.Object.String(), s.Object.String()), strings.Compare(r.Path, s.Path))
	})
	return found
}

// LongestIdleGap returns the longest gap among the fields that keep changing while Idle and are not yet
// known to be faults, or zero. A WatchesHeld episode of a few such gaps tells a timer from a slow loop.
func (a *Analyzer) LongestIdleGap() time.Duration {
	var longest time.Duration
	for el := a.byAge.Front(); el != nil; el = el.Next() {
		o := el.Value.(*object)
		for _, s := range o.series {
			t := s.tallies[len(s.tallies)-1]
			v := a.judgeSeries(o, s)
			if t.episode == a.episode && t.n >= 2 && s.path != namePath && (v == nil || v.severity != Error) {
				longest = max(longest, t.meanGap())
			}
		}
	}
	return longest
}
