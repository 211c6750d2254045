package replicator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

const (
	zoneKind = "DNSZone"
	setKind  = "DNSRecordSet"

	anchorPrefix = "anchor-"
	// patience is how long the agent may take before a status says that it is awaited.
	patience = 5 * time.Second
)

// find reads an object if it exists. If not, obj is left with its name alone and no UID.
func find(ctx context.Context, from client.Reader, namespace, name string, obj client.Object) error {
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return client.IgnoreNotFound(from.Get(ctx, client.ObjectKeyFromObject(obj), obj))
}

func exists(obj client.Object) bool { return obj.GetUID() != "" }

func isLive(obj client.Object) bool { return exists(obj) && obj.GetDeletionTimestamp() == nil }

// findCopy is [find] for the copy of an object.
func (r *replicator) findCopy(ctx context.Context, p *converge.Pass, original, replica client.Object) error {
	var namespace corev1.Namespace
	if err := p.Get(ctx, client.ObjectKey{Name: original.GetNamespace()}, &namespace); apierrors.IsNotFound(err) {
		return converge.ErrSkip // our cache of Namespaces is behind, and will wake us
	} else if err != nil {
		return err
	}
	if err := find(ctx, p.In(r.downstream), protocol.CopyNamespace(namespace.UID), original.GetName(), replica); err != nil {
		return fmt.Errorf("reading the shared cluster: %w", err)
	}
	return nil
}

// saveCopy creates or patches a copy. One that Datum's operator made is owned by an
// anchor, which may go only after that reference has, or the copy is collected with it.
func (r *replicator) saveCopy(ctx context.Context, p *converge.Pass, replica client.Object) error {
	shared, owners := p.In(r.downstream), replica.GetOwnerReferences()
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
	var anchor corev1.ConfigMap
	if err := find(ctx, shared.Live(), namespace, owner.Name, &anchor); err != nil || anchor.UID != owner.UID {
		return err
	}
	return shared.Delete(ctx, &anchor)
}

func isAnchor(owner metav1.OwnerReference) bool {
	return owner.APIVersion == "v1" && owner.Kind == "ConfigMap" && strings.HasPrefix(owner.Name, anchorPrefix)
}

// removeCopy deletes a copy, and returns nil once it is gone, which is after the
// agent has cleaned PowerDNS.
func (r *replicator) removeCopy(ctx context.Context, p *converge.Pass, original client.Object, replica dns.Object) error {
	if !exists(replica) {
		// Absent from the cache is not absent: it may have been made a moment ago.
		if err := p.In(r.downstream).Live().Get(ctx, client.ObjectKeyFromObject(replica), replica); err != nil {
			return client.IgnoreNotFound(err)
		}
		p.After(time.Second) // a cache that relists may never show it
	} else if err := p.In(r.downstream).Delete(ctx, replica); err != nil {
		return err
	}
	if withinGrace(p, *original.GetDeletionTimestamp()) {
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
	left := patience - p.Now().Sub(since.Time)
	if left <= 0 || left > 2*patience { // the latter if the clocks disagree
		return false
	}
	p.After(left)
	return true
}

// setOwner makes zone the owner of obj, in place of any other zone. One that is
// missing or going only displaces the others. An object that has a controller keeps it.
func setOwner(obj client.Object, zone *v1alpha1.DNSZone) {
	owners := slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(o metav1.OwnerReference) bool {
		return isZone(o) && (o.Name != zone.Name || isLive(zone) && o.UID != zone.UID)
	})
	obj.SetOwnerReferences(owners)
	if !isLive(zone) || slices.ContainsFunc(owners, isZone) {
		return
	}
	owner := metav1.NewControllerRef(zone, v1alpha1.GroupVersion.WithKind(zoneKind))
	if metav1.GetControllerOfNoCopy(obj) != nil {
		owner.Controller = nil
	}
	obj.SetOwnerReferences(append(owners, *owner))
}

func isZone(owner metav1.OwnerReference) bool {
	return owner.Kind == zoneKind && strings.HasPrefix(owner.APIVersion, v1alpha1.GroupVersion.Group+"/")
}
