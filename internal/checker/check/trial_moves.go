package check

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
)

// start begins a new record, and makes a move in each trial.
func (r *run) start(ctx context.Context, trials []*trial, m move) {
	r.begin(diagnose.Input)
	r.operator.notable.reset()
	var g errgroup.Group
	g.SetLimit(4)
	for i, t := range trials {
		g.Go(func() error {
			t.refusal = m(ctx, i, t)
			return nil
		})
	}
	_ = g.Wait() // no task fails
}

// advance makes a move in each trial, and returns the states in which they come to rest.
func (r *run) advance(ctx context.Context, trials []*trial, m move) ([]diagnose.Snapshot, error) {
	r.start(ctx, trials, m)
	err := r.awaitRest(ctx, r.testbed.pause)
	return r.snapshots(trials), err
}

// advanceAnswered is advance for a move that the operator is expected to answer, such as a create.
func (r *run) advanceAnswered(ctx context.Context, trials []*trial, m move) ([]diagnose.Snapshot, error) {
	r.start(ctx, trials, m)
	silent := r.silence()
	_, err := r.until(ctx, r.Patience, func() bool {
		return silent() > r.window(shortRest) || !slices.ContainsFunc(trials, func(t *trial) bool {
			return t.refusal == nil && r.rec.stored(t.samples[len(t.samples)-1].key) != nil && len(r.actionsIn(t)) == 0
		})
	})
	if err == nil {
		err = r.awaitRest(ctx, r.testbed.pause)
	}
	return r.snapshots(trials), err
}

// awaitRest waits until the operator is silent or only repeats itself, and has written nothing new for a pause.
func (r *run) awaitRest(ctx context.Context, pause time.Duration) error {
	return r.awaitRestOr(ctx, pause, func() bool { return false })
}

func (r *run) awaitRestOr(ctx context.Context, pause time.Duration, done func() bool) error {
	silent := r.silence()
	novel, wrote := time.Now(), time.Now()
	var requests, writes int
	_, err := r.until(ctx, time.Minute, func() bool {
		repeating, standingIn := false, false
		r.rec.locked(func() {
			s := r.rec.step
			if len(s.writes) > writes {
				wrote = time.Now()
			}
			if len(s.requests) > requests || len(s.writes) > writes {
				novel = time.Now()
			}
			requests, writes = len(s.requests), len(s.writes)
			repeating, standingIn = s.active.Sub(novel) > r.window(time.Second), len(r.rec.standInQueue) > 0
		})
		return done() || r.since(wrote) >= pause && (repeating || !standingIn && silent() >= r.window(quietWindow))
	})
	return err
}

// awaitOutcome gives the operator its whole patience to bring the trials to a state.
func (r *run) awaitOutcome(ctx context.Context, trials []*trial, reached func([]diagnose.Snapshot) bool) (
	[]diagnose.Snapshot, error,
) {
	var looked time.Time
	_, err := r.until(ctx, r.window(r.Patience), func() bool {
		if time.Since(looked) < quietWindow {
			return false
		}
		looked = time.Now()
		return reached(r.snapshots(trials))
	})
	if err == nil {
		err = r.awaitRest(ctx, 0)
	}
	return r.snapshots(trials), err
}

// snapshots returns the state of each trial, as it would be where the samples were given.
func (r *run) snapshots(trials []*trial) []diagnose.Snapshot {
	r.proxy.Flush()
	children, log := r.rec.childList(), r.operator.notable.lines()
	states := make([]diagnose.Snapshot, len(trials))
	for i, t := range trials {
		s := &states[i]
		for _, sample := range t.samples {
			stored := r.rec.stored(sample.key)
			switch {
			case stored == nil:
			case r.isParent(sample):
				s.Parents = append(s.Parents, stored.Object)
			case !slices.ContainsFunc(children, func(c *target) bool { return c.key == sample.key }):
				s.Children = append(s.Children, stored.Object)
			}
		}
		for _, child := range children {
			if stored := r.rec.stored(child.key); stored != nil && t.covers(child.namespace, child.name) {
				s.Children = append(s.Children, stored.Object)
			}
		}
		s.Actions = r.actionsIn(t)
		s.Log = where(log, func(line string) bool { return len(trials) == 1 || strings.Contains(line, t.namespace) })
		if t.namespace != "" {
			*s = s.Renamed(t.namespace, r.parents()[0].namespace)
		}
	}
	return states
}

func (r *run) actionsIn(t *trial) (actions []diagnose.Action) {
	r.rec.locked(func() {
		actions = where(r.rec.step.actions, func(a diagnose.Action) bool {
			return t.covers(a.Object.Namespace, a.Object.Name)
		})
	})
	return actions
}

// refuseWrites fails the operator's writes for which refused, given the index of their trial, returns true.
func (r *run) refuseWrites(trials []*trial, refused func(i int, req proxy.Request) bool) {
	r.inject(proxy.Faults{Code: neverRetried, Fail: func(req proxy.Request) string {
		if req.Verb.Reads() {
			return ""
		}
		name := req.ObjectName()
		i := slices.IndexFunc(trials, func(t *trial) bool { return t.covers(req.Namespace, name) })
		if i >= 0 && refused(i, req) {
			return failureText
		}
		return ""
	}})
}
