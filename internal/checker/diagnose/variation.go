package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Variation is what differs between two runs that were given the same: generated names and values, and whatever is
// computed from them. A comparison leaves it out. The zero value holds nothing.
type Variation struct {
	names []namePattern
	// objects are there in only some runs.
	objects map[identity]bool
	// places with no part stand for the whole path.
	places map[identity]map[place]bool
}

// identity names an object across runs. A generated name has a star for its ending.
type identity struct{ kind, namespace, name string }

func (i identity) compare(j identity) int {
	return cmp.Or(cmp.Compare(i.kind, j.kind), cmp.Compare(i.namespace, j.namespace), cmp.Compare(i.name, j.name))
}

// namePattern matches the names that an operator generates itself.
type namePattern struct {
	kind, prefix string
	length       int
	// fixed are the names of this kind that both runs had.
	fixed []string
}

// member is an object of a snapshot, or all those with one generated name.
type member struct {
	identity
	ref    Ref
	object content
	leaves leaves
	parent bool
	count  int
}

func (m *member) uid() string { return text(m.object, "metadata", "uid") }

// view is a snapshot by identity.
type view map[identity]*member

func (v Variation) view(s Snapshot) view {
	out := view{}
	for i, object := range slices.Concat(s.Parents, s.Children) {
		ref := refOf(object)
		ref.Name = v.nameOf(object)
		id := identity{ref.GroupKind().String(), ref.Namespace, ref.Name}
		if out[id] == nil {
			out[id] = &member{identity: id, ref: ref, object: object, leaves: leaves{}, parent: i < len(s.Parents)}
		}
		m := out[id]
		m.count++
		for at, l := range leavesOf(object) {
			// Among siblings the choice must not depend on their order.
			if !m.leaves[at].present || l.timeless < m.leaves[at].timeless {
				m.leaves[at] = l
			}
		}
	}
	return out
}

func (v Variation) nameOf(object content) string {
	ref := refOf(object)
	if stem := text(object, "metadata", "generateName"); stem != "" {
		return stem + "*"
	}
	for _, p := range v.names {
		matches := p.kind == ref.Kind && len(ref.Name) == p.length && strings.HasPrefix(ref.Name, p.prefix)
		if matches && !slices.Contains(p.fixed, ref.Name) {
			return p.prefix + "*"
		}
	}
	return ref.Name
}

func identitiesOf(views ...view) []identity {
	var ids []identity
	for _, v := range views {
		ids = slices.AppendSeq(ids, maps.Keys(v))
	}
	slices.SortFunc(ids, identity.compare)
	return slices.Compact(ids)
}

// With returns the variation, and besides it what differs between two more runs that were given the same.
func (v Variation) With(a, b Snapshot) Variation {
	out := Variation{objects: map[identity]bool{}, places: map[identity]map[place]bool{}}
	out.names = slices.Concat(v.names, generatedNames(v.view(a), v.view(b)))
	maps.Copy(out.objects, v.objects)
	for id, places := range v.places {
		out.places[id] = maps.Clone(places)
	}
	first, second := out.view(a), out.view(b)
	for _, id := range identitiesOf(first, second) {
		if first[id] == nil || second[id] == nil || first[id].count != second[id].count {
			out.objects[id] = true
			continue
		}
		for _, at := range placesOf(first[id].leaves, second[id].leaves) {
			x, y := first[id].leaves[at], second[id].leaves[at]
			if x.same(y) {
				continue
			}
			if x.present != y.present {
				at.part = "" // its lines begin with what varies, so the next run has others again
			}
			if out.places[id] == nil {
				out.places[id] = map[place]bool{}
			}
			out.places[id][at] = true
		}
	}
	return out
}

// generatedNames pairs the objects that have another name in each run.
func generatedNames(first, second view) []namePattern {
	var patterns []namePattern
	for _, a := range identitiesOf(first) {
		if second[a] != nil {
			continue
		}
		pattern, paired := namePattern{kind: first[a].ref.Kind, length: len(a.name)}, false
		for _, b := range identitiesOf(second) {
			switch {
			case b.kind != a.kind:
			case first[b] != nil:
				pattern.fixed = append(pattern.fixed, b.name)
			case len(b.name) == len(a.name):
				paired, pattern.prefix = true, max(pattern.prefix, commonStem(a.name, b.name))
			}
		}
		if paired {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// commonStem returns the start that two names share, up to its last dash.
func commonStem(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:strings.LastIndex(a[:n], "-")+1]
}

func (v Variation) varies(id identity, at place) bool {
	return v.places[id][at] || v.places[id][place{path: at.path}]
}

// Alike reports whether two snapshots have the same objects, and are as ready.
func (v Variation) Alike(a, b Snapshot) bool {
	return slices.Equal(identitiesOf(v.view(a)), identitiesOf(v.view(b))) && a.Ready() == b.Ready()
}

// isGenerated reports whether a member is a Secret that holds a value which its operator made up.
func (v Variation) isGenerated(m *member) bool {
	if !isSecret(m.ref) {
		return false
	}
	for at, l := range m.leaves {
		if Under(at.path, ".data") && (v.varies(m.identity, at) || l.looksGenerated()) {
			return true
		}
	}
	return false
}
