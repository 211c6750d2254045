package records

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// A Pool names an object that has Machines, in the way that a policy derives from a Machine.
type Pool string

// PoolOf names a pool. The name of a NodePool is "namespace/name", and
// any other pool is in the Machine's own namespace.
func PoolOf(kind, name string) Pool { return Pool(kind + " " + name) }

// Split is the reverse of [PoolOf].
func (p Pool) Split() (kind, name string) {
	kind, name, _ = strings.Cut(string(p), " ")
	return kind, name
}

// A Refusal says why a pool may have no new Machines.
type Refusal struct {
	// Also are its MachineDeployments and MachineSets, for Machines that name only those.
	Also []Pool
	Why  string
}

// Refusals are the pools of one namespace that may have no new Machines. They
// are stored one to a line, of which a refused client is told the first name and the reason:
//
//	v1
//	NodePool clusters/workers, MachineDeployment workers: it has more than 11 Machines
type Refusals map[Pool]Refusal

// ParseRefusals reads an annotation, and skips what it does not understand.
func ParseRefusals(annotation string) Refusals {
	refusals := Refusals{}
	for names, why := range lines(annotation) {
		var pools []Pool
		for name := range strings.SplitSeq(names, ", ") {
			pools = append(pools, Pool(name))
		}
		refusals[pools[0]] = Refusal{Also: pools[1:], Why: why}
	}
	return refusals
}

// Pools returns the refused pools in order.
func (r Refusals) Pools() []Pool { return slices.Sorted(maps.Keys(r)) }

// String returns the annotation, which is empty if nothing is refused.
func (r Refusals) String() string {
	if len(r) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(Format)
	for _, pool := range r.Pools() {
		b.WriteString("\n" + string(pool))
		for _, also := range slices.Sorted(slices.Values(r[pool].Also)) {
			b.WriteString(", " + string(also))
		}
		b.WriteString(": " + r[pool].Why)
	}
	return b.String()
}

// lines gives both sides of each "key: value" in an annotation of our format.
func lines(annotation string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		body, known := strings.CutPrefix(annotation, Format+"\n")
		if !known {
			return
		}
		for line := range strings.SplitSeq(body, "\n") {
			if key, value, ok := strings.Cut(line, ": "); ok && !yield(key, value) {
				return
			}
		}
	}
}
