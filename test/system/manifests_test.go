package system_test

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/settletest"
)

// filesBelow returns the files in a folder of the repository whose names end in one of these ways.
func filesBelow(t *testing.T, folder string, extensions ...string) (files []string) {
	must(t, filepath.WalkDir(filepath.Join(root, folder), func(path string, _ fs.DirEntry, err error) error {
		if slices.Contains(extensions, filepath.Ext(path)) {
			files = append(files, path)
		}
		return err
	}))
	if len(files) == 0 {
		t.Fatalf("%s has no %v files", folder, extensions)
	}
	return files
}

var yamlBlock = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```$")

func applyEveryManifest(t *testing.T, c *settletest.Cluster) {
	c.ApplyFiles(t, filesBelow(t, "config/crd", ".yaml")...)
	for _, file := range filesBelow(t, "examples", ".yaml", ".yml") {
		t.Run(strings.TrimPrefix(file, root+"/"), func(t *testing.T) { c.ApplyFiles(t, file) })
	}

	pages, err := filepath.Glob(root + "/*.md")
	must(t, err)
	blocks := 0
	for _, page := range append(pages, filesBelow(t, "docs", ".md")...) {
		for _, block := range yamlBlock.FindAllSubmatch(readFile(t, page), -1) {
			blocks++
			t.Run(strings.TrimPrefix(page, root+"/"), func(t *testing.T) { c.ApplyYAML(t, string(block[1])) })
		}
	}
	if blocks == 0 {
		t.Error("found no block of YAML")
	}
}

// expectInProgressInFlux looks at the applied manifests. kstatus takes an object without a status for healthy.
func expectInProgressInFlux(t *testing.T, c *settletest.Cluster) {
	seen := 0
	for _, kind := range ownKinds() {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersionOf(kind), kind))
		must(t, c.Client.List(t.Context(), &list))
		for _, obj := range list.Items {
			result, err := kstatus.Compute(&obj)
			must(t, err)
			must(t, equal(kind+" "+obj.GetName(), result.Status, kstatus.InProgressStatus))
			seen++
		}
	}
	if seen == 0 {
		t.Error("found no object")
	}
}

func TestEveryCRDFieldHasADescription(t *testing.T) {
	t.Parallel()
	var walk func(path string, props *apiextensionsv1.JSONSchemaProps)
	walk = func(path string, props *apiextensionsv1.JSONSchemaProps) {
		for name, field := range props.Properties {
			if field.Description == "" {
				t.Errorf("%s.%s has no description", path, name)
			}
			walk(path+"."+name, &field)
		}
		if props.Items != nil {
			walk(path+"[]", props.Items.Schema)
		}
		if more := props.AdditionalProperties; more != nil && more.Schema != nil {
			walk(path+".*", more.Schema)
		}
	}
	for _, file := range filesBelow(t, "config/crd", ".yaml") {
		if strings.Contains(file, "stand-ins") {
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		must(t, yaml.Unmarshal(readFile(t, file), &crd))
		for _, version := range crd.Spec.Versions {
			delete(version.Schema.OpenAPIV3Schema.Properties, "metadata") // the API server describes it, and lets no CRD
			walk(crd.Spec.Names.Kind, version.Schema.OpenAPIV3Schema)
		}
	}
}
