// Package specedit lists the edits of one field that can be tried on a custom resource. It does no I/O.
package specedit

import (
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Object is a custom resource, or a part of one, as it was decoded from JSON.
type Object = map[string]any

// Edit changes one field.
type Edit struct {
	// Path is as in .spec.ports[0].name.
	Path string
	// Old is nil for an addition, and New for a removal.
	Old, New any
	// Fixed marks a field that the CRD means to be set only once, so that the operator may ignore the edit.
	Fixed bool

	pointer string
	rank    rank
	depth   int
}

// rank orders edits by how often they show a fault.
type rank int

const (
	removalOrZero rank = iota
	otherValue
	addition
)

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitzero"`
}

// Patch returns the edit as a JSON patch.
func (e Edit) Patch() []byte {
	op := operation{Op: "replace", Path: e.pointer, Value: e.New}
	switch {
	case e.New == nil:
		op.Op = "remove"
	case e.Old == nil:
		op.Op = "add"
	}
	patch, _ := json.Marshal([]operation{op}) // the value was decoded from JSON
	return patch
}

// Apply returns an edited copy of the object that the edit was listed for.
func (e Edit) Apply(object Object) (edited Object, err error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(e.Patch())
	if err != nil {
		return nil, err
	}
	data, err = patch.Apply(data)
	if err != nil {
		return nil, fmt.Errorf("editing %s: %w", e.Path, err)
	}
	return edited, utiljson.Unmarshal(data, &edited)
}

// String is as in "the removal of .spec.tls". It holds no value.
func (e Edit) String() string {
	switch {
	case e.New == nil:
		return "the removal of " + e.Path
	case e.Old == nil:
		return "the addition of " + e.Path
	}
	return "the edit of " + e.Path
}

// Reversed returns the edit that undoes this one, for a report. It cannot be applied.
func (e Edit) Reversed() Edit {
	e.Old, e.New = e.New, e.Old
	return e
}
