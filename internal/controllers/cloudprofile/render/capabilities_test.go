package render_test

import (
	"strings"
	"testing"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
)

var variants = []oci.Tag{
	tag("1.2.0-usi", "amd64", "1.2", "log,sci,_usi"),
	tag("1.2.0-sci", "amd64", "1.2", "sci"),
	tag("1.2.0-sci2", "amd64", "1.2", "sci,ssh"),
	tag("1.2.0-arm", "aarch64", "1.2", "sci"),
}

func TestTagsAreGroupedOnlyWithTheFlag(t *testing.T) {
	g := withRegistry(t, "").declare("").tags(variants...)
	g.Capabilities = false
	g.sync().expectVersions("1.2.0-arm 1.2.0-sci 1.2.0-sci2 1.2.0-usi")
	g.Capabilities = true
	g.sync().expectVersions("1.2.0-arm 1.2.0-sci 1.2.0-sci2 1.2.0-usi 1.2.0")
	g.expectEntries("1.2.0-arm", `[{version: 1.2.0-arm, image: "mirror/os:1.2.0-arm", architecture: arm64}]`)
}

func TestFeatureCapability(t *testing.T) {
	g := withRegistry(t, "").declare("{name: feature, values: [usi, sci]}").tags(variants...).sync()
	g.expectCore("1.2.0",
		`{version: 1.2.0, architectures: [amd64, arm64], inPlaceUpdates: {supported: true}, capabilityFlavors: [
		{architecture: [amd64], feature: [sci]}, {architecture: [amd64], feature: [sci, usi]},
		{architecture: [arm64], feature: [sci]}]}`)
	g.expectEntries("1.2.0", `[{version: 1.2.0, image: "", capabilityFlavors: [
		{image: "mirror/os:1.2.0-sci", capabilities: {architecture: [amd64], feature: [sci]}},
		{image: "mirror/os:1.2.0-sci2", capabilities: {architecture: [amd64], feature: [sci]}},
		{image: "mirror/os:1.2.0-usi", capabilities: {architecture: [amd64], feature: [sci, usi]}},
		{image: "mirror/os:1.2.0-arm", capabilities: {architecture: [arm64], feature: [sci]}}]}]`)
}

func TestFlavorsThatDifferOnlyInTheirImageAreNoted(t *testing.T) {
	g := withRegistry(t, "").declare("{name: feature, values: [usi, sci]}").tags(variants...)
	g.edit("garbageCollection: {enabled: true}").sync().expectProblem("", "")
	note := g.out.Sources[0].Note
	for _, part := range []string{
		"ageFrom is not set. Gardener cannot", "mirror/os:1.2.0-sci and mirror/os:1.2.0-sci2 of 1.2.0",
	} {
		if !strings.Contains(note, part) {
			t.Errorf("the note %q lacks %q", note, part)
		}
	}
	g.Images[0].Listing = nil
	g.sync().expect("the note while the source fails", g.out.Sources[0].Note, note)

	g = withRegistry(t, "").declare("{name: feature, values: [usi, sci, ssh]}").tags(variants...).sync()
	g.expect("the note once a capability tells them apart", g.out.Sources[0].Note, "")
}

func TestFeatureToCapabilityMap(t *testing.T) {
	g := withRegistry(t, "featureToCapabilityMap: {_usi: inPlace, usi: exact, log: onlyTrue, sci: undeclared}").
		declare(`{name: inPlace, values: ["true", "false"]}, {name: exact, values: ["true", "false"]}, {name: onlyTrue, ` +
			`values: ["true"]}`)
	g.tags(variants[:2]...).sync().expectYAML("flavors", g.image().Versions[2].CapabilityFlavors, `[
		{architecture: [amd64], inPlace: ["false"], exact: ["false"]},
		{architecture: [amd64], inPlace: ["true"], exact: ["false"], onlyTrue: ["true"]}]`)
}

func TestUndeclaredArchitectureIsSkipped(t *testing.T) {
	g := withRegistry(t, "").edit(`cloudProfile: {machineCapabilities: [{name: architecture, values: [arm64]}]}`).
		tags(variants...).sync()
	g.expectVersions("1.2.0-arm").expect("skip", g.out.Sources[0].Skipped[0].AdmittedBy,
		"cloudProfile.machineCapabilities")
}

func TestNoCoreFlavorsUnlessDeclared(t *testing.T) {
	g := withRegistry(t, "").tags(variants[1])
	g.Capabilities = true
	g.sync().expectCore("1.2.0", `{version: 1.2.0, architectures: [amd64]}`)
	g.expectEntries("1.2.0", `[{version: 1.2.0, image: "", capabilityFlavors: [{image: "mirror/os:1.2.0-sci", `+
		`capabilities: {architecture: [amd64]}}]}]`)
}

func TestVersionInUseLosesItsFlavorsWhenCapabilitiesGo(t *testing.T) {
	g := withRegistry(t, "").declare("").tags(variants[1]).sync()
	g.Capabilities, g.Profile.Spec.CloudProfile.MachineCapabilities = false, nil
	g.use("1.2.0").sync().expectCore("1.2.0", `{version: 1.2.0, classification: deprecated, architectures: [amd64]}`)
	g.expectEntries("1.2.0", `[{version: 1.2.0, image: "mirror/os:1.2.0-sci", architecture: amd64}]`)
}

func TestOpenStackForms(t *testing.T) {
	g := newGarden(t, glanceUpdate("architecture: arm64")+","+glanceUpdate(""))
	g.Images[0] = inRegions(glance.DefaultPrefixARM64, map[string]string{"a": "", "b": "1.0"})
	g.Images = append(g.Images, inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": "1.0.0", "b": "1.0.0"}))
	const regions = `[{version: 1.0.0, regions: [{name: a, id: a1.0.0}, {name: b, id: b1.0.0}, {name: b, id: b1.0, ` +
		`architecture: arm64}]}]`
	g.sync().expectEntries("1.0.0", regions)

	g.Capabilities = true // the extension refuses flavors until some are declared
	g.sync().expectEntries("1.0.0", regions)

	g.declare("").sync().expectEntries("1.0.0", `[{version: 1.0.0, capabilityFlavors: [
		{capabilities: {architecture: [amd64]}, regions: [{name: a, id: a1.0.0}, {name: b, id: b1.0.0}]},
		{capabilities: {architecture: [arm64]}, regions: [{name: b, id: b1.0}]}]}]`)
	g.expectCore("1.0.0", `{version: 1.0.0, classification: supported, architectures: [amd64, arm64],
		capabilityFlavors: [{architecture: [amd64]}, {architecture: [arm64]}]}`)
}
