package fields

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Applied returns the index of manager's Apply entry for the main resource, or -1.
func Applied(entries []metav1.ManagedFieldsEntry, manager string) int {
	return slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	})
}

// SetOf parses the fields that an entry owns.
func SetOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	set := &fieldpath.Set{}
	if len(entry.FieldsV1.GetRawBytes()) == 0 {
		return set, nil
	}
	if err := set.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
		return nil, fmt.Errorf("parsing the managed fields of %q: %w", entry.Manager, err)
	}
	return set, nil
}

// AppliedSet returns the fields that manager has applied, which may be none.
func AppliedSet(entries []metav1.ManagedFieldsEntry, manager string) (*fieldpath.Set, error) {
	if at := Applied(entries, manager); at >= 0 {
		return SetOf(entries[at])
	}
	return &fieldpath.Set{}, nil
}

// Foreign returns the fields held by any entry but manager's Apply entry.
func Foreign(entries []metav1.ManagedFieldsEntry, manager string) (*fieldpath.Set, error) {
	all, ours := &fieldpath.Set{}, Applied(entries, manager)
	for i, entry := range entries {
		if i == ours {
			continue
		}
		set, err := SetOf(entry)
		if err != nil {
			return nil, err
		}
		all = all.Union(set)
	}
	return all, nil
}

// Claim moves the fields that wanted chooses from other entries to manager's
// Apply entry, so that its next apply removes those that it leaves out. It
// returns nil if there is nothing to move.
func Claim(entries []metav1.ManagedFieldsEntry, manager, apiVersion string,
	wanted func(entry metav1.ManagedFieldsEntry, holds *fieldpath.Set) *fieldpath.Set,
) ([]metav1.ManagedFieldsEntry, error) {
	ours := metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion, FieldsType: "FieldsV1",
	}
	moved := &fieldpath.Set{}
	oursAt := Applied(entries, manager)
	var out []metav1.ManagedFieldsEntry
	for i, entry := range entries {
		if i == oursAt {
			ours = entry
			continue
		}
		set, err := SetOf(entry)
		if err != nil {
			return nil, err
		}
		taken := wanted(entry, set)
		if taken.Empty() {
			out = append(out, entry)
			continue
		}
		moved = moved.Union(taken)
		if out, err = appendEntry(out, entry, set.Difference(taken)); err != nil {
			return nil, err
		}
	}
	if moved.Empty() {
		return nil, nil
	}
	owned, err := SetOf(ours)
	if err != nil {
		return nil, err
	}
	return appendEntry(out, ours, owned.Union(moved))
}

// Disown takes a field from manager's entries. Whoever applies it next then meets no conflict.
func Disown(
	entries []metav1.ManagedFieldsEntry, manager string, path fieldpath.Path,
) (out []metav1.ManagedFieldsEntry, _ error) {
	for _, entry := range entries {
		if entry.Manager != manager || entry.Subresource != "" {
			out = append(out, entry)
			continue
		}
		set, err := SetOf(entry)
		if err == nil {
			out, err = appendEntry(out, entry, set.Difference(fieldpath.NewSet(path)))
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func appendEntry(
	entries []metav1.ManagedFieldsEntry, entry metav1.ManagedFieldsEntry, set *fieldpath.Set,
) ([]metav1.ManagedFieldsEntry, error) {
	if set.Empty() {
		return entries, nil
	}
	raw, err := set.ToJSON()
	if err != nil {
		return nil, fmt.Errorf("encoding the managed fields of %q: %w", entry.Manager, err)
	}
	entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
	return append(entries, entry), nil
}

// Rivals names the managers whose fields a repair by manager has changed. entries and drifted are the object before
// it, and repaired the one after. Removing a field leaves no trace in managedFields, so if nobody's fields changed
// it names the last to write in a part that did, such as the spec.
func Rivals(entries []metav1.ManagedFieldsEntry, drifted, repaired map[string]any, manager string) ([]string, error) {
	var rivals []string
	var latest metav1.ManagedFieldsEntry
	for _, entry := range entries {
		if entry.Manager == manager || entry.Subresource == "status" {
			continue
		}
		holds, err := SetOf(entry)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(Project(drifted, holds), Project(repaired, holds)) {
			rivals = append(rivals, entry.Manager)
		}
		if wroteWhereItChanged(holds, drifted, repaired) && (latest.Time == nil || !entry.Time.Before(latest.Time)) {
			latest = entry
		}
	}
	if rivals == nil && latest.Manager != "" {
		return []string{latest.Manager}, nil
	}
	slices.Sort(rivals)
	return slices.Compact(rivals), nil
}

func wroteWhereItChanged(holds *fieldpath.Set, before, after map[string]any) bool {
	for name, value := range after {
		if name != "metadata" && !Below(holds, name).Empty() && !reflect.DeepEqual(before[name], value) {
			return true
		}
	}
	return false
}
