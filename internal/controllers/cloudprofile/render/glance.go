package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
)

// glanceArtifacts returns an artifact for each version in each region, the
// regions that have any, and whether all of them answered.
func (r *renderer) glanceArtifacts(
	update v1alpha1.MachineImageUpdate, answers map[string][]glance.Image,
) (artifacts []*artifact, nonEmptyRegions []string, whole bool) {
	source := update.Source.Glance
	architecture, filter := cmp.Or(source.Architecture, constants.ArchitectureAMD64), GlanceFilter(source)
	whole = true
	for _, region := range Regions(source) {
		images, answered := answers[region]
		whole = whole && answered
		ids := filter.Versions(images)
		if len(ids) > 0 {
			nonEmptyRegions = append(nonEmptyRegions, region)
		}
		for _, version := range slices.Sorted(maps.Keys(ids)) {
			a := &artifact{version: version, region: region, listed: true}
			a.location.Architecture = architecture
			if update.Provider.OpenStack != nil {
				a.location.Region, a.location.ID = region, ids[version]
			}
			// The extension refuses flavors in a profile that declares no capabilities.
			if r.Capabilities && len(r.declared()) > 0 {
				a.location.Capabilities = r.declared().of(architecture, nil, nil)
			}
			artifacts = append(artifacts, a)
		}
	}
	return artifacts, nonEmptyRegions, whole
}

// GlanceFilter says which images are the versions of a valid source.
func GlanceFilter(source *v1alpha1.GlanceSource) glance.Filter {
	filter := glance.Filter{
		NamePrefix: source.NamePrefix, VersionProperty: source.VersionProperty, Properties: source.Properties,
		Architecture: source.Architecture, ExcludedSuffixes: source.ExcludedSuffixes,
	}
	if source.NamePattern != "" {
		filter.NamePattern, _ = glance.CompilePattern(source.NamePattern)
	}
	return filter
}

func (c *checker) glanceFilter(path *field.Path, source *v1alpha1.GlanceSource) {
	ways := map[string]string{
		"namePrefix": source.NamePrefix, "namePattern": source.NamePattern, "versionProperty": source.VersionProperty,
	}
	maps.DeleteFunc(ways, func(_, value string) bool { return value == "" })
	if set := slices.Sorted(maps.Keys(ways)); len(set) > 1 {
		c.fail(path.Child(set[0]), "it cannot stand beside %s", strings.Join(set[1:], " and "))
	}
	if _, err := glance.CompilePattern(source.NamePattern); err != nil && source.NamePattern != "" {
		c.fail(path.Child("namePattern"), "%v", err)
	}
	if _, unnamed := source.Properties[""]; unnamed {
		c.fail(path.Child("properties"), "each property needs a name")
	}
}

// mismatchNote says in brackets why a Glance source offers no version. For any other source it returns "".
func (r *renderer) mismatchNote(update v1alpha1.MachineImageUpdate) string {
	if update.Source.OCI != nil {
		return ""
	}
	i := slices.IndexFunc(r.spec.MachineImageUpdates, func(u v1alpha1.MachineImageUpdate) bool {
		return u.Source == update.Source
	})
	var images []glance.Image
	for _, region := range Regions(update.Source.Glance) {
		images = append(images, r.Images[i].Regions[region]...)
	}
	if why := GlanceFilter(update.Source.Glance).Mismatch(images, update.ImageName); why != "" {
		return " (" + why + ")"
	}
	return ""
}

// describeGaps names the releases of the window that some region lacks, newest first, or returns "".
func (r *renderer) describeGaps(artifacts []*artifact, source *v1alpha1.GlanceSource) string {
	const most = 5
	found := map[string][]string{}
	for _, a := range artifacts {
		if a.dropped == "" {
			found[a.version] = append(found[a.version], a.region)
		}
	}
	var gaps []string
	for _, version := range slices.Backward(r.order.sorted(slices.Collect(maps.Keys(found)))) {
		lacking := slices.DeleteFunc(Regions(source), func(region string) bool {
			return slices.Contains(found[version], region)
		})
		if len(lacking) > 0 {
			gaps = append(gaps, fmt.Sprintf("Release %s is missing in region %s.", version, strings.Join(lacking, ", ")))
		}
	}
	if len(gaps) > most {
		gaps = append(gaps[:most], fmt.Sprintf("Some region lacks %s more.", count(len(gaps)-most, "release")))
	}
	return strings.Join(gaps, " ")
}

// Regions returns a source's regions, sorted and once each.
func Regions(source *v1alpha1.GlanceSource) []string {
	return slices.Compact(slices.Sorted(slices.Values(source.Regions)))
}
