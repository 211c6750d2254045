package conformance

import (
	"fmt"
	"slices"
	"strings"

	gardenapi "github.com/gardener/gardener/pkg/api"
	corehelper "github.com/gardener/gardener/pkg/api/core/helper"
	gardenhelper "github.com/gardener/gardener/pkg/api/core/v1beta1/helper"
	"github.com/gardener/gardener/pkg/apis/core"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (l *landscape) createShoot() string {
	spec := &l.live.Spec
	versions := slices.DeleteFunc(l.listed(kubernetes), func(name string) bool {
		return !gardenhelper.VersionIsActive(*entriesOf(spec, kubernetes)[name])
	})
	if len(l.shoots) >= 6 || len(versions) == 0 {
		return ""
	}
	l.serial++
	at := l.rand.IntN(len(versions))
	shoot := &gardenv1beta1.Shoot{ObjectMeta: metav1.ObjectMeta{Namespace: "project", Name: fmt.Sprint("s", l.serial)},
		Spec: gardenv1beta1.ShootSpec{
			CloudProfile: &gardenv1beta1.CloudProfileReference{Kind: "CloudProfile", Name: l.profile.Name},
			Region:       regions[0], CredentialsBindingName: new("credentials"),
			Kubernetes: gardenv1beta1.Kubernetes{Version: versions[at]},
			Maintenance: &gardenv1beta1.Maintenance{
				AutoUpdate: &gardenv1beta1.MaintenanceAutoUpdate{
					KubernetesVersion: l.oneIn(2), MachineImageVersion: new(l.oneIn(2)),
				},
			},
		}}
	var traits []string
	if l.child != nil && l.oneIn(2) {
		shoot.Spec.CloudProfile = &gardenv1beta1.CloudProfileReference{Kind: "NamespacedCloudProfile", Name: l.child.Name}
		traits = append(traits, "a NamespacedCloudProfile")
	}
	for range oneOf(l.world, 1, 1, 2) {
		for range 3 { // not every kind of pool has an image
			if more, added := l.addPool(shoot, versions[:at+1]); added {
				traits = append(traits, more...)
				break
			}
		}
	}
	if len(shoot.Spec.Provider.Workers) == 0 || admit(shoot, spec) != nil {
		return ""
	}
	for _, trait := range traits {
		l.seen["Shoot with "+trait]++
	}
	l.shoots = append(l.shoots, shoot)
	return fmt.Sprintf("create %s with %q and auto-update %s",
		describeShoot(shoot), traits, l.marshal(shoot.Spec.Maintenance.AutoUpdate))
}

// addPool adds a pool of some kind, if an image fits it.
func (l *landscape) addPool(shoot *gardenv1beta1.Shoot, kubelets []string) (traits []string, added bool) {
	pool := gardenv1beta1.Worker{Name: fmt.Sprint("p", len(shoot.Spec.Provider.Workers)), Machine: gardenv1beta1.Machine{
		Type: "small", Architecture: new("amd64"), Image: &gardenv1beta1.ShootMachineImage{Name: synced},
	}}
	inPlace := false
	switch l.rand.IntN(7) {
	case 0:
		pool.Machine.Type, pool.Machine.Architecture, traits = "arm", new("arm64"), []string{"arm64"}
	case 1, 2:
		pool.CRI, traits = gVisor(), []string{"gVisor"}
	case 3:
		if l.capabilities {
			pool.Machine.Type, traits = "secure", []string{"capabilities"}
		}
	case 4:
		inPlace = true
	}
	if l.oneIn(4) {
		pool.Kubernetes = &gardenv1beta1.WorkerKubernetes{Version: new(oneOf(l.world, kubelets...))}
		traits = append(traits, "a pool's own Kubernetes")
	}
	choices := slices.DeleteFunc(fitting(shoot, pool, &l.live.Spec), func(v gardenv1beta1.MachineImageVersion) bool {
		return !gardenhelper.VersionIsActive(v.ExpirableVersion) || inPlace && v.InPlaceUpdates == nil
	})
	if len(choices) == 0 {
		return nil, false
	}
	chosen := oneOf(l.world, choices...)
	if inPlace {
		pool.UpdateStrategy, traits = new(gardenv1beta1.AutoInPlaceUpdate), append(traits, "in-place updates")
	}
	if chosen.KubeletVersionConstraint != nil {
		traits = append(traits, "a kubelet constraint")
	}
	pool.Machine.Image.Version = &chosen.Version
	shoot.Spec.Provider.Workers = append(shoot.Spec.Provider.Workers, pool)
	return traits, true
}

// defaultImage returns the version that Gardener gives a pool which names none, or "" if it would refuse the Shoot.
func defaultImage(spec *gardenv1beta1.CloudProfileSpec) string {
	var image core.MachineImage
	if err := gardenapi.Scheme.Convert(&gardenv1beta1.MachineImage{Versions: versionsOf(spec)}, &image, nil); err != nil {
		panic(err)
	}
	latest, err := corehelper.DetermineLatestMachineImageVersion(image.Versions, true)
	if err != nil || !corehelper.VersionIsActive(latest.ExpirableVersion) {
		return ""
	}
	return latest.Version
}

func describeShoot(shoot *gardenv1beta1.Shoot) string {
	return fmt.Sprint("Shoot ", shoot.Name, " on ", running(shoot, kubernetes), running(shoot, synced))
}

func (l *landscape) deleteShoot() string {
	if len(l.shoots) == 0 {
		return ""
	}
	i := l.rand.IntN(len(l.shoots))
	did := "delete " + describeShoot(l.shoots[i])
	l.shoots = slices.Delete(l.shoots, i, i+1)
	return did
}

// editChild makes a NamespacedCloudProfile extend two versions, and perhaps set an update strategy of its own.
func (l *landscape) editChild() string {
	image := gardenv1beta1.MachineImage{
		Name: synced, UpdateStrategy: oneOf(l.world, nil, nil, new(oneOf(l.world, strategies...))),
	}
	extended := func(image string) gardenv1beta1.ExpirableVersion {
		return gardenv1beta1.ExpirableVersion{
			Version: oneOf(l.world, l.listed(image)...), ExpirationDate: &metav1.Time{Time: l.now.Add(999 * day)},
		}
	}
	if len(l.listed(synced)) == 0 {
		return ""
	}
	image.Versions = []gardenv1beta1.MachineImageVersion{{ExpirableVersion: extended(synced)}}
	l.child = &gardenv1beta1.NamespacedCloudProfile{ObjectMeta: metav1.ObjectMeta{Namespace: "project", Name: "child"},
		Spec: gardenv1beta1.NamespacedCloudProfileSpec{
			Parent:        gardenv1beta1.CloudProfileReference{Kind: "CloudProfile", Name: l.profile.Name},
			Kubernetes:    &gardenv1beta1.KubernetesSettings{Versions: []gardenv1beta1.ExpirableVersion{extended(kubernetes)}},
			MachineImages: []gardenv1beta1.MachineImage{image},
		}}
	return fmt.Sprintf("set the child to %s", l.marshal(l.child.Spec))
}

func (l *landscape) maintainShoots() string {
	var moves []string
	for i, shoot := range l.shoots {
		l.shoots[i] = maintain(shoot, l.seenBy(shoot, &l.live.Spec))
		l.checkMaintenance(shoot, l.shoots[i])
		if was, is := describeShoot(shoot), describeShoot(l.shoots[i]); was != is {
			moves = append(moves, was+" becomes "+is)
		}
	}
	return strings.Join(moves, ", ")
}
