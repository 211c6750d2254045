package top

import (
	"fmt"
	"strings"
)

// Target is a resource argument, as kubectl spells it: "deploy", "widgets.example.com" or "cm/web".
type Target struct {
	// Type is lower-case, and Qualifier what followed its first dot: a group, or a version and a group.
	Type, Qualifier string
	// Name is empty for every object of the type.
	Name string
}

// ParseTargets reads arguments of the forms TYPE, TYPE,TYPE and TYPE/NAME.
func ParseTargets(args []string) ([]Target, error) {
	var targets []Target
	for _, arg := range args {
		for part := range strings.SplitSeq(arg, ",") {
			kind, name, named := strings.Cut(part, "/")
			t := Target{Name: name}
			t.Type, t.Qualifier, _ = strings.Cut(strings.ToLower(kind), ".")
			if t.Type == "" || named && name == "" || strings.Contains(name, "/") {
				return nil, fmt.Errorf("%q is neither TYPE nor TYPE/NAME", arg)
			}
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// InGroup reports whether the target's qualifier allows an API group and version.
func (t Target) InGroup(group, version string) bool {
	return t.Qualifier == "" || strings.HasPrefix(group+".", t.Qualifier+".") ||
		strings.TrimSuffix(t.Qualifier, ".") == strings.TrimSuffix(version+"."+group, ".")
}

// String spells the target as an argument.
func (t Target) String() string {
	return strings.TrimSuffix(strings.TrimSuffix(t.Type+"."+t.Qualifier, ".")+"/"+t.Name, "/")
}
