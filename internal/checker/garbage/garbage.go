// Package garbage decides what Kubernetes' garbage collector and namespace controller would do next. It does no I/O.
package garbage

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Graph is what is known of a cluster. An owner that is neither among the objects nor gone is taken to exist.
type Graph struct {
	Objects []*unstructured.Unstructured
	// Gone holds the namespace of each object that was deleted, and Namespaces those that are being deleted.
	Gone       map[types.UID]string
	Namespaces map[string]bool
}

// Clone copies the maps.
func (g Graph) Clone() Graph { return Graph{g.Objects, maps.Clone(g.Gone), maps.Clone(g.Namespaces)} }

// Step is one write. With neither Delete nor Owners, it removes the finalizer foregroundDeletion.
type Step struct {
	Object *unstructured.Unstructured
	// Delete is the policy with which the object is deleted.
	Delete metav1.DeletionPropagation
	// Owners are the references that it keeps.
	Owners []metav1.OwnerReference
}

// Patch returns the merge patch of a step that is no deletion. It applies only to the version that was seen.
func (s Step) Patch() []byte {
	metadata := map[string]any{"resourceVersion": s.Object.GetResourceVersion(), "ownerReferences": s.Owners}
	if s.Owners == nil {
		delete(metadata, "ownerReferences")
		metadata["finalizers"] = slices.DeleteFunc(s.Object.GetFinalizers(), func(name string) bool {
			return name == metav1.FinalizerDeleteDependents
		})
	}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata}) // these types always encode
	return patch
}

// Collect returns the writes that are due now.
func (g Graph) Collect() []Step {
	byUID, dependents := map[types.UID]*unstructured.Unstructured{}, map[types.UID][]metav1.OwnerReference{}
	for _, obj := range g.Objects {
		byUID[obj.GetUID()] = obj
		for _, ref := range obj.GetOwnerReferences() {
			dependents[ref.UID] = append(dependents[ref.UID], ref)
		}
	}
	var steps []Step
	for _, obj := range g.Objects {
		if obj.GetDeletionTimestamp() != nil {
			if awaitsDependents(obj) && !slices.ContainsFunc(dependents[obj.GetUID()], blocks) {
				steps = append(steps, Step{Object: obj})
			}
			continue
		}
		refs := obj.GetOwnerReferences()
		kept, awaited := g.remainingOwners(obj, byUID)
		switch {
		case g.Namespaces[obj.GetNamespace()]:
			steps = append(steps, Step{Object: obj, Delete: metav1.DeletePropagationBackground})
		case len(kept) == len(refs):
		case len(kept) > 0:
			steps = append(steps, Step{Object: obj, Owners: kept})
		case awaited && len(dependents[obj.GetUID()]) > 0:
			steps = append(steps, Step{Object: obj, Delete: metav1.DeletePropagationForeground})
		default:
			steps = append(steps, Step{Object: obj, Delete: metav1.DeletePropagationBackground})
		}
	}
	return steps
}

// remainingOwners also reports whether an owner waits for obj to go.
func (g Graph) remainingOwners(obj *unstructured.Unstructured, byUID map[types.UID]*unstructured.Unstructured) (
	kept []metav1.OwnerReference, awaited bool,
) {
	for _, ref := range obj.GetOwnerReferences() {
		namespace, gone := g.Gone[ref.UID]
		owner := byUID[ref.UID]
		if owner != nil {
			namespace = owner.GetNamespace()
		}
		switch {
		case obj.GetNamespace() == "" && namespace != "":
			return obj.GetOwnerReferences(), false // the collector cannot look up such an owner, and gives up
		case owner != nil && awaitsDependents(owner):
			awaited = true
		case !gone:
			kept = append(kept, ref)
		}
	}
	return kept, awaited
}

func awaitsDependents(obj *unstructured.Unstructured) bool {
	return obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

func blocks(ref metav1.OwnerReference) bool {
	return ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
}

// EmptyNamespaces returns those that are being deleted and hold no object any more.
func (g Graph) EmptyNamespaces() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.Namespaces)), func(name string) bool {
		return slices.ContainsFunc(g.Objects, func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() == name })
	})
}
