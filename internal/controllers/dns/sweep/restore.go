package sweep

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// restoring reports whether a restore of the tenant's cluster may be under way. The sign is an original, or
// its Namespace, that has lately come back while its copy lived on. All times are that cluster's own.
func (inv *inventory) restoring(now time.Time) bool {
	return slices.ContainsFunc(inv.copies, func(replica client.Object) bool {
		original := originalOf(replica)
		created, exists := inv.created[original]
		marked := replica.GetAnnotations()[protocol.UpstreamRestored] != ""
		cameBack := exists && (marked || created.After(protocol.Created(replica)))
		current := inv.copyNamespaces[original.namespace]
		if !cameBack && current != "" && current != replica.GetNamespace() {
			created, cameBack = inv.created[place{kind: "Namespace", name: original.namespace}], true
		}
		return cameBack && now.Sub(created) < protocol.RestoreGrace
	})
}

// superseded reports whether a zone's copy has a successor in the namespace of its
// restored original. The agent hands the zone to that once the old copy is deleted.
func (inv *inventory) superseded(replica client.Object) bool {
	return kindOf(replica) == protocol.ZoneKind && slices.ContainsFunc(inv.copies, func(other client.Object) bool {
		return originalOf(other) == originalOf(replica) &&
			inv.originals.Has(place{protocol.ZoneKind, other.GetNamespace(), other.GetName()})
	})
}

func originalOf(replica client.Object) place {
	return place{kindOf(replica), protocol.Mark(replica, protocol.UpstreamNamespace), replica.GetName()}
}
