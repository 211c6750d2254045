package state

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// What several sections find alike is listed once.

// FindMissingPools notes the objects whose NodePool does not exist. That may be
// a restore in progress, so it is no reason to delete or to unpause them.
func (s *Namespace) FindMissingPools(plan *action.Plan) {
	pools, err := s.NodePools.Get()
	if err != nil {
		return
	}
	objects, err := s.PoolObjects()
	for _, o := range objects {
		if pools[o.NodePool] != nil || o.DeletionTimestamp != nil || s.SeenDeleting(o) {
			continue
		}
		about, pause := action.Reference(o.Metadata()), ""
		if o.PausedByUs() {
			pause = ". It keeps the guard's pause"
		}
		switch {
		case o.NodePool.Name != "":
			plan.Find(guardv1.PoolMissing, about, "Its NodePool %s does not exist, or is another cluster's%s", o.NodePool, pause)
		case o.PausedByUs() && err == nil:
			plan.Find(guardv1.PoolMissing, about, "The NodePool for which it was paused does not exist%s", pause)
		}
	}
}

// FindBreakGlass notes that the namespace is exempt, so that the label is not forgotten.
func (s *Namespace) FindBreakGlass(plan *action.Plan) {
	if s.Exempt() {
		plan.Note(action.Note{
			Reason: guardv1.BreakGlass, About: action.Reference(s.Namespace),
			Message: "Nothing is refused here while the label " + records.BreakGlassLabel + " is present",
		})
	}
}

// Reference refers to a pool of which nothing but the name is known.
func (s *Namespace) Reference(pool records.Pool) corev1.ObjectReference {
	kind, name := pool.Split()
	key, version := client.ObjectKey{Namespace: s.Name, Name: name}, capi.Kind(capi.V1beta2, kind).GroupVersion()
	if nodePool, ok := hypershift.ParseKey(name); ok {
		key, version = nodePool, hypershift.GroupVersion
	}
	return corev1.ObjectReference{APIVersion: version.String(), Kind: kind, Namespace: key.Namespace, Name: key.Name}
}

// Record adds the action that keeps a record in an annotation of the Namespace, unless that is there.
// An empty value removes it. what completes "the record of".
func (s *Namespace) Record(plan *action.Plan, key, value, what string, checks ...action.Check) {
	if s.Annotations[key] == value {
		return
	}
	done := "written"
	if value == "" {
		done = "removed"
	}
	plan.Add(action.Action{
		Object: s.Namespace, Change: action.Annotate{Key: key, Value: value}, Checks: checks,
		Notes: action.Passive("", action.Reference(s.Namespace), "The record of "+what, done),
	})
}

// Refuse returns the action that stores refusals where a policy reads them, with a note for each that begins or ends.
func (s *Namespace) Refuse(annotation string, refusals records.Refusals) (a action.Action, changed bool) {
	a = action.Action{Object: s.Namespace, Change: action.Annotate{Key: annotation, Value: refusals.String()}}
	before := records.ParseRefusals(s.Annotations[annotation])
	for _, pool := range before.Pools() {
		if _, still := refusals[pool]; !still {
			a.Notes = append(a.Notes, action.Note{
				Reason: guardv1.MachinesAllowed, About: s.Reference(pool),
				Message: "New Machines are allowed again", Would: "New Machines would be allowed again",
			})
		}
	}
	for _, pool := range refusals.Pools() {
		if _, already := before[pool]; !already {
			why := refusals[pool].Why
			a.Notes = append(a.Notes, action.Note{
				Reason: guardv1.MachinesRefused, About: s.Reference(pool),
				Message: "New Machines are refused: " + why, Would: "New Machines would be refused: " + why,
			})
		}
	}
	return a, s.Annotations[annotation] != refusals.String()
}
