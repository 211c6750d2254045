package converge

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/objects"
)

// keepEngineFields makes a projection of the reconciled kind keep what the engine itself reads and writes.
func (def *definition) keepEngineFields() {
	keep, finalizes := def.declared[0].spec.Project, def.finalize != nil
	if keep == nil {
		return
	}
	def.declared[0].spec.Project = func(obj client.Object) client.Object {
		deletion, finalizers, generation := obj.GetDeletionTimestamp(), slices.Clone(obj.GetFinalizers()), obj.GetGeneration()
		records := maps.Clone(obj.GetAnnotations())
		maps.DeleteFunc(records, func(key, _ string) bool {
			return key != finishedJobsAnnotation && !strings.HasPrefix(key, oncePrefix)
		})
		var status Status
		if stored := statusOf(obj); stored != nil {
			stored.DeepCopyInto(&status)
		}
		small := keep(obj)
		small.SetDeletionTimestamp(deletion)
		for key, value := range records {
			objects.SetAnnotation(small, key, value)
		}
		if finalizes {
			small.SetFinalizers(finalizers)
		}
		if shown := statusOf(small); shown != nil {
			*shown = status
			small.SetGeneration(generation)
		}
		return small
	}
}
