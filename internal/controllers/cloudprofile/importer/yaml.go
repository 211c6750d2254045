package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// keyRanks put first what says which thing this is, and last what is long. Other keys keep the order of their type.
var keyRanks = map[string]int{
	"apiVersion": -5, "kind": -4, "name": -3, "version": -2, "type": -1, "adopt": -1, "updateStrategy": -1,
	"cloudProfile": 1, "providerConfig": 1, "caBundle": 2,
}

// Marshal writes a manifest as a person would.
func Marshal(m *v1alpha1.ManagedCloudProfile) ([]byte, error) {
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root, err := readNode(decoder, false)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

// readNode goes by tokens, which keep the order of keys. It drops null fields, but not from what only an extension
// can interpret.
func readNode(decoder *json.Decoder, opaque bool) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token {
	case json.Delim('{'):
		return readMapping(decoder, opaque)
	case json.Delim('['):
		return readSequence(decoder, opaque)
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}, nil
	}
	if text, isText := token.(string); isText {
		return textNode(text), nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

// textNode lets the library choose the style, since it quotes what kubectl's older YAML takes for a
// boolean, such as no.
func textNode(text string) *yaml.Node {
	var node yaml.Node
	if err := node.Encode(text); err != nil || node.Value != text || node.Tag != "!!str" {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text}
	}
	return &node
}

func readSequence(decoder *json.Decoder, opaque bool) (*yaml.Node, error) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for decoder.More() {
		item, err := readNode(decoder, opaque)
		if err != nil {
			return nil, err
		}
		list.Content = append(list.Content, item)
	}
	_, err := decoder.Token()
	return list, err
}

func readMapping(decoder *json.Decoder, opaque bool) (*yaml.Node, error) {
	var pairs [][]*yaml.Node
	for decoder.More() {
		key, err := readNode(decoder, opaque)
		if err != nil {
			return nil, err
		}
		value, err := readNode(decoder, opaque || key.Value == "providerConfig")
		if err != nil {
			return nil, err
		}
		if opaque || value.Tag != "!!null" {
			pairs = append(pairs, []*yaml.Node{key, value})
		}
	}
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int {
		return cmp.Compare(keyRanks[a[0].Value], keyRanks[b[0].Value])
	})
	_, err := decoder.Token()
	return &yaml.Node{Kind: yaml.MappingNode, Content: slices.Concat(pairs...)}, err
}
