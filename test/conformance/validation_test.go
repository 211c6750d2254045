package conformance

import (
	"slices"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/features"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
	"github.com/settle/settle/test/conformance/judge"
)

const (
	validSpec = `
type: other
kubernetes: {versions: [{version: 1.34.1}, {version: 1.33.0, classification: supported}]}
regions: [{name: a, zones: [{name: a1}]}]
limits: {maxNodesTotal: 10}
volumeTypes: [{name: _SSD_, class: standard}]
machineTypes: [{name: small, cpu: 1, gpu: 0, memory: 1Gi}]
machineImages: [{name: os, versions: [{version: 2.1.0, classification: supported}, {version: 2.0.0}]}]
`
	past, future = `"2001-01-01T00:00:00Z"`, `"2999-01-01T00:00:00Z"`
)

// A specEdit replaces text in validSpec. field is where the result is refused, or empty if it is valid.
type specEdit struct{ from, to, field string }

func addField(yaml, field string) specEdit {
	return specEdit{"\ntype:", "\n" + yaml + "\ntype:", field}
}

func addVersion(fields, field string) specEdit {
	if field != "" {
		field = "machineImages[0].versions[1]." + field
	}
	return specEdit{"{version: 2.0.0}", "{" + fields + "}", field}
}

var specEdits = []specEdit{
	{"type: other", `type: ""`, "type"},
	{"{version: 1.34.1}, {version: 1.33.0, classification: supported}", "", "kubernetes.versions"},
	{"1.34.1", "v1.34.1", "kubernetes.versions[0].version"},
	{"1.34.1", `"1.34"`, "kubernetes.versions[0].version"},
	{"1.34.1", "1.33.0", "kubernetes.versions[1].version"},
	{"1.34.1", "1.33.1", ""},
	{"1.34.1", "1.33.1, classification: supported", "kubernetes.versions[0].classification"},
	{"1.34.1", "1.34.1, expirationDate: " + future, "kubernetes.versions[0].expirationDate"},
	{"1.34.1", "1.9.1, expirationDate: " + past, ""},

	{"machineImages: [", "machineImages: [] # [", "machineImages"},
	{"machineImages: [", "machineImages: [{name: empty}, ", "machineImages[0].versions"},
	{"machineImages: [", "machineImages: [{name: os, versions: [{version: 3.0.0}]}, ", "machineImages[1].name"},
	{"name: os", "name: a/os", "machineImages[0].name"},
	{"name: os", "name: os, updateStrategy: latest", "machineImages[0].updateStrategy"},
	{"name: os", "name: os, updateStrategy: patch", ""},
	addVersion("version: 2.1.0", "version"),
	addVersion("version: latest", "version"),
	addVersion(`version: "v2"`, ""),
	addVersion(`version: "1.04.0-a-b+c"`, ""),
	addVersion("version: 2.1.1", ""),
	addVersion("version: 2.1.1, classification: supported", "classification"),
	addVersion("version: 2.1.0-usi, classification: supported", "classification"),
	addVersion("version: 2.1.0+1, classification: supported", ""),
	{"2.0.0", "2.1.1, classification: supported, expirationDate: " + past, "machineImages[0].versions[0].classification"},
	{"supported}, {version: 2.0.0",
		"supported, expirationDate: " + past + "}, {version: 2.1.1, classification: supported, expirationDate: " + past, ""},
	addVersion("version: 9.0.0, classification: preview, expirationDate: "+future, ""),
	addVersion("version: 2.0.0, classification: depreciated", "classification"),
	addVersion("version: 2.0.0, classification: expired", "classification"),
	addVersion("version: 2.0.0, classification: unavailable", "classification"),
	addVersion("version: 2.0.0, architectures: [x86_64]", "architectures[0]"),
	addVersion("version: 2.0.0, architectures: [arm64]", ""),
	addVersion("version: 2.0.0, cri: [{name: docker}]", "cri[0].name"),
	addVersion("version: 2.0.0, cri: [{name: containerd, containerRuntimes: [{type: a}, {type: a}]}]",
		"cri[0].containerRuntimes[1].type"),
	addVersion(`version: 2.0.0, kubeletVersionConstraint: ">= 1.30"`, ""),
	addVersion("version: 2.0.0, kubeletVersionConstraint: new", "kubeletVersionConstraint"),
	addVersion("version: 2.0.0, inPlaceUpdates: {supported: true, minVersionForUpdate: old}",
		"inPlaceUpdates.minVersionForUpdate"),
	addVersion("version: 2.0.0, capabilityFlavors: [{architecture: [amd64]}]", "capabilityFlavors[0].architecture"),

	addVersion("version: 2.0.0, lifecycle: [{classification: preview}, {classification: expired, startTime: "+past+"}]",
		""),
	addVersion("version: 2.0.0, lifecycle: [{classification: supported, startTime: "+future+"}]", ""),
	addVersion("version: 2.0.0, classification: preview, lifecycle: [{classification: preview}]", "lifecycle"),
	addVersion("version: 2.0.0, lifecycle: [{classification: old}]", "lifecycle[0].classification"),
	addVersion("version: 2.0.0, lifecycle: [{classification: expired}, {classification: preview, startTime: "+past+"}]",
		"lifecycle[1].classification"),
	addVersion("version: 2.0.0, lifecycle: [{classification: preview, startTime: "+future+
		"}, {classification: expired, startTime: "+past+"}]", "lifecycle[1].startTime"),
	{"2.0.0", "2.1.1, lifecycle: [{classification: supported}]", "machineImages[0].versions[0].classification"},
	{"1.34.1", "1.34.1, lifecycle: [{classification: expired, startTime: " + future + "}]",
		"kubernetes.versions[0].lifecycle"},
	{"1.34.1", "1.34.1, lifecycle: [{classification: preview, startTime: " + future + "}]", ""},

	{"machineTypes: [", "machineTypes: [] # [", "machineTypes"},
	{"name: small", "name: very small", "machineTypes[0].name"},
	{"cpu: 1", "cpu: -1", "machineTypes[0].cpu"},
	{"cpu: 1", "cpu: 1, architecture: arm", "machineTypes[0].architecture"},
	{"cpu: 1", "cpu: 1, storage: {class: a, type: b}", "machineTypes[0].storage"},
	{"cpu: 1", "cpu: 1, storage: {class: a, type: b, size: 1Gi}", ""},
	{"cpu: 1", "cpu: 1, capabilities: {architecture: [amd64]}", "machineTypes[0].capabilities.architecture"},
	{"_SSD_", "fast disk", "volumeTypes[0].name"},
	{"class: standard", `class: ""`, "volumeTypes[0].class"},
	{"regions: [", "regions: [] # [", "regions"},
	{"regions: [", "regions: [{name: a}, ", "regions[1].name"},
	{"{name: a1}", "{name: a1}, {name: a1}", "regions[0].zones[1].name"},
	{"name: a,", "name: a, labels: {a: b c},", "regions[0].labels"},
	{"maxNodesTotal: 10", "maxNodesTotal: 0", "limits.maxNodesTotal"},
	addField("caBundle: text", "caBundle"),
	addField("seedSelector: {matchExpressions: [{key: a, operator: Is}]}", "seedSelector.matchExpressions[0].operator"),

	addField("bastion: {}", "bastion"),
	addField("bastion: {machineType: {name: large}}", "bastion.machineType.name"),
	addField("bastion: {machineImage: {name: other}}", "bastion.machineImage.name"),
	addField("bastion: {machineImage: {name: os}, machineType: {name: small}}", ""),
	addField("bastion: {machineImage: {name: os, version: 2.1.0}}", ""),
	addField("bastion: {machineImage: {name: os, version: 2.0.0}}", "bastion.machineImage.version"),
	{"1Gi}]", "1Gi, architecture: arm64}]\nbastion: {machineImage: {name: os}, machineType: {name: small}}",
		"bastion.machineImage.name"},

	addField("machineCapabilities: [{name: architecture, values: [amd64]}, {name: feature, values: [usi]}]", ""),
	addField("machineCapabilities: [{name: feature, values: [usi]}]", "machineCapabilities"),
	addField("machineCapabilities: [{name: architecture, values: [x86]}]", "machineCapabilities[0].values[0]"),
	addField("machineCapabilities: [{name: architecture, values: [amd64]}, {name: feature, values: [_usi]}]",
		"machineCapabilities[1].values[0]"),
	addField("machineCapabilities: [{name: architecture, values: [amd64]}, {name: gardener-a, values: [b]}]",
		"machineCapabilities[1].name"),
	{"1Gi}]", "1Gi, capabilities: {architecture: [arm64]}}]\nmachineCapabilities: [{name: architecture, values: [amd64]}]",
		"machineTypes[0].capabilities.architecture[0]"},
	{"1Gi}]", "1Gi, architecture: arm64, capabilities: {architecture: [amd64]}}]\nmachineCapabilities: [{name: " +
		"architecture, values: [amd64]}]", "machineTypes[0].architecture"},
}

// editedProfile returns nil if one edit takes away the text of another.
func editedProfile(edits ...specEdit) *gardenv1beta1.CloudProfile {
	text := validSpec
	for _, edit := range edits {
		if !strings.Contains(text, edit.from) {
			return nil
		}
		text = strings.Replace(text, edit.from, edit.to, 1)
	}
	p := &gardenv1beta1.CloudProfile{}
	if yaml.UnmarshalStrict([]byte(text), &p.Spec) != nil {
		return nil
	}
	p.Name, p.Spec = "profile", render.Defaulted(&p.Spec)
	return p
}

func refusedFields(spec, live *gardenv1beta1.CloudProfileSpec) (fields []string) {
	for _, err := range validation.Check(spec, live, time.Now()) {
		fields = append(fields, strings.TrimPrefix(err.Field, "spec."))
	}
	return fields
}

func TestTheOfflineRulesAreGardeners(t *testing.T) {
	allowLifecycles(t)
	for _, edit := range specEdits {
		p := editedProfile(edit)
		if p == nil {
			t.Fatalf("%+v gives no profile", edit)
		}
		ours, theirs := refusedFields(&p.Spec, nil), judge.Validate(p)
		if edit.field == "" && (ours != nil || theirs != nil) ||
			edit.field != "" && (!slices.Contains(ours, edit.field) || theirs == nil) {
			t.Errorf("%+v: we refuse %q, and Gardener says: %v", edit, ours, theirs)
		}
	}
}

func TestTheOfflineRulesRefuseNothingThatGardenerAccepts(t *testing.T) {
	allowLifecycles(t)
	edits := append(slices.Clone(specEdits),
		specEdit{from: "maxNodesTotal: 10", to: "maxNodesTotal: 20"},
		addField("machineCapabilities: [{name: architecture, values: [amd64, arm64]}]", ""))
	profiles := make([]*gardenv1beta1.CloudProfile, len(edits))
	for i, edit := range edits {
		profiles[i] = editedProfile(edit)
	}
	for i, first := range edits {
		for j, second := range edits {
			if p := editedProfile(first, second); p != nil && refusedFields(&p.Spec, nil) != nil && judge.Validate(p) == nil {
				t.Errorf("%+v with %+v: only we refuse %q", first, second, refusedFields(&p.Spec, nil))
			}
			if first.field != "" {
				continue
			}
			ours := refusedFields(&profiles[j].Spec, &profiles[i].Spec)
			if ours != nil && judge.ValidateUpdate(profiles[i], profiles[j]) == nil {
				t.Errorf("from %+v to %+v: only we refuse %q", first, second, ours)
			}
		}
	}
	higher, lower := profiles[len(specEdits)], editedProfile()
	ours := refusedFields(&lower.Spec, &higher.Spec)
	if !slices.Equal(ours, []string{"limits.maxNodesTotal"}) || judge.ValidateUpdate(higher, lower) == nil {
		t.Errorf("of a lower limit we refuse %q, and Gardener says: %v", ours, judge.ValidateUpdate(higher, lower))
	}
}

// allowLifecycles opens the gate for a test, which must not be parallel.
func allowLifecycles(t *testing.T) {
	set := func(open bool) {
		if err := features.DefaultFeatureGate.SetFromMap(map[string]bool{
			string(features.VersionClassificationLifecycle): open,
		}); err != nil {
			t.Fatal(err)
		}
	}
	set(true)
	t.Cleanup(func() { set(false) })
}
