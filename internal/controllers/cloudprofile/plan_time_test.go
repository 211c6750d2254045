package cloudprofile_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

func TestAPlanForALaterTimeAdoptsNow(t *testing.T) {
	t.Parallel()
	b, registry := newBed(t, never), startRegistry(t, ocitest.Options{}, "1.0.0", "1.1.0", "1.2.0")
	c, m := planClient(t, b.cluster), b.metalProfile(registry.Repository(repository))
	m.Spec.CloudProfile.MachineImages = []v1alpha1.MachineImage{
		{Name: image, UpdateStrategy: new(gardenv1beta1.UpdateStrategyMinor)},
	}
	b.create(b.plan(m).Desired)
	b.shootOn(&m.Spec.CloudProfile, "a", "cloudProfile: {name: "+b.name+"}", "1.33.5", "1.0.0")
	m.Spec.Adopt, m.Spec.MachineImageUpdates[0].Policy = true, &v1alpha1.ReleasePolicy{Withdraw: []string{"1.1.0"}}
	written := &unstructured.Unstructured{}
	var err error
	written.Object, err = objects.Content(m)
	must(t, err)
	written.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ManagedCloudProfile"))

	planIn := func(d time.Duration) *cloudprofile.Plan {
		planner := cloudprofile.NewPlanner(c, cloudprofile.Options{})
		planner.At = time.Now().Add(d)
		plan, err := planner.Plan(t.Context(), m)
		must(t, err)
		if causes, err := plan.Check(t.Context(), c, m, written); causes != nil || err != nil {
			t.Errorf("in %v, Gardener refuses the plan: %v, %v", d, causes, err)
		}
		return plan
	}
	const expired, current = "deprecate gardenlinux 1.0.0, expiring", "gardenlinux 1.2.0 as supported"
	during := planIn(cloudprofile.DefaultRestoreGrace / 2)
	expectPlanText(t, "in the grace period", strings.Join(during.Changes, "\n"), expired, "gardenlinux 1.1.0 as preview",
		current)
	expectPlanText(t, "its warnings", strings.Join(during.Warnings, "\n"), "these go: gardenlinux 1.1.0")
	after := planIn(cloudprofile.DefaultRestoreGrace * 2)
	expectPlanText(t, "after it", strings.Join(after.Changes, "\n"), expired, current, "remove gardenlinux 1.1.0")
	expectPlanText(t, "its warnings", strings.Join(after.Warnings, "\n"))
}

func TestPlansShareOneListOfShoots(t *testing.T) {
	t.Parallel()
	b, registry := newBed(t, never), startRegistry(t, ocitest.Options{}, "1.0.0")
	lists, refusal := 0, errors.New("forbidden")
	c := interceptor.NewClient(planClient(t, b.cluster), interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if _, ofShoots := list.(*usage.ShootList); ofShoots && refusal != nil {
				return refusal
			} else if ofShoots {
				lists++
			}
			return c.List(ctx, list, opts...)
		},
	})
	planner, m := cloudprofile.NewPlanner(c, cloudprofile.Options{}), b.metalProfile(registry.Repository(repository))
	for _, name := range []string{"-refused", "-first", "-second"} {
		m.Name = b.name + name
		plan, err := planner.Plan(t.Context(), m)
		must(t, err)
		if known := plan.Report().Usage != nil; known != (refusal == nil) {
			t.Errorf("%s: the usage is %v", m.Name, plan.Report().Usage)
		}
		refusal = nil
	}
	if lists != 1 {
		t.Errorf("the Shoots were listed %d times", lists)
	}
}
