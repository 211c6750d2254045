package render_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func index(name string, architectures ...string) oci.Tag {
	t := oci.Tag{Name: name, Index: true}
	for _, architecture := range architectures {
		t.Entries = append(t.Entries, oci.Image{Architecture: architecture})
	}
	return t
}

func TestOneTag(t *testing.T) {
	const filter = "imageFilter: {requiredFeatureSetValues: [sci, _usi]}"
	for _, c := range []struct {
		rule, fields string
		tag          oci.Tag
		want         string // the version and its architectures
		skip         string // the reason, and the field that would admit the tag
	}{
		{rule: "SemVer is a version", tag: tag("1.2.3", "arm64", "", ""), want: "1.2.3 [arm64]"},
		{rule: "a variant is a pre-release", tag: tag("1.2.3-metal-sci", "amd64", "1.2.3", ""),
			want: "1.2.3-metal-sci [amd64]"},
		{rule: "an underscore is a plus", tag: tag("1.2.3_abc", "amd64", "", ""), want: "1.2.3+abc [amd64]"},
		{rule: "x86_64 is amd64", tag: tag("1.2.3", "x86_64", "", ""), want: "1.2.3 [amd64]"},
		{rule: "aarch64 is arm64", tag: tag("1.2.3", "aarch64", "", ""), want: "1.2.3 [arm64]"},
		{rule: "Gardener knows no other architecture", tag: tag("1.2.3", "riscv64", "", ""), skip: "UnsupportedArchitecture"},
		{rule: "an architecture is required", tag: tag("1.2.3", "", "", ""), skip: "NoArchitecture"},
		{rule: "a word is no version", fields: "looseVersions: true", tag: tag("latest", "amd64", "", ""),
			skip: "NotAVersion"},
		{rule: "a bare number is no version", fields: "looseVersions: true", tag: tag("20300101", "amd64", "", ""),
			skip: "NotAVersion"},
		{rule: "loose versions are off", tag: tag("1877.14", "amd64", "", ""), skip: "LooseVersion source.oci.looseVersions"},
		{rule: "two parts become three", fields: "looseVersions: true", tag: tag("1877.14", "amd64", "", ""),
			want: "1877.14.0 [amd64]"},
		{rule: "a v is dropped", fields: "looseVersions: true", tag: tag("v1.2.3", "amd64", "", ""), want: "1.2.3 [amd64]"},
		{rule: "indexes are off", tag: index("1.2.3", "amd64"), skip: "Index source.oci.includeIndexes"},
		{rule: "an index has its entries' architectures", fields: "includeIndexes: true",
			tag: index("1.2.3", "aarch64", "s390x", "amd64", "amd64"), want: "1.2.3 [amd64 arm64]"},
		{rule: "an empty index has none", fields: "includeIndexes: true", tag: index("1.2.3"), skip: "NoArchitecture"},
		{rule: "an index that is annotated like an image is one", tag: oci.Tag{
			Name: "1.2.3", Index: true, Image: oci.Image{Architecture: "amd64"},
		}, want: "1.2.3 [amd64]"},
		{rule: "the filter needs every token", fields: filter, tag: tag("1.2.3", "amd64", "", "sci,_usidev"),
			skip: "MissingFeature source.oci.imageFilter"},
		{rule: "tokens are trimmed", fields: filter, tag: tag("1.2.3", "amd64", "", "_usi , log, sci"),
			want: "1.2.3 [amd64]"},
		{rule: "patterns exclude", tag: oci.Tag{Name: "1.2.3", Excluded: true},
			skip: "Excluded source.oci.includeTags or excludeTags"},
		{rule: "a blocked manifest has its reason", tag: oci.Tag{Name: "1.2.3", Unreadable: oci.UnreadableBlocked},
			skip: "BlockedByRegistry"},
		{rule: "a broken manifest is counted", tag: oci.Tag{Name: "1.2.3", Unreadable: "not JSON"},
			skip: "UnreadableManifest"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			g := withRegistry(t, c.fields).tags(c.tag).sync()
			var got, skip string
			for _, v := range g.image().Versions {
				got += fmt.Sprint(v.Version, " ", v.Architectures)
			}
			for _, s := range g.out.Sources[0].Skipped {
				skip += strings.TrimSpace(s.Reason + " " + s.AdmittedBy)
			}
			g.expect("version", got, c.want).expect("skip", skip, c.skip)
			for _, e := range g.entries() {
				g.expect("reference", *e.Image, "mirror/os:"+c.tag.Name)
			}
		})
	}
}

func TestSkipsAreCountedByReason(t *testing.T) {
	g := withRegistry(t, "").offer("1.0.0 1.2 1.1 latest").sync()
	g.expectYAML("skipped", g.out.Sources[0].Skipped, `[
		{reason: LooseVersion, count: 2, example: "1.1", admittedBy: source.oci.looseVersions},
		{reason: NotAVersion, count: 1, example: latest}]`)
	g.expect("summary", render.DescribeSkipped(g.out.Sources[0].Skipped),
		"skipped 2 tags as LooseVersion [see source.oci.looseVersions], 1 tag as NotAVersion")
}

func TestExactTagBeatsLooseTag(t *testing.T) {
	g := withRegistry(t, "looseVersions: true").offer("1877.14 1877.14.0 v1877.14.0").sync()
	g.expectEntries("1877.14.0", `[{version: 1877.14.0, image: "mirror/os:1877.14.0", architecture: amd64}]`)
	g.expectYAML("skipped", g.out.Sources[0].Skipped, `[{reason: DuplicateVersion, count: 2, example: "1877.14"}]`)
}

func TestGardenLinuxTagsAreDistinctVersions(t *testing.T) {
	versions := map[string]string{
		"2300.1.0-kvm-base_prod-amd64":          "2300.1.0-kvm-base+prod-amd64",
		"2300.1.0-kvm-base_prod_usi-amd64":      "2300.1.0-kvm-base+prod--usi-amd64",
		"2300.1.0-kvm-base_prod-usi-amd64":      "2300.1.0-kvm-base+prod-usi-amd64",
		"2300.1.0-kvm-base_prod.usi-amd64":      "2300.1.0-kvm-base+prod.usi-amd64",
		"2300.1.0-kvm-base-prod_usi-amd64":      "2300.1.0-kvm-base-prod+usi-amd64",
		"1877.13-kvm_prod_tpm2_usi-1877.13-0af": "1877.13.0-kvm+prod--tpm2--usi-1877.13-0af",
	}
	g := withRegistry(t, "looseVersions: true, keepLatest: 2").
		offer(strings.Join(slices.Collect(maps.Keys(versions)), " "))
	g.sync().expect("listed", fmt.Sprint(len(g.image().Versions)), fmt.Sprint(len(versions)))
	for tag, version := range versions {
		if _, err := semver.StrictNewVersion(version); err != nil {
			t.Errorf("%s: %v", version, err)
		}
		g.expectEntries(version, fmt.Sprintf(`[{version: %s, image: "mirror/os:%s", architecture: amd64}]`, version, tag))
	}

	g = withRegistry(t, "").offer("1.0.0_a_b 1.0.0_a--b").sync() // the tag that had the version keeps it
	g.expectEntries("1.0.0+a--b", `[{version: 1.0.0+a--b, image: "mirror/os:1.0.0_a--b", architecture: amd64}]`)
}

func TestFloatingTagIsNoRelease(t *testing.T) {
	pointing := func(name, at string) oci.Tag {
		t := tag(name, "amd64", at, "")
		t.Digest = digest.FromString(at)
		return t
	}
	tags := []oci.Tag{
		pointing("3.5", "3.5"), pointing("3.6", "3.6.2"), pointing("v3.6-slim", "3.6.1"),
		pointing("3.6.1", "3.6.1"), pointing("3.6.2", "3.6.2"),
	}
	g := withRegistry(t, "looseVersions: true").tags(tags...).sync().expectVersions("3.5.0 3.6.1 3.6.2")
	g.expectYAML("skipped", g.out.Sources[0].Skipped, `[{reason: FloatingTag, count: 2, example: "3.6"}]`)

	withRegistry(t, "").declare("").tags(tags...).sync().expectEntries("3.6.2", `[{version: 3.6.2, image: "",
		capabilityFlavors: [{image: "mirror/os:3.6.2", capabilities: {architecture: [amd64]}}]}]`)
}

func TestPreviews(t *testing.T) {
	for classification, suffixes := range map[string]string{
		":preview": "-alpha -beta.2 -rc.1 -rc1 -RC1 -rc1-metal -pre -preview.3 -dev -devel -dev-0af3 -devbuild.3 -prealpha",
		"":         "-metal-sci -prod -metal-dev -1",
	} {
		for suffix := range strings.FieldsSeq(suffixes) {
			withRegistry(t, "").offer("5.0.0" + suffix).sync().expectVersions("5.0.0" + suffix + classification)
		}
	}
	withRegistry(t, "").offer("5.0.0-gardener_prod 5.0.0_dev").sync().expectVersions("5.0.0-gardener+prod 5.0.0+dev")

	t.Run("the base wins", func(t *testing.T) {
		g := withRegistry(t, "").base("{version: 5.0.0-rc.1, classification: supported}")
		g.offer("5.0.0-rc.1").sync().expectVersions("5.0.0-rc.1:supported")
	})
	t.Run("one that stays for its users draws no others", func(t *testing.T) {
		g := withRegistry(t, "").offer("4.0.0 5.0.0-rc.1").sync().use("5.0.0-rc.1")
		g.offer("4.0.0").sync().expectVersions("4.0.0 5.0.0-rc.1:preview").expectRetained("[{os 5.0.0-rc.1}]")
	})
	t.Run("a version is one until it has a stable flavor", func(t *testing.T) {
		candidate := tag("5.0.0-rc.1", "amd64", "5.0.0", "")
		g := withRegistry(t, "").declare("").tags(candidate).sync().expectVersions("5.0.0-rc.1:preview 5.0.0:preview")
		g.tags(candidate, tag("5.0.0-sci", "amd64", "5.0.0", "")).sync().expectVersions("5.0.0-rc.1:preview 5.0.0-sci 5.0.0")
		g.expectEntries("5.0.0", `[{version: 5.0.0, image: "",
			capabilityFlavors: [{image: "mirror/os:5.0.0-sci", capabilities: {architecture: [amd64]}}]}]`)
	})
}

func TestTagWithOnlyAnAnnotatedVersionIsMappedButNotListed(t *testing.T) {
	g := withRegistry(t, "").tags(tag("1.0.0", "amd64", "", ""), tag("nightly", "amd64", "1.1", "")).sync()
	g.expectVersions("1.0.0").
		expectEntries("nightly", `[{version: nightly, image: "mirror/os:nightly", architecture: amd64}]`)
}

func TestDefaultsAndInPlaceUpdates(t *testing.T) {
	g := withRegistry(t, "").tags(tag("1.0.0", "amd64", "", "_usi"), tag("2.0.0", "amd64", "", "_usidev")).sync()
	g.expectYAML("image", g.image(), `{name: os, updateStrategy: major, versions: [
		{version: 1.0.0, architectures: [amd64], cri: [{name: containerd}], inPlaceUpdates: {supported: true}},
		{version: 2.0.0, architectures: [amd64], cri: [{name: containerd}]}]}`)
}

func TestOutputIsSortedWhateverTheOrderOfTags(t *testing.T) {
	tags := []oci.Tag{
		tag("1.10.0", "amd64", "", ""), tag("1.9.0", "amd64", "", ""), tag("1.9", "arm64", "", ""),
		tag("v1.9.0", "arm64", "", ""), tag("1.10.0-b", "arm64", "1.10", "sci"), tag("1.10.0-a", "amd64", "1.10", "sci"),
		tag("1.9.0_2", "amd64", "", ""), tag("1.9.0_1", "amd64", "", ""),
	}
	var first string
	for seed := range uint64(20) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(tags), func(i, j int) { tags[i], tags[j] = tags[j], tags[i] })
		g := withRegistry(t, "looseVersions: true").declare("").base("{version: 1.9.5, architectures: [amd64]}").
			tags(tags...).sync()
		g.expectVersions("1.9.0 1.9.0+1 1.9.0+2 1.9.5 1.10.0-a 1.10.0-b 1.10.0")
		if seed == 0 {
			first = toYAML(t, g.out)
		}
		g.expect("output", toYAML(t, g.out), first)
	}
}

// Allocations stand in for time, which a test cannot measure on a busy machine.
func TestCostIsLinearInTags(t *testing.T) {
	allocated := func(n int) float64 {
		g := manyTags(t, n, 4)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		g.pass()
		runtime.ReadMemStats(&after)
		if got := len(g.Live.MachineImages[0].Versions); got != n+n/4 {
			t.Fatalf("%d tags gave %d versions", n, got)
		}
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if small, large := allocated(1000), allocated(10_000); large > 15*small {
		t.Errorf("ten times the tags allocate %.1f times as much", large/small)
	}
}

// BenchmarkProfile renders over a profile that is already published.
func BenchmarkProfile(b *testing.B) {
	for _, c := range []struct{ tags, perVersion int }{{1000, 4}, {10_000, 4}, {1000, 1000}, {10_000, 10_000}} {
		b.Run(fmt.Sprintf("tags=%d/perVersion=%d", c.tags, c.perVersion), func(b *testing.B) {
			g := manyTags(b, c.tags, c.perVersion)
			g.pass()
			for b.Loop() {
				g.pass()
			}
		})
	}
}

func manyTags(t testing.TB, n, perVersion int) *garden {
	tags := make([]oci.Tag, n)
	for i := range tags {
		version := fmt.Sprintf("%d.0.0", i/perVersion)
		tags[i] = tag(fmt.Sprint(version, "-variant", i), "amd64", version, "sci,_usi")
	}
	return withRegistry(t, "").declare("{name: feature, values: [sci, usi]}").tags(tags...)
}

func TestAPreReleaseThatIsANumberIsNoVariant(t *testing.T) {
	withRegistry(t, "keepLatest: 3").offer("1.2.3 1.2.3-8 1.2.3-9 1.2.3-10-kvm 1.2.3-10-metal").sync().
		expectVersions("1.2.3-9 1.2.3-10-kvm 1.2.3-10-metal 1.2.3")
}
