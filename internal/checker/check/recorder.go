package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/garbage"
	"github.com/settle/settle/internal/checker/report"
)

// Bounds on what is kept about an operator that loops.
const (
	maxChildren = 1000
	maxEntries  = 2000
	maxDeleted  = 100_000
)

// key identifies an object, or with an empty name a collection.
type key struct {
	resource        schema.GroupResource
	namespace, name string
}

func (k key) compare(l key) int {
	return cmp.Or(strings.Compare(k.resource.String(), l.resource.String()), strings.Compare(k.namespace, l.namespace),
		strings.Compare(k.name, l.name))
}

// target is an object that the checker may edit: a sample, or a child of the operator's.
type target struct {
	key
	ref diagnose.Ref
	// asked is the request that created a child, and family what it shares with its equivalents.
	asked           object
	creator, family string
	// edits counts the pokes with content.
	edits int
}

// request is a request without its body.
type request struct {
	key
	verb        diagnose.Verb
	subresource string
}

func requestOf(r proxy.Request) request {
	return request{key{r.Resource.GroupResource(), r.Namespace, r.Name}, r.Verb, r.Subresource}
}

// recorder takes in the proxy's exchanges. It feeds the analyzer, and keeps what the provocations
// need to know. Its methods are safe for concurrent use.
type recorder struct {
	mu       sync.Mutex
	analyzer *diagnose.Analyzer
	timeline report.Timeline
	step     *step
	// answered counts the operator's requests but the routine ones, and writes those that are no reads.
	answered, writes int
	// edits counts the checker's own writes that the server took.
	edits int

	// adopting is set once the manifests are applied; what the operator made earlier is not theirs.
	adopting bool
	children map[key]*target
	overflow bool
	locks    map[key]bool
	// versions holds the API version in which the operator uses each resource.
	versions map[schema.GroupResource]string
	// reads holds every read of the operator's so far.
	reads map[request]bool
	// background holds the requests that never stop, which a wait for quiet must ignore.
	background map[request]bool
	// standInQueue receives objects that a built-in controller would act on.
	standInQueue map[key]bool

	// created holds the living objects that were made through the proxy, and deleted what has gone since collecting
	// was set. garbageChanged says that the collector may have work.
	created                    map[key]bool
	deleted                    garbage.Graph
	collecting, garbageChanged bool

	access access
}

func newRecorder(parents, samples []*sample, environment []string) *recorder {
	var opts diagnose.Options
	for _, s := range parents {
		opts.Parents = append(opts.Parents, s.object.GetName())
	}
	analyzer := diagnose.New(opts)
	analyzer.ConcealEnvironment(environment)
	for _, s := range where(samples, func(s *sample) bool { return s.doc.GVK.Kind == "Secret" }) {
		analyzer.Conceal(s.object.Object)
	}
	return &recorder{
		analyzer: analyzer, step: newStep(),
		children: map[key]*target{}, locks: map[key]bool{}, versions: map[schema.GroupResource]string{},
		reads: map[request]bool{}, background: map[request]bool{}, standInQueue: map[key]bool{},
		created: map[key]bool{}, deleted: garbage.Graph{Gone: map[types.UID]string{}, Namespaces: map[string]bool{}},
	}
}

func (c *recorder) observe(x diagnose.Exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sent := request{key{x.Resource.GroupResource(), x.Namespace, x.Name}, x.Verb, x.Subresource}
	before := c.analyzer.Stored(sent.resource, x.Namespace, x.Name)
	e := c.analyzer.Observe(x)
	k := key{sent.resource, x.Namespace, e.Object.Name}
	if !c.collecting { // the many short lives of the trials' objects would crowd out the rest
		c.timeline.Add(e, x.Probe)
	}
	c.trackLife(k, e, before)
	c.access.observe(&x, e, before)
	if action, ok := diagnose.ActionOf(&x, e); ok && len(c.step.actions) < maxEntries {
		c.step.actions = append(c.step.actions, action)
	}
	if (e.Outcome == diagnose.Created || e.Outcome == diagnose.Changed) && len(c.standInQueue) < maxEntries &&
		needsStandIn(k, x.Stored) {
		c.standInQueue[k] = true
	}
	if x.Probe {
		if !x.Verb.Reads() && !x.Failed() {
			c.edits++
		}
		return
	}
	if e.Routine {
		if !x.Verb.Reads() && !x.Failed() && slices.Contains([]string{"leases", "configmaps", "endpoints"},
			k.resource.Resource) && len(c.locks) < maxEntries {
			c.locks[k] = true
		}
		return
	}
	c.answered++
	if !x.Failed() {
		c.versions[k.resource] = x.Resource.Version
	}
	if !x.Verb.Reads() {
		c.writes++
	} else if len(c.reads) < maxEntries {
		c.reads[sent] = true
	}
	family := ""
	if e.Outcome == diagnose.Created {
		family = diagnose.Family(x.Stored)
		asked, _ := x.Body.(object)
		c.adopt(&target{key: k, ref: e.Object, asked: asked, creator: e.Writer, family: family})
	}
	c.step.record(sent, &x, e, family, c.background[sent])
}

func (c *recorder) adopt(t *target) {
	switch {
	case !c.adopting || t.asked == nil || slices.Contains([]string{"Namespace", crdKind}, t.ref.Kind):
	case len(c.children) == maxChildren:
		c.overflow = true
	default:
		c.children[t.key] = t
	}
}

// locked runs f while nothing is being recorded.
func (c *recorder) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// childList returns the operator's living children, in a stable order.
func (c *recorder) childList() []*target {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.children), func(a, b *target) int { return a.compare(b.key) })
}

// stored returns an object as it was last written, or nil. It must not be changed.
func (c *recorder) stored(k key) *unstructured.Unstructured {
	c.mu.Lock()
	defer c.mu.Unlock()
	if object := c.analyzer.Stored(k.resource, k.namespace, k.name); object != nil {
		return &unstructured.Unstructured{Object: object}
	}
	return nil
}

func (c *recorder) isBackground(r proxy.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.background[requestOf(r)]
}

func (c *recorder) editCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.edits
}

func (c *recorder) scrub(s string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.analyzer.Scrub(s)
}

func (c *recorder) findings() []diagnose.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.analyzer.Advance(time.Now())
	return c.analyzer.Findings()
}

// results ends the recording. The timeline is the caller's from then on.
func (c *recorder) results() ([]diagnose.Finding, []diagnose.Rhythm, *report.Timeline) {
	findings := c.findings()
	c.mu.Lock()
	defer c.mu.Unlock()
	timeline := c.timeline
	c.timeline = report.Timeline{}
	timeline.Scrub(c.analyzer.Scrub)
	return findings, c.analyzer.Rhythms(), &timeline
}
