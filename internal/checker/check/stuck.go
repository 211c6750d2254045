package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

// maxStuck is how many samples a report explains.
const maxStuck = 3

func (t *tail) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}

// sampleStates says of each parent that exists whether it works.
func (r *run) sampleStates() []diagnose.SampleState {
	r.proxy.Flush()
	var states []diagnose.SampleState
	log := r.operator.log.text()
	for _, t := range r.parents() {
		if stored := r.rec.stored(t.key); stored != nil {
			r.rec.locked(func() { states = append(states, r.rec.analyzer.StateOf(stored.Object, log)) })
		}
	}
	return states
}

// stuckKinds returns the stuck samples of the kinds of which every sample is stuck.
// One that works takes the operator through its code for that kind.
func stuckKinds(states []diagnose.SampleState) []diagnose.SampleState {
	return where(states, func(s diagnose.SampleState) bool {
		return !slices.ContainsFunc(states, func(other diagnose.SampleState) bool {
			return !other.Stuck && other.Object.GroupKind() == s.Object.GroupKind()
		})
	})
}

// awaitSamples gives an operator that has fallen silent over a stuck sample the time to try again.
func (r *run) awaitSamples(ctx context.Context) error {
	stuck := func() bool { return len(stuckKinds(r.sampleStates())) > 0 }
	if !stuck() {
		return nil
	}
	var looked time.Time
	recovered, err := r.until(ctx, r.Patience, func() bool {
		if time.Since(looked) < quietWindow { // reading the log takes a while
			return false
		}
		looked = time.Now()
		return !stuck()
	})
	if !recovered {
		return err
	}
	return r.quiet(ctx)
}

// judgeSamples notes the samples that do not work, and returns why that leaves the run without a verdict, or "".
func (r *run) judgeSamples() string {
	// Later provocations break samples on purpose, so only progress since then counts.
	states := slices.Clone(r.states)
	for _, now := range r.sampleStates() {
		i := slices.IndexFunc(states, func(s diagnose.SampleState) bool { return s.Object == now.Object })
		if i >= 0 && now.Stage > states[i].Stage {
			states[i] = now
		}
	}
	waiting := where(states, func(s diagnose.SampleState) bool { return s.Waiting })
	for _, s := range waiting[:min(len(waiting), maxStuck)] {
		r.note("%s seems to wait for Pods or controllers that do not run here, so its later steps were not checked. %s",
			s.Object, s.Detail+r.workloadAdvice(s))
	}
	var reasons []string
	decisive := stuckKinds(states)
	others := where(states, func(s diagnose.SampleState) bool { return s.Stuck && !slices.Contains(decisive, s) })
	for _, s := range others[:min(len(others), maxStuck)] {
		r.note("%s never worked. %s", s.Object, s.Detail)
	}
	for _, s := range decisive[:min(len(decisive), maxStuck)] {
		reasons = append(reasons, fmt.Sprintf("%s never worked. %s", s.Object, s.Detail+r.workloadAdvice(s)))
	}
	if more := len(decisive) - maxStuck; more > 0 {
		reasons = append(reasons, fmt.Sprintf("Nor did %d more.", more))
	}
	return strings.Join(reasons, " ")
}

func (r *run) workloadAdvice(s diagnose.SampleState) string {
	amongSamples := slices.ContainsFunc(r.samples, func(given *sample) bool { return given.doc.GVK.Group == "apps" })
	if r.ReadyWorkloads || s.Stage != diagnose.Deployed && !amongSamples {
		return ""
	}
	return " If it waits for a workload, try --ready-workloads."
}

// explainStop adds what is missing to the reason why an operator stopped, or did nothing, before it was provoked.
func (r *run) explainStop(reason string) string {
	var detail string
	if stuck := stuckKinds(r.sampleStates()); len(stuck) > 0 {
		detail = stuck[0].Detail
	}
	log := r.operator.log.text()
	r.rec.locked(func() {
		lacks := r.rec.analyzer.Lacks(log)
		if !strings.Contains(detail, "add it to") {
			detail = strings.TrimSpace(detail + " " + lacks)
		}
	})
	return strings.TrimSuffix(reason+". "+detail, ". ")
}
