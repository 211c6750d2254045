package fields

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Reach says how much of another manager's fields goes with those that we drop.
type Reach bool

const (
	// Exactly takes the dropped fields, and all of a dropped list item.
	Exactly Reach = false
	// WholeStructs takes all of a struct of which we keep nothing, too. Without a
	// schema that cannot be told from a map that has other writers' keys.
	WholeStructs Reach = true
)

// Shared returns what must leave holds for the dropped fields to go. desired is what we still apply.
func Shared(desired any, holds, dropped *fieldpath.Set, reach Reach) *fieldpath.Set {
	return shared(desired, holds, dropped, reach, 0)
}

func shared(desired any, holds, dropped *fieldpath.Set, reach Reach, depth int) *fieldpath.Set {
	var kept fieldpath.PathElementMap
	for pe, v := range named(desired, dropped) {
		kept.Insert(pe, v)
	}
	taken := &fieldpath.Set{}
	for pe := range dropped.Members.All() {
		if holds.Members.Has(pe) {
			taken.Members.Insert(pe)
		}
	}
	for pe := range holds.Children.All() {
		if !mentions(dropped, pe) {
			continue
		}
		theirs := holds.WithPrefix(pe)
		v, stays := kept.Get(pe)
		below := shared(v, theirs, dropped.WithPrefix(pe), reach, depth+1)
		sharing := !below.Empty() || taken.Members.Has(pe)
		if !stays && sharing && (pe.Key != nil || reach == WholeStructs && depth > 0 && isStruct(pe, theirs)) {
			below = theirs
		}
		if below.Empty() {
			continue
		}
		*taken.Children.Descend(pe) = *below
		if !stays && holds.Members.Has(pe) && below.Equals(theirs) {
			taken.Members.Insert(pe) // or it would stay, empty
		}
	}
	return taken
}

// isStruct rules out lists, and the maps in which other writers are usual.
func isStruct(pe fieldpath.PathElement, content *fieldpath.Set) bool {
	if pe.FieldName == nil || slices.Contains([]string{"metadata", "labels", "annotations"}, *pe.FieldName) {
		return false
	}
	for item := range content.Members.All() {
		if item.FieldName == nil {
			return false
		}
	}
	return true
}

// Removed returns what an apply by manager removes: its fields in entries that it lacks in after, unless another
// manager holds them or anything below them. after comes from a dry run, since only the server
// knows the defaults in a list item's key, such as a port's protocol.
func Removed(entries, after []metav1.ManagedFieldsEntry, manager string) (*fieldpath.Set, error) {
	kept, err := AppliedSet(after, manager)
	if err != nil {
		return nil, err
	}
	ours, err := AppliedSet(entries, manager)
	if err != nil {
		return nil, err
	}
	foreign, err := Foreign(entries, manager)
	if err != nil {
		return nil, err
	}
	return unheld(ours, foreign.Union(kept)), nil
}

func unheld(set, held *fieldpath.Set) *fieldpath.Set {
	out := &fieldpath.Set{}
	for pe := range set.Members.All() {
		if !mentions(held, pe) {
			out.Members.Insert(pe)
		}
	}
	for pe := range set.Children.All() {
		if below := unheld(set.WithPrefix(pe), held.WithPrefix(pe)); !below.Empty() {
			*out.Children.Descend(pe) = *below
		}
	}
	return out
}

// HandOver takes set out of manager's Apply entry, so that its next apply leaves those
// fields alone. They go to heir, unless somebody else holds them.
func HandOver(entries []metav1.ManagedFieldsEntry, manager, heir string, set *fieldpath.Set,
) ([]metav1.ManagedFieldsEntry, error) {
	foreign, err := Foreign(entries, manager)
	if err != nil {
		return nil, err
	}
	at := Applied(entries, manager)
	set = set.Difference(foreign)
	if at < 0 || set.Empty() {
		return entries, nil
	}
	entry := entries[at]
	ours, err := SetOf(entry)
	if err != nil {
		return nil, err
	}
	out, err := appendEntry(slices.Delete(slices.Clone(entries), at, at+1), entry, ours.Difference(set))
	if err != nil {
		return nil, err
	}
	entry.Manager, entry.Operation = heir, metav1.ManagedFieldsOperationUpdate
	return appendEntry(out, entry, set)
}

// SameEntries reports whether two lists give each manager the same fields.
func SameEntries(a, b []metav1.ManagedFieldsEntry) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x metav1.ManagedFieldsEntry) bool {
		return !slices.ContainsFunc(b, func(y metav1.ManagedFieldsEntry) bool {
			if x.Manager != y.Manager || x.Operation != y.Operation || x.Subresource != y.Subresource {
				return false
			}
			xs, xErr := SetOf(x)
			ys, yErr := SetOf(y)
			return xErr == nil && yErr == nil && xs.Equals(ys)
		})
	})
}

// Integers returns the members of set, outside any list, at which node has an integer.
func Integers(node any, set *fieldpath.Set) *fieldpath.Set {
	out := &fieldpath.Set{}
	if _, isMap := node.(map[string]any); !isMap {
		return out
	}
	for pe, v := range named(node, set) {
		if _, isInteger := v.(int64); isInteger && set.Members.Has(pe) {
			out.Members.Insert(pe)
		} else if below := Integers(v, set.WithPrefix(pe)); !below.Empty() {
			*out.Children.Descend(pe) = *below
		}
	}
	return out
}

// Contains reports whether live has all that desired has, whatever defaults it has besides.
func Contains(live, desired any) bool {
	switch desired := desired.(type) {
	case map[string]any:
		have, _ := live.(map[string]any)
		for key, v := range desired {
			if !Contains(have[key], v) {
				return false
			}
		}
		return true
	case []any:
		have, _ := live.([]any)
		return slices.EqualFunc(have, desired, Contains)
	default:
		return fmt.Sprint(live) == fmt.Sprint(desired) // a number may be of any Go type
	}
}
