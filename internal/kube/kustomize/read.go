// Package kustomize reads manifests as package manifest does, and builds each folder that has a kustomization.
// It never uses the network, and runs no program.
package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/manifest"
)

// Read is [manifest.Read], but builds each folder that has a kustomization. An object keeps the file and line that it
// came from. If kustomize fails although every resource can be read, as it does on two of one name or on a patch
// without a target, the resources are returned as they are written, with a warning.
func Read(stdin io.Reader, paths ...string) (docs []manifest.Document, warnings []string, err error) {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if folder := filepath.Dir(path); fileIn(folder) == filepath.Clean(path) {
			paths[i] = folder // a kustomization stands for what it builds
		}
	}
	var plain []string
	for i, path := range paths {
		if fileIn(path) == "" {
			plain = append(plain, path)
			if i+1 < len(paths) && fileIn(paths[i+1]) == "" {
				continue // files that are read together share the limits
			}
			more, err := manifest.Read(stdin, plain...)
			if err != nil && (len(plain) == len(paths) || !errors.Is(err, manifest.ErrEmpty)) {
				return nil, nil, err
			}
			docs, plain = append(docs, more...), nil
			continue
		}
		more, warning, err := readFolder(path)
		if err != nil {
			return nil, nil, err
		}
		docs = append(docs, more...)
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return distinct(docs), warnings, nil
}

func readFolder(folder string) (docs []manifest.Document, warning string, err error) {
	in := inputs{files: map[string][]byte{}, resources: map[string][]int{}}
	if err := in.add(folder); err != nil {
		return nil, "", err
	}
	docs, err = in.build(folder)
	switch {
	case len(docs) > 0:
		return docs, "", nil
	case len(in.docs) == 0 && !in.generates: // a scaffold's kustomization may list nothing
		if err != nil && !strings.Contains(err.Error(), "kustomization.yaml is empty") { // as after a misspelt key
			const format = "%s cannot be built, so the files of its folder are used as written: %v"
			warning = fmt.Sprintf(format, fileIn(folder), err)
		}
		docs, err = manifest.Read(nil, folder)
		return docs, warning, err
	case err == nil:
		return nil, "", fmt.Errorf("%s: it builds %w", fileIn(folder), manifest.ErrEmpty)
	case len(in.docs) == 0:
		return nil, "", fmt.Errorf("%s: %w", fileIn(folder), err)
	}
	const format = "%s cannot be built, so its resources are used as written, with no patch or generator: %v"
	return in.docs, fmt.Sprintf(format, fileIn(folder), cmp.Or(in.badPatch, err)), nil
}

// distinct drops what was reached twice.
func distinct(docs []manifest.Document) []manifest.Document {
	seen := map[string]bool{}
	return slices.DeleteFunc(docs, func(d manifest.Document) bool {
		id := fmt.Sprint(filepath.Clean(d.File), ":", d.Line, " ", d.GVK, d)
		repeated := seen[id] && d.Name != ""
		seen[id] = true
		return repeated
	})
}

// fileIn returns the path of a folder's kustomization, or "".
func fileIn(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := filepath.Join(folder, name)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return file
		}
	}
	return ""
}

// inputs are the kustomizations and resources of one build. They are read first, since kustomize has no setting
// that keeps it off the network, and its errors give no line. The keys are the results of [resolve].
type inputs struct {
	files     map[string][]byte
	resources map[string][]int // indexes of docs
	docs      []manifest.Document
	generates bool
	badPatch  error // says more than kustomize would
}

func (in *inputs) add(folder string) error {
	file := fileIn(folder)
	id := filepath.Join(resolve(folder), filepath.Base(file))
	if _, seen := in.files[id]; seen {
		return nil
	}
	text, err := manifest.ReadText(file)
	if err != nil {
		return err
	}
	in.files[id] = text
	var k types.Kustomization
	if err := yaml.Unmarshal(text, &k); err != nil {
		return cmp.Or(manifest.CheckYAML(file, text), fmt.Errorf("%s: %w", file, err))
	}
	k.FixKustomization()
	if err := refuse(folder, &k); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, patch := range k.Patches {
		path := within(folder, patch.Path)
		if text, err := manifest.ReadText(path); err == nil {
			in.badPatch = cmp.Or(in.badPatch, manifest.CheckYAML(path, text))
		}
	}
	in.generates = in.generates || len(k.ConfigMapGenerator)+len(k.SecretGenerator)+len(k.Generators) > 0
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		if err := in.addEntry(file, within(folder, entry)); err != nil {
			return err
		}
	}
	return nil
}

func (in *inputs) addEntry(kustomization, path string) error {
	if fileIn(path) != "" {
		return in.add(path)
	}
	id := resolve(path)
	if _, seen := in.resources[id]; seen {
		return nil
	}
	docs, err := manifest.Read(nil, path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s lists %w", kustomization, err)
	}
	if err != nil && !errors.Is(err, manifest.ErrEmpty) {
		return err
	}
	in.resources[id] = nil
	for _, doc := range docs {
		in.resources[id] = append(in.resources[id], len(in.docs))
		in.docs = append(in.docs, doc)
	}
	return nil
}

// within returns the path that an entry of a folder's kustomization means. As in kustomize, ".." leads to the
// parent of what a link points at.
func within(folder, entry string) string {
	if filepath.IsAbs(entry) {
		return entry
	}
	path, exact := filepath.Join(folder, entry), filepath.Join(resolve(folder), entry)
	if resolve(path) != resolve(exact) {
		return exact
	}
	return path
}

// resolve returns an absolute path without links, as far as the path exists.
func resolve(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
