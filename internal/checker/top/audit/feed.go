package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/top"
)

const (
	maxClients   = 20000
	maxResources = 1000
)

// feeder turns requests into exchanges, and counts them by client.
type feeder struct {
	session  *top.Session
	clients  map[clientKey]*client
	requests int
	// bodiless counts, by resource, the successful writes that were logged without their response.
	bodiless map[schema.GroupResource]int
	// assumed counts those among them whose request stood in for it.
	assumed int
}

type clientKey struct{ user, agent string }

// client is a program with one identity.
type client struct {
	top.Counts
	clientKey
	reads, failedReads, routine int
	// writer is its name in findings, made from the field manager that it last gave.
	writer, manager string
}

func newFeeder(session *top.Session) *feeder {
	return &feeder{session: session, clients: map[clientKey]*client{}, bodiless: map[schema.GroupResource]int{}}
}

func (f *feeder) feed(b *requestBatch) {
	if b.rewind {
		f.session.Rewind()
	}
	for i := range b.requests {
		q := &b.requests[i]
		if q.isSecret() {
			f.conceal(q)
		}
		if q.OutOfScope {
			continue
		}
		f.requests++
		c := f.client(q.event)
		e := f.observe(q, c.nameFor(q.event))
		switch {
		case !q.writes() && q.Code >= 400:
			c.reads++
			c.failedReads++
		case !q.writes():
			c.reads++
		case e.Routine:
			c.routine++
		default:
			c.Add(e.Outcome)
		}
	}
}

func (f *feeder) conceal(q *request) {
	for _, body := range append([]any{q.body, q.response}, q.fragments...) {
		secret, _ := body.(map[string]any)
		f.session.Conceal(secret)
		items, _ := secret["items"].([]any)
		for _, item := range items {
			secret, _ := item.(map[string]any)
			f.session.Conceal(secret)
		}
	}
}

func (f *feeder) observe(q *request, writer string) diagnose.Effect {
	resource := q.Resource.GroupResource()
	x := diagnose.Exchange{
		Time: time.Unix(0, q.Time).UTC(), Writer: writer, Verb: q.Verb, Code: q.Code, DryRun: q.DryRun,
		Resource: q.Resource, Subresource: q.Subresource, Namespace: q.Namespace, Name: q.Name, Selector: q.Selector,
		Kind: builtinKinds()[resource],
	}
	switch {
	case q.stateless():
		f.session.Advance(x.Time)
		return diagnose.Effect{}
	case !q.writes() || diagnose.Routine(resource):
		return f.session.Observe(x)
	}
	x.Body = q.body
	x.Stored, _ = q.response.(map[string]any)
	if x.Failed() {
		return f.session.Observe(x)
	}
	before := f.session.Stored(resource, x.Namespace, x.Name)
	if x.Stored == nil && x.Verb != diagnose.Delete && x.Verb != diagnose.DeleteCollection && q.Stage != received {
		if len(f.bodiless) < maxResources || f.bodiless[resource] > 0 {
			f.bodiless[resource]++
		}
		x.Stored = assume(&x, before)
		if x.Stored != nil {
			f.assumed++
		}
	}
	switch {
	case x.Verb == diagnose.Create && x.Name == "" && field(x.Stored, "name") == "":
		// The generated names are unknown, and many objects must not pass for one that is written often.
		return f.session.Count(x, diagnose.Created, false)
	case outdated(x.Stored, before):
		return f.session.Count(x, diagnose.Written, false)
	}
	return f.session.Observe(x)
}

// outdated reports whether a write lost a race with one that was received after it.
func outdated(version, latest map[string]any) bool {
	if version == nil || latest == nil || field(version, "uid") != field(latest, "uid") {
		return false
	}
	this, newest := field(version, "resourceVersion"), field(latest, "resourceVersion")
	order, err := resourceversion.CompareResourceVersion(this, newest)
	return err == nil && order < 0
}

func field(object map[string]any, name string) string {
	value, _, _ := unstructured.NestedString(object, "metadata", name)
	return value
}

func (f *feeder) client(e *event) *client {
	key := clientKey{e.User, e.Agent}
	c := f.clients[key]
	if c != nil {
		return c
	}
	if len(f.clients) >= maxClients {
		for _, idle := range slices.SortedFunc(maps.Values(f.clients), busiestFirst)[maxClients/2:] {
			delete(f.clients, idle.clientKey)
		}
	}
	c = &client{clientKey: key}
	f.clients[key] = c
	return c
}

func busiestFirst(a, b *client) int {
	return cmp.Or(b.Writes-a.Writes, b.reads-a.reads, b.routine-a.routine,
		strings.Compare(a.user, b.user), strings.Compare(a.agent, b.agent))
}

// program is the start of the user agent, which is also the field manager of a client that names none.
func (k clientKey) program() string {
	name, _, _ := strings.Cut(k.agent, "/")
	return name
}

// nameFor returns "manager (user)": one operator may have several field managers, and many are called
// "manager". A read or a delete names none, and is attributed to the last that the client gave.
func (c *client) nameFor(e *event) string {
	names := e.Verb == diagnose.Create || e.Verb == diagnose.Update || e.Verb == diagnose.Patch
	if c.writer != "" && (e.Manager == c.manager || !names || diagnose.Routine(e.Resource.GroupResource())) {
		return c.writer
	}
	c.manager = e.Manager
	switch name := cmp.Or(c.manager, c.program()); {
	case name == "" || c.user == "" || name == c.user:
		c.writer = cmp.Or(name, c.user, "unknown")
	default:
		c.writer = name + " (" + c.user + ")"
	}
	return c.writer
}
