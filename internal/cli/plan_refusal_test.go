package cli

import (
	"strings"
	"testing"
)

func TestPlanNamesTheFieldThatWouldBeRefused(t *testing.T) {
	t.Parallel()
	const head = "apiVersion: cloudprofilesync.cobaltcore.dev/v1alpha1\nkind: ManagedCloudProfile\n" +
		"metadata: {name: metal}\n"
	registry, _ := metalExample(t, "1.0.0", "3.0.0")
	update := "  - {imageName: gardenlinux, provider: {}, source: {oci: {registry: '" + registry.Host +
		"', repository: os/gardenlinux, " +
		"insecure: true, username: robot, password: {namespace: default, name: login, key: password}}}}\n"
	profile := head + `spec:
  cloudProfile:
    type: other
    kubernetes: {versions: [{version: 1.33.5, classification: supported}]}
    machineTypes: [{name: small, cpu: 1, gpu: 0, memory: 1Gi}]
    regions: [{name: a}]
    machineImages:
    - name: gardenlinux
      versions:
      - {version: 2.0.1, classification: supported}
      - {version: 2.0.0, classification: deprecated}
  machineImageUpdates:
` + update
	const at = ": ManagedCloudProfile metal: spec."
	for _, tc := range []struct{ from, to, want string }{
		{"deprecated", "depreciated",
			":14" + at + `cloudProfile.machineImages[0].versions[1].classification: Unsupported value: "depreciated"`},
		{"deprecated", "supported",
			":13" + at + "cloudProfile.machineImages[0].versions[0].classification: Forbidden: only one version of a minor"},
		{"1.33.5, classification: supported", "1.33.5, classification: Supported",
			":7" + at + "cloudProfile.kubernetes.versions[0].classification: Unsupported"},
		{"    regions: [{name: a}]\n", "", ":5" + at + "cloudProfile.regions: Required value"},
		{"imageName: gardenlinux", "imageName: garden linux",
			":16" + at + `machineImageUpdates[0].imageName: Invalid value: "garden linux"`},
		{update, strings.Repeat(update, 300), ":15" + at + "machineImageUpdates: Too many: 300: must have at most 256 items"},
		{"gpu: 0, ", "", ":8" + at + "cloudProfile.machineTypes[0].gpu: Required value"},
		{"spec:", "spec:\n  garbageCollection: {maxAge: +1h}",
			":5" + at + `garbageCollection.maxAge: Invalid value: "+1h": must be a duration`},
		{"{name: metal}", `{name: "a\nb"}`, `:3: ManagedCloudProfile "a\nb": metadata.name: Invalid value`},
		{"{name: metal}", "{name: Metal}", `:3: ManagedCloudProfile Metal: metadata.name: Invalid value: "Metal"`},
	} {
		planProfiles(t, strings.Replace(profile, tc.from, tc.to, 1)+loginSecret).expectFailure(t, tc.want)
	}

	noImages, _, _ := strings.Cut(profile, "    machineImages:")
	planProfiles(t, noImages).expectFailure(t, "spec.cloudProfile.machineImages: Required value")
	for name, valid := range map[string]string{
		"as it is": profile,
		"with a lifecycle": strings.Replace(profile, "classification: deprecated",
			"lifecycle: [{classification: deprecated}]", 1),
		"with an empty field": strings.Replace(profile, "spec:", "status: {status: stale}\nspec:\n  garbageCollection:", 1),
		"with a namespace":    strings.Replace(profile, "{name: metal}", "{name: metal, namespace: garden}", 1),
		"paused":              noImages + "  machineImagesPaused: true\n  machineImageUpdates:\n" + update,
	} {
		if got := planProfiles(t, valid+loginSecret); got.code != exitOK {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestPlanHoldsAProviderToItsCRD(t *testing.T) {
	t.Parallel()
	const provider = `apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata: {name: cluster-api}
spec:
  fetchConfig: {oci: "http://127.0.0.1:1/a", selector: {matchLabels: {a: b}}}
`
	invokeWith(t.Context(), addProviders, provider, "plan", "-f", "-").
		expectFailure(t, "<stdin>:5: CoreProvider cluster-api: spec.fetchConfig: Invalid value")
}
