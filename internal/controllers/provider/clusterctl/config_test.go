package clusterctl_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
)

func load(t *testing.T, text string) (clusterctl.Config, error) {
	path := filepath.Join(t.TempDir(), "clusterctl.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return clusterctl.Load(path)
}

func TestTheFileAddsToTheBuiltInTable(t *testing.T) {
	config, err := load(t, `
SOME_VARIABLE: ignored
cert-manager: {version: v1.0.0}
providers:
  - {name: aws, type: InfrastructureProvider, url: "https://gitlab.test/aws"}
  - {name: own, type: IPAMProvider, url: "https://gitlab.test/own"}
  - {name: broken, type: Typo, url: "https://gitlab.test/broken"}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		kind       *api.Kind
		name, want string
	}{
		{api.Bootstrap, "kubeadm", `bootstrap-components.yaml" <nil>`},
		{api.Infrastructure, "aws", `"https://gitlab.test/aws" <nil>`},
		{api.IPAM, "own", `"https://gitlab.test/own" <nil>`},
		{api.Addon, "own", `"" <nil>`},
		{api.Addon, "broken", "invalid provider type"},
	} {
		p := c.kind.New()
		p.SetName(c.name)
		url, err := config.URL(p)
		if got := fmt.Sprintf("%q %v", url, err); !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %s, want %s", c.kind.Name, c.name, got, c.want)
		}
	}
}

func TestABadFileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"images: {all: {repositry: a}}": "line 1: field repositry not found",
		"images:\n\tall: {}":            "indent with spaces",
		"providers: {}":                 "line 1: cannot unmarshal",
		strings.Repeat("#", 2<<20):      "larger than the limit of 1 MiB",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
	if _, err := clusterctl.Load(filepath.Join(t.TempDir(), "typo.yaml")); err == nil {
		t.Error("a path that was asked for need not exist")
	}
}

func TestShortNamesTakeOverrides(t *testing.T) {
	mirror, tag := clusterctl.Images{"all": {Repository: "mirror.test/capi"}}, clusterctl.Images{"ipam-a/mgr": {Tag: "8"}}
	for _, c := range []struct {
		images      clusterctl.Images
		image, want string
	}{
		{mirror, "crew/mgr:7", "mirror.test/capi/mgr:7"}, {mirror, "mgr", "mirror.test/capi/mgr"},
		{mirror, "docker.io/mgr:7", "mirror.test/capi/mgr:7"}, {mirror, "localhost:5000/mgr:7", "mirror.test/capi/mgr:7"},
		{tag, "crew/mgr:7", "crew/mgr:8"}, {tag, "mgr:7", "mgr:8"}, {tag, "crew/other:7", "crew/other:7"},
	} {
		if got, err := c.images.Apply("ipam-a", c.image); got != c.want {
			t.Errorf("%s: got %q, %v; want %s", c.image, got, err, c.want)
		}
	}
}

func TestTheFileWinsOverTheSecretsTable(t *testing.T) {
	secret := map[string]string{
		"providers": "\uFEFF- name: aws\r\n  type: InfrastructureProvider\r\n  url: https://secret.test/a\r\n",
	}
	aws := api.Infrastructure.New()
	aws.SetName("aws")
	for file, want := range map[string]string{
		"": "https://secret.test/a",
		`providers: [{name: aws, type: InfrastructureProvider, url: "https://file.test/a"}]`: "https://file.test/a",
	} {
		config, _ := load(t, file)
		config, err := config.WithProvidersIn(secret, "aws")
		if got, _ := config.URL(aws); got != want {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
}

func TestOnlyAProvidersOwnEntriesInTheSecretAreChecked(t *testing.T) {
	secret := map[string]string{
		"images":    "{all: {Repository: mirror.test}, ipam-a/mgr: {tag: 1.30}, ipam-b: {typo: x}, cert-manager: [1]}",
		"providers": "[{name: b, typo: x}]",
	}
	images, err := clusterctl.ImagesIn(secret, "ipam-a")
	if got := fmt.Sprint(images, err); got != "map[all:{mirror.test  } ipam-a/mgr:{  1.30}] <nil>" {
		t.Errorf("got %s", got)
	}
	_, imagesErr := clusterctl.ImagesIn(secret, "ipam-b")
	_, ownErr := clusterctl.Config{}.WithProvidersIn(secret, "b")
	_, othersErr := clusterctl.Config{}.WithProvidersIn(secret, "a")
	if got := fmt.Sprint(imagesErr, ownErr); strings.Count(got, "the field typo is not known") != 2 || othersErr != nil {
		t.Errorf("got %s and %v", got, othersErr)
	}
}
