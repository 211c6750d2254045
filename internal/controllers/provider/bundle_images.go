package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/render"
)

// Images returns the images that the provider's pods would pull, after its spec and the overrides.
func (b *Bundler) Images(ctx context.Context, provider api.Provider) (sets.Set[string], error) {
	inputs, _, err := b.read(ctx, provider.DeepCopyObject().(api.Provider))
	if err != nil {
		return nil, err
	}
	unset := unsetVariables(inputs.Inputs)
	result, err := renderWithPlaceholders(inputs.Inputs, unset)
	if err != nil {
		return nil, err
	}
	for _, warning := range result.Warnings {
		b.Warn(provider, warning)
	}
	images := sets.New[string]()
	for _, c := range result.Components {
		if c.GroupKind == render.CRD { // a schema describes pods, and runs none
			continue
		}
		obj, err := c.Object()
		if err != nil {
			return nil, err
		}
		for _, image := range imagesIn(obj.Object) {
			if err := checkImage(image, unset); err != nil {
				return nil, result.Redact(fmt.Errorf("an image of %s %w", c.ID, err))
			}
			images.Insert(image)
		}
	}
	return images, nil
}

// unsetVariables returns those that have neither a value nor a default.
func unsetVariables(in render.Inputs) (unset []string) {
	// Rendering reports a malformed variable.
	defaults, _ := yamlprocessor.NewSimpleProcessor().GetVariableMap(slices.Concat(in.Components, in.Additional))
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if _, set := in.Variables[name]; !set && defaults[name] == nil {
			unset = append(unset, name)
		}
	}
	return unset
}

// placeholder stands in for the unset variable with an index. It is valid in YAML, in a name and in an image.
func placeholder(index int) string { return fmt.Sprintf("unset%dvariable", index) }

// renderWithPlaceholders renders without some variables, since most are credentials that no image depends on.
func renderWithPlaceholders(in render.Inputs, unset []string) (*render.Result, error) {
	in.Variables = maps.Collect(maps.All(in.Variables))
	for i, name := range unset {
		in.Variables[name] = placeholder(i)
	}
	result, err := render.Render(in)
	if err == nil || len(unset) == 0 {
		return result, err
	}
	// A variable may be a number or a list, where text does not fit. Such a one stays empty.
	for _, name := range unset {
		in.Variables[name] = ""
	}
	result, _ = render.Render(in)
	if result == nil {
		return nil, fmt.Errorf("%w; the Secret in spec.configSecret may have to set these variables: %s",
			err, strings.Join(unset, ", "))
	}
	for i, name := range unset {
		in.Variables[name] = placeholder(i)
		if better, err := render.Render(in); err == nil {
			result = better
		} else {
			in.Variables[name] = ""
		}
	}
	return result, nil
}

func checkImage(image string, unset []string) error {
	var needed []string
	for i, name := range unset {
		if strings.Contains(image, placeholder(i)) {
			needed = append(needed, name)
		}
	}
	switch {
	case len(needed) > 0:
		return fmt.Errorf("depends on variables that the Secret in spec.configSecret must set: %s",
			strings.Join(needed, ", "))
	case strings.ContainsFunc(image, func(r rune) bool { return r <= ' ' || r > '~' }):
		return fmt.Errorf("is %q, which is no reference to an image", image)
	}
	return nil
}

// imagesIn finds pod specs at any depth, since each kind has its own place for one.
func imagesIn(value any) (images []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			images = append(images, imagesIn(item)...)
		}
	case map[string]any:
		for list, path := range imageFields {
			for _, item := range render.Items(value, list) {
				if image, _, _ := unstructured.NestedString(item, path...); image != "" {
					images = append(images, image)
				}
			}
		}
		for _, field := range value {
			images = append(images, imagesIn(field)...)
		}
	}
	return images
}

// imageFields has the lists of a pod spec whose items name an image, and where they do.
var imageFields = map[string][]string{
	"initContainers": {"image"},
	"containers":     {"image"},
	"volumes":        {"image", "reference"},
}
