// Command apidocs writes the API reference from the generated CRDs, so that it
// says what `kubectl explain` says. Run it from the root of the repository.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

// borrowed are fields whose types are Kubernetes' or Gardener's own, and are documented there.
var borrowed = []string{
	"affinity", "bastion", "conditions", "cri", "env", "imagePullSecrets", "lifecycle", "machineTypes",
	"namespaceSelector", "resources", "seedSelector", "selector", "tolerations", "volumeTypes", "zones",
}

const pageHead = "<!-- Generated from %s by `make generate`. Do not edit. -->\n\n# API of %s\n\n" +
	"This page lists every field, with the required ones in **bold**. A cluster that has the CRDs says the same:\n\n" +
	"```sh\nkubectl explain %s.spec\n```\n"

func main() {
	log.SetFlags(0)
	folders, err := filepath.Glob("config/crd/*")
	for _, folder := range folders {
		if err == nil && filepath.Base(folder) != "stand-ins" {
			err = writePage(folder)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

func writePage(folder string) error {
	files, err := filepath.Glob(folder + "/*.yaml")
	if err != nil || len(files) == 0 {
		return err
	}
	var page strings.Builder
	tables := map[string]string{}
	for i, file := range files {
		var crd apiextensionsv1.CustomResourceDefinition
		data, err := os.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if i == 0 {
			fmt.Fprintf(&page, pageHead, folder, filepath.Base(folder), crd.Spec.Names.Plural)
		}
		for _, version := range crd.Spec.Versions {
			kind, root := crd.Spec.Names.Kind, version.Schema.OpenAPIV3Schema
			fmt.Fprintf(&page, "\n## %s\n\n`%s/%s`, scope %s. %s\n\n",
				kind, crd.Spec.Group, version.Name, crd.Spec.Scope, oneLine(root.Description))
			fields := table(root)
			if first, ok := tables[fields]; ok {
				fmt.Fprintf(&page, "It has the fields of [%s](#%s).\n", first, strings.ToLower(first))
			} else {
				tables[fields] = kind
				page.WriteString(fields)
			}
		}
	}
	if err := os.MkdirAll("docs/api", 0o755); err != nil {
		return err
	}
	return os.WriteFile("docs/api/"+filepath.Base(folder)+".md", []byte(page.String()), 0o644)
}

// table lists the fields below spec and status.
func table(root *schema) string {
	w := &walker{}
	w.WriteString("| Field | Type | Description |\n|---|---|---|\n")
	for _, name := range []string{"spec", "status"} {
		w.fields(name, root.Properties[name])
	}
	return w.String()
}

type walker struct {
	strings.Builder
	// listed holds the objects whose fields have been written, so that a repeated type is written once.
	listed []listing
}

type listing struct {
	path   string
	fields map[string]schema
}

func (w *walker) fields(path string, object schema) {
	w.listed = append(w.listed, listing{path, object.Properties})
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field, label := object.Properties[name], "`"+path+"."+name+"`"
		if slices.Contains(object.Required, name) {
			label = "**" + label + "**"
		}
		inner, innerPath := element(field, path+"."+name)
		description, expand := describe(field), len(inner.Properties) > 0 && !slices.Contains(borrowed, name)
		hasSameFields := func(l listing) bool { return reflect.DeepEqual(l.fields, inner.Properties) }
		if i := slices.IndexFunc(w.listed, hasSameFields); expand && i >= 0 {
			description, expand = description+" Its fields are those of `"+w.listed[i].path+"`.", false
		}
		fmt.Fprintf(w, "| %s | %s | %s |\n", label, typeOf(field), description)
		if expand {
			w.fields(innerPath, inner)
		}
	}
}

// element looks through lists and maps.
func element(s schema, path string) (schema, string) {
	switch {
	case s.Items != nil:
		return element(*s.Items.Schema, path+"[]")
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return element(*s.AdditionalProperties.Schema, path+".*")
	default:
		return s, path
	}
}

func typeOf(s schema) string {
	switch {
	case s.Items != nil:
		return "list of " + typeOf(*s.Items.Schema)
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return "map of " + typeOf(*s.AdditionalProperties.Schema)
	case s.XIntOrString:
		return "integer or string"
	case s.Format == "date-time":
		return "time"
	default:
		return s.Type
	}
}

func describe(s schema) string {
	text := s.Description
	if len(s.Enum) > 0 {
		values := make([]string, len(s.Enum))
		for i, value := range s.Enum {
			values[i] = literal(value)
		}
		text += " One of " + strings.Join(values, ", ") + "."
	}
	if s.Default != nil {
		text += " Default: " + literal(*s.Default) + "."
	}
	return oneLine(text)
}

func literal(value apiextensionsv1.JSON) string {
	return "`" + strings.Trim(string(value.Raw), `"`) + "`"
}

func oneLine(text string) string {
	return strings.NewReplacer("|", `\|`, "<", "&lt;").Replace(strings.Join(strings.Fields(text), " "))
}
