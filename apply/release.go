package apply

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/fields"
)

// Release lets go of the child that obj names, and leaves it in the cluster with
// no owner. It does nothing if the object is missing or not ours.
func (s *Set) Release(ctx context.Context, obj client.Object) error {
	id, _, err := s.identify(obj)
	if err != nil {
		return fmt.Errorf("releasing %w", err)
	}
	s.touched[id] = true
	live, err := s.read(ctx, id, obj)
	if err == nil && live != nil && s.checkOwner(live, false) == nil {
		metadata := map[string]any{
			"labels":          map[string]any{OwnerLabel: nil, SignatureLabel: nil},
			"ownerReferences": slices.DeleteFunc(slices.Clone(live.GetOwnerReferences()), s.isOwner),
		}
		entries := slices.Clone(live.GetManagedFields())
		if at := fields.Applied(entries, s.applier.FieldManager); at >= 0 {
			// The fields keep a manager, so that a later owner can claim them.
			entries[at].Operation = metav1.ManagedFieldsOperationUpdate
			metadata["managedFields"] = entries
		}
		_, err = s.patch(ctx, id, live, map[string]any{"metadata": metadata})
	}
	if err != nil {
		return fmt.Errorf("releasing %s: %w", id, err)
	}
	s.forget(id)
	return nil
}
