// Package limit decides which pools may have no new Machines.
// It pauses nothing, so scale-down goes on and ends a refusal.
package limit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// Memory is what one decision leaves for the next.
type Memory struct {
	// countUnknownSince is when the Machines could first not be counted, and counts are the last known.
	countUnknownSince time.Time
	counts            []*poolCount
	churnState        map[records.Pool]churnState
}

// Decide refuses new Machines to the pools that have too many, and keeps the quota.
func Decide(s *state.Namespace, spec *guardv1.MachineLimit, memory Memory, now time.Time) (action.Plan, Memory) {
	if !s.Machines.Installed() {
		return action.Plan{}, Memory{} // none can be made
	}
	counts, err := countMachines(s)
	if err != nil {
		return failClosed(s, spec, memory, now, counts, err)
	}

	plan := action.Plan{Pools: workerPools(counts)}
	s.FindMissingPools(&plan)
	if len(counts) > 0 {
		s.FindBreakGlass(&plan)
	}
	last, before, refusals := counter{}, storedRefusals(s), records.Refusals{}
	for _, c := range memory.counts {
		last[c.name] = c
	}
	for _, c := range counts {
		if c.size == nil {
			c.sizeUnknownSince = cmp.Or(cmp.Or(last[c.name], c).sizeUnknownSince, now)
		}
		refusal, refused := c.checkLimit(spec, before)
		if refused {
			refusals[c.name] = refusal
			with := fmt.Sprintf("With %d Machines,", c.count())
			plan.Note(areRefused(guardv1.MachineLimitExceeded, c, with, ": "+refusal.Why))
		} else if c.size == nil {
			findUnlimited(&plan, spec, c)
		}
	}
	refuse(&plan, s, refusals, counts)
	// These only size a Cluster and the quota, so no pool is refused for want of them.
	_, clustersErr := s.Clusters.Get()
	_, poolsErr := s.MachinePools.Get()
	_, planesErr := s.KubeadmControlPlanes.Get()
	plan.Fail(cmp.Or(clustersErr, poolsErr, planesErr))
	keepQuota(&plan, s, spec, counts, len(plan.Errs) > 0, now)
	return plan, Memory{counts: counts, churnState: findChurn(&plan, memory.churnState, last, counts, now)}
}

// Undo ends the refusals, and removes the quota.
func Undo(s *state.Namespace) (plan action.Plan) {
	refuse(&plan, s, nil, nil)
	removeQuota(&plan, s)
	return plan
}

// findUnlimited reports a pool of unknown size that has more Machines than any pool may have.
func findUnlimited(plan *action.Plan, spec *guardv1.MachineLimit, c *poolCount) {
	const unlimited = "%s, so there is no limit for its Machines, of which there are more than %d"
	switch {
	case c.count() <= minimum(spec):
	case c.about.UID == "":
		plan.Find(guardv1.PoolMissing, c.about, unlimited, "It does not exist", minimum(spec))
	default:
		plan.Find(guardv1.PoolMissing, c.about, unlimited, "Its control plane's replicas are not known", minimum(spec))
	}
}

// checkLimit says whether a pool may have no new Machines. One whose size is unknown
// may be in the middle of a restore: that neither trips it nor resets it.
func (c *poolCount) checkLimit(
	spec *guardv1.MachineLimit, before records.Refusals,
) (refusal records.Refusal, refused bool) {
	switch {
	case !c.isLimited():
		return refusal, false
	case c.size == nil:
		refusal, refused = before[c.name]
		return refusal, refused && c.count() > minimum(spec)
	default:
		return records.Refusal{Also: c.also, Why: c.size.explain(spec)}, c.count() > c.size.limit(spec)
	}
}

// failClosed stands in for a count that cannot be had. Every refusal stays. After a grace period, in which
// Machines can still be repaired, all known pools are refused.
// A control plane is not: it may need a member to keep its quorum.
func failClosed(s *state.Namespace, spec *guardv1.MachineLimit, memory Memory, now time.Time,
	readable []*poolCount, cause error,
) (action.Plan, Memory) {
	refusals, known := storedRefusals(s), counter{}
	for name := range refusals {
		known[name] = &poolCount{name: name, about: s.Reference(name)}
	}
	for _, c := range slices.Concat(memory.counts, readable) {
		if c.isWorkerPool() && (c.size != nil || known[c.name] == nil) {
			known[c.name] = c
		}
	}
	counts := known.sorted()
	plan := action.Plan{Pools: workerPools(counts)}

	memory.countUnknownSince = cmp.Or(memory.countUnknownSince, now)
	grace := time.Duration(valueOr(spec.GracePeriodSeconds, 120)) * time.Second
	graceEnds := memory.countUnknownSince.Add(grace)
	if now.Before(graceEnds) {
		plan.WakeAt(graceEnds)
		plan.Fail(cause)
	} else {
		// It is not wrapped: a cache that is still filling is no longer a normal start.
		plan.Fail(fmt.Errorf("counting Machines: %s", cause.Error()))
	}
	for _, c := range counts {
		_, refused := refusals[c.name]
		when := ""
		switch {
		case refused:
		case now.Before(graceEnds):
			when = fmt.Sprintf(" once that has lasted %v", grace)
		default:
			refusals[c.name] = records.Refusal{Also: c.also, Why: "its Machines cannot be counted"}
		}
		plan.Note(areRefused(guardv1.CountUnknown, c, "Its Machines cannot be counted, and", when))
	}
	refuse(&plan, s, refusals, counts)
	if !wantsQuota(s, spec) {
		removeQuota(&plan, s)
	}
	return plan, memory
}

func workerPools(counts []*poolCount) (n int) {
	for _, c := range counts {
		if c.isWorkerPool() {
			n++
		}
	}
	return n
}

func areRefused(reason string, c *poolCount, before, after string) action.Note {
	return action.Note{
		Reason: reason, About: c.about,
		Message: before + " new ones are refused" + after, Would: before + " new ones would be refused" + after,
	}
}

func storedRefusals(s *state.Namespace) records.Refusals {
	return records.ParseRefusals(s.Annotations[records.OverLimitAnnotation])
}

// refuse stores the refusals where the policy reads them, and announces those that begin or end.
func refuse(plan *action.Plan, s *state.Namespace, refusals records.Refusals, counts []*poolCount) {
	a, changed := s.Refuse(records.OverLimitAnnotation, refusals)
	if !changed {
		return
	}
	for i, note := range a.Notes {
		for _, c := range counts {
			if action.Describe(c.about) == action.Describe(note.About) {
				a.Notes[i].About = c.about // an Event needs the UID
			}
		}
	}
	plan.Add(a)
}
