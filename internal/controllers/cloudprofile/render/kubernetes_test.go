package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func withComponent(t *testing.T) *garden {
	return newGarden(t, "").edit(`kubernetesUpdate: {expirationThreshold: 48h, landscapeSetup: {provider: p, oci: ` +
		`{registry: registry.example, repository: setup}}}`)
}

// release makes the component offer these versions, each in [brief].
func (g *garden) release(versions string) *garden {
	g.Kubernetes = render.KubernetesAnswer{Current: true}
	for text := range strings.FieldsSeq(versions) {
		var v oci.KubernetesVersion
		text, date, _ := strings.Cut(text, "@")
		v.Version, v.Classification, _ = strings.Cut(text, ":")
		v.ExpirationDate, _ = time.Parse(time.DateOnly, date) // zero if there is none
		g.Kubernetes.Versions = append(g.Kubernetes.Versions, v)
	}
	return g
}

func (g *garden) expectKubernetes(want string) *garden {
	g.t.Helper()
	var got []string
	for _, v := range g.out.Spec.Kubernetes.Versions {
		got = append(got, brief(v))
	}
	return g.expect("Kubernetes versions", strings.Join(got, " "), want)
}

func TestKubernetesVersions(t *testing.T) {
	for _, c := range []struct{ rule, offer, want, problem string }{
		{rule: "they replace the base's, in file order", offer: "1.31.0:supported 1.33.0:preview 1.32.0",
			want: "1.31.0:supported 1.33.0:preview 1.32.0"},
		{rule: "what expired within the threshold stays", offer: "1.33.0 1.32.0@2029-12-30 1.31.0@2029-12-29",
			want: "1.33.0 1.32.0@2029-12-30"},
		{rule: "the latest cannot expire", offer: "1.32.0@2031-01-01 1.31.0@2031-01-01", want: "1.32.0 1.31.0@2031-01-01"},
		{rule: "a minor has one supported version", offer: "1.31.9:supported 1.31.10:supported",
			want: "1.31.9:deprecated 1.31.10:supported"},
		{rule: "expired is no classification", offer: "1.32.0 1.31.0:expired@2029-12-31",
			want: "1.32.0 1.31.0:deprecated@2029-12-31"},
		{rule: "a repeated version counts once", offer: "1.31.0:preview 1.31.0", want: "1.31.0:preview"},
		{rule: "an empty result is a problem", offer: "1.31.0@2020-01-01", want: "1.30.0", problem: render.ReasonSourceEmpty},
		{rule: "so is a version that Gardener refuses", offer: "1.31.0 v1.32.0", want: "1.30.0",
			problem: render.ReasonSourceInvalid},
		{rule: "or a classification", offer: "1.31.0:stable", want: "1.30.0", problem: render.ReasonSourceInvalid},
	} {
		t.Run(c.rule, func(t *testing.T) {
			withComponent(t).release(c.offer).sync().expectKubernetes(c.want).expectProblem(c.problem, "what is published stays")
		})
	}
}

func TestKubernetesVersionInUseStays(t *testing.T) {
	g := withComponent(t).release("1.32.0 1.31.0:supported@2030-01-02").sync()
	g.Now = g.out.Next
	g.expect("next", g.Now.String(), newYear.Add(3*day+time.Second).String())
	g.Usage = nil
	g.sync().expectKubernetes("1.32.0 1.31.0:supported@2030-01-02").expectProblem(render.ReasonUsageUnknown, "")
	g.use().Usage.Versions[v1alpha1.VersionReference{Version: "1.31.0"}] = true
	g.sync().expectKubernetes("1.32.0 1.31.0:deprecated@2030-01-02").expectRetained("[{ 1.31.0}]")
	g.use().sync().expectKubernetes("1.32.0")
}

func TestKubernetesVersionsSurviveTheirSource(t *testing.T) {
	const three = "1.31.0 1.32.0 1.33.0"
	g := withComponent(t).sync().expectKubernetes("1.30.0") // the base stands in
	g.release(three).sync().Kubernetes = render.KubernetesAnswer{}
	g.sync().expectKubernetes(three)
	g.release("1.33.0").sync().expectKubernetes(three).expectProblem(render.ReasonSourceShrank, "1 version where it had 3")
}

func TestKubernetesDates(t *testing.T) {
	g := withComponent(t).release("1.31.0 1.30.0:deprecated@2030-06-01").sync()
	g.release("1.31.0 1.30.0:deprecated").sync().expectKubernetes("1.31.0 1.30.0:deprecated@2030-06-01")
	g.edit(`cloudProfile: {kubernetes: {versions: [{version: 1.30.0, expirationDate: "2031-01-01T00:00:00Z"}]}}`)
	g.release("1.31.0 1.30.0:deprecated@2030-06-01").sync().expectKubernetes("1.31.0 1.30.0:deprecated@2031-01-01")
}

func TestKubernetesVersionsGoOnWhileImagesArePaused(t *testing.T) {
	withComponent(t).release("1.31.0").sync().edit("machineImagesPaused: true").release("1.32.0").sync().
		expectKubernetes("1.32.0")
}

func TestAKubernetesVersionThatAShootRunsIsListedAgain(t *testing.T) {
	g := withComponent(t).release("1.32.0 1.31.0@2020-01-01 1.30.0@2020-01-01")
	ref := v1alpha1.VersionReference{Version: "1.31.0"}
	g.Usage.Versions[ref], g.Usage.Regions = true, map[v1alpha1.VersionReference][]string{ref: {"a"}}
	g.sync().expectKubernetes("1.32.0 1.31.0:deprecated@2020-01-01")
}

func TestTheBasesLifecycleOfAKubernetesVersionStays(t *testing.T) {
	const written = `{version: 1.31.0, lifecycle: [{classification: supported}]}`
	g := withComponent(t).edit(`cloudProfile: {kubernetes: {versions: [` + written + `]}}`)
	g.release("1.31.1:supported 1.31.0:deprecated@2031-01-01").sync().
		expectYAML("versions", g.out.Spec.Kubernetes.Versions, `[{version: 1.31.1}, `+written+`]`)
}
