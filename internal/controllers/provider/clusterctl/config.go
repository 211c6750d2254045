// Package clusterctl reads clusterctl.yaml, and puts clusterctl's own packages
// to work on it: the provider table, image overrides and the processing of
// components.
package clusterctl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/config"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/kube/manifest"
)

// DefaultPath is where the file is looked for in the controller's pod.
const DefaultPath = "/config/clusterctl.yaml"

const (
	maxFileSize = 1 << 20
	imagesKey   = "images"
	// noRegistry stands before a short name such as crew/manager, which clusterctl cannot parse.
	noRegistry = "short.invalid/"
)

// Config is the part of clusterctl.yaml that counts. Variables in it do not.
type Config struct {
	Providers []Entry `yaml:"providers"`
	Images    Images  `yaml:"images"`
}

// An Entry adds a provider to the built-in table, or replaces one.
type Entry struct {
	Name string `json:"name" yaml:"name"`
	Type string `json:"type" yaml:"type"`
	URL  string `json:"url"  yaml:"url"`
}

// Images are overrides under "all", a provider's label, or "label/image".
type Images map[string]ImageOverride

// An ImageOverride replaces the parts of an image's name that it sets.
type ImageOverride struct {
	Repository string `json:"repository,omitempty" yaml:"repository"`
	Name       string `json:"name,omitempty"       yaml:"name"`
	Tag        string `json:"tag,omitempty"        yaml:"tag"`
}

// Load reads the file at path. The empty path, or no file at [DefaultPath], gives an empty Config.
func Load(path string) (Config, error) {
	file, err := os.Open(path)
	if path == "" || path == DefaultPath && errors.Is(err, os.ErrNotExist) {
		return Config{}, nil
	} else if err != nil {
		return Config{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return Config{}, err
	}
	if len(data) > maxFileSize {
		return Config{}, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	if err := manifest.CheckYAML(path, data); err != nil {
		return Config{}, err
	}
	var known struct {
		Config `yaml:",inline"`
		Rest   map[string]yaml.Node `yaml:",inline"`
	}
	if err := decode(string(data), &known); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return known.Config, nil
}

// decode keeps an unquoted tag of 1.30 as it is written, and refuses a misspelt field.
func decode[T any](text string, into *T) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// URL looks p up in the provider table. It returns "" if p is not there.
func (c Config) URL(p api.Provider) (string, error) {
	var own []Entry // a bad entry for another provider is not this one's fault
	for _, entry := range c.Providers {
		if entry.Name == p.GetName() {
			own = append(own, entry)
		}
	}
	client, err := clientWith(config.ProvidersConfigKey, own)
	if err != nil {
		return "", err
	}
	table, err := client.Providers().List()
	if err != nil {
		return "", err
	}
	for _, entry := range table {
		if entry.SameAs(identity(p)) {
			return entry.URL(), nil
		}
	}
	return "", nil
}

// For returns the overrides that concern the provider with a manifest label.
func (images Images) For(label string) Images {
	own := Images{}
	maps.Copy(own, images)
	maps.DeleteFunc(own, func(key string, _ ImageOverride) bool {
		return key != "all" && key != label && !strings.HasPrefix(key, label+"/")
	})
	return own
}

// Apply returns the image to use in place of image. The most specific override wins.
func (images Images) Apply(label, image string) (string, error) {
	client, err := clientWith(imagesKey, images)
	if err != nil {
		return "", err
	}
	altered, err := client.ImageMeta().AlterImage(label, image)
	if err == nil {
		return altered, nil
	}
	if altered, shortErr := client.ImageMeta().AlterImage(label, noRegistry+image); shortErr == nil {
		return strings.TrimPrefix(altered, noRegistry), nil
	}
	return "", err
}

// clientWith returns a client that knows one section of the file, and reads nothing else.
func clientWith[T any](key string, section T) (config.Client, error) {
	data, err := json.Marshal(section)
	if err != nil {
		return nil, err
	}
	reader := config.NewMemoryReader()
	reader.Set(key, string(data))
	return config.New(context.Background(), "", config.InjectReader(reader))
}

func identity(p api.Provider) config.Provider {
	return config.NewProvider(p.GetName(), "", clusterctlv1.ProviderType(p.ProviderKind().Name))
}
