package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/cascade"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// ErrTerminating is in the error of a Prune for an owner that is being deleted,
// until the children that it has deleted are gone.
var ErrTerminating = errors.New("still being deleted")

// Keep spares the child that obj names from [Set.Prune], without applying it.
func (s *Set) Keep(obj client.Object) error {
	id, _, err := s.identify(obj)
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return fmt.Errorf("keeping %w", err)
	}
	s.touched[id] = true
	return nil
}

// Prune deletes the owner's children that this Set was not asked to apply or keep.
//
// It lists the given kinds, and follows receipts to children of any other. A
// candidate must carry our label, and either our managedFields entry or its signature.
// CRDs, Namespaces and retained children are spared.
// After a failed Apply, or if any read fails, it
// deletes nothing.
//
// If the owner is being deleted, Prune returns [ErrTerminating] until the children are
// gone. It deletes none if the owner's finalizers, or the children's owner
// references, show that the deletion had --cascade=orphan.
func (s *Set) Prune(ctx context.Context, kinds ...client.Object) error {
	if s.err != nil {
		return fmt.Errorf("not pruning after a failure: %w", s.err)
	}
	unwanted, err := s.unwanted(ctx, kinds)
	if err != nil {
		return fmt.Errorf("not pruning: %w", err)
	}
	if s.pass == nil && s.isOrphaning(unwanted) {
		return nil
	}
	var failures, lingering []error
	for id, live := range unwanted {
		switch err := s.prune(ctx, id, live); {
		case errors.Is(err, ErrTerminating):
			lingering = append(lingering, err)
		case err != nil:
			failures = append(failures, err)
		}
	}
	return cmp.Or(joinSorted(failures), joinSorted(lingering))
}

func (s *Set) prune(ctx context.Context, id childID, live client.Object) error {
	if !s.prunable(id, live) {
		s.forget(id)
		return nil
	}
	if live.GetDeletionTimestamp() == nil {
		gone, err := s.delete(ctx, id, live)
		if err != nil {
			return fmt.Errorf("pruning %s: %w", id, err)
		}
		if gone {
			s.forget(id)
			return nil
		}
	}
	s.report(id, applyhook.Report{Action: applyhook.Pruned, Terminating: true, Finalizers: live.GetFinalizers()})
	if s.owner.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s is %w", id, ErrTerminating)
	}
	return nil
}

// delete reports whether live went at once.
func (s *Set) delete(ctx context.Context, id childID, live client.Object) (gone bool, _ error) {
	err := s.target.Client.Delete(ctx, live, objects.LockedDelete(live)...)
	if client.IgnoreNotFound(err) != nil {
		return false, err
	}
	s.wrote(id, live, nil)
	graceful := id.kind == schema.GroupKind{Kind: "Pod"}
	return err != nil || len(live.GetFinalizers()) == 0 && !graceful, nil
}

func (s *Set) prunable(id childID, live client.Object) bool {
	return live != nil && !applyhook.IsNeverPruned(id.kind) && live.GetAnnotations()[applyhook.RetainAnnotation] == "" &&
		live.GetLabels()[OwnerLabel] == s.label && s.wasApplied(id, live)
}

// wasApplied asks for more than our label, which is copied to other objects. A restore drops managedFields.
func (s *Set) wasApplied(id childID, live client.Object) bool {
	return fields.Applied(live.GetManagedFields(), s.applier.FieldManager) >= 0 ||
		live.GetLabels()[SignatureLabel] == s.signature(id)
}

func (s *Set) isOrphaning(children map[childID]client.Object) bool {
	if s.owner.GetDeletionTimestamp() == nil {
		return false
	}
	if shown := cascade.ByFinalizers(s.owner); shown != cascade.Unmarked {
		return shown == cascade.Orphan
	}
	if s.target.Name != "" || s.applier.NoOwnerReferences {
		return false
	}
	for id, live := range children {
		if s.prunable(id, live) && cascade.ByChild(s.owner, live) == cascade.Orphan {
			return true
		}
	}
	return false
}

// unwanted returns the children that were not applied. One that is already gone is nil.
func (s *Set) unwanted(ctx context.Context, kinds []client.Object) (map[childID]client.Object, error) {
	found := map[childID]client.Object{}
	prototypes := map[schema.GroupKind]client.Object{}
	for _, kind := range kinds {
		gvk, err := s.target.Client.GroupVersionKindFor(kind)
		if err != nil {
			return nil, err
		}
		prototypes[gvk.GroupKind()] = kind
		if err := s.listUnwanted(ctx, kind, gvk, found); err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("listing %s: %w", gvk.Kind, err)
		}
	}
	for id, apiVersion := range s.recorded() {
		if id.cluster != s.target.Name || s.touched[id] || found[id] != nil {
			continue
		}
		like := prototypes[id.kind]
		if like == nil {
			like = objects.Unstructured(schema.FromAPIVersionAndKind(apiVersion, id.kind.Kind))
		}
		live, err := s.read(ctx, id, like)
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("reading %s: %w", id, err)
		}
		found[id] = live
	}
	return found, nil
}

// recorded yields the children that have a receipt or a history, each with its API version.
func (s *Set) recorded() iter.Seq2[childID, string] {
	return func(yield func(childID, string) bool) {
		for id, h := range s.memory {
			if !yield(id, h.apiVersion) {
				return
			}
		}
		for id, r := range s.stored {
			if s.memory[id] == nil && !yield(id, r.APIVersion) {
				return
			}
		}
	}
}

func (s *Set) listUnwanted(
	ctx context.Context, like client.Object, gvk schema.GroupVersionKind, found map[childID]client.Object,
) error {
	list, err := objects.ListOf(s.target.Client.Scheme(), like, gvk)
	if err != nil {
		return err
	}
	ofOwner := client.MatchingLabels{OwnerLabel: s.label}
	if err := s.target.Client.List(ctx, list, ofOwner, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		live := item.(client.Object)
		if id := (childID{s.target.Name, gvk.GroupKind(), client.ObjectKeyFromObject(live)}); !s.touched[id] {
			found[id] = objects.Clone(live)
		}
		return nil
	})
}

// joinSorted gives the same message whatever the order of the failures.
func joinSorted(errs []error) error {
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(errs...)
}
