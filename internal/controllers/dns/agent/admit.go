package agent

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// An admission says whether a zone is ours to serve.
type admission struct {
	nameservers []string
	notAccepted notAccepted
	// elsewhere is set if the zone's class is another controller's.
	elsewhere bool
}

func admit(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) (admission, error) {
	others, err := zonesWithDomain(ctx, p, zone)
	if err != nil {
		return admission{}, err
	}
	admitted, err := admitClass(ctx, p, zone.Spec.DNSZoneClassName)
	if slices.ContainsFunc(others, func(other *v1alpha1.DNSZone) bool { return outranks(other, zone) }) {
		admitted.notAccepted = notAccepted{v1alpha1.ReasonZoneInUse, zone.Spec.DomainName + " is served for another DNSZone"}
	}
	return admitted, err
}

func admitClass(ctx context.Context, p *converge.Pass, name string) (admission, error) {
	if name == "" {
		return admission{notAccepted: pending("The zone names no DNSZoneClass")}, nil
	}
	var class v1alpha1.DNSZoneClass
	switch err := p.Get(ctx, client.ObjectKey{Name: name}, &class); {
	case apierrors.IsNotFound(err):
		return admission{notAccepted: pending("DNSZoneClass %.253s does not exist in the agent's cluster", name)}, nil
	case err != nil:
		return admission{}, err
	case class.Spec.ControllerName != v1alpha1.ControllerPowerDNS:
		return admission{elsewhere: true, notAccepted: pending("DNSZoneClass %s is for the controller %.80q, not for %q",
			name, class.Spec.ControllerName, v1alpha1.ControllerPowerDNS)}, nil
	}
	nameservers, err := records.Nameservers(&class)
	if err != nil {
		return admission{notAccepted: pending("%v", err)}, nil
	}
	return admission{nameservers: nameservers}, nil
}

// zonesWithDomain returns the other zones of the same domain. Claims keep replicators
// from making any, but a zone can also be created in this cluster by hand.
func zonesWithDomain(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) ([]*v1alpha1.DNSZone, error) {
	var zones v1alpha1.DNSZoneList
	if err := p.List(ctx, &zones, client.MatchingFields{byDomain: zone.Spec.DomainName}); err != nil {
		return nil, err
	}
	var others []*v1alpha1.DNSZone
	for i := range zones.Items {
		other := &zones.Items[i]
		if other.UID == zone.UID {
			continue
		}
		if original, err := isOriginal(ctx, p, other); err != nil {
			return nil, err
		} else if !original {
			others = append(others, other)
		}
	}
	return others, nil
}

// outranks reports whether a zone must leave its domain to a rival: to the one
// that is served already, or else to the older.
func outranks(rival, zone *v1alpha1.DNSZone) bool {
	if hasFinalizer(rival) != hasFinalizer(zone) {
		return hasFinalizer(rival)
	}
	if !hasFinalizer(rival) && (rival.DeletionTimestamp != nil || rival.Spec.DNSZoneClassName != zone.Spec.DNSZoneClassName) {
		return false // it may never be admitted
	}
	return cmp.Or(rival.CreationTimestamp.Compare(zone.CreationTimestamp.Time),
		cmp.Compare(rival.Namespace, zone.Namespace), cmp.Compare(rival.Name, zone.Name)) < 0
}

// inherits reports whether another zone of the domain carries on where a deleted one ends: one that is
// served already, or the copy of the same original after its namespace or its cluster was restored.
func inherits(other, zone *v1alpha1.DNSZone) bool {
	sameOriginal := protocol.IsCopy(other) && protocol.IsCopy(zone) && other.Name == zone.Name &&
		protocol.Mark(other, protocol.UpstreamCluster) == protocol.Mark(zone, protocol.UpstreamCluster) &&
		protocol.Mark(other, protocol.UpstreamNamespace) == protocol.Mark(zone, protocol.UpstreamNamespace)
	return other.DeletionTimestamp == nil && (hasFinalizer(other) || sameOriginal)
}
