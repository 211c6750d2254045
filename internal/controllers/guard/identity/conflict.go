package identity

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
	"github.com/settle/settle/internal/kube/objects"
)

const pausedIndefinitely hypershift.PausedUntil = "true"

// pauseOnConflict pauses a cluster once for each conflict, if the guard asks for
// that. Whoever then changes pausedUntil has the last word.
func (d *decision) pauseOnConflict(cluster *hypershift.HostedCluster, a idMatch) {
	const would = "It would be paused, since its identity is in conflict"
	about := action.Reference(cluster)
	paused, ends := cluster.Spec.PausedUntil.At(d.now)
	_, marked := cluster.Annotations[records.ConflictPauseAnnotation]
	switch {
	case a == agrees || !d.spec.PauseOnConflict || cluster.DeletionTimestamp != nil:
		liftPause(&d.plan, cluster)
	case a == unknown && marked && paused:
		// In a restore, HyperShift would now make a control plane with the wrong ID.
		d.plan.Find(guardv1.ControlPlaneUnverified, about, "It has no HostedControlPlane, and keeps the guard's pause")
	case a == unknown || a == empty || marked || paused:
		d.plan.WakeAt(ends)
	case a == untried:
		d.plan.Note(action.Note{Reason: guardv1.WouldPause, About: about, Would: would})
	default:
		d.plan.Add(action.Action{
			Object: cluster, Change: pauseCluster{}, ReportAs: guardv1.WouldPause,
			Notes: []action.Note{
				{Reason: guardv1.Paused, About: about, Message: "Paused, since its identity is in conflict", Would: would},
			},
		})
	}
}

// liftPauses lifts our pause of each HostedCluster.
func liftPauses(plan *action.Plan, s *state.Namespace) {
	clusters, err := s.HostedClusters.Get()
	plan.Fail(err)
	for _, cluster := range clusters {
		liftPause(plan, cluster.HostedCluster)
	}
}

func liftPause(plan *action.Plan, cluster *hypershift.HostedCluster) {
	before, marked := strings.CutPrefix(cluster.Annotations[records.ConflictPauseAnnotation], records.Value(""))
	switch about := action.Reference(cluster); {
	case !marked:
	case cluster.Spec.PausedUntil == pausedIndefinitely:
		plan.Add(action.Action{
			Object: cluster, Change: resumeCluster{hypershift.PausedUntil(before)},
			Notes: action.Passive(guardv1.Unpaused, about, "The guard's pause", "lifted"),
		})
	default:
		plan.Add(action.Action{
			Object: cluster, Change: action.Annotate{Key: records.ConflictPauseAnnotation},
			Notes: action.Passive("", about, "The mark of the guard's former pause", "removed"),
		})
	}
}

type pauseCluster struct{}

func (pauseCluster) ApplyTo(obj client.Object) {
	spec := &obj.(*hypershift.HostedCluster).Spec
	objects.SetAnnotation(obj, records.ConflictPauseAnnotation, records.Value(string(spec.PausedUntil)))
	spec.PausedUntil = pausedIndefinitely
}

type resumeCluster struct{ pausedUntil hypershift.PausedUntil }

func (r resumeCluster) ApplyTo(obj client.Object) {
	delete(obj.GetAnnotations(), records.ConflictPauseAnnotation)
	obj.(*hypershift.HostedCluster).Spec.PausedUntil = r.pausedUntil
}
