package oci

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/settle/settle/internal/remote/oci/ocitest"
)

var (
	landscape = ocitest.Component{
		APIServers: []string{"1.30", "1.31.4", "1.32.1", "1.33.0"},
		VersionData: `
providers:
- name: cloud
  versions: [{version: 1.33.0}]
- name: metal
  versions:
  - {version: 1.32.1, classification: supported}
  - {version: 1.32.0, classification: deprecated, expirationDate: not deployable}
  - {version: 1.3, classification: deprecated}
  - {version: 1.30, classification: deprecated, expirationDate: 2030-03-01}
  - {version: "1.31.4", classification: deprecated, expirationDate: 2030-06-01T02:00:00+02:00}
  - {version: 1.33.0, expirationDate: null, note: unknown keys are fine}
  - {version: 1.33.0}
`,
	}
	metalVersions = []KubernetesVersion{
		{"1.32.1", "supported", time.Time{}},
		{"1.30", "deprecated", time.Date(2030, 3, 1, 0, 0, 0, 0, time.UTC)},
		{"1.31.4", "deprecated", time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC)},
		{"1.33.0", "", time.Time{}},
	}
)

func (b *bed) versions(provider string) ([]KubernetesVersion, ocitest.Counts) {
	b.t.Helper()
	b.TakeCounts()
	versions, err := b.scanner.KubernetesVersions(b.t.Context(), b.query.Repository, provider)
	must(b.t, err)
	return versions, b.TakeCounts()
}

func TestKubernetesVersionsForms(t *testing.T) {
	for name, edit := range map[string]func(*ocitest.Component){
		"plain":                  func(*ocitest.Component) {},
		"from Gardener's tools":  func(c *ocitest.Component) { c.Encoding = ocitest.DescriptorCnudie },
		"JSON":                   func(c *ocitest.Component) { c.Encoding = ocitest.DescriptorJSON },
		"YAML":                   func(c *ocitest.Component) { c.Encoding = ocitest.DescriptorYAML },
		"v3alpha1":               func(c *ocitest.Component) { c.V3 = true },
		"v3alpha1 in JSON":       func(c *ocitest.Component) { c.V3, c.Encoding = true, ocitest.DescriptorJSON },
		"behind an index":        func(c *ocitest.Component) { c.Index, c.Encoding = true, ocitest.DescriptorJSON },
		"last in an index":       func(c *ocitest.Component) { c.Index, c.Annotated = true, true },
		"data in the index":      func(c *ocitest.Component) { c.DataAsArtifact = true },
		"data compressed, split": func(c *ocitest.Component) { c.CompressData, c.BlobLimit = true, 100 },
		"gzip, in a folder":      func(c *ocitest.Component) { c.Gzip, c.Folder = true, "./a/b" },
		"from Windows": func(c *ocitest.Component) {
			c.VersionData = "\ufeff" + strings.ReplaceAll(c.VersionData, "\n", "\r\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, c := newBed(t, ocitest.Options{}, Options{}, 0), landscape
			edit(&c)
			must(t, b.PushComponent(repoName, "v1.10", c))
			b.push("1.9.0", "")
			b.push("1.10.0-rc.1", "")
			b.push("latest", "")
			got, _ := b.versions("metal")
			equal(t, "versions", got, metalVersions)
		})
	}
}

func TestTheLastBuildOfTheHighestVersionIsRead(t *testing.T) {
	ascending := []string{
		"1.9.0.build-99", "1.10.0-rc.1", "1.10.0-rc.1.build-9", "1.10.0-rc.1.build-31", "1.10.0-rc.2",
		"1.10.0", "1.10.0.build-9", "1.10.0.build-31", "1.10.0.build-31.2", "1.10.0.build-31.10",
		"v1.11.build-af79499", "1.12.0.build-b9", "1.12.0.build-b31",
	}
	for i, want := range ascending {
		tags := append([]string{"latest", "sha256-af79499.sig", "9.0.0.build-"}, ascending[:i+1]...)
		equal(t, "the highest", highestVersion(tags), want)
		slices.Reverse(tags)
		equal(t, "the highest, listed first", highestVersion(tags), want)
	}

	b := newBed(t, ocitest.Options{}, Options{}, 0)
	must(t, b.PushComponent(repoName, "1.10.0+31", landscape))
	b.push("1.10.0.build-9", "")
	got, _ := b.versions("metal")
	equal(t, "versions", got, metalVersions)
}

func TestADescriptorMayBeWrittenByOtherTools(t *testing.T) {
	for _, descriptor := range []string{
		`{"meta": {"note": "\ud83d\ude00"}, "component": {"resources": [{"name": "kube-apiserver", "version": "1.30"},
			{"name": "kubernetes-version-data", "access": {"localReference": "data"}}]}}`,
		`component: {resources: [{name: kube-apiserver, version: 1.30},
  {name: kubernetes-version-data, access: {localReference: data}}]}`,
	} {
		deployable, data, err := parseDescriptor([]byte(descriptor))
		must(t, err)
		equal(t, "deployable", deployable, map[string]bool{"1.30": true})
		equal(t, "the local blob", data, "data")
	}
}

func TestKubernetesVersionsAreCachedByDigest(t *testing.T) {
	b := newBed(t, bearer, Options{CacheDir: t.TempDir()}, 0)
	must(t, b.PushComponent(repoName, "1.0.0", landscape))
	_, first := b.versions("metal")
	equal(t, "blobs at first", first.Blobs, 2)

	got, idle := b.versions("cloud")
	equal(t, "another provider", got, []KubernetesVersion{{Version: "1.33.0"}})
	equal(t, "requests when idle", idle.Total, 2)

	b.restart()
	got, restart := b.versions("metal")
	equal(t, "after a restart", got, metalVersions)
	equal(t, "downloads after a restart", restart.Blobs+restart.Manifests, 0)

	moved := landscape
	moved.APIServers = []string{"1.32.1"}
	must(t, b.PushComponent(repoName, "1.0.0", moved))
	b.SetFaults(func(req ocitest.Request) ocitest.Fault { return ocitest.Fault{Cut: req.Kind == ocitest.Blob} })
	_, err := b.scanner.KubernetesVersions(t.Context(), b.query.Repository, "metal")
	wantError(t, err, "connection was cut")
	b.Heal()
	got, _ = b.versions("metal")
	equal(t, "after the tag moved", got, metalVersions[:1])

	b.FailTag("1.0.0", ocitest.Fault{Status: http.StatusTooManyRequests})
	_, err = b.scanner.KubernetesVersions(t.Context(), b.query.Repository, "metal")
	wantError(t, err, "429", ":1.0.0")
}

func TestKubernetesVersionsRefusals(t *testing.T) {
	data := func(yaml string) func(*bed) error {
		return func(b *bed) error {
			return b.PushComponent(repoName, "1.0.0", ocitest.Component{APIServers: []string{"1.32.1"}, VersionData: yaml})
		}
	}
	layer := func(content []byte) func(*bed) error {
		return func(b *bed) error {
			d, err := b.PushBlob(repoName, "application/x-tar", content)
			must(b.t, err)
			return b.PushArtifact(repoName, "1.0.0", d)
		}
	}
	file := func(name string, size int, text string) func(*bed) error {
		return func(b *bed) error {
			archive, err := ocitest.Archive(name, append([]byte(text), make([]byte, size)...), true)
			must(b.t, err)
			return layer(archive)(b)
		}
	}
	component := func(c ocitest.Component) func(*bed) error {
		return func(b *bed) error { return b.PushComponent(repoName, "1.0.0", c) }
	}
	index := func(entries string) func(*bed) error {
		return func(b *bed) error {
			// The registry would check the entries of what calls itself an index.
			return b.PushManifest(repoName, "1.0.0", ocispec.MediaTypeImageManifest, []byte(`{"manifests": [`+entries+`]}`))
		}
	}
	const annotated = `{"annotations": {"software.ocm.descriptor": "true"}}`
	tooMuch := strings.Repeat("#", maxVersionDataBytes+1)
	aliases := "v: &v {version: 1.32.1}\np: &p {name: metal, versions: [%s]}\nproviders: [%s]"

	for want, push := range map[string]func(*bed) error{
		"no tag of":                       func(b *bed) error { return b.PushImage(repoName, "latest", ocitest.Image{}) },
		"has no layers":                   func(b *bed) error { return b.PushArtifact(repoName, "1.0.0") },
		`no provider "metal" among ["a"]`: data("providers: [{name: a}]"),
		"has a kube-apiserver resource":   data("providers: [{name: metal, versions: [{version: 1.2.3}]}]"),
		`the expirationDate "01/02/2030"`: data(
			"providers: [{name: metal, versions: [{version: 1.32.1, expirationDate: 01/02/2030}]}]"),
		"twice, with different fields": data("providers: [{name: metal, versions: [{version: 1.32.1}, {version: 1.32.1, " +
			"classification: preview}]}]"),
		"kubernetes-version-data: line 2": data("\nproviders: yes"),
		"excessive aliasing": data(fmt.Sprintf(aliases, strings.Repeat("*v,", 1000),
			strings.Repeat("*p,", 1000))),
		"exceeded max depth":              data(strings.Repeat("[", 20_000)),
		"larger than 1 MiB":               data(tooMuch),
		"data: it is larger than 1 MiB":   component(ocitest.Component{VersionData: tooMuch, BlobLimit: 1 << 19}),
		"unpacks to more than 1 MiB":      component(ocitest.Component{VersionData: tooMuch, CompressData: true}),
		"more than 100 parts":             component(ocitest.Component{VersionData: tooMuch[:101], BlobLimit: 1}),
		"and only one may":                index(annotated + "," + annotated),
		`index, "latest" is not a digest`: index(`{"digest": "latest"}`),
		"in its index is malformed": func(b *bed) error {
			return b.PushIndex(repoName, "1.0.0", ocitest.Image{}, ocitest.Image{})
		},
		"layer: it is larger than 8 MiB": layer([]byte(strings.Repeat("#", maxDescriptorBytes+1))),
		"larger than 16 MiB":             layer(make([]byte, maxArchiveBytes+1)),
		"not a tar archive":              layer([]byte("PK\x03\x04\x00")),
		"holds no component-descriptor":  file("README", 1, ""),
		"unpacks to more than 64 MiB":    file("padding", maxUnpackedBytes, ""),
		"yaml is larger than 8 MiB":      file(descriptorFile, maxDescriptorBytes+1, ""),
		"no resource kubernetes-version": file(descriptorFile, 0, "component: {}"),
		`"../x" is not a digest`: file(descriptorFile, 0,
			"component: {resources: [{name: kubernetes-version-data, access: {localReference: ../x}}]}"),
	} {
		t.Run(want, func(t *testing.T) {
			b := newBed(t, ocitest.Options{}, Options{}, 0)
			must(t, push(b))
			versions, err := b.scanner.KubernetesVersions(t.Context(), b.query.Repository, "metal")
			wantError(t, err, want, repoName)
			equal(t, "versions", versions, nil)
		})
	}
}
