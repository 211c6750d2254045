package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// parser gathers documents, and holds all of its files to the limits together.
type parser struct {
	docs         []Document
	file         string
	read         int // bytes
	values, text int // after aliases are expanded
}

func (p *parser) parse(name string, data []byte) error {
	p.file = name
	p.read += len(data)
	text, err := decodeText(name, data)
	switch {
	case err != nil:
		return err
	case p.read > MaxTotalSize:
		return fmt.Errorf("%s: the input is larger than %d MiB in all, which is the limit", name, MaxTotalSize>>20)
	case bytes.Count(text, []byte(","))+bytes.Count(text, []byte("\n")) > MaxValues:
		// The YAML library builds its whole tree before we can count it.
		return fmt.Errorf("%s: more than %d lines and commas, which is the limit", name, MaxValues)
	}

	if text, err = jsonAsYAML(name, text); err != nil {
		return err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return yamlError(name, text, err)
		}
		root := doc.Content[0]
		if err := p.resolve(root, 0); err != nil {
			return err
		}
		if err := p.add(root, schema.GroupVersionKind{}); err != nil {
			return err
		}
	}
}

var knownTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!merge"}

// resolve charges a tree to the limits, and replaces its aliases and merge keys by what they stand for.
func (p *parser) resolve(n *yaml.Node, depth int) error {
	if n.Kind == yaml.AliasNode {
		*n = *n.Alias
	}
	p.values++
	p.text += len(n.Value)
	tagged := n.Kind == yaml.ScalarNode && n.Style&yaml.TaggedStyle != 0
	switch {
	case depth > MaxDepth:
		return errorAt(p.file, n.Line, tooDeep, MaxDepth)
	case p.values > MaxValues:
		return errorAt(p.file, n.Line, "more than %d values, aliases included, which is the limit", MaxValues)
	case p.text > MaxTotalSize:
		return errorAt(p.file, n.Line, "more than %d MiB of text, aliases included, which is the limit", MaxTotalSize>>20)
	case tagged && (!slices.Contains(knownTags, n.ShortTag()) || n.Decode(new(any)) != nil):
		return errorAt(p.file, n.Line, "a value that begins with ! is a YAML tag, and this one is wrong; put it in quotes")
	}
	for _, child := range n.Content {
		if err := p.resolve(child, depth+1); err != nil {
			return err
		}
	}
	if n.Kind == yaml.MappingNode {
		return p.resolveKeys(n)
	}
	return nil
}

// resolveKeys refuses a repeated key, since one of its values would be lost, and adds the keys that << merges.
func (p *parser) resolveKeys(n *yaml.Node) error {
	var content, merged []*yaml.Node
	lines := map[string]int{}
	for key, value := range entries(n) {
		first, repeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			return errorAt(p.file, key.Line, "a key must be text; if this is a {{ template }}, render it first")
		case n.Style == yaml.FlowStyle && key.Style == 0 && isNull(value) && strings.Contains(key.Value, ":"):
			// Any later error would quote this key, and with it what may be a password.
			return errorAt(p.file, key.Line, "a space is missing after a colon; write {name: value}")
		case repeated && (key.Value == "apiVersion" || key.Value == "kind"):
			const fix = `is a "---" line missing between two objects?`
			return errorAt(p.file, key.Line, "%q is already set on line %d; %s", key.Value, first, fix)
		case repeated:
			return errorAt(p.file, key.Line, "%q is already set on line %d; remove one of them", key.Value, first)
		case key.ShortTag() != "!!merge":
			content, lines[key.Value] = append(content, key, value), key.Line
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return errorAt(p.file, n.Line, "<< merges objects, but was given %s", describeNode(source))
		}
		for key, value := range entries(source) {
			if _, set := lines[key.Value]; !set {
				content, lines[key.Value] = append(content, key, value), key.Line
			}
		}
	}
	n.Content = content
	return nil
}

// entries yields the keys and values of an object, and nothing for any other node.
func entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// lookup returns a key and its value, or zero nodes.
func lookup(n *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range entries(n) {
		if key.Value == name {
			return key, value
		}
	}
	return &yaml.Node{}, &yaml.Node{}
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }
