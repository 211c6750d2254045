package clusterctl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/config"
)

// Providers often share a config Secret, so only a provider's own entries are checked.

// ImagesIn returns the overrides in a config Secret that concern the provider with a manifest label.
func ImagesIn(variables map[string]string, label string) (Images, error) {
	var entries map[string]yaml.Node
	if err := decode(variables[imagesKey], &entries); err != nil {
		return nil, fmt.Errorf("the key %s of the config Secret: %w", imagesKey, err)
	}
	images := Images{}
	for key := range entries {
		images[key] = ImageOverride{}
	}
	images = images.For(label)
	for _, key := range slices.Sorted(maps.Keys(images)) {
		var o ImageOverride
		fields := map[string]*string{"repository": &o.Repository, "name": &o.Name, "tag": &o.Tag}
		if err := decodeFields(entries[key], fields); err != nil {
			return nil, fmt.Errorf("the key %s of the config Secret: %s: %w", imagesKey, key, err)
		}
		images[key] = o
	}
	return images, nil
}

// WithProvidersIn returns c with a config Secret's entries for the providers of a name. The file's win.
func (c Config) WithProvidersIn(variables map[string]string, name string) (Config, error) {
	var nodes []yaml.Node
	if err := decode(variables[config.ProvidersConfigKey], &nodes); err != nil {
		return c, fmt.Errorf("the key %s of the config Secret: %w", config.ProvidersConfigKey, err)
	}
	var entries []Entry
	for _, node := range nodes {
		var e Entry
		err := decodeFields(node, map[string]*string{"name": &e.Name, "type": &e.Type, "url": &e.URL})
		if err != nil && (e.Name == name || e.Name == "") {
			return c, fmt.Errorf("the key %s of the config Secret: %w", config.ProvidersConfigKey, err)
		}
		entries = append(entries, e)
	}
	c.Providers = append(entries, c.Providers...)
	return c, nil
}

// decodeFields takes keys in any case, as clusterctl does. It fills what it can, also if it returns an error.
func decodeFields(node yaml.Node, fields map[string]*string) error {
	var given map[string]string
	err := node.Decode(&given)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if field := fields[strings.ToLower(key)]; field != nil {
			*field = given[key]
		} else {
			err = fmt.Errorf("line %d: the field %s is not known", node.Line, key)
		}
	}
	return err
}
