package check

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	failureText = "settle check injected this failure"
	// neverRetried is a status that no client library retries, and to which Kubernetes gives no meaning.
	// The Java client retries 429 and 5xx for 19 seconds, and kopf those and 403 for 54. Those for Go and Python
	// retry only with a Retry-After, and kube-rs, if asked to, 429, 503 and 504.
	neverRetried = http.StatusFailedDependency
)

// failing fails the matching requests and makes a move: with status 500, then with 403, and then, if a library may
// have retried both, with a status that none does. The last fault stays in place.
func (r *run) failing(ctx context.Context, o *outage, move func() error) error {
	err := r.failInRounds(ctx, o, move)
	if err == nil {
		err = r.varyFailureText(ctx, o)
	}
	if _, died := errors.AsType[inconclusive](err); died && r.operator.alive() != nil && o.injected > 0 {
		o.noticed = true
		r.note("During %q the operator exited after a failed request, and was restarted as its Pod would be.", r.phase)
		r.inject(proxy.Faults{})
		_, err = r.restart(ctx, diagnose.Input)
	}
	return err
}

func (r *run) failInRounds(ctx context.Context, o *outage, move func() error) error {
	loops, retried := r.loopsInPhase(), false
	for _, code := range []int{http.StatusInternalServerError, http.StatusForbidden, neverRetried} {
		s, err := r.failRound(ctx, o, code, move)
		if err != nil {
			return err
		}
		if s.injected == 0 {
			o.noticed = o.noticed || code == neverRetried // the 403 was not retried
			return nil
		}
		looped := r.loopsInPhase() > loops
		if code == http.StatusInternalServerError {
			retried = s.retriedAsByLibrary()
		}
		o.noticed = o.noticed || looped || !retried || r.reactedTo(&s)
		if looped || !retried && code == http.StatusForbidden {
			return nil
		}
		move = func() error { return r.bringRequest(ctx, o) }
	}
	// With no edit that brings the request, there is nothing more to go by than what libraries are known to do.
	if o.noticed || !o.mayRestart || o.restarted {
		o.noticed = true
		return nil
	}
	// An operator that has got the error is free to answer an edit. One whose client retries every status is not.
	before := r.snapshot().injected
	err := r.nudge(ctx)
	if err == nil {
		o.noticed, err = r.awaitFailure(ctx, before, 0)
	}
	return err
}

// reactedTo reports whether the operator complained of a failure, or acted on it.
func (r *run) reactedTo(s *step) bool {
	complains := func(w write) bool { return w.afterFailure && w.change.Complains() }
	return slices.ContainsFunc(s.writes, complains) || len(r.harmfulWrites(s.writes)) > 0
}

// failRound leaves the operator alone with one status, until its way of retrying is plain.
func (r *run) failRound(ctx context.Context, o *outage, code int, move func() error) (step, error) {
	r.failWith(o, code, func() string { return failureText })
	err := move()
	if err == nil {
		err = r.awaitRetries(ctx)
	}
	s := r.snapshot()
	if s.injected > 0 {
		if o.injected == 0 {
			o.first = s.firstInjected
		}
		o.rounds, o.injected, o.last = append(o.rounds, outageRound{s, code}), o.injected+s.injected, s.lastInjected
	}
	return s, err
}

func (r *run) failWith(o *outage, code int, message func() string) {
	r.begin(diagnose.Failing)
	r.inject(proxy.Faults{Code: code, Fail: func(req proxy.Request) string {
		if o.match(req) {
			return message()
		}
		return ""
	}})
}

// wakeDuring wakes the operator. Where writes fail its new children are counted, and an edit with content would be
// a reason for more, if it copies or hashes that.
func (r *run) wakeDuring(ctx context.Context, o *outage) error {
	if o.mayRestart {
		return r.nudge(ctx)
	}
	samples, children := r.wakeTargets()
	return r.poke(ctx, diagnose.Poke, samples, children)
}

// bringRequest makes the operator send the failing request: by an edit, by waiting for its retry, or by a restart.
func (r *run) bringRequest(ctx context.Context, o *outage) error {
	if err := r.wakeDuring(ctx, o); err != nil {
		return err
	}
	patience := o.untilRetry()
	if o.mayRestart {
		patience = min(patience, busyTimeout) // after that a restart is quicker
	}
	failed, err := r.awaitFailure(ctx, 0, patience)
	if err != nil || failed || !o.mayRestart {
		return err
	}
	o.restarted = o.restarted || o.injected == 0
	_, err = r.relaunch(ctx, func() {})
	return err
}

// awaitFailure reports whether the step comes to more failures than it had, before patience ends in silence.
func (r *run) awaitFailure(ctx context.Context, had int, patience time.Duration) (bool, error) {
	silent, start := r.silence(), time.Now()
	_, err := r.until(ctx, max(patience, r.window(busyTimeout)), func() bool {
		return r.snapshot().injected > had || r.since(start) > patience && silent() > r.window(quietWindow)
	})
	return r.snapshot().injected > had, err
}

// varyFailureText shows what an operator that quotes the server does when the text varies, as that of real errors does.
func (r *run) varyFailureText(ctx context.Context, o *outage) error {
	i := slices.IndexFunc(o.rounds, func(round outageRound) bool {
		return slices.ContainsFunc(round.writes, func(w write) bool { return w.change.QuotesInjection() })
	})
	if i < 0 {
		return nil
	}
	r.failWith(o, o.rounds[i].code, func() string {
		return fmt.Sprintf("%s (%s%s)", failureText, diagnose.InjectedID, rand.Text()[:8])
	})
	if err := r.nudge(ctx); err != nil {
		return err
	}
	return r.pause(ctx, r.window(500*time.Millisecond))
}

// loopsInPhase counts the errors that the analyzer has found under this provocation.
func (r *run) loopsInPhase() int {
	return len(where(r.rec.findings(), func(f diagnose.Finding) bool {
		return f.Provocation == r.phase && f.Severity == diagnose.Error
	}))
}

// awaitRetries waits until the retries have ended, have plainly slowed down, or plainly never will.
func (r *run) awaitRetries(ctx context.Context) error {
	const longestFailure = 16 * time.Second
	silent := r.silence()
	var since, judged time.Time
	_, err := r.until(ctx, r.window(longestFailure), func() bool {
		s := r.snapshot()
		if s.injected == 0 {
			return silent() > r.window(quietWindow*3/2)
		}
		if since.IsZero() {
			since = time.Now()
		}
		if r.since(since) > 3*time.Second && time.Since(judged) > time.Second/2 {
			judged = time.Now()
			if r.throttled || r.loopsInPhase() > 0 {
				return true
			}
		}
		over := true
		for _, t := range s.requests {
			pause := r.since(t.last)
			widening := t.injected >= 4 && t.lastGap > 2*t.firstGap && pause > max(quietWindow, 4*t.firstGap, t.lastGap*5/4)
			over = over && (t.injected == 0 || widening || pause > r.window(slowestRetry))
		}
		return over
	})
	return err
}

// clearFault lifts the fault, and gives the operator the chance to recover.
func (r *run) clearFault(ctx context.Context, o *outage) error {
	r.begin(diagnose.Input)
	r.inject(proxy.Faults{})
	if o.injected > 0 && !o.noticed { // its client may sleep for long, which would look like a missed wake-up
		_, err := r.restart(ctx, diagnose.Input)
		return err
	}
	if o.injected > 0 {
		if err := r.resume(ctx, o); err != nil {
			return err
		}
	}
	return r.quiet(ctx)
}

// resume wakes the operator after an outage. One that filters the edits out comes back when its back-off ends.
func (r *run) resume(ctx context.Context, o *outage) error {
	if err := r.wakeDuring(ctx, o); err != nil {
		return err
	}
	patience := max(r.window(busyTimeout/2), o.untilRetry())
	_, err := r.until(ctx, patience, func() bool { return len(r.snapshot().requests) > 0 })
	return err
}
