package replicator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// agentGrace is how long the agent may take before a status says that it is awaited.
const agentGrace = 5 * time.Second

// copyNamespace returns where an object has its copy.
func copyNamespace(ctx context.Context, p *converge.Pass, original client.Object) (string, error) {
	namespace, err := dns.Get[corev1.Namespace](ctx, p, "", original.GetNamespace())
	switch {
	case err != nil:
		return "", err
	case namespace == nil:
		return "", converge.ErrSkip // our cache of Namespaces is behind, and will wake us
	}
	return protocol.CopyNamespace(namespace.UID), nil
}

func unreadable(err error) error { return fmt.Errorf("reading the shared cluster: %w", err) }

func (r *replicator) ensureNamespace(ctx context.Context, shared *converge.Pass, original, name string) error {
	namespace, err := namespaceOrNew(ctx, shared, name)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, protocol.UpstreamCluster, r.origin.Mark())
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, protocol.UpstreamNamespace, original)
	r.origin.Sign(&namespace.ObjectMeta)
	return shared.CreateOrPatch(ctx, namespace)
}

// namespaceOrNew returns a Namespace that is ready for CreateOrPatch.
func namespaceOrNew(ctx context.Context, from client.Reader, name string) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return namespace, client.IgnoreNotFound(from.Get(ctx, client.ObjectKey{Name: name}, namespace))
}

// saveCopy creates or patches a copy. One that Datum's operator made is owned by an
// anchor, which may go only after that reference has, or the copy is collected with it.
func saveCopy(ctx context.Context, shared *converge.Pass, replica client.Object) error {
	owners := replica.GetOwnerReferences()
	replica.SetOwnerReferences(slices.DeleteFunc(slices.Clone(owners), isAnchor))
	if err := shared.CreateOrPatch(ctx, replica); err != nil {
		return fmt.Errorf("in the shared cluster: %w", err)
	}
	for _, owner := range owners {
		if isAnchor(owner) {
			_ = deleteAnchor(ctx, shared, replica.GetNamespace(), owner) // or else the sweep does
		}
	}
	return nil
}

func deleteAnchor(ctx context.Context, shared *converge.Pass, namespace string, owner metav1.OwnerReference) error {
	anchor, err := dns.Get[corev1.ConfigMap](ctx, shared.Live(), namespace, owner.Name)
	if anchor == nil || anchor.UID != owner.UID {
		return err
	}
	return shared.Delete(ctx, anchor)
}

func isAnchor(owner metav1.OwnerReference) bool {
	return owner.APIVersion == "v1" && owner.Kind == "ConfigMap" && strings.HasPrefix(owner.Name, protocol.AnchorPrefix)
}

// removeCopy deletes the copy of an original, and returns nil once it is gone, which is after
// the agent has cleaned PowerDNS. replica is nil if the cache shows none in the namespace.
func removeCopy[T any, P interface {
	*T
	dns.Object
}](ctx context.Context, shared *converge.Pass, original, replica P, namespace string) (err error) {
	if replica == nil {
		// Absent from the cache is not absent: it may have been made a moment ago.
		replica, err = dns.Get[T, P](ctx, shared.Live(), namespace, original.GetName())
		if replica == nil {
			return err
		}
		shared.After(time.Second) // a cache that relists may never show it
	} else if err := shared.Delete(ctx, replica); err != nil {
		return err
	}
	if withinGrace(shared, *original.GetDeletionTimestamp()) {
		return converge.ErrSkip
	}
	if c := dns.Current(replica, converge.ConditionReady); c != nil && c.Reason == v1alpha1.ReasonPDNSError {
		return converge.Waiting(c.Reason, "%s", c.Message)
	}
	return converge.Waiting(v1alpha1.ReasonPending, "Waiting for the agent to remove the records from PowerDNS")
}

// withinGrace reports whether a wait that began at since is too short to be worth
// a write, and asks for a pass when it no longer is.
func withinGrace(p *converge.Pass, since metav1.Time) bool {
	left := agentGrace - p.Now().Sub(since.Time)
	if left <= 0 || left > 2*agentGrace { // the latter if the clocks disagree
		return false
	}
	p.After(left)
	return true
}
