package settletest

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/kube/apitap"
)

// Request is one request to the API server.
type Request struct {
	Time time.Time
	// Verb is get, list, watch, create, update, patch, apply, delete or deletecollection.
	Verb string
	// Group and Resource ("apps", "deployments") are empty for discovery and the like.
	Group, Resource, Subresource string
	Namespace, Name              string
	// URL is the path and query.
	URL    string
	DryRun bool
	// Body is what was sent: JSON, or protobuf for most typed objects of built-in kinds.
	Body []byte
	// Code is the HTTP status, or 0 while there is no response.
	Code int
}

// IsWrite reports whether the request tries to change an object, whatever
// comes of it: conflicts, no-ops and status updates are writes. Events, Leases,
// dry runs, and access or token reviews are not.
func (r Request) IsWrite() bool {
	switch r.Group {
	case "authentication.k8s.io", "authorization.k8s.io", "coordination.k8s.io":
		return false
	}
	return !r.IsRead() && !r.DryRun && !r.isEvent()
}

// IsRead reports whether the request is a get, a list or a watch.
func (r Request) IsRead() bool { return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" }

// isEvent reports whether the request tries to record an Event.
func (r Request) isEvent() bool {
	return !r.IsRead() && r.Resource == "events" && (r.Group == "" || r.Group == "events.k8s.io")
}

// String returns a line such as "patch sites/status default/web: 409".
func (r Request) String() string {
	target := r.URL
	if r.Resource != "" {
		target = strings.TrimSpace(path.Join(r.Resource, r.Subresource) + " " + path.Join(r.Namespace, r.Name))
	}
	if r.DryRun {
		target += " (dry run)"
	}
	if r.Code == 0 {
		return fmt.Sprintf("%s %s: no response", r.Verb, target)
	}
	return fmt.Sprintf("%s %s: %d", r.Verb, target, r.Code)
}

// Requests is a list of requests, oldest first.
type Requests []Request

// Where returns the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	var matching Requests
	for _, r := range rs {
		if match(r) {
			matching = append(matching, r)
		}
	}
	return matching
}

// To returns the requests for one resource, such as "secrets", and its subresources.
func (rs Requests) To(resource string) Requests {
	return rs.Where(func(r Request) bool { return r.Resource == resource })
}

// String lists the first requests, each on a new line with the start of its
// body, unless that is a Secret's or is not JSON.
func (rs Requests) String() string {
	const maxRequests, maxBody = 30, 400
	var b strings.Builder
	for i, r := range rs {
		if i == maxRequests {
			fmt.Fprintf(&b, "\n  and %d more", len(rs)-i)
			break
		}
		fmt.Fprintf(&b, "\n  %s %s", r.Time.Format("15:04:05.000"), r)
		if r.Resource != "secrets" && json.Valid(r.Body) {
			fmt.Fprintf(&b, " %.*s", maxBody, strings.TrimSpace(string(r.Body)))
		}
	}
	return b.String()
}

func describe(req *apitap.Request) Request {
	r := Request{
		Time: time.Now(), Verb: req.Verb, URL: req.URL.RequestURI(), DryRun: req.DryRun, Body: req.Body.Data,
		Group: req.Resource.Group, Resource: req.Resource.Resource, Subresource: req.Subresource,
		Namespace: req.Namespace, Name: req.Name,
	}
	switch {
	case r.Verb == "create" && r.Name == "":
		r.Name, _, _ = unstructured.NestedString(req.Body.Object(), "metadata", "name")
	case strings.HasPrefix(req.Body.MediaType, "application/apply-patch"):
		r.Verb = "apply"
	}
	return r
}
