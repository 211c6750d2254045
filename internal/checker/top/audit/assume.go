package audit

import (
	"maps"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
)

// assume returns the object that a write logged at the Request level would leave if the server added
// nothing to it, or nil where that takes the schema: for an apply, or a patch that merges lists.
func assume(x *diagnose.Exchange, before map[string]any) map[string]any {
	body, _ := x.Body.(map[string]any)
	switch {
	case body == nil || x.Subresource != "" && x.Subresource != "status":
		return nil
	case x.Verb != diagnose.Patch:
		before = nil
	case body["kind"] != nil || hasDirective(body):
		return nil
	}
	// The request has the version that it replaces, which would look like a change in a write that makes none.
	return overlay(overlay(before, body), map[string]any{"metadata": map[string]any{"resourceVersion": nil, "uid": nil}})
}

func hasDirective(patch map[string]any) bool {
	for key, value := range patch {
		if inner, _ := value.(map[string]any); strings.HasPrefix(key, "$") || hasDirective(inner) {
			return true
		}
	}
	return false
}

// overlay applies a merge patch to a copy of an object.
func overlay(object, patch map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, object)
	for key, value := range patch {
		if inner, ok := value.(map[string]any); ok {
			below, _ := object[key].(map[string]any)
			value = overlay(below, inner)
		}
		result[key] = value
		if value == nil {
			delete(result, key)
		}
	}
	return result
}
