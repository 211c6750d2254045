package judge_test

import (
	"slices"
	"strings"
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/test/conformance/judge"
)

const common = `
kubernetes: {versions: [{version: 1.34.1}, {version: 1.33.0, expirationDate: "2001-01-01T00:00:00Z"}]}
regions: [{name: a}]
limits: {maxNodesTotal: 10}
machineImages:
- name: os
  versions:
  - {version: 2.1.0, classification: supported}
  - {version: 2.0.0, classification: deprecated, expirationDate: "2001-01-01T00:00:00Z"}
`

const (
	plain = `
machineTypes: [{name: small, cpu: 1, gpu: 0, memory: 1Gi}]
`
	capabilities = `
machineTypes: [{name: small, cpu: 1, gpu: 0, memory: 1Gi, capabilities: {architecture: [amd64]}}]
machineCapabilities: [{name: architecture, values: [amd64, arm64]}, {name: feature, values: [usi, sci]}]
`
	openStackHead = `
type: openstack
providerConfig:
  apiVersion: openstack.provider.extensions.gardener.cloud/v1alpha1
  kind: CloudProfileConfig
  keystoneURL: https://keystone.test/v3
  constraints: {floatingPools: [{name: pool}], loadBalancerProviders: [{name: amphora}]}
  machineImages:
  - name: os
    versions:
    - {version: "2.0.0", regions: [{name: a, id: old}]}
`
	metalHead = `
type: ironcore-metal
providerConfig:
  apiVersion: ironcore-metal.provider.extensions.gardener.cloud/v1alpha1
  kind: CloudProfileConfig
  machineImages:
  - name: os
    versions:
    - {version: "2.0.0", image: "os:old"}
`

	openStack = common + plain + openStackHead + `    - {version: "2.1.0", regions: [{name: a, id: new}]}`
	metal     = common + plain + metalHead + `    - {version: "2.1.0", image: "os:new", architecture: amd64}`

	openStackFlavors = common + capabilities + openStackHead + `    - version: "2.1.0"
      capabilityFlavors:
      - {capabilities: {architecture: [arm64], feature: [usi]}, regions: [{name: a, id: new}]}
      - {capabilities: {architecture: [amd64]}, regions: [{name: a, id: other}]}`
	metalFlavors = common + capabilities + metalHead + `    - version: "2.1.0"
      capabilityFlavors: [{image: "os:new", capabilities: {architecture: [arm64], feature: [usi]}}]`
)

// profile reads a spec after replacing, in pairs, one text with another.
func profile(t *testing.T, spec string, edits ...string) *gardenv1beta1.CloudProfile {
	t.Helper()
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(spec, edit[0]) {
			t.Fatalf("the spec does not contain %q", edit[0])
		}
		spec = strings.Replace(spec, edit[0], edit[1], 1)
	}
	var p gardenv1beta1.CloudProfile
	p.Name = "profile"
	if err := yaml.UnmarshalStrict([]byte(spec), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return &p
}

func TestGoodProfilesPassUnchanged(t *testing.T) {
	for _, spec := range []string{openStack, openStackFlavors, metal, metalFlavors, common + plain + "type: other"} {
		p := profile(t, spec)
		if err := judge.Validate(p); err != nil {
			t.Errorf("creating %s: %v", spec, err)
		}
		if err := judge.ValidateUpdate(p, p); err != nil {
			t.Errorf("updating %s: %v", spec, err)
		}
		if diff := cmp.Diff(profile(t, spec), p); diff != "" {
			t.Errorf("the judge changed its argument:\n%s", diff)
		}
	}
}

func TestBadProfilesAreRefused(t *testing.T) {
	for _, tc := range []struct{ rule, spec, from, to, want string }{
		{"two supported in a minor", openStack, "{version: 2.1.0,",
			"{version: 2.1.1, classification: supported}\n  - {version: 2.1.0,", "must not overlap per minor"},
		{"the latest Kubernetes expires", metal, "{version: 1.34.1}",
			`{version: 1.34.1, expirationDate: "2999-01-01T00:00:00Z"}`, "latest kubernetes version"},
		{"no SemVer", metal, "{version: 2.1.0,", "{version: 2.1.0_x,", "could not parse version"},
		{"an expired version is judged too", metal, "classification: deprecated", "classification: old",
			`Unsupported value: "old"`},
		{"an unknown architecture", metal, "{version: 2.1.0,", "{version: 2.1.0, architectures: [x86_64],",
			`Unsupported value: "x86_64"`},
		{"a value with a leading underscore", metalFlavors, "[usi, sci]", "[usi, _sci]", "must be qualified name"},
		{"core flavors without capabilities", metal, "{version: 2.1.0,",
			"{version: 2.1.0, capabilityFlavors: [{architecture: [amd64]}],", "without global definition"},

		{"OpenStack: an unknown key", openStack, "keystoneURL:", "keyStoneURL:", `unknown field "keyStoneURL"`},
		{"OpenStack: no kind", openStack, "kind: CloudProfileConfig", "kind: Other", `no kind "Other"`},
		{"OpenStack: an unmapped version", openStack, `"2.1.0"`, `"2.1"`, "os@2.1.0 is not defined"},
		{"OpenStack: an unmapped architecture", openStack, "id: new", "id: new, architecture: arm64",
			"os@2.1.0 and architecture: amd64"},
		{"OpenStack: flavors without capabilities", openStack, "regions: [{name: a, id: new}]",
			"capabilityFlavors: [{image: x}]", "does not define capabilities"},
		{"OpenStack: regions beside flavors", openStackFlavors, "capabilityFlavors:",
			"regions: [{name: a, id: x}]\n      capabilityFlavors:", "both regions and capabilityFlavors"},
		{"OpenStack: an architecture in a flavor's region", openStackFlavors, "id: new", "id: new, architecture: arm64",
			"must be defined in .capabilities.architecture"},
		{"OpenStack: an undeclared value", openStackFlavors, "feature: [usi]", "feature: [pxe]", `Unsupported value: "pxe"`},

		{"metal: an unknown key", metal, "image: \"os:new\"", "img: \"os:new\"", "unknown field"},
		{"metal: no kind", metal, "kind: CloudProfileConfig", "kind: Other", "must be a CloudProfileConfig"},
		{"metal: no image", metal, `"os:new"`, `""`, "must provide an image"},
		{"metal: an unmapped version", metal, `"2.1.0"`, `"2.1"`, "os@2.1.0 is not defined"},
		{"metal: an unmapped architecture", metal, "architecture: amd64", "architecture: arm64",
			"no providerConfig mapping for amd64"},
		{"metal: flavors without capabilities", metal, `image: "os:new"`, "capabilityFlavors: [{image: x}]",
			"need spec.machineCapabilities"},
		{"metal: an image beside flavors", metalFlavors, "capabilityFlavors:", "image: x\n      capabilityFlavors:",
			"both image and capabilityFlavors"},
		{"metal: an undeclared value", metalFlavors, "feature: [usi]", "feature: [pxe]", "feature=pxe is not declared"},
	} {
		t.Run(tc.rule, func(t *testing.T) {
			bad := profile(t, tc.spec, tc.from, tc.to)
			for _, err := range []error{judge.Validate(bad), judge.ValidateUpdate(profile(t, tc.spec), bad)} {
				if err == nil || !strings.Contains(err.Error(), tc.want) {
					t.Errorf("got %v, want an error with %q", err, tc.want)
				}
			}
		})
	}
}

func TestAnUpdateHasRulesOfItsOwn(t *testing.T) {
	lower := profile(t, metal, "maxNodesTotal: 10", "maxNodesTotal: 9")
	if err := judge.Validate(lower); err != nil {
		t.Error(err)
	}
	err := judge.ValidateUpdate(profile(t, metal), lower)
	if err == nil || !strings.Contains(err.Error(), "cannot be decreased") {
		t.Errorf("got %v, want the lower limit refused", err)
	}
}
