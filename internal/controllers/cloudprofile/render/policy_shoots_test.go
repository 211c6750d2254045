package render_test

import (
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func TestNoDateStrandsAShoot(t *testing.T) {
	for name, tc := range map[string]struct {
		pool          render.Pool
		lacking, fits string
	}{
		"architecture": {render.Pool{Architecture: "arm64"}, "architectures: [amd64]", "architectures: [arm64]"},
		"runtime": {render.Pool{Runtimes: "gvisor"}, "",
			"cri: [{name: containerd, containerRuntimes: [{type: gvisor}]}]"},
		"kubelet": {render.Pool{Kubelet: "1.30.0"}, `kubeletVersionConstraint: ">=1.31"`,
			`kubeletVersionConstraint: ">=1.30"`},
		"in place": {render.Pool{InPlace: true}, "inPlaceUpdates: {supported: true, minVersionForUpdate: 1.5.0}",
			"inPlaceUpdates: {supported: true, minVersionForUpdate: 1.0.0}"},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(g *garden, fields string) *garden {
				return g.edit(`cloudProfile: {machineImages: [{name: os, updateStrategy: minor, versions: [{version: 2.0.0, ` +
					fields + `}]}]}`)
			}
			g := withPolicy(t, "keepLines: 1, promoteAfter: 0s").offer("1.0.0").sync().shoot("a", "1.0.0", tc.pool).
				offer("1.0.0 2.0.0")
			oldest := func() string { return brief(g.image().Versions[0].ExpirableVersion) }
			with(g, tc.lacking).sync().expect("without a target", oldest(), "1.0.0:deprecated").expectStranded("a")
			with(g, tc.fits).on("03-01").expect("with one", oldest(), "1.0.0:deprecated@2030-03-31").expectStranded("")
			with(g, tc.lacking).sync().expect("without it again", oldest(), "1.0.0:deprecated").expectStranded("a")
		})
	}
}

func TestAChildsUpdateStrategyCounts(t *testing.T) {
	child := &render.Child{UpdateStrategies: map[string]gardenv1beta1.MachineImageUpdateStrategy{"os": "patch"}}
	g := withPolicy(t, "keepLines: 1, promoteAfter: 0s").offer("1.0.0").sync().shoot("parent's", "1.0.0", render.Pool{})
	g.shoot("child's", "1.0.0", render.Pool{Image: v1alpha1.VersionReference{ImageName: "os"}, Child: child})
	g.offer("1.0.0 2.0.0").sync().expectVersions("1.0.0:deprecated 2.0.0:supported").expectStranded("child's")
}

func TestAShootsLastTargetGetsNoDate(t *testing.T) {
	g := withPolicy(t, "keepLines: 1").strategy("patch").offer("1.0.0 1.0.1 2.0.0").
		published(`{version: 1.0.0}, {version: 1.0.1}, {version: 2.0.0}`).shoot("a", "1.0.0", render.Pool{})
	g.sync().on("01-20").expectVersions("1.0.0:deprecated@2030-01-31 1.0.1:deprecated 2.0.0:supported").expectStranded("a")
}

func TestWithdrawal(t *testing.T) {
	g := withPolicy(t, "").offer("1.0.0 1.1.0 2.0.0").sync().shoot("a", "1.1.0", render.Pool{})
	g.policy("withdraw: [1.1.0]").sync().expectVersions("1.0.0:supported 1.1.0:preview 2.0.0:supported").
		expectStranded("a")
	g.offer("1.0.0 1.1.0 1.1.1 2.0.0").sync().expectVersions("1.0.0:supported 1.1.0:preview 1.1.1:preview 2.0.0:supported")
	g.policy("withdraw: [1.1.0], promote: [1.1.1]").on("01-02").on("01-03").expectStranded("").
		expectVersions("1.0.0:deprecated@2030-02-01 1.1.0:deprecated@2030-01-02 1.1.1:supported 2.0.0:supported")
	g.use().policy("withdraw: [1.1.0, 1.1.1]").sync().expectVersions("1.0.0:supported 2.0.0:supported")

	// No version has been supported in the new line, so there is none to fall back on.
	g.offer("1.0.0 2.0.0 3.0.0").sync().offer("1.0.0 2.0.0 3.0.0 3.1.0").sync().
		policy("withdraw: [3.1.0]").sync().expectVersions("1.0.0:supported 2.0.0:supported 3.0.0:preview")
}

func TestKubernetesFromTags(t *testing.T) {
	g := withKubernetesPolicy(t, `endOfLife: {"1.31": "2030-06-01T00:00:00Z"}`).sync().expectListedKubernetes("1.30.0")
	g.Live = nil
	g.offerKubernetes("latest v1.27.9 v1.30.1 v1.30.2 1.31.0 v1.32.0-rc.1 v1.32 v01.33.0").sync().
		expectListedKubernetes("1.30.2:supported 1.31.0:supported")
	g.offerKubernetes("v1.30.1 v1.30.2 v1.31.0 v1.32.0").sync().
		expectListedKubernetes("1.30.2:supported 1.31.0:supported@2030-06-01 1.32.0:preview")
	g.shoot("k8s-a", "1.31.0", render.Pool{}).sync().expectStranded("k8s-a").
		on("01-08").expectStranded("").expectListedKubernetes("1.30.2:supported 1.31.0:supported@2030-06-01 1.32.0:supported")

	const all = "1.30.2:supported 1.31.0:supported@2030-06-01 1.32.0:supported"
	g.offerKubernetes("v1.32.0").sync().expectListedKubernetes(all).expectProblem(render.ReasonSourceShrank,
		"1 version where it had 4")
	g.offerKubernetes("latest").sync().expectListedKubernetes(all).expectProblem(render.ReasonSourceEmpty, "1 tag")
}

func TestEveryMinorOnAShootsWayStays(t *testing.T) {
	g := withKubernetesPolicy(t, "").offerKubernetes("1.28.0 1.29.0 1.30.0 1.31.0 1.32.0").sync().
		shoot("k8s-a", "1.29.0", render.Pool{})
	g.Profile.Spec.KubernetesUpdate.Policy.KeepLines = new(1)
	g.sync().on("03-01").
		expectListedKubernetes("1.29.0:deprecated@2030-01-31 1.30.0:deprecated@2030-01-31 1.31.0:deprecated@2030-01-31 " +
			"1.32.0:supported")
	g.use().shoot("k8s-a", "1.31.0", render.Pool{}).sync().
		expectListedKubernetes("1.31.0:deprecated@2030-01-31 1.32.0:supported")
}

func TestKubernetesDoesNotExpireUnderAnImageThatRefusesTheNext(t *testing.T) {
	g := withKubernetesPolicy(t, "keepLines: 1, promoteAfter: 0s").
		base(`{version: 1.0.0, kubeletVersionConstraint: "<1.31"}`)
	g.offerKubernetes("1.30.0").sync().shoot("k8s-a", "1.30.0", render.Pool{
		Image: v1alpha1.VersionReference{ImageName: "os", Version: "1.0.0"},
	})
	g.offerKubernetes("1.30.0 1.31.0").sync().expectListedKubernetes("1.30.0:deprecated 1.31.0:supported").
		expectStranded("k8s-a")
}
