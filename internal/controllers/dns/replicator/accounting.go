package replicator

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// readAccounting returns the accounting namespace as it should be, and whether that adds a label.
// If the shared cluster is also ours, that label keeps the agent away from originals.
func (r *replicator) readAccounting(
	ctx context.Context, shared client.Reader,
) (_ *corev1.Namespace, labelled bool, _ error) {
	uid, err := protocol.ClusterUID(ctx, shared)
	if err != nil {
		return nil, false, err
	}
	namespace, err := namespaceOrNew(ctx, shared, r.AccountingNamespace)
	if err != nil {
		return nil, false, fmt.Errorf("reading the accounting namespace: %w", err)
	}
	if uid != r.origin.UID || namespace.Labels[protocol.CopiesOnly] == "true" {
		return namespace, false, nil
	}
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, protocol.CopiesOnly, "true")
	return namespace, true, nil
}

// ensureAccounting makes the accounting namespace for a pass that cannot wait for the next sweep.
func (r *replicator) ensureAccounting(ctx context.Context, shared *converge.Pass) error {
	if cached, err := dns.Get[corev1.Namespace](ctx, shared, "", r.AccountingNamespace); err != nil || cached != nil {
		return err
	}
	namespace, _, err := r.readAccounting(ctx, shared.Live())
	if err != nil {
		return err
	}
	return shared.CreateOrPatch(ctx, namespace)
}

// prepareDownstream makes and labels the accounting namespace outside a pass.
func (r *replicator) prepareDownstream(ctx context.Context) error {
	namespace, labelled, err := r.readAccounting(ctx, r.downstream.GetAPIReader())
	switch {
	case err != nil:
		return err
	case namespace.UID == "":
		err = r.downstream.GetClient().Create(ctx, namespace)
		if apierrors.IsAlreadyExists(err) {
			return r.prepareDownstream(ctx)
		}
	case labelled:
		before := namespace.DeepCopy()
		delete(before.Labels, protocol.CopiesOnly)
		err = r.downstream.GetClient().Patch(ctx, namespace, client.MergeFrom(before))
	}
	if err != nil {
		return fmt.Errorf("making the accounting namespace: %w", err)
	}
	return nil
}
