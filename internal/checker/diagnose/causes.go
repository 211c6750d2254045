package diagnose

import (
	"maps"
	"slices"
)

// Causes returns every cause, sorted by name.
func Causes() []Cause { return slices.Sorted(maps.Keys(advice)) }
