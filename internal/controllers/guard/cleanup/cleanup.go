// Package cleanup decides how the objects of a deleted NodePool are removed.
package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// A deletion is a NodePool that is being deleted, or was and has left objects behind.
type deletion struct {
	key client.ObjectKey
	// pool is nil once it has gone.
	pool    *state.NodePool
	objects []*state.PoolObject
	// restored is set if the pool has gone, and objects that we never saw have its name.
	restored bool
}

// Decide removes the objects of pools that are being deleted. The refusal of their new Machines comes
// first, with the record of the objects, which lets us finish if HyperShift lets go of the pool before we are done.
func Decide(s *state.Namespace) (plan action.Plan) {
	pools, poolsErr := s.NodePools.Get()
	objects, objectsErr := s.PoolObjects()
	if err := cmp.Or(poolsErr, objectsErr); err != nil {
		plan.Fail(err)
		return plan
	}
	plan.Pools = len(pools)
	if len(pools) > 0 {
		s.FindBreakGlass(&plan)
	}
	s.FindMissingPools(&plan)

	all := deletions(s, pools, objects)
	refusals, seen := records.Refusals{}, records.Deletions{}
	var checks []action.Check
	for _, d := range all {
		if !d.restored {
			refusals[state.PoolName(d.key)] = d.refusal(s, objects)
		}
		if uids, grew := d.record(s); len(uids) > 0 {
			seen[state.PoolName(d.key)] = uids
			if grew {
				checks = append(checks, d.check(s))
			}
		}
	}
	refuse(&plan, s, refusals)
	s.Record(&plan, records.DeletingObjectsAnnotation, seen.String(), "the objects of deleted pools", checks...)
	for _, d := range all {
		d.findProgress(&plan, s)
		d.remove(&plan, d.check(s))
	}
	return plan
}

// Undo ends the refusals, and forgets the deletions.
func Undo(s *state.Namespace) (plan action.Plan) {
	refuse(&plan, s, nil)
	s.Record(&plan, records.DeletingObjectsAnnotation, "", "the objects of deleted pools")
	return plan
}

// Release ends the refusals. The record of the objects stays, so that the guard can still finish.
func Release(s *state.Namespace) (plan action.Plan) {
	refuse(&plan, s, nil)
	return plan
}

func deletions(s *state.Namespace, pools map[client.ObjectKey]*state.NodePool, objects []*state.PoolObject) []deletion {
	objectsOf := func(key client.ObjectKey) []*state.PoolObject {
		return slices.DeleteFunc(slices.Clone(objects), func(o *state.PoolObject) bool { return o.NodePool != key })
	}
	var all []deletion
	for _, key := range state.SortedKeys(pools) {
		if pools[key].DeletionTimestamp != nil {
			all = append(all, deletion{key: key, pool: pools[key], objects: objectsOf(key)})
		}
	}
	for _, key := range s.RecordedPools() {
		left := slices.DeleteFunc(objectsOf(key), func(o *state.PoolObject) bool { return !s.SeenDeleting(o) })
		if pools[key] == nil && len(left) > 0 {
			all = append(all, deletion{key: key, objects: left, restored: len(left) < len(objectsOf(key))})
		}
	}
	return all
}

// refusal keeps the names of objects that have gone, so that it is not written again for each.
func (d deletion) refusal(s *state.Namespace, existing []*state.PoolObject) records.Refusal {
	stored := records.ParseRefusals(s.Annotations[records.DeletingAnnotation])[state.PoolName(d.key)]
	gone := slices.DeleteFunc(stored.Also, func(name records.Pool) bool {
		return slices.ContainsFunc(existing, func(o *state.PoolObject) bool { return o.Pool() == name })
	})
	return records.Refusal{Also: append(gone, d.names()...), Why: "it is being deleted"}
}

// names returns the pool's MachineDeployments and MachineSets.
func (d deletion) names() (names []records.Pool) {
	for _, o := range d.objects {
		if capi.MakesMachines(o.Kind) {
			names = append(names, o.Pool())
		}
	}
	return names
}

// record returns the UIDs to keep. They change only when an object is new, not as each one goes.
func (d deletion) record(s *state.Namespace) (uids []types.UID, grew bool) {
	stored := s.Deletions[state.PoolName(d.key)]
	for _, o := range d.objects {
		uids, grew = append(uids, o.UID), grew || !slices.Contains(stored, o.UID)
	}
	if !grew {
		return stored, false
	}
	return uids, true
}

// check guards against a cache that still shows the pool, beside the objects of a restore or of a new pool of its name.
func (d deletion) check(s *state.Namespace) action.Check {
	mayBeNew := func(o *state.PoolObject) bool {
		return !s.SeenDeleting(o) && !o.CreationTimestamp.Before(d.pool.DeletionTimestamp)
	}
	return poolDeleted{key: d.key, mustExist: d.pool != nil && slices.ContainsFunc(d.objects, mayBeNew)}
}

func refuse(plan *action.Plan, s *state.Namespace, refusals records.Refusals) {
	a, changed := s.Refuse(records.DeletingAnnotation, refusals)
	if !changed {
		return
	}
	for i := range a.Notes {
		a.Notes[i].Reason = "" // a deletion needs no Event
	}
	plan.Add(a)
}

// remove unpauses and deletes the objects. Cluster API drains the Machines.
func (d deletion) remove(plan *action.Plan, check action.Check) {
	add := func(o *state.PoolObject, change action.Change, reason string) {
		why := fmt.Sprintf(", since NodePool %s is being deleted", d.key)
		note := action.Note{
			Reason: reason, About: action.Reference(o.Metadata()),
			Message: reason + why, Would: "It would be " + strings.ToLower(reason) + why,
		}
		plan.Add(action.Action{
			Object: o.Metadata(), Change: change, Checks: []action.Check{check}, Sequence: d.key.String(),
			Notes: []action.Note{note}, ReportAs: guardv1.WouldDelete,
		})
	}
	deployments := map[string]bool{}
	for _, o := range d.objects {
		deployments[o.Name] = deployments[o.Name] || o.Kind == capi.MachineDeployment
		// Every pause goes, whoever set it: a paused object that is deleted stays for ever.
		if o.Paused() {
			add(o, action.Annotate{Key: capi.PausedAnnotation}, guardv1.Unpaused)
		}
	}
	for _, o := range d.objects {
		// A MachineSet is left to its MachineDeployment for as long as that exists, or it would come back.
		if o.DeletionTimestamp == nil && (o.Kind != capi.MachineSet || !deployments[o.Deployment()]) {
			add(o, action.Delete{}, guardv1.Deleted)
		}
	}
}

// poolDeleted checks that a NodePool is being deleted or, unless it must exist, is gone.
type poolDeleted struct {
	key       client.ObjectKey
	mustExist bool
}

func (c poolDeleted) Holds(ctx context.Context, live client.Reader) (bool, error) {
	var pool hypershift.NodePool
	exists, err := action.Exists(ctx, live, c.key, &pool)
	return pool.DeletionTimestamp != nil || !exists && !c.mustExist, err
}
