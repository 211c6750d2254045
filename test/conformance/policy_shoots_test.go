package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	gardenhelper "github.com/gardener/gardener/pkg/api/core/v1beta1/helper"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	"github.com/gardener/gardener/pkg/controllermanager/controller/namespacedcloudprofile"
	"github.com/gardener/gardener/pkg/controllermanager/controller/shoot/maintenance"
	maintenancehelper "github.com/gardener/gardener/pkg/controllermanager/controller/shoot/maintenance/helper"
	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	eventrecording "k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
)

// kubernetes stands for Kubernetes where an image is named.
const kubernetes = ""

// tenants are the users of a profile.
type tenants struct {
	shoots []*gardenv1beta1.Shoot
	child  *gardenv1beta1.NamespacedCloudProfile // or nil
}

// tenantReader serves tenants to package usage, as JSON.
type tenantReader struct {
	client.Reader
	tenants
}

func (r tenantReader) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	var items any
	if _, ok := list.(*usage.ShootList); ok {
		items = r.shoots
	} else if r.child != nil {
		items = []any{r.child}
	}
	data, err := json.Marshal(map[string]any{"items": items})
	return errors.Join(err, json.Unmarshal(data, list))
}

// uses reports whether a Shoot runs a version or the child lists it.
func (t tenants) uses(image, version string) bool {
	return len(t.on(image, version)) > 0 || t.childLists(image, version)
}

func (t tenants) on(image, version string) []*gardenv1beta1.Shoot {
	return slices.DeleteFunc(slices.Clone(t.shoots), func(s *gardenv1beta1.Shoot) bool {
		return !slices.Contains(running(s, image), version)
	})
}

func (t tenants) childLists(image, version string) bool {
	if t.child == nil {
		return false
	}
	spec := gardenv1beta1.CloudProfileSpec{Kubernetes: *t.child.Spec.Kubernetes, MachineImages: t.child.Spec.MachineImages}
	return entriesOf(&spec, image)[version] != nil
}

// seenBy returns a copy of spec as a Shoot sees it. A child's own dates are left out, since they are its
// owner's affair.
func (t tenants) seenBy(
	shoot *gardenv1beta1.Shoot, spec *gardenv1beta1.CloudProfileSpec,
) *gardenv1beta1.CloudProfileSpec {
	if shoot.Spec.CloudProfile.Kind != constants.CloudProfileReferenceKindNamespacedCloudProfile {
		return spec.DeepCopy()
	}
	child := t.child.DeepCopy()
	child.Spec.Kubernetes = nil
	for i := range child.Spec.MachineImages {
		child.Spec.MachineImages[i].Versions = nil
	}
	namespacedcloudprofile.MergeCloudProfiles(child, &gardenv1beta1.CloudProfile{Spec: *spec.DeepCopy()})
	return &child.Status.CloudProfileSpec
}

// running returns the versions of an image, or of Kubernetes, that a Shoot runs, in a fixed order.
func running(shoot *gardenv1beta1.Shoot, image string) (versions []string) {
	if image == kubernetes {
		versions = append(versions, shoot.Spec.Kubernetes.Version)
	}
	for _, pool := range shoot.Spec.Provider.Workers {
		switch {
		case image == pool.Machine.Image.Name:
			versions = append(versions, *pool.Machine.Image.Version)
		case image == kubernetes && pool.Kubernetes != nil:
			versions = append(versions, *pool.Kubernetes.Version)
		}
	}
	return versions
}

// entriesOf returns pointers to the versions of an image, or of Kubernetes.
func entriesOf(spec *gardenv1beta1.CloudProfileSpec, image string) map[string]*gardenv1beta1.ExpirableVersion {
	entries := map[string]*gardenv1beta1.ExpirableVersion{}
	if image == kubernetes {
		for i, v := range spec.Kubernetes.Versions {
			entries[v.Version] = &spec.Kubernetes.Versions[i]
		}
		return entries
	}
	versions := versionsOf(spec)
	for i, v := range versions {
		entries[v.Version] = &versions[i].ExpirableVersion
	}
	return entries
}

// maintain runs Gardener's maintenance controller on a Shoot, and returns the Shoot as it is afterwards.
func maintain(shoot *gardenv1beta1.Shoot, spec *gardenv1beta1.CloudProfileSpec) *gardenv1beta1.Shoot {
	api := &shootAPI{shoot: shoot.DeepCopy(), spec: spec}
	api.shoot.Annotations = map[string]string{constants.GardenerOperation: constants.ShootOperationMaintain}
	controller := maintenance.Reconciler{Client: api, Clock: clock.RealClock{}, Recorder: &eventrecording.FakeRecorder{}}
	if _, err := controller.Reconcile(logr.NewContext(context.Background(), logr.Discard()),
		reconcile.Request{}); err != nil {
		panic(err) // shootAPI has no such fault
	}
	api.shoot.Annotations, api.shoot.Status = nil, gardenv1beta1.ShootStatus{}
	return api.shoot
}

// shootAPI is as much of an API server as the maintenance of one Shoot needs.
type shootAPI struct {
	client.Client
	shoot *gardenv1beta1.Shoot
	spec  *gardenv1beta1.CloudProfileSpec
}

func (a *shootAPI) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	switch obj := obj.(type) {
	case *gardenv1beta1.Shoot:
		a.shoot.DeepCopyInto(obj)
	case *gardenv1beta1.CloudProfile:
		obj.Spec = *a.spec.DeepCopy()
	case *gardenv1beta1.NamespacedCloudProfile:
		obj.Status.CloudProfileSpec = *a.spec.DeepCopy()
	}
	return nil
}

func (a *shootAPI) Update(_ context.Context, obj client.Object, options ...client.UpdateOption) error {
	shoot := obj.(*gardenv1beta1.Shoot)
	if dryRun := len(options) > 0; dryRun {
		return admit(shoot, a.spec)
	}
	a.shoot = shoot.DeepCopy()
	return nil
}

func (*shootAPI) Status() client.SubResourceWriter { return discardedStatus{} }

type discardedStatus struct{ client.SubResourceWriter }

func (discardedStatus) Patch(context.Context, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
	return nil
}

// admit stands in for the two rules of Gardener's API server that can refuse what maintenance has chosen.
// Its admission plugins would add 190 packages to the build.
func admit(shoot *gardenv1beta1.Shoot, spec *gardenv1beta1.CloudProfileSpec) error {
	for _, pool := range shoot.Spec.Provider.Workers {
		kubelet := kubeletOf(shoot, pool)
		if semver.MustParse(shoot.Spec.Kubernetes.Version).Minor() > kubelet.Minor()+3 {
			return errors.New("a pool is more than three minors behind the control plane")
		}
		v, _ := gardenhelper.FindMachineImageVersion(spec.MachineImages, pool.Machine.Image.Name, *pool.Machine.Image.Version)
		if v.KubeletVersionConstraint != nil && !inRange(kubelet, *v.KubeletVersionConstraint) {
			return fmt.Errorf("%s does not support kubelet %s", v.Version, kubelet)
		}
	}
	return nil
}

func kubeletOf(shoot *gardenv1beta1.Shoot, pool gardenv1beta1.Worker) *semver.Version {
	own := ptr.Deref(pool.Kubernetes, gardenv1beta1.WorkerKubernetes{}).Version
	return semver.MustParse(ptr.Deref(own, shoot.Spec.Kubernetes.Version))
}

func inRange(v *semver.Version, versions string) bool {
	return parseRange(cmp.Or(versions, "*")).Check(v)
}

var parseRange = memoized(func(text string) *semver.Constraints {
	constraints, err := semver.NewConstraint(text)
	utilruntime.Must(err)
	return constraints
})

// fitting returns the versions of the synced image that a pool can run.
func fitting(
	shoot *gardenv1beta1.Shoot, pool gardenv1beta1.Worker, spec *gardenv1beta1.CloudProfileSpec,
) []gardenv1beta1.MachineImageVersion {
	return maintenancehelper.FilterMachineImageVersions(&gardenv1beta1.MachineImage{Versions: versionsOf(spec)}, pool,
		kubeletOf(shoot, pool), gardenhelper.FindMachineTypeByName(spec.MachineTypes, pool.Machine.Type),
		spec.MachineCapabilities).Versions
}

// force returns a Shoot after a maintenance at a time to come, in which only an expiry of one image, or of Kubernetes,
// can move it. Gardener reads the clock, so the dates are moved instead.
func (t tenants) force(
	shoot *gardenv1beta1.Shoot, spec *gardenv1beta1.CloudProfileSpec, image string, at time.Time,
) *gardenv1beta1.Shoot {
	spec, ahead := t.seenBy(shoot, spec), max(0, time.Until(at)+time.Millisecond)
	for _, other := range []string{synced, kubernetes} {
		for _, v := range entriesOf(spec, other) {
			if other != image {
				v.ExpirationDate, v.Lifecycle = nil, nil
			}
			v.Lifecycle = gardenhelper.ToLifecycleStages(*v)
			for _, stage := range v.Lifecycle {
				if stage.StartTime != nil {
					stage.StartTime.Time = stage.StartTime.Add(-ahead)
				}
			}
		}
	}
	shoot = shoot.DeepCopy()
	shoot.Spec.Maintenance.AutoUpdate = &gardenv1beta1.MaintenanceAutoUpdate{MachineImageVersion: new(false)}
	return maintain(shoot, spec)
}

// strands reports whether maintenance would leave a Shoot on a version at its date.
func (t tenants) strands(shoot *gardenv1beta1.Shoot, spec *gardenv1beta1.CloudProfileSpec, image, version string) bool {
	date := dateOf(entriesOf(spec, image)[version])
	at := running(shoot, image)
	stays := func() bool { // a pool that arrives meanwhile has the date taken back
		for i, name := range running(shoot, image) {
			if name == version && at[i] == version {
				return true
			}
		}
		return false
	}
	for !date.IsZero() && stays() {
		before := running(shoot, image)
		shoot = t.force(shoot, spec, image, date)
		if slices.Equal(before, running(shoot, image)) {
			return true
		}
	}
	return false
}
