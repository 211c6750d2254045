package render_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

const gVisor = `cri: [{name: containerd, containerRuntimes: [{type: gvisor}]}]`

func (g *garden) template(fields string) *garden {
	g.t.Helper()
	g.update().VersionTemplate = decode(g.t, "{"+fields+"}", &v1alpha1.VersionTemplate{})
	return g
}

// expectAbilities checks each version's runtimes, architectures and in-place support.
func (g *garden) expectAbilities(want string) *garden {
	g.t.Helper()
	var got []string
	for _, v := range g.image().Versions {
		text := fmt.Sprint(v.Version, v.Architectures)
		for _, runtime := range v.CRI[0].ContainerRuntimes {
			text += "+" + runtime.Type
		}
		if v.InPlaceUpdates != nil && v.InPlaceUpdates.Supported {
			text += "+in-place"
		}
		got = append(got, text)
	}
	return g.expect("abilities", strings.Join(got, " "), want)
}

// expectWarnings checks that there is one warning for each mention.
func (g *garden) expectWarnings(mentions ...string) *garden {
	g.t.Helper()
	ok := len(g.out.Warnings) == len(mentions)
	for i := 0; ok && i < len(mentions); i++ {
		ok = strings.Contains(g.out.Warnings[i], mentions[i])
	}
	if !ok {
		g.t.Errorf("got the warnings %q, want %q", g.out.Warnings, mentions)
	}
	return g
}

func TestATemplateSetsWhatASourceCannotSay(t *testing.T) {
	for _, g := range []*garden{withRegistry(t, ""), withPolicy(t, "")} {
		g.edit(`cloudProfile: {machineImages: [{name: os, updateStrategy: minor, versions: [{version: 0.1.0},
			{version: 1.0.0, kubeletVersionConstraint: "<1.31", inPlaceUpdates: {supported: true}}]}]}`)
		g.tags(tag("1.0.0", "amd64", "", ""), tag("2.0.0", "amd64", "", "_usi"), tag("3.0.0", "amd64", "", "")).sync().
			expectWarnings("in 1 version, such as 2.0.0, with no inPlaceUpdates.minVersionForUpdate")
		g.template(gVisor + `, kubeletVersionConstraint: ">=1.30", inPlaceUpdates: {minVersionForUpdate: 1.0.0}`).sync().
			expectWarnings().
			expectAbilities("0.1.0[amd64] 1.0.0[amd64]+gvisor+in-place 2.0.0[amd64]+gvisor+in-place 3.0.0[amd64]+gvisor")
		g.expect("amended", fmt.Sprint(g.out.Amendments[:2]),
			"[os 1.0.0 has changed in cri, inPlaceUpdates os 2.0.0 has changed in cri, kubeletVersionConstraint, "+
				"inPlaceUpdates]")
		pinned, next := g.image().Versions[1], g.image().Versions[2]
		g.expect("constraints and minimums", fmt.Sprint(*pinned.KubeletVersionConstraint, *next.KubeletVersionConstraint,
			*pinned.InPlaceUpdates.MinVersionForUpdate, *next.InPlaceUpdates.MinVersionForUpdate), "<1.31>=1.301.0.01.0.0")
	}
	withGlance(t, "").template("inPlaceUpdates: {supported: true, minVersionForUpdate: 1.0.0}").offer("1.0.0").sync().
		expectAbilities("1.0.0[amd64]+in-place")
}

func TestARuntimeThatNewerVersionsLackIsNamed(t *testing.T) {
	g := withRegistry(t, "").base(`{version: 1.0.0, ` + gVisor + `}`).offer("1.0.0").sync().expectWarnings()
	g.offer("1.0.0 1.1.0").sync().
		expectWarnings("the runtime gvisor up to version 1.0.0, but its source cannot give that to 1.1.0")
	g.template("cri: [{name: containerd}]").sync().expectWarnings()
}

func TestAUsedVersionKeepsWhatItsShootsNeed(t *testing.T) {
	const all = gVisor + ", architectures: [amd64, arm64], inPlaceUpdates: {supported: true, minVersionForUpdate: 0.1.0}"
	for pool, want := range map[render.Pool]string{
		{}:                      "1.0.0[amd64] 2.0.0[amd64]",
		{Runtimes: "gvisor"}:    "1.0.0[amd64]+gvisor 2.0.0[amd64]",
		{InPlace: true}:         "1.0.0[amd64]+in-place 2.0.0[amd64]",
		{Architecture: "arm64"}: "1.0.0[amd64 arm64] 2.0.0[amd64]",
	} {
		static := withRegistry(t, "").base(`{version: 1.0.0}, {version: 2.0.0}`)
		static.Profile.Spec.MachineImageUpdates = nil
		for _, g := range []*garden{
			withRegistry(t, "").offer("1.0.0 2.0.0"), withPolicy(t, "").offer("1.0.0 2.0.0"), static,
		} {
			g.published(`{version: 1.0.0, `+all+`}, {version: 2.0.0, `+all+`}`).shoot("a", "1.0.0", pool)
			if g != static {
				g.update().Provider = v1alpha1.ImageProvider{}
			}
			g.GraceEnd = in2030(t, "01-02")
			g.sync().expectAbilities("1.0.0[amd64 arm64]+gvisor+in-place 2.0.0[amd64 arm64]+gvisor+in-place")
			if g == static || pool.Architecture != "" { // a source's used version keeps every architecture
				g.on("01-02").expectAbilities(want)
			} else {
				g.on("01-02").expectAbilities(strings.Replace(want, "[amd64]", "[amd64 arm64]", 1))
			}
			g.use().sync().expectAbilities("1.0.0[amd64] 2.0.0[amd64]")
		}
	}
}

func TestAnArchitectureStaysWithItsImage(t *testing.T) {
	const amd, arm = `{name: a, ami: ami-1}`, `{name: a, ami: ami-2, architecture: arm64}`
	g := withRegistry(t, "")
	g.Profile.Spec.MachineImageUpdates = nil
	g.base(`{version: 1.0.0, architectures: [amd64, arm64]}`).
		baseEntries(`{version: 1.0.0, regions: [` + amd + `, ` + arm + `]}`).sync()
	g.shoot("a", "1.0.0", render.Pool{Architecture: "arm64"}).
		base(`{version: 1.0.0, architectures: [amd64]}`).baseEntries(`{version: 1.0.0, regions: [` + amd + `]}`).sync()
	g.expectAbilities("1.0.0[amd64 arm64]").expectEntries("1.0.0", `[{version: 1.0.0, regions: [`+amd+`, `+arm+`]}]`).
		expectWarnings("arm64 in 1.0.0")
}

func TestAHandWrittenProfileKeepsTheArchitectureThatItLeftToTheDefault(t *testing.T) {
	g := withRegistry(t, "")
	g.Profile.Spec.MachineImageUpdates = nil
	g.base(`{version: 1.0.0}`).sync().Live.MachineImages[0].Versions[0].Architectures = nil
	g.shoot("a", "1.0.0", render.Pool{}).base(`{version: 1.0.0, architectures: [arm64]}`).sync().
		expectAbilities("1.0.0[arm64 amd64]")
}

func TestOfflineAnEditOfTheTemplateShows(t *testing.T) {
	for _, mapped := range []bool{true, false} {
		g := withRegistry(t, "").base(`{version: 0.1.0}, {version: 1.0.0}`).offer("1.0.0 2.0.0").template(gVisor)
		if !mapped {
			g.update().Provider = v1alpha1.ImageProvider{}
		}
		g.sync().expectAbilities("0.1.0[amd64] 1.0.0[amd64]+gvisor 2.0.0[amd64]+gvisor")
		g.Offline, g.Images[0] = true, render.ImageAnswer{}
		g.sync().expect("changes with no edit", fmt.Sprint(g.out.Changes, g.out.Amendments), "[] []")
		g.template(`kubeletVersionConstraint: ">=1.33"`).sync().expectAbilities("0.1.0[amd64] 1.0.0[amd64] 2.0.0[amd64]")
		g.expect("the constraint of a base version", ptr.Deref(g.image().Versions[1].KubeletVersionConstraint, ""), ">=1.33")
	}
}

func TestOfflineARuntimeThatIsKeptIsNoEditOfTheTemplate(t *testing.T) {
	const kubelets = `kubeletVersionConstraint: ">=1.33"`
	g := withRegistry(t, "").base(`{version: 0.1.0}`).offer("1.0.0").template(gVisor + ", " + kubelets).sync()
	g.shoot("a", "1.0.0", render.Pool{Runtimes: "gvisor"}).template(kubelets).sync()
	g.Offline, g.Images[0] = true, render.ImageAnswer{}
	g.sync().expect("changes", fmt.Sprint(g.out.Changes, g.out.Amendments), "[] []")
}

func TestOfflineTheBaseDatesAComponentsVersion(t *testing.T) {
	g := withComponent(t).release("1.32.0 1.31.0:supported").sync()
	g.Offline, g.Kubernetes = true, render.KubernetesAnswer{}
	g.edit(`cloudProfile: {kubernetes: {versions: [{version: 1.31.0, expirationDate: "2031-01-01T00:00:00Z"}]}}`).sync().
		expectKubernetes("1.32.0 1.31.0:supported@2031-01-01")
}

func TestOfflineTheSourcesOfferWhatIsPublished(t *testing.T) {
	g := withGlance(t, "").offer("1.0.0 2.0.0 3.0.0 4.0.0").sync()
	g.Offline, g.Images[0] = true, render.ImageAnswer{}
	g.template(gVisor).sync().expectVersions("2.0.0:deprecated@2030-01-31 3.0.0:supported 4.0.0:supported").
		expectProblem("", "").
		expectAbilities("2.0.0[amd64]+gvisor 3.0.0[amd64]+gvisor 4.0.0[amd64]+gvisor")

	g = withKubernetesPolicy(t, "").strategy("minor").policy("").offerKubernetes("1.30.0 1.31.0").sync().
		offer("1.0.0 1.1.0 2.0.0").sync()
	g.Offline, g.Images[0], g.Kubernetes = true, render.ImageAnswer{}, render.KubernetesAnswer{}
	g.sync().expect("changes", fmt.Sprint(g.out.Changes, g.out.Amendments), "[] []")
	g.Profile.Spec.KubernetesUpdate.Policy.KeepLines = new(1)
	g.policy("promote: [1.1.0]").sync().expectVersions("1.0.0:deprecated@2030-01-31 1.1.0:supported 2.0.0:preview").
		expectListedKubernetes("1.30.0:deprecated@2030-01-31 1.31.0:supported")
}
