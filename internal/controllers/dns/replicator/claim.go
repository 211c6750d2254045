package replicator

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/claim"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// claim returns nil once the zone holds its domain, and otherwise why it does not.
func (r *replicator) claim(ctx context.Context, shared *converge.Pass, z zoneState) error {
	state, err := r.readClaims(ctx, shared, z)
	if err != nil {
		return err
	}
	claimant := r.claimant(z.zone)
	claimant.Delegations = z.delegations
	d := claimant.Decide(state)
	switch d.Action {
	case claim.Create:
		return cmp.Or(r.saveClaim(ctx, shared, d.Claim), converge.ErrSkip) // until the cache shows it
	case claim.Confirm:
		live, err := dns.Get[corev1.ConfigMap](ctx, shared.Live(), r.AccountingNamespace, d.Claim.Name)
		if err != nil || live == nil || live.UID != d.Claim.UID {
			return cmp.Or(err, converge.ErrSkip) // until the cache shows that
		}
		return r.saveClaim(ctx, shared, d.Claim)
	case claim.Hold:
		return r.saveClaim(ctx, shared, d.Claim)
	case claim.Withdraw:
		if err := shared.Delete(ctx, d.Claim); err != nil {
			return err
		}
	case claim.Refuse:
	}
	z.zone.Status.Nameservers, z.zone.Status.Undeclared = nil, nil
	return dns.Refuse(z.zone, d.Reason, d.Message)
}

func (r *replicator) claimant(zone *v1alpha1.DNSZone) claim.Claimant {
	return claim.Claimant{Origin: r.origin, Namespace: zone.Namespace, Zone: zone.Name, Domain: zone.Spec.DomainName}
}

// readClaims reads no more than the decision needs, so that other claims do not wake a zone that has its copy.
func (r *replicator) readClaims(ctx context.Context, shared *converge.Pass, z zoneState) (s claim.State, err error) {
	domain := z.zone.Spec.DomainName
	s.Claim, err = dns.Get[corev1.ConfigMap](ctx, shared, r.AccountingNamespace, protocol.ClaimName(domain))
	s.Copied = z.replica != nil
	if err != nil || s.Copied {
		return s, err
	}
	if s.CopiedElsewhere, err = copiedElsewhere(ctx, shared, domain, z.copies); err != nil {
		return s, err
	}
	for _, ancestor := range claim.Ancestors(domain) {
		above, err := dns.Get[corev1.ConfigMap](ctx, shared, r.AccountingNamespace, protocol.ClaimName(ancestor))
		if err != nil {
			return s, err
		} else if above != nil {
			s.Above = append(s.Above, above)
		}
	}
	var below corev1.ConfigMapList
	err = shared.List(ctx, &below, client.InNamespace(r.AccountingNamespace), client.MatchingFields{byAncestor: domain})
	for i := range below.Items {
		s.Below = append(s.Below, &below.Items[i])
	}
	return s, err
}

// copiedElsewhere reports whether a domain has a copy in any namespace but one.
func copiedElsewhere(ctx context.Context, shared *converge.Pass, domain, namespace string) (bool, error) {
	var zones v1alpha1.DNSZoneList
	err := shared.List(ctx, &zones, client.MatchingFields{byDomain: domain})
	return slices.ContainsFunc(zones.Items, func(z v1alpha1.DNSZone) bool {
		return protocol.IsCopy(&z) && z.Namespace != namespace
	}), err
}

func (r *replicator) saveClaim(ctx context.Context, shared *converge.Pass, own *corev1.ConfigMap) error {
	own.Namespace = r.AccountingNamespace
	if own.UID == "" {
		if err := r.ensureAccounting(ctx, shared); err != nil {
			return err
		}
	}
	return shared.CreateOrPatch(ctx, own)
}

// release gives up the claim of a zone whose copy has gone. It reads past the cache, as the finalizer goes next.
func (r *replicator) release(ctx context.Context, shared *converge.Pass, zone *v1alpha1.DNSZone, copies string) error {
	domain := zone.Spec.DomainName
	held, err := dns.Get[corev1.ConfigMap](ctx, shared.Live(), r.AccountingNamespace, protocol.ClaimName(domain))
	if err != nil {
		return err
	}
	elsewhere, err := copiedElsewhere(ctx, shared, domain, copies)
	if err != nil || !r.claimant(zone).Owns(claim.State{Claim: held, CopiedElsewhere: elsewhere}) {
		return err
	}
	return shared.Delete(ctx, held)
}
