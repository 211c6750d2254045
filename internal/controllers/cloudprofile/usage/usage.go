package usage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// ByProfile is the name under which a cache must index Shoots by [Shoot.Profiles].
const ByProfile = "profile"

// Profiles returns the name of the Shoot's CloudProfile, or namespace/name for a NamespacedCloudProfile.
func (s *Shoot) Profiles() []string {
	name := s.Spec.CloudProfile.Name
	if s.Spec.CloudProfile.Kind == constants.CloudProfileReferenceKindNamespacedCloudProfile {
		name = s.Namespace + "/" + name
	}
	return slices.DeleteFunc(slices.Compact([]string{name, s.Spec.CloudProfileName}), func(name string) bool {
		return name == ""
	})
}

// Trim drops what the controller does not need: the metadata, which is large and often changes, volumes and zones.
func (s *Shoot) Trim() *Shoot {
	trimmed := &Shoot{Spec: s.Spec}
	trimmed.Spec.Provider.Workers = slices.Clone(s.Spec.Provider.Workers)
	for i := range trimmed.Spec.Provider.Workers {
		w := &trimmed.Spec.Provider.Workers[i]
		w.Volume, w.DataVolumes, w.Zones = Volume{}, nil, nil
	}
	return trimmed
}

// Trim drops the metadata, which is large and often changes.
func (c *NamespacedCloudProfile) Trim() *NamespacedCloudProfile {
	return &NamespacedCloudProfile{Spec: c.Spec}
}

// FromCache reads the usage of a profile from a cache that has the index [ByProfile].
func FromCache(ctx context.Context, cache client.Reader, profile string) (*render.Usage, error) {
	usage, profiles, err := ofChildren(ctx, cache, profile)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		var shoots ShootList
		if err := cache.List(ctx, &shoots, client.MatchingFields{ByProfile: name}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing Shoots: %w", err)
		}
		for i := range shoots.Items {
			shoots.Items[i].addTo(usage, profiles, name)
		}
	}
	return usage, nil
}

// FromCluster reads the usage of a profile from an API server, in pages.
func FromCluster(ctx context.Context, cluster client.Reader, profile string) (*render.Usage, error) {
	usage, profiles, err := ofChildren(ctx, cluster, profile)
	if err != nil {
		return nil, err
	}
	err = eachShoot(ctx, cluster, func(shoot *Shoot) {
		for _, name := range shoot.Profiles() {
			shoot.addTo(usage, profiles, name)
		}
	})
	if err != nil {
		return nil, err
	}
	return usage, nil
}

func eachShoot(ctx context.Context, cluster client.Reader, visit func(*Shoot)) error {
	const pageSize = 500
	for next := ""; ; {
		var page ShootList
		err := cluster.List(ctx, &page, client.Limit(pageSize), client.Continue(next), client.UnsafeDisableDeepCopy)
		if err != nil {
			return fmt.Errorf("listing Shoots: %w", err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		next = page.Continue
		if next == "" {
			return nil
		}
	}
}

// family has the names by which Shoots refer to a profile or to its children. The profile's own value is nil.
type family map[string]*render.Child

// first returns the first name by which a Shoot refers to the family, or "".
func (f family) first(s *Shoot) string {
	for _, name := range s.Profiles() {
		if _, ok := f[name]; ok {
			return name
		}
	}
	return ""
}

// ofChildren returns what a profile's children list.
func ofChildren(ctx context.Context, reader client.Reader, profile string) (*render.Usage, family, error) {
	var children NamespacedCloudProfileList
	if err := reader.List(ctx, &children, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("listing NamespacedCloudProfiles: %w", err)
	}
	usage := &render.Usage{
		Versions: map[v1alpha1.VersionReference]bool{}, Regions: map[v1alpha1.VersionReference][]string{},
		Custom: map[v1alpha1.VersionReference]bool{}, Images: map[string]bool{},
		ShootsOn: map[v1alpha1.VersionReference][]string{}, Pools: map[v1alpha1.VersionReference]map[render.Pool][]string{},
	}
	profiles := family{profile: nil}
	for _, child := range children.Items {
		if child.Spec.Parent.Name != profile {
			continue
		}
		usage.Children++
		profiles[child.Namespace+"/"+child.Name] = child.overrides()
		for _, v := range child.Spec.Kubernetes.Versions {
			usage.Versions[v1alpha1.VersionReference{Version: v.Version}] = true
		}
		for _, image := range child.Spec.MachineImages {
			usage.Images[image.Name] = true
			for _, v := range image.Versions {
				ref := v1alpha1.VersionReference{ImageName: image.Name, Version: v.Version}
				usage.Versions[ref], usage.Custom[ref] = true, usage.Custom[ref] || child.Spec.ProviderConfig != nil
			}
		}
	}
	return usage, profiles, nil
}

func (c *NamespacedCloudProfile) overrides() *render.Child {
	child := &render.Child{
		MachineTypes:     map[string]gardenv1beta1.Capabilities{},
		UpdateStrategies: map[string]gardenv1beta1.MachineImageUpdateStrategy{},
	}
	for _, t := range c.Spec.MachineTypes {
		child.MachineTypes[t.Name] = t.Capabilities
	}
	for _, image := range c.Spec.MachineImages {
		child.UpdateStrategies[image.Name] = image.UpdateStrategy
	}
	return child
}

// addTo counts a Shoot that was found under a profile's name, and only once if it has two.
func (s *Shoot) addTo(usage *render.Usage, profiles family, profile string) {
	if profiles.first(s) != profile {
		return
	}
	usage.Shoots++
	name, controlPlane := s.Namespace+"/"+s.Name, s.Spec.Kubernetes.Version
	run := func(ref v1alpha1.VersionReference, pool render.Pool) {
		if ref.Version == "" {
			return
		}
		if usage.Pools[ref] == nil {
			usage.Versions[ref], usage.Pools[ref] = true, map[render.Pool][]string{}
		}
		usage.Pools[ref][pool] = append(usage.Pools[ref][pool], name)
		if !slices.Contains(usage.Regions[ref], s.Spec.Region) {
			usage.Regions[ref] = append(usage.Regions[ref], s.Spec.Region)
		}
		if on := usage.ShootsOn[ref]; len(on) == 0 || on[len(on)-1] != name {
			usage.ShootsOn[ref] = append(on, name)
		}
	}
	run(v1alpha1.VersionReference{Version: controlPlane}, render.Pool{})
	for _, worker := range s.Spec.Provider.Workers {
		pool := worker.pool(controlPlane, profiles[profile])
		run(v1alpha1.VersionReference{Version: pool.Kubelet}, render.Pool{Image: pool.Image})
		run(pool.Image, pool)
		if pool.Kubelet != controlPlane {
			run(v1alpha1.VersionReference{Version: controlPlane}, render.Pool{Kubelet: pool.Kubelet})
		}
	}
}

func (w *Worker) pool(controlPlane string, child *render.Child) render.Pool {
	var runtimes []string
	for _, runtime := range w.CRI.ContainerRuntimes {
		runtimes = append(runtimes, runtime.Type)
	}
	return render.Pool{
		Image:       w.Image(),
		MachineType: w.Machine.Type, Architecture: w.Machine.Architecture,
		CRI: w.CRI.Name, Runtimes: strings.Join(runtimes, ","), Kubelet: cmp.Or(w.Kubernetes.Version, controlPlane),
		InPlace: w.UpdateStrategy == gardenv1beta1.AutoInPlaceUpdate || w.UpdateStrategy == gardenv1beta1.ManualInPlaceUpdate,
		Child:   child,
	}
}
