package check

import (
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
)

const (
	// quickestLibraryRetry is a little under the Java client's first pause. Only an operator's own code retries sooner.
	quickestLibraryRetry = 90 * time.Millisecond
	// slowestRetry is the longest gap at which retries without back-off are an error.
	slowestRetry = 1300 * time.Millisecond
	// longestRetry is the longest wait for a retry.
	longestRetry = 8 * time.Second
)

// outage is the failure of one sort of request, in a round for each status.
type outage struct {
	match func(proxy.Request) bool
	// mayRestart lets a restart bring a request that no edit does. restarted is set if the first one needed that.
	mayRestart, restarted bool

	rounds []outageRound
	// injected counts the failures, of which first and last are the times.
	injected    int
	first, last time.Time
	// noticed means that the failure got past the client library's retries, to the operator's own code.
	noticed bool
}

type outageRound struct {
	step
	code int
}

// untilRetry is how much longer a retry with back-off may take. Its gap grows with the time since the first failure.
func (o *outage) untilRetry() time.Duration {
	if o.injected == 0 {
		return 0
	}
	return time.Until(o.last.Add(min(slowestRetry+o.last.Sub(o.first)*3/2, longestRetry)))
}

// writes returns what the operator wrote in all rounds, as if they were one step.
func (o *outage) writes() []write {
	var all []write
	for _, round := range o.rounds {
		for _, w := range round.writes {
			i := slices.IndexFunc(all, func(v write) bool { return v.mark == w.mark })
			if i < 0 {
				all = append(all, w)
				continue
			}
			all[i].count += w.count
			all[i].names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all[i].names, w.names))))
		}
	}
	return all
}

// retriedAsByLibrary reports whether a failed request came again, and no sooner than a client library would send it.
func (s *step) retriedAsByLibrary() bool {
	for _, t := range s.requests {
		if t.injected > 1 && t.firstGap >= quickestLibraryRetry {
			return true
		}
	}
	return false
}
