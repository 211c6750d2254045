package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	"github.com/opencontainers/go-digest"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
)

// A skip is why a tag gives no version, and the field that would admit it.
type skip struct{ reason, admittedBy string }

var (
	skipExcluded       = skip{"Excluded", "source.oci.includeTags or excludeTags"}
	skipUnreadable     = skip{"UnreadableManifest", ""}
	skipBlocked        = skip{"BlockedByRegistry", ""}
	skipFloating       = skip{"FloatingTag", ""}
	skipIndex          = skip{"Index", "source.oci.includeIndexes"}
	skipNoArchitecture = skip{"NoArchitecture", ""}
	skipArchitecture   = skip{"UnsupportedArchitecture", ""}
	skipUndeclared     = skip{"UndeclaredArchitecture", "cloudProfile.machineCapabilities"}
	skipFiltered       = skip{"MissingFeature", "source.oci.imageFilter"}
	skipLoose          = skip{"LooseVersion", "source.oci.looseVersions"}
	skipNoVersion      = skip{"NotAVersion", ""}
	skipDuplicate      = skip{"DuplicateVersion", ""}
)

const inPlaceFeature = "_usi"

var architectures = map[string]string{
	"amd64": constants.ArchitectureAMD64, "x86_64": constants.ArchitectureAMD64, "x86-64": constants.ArchitectureAMD64,
	"arm64": constants.ArchitectureARM64, "aarch64": constants.ArchitectureARM64,
}

// A tagReader turns the tags of one source into artifacts.
type tagReader struct {
	source       *v1alpha1.OCISource
	declared     declared
	capabilities bool
	order        versionOrder
}

// artifacts reads tags, whatever their order, and counts those that give no version. It leaves out those that the scan
// has not read.
func (r *tagReader) artifacts(tags []oci.Tag) ([]*artifact, []v1alpha1.SkippedTags) {
	var exact, loose []*artifact
	skipped, floating := skipCounts{}, r.floating(tags)
	byName := func(a, b oci.Tag) int { return cmp.Compare(a.Name, b.Name) }
	for _, tag := range slices.SortedFunc(slices.Values(tags), byName) {
		artifacts, why := r.readTag(tag)
		if floating[tag.Name] {
			artifacts, why = nil, skipFloating
		}
		if why != (skip{}) {
			skipped.add(why, tag.Name)
		}
		if len(artifacts) > 0 && artifacts[0].version == strings.Replace(tag.Name, "_", "+", 1) {
			exact = append(exact, artifacts...)
		} else {
			loose = append(loose, artifacts...)
		}
	}

	// Tags can collide, as 1877.14 does with 1877.14.0. The one that spells the version exactly wins.
	type place struct{ version, architecture string }
	var all []*artifact
	taken, counted := map[place]bool{}, ""
	for _, a := range append(exact, loose...) {
		switch at := (place{a.version, a.location.Architecture}); {
		case !taken[at]:
			all, taken[at] = append(all, a), true
		case a.tag != counted:
			skipped.add(skipDuplicate, a.tag)
			counted = a.tag
		}
	}
	byReason := func(a, b v1alpha1.SkippedTags) int { return cmp.Compare(a.Reason, b.Reason) }
	return all, slices.SortedFunc(maps.Values(skipped), byReason)
}

// skipCounts counts skipped tags.
type skipCounts map[skip]v1alpha1.SkippedTags

func (c skipCounts) add(why skip, tag string) {
	c[why] = v1alpha1.SkippedTags{
		Reason: why.reason, AdmittedBy: why.admittedBy, Count: c[why].Count + 1, Example: cmp.Or(c[why].Example, tag),
	}
}

// tagVersion undoes the convention that stands _ in for +, which a tag cannot hold. A version has only one +, so any
// further _ becomes --, which keeps it apart from a tag with - or . in that place.
func tagVersion(tag string) string {
	return strings.ReplaceAll(strings.Replace(tag, "_", "+", 1), "_", "--")
}

// A tagName is what a tag's name says of its release.
type tagName struct {
	// isVersion is false for a name such as latest, which says nothing.
	isVersion bool
	release   release
	// short is set for a name without a patch, such as 3.6.
	short bool
}

func (r *tagReader) name(tag string) tagName {
	version := tagVersion(tag)
	dots := dotsIn(version)
	if dots == 0 || r.order.parse(version) == nil {
		return tagName{}
	}
	return tagName{isVersion: true, release: r.order.releaseOf(version), short: dots == 1}
}

// dotsIn counts the dots between a version's numbers.
func dotsIn(version string) int {
	if end := strings.IndexAny(version, "-+"); end >= 0 {
		version = version[:end]
	}
	return strings.Count(version, ".")
}

// floating returns the short tags that have the digest of a fuller one, as 3.6 has that of 3.6.2. It looks for none
// where a short tag could give no version anyway.
func (r *tagReader) floating(tags []oci.Tag) map[string]bool {
	if !r.admitsShortTags() {
		return nil
	}
	type image struct {
		minor  [2]uint64
		digest digest.Digest
	}
	full, short := map[image]bool{}, map[string]image{}
	hidden := map[[2]uint64]bool{}
	for _, tag := range tags {
		switch name := r.name(tag.Name); {
		case tag.Excluded || tag.Unreadable == oci.UnreadableBlocked:
			// Its digest is unknown, and a short tag must not bring its image back as patch 0.
			if name.isVersion && name.release.numbers[2] > 0 {
				hidden[name.release.minor()] = true
			}
		case tag.Digest == "":
		case name.short:
			short[tag.Name] = image{name.release.minor(), tag.Digest}
		case name.isVersion:
			full[image{name.release.minor(), tag.Digest}] = true
		}
	}
	floating := map[string]bool{}
	for tag, image := range short {
		floating[tag] = full[image] || hidden[image.minor]
	}
	return floating
}

func (r *tagReader) admitsShortTags() bool { return r.source.LooseVersions || r.capabilities }

// readTag returns an artifact for each architecture of a tag. It may return a
// skip as well, for a tag that appears only in providerConfig.
func (r *tagReader) readTag(tag oci.Tag) (artifacts []*artifact, why skip) {
	source := r.source
	images := []oci.Image{tag.Image}
	switch {
	case tag.Excluded:
		return nil, skipExcluded
	case tag.Unread:
		return nil, skip{}
	case tag.Unreadable == oci.UnreadableBlocked:
		return nil, skipBlocked
	case tag.Unreadable != "":
		return nil, skipUnreadable
	case tag.Index && source.IncludeIndexes && len(tag.Entries) > 0:
		images = tag.Entries
	case tag.Index && tag.Architecture == "": // one that is annotated like an image counts as one
		if source.IncludeIndexes {
			return nil, skipNoArchitecture
		}
		return nil, skipIndex
	}

	version, versionSkip := readVersion(tag.Name, source.LooseVersions)
	for _, image := range images {
		features := splitFeatures(cmp.Or(image.FeatureSet, tag.FeatureSet))
		architecture, excluded := r.admit(image.Architecture, features)
		a := &artifact{
			tag: tag.Name, version: version, listed: versionSkip == skip{},
			annotated: normalised(cmp.Or(image.Version, tag.Version)),
			inPlace:   slices.Contains(features, inPlaceFeature), createdAt: cmp.Or(tag.Created, image.Created),
		}
		if excluded != (skip{}) || !a.listed && a.annotated == "" {
			why = cmp.Or(why, excluded, versionSkip)
			continue
		}
		if slices.ContainsFunc(artifacts, func(other *artifact) bool { return other.location.Architecture == architecture }) {
			continue // a node pulls the index by its tag, and so chooses by architecture alone
		}
		a.location.Architecture = architecture
		if r.capabilities && a.annotated != "" {
			a.flavor = r.declared.of(architecture, features, source.FeatureToCapabilityMap)
		}
		artifacts = append(artifacts, a)
	}
	if len(artifacts) == 0 {
		return nil, why
	}
	if artifacts[0].flavor != nil {
		return artifacts, skip{}
	}
	return artifacts, versionSkip
}

// readVersion returns the version that a tag stands for, and a skip if Gardener cannot list it.
func readVersion(tag string, loose bool) (string, skip) {
	version := tagVersion(tag)
	if _, err := semver.StrictNewVersion(version); err == nil {
		return version, skip{}
	}
	// A bare number is more often a date or a commit, and would be the newest for ever.
	switch clean := normalised(version); {
	case clean == "" || dotsIn(version) == 0:
		return version, skipNoVersion
	case !loose:
		return version, skipLoose
	default:
		return clean, skip{}
	}
}

// normalised returns a loosely written version in three parts, or "".
func normalised(version string) string {
	parsed, err := semver.NewVersion(strings.TrimSpace(version))
	if err != nil {
		return ""
	}
	return parsed.String()
}

// admit returns an image's architecture by Gardener's name, or why it is left out.
func (r *tagReader) admit(written string, features []string) (string, skip) {
	architecture := architectures[strings.ToLower(strings.TrimSpace(written))]
	switch {
	case written == "":
		return "", skipNoArchitecture
	case architecture == "":
		return "", skipArchitecture
	case slices.ContainsFunc(requiredFeatures(r.source), func(f string) bool { return !slices.Contains(features, f) }):
		return "", skipFiltered
	case !r.declared.allows(architecture):
		return "", skipUndeclared
	default:
		return architecture, skip{}
	}
}

func requiredFeatures(source *v1alpha1.OCISource) []string {
	if source.ImageFilter == nil {
		return nil
	}
	return source.ImageFilter.RequiredFeatureSetValues
}

func splitFeatures(featureSet string) []string {
	features := strings.Split(featureSet, ",")
	for i := range features {
		features[i] = strings.TrimSpace(features[i])
	}
	return features
}
