package render_test

import (
	"fmt"
	"slices"
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func TestVersionInUseStays(t *testing.T) {
	const rest = "2.0.0 3.0.0 4.0.0 5.0.0"
	for way, remove := range map[string]func(*garden){
		"by leaving its source": func(g *garden) { g.offer(rest) },
		"by the window":         func(g *garden) { g.update().Source.OCI.KeepLatest = 4 },
		"by clean-up": func(g *garden) {
			g.edit("garbageCollection: {enabled: true, ageFrom: Annotation}").aged(1)
		},
	} {
		t.Run(way, func(t *testing.T) {
			g := withRegistry(t, "").offer(oneToFive).sync()
			remove(g)
			g.Usage = nil
			g.sync().expectVersions(oneToFive).expectProblem(render.ReasonUsageUnknown, "1 version")
			g.use("1.0.0").sync().expectVersions("1.0.0:deprecated "+rest).expectRetained("[{os 1.0.0}]").expectProblem("", "")
			g.expectEntries("1.0.0", `[{version: 1.0.0, image: "mirror/os:1.0.0", architecture: amd64}]`)
			g.use().sync().expectVersions(rest).expectEntries("1.0.0", "null").expectRetained("[]")
		})
	}
}

func TestVersionInUseKeepsItsDate(t *testing.T) {
	g := withGlance(t, "keepLatest: 2").offer("1.0 2.0").sync().use("1.0.0")
	g.Now = g.Now.Add(day)
	g.offer("1.0 2.0 3.0").sync().expectVersions("1.0.0:deprecated@2030-01-31 2.0.0:deprecated@2030-02-01 3.0.0:supported")
}

func TestUseAddsNothing(t *testing.T) {
	withRegistry(t, "keepLatest: 1").use("1.0.0").offer("1.0.0 2.0.0").sync().expectVersions("2.0.0")

	g := newGarden(t, glanceUpdate("keepLatest: 1")+","+glanceUpdate("architecture: arm64")).offer("1.0 2.0").use("1.0.0")
	g.Images = append(g.Images, inRegions(glance.DefaultPrefixARM64, map[string]string{"a": "1.0", "b": "1.0"}))
	g.sync().expectCore("1.0.0", `{version: 1.0.0, classification: supported, architectures: [arm64]}`)
}

func TestVersionInUseKeepsItsArchitectures(t *testing.T) {
	g := withRegistry(t, "includeIndexes: true").tags(index("1.0.0", "amd64", "arm64")).sync().use("1.0.0")
	g.offer("1.0.0").sync().expectCore("1.0.0", `{version: 1.0.0, architectures: [amd64, arm64]}`)
	g.use().sync().expectCore("1.0.0", `{version: 1.0.0, architectures: [amd64]}`)
}

func TestGroupedVersionAndItsTagsProtectEachOther(t *testing.T) {
	for used, want := range map[string]string{
		"1.2.0":     "1.2.0-sci:deprecated 1.2.0-usi:deprecated 1.2.0:deprecated 2.0.0",
		"1.2.0-sci": "1.2.0-sci:deprecated 1.2.0:deprecated 2.0.0",
	} {
		g := withRegistry(t, "keepLatest: 1").declare("").tags(variants[:2]...).sync().use(used)
		g.tags(variants[0], variants[1], tag("2.0.0", "amd64", "", "")).sync().expectVersions(want)
	}
}

func TestVersionInUseStaysListedWhenOnlyTheBaseListedIt(t *testing.T) {
	g := withRegistry(t, "").base(`{version: "1.2"}`).tags(tag("1.2", "amd64", "1.2", ""), tag("2.0.0", "amd64", "", "")).
		sync()
	g.base("").use("1.2").sync().expectVersions("1.2:deprecated 2.0.0")
}

func TestImageWithoutASource(t *testing.T) {
	published := func(t *testing.T) *garden {
		g := newGarden(t, "").edit(`cloudProfile: {machineImages: [{name: os, updateStrategy: patch, versions: [{version: ` +
			`1.0.0, classification: supported}]}]}`)
		return g.baseEntries(`{version: 1.0.0, image: mine}`).sync()
	}
	t.Run("a version in use outlives the base", func(t *testing.T) {
		g := published(t).use("1.0.0").edit(`cloudProfile: {machineImages: []}`).baseEntries("").sync()
		g.expectVersions("1.0.0:deprecated").expectEntries("1.0.0", `[{version: 1.0.0, image: mine}]`)
		g.expect("strategy", string(*g.image().UpdateStrategy), "patch").use().sync().expectVersions("")
	})
	t.Run("one that may be in use yields its minor", func(t *testing.T) {
		g := published(t).base(`{version: 1.0.1, classification: supported}`)
		g.Usage = nil
		g.sync().expectVersions("1.0.1:supported 1.0.0:deprecated")
	})
	t.Run("a child that extends the image keeps one version", func(t *testing.T) {
		g := published(t).base("")
		g.Usage.Images = map[string]bool{"os": true}
		g.sync().expectVersions("1.0.0:deprecated")
	})
	t.Run("flavors are filled in as Gardener would", func(t *testing.T) {
		g := newGarden(t, "").declare("").base("{version: 1.0.0}").
			baseEntries(`{version: 1.0.0, image: mine, architecture: arm64}`).sync()
		g.expectCore("1.0.0", `{version: 1.0.0, architectures: [arm64], capabilityFlavors: [{architecture: [arm64]}]}`)
	})
}

func TestFailingSourceRemovesNothing(t *testing.T) {
	for name, fail := range map[string]func(*render.ImageAnswer){
		"with its last answer": func(a *render.ImageAnswer) { a.Current = false },
		"after a restart":      func(a *render.ImageAnswer) { *a = render.ImageAnswer{} },
	} {
		t.Run(name, func(t *testing.T) {
			g := withGlance(t, "").offer("1.0 2.0").sync().use("1.0.0").offer("2.0 3.0").sync()
			want := toYAML(t, []any{g.image(), g.entries(), g.out.Sources, g.out.Expirations})
			fail(&g.Images[0])
			g.sync().expectRetained("[{os 1.0.0}]")

			g.update().Source.Glance.KeepLatest = 1
			g.use().edit("cloudProfile: {caBundle: edited}").sync()
			g.expect("image", toYAML(t, []any{g.image(), g.entries(), g.out.Sources, g.out.Expirations}), want)
			g.expect("caBundle", *g.out.Spec.CABundle, "edited")
			g.offer("2.0 3.0").sync().expectVersions("3.0.0:supported")
		})
	}
}

func TestFailingRegionKeepsItsIDs(t *testing.T) {
	g := withGlance(t, "keepLatest: 2").offer("2.0 3.0").sync()
	g.Images[0] = inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": "1.0 3.0.0"})
	// 1.0 is in the window only for want of region b
	g.sync().expectVersions("2.0.0:deprecated@2030-01-31 3.0.0:supported")
	g.expectEntries("3.0.0", `[{version: 3.0.0, regions: [{name: a, id: a3.0.0}, {name: b, id: b3.0}]}]`)

	g.Images[0] = inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": "4.0 5.0"})
	g.sync().expectVersions("2.0.0:deprecated@2030-01-31 3.0.0:supported 4.0.0:supported 5.0.0:supported")
}

func TestShrunkenSourceIsHeld(t *testing.T) {
	const four = "1.0.0 2.0.0 3.0.0 4.0.0"
	confirm := func(g *garden, value string) *garden {
		g.Profile.Annotations = map[string]string{v1alpha1.AcceptShrinkAnnotation: value}
		return g
	}
	t.Run("half is believed", func(t *testing.T) {
		withRegistry(t, "").offer(four).sync().offer("3.0.0 4.0.0").sync().expectVersions("3.0.0 4.0.0").expectProblem("", "")
	})
	t.Run("less is held until it is confirmed, each time", func(t *testing.T) {
		g := withRegistry(t, "").offer(four).sync()
		g.offer("5.0.0").sync().expectVersions(oneToFive).expectProblem(render.ReasonSourceShrank,
			v1alpha1.AcceptShrinkAnnotation)
		confirm(g, "once").sync().expectVersions("5.0.0").expectProblem("", "")
		g.offer("").sync().expectVersions("5.0.0").expectProblem(render.ReasonSourceShrank,
			"offers 0 versions where it had 1")
		confirm(g, "twice").sync().expectVersions("").expectProblem(render.ReasonSourceEmpty, "no version")
	})
	t.Run("recovery ends the hold", func(t *testing.T) {
		withRegistry(t, "").offer(four).sync().offer("").sync().offer(four).sync().expectVersions(four).expectProblem("", "")
	})
	t.Run("without a status the published versions count", func(t *testing.T) {
		g := withRegistry(t, "").offer(four).sync()
		g.Profile.Status = v1alpha1.ManagedCloudProfileStatus{}
		g.offer("4.0.0").sync().expectVersions(four).expectProblem(render.ReasonSourceShrank, "where it had 4")
	})
	t.Run("a narrower filter is meant, unless nothing is left", func(t *testing.T) {
		g := withRegistry(t, "").offer(four).sync()
		g.update().Source.OCI.IncludeTags = []string{"^4"}
		g.offer("4.0.0").sync().expectVersions("4.0.0")
		g.update().Source.OCI.IncludeTags = []string{"typo"}
		g.offer("").sync().expectVersions("4.0.0").expectProblem(render.ReasonSourceShrank, "0 versions")
	})
	t.Run("an emptied region is named", func(t *testing.T) {
		g := withGlance(t, "").offer("1.0").sync()
		g.Images[0].Regions["b"] = nil
		g.sync().expectProblem(render.ReasonSourceShrank, "region b")
		g.expectEntries("1.0.0", `[{version: 1.0.0, regions: [{name: a, id: a1.0}, {name: b, id: b1.0}]}]`)
	})
}

func TestPause(t *testing.T) {
	for name, pause := range map[string]func(*garden, bool){
		"paused":              func(g *garden, on bool) { g.update().Paused = on },
		"machineImagesPaused": func(g *garden, on bool) { g.Profile.Spec.MachineImagesPaused = on },
	} {
		t.Run(name+" keeps what is live", func(t *testing.T) {
			g := withGlance(t, "keepLatest: 2").baseEntries(`{version: 2.0.0, regions: [{name: a, id: mine}]}`).offer("1.0 2.0").
				sync()
			want := toYAML(t, []any{g.image(), g.entries(), g.out.Expirations})
			pause(g, true)
			g.base(`{version: 2.0.0, classification: preview}`).baseEntries(`{version: 2.0.0, regions: [{name: a, id: other}]}`)
			g.edit(`cloudProfile: {caBundle: edited, providerConfig: {keystoneURL: edited}}`).offer("2.0 3.0").sync()
			g.expect("image", toYAML(t, []any{g.image(), g.entries(), g.out.Expirations}), want).
				expect("paused", fmt.Sprint(g.out.Paused), "[os]")
			config := decode(t, string(g.out.Spec.ProviderConfig.Raw), &map[string]any{})
			g.expect("other fields", fmt.Sprint(*g.out.Spec.CABundle, " ", (*config)["keystoneURL"]), "edited edited")

			pause(g, false)
			g.sync().expectVersions("2.0.0:preview 3.0.0:supported").expect("paused", fmt.Sprint(g.out.Paused), "[]")
		})
		t.Run(name+" before the first sync uses the base", func(t *testing.T) {
			g := withRegistry(t, "").base("{version: 0.1.0}").baseEntries("{version: 0.1.0, image: mine}").offer("1.0.0")
			pause(g, true)
			g.sync().expectVersions("0.1.0").expectEntries("0.1.0", `[{version: 0.1.0, image: mine}]`).expectProblem("", "")
		})
	}
	t.Run("one update leaves other images free", func(t *testing.T) {
		g := withRegistry(t, "").offer("1.0.0").sync()
		g.update().Paused = true
		g.edit(`cloudProfile: {machineImages: [{name: other, versions: [{version: 1.0.0}]}]}`).sync()
		g.expect("changes", fmt.Sprint(g.out.Changes), "[add other 1.0.0: it is in the base]")
	})
}

func TestChangesSayWhy(t *testing.T) {
	g := withGlance(t, "keepLatest: 4").offer("1.0 2.0 3.0 4.0").sync().use("2.0.0")
	g.Live.MachineImages[0].Versions = append(g.Live.MachineImages[0].Versions, gardenv1beta1.MachineImageVersion{
		ExpirableVersion: gardenv1beta1.ExpirableVersion{Version: "9.0.0"},
	})
	g.update().Source.Glance.KeepLatest = 3
	g.edit(`cloudProfile: {kubernetes: {versions: [{version: 1.31.0}]}}`).offer("1.0 2.0 3.0 4.0 4.0.1").sync()
	var changes []string
	for _, c := range g.out.Changes {
		changes = append(changes, c.String())
	}
	g.expectYAML("changes", changes, `[
		"deprecate os 2.0.0, expiring 2030-01-31T00:00:00Z: it stays only because it is in use",
		"deprecate os 3.0.0, expiring 2030-01-31T00:00:00Z: it is the oldest in the window",
		"deprecate os 4.0.0: 4.0.1 is the supported version of that minor",
		"add os 4.0.1 as supported: its source offers it",
		"add Kubernetes 1.31.0: it is in the base",
		"remove os 1.0.0: keepLatest is 3",
		"remove os 9.0.0: no source offers it",
		"remove Kubernetes 1.30.0: it is no longer offered"]`)
}

func TestAVersionThatAShootRunsIsListedAgain(t *testing.T) {
	g := withRegistry(t, "keepLatest: 1").offer("1.0.0 2.0.0 3.0.0").run("a", "1.0.0", "2.0.0", "9.0.0")
	g.Usage.Custom = map[v1alpha1.VersionReference]bool{{ImageName: "os", Version: "2.0.0"}: true} // a child's own
	g.sync().expectVersions("1.0.0:deprecated 3.0.0").
		expectEntries("1.0.0", `[{version: 1.0.0, image: "mirror/os:1.0.0", architecture: amd64}]`)
}

func TestAFlavorStaysWhileItsVersionIsInUse(t *testing.T) {
	plain, sci := tag("1.0.0-plain", "amd64", "1.0.0", "base"), tag("1.0.0-sci", "amd64", "1.0.0", "sci")
	g := withRegistry(t, "").declare("{name: feature, values: [base, sci]}").tags(plain, sci).sync()
	flavors := func() string { return fmt.Sprint(g.image().Versions[len(g.image().Versions)-1].CapabilityFlavors) }
	both := flavors()
	g.tags(plain).run("a", "1.0.0").sync().expect("flavors", flavors(), both)
	g.use().sync().expect("flavors", flavors(), "[{map[architecture:[amd64] feature:[base]]}]")
}

func TestAGracePeriodRemovesNothingAndDeprecatesOnlyWhatIsInUse(t *testing.T) {
	g := withGlance(t, "keepLatest: 3").offer("1.0.0 2.0.0 3.0.0").sync()
	g.GraceEnd = g.Now.Add(day)
	g.update().Source.Glance.KeepLatest = 1
	g.Images[0] = inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": "1.0.0 2.0.0 3.0.0", "b": "1.0.0 2.0.0"})
	g.sync().expectVersions("1.0.0:deprecated@2030-01-31 2.0.0:supported 3.0.0:supported").expectProblem("", "").
		expectEntries("3.0.0", `[{version: 3.0.0, regions: [{name: a, id: a3.0.0}, {name: b, id: b3.0.0}]}]`).
		expect("next", g.out.Next.String(), g.GraceEnd.String())
	g.run("a", "2.0.0").sync().expectVersions("1.0.0:deprecated@2030-01-31 2.0.0:deprecated@2030-01-31 3.0.0:supported")
	g.Now = g.GraceEnd
	g.sync().expectVersions("2.0.0:deprecated@2030-01-31 3.0.0:supported").
		expectEntries("3.0.0", `[{version: 3.0.0, regions: [{name: a, id: a3.0.0}]}]`)
}

func TestAUsedVersionWithNowhereToGoGetsNoDate(t *testing.T) {
	g := withGlance(t, "keepLatest: 1").offer("1.0.0 2.0.0").sync().run("a", "2.0.0")
	g.update().Source.Glance.VersionOffset = 1
	g.sync().expectVersions("1.0.0:supported 2.0.0:deprecated")
}

func TestWhatNeedsASecondLook(t *testing.T) {
	g := withGlance(t, "keepLatest: -1").offer("1.0.0 2.0.0").sync()
	g.offer("1.0.0 2.0.0 3.0.0").sync().expect("an addition withdraws", fmt.Sprint(g.out.Withdraws), "false")
	g.Images[0] = inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": "1.0.0 2.0.0 3.0.0", "b": "1.0.0 3.0.0"})
	g.sync().expect("the loss of an ID withdraws", fmt.Sprint(g.out.Withdraws), "true")
}

func TestALifecycleThatHasLeftTheBaseYieldsToItsSuccessor(t *testing.T) {
	g := withRegistry(t, "").offer("2.0.0").base(`{version: 1.0.0, lifecycle: [{classification: supported},
		{classification: expired, startTime: "2031-01-01T00:00:00Z"}]}`).sync()
	g.use("1.0.0").base(`{version: 1.0.1, classification: supported}`).sync().
		expectCore("1.0.0",
			`{version: 1.0.0, classification: deprecated, expirationDate: "2031-01-01T00:00:00Z", architectures: [amd64]}`)
}

func TestAGracePeriodKeepsNothingThatTheBaseForbids(t *testing.T) {
	g := withRegistry(t, "").declare("").tags(tag("1.0.0", "arm64", "", ""), tag("2.0.0", "amd64", "", "")).
		edit(`cloudProfile: {machineImages: [{name: static, versions: [{version: 1.0.0, architectures: [amd64, arm64]}]}]}`).
		sync()
	g.GraceEnd = g.Now.Add(day)
	g.Profile.Spec.CloudProfile.MachineCapabilities[0].Values = []string{"amd64"}
	g.edit(`cloudProfile: {machineImages: [{name: static, versions: [{version: 2.0.0}]}]}`).sync().expectVersions("2.0.0")
	g.expect("the static version's flavors", fmt.Sprint(g.out.Spec.MachineImages[0].Versions[1].CapabilityFlavors),
		"[{map[architecture:[amd64]]}]")
}

func TestTagsThatBecomeUnreadableAreAShrinkWhateverTheWindow(t *testing.T) {
	all := numbered(20, "%d.0.0")
	blocked := slices.Clone(all)
	for i := 2; i < len(blocked); i++ {
		blocked[i] = oci.Tag{Name: all[i].Name, Unreadable: oci.UnreadableBlocked}
	}
	withRegistry(t, "keepLatest: 2").scanned(all).scanned(blocked).
		expectVersions("19.0.0 20.0.0").expectProblem(render.ReasonSourceShrank, "")
}

func TestAFloatingTagBringsNoExcludedImageBack(t *testing.T) {
	tags := numbered(2, "3.6.%d")
	floating := tags[1]
	floating.Name, tags[1] = "3.6", oci.Tag{Name: "3.6.2", Excluded: true}
	withRegistry(t, "looseVersions: true").scanned(append(tags, floating)).expectVersions("3.6.1")
}
