package agent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settle/settle/api/dns/v1alpha1"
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

// admit decides about a zone, given its class, which may be nil, and the other zones of its domain.
func admit(zone *v1alpha1.DNSZone, class *v1alpha1.DNSZoneClass, others []*v1alpha1.DNSZone) admission {
	admitted := admitClass(zone.Spec.DNSZoneClassName, class)
	if slices.ContainsFunc(others, func(other *v1alpha1.DNSZone) bool { return outranks(other, zone) }) {
		message := zone.Spec.DomainName + " is served for another DNSZone"
		admitted.notAccepted = notAccepted{v1alpha1.ReasonZoneInUse, message}
	}
	return admitted
}

func admitClass(name string, class *v1alpha1.DNSZoneClass) admission {
	switch {
	case name == "":
		return admission{notAccepted: pending("The zone names no DNSZoneClass")}
	case class == nil:
		return admission{notAccepted: pending("DNSZoneClass %.253s does not exist in the agent's cluster", name)}
	case class.Spec.ControllerName != v1alpha1.ControllerPowerDNS:
		return admission{elsewhere: true, notAccepted: pending(
			"DNSZoneClass %s is for the controller %.80q, not for %q",
			name, class.Spec.ControllerName, v1alpha1.ControllerPowerDNS)}
	}
	nameservers, err := records.Nameservers(class)
	if err != nil {
		return admission{notAccepted: pending("%v", err)}
	}
	return admission{nameservers: nameservers}
}

func pending(format string, args ...any) notAccepted {
	return notAccepted{v1alpha1.ReasonPending, fmt.Sprintf(format, args...)}
}

// outranks reports whether a zone must leave its domain to a rival: to the one
// that is served already, or else to the older.
func outranks(rival, zone *v1alpha1.DNSZone) bool {
	if hasFinalizer(rival) != hasFinalizer(zone) {
		return hasFinalizer(rival)
	}
	if !hasFinalizer(rival) &&
		(rival.DeletionTimestamp != nil || rival.Spec.DNSZoneClassName != zone.Spec.DNSZoneClassName) {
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
