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
	knownBad map[records.Fingerprint]rejection
	// untested were in a request that was refused, and are yet to be tried in a smaller one.
	untested map[records.Fingerprint]bool
	// names is the size that the search has reached.
	names int
	// searchAt is when the zone may go on with them, if it has asked.
	searchAt time.Time
}

type rejection struct {
	// message is empty if only the ledger tells of the refusal, as after a restart.
	message string
	retryAt time.Time
}

// changeQueues sort a zone's changes by what is known of them. Each list keeps the order of names.
type changeQueues struct {
	// fresh changes are sent at once, so that an edit waits for no search.
	fresh []records.RRset
	// untested, and then the known bad changes that are due for another try, wait for the zone's next search.
	untested, due []records.RRset
}

// sort also forgets the changes that are no longer wanted.
func (r *rejections) sort(changes []records.RRset, stored records.Ledger, now time.Time) (t changeQueues) {
	knownBad, untested := map[records.Fingerprint]rejection{}, map[records.Fingerprint]bool{}
	freshNames := map[string]bool{}
	var toSend []records.RRset
	for _, change := range changes {
		mark := records.RejectionMark(change)
		bad, known := r.knownBad[mark]
		if _, marked := stored[mark]; marked && !known {
			bad, known = rejection{retryAt: now.Add(retryRejected)}, true
		}
		if known {
			knownBad[mark] = bad
		}
		switch isSOA := change.Type == v1alpha1.TypeSOA; {
		case known && now.Before(bad.retryAt):
		case known && !isSOA:
			t.due = append(t.due, change)
		case r.untested[mark] && !isSOA: // an SOA must be in the first request
			untested[mark], toSend = true, append(toSend, change)
		default:
			freshNames[change.Name], toSend = true, append(toSend, change)
		}
	}
	// A name's changes stay together, since one may need the other.
	t.fresh = slices.DeleteFunc(slices.Clone(toSend), func(c records.RRset) bool { return !freshNames[c.Name] })
	t.untested = slices.DeleteFunc(toSend, func(c records.RRset) bool { return freshNames[c.Name] })
	r.knownBad, r.untested = knownBad, untested
	return t
}

// reserveSearch returns how long it is until the zone may go on with its untested and known bad changes.
func (r *rejections) reserveSearch(searchLimiter *rate.Limiter, now time.Time) time.Duration {
	if r.searchAt.IsZero() {
		r.searchAt = now.Add(searchLimiter.Reserve().Delay())
	}
	return max(r.searchAt.Sub(now), time.Millisecond)
}

// startSearch reports whether the zone's reservation is due, and uses it up.
func (r *rejections) startSearch(now time.Time) bool {
	if r.searchAt.IsZero() || now.Before(r.searchAt) {
		return false
	}
	r.searchAt = time.Time{}
	return true
}
