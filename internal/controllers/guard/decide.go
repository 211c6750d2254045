package guard

import (
	"time"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/cleanup"
	"github.com/settle/settle/internal/controllers/guard/identity"
	"github.com/settle/settle/internal/controllers/guard/limit"
	"github.com/settle/settle/internal/controllers/guard/pause"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// memory is what one decision about a namespace leaves for the next.
type memory struct {
	identity identity.Memory
	pause    pause.Memory
	limit    limit.Memory
}

// A decision is a section's plan as its mode leaves it: the actions are to be run, and each finding has its message.
type decision struct {
	assignment
	action.Plan
}

// decide is shared by the controller and by `settle plan`.
func decide(s *state.Namespace, a assignment, m memory, now time.Time) (decision, memory) {
	d := decision{assignment: a}
	switch a.mode {
	case elsewhere:
	case unknown:
		if a.section == pauseSection {
			d.Plan = pause.LiftEnded(s, now)
		}
	case off:
		d.Plan, m = undo(s, a.section), m.without(a.section)
	case reporting:
		d.Plan, m = enforce(s, a, m, now)
		undone := undo(s, a.section)
		d.Findings, d.Actions, d.Errs = listed(d.Plan), undone.Actions, append(d.Errs, undone.Errs...)
	case enforcing:
		d.Plan, m = enforce(s, a, m, now)
	}
	return d, m
}

func enforce(s *state.Namespace, a assignment, m memory, now time.Time) (plan action.Plan, _ memory) {
	switch a.section {
	case identitySection:
		plan, m.identity = identity.Decide(s, a.guard.Spec.Identity, m.identity, now)
	case pauseSection:
		plan, m.pause = pause.Decide(s, m.pause, now)
	case cleanupSection:
		plan = cleanup.Decide(s)
	case limitSection:
		plan, m.limit = limit.Decide(s, a.guard.Spec.MachineLimit, m.limit, now)
	}
	return plan, m
}

func undo(s *state.Namespace, sec section) action.Plan {
	switch sec {
	case identitySection:
		return identity.Undo(s)
	case pauseSection:
		return pause.Undo(s)
	case cleanupSection:
		return cleanup.Undo(s)
	default:
		return limit.Undo(s)
	}
}

func (m memory) without(s section) memory {
	switch s {
	case identitySection:
		m.identity = nil
	case pauseSection:
		m.pause = nil
	case limitSection:
		m.limit = limit.Memory{}
	}
	return m
}

// listed returns a plan as Report mode shows it.
func listed(plan action.Plan) (findings []action.Note) {
	add := func(reason string, n action.Note) {
		if reason != "" && n.Would != "" {
			findings = append(findings, action.Note{Reason: reason, About: n.About, Message: n.Would, Would: n.Would})
		}
	}
	for _, f := range plan.Findings {
		add(f.Reason, f)
	}
	for _, a := range plan.Actions {
		for _, n := range a.Notes {
			add(a.ReportAs, n)
		}
	}
	return findings
}

func allActions(decisions []decision) (all []action.Action) {
	for _, d := range decisions {
		all = append(all, d.Actions...)
	}
	return all
}

func nameOf(g *guardv1.ClusterGuard) string {
	if g == nil {
		return ""
	}
	return g.Name
}
