package objects

import (
	"encoding/json"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// MergePatch returns the JSON merge patch from base to changed, for either the
// status or all the rest. It leaves alone what changed's Go type cannot hold.
func MergePatch(base, changed client.Object, status bool) (map[string]any, error) {
	original := Like(changed)
	if err := Assign(original, base); err != nil {
		return nil, err
	}
	var sides [2][]byte
	for i, obj := range []client.Object{original, changed} {
		content, err := Content(obj)
		if err != nil {
			return nil, err
		}
		content = maps.Clone(content)
		maps.DeleteFunc(content, func(key string, _ any) bool {
			return (key == "status") != status || key == "apiVersion" || key == "kind"
		})
		if sides[i], err = json.Marshal(content); err != nil {
			return nil, err
		}
	}
	data, err := jsonpatch.CreateMergePatch(sides[0], sides[1])
	if err != nil {
		return nil, err
	}
	var patch map[string]any
	if err := kjson.Unmarshal(data, &patch); err != nil {
		return nil, err
	}
	for _, serverSet := range []string{"selfLink", "resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(patch, "metadata", serverSet)
	}
	if metadata, ok := patch["metadata"].(map[string]any); ok && len(metadata) == 0 {
		delete(patch, "metadata")
	}
	return patch, nil
}

// AddFields adds to a merge patch the values that obj has at these paths, which are in the
// form of the API server's errors, such as status.replicas. It reports whether it added any.
func AddFields(patch map[string]any, obj client.Object, paths []string) bool {
	if len(paths) == 0 {
		return false
	}
	content, err := Content(obj)
	return err == nil && addFields("", patch, content, paths)
}

func addFields(prefix string, patch, content map[string]any, paths []string) (added bool) {
	for key, value := range content {
		changes, merges := patch[key].(map[string]any)
		inner, _ := value.(map[string]any)
		if _, patched := patch[key]; !patched && value != nil && slices.Contains(paths, prefix+key) {
			patch[key], added = value, true
		} else if merges {
			added = addFields(prefix+key+".", changes, inner, paths) || added
		}
	}
	return added
}

// WithStatusOf returns a copy of obj that has the status of other.
func WithStatusOf(obj, other client.Object) (client.Object, error) {
	content, err := Content(Clone(obj))
	if err != nil {
		return nil, err
	}
	theirs, err := Content(Clone(other))
	if err != nil {
		return nil, err
	}
	content["status"] = theirs["status"]
	if content["status"] == nil {
		delete(content, "status")
	}
	return &unstructured.Unstructured{Object: content}, nil
}

// LockedPatch returns a JSON merge patch that only applies to the very version
// of the object that was read.
func LockedPatch(read client.Object, patch map[string]any) (client.Patch, error) {
	metadata, _ := patch["metadata"].(map[string]any)
	if metadata == nil {
		metadata = map[string]any{}
		patch["metadata"] = metadata
	}
	metadata["uid"], metadata["resourceVersion"] = read.GetUID(), read.GetResourceVersion()
	data, err := json.Marshal(patch)
	return client.RawPatch(client.Merge.Type(), data), err
}

// LockedDelete returns options that delete only the very version of the object
// that was read, and its dependents in the background.
func LockedDelete(read client.Object) []client.DeleteOption {
	return []client.DeleteOption{
		client.Preconditions{UID: new(read.GetUID()), ResourceVersion: new(read.GetResourceVersion())},
		client.PropagationPolicy(metav1.DeletePropagationBackground),
	}
}
