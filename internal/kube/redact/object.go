package redact

import (
	"fmt"
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

const changed = "(hidden, changed)"

// Value returns a copy of a decoded value with its credentials hidden. named says
// that it stands under the name of one, as [NamesField] and [NamesItem] tell.
func (r *Redactor) Value(v any, named bool) any { return transform(v, named, r.leaf) }

func (r *Redactor) leaf(v any, named bool) any {
	text, isText := v.(string)
	if !isText && v != nil {
		text = fmt.Sprint(v)
	}
	switch {
	case isHarmless(text):
		return v
	case named, !isText && len(text) >= minLength && r.match(text).length == len(text):
		return Hidden
	case isText:
		return r.Text(text)
	}
	return v
}

// transform returns a copy of a decoded value, with each scalar replaced by what leaf makes of it.
func transform(v any, named bool, leaf func(v any, named bool) any) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, field := range v {
			out[key] = transform(field, NamesField(v, key, named), leaf)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = transform(item, NamesItem(v, i, named), leaf)
		}
		return out
	}
	return leaf(v, named)
}

// Objects hides the credentials in an object as it is and as it would be, of which either may be nil.
// A hidden value that differs between the two is marked, so that a diff still shows the change.
// It reports whether it hid anything in desired.
func (r *Redactor) Objects(live, desired *unstructured.Unstructured) bool {
	before, after := contentOf(live), contentOf(desired)
	shownBefore, shownAfter := r.object(before), r.object(after)
	if before != nil && after != nil {
		r.hideFormerValues(shownBefore, before, after)
		markChanges(shownBefore, shownAfter, before, after)
	}
	r.hideKeys(shownBefore)
	r.hideKeys(shownAfter)
	if live != nil {
		live.Object = shownBefore
	}
	if desired != nil {
		desired.Object = shownAfter
	}
	return !reflect.DeepEqual(after, shownAfter)
}

func (r *Redactor) hideKeys(v any) {
	switch v := v.(type) {
	case map[string]any:
		for key, field := range maps.Clone(v) {
			r.hideKeys(field)
			if shown := r.Known(key); shown != key {
				delete(v, key)
				v[shown] = field
			}
		}
	case []any:
		for _, item := range v {
			r.hideKeys(item)
		}
	}
}

func isSecret(object map[string]any) bool {
	return object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

// contentOf gives a Secret all its values in one field, and in one encoding.
func contentOf(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	if !isSecret(obj.Object) {
		return obj.Object
	}
	values := secretValues(obj.Object)
	delete(obj.Object, "stringData")
	if len(values) > 0 {
		_ = unstructured.SetNestedStringMap(obj.Object, values, "data") // a field at the top always can be
	}
	// kubectl keeps a copy of what it applied here.
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if len(obj.GetAnnotations()) == 0 {
		obj.SetAnnotations(nil)
	}
	return obj.Object
}

func (r *Redactor) object(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	leaf := r.leaf
	if object["kind"] == "CustomResourceDefinition" { // a schema speaks of credentials, and holds none
		leaf = func(v any, _ bool) any {
			if text, ok := v.(string); ok {
				return r.Known(text)
			}
			return v
		}
	}
	shown := transform(object, false, leaf).(map[string]any)
	data, _ := shown["data"].(map[string]any)
	if isSecret(object) {
		for key := range data {
			data[key] = Hidden
		}
	}
	return shown
}

// hideFormerValues deals with a known value that is new to an object. It may replace
// an earlier one that nobody knows any more, so every line that would go is hidden.
func (r *Redactor) hideFormerValues(shown, before, after map[string]any) {
	had, has := linesOf(before), linesOf(after)
	rotated := false
	for line := range has.Difference(had) {
		rotated = rotated || r.Known(line) != line
	}
	if !rotated {
		return
	}
	going := had.Difference(has)
	eachLeaf(shown, []any{before}, func(leaf any, others []any) any {
		lines, shownLines := split(others[0]), split(leaf)
		switch {
		case !going.HasAny(lines...) || isHarmless(fmt.Sprint(leaf)):
			return leaf
		case len(lines) != len(shownLines):
			return Hidden
		}
		for i, line := range lines {
			if going.Has(line) {
				shownLines[i] = Hidden
			}
		}
		return strings.Join(shownLines, "\n")
	})
}

func split(leaf any) []string { return strings.Split(fmt.Sprint(leaf), "\n") }

func linesOf(object map[string]any) sets.Set[string] {
	lines := sets.New[string]()
	eachLeaf(object, nil, func(leaf any, _ []any) any {
		lines.Insert(split(leaf)...)
		return leaf
	})
	return lines
}

func markChanges(shownBefore, shownAfter, before, after map[string]any) {
	eachLeaf(shownAfter, []any{shownBefore, before, after}, func(leaf any, others []any) any {
		if text, ok := leaf.(string); ok && others[0] == leaf && !reflect.DeepEqual(others[1], others[2]) {
			return strings.Replace(text, Hidden, changed, 1)
		}
		return leaf
	})
}

// eachLeaf replaces the scalars of v in place. visit also gets what the others have at the same path, or nil.
func eachLeaf(v any, others []any, visit func(leaf any, others []any) any) any {
	below := func(child func(other any) any) []any {
		children := make([]any, len(others))
		for i, other := range others {
			children[i] = child(other)
		}
		return children
	}
	switch v := v.(type) {
	case map[string]any:
		for key := range v {
			v[key] = eachLeaf(v[key], below(func(other any) any {
				fields, _ := other.(map[string]any)
				return fields[key]
			}), visit)
		}
	case []any:
		for i := range v {
			v[i] = eachLeaf(v[i], below(func(other any) any {
				if items, _ := other.([]any); i < len(items) {
					return items[i]
				}
				return nil
			}), visit)
		}
	default:
		return visit(v, others)
	}
	return v
}
