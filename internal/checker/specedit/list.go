package specedit

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/redact"
)

// Schema is the part of a CRD that describes one field.
type Schema = apiextensionsv1.JSONSchemaProps

// List returns the edits of a sample, with removals and zero values first, and fields near the top before those
// below them. others are further samples of its kind, and names are those of objects that it may refer to.
func List(sample Object, schema *Schema, others []Object, names []string) []Edit {
	top := field{schema: schema, value: sample}
	for _, other := range others {
		top.others = append(top.others, other)
	}
	l := lister{names: names}
	for _, key := range slices.Sorted(maps.Keys(sample)) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, key) {
			f := top.child(key)
			f.required = f.required || key == "spec"
			l.visit(f)
		}
	}
	slices.SortStableFunc(l.edits, Compare)
	return l.edits
}

// Compare puts first the edit that is to be tried first.
func Compare(a, b Edit) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.depth, b.depth))
}

// field is a place in a sample.
type field struct {
	path, pointer, key string
	depth              int
	schema             *Schema
	// fixed is set below a field that cannot be changed, and credential below the name of one.
	required, fixed, credential bool
	// value is nil if the sample has none, and others are the values that other samples have here.
	value  any
	others []any
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (f field) child(key string) field {
	object, _ := f.value.(Object)
	c := field{
		path: fields.Child(f.path, key), pointer: f.pointer + "/" + pointerEscapes.Replace(key), key: key,
		depth: f.depth + 1, schema: &Schema{}, required: slices.Contains(f.schema.Required, key), value: object[key],
	}
	if property, ok := f.schema.Properties[key]; ok {
		c.schema = &property
	} else if more := f.schema.AdditionalProperties; more != nil && more.Schema != nil {
		c.schema = more.Schema
	}
	c.fixed, c.credential = f.fixed || isFixed(c.schema), redact.NamesField(object, key, f.credential)
	for _, other := range f.others {
		if object, _ := other.(Object); object[key] != nil {
			c.others = append(c.others, object[key])
		}
	}
	return c
}

func (f field) item(i int) field {
	c := field{
		path: f.path + "[" + strconv.Itoa(i) + "]", pointer: f.pointer + "/" + strconv.Itoa(i), key: f.key,
		depth: f.depth + 1, schema: &Schema{}, value: f.value.([]any)[i],
		fixed: f.fixed, credential: redact.NamesItem(f.value.([]any), i, f.credential),
	}
	if f.schema.Items != nil && f.schema.Items.Schema != nil {
		c.schema = f.schema.Items.Schema
	}
	return c
}

type lister struct {
	names []string
	edits []Edit
}

// add lists only removals for a field that cannot be changed. A create without it may still kill the operator.
func (l *lister) add(f field, r rank, next any) {
	known := slices.ContainsFunc(l.edits, func(e Edit) bool {
		return e.pointer == f.pointer && reflect.DeepEqual(e.New, next)
	})
	if known || reflect.DeepEqual(f.value, next) || f.fixed && next != nil {
		return
	}
	l.edits = append(l.edits, Edit{
		Path: f.path, Old: f.value, New: next, Fixed: f.fixed, pointer: f.pointer, rank: r, depth: f.depth,
	})
}

var (
	// setOnce matches the description of a field that is read only when its object is created.
	setOnce = regexp.MustCompile(`(?i)\b(is|are) immutable|^immutable|\bimmutable\.|` +
		`can(not| not|'t) be (changed|updated|modified)|` +
		`only (used |applied |read )?(on|at|during|when) .{0,20}(creat|first)`)
	unchanged = regexp.MustCompile(`^\s*(self\s*==\s*oldSelf|oldSelf\s*==\s*self)\s*$`)
)

func isFixed(schema *Schema) bool {
	return setOnce.MatchString(schema.Description) ||
		slices.ContainsFunc(schema.XValidations, func(v apiextensionsv1.ValidationRule) bool {
			return unchanged.MatchString(v.Rule)
		})
}

func (l *lister) visit(f field) {
	// An operator would act on another address, or on its default for a missing one, and those are not the user's.
	if isEndpoint(f.value) {
		return
	}
	if !f.required && f.value != nil && !holds(f.value, isLoopback) {
		l.add(f, removalOrZero, nil)
	}
	switch value := f.value.(type) {
	case Object:
		l.visitObject(f, value)
	case []any:
		// Items are alike, so the ends stand for them all.
		if last := len(value) - 1; last > 0 && !holds(value[last], isLoopback) {
			l.add(f.item(last), removalOrZero, nil)
		}
		if len(value) > 0 {
			l.visit(f.item(0))
		}
	default:
		l.visitScalar(f)
	}
}

func (l *lister) visitObject(f field, object Object) {
	keys := slices.Sorted(maps.Keys(object))
	if more := f.schema.AdditionalProperties; more != nil && more.Schema != nil {
		keys = keys[:min(len(keys), 2)] // entries are alike too
	}
	keys = slices.AppendSeq(keys, maps.Keys(f.schema.Properties))
	slices.Sort(keys)
	dials := slices.ContainsFunc(keys, func(key string) bool { return isLoopback(object[key]) })
	for _, key := range slices.Compact(keys) {
		if !dials || !strings.HasSuffix(strings.ToLower(key), "port") {
			l.visit(f.child(key))
		}
	}
}

// visitScalar also serves for a field that the sample lacks.
func (l *lister) visitScalar(f field) {
	// A report shows the new value.
	if _, isString := f.value.(string); f.credential && (isString || f.value == nil) || holdsCredential(f.value) {
		return
	}
	for _, other := range f.others[:min(len(f.others), 2)] {
		if !holds(other, isEndpoint) && !holdsCredential(other) {
			l.add(f, otherValue, other)
		}
	}
	if f.value == nil {
		if value := valueToAdd(f); value != nil {
			l.add(f, addition, value)
		}
		return
	}
	if name, isString := f.value.(string); isString && slices.Contains(l.names, name) {
		return // another name would refer to nothing
	}
	for _, value := range valuesBeside(f.value, f) {
		if reflect.ValueOf(value).IsZero() {
			l.add(f, removalOrZero, value)
		} else {
			l.add(f, otherValue, value)
		}
	}
}
