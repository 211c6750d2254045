package sweep

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/claim"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// An inventory is what one sweep has seen of both clusters.
type inventory struct {
	// copies and anchors bear our cluster's name; claims may be anybody's.
	copies, anchors []client.Object
	claims          []*corev1.ConfigMap
	// owners holds whatever owns a zone or a record set in the shared cluster.
	owners           sets.Set[types.UID]
	sharedNamespaces sets.Set[string]

	// copyNamespaces maps each of the tenant's namespaces to that of its copies.
	copyNamespaces map[string]string
	// originals holds where each of the tenant's objects has its copy.
	originals sets.Set[place]
	wanted    sets.Set[claimKey]
	// created holds when each of the tenant's objects was created.
	created map[place]time.Time
}

type place struct{ kind, namespace, name string }

// A claimKey is a domain and the namespace/name of the tenant's zone that has it.
type claimKey struct{ domain, zone string }

func newInventory() *inventory {
	return &inventory{
		owners: sets.New[types.UID](), sharedNamespaces: sets.New[string](),
		copyNamespaces: map[string]string{}, originals: sets.New[place](), wanted: sets.New[claimKey](),
		created: map[place]time.Time{},
	}
}

func kindOf(obj client.Object) string { return obj.GetObjectKind().GroupVersionKind().Kind }

func (inv *inventory) seeNamespace(namespace client.Object) {
	inv.copyNamespaces[namespace.GetName()] = protocol.CopyNamespace(namespace.GetUID())
	inv.created[place{kind: "Namespace", name: namespace.GetName()}] = namespace.GetCreationTimestamp().Time
}

// seeOriginal needs the tenant's namespaces to have been seen.
func (inv *inventory) seeOriginal(obj client.Object) {
	inv.originals.Insert(place{kindOf(obj), inv.copyNamespaces[obj.GetNamespace()], obj.GetName()})
	inv.created[place{kindOf(obj), obj.GetNamespace(), obj.GetName()}] = obj.GetCreationTimestamp().Time
	if zone, ok := obj.(*v1alpha1.DNSZone); ok {
		inv.wanted.Insert(claimKey{zone.Spec.DomainName, zone.Namespace + "/" + zone.Name})
	}
}

// classify returns what is to be deleted, what a restore may still need, and what bears our name without proof
// that we made it.
func (inv *inventory) classify(us protocol.Origin, now time.Time) (orphans, awaited, spared []client.Object) {
	restoring := inv.restoring(now)
	// What Datum's operator made is unsigned, but a namespace that is named after the UID of one of ours is proof too.
	ourNamespaces := sets.New[string]()
	for _, name := range inv.copyNamespaces {
		ourNamespaces.Insert(name)
	}
	sort := func(obj client.Object, namespace string, needed bool) {
		signed := protocol.Signer(obj) == us.UID && obj.GetAnnotations()[protocol.Format] == protocol.CurrentFormat
		inherited := protocol.Signer(obj) == "" && ourNamespaces.Has(namespace) && inv.sharedNamespaces.Has(namespace)
		switch {
		case !signed && !inherited:
			spared = append(spared, obj)
		case needed:
		case restoring && kindOf(obj) != "ConfigMap" && !inv.superseded(obj):
			awaited = append(awaited, obj)
		default:
			orphans = append(orphans, obj)
		}
	}

	served := sets.New[claimKey]()
	for _, obj := range inv.copies {
		sort(obj, obj.GetNamespace(), inv.originals.Has(place{kindOf(obj), obj.GetNamespace(), obj.GetName()}))
		if zone, ok := obj.(*v1alpha1.DNSZone); ok {
			original := protocol.Mark(zone, protocol.UpstreamNamespace) + "/" + zone.Name
			served.Insert(claimKey{zone.Spec.DomainName, original})
		}
	}
	for _, obj := range inv.anchors {
		if strings.HasPrefix(obj.GetName(), protocol.AnchorPrefix) {
			sort(obj, obj.GetNamespace(), inv.owners.Has(obj.GetUID()))
		}
	}
	for _, c := range inv.claims {
		zone, named := strings.CutPrefix(claim.Owner(c), us.Name+"/")
		namespace, _, _ := strings.Cut(zone, "/")
		held := claimKey{protocol.ClaimedDomain(c), zone}
		if named && strings.Count(zone, "/") == 1 {
			sort(c, inv.copyNamespaces[namespace], inv.wanted.Has(held) || served.Has(held)) // it outlasts its copy
		}
	}
	return orphans, awaited, spared
}
