package check

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/garbage"
)

// collectGarbage does one round of the work of Kubernetes' garbage collector and namespace controller, which
// are not installed with every API server, and take half a minute to notice a CRD.
func (r *run) collectGarbage(ctx context.Context) {
	var graph garbage.Graph
	var keys []key
	r.rec.locked(func() {
		if !r.rec.collecting || !r.rec.garbageChanged {
			return
		}
		r.rec.garbageChanged = false
		graph = r.rec.deleted.Clone()
		for k := range r.rec.created {
			if stored := r.rec.analyzer.Stored(k.resource, k.namespace, k.name); stored != nil {
				keys, graph.Objects = append(keys, k), append(graph.Objects, &unstructured.Unstructured{Object: stored})
			}
		}
	})
	// A failure means that the object has changed or gone, and that brings another round.
	for _, step := range graph.Collect() {
		obj := step.Object
		t := targetOf(keys[slices.Index(graph.Objects, obj)].resource, obj)
		resource, _ := r.api.at(t)
		switch {
		case step.Delete != "":
			_ = resource.Delete(ctx, t.name, metav1.DeleteOptions{
				PropagationPolicy: &step.Delete, Preconditions: metav1.NewUIDPreconditions(string(obj.GetUID())),
			})
		case step.Owners == nil && r.holdingDeletions.Load() && r.isParentResource(t.resource):
			r.rec.locked(func() { r.rec.garbageChanged = true })
		default:
			_ = r.api.patch(ctx, t, types.MergePatchType, json.RawMessage(step.Patch()))
		}
	}
	for _, name := range graph.EmptyNamespaces() {
		r.finalizeNamespace(ctx, name)
	}
}

func (r *run) isParentResource(resource schema.GroupResource) bool {
	return slices.ContainsFunc(r.parents(), func(t *target) bool { return t.resource == resource })
}

func (r *run) finalizeNamespace(ctx context.Context, name string) {
	r.rec.locked(func() { delete(r.rec.deleted.Namespaces, name) })
	namespaces := r.api.client.Resource(namespaceResource)
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if err == nil && namespace.GetDeletionTimestamp() != nil {
		unstructured.RemoveNestedField(namespace.Object, "spec", "finalizers")
		_, _ = namespaces.Update(ctx, namespace, metav1.UpdateOptions{}, "finalize") // it may have gone meanwhile
	}
}

// trackLife keeps what the collector must know of a write. last is the object before it.
func (c *recorder) trackLife(k key, e diagnose.Effect, last object) {
	if e.Routine || e.Outcome == diagnose.Read {
		return
	}
	c.garbageChanged = true
	if e.Outcome == diagnose.Created && len(c.created) < maxEntries {
		c.created[k] = true
	}
	if e.Outcome != diagnose.Deleted {
		return
	}
	delete(c.children, k)
	delete(c.created, k)
	if k.resource == namespaceResource.GroupResource() {
		c.deleted.Namespaces[k.name] = true
	}
	uid, _, _ := unstructured.NestedString(last, "metadata", "uid")
	if c.collecting && uid != "" && len(c.deleted.Gone) < maxDeleted {
		c.deleted.Gone[types.UID(uid)] = k.namespace
	}
}
