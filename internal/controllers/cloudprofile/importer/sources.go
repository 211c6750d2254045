package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// Sources are where versions are to come from. Any may be absent.
type Sources struct {
	// ImageName may be empty for a profile with one image.
	ImageName string
	// Image is as far as a profile cannot tell: one for Glance has no regions and no architecture.
	Image      v1alpha1.ImageSource
	Kubernetes *v1alpha1.OCIRepository
}

// AddSources adds updates to what [Convert] has returned. They have no policy yet.
func AddSources(m *v1alpha1.ManagedCloudProfile, sources Sources) error {
	if sources.Kubernetes != nil {
		m.Spec.KubernetesUpdate = &v1alpha1.KubernetesUpdate{
			OCI: sources.Kubernetes.DeepCopy(), Policy: &v1alpha1.ReleasePolicy{Versions: "*"},
		}
	}
	if sources.Image == (v1alpha1.ImageSource{}) {
		return nil
	}
	base := &m.Spec.CloudProfile
	image, err := chooseImage(base, sources.ImageName)
	if err != nil {
		return err
	}
	var locations []providerconfig.Location
	if config, err := providerconfig.Parse(base.ProviderConfig); err == nil { // another extension's may have any shape
		locations = providerconfig.Mapping(config.Entries(image.Name)).Locations()
	}
	update := v1alpha1.MachineImageUpdate{ImageName: image.Name, Source: *sources.Image.DeepCopy()}
	if oci := update.Source.OCI; oci != nil {
		if base.Type == "ironcore-metal" {
			update.Provider.IroncoreMetal = pulledFrom(locations, oci.OCIRepository)
		}
		m.Spec.MachineImageUpdates = append(m.Spec.MachineImageUpdates, update)
		return nil
	}
	if base.Type == "openstack" {
		update.Provider.OpenStack = &v1alpha1.OpenStackProvider{}
	}
	update.Source.Glance.Regions = regionsOf(base, locations)
	for _, architecture := range glanceArchitectures(image, update.Source.Glance) {
		update := *update.DeepCopy()
		if architecture != constants.ArchitectureAMD64 {
			update.Source.Glance.Architecture = architecture
		}
		m.Spec.MachineImageUpdates = append(m.Spec.MachineImageUpdates, update)
	}
	return nil
}

func chooseImage(base *v1alpha1.CloudProfileSpec, name string) (*v1alpha1.MachineImage, error) {
	var names []string
	for _, image := range base.MachineImages {
		names = append(names, image.Name)
	}
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if image := findImage(base, name); image != nil {
		return image, nil
	}
	return nil, fmt.Errorf("--image must name the image that the source is for, of: %s",
		cmp.Or(strings.Join(names, ", "), "none"))
}

// pulledFrom returns the repository that most of the profile's references name, which may be a mirror of the source.
func pulledFrom(locations []providerconfig.Location, source v1alpha1.OCIRepository) *v1alpha1.IroncoreMetalProvider {
	most := v1alpha1.IroncoreMetalProvider{Registry: source.Registry, Repository: source.Repository}
	counts := map[v1alpha1.IroncoreMetalProvider]int{}
	for _, at := range locations {
		registry, rest, ok := strings.Cut(at.Image, "/")
		end := strings.IndexAny(rest, ":@")
		if !ok || end <= 0 {
			continue
		}
		named := v1alpha1.IroncoreMetalProvider{Registry: registry, Repository: rest[:end]}
		counts[named]++
		if counts[named] > counts[most] {
			most = named
		}
	}
	return &most
}

// regionsOf leaves out the regions in which the image has no ID, unless it has none anywhere. A policy would
// wait for them.
func regionsOf(base *v1alpha1.CloudProfileSpec, locations []providerconfig.Location) []string {
	var all, mapped []string
	for _, region := range base.Regions {
		all = append(all, region.Name)
		if slices.ContainsFunc(locations, func(at providerconfig.Location) bool { return at.Region == region.Name }) {
			mapped = append(mapped, region.Name)
		}
	}
	if len(mapped) == 0 {
		return all
	}
	return mapped
}

// glanceArchitectures returns those of the image, or only the first unless Garden Linux's own names tell them apart.
func glanceArchitectures(image *v1alpha1.MachineImage, source *v1alpha1.GlanceSource) (all []string) {
	for _, v := range image.Versions {
		named := slices.Clone(v.Architectures)
		for _, flavor := range v.CapabilityFlavors {
			named = append(named, flavor[constants.ArchitectureName]...)
		}
		all = append(all, named...)
		if len(named) == 0 {
			all = append(all, constants.ArchitectureAMD64)
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	if cmp.Or(source.NamePrefix, source.NamePattern, source.VersionProperty) != "" || len(all) == 0 {
		return []string{append(all, constants.ArchitectureAMD64)[0]}
	}
	return all
}
