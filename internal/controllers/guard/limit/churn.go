package limit

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// A pool churns once it has replaced its Machines this many times over with no rest. A rate would not do: a round of
// a large pool takes a day. A health check waits 20 minutes for a node under HyperShift, so an hour is a real rest.
const (
	churnRounds     = 5
	churnResetAfter = time.Hour
)

// A churnState follows a pool's replacements. A round is the loss of as many Machines as the pool had at its fullest.
type churnState struct {
	rounds int
	// peak and lost are those of the round that is under way.
	peak, lost int64
	lastLoss   time.Time
}

// findChurn reports the pools that delete Machines as fast as they make them, which no count shows.
func findChurn(plan *action.Plan, known map[records.Pool]churnState, last counter, counts []*poolCount, now time.Time,
) map[records.Pool]churnState {
	next := map[records.Pool]churnState{}
	for _, c := range counts {
		before := last[c.name]
		if c.size == nil || before == nil || before.replicas != c.replicas {
			continue // scaling is no churn
		}
		t := known[c.name].advance(before, c, now)
		next[c.name] = t
		if t.rounds >= churnRounds {
			plan.Find(guardv1.MachineChurn, c.about,
				"Its Machines have been replaced at least %d times over, at a steady size and without an hour's rest", churnRounds)
			plan.WakeAt(t.lastLoss.Add(churnResetAfter))
		}
	}
	return next
}

func (t churnState) advance(before, after *poolCount, now time.Time) churnState {
	if now.Sub(t.lastLoss) >= churnResetAfter {
		t = churnState{}
	}
	if lost := sets.New(before.machines...).Delete(after.machines...).Len(); lost > 0 {
		t.lost, t.lastLoss = t.lost+int64(lost), now
	}
	t.peak = max(t.peak, before.count())
	if t.lost >= t.peak && t.lost > 0 {
		t.rounds, t.lost, t.peak = t.rounds+1, t.lost-t.peak, 0
	}
	return t
}
