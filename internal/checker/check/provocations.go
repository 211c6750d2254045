package check

import (
	"context"
	"maps"
	"sync"

	"github.com/settle/settle/internal/checker/diagnose"
)

// provocation is one way to disturb a settled operator. It returns what it did, for the report.
type provocation struct {
	name string
	run  provoker
}

type provoker func(*run, context.Context) (string, error)

// provocations are in the order in which they run: those that leave no trace come first, then
// failures, after which an operator may back off for long or give up, and last those that start from nothing.
var provocations = []provocation{
	{"restart", (*run).provokeRestart},
	{"wake", (*run).provokeWake},
	{"fail-reads", (*run).provokeFailedReads},
	{"duplicates", (*run).provokeDuplicates},
	{"jobs", (*run).provokeJobs},
	{"rival", (*run).provokeRival},
	{"inputs", (*run).provokeInputs},
	{"children", (*run).provokeChildren},
	{"admission", (*run).provokeAdmission},
	{"delay", (*run).provokeDelay},
	{"fail-writes", (*run).provokeFailedWrites},
	{"fail-jobs", (*run).provokeFailedJobs},
	{"edit", onTestbed((*run).provokeEdit)},
	{"crash", onTestbed((*run).provokeCrash)},
	{"ready", onTestbed((*run).provokeReady)},
	{"delete", onTestbed((*run).provokeDelete)},
	{"upgrade", (*run).provokeUpgrade},
}

// unprovoked stands as the provocation of a fault that needed none.
const unprovoked = "none"

// Provocations returns the names that [Options.Only] and [Options.Skip] take.
func Provocations() []string {
	names := make([]string, len(provocations))
	for i, p := range provocations {
		names[i] = p.name
	}
	return names
}

// record keeps the findings of the provocation under way.
func (r *run) record(findings ...diagnose.Finding) {
	for _, f := range findings {
		f.Provocation = r.phase
		r.findings = append(r.findings, f)
	}
}

// mergeAll sends each target its patch, and returns those that took it.
func (r *run) mergeAll(ctx context.Context, targets []*target, patches map[*target]object) ([]*target, error) {
	var mu sync.Mutex
	took := map[*target]bool{}
	err := r.each(ctx, targets, func(t *target) error {
		err := r.api.merge(ctx, t, patches[t])
		mu.Lock()
		defer mu.Unlock()
		took[t] = err == nil
		return err
	})
	return where(targets, func(t *target) bool { return took[t] }), err
}

// markLoops returns a function that forgets the loops seen since. It is for a provocation whose loop ends
// with it: later waits must not ignore that loop's requests.
func (r *run) markLoops() (forget func()) {
	spinning := r.spinning
	var background map[request]bool
	r.rec.locked(func() { background = maps.Clone(r.rec.background) })
	return func() {
		r.spinning = spinning
		r.rec.locked(func() { r.rec.background = maps.Clone(background) })
	}
}
