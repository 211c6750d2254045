package httpx

import (
	"net/http"
	"time"
)

const (
	initialWindow = 22
	// minWindow is enough for the pacer to tell a limit from a stray refusal.
	minWindow = maxExcess
	// refusalTime is within what a host refuses. One that is silent for longer is slow, or its requests hang.
	refusalTime = time.Second
)

// A slowStart keeps a host that limits its rate from refusing most of a full burst. The host gets rounds of
// initialWindow requests until it has accepted two such rounds while others waited. That costs a long sync
// one round trip.
type slowStart struct {
	// accepted counts towards those rounds. A refusal makes it negative, and only later requests count again.
	accepted  int
	refusedAt time.Time
	// roundEnd is set from when all slots are taken until the round's answers are in. It is when to give up on them.
	roundEnd time.Time
}

func (s *slowStart) maxRunning() int {
	switch {
	case s.accepted < 0:
		return minWindow
	case s.accepted < 2*initialWindow:
		return initialWindow
	default:
		return MaxPerHost
	}
}

func (s *slowStart) sent(running int, now time.Time) {
	if s.maxRunning() == initialWindow && running == initialWindow {
		s.roundEnd = now.Add(refusalTime)
	}
}

// answered notes the answer to a slot's request, which is nil after a failure.
func (s *slowStart) answered(t *slot, resp *http.Response, othersWait bool, running int, now time.Time) {
	switch {
	case s.maxRunning() == MaxPerHost || resp == nil:
	case resp.StatusCode == http.StatusTooManyRequests:
		s.accepted, s.refusedAt = -2*minWindow, now
	case othersWait && !t.sent.Before(s.refusedAt):
		s.accepted++
	}
	if running == 0 || s.maxRunning() == MaxPerHost {
		s.roundEnd = time.Time{}
	} else if !s.roundEnd.IsZero() {
		s.roundEnd = now.Add(min(now.Sub(t.sent)/4+20*time.Millisecond, refusalTime)) // the others are close behind
	}
}

// wait returns how long the next request must wait for the rest of a round, and ends a round whose time is up.
func (s *slowStart) wait(running int, now time.Time) time.Duration {
	if s.roundEnd.IsZero() || now.Before(s.roundEnd) {
		return max(s.roundEnd.Sub(now), 0)
	}
	s.roundEnd = time.Time{}
	if running == initialWindow { // none has been answered
		s.accepted = 2 * initialWindow
	}
	return 0
}
