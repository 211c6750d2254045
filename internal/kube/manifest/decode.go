package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

const maxProblems = 10

// decode leaves the decoding to apimachinery. That stops at the first error and gives it no line, so each value is
// first tried by itself.
func (d Document) decode(into any, lenient bool) error {
	if d.root == nil {
		return errors.New("decoding a manifest.Document that was not read from anywhere")
	}
	c := converter{doc: d}
	value := c.convert(d.root, reflect.TypeOf(into), place{lenient: lenient})
	if len(c.problems) > 0 {
		return errors.Join(c.problems...)
	}
	if err := decodeValue(value, into); err != nil {
		return d.Errorf("%w", err)
	}
	return nil
}

func decodeValue(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(data, into)
}

// converter turns nodes into JSON's values, and notes those that do not fit the Go type that they are meant for.
type converter struct {
	doc      Document
	problems []error
}

// place is where a value stands in its document.
type place struct {
	path    string
	key     string       // the last key in path
	parent  reflect.Type // the type that has this key
	lenient bool         // unknown fields are ignored
}

func (at place) field(key string, parent reflect.Type) place {
	path := strings.TrimPrefix(at.path+"."+key, ".")
	if strings.ContainsAny(key, "./ ") || key == "" {
		path = fmt.Sprintf("%s[%q]", at.path, key)
	}
	return place{path: path, key: key, parent: parent, lenient: at.lenient || path == "status"}
}

func (c *converter) report(n *yaml.Node, at place, format string, args ...any) {
	if len(c.problems) < maxProblems {
		message := fmt.Sprintf(format, args...)
		c.problems = append(c.problems, errorAt(c.doc.File, n.Line, "%s: %s: %s", c.doc, at.path, message))
	}
}

var (
	anyType      = reflect.TypeFor[any]()
	hugeExponent = regexp.MustCompile(`[eE][-+]?\d{4,}`)
)

func (c *converter) convert(n *yaml.Node, t reflect.Type, at place) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	opaque, untyped := isOpaque(t), t.Kind() == reflect.Interface
	switch kind := t.Kind(); {
	case isNull(n) || len(c.problems) == maxProblems:
		return nil
	case n.Kind == yaml.MappingNode && untyped:
		return c.object(n, reflect.TypeFor[map[string]any](), at)
	case n.Kind == yaml.MappingNode && !opaque && (kind == reflect.Struct || kind == reflect.Map):
		return c.object(n, t, at)
	case n.Kind == yaml.SequenceNode && untyped:
		return c.list(n, anyType, at)
	case n.Kind == yaml.SequenceNode && !opaque && kind == reflect.Slice && t != bytesType:
		return c.list(n, t.Elem(), at)
	case untyped:
		return c.untyped(n, at)
	case kind == reflect.String && !opaque && describeNode(n) == aText:
		return scalar(n, false)
	case kind == reflect.Struct && !opaque: // one that decodes itself might accept anything
	case t == reflect.TypeFor[resource.Quantity]() && hugeExponent.MatchString(n.Value): // parsing would take minutes
	case opaque && expectations[t] == "":
		value := c.convert(n, anyType, at)
		if err := decodeValue(value, reflect.New(t).Interface()); err != nil {
			if c.isSecret(at) {
				err = errors.New("the value is not valid")
			}
			c.report(n, at, "%v", err)
		}
		return value
	default:
		value := scalar(n, kind == reflect.Bool)
		if value != nil && decodeValue(value, reflect.New(t).Interface()) == nil {
			return value
		}
	}
	c.report(n, at, "%s", mismatch(n, t, c.isSecret(at)))
	return nil
}

func (c *converter) list(n *yaml.Node, element reflect.Type, at place) []any {
	list := make([]any, len(n.Content))
	for i, item := range n.Content {
		itemAt := at
		itemAt.path += "[" + strconv.Itoa(i) + "]"
		list[i] = c.convert(item, element, itemAt)
	}
	return list
}

// object converts an object for a struct or a map.
func (c *converter) object(n *yaml.Node, t reflect.Type, at place) map[string]any {
	object := map[string]any{}
	for key, value := range entries(n) {
		name := key.Value
		switch field := fieldsOf(t)[name]; {
		case t.Kind() == reflect.Map:
			c.checkMapKey(key, at)
			object[name] = c.convert(value, t.Elem(), at.field(name, t))
		case field != nil:
			object[name] = c.convert(value, field, at.field(name, t))
		case !at.lenient && len(c.problems) < maxProblems:
			c.report(key, at.field(name, t), "unknown field; %s", suggestField(name, t, at.parent))
		}
	}
	return object
}

// scalar returns the value of a scalar, and nil for any other node. kubectl reads YAML 1.1, in which yes, no, on and
// off are booleans, but where text is expected they can only mean text.
func scalar(n *yaml.Node, oldBools bool) (value any) {
	var truth bool
	switch tag := n.ShortTag(); {
	case n.Kind != yaml.ScalarNode:
		return nil
	case oldBools && tag == "!!str" && n.Style == 0 && len(n.Value) <= 3 && n.Decode(&truth) == nil:
		return truth
	case tag == "!!str" || tag == "!!timestamp" || tag == "!!merge":
		return n.Value
	}
	_ = n.Decode(&value) // only a tag could make it fail, and resolve has tried those
	return value
}

// checkMapKey reports a key such as 1.30, which kubectl reads as a number and so sends as "1.3".
func (c *converter) checkMapKey(key *yaml.Node, at place) {
	if number, isFloat := scalar(key, false).(float64); isFloat {
		if sent := strconv.FormatFloat(number, 'g', -1, 32); sent != key.Value {
			c.report(key, at, "kubectl would send the key %.60s as %s; put it in quotes: %.60q", key.Value, sent, key.Value)
		}
	}
}

var (
	versionKey  = regexp.MustCompile(`(?i)(version|tag|release)s?$`)
	quantityKey = regexp.MustCompile(`(?i)(cpu|memory|storage)$`)
	secretKey   = regexp.MustCompile(`(?i)password|secret|token|credential|apikey`)
	// The zero at the end of 1.30 is rare in a number, unlike those of 1.0 and 0.50.
	versionLike = regexp.MustCompile(`^[1-9]\d*\.\d*[1-9]0+$`)
)

// untyped converts a scalar as kubectl does, and reports a version that would lose a digit.
func (c *converter) untyped(n *yaml.Node, at place) any {
	value := scalar(n, true)
	if !isNumber(n) {
		return value
	}
	switch read, err := json.Marshal(value); {
	case err != nil:
		c.report(n, at, "not a finite number; if it is text, put it in quotes")
		return 0
	case string(read) == n.Value:
	case !versionKey.MatchString(at.key) && (!versionLike.MatchString(n.Value) || quantityKey.MatchString(at.key)):
	case c.isSecret(at):
		c.report(n, at, "the value would be read as a number, and changed; put it in quotes")
	default:
		c.report(n, at, "%s would be read as the number %s; write %[1]q if it is a version or other text, or else %[2]s",
			n.Value, read)
	}
	return value
}

func (c *converter) isSecret(at place) bool {
	return c.doc.GVK.Kind == "Secret" || secretKey.MatchString(at.path)
}
