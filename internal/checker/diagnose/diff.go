package diagnose

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/redact"
)

// delta is a difference at one path. An absent value is nil.
type delta struct {
	path      string
	old, next any
	// newKeyIn is the path of the map, if the delta adds a key to it.
	newKeyIn string
	// named is set if the values stand under the name of a credential.
	named bool
}

// bookkeeping is metadata that the server maintains.
var bookkeeping = map[string]bool{
	".metadata.resourceVersion":   true,
	".metadata.generation":        true,
	".metadata.managedFields":     true,
	".metadata.uid":               true,
	".metadata.creationTimestamp": true,
	".metadata.selfLink":          true,
	".apiVersion":                 true,
	".kind":                       true,
}

// diff lists the differences between two versions. Unlike a plain diff it stops at a list that was
// permuted, extended or cut, because the whole list is what tells the cause.
func diff(old, next map[string]any) []delta {
	var d differ
	d.maps("", old, next, false)
	return d
}

type differ []delta

func (d *differ) values(path string, old, next any, named bool) {
	switch o := old.(type) {
	case map[string]any:
		if n, ok := next.(map[string]any); ok || next == nil && len(o) > 0 {
			d.maps(path, o, n, named)
			return
		}
	case []any:
		if n, ok := next.([]any); ok {
			d.lists(path, o, n, named)
			return
		}
	case nil:
		if n, ok := next.(map[string]any); ok && len(n) > 0 {
			d.maps(path, nil, n, named)
			return
		}
	}
	*d = append(*d, delta{path: path, old: old, next: next, named: named})
}

func (d *differ) maps(path string, old, next map[string]any, named bool) {
	var keys []string
	for k, v := range next {
		if k != "managedFields" && !equal(old[k], v) {
			keys = append(keys, k)
		}
	}
	for k, v := range old {
		if _, kept := next[k]; !kept && v != nil {
			keys = append(keys, k)
		}
	}
	slices.Sort(keys)
	for _, k := range keys {
		at := fields.Child(path, k)
		if bookkeeping[at] {
			continue
		}
		first := len(*d)
		d.values(at, old[k], next[k], redact.NamesField(old, k, named) || redact.NamesField(next, k, named))
		if old[k] == nil && len(*d) > first {
			(*d)[first].newKeyIn = path
		}
	}
}

func (d *differ) lists(path string, old, next []any, named bool) {
	if len(old) != len(next) || permuted(old, next) {
		*d = append(*d, delta{path: path, old: old, next: next, named: named})
		return
	}
	if key := listKey(old); key != "" && key == listKey(next) {
		was, is := byKey(old, key), byKey(next, key)
		names := slices.Sorted(maps.Keys(is))
		if slices.Equal(names, slices.Sorted(maps.Keys(was))) {
			for _, name := range names {
				if !equal(was[name], is[name]) {
					d.values(item(path, key, name), was[name], is[name], named)
				}
			}
			return
		}
	}
	if slid(old, next) {
		*d = append(*d, delta{path: path, old: old, next: next, named: named})
		return
	}
	for i := range old {
		if !equal(old[i], next[i]) {
			d.values(path+"["+strconv.Itoa(i)+"]", old[i], next[i], redact.NamesItem(old, i, named) ||
				redact.NamesItem(next, i, named))
		}
	}
}

// listKey returns the field that identifies the items of a list, if there is one.
func listKey(list []any) string {
	for _, key := range []string{"name", "type"} {
		if len(list) > 0 && len(byKey(list, key)) == len(list) {
			return key
		}
	}
	return ""
}

func byKey(list []any, key string) map[string]any {
	items := make(map[string]any, len(list))
	for _, v := range list {
		if name := text(v, key); name != "" {
			items[name] = v
		}
	}
	return items
}

// permuted reports whether two lists hold the same items, however those and their own lists are ordered.
func permuted(old, next []any) bool {
	if len(old) != len(next) || len(old) < 2 {
		return false
	}
	a, b := make([]uint64, len(old)), make([]uint64, len(next))
	for i := range old {
		a[i], b[i] = unorderedHash(old[i]), unorderedHash(next[i])
	}
	if slices.Equal(a, b) {
		return false // any permutation is further down
	}
	slices.Sort(a)
	slices.Sort(b)
	return slices.Equal(a, b)
}

// slid reports whether a history of fixed length gained an entry at one end and lost one at the other.
func slid(old, next []any) bool {
	n := len(old)
	return n > 1 && n == len(next) && (equal(old[1:], next[:n-1]) || equal(old[:n-1], next[1:]))
}

func item(path, key, name string) string { return path + "[" + key + "=" + name + "]" }

// Under reports whether path is root or lies below it.
func Under(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
