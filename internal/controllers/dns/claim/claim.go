// Package claim decides which tenant gets a domain. It does no I/O.
//
// A claim is a ConfigMap in the shared cluster that is named after its domain. The API server decides
// between two claims to one name. For a domain and its subdomain it cannot, so a zone makes its claim
// first and looks for overlapping ones afterwards, in a cache that shows its own and so all earlier
// ones. Of two such claims at least one sees the other, and the younger is withdrawn.
package claim

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// The keys of a claim.
const (
	// ownerKey says whose the domain is: cluster/namespace/zone.
	ownerKey = "owner"
	// delegatesKey holds the format, and the subdomains that other tenants may claim.
	delegatesKey = "delegates"
	// delegatedByKey holds the format, and the tenants above that consented to this claim.
	delegatedByKey = "delegatedBy"

	format = "v1"
	// maxDelegations keeps a claim within the size of a ConfigMap.
	maxDelegations = 2500
)

// Owner returns the cluster/namespace/zone of a claim. It is empty for a ConfigMap that is none.
func Owner(claim *corev1.ConfigMap) string { return claim.Data[ownerKey] }

// Ancestors returns b.c and c for a.b.c.
func Ancestors(domain string) (above []string) {
	for _, parent, ok := strings.Cut(domain, "."); ok; _, parent, ok = strings.Cut(parent, ".") {
		above = append(above, parent)
	}
	return above
}

// tenantOf returns the cluster/namespace of a claim.
func tenantOf(claim *corev1.ConfigMap) string {
	owner := Owner(claim)
	if end := strings.LastIndex(owner, "/"); end >= 0 {
		return owner[:end]
	}
	return owner
}

// sameTenant takes an unsigned claim, as Datum's operator makes them, for that of any cluster of its name.
func sameTenant(a, b *corev1.ConfigMap) bool {
	first, second := protocol.Signer(a), protocol.Signer(b)
	return tenantOf(a) == tenantOf(b) && (first == second || first == "" || second == "")
}

func listIn(claim *corev1.ConfigMap, key string) []string {
	if words := strings.Fields(claim.Data[key]); len(words) > 0 && words[0] == format {
		return words[1:]
	}
	return nil
}

func delegates(claim *corev1.ConfigMap, domain string) bool {
	return slices.Contains(listIn(claim, delegatesKey), domain)
}

// consenting returns the tenants that have let a claim be made below theirs, directly or not.
func consenting(claim *corev1.ConfigMap) []string { return listIn(claim, delegatedByKey) }

func isDelegatedBy(claim, parent *corev1.ConfigMap) bool {
	return slices.Contains(consenting(claim), tenantOf(parent))
}

// A Claimant is a zone that wants its domain.
type Claimant struct {
	Origin                  protocol.Origin
	Namespace, Zone, Domain string
	// Delegations are the subdomains that the zone delegates to our nameservers, sorted.
	Delegations []string
}

// claim returns the zone's claim as it should be. stored is nil if there is none yet.
func (c Claimant) claim(stored *corev1.ConfigMap) *corev1.ConfigMap {
	claim := stored.DeepCopy()
	if claim == nil {
		claim = &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: protocol.ClaimName(c.Domain)},
			Data:       map[string]string{ownerKey: c.Origin.Name + "/" + c.Namespace + "/" + c.Zone},
		}
	}
	if claim.Name != c.Domain {
		claim.Data[protocol.ClaimDomainKey] = c.Domain
	}
	delete(claim.Data, delegatesKey)
	if names := c.Delegations[:min(len(c.Delegations), maxDelegations)]; len(names) > 0 {
		claim.Data[delegatesKey] = format + " " + strings.Join(names, " ")
	}
	c.Origin.Sign(&claim.ObjectMeta)
	return claim
}

func isOlder(a, b *corev1.ConfigMap) bool {
	return cmp.Or(
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)),
		cmp.Compare(a.ResourceVersion, b.ResourceVersion),
	) < 0
}
