package check

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/settle/settle/internal/kube/fields"
)

// everyItem stands in a path for each item of a list.
const everyItem = "*"

// addition is what a platform or another controller puts into an object: an item of the list at path,
// or else the value at path, which is only set where there is none.
type addition struct {
	path  []string
	item  any
	value string
}

func (a addition) String() string {
	var path string
	for _, field := range a.path {
		if field == everyItem {
			path += "[*]"
		} else {
			path = fields.Child(path, field)
		}
	}
	return path
}

// holders returns the maps in obj that have the last field of a path, or would have it.
func holders(obj object, path []string, create bool) []object {
	if len(path) == 1 {
		return []object{obj}
	}
	if path[1] == everyItem {
		var found []object
		items, _ := obj[path[0]].([]any)
		for _, item := range items {
			if inner, ok := item.(object); ok {
				found = append(found, holders(inner, path[2:], create)...)
			}
		}
		return found
	}
	inner, ok := obj[path[0]].(object)
	if !ok {
		inner = object{}
		if create {
			obj[path[0]] = inner
		}
	}
	return holders(inner, path[1:], create)
}

func (a addition) field() string { return a.path[len(a.path)-1] }

// is reports whether an item of a list is the added one, whatever the server has filled in.
func (a addition) is(item any) bool {
	want, isObject := a.item.(object)
	if !isObject {
		return a.item == item
	}
	have, _ := item.(object)
	for k, v := range want {
		if !reflect.DeepEqual(v, have[k]) {
			return false
		}
	}
	return true
}

func (a addition) lackedBy(holder object) bool {
	if a.item == nil {
		return holder[a.field()] == nil
	}
	items, _ := holder[a.field()].([]any)
	return !slices.ContainsFunc(items, a.is)
}

func (a addition) missingFrom(obj object) bool {
	return slices.ContainsFunc(holders(obj, a.path, false), a.lackedBy)
}

func (a addition) addTo(obj object) {
	for _, holder := range where(holders(obj, a.path, true), a.lackedBy) {
		if a.item == nil {
			holder[a.field()] = a.value
			continue
		}
		items, _ := holder[a.field()].([]any)
		holder[a.field()] = append(items, a.item)
	}
}

func (a addition) removeFrom(obj object) {
	for _, holder := range holders(obj, a.path, false) {
		items, isList := holder[a.field()].([]any)
		if isList {
			holder[a.field()] = slices.DeleteFunc(items, a.is)
		} else if a.item == nil && holder[a.field()] == a.value {
			delete(holder, a.field())
		}
	}
}

// amend changes an object in place. A merge patch replaces whole lists, so it is tied to the version that was read.
func (r *run) amend(ctx context.Context, t *target, change func(object)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		r.proxy.Flush()
		stored := r.rec.stored(t.key)
		if stored == nil {
			return nil
		}
		changed, unversioned := stored.DeepCopy(), stored.DeepCopy()
		change(changed.Object)
		if reflect.DeepEqual(changed, stored) {
			return nil
		}
		unversioned.SetResourceVersion("")
		before, err := unversioned.MarshalJSON()
		if err != nil {
			return err
		}
		after, err := changed.MarshalJSON()
		if err != nil {
			return err
		}
		patch, err := jsonpatch.CreateMergePatch(before, after)
		if err != nil {
			return err
		}
		return r.api.patch(ctx, t, types.MergePatchType, json.RawMessage(patch))
	})
}
