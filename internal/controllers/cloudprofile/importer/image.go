package importer

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// imageVersions are the versions of one image, with Gardener's defaults.
type imageVersions struct {
	sorted []version
	byName map[string]*gardenv1beta1.MachineImageVersion
}

func (p *proposal) versionsOf(spec *gardenv1beta1.CloudProfileSpec, name string) imageVersions {
	var all []gardenv1beta1.ExpirableVersion
	byName := map[string]*gardenv1beta1.MachineImageVersion{}
	for _, image := range render.Defaulted(spec).MachineImages {
		for _, v := range image.Versions {
			if image.Name == name {
				all, byName[v.Version] = append(all, v.ExpirableVersion), &v
			}
		}
	}
	return imageVersions{parseVersions(all, p.now), byName}
}

func (vs imageVersions) has(name string) bool { return vs.byName[name] != nil }

func (p *proposal) image(name string) error {
	var spec gardenv1beta1.CloudProfileSpec
	if err := recode(p.spec.CloudProfile, &spec); err != nil {
		return err
	}
	listed, offered := p.versionsOf(&spec, name), p.versionsOf(p.offers.Images, name)
	if len(listed.sorted) == 0 {
		return fmt.Errorf("it lists no version of %s from which to derive a policy", name)
	}
	if !slices.ContainsFunc(listed.sorted, func(v version) bool { return offered.has(v.Version) }) {
		return errNothingOffered(name, listed.sorted, offered.sorted)
	}
	image := findImage(&p.spec.CloudProfile, name)
	policy := derivePolicy(listed.sorted, offered.sorted, p.chooseLines(image, listed.sorted))
	template := deriveTemplate(listed, offered)
	for i := range p.spec.MachineImageUpdates {
		p.spec.MachineImageUpdates[i].Policy, p.spec.MachineImageUpdates[i].VersionTemplate = policy, template
	}

	r, handedOver := remarks{}, map[string]bool{}
	notePreviews(listed.sorted, offered.has, policy.Line, r)
	var kept []v1alpha1.MachineImageVersion
	for _, v := range image.Versions {
		handedOver[v.Version] = p.handOver(v.ExpirableVersion, offered.has(v.Version), r)
		if !handedOver[v.Version] {
			kept = append(kept, v)
		}
		isExpired := render.StageName(v.ExpirableVersion, p.now) == string(gardenv1beta1.ClassificationExpired)
		if isExpired && handedOver[v.Version] || !offered.has(v.Version) {
			continue
		}
		own, names := ownFields(listed.byName[v.Version], offered.byName[v.Version], template)
		switch {
		case len(names) == 0:
		case handedOver[v.Version]:
			kept = append(kept, own)
			r.add(fmt.Sprintf(hasOwnFields, strings.Join(names, " and ")), v.Version)
		default: // the template would fill in what it leaves open
			own.ExpirableVersion = v.ExpirableVersion
			kept[len(kept)-1] = own
		}
	}
	image.Versions = kept
	err := p.handOverMappings(name, handedOver, r)
	p.noteAll(name, r)
	return err
}

func findImage(base *v1alpha1.CloudProfileSpec, name string) *v1alpha1.MachineImage {
	for i := range base.MachineImages {
		if base.MachineImages[i].Name == name {
			return &base.MachineImages[i]
		}
	}
	return nil
}

// chooseLines also replaces the strategy major, Gardener's default, under which automatic updates ignore lines.
func (p *proposal) chooseLines(image *v1alpha1.MachineImage, listed []version) v1alpha1.LinePrefix {
	strategy, prefix := ptr.Deref(image.UpdateStrategy, gardenv1beta1.UpdateStrategyMajor), v1alpha1.LineMajor
	if strategy == gardenv1beta1.UpdateStrategyPatch || hasLinesByMinor(listed) {
		prefix = v1alpha1.LineMinor
	}
	if strategy != gardenv1beta1.UpdateStrategyMajor {
		return prefix
	}
	strategy = gardenv1beta1.UpdateStrategyMinor
	// Under patch no Shoot ever leaves its major.
	if prefix == v1alpha1.LineMinor && len(linesOf(listed, v1alpha1.LineMajor)) == 1 {
		strategy = gardenv1beta1.UpdateStrategyPatch
	}
	image.UpdateStrategy = &strategy
	p.note("%s: updateStrategy becomes %s, since under major automatic updates move Shoots out of their line",
		image.Name, strategy)
	return prefix
}

var defaultCRI = []gardenv1beta1.CRI{{Name: gardenv1beta1.CRINameContainerD}}

// deriveTemplate copies from the newest version that is alive and offered, or else the newest. It may return nil.
func deriveTemplate(listed, offered imageVersions) *v1alpha1.VersionTemplate {
	newest := listed.sorted[len(listed.sorted)-1]
	for _, v := range listed.sorted {
		if v.isInService() && offered.has(v.Version) {
			newest = v
		}
	}
	model := listed.byName[newest.Version]
	template := v1alpha1.VersionTemplate{KubeletVersionConstraint: model.KubeletVersionConstraint}
	if !reflect.DeepEqual(model.CRI, defaultCRI) {
		template.CRI = model.CRI
	}
	if inPlace := inPlaceOf(model); inPlace.Supported {
		wanted := v1alpha1.InPlaceUpdatesTemplate{MinVersionForUpdate: inPlace.MinVersionForUpdate}
		if !inPlaceOf(offered.byName[newest.Version]).Supported { // or else the source says which versions do
			wanted.Supported = new(true)
		}
		if wanted != (v1alpha1.InPlaceUpdatesTemplate{}) {
			template.InPlaceUpdates = &wanted
		}
	}
	if reflect.ValueOf(template).IsZero() {
		return nil
	}
	return &template
}

func inPlaceOf(v *gardenv1beta1.MachineImageVersion) gardenv1beta1.InPlaceUpdates {
	if v == nil || v.InPlaceUpdates == nil {
		return gardenv1beta1.InPlaceUpdates{}
	}
	return *v.InPlaceUpdates
}

// anyKubelet stands for no constraint, where leaving it out would mean the template's.
const anyKubelet = ">= 0.0.0"

// ownFields returns a base entry with what the source and the template would get wrong, and the names of those fields.
func ownFields(listed, offered *gardenv1beta1.MachineImageVersion, template *v1alpha1.VersionTemplate,
) (own v1alpha1.MachineImageVersion, names []string) {
	own.Version, offered = listed.Version, offered.DeepCopy()
	render.ApplyTemplate(offered, template)
	if !reflect.DeepEqual(listed.CRI, offered.CRI) {
		own.CRI, names = listed.CRI, append(names, "cri")
	}
	if !ptr.Equal(listed.KubeletVersionConstraint, offered.KubeletVersionConstraint) {
		own.KubeletVersionConstraint = cmp.Or(listed.KubeletVersionConstraint, new(anyKubelet))
		names = append(names, "kubeletVersionConstraint")
	}
	is, would := inPlaceOf(listed), inPlaceOf(offered)
	if (is.Supported || would.Supported) && !reflect.DeepEqual(is, would) {
		own.InPlaceUpdates, names = &is, append(names, "inPlaceUpdates")
	}
	lacksArchitecture := func(architecture string) bool { return !slices.Contains(offered.Architectures, architecture) }
	lacksFlavor := func(wanted gardenv1beta1.MachineImageFlavor) bool {
		return !slices.ContainsFunc(offered.CapabilityFlavors, func(f gardenv1beta1.MachineImageFlavor) bool {
			return providerconfig.SameCapabilities(f.Capabilities, wanted.Capabilities)
		})
	}
	if slices.ContainsFunc(listed.Architectures, lacksArchitecture) {
		names = append(names, "architectures")
	} else if slices.ContainsFunc(listed.CapabilityFlavors, lacksFlavor) {
		names = append(names, "capabilityFlavors")
	} else {
		return own, names
	}
	own.Architectures = listed.Architectures
	for _, flavor := range listed.CapabilityFlavors {
		own.CapabilityFlavors = append(own.CapabilityFlavors, flavor.Capabilities)
	}
	return own, names
}

// handOverMappings takes out of the base's providerConfig the entries that the source writes just so.
func (p *proposal) handOverMappings(image string, handedOver map[string]bool, r remarks) error {
	base := &p.spec.CloudProfile
	if p.spec.MachineImageUpdates[0].Provider == (v1alpha1.ImageProvider{}) {
		if base.ProviderConfig != nil {
			p.note("%s: Settle cannot write the providerConfig of type %s from this source, so each new version needs "+
				"its entry in the base first, or the extension may refuse the whole CloudProfile", image, base.Type)
		}
		return nil
	}
	config, err := providerconfig.Parse(base.ProviderConfig)
	if err != nil || len(config.Entries(image)) == 0 {
		return err
	}
	offered, err := providerconfig.Parse(p.offers.Images.ProviderConfig)
	if err != nil {
		return err
	}
	have, get := providerconfig.ByVersion(config.Entries(image)), providerconfig.ByVersion(offered.Entries(image))
	var kept []providerconfig.Entry
	for _, entry := range config.Entries(image) {
		name := entry.Version
		if handedOver[name] && get[name].Covers(have[name]) {
			continue
		}
		kept = append(kept, entry)
		if handedOver[name] && !slices.Contains(r[keepsMapping], name) {
			r.add(keepsMapping, name)
		}
	}
	config.SetEntries(image, kept)
	base.ProviderConfig, err = config.Encode()
	return err
}
