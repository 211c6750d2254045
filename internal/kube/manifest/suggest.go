package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var fieldCache sync.Map // from reflect.Type to the result of fieldsOf

// fieldsOf returns the types of a struct's JSON fields, by name. For a list
// of structs it describes an item, and for anything else it returns nil.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	for t != nil && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields, own := map[string]reflect.Type{}, map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			maps.Copy(fields, fieldsOf(field.Type))
		case field.IsExported() && name != "-":
			own[cmp.Or(name, field.Name)] = field.Type
		}
	}
	maps.Copy(fields, own)
	fieldCache.Store(t, fields)
	return fields
}

// isOpaque reports whether only t itself knows its JSON form. A struct that
// decodes itself but names its JSON fields is taken to have those fields.
func isOpaque(t reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return false
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				return false
			}
		}
	}
	return true
}

var bytesType = reflect.TypeFor[[]byte]()

// expectations describe the types whose kind does not tell how they are written.
var expectations = map[reflect.Type]string{
	bytesType:                             "base64",
	reflect.TypeFor[metav1.Time]():        "a time such as 2027-01-31T00:00:00Z",
	reflect.TypeFor[metav1.MicroTime]():   "a time such as 2027-01-31T00:00:00.000000Z",
	reflect.TypeFor[metav1.Duration]():    "a duration such as 90s, 10m or 720h (the largest unit is h)",
	reflect.TypeFor[resource.Quantity]():  "a quantity such as 2, 500m or 8Gi",
	reflect.TypeFor[intstr.IntOrString](): "a whole number or text",
}

const (
	aText    = "text"
	aNumber  = "a number"
	aBool    = "true or false"
	aList    = "a list"
	anObject = "an object"
)

func isNumber(n *yaml.Node) bool { return n.ShortTag() == "!!int" || n.ShortTag() == "!!float" }

func describeNode(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return anObject
	case n.Kind == yaml.SequenceNode:
		return aList
	case isNumber(n):
		return aNumber
	case n.ShortTag() == "!!bool":
		return aBool
	}
	return aText
}

func describeType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case expectations[t] != "":
		return expectations[t]
	case kind == reflect.Struct || kind == reflect.Map:
		return anObject
	case kind == reflect.Slice:
		return aList
	case kind == reflect.Bool:
		return aBool
	case kind == reflect.String:
		return aText
	}
	return aNumber
}

// mismatch says why n does not fit t, with the likely fix. It does not quote a secret.
func mismatch(n *yaml.Node, t reflect.Type, secret bool) string {
	want, got := describeType(t), describeNode(n)
	found, quoted := got, ""
	if !secret && n.Kind == yaml.ScalarNode {
		quoted = fmt.Sprintf(": %.60q", n.Value)
		found = map[string]string{
			aText: fmt.Sprintf("the text %.60q", n.Value), aNumber: fmt.Sprintf("the number %.60s", n.Value), aBool: n.Value,
		}[got]
	}
	_, notNumber := strconv.ParseFloat(n.Value, 64)
	fix := ""
	switch {
	case t == bytesType:
		fix = "; encode the value or, in a Secret, move it to stringData"
	case want == aText && n.Kind == yaml.ScalarNode:
		fix = "; put it in quotes" + quoted
	case want == aNumber && got == aNumber:
		want += " that fits " + t.Kind().String()
	case want == aNumber && notNumber == nil, want == aBool && (n.Value == "true" || n.Value == "false"):
		fix = "; remove the quotes"
	case want == aList:
		fix = `; begin each item with "- "`
	case got == aList && len(n.Content) == 1:
		fix = `; remove the "- " or the brackets`
	case want == anObject && got == aText:
		fix = `; write its fields as "name: value", indented on the lines below`
	}
	return fmt.Sprintf("expected %s, but found %s%s", want, found, fix)
}

// suggestField guesses what was meant by a key that struct t does not have.
func suggestField(key string, t, parent reflect.Type) string {
	fields := fieldsOf(t)
	names := slices.Sorted(maps.Keys(fields))
	if near := Closest(key, names); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if _, ok := fieldsOf(parent)[key]; ok {
		return "it belongs one level up, so check its indentation"
	}
	for _, name := range names {
		if _, ok := fieldsOf(fields[name])[key]; ok {
			return fmt.Sprintf("it belongs under %q, so check its indentation", name)
		}
	}
	if len(names) == 0 {
		return "this object has no fields"
	}
	return "the fields here are " + strings.Join(names, ", ")
}

// Closest returns the candidate that word is most likely a misspelling of, or
// "" if none is near.
func Closest(word string, candidates []string) string {
	best, bestDistance := "", min(len(word)/3, 3)+1
	for _, candidate := range candidates {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= bestDistance || len(word) > 100 {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps from a to b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
