package objects

import (
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/fields"
)

// SpareHiddenKeys rewrites a merge patch that was computed from a partial view of an
// object. Where it removes a map, it now removes only the keys that the view shows. Where
// it removes a list, it now empties it, for [SpareHiddenItems] to find.
func SpareHiddenKeys(patch map[string]any, view client.Object) error {
	shown, err := Content(view)
	spareKeys(patch, shown)
	return err
}

func spareKeys(patch, shown map[string]any) {
	for key, change := range patch {
		if _, isList := shown[key].([]any); isList && change == nil {
			patch[key] = []any(nil) // still null as JSON
		}
		inner, isMap := shown[key].(map[string]any)
		changes, merges := change.(map[string]any)
		if !isMap || change != nil && !merges {
			continue
		}
		if change == nil {
			changes = make(map[string]any, len(inner))
			for name := range inner {
				changes[name] = nil
			}
		}
		spareKeys(changes, inner)
		patch[key] = changes
		if len(changes) == 0 {
			delete(patch, key)
		}
	}
}

// ReplacesList reports whether a merge patch holds a list.
func ReplacesList(patch map[string]any) bool {
	for _, change := range patch {
		inner, _ := change.(map[string]any)
		if _, isList := change.([]any); isList || ReplacesList(inner) {
			return true
		}
	}
	return false
}

// SpareHiddenItems rewrites the lists in a merge patch that was computed from a partial
// view of whole, so that they keep what the view hides.
func SpareHiddenItems(patch map[string]any, view, whole client.Object) error {
	shown, err := Content(view)
	if err != nil {
		return err
	}
	all, err := Content(whole)
	if err != nil {
		return err
	}
	return spareItems("", patch, shown, all)
}

func spareItems(path string, patch, shown, whole map[string]any) (err error) {
	for key, change := range patch {
		switch change := change.(type) {
		case map[string]any:
			innerShown, _ := shown[key].(map[string]any)
			innerWhole, _ := whole[key].(map[string]any)
			err = spareItems(fields.Child(path, key), change, innerShown, innerWhole)
		case []any:
			shownItems, _ := shown[key].([]any)
			wholeItems, _ := whole[key].([]any)
			var ok bool
			patch[key], ok = mergeList(shownItems, change, wholeItems)
			if !ok {
				err = fmt.Errorf("the projection hides a part of an item of %s that the patch would change",
					fields.Child(path, key))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mergeList does to whole what turned shown into wanted. A new item takes the place of one that
// went, since it is probably that one, changed. It fails if an item that went is not in whole.
func mergeList(shown, wanted, whole []any) (merged []any, ok bool) {
	if reflect.DeepEqual(shown, whole) {
		return wanted, true
	}
	removed, added := without(shown, wanted), without(without(wanted, shown), whole)
	if len(without(removed, whole)) > 0 {
		return nil, false
	}
	for _, item := range whole {
		switch {
		case !contains(removed, item):
			merged = append(merged, item)
		case len(added) > 0:
			merged, added = append(merged, added[0]), added[1:]
		}
	}
	return append(merged, added...), true
}

func contains(list []any, item any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(item, other) })
}

func without(list, others []any) []any {
	return slices.DeleteFunc(slices.Clone(list), func(item any) bool { return contains(others, item) })
}
