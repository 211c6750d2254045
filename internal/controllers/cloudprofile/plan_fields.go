package cloudprofile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/internal/controllers/cloudprofile/planreport"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/kube/fields"
)

// otherChanges names the fields that differ, apart from what a [render.Change] tells. A new profile has none.
func otherChanges(live, desired *unstructured.Unstructured) []string {
	if live == nil {
		return nil
	}
	before, after := splitVersions(live), splitVersions(desired)
	var changes []string
	for _, list := range []string{"machineTypes", "regions", "volumeTypes"} {
		changes = append(changes, alignByName(before.rest, after.rest, list)...)
	}
	for _, path := range fields.Paths(before.rest, after.rest) {
		changes = append(changes, strings.TrimPrefix(path, "."))
	}
	for _, list := range slices.Sorted(maps.Keys(after.versions)) {
		counts := map[string]int{}
		for name, is := range after.versions[list] {
			if was, stays := before.versions[list][name]; stays {
				for _, key := range changedKeys(was, is) {
					counts[key]++
				}
			}
		}
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			changes = append(changes, fmt.Sprintf("%s of %s of %s", key, planreport.Count(counts[key], "version"), list))
		}
	}
	if changes != nil || !reflect.DeepEqual(before.states, after.states) {
		return changes
	}
	// These mostly follow from other changes, and are reported only if there are no others.
	if !reflect.DeepEqual(live.Object["spec"], desired.Object["spec"]) {
		changes = append(changes, "the order of a list")
	}
	if live.GetAnnotations()[render.ClocksAnnotation] != desired.GetAnnotations()[render.ClocksAnnotation] {
		changes = append(changes, "the annotation "+render.ClocksAnnotation)
	}
	return changes
}

// alignByName leaves in a list of both specs the items that both have, in one order, so that one more or less does not
// hide a change to another. It returns the paths of the others.
func alignByName(before, after map[string]any, list string) (paths []string) {
	byName := func(profile map[string]any) map[string]any {
		items, _, _ := unstructured.NestedSlice(profile, "spec", list)
		named := map[string]any{}
		for _, item := range items {
			content, _ := item.(map[string]any)
			named[fmt.Sprint(content["name"])] = item
		}
		return named
	}
	was, is := byName(before), byName(after)
	var wasShared, isShared []any
	for _, name := range sets.List(sets.KeySet(was).Union(sets.KeySet(is))) {
		if was[name] == nil || is[name] == nil {
			paths = append(paths, fmt.Sprintf("spec.%s[name=%s]", list, name))
		} else {
			wasShared, isShared = append(wasShared, was[name]), append(isShared, is[name])
		}
	}
	_ = unstructured.SetNestedSlice(before, wasShared, "spec", list) // both have a spec
	_ = unstructured.SetNestedSlice(after, isShared, "spec", list)
	return paths
}

// splitProfile is a CloudProfile with its versions set apart, by the name of their list and their own.
type splitProfile struct {
	// rest has the images as a map, so that one more does not hide a change to another.
	rest     map[string]any
	versions map[string]map[string]map[string]any
	// states are the classifications and dates, which versions lack.
	states map[[2]string][2]any
}

func splitVersions(profile *unstructured.Unstructured) splitProfile {
	s := splitProfile{profile.DeepCopy().Object, map[string]map[string]map[string]any{}, map[[2]string][2]any{}}
	unstructured.RemoveNestedField(s.rest, "metadata", "annotations", render.ClocksAnnotation)
	if annotations, _, _ := unstructured.NestedStringMap(s.rest, "metadata", "annotations"); len(annotations) == 0 {
		unstructured.RemoveNestedField(s.rest, "metadata", "annotations")
	}
	spec, _ := s.rest["spec"].(map[string]any)
	kubernetes, _ := spec["kubernetes"].(map[string]any)
	s.takeVersions("Kubernetes", kubernetes)
	images, _ := spec["machineImages"].([]any)
	byName := map[string]any{}
	for _, item := range images {
		image, _ := item.(map[string]any)
		name, _ := image["name"].(string)
		s.takeVersions(name, image)
		delete(image, "name")
		byName[name] = image
	}
	if spec != nil {
		spec["machineImages"] = byName
	}
	return s
}

func (s splitProfile) takeVersions(list string, from map[string]any) {
	items, _ := from["versions"].([]any)
	delete(from, "versions")
	s.versions[list] = map[string]map[string]any{}
	for _, item := range items {
		v, _ := item.(map[string]any)
		name, _ := v["version"].(string)
		s.versions[list][name], s.states[[2]string{list, name}] = v, [2]any{v["classification"], v["expirationDate"]}
		delete(v, "classification")
		delete(v, "expirationDate")
	}
}

func changedKeys(before, after map[string]any) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(key string) bool {
		return reflect.DeepEqual(before[key], after[key])
	})
}
