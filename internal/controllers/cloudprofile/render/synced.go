package render

import (
	"cmp"
	"maps"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// A syncedImage is an image with sources, while its versions are being decided.
type syncedImage struct {
	*renderer
	name     string
	versions map[string]*version
	// mapped and frozen are set if they are for any source.
	mapped, frozen bool
	// newestLive is the newest published version that came from a source, or "".
	newestLive string
}

// A version is all that is known about one version string of an image.
type version struct {
	ref                      v1alpha1.VersionReference
	base, live               *gardenv1beta1.MachineImageVersion
	baseMapping, liveMapping providerconfig.Mapping

	// These sum up the artifacts that stay, because they are wanted or in use.
	locations               []providerconfig.Location
	wanted, listed, inPlace bool
	stable                  bool
	classification          gardenv1beta1.VersionClassification
	notice                  *time.Duration
	template                *v1alpha1.VersionTemplate
	// dropped says why an artifact is not wanted.
	dropped string

	disposition disposition
}

func (v *version) published() bool { return v.live != nil || v.liveMapping != nil }

// inSpec reports whether the version goes in spec.machineImages, and not just in providerConfig.
func (v *version) inSpec() bool {
	return v.disposition != removed && (v.listed || v.base != nil || v.live != nil && v.disposition != rendered)
}

// A disposition is what becomes of a version.
type disposition int

const (
	removed  disposition = iota
	rendered             // from the base and the sources
	carried              // as it is published, because a source cannot be trusted to remove it
	retained             // because it is in use
)

// syncedVersions merges the base, the sources' versions and what must stay of the live
// image. It sets the image's providerConfig entries too.
func (r *renderer) syncedVersions(
	base gardenv1beta1.MachineImage, sources []*sourceVersions,
) []gardenv1beta1.MachineImageVersion {
	im := r.newSyncedImage(base)
	for _, sv := range sources {
		im.mapped, im.frozen = im.mapped || sv.mapped, im.frozen || sv.frozen
		for _, a := range sv.artifacts {
			im.take(a, sv)
		}
		for name, v := range im.versions {
			v.dropped = cmp.Or(v.dropped, sv.unread[name])
		}
	}
	im.pinBastion()
	im.decideDispositions()
	versions := im.build()
	r.noteDuplicateFlavors(im.name, sources)
	return versions
}

func (r *renderer) newSyncedImage(base gardenv1beta1.MachineImage) *syncedImage {
	im := &syncedImage{renderer: r, name: base.Name, versions: map[string]*version{}}
	for name, v := range versionsByName(base.Versions) {
		im.version(name).base = v
	}
	for name, v := range versionsByName(findImage(r.live.MachineImages, im.name).Versions) {
		im.version(name).live = v
		if im.version(name).base == nil && r.order.compare(name, im.newestLive) > 0 {
			im.newestLive = name
		}
	}
	for name, mapping := range providerconfig.ByVersion(r.config.Entries(im.name)) {
		im.version(name).baseMapping = mapping
	}
	for name, mapping := range providerconfig.ByVersion(r.liveConfig.Entries(im.name)) {
		im.version(name).liveMapping = mapping
	}
	return im
}

// version returns the version of that name, which it adds if need be.
func (im *syncedImage) version(name string) *version {
	if im.versions[name] == nil {
		im.versions[name] = &version{ref: v1alpha1.VersionReference{ImageName: im.name, Version: name}}
	}
	return im.versions[name]
}

// take adds an artifact to its own version and to the one that it is a flavor of.
// They share its disposition: if either is in the base or in use, it stays in both.
func (im *syncedImage) take(a *artifact, sv *sourceVersions) {
	unsure := sv.unsure
	own := im.version(a.version)
	group := own
	if a.flavor != nil {
		group = im.version(a.annotated)
	}
	own.dropped, group.dropped = cmp.Or(own.dropped, a.dropped), cmp.Or(group.dropped, a.dropped)

	unit, _ := a.unit()
	published := slices.Contains(providerconfig.Architectures(im.liveLocations(own)), a.location.Architecture)
	inWindow := a.dropped == "" && (!unsure || published || im.order.compare(unit, im.newestLive) > 0)
	wanted := inWindow || im.pinned(own) || im.pinned(group)
	used := published && (im.inUse(own.ref) || im.inUse(group.ref)) ||
		own.live == nil && im.isRunning(own.ref) || group.live == nil && im.isRunning(group.ref)
	if !wanted && !used {
		return
	}
	own.template, group.template = cmp.Or(own.template, sv.template), cmp.Or(group.template, sv.template)
	if group != own {
		own.add(a, a.location, a.listed, wanted)
	}
	at := a.location
	if a.flavor != nil {
		at.Capabilities = a.flavor
	}
	group.add(a, at, a.listed || a.flavor != nil, wanted)

	switch {
	case a.classification == "":
	case a.classification == gardenv1beta1.ClassificationSupported, // in one window is enough
		unsure && im.newestLive != "": // older versions stay, so this is not the oldest
		own.classification, own.notice = gardenv1beta1.ClassificationSupported, nil
	case own.classification == "":
		own.classification, own.notice = a.classification, a.notice
	}
}

func (v *version) add(a *artifact, at providerconfig.Location, listed, wanted bool) {
	v.locations, v.stable = append(v.locations, at), v.stable || !a.release.isPreview()
	v.wanted, v.listed, v.inPlace = v.wanted || wanted, v.listed || listed, v.inPlace || a.inPlace
}

// pinned reports whether the base names the version, which then needs its artifacts whatever a window says.
func (im *syncedImage) pinned(v *version) bool {
	return v.base != nil || v.ref.Version == im.bastionVersion()
}

func (im *syncedImage) decideDispositions() {
	empty := true
	for _, v := range im.versions {
		v.disposition = im.dispositionOf(v)
		empty = empty && !v.inSpec()
	}
	if last := im.lastVersionNeeded(im.name); empty && last != "" {
		im.versions[last].disposition = retained
	}
}

func (im *syncedImage) dispositionOf(v *version) disposition {
	switch {
	case im.frozen && v.published():
		return carried
	case v.base != nil, v.wanted && v.listed:
		return rendered
	case v.live != nil && im.inUse(v.ref):
		return retained
	case v.wanted: // in providerConfig only
		return rendered
	case len(v.locations) > 0, v.published() && im.inUse(v.ref):
		return retained
	default:
		return removed
	}
}

// build writes out the versions that stay, oldest first.
func (im *syncedImage) build() []gardenv1beta1.MachineImageVersion {
	var versions []gardenv1beta1.MachineImageVersion
	var entries []providerconfig.Entry
	for _, name := range im.order.sorted(slices.Collect(maps.Keys(im.versions))) {
		v := im.versions[name]
		if v.disposition == removed {
			im.why[v.ref] = cmp.Or(v.dropped, "no source offers it")
		}
		mapping, locations := im.place(v)
		entries = append(entries, mapping...)
		if v.inSpec() {
			versions = append(versions, im.core(v, locations))
		}
	}
	im.setMappings(entries)
	im.oneSupportedPerMinor(im.name, expirables(versions), func(name string) bool {
		return isClassifiedBy(expirable(im.versions[name].base))
	})
	im.date(versions)
	return versions
}

// setMappings leaves the base's entries in their order, unless a source or the published profile adds any.
func (im *syncedImage) setMappings(entries []providerconfig.Entry) {
	if im.mapped || len(entries) > len(im.config.Entries(im.name)) {
		im.setEntries(im.name, entries)
	}
}
