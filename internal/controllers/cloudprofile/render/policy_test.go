package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func TestAReleaseGoesFromPreviewToRemoval(t *testing.T) {
	g := withPolicy(t, "").offer("1.0.0 1.1.0 2.0.0").sync().expectVersions("1.1.0:supported 2.0.0:supported")
	g.offer("1.0.0 1.1.0 1.2.0 2.0.0").on("01-02").expectVersions("1.1.0:supported 1.2.0:preview 2.0.0:supported").
		expectNext("01-09")
	g.expect("clocks", g.out.Clocks.String(), `{"version":1,"images":{"os":{"1.2.0":"2030-01-02T00:00:00Z"}}}`)
	g.expectYAML("lines", g.out.Lines,
		`[{imageName: os, line: "2", current: 2.0.0}, {imageName: os, line: "1", current: 1.1.0,
		previews: [{version: 1.2.0, reason: PromoteAfter, message: "its time as a preview ends at 2030-01-09T00:00:00Z"}],
		next: {type: Promotion, version: 1.2.0, time: "2030-01-09T00:00:00Z"}}]`)

	g.on("01-09").expectVersions("1.1.0:deprecated@2030-02-08 1.2.0:supported 2.0.0:supported").expectNext("02-08").
		expectWithdraws(false)
	g.expect("changes", fmt.Sprint(g.out.Changes),
		"[deprecate os 1.1.0, expiring 2030-02-08T00:00:00Z: 1.2.0 is the current "+
			"version of its line reclassify os 1.2.0 as supported: its time as a preview is over]")
	g.expect("clocks", g.out.Clocks.String(), `{"version":1}`)

	g.policy("expireAfter: 1h").on("01-10").expectVersions("1.1.0:deprecated@2030-02-08 1.2.0:supported 2.0.0:supported")
	g.shoot("a", "1.1.0", render.Pool{}).on("02-08").expectRetained("[{os 1.1.0}]")
	g.use().sync().expectVersions("1.2.0:supported 2.0.0:supported").expectEntries("1.1.0", "null").expectWithdraws(false)
}

func TestEachPreviewHasAClockOfItsOwn(t *testing.T) {
	g := withPolicy(t, "hold: ['1.3']").offer("1.0.0").sync().offer("1.0.0 1.1.0 1.2.0 1.3.0").sync()
	g.offer("1.0.0 1.1.0 1.2.0 1.3.0 1.4.0").on("01-05").on("01-08").
		expectVersions("1.0.0:deprecated@2030-02-07 1.1.0:preview@2030-02-07 1.2.0:supported 1.3.0:preview 1.4.0:preview")
	// The clock of a held version has been running.
	g.policy("").on("01-09").expectVersions(
		"1.0.0:deprecated@2030-02-07 1.1.0:preview@2030-02-07 1.2.0:deprecated@2030-02-08 1.3.0:supported 1.4.0:preview")
}

func TestPromotionWithoutWaiting(t *testing.T) {
	for fields, want := range map[string]string{
		"promoteAfter: 0s":                   "1.0.0:deprecated@2030-01-31 1.1.0:supported",
		"promoteAfter: 0s, expireAfter: 0s":  "1.1.0:supported",
		"promote: [v1.1.0]":                  "1.0.0:deprecated@2030-01-31 1.1.0:supported",
		"promote: [1.1.0], hold: [1.1.0]":    "1.0.0:supported 1.1.0:preview",
		`versions: "<1.1", promote: [1.1.0]`: "1.0.0:supported",
	} {
		withPolicy(t, fields).offer("1.0.0").sync().offer("1.0.0 1.1.0").sync().expectVersions(want)
	}
}

func TestAClockThatCannotBeReadStartsAgain(t *testing.T) {
	for _, annotation := range []string{"", "{", `{"version":2,"images":{"os":{"1.1.0":"2030-01-01T00:00:00Z"}}}`,
		`{"version":1,"images":{"os":{"1.1.0":"soon"}}}`, `{"version":1,"images":{"os":{"1.1.0":7}}}`} {
		g := withPolicy(t, "").offer("1.0.0").sync().offer("1.0.0 1.1.0").sync()
		g.Clocks = render.ParseClocks(annotation)
		g.on("01-20").expectVersions("1.0.0:supported 1.1.0:preview").expectNext("01-27")
	}
}

func TestAPreviewWaitsForRegionsAndArchitectures(t *testing.T) {
	g := withGlance(t, "").strategy("minor").policy("").offer("1.0.0 1.1.0 1.2.0 1.3.0 2.0.0 3.0.0 4.0.0").sync().
		expectVersions("1.3.0:supported 2.0.0:supported 3.0.0:supported 4.0.0:supported") // no window of three
	g.Images[0] = inRegions(glance.DefaultPrefixAMD64, map[string]string{
		"a": "1.3.0 2.0.0 3.0.0 4.0.0 4.1.0", "b": "1.3.0 2.0.0 3.0.0 4.0.0",
	})
	g.sync().on("02-01").expectYAML("previews", g.out.Lines[0].Previews,
		`[{version: 4.1.0, reason: MissingRegion, message: it is missing in region b}]`)
	g.offer("1.3.0 2.0.0 3.0.0 4.0.0 4.1.0").sync().expectNext("02-08")

	amd, arm := tag("1.0.0-amd64", "amd64", "1.0.0", ""), tag("1.0.0-arm64", "arm64", "1.0.0", "")
	next := tag("1.1.0-amd64", "amd64", "1.1", "")
	g = withPolicy(t, "promoteAfter: 0s").tags(amd, arm).sync().tags(amd, arm, next).sync().
		expectVersions("1.0.0-amd64 1.0.0-arm64:supported 1.1.0-amd64:preview")
	g.expect("why", g.out.Lines[0].Previews[0].Message, "it lacks arm64, which 1.0.0 has")
}

func TestVariantsFollowTheirRelease(t *testing.T) {
	kvm, rc := tag("1.0.0-kvm", "amd64", "1.0.0", ""), tag("1.2.0-rc.1", "amd64", "1.2.0", "")
	nightly, next := tag("1.3.0-nightly", "amd64", "", ""), tag("0.0.0-c0ffee", "amd64", "1.1.0", "")
	g := withPolicy(t, "").declare("").tags(kvm, rc, nightly).sync().expectVersions("1.0.0-kvm 1.0.0:supported")
	g.tags(kvm, rc, nightly, next).sync().expectVersions("0.0.0-c0ffee:preview 1.0.0-kvm 1.0.0:supported 1.1.0:preview")
	g.on("01-08").
		expectVersions("0.0.0-c0ffee:supported 1.0.0-kvm:deprecated@2030-02-07 1.0.0:deprecated@2030-02-07 1.1.0:supported")
	g.policy("withdraw: [1.0.0]").sync().expectVersions("0.0.0-c0ffee:supported 1.1.0:supported").
		expectEntries("1.0.0-kvm", "null")

	withPolicy(t, "").tags(rc, nightly).sync().expectVersions("").expectProblem(render.ReasonNoCandidate, "1.3.0-nightly")
}

func TestLinesClose(t *testing.T) {
	g := withPolicy(t, "keepLines: 2").offer("1.0.0 2.0.0 3.0.0").sync().expectVersions("2.0.0:supported 3.0.0:supported")
	g.offer("1.0.0 2.0.0 3.0.0 4.0.0 4.1.0").sync().expectVersions("2.0.0:supported 3.0.0:supported 4.1.0:preview")
	g.offer("1.0.0 2.0.0 2.1.0 3.0.0 4.0.0 4.1.0").on("01-08").
		expectVersions("2.0.0:deprecated@2030-02-07 3.0.0:supported 4.1.0:supported")
	// A line that has ended still counts, or an older one would open again.
	g.policy(`keepLines: 2, endOfLife: {"3": "2030-01-01T00:00:00Z"}`).on("01-09").on("03-01").on("03-02").
		expectVersions("4.1.0:supported")

	withPolicy(t, "").strategy("patch").offer("1.0.0 1.0.1 1.1.0").sync().expectVersions("1.0.1:supported 1.1.0:supported")
	withPolicy(t, "line: Major").strategy("patch").offer("1.0.0 1.0.1 1.1.0").sync().expectVersions("1.1.0:supported")
}

func TestEndOfLife(t *testing.T) {
	ending := func(date string) string { return `promoteAfter: 0s, endOfLife: {"1": "2030-` + date + `T00:00:00Z"}` }
	g := withPolicy(t, ending("06-01")).offer("1.0.0 2.0.0").sync().
		expectVersions("1.0.0:supported@2030-06-01 2.0.0:supported")
	g.offer("1.0.0 1.1.0 2.0.0").sync().
		expectVersions("1.0.0:deprecated@2030-01-31 1.1.0:supported@2030-06-01 2.0.0:supported")
	g.policy(ending("01-15")).sync().
		expectVersions("1.0.0:deprecated@2030-01-15 1.1.0:supported@2030-01-15 2.0.0:supported")
	g.policy(ending("03-01")).sync().
		expectVersions("1.0.0:deprecated@2030-01-15 1.1.0:supported@2030-03-01 2.0.0:supported")
	g.shoot("a", "1.1.0", render.Pool{}).on("03-01").expectVersions("1.1.0:deprecated@2030-03-01 2.0.0:supported")
}

func TestTurningAPolicyOnGivesFullNotice(t *testing.T) {
	g := withPolicy(t, `endOfLife: {"1": "2020-01-01T00:00:00Z"}`).offer("1.0.0 2.0.0 2.1.0 2.2.0 2.3.0 2.4.0").published(`
		{version: 1.0.0}, {version: 2.0.0, classification: deprecated, expirationDate: "2030-09-01T00:00:00Z"},
		{version: 2.1.0, lifecycle: [{classification: supported},
		{classification: expired, startTime: "2030-01-10T00:00:00Z"}]},
		{version: 2.2.0}, {version: 2.3.0}`)
	g.sync().expectVersions("1.0.0:deprecated@2030-01-31 2.0.0:deprecated@2030-09-01 2.1.0:deprecated@2030-01-10 " +
		"2.2.0:deprecated@2030-01-31 2.3.0:supported 2.4.0:preview")
}

func TestAVersionThatLeavesItsSource(t *testing.T) {
	g := withPolicy(t, "").offer("1.0.0 1.1.0 1.2.0").sync().shoot("a", "1.2.0", render.Pool{})
	g.offer("1.0.0 1.1.0").sync().expectVersions("1.1.0:supported 1.2.0:deprecated").expectStranded("a").
		expectWithdraws(true)
	g.use().shoot("a", "1.0.0", render.Pool{}).sync().expectVersions("1.0.0:deprecated@2030-01-31 1.1.0:supported").
		expectWithdraws(true)
}

func TestOnlyWithdrawalsApplyInAPauseOrAnOutage(t *testing.T) {
	for reason, suspend := range map[string]func(*garden, bool){
		"Paused":            func(g *garden, on bool) { g.update().Paused = on },
		"Paused ":           func(g *garden, on bool) { g.Profile.Spec.MachineImagesPaused = on },
		"SourceUnavailable": func(g *garden, on bool) { g.Images[0].Current = !on },
	} {
		g := withPolicy(t, "").offer("1.0.0 2.0.0").sync().offer("1.0.0 1.1.0 2.0.0").sync().offer("1.0.0 1.1.0 1.2.0 2.0.0")
		suspend(g, true)
		g.on("02-01").expectVersions("1.0.0:supported 1.1.0:preview 2.0.0:supported")
		g.expect("why", g.out.Lines[1].Previews[0].Reason, strings.TrimSpace(reason))
		g.policy("withdraw: [2.0.0]").sync().expectVersions("1.0.0:supported 1.1.0:preview").expectEntries("2.0.0", "null").
			expectWithdraws(false)
		suspend(g, false)
		g.on("02-02").expectVersions("1.0.0:deprecated@2030-03-04 1.1.0:supported 1.2.0:preview")
	}
}

func TestUnknownUsersAndTheGracePeriod(t *testing.T) {
	g := withPolicy(t, "promoteAfter: 0s").offer("1.0.0").sync().offer("1.0.0 1.1.0")
	g.Usage = nil
	g.sync().expectVersions("1.0.0:deprecated 1.1.0:supported").expectProblem(render.ReasonUsageUnknown, "1 version")

	g.use().GraceEnd = in2030(t, "03-01")
	g.on("01-02").expectVersions("1.0.0:deprecated@2030-02-01 1.1.0:supported").expectProblem("", "")
	g.offer("1.0.0 1.1.0 1.2.0").policy("promoteAfter: 0s, withdraw: [1.1.0]").on("02-02").
		expectVersions("1.0.0:deprecated@2030-02-01 1.1.0:preview 1.2.0:supported").expectNext("03-01")
	g.expect("deferred", fmt.Sprint(g.out.Deferred), "[{os 1.0.0} {os 1.1.0}]")
	g.on("03-01").expectVersions("1.2.0:supported")
}

func TestTheBaseWinsOverAPolicy(t *testing.T) {
	g := withPolicy(t, "promoteAfter: 0s, withdraw: [1.0.1]").
		base(`{version: 0.9.0}, {version: 1.0.1, classification: supported}`).offer("0.9.0 1.0.0 1.0.1 1.0.2")
	g.sync().expectVersions("0.9.0:supported 1.0.1:supported 1.0.2")
	g.expect("warnings", fmt.Sprint(len(g.out.Warnings), strings.Contains(g.out.Warnings[0], "updateStrategy major"),
		strings.Contains(g.out.Warnings[1], "os 1.0.1 is withdrawn")), "2 true true")
	g.policy("keepLines: 1").sync().on("06-01").expectVersions("0.9.0:deprecated@2030-01-31 1.0.1:supported 1.0.2")

	g = withPolicy(t, "promoteAfter: 0s").edit(`cloudProfile: {bastion: {machineImage: {name: os, version: 1.0.0}}}`)
	g.offer("1.0.0").sync().offer("1.0.0 1.1.0").on("06-01").expectVersions("1.0.0:supported 1.1.0:supported")
}

func TestAPolicyLeavesWhatGardenerDemands(t *testing.T) {
	const ended = `endOfLife: {"1": "2030-02-01T00:00:00Z"}`
	withPolicy(t, ended).offer("1.0.0").sync().on("03-01").expectVersions("1.0.0:deprecated@2030-02-01")
	withPolicy(t, ended).edit(`cloudProfile: {machineImages: [{name: other, versions: [{version: 1.0.0}]}]}`).
		offer("1.0.0").sync().on("03-01").expectVersions("")
	withPolicy(t, ended).edit(`cloudProfile: {bastion: {machineImage: {name: os}}}`).
		offer("1.0.0").sync().on("03-01").expectVersions("1.0.0:supported")
}

func TestGoingThroughWhatFallsDue(t *testing.T) {
	start := func() *garden {
		g := withPolicy(t, "").offer("1.0.0").sync().offer("1.0.0 1.1.0").sync().offer("1.0.0 1.1.0 1.2.0")
		g.Since = newYear
		return g
	}
	start().on("01-20").expectVersions("1.0.0:deprecated@2030-02-07 1.1.0:supported 1.2.0:preview").expectNext("01-27")

	g := start()
	g.Since = in2030(t, "01-10") // the promotion is overdue
	g.on("01-20").expectVersions("1.0.0:deprecated@2030-02-09 1.1.0:supported 1.2.0:preview")

	g = start()
	g.Forecast = true
	g.on("03-01").expectVersions("1.1.0:supported 1.2.0:preview")
	var story []string
	for _, tr := range g.out.Transitions {
		state := tr.Version + " goes"
		if tr.After != nil {
			state = brief(*tr.After)
		}
		story = append(story, tr.At.Format("01-02 ")+state)
	}
	g.expect("transitions", strings.Join(story, ", "),
		"01-08 1.0.0:deprecated@2030-02-07, 01-08 1.1.0:supported, 02-07 1.0.0 goes, "+
			"03-01 1.2.0:preview, 03-08 1.1.0:deprecated@2030-04-07, 03-08 1.2.0:supported, 04-07 1.1.0 goes")
}

func TestNoWaitIsCutShortByAPartOfASecond(t *testing.T) {
	g := withPolicy(t, "promoteAfter: 1s, expireAfter: 1s").offer("1.0.0").sync().offer("1.0.0 1.1.0")
	g.Now = newYear.Add(900 * time.Millisecond)
	g.Now = g.sync().out.Next.Add(time.Millisecond)
	g.expect("promotion and expiry", fmt.Sprint(g.out.Next.Sub(newYear), g.sync().out.Next.Sub(newYear)), "2s 4s")
}
