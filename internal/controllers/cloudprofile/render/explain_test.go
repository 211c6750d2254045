package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// An explained is a case of a table: a garden, a version, and the parts of the answer in their order.
// A part that begins with ! must be nowhere in it.
type explained struct {
	garden  *garden
	version string
	want    []string
}

func about(g *garden, version string, want ...string) explained { return explained{g, version, want} }

func (g *garden) explain(q render.Question) (string, error) {
	g.t.Helper()
	in := g.Input
	in.Forecast = true
	out, err := render.Profile(in)
	if err != nil {
		g.t.Fatal(err)
	}
	answers, err := out.Explain(q)
	var text string
	for _, answer := range answers {
		text += answer.Headline + "\n  " + strings.Join(answer.Sentences, "\n  ") + "\n"
	}
	return text, err
}

func checkExplanations(t *testing.T, cases map[string]explained) {
	t.Helper()
	for name, c := range cases {
		got, err := c.garden.explain(render.Question{Version: c.version})
		rest := got
		for _, part := range append(c.want, "!%!") {
			unwanted, isUnwanted := strings.CutPrefix(part, "!")
			_, after, found := strings.Cut(rest, part)
			switch {
			case err != nil, isUnwanted && strings.Contains(got, unwanted), !isUnwanted && !found:
				t.Errorf("%s: want %q, in its place (error: %v):\n%s", name, part, err, got)
			case !isUnwanted:
				rest = after
			}
		}
	}
}

// runs adds Shoots to a version of the image, or of Kubernetes if their names begin with k8s.
func (g *garden) runs(version string, pool render.Pool, names ...string) *garden {
	ref := v1alpha1.VersionReference{ImageName: "os", Version: version}
	if strings.HasPrefix(names[0], "k8s") {
		ref.ImageName = ""
	}
	if g.Usage.ShootsOn == nil {
		g.Usage.ShootsOn = map[v1alpha1.VersionReference][]string{}
	}
	for _, name := range names {
		g.shoot(name, version, pool).Usage.Shoots++
	}
	g.Usage.ShootsOn[ref] = names
	return g
}

func (g *garden) with(edit func(*garden)) *garden {
	edit(g)
	return g
}

func failing(g *garden)      { g.Images[0] = render.ImageAnswer{} }
func paused(g *garden)       { g.update().Paused = true }
func inGrace(g *garden)      { g.GraceEnd = g.Now.Add(day) }
func unknownUsage(g *garden) { g.Usage = nil }

var anyPool render.Pool

func TestExplainASkippedTag(t *testing.T) {
	t.Parallel()
	registry := func(fields string, tags ...oci.Tag) *garden {
		return withRegistry(t, fields).tags(append(tags, tag("9.0.0", "amd64", "", "prod"))...).sync()
	}
	excluded, image := oci.Tag{Name: "1.0.0-dev", Excluded: true}, oci.Image{Architecture: "amd64"}
	checkExplanations(t, map[string]explained{
		"excludeTags": about(registry(`excludeTags: [nightly, "-dev$"]`, excluded), "1.0.0-dev",
			"os 1.0.0-dev is left out.", "Tag 1.0.0-dev is skipped as Excluded", "source.oci.excludeTags[1] (-dev$)",
			"!includeTags"),
		"includeTags": about(registry(`includeTags: ["^9", "^8"]`, excluded), "1.0.0-dev",
			"none of source.oci.includeTags (^9, ^8)", "!excludeTags", "Next: time alone changes nothing."),
		"index": about(registry("", oci.Tag{Name: "1.0.0", Index: true, Entries: []oci.Image{image}}), "1.0.0",
			"Tag 1.0.0 is skipped as Index", "source.oci.includeIndexes would admit"),
		"loose": about(registry("", tag("1.4", "amd64", "", "")), "1.4.0",
			"os 1.4.0 is left out", "Tag 1.4 is skipped as LooseVersion", "source.oci.looseVersions would admit"),
		"loose, and annotated": about(registry("", tag("1.4", "amd64", "1.4.0", "")), "1.4", "left out", "LooseVersion"),
		"feature": about(registry("imageFilter: {requiredFeatureSetValues: [prod]}", tag("1.0.0", "amd64", "", "kvm")),
			"1.0.0", "MissingFeature", `source.oci.imageFilter requires prod, and its feature_set is "kvm"`),
		"undeclared": about(registry("", tag("1.0.0", "arm64", "", "")).
			edit(`cloudProfile: {machineCapabilities: [{name: architecture, values: [amd64]}]}`).sync(), "1.0.0",
			"UndeclaredArchitecture", "cloudProfile.machineCapabilities does not declare its architecture, arm64"),
		"no architecture": about(registry("", tag("1.0.0", "", "", "")), "1.0.0", "NoArchitecture",
			"no architecture annotation"),
		"other architecture": about(registry("", tag("1.0.0", "s390x", "", "")), "1.0.0", "UnsupportedArchitecture",
			"is s390x"),
		"no version": about(registry("", tag("latest", "amd64", "", "")), "latest", "os latest is left out",
			"NotAVersion"),
		"blocked": about(registry("", oci.Tag{Name: "1.0.0", Unreadable: oci.UnreadableBlocked}), "1.0.0",
			"BlockedByRegistry", oci.UnreadableBlocked),
		"unreadable": about(registry("", oci.Tag{Name: "1.0.0", Unreadable: oci.UnreadableTooLarge}), "1.0.0",
			"UnreadableManifest", oci.UnreadableTooLarge),
		"floating": about(registry("looseVersions: true",
			oci.Tag{Name: "3.6", Digest: "sha256:1", Image: image}, oci.Tag{Name: "3.6.2", Digest: "sha256:1", Image: image}),
			"3.6", "left out", "Tag 3.6 is skipped as FloatingTag"),
		"duplicate": about(registry("looseVersions: true", tag("v1.0.0", "amd64", "", ""), tag("1.0.0", "amd64", "", "")),
			"v1.0.0", "os 1.0.0 is listed", "offers it as tag 1.0.0 (amd64).", "Tag v1.0.0 is skipped as DuplicateVersion"),
		"unread": about(registry("keepLatest: 1", oci.Tag{Name: "1.0.0", Unread: true}), "1.0.0",
			"left out", "Tag 1.0.0 was not read", "keepLatest is 1"),
		"an excluded flavor": about(registry(`excludeTags: [-dev]`, tag("1.0.0-a", "amd64", "1.0.0", ""), excluded).
			declare("").sync(), "1.0",
			"os 1.0.0 is listed", "Tag 1.0.0-dev is skipped as Excluded"),
		"one flavor of two": about(registry("imageFilter: {requiredFeatureSetValues: [prod]}",
			tag("1.0.0-a", "amd64", "1.0.0", "prod"), tag("1.0.0-b", "arm64", "1.0.0", "")).declare("").sync(), "1.0",
			"os 1.0.0 is listed", "tag 1.0.0-a (amd64).", "Tag 1.0.0-b is skipped as MissingFeature"),
	})
}

func TestExplainWithoutAPolicy(t *testing.T) {
	t.Parallel()
	registry := func(fields string) *garden { return withRegistry(t, fields).offer("1.0.0 2.0.0 3.0.0 4.0.0").sync() }
	narrowed := func() *garden { return registry("").with(func(g *garden) { g.update().Source.OCI.KeepLatest = 1 }) }
	collecting := withRegistry(t, "").offer("1.0.0 2.0.0 3.0.0").
		edit(`garbageCollection: {enabled: true, maxAge: 240h, ageFrom: Annotation}`)
	for i, age := range []time.Duration{20 * day, 5 * day, 5 * day} {
		collecting.Images[0].Listing.Tags[i].Created = newYear.Add(-age)
	}
	collecting.sync()
	flavors := func() *garden {
		return withRegistry(t, "").declare("").tags(tag("1.0.0-a", "amd64", "1.0.0", ""),
			tag("2.0.0-a", "amd64", "2.0.0", "")).sync().
			with(func(g *garden) { g.update().Source.OCI.KeepLatest = 1 })
	}
	static := func() *garden {
		return newGarden(t, "").base("{version: 1.0.0}, {version: 2.0.0}").sync().base("{version: 2.0.0}")
	}
	checkExplanations(t, map[string]explained{
		"source": about(registry(""), "2.0.0", "os 2.0.0 is listed as unclassified.",
			"The repository registry.example/images/os offers it as tag 2.0.0 (amd64).", "Nothing classifies it", "!differs"),
		"preview": about(withRegistry(t, "").offer("1.0.0 2.0.0-rc.1").sync(), "2.0.0-rc.1", "as preview",
			"marks a pre-release"),
		"base": about(registry("").
			base(`{version: 0.1.0, classification: deprecated, expirationDate: "2030-03-01T00:00:00Z"}`).sync(), "0.1",
			"as deprecated, expiring at 2030-03-01T00:00:00Z.", "The base names it", "has no tag for it",
			"The base sets its classification and expirationDate.", "Next: at 2030-03-01T00:00:00Z it expires."),
		"lifecycle": about(static().base(`{version: 2.0.0, lifecycle: [{classification: preview},
			{classification: supported, startTime: "2030-02-01T00:00:00Z"}]}`).sync(), "2.0.0",
			"as preview", "sets its lifecycle", "Next: at 2030-02-01T00:00:00Z its lifecycle makes it supported."),
		"left the base": about(static(), "1.0.0", "would be left out.", "differs", "there it is listed as unclassified.",
			"the image has no source"),
		"left the base, in use": about(static().runs("1.0.0", anyPool, "a/x").sync(), "1.0.0",
			"as deprecated", "only because it is in use", "1 Shoot: a/x."),
		"last for a child": about(static().
			edit("cloudProfile: {machineImages: [{name: other, versions: [{version: 5.0.0}]}]}").
			with(func(g *garden) { g.Usage.Images = map[string]bool{"os": true} }).sync(), "2.0.0",
			"a NamespacedCloudProfile extends the image"),
		"bastion": about(narrowed().edit(`cloudProfile: {bastion: {machineImage: {name: os, version: 1.0.0}}}`).sync(),
			"1.0.0", "as supported", "too old for the window", "cloudProfile.bastion names it", "!shares a tag"),
		"bastion's image": about(registry("").edit(`cloudProfile: {bastion: {machineImage: {name: os}}}`).sync(), "4.0.0",
			"It is supported, because the bastion needs a supported version."),
		"in the window": about(registry("keepLatest: 2, versionOffset: 1"), "3.0.0", "keepLatest is 2",
			"leaves the window after 2 more releases"),
		"keepLatest": about(registry("keepLatest: 2, versionOffset: 1"), "1.0.0", "is left out",
			"too old for the window, since keepLatest is 2"),
		"versionOffset": about(registry("versionOffset: 2"), "3.0.0",
			"is left out", "too new for the window, since versionOffset is 2", "enters the window after 1 more release"),
		"collected": about(collecting, "1.0.0", "left out", "dates from 2029-12-12T00:00:00Z",
			"garbageCollection.maxAge (240h)"),
		"to be collected": about(collecting, "2.0.0",
			"is listed", "Next: at 2030-01-06T00:00:01Z it is removed, because it is older than garbageCollection.maxAge"),
		"never collected": about(collecting, "3.0.0", "time alone changes nothing"),
		"retained": about(narrowed().runs("1.0.0", anyPool, "b/y", "a/x").sync(), "1.0.0",
			"as deprecated", "keepLatest is 1", "goes with its last user", "2 Shoots: a/x, b/y."),
		"a runtime in use": about(registry("").template(gVisor).sync().runs("1.0.0", render.Pool{Runtimes: "gvisor"}, "a/x").
			template("").sync(),
			"1.0.0", "is listed", "It keeps gvisor, which the spec no longer gives it"),
		"live without defaults": about(registry("").with(func(g *garden) { g.Live.MachineImages[0].Versions[0].CRI = nil }),
			"1.0.0", "!differs"),
		"listed by a child": about(narrowed().use("1.0.0").sync(), "1.0.0", "A NamespacedCloudProfile lists it"),
		"unused":            about(registry("").runs("1.0.0", anyPool, "a/x"), "2.0.0", "No Shoot runs it."),
		"used, and not there": about(registry("").runs("7.0.0", anyPool, "a/x"), "7.0.0", "left out", "has no tag",
			"1 Shoot: a/x"),
		"flavor of a used one": about(flavors().use("1.0.0").sync(), "1.0.0-a",
			"shares a tag with a version that is in use"),
		"flavor of the base's": about(flavors().base("{version: 1.0.0}").sync(), "1.0.0-a",
			"shares a tag with a version that the base"),
		"grace": about(narrowed().with(inGrace).sync(), "1.0.0",
			"is listed", "grace period", "Next: at 2030-01-02T00:00:00Z it is removed, because keepLatest is 1."),
		"unknown use":         about(narrowed().with(unknownUsage).sync(), "1.0.0", "only because Shoots cannot be listed"),
		"unknown use, wanted": about(narrowed().with(unknownUsage).sync(), "4.0.0", "unknown which run it", "!only because"),
		"paused": about(registry("").with(paused).sync(), "1.0.0", "is listed",
			"machineImageUpdates[0].paused is set", "!offers"),
		"all paused": about(registry("").edit("machineImagesPaused: true").base("{version: 8.0.0}"), "8.0.0",
			"left out", "machineImagesPaused"),
		"failing": about(registry("").with(failing).sync(), "1.0.0", "is listed",
			"A source of os has not answered", "!has no tag"),
		"failing, and unknown": about(registry("").with(failing), "5.0.0", "no source is known to offer it",
			"has not answered", "!repository"),
		"held": about(registry("").offer("4.0.0").sync(), "1.0.0",
			"is listed", "has no tag for it", "held (SourceShrank)", "kubectl annotate managedcloudprofile garden"),
		"offset past the end": about(registry("").with(func(g *garden) { g.update().Source.OCI.VersionOffset = 4 }), "1.0.0",
			"is listed", "held (OffsetPastEnd)"),
		"not yet written": about(registry("").offer("1.0.0 2.0.0 3.0.0 4.0.0 5.0.0").with(func(g *garden) {
			g.Profile.Status.Conditions = []metav1.Condition{
				{Type: "Ready", Status: "False", Reason: "ApplyFailed", Message: "refused"},
			}
		}), "5.0.0", "would be listed", "there it is left out.", "The controller reports ApplyFailed: refused"),
	})
}

func TestExplainAVersionInGlance(t *testing.T) {
	t.Parallel()
	const prefix = glance.DefaultPrefixAMD64
	window := withGlance(t, "").offer("1.0 2.0 3.0 3.0.1").sync()
	inB := func(fields string, image glance.Image) *garden {
		g := withGlance(t, fields).offer("9.0")
		g.Images[0].Regions["b"] = append(g.Images[0].Regions["b"], image)
		return g.sync()
	}
	inA := inRegions(prefix, map[string]string{"a": "1.0 2.0", "b": "1.0"})
	checkExplanations(t, map[string]explained{
		"supported": about(window, "3.0.1", "as supported", "offers it in region a, b.", "in the window",
			"after 3 more releases", "!lacks"),
		"oldest": about(window, "2", "os 2.0.0 is listed as deprecated, expiring at 2030-01-31", "the oldest in the window",
			"expireAfter", "Next: at 2030-01-31T00:00:00Z it expires.", "after 1 more release"),
		"second of a minor": about(window, "3.0.0",
			"It is deprecated, because 3.0.1 is the supported version of that minor."),
		"the base's minor": about(withGlance(t, "").offer("3.0.1").base("{version: 3.0.0, classification: supported}").sync(),
			"3.0.1", "as unclassified", "one supported version in a minor"),
		"too old": about(window, prefix+"1.0-c0ffee", "os 1.0.0 is left out", "keepLatest is 3"),
		"a region lacks it": about(withGlance(t, "").with(func(g *garden) { g.Images[0] = inA }).sync(), "2.0",
			"offers it in region a.", "lacks it in region b: no active image"),
		"a region has gained it": about(withGlance(t, "").with(func(g *garden) { g.Images[0] = inA }).sync().offer("1.0 2.0"),
			"2.0", "differs", "in this version's providerConfig."),
		"a region fails": about(withGlance(t, "").offer("1.0").sync().with(func(g *garden) {
			g.Images[0] = inRegions(prefix, map[string]string{"a": "1.0"})
		}), "1.0", "offers it in region a.", "has not answered", "!lacks"),
		"prefix": about(inB("", glance.Image{Name: "Garden Linux 1.2"}), "1.2", "left out",
			`region b: image "Garden Linux 1.2" is not named `+prefix),
		"pattern": about(inB(`namePattern: "amd64-(?P<version>[0-9.]+)-"`, glance.Image{Name: "gl 1.2"}), "1.2",
			"does not match namePattern (amd64-"),
		"suffix": about(inB("excludedSuffixes: [x, test]", glance.Image{Name: prefix + "1.2-test"}), "1.2",
			"ends in test, which is one of excludedSuffixes"),
		"_usi": about(inB("", glance.Image{Name: prefix + "1.2-a_usi"}), "1.2", "has _usi in its name"),
		"property": about(inB("properties: {os: gl}", glance.Image{
			Name: prefix + "1.2-a", Properties: map[string]string{"os": "bsd"},
		}), "1.2",
			`has os "bsd", and properties asks for "gl"`),
		"version property": about(inB("versionProperty: os_version", glance.Image{Name: "gl 1.2"}), "1.2",
			"lacks the property os_version"),
		"architecture": about(inB(`namePattern: "(?P<version>[0-9]+[.][0-9]+)"`,
			glance.Image{Name: "gl 1.2", Properties: map[string]string{"architecture": "aarch64"}}), "1.2",
			"is for aarch64, and architecture is amd64"),
	})
}

func TestExplainAKubernetesVersion(t *testing.T) {
	t.Parallel()
	const offer = "1.31.0:deprecated@2029-12-01 1.32.0:deprecated@2030-01-10 1.33.0:supported@2031-01-01"
	component := withComponent(t).release(offer).sync()
	tagged := func() *garden {
		return withKubernetesPolicy(t, "").offerKubernetes("v1.27.0 v1.33.0 v1.33.1 v1.34").sync()
	}
	checkExplanations(t, map[string]explained{
		"base": about(newGarden(t, "").sync(), "v1.30", "Kubernetes 1.30.0 is listed",
			"in cloudProfile.kubernetes.versions"),
		"replaced": about(component, "1.30.0", "left out", "kubernetesUpdate replaces", "provider p lacks it"),
		"stands in": about(withComponent(t), "1.30.0", "would be listed", "stands in",
			"A source of Kubernetes has not answered"),
		"threshold": about(component, "1.31.0", "left out", "with the date 2029-12-01", "expirationThreshold (48h"),
		"to pass the threshold": about(component, "1.32.0", "OCM component registry.example/setup offers it as deprecated",
			"Next: at 2030-01-10T00:00:00Z it expires.", "Next: at 2030-01-12T00:00:01Z it is removed", "expirationThreshold"),
		"past it, in use": about(withComponent(t).release(offer).sync().runs("1.32.0", anyPool, "k8s").on("02-01"), "1.32.0",
			"expired since 2030-01-10", "expirationThreshold", "in use", "Next: Gardener forces"),
		"highest": about(component, "1.33.0", "as supported.", "Gardener refuses one for the highest"),
		"held": about(withComponent(t).release(offer).sync().release("1.33.0:odd"), "1.32.0", "is listed",
			"held (Source"),
		"tag":          about(tagged(), "v1.33.1", "as supported", "as tag v1.33.1", "current version of line 1.33"),
		"short tag":    about(tagged(), "1.34", "left out", "Tag v1.34 is ignored"),
		"out of range": about(tagged(), "1.27.0", "left out", "policy.versions (>=1.28) does not admit it"),
		"highest under a policy": about(tagged().with(func(g *garden) {
			g.Profile.Spec.KubernetesUpdate.Policy.EndOfLife = map[string]string{"1.33": "2030-06-01T00:00:00Z"}
		}), "1.33.1", "It gets no date, because Gardener refuses a date for the highest"),
	})
}

func TestExplainUnderAPolicy(t *testing.T) {
	t.Parallel()
	started := func(fields string) *garden { return withPolicy(t, "").offer("1.0.0 1.1.0").sync().policy(fields) }
	waiting := func(fields string) *garden { return started(fields).offer("1.0.0 1.1.0 1.2.0").sync() }
	closed := func(pool render.Pool) *garden {
		return started("keepLines: 1, promoteAfter: 0s").runs("1.1.0", pool, "a/x").offer("1.0.0 1.1.0 2.0.0").sync()
	}
	inRegionA := withGlance(t, "").strategy("minor").policy("").offer("1.0").sync()
	inRegionA.Images[0] = inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": "1.0 1.1", "b": "1.0"})
	variants := withPolicy(t, "").tags(tag("1.0.0-x", "amd64", "1.0.0", ""), tag("1.0.0-y", "arm64", "1.0.0", "")).sync()
	variants.Images[0].Listing.Tags = append(variants.Images[0].Listing.Tags, tag("1.1.0-x", "amd64", "1.1.0", ""))
	steps := withKubernetesPolicy(t, "").offerKubernetes("1.31.0 1.32.0 1.33.0").sync().runs("1.31.0", anyPool, "k8s")
	steps.Profile.Spec.KubernetesUpdate.Policy.KeepLines = new(1)
	const ending = `endOfLife: {"1": "2030-06-01T00:00:00Z"}`
	checkExplanations(t, map[string]explained{
		"out of range": about(withPolicy(t, `versions: ">=2"`).offer("1.0.0 2.0.0").sync(), "1.0.0", "left out",
			"policy.versions (>=2) does not admit it"),
		"pre-release": about(started("").offer("1.1.0 1.2.0-rc.1").sync(), "1.2.0-rc.1", "left out", "it is a pre-release"),
		"below":       about(started(""), "1.0.0", "left out", "below 1.1.0, the current version of line 1"),
		"below a held one": about(withPolicy(t, "hold: [1.0.0, 1.1.0]").offer("1.0.0 1.1.0").sync(), "1.0.0",
			"left out", "Line 1 has no current version"),
		"keepLines": about(withPolicy(t, "keepLines: 1").offer("1.0.0 2.0.0").sync(), "1.0.0", "left out",
			"line 1 is closed: policy.keepLines is 1"),
		"ended": about(withPolicy(t, ending).offer("1.0.0 2.0.0").on("07-01"), "1.0.0",
			"left out", "line 1 is closed: its policy.endOfLife was 2030-06-01T00:00:00Z"),
		"current": about(started(""), "1.1.0", "is listed as supported.", "the current version of line 1",
			"time alone changes nothing"),
		"current, with a successor": about(waiting(""), "1.1.0", "the current version",
			"Next: at 2030-01-08T00:00:00Z it is listed as deprecated, expiring at 2030-02-07T00:00:00Z, because 1.2.0 is "+
				"the current",
			"Next: at 2030-02-07T00:00:00Z it is removed, because it has expired", "!it expires"),
		"current, with an end": about(started(ending).sync(), "1.1.0", "expiring at 2030-06-01",
			"policy.endOfLife of line 1"),
		"clock": about(waiting(""), "1.2.0", "as preview", "has the current version 1.1.0",
			"clock started at 2030-01-01T00:00:00Z", "policy.promoteAfter is 168h",
			"Next: at 2030-01-08T00:00:00Z it is listed as supported"),
		"later": about(waiting("").with(func(g *garden) { g.Since, g.Now = g.Now, g.Now.Add(10*day) }), "1.2.0",
			"At 2030-01-11T00:00:00Z, os 1.2.0 would be listed as supported.", "Today it is listed as preview",
			"current version", "!differs"),
		"held": about(waiting("hold: [1.2.0]"), "1.2.0", "as preview", "while policy.hold names it",
			"time alone changes nothing"),
		"region": about(inRegionA.sync(), "1.1", "as preview", "lacks it in region b",
			"clock has not started: it is missing in region b"),
		"architecture": about(variants.sync(), "1.1", "os 1.1.0-x is listed as preview", "a variant of 1.1.0",
			"it lacks arm64, which 1.0.0 has"),
		"paused": about(waiting("").with(paused).sync(), "1.2.0", "paused is set", "nothing is promoted during a pause",
			"time alone"),
		"failing": about(waiting("").with(failing).sync(), "1.2.0", "has not answered",
			"nothing is promoted until the source answers"),
		"retired": about(waiting("").runs("1.1.0", anyPool, "a/x").on("01-08"), "1.1.0", "deprecated, expiring at 2030-02-07",
			"retires it, because 1.2.0 is the current", "policy.expireAfter is 720h", "a/x",
			"Next: at 2030-02-07T00:00:00Z it expires, after which Gardener"),
		"retired, use unknown": about(waiting("").with(unknownUsage).on("01-08"), "1.1.0", "as deprecated.", "no date until",
			"Shoots cannot be listed"),
		"expired in use": about(closed(anyPool).on("03-01"), "1.1.0",
			"expired since 2030-01-31", "policy.keepLines is 1", "stays listed while it is in use", "Next: Gardener forces"),
		"expired": about(waiting("").on("01-08").with(func(g *garden) { g.Now = g.Now.Add(40 * day) }), "1.1.0",
			"would be left out", "removes it, because it has expired"),
		"left the source": about(waiting("").offer("1.0.0 1.1.0"), "1.2.0", "would be left out", "has no tag",
			"removes it, because no source offers it"),
		"grace": about(waiting("").offer("1.0.0 1.1.0").with(inGrace).sync(), "1.2.0",
			"no source offers it", "grace period", "Next: at 2030-01-02T00:00:00Z it is removed"),
		"stranded": about(closed(render.Pool{Architecture: "arm64"}), "1.1.0", "as deprecated.",
			"no version to move these Shoots to: a/x."),
		"last target": about(withPolicy(t, "keepLines: 1").strategy("patch").offer("1.0.0 1.0.1 2.0.0").
			published(`{version: 1.0.0}, {version: 1.0.1}, {version: 2.0.0}`).runs("1.0.0", anyPool, "a/x").sync(), "1.0.1",
			"nowhere else to go: a/x."),
		"step":      about(steps.sync().on("03-01"), "1.32.0", "is listed", "need it as a step"),
		"withdrawn": about(started("withdraw: [1.1.0]").sync(), "1.1.0", "is left out", "policy.withdraw names it."),
		"withdrawn in use": about(waiting("").runs("1.1.0", anyPool, "a/x").policy("withdraw: [1.1.0], promote: [1.2.0]").
			sync().on("01-02"),
			"1.1.0", "expired since 2030-01-01", "policy.withdraw names it, so it has expired", "a/x"),
		"withdrawn and stranded": about(started("withdraw: [1.1.0]").runs("1.1.0", anyPool, "a/x").sync(), "1.1.0",
			"as preview.", "no version to move to in line 1: a/x."),
		"withdrawn and last": about(withPolicy(t, "").offer("1.0.0").sync().policy("withdraw: [1.0.0]").sync(), "1.0.0",
			"as preview", "it is the last version"),
		"in the base": about(started("").base("{version: 1.0.0}").sync(), "1.0.0", "as deprecated", "The base names it",
			"retires it", "it expires"),
		"fixed": about(started("withdraw: [1.0.0]").base("{version: 1.0.0, classification: supported}").sync(), "1.0.0",
			"as supported", "The base sets its classification.", "leaves alone", "although policy.withdraw"),
		"bastion": about(started("").edit(`cloudProfile: {bastion: {machineImage: {name: os, version: 1.0.0}}}`).sync(),
			"1.0.0", "as supported", "cloudProfile.bastion names it", "leaves alone"),
		"bastion's last": about(started("withdraw: [1.0.0, 1.1.0]").
			edit(`cloudProfile: {bastion: {machineImage: {name: os}}}`).sync(), "1.1.0",
			"as supported", "last supported version that cloudProfile.bastion can run"),
		"second of a minor": about(withPolicy(t, "").offer("1.0.1").base("{version: 1.0.0, classification: supported}").
			sync(), "1.0.1",
			"as unclassified", "one supported version in a minor, and that is 1.0.0"),
	})
}

func TestExplainFindsWhatIsMeant(t *testing.T) {
	t.Parallel()
	g := withRegistry(t, "").offer("1.30.0 2.0.0_7 3.0.0-a 3.0.0-b 4.0.0 5.0.0 6.0.0").sync()
	checkExplanations(t, map[string]explained{
		"in two places": about(g, "V1.30", "os 1.30.0 is", "Kubernetes 1.30.0 is"),
		"by its tag":    about(g, "registry.example/images/os:2.0.0_7", "os 2.0.0+7 is listed"),
		"variants":      about(g, "3.0", "os 3.0.0-a is", "os 3.0.0-b is"),
		"unknown": about(g, "4.5", "4.5 is not listed",
			"os: searched the base, the live CloudProfile, repository registry.example/images/os.",
			"Nearest: 3.0.0-b, 4.0.0, 5.0.0, 6.0.0.", "Kubernetes: searched", "Nearest: 1.30.0."),
		"nonsense": about(g, "???", "??? is not listed", "Nearest: 5.0.0, 6.0.0."),
	})
	for image, want := range map[string]string{
		"os": "os 1.30.0", "Kubernetes": "Kubernetes 1.30.0", "so": "choose from os, kubernetes",
	} {
		got, err := g.explain(render.Question{Version: "1.30", Image: image})
		if !strings.Contains(fmt.Sprint(got, err), want) || strings.Count(got, "1.30.0 is") > 1 {
			t.Errorf("with the image %s: got %s (%v), want only %s", image, got, err, want)
		}
	}
	got, _ := withRegistry(t, "").explain(render.Question{Version: "1.30", Failures: map[string][]string{"os": {"boom"}}})
	if !strings.Contains(got, "os may have it too") || !strings.Contains(got, "The error is: boom") {
		t.Errorf("a failing source goes unmentioned in:\n%s", got)
	}
}

func TestTheStatusShowsWhetherCapabilitiesAreOn(t *testing.T) {
	t.Parallel()
	for _, on := range []bool{false, true} {
		g := withRegistry(t, "").offer("1.0.0")
		g.Capabilities = on
		if got := render.UsedCapabilities(g.sync().Profile); got != on {
			t.Errorf("got %t, want %t", got, on)
		}
	}
}
