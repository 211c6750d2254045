// Package manifest reads Kubernetes manifests as people and tools write them:
// YAML or JSON, several documents to a file, lists, UTF-8 or UTF-16, and any
// line ending. It is the one reader behind every -f flag.
//
// Its errors give the file, the line, the field and the likely fix. They never
// quote a value from a Secret.
package manifest

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Document is one object in a manifest. A list gives one for each item.
type Document struct {
	File string
	Line int

	GVK             schema.GroupVersionKind
	Namespace, Name string // as written; either may be empty

	root *yaml.Node
}

// String returns the kind and name, such as "Secret garden/registry".
func (d Document) String() string {
	name := path.Join(d.Namespace, d.Name)
	if strings.ContainsFunc(name, unicode.IsControl) { // or a line break would begin what looks like another error
		name = strconv.Quote(name)
	}
	return strings.TrimSpace(d.GVK.Kind + " " + name)
}

// Errorf returns an error that begins with the document's file, line, kind and name.
func (d Document) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s: %w", d.File, d.Line, d, fmt.Errorf(format, args...))
}

// Decode fills the struct that into points to, following its json tags. A
// wrong type is an error, and so is an unknown field, except under status,
// which a server wrote.
func (d Document) Decode(into any) error { return d.decode(into, false) }

// DecodeKnown is [Document.Decode] for a type that describes only part of the
// object, or an older version of it: unknown fields are ignored.
func (d Document) DecodeKnown(into any) error { return d.decode(into, true) }

// Unstructured returns the object as kubectl would send it. A number that may
// be a version, and would lose a digit as 1.30 does, is an error.
func (d Document) Unstructured() (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	if err := d.decode(&obj.Object, false); err != nil {
		return nil, err
	}
	obj.SetGroupVersionKind(d.GVK)
	return obj, nil
}

// add turns a top-level value into documents, opening lists. An item of a typed list, such as a ConfigMapList, takes
// its kind from the list.
func (p *parser) add(n *yaml.Node, itemKind schema.GroupVersionKind) error {
	switch {
	case isNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			if err := p.add(item, itemKind); err != nil {
				return err
			}
		}
		return nil
	case n.Kind != yaml.MappingNode:
		const format = "expected a Kubernetes object, with apiVersion and kind, but found %s"
		return errorAt(p.file, n.Line, format, describeNode(n))
	case len(p.docs) == MaxDocuments:
		return errorAt(p.file, n.Line, "more than %d objects, which is the limit", MaxDocuments)
	}

	if _, kind := lookup(n, "kind"); kind.IsZero() && !itemKind.Empty() {
		setDefault(n, "apiVersion", itemKind.GroupVersion().String())
		setDefault(n, "kind", itemKind.Kind)
	}
	gvk, err := p.kindOf(n)
	if err != nil {
		return err
	}
	_, items := lookup(n, "items")
	_, meta := lookup(n, "metadata")
	doc := Document{File: p.file, Line: n.Line, GVK: gvk, root: n}
	doc.Namespace, doc.Name = textOf(meta, "namespace"), textOf(meta, "name")
	item, isList := strings.CutSuffix(gvk.Kind, "List")
	switch {
	case !isList || item != "" && (items.IsZero() || doc.Name != ""): // such as a custom resource AllowList
		p.docs = append(p.docs, doc)
		return nil
	case items.IsZero():
		return p.missing(n, "items")
	case items.Kind != yaml.SequenceNode && !isNull(items):
		return errorAt(p.file, items.Line, "items must be a list, but is %s", describeNode(items))
	case item == "":
		return p.add(items, schema.GroupVersionKind{})
	}
	return p.add(items, gvk.GroupVersion().WithKind(item))
}

func (p *parser) kindOf(n *yaml.Node) (gvk schema.GroupVersionKind, err error) {
	for _, name := range []string{"apiVersion", "kind"} {
		switch _, value := lookup(n, name); {
		case value.IsZero():
			return gvk, p.missing(n, name)
		case value.ShortTag() != "!!str" || value.Value == "":
			return gvk, errorAt(p.file, value.Line, "%s must be text, and not empty", name)
		}
	}
	_, apiVersion := lookup(n, "apiVersion")
	gv, err := schema.ParseGroupVersion(apiVersion.Value)
	if err != nil || gv.Version == "" {
		return gvk, errorAt(p.file, apiVersion.Line, "apiVersion %q should look like v1 or apps/v1", apiVersion.Value)
	}
	return gv.WithKind(textOf(n, "kind")), nil
}

func (p *parser) missing(n *yaml.Node, name string) error {
	var names []string
	for key := range entries(n) {
		names = append(names, key.Value)
	}
	if near := Closest(name, names); near != "" {
		return errorAt(p.file, n.Line, "the object has no %s; is %q a misspelling of it?", name, near)
	}
	return errorAt(p.file, n.Line, "the object has no %s; is this a Kubernetes manifest?", name)
}

// textOf returns the spelling of a key's value, or "".
func textOf(n *yaml.Node, name string) string {
	if _, value := lookup(n, name); value.Kind == yaml.ScalarNode && !isNull(value) {
		return value.Value
	}
	return ""
}

func setDefault(n *yaml.Node, name, text string) {
	if _, value := lookup(n, name); value.IsZero() {
		key := &yaml.Node{Line: n.Line}
		key.SetString(name)
		value.SetString(text)
		n.Content = append(slices.Clip(n.Content), key, value)
	}
}

func errorAt(file string, line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", file, line, fmt.Errorf(format, args...))
}
