package oci_test

import (
	"fmt"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/settle/settle/internal/controllers/provider/oci"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

func TestTheMostSpecificLayerWins(t *testing.T) {
	registry, err := ocitest.Start(ocitest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer registry.Close()
	const series = `{"releaseSeries":[{"major":1,"minor":0,"contract":"v1beta1"},{"major":1,"minor":1,` +
		`"contract":"v1beta2"}]}`
	// A layer holds its own title, unless it is given as title=content.
	for tag, titles := range map[string]string{
		"v1.0.0":      "components.yaml metadata.yaml",
		"v1.1.0":      "components.yaml ipam-components.yaml metadata.yaml ipam-demo-v1.1.0-components.yaml=",
		"v1.2.0-rc.1": "metadata.yaml",
		"v1.3.0":      "components.yaml metadata.yaml=" + series,
		"v0.9.0_b":    "components.yaml metadata.yaml",
		"large":       "metadata.yaml=" + strings.Repeat("x", 300<<10),
		"bundle": "components.yaml metadata.yaml ipam-components.yaml ipam-demo-v2.0.0-components.yaml " +
			"ipam-demo-v2.0.0-metadata.yaml",
	} {
		var layers []ocispec.Descriptor
		for entry := range strings.FieldsSeq(titles) {
			title, content, given := strings.Cut(entry, "=")
			if !given {
				content = title
			}
			layer, err := registry.PushBlob("demo", "application/vnd.test", []byte(content))
			if err != nil {
				t.Fatal(err)
			}
			layer.Annotations = map[string]string{ocispec.AnnotationTitle: title}
			layers = append(layers, layer)
		}
		if err := registry.PushArtifact("demo", tag, layers...); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ path, version, want string }{
		{"/demo", "v1.0.0", "v1.0.0 metadata.yaml components.yaml"},
		{"/demo", "v0.9.0+b", "v0.9.0+b metadata.yaml components.yaml"},
		{"/demo", "", "v1.1.0 metadata.yaml ipam-components.yaml"},
		{"/demo:v1.0.0", "", "v1.0.0 metadata.yaml components.yaml"},
		{"/demo:bundle", "v2.0.0", "v2.0.0 ipam-demo-v2.0.0-metadata.yaml ipam-demo-v2.0.0-components.yaml"},
		{"/demo:bundle", "", "set spec.version"},
		{"/demo", "v1.2.0-rc.1", "no layer with the title ipam-demo-v1.2.0-rc.1-components.yaml or"},
		{"/demo", "v3.0.0", "404"},
		{"/demo:large", "v1.0.0", "larger than 256 KiB"},
		{"/demo:a b", "", "not a valid tag"},
		{"", "", "must be a lower-case path"},
	} {
		var got string
		source, err := oci.Parse("http://"+registry.Host+c.path, nil)
		if err == nil {
			r, failure := source.Download(t.Context(), "ipam", "demo", release.Wanted{Version: c.version})
			got, err = fmt.Sprintf("%s %s %s", r.Version, r.Metadata, r.Components), failure
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s at %q: got %q, want %q", c.path, c.version, got, c.want)
		}
	}

	source, _ := oci.Parse("http://"+registry.Host+"/demo", nil)
	if r, err := source.Download(t.Context(), "ipam", "demo", release.Wanted{Core: "v1beta1"}); r.Version != "v1.0.0" {
		t.Errorf("for a core of v1beta1: got %s, %v", r.Version, err)
	}
}

func TestEveryCredentialVariableCounts(t *testing.T) {
	source, err := oci.Parse("registry.test/demo", map[string]string{
		"OCI_USERNAME": "a", "OCI_PASSWORD": "b\n", "OCI_ACCESS_TOKEN": "c", "OCI_REFRESH_TOKEN": "d", "OTHER": "e",
	})
	if got := source.Credentials(); err != nil || got != "a\x00b\x00c\x00d" {
		t.Errorf("got %q, %v", got, err)
	}
}
