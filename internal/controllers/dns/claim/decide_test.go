package claim

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/controllers/dns/protocol"
)

func claimant(tenant, domain string, delegations ...string) Claimant {
	origin := protocol.Origin{Name: "eu", UID: "uid"}
	return Claimant{Origin: origin, Namespace: tenant, Zone: domain, Domain: domain, Delegations: delegations}
}

// A ledger holds claims in the order in which they were made.
type ledger []*corev1.ConfigMap

func (l ledger) stateOf(c Claimant) (s State) {
	for _, ancestor := range append([]string{c.Domain}, Ancestors(c.Domain)...) {
		for _, claim := range l {
			switch claim.Name {
			case c.Domain:
				s.Claim = claim
			case ancestor:
				s.Above = append(s.Above, claim)
			}
		}
	}
	for _, claim := range l {
		if strings.HasSuffix(claim.Name, "."+c.Domain) {
			s.Below = append(s.Below, claim)
		}
	}
	return s
}

func (l ledger) with(claim *corev1.ConfigMap) ledger {
	claim.CreationTimestamp = metav1.NewTime(time.Unix(int64(len(l)), 0))
	return append(l, claim)
}

func TestConsent(t *testing.T) {
	parent, child := claimant("p", "e.test", "sub.e.test"), claimant("c", "sub.e.test", "x.sub.e.test")
	for rule, c := range map[string]struct {
		// held are claimed in turn, and blind ones then without a look at the others.
		held, blind []Claimant
		wants       Claimant
		action      Action
	}{
		"a delegated name": {held: []Claimant{parent}, wants: child, action: Create},
		"not its sibling": {held: []Claimant{parent}, wants: claimant("c", "other.e.test"),
			action: Refuse},
		"not a name below it": {held: []Claimant{parent}, wants: claimant("c", "x.sub.e.test"),
			action: Refuse},
		"the child's own subdomain": {held: []Claimant{parent, child}, wants: claimant("c", "y.sub.e.test"),
			action: Create},
		"what the child delegates": {held: []Claimant{parent, child}, wants: claimant("g", "x.sub.e.test"),
			action: Create},
		"the parent has given it away": {held: []Claimant{parent, child}, wants: claimant("p", "y.sub.e.test"),
			action: Refuse},
		"the first to claim it has it": {held: []Claimant{parent, child}, wants: claimant("g", "sub.e.test"),
			action: Refuse},
		"not over a zone of the parent's": {held: []Claimant{parent, claimant("p", "y.sub.e.test")}, wants: child,
			action: Refuse},
		"a delegation gives no right to parent": {held: []Claimant{child}, wants: parent, action: Refuse},
		"the parent keeps its own claim": {
			held: []Claimant{parent, child, claimant("g", "x.sub.e.test")}, wants: claimant("p", "e.test"), action: Confirm,
		},
		"a claim that is about to lose consents to nothing": {
			held: []Claimant{claimant("p", "e.test")}, blind: []Claimant{child, claimant("g", "x.sub.e.test")},
			wants: claimant("g", "x.sub.e.test"), action: Withdraw,
		},
	} {
		var claims ledger
		for _, holder := range c.held {
			claims = claims.with(holder.Decide(claims.stateOf(holder)).Claim)
		}
		for _, holder := range c.blind {
			claims = claims.with(holder.Decide(State{}).Claim)
		}
		if got := c.wants.Decide(claims.stateOf(c.wants)); got.Action != c.action {
			t.Errorf("%s: got the action %d (%s), want %d", rule, got.Action, got.Message, c.action)
		}
	}
}

func TestAParentComesBackAfterTheZonesInBetweenHaveGone(t *testing.T) {
	parent, child := claimant("p", "e.test", "sub.e.test"), claimant("c", "sub.e.test", "x.sub.e.test")
	for _, last := range []Claimant{claimant("c", "y.sub.e.test"), claimant("g", "x.sub.e.test")} {
		var claims ledger
		for _, holder := range []Claimant{parent, child, last} {
			claims = claims.with(holder.Decide(claims.stateOf(holder)).Claim)
		}
		left, stranger := claims[2:], claimant("s", "e.test")
		ours, theirs := parent.Decide(left.stateOf(parent)), stranger.Decide(left.stateOf(stranger))
		if ours.Action != Create || theirs.Action != Refuse {
			t.Errorf("beside %s: the parent gets the action %d, and a stranger %d", last.Domain, ours.Action, theirs.Action)
		}
	}
}
