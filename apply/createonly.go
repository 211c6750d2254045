package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// marked is settled for a child that is only created.
func (s *Set) marked(c *child, live client.Object) (bool, error) {
	if len(s.missingMarks(c, live)) > 0 || fields.Applied(live.GetManagedFields(), s.applier.FieldManager) < 0 {
		return false, nil
	}
	sum, err := digest(c, live, s.applier.FieldManager)
	if err == nil {
		s.remember(c, live, sum)
	}
	return err == nil, err
}

// missingMarks returns the patch to live's metadata that makes it a child.
func (s *Set) missingMarks(c *child, live client.Object) map[string]any {
	metadata := map[string]any{}
	wanted := labels.Set{OwnerLabel: s.label}
	if c.signed {
		wanted[SignatureLabel] = s.signature(c.id)
	}
	if !wanted.AsSelector().Matches(labels.Set(live.GetLabels())) {
		metadata["labels"] = wanted
	}
	switch retained := live.GetAnnotations()[applyhook.RetainAnnotation] != ""; {
	case c.retain && !retained:
		metadata["annotations"] = map[string]any{applyhook.RetainAnnotation: retainFormat}
	case !c.retain && retained:
		metadata["annotations"] = map[string]any{applyhook.RetainAnnotation: nil}
	}
	refs := slices.DeleteFunc(slices.Clone(live.GetOwnerReferences()), s.isUnwantedReference(c))
	changed := len(refs) != len(live.GetOwnerReferences())
	controlled := slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool {
		return s.isOwner(ref) || ref.Controller != nil && *ref.Controller
	})
	if s.mayReference(c) && !controlled {
		refs, changed = append(refs, *metav1.NewControllerRef(s.owner, s.ownerKind)), true
	}
	if changed {
		metadata["ownerReferences"] = refs
	}
	return metadata
}

// mark makes live a child, and leaves its content alone.
func (s *Set) mark(ctx context.Context, c *child, live client.Object) (_ client.Object, err error) {
	if metadata := s.missingMarks(c, live); len(metadata) > 0 {
		if live, err = s.patch(ctx, c.id, live, map[string]any{"metadata": metadata}); err != nil {
			return nil, err
		}
	}
	if fields.Applied(live.GetManagedFields(), s.applier.FieldManager) >= 0 {
		return live, nil // to apply less than before would remove the rest
	}
	// Prune asks for our entry in managedFields.
	label := objects.Unstructured(c.kind)
	label.SetNamespace(c.id.key.Namespace)
	label.SetName(c.id.key.Name)
	label.SetLabels(map[string]string{OwnerLabel: s.label})
	return s.send(ctx, c, label, live)
}
