package render_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

const day = 24 * time.Hour

var newYear = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A garden renders one profile again and again, as the controller does. Its first update feeds the image "os".
type garden struct {
	t testing.TB
	render.Input
	out *render.Output
}

func newGarden(t testing.TB, update string) *garden {
	g := &garden{
		t: t, Input: render.Input{
			Profile: &v1alpha1.ManagedCloudProfile{}, Now: newYear, Images: make([]render.ImageAnswer, 1),
		},
	}
	g.Profile.Name, g.Profile.Status.ObservedGeneration = "garden", 1
	g.edit(`{cloudProfile: {type: test, kubernetes: {versions: [{version: 1.30.0}]}}, machineImageUpdates: [` +
		update + `]}`)
	return g.use()
}

// withRegistry has an OCI source with these further fields, and ironcore-metal.
func withRegistry(t testing.TB, fields string) *garden {
	return newGarden(t, `{imageName: os, provider: {ironcoreMetal: {registry: mirror, repository: os}},
		source: {oci: {registry: registry.example, repository: images/os, `+fields+`}}}`)
}

// withGlance has a Glance source with regions a and b and these further fields, and OpenStack.
func withGlance(t testing.TB, fields string) *garden { return newGarden(t, glanceUpdate(fields)) }

func glanceUpdate(fields string) string {
	return `{imageName: os, provider: {openStack: {}},
		source: {glance: {authURLFormat: "https://%s.example", regions: [b, a],
		applicationCredential: {id: id, secret: {name: s, namespace: ns, key: k}}, ` + fields + `}}}`
}

func decode[T any](t testing.TB, text string, into *T) *T {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), into); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return into
}

// edit sets fields of the spec. A list or a providerConfig replaces the old one.
func (g *garden) edit(fields string) *garden {
	g.t.Helper()
	type plain v1alpha1.ManagedCloudProfileSpec // which keeps what fields does not name
	if strings.Contains(fields, "machineImages:") && !strings.Contains(fields, "providerConfig:") {
		g.Profile.Spec.CloudProfile.MachineImages = nil
	}
	decode(g.t, fields, (*plain)(&g.Profile.Spec))
	return g
}

// base sets the base's versions of the image.
func (g *garden) base(versions string) *garden {
	g.t.Helper()
	return g.edit(`cloudProfile: {machineImages: [{name: os, versions: [` + versions + `]}]}`)
}

// baseEntries sets the base's providerConfig entries of the image.
func (g *garden) baseEntries(entries string) *garden {
	g.t.Helper()
	return g.edit(`cloudProfile: {providerConfig: {machineImages: [{name: os, versions: [` + entries + `]}]}}`)
}

// declare turns capabilities on, with both architectures and these others.
func (g *garden) declare(others string) *garden {
	g.t.Helper()
	g.Capabilities = true
	return g.edit(`cloudProfile: {machineCapabilities: [{name: architecture, values: [amd64, arm64]}, ` + others + `]}`)
}

func (g *garden) update() *v1alpha1.MachineImageUpdate { return &g.Profile.Spec.MachineImageUpdates[0] }

// use sets the versions of the image that are in use.
func (g *garden) use(versions ...string) *garden {
	g.Usage = &render.Usage{Versions: map[v1alpha1.VersionReference]bool{}}
	for _, version := range versions {
		g.Usage.Versions[v1alpha1.VersionReference{ImageName: "os", Version: version}] = true
	}
	return g
}

// run makes Shoots in a region the only users of these versions.
func (g *garden) run(region string, versions ...string) *garden {
	g.use(versions...).Usage.Regions = map[v1alpha1.VersionReference][]string{}
	for ref := range g.Usage.Versions {
		g.Usage.Regions[ref] = []string{region}
	}
	return g
}

func tag(name, architecture, version, features string) oci.Tag {
	return oci.Tag{Name: name, Image: oci.Image{Architecture: architecture, Version: version, FeatureSet: features}}
}

func (g *garden) tags(tags ...oci.Tag) *garden {
	g.Images[0] = render.ImageAnswer{Current: true, Listing: &render.Listing{Tags: tags}}
	return g
}

// offer makes the source offer these versions: as amd64 tags, or in both regions.
func (g *garden) offer(versions string) *garden {
	if g.update().Source.OCI == nil {
		g.Images[0] = inRegions(glance.DefaultPrefixAMD64, map[string]string{"a": versions, "b": versions})
		return g
	}
	var tags []oci.Tag
	for version := range strings.FieldsSeq(versions) {
		tags = append(tags, tag(version, "amd64", "", ""))
	}
	return g.tags(tags...)
}

// inRegions is the answer of regions with these versions. An image's ID is its region and version.
func inRegions(prefix string, versions map[string]string) render.ImageAnswer {
	answer := render.ImageAnswer{Current: len(versions) == 2, Regions: map[string][]glance.Image{}}
	for region, all := range versions {
		answer.Regions[region] = nil
		for version := range strings.FieldsSeq(all) {
			answer.Regions[region] = append(answer.Regions[region], glance.Image{
				ID: region + version, Name: prefix + version + "-c0ffee",
			})
		}
	}
	return answer
}

// sync renders and publishes, and checks that doing so again would change nothing.
func (g *garden) sync() *garden {
	g.t.Helper()
	g.out = g.pass()
	again := g.pass()
	diff := cmp.Diff(toYAML(g.t, g.out.Spec)+g.out.Clocks.String(), toYAML(g.t, again.Spec)+again.Clocks.String())
	if diff != "" {
		g.t.Fatalf("a second pass differs:\n%s", diff)
	}
	return g
}

func (g *garden) pass() *render.Output {
	g.t.Helper()
	if err := render.Validate(&g.Profile.Spec); err != nil {
		g.t.Fatal(err)
	}
	out, err := render.Profile(g.Input)
	if err != nil {
		g.t.Fatal(err)
	}
	status := &g.Profile.Status
	g.Live, status.Sources, status.Retained, status.Expirations = out.Spec.DeepCopy(), out.Sources, out.Retained,
		out.Expirations
	g.Clocks = render.ParseClocks(out.Clocks.String())
	status.Handled.AcceptShrink = g.Profile.Annotations[v1alpha1.AcceptShrinkAnnotation]
	return out
}

func toYAML(t testing.TB, v any) string {
	t.Helper()
	text, err := yaml.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (g *garden) image() gardenv1beta1.MachineImage {
	for _, image := range g.out.Spec.MachineImages {
		if image.Name == "os" {
			return image
		}
	}
	return gardenv1beta1.MachineImage{}
}

// brief writes a version as version[:classification][@date].
func brief(v gardenv1beta1.ExpirableVersion) string {
	text := v.Version
	if v.Classification != nil {
		text += ":" + string(*v.Classification)
	}
	if v.ExpirationDate != nil {
		text += "@" + v.ExpirationDate.UTC().Format(time.DateOnly)
	}
	return text
}

func (g *garden) expect(what, got, want string) *garden {
	g.t.Helper()
	if got != want {
		g.t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
	return g
}

// expectVersions checks the image's versions, each in [brief].
func (g *garden) expectVersions(want string) *garden {
	g.t.Helper()
	var got []string
	for _, v := range g.image().Versions {
		got = append(got, brief(v.ExpirableVersion))
	}
	return g.expect("versions", strings.Join(got, " "), want)
}

func (g *garden) expectYAML(what string, got any, want string) *garden {
	g.t.Helper()
	if diff := cmp.Diff(toYAML(g.t, decode(g.t, want, new(json.RawMessage("null")))), toYAML(g.t, got)); diff != "" {
		g.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return g
}

// expectCore checks all of one version, with the default runtime left out.
func (g *garden) expectCore(version, want string) *garden {
	g.t.Helper()
	for _, v := range g.image().Versions {
		if v.Version == version {
			v.CRI = nil
			return g.expectYAML(version, v, want)
		}
	}
	g.t.Errorf("%s is not listed", version)
	return g
}

func (g *garden) entries() []providerconfig.Entry {
	g.t.Helper()
	config, err := providerconfig.Parse(g.out.Spec.ProviderConfig)
	if err != nil {
		g.t.Fatal(err)
	}
	return config.Entries("os")
}

// expectEntries checks the providerConfig entries of one version.
func (g *garden) expectEntries(version, want string) *garden {
	g.t.Helper()
	return g.expectYAML("entries of "+version, providerconfig.ByVersion(g.entries())[version], want)
}

// expectProblem checks that there is just one problem, or none if reason is empty.
func (g *garden) expectProblem(reason, mention string) *garden {
	g.t.Helper()
	switch problems := g.out.Problems; {
	case reason == "" && len(problems) == 0:
	case len(problems) != 1 || problems[0].Reason != reason || !strings.Contains(problems[0].Message, mention):
		g.t.Errorf("got the problems %q, want %q mentioning %q", problems, reason, mention)
	}
	return g
}

func (g *garden) expectRetained(want string) *garden {
	g.t.Helper()
	return g.expect("retained", fmt.Sprint(g.out.Retained), want)
}
