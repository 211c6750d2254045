package render_test

import (
	"strings"
	"testing"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func TestValidateNamesTheField(t *testing.T) {
	const (
		repository = "registry: registry.example, repository: os"
		metal      = "provider: {ironcoreMetal: {registry: r, repository: r}}"
		cloud      = "authURLFormat: u, regions: [a]"
	)
	update := func(fields string) string { return "machineImageUpdates: [{imageName: os, " + fields + "}]" }
	oci := func(fields string) string { return update("source: {oci: {" + repository + ", " + fields + "}}") }
	glance := func(fields string) string { return "machineImageUpdates: [" + glanceUpdate(fields) + "]" }
	policy := func(fields string) string {
		return update("source: {oci: {" + repository + "}}, policy: {" + fields + "}")
	}
	tags := func(fields string) string { return "kubernetesUpdate: {oci: {" + repository + "}, " + fields + "}" }
	for fields, want := range map[string]string{
		"cloudProfile: {}": "spec.cloudProfile.type: a value is required",
		"cloudProfile: {machineImages: [{name: a}, {name: a}]}": "machineImages[1]: " +
			"image a is listed twice",
		"cloudProfile: {machineImages: [{versions: [{version: v}, {version: v}]}]}": "versions[1]: version v is listed twice",
		"adopt: [7]":                          "cannot be read",
		"deletionPolicy: Keep":                `spec.deletionPolicy: "Keep" is not one of`,
		"garbageCollection: {maxAge: 30d}":    "spec.garbageCollection.maxAge: \"30d\"",
		"garbageCollection: {maxAge: -1h}":    "not negative",
		"garbageCollection: {ageFrom: Label}": "spec.garbageCollection.ageFrom",
		"kubernetesUpdate: {}": "spec.kubernetesUpdate: set landscapeSetup, " +
			"or else oci and policy",
		"machineImageUpdates: [{}]": "[0].imageName: a value is required; " +
			"spec.machineImageUpdates[0].source: set oci or glance",
		oci("versionOffset: -1"):                                         "source.oci.versionOffset: -1 must not be negative",
		oci(`includeTags: ["*-metal"]`):                                  "includeTags[0]: error parsing regexp",
		oci(`excludeTags: [""]`):                                         "excludeTags[0]: a value is required",
		oci("username: u, password: {name: s}"):                          "source.oci.password: name, namespace and key",
		glance("versionOffset: -1"):                                      "source.glance.versionOffset",
		glance("expireAfter: soon"):                                      "source.glance.expireAfter",
		glance("visibility: open"):                                       "source.glance.visibility",
		glance("architecture: x86_64"):                                   "source.glance.architecture",
		update("source: {glance: {}}"):                                   "source.glance.regions",
		update("source: {glance: {" + cloud + "}}"):                      "set applicationCredential, or else username",
		update("source: {glance: {}}, " + metal):                         "provider.ironcoreMetal: it needs source.oci",
		update("source: {oci: {}}, provider: {openStack: {}}"):           "provider.openStack: it needs source.glance",
		update("source: {oci: {}}, provider: {ironcoreMetal: {}}"):       "provider.ironcoreMetal.registry",
		update(`source: {oci: {registry: "https://r", repository: os}}`): "source.oci: ",
		glance("") + ", cloudProfile: {machineCapabilities: " +
			"[{name: architecture, values: [arm64]}]}": "amd64 is not declared",

		"cloudProfileMetadata: {labels: {a: b c}}":                  "spec.cloudProfileMetadata.labels: Invalid value",
		"cloudProfileMetadata: {annotations: {settle.dev/sync: x}}": "annotations[settle.dev/sync]: Forbidden",
		update("versionTemplate: {kubeletVersionConstraint: new}"):  "[0].versionTemplate.kubeletVersionConstraint",
		update("versionTemplate: {cri: [{name: gvisor}]}"):          "[0].versionTemplate.cri[0].name",

		policy("versions: new"):                                 `[0].policy.versions: "new" is not a range`,
		policy("line: Patch"):                                   "[0].policy.line: ",
		policy("keepLines: 0"):                                  "policy.keepLines: 0 must be at least 1",
		policy("promoteAfter: -1h"):                             "policy.promoteAfter: ",
		policy("expireAfter: 30d"):                              "policy.expireAfter: ",
		policy(`line: Minor, withdraw: ["1.2"]`):                `policy.withdraw[0]: "1.2" names a line`,
		policy(`endOfLife: {"1": "9999-12-31T23:59:59-05:00"}`): `policy.endOfLife[1]: "9999-12-31T23:59:59-05:00" is not`,
		policy(`endOfLife: {"1.2": "2030-01-01T00:00:00Z"}`): `policy.endOfLife[1.2]: "1.2" is not a line, ` +
			`which looks like "88"`,
		policy(`endOfLife: {"1": "2030-01-01"}`): `policy.endOfLife[1]: "2030-01-01" is not an RFC 3339 time`,
		policy("hold: [1.0.0, 1.x]"):             "policy.hold[1]: ",
		policy("withdraw: ['1877']"):             `policy.withdraw[0]: "1877" names a line`,

		update("source: {oci: {keepLatest: 2}}, policy: {}"):      "source.oci.keepLatest: it cannot stand beside a policy",
		update("source: {glance: {expireAfter: 1h}}, policy: {}"): "source.glance.expireAfter: it cannot",
		"machineImageUpdates: [{imageName: os, policy: {}}, {imageName: os}]": "[1].policy: " +
			"it differs from that of",
		"machineImageUpdates: [{imageName: os, policy: {}}, {imageName: os, policy: {keepLines: 1}}]": "[1].policy: " +
			"it differs",

		tags(""): "kubernetesUpdate.policy.versions: oci needs a range",
		tags("policy: {versions: '1', promote: ['1.33']}"):              `policy.promote[0]: "1.33" names a line`,
		tags("policy: {versions: '1'}, expirationThreshold: 1h"):        "kubernetesUpdate.expirationThreshold: it cannot",
		"kubernetesUpdate: {policy: {}, landscapeSetup: {provider: p}}": "kubernetesUpdate.landscapeSetup: it cannot",
		"kubernetesUpdate: {policy: {}}":                                "kubernetesUpdate.oci: a policy needs",
	} {
		err := render.Validate(decode(t, "{"+fields+"}", &v1alpha1.ManagedCloudProfileSpec{}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", fields, err, want)
		}
	}
}
