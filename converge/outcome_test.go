package converge

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/poll"
)

func TestClassify(t *testing.T) {
	broken, down := errors.New("broken"), &poll.Error{Err: errors.New("down")}
	wrap := func(err error) error { return fmt.Errorf("doing: %w", err) }
	for _, c := range []struct {
		rule string
		err  error
		want outcome
	}{
		{"an ordinary error is retried", wrap(broken), outcome{state: failed, reason: "Failed", retry: true}},
		{"a verdict survives wrapping", wrap(Stalled("Bad", "x")), outcome{state: stalled, reason: "Bad"}},
		{"and overrides its cause", Waiting("Soon", "%w", broken), outcome{state: waiting, reason: "Soon"}},
		{"the poller does its own retries", wrap(down), outcome{state: failed, reason: "SourceFailed"}},
		{"a reason changes nothing else", WithReason("Registry", down), outcome{state: failed, reason: "Registry"}},
		{"pending takes no reason", WithReason("Registry", poll.ErrPending), outcome{
			state: pending, reason: "Pending", incomplete: true,
		}},
		{"a filling cache is pending", wrap(ErrSyncing), outcome{state: pending, reason: "Pending", incomplete: true}},
		{"a missing kind is waited for", wrap(&meta.NoKindMatchError{}), outcome{
			state: waiting, reason: "KindMissing", retry: true,
		}},
		{"a foreign object may go unseen", wrap(&apply.NotOwnedError{}), outcome{
			state: stalled, reason: "NotOwned", retry: true,
		}},
		{"the worst of several counts", errors.Join(Waiting("Soon", "x"), Stalled("Bad", "x")),
			outcome{state: stalled, reason: "Bad"}},
		{"any of several can ask for a retry", errors.Join(down, broken), outcome{
			state: failed, reason: "SourceFailed", retry: true,
		}},
		{"or be unanswered", errors.Join(down, poll.ErrPending), outcome{
			state: failed, reason: "SourceFailed", incomplete: true,
		}},
	} {
		if got := classifyTree(c.err); got != c.want {
			t.Errorf("%s: want %+v, got %+v", c.rule, c.want, got)
		}
	}
}

func TestAConditionNeverHasADefaultedGeneration(t *testing.T) {
	status := Status{ObservedGeneration: -1}
	status.setOutcome(1, outcome{state: paused, reason: "Paused"})
	if got := status.Conditions[0].ObservedGeneration; got != 0 {
		t.Errorf("got %d, which the API refuses", got)
	}
}
