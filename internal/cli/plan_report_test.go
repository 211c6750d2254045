package cli

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// succeeded fails the test unless the command exited with 0 and printed all the parts.
func (got invocation) succeeded(t *testing.T, parts ...string) invocation {
	t.Helper()
	if got.code != exitOK {
		t.Fatalf("got %+v, want exit code 0", got)
	}
	for _, part := range parts {
		if !strings.Contains(got.stdout, part) {
			t.Errorf("the output lacks %q:\n%s", part, got.stdout)
		}
	}
	return got
}

const staticProfile = `apiVersion: cloudprofilesync.cobaltcore.dev/v1alpha1
kind: ManagedCloudProfile
metadata: {name: metal}
spec:
  cloudProfile:
    type: other
    kubernetes: {versions: [{version: 1.33.5}]}
    machineTypes: [{name: small, cpu: 1, gpu: 0, memory: 1Gi}]
    regions: [{name: a}]
    machineImages:
    - name: gardenlinux
      versions: [{version: 1.0.0}, {version: 2.0.0}]
---
`

func shootOn(name, version string) string {
	return `{apiVersion: core.gardener.cloud/v1beta1, kind: Shoot, metadata: {name: ` + name + `, namespace: dev},
  spec: {cloudProfile: {name: metal}, region: a, kubernetes: {version: 1.33.5}, provider: {workers: [
    {name: a, machine: {type: small, architecture: amd64, image: {name: gardenlinux, version: ` + version + `}}}]}}}`
}

func TestPlanTakesTheLiveStateFromTheFiles(t *testing.T) {
	t.Parallel()
	live := planProfiles(t, staticProfile).succeeded(t).stdout + "---\n"
	got := planProfiles(t, staticProfile+live, "-o", "markdown").succeeded(t, "Nothing would change.")
	if got.stderr != "" {
		t.Errorf("against its own output it warns: %s", got.stderr)
	}
	byHand := strings.NewReplacer("cloudprofilesync.cobaltcore.dev/v1alpha1", "core.gardener.cloud/v1beta1",
		"Managed", "", "  cloudProfile:\n", "").Replace(staticProfile)
	planProfiles(t, staticProfile+byHand, "-o", "diff").succeeded(t) // Gardener's defaults are no change
	exported := strings.Replace(live, "name: metal", "name: metal\n  uid: a-uid", 1)
	planProfiles(t, staticProfile+exported, "-o", "markdown").succeeded(t, "- the CloudProfile has no owner")

	users := "{apiVersion: v1, kind: List, items: [" + strings.Join([]string{
		shootOn("a", "1.0.0"), shootOn("a", "1.0.0"), shootOn("moved", "1.0.0"), shootOn("moved", "2.0.0"),
		strings.Replace(shootOn("elsewhere", "1.0.0"), "metal", "other", 1),
		strings.Replace(shootOn("b", "1.0.0"), "name: metal", "name: child, kind: NamespacedCloudProfile", 1),
		"{apiVersion: core.gardener.cloud/v1beta1, kind: NamespacedCloudProfile, metadata: {name: child, namespace: dev}," +
			" spec: {parent: {name: metal}}}",
	}, ",") + "]}\n"
	edited := strings.Replace(staticProfile, "{version: 1.0.0}, ", "", 1)
	planProfiles(t, edited+live+users, "-o", "markdown").
		succeeded(t, "| gardenlinux 1.0.0 | unclassified | deprecated | no date | 2 |")
	planProfiles(t, edited+live, "-o", "markdown").
		succeeded(t, "| gardenlinux 1.0.0 | unclassified | removed | no date | 0 |")
	planProfiles(t, edited+live+users, "-o", "html").succeeded(t, "dev/a, dev/b</p>", "1.33.5", "</html>")

	// What cannot be read must not pass for absent.
	planProfiles(t, staticProfile+
		strings.Replace(live, "version: 2.0.0", "version: 2.0.0\n      expirationDate: 2030-01-01", 1)).
		expectFailure(t, "CloudProfile metal: spec.machineImages[0].versions[1].expirationDate")
	for change, message := range map[[2]string]string{
		{"1.33.5", "1.30"}:                                   `Shoot dev/a: spec.kubernetes.version: expected text`,
		{"v1beta1", "v1"}:                                    "write core.gardener.cloud/v1beta1",
		{"kind: Shoot", "kind: Shoots"}:                      "did you mean Shoot?",
		{"name: a, namespace", "generateName: a, namespace"}: "metadata.name is missing",
	} {
		planProfiles(t, staticProfile+strings.Replace(shootOn("a", "1.0.0"), change[0], change[1], 1)).
			expectFailure(t, message)
	}
}

func TestAReportNamesChangesOutsideTheVersions(t *testing.T) {
	t.Parallel()
	live := planProfiles(t, staticProfile).succeeded(t).stdout
	for change, want := range map[[2]string]string{
		{"memory: 1Gi", "memory: 2Gi"}: `spec.machineTypes\[name=small\].memory`,
		{"- name: gardenlinux", "- name: gardenlinux\n      updateStrategy: patch"}: "spec.machineImages." +
			"gardenlinux.updateStrategy",
		{"{version: 2.0.0}", "{version: 2.0.0, architectures: [arm64]}"}: "architectures of 1 version of " +
			"gardenlinux",
		{"{version: 1.0.0}, {version: 2.0.0}", "{version: 2.0.0}, {version: 1.0.0}"}: "the order of a list",

		{"name: small", "name: tiny"}: `spec.machineTypes\[name=small\]` + "\n- " + `spec.machineTypes\[name=tiny\]`,
		{"  cloudProfile:", "  cloudProfileMetadata: {labels: {team: a}}\n  cloudProfile:"}:      "metadata.labels.team",
		{"  cloudProfile:", "  cloudProfileMetadata: {annotations: {note: a}}\n  cloudProfile:"}: "metadata.annotations.note",
	} {
		planProfiles(t, strings.Replace(staticProfile, change[0], change[1], 1)+live, "-o", "markdown").
			succeeded(t, "but other fields would change", "change:\n\n- "+want+"\n")
	}
}

func TestAtTakesOnlyAWholeTime(t *testing.T) {
	t.Parallel()
	for at, message := range map[string]string{
		"2030-01-31":           "write 2030-01-31T00:00:00Z",
		"2030-01-31T00:00:00":  "must be an RFC 3339 time with a zone",
		"720h":                 "must be an RFC 3339 time",
		"":                     "must be an RFC 3339 time",
		"0001-01-01T00:00:00Z": "the year must be from 1970",
	} {
		planProfiles(t, staticProfile, "--at", at).expectFailure(t, message)
	}
	planProfiles(t, staticProfile, "--at", "2999-01-31T01:00:00+02:00", "-o", "markdown").
		succeeded(t, "by 2999-01-30 23:00 UTC")
	planProfiles(t, staticProfile, "--at", "2001-01-31t00:00:00z", "-o", "markdown").
		succeeded(t, "at 2001-01-31 00:00 UTC")
}

func TestWhatIsRefusedTodayIsRefusedAtALaterTime(t *testing.T) {
	t.Parallel()
	const supported = "classification: supported, expirationDate: 2900-01-01T00:00:00Z}"
	twice := strings.Replace(staticProfile, "{version: 1.0.0}", "{version: 1.0.0, "+supported+", {version: 1.0.1, "+
		supported, 1)
	planProfiles(t, twice, "--at", "2999-01-01T00:00:00Z", "-o", "html").expectFailure(t, "only one version of a minor")
}

func TestAReportListsOtherKindsWithoutTheirValues(t *testing.T) {
	t.Parallel()
	secret := func(name, value string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"key": value}}
	}
	add := func(a *app) {
		addNotePlanner(a)
		a.planners[0].plan = func(context.Context, planInput) ([]planned, error) {
			return []planned{
				{desired: secret("new", "s3cret")}, {live: secret("old", "s3cret"), notes: []string{"unused"}},
				{desired: secret("edited", "s3cret"), live: secret("edited", "")},
				{desired: secret("same", "s3cret"), live: secret("same", "s3cret")},
			}, nil
		}
	}
	for format, want := range map[string]string{
		"markdown": "| Secret new | create |  |\n| Secret old | delete | unused |\n| Secret edited | update |  |\n",
		"html":     "<td>Secret old</td><td>delete</td>",
	} {
		got := invokeWith(t.Context(), add, noteYAML, "plan", "-f", "-", "-o", format, "--at", exampleTime).
			succeeded(t, "3 objects would change", want)
		if strings.Contains(got.stdout, "s3cret") || got.stderr != "Note a: --at makes no difference to this kind\n" {
			t.Errorf("got %+v", got)
		}
	}
}
