package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const gatedProfile = `apiVersion: cloudprofilesync.cobaltcore.dev/v1alpha1
kind: ManagedCloudProfile
metadata: {name: metal}
spec:
  cloudProfile:
    type: test
    kubernetes: {versions: [{version: 1.32.0, expirationDate: "2100-06-01T00:00:00Z"}, {version: 1.33.5}]}
    machineImages: [{name: os, versions: [{version: 1.0.0}, {version: 2.0.0}]}]
    machineTypes:
    - {name: large, cpu: "8", gpu: "0", memory: 8Gi}
    - {name: small, cpu: "2", gpu: "0", memory: 2Gi}
    volumeTypes: [{name: ssd, class: standard}, {name: disk, class: standard}, {name: tape, class: standard}]
    regions: [{name: north, zones: [{name: a}, {name: b}]}, {name: south}]
---
`

// gatedShoots use the same, but the second has a NamespacedCloudProfile that defines some of it.
const gatedShoots = `
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata: {namespace: x, name: plain}
spec:
  cloudProfileName: metal
  ` + gatedShootSpec + `
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata: {namespace: x, name: child}
spec:
  cloudProfile: {kind: NamespacedCloudProfile, name: own}
  ` + gatedShootSpec + `
apiVersion: core.gardener.cloud/v1beta1
kind: NamespacedCloudProfile
metadata: {namespace: x, name: own}
spec:
  parent: {kind: CloudProfile, name: metal}
  machineTypes: [{name: large}]
  kubernetes: {versions: [{version: 1.32.0, expirationDate: "2101-01-01T00:00:00Z"}]}
---
`

const gatedShootSpec = `region: north
  kubernetes: {version: 1.32.0}
  provider:
    workers:
    - {machine: {type: large, image: {name: os, version: 1.0.0}}, volume: {type: ssd}, dataVolumes: [{type: disk}],
      zones: [a]}
---`

func TestPlanNamesTheShootsThatAChangeDisrupts(t *testing.T) {
	t.Parallel()
	live := planProfiles(t, gatedProfile).succeeded(t).stdout
	const one, both = ", which disrupts 1 Shoot: x/plain", ", which disrupts 2 Shoots: x/child, x/plain"
	for change, want := range map[[2]string]string{
		{"name: large", "name: huge"}:                 "machine type large is taken away" + one,
		{"name: large", "usable: false, name: large"}: "machine type large is no longer usable" + one,
		{"name: ssd", "name: nvme"}:                   "volume type ssd is taken away" + both,
		{"name: disk", "usable: false, name: disk"}:   "volume type disk is no longer usable" + both,
		{"name: north", "name: west"}:                 "region north is taken away" + both,
		{"{name: a}, ", ""}:                           "zone a of region north is taken away" + both,
		{"name: a}", "name: a, unavailableMachineTypes: [large]}"}: "machine type large becomes unavailable in zone a" +
			both,
		{"name: a}", "name: a, unavailableVolumeTypes: [ssd]}"}: "volume type ssd becomes unavailable in zone a" + both,
		{"2100-06", "2100-05"}: "Kubernetes 1.32.0 expires at 2100-05-01T00:00:00Z, " +
			"and not at 2100-06-01T00:00:00Z" + one,
		{"1.0.0}", `1.0.0, expirationDate: "2100-01-01T00:00:00Z"}`}: "os 1.0.0 expires at 2100-01-01T00:00:00Z, " +
			"and had no date" + both,
		{"1.0.0}", `1.0.0, kubeletVersionConstraint: ">=1.33"}`}: "os 1.0.0 no longer admits kubelet 1.32.0" + both,

		{"1.0.0}", `1.0.0, lifecycle: [{classification: expired}]}`}: "os 1.0.0 becomes expired at once, by its lifecycle" +
			both,

		{"1.0.0}", `1.0.0, lifecycle: [{classification: supported, startTime: "2100-01-01T00:00:00Z"}]}`}: "os 1.0.0 " +
			"becomes unavailable at once, by its lifecycle" + both,

		{"name: small", "name: tiny"}: "",
		{"name: tape", "name: film"}:  "",
		{", {name: b}", ""}:           "",
		{", {name: south}", ""}:       "",
		{"2100-06", "2100-07"}:        "",
		{"{version: 1.0.0}, ", ""}:    "", // it stays for its Shoots
	} {
		input := strings.Replace(gatedProfile, change[0], change[1], 1) + gatedShoots + live
		got, code := planProfiles(t, input, "-o", "diff", "--fail-on=disruption"), exitOK
		if want != "" {
			code = exitFindings
		}
		if got.code != code || !strings.Contains(got.stdout, "--- live/") || strings.Count(got.stdout, "disrupts") != code ||
			!strings.Contains(got.stdout, want) {
			t.Errorf("%q gives %+v\nwant exit code %d and %q", change, got, code, want)
		}
	}
}

func TestAPoolThatNoFlavorFitsIsDisrupted(t *testing.T) {
	t.Parallel()
	profile := strings.NewReplacer(
		"    type: test\n", "    type: test\n    machineCapabilities: [{name: architecture, values: [amd64]}, {name: boot, "+
			"values: [uefi, bios]}]\n",
		"name: large", "capabilities: {boot: [uefi]}, name: large", "1.0.0}", "1.0.0, capabilityFlavors: [{boot: [uefi]}]}",
	).Replace(gatedProfile)
	live := planProfiles(t, profile).succeeded(t).stdout
	for _, old := range []string{"capabilities: {boot: [uefi]", "capabilityFlavors: [{boot: [uefi]"} {
		got := planProfiles(t, strings.Replace(profile, old, strings.Replace(old, "uefi", "bios", 1), 1)+gatedShoots+live,
			"--fail-on=disruption")
		if got.code != exitFindings ||
			!strings.Contains(got.stderr, "has a flavor that fits machine type large, which disrupts 1 Shoot: x/plain") {
			t.Errorf("with another %s: %+v", old, got)
		}
	}
}

func TestTheGateSaysWhenItCannotSeeTheShoots(t *testing.T) {
	t.Parallel()
	const missing = "the files lack their NamespacedCloudProfiles: x/own"
	input := gatedProfile + strings.Replace(gatedShoots, "{namespace: x, name: own}", "{namespace: x, name: other}", 1)
	planProfiles(t, input, "-o", "markdown").succeeded(t, missing)
	planProfiles(t, input, "--fail-on=disruption").expectFailure(t, missing)
	planProfiles(t, gatedProfile, "--fail-on=disruption", "-o", "markdown").succeeded(t, "no Shoot is among the files")
}

func TestEveryFormatCanGate(t *testing.T) {
	t.Parallel()
	live := planProfiles(t, gatedProfile).succeeded(t).stdout
	input := strings.NewReplacer("name: large", "name: huge", ", {version: 2.0.0}", "").Replace(gatedProfile) +
		gatedShoots + live
	for _, format := range []string{"markdown", "html", "json"} {
		planProfiles(t, input, "-o", format).succeeded(t, "machine type large is taken away", "x/plain")
		for _, failOn := range []string{"change", "disruption"} {
			if got := planProfiles(t, input, "-o", format, "--fail-on", failOn); got.code != exitFindings || got.stdout == "" {
				t.Errorf("%s, on a %s: %+v", format, failOn, got)
			}
		}
	}
	var list planList
	if err := json.Unmarshal([]byte(planProfiles(t, input, "-o", "json").stdout), &list); err != nil {
		t.Fatal(err)
	}
	reasons, _ := json.Marshal(list.CloudProfiles[0].Changes)
	const want = `[{"imageName":"os","version":"2.0.0","action":"remove","old":{"classification":"unclassified"},` +
		`"new":null,` +
		`"reason":"it is not in the base, and the image has no source","shoots":0}] ` +
		`[{{MachineType large machine type large is taken away} [x/plain]}]`
	if got := fmt.Sprint(string(reasons), " ", list.CloudProfiles[0].Disruptions); got != want || len(list.Items) != 1 {
		t.Errorf("got %s\nwant %s", got, want)
	}
	planProfiles(t, input, "--fail-on=error").expectFailure(t, "choose from change, disruption")
	planProfiles(t, input, "--prune").expectFailure(t, "--kubeconfig")
}

func TestOfflineAsksNoSourceAndNeedsNoCredential(t *testing.T) {
	t.Parallel()
	registry, profile := policyProfile(t, "1.0.0", "2.0.0")
	live := planProfiles(t, profile).succeeded(t).stdout + "---\n" + shootOn("a", "1.0.0")
	profile = strings.Replace(profile, loginSecret, "", 1)
	registry.TakeCounts()
	got := planProfiles(t, profile+live, "--offline", "-o", "diff")
	if got != (invocation{stderr: "Nothing would change.\n"}) {
		t.Errorf("with no edit: %+v", got)
	}
	got = planProfiles(t, withPolicy(profile, "{keepLines: 1}")+live, "--offline", "--fail-on=disruption")
	if got.code != exitFindings || !strings.Contains(got.stderr, "gardenlinux 1.0.0 expires at") {
		t.Errorf("with a line closed: %+v", got)
	}
	if got := planProfiles(t, profile, "--offline"); got.code != exitOK ||
		!strings.Contains(got.stderr, "no version of image gardenlinux is published") {
		t.Errorf("with no live profile: %+v", got)
	}
	if n := registry.Counts().Total; n > 0 {
		t.Errorf("the registry got %d requests", n)
	}
}
