package limit

import (
	"cmp"
	"fmt"
	"math/bits"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

const (
	quotaResource = "count/machines." + capi.Group
	// restoreGrace is how long the quota grows for a pool of unknown size. After that it is a hard cap again.
	restoreGrace = time.Hour
)

func wantsQuota(s *state.Namespace, spec *guardv1.MachineLimit) bool {
	return spec.Quota != nil && !s.Exempt()
}

func isOurs(quota *corev1.ResourceQuota) bool {
	return quota != nil && quota.Labels[records.QuotaLabel] == records.Format
}

// keepQuota sets the namespace's hard cap, and says if it is full.
func keepQuota(plan *action.Plan, s *state.Namespace, spec *guardv1.MachineLimit, counts []*poolCount,
	incomplete bool, now time.Time,
) {
	if !wantsQuota(s, spec) {
		removeQuota(plan, s)
		return
	}
	quota, err := s.Quota.Get()
	var current int64
	if isOurs(quota) {
		current = quota.Spec.Hard.Name(quotaResource, resource.DecimalSI).Value()
	}
	most, wanted := hardCap(spec, counts, current, incomplete, now)
	switch {
	case !wanted:
		removeQuota(plan, s)
	case err != nil:
		plan.Fail(err)
	case quota != nil && !isOurs(quota):
		plan.Fail(fmt.Errorf("the ResourceQuota %s/%s is somebody else's: it lacks the label %s=%s",
			s.Name, records.QuotaName, records.QuotaLabel, records.Format))
	case quota != nil || s.DeletionTimestamp == nil:
		setQuota(plan, s, cmp.Or(quota, newQuota(s.Name)), most)
	}
}

// hardCap returns the quota of a namespace, if it is to have one. While a size is
// unknown, the cap does not shrink, and stays ahead of the Machines that are being restored.
func hardCap(spec *guardv1.MachineLimit, counts []*poolCount, current int64, incomplete bool, now time.Time,
) (most int64, wanted bool) {
	most = valueOr(spec.Quota.Headroom, 10)
	for _, c := range counts {
		if c.size != nil {
			most, wanted = most+c.size.limit(spec), true
			continue
		}
		restored := c.count()
		if c.about.Kind == capi.Cluster {
			restored = c.controlPlaneMachines // the others have no size to come
		}
		if now.Sub(c.sizeUnknownSince) >= restoreGrace {
			restored = 0
		}
		// It is over twice their number, in steps that keep the writes few.
		most, incomplete = most+max(minimum(spec), 2<<bits.Len64(uint64(restored))), true
	}
	if incomplete {
		return max(most, current), wanted || current > 0
	}
	return most, wanted
}

func newQuota(namespace string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: records.QuotaName, Labels: map[string]string{records.QuotaLabel: records.Format},
		},
	}
}

func setQuota(plan *action.Plan, s *state.Namespace, quota *corev1.ResourceQuota, most int64) {
	about := action.Reference(quota)
	if change := capMachines(most); !equality.Semantic.DeepEqual(quota.Spec, change.spec()) {
		plan.Add(action.Action{
			Object: quota, Change: change,
			Notes: action.Passive("", about, "The quota", fmt.Sprintf("set to %d Machines", most)),
		})
	}
	if machines, _ := s.Machines.Get(); int64(len(machines)) >= most {
		full := fmt.Sprintf("The namespace has all the %d Machines that its quota allows, so new ones", most)
		plan.Note(action.Note{
			Reason: guardv1.QuotaFull, About: about,
			Message: full + " are refused for every pool", Would: full + " would be refused for every pool",
		})
	}
}

func removeQuota(plan *action.Plan, s *state.Namespace) {
	quota, err := s.Quota.Get()
	plan.Fail(err)
	if isOurs(quota) {
		plan.Add(action.Action{
			Object: quota, Change: action.Delete{}, Notes: action.Passive("", action.Reference(quota), "The quota", "removed"),
		})
	}
}

// capMachines sets the whole spec of a quota.
type capMachines int64

func (c capMachines) spec() corev1.ResourceQuotaSpec {
	return corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{quotaResource: *resource.NewQuantity(int64(c), resource.DecimalSI)},
	}
}

func (c capMachines) ApplyTo(obj client.Object) { obj.(*corev1.ResourceQuota).Spec = c.spec() }
