package render_test

import (
	"fmt"
	"testing"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// These cases are reduced from the random histories of test/conformance.

func TestEachStrategyWithoutATargetInAHigherMajor(t *testing.T) {
	for _, strategy := range []string{"patch", "minor", "major"} {
		g := withPolicy(t, "keepLines: 1, promoteAfter: 0s").strategy(strategy).offer("1.0.0").sync()
		g.shoot("a", "1.0.0", render.Pool{Runtimes: "gvisor"}).offer("1.0.0 2.0.0").sync().
			expectVersions("1.0.0:deprecated 2.0.0:supported").expectStranded("a")
	}
}

func TestALineThatOpensAgainIsSettledInOnePass(t *testing.T) {
	withPolicy(t, "promote: [1.0.0]").offer("1.0.0 1.1.0 1.2.0").published(`{version: 1.0.0, classification: preview}`).
		sync().
		expectVersions("1.0.0:supported 1.1.0:preview 1.2.0:preview")
}

func TestAVersionWithoutADateHoldsBackNoOther(t *testing.T) {
	g := withPolicy(t, `endOfLife: {"1": "2030-06-01T00:00:00Z"}`).offer("1.0.0 1.1.0").
		published(`{version: 1.0.0}, {version: 1.1.0}`)
	g.shoot("plain", "1.0.0", render.Pool{}).shoot("gvisor", "1.0.0", render.Pool{Runtimes: "gvisor"})
	for _, date := range []string{"01-01", "05-31"} {
		g.on(date).expectVersions("1.0.0:deprecated 1.1.0:supported@2030-06-01").expectStranded("gvisor")
	}
}

func TestAShootWhoseImageRefusesTheNextMinorStillGetsItsPatches(t *testing.T) {
	g := withKubernetesPolicy(t, "promoteAfter: 0s").base(`{version: 1.0.0, kubeletVersionConstraint: "<1.31"}`)
	g.offerKubernetes("1.30.0").sync().shoot("k8s-a", "1.30.0", render.Pool{
		Image: v1alpha1.VersionReference{ImageName: "os", Version: "1.0.0"},
	})
	g.offerKubernetes("1.30.0 1.30.1 1.31.0").sync().Profile.Spec.KubernetesUpdate.Policy.KeepLines = new(1)
	g.sync().expectListedKubernetes("1.30.0:deprecated@2030-01-31 1.30.1:deprecated 1.31.0:supported")
}

func TestNoKubernetesDateForAnUpdateThatGardenerRefuses(t *testing.T) {
	onOldImage := render.Pool{Image: v1alpha1.VersionReference{ImageName: "os", Version: "0.9.0"}}
	for name, tc := range map[string]struct {
		pool               render.Pool
		kubelets, stranded string
	}{
		"a pool would be four minors behind":         {render.Pool{Kubelet: "1.27.5"}, "*", "k8s-a"},
		"a pool would be three minors behind":        {render.Pool{Kubelet: "1.28.0"}, "*", ""},
		"the next image refuses the next kubelet":    {onOldImage, "<1.31", "k8s-a"},
		"the next image refuses the present one too": {onOldImage, ">=1.32", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := withKubernetesPolicy(t, "keepLines: 1, promoteAfter: 0s").
				base(`{version: 1.0.0, kubeletVersionConstraint: "` + tc.kubelets + `"}`)
			g.offerKubernetes("1.30.0").sync().shoot("k8s-a", "1.30.0", tc.pool)
			g.offerKubernetes("1.30.0 1.31.1").sync().expectStranded(tc.stranded)
		})
	}
}

func TestAnExpiredPreviewOfTheBaseIsNoReasonToFallBack(t *testing.T) {
	withPolicy(t, "").base(`{version: 1.1.0, classification: preview, expirationDate: "2020-01-01T00:00:00Z"}`).
		published(`{version: 2.0.0}`).offer("1.0.0 1.1.0 2.0.0").sync().
		expectVersions("1.0.0:preview 1.1.0:preview@2020-01-01 2.0.0:supported")
}

func TestTheEndOfAGracePeriodFallsDue(t *testing.T) {
	g := withPolicy(t, "withdraw: [1.1.0]").base(`{version: 1.1.0}`).offer("1.0.0 1.1.0")
	g.GraceEnd = in2030(t, "01-02")
	g.sync().Since = newYear
	g.on("02-01").expectVersions("1.0.0:supported 1.1.0:deprecated@2030-01-02")
}

func TestTheLatestKubernetesVersionLosesTheBasesExpiry(t *testing.T) {
	for _, expiry := range []string{
		`classification: supported, expirationDate: "2031-01-01T00:00:00Z"`,
		`lifecycle: [{classification: supported}, {classification: expired, startTime: "2031-01-01T00:00:00Z"}]`,
	} {
		g := withKubernetesPolicy(t, "").
			edit(`cloudProfile: {kubernetes: {versions: [{version: 1.30.0, ` + expiry + `}, {version: 1.31.0}]}}`)
		expires := func() string {
			v := g.out.Spec.Kubernetes.Versions[0]
			return fmt.Sprint(v.ExpirationDate != nil || len(v.Lifecycle) > 1)
		}
		g.offerKubernetes("1.30.0 1.31.0").sync().expect("below another", expires(), "true")
		g.offerKubernetes("1.30.0").sync().expect("as the latest", expires(), "false")
	}
}

func TestKubernetesWithoutACandidateIsSettledInOnePass(t *testing.T) {
	withKubernetesPolicy(t, "").offerKubernetes("1.27.0").sync().expectListedKubernetes("1.30.0:deprecated")
}

func TestAVersionWithALifecycleDoesNotServeTheBastion(t *testing.T) {
	g := withPolicy(t, `endOfLife: {"2": "2030-02-01T00:00:00Z"}`).
		edit(`cloudProfile: {bastion: {machineImage: {name: os}}}`).
		base(`{version: 1.0.0, lifecycle: [{classification: deprecated}]}`).offer("1.0.0 2.0.0").sync().on("03-01")
	g.expect("the newest", brief(g.image().Versions[len(g.image().Versions)-1].ExpirableVersion), "2.0.0:supported")
}

func TestAWithdrawalThatNamesNothingIsReported(t *testing.T) {
	g := withPolicy(t, "withdraw: [1.1.0, 1.9.0]").offer("1.0.0 1.1.0").sync().expectWarnings("no longer needed: 1.9.0")
	g.update().Paused = true
	g.sync().expectWarnings()
}

func TestALabelAfterAVariantsNameMarksAPreRelease(t *testing.T) {
	g := withPolicy(t, "promoteAfter: 0s").offer("1.0.0").sync()
	g.tags(tag("1.0.0", "amd64", "", ""), tag("1.1.0-metal-rc1", "amd64", "1.1.0", ""),
		tag("1.2.0-metal-beta.2", "amd64", "1.2.0", "")).
		sync().expectVersions("1.0.0:supported")
}

func TestAWithdrawalInAPauseFindsAVariantThatIsNamedByANumber(t *testing.T) {
	g := withPolicy(t, "").tags(tag("1.0.0-20300101", "amd64", "1.0.0", ""), tag("2.0.0", "amd64", "", "")).sync().
		expectVersions("1.0.0-20300101:supported 2.0.0:supported")
	g.update().Paused = true
	g.policy("withdraw: [1.0.0]").sync().expectVersions("2.0.0:supported")
}

func TestKubernetesIsHeldForShrinkingWithoutAStatus(t *testing.T) {
	const all = "1.31.0:supported 1.32.0:supported 1.33.0:supported"
	g := withKubernetesPolicy(t, "").offerKubernetes("1.31.0 1.32.0 1.33.0").sync()
	g.Profile.Status.Sources = nil
	g.offerKubernetes("1.30.1").sync().expectListedKubernetes(all).expectProblem(render.ReasonSourceShrank,
		"where it had 3")

	g = withComponent(t).release(all).sync()
	g.Profile.Status.Sources = nil
	g.release("1.30.1").sync().expectKubernetes(all).expectProblem(render.ReasonSourceShrank, "where it had 3")

	g = withComponent(t).release("1.31.0:deprecated 1.32.0:deprecated 1.33.0").sync()
	g.Profile.Status.Sources = nil
	g.shoot("k8s-a", "1.31.0", render.Pool{}).shoot("k8s-b", "1.32.0", render.Pool{}).release("1.33.0").sync().
		expectProblem("", "")
}

func TestAHighestKubernetesVersionThatCannotExpireIsReported(t *testing.T) {
	g := withKubernetesPolicy(t, "").offerKubernetes("1.31.0 1.32.0").sync()
	g.Profile.Spec.KubernetesUpdate.Policy.Versions = "<1.32"
	g.sync().expectListedKubernetes("1.31.0:supported 1.32.0:deprecated").expectWarnings("Kubernetes 1.32.0 is outside")
}

func TestALineMayBeWrittenAsUbuntuDoes(t *testing.T) {
	withPolicy(t, `line: Minor, endOfLife: {"22.04": "2030-06-01T00:00:00Z"}`).offer("22.4.1").sync().
		expectVersions("22.4.1:supported@2030-06-01")
}

func TestAFallBackThatIsOvertakenAtOnceListsNothing(t *testing.T) {
	withPolicy(t, "withdraw: [1.1.0], promote: [1.2.0]").published(`{version: 1.1.0}`).offer("1.0.0 1.1.0 1.2.0 1.3.0").
		sync().
		expectVersions("1.2.0:supported 1.3.0:preview")
}

func TestAnExpiryWithoutNoticeIsSettledInOnePass(t *testing.T) {
	g := withPolicy(t, "keepLines: 1, promoteAfter: 0s, expireAfter: 0s").strategy("major")
	g.published(`{version: 1.0.0, classification: deprecated}, {version: 2.0.0}`).
		tags(tag("1.0.0", "arm64", "", ""), tag("2.0.0", "arm64", "", ""), tag("3.0.0", "amd64", "", ""))
	g.shoot("a", "1.0.0", render.Pool{Architecture: "arm64"}).shoot("b", "1.0.0", render.Pool{InPlace: true}).sync().
		expectVersions("1.0.0:deprecated 3.0.0:supported")
}

func TestARuntimeThatIsKeptForShootsMakesATarget(t *testing.T) {
	g := withPolicy(t, "").published(`{version: 1.0.0, ` + gVisor + `}, {version: 1.1.0, ` + gVisor + `}`).
		offer("1.0.0 1.1.0")
	g.shoot("a", "1.0.0", render.Pool{Runtimes: "gvisor"}).shoot("b", "1.1.0", render.Pool{Runtimes: "gvisor"}).sync().
		expectVersions("1.0.0:deprecated@2030-01-31 1.1.0:supported").expectStranded("")
}

func TestAnOutageTakesNoDateBackForALineThatOnlyTheBaseHas(t *testing.T) {
	const want = "1.0.0:deprecated@2030-01-31 1.1.0:deprecated@2030-01-31 1.2.0:supported 2.0.0:supported"
	g := withPolicy(t, "keepLines: 1").base(`{version: 2.0.0, classification: supported, architectures: [arm64]}`).
		published(`{version: 1.0.0}, {version: 1.1.0}, {version: 1.2.0}`).offer("1.0.0 1.1.0 1.2.0")
	g.shoot("a", "1.0.0", render.Pool{}).sync().expectVersions(want)
	g.Images[0] = render.ImageAnswer{}
	g.sync().expectVersions(want).expectStranded("")
}

func TestInAnOutageALifecycleYieldsToTheBasesSupportedVersion(t *testing.T) {
	g := withPolicy(t, "").base(`{version: 1.0.1, classification: supported}`).published(`{version: 1.0.1},
		{version: 1.0.0, lifecycle: [{classification: supported},
		{classification: expired, startTime: "2030-06-01T00:00:00Z"}]}`)
	g.Images[0] = render.ImageAnswer{}
	g.sync().expectVersions("1.0.0@2030-06-01 1.0.1:supported")

	const later = `lifecycle: [{classification: supported, startTime: "2030-06-01T00:00:00Z"}]`
	g.published(`{version: 1.0.0, ` + later + `}, {version: 1.0.1}`).sync().expectVersions("1.0.0:preview 1.0.1:supported")
	g.base("").published(`{version: 1.0.0, ` + later + `}, {version: 1.0.1, ` + later + `}`).sync()
	g.expect("stages beside another lifecycle", fmt.Sprint(len(g.image().Versions[0].Lifecycle)), "1")
}
