package fields

import (
	"maps"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Project returns the part of an unstructured value that set covers. List
// items keep their live order, and a leaf of the set takes the whole value,
// which is how atomic lists and structs are covered without a schema.
func Project(live any, set *fieldpath.Set) any {
	take := func(pe fieldpath.PathElement, v any) any {
		if below, ok := set.Children.Get(pe); ok {
			return Project(v, below)
		}
		return v
	}
	switch live.(type) {
	case map[string]any:
		out := map[string]any{}
		for pe, v := range named(live, set) {
			out[*pe.FieldName] = take(pe, v)
		}
		return out
	case []any:
		out := []any{}
		for pe, item := range named(live, set) {
			out = append(out, take(pe, item))
		}
		return out
	default:
		return live
	}
}

// Absent returns the paths of set at which an unstructured value has nothing.
func Absent(node any, set *fieldpath.Set) *fieldpath.Set {
	var present fieldpath.PathElementMap
	for pe, v := range named(node, set) {
		present.Insert(pe, v)
	}
	absent := &fieldpath.Set{}
	for pe := range set.Members.All() {
		if _, ok := present.Get(pe); !ok {
			absent.Members.Insert(pe)
		}
	}
	for pe := range set.Children.All() {
		v, _ := present.Get(pe)
		if below := Absent(v, set.WithPrefix(pe)); !below.Empty() {
			*absent.Children.Descend(pe) = *below
		}
	}
	return absent
}

// Without returns an unstructured value without the members of set. It does not
// modify node, and shares memory with it.
func Without(node any, set *fieldpath.Set) any {
	switch node := node.(type) {
	case map[string]any:
		out := maps.Clone(node)
		for pe, v := range named(node, set) {
			if set.Members.Has(pe) {
				delete(out, *pe.FieldName)
			} else {
				out[*pe.FieldName] = Without(v, set.WithPrefix(pe))
			}
		}
		return out
	case []any:
		out, keys := []any{}, keyNames(set)
		for i, item := range node {
			if pe, ok := nameOf(set, keys, i, item); !ok {
				out = append(out, item)
			} else if !set.Members.Has(pe) {
				out = append(out, Without(item, set.WithPrefix(pe)))
			}
		}
		return out
	default:
		return node
	}
}

// Removing is [Without], and also drops each list or map that this leaves empty.
func Removing(content map[string]any, set *fieldpath.Set) map[string]any {
	for {
		content = Without(content, set).(map[string]any)
		emptied := &fieldpath.Set{}
		for path := range set.All() {
			if parent := path[:len(path)-1]; len(parent) > 0 && isEmptyAt(content, parent) {
				emptied.Insert(parent)
			}
		}
		set = emptied
		if set.Empty() {
			return content
		}
	}
}

func isEmptyAt(node any, path fieldpath.Path) bool {
	if len(path) == 0 {
		list, isList := node.([]any)
		object, isMap := node.(map[string]any)
		return isList && len(list) == 0 || isMap && len(object) == 0
	}
	for _, child := range named(node, fieldpath.NewSet(path[:1])) {
		return isEmptyAt(child, path[1:])
	}
	return false
}

// Below returns the paths of set that lie strictly below a chain of field names.
func Below(set *fieldpath.Set, names ...string) *fieldpath.Set {
	if len(names) == 0 {
		return set
	}
	out, pe := &fieldpath.Set{}, fieldpath.FieldNameElement(names[0])
	if below := Below(set.WithPrefix(pe), names[1:]...); !below.Empty() {
		*out.Children.Descend(pe) = *below
	}
	return out
}
