package diagnose

import (
	"fmt"
	"slices"
	"time"
)

// CreationTimes are the creation times of equivalent children, in whole seconds.
type CreationTimes []time.Time

// longestGap is the longest time between two of them.
func (b CreationTimes) longestGap() time.Duration {
	var gap time.Duration
	times := slices.SortedFunc(slices.Values(b), time.Time.Compare)
	for i := 1; i < len(times); i++ {
		gap = max(gap, times[i].Sub(times[i-1]))
	}
	return gap
}

// NextBy returns the time by which another is due, if the children come one after another and still do.
// It is zero for children that were created together, as replicas are.
func (b CreationTimes) NextBy(patience time.Duration) time.Time {
	if len(b) == 0 {
		return time.Time{}
	}
	first, last := slices.MinFunc(b, time.Time.Compare), slices.MaxFunc(b, time.Time.Compare)
	if last.Sub(first) <= time.Second { // a burst can straddle two seconds
		return time.Time{}
	}
	return last.Add(max(2*b.longestGap()+2*time.Second, patience))
}

// Judge grades children that keep coming, given how many restarts in a row each brought more, and how long they took.
// A schedule keeps its pace through restarts, while a pass that does not find its children makes another each time.
func (b CreationTimes) Judge(restarts int, during time.Duration) (Severity, string) {
	gap := b.longestGap()
	evidence := fmt.Sprintf("There were %d equivalent children for one owner, and with no new input they keep coming, "+
		"up to %s apart.", len(b), gap)
	onSchedule := 1 + int(during/max(gap-time.Second, time.Second/2))
	if restarts >= Confirmations && restarts > onSchedule {
		return Error, evidence +
			" Each restart adds another at once, so the operator does not find those that it has made."
	}
	return Warning, evidence
}
