package diagnose

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const maxRefusals = 200

// refusal is a request that the server itself refused, and that has not succeeded since.
type refusal struct {
	pace
	object      objectKey
	subresource string
	verb        Verb
	code        int
	message     string
	// rejected marks a write that the server would not take. Otherwise something is absent, which may be optional.
	rejected bool
}

func (a *Analyzer) noteRefusal(key objectKey, x *Exchange) {
	s := &a.setup
	if !x.Failed() {
		s.refusals = slices.DeleteFunc(s.refusals, func(r *refusal) bool { return r.endedBy(key, x) })
		return
	}
	passing := slices.Contains([]int{http.StatusConflict, http.StatusGone, http.StatusTooManyRequests}, x.Code)
	// The other subresources, such as exec and log, need a Pod that runs.
	stores := x.Subresource == "" || x.Subresource == "status" || x.Subresource == "scale"
	removes := x.Verb == Delete || x.Verb == DeleteCollection
	if s.over || x.Probe || x.Injected || x.DryRun || passing || !stores || removes && x.Code == http.StatusNotFound {
		return
	}
	i := slices.IndexFunc(s.refusals, func(r *refusal) bool {
		return r.object == key && r.subresource == x.Subresource && r.verb == x.Verb
	})
	if i < 0 {
		if len(s.refusals) == maxRefusals {
			return
		}
		i, s.refusals = len(s.refusals), append(s.refusals, &refusal{object: key, subresource: x.Subresource, verb: x.Verb})
	}
	r := s.refusals[i]
	r.add(x.Time)
	r.code, r.message = x.Code, x.Message
	// A 404 also answers a create in a missing namespace, and a status write where the CRD has no such subresource.
	exists := a.Stored(key.resource, key.namespace, key.name) != nil
	notFound := x.Code == http.StatusNotFound && !exists && !strings.HasPrefix(x.Message, "namespaces ")
	r.rejected = !x.Verb.Reads() && !notFound
}

// endedBy reports whether a successful exchange shows that the refusal no longer stands.
func (r *refusal) endedBy(key objectKey, x *Exchange) bool {
	if r.lacksKind() {
		return r.object.resource == key.resource
	}
	if r.object.name == "" && r.verb == x.Verb {
		key.name = "" // the server generated it
	}
	if r.object != key {
		return false
	}
	return !r.rejected || !x.Probe && !x.DryRun && !x.Verb.Reads() && x.Subresource == r.subresource
}

func (r *refusal) lacksKind() bool {
	ofCollection := r.verb == List || r.verb == Watch || r.verb == Create
	return r.code == http.StatusNotFound && !r.rejected && ofCollection
}

// backsOff reports whether the gaps about doubled several times in a row, as they do when a failure ends the pass.
func (r *refusal) backsOff() bool {
	const enough = 4
	doubled := 0
	for i := 2; i < len(r.recent) && doubled < enough; i++ {
		before, gap := r.recent[i-1].Sub(r.recent[i-2]), r.recent[i].Sub(r.recent[i-1])
		doubled++
		if 2*gap < 3*before || gap > 3*before {
			doubled = 0
		}
	}
	return doubled == enough
}

func (r *refusal) String() string {
	resource := strings.TrimSuffix(r.object.resource.String()+"/"+r.subresource, "/")
	name := strings.Trim(r.object.namespace+"/"+r.object.name, "/")
	request := strings.TrimSpace(fmt.Sprintf("%s of %s %s", r.verb, resource, name))
	return strings.TrimSuffix(fmt.Sprintf("%s, with status %d: %s", request, r.code, r.message), ": ")
}
