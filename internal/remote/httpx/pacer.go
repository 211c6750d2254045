package httpx

import (
	"math"
	"net/http"
	"slices"
	"time"
)

const (
	// A host counts as limiting once its 429s are maxExcess ahead of one for every acceptedPerRefusal other answers.
	// Stray ones slow nothing down.
	maxExcess          = 4
	acceptedPerRefusal = 12
	// margin is the share of a host's measured rate at which requests resume.
	margin = 0.9
	// The rate doubles after steadyDoubling answers. It grows with their cube, so it stays near the known limit for
	// long, and soon leaves behind one that is gone.
	steadyDoubling = 400
	// What a host accepts of a burst may be far below its rate, so that estimate doubles within burstDoubling.
	burstDoubling = 20 * time.Second
)

// A pacer decides when the next request may go to a host. It sets no pace until the host limits one. Then it stops for
// a second, in which the host's allowance recovers, and goes on a little below what the host accepted in the last.
type pacer struct {
	// next is the earliest time for the next request.
	next time.Time
	// recent holds when the requests of the last second were sent, but for those that were refused.
	recent []time.Time
	// excess is by how many the 429s are ahead of their tolerated share.
	excess float64
	// best is the most that the host has accepted in a second before a pause, since excess was zero. Pauses in quick
	// succession leave too little in recent to go by.
	best   int
	paused bool
	// stoppedAt is when the latest stop began. Refusals of earlier requests start no other.
	stoppedAt time.Time
	stopped   bool
	pace      pace
}

// A pace starts at base requests a second, and has doubled when the answers that were accepted since reach doubling.
// The zero value is no limit.
type pace struct{ base, accepted, doubling float64 }

func (p pace) rate() float64 {
	if p.base == 0 {
		return math.Inf(1)
	}
	progress := p.accepted / p.doubling
	return p.base * (1 + progress*progress*progress)
}

// sent notes a request.
func (p *pacer) sent(now time.Time) {
	if p.paused || p.stopped { // only now are the answers in to the requests that were under way
		p.best, p.paused = max(p.best, len(p.recent)), false
	}
	if p.stopped {
		p.resume()
	}
	old, _ := slices.BinarySearchFunc(p.recent, now.Add(-time.Second), time.Time.Compare)
	p.recent = append(p.recent[old:], now)
	p.next = now.Add(time.Duration(float64(time.Second) / p.pace.rate()))
}

func (p *pacer) resume() {
	if p.best > 0 {
		earlier := p.pace
		p.pace = pace{base: margin * float64(p.best), doubling: steadyDoubling}
		if wasBurst := earlier.rate() > 2*p.pace.base; wasBurst {
			p.pace.doubling = min(steadyDoubling, p.pace.base*burstDoubling.Seconds())
		}
	}
	p.stopped, p.pace.accepted, p.best = false, 0, 0
}

// answered notes the answer to a slot's request.
func (p *pacer) answered(t *slot, resp *http.Response, now time.Time) {
	// A longer pause may be one account's quota, and is left to the caller.
	if pause := AskedPause(resp.Header); Transient(resp.StatusCode) && pause <= maxPause {
		p.pause(now, pause)
	}
	if resp.StatusCode != http.StatusTooManyRequests {
		p.pace.accepted++
		p.excess = max(p.excess-1.0/acceptedPerRefusal, 0)
		return
	}
	if i, found := slices.BinarySearchFunc(p.recent, t.sent, time.Time.Compare); found {
		p.recent = slices.Delete(p.recent, i, i+1)
	}
	if !t.sent.After(p.stoppedAt) {
		return
	}
	if p.excess == 0 {
		p.best = 0
	}
	p.excess = min(p.excess+1, maxExcess)
	// The same request may lose to the others every time. It gets its last attempt after a stop.
	limiting := p.excess == maxExcess || t.attempt == maxAttempts-1
	// A host that accepts nothing has no rate to find. Its requests fail by their own back-off.
	measurable := len(p.recent) > 0 && (p.pace.base == 0 || p.pace.accepted > 0)
	if limiting && measurable {
		p.stoppedAt, p.stopped, p.excess = now, true, 0
		p.pause(now, time.Second)
	}
}

func (p *pacer) pause(now time.Time, d time.Duration) {
	if until := now.Add(d); d > 0 && until.After(p.next) {
		p.next, p.paused = until, true
	}
}
