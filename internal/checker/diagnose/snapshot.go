package diagnose

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// content is an object of any kind, as it was decoded from JSON.
type content = map[string]any

// Snapshot is the state in which a trial came to rest after one move, such as an edit.
type Snapshot struct {
	// Parents are the samples that the operator is about. Children are what it made, and the other samples.
	Parents, Children []content
	// Actions are the operator's since the move, and Log holds the [Notable] lines that it printed.
	Actions []Action
	Log     []string
}

// Action is a write of the operator's, whatever came of it, or an Event about Object.
type Action struct {
	Effect
	Verb        Verb
	Subresource string
	// Code and Message are those of a failure. An Event has a Message too.
	Code    int
	Message string
	// Injected marks a failure that the observer made up, and Event a report that stores nothing.
	Injected, Event bool
}

// ActionOf returns what an exchange adds to a trial's record, if anything. e is what [Analyzer.Observe] made of it.
func ActionOf(x *Exchange, e Effect) (Action, bool) {
	action := Action{
		Effect: e, Verb: x.Verb, Subresource: x.Subresource, Code: x.Code, Message: x.Message, Injected: x.Injected,
	}
	if x.Probe || x.Verb.Reads() || x.DryRun {
		return Action{}, false
	}
	if !isEvent(x.Resource.GroupResource()) {
		return action, !e.Routine && e.Outcome != Unchanged
	}
	// A repeated Event is a patch of its count, so only the answer has its text.
	about := dig(x.Stored, "involvedObject")
	if about == nil {
		about = dig(x.Stored, "regarding")
	}
	action.Object = Ref{text(about, "apiVersion"), text(about, "kind"), text(about, "namespace"), text(about, "name")}
	action.Event, action.Message = true, cmp.Or(text(x.Stored, "message"), text(x.Stored, "note"))
	return action, text(x.Stored, "type") == "Warning" || refusalWords.MatchString(action.Message)
}

// Landed reports whether the action changed what is stored.
func (a Action) Landed() bool { return !a.Event && a.Outcome != Failed && a.Outcome != Written }

// RollsPods reports whether the action changed the pod template of a workload that then replaces its Pods.
func (a Action) RollsPods() bool {
	return isRolledOut(a.Object) &&
		slices.ContainsFunc(a.Changes, func(c Change) bool { return Under(c.Path, ".spec.template") })
}

// rejected reports whether the server refused a write for its content.
func (a Action) rejected() bool {
	codes := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}
	return !a.Event && !a.Injected && slices.Contains(codes, a.Code)
}

// String is as in "the update of the status of Widget default/web".
func (a Action) String() string {
	noun := map[Outcome]string{Created: "creation", Deleted: "deletion"}[a.Outcome]
	if a.Subresource != "" {
		return "the " + string(a.Verb) + " of the " + a.Subresource + " of " + a.Object.String()
	}
	return "the " + cmp.Or(noun, string(a.Verb)) + " of " + a.Object.String()
}

// Writes returns the actions that changed what is stored, in their order.
func (s Snapshot) Writes() []Action { return filter(s.Actions, Action.Landed) }

// Created reports whether the operator made a child.
func (s Snapshot) Created() bool {
	return slices.ContainsFunc(s.Writes(), func(a Action) bool { return a.Outcome == Created })
}

// Writers names who wrote, for a finding.
func (s Snapshot) Writers() []string { return writers(s) }

func writers(snapshots ...Snapshot) []string {
	names := []string{}
	for _, s := range snapshots {
		for _, a := range s.Writes() {
			names = union(names, []string{a.Writer}, maxWriters)
		}
	}
	return names
}

// Ready reports whether the status of every parent says so.
func (s Snapshot) Ready() bool {
	return !slices.ContainsFunc(s.Parents, func(p content) bool { return statementOf(p["status"]).readiness != ready })
}

// Unready reports whether the status of a parent says that it is not ready. One that says nothing is neither.
func (s Snapshot) Unready() bool {
	return slices.ContainsFunc(s.Parents, func(p content) bool {
		says := statementOf(p["status"]).readiness
		return says == notReady || says == failed
	})
}

// Kinds returns the kinds of the children, sorted. Jobs come and go, and are left out.
func (s Snapshot) Kinds() []string {
	var kinds []string
	for _, child := range s.Children {
		if kind := text(child, "kind"); kind != "Job" {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func (s Snapshot) parent(ref Ref) content {
	for _, p := range s.Parents {
		if refOf(p).sameObject(ref) {
			return p
		}
	}
	return nil
}

// Renamed returns the snapshot as it would be in another namespace. from must occur in nothing else.
func (s Snapshot) Renamed(from, to string) Snapshot {
	rename := strings.NewReplacer(from, to).Replace
	out := Snapshot{Actions: slices.Clone(s.Actions)}
	for _, p := range s.Parents {
		out.Parents = append(out.Parents, replaceIn(p, rename))
	}
	for _, child := range s.Children {
		out.Children = append(out.Children, replaceIn(child, rename))
	}
	for i := range out.Actions {
		a := &out.Actions[i]
		a.Object.Namespace, a.Object.Name = rename(a.Object.Namespace), rename(a.Object.Name)
		a.Message = rename(a.Message)
	}
	for _, line := range s.Log {
		out.Log = append(out.Log, rename(line))
	}
	return out
}

// replaceIn copies an object with every key and string replaced, the encoded values of a Secret too.
func replaceIn(object content, replace func(string) string) content {
	out := replaceStrings(object, replace).(content)
	if data, ok := object["data"].(content); ok && isSecret(refOf(object)) {
		encoded := content{}
		for key, value := range data {
			encoded[replace(key)] = base64.StdEncoding.EncodeToString([]byte(replace(render(decodeSecret(value)))))
		}
		out["data"] = encoded
	}
	return out
}

func replaceStrings(value any, replace func(string) string) any {
	switch v := value.(type) {
	case string:
		return replace(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = replaceStrings(item, replace)
		}
		return out
	case content:
		out := make(content, len(v))
		for key, item := range v {
			if key != "managedFields" {
				out[replace(key)] = replaceStrings(item, replace)
			}
		}
		return out
	}
	return value
}

func refOf(object content) Ref {
	metadata := object["metadata"]
	return Ref{text(object, "apiVersion"), text(object, "kind"), text(metadata, "namespace"), text(metadata, "name")}
}

func (r Ref) sameObject(other Ref) bool {
	return r.GroupKind() == other.GroupKind() && r.Namespace == other.Namespace && r.Name == other.Name
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}
