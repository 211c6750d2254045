package specedit

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/internal/kube/redact"
)

var (
	loopback    = regexp.MustCompile(`(^|://|@)(localhost|127\.\d+\.\d+\.\d+|\[?::1\]?)([:/]|$)`)
	url         = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://`)
	hostAndPort = regexp.MustCompile(`^[\w.-]+:\d+$`)
	// addressKey matches a field that may say where the operator connects.
	addressKey = regexp.MustCompile(`(?i)(host|hostname|server|address|addr|endpoint|url|registry|domain|region)e?s?$`)
	// numbered is a version, a quantity or an image with a tag, split at its last number.
	numbered = regexp.MustCompile(`^((?:[\w./:-]+:)?v?(?:\d+\.){0,2})(\d{1,9})([A-Za-z-]*)$`)
	// word is also an image whose tag is one.
	word = regexp.MustCompile(`^([\w./-]+:)?[A-Za-z][\w-]*$`)
)

func isLoopback(value any) bool {
	s, _ := value.(string)
	return loopback.MatchString(s)
}

func isEndpoint(value any) bool {
	s, _ := value.(string)
	return loopback.MatchString(s) || url.MatchString(s)
}

// holds reports whether a value matches, or any within it.
func holds(value any, matches func(any) bool) bool {
	within := func(item any) bool { return holds(item, matches) }
	switch v := value.(type) {
	case Object:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), within)
	case []any:
		return slices.ContainsFunc(v, within)
	}
	return matches(value)
}

func holdsCredential(value any) bool {
	return !reflect.DeepEqual(new(redact.Redactor).Value(value, false), value)
}

func decode(raw *apiextensionsv1.JSON) (value any) {
	if raw != nil {
		_ = json.Unmarshal(raw.Raw, &value) // the server has parsed it before
	}
	return value
}

// valuesBeside returns other values for a field that has this one.
func valuesBeside(value any, f field) []any {
	if enum := f.schema.Enum; len(enum) > 0 {
		var values []any
		for i := range enum {
			if other := decode(&enum[i]); other != nil && len(values) < 2 && !reflect.DeepEqual(other, value) {
				values = append(values, other)
			}
		}
		return values
	}
	switch v := value.(type) {
	case bool:
		return []any{!v}
	case int64:
		return numbersBeside(v, f.schema)
	case float64:
		return numbersBeside(v, f.schema)
	case string:
		isImage := strings.Contains(strings.ToLower(f.key), "image")
		if addressKey.MatchString(f.key) || f.schema.Format != "" || hostAndPort.MatchString(v) && !isImage {
			return nil
		}
		if parts := numbered.FindStringSubmatch(v); parts != nil {
			n, _ := strconv.Atoi(parts[2]) // it has at most nine digits
			return []any{parts[1] + strconv.Itoa(n+1) + parts[3]}
		}
		if word.MatchString(v) {
			return []any{v + "2"}
		}
	}
	return nil
}

// numbersBeside returns zero and a neighbour, as far as the schema allows them.
func numbersBeside[N int64 | float64](n N, schema *Schema) []any {
	allowed := func(v N) bool {
		return v != n && (schema.Minimum == nil || float64(v) >= *schema.Minimum) &&
			(schema.Maximum == nil || float64(v) <= *schema.Maximum)
	}
	var values []any
	if allowed(0) {
		values = append(values, N(0))
	}
	for _, neighbour := range []N{n + 1, n - 1} {
		if allowed(neighbour) {
			return append(values, neighbour)
		}
	}
	return values
}

// valueToAdd returns a value for a field that the sample lacks, or nil if the schema suggests none.
func valueToAdd(f field) any {
	schema := f.schema
	if usual := decode(schema.Default); usual != nil && schema.Type != "object" && schema.Type != "array" {
		if values := valuesBeside(usual, f); len(values) > 0 && !isEndpoint(usual) {
			return values[0]
		}
		return nil
	}
	more := schema.AdditionalProperties
	switch {
	case len(schema.Enum) > 0:
		return decode(&schema.Enum[len(schema.Enum)-1])
	case schema.Type == "boolean":
		return true
	case schema.Type == "integer" && schema.Minimum != nil:
		return max(int64(*schema.Minimum), 2)
	case schema.Type == "integer":
		return int64(2)
	case schema.Type != "object":
		return nil
	case more != nil && more.Schema != nil && more.Schema.Type == "string":
		return Object{"settle-check": "added"}
	case schema.Properties["enabled"].Type == "boolean":
		return Object{"enabled": true}
	case len(schema.Properties) > 0 && len(schema.Required) == 0:
		return Object{}
	}
	return nil
}
