package replicator

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/dns"
)

// A restore is what a census shows of objects that are coming back to the tenant's
// cluster, in any order. All times are that cluster's, so no two clocks are compared.
type restore struct {
	*census
	now time.Time
	// zones holds the zones' copies, and copied the originals that have one where it belongs.
	zones  map[place]*v1alpha1.DNSZone
	copied sets.Set[place]
	// resumed holds the zones' copies of which a record set's original has come back.
	resumed sets.Set[place]
}

func (c *census) restoreAt(now time.Time) restore {
	r := restore{census: c, now: now, zones: map[place]*v1alpha1.DNSZone{}, copied: sets.New[place](), resumed: sets.New[place]()}
	for _, obj := range c.copies {
		original := originalOf(obj)
		if zone, ok := obj.(*v1alpha1.DNSZone); ok {
			r.zones[place{zoneKind, zone.Namespace, zone.Name}] = zone
			if c.originals.Has(place{zoneKind, zone.Namespace, zone.Name}) {
				r.copied.Insert(original)
			}
		} else if r.cameBackAfter(original, obj) {
			r.resumed.Insert(zoneOf(obj))
		}
	}
	return r
}

// needs reports whether deleting a copy that has no original would take away records that are on their way back.
func (r restore) needs(obj client.Object) bool {
	switch kindOf(obj) {
	case zoneKind:
		// The agent hands a zone to its new copy, once there is one.
		original := originalOf(obj)
		return !r.copied.Has(original) && (r.cameBackAfter(original, obj) || r.resumed.Has(place{zoneKind, obj.GetNamespace(), obj.GetName()}))
	case setKind:
		zone := r.zones[zoneOf(obj)]
		return zone != nil && (r.cameBackAfter(originalOf(zone), obj) || r.resumed.Has(zoneOf(obj)) && !r.copied.Has(originalOf(zone)))
	}
	return false
}

// cameBackAfter reports whether an original was created lately, and later than the one that a copy was made of.
func (r restore) cameBackAfter(original place, replica client.Object) bool {
	created, exists := r.created[original]
	return exists && created.After(dns.Created(replica)) && r.now.Sub(created) < dns.RestoreGrace
}

func originalOf(replica client.Object) place {
	return place{kindOf(replica), dns.Mark(replica, dns.UpstreamNamespace), replica.GetName()}
}

// zoneOf returns the zone's copy that owns a record set's copy.
func zoneOf(set client.Object) place {
	for _, owner := range set.GetOwnerReferences() {
		if isZone(owner) {
			return place{zoneKind, set.GetNamespace(), owner.Name}
		}
	}
	return place{}
}
