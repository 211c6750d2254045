package importer_test

import (
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/importer"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read reads as kubectl does.
func read[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	must(t, yaml.Unmarshal([]byte(text), &value))
	return &value
}

func convert(t *testing.T, text string) (manifest string, undeclared, differences []string) {
	t.Helper()
	profile := read[gardenv1beta1.CloudProfile](t, text)
	m, undeclared, err := importer.Convert(profile)
	must(t, err)
	printed, err := importer.Marshal(m)
	must(t, err)
	differences, err = importer.Verify(read[v1alpha1.ManagedCloudProfile](t, string(printed)), profile,
		*read[map[string]any](t, text), now)
	must(t, err)
	return string(printed), undeclared, differences
}

const handWritten = `
metadata:
  name: cloud
  uid: 1b1c
  finalizers: [gardener]
  labels: {team: "no", app.kubernetes.io/managed-by: Helm, provider.extensions.gardener.cloud/other: "true",
    settle.dev/owner: x}
  annotations: {meta.helm.sh/release-name: r, note: "two\nlines\n"}
spec:
  regions: [{zones: [{name: "1"}], name: north}]
  machineTypes: [{memory: 8192Mi, gpu: 0, cpu: 0.5, name: small, usable: false}]
  providerConfig: {machineImages: [{versions: [{urn: "a:b", version: "1.10"}], name: os}], kind: Config,
    count: 9007199254740993, none: null}
  machineImages:
  - name: os
    versions:
    - {version: "1.10", lifecycle: [{classification: supported},
      {classification: expired, startTime: "2031-01-01T01:00:00+01:00"}]}
    - {version: 1.2.0, classification: deprecated, expirationDate: "2020-01-01T00:00:00Z"}
  kubernetes: {versions: [{version: 1.33.5}, {version: 1.32.1}]}
  type: other
status: {unknown: true}
`

func TestAnImportIsTheProfileAsAPersonWouldWriteIt(t *testing.T) {
	t.Parallel()
	manifest, undeclared, differences := convert(t, handWritten)
	diff := cmp.Diff(`apiVersion: cloudprofilesync.cobaltcore.dev/v1alpha1
kind: ManagedCloudProfile
metadata:
  name: cloud
spec:
  adopt: true
  cloudProfileMetadata:
    labels:
      team: "no"
    annotations:
      note: |
        two
        lines
  cloudProfile:
    type: other
    kubernetes:
      versions:
        - version: 1.33.5
        - version: 1.32.1
    machineImages:
      - name: os
        versions:
          - version: "1.10"
            lifecycle:
              - classification: supported
              - classification: expired
                startTime: "2031-01-01T00:00:00Z"
          - version: 1.2.0
            expirationDate: "2020-01-01T00:00:00Z"
            classification: deprecated
    machineTypes:
      - name: small
        cpu: 500m
        gpu: "0"
        memory: 8Gi
        usable: false
    regions:
      - name: north
        zones:
          - name: "1"
    providerConfig:
      kind: Config
      count: 9007199254740993
      machineImages:
        - name: os
          versions:
            - version: "1.10"
              urn: a:b
      none: null
`, manifest)
	if diff != "" {
		t.Error(diff)
	}
	want := "app.kubernetes.io/managed-by provider.extensions.gardener.cloud/other settle.dev/owner " +
		"meta.helm.sh/release-name"
	if got := strings.Join(undeclared, " "); got != want || differences != nil {
		t.Errorf("undeclared are %s, and the differences %q", got, differences)
	}
}

func TestArchitecturesThatGardenerTakesFromFlavorsAreNoDifference(t *testing.T) {
	t.Parallel()
	_, _, differences := convert(t, `
spec:
  machineCapabilities: [{name: architecture, values: [amd64, arm64]}]
  machineImages: [{name: os,
    versions: [{version: 1.0.0, capabilityFlavors: [{architecture: [arm64]}, {architecture: [amd64]}]}]}]
`)
	if differences != nil {
		t.Errorf("got %q", differences)
	}
}

func TestAnyTextReadsBackAsItWas(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"", "y", "Off", "~", "null", "1e3", "0o17", "1_000", "12:30", "2030-01-01", "<<", "=", "- a", "a: b", " a", "\ta\nb",
		"\n a\n\n", "a\r\nb", "\u0085\u2028\x7f", "#", strings.Repeat("long  words ", 30),
	} {
		want := map[string]string{text: text}
		printed, err := importer.Marshal(&v1alpha1.ManagedCloudProfile{
			Spec: v1alpha1.ManagedCloudProfileSpec{CloudProfileMetadata: v1alpha1.Metadata{Annotations: want}},
		})
		must(t, err)
		got := read[v1alpha1.ManagedCloudProfile](t, string(printed)).Spec.CloudProfileMetadata.Annotations
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestNothingIsLostInSilence(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ old, new, want string }{
		{"type: other", "type: other\n  future: {a: 1}", "spec.future is unknown"},
		{"  uid:", "  lables: {a: b}\n  uid:", "metadata.lables is unknown"},
		{"{version: 1.3", "{fips: false, version: 1.3", "spec.kubernetes.versions[0].fips (and 1 more like it) is unknown"},
		{"  - name: os", "  - name: empty\n  - name: os", `spec.machineImages is [{"name":"empty"`},
	} {
		_, _, got := convert(t, strings.ReplaceAll(handWritten, c.old, c.new))
		if len(got) != 1 || !strings.HasPrefix(got[0], c.want) {
			t.Errorf("with %q: got %q, want %q", c.new, got, c.want)
		}
	}
}
