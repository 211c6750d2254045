package agent

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// DefaultPruneDelay is how long pruning waits after a zone's latest new record set.
const DefaultPruneDelay = 10 * time.Second

const (
	maxUndeclaredNames = 10
	maxEventNote       = 1000
)

// arrivals tells when a zone last gained a record set. A zone is applied, and
// copied, before its record sets, and until they are in their records look undeclared.
type arrivals struct {
	sets   int
	latest time.Time
}

func (a *arrivals) see(sets int, now time.Time) {
	if a.latest.IsZero() || sets > a.sets {
		a.latest = now
	}
	a.sets = sets
}

// policyFor says what may be deleted from a zone now, and how long pruning must still wait.
func policyFor(zone *v1alpha1.DNSZone, pruneFrom, now time.Time) (_ records.Policy, wait time.Duration) {
	policy := records.Policy{Zone: zone.UID, Served: dns.Holds(zone, v1alpha1.ConditionProgrammed)}
	if !zone.Spec.Prune {
		return policy, 0
	}
	if now.Before(pruneFrom) {
		return policy, pruneFrom.Sub(now)
	}
	policy.Prune, policy.Former = true, now.Sub(zone.CreationTimestamp.Time) > protocol.RestoreGrace
	return policy, 0
}

// summarize returns what a zone's status says of its undeclared records.
func summarize(undeclared []records.RRset) *v1alpha1.UndeclaredRecords {
	if len(undeclared) == 0 {
		return nil
	}
	summary := &v1alpha1.UndeclaredRecords{}
	for _, rrset := range undeclared {
		summary.Count += int64(len(rrset.Values))
		if len(summary.Names) < maxUndeclaredNames {
			summary.Names = append(summary.Names, rrset.String())
		}
	}
	return summary
}

// announcePruned puts as many records into an Event as fit, since the recorder drops Events that come in thousands.
func announcePruned(p *converge.Pass, lines []string) {
	for len(lines) > 0 {
		n, size := 1, len(lines[0])
		for ; n < len(lines) && size+len(", ")+len(lines[n]) <= maxEventNote; n++ {
			size += len(", ") + len(lines[n])
		}
		p.Event(corev1.EventTypeNormal, "Pruned", "Deleted %s", strings.Join(lines[:n], ", "))
		lines = lines[n:]
	}
}
