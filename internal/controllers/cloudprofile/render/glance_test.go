package render_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

func TestValidateNamesTheFieldOfAGlanceFilter(t *testing.T) {
	const pattern = `namePattern: "(?P<version>.*)"`
	for fields, want := range map[string]string{
		`namePattern: "(?P<version>"`: "glance.namePattern: error parsing regexp",
		`namePattern: "OS (?P<v>.*)"`: "glance.namePattern: it needs a group named version",
		pattern + ", namePrefix: os":  "glance.namePattern: it cannot stand beside namePrefix",
		pattern + ", namePrefix: os, versionProperty: v": "glance.namePattern: it cannot stand beside namePrefix and " +
			"versionProperty",
		"namePrefix: os, versionProperty: v": "glance.namePrefix: it cannot stand beside versionProperty",
		`properties: {"": x}`:                "glance.properties: each property needs a name",
	} {
		text := "{machineImageUpdates: [" + glanceUpdate(fields) + "]}"
		err := render.Validate(decode(t, text, &v1alpha1.ManagedCloudProfileSpec{}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", fields, err, want)
		}
	}
}

func TestEachGlanceFilterHasItsOwnHash(t *testing.T) {
	hash := func(fields string) string { return withGlance(t, fields).offer("1.0.0").sync().out.Sources[0].Filter }
	sum := sha256.Sum256([]byte(`"" "" "" [] ["a" "b"]`))
	stored := fmt.Sprintf("v1:%x", sum[:6])
	if got := hash("properties: {}"); got != stored {
		t.Errorf("without pattern or properties the hash is %s, and earlier releases stored %s", got, stored)
	}
	seen := map[string]string{stored: "nothing"}
	for _, fields := range []string{
		`namePattern: "(?P<version>a)"`, `namePattern: "(?P<version>b)"`, "versionProperty: a", "versionProperty: b",
		"properties: {a: b}", "properties: {a: c}", "properties: {c: b}",
	} {
		h := hash(fields)
		if other, taken := seen[h]; taken {
			t.Errorf("%s has the hash of %s", fields, other)
		}
		seen[h] = fields
	}
}

func TestNarrowingByPropertiesIsNoShrinkUnlessNothingIsLeft(t *testing.T) {
	g := withGlance(t, "versionProperty: v, keepLatest: -1")
	var images []glance.Image
	for version, distro := range map[string]string{"1.1": "os", "12": "debian", "24.04": "ubuntu"} {
		properties := map[string]string{"v": version, "os_distro": distro}
		images = append(images, glance.Image{ID: distro, Name: "my " + distro, Properties: properties})
	}
	g.Images[0] = render.ImageAnswer{Current: true, Regions: map[string][]glance.Image{"a": images, "b": images}}
	g.sync().expectVersions("1.1.0:deprecated@2030-01-31 12.0.0:supported 24.4.0:supported")

	g.update().Source.Glance.Properties = map[string]string{"os_distro": "os"}
	g.sync().expectVersions("1.1.0:supported").expectProblem("", "")

	g.update().Source.Glance.Properties = map[string]string{"os_distro": "OS"}
	g.sync().expectVersions("1.1.0:supported").
		expectProblem(render.ReasonSourceShrank, `(image "my os" has os_distro "os", and properties asks for "OS")`)
}
