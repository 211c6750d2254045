package watch

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// shareSchemas keeps each distinct part of a cached CRD once. Decoded, a schema takes several
// times its size, and its versions and fields repeat each other. Nothing may modify obj afterwards.
func shareSchemas(obj client.Object) {
	crd, ok := obj.(*unstructured.Unstructured)
	if ok && crd.GroupVersionKind() == crds.Kind && crd.Object["spec"] != nil {
		crd.Object["spec"] = distinctValues{}.share(crd.Object["spec"]).value
	}
}

// distinctValues are the parts of one JSON value, each under a key that only an equal one has.
type distinctValues map[string]distinctValue

type distinctValue struct {
	id    string
	value any
}

func (known distinctValues) share(node any) distinctValue {
	var key []byte
	part := func(child any) any {
		shared := known.share(child)
		key = append(key, shared.id...)
		return shared.value
	}
	switch content := node.(type) {
	case map[string]any:
		key = append(key, '{')
		object := make(map[string]any, len(content))
		for _, name := range slices.Sorted(maps.Keys(content)) {
			object[part(name).(string)] = part(content[name])
		}
		node = object
	case []any:
		key = append(key, '[')
		list := make([]any, len(content))
		for i, item := range content {
			list[i] = part(item)
		}
		node = list
	case string:
		key = append(append(key, '"'), content...)
	default:
		key = fmt.Appendf(key, "%T %[1]v", content)
	}
	first, seen := known[string(key)]
	if !seen {
		first = distinctValue{strconv.Itoa(len(known)) + ",", node}
		known[string(key)] = first
	}
	return first
}
