package agent

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

const (
	// retryRejected is how long a change that PowerDNS refused is not sent again.
	retryRejected = 10 * time.Minute
	// requestsPerPass bounds the changes that one pass tries, and so its hold on a worker.
	requestsPerPass = 16
	// searchInterval is the time between two passes that go on with refused changes, of all zones together.
	searchInterval = 500 * time.Millisecond
)

// rejections are what a zone's passes know of the changes that PowerDNS refuses, each by its [records.RejectionMark].
type rejections struct {
	culprits map[records.Fingerprint]rejection
	// suspects were in a request that was refused, and are yet to be tried in a smaller one.
	suspects map[records.Fingerprint]bool
	// names is the size that the search has reached.
	names int
	// turn is when the zone may go on with them, if it has asked.
	turn time.Time
}

type rejection struct {
	// message is empty if only the ledger tells of the refusal, as after a restart.
	message string
	retryAt time.Time
}

// A triage sorts a zone's changes by what is known of them. Each list keeps the order of names.
type triage struct {
	// fresh changes are sent at once, so that an edit waits for no search.
	fresh []records.RRset
	// suspects, and then the culprits that are due for another try, wait for the zone's turn.
	suspects, due []records.RRset
}

// sort also forgets the changes that are no longer wanted.
func (r *rejections) sort(changes []records.RRset, stored records.Ledger, now time.Time) (t triage) {
	culprits, suspects := map[records.Fingerprint]rejection{}, map[records.Fingerprint]bool{}
	freshNames := map[string]bool{}
	var unjudged []records.RRset
	for _, change := range changes {
		mark := records.RejectionMark(change)
		culprit, known := r.culprits[mark]
		if _, marked := stored[mark]; marked && !known {
			culprit, known = rejection{retryAt: now.Add(retryRejected)}, true
		}
		if known {
			culprits[mark] = culprit
		}
		switch isSOA := change.Type == v1alpha1.TypeSOA; {
		case known && now.Before(culprit.retryAt):
		case known && !isSOA:
			t.due = append(t.due, change)
		case r.suspects[mark] && !isSOA: // an SOA must be in the first request
			suspects[mark], unjudged = true, append(unjudged, change)
		default:
			freshNames[change.Name], unjudged = true, append(unjudged, change)
		}
	}
	// A name's changes stay together, since one may need the other.
	t.fresh = slices.DeleteFunc(slices.Clone(unjudged), func(c records.RRset) bool { return !freshNames[c.Name] })
	t.suspects = slices.DeleteFunc(unjudged, func(c records.RRset) bool { return freshNames[c.Name] })
	r.culprits, r.suspects = culprits, suspects
	return t
}

// askForTurn returns how long it is until the zone may go on with its suspects and culprits.
func (r *rejections) askForTurn(turns *rate.Limiter, now time.Time) time.Duration {
	if r.turn.IsZero() {
		r.turn = now.Add(turns.Reserve().Delay())
	}
	return max(r.turn.Sub(now), time.Millisecond)
}

// takeTurn reports whether the zone's turn has come, and uses it up.
func (r *rejections) takeTurn(now time.Time) bool {
	if r.turn.IsZero() || now.Before(r.turn) {
		return false
	}
	r.turn = time.Time{}
	return true
}
