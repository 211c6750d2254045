package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

const oneToFive = "1.0.0 2.0.0 3.0.0 4.0.0 5.0.0"

func TestWindow(t *testing.T) {
	for _, c := range []struct{ fields, glance, oci string }{
		{"", "345", "12345"},
		{"keepLatest: 0", "345", "12345"},
		{"keepLatest: -1", "12345", "12345"},
		{"keepLatest: 1", "5", "5"},
		{"keepLatest: 2, versionOffset: 2", "23", "23"},
		{"keepLatest: 5, versionOffset: 2", "123", "123"},
		{"versionOffset: 1", "234", "1234"},
		{"keepLatest: -1, versionOffset: 4", "1", "1"},
	} {
		t.Run(c.fields, func(t *testing.T) {
			for g, want := range map[*garden]string{withGlance(t, c.fields): c.glance, withRegistry(t, c.fields): c.oci} {
				var listed, mapped string
				for _, v := range g.offer(oneToFive).sync().image().Versions {
					listed += v.Version[:1]
				}
				for _, e := range g.entries() {
					mapped += e.Version[:1]
				}
				g.expect("listed", listed, want).expect("mapped", mapped, want).expectProblem("", "")
			}
		})
	}
}

func TestWindowCountsReleases(t *testing.T) {
	const threeByThree = "1.0.0-a 1.0.0-b 1.0.0-c_prod 2.0.0-a 2.0.0-b 2.0.0-c_prod 3.0.0-a 3.0.0-b 3.0.0-c_prod"
	for _, c := range []struct{ rule, fields, offer, want string }{
		{"numbers are numbers", "keepLatest: 2", "9.0.0 10.0.0 2.0.0", "9.0.0 10.0.0"},
		{"and so are builds", "keepLatest: 1", "4.2.0 4.2.0_9 4.2.0_10", "4.2.0+10"},
		{"in any spelling", "keepLatest: 2", "4.2.0_build.9 4.2.0_build.10 4.2.0_build.8", "4.2.0+build.9 4.2.0+build.10"},
		{"a build has variants", "keepLatest: 1", "4.2.0-a_9 4.2.0-a_10 4.2.0-b_10", "4.2.0-a+10 4.2.0-b+10"},
		{"a word is no build", "keepLatest: 1", "4.1.0 4.2.0_amd64 4.2.0_arm64", "4.2.0+amd64 4.2.0+arm64"},
		{"variants count as one", "keepLatest: 2", threeByThree, "2.0.0-a 2.0.0-b 2.0.0-c+prod 3.0.0-a 3.0.0-b 3.0.0-c+prod"},
		{"for the offset too", "versionOffset: 2", threeByThree, "1.0.0-a 1.0.0-b 1.0.0-c+prod"},
		{"a preview pushes out no stable release", "keepLatest: 1", "3.0.0 4.0.0 5.0.0-rc.1", "4.0.0 5.0.0-rc.1:preview"},
		{"but older previews", "keepLatest: 1", "4.0.0 5.0.0-rc9 5.0.0-rc10-a 5.0.0-rc10-b",
			"4.0.0 5.0.0-rc10-a:preview 5.0.0-rc10-b:preview"},
		{"and it leaves the window", "keepLatest: 1", "4.0.0 5.0.0-rc.1 5.0.0", "5.0.0"},
		{"an offset skips previews besides", "versionOffset: 1", "4.0.0 5.0.0-rc.1 5.0.0 6.0.0-rc.1", "4.0.0"},
		{"previews count among themselves", "keepLatest: 1, versionOffset: 1", "1.0.0-rc.1 1.0.0-rc.2 1.0.0-rc.3",
			"1.0.0-rc.2:preview"},
	} {
		t.Run(c.rule, func(t *testing.T) { withRegistry(t, c.fields).offer(c.offer).sync().expectVersions(c.want) })
	}
}

func TestWindowCountsFlavorsWithTheirVersion(t *testing.T) {
	g := withRegistry(t, "keepLatest: 1").declare("").tags(variants[0], variants[1], tag("1.1.0-sci", "amd64", "1.1", ""))
	g.sync().expectVersions("1.2.0-sci 1.2.0-usi 1.2.0")

	g = withRegistry(t, "keepLatest: 1").declare("") // names that say nothing of the release
	g.tags(tag("0.0.0-a", "amd64", "2.0", ""), tag("0.0.0-b", "amd64", "1.0", ""), tag("commit", "arm64", "2.0", ""))
	g.sync().expectVersions("0.0.0-a 2.0.0").expectCore("2.0.0", `{version: 2.0.0, architectures: [amd64, arm64],
		capabilityFlavors: [{architecture: [amd64]}, {architecture: [arm64]}]}`)

	g = withRegistry(t, "keepLatest: 1").declare("")
	g.tags(tag("4.2.0_9", "amd64", "4.2.0", ""), tag("4.2.0_10", "amd64", "4.2.0", ""))
	g.sync().expectVersions("4.2.0 4.2.0+10")
}

func TestOffsetPastTheEndKeepsWhatIsPublished(t *testing.T) {
	g := withGlance(t, "").offer("1.0.0 2.0.0").sync()
	g.update().Source.Glance.VersionOffset = 2
	g.sync().expectVersions("1.0.0:deprecated@2030-01-31 2.0.0:supported").expectProblem(render.ReasonOffsetPastEnd,
		"versionOffset 2 skips all 2 versions")
}

func TestClassification(t *testing.T) {
	for _, c := range []struct{ rule, fields, base, offer, want string }{
		{rule: "the oldest is deprecated for 30 days", offer: "1.0 2.0 3.0",
			want: "1.0.0:deprecated@2030-01-31 2.0.0:supported 3.0.0:supported"},
		{rule: "expireAfter sets the notice", fields: "expireAfter: 48h", offer: "1.0 2.0",
			want: "1.0.0:deprecated@2030-01-03 2.0.0:supported"},
		{rule: "the newest is never deprecated", offer: "1.0", want: "1.0.0:supported"},
		{rule: "a preview is neither", offer: "1.0 2.0-rc1", want: "1.0.0:supported 2.0.0-rc1:preview"},
		{rule: "the older of a minor has no date", offer: "1.0.0 2.0.0 2.0.1",
			want: "1.0.0:deprecated@2030-01-31 2.0.0:deprecated 2.0.1:supported"},
		{rule: "unless it is the oldest", offer: "2.0.0 2.0.1", want: "2.0.0:deprecated@2030-01-31 2.0.1:supported"},
		{rule: "a date in the base wins", base: `{version: 1.0.0, expirationDate: "2031-01-01T00:00:00Z"}`, offer: "1.0 2.0",
			want: "1.0.0:deprecated@2031-01-01 2.0.0:supported"},
		{rule: "a classification in the base wins", base: `{version: 1.0.0, classification: supported}`, offer: "1.0 2.0",
			want: "1.0.0:supported 2.0.0:supported"},
		{rule: "the base's supported version takes its minor", base: `{version: 2.0.1, classification: supported}`,
			offer: "1.0.0 2.0.0 2.0.2", want: "1.0.0:deprecated@2030-01-31 2.0.0:deprecated 2.0.1:supported 2.0.2"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			withGlance(t, c.fields).base(c.base).offer(c.offer).sync().expectVersions(c.want)
		})
	}
}

func TestDateNeverMoves(t *testing.T) {
	for name, disturb := range map[string]func(*garden){
		"time passes":               func(*garden) {},
		"expireAfter changes":       func(g *garden) { g.update().Source.Glance.ExpireAfter = "1h" },
		"the status is lost":        func(g *garden) { g.Profile.Status.Expirations = nil },
		"the CloudProfile is lost":  func(g *garden) { g.Live = nil },
		"someone removes the date":  func(g *garden) { g.Live.MachineImages[0].Versions[0].ExpirationDate = nil },
		"it is lost during a fault": func(g *garden) { g.Live, g.Images[0] = nil, render.ImageAnswer{}; g.sync() },
		"it is lost during a pause": func(g *garden) {
			g.Live, g.update().Paused = nil, true
			g.sync().update().Paused = false
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := withGlance(t, "").offer("1.0 2.0").sync()
			g.Now = g.Now.Add(100 * day)
			disturb(g)
			g.offer("1.0 2.0").sync().expectVersions("1.0.0:deprecated@2030-01-31 2.0.0:supported")
		})
	}
}

func TestDateIsClearedWhenSupportedAgain(t *testing.T) {
	g := withGlance(t, "keepLatest: 2").offer("1.0 2.0 3.0").sync()
	g.Now, g.update().Source.Glance.KeepLatest = g.Now.Add(day), 3
	g.sync().expectVersions("1.0.0:deprecated@2030-02-01 2.0.0:supported 3.0.0:supported")
	g.Now, g.update().Source.Glance.KeepLatest = g.Now.Add(day), 2
	g.sync().expectVersions("2.0.0:deprecated@2030-02-02 3.0.0:supported")
}

func TestDeprecatedVersionOfARegistryKeepsItsLiveDate(t *testing.T) {
	g := withRegistry(t, "").offer("1.0.0").
		base(`{version: 1.0.0, classification: deprecated, expirationDate: "2031-01-01T00:00:00Z"}`).sync()
	g.base(`{version: 1.0.0, classification: deprecated}`).sync().expectVersions("1.0.0:deprecated@2031-01-01")
	g.base("").sync().expectVersions("1.0.0")
}

func TestDatesOfImagesDoNotCollide(t *testing.T) {
	g := withGlance(t, "").offer("1.0 2.0").sync()
	g.edit(`machineImageUpdates: [` + glanceUpdate("") + "," + strings.Replace(glanceUpdate(""), "imageName: os",
		"imageName: os/1.0.0", 1) + `]`)
	g.Images = append(g.Images, inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": "1.0 2.0", "b": ""}))
	g.Now, g.Live = g.Now.Add(day), nil
	g.sync().expectYAML("dates", g.out.Expirations, `[
		{imageName: os, version: 1.0.0, date: "2030-01-31T00:00:00Z"},
		{imageName: os/1.0.0, version: 1.0.0, date: "2030-02-01T00:00:00Z"}]`)
}

// aged offers versions 1 to 5, with these ages in days according to Keppel and to the annotation.
func (g *garden) aged(days ...int) *garden {
	listing := g.offer(oneToFive).Images[0].Listing
	listing.Pushed = map[string]time.Time{}
	for i, n := range days {
		t := &listing.Tags[i]
		t.Created = g.Now.Add(-time.Duration(n) * day)
		listing.Pushed[t.Name] = t.Created
	}
	return g
}

func withKeppel(t *testing.T, gc string) *garden {
	g := withRegistry(t, "").edit("garbageCollection: {" + gc + "}")
	g.update().Source.OCI.Registry = "Keppel.example"
	return g
}

func TestGarbageCollection(t *testing.T) {
	const on, sinceEpoch = "enabled: true, maxAge: 240h", 21915
	for _, c := range []struct {
		rule, gc string
		days     []int
		want     string
	}{
		{"it is off by default", "maxAge: 1h", []int{9, 9, 9, 9, 9}, oneToFive},
		{"what is strictly too old goes", on, []int{11, 10, 99, 1, 0}, "2.0.0 4.0.0 5.0.0"},
		{"the newest stays", on, []int{99, 99, 99, 99, 99}, "5.0.0"},
		{"without maxAge all is too old", "enabled: true", []int{1, 1, 1, 1, 1}, "5.0.0"},
		{"an unknown age keeps a version", on, []int{99, 99}, "3.0.0 4.0.0 5.0.0"},
		{"the epoch is an unknown age", on, []int{sinceEpoch, 99, 99, 99}, "1.0.0 5.0.0"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			withKeppel(t, c.gc).aged(c.days...).sync().expectVersions(c.want).expectProblem("", "")
			withRegistry(t, "").edit("garbageCollection: {ageFrom: Annotation, " + c.gc + "}").aged(c.days...).sync().
				expectVersions(c.want)
		})
	}
	t.Run("another registry needs ageFrom", func(t *testing.T) {
		g := withRegistry(t, "").edit("garbageCollection: {"+on+"}").aged(99, 99).sync().expectVersions(oneToFive).
			expectProblem("", "")
		if note := g.out.Sources[0].Note; !strings.Contains(note, "ageFrom") {
			t.Errorf("the note is %q", note)
		}
	})
	t.Run("ageFrom wins over the registry's name", func(t *testing.T) {
		g := withKeppel(t, "ageFrom: Annotation, "+on).aged(99, 99)
		g.Images[0].Listing.Pushed = map[string]time.Time{"3.0.0": g.Now.Add(-99 * day)}
		g.sync().expectVersions("3.0.0 4.0.0 5.0.0")
	})
	t.Run("a preview does not stand in for the newest release", func(t *testing.T) {
		g := withKeppel(t, on).offer("1.0.0 2.0.0-a 2.0.0-b 3.0.0-rc.1 3.0.0-rc.2")
		listing := g.Images[0].Listing
		listing.Pushed = map[string]time.Time{}
		for _, tag := range listing.Tags {
			listing.Pushed[tag.Name] = g.Now.Add(-99 * day)
		}
		g.sync().expectVersions("2.0.0-a 2.0.0-b 3.0.0-rc.2:preview")
	})
	t.Run("the next collection is announced", func(t *testing.T) {
		g := withKeppel(t, on).aged(9, 8).sync()
		g.Now = g.out.Next
		g.expect("next", g.Now.String(), newYear.Add(day+time.Second).String()).sync().
			expectVersions("2.0.0 3.0.0 4.0.0 5.0.0")
	})
	t.Run("without ages nothing goes, and nothing comes back", func(t *testing.T) {
		g := withKeppel(t, on).aged(99, 99, 9).sync()
		g.Now = g.Now.Add(99 * day)
		g.offer(oneToFive + " 6.0.0").Images[0].Listing.PushedError = "status 500"
		g.sync().expectVersions("3.0.0 4.0.0 5.0.0 6.0.0").expectProblem(render.ReasonAgesUnknown, "status 500")
	})
}
