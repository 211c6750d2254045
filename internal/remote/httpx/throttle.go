package httpx

import (
	"net/http"
	"time"
)

const (
	// maxProbes is how many refusals of a client just after a pause show that the pace was not their cause.
	maxProbes = 2
	// acceptedToReturn is more than a repository's listing takes, which may be allowed when its manifests are not.
	acceptedToReturn = 8
)

// A throttleState tells a client that is refused for its own sake, as by an account's quota, from one that meets the
// host's limit. The first must not slow the others. The host's lock guards it.
type throttleState struct {
	// pausedUntil is the end of the first pause that the client has caused since it was last accepted,
	// and before the host's pace until then.
	pausedUntil time.Time
	before      pace
	// probes are the first requests after that pause, which a limit on the rate would let through.
	probes, refusedProbes int
	// acceptsNeeded is how many answers must be accepted before the client's refusals count again.
	acceptsNeeded int
}

func (s *throttleState) sent(t *slot) {
	t.probe = !s.pausedUntil.IsZero() && !t.sent.Before(s.pausedUntil) && s.probes < maxProbes
	if t.probe {
		s.probes++
	}
}

// answered tells the pacer of an answer, unless that says nothing about the host.
func (s *throttleState) answered(p *pacer, t *slot, resp *http.Response, now time.Time) {
	if !Transient(resp.StatusCode) {
		*s = throttleState{acceptsNeeded: max(s.acceptsNeeded-1, 0)}
		p.answered(t, resp, now)
		return
	}
	probe := t.probe && !s.pausedUntil.IsZero()
	if probe {
		s.refusedProbes++
	}
	isClientLimit := probe && (s.refusedProbes == maxProbes || t.attempt == maxAttempts)
	if isClientLimit {
		p.pace, p.excess, p.stopped = s.before, 0, false
	}
	if isClientLimit || s.acceptsNeeded > 0 {
		*s = throttleState{acceptsNeeded: acceptedToReturn}
		return
	}
	next, before := p.next, p.pace
	p.answered(t, resp, now)
	if s.pausedUntil.IsZero() && p.next.After(next) {
		s.pausedUntil, s.before = p.next, before
	}
}
