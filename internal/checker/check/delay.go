package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
)

const watchDelay = 600 * time.Millisecond

// provokeDelay replays the start with one cache behind the other. First the children's lags, which
// catches an operator that looks for what it has just created. Then the parents' lags, which catches
// one that goes by what it recorded in status; that needs trying only if names are generated.
func (r *run) provokeDelay(ctx context.Context) (string, error) {
	if !slices.ContainsFunc(r.baseline, func(w write) bool { return w.outcome == diagnose.Created }) {
		return "", noChildren
	}
	delay := r.window(watchDelay).Round(100 * time.Millisecond)
	var behind []string
	for _, ofParents := range []bool{false, true} {
		writes, held, err := r.replayDelayed(ctx, delay, ofParents)
		if err != nil {
			return "", err
		}
		watches := "watches of children"
		if ofParents {
			watches = "watch of the parents"
		}
		if held {
			behind = append(behind, "its "+watches)
			r.judgeReplay(writes, fmt.Sprintf("its %s lagged by %s", watches, delay))
		}
		if !r.generatesNames(writes) {
			break
		}
	}
	if len(behind) == 0 {
		return "", inapplicable("no event could be held back, since the operator does not watch its children")
	}
	return fmt.Sprintf("applied the samples anew with %s %s behind", strings.Join(behind, ", and then "), delay), nil
}

// replayDelayed returns what the operator wrote, and whether any event was held back.
func (r *run) replayDelayed(ctx context.Context, delay time.Duration, ofParents bool) ([]write, bool, error) {
	var held atomic.Bool
	err := r.replay(ctx, func() {
		r.inject(proxy.Faults{Hold: func(req proxy.Request) time.Duration {
			if r.isParentKind(req) != ofParents {
				return 0
			}
			held.Store(true)
			return delay
		}})
	})
	if err == nil {
		err = r.pokeWhileBehind(ctx, delay)
	}
	if err != nil {
		return nil, false, err
	}
	r.inject(proxy.Faults{})
	err = r.quiet(ctx)
	return r.snapshot().writes, held.Load(), err
}

func (r *run) pokeWhileBehind(ctx context.Context, delay time.Duration) error {
	wrote := func() bool { return !r.snapshot().firstWrite.IsZero() }
	if _, err := r.until(ctx, r.window(busyTimeout), wrote); err != nil {
		return err
	}
	for range 3 {
		if err := r.pause(ctx, delay/6); err != nil {
			return err
		}
		// Edits with content would be a reason for new children, if the operator copies them.
		if err := r.poke(ctx, diagnose.Poke, r.parents(), choose(r, r.rec.childList(), maxWoken)); err != nil {
			return err
		}
	}
	_, err := r.quietFor(ctx, 2*tick, delay)
	return err
}

func (r *run) isParentKind(req proxy.Request) bool {
	return slices.ContainsFunc(r.parents(), func(t *target) bool { return t.resource == req.Resource.GroupResource() })
}
