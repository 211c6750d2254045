package render

import (
	"cmp"
	"maps"
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// A policyImage is every version that an image could list, from which its policy chooses.
type policyImage struct {
	name      string
	suspended policy.Suspension
	// versions and entries are as they would be published, but for what the policy decides.
	versions []gardenv1beta1.MachineImageVersion
	entries  []providerconfig.Entry
	offers   map[string]*offer
}

// An offer is what the sources say of a version, which may be one in providerConfig only.
type offer struct {
	release        string
	stable, listed bool
	missingRegions []string
}

// pausedByPolicy returns what withdrawals leave of a paused image, whose entries are in the config already.
func (r *renderer) pausedByPolicy(
	name string, versions []gardenv1beta1.MachineImageVersion,
) []gardenv1beta1.MachineImageVersion {
	image := policyImage{name: name, suspended: policy.Paused, versions: versions, entries: r.config.Entries(name)}
	kept, entries := r.applyPolicy(image)
	r.setEntries(name, entries)
	return kept
}

// policyVersions renders an image that has a policy, and a source that is not paused.
func (r *renderer) policyVersions(
	base gardenv1beta1.MachineImage, sources []*sourceVersions,
) []gardenv1beta1.MachineImageVersion {
	im, image := r.newSyncedImage(base), policyImage{name: base.Name, offers: map[string]*offer{}}
	for _, sv := range sources {
		im.mapped, im.frozen = im.mapped || sv.mapped, im.frozen || sv.frozen
		if sv.paused {
			image.suspended = policy.Paused
		}
	}
	switch {
	case image.suspended != "":
	case r.Offline && !im.hidesReleases():
		image.offers = im.publishedOffers(sources)
	case im.frozen:
		image.suspended = policy.SourceUnavailable
	default:
		for _, sv := range sources {
			r.addOffers(image.offers, sv)
			for _, a := range sv.artifacts {
				im.take(a, sv)
			}
		}
	}
	im.pinBastion()
	for _, name := range im.order.sorted(slices.Collect(maps.Keys(im.versions))) {
		v := im.versions[name]
		v.disposition = im.dispositionUnderPolicy(v)
		mapping, locations := im.place(v)
		image.entries = append(image.entries, mapping...)
		if v.inSpec() {
			core := im.describe(v, locations)
			overlay(&core, cmp.Or(v.base, &gardenv1beta1.MachineImageVersion{}))
			image.versions = append(image.versions, core)
		}
	}
	versions, entries := r.applyPolicy(image)
	im.setMappings(entries)
	r.noteDuplicateFlavors(im.name, sources)
	return versions
}

// dispositionUnderPolicy leaves it to the policy what goes.
func (im *syncedImage) dispositionUnderPolicy(v *version) disposition {
	switch {
	case im.frozen && v.published():
		return carried
	case v.base != nil, v.listed, v.wanted && v.live == nil:
		return rendered
	case v.live != nil, v.published() && im.inUse(v.ref):
		return carried
	default:
		return removed
	}
}

func (r *renderer) addOffers(offers map[string]*offer, sv *sourceVersions) {
	regions := map[string][]string{}
	add := func(name string, a *artifact, listed bool) {
		release, stable := r.releaseOfArtifact(a)
		if offers[name] == nil {
			offers[name] = &offer{release: release}
		}
		o := offers[name]
		o.stable, o.listed, regions[name] = o.stable || stable, o.listed || listed, append(regions[name], a.region)
	}
	for _, a := range sv.artifacts {
		add(a.version, a, a.listed)
		if a.flavor != nil {
			add(a.annotated, a, true)
		}
	}
	for name, found := range regions {
		for _, region := range sv.regions {
			if !slices.Contains(found, region) {
				offers[name].missingRegions = append(offers[name].missingRegions, region)
			}
		}
	}
}

// releaseOfArtifact goes by the annotation for a flavor, and for a name that has a suffix or is no version.
func (r *renderer) releaseOfArtifact(a *artifact) (release string, stable bool) {
	isStable := func(version string) bool {
		return r.order.parse(version) != nil && r.order.parse(version).Prerelease() == ""
	}
	release, labelled := a.version, a.release.isPreview() || r.order.hasPreviewLabel(a.version)
	if a.flavor != nil || !a.listed || !isStable(a.version) && isStable(a.annotated) && !labelled {
		release = a.annotated
	}
	if !isStable(release) {
		return release, false
	}
	return r.order.releaseOf(release).stableName(), !labelled
}

// applyPolicy returns the versions that the policy lists, and the entries that they need.
func (r *renderer) applyPolicy(image policyImage) ([]gardenv1beta1.MachineImageVersion, []providerconfig.Entry) {
	in, byUser, servesBastion := r.imageInput(image)
	result := policy.Decide(in)
	if r.keepForBastion(&in, result, servesBastion) {
		result = policy.Decide(in)
	}
	r.takeResult(image.name, in, result)

	var kept []gardenv1beta1.MachineImageVersion
	described, gone, releases := versionsByName(image.versions), map[string]bool{}, map[string]bool{}
	for _, v := range in.Versions {
		entry, listed := decided(v, in, result)
		gone[v.Name] = !listed
		if listed {
			core := *described[v.Name]
			core.ExpirableVersion, releases[v.Release] = entry, true
			kept = append(kept, core)
		}
	}
	r.unclassifyOthers(image.name, expirables(kept), byUser, servesBastion)

	liveMappings := providerconfig.ByVersion(r.liveConfig.Entries(image.name))
	for name, o := range image.offers {
		ref := refOf(image.name, name)
		if described[name] == nil {
			gone[name], r.byPolicy[ref] = !releases[o.release] && (liveMappings[name] == nil || !r.inUse(ref)), true
		}
	}
	return kept, r.withoutEntries(image, gone)
}

// withoutEntries drops the entries of versions that are gone, but for the base's own.
func (r *renderer) withoutEntries(image policyImage, gone map[string]bool) (entries []providerconfig.Entry) {
	base := providerconfig.ByVersion(r.baseConfig.Entries(image.name))
	for _, entry := range image.entries {
		if gone[entry.Version] {
			entries, base[entry.Version] = append(entries, base[entry.Version]...), nil
		} else {
			entries = append(entries, entry)
		}
	}
	return entries
}

// imageInput also names the versions that the user has classified, and those that the bastion could run.
func (r *renderer) imageInput(image policyImage) (in policy.Input, byUser, servesBastion map[string]bool) {
	spec := r.out.Spec
	spec = Defaulted(&gardenv1beta1.CloudProfileSpec{
		MachineCapabilities: spec.MachineCapabilities, MachineTypes: spec.MachineTypes, Bastion: spec.Bastion,
		MachineImages: []gardenv1beta1.MachineImage{{Name: image.name, Versions: image.versions}},
	})
	pools, bastion := r.newImagePools(&spec), bastionImage(spec.Bastion, image.name)
	base := versionsByName(findImage(r.out.Spec.MachineImages, image.name).Versions)
	live := versionsByName(findImage(r.live.MachineImages, image.name).Versions)

	in, byUser, servesBastion = r.policyInput(image.name, image.suspended), map[string]bool{}, map[string]bool{}
	for i, core := range spec.MachineImages[0].Versions {
		name := core.Version
		if r.order.parse(name) == nil {
			continue // Gardener has never taken it
		}
		if published := live[name]; published != nil { // Gardener will see these, so they decide where Shoots go
			r.lostNeeds(image.name, published, &core).restoreAbilities(&spec.MachineImages[0].Versions[i], published)
		}
		v := r.policyVersion(image.name, name)
		v.Image, v.Live, v.Pools = &spec.MachineImages[0].Versions[i], expirable(live[name]), pools.on(image.name, name)
		if o := image.offers[name]; o != nil && o.listed {
			v.Offered, v.Release, v.PreRelease, v.MissingRegions = true, o.release, !o.stable, o.missingRegions
		}
		word := expirable(base[name])
		if bastion != nil && bastion.Version != nil && *bastion.Version == name {
			word = &supportedForBastion(base[name]).ExpirableVersion
		}
		v.InBase, v.Fixed, byUser[name] = word != nil, fixedByBase(name, word, v.Live), isClassifiedBy(word)
		if image.suspended != "" {
			v.Live = &image.versions[i].ExpirableVersion
		}
		if release := r.order.releaseOf(name); image.suspended != "" && release.serial != "" {
			v.Release = release.stableName() // its annotation may say so, and a withdrawal cannot wait to find out
		}
		if image.suspended != "" && v.Fixed != nil {
			v.Fixed = v.Live
		}
		servesBastion[name] = bastion != nil && fitsBastion(&spec, core.Architectures)
		in.Versions = append(in.Versions, v)
	}
	return in, byUser, servesBastion
}

func expirable(v *gardenv1beta1.MachineImageVersion) *gardenv1beta1.ExpirableVersion {
	if v == nil {
		return nil
	}
	return &v.ExpirableVersion
}

// keepForBastion fixes the last supported version that the bastion can run, if the result leaves it none.
// It reports whether it did.
func (r *renderer) keepForBastion(in *policy.Input, result policy.Result, servesBastion map[string]bool) bool {
	var last *policy.Version
	for i, v := range in.Versions {
		entry, listed := result.Listed[v.Name]
		switch {
		case !servesBastion[v.Name], len(entry.Lifecycle) > 0: // Gardener wants a classification
		case listed && (entry.Classification == nil || is(&entry, gardenv1beta1.ClassificationSupported)) &&
			(entry.ExpirationDate == nil || entry.ExpirationDate.After(r.Now)):
			return false
		case v.Fixed == nil && v.Live != nil && is(v.Live, gardenv1beta1.ClassificationSupported):
			last = &in.Versions[i]
		}
	}
	if last == nil {
		return false
	}
	last.Fixed = &gardenv1beta1.ExpirableVersion{
		Version: last.Name, Classification: new(gardenv1beta1.ClassificationSupported),
	}
	r.warn("version %s stays supported against its policy, because the bastion has no other", last.Name)
	return true
}
