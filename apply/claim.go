package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// claim prepares live for an apply. It makes ours the fields that the apply is to
// remove but that other managers hold, and drops the references that must go: the
// server refuses a second controller. It returns live itself if there is nothing to do.
func (s *Set) claim(ctx context.Context, c *child, live client.Object, managers []metav1.ManagedFieldsEntry,
	reach fields.Reach,
) (client.Object, error) {
	entries, _, err := s.planClaim(ctx, c, live, managers, reach)
	if err != nil {
		return nil, err
	}
	metadata := map[string]any{}
	if entries != nil && !fields.SameEntries(entries, live.GetManagedFields()) {
		metadata["managedFields"] = entries
	}
	if refs, unwanted := live.GetOwnerReferences(), s.isUnwantedReference(c); slices.ContainsFunc(refs, unwanted) {
		metadata["ownerReferences"] = slices.DeleteFunc(slices.Clone(refs), unwanted)
	}
	if len(metadata) == 0 {
		return live, nil
	}
	return s.patch(ctx, c.id, live, map[string]any{"metadata": metadata})
}

// planClaim returns the managedFields that an apply needs, or nil if managers will
// do, and the count that they keep it from removing.
func (s *Set) planClaim(ctx context.Context, c *child, live client.Object, managers []metav1.ManagedFieldsEntry,
	reach fields.Reach,
) (entries []metav1.ManagedFieldsEntry, replicas *fieldpath.Set, _ error) {
	manager := s.applier.FieldManager
	ours, err := fields.AppliedSet(managers, manager)
	if err != nil {
		return nil, nil, err
	}
	dropped := fields.Absent(c.desired.Object, ours)
	adopting := live.GetLabels()[OwnerLabel] == "" || fields.Applied(managers, manager) < 0
	wanted := func(entry metav1.ManagedFieldsEntry, holds *fieldpath.Set) *fieldpath.Set {
		if c.isPredecessor(entry) || adopting && entry.Manager == manager && entry.Subresource == "" {
			return holds
		}
		taken := &fieldpath.Set{}
		if len(c.subtree) > 0 {
			taken = fields.Absent(c.desired.Object, fields.Below(holds, c.subtree...))
		}
		if !dropped.Empty() && s.cameBefore(entry, holds) {
			taken = taken.Union(fields.Shared(c.desired.Object, holds, dropped, reach))
		}
		return c.withoutExcepted(taken)
	}

	removed := dropped
	if entries, err = fields.Claim(managers, manager, c.apiVersion(), wanted); err != nil {
		return nil, nil, err
	}
	if entries != nil {
		if ours, err = fields.AppliedSet(entries, manager); err != nil {
			return nil, nil, err
		}
		removed = fields.Absent(c.desired.Object, ours)
	}
	if removed.Empty() {
		return entries, removed, nil
	}
	content, err := objects.Content(live)
	if err != nil {
		return nil, nil, err
	}
	replicas, err = s.replicasAmong(ctx, c, content, removed, managers)
	if err != nil || replicas.Empty() {
		return entries, replicas, err
	}
	entries, err = fields.Claim(managers, manager, c.apiVersion(),
		func(entry metav1.ManagedFieldsEntry, holds *fieldpath.Set) *fieldpath.Set {
			if c.isPredecessor(entry) {
				return holds // its entry must go
			}
			return wanted(entry, holds).Difference(replicas)
		})
	if err != nil {
		return nil, nil, err
	}
	if entries == nil {
		entries = managers
	}
	entries, err = fields.HandOver(entries, manager, applyhook.ReplicasManager, replicas)
	return entries, replicas, err
}

// withoutExcepted also drops what an excepted field lies in, since removing that would take it along.
func (c *child) withoutExcepted(set *fieldpath.Set) *fieldpath.Set {
	if c.excepted == nil {
		return set
	}
	parents := &fieldpath.Set{}
	for path := range c.excepted.All() {
		for depth := 1; depth < len(path); depth++ {
			parents.Insert(path[:depth])
		}
	}
	return set.RecursiveDifference(c.excepted).Difference(parents)
}

func (c *child) isPredecessor(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && slices.Contains(c.predecessors, entry.Manager)
}

// cameBefore reports whether a manager that shares fields with us is a predecessor or a
// restore tool, rather than one that wants them too. An update gains no field whose value it
// leaves as it is, so it shares only what it wrote first. An applier is known by our marks.
func (s *Set) cameBefore(entry metav1.ManagedFieldsEntry, holds *fieldpath.Set) bool {
	if entry.Subresource != "" {
		return false
	}
	reference := fieldpath.KeyByFields("uid", string(s.owner.GetUID()))
	return entry.Operation == metav1.ManagedFieldsOperationUpdate ||
		holds.Has(fieldpath.MakePathOrDie("metadata", "labels", OwnerLabel)) ||
		holds.Has(fieldpath.MakePathOrDie("metadata", "ownerReferences", reference))
}

// isUnwantedReference matches references to an earlier incarnation of the owner, for a
// retained child any to the owner, and a predecessor's controller reference where we set none.
func (s *Set) isUnwantedReference(c *child) func(metav1.OwnerReference) bool {
	return func(ref metav1.OwnerReference) bool {
		controls := ref.Controller != nil && *ref.Controller
		return s.isFormerOwner(ref) || s.isOwner(ref) && (c.retain || controls && s.applier.NoOwnerReferences)
	}
}
