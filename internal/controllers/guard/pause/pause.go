// Package pause decides which objects are paused with their NodePool. It follows
// and never leads: HyperShift strips the annotation while a pool is not paused.
package pause

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// An object whose pause keeps being removed is left alone for a while.
const (
	maxPauses   = 3
	pauseWindow = 10 * time.Minute
)

var ourPause = action.Annotate{Key: capi.PausedAnnotation, Value: records.PauseMark}

// Memory holds the times at which each object was paused, during its pool's present pause.
type Memory map[types.UID][]time.Time

// Record notes what became of an action.
func (m Memory) Record(o action.Outcome, now time.Time) {
	uid := o.Object.GetUID()
	if o.Change == ourPause && o.Result == action.Done {
		m[uid] = append(recent(m[uid], now), now)
	}
}

func recent(times []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(t time.Time) bool { return now.Sub(t) >= pauseWindow })
}

// Decide pauses the objects of paused pools, and lifts our pauses that have ended.
func Decide(s *state.Namespace, memory Memory, now time.Time) (action.Plan, Memory) {
	plan, next := LiftEnded(s, now), Memory{}
	pools, _ := s.NodePools.Get()
	objects, _ := s.PoolObjects()
	held := map[client.ObjectKey][]string{}
	for _, o := range objects {
		want := wanted(s, o, now)
		if want != running {
			next[o.UID] = memory[o.UID]
		}
		switch {
		case want != paused:
		case o.PausedByUs():
			held[o.NodePool] = append(held[o.NodePool], o.String())
		case !o.Paused():
			pause(&plan, o, pools[o.NodePool], memory[o.UID], now)
		}
	}
	for _, key := range state.SortedKeys(held) {
		plan.Note(action.Note{
			Reason: guardv1.PoolPaused, About: action.Reference(pools[key]),
			Message: "The guard has paused " + action.FirstFew(held[key], ", "),
		})
	}
	plan.Pools = len(pools)
	s.FindMissingPools(&plan)
	findInvalidPauses(&plan, s)
	return plan, next
}

// LiftEnded lifts those of our pauses that are known to have ended. That is right under any guard, or none.
func LiftEnded(s *state.Namespace, now time.Time) (plan action.Plan) {
	pools, err := s.NodePools.Get()
	plan.Fail(err)
	for _, key := range state.SortedKeys(pools) {
		_, ends := pools[key].Spec.PausedUntil.At(now)
		plan.WakeAt(ends)
		_, err := pools[key].ClusterDeleting.Get()
		plan.Fail(err)
	}
	objects, err := s.PoolObjects()
	plan.Fail(err) // those that were read are still looked after
	for _, o := range objects {
		if o.PausedByUs() && wanted(s, o, now) == running {
			plan.Add(lift(o))
		}
	}
	return plan
}

// Undo lifts all our pauses.
func Undo(s *state.Namespace) (plan action.Plan) {
	objects, err := s.PoolObjects()
	plan.Fail(err)
	for _, o := range objects {
		if o.PausedByUs() {
			plan.Add(lift(o))
		}
	}
	return plan
}

// A want is what an object should be.
type want int

const (
	// unchanged is for an object whose pool cannot be read or is missing, as in a restore.
	unchanged want = iota
	paused
	running
)

func wanted(s *state.Namespace, o *state.PoolObject, now time.Time) want {
	// Cluster API checks for a pause before it handles a deletion.
	if o.DeletionTimestamp != nil || s.DeletionTimestamp != nil {
		return running
	}
	pools, err := s.NodePools.Get()
	pool := pools[o.NodePool]
	if err != nil || pool == nil {
		return unchanged
	}
	inForce, _ := pool.Spec.PausedUntil.At(now)
	clusterDeleting, err := pool.ClusterDeleting.Get()
	switch {
	case !inForce || pool.DeletionTimestamp != nil || clusterDeleting:
		return running
	case err != nil:
		return unchanged
	default:
		return paused
	}
}

func pause(plan *action.Plan, o *state.PoolObject, pool *state.NodePool, before []time.Time, now time.Time) {
	about := action.Reference(o.Metadata())
	if lately := recent(before, now); len(lately) >= maxPauses {
		plan.Find(guardv1.PauseContested, about,
			"It runs although NodePool %s is paused: something removed its pause %d times", o.NodePool, maxPauses)
		plan.WakeAt(lately[0].Add(pauseWindow))
		return
	}
	a := action.Action{
		Object: o.Metadata(), Change: ourPause, ReportAs: guardv1.WouldPause,
		Notes: []action.Note{{
			Reason: guardv1.Paused, About: about,
			Message: fmt.Sprintf("Paused, since NodePool %s is", o.NodePool),
			Would:   fmt.Sprintf("It would be paused, since NodePool %s is", o.NodePool),
		}},
	}
	if len(before) > 0 { // HyperShift may have seen the pool's pause end before we did
		a.Checks = []action.Check{stillPaused{o.NodePool, pool.Spec.PausedUntil}}
	}
	plan.Add(a)
}

func lift(o *state.PoolObject) action.Action {
	return action.Action{
		Object: o.Metadata(), Change: action.Annotate{Key: capi.PausedAnnotation},
		Notes: action.Passive(guardv1.Unpaused, action.Reference(o.Metadata()), "The guard's pause", "lifted"),
	}
}

// findInvalidPauses warns of a pausedUntil that the CRD admits but that pauses nothing.
func findInvalidPauses(plan *action.Plan, s *state.Namespace) {
	warn := func(obj client.Object, value hypershift.PausedUntil) {
		if !value.Valid() {
			plan.Find(guardv1.InvalidPause, action.Reference(obj),
				"It is not paused: pausedUntil %q is neither true, false nor a time such as 2030-01-01T00:00:00Z", value)
		}
	}
	pools, err := s.InvalidPauses.Get()
	plan.Fail(err)
	for i := range pools {
		warn(&pools[i], pools[i].Spec.PausedUntil)
	}
	clusters, err := s.HostedClusters.Get()
	plan.Fail(err)
	for _, cluster := range clusters {
		warn(cluster, cluster.Spec.PausedUntil)
	}
}

type stillPaused struct {
	pool  client.ObjectKey
	until hypershift.PausedUntil
}

func (c stillPaused) Holds(ctx context.Context, live client.Reader) (bool, error) {
	var pool hypershift.NodePool
	exists, err := action.Exists(ctx, live, c.pool, &pool)
	return exists && pool.DeletionTimestamp == nil && pool.Spec.PausedUntil == c.until, err
}
