package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	tick = 25 * time.Millisecond
	// quietWindow is the silence after which a quick operator on an idle machine has had its say.
	quietWindow = 300 * time.Millisecond
	// busyTimeout is how long a wait for quiet lasts, if only the same requests keep coming.
	busyTimeout = 4 * time.Second
	// throttle spares the machine once a loop has been diagnosed.
	throttle = 100 * time.Millisecond
)

// until polls done, and reports whether it came true within limit, in which stalls do not count.
// It fails if the operator has died.
func (r *run) until(ctx context.Context, limit time.Duration, done func() bool) (bool, error) {
	r.stalls.resume(time.Now())
	for start := time.Now(); ; {
		if err := r.operator.alive(); err != nil {
			return false, err
		}
		r.proxy.Flush()
		r.watchForStalls()
		if r.Progress != nil {
			r.Progress(r.status())
		}
		if done() {
			return true, nil
		}
		left := limit - r.since(start)
		if left <= 0 {
			return false, nil
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(min(tick, left)):
		}
	}
}

func (r *run) pause(ctx context.Context, d time.Duration) error {
	_, err := r.until(ctx, d, func() bool { return false })
	return err
}

func (r *run) status() string {
	var writes int
	r.rec.locked(func() { writes = r.rec.writes })
	return fmt.Sprintf("%s. Writes so far: %d", r.doing, writes)
}

// window stretches a silence for a slow operator and a slow machine.
func (r *run) window(base time.Duration) time.Duration {
	return max(base, min(r.slowness*3/2, 3*time.Second)) + min(4*r.api.latency(), 2*time.Second)
}

// silence returns a function that says for how long the operator has done nothing: no request sent
// or waiting, and no computing. On a busy machine an operator that waits for a CPU is not silent.
func (r *run) silence() func() time.Duration {
	since, sampled := time.Now(), time.Now()
	used, wasRunnable := r.operator.meter.read()
	return func() time.Duration {
		now := time.Now()
		if elapsed := now.Sub(sampled); elapsed >= 2*tick && !r.spinning {
			u, runnable := r.operator.meter.read()
			if u.since(used).cpu > elapsed/4 || runnable && wasRunnable && u.since(used).wakeups == 0 {
				since = now
			}
			used, wasRunnable, sampled = u, runnable, now
		}
		if slices.ContainsFunc(r.proxy.Pending(), func(p proxy.Request) bool {
			return !r.rec.isBackground(p) && !diagnose.Routine(p.Resource.GroupResource())
		}) {
			since = now
		}
		r.rec.locked(func() {
			if r.rec.step.active.After(since) {
				since = r.rec.step.active
			}
		})
		return r.since(since)
	}
}

// quietFor waits for a silence of the given length, and reports whether one came within limit.
func (r *run) quietFor(ctx context.Context, silence, limit time.Duration) (bool, error) {
	silent := r.silence()
	return r.until(ctx, limit, func() bool { return silent() >= silence })
}

// quiet waits until the operator has answered the last move, or only repeats itself.
func (r *run) quiet(ctx context.Context) error {
	_, err := r.finish(ctx, quietWindow)
	return err
}

// finish waits for as long as the operator does new things, and reports whether it then fell silent.
// If not, what it repeats becomes background.
func (r *run) finish(ctx context.Context, base time.Duration) (bool, error) {
	const (
		longest = time.Minute
		// Scaling up looks like a leak of children for a while.
		scaling = 8 * time.Second
	)
	silent, start := r.silence(), time.Now()
	novel, kinds, creations := start, 0, 0
	quiet := false
	_, err := r.until(ctx, longest, func() bool {
		quiet = silent() >= r.window(base)
		if quiet {
			return true
		}
		seen, created := 0, 0
		r.rec.locked(func() {
			for sent, t := range r.rec.step.requests {
				if sent.verb == diagnose.Create && !r.rec.background[sent] {
					created += t.n
				}
			}
			seen = len(r.rec.step.requests)
		})
		if seen > kinds && (created == creations || r.since(start) < 3*scaling) || created > creations &&
			r.since(start) < scaling-busyTimeout {
			novel = time.Now()
		}
		kinds, creations = seen, created
		return r.since(novel) > busyTimeout+r.window(0)
	})
	if err == nil && !quiet {
		r.spinning = true
		r.rec.locked(func() {
			for sent, t := range r.rec.step.requests {
				if t.n >= 3 && r.since(t.last) < busyTimeout/2 && len(r.rec.background) < maxEntries {
					r.rec.background[sent] = true
				}
			}
		})
	}
	return quiet, err
}

// inject sets the proxy's faults, on top of the throttle.
func (r *run) inject(f proxy.Faults) {
	latency := f.Latency
	if r.throttled {
		f.Latency = func(req proxy.Request) time.Duration {
			if !req.Verb.Reads() && r.rec.isBackground(req) {
				return throttle
			}
			if latency == nil {
				return 0
			}
			return latency(req)
		}
	}
	r.proxy.Inject(f)
}
