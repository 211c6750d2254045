package render_test

import (
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func TestBaseVersionWins(t *testing.T) {
	const written = `{version: 1.0.0, classification: preview, expirationDate: "2031-01-01T00:00:00Z",
		architectures: [arm64],
		kubeletVersionConstraint: ">= 1.30", inPlaceUpdates: {supported: false}}`
	g := withRegistry(t, "includeIndexes: true").base(written + ", {version: 2.0.0}")
	both := index("1.0.0", "amd64", "arm64")
	both.FeatureSet = "_usi"
	g.tags(both, tag("2.0.0", "arm64", "", "_usi")).sync().expectCore("1.0.0", written)
	g.expectCore("2.0.0", `{version: 2.0.0, architectures: [arm64], inPlaceUpdates: {supported: true}}`)
}

func TestBaseEntryWins(t *testing.T) {
	t.Run("reference", func(t *testing.T) {
		g := withRegistry(t, "includeIndexes: true").baseEntries(`{version: 1.0.0, image: mine}`).
			tags(index("1.0.0", "amd64", "arm64")).sync()
		g.expectEntries("1.0.0",
			`[{version: 1.0.0, image: mine}, {version: 1.0.0, image: "mirror/os:1.0.0", architecture: arm64}]`)
	})
	t.Run("flavor", func(t *testing.T) {
		g := withRegistry(t, "").declare("").
			baseEntries(`{version: 1.2.0, capabilityFlavors: [{image: mine, capabilities: {architecture: [arm64]}}]}`)
		g.tags(variants[2:]...).sync().expectEntries("1.2.0", `[{version: 1.2.0, capabilityFlavors: [
			{image: mine, capabilities: {architecture: [arm64]}},
			{image: "mirror/os:1.2.0-sci2", capabilities: {architecture: [amd64]}}]}]`)
	})
	t.Run("region, and its form", func(t *testing.T) {
		g := withGlance(t, "").declare("").baseEntries(`{version: 1.0.0, regions: [{name: b, id: mine}]}`).offer("1.0.0").
			sync()
		g.expectEntries("1.0.0", `[{version: 1.0.0, regions: [{name: a, id: a1.0.0}, {name: b, id: mine}]}]`)
	})
}

func TestBaseVersionKeepsItsMapping(t *testing.T) {
	const entry = `[{version: 1.0.0, image: "mirror/os:1.0.0", architecture: amd64}]`
	g := withRegistry(t, "keepLatest: 1").base("{version: 1.0.0}")
	g.offer("1.0.0 2.0.0 3.0.0").sync().expectVersions("1.0.0 3.0.0").expectEntries("1.0.0", entry) // outside the window
	g.offer("2.0.0 3.0.0").sync().expectVersions("1.0.0 3.0.0").expectEntries("1.0.0", entry)       // gone from the source
}

func TestUnknownKeysSurvive(t *testing.T) {
	g := withRegistry(t, "").edit(`cloudProfile: {providerConfig: {future: {a: 1},
		machineImages: [{name: other, versions: [{version: 1.0.0, ami: x}]},
			{name: os, note: x, versions: [{version: 0.1.0, image: mine, boot: uefi}]}]}}`)
	g.offer("1.0.0").sync().expectYAML("providerConfig", g.out.Spec.ProviderConfig, `{
		apiVersion: ironcore-metal.provider.extensions.gardener.cloud/v1alpha1, kind: CloudProfileConfig, future: {a: 1},
		machineImages: [{name: other, versions: [{version: 1.0.0, ami: x}]}, {name: os, note: x, versions: [
			{version: 0.1.0, image: mine, boot: uefi}, {version: 1.0.0, image: "mirror/os:1.0.0", architecture: amd64}]}]}`)

	g.base("{version: 0.1.0}").sync()
	g.base("").baseEntries("").use("0.1.0").sync().expectEntries("0.1.0", `[{version: 0.1.0, image: mine, boot: uefi}]`)
}

func TestWithoutAProviderTheConfigIsLeftAlone(t *testing.T) {
	for _, config := range []string{
		`null`, `{machineImages: {os: any shape}}`,
		`{apiVersion: other/v1, machineImages: [{name: os, versions: [{version: 1.0.0, ami: x}]}]}`,
	} {
		g := newGarden(t, `{imageName: os, source: {oci: {registry: registry.example, repository: os}}}`).
			edit(`cloudProfile: {providerConfig: ` + config + `}`)
		g.offer("1.0.0").sync().expectVersions("1.0.0").expectYAML("providerConfig", g.out.Spec.ProviderConfig, config)
		g.update().Paused = true
		g.sync().expectYAML("paused providerConfig", g.out.Spec.ProviderConfig, config)
	}
}

func TestUnreadableProviderConfigIsAnError(t *testing.T) {
	g := withRegistry(t, "").edit(`cloudProfile: {providerConfig: {machineImages: 7}}`).offer("1.0.0")
	if _, err := render.Profile(g.Input); err == nil {
		t.Error("the entries were dropped without a word")
	}
}

func TestHandEditsAreReverted(t *testing.T) {
	g := withRegistry(t, "").offer("1.0.0").sync()
	want := toYAML(t, g.out.Spec)
	g.Live = decode(t, `{type: edited, providerConfig: {machineImages: 7}, machineImages: [
		{name: os, versions: [{version: 1.0.0, classification: deprecated, expirationDate: "2031-01-01T00:00:00Z"},
		{version: 9.0.0}]},
		{name: added, versions: [{version: 1.0.0}]}]}`, &gardenv1beta1.CloudProfileSpec{})
	g.sync().expect("spec", toYAML(t, g.out.Spec), want)
}

func TestBastionVersionStaysSupported(t *testing.T) {
	g := withGlance(t, "keepLatest: 2").edit(`cloudProfile: {bastion: {machineImage: {name: os, version: 1.0.0}}}`)
	g.offer("1.0.0 2.0.0").sync().expectVersions("1.0.0:supported 2.0.0:supported")
	g.offer("2.0.0 3.0.0").sync().expectVersions("1.0.0:supported 2.0.0:deprecated@2030-01-31 3.0.0:supported")
}

// The live profiles below are shaped as cloud-profile-sync writes them.
func TestTakeover(t *testing.T) {
	const metal = `{machineImages: [{name: os, versions: [{version: 1.2.0-usi+1, architectures: [amd64]},
		{version: 1.2.0, architectures: [amd64]}]}],
		providerConfig: {machineImages: [{name: os, versions: [
			{version: 1.2.0-usi+1, image: "mirror/os:1.2.0-usi+1", architecture: amd64},
			{version: 1.2.0, image: "", capabilityFlavors: [{image: "mirror/os:1.2.0-usi+1",
				capabilities: {architecture: [amd64], feature: [sci, _usi]}}]}]}]}}`
	t.Run("references become pullable and features valid", func(t *testing.T) {
		g := withRegistry(t, "").declare("{name: feature, values: [sci, usi]}").use("1.2.0")
		g.Live = decode(t, metal, &gardenv1beta1.CloudProfileSpec{})
		g.tags(tag("1.2.0-usi_1", "amd64", "1.2", "sci,_usi")).sync().expectVersions("1.2.0-usi+1 1.2.0").
			expectProblem("", "")
		g.expectEntries("1.2.0", `[{version: 1.2.0, image: "", capabilityFlavors: [
			{image: "mirror/os:1.2.0-usi_1", capabilities: {architecture: [amd64], feature: [sci, usi]}}]}]`)
	})
	t.Run("nothing is lost while the source fails", func(t *testing.T) {
		g := withRegistry(t, "").declare("{name: feature, values: [sci, usi]}")
		g.Live = decode(t, metal, &gardenv1beta1.CloudProfileSpec{})
		g.sync().expectVersions("1.2.0-usi+1 1.2.0").expectEntries("1.2.0", `[{version: 1.2.0, image: "", capabilityFlavors: [
			{image: "mirror/os:1.2.0-usi+1", capabilities: {architecture: [amd64], feature: [sci, usi]}}]}]`)
	})
	t.Run("a date is kept", func(t *testing.T) {
		g := withGlance(t, "")
		g.Live = decode(t, `{machineImages: [{name: os, versions: [{version: 2.0.0, classification: supported},
			{version: 1.0.0, classification: deprecated, expirationDate: "2029-06-01T00:00:00Z"}]}]}`,
			&gardenv1beta1.CloudProfileSpec{})
		g.offer("1.0.0 2.0.0").sync().expectVersions("1.0.0:deprecated@2029-06-01 2.0.0:supported")
	})
}
