package kustomize

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/manifest"
)

// ErrRefused is wrapped by the error for a kustomization that needs the network or another program.
var ErrRefused = errors.New("run `kustomize build` yourself, and name its output")

// remote matches all that kustomize would download or clone.
var remote = regexp.MustCompile(`(?i)^(git::|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@.*[/:]|github\.com[/:])`)

// credentials matches the parts of a URL that may hold a token.
var credentials = regexp.MustCompile(`[^/]*@|\?.*`)

func refuse(folder string, k *types.Kustomization) error {
	if len(k.HelmCharts) > 0 {
		return fmt.Errorf("it has Helm charts, which are refused; %w", ErrRefused)
	}
	paths := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // kustomize still reads it
		paths = append(paths, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // kustomize still reads it
		paths = append(paths, string(patch))
	}
	for _, replacement := range k.Replacements {
		paths = append(paths, replacement.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		paths = append(paths, sourcePaths(generator.KvPairSources)...)
	}
	for _, generator := range k.SecretGenerator {
		paths = append(paths, sourcePaths(generator.KvPairSources)...)
	}
	plugins := slices.Concat(k.Generators, k.Transformers, k.Validators)
	if err := refuseRemote(append(paths, plugins...)); err != nil {
		return err
	}
	for _, entry := range plugins {
		if err := refusePlugins(folder, entry); err != nil {
			return err
		}
	}
	return nil
}

func refuseRemote(paths []string) error {
	i := slices.IndexFunc(paths, remote.MatchString)
	if i < 0 {
		return nil
	}
	shown := credentials.ReplaceAllString(paths[i], "")
	return fmt.Errorf("%s is remote, and remote bases and files are refused; keep a copy in the project, or %w",
		shown, ErrRefused)
}

func sourcePaths(sources types.KvPairSources) []string {
	paths := slices.Concat(sources.EnvSources, sources.FileSources, []string{sources.EnvSource})
	for _, source := range sources.FileSources {
		_, path, _ := strings.Cut(source, "=") // KEY=PATH
		paths = append(paths, path)
	}
	return paths
}

// builtin has every field in which the configuration of a built-in generator or transformer names a file.
type builtin struct {
	types.KvPairSources
	Path           string                   `json:"path"`
	Paths          []string                 `json:"paths"`
	TargetFilePath string                   `json:"targetFilePath"`
	Replacements   []types.ReplacementField `json:"replacements"`
}

// refusePlugins allows only kustomize's built-in ones, on local files. An entry is a configuration, or a path to one.
func refusePlugins(folder, entry string) error {
	factory := provider.NewDefaultDepProvider().GetResourceFactory()
	configs, err := factory.SliceFromBytes([]byte(entry))
	if err != nil {
		path := within(folder, entry)
		if info, err := os.Stat(path); err == nil && info.IsDir() { // its patches could rewrite what was vetted
			return fmt.Errorf("%s is a folder of plugins, and those are refused; %w", entry, ErrRefused)
		}
		text, err := manifest.ReadText(path)
		if err != nil {
			return withoutContent(err)
		}
		if configs, err = factory.SliceFromBytes(text); err != nil {
			return fmt.Errorf("%s: %w", path, withoutContent(err))
		}
	}
	for _, config := range configs {
		if config.GetApiVersion() != konfig.BuiltinPluginApiVersion || strings.HasPrefix(config.GetKind(), "Helm") {
			return fmt.Errorf("%s is a plugin, and plugins and Helm are refused; %w", config.GetKind(), ErrRefused)
		}
		var b builtin
		data, err := config.AsYAML()
		if err == nil {
			err = yaml.Unmarshal(data, &b)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", config.GetKind(), withoutContent(err))
		}
		paths := slices.Concat(sourcePaths(b.KvPairSources), b.Paths, []string{b.Path, b.TargetFilePath})
		for _, replacement := range b.Replacements {
			paths = append(paths, replacement.Path)
		}
		if err := refuseRemote(paths); err != nil {
			return err
		}
	}
	return nil
}
