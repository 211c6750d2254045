package glance

import (
	"encoding/json"
	"slices"
)

// PropertyNames is a comparable set of names. The zero value is empty.
type PropertyNames struct{ encoded string }

// NamesOf returns equal values for the same names in any order.
func NamesOf(names ...string) PropertyNames {
	if len(names) == 0 {
		return PropertyNames{}
	}
	encoded, _ := json.Marshal(slices.Compact(slices.Sorted(slices.Values(names)))) // it cannot fail
	return PropertyNames{string(encoded)}
}

func (p PropertyNames) list() (names []string) {
	_ = json.Unmarshal([]byte(p.encoded), &names) // only the zero value is no JSON
	return names
}

// fields are an image as Glance sends it, with its properties beside Glance's own fields. A struct would
// take a property such as Name for one of those, since encoding/json ignores case.
type fields map[string]json.RawMessage

// decode leaves into as it is if the field is absent or null.
func (f fields) decode(name string, into any) error {
	if f[name] == nil {
		return nil
	}
	return json.Unmarshal(f[name], into)
}

// text returns a string, or a number or boolean as JSON writes it. Anything else counts as absent. So does a
// long value: Glance admits 64 KiB, and another project's image must not fail the listing.
func (f fields) text(name string) (value string, ok bool) {
	switch raw := f[name]; {
	case len(raw) == 0 || raw[0] == 'n' || raw[0] == '[' || raw[0] == '{':
		return "", false
	case raw[0] == '"':
		_ = json.Unmarshal(raw, &value) // it was read as JSON
	default:
		value = string(raw)
	}
	return value, len(value) <= maxFieldBytes
}

// properties returns those of the named ones that the image has, or nil.
func (f fields) properties(names []string) (found map[string]string) {
	for _, name := range names {
		value, ok := f.text(name)
		if !ok {
			continue
		}
		if found == nil {
			found = map[string]string{}
		}
		found[name] = value
	}
	return found
}
