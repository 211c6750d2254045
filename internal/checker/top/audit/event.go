package audit

import (
	"bytes"
	"hash/maphash"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
)

type stage uint8

const (
	completed stage = iota
	started
	received
)

// event is one stage of one request, whichever format it came in. Its fields are exported for gob.
type event struct {
	// Time is when the request was received, in nanoseconds. A write that answers another is received
	// after it, but may well be completed before it.
	Time int64
	// OwnTime says that Time is the API server's, and so the same at every stage, and not a log service's.
	OwnTime bool
	Stage   stage
	ID      uint64
	// source numbers the file.
	source int32

	User, Agent, Manager string

	Verb        diagnose.Verb
	Resource    schema.GroupVersionResource
	Subresource string
	Namespace   string
	Name        string
	Selector    string
	DryRun      bool
	Code        int

	// The bodies are kept only where the diagnosis has a use for them.
	Request, Response []byte
	// OutOfScope marks a Secret that the user did not ask about, and that is read only to hide its values.
	OutOfScope bool
}

// weight estimates the bytes that an event occupies.
func (e *event) weight() int { return 400 + len(e.Request) + len(e.Response) }

func (e *event) isSecret() bool { return e.Resource.Resource == "secrets" && e.Resource.Group == "" }

// stateless reports whether the request has no bearing on a stored object, whatever its verb.
func (e *event) stateless() bool {
	switch e.Subresource {
	case "token", "exec", "attach", "portforward", "proxy", "log":
		return true
	}
	return e.Resource.Resource == ""
}

func (e *event) writes() bool { return !e.Verb.Reads() && !e.DryRun && !e.stateless() }

var seed = maphash.MakeSeed()

// interner saves allocating the strings that a log repeats without end.
type interner [8192]string

func (t *interner) get(b []byte) string {
	if len(b) == 0 || len(b) > 256 {
		return string(b)
	}
	slot := &t[maphash.Bytes(seed, b)%uint64(len(t))]
	if *slot != string(b) {
		*slot = string(b)
	}
	return *slot
}

// maxName is far above the longest name, user or selector that means anything.
const maxName = 1024

func (t *interner) name(b []byte) string { return t.get(b[:min(len(b), maxName)]) }

// readQuery takes from a request's address what the event has no field for.
func (e *event) readQuery(uri []byte, names *interner) {
	_, query, _ := bytes.Cut(uri, []byte("?"))
	for len(query) > 0 {
		var pair []byte
		pair, query, _ = bytes.Cut(query, []byte("&"))
		key, value, _ := bytes.Cut(pair, []byte("="))
		switch string(key) {
		case "fieldManager":
			e.Manager = names.name(value)
			if plain, err := url.QueryUnescape(e.Manager); err == nil {
				e.Manager = plain
			}
		case "dryRun":
			e.DryRun = true
		case "labelSelector", "fieldSelector", "continue": // the pages of one list are not repeats of it
			e.Selector += names.name(value)
		}
	}
}

// readURI names the object of an event without an objectRef, as AKS describes those of lists.
func (e *event) readURI(uri []byte) {
	path, _, _ := bytes.Cut(uri[:min(len(uri), maxName)], []byte("?"))
	if rest, core := strings.CutPrefix(string(path), "/api/v1/"); core {
		e.readPath("", "v1", rest)
	} else if parts := strings.SplitN(rest, "/", 5); len(parts) == 5 && parts[1] == "apis" {
		e.readPath(parts[2], parts[3], parts[4])
	}
}

// readPath names the object from "namespaces/NS/RESOURCE/NAME/SUBRESOURCE" or a part of that.
func (e *event) readPath(group, version, rest string) {
	parts := strings.SplitN(rest, "/", 6)
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		e.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	e.Resource = schema.GroupVersionResource{Group: group, Version: version, Resource: parts[0]}
	e.Name, e.Subresource = parts[1], parts[2]
}
