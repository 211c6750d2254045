// Package diagnose turns a stream of API exchanges into findings: which field of which object keeps
// changing, who changes it, and why. It does no I/O, reads no clock, and its memory is bounded.
//
// A feed fills in as much of an [Exchange] as it knows:
//
//   - a proxy, or an audit log with bodies: everything;
//   - an audit log without bodies: no Body and no Stored, which leaves only rates to judge;
//   - a watch: Verb [Seen] or [Delete], and Stored. Writers then come from managedFields.
//
// An observer that only watches needs [Analyzer.Observe] and [Analyzer.Findings]. One that provokes
// also calls [Analyzer.Begin], so that a change can be told from an answer to a provocation.
package diagnose

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Verb is what a request asked for, named as in an audit log.
type Verb string

// The verbs of the API, and Seen for a version of an object that came from a watch.
const (
	Get              Verb = "get"
	List             Verb = "list"
	Watch            Verb = "watch"
	Create           Verb = "create"
	Update           Verb = "update"
	Patch            Verb = "patch"
	Delete           Verb = "delete"
	DeleteCollection Verb = "deletecollection"
	Seen             Verb = "seen"
)

// Reads reports whether the verb cannot change anything.
func (v Verb) Reads() bool { return v == Get || v == List || v == Watch }

// Exchange is one request and its outcome.
type Exchange struct {
	Time time.Time
	// Writer names the client. If it is empty, the writer of each field is taken from managedFields.
	Writer string
	// Probe marks the observer's own requests, which are inputs and never faults.
	Probe bool

	Verb        Verb
	Resource    schema.GroupVersionResource
	Subresource string
	Namespace   string
	Name        string // may be empty if Stored has it
	Kind        string // optional; otherwise learnt from Stored, or else the resource name stands in
	Selector    string // tells apart the lists and watches of one resource
	DryRun      bool

	// Code is the HTTP status. Zero counts as success.
	Code int
	// Message is the server's reason for a failure, if the feed has it.
	Message string
	// Injected marks a failure that the observer made up.
	Injected bool
	// Denied is the server's reason for refusing the writer's own account, if an administrator then sent the request.
	Denied string

	// PatchType is optional; without it the type is inferred from Body.
	PatchType types.PatchType
	// Body is the decoded request: a map, or a list for a JSON patch.
	Body any
	// Stored is the object after the write. The analyzer keeps it, so the caller must not change it.
	Stored map[string]any
}

// Failed reports whether the server refused the request.
func (x *Exchange) Failed() bool { return x.Code >= 400 }

// Routine reports whether a resource holds no state of an operator's: leases, Events and reviews.
func Routine(r schema.GroupResource) bool {
	switch r.Group {
	case "authentication.k8s.io", "authorization.k8s.io":
		return true
	case "coordination.k8s.io":
		return r.Resource == "leases" || r.Resource == "leasecandidates"
	}
	return isEvent(r)
}

func isEvent(r schema.GroupResource) bool {
	return r.Resource == "events" && (r.Group == "" || r.Group == "events.k8s.io")
}

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// String returns "Kind namespace/name".
func (r Ref) String() string {
	name := r.Name
	if r.Namespace != "" {
		name = r.Namespace + "/" + name
	}
	return strings.TrimSpace(r.Kind + " " + name)
}

// GroupKind identifies the object's type, whatever the version.
func (r Ref) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

// Outcome is what an exchange did.
type Outcome string

// The outcomes of an exchange.
const (
	Read      Outcome = "read"
	Created   Outcome = "created"
	Changed   Outcome = "changed"
	Unchanged Outcome = "unchanged"
	Written   Outcome = "written" // a write whose effect is unknown, for want of a body or an earlier version
	Deleted   Outcome = "deleted"
	Failed    Outcome = "failed"
)

// Effect is an exchange once understood. It holds no value of a Secret.
type Effect struct {
	Time    time.Time
	Object  Ref
	Writer  string
	Outcome Outcome
	// Routine marks lease renewals, leader election, Events and reviews.
	Routine bool
	Changes []Change
}

// Change is one path's difference between two versions of an object.
type Change struct {
	Path string `json:"path"`
	// Before and After are short excerpts for people to read.
	Before string `json:"before"`
	After  string `json:"after"`
	Shape  Shape  `json:"-"`

	// These are read from a provoked writer's text before anything in it is hidden.
	complained, complains, injected bool
}

// Complains reports whether the new value reads like the report of a failure.
func (c Change) Complains() bool { return c.complains }

// QuotesInjection reports whether the new value quotes a failure that the observer injected.
func (c Change) QuotesInjection() bool { return c.injected }
