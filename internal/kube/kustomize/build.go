package kustomize

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/manifest"
)

// sourceAnnotation carries an index of [inputs.docs] through the build. Kustomize's own origins have no line.
const sourceAnnotation = "settle.dev/kustomize-source"

// building guards the schema that kustomize keeps in a global variable.
var building sync.Mutex

func (in *inputs) build(folder string) (docs []manifest.Document, err error) {
	building.Lock()
	defer building.Unlock()
	defer func() {
		if cause := recover(); cause != nil { // it panics on some malformed patches and schemas
			docs, err = nil, fmt.Errorf("kustomize failed: %v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions() // plugins and Helm are off
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(disk{filesys.MakeFsOnDisk(), in}, resolve(folder))
	if err != nil {
		return nil, withoutContent(err)
	}
	for _, r := range built.Resources() {
		more, err := in.documents(fileIn(folder), r)
		if err != nil {
			return nil, err
		}
		docs = append(docs, more...)
	}
	return docs, nil
}

var (
	quotedConfig = regexp.MustCompile("(?s) with config: `.*\n`")
	// An inline patch that cannot be parsed is taken for the name of a file.
	patchAsPath = regexp.MustCompile(`(?s)open \S+: .+: (no such file|file name too long).*`)
)

// withoutContent cuts an error before the patch or object that it may quote, which could be a Secret.
func withoutContent(err error) error {
	text := quotedConfig.ReplaceAllString(err.Error(), "")
	text = patchAsPath.ReplaceAllString(text, "a patch is neither a Kubernetes object nor a file")
	if i := strings.IndexAny(text, "\n{`"); i >= 0 {
		text = text[:i]
	}
	for _, start := range []string{`\n`, "[patch: ", "literal source", "env source"} {
		if before, _, found := strings.Cut(text, start); found {
			text = before + "..."
		}
	}
	return errors.New(text)
}

func (in *inputs) documents(kustomization string, r *resource.Resource) ([]manifest.Document, error) {
	file, line := kustomization, 1 // for what a generator made
	annotations := r.GetAnnotations()
	if i, err := strconv.Atoi(annotations[sourceAnnotation]); err == nil && i >= 0 && i < len(in.docs) {
		file, line = in.docs[i].File, in.docs[i].Line
	}
	delete(annotations, sourceAnnotation)
	if err := r.SetAnnotations(annotations); err != nil {
		return nil, err
	}
	data, err := r.MarshalJSON()
	if err != nil {
		return nil, withoutContent(err)
	}
	docs, err := manifest.Parse(file, data)
	for i := range docs {
		docs[i].Line = line
	}
	return docs, err
}

// disk gives kustomize the inputs as they were read and vetted, and other files, such as patches, from the disk.
type disk struct {
	filesys.FileSystem
	in *inputs
}

func (d disk) ReadFile(path string) ([]byte, error) {
	name := filepath.Base(path)
	if text, ok := d.in.files[filepath.Join(resolve(filepath.Dir(path)), name)]; ok {
		return text, nil
	}
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), name) {
		return nil, os.ErrNotExist // one that was not vetted must not be followed
	}
	indexes, ok := d.in.resources[resolve(path)]
	if !ok {
		return d.FileSystem.ReadFile(path)
	}
	var stream []byte
	for _, i := range indexes {
		obj, err := d.in.docs[i].Unstructured()
		if err != nil {
			return nil, err
		}
		annotations, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "annotations")
		if annotations == nil {
			obj.SetAnnotations(map[string]string{})
		}
		err = unstructured.SetNestedField(obj.Object, strconv.Itoa(i), "metadata", "annotations", sourceAnnotation)
		if err != nil {
			return nil, d.in.docs[i].Errorf("metadata.annotations must be a map")
		}
		data, err := yaml.Marshal(obj.Object)
		if err != nil {
			return nil, err
		}
		stream = append(append(stream, "---\n"...), data...)
	}
	return stream, nil
}
