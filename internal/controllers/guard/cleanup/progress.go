package cleanup

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// findProgress says what a deletion waits for. It names the pauses that hold it up and that
// are not ours to lift: a Cluster's covers other pools, and a Machine's may be there to keep it.
func (d deletion) findProgress(plan *action.Plan, s *state.Namespace) {
	allMachines, machinesErr := s.Machines.Get()
	clusters, clustersErr := s.Clusters.Get()
	plan.Fail(cmp.Or(machinesErr, clustersErr))

	var left, clusterNames []string
	for _, o := range d.objects {
		left, clusterNames = append(left, o.String()), append(clusterNames, o.Spec.ClusterName)
	}
	var paused []corev1.ObjectReference
	machines := d.machines(allMachines)
	for _, machine := range machines {
		clusterNames = append(clusterNames, state.ClusterName(machine, clusters))
		if metav1.HasAnnotation(machine.ObjectMeta, capi.PausedAnnotation) {
			paused = append(paused, action.Reference(machine))
		}
	}
	if len(left) == 0 && len(machines) == 0 {
		return
	}
	if len(left) == 0 {
		left = []string{"its Machines"}
	}
	for _, cluster := range clusters {
		if cluster.Spec.Paused && slices.Contains(clusterNames, cluster.Name) {
			paused = slices.Insert(paused, 0, action.Reference(&cluster.PartialObjectMetadata))
		}
	}

	message := "Waiting for the end of " + action.FirstFew(left, ", ")
	var names []string
	for _, about := range paused {
		names = append(names, about.Kind+" "+about.Name)
		plan.Find(guardv1.DeletionHeldUp, about, "It is paused, which holds up the deletion of NodePool %s", d.key)
	}
	if len(names) > 0 {
		message += ". That is held up by the pause of " + action.FirstFew(names, ", ")
	}
	plan.Note(action.Note{Reason: guardv1.PoolDeleting, About: s.Reference(state.PoolName(d.key)), Message: message})
}

// machines returns those of the deleted pool. After a restore they cannot be told from the new ones.
func (d deletion) machines(all []metav1.PartialObjectMetadata) (machines []*metav1.PartialObjectMetadata) {
	names := append(d.names(), state.PoolName(d.key))
	isOurs := func(pool records.Pool) bool { return slices.Contains(names, pool) }
	for i := range all {
		if !d.restored && slices.ContainsFunc(state.Claims(&all[i]), isOurs) {
			machines = append(machines, &all[i])
		}
	}
	return machines
}
