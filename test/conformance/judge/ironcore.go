package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gardener/gardener/pkg/apis/core"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/json"
)

const metalAPIVersion = "ironcore-metal.provider.extensions.gardener.cloud/v1alpha1"

// ironcoreMetal holds a profile to the extension's rules: strict decoding, an
// image for every version and architecture, and flavors never beside an image.
// It shares no code with the controller, so that it can catch its mistakes.
type ironcoreMetal struct{}

type metalConfig struct {
	APIVersion    string `json:"apiVersion"`
	Kind          string `json:"kind"`
	MachineImages []struct {
		Name     string         `json:"name"`
		Versions []metalVersion `json:"versions"`
	} `json:"machineImages"`
	RegionConfigs []struct {
		Name                     string `json:"name"`
		Server                   string `json:"server"`
		CertificateAuthorityData []byte `json:"certificateAuthorityData"`
	} `json:"regionConfigs"`
	MachineTypes []struct {
		Name         string            `json:"name"`
		ServerLabels map[string]string `json:"serverLabels"`
	} `json:"machineTypes"`
}

type metalVersion struct {
	Version           string `json:"version"`
	Image             string `json:"image"`
	Architecture      string `json:"architecture"`
	CapabilityFlavors []struct {
		Image        string                     `json:"image"`
		Capabilities gardenv1beta1.Capabilities `json:"capabilities"`
	} `json:"capabilityFlavors"`
}

func decodeMetal(raw *runtime.RawExtension) (*metalConfig, error) {
	if raw == nil {
		return nil, errors.New("spec.providerConfig: required for ironcore-metal")
	}
	var config metalConfig
	strict, err := json.UnmarshalStrict(raw.Raw, &config)
	if err := errors.Join(append(strict, err)...); err != nil {
		return nil, fmt.Errorf("spec.providerConfig: %w", err)
	}
	if config.APIVersion != metalAPIVersion || config.Kind != "CloudProfileConfig" {
		return nil, fmt.Errorf("spec.providerConfig: must be a CloudProfileConfig of %s", metalAPIVersion)
	}
	return &config, nil
}

// flavors returns what the config offers for a version: its flavors as they
// stand, or else one for each architecture of its flat entries.
func (c *metalConfig) flavors(name, version string) []gardenv1beta1.MachineImageFlavor {
	var (
		flavors       []gardenv1beta1.MachineImageFlavor
		architectures []string
	)
	for _, image := range c.MachineImages {
		for _, v := range image.Versions {
			if image.Name != name || v.Version != version {
				continue
			}
			for _, f := range v.CapabilityFlavors {
				flavors = append(flavors, gardenv1beta1.MachineImageFlavor{Capabilities: f.Capabilities})
			}
			architectures = append(architectures, cmp.Or(v.Architecture, "amd64"))
		}
	}
	if len(flavors) > 0 {
		return flavors
	}
	slices.Sort(architectures)
	for _, a := range slices.Compact(architectures) {
		flavors = append(flavors, gardenv1beta1.MachineImageFlavor{
			Capabilities: gardenv1beta1.Capabilities{"architecture": {a}},
		})
	}
	return flavors
}

func (ironcoreMetal) mutate(p *gardenv1beta1.CloudProfile) error {
	if len(p.Spec.MachineCapabilities) == 0 {
		return nil
	}
	config, err := decodeMetal(p.Spec.ProviderConfig)
	if err != nil {
		return err
	}
	for _, image := range p.Spec.MachineImages {
		for i, v := range image.Versions {
			if flavors := config.flavors(image.Name, v.Version); flavors != nil {
				image.Versions[i].CapabilityFlavors = flavors
			}
		}
	}
	return nil
}

func (ironcoreMetal) validate(p *core.CloudProfile) error {
	config, err := decodeMetal(p.Spec.ProviderConfig)
	if err != nil {
		return err
	}
	var errs []error
	for _, image := range config.MachineImages {
		for _, v := range image.Versions {
			if err := v.validate(p.Spec.MachineCapabilities); err != nil {
				errs = append(errs, fmt.Errorf("spec.providerConfig: %s@%s: %w", image.Name, v.Version, err))
			}
		}
	}
	for _, image := range p.Spec.MachineImages {
		for _, v := range image.Versions {
			flavors := config.flavors(image.Name, v.Version)
			if flavors == nil {
				errs = append(errs, fmt.Errorf("spec.machineImages: %s@%s is not defined in the providerConfig",
					image.Name, v.Version))
				continue
			}
			for _, a := range v.Architectures {
				if !slices.ContainsFunc(flavors, func(f gardenv1beta1.MachineImageFlavor) bool {
					named := f.Capabilities["architecture"]
					return len(named) == 0 || slices.Contains(named, a)
				}) {
					errs = append(errs, fmt.Errorf("spec.machineImages: %s@%s has no providerConfig mapping for %s",
						image.Name, v.Version, a))
				}
			}
		}
	}
	return errors.Join(errs...)
}

func (v metalVersion) validate(declared []core.CapabilityDefinition) error {
	switch {
	case v.Version == "":
		return errors.New("must provide a version")
	case !slices.Contains([]string{"", "amd64", "arm64"}, v.Architecture):
		return fmt.Errorf("unsupported architecture %q", v.Architecture)
	case len(v.CapabilityFlavors) == 0 && v.Image == "":
		return errors.New("must provide an image")
	case len(v.CapabilityFlavors) > 0 && v.Image != "":
		return errors.New("must not set both image and capabilityFlavors")
	case len(v.CapabilityFlavors) > 0 && len(declared) == 0:
		return errors.New("capabilityFlavors need spec.machineCapabilities")
	}
	for _, f := range v.CapabilityFlavors {
		if f.Image == "" {
			return errors.New("each flavor must provide an image")
		}
		for name, values := range f.Capabilities {
			i := slices.IndexFunc(declared, func(d core.CapabilityDefinition) bool { return d.Name == name })
			for _, value := range values {
				if i < 0 || !slices.Contains(declared[i].Values, value) {
					return fmt.Errorf("capability %s=%s is not declared", name, value)
				}
			}
		}
	}
	return nil
}
