package importer_test

import (
	"strings"
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/importer"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

var registry = v1alpha1.OCIRepository{Registry: "registry.example.com", Repository: "os"}

func propose(
	t *testing.T, spec string, sources importer.Sources, offers importer.Offers,
) (*v1alpha1.ManagedCloudProfileSpec, string) {
	t.Helper()
	m, _, err := importer.Convert(&gardenv1beta1.CloudProfile{Spec: *read[gardenv1beta1.CloudProfileSpec](t, spec)})
	must(t, err)
	must(t, importer.AddSources(m, sources))
	notes, err := importer.Propose(m, offers, now)
	must(t, err)
	must(t, render.Validate(&m.Spec))
	return &m.Spec, strings.Join(notes, "\n")
}

// versions turns "1.0.0 2.0.0,classification:preview" into YAML.
func versions(short string) string {
	long := strings.NewReplacer(" ", "}, {version: ", ",", ", ", "classification:", "classification: ", "until:",
		"expirationDate: ")
	return "[{version: " + long.Replace(short) + "}]"
}

func expectYAML(t *testing.T, got any, want string) {
	t.Helper()
	text, err := yaml.Marshal(got)
	must(t, err)
	if diff := cmp.Diff(read[any](t, want), read[any](t, string(text))); diff != "" {
		t.Error(diff)
	}
}

const (
	supported  = ",classification:supported"
	preview    = ",classification:preview"
	deprecated = ",classification:deprecated"
	untilJune  = `,until:"2030-06-01T00:00:00Z"`
	expired    = `,until:"2029-06-01T00:00:00Z"`
)

func TestAPolicyContinuesTheLinesThatAreAlive(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ strategy, listed, alsoOffered, policy, newStrategy string }{
		"a line that is deprecated or expired gets no new life": {
			listed: "1.0.0" + expired + " 2.0.0" + deprecated + " 3.1.0" + supported + " 4.0.0" + preview, alsoOffered: "5.0.0",
			policy: `{versions: ">=3", line: Major, keepLines: 2}`, newStrategy: "minor",
		},
		"lines that were passed over stay out": {
			listed: "10.0.0 20.0.0 25.0.0" + deprecated + " 30.0.0 31.0.0", alsoOffered: "15.0.0",
			policy: `{versions: "10.x || 20.x || >=30", line: Major, keepLines: 4}`, newStrategy: "minor",
		},
		"the current version's date ends its line, unless a preview outlives it": {
			listed:      "1.1.0" + untilJune + " 2.1.0" + untilJune + " 2.2.0" + preview + " 3.0.0" + untilJune + " 3.1.0",
			alsoOffered: "0.1.0",
			policy:      `{versions: ">=1", line: Major, keepLines: 3, endOfLife: {"1": "2030-06-01T00:00:00Z"}}`,
			newStrategy: "minor",
		},
		"minors with patches of their own are lines": {
			listed: "15.5.3 15.6.1", alsoOffered: "15.4.1",
			policy: `{versions: ">=15.5", line: Minor, keepLines: 2}`, newStrategy: "patch",
		},
		"and Shoots can still leave their major": {
			listed: "15.5.3 15.6.1 16.0.1", alsoOffered: "15.4.1",
			policy: `{versions: ">=15.5", line: Minor, keepLines: 3}`, newStrategy: "minor",
		},
		"the user's strategy stays": {
			strategy: "updateStrategy: patch, ", listed: "1.1.0 1.2.0", alsoOffered: "1.3.0",
			policy: `{versions: ">=1.1", line: Minor, keepLines: 2}`, newStrategy: "patch",
		},
		"with nothing alive the highest line goes on": {
			listed: "1.0.0" + expired + " 2.0.0" + deprecated, alsoOffered: "2.1.0",
			policy: `{versions: ">=2", line: Major, keepLines: 1}`, newStrategy: "minor",
		},
	} {
		t.Run(name, func(t *testing.T) {
			offered := read[gardenv1beta1.CloudProfileSpec](t,
				"machineImages: [{name: os, versions: "+versions(c.listed+" "+c.alsoOffered)+"}]")
			spec, _ := propose(t, "{type: local, machineImages: [{name: os, "+c.strategy+"versions: "+versions(c.listed)+"}]}",
				importer.Sources{Image: v1alpha1.ImageSource{OCI: &v1alpha1.OCISource{OCIRepository: registry}}},
				importer.Offers{Images: offered})
			expectYAML(t, spec.MachineImageUpdates[0].Policy, c.policy)
			expectYAML(t, spec.CloudProfile.MachineImages, "[{name: os, updateStrategy: "+c.newStrategy+"}]")
		})
	}
}

func TestKubernetesGetsNoMinorThatIsNotListed(t *testing.T) {
	t.Parallel()
	spec, notes := propose(t, "{type: local, kubernetes: {versions: "+
		versions("1.33.1"+preview+" 1.32.4"+untilJune+" 1.32.1 1.31.9"+deprecated)+"}}",
		importer.Sources{Kubernetes: &registry}, importer.Offers{
			KubernetesTags: []string{"latest", "v1.34.0", "v1.33.1", "v1.32.4"},
		})
	expectYAML(t, spec.KubernetesUpdate.Policy,
		`{versions: ">=1.32 <1.34", keepLines: 2, endOfLife: {"1.32": "2030-06-01T00:00:00Z"}}`)
	expectYAML(t, spec.CloudProfile.Kubernetes.Versions, versions("1.32.1"+deprecated+" 1.31.9"+deprecated))
	if !strings.Contains(notes, "Kubernetes 1.33.1 is a preview") ||
		!strings.Contains(notes, "1.32.1, 1.31.9 stays in the base") {
		t.Errorf("the notes are:\n%s", notes)
	}
}

func TestTheBaseKeepsWhatTheSourceAndTheTemplateWouldChange(t *testing.T) {
	t.Parallel()
	expand := strings.NewReplacer(
		"NEW", `cri: [{name: containerd, containerRuntimes: [{type: gvisor}]}], kubeletVersionConstraint: ">= 1.30"`,
		"INPLACE", "inPlaceUpdates: {supported: true, minVersionForUpdate: 1.4.0}",
		"STAGES", `lifecycle: [{classification: supported}, {classification: deprecated, startTime: "2030-06-01T00:00:00Z"}]`,
	).Replace
	glance := &v1alpha1.GlanceSource{AuthURLFormat: "https://keystone.example.com",
		ApplicationCredential: &v1alpha1.ApplicationCredential{
			ID: "id", Secret: v1alpha1.SecretReference{Namespace: "garden", Name: "glance", Key: "secret"},
		}}
	spec, _ := propose(t, expand(`
type: openstack
regions: [{name: a}, {name: unmapped}]
machineImages:
- name: other
  versions: [{version: 1.7.0}]
- name: os
  versions:
  - {version: 1.7.0, NEW, INPLACE}
  - {version: 1.6.0, NEW, INPLACE, architectures: [amd64, arm64]}
  - {version: 1.5.0, NEW, INPLACE, STAGES}
  - {version: 1.4.0, NEW, INPLACE}
  - {version: 1.3.0, classification: deprecated}
  - {version: 1.2.0, expirationDate: "2029-01-01T00:00:00Z"}
  - {version: 1.1.0, classification: deprecated}
providerConfig:
  keystoneURL: stays
  machineImages:
  - {name: other, versions: [{version: 1.7.0, regions: [{name: a, id: "7"}]}]}
  - name: os
    versions:
    - {version: 1.7.0, regions: [{name: a, id: "7", architecture: amd64}]}
    - {version: 1.4.0, regions: [{name: a, id: older-upload}]}
    - {version: 1.3.0, regions: [{name: a, id: "3"}], image: fallback}
    - {version: 1.2.0, regions: [{name: a, id: "2", unknown: key}]}
    - {version: 1.1.0, regions: [{name: a, id: "1"}]}
`), importer.Sources{ImageName: "os", Image: v1alpha1.ImageSource{Glance: glance}},
		importer.Offers{Images: read[gardenv1beta1.CloudProfileSpec](t, `
machineImages: [{name: os, versions: `+versions("1.2.0 1.3.0 1.4.0 1.5.0 1.6.0 1.7.0")+`}]
providerConfig:
  machineImages:
  - name: os
    versions:
    - {version: 1.7.0, regions: [{name: a, id: "7"}]}
    - {version: 1.4.0, regions: [{name: a, id: "4"}]}
    - {version: 1.3.0, regions: [{name: a, id: "3"}]}
    - {version: 1.2.0, regions: [{name: a, id: "2"}]}
`)})
	updates := spec.MachineImageUpdates
	expectYAML(t, []any{
		len(updates), updates[0].Source.Glance.Regions, updates[1].Source.Glance.Architecture, updates[1].Provider,
	},
		"[2, [a], arm64, {openStack: {}}]")
	expectYAML(t, updates[0].VersionTemplate, expand("{NEW, INPLACE}"))
	expectYAML(t, spec.CloudProfile.MachineImages[1].Versions, expand(`
- {version: 1.6.0, architectures: [amd64, arm64]}
- {version: 1.5.0, NEW, INPLACE, STAGES}
- {version: 1.3.0, cri: [{name: containerd}], kubeletVersionConstraint: ">= 0.0.0", inPlaceUpdates: {supported: false}}
- {version: 1.1.0, classification: deprecated}
`))
	expectYAML(t, spec.CloudProfile.ProviderConfig, `
keystoneURL: stays
machineImages:
- {name: other, versions: [{version: 1.7.0, regions: [{name: a, id: "7"}]}]}
- name: os
  versions:
  - {version: 1.4.0, regions: [{name: a, id: older-upload}]}
  - {version: 1.3.0, regions: [{name: a, id: "3"}], image: fallback}
  - {version: 1.2.0, regions: [{name: a, id: "2", unknown: key}]}
  - {version: 1.1.0, regions: [{name: a, id: "1"}]}
`)
}
