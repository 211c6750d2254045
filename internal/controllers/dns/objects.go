package dns

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

type pointerTo[T any] interface {
	*T
	client.Object
}

// Get returns an object, or nil if it does not exist.
func Get[T any, P pointerTo[T]](ctx context.Context, from client.Reader, namespace, name string) (P, error) {
	obj := P(new(T))
	if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// IsLive reports whether an object exists, and is not being deleted.
func IsLive[T any, P pointerTo[T]](obj P) bool {
	return obj != nil && obj.GetDeletionTimestamp() == nil
}

// SetOwner makes the zone that obj refers to its owner, in place of any other zone. One that is
// missing or going only displaces the others. An object that has a controller keeps it.
func SetOwner(obj client.Object, ref v1alpha1.ZoneReference, zone *v1alpha1.DNSZone) {
	owners := slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(o metav1.OwnerReference) bool {
		return IsZone(o) && (o.Name != ref.Name || IsLive(zone) && o.UID != zone.UID)
	})
	obj.SetOwnerReferences(owners)
	if !IsLive(zone) || slices.ContainsFunc(owners, IsZone) {
		return
	}
	owner := metav1.NewControllerRef(zone, v1alpha1.GroupVersion.WithKind(protocol.ZoneKind))
	if metav1.GetControllerOfNoCopy(obj) != nil {
		owner.Controller = nil
	}
	obj.SetOwnerReferences(append(owners, *owner))
}

// IsZone reports whether an owner is a DNSZone.
func IsZone(owner metav1.OwnerReference) bool {
	return owner.Kind == protocol.ZoneKind && strings.HasPrefix(owner.APIVersion, v1alpha1.GroupVersion.Group+"/")
}
