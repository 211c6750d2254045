package replicator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// A claim is a ConfigMap that is named after a domain. Under this key it says
// whose the domain is: cluster/namespace/zone.
const ownerKey = "owner"

// claim returns nil once the zone holds its domain, and otherwise why it does not.
//
// The API server decides between two claims to one name. For a domain and its
// subdomain it cannot, so a zone makes its claim first and looks for overlapping
// ones afterwards, in a cache that shows its own and so all earlier ones. Of two
// such claims at least one sees the other, and the younger is withdrawn.
func (r *replicator) claim(ctx context.Context, p *converge.Pass, zone, replica *v1alpha1.DNSZone) error {
	shared, domain := p.In(r.downstream), zone.Spec.DomainName
	var claim corev1.ConfigMap
	if err := find(ctx, shared, r.AccountingNamespace, protocol.ClaimName(domain), &claim); err != nil {
		return err
	}
	if exists(&claim) {
		if ours, err := r.owns(ctx, p, &claim, zone, replica); err != nil {
			return err
		} else if !ours {
			return r.inUse(zone, &claim)
		}
	}
	if exists(replica) { // it has been through all this, or was served before we came
		return r.saveClaim(ctx, p, zone, &claim)
	}
	if suffix, icann := publicsuffix.PublicSuffix(domain); icann && suffix == domain {
		return dns.Refuse(zone, v1alpha1.ReasonPublicSuffix, domain+" is a public suffix, and a zone for it would shut out every domain below it")
	}

	rivals, err := r.overlapping(ctx, shared, zone)
	switch {
	case err != nil:
		return err
	case len(rivals) > 0:
		if exists(&claim) && slices.ContainsFunc(rivals, func(rival corev1.ConfigMap) bool { return isOlder(&rival, &claim) }) {
			if err := shared.Delete(ctx, &claim); err != nil {
				return err
			}
		}
		return r.inUse(zone, &rivals[0])
	case !exists(&claim):
		return cmp.Or(r.saveClaim(ctx, p, zone, &claim), converge.ErrSkip) // until the cache shows it
	}
	// The cache may still show a claim that we have withdrawn.
	var live corev1.ConfigMap
	if err := find(ctx, shared.Live(), r.AccountingNamespace, protocol.ClaimName(domain), &live); err != nil {
		return err
	} else if live.UID != claim.UID {
		return converge.ErrSkip // until the cache shows that
	}
	return r.saveClaim(ctx, p, zone, &claim)
}

func (r *replicator) saveClaim(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone, claim *corev1.ConfigMap) error {
	shared := p.In(r.downstream)
	if !exists(claim) {
		claim.Data = map[string]string{ownerKey: r.tenant(zone) + zone.Name}
		if claim.Name != zone.Spec.DomainName {
			claim.Data[protocol.ClaimDomainKey] = zone.Spec.DomainName
		}
		if err := r.ensureAccounting(ctx, shared); err != nil {
			return err
		}
	}
	r.origin.Sign(&claim.ObjectMeta)
	return shared.CreateOrPatch(ctx, claim)
}

// release gives up the zone's claim, if it has one. It reads past the cache, as its finalizer goes next.
func (r *replicator) release(ctx context.Context, p *converge.Pass, zone, replica *v1alpha1.DNSZone) error {
	shared := p.In(r.downstream)
	var claim corev1.ConfigMap
	if err := find(ctx, shared.Live(), r.AccountingNamespace, protocol.ClaimName(zone.Spec.DomainName), &claim); err != nil || !exists(&claim) {
		return err
	}
	if ours, err := r.owns(ctx, p, &claim, zone, replica); err != nil || !ours {
		return err
	}
	return shared.Delete(ctx, &claim)
}

// tenant is how the owner of each claim from the zone's namespace begins.
func (r *replicator) tenant(zone *v1alpha1.DNSZone) string {
	return r.origin.Name + "/" + zone.Namespace + "/"
}

// siblingOf returns the name of the zone that holds a claim, if it is in the same cluster and namespace.
func (r *replicator) siblingOf(zone *v1alpha1.DNSZone, claim *corev1.ConfigMap) (string, bool) {
	name, ok := strings.CutPrefix(claim.Data[ownerKey], r.tenant(zone))
	return name, ok && !strings.Contains(name, "/") && (protocol.Signer(claim) == "" || protocol.Signer(claim) == r.origin.UID)
}

// owns reports whether a claim is this zone's. An unsigned one may be that of
// another cluster of our name, which then has the copy.
func (r *replicator) owns(ctx context.Context, p *converge.Pass, claim *corev1.ConfigMap, zone, replica *v1alpha1.DNSZone) (bool, error) {
	if name, ok := r.siblingOf(zone, claim); !ok || name != zone.Name {
		return false, nil
	}
	if protocol.Signer(claim) != "" || exists(replica) {
		return true, nil
	}
	var zones v1alpha1.DNSZoneList
	err := p.In(r.downstream).List(ctx, &zones, client.MatchingFields{byDomain: zone.Spec.DomainName})
	return !slices.ContainsFunc(zones.Items, func(z v1alpha1.DNSZone) bool { return protocol.IsCopy(&z) && z.Namespace != replica.Namespace }), err
}

// overlapping returns other tenants' claims above and below the zone's domain.
func (r *replicator) overlapping(ctx context.Context, shared *converge.Pass, zone *v1alpha1.DNSZone) ([]corev1.ConfigMap, error) {
	var claims []corev1.ConfigMap
	for _, domain := range ancestors(zone.Spec.DomainName) {
		var above corev1.ConfigMap
		if err := find(ctx, shared, r.AccountingNamespace, protocol.ClaimName(domain), &above); err != nil {
			return nil, err
		}
		claims = append(claims, above)
	}
	var below corev1.ConfigMapList
	if err := shared.List(ctx, &below, client.InNamespace(r.AccountingNamespace), client.MatchingFields{byAncestor: zone.Spec.DomainName}); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(append(claims, below.Items...), func(claim corev1.ConfigMap) bool {
		_, sibling := r.siblingOf(zone, &claim)
		return sibling || claim.Data[ownerKey] == "" // absent, or no claim, as kube-root-ca.crt is none
	}), nil
}

// ancestors returns b.c and c for a.b.c.
func ancestors(domain string) (above []string) {
	for _, parent, ok := strings.Cut(domain, "."); ok; _, parent, ok = strings.Cut(parent, ".") {
		above = append(above, parent)
	}
	return above
}

func isOlder(a, b *corev1.ConfigMap) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion)) < 0
}

// inUse refuses a zone for a rival's claim. It does not name another tenant.
func (r *replicator) inUse(zone *v1alpha1.DNSZone, rival *corev1.ConfigMap) error {
	holder := "another tenant"
	if name, sibling := r.siblingOf(zone, rival); sibling && name != zone.Name {
		holder = "DNSZone " + name
	} else if strings.HasPrefix(rival.Data[ownerKey], r.tenant(zone)) {
		holder = fmt.Sprintf("another cluster that is also named %q", r.origin.Name)
	}
	message := fmt.Sprintf("%s is claimed by %s", protocol.ClaimedDomain(rival), holder)
	if protocol.ClaimedDomain(rival) != zone.Spec.DomainName {
		message = fmt.Sprintf("%s overlaps %s, which is claimed by %s", zone.Spec.DomainName, protocol.ClaimedDomain(rival), holder)
	}
	zone.Status.Nameservers, zone.Status.Undeclared = nil, nil
	return dns.Refuse(zone, v1alpha1.ReasonZoneInUse, message)
}
