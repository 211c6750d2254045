// Package providerconfig edits the machineImages in a CloudProfile's
// providerConfig, in the shape that the ironcore-metal and OpenStack extensions
// share. Keys that it does not know survive, at every level.
package providerconfig

import (
	"encoding/json"
	"fmt"
	"slices"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The API versions of the extensions' CloudProfileConfig.
const (
	IroncoreMetal = "ironcore-metal.provider.extensions.gardener.cloud/v1alpha1"
	OpenStack     = "openstack.provider.extensions.gardener.cloud/v1alpha1"
)

// Config is a providerConfig.
type Config struct {
	APIVersion    string  `json:"apiVersion,omitempty"`
	Kind          string  `json:"kind,omitempty"`
	MachineImages []Image `json:"machineImages,omitempty"`
	rest          unknown
}

// Image holds the entries of one machine image.
type Image struct {
	Name     string  `json:"name,omitempty"`
	Versions []Entry `json:"versions,omitempty"`
	rest     unknown
}

// Entry maps a version to what a node boots. It has either Flavors or the
// fields before it. ironcore-metal needs an entry for each architecture.
type Entry struct {
	Version      string   `json:"version,omitempty"`
	Image        *string  `json:"image,omitempty"`
	Architecture string   `json:"architecture,omitempty"`
	Regions      []Region `json:"regions,omitempty"`
	Flavors      []Flavor `json:"capabilityFlavors,omitempty"`
	rest         unknown
}

// Flavor is one variant of a version.
type Flavor struct {
	Capabilities gardenv1beta1.Capabilities `json:"capabilities,omitempty"`
	Image        string                     `json:"image,omitempty"`
	Regions      []Region                   `json:"regions,omitempty"`
	rest         unknown
}

// Region is an image's ID in one OpenStack region.
type Region struct {
	Name         string `json:"name,omitempty"`
	ID           string `json:"id,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	rest         unknown
}

// Parse decodes a providerConfig, which may be nil.
func Parse(raw *runtime.RawExtension) (*Config, error) {
	config := &Config{}
	if raw == nil || len(raw.Raw) == 0 {
		return config, nil
	}
	if err := json.Unmarshal(raw.Raw, config); err != nil {
		return nil, fmt.Errorf("reading providerConfig: %w", err)
	}
	return config, nil
}

// Encode is the reverse of [Parse].
func (c *Config) Encode() (*runtime.RawExtension, error) {
	data, err := json.Marshal(c)
	return &runtime.RawExtension{Raw: data}, err
}

// Entries returns the entries of an image.
func (c *Config) Entries(image string) []Entry {
	var entries []Entry
	for _, candidate := range c.MachineImages {
		if candidate.Name == image {
			entries = append(entries, candidate.Versions...)
		}
	}
	return entries
}

// SetEntries replaces the entries of an image. With none it removes the image,
// since the extensions refuse an empty one.
func (c *Config) SetEntries(image string, entries []Entry) {
	named := func(candidate Image) bool { return candidate.Name == image }
	at, updated := len(c.MachineImages), Image{Name: image}
	if i := slices.IndexFunc(c.MachineImages, named); i >= 0 {
		at, updated = i, c.MachineImages[i]
	}
	c.MachineImages = slices.DeleteFunc(c.MachineImages, named)
	updated.Versions = entries
	if len(entries) > 0 {
		c.MachineImages = slices.Insert(c.MachineImages, at, updated)
	}
}
