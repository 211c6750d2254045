package claim

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// State is what the shared cluster holds for a domain.
type State struct {
	// Claim is the claim to the domain itself, or nil.
	Claim *corev1.ConfigMap
	// Copied is set if the zone has its copy. It has then been through all
	// checks, or was served before we came, and the other fields are not needed.
	Copied bool
	// CopiedElsewhere is set if the domain has a copy from another namespace.
	CopiedElsewhere bool
	// Above are the claims to the domain's ancestors, the nearest first, and Below those to its subdomains.
	Above, Below []*corev1.ConfigMap
}

// An Action is what a zone does about its claim.
type Action int

const (
	// Create makes the claim. The zone decides again once the cache shows it.
	Create Action = iota
	// Confirm is Hold once the API server still has the claim. A cache may show one that was withdrawn.
	Confirm
	// Hold stores the claim, and lets the zone be copied.
	Hold
	// Withdraw deletes the claim, and refuses the zone.
	Withdraw
	// Refuse leaves the zone without a copy.
	Refuse
)

// A Decision is an action with what it needs.
type Decision struct {
	Action Action
	// Claim is what to store or to delete. A new one has no namespace.
	Claim *corev1.ConfigMap
	// Reason and Message say why the zone is refused.
	Reason, Message string
}

// Decide says whether the zone gets its domain.
func (c Claimant) Decide(s State) Decision {
	if s.Claim != nil && !c.Owns(s) {
		return c.inUse(s.Claim)
	}
	own := c.claim(s.Claim)
	if s.Copied {
		return Decision{Action: Hold, Claim: own}
	}
	if suffix, icann := publicsuffix.PublicSuffix(c.Domain); icann && suffix == c.Domain {
		return Decision{
			Action: Refuse, Reason: v1alpha1.ReasonPublicSuffix,
			Message: c.Domain + " is a public suffix, and a zone for it would shut out every domain below it",
		}
	}

	above, below := onlyClaims(s.Above), onlyClaims(s.Below)
	if rivals := append(conflictsAbove(own, above), conflictsBelow(own, below)...); len(rivals) > 0 {
		d := c.inUse(rivals[0])
		if s.Claim != nil && slices.ContainsFunc(rivals, func(r *corev1.ConfigMap) bool { return isOlder(r, s.Claim) }) {
			d.Action, d.Claim = Withdraw, s.Claim
		}
		return d
	}
	// The claim keeps its own account, since those in between may go.
	tenants := sets.New(consenting(own)...)
	for _, parent := range above {
		tenants.Insert(tenantOf(parent)).Insert(consenting(parent)...)
	}
	tenants.Delete(tenantOf(own))
	if tenants.Len() > 0 {
		own.Data[delegatedByKey] = format + " " + strings.Join(sets.List(tenants), " ")
	}
	if s.Claim == nil {
		return Decision{Action: Create, Claim: own}
	}
	return Decision{Action: Confirm, Claim: own}
}

// Owns reports whether the domain's claim is this zone's. An unsigned one may be
// that of another cluster of our name, which then has the copy.
func (c Claimant) Owns(s State) bool {
	own := c.claim(nil)
	if s.Claim == nil || Owner(s.Claim) != Owner(own) || !sameTenant(s.Claim, own) {
		return false
	}
	return protocol.Signer(s.Claim) != "" || s.Copied || !s.CopiedElsewhere
}

// onlyClaims leaves out other ConfigMaps, such as kube-root-ca.crt.
func onlyClaims(all []*corev1.ConfigMap) []*corev1.ConfigMap {
	return slices.DeleteFunc(slices.Clone(all), func(claim *corev1.ConfigMap) bool { return Owner(claim) == "" })
}

// conflictsAbove returns the claims above that have not consented to the next one on the way down. The
// nearest alone does not settle it, since that may itself be about to be withdrawn.
func conflictsAbove(own *corev1.ConfigMap, above []*corev1.ConfigMap) (rivals []*corev1.ConfigMap) {
	child := own
	for _, parent := range above {
		consented := delegates(parent, protocol.ClaimedDomain(child)) || isDelegatedBy(child, parent)
		if !consented && !sameTenant(parent, child) {
			rivals = append(rivals, parent)
		}
		child = parent
	}
	return rivals
}

// conflictsBelow returns other tenants' claims below, but for those in a subdomain that our tenant has given away.
func conflictsBelow(own *corev1.ConfigMap, below []*corev1.ConfigMap) (rivals []*corev1.ConfigMap) {
	given := map[string]bool{}
	for _, claim := range below {
		given[protocol.ClaimedDomain(claim)] = isDelegatedBy(claim, own)
	}
	for _, claim := range below {
		domain := protocol.ClaimedDomain(claim)
		consented := given[domain] || slices.ContainsFunc(Ancestors(domain), func(d string) bool { return given[d] })
		if !consented && !sameTenant(claim, own) {
			rivals = append(rivals, claim)
		}
	}
	return rivals
}

// inUse refuses a zone for a rival's claim. It does not name another tenant.
func (c Claimant) inUse(rival *corev1.ConfigMap) Decision {
	own, holder := c.claim(nil), "another tenant"
	switch {
	case sameTenant(rival, own) && Owner(rival) != Owner(own):
		holder = "DNSZone " + strings.TrimPrefix(Owner(rival), tenantOf(own)+"/")
	case tenantOf(rival) == tenantOf(own):
		holder = fmt.Sprintf("another cluster that is also named %q", c.Origin.Name)
	}
	message := fmt.Sprintf("%s is claimed by %s", c.Domain, holder)
	if domain := protocol.ClaimedDomain(rival); domain != c.Domain {
		message = fmt.Sprintf("%s overlaps %s, which is claimed by %s", c.Domain, domain, holder)
	}
	return Decision{Action: Refuse, Reason: v1alpha1.ReasonZoneInUse, Message: message}
}
