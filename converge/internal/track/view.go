package track

import (
	"cmp"
	"maps"
	"strconv"
)

// A view is the inputs of one pass as it saw them, with its own writes included.
type view struct {
	objects map[ref]Version
	lists   map[queryKey]list
	signals map[Signal]uint64
}

func newView() view {
	return view{objects: map[ref]Version{}, lists: map[queryKey]list{}, signals: map[Signal]uint64{}}
}

// A queryKey is a comparable form of a query.
type queryKey struct {
	source                            Source
	namespace, selector, index, value string
}

func queryKeyOf(source Source, q Query) queryKey {
	at := queryKey{source: source, namespace: q.Namespace, index: q.Index, value: q.Value}
	if q.Selector != nil && !q.Selector.Empty() {
		at.selector = "{" + q.Selector.String() + "}" // labels.Nothing prints as nothing
	}
	return at
}

type list struct {
	query   Query
	members map[Key]Version
}

func (l list) has(members map[Key]Version) bool {
	return maps.EqualFunc(l.members, members, Version.Same)
}

// include makes a write of ours part of what was seen.
func (v view) include(source Source, obj Object, present bool) {
	if _, ok := v.objects[ref{source, obj.Key}]; ok {
		v.objects[ref{source, obj.Key}] = obj.Version
	}
	for at, l := range v.lists {
		switch {
		case at.source != source:
		case present && l.query.Matches(obj):
			l.members[obj.Key] = obj.Version
		default:
			delete(l.members, obj.Key)
		}
	}
}

// outdated reports whether any input differs from what was seen.
func (v view) outdated() bool {
	for signal, revision := range v.signals {
		if signal.Revision() != revision {
			return true
		}
	}
	for at, seen := range v.objects {
		if !seen.Same(at.source.Version(at.key)) {
			return true
		}
	}
	for at, l := range v.lists {
		if !l.has(at.source.Members(l.query)) {
			return true
		}
	}
	return false
}

// A change is an input that differs from what was seen.
type change struct {
	// ref is zero for a signal.
	ref
	signal Signal
	// state tells one change of the input from the next.
	state string
}

// changes returns the inputs that differ from what was seen. An object may occur more than once.
func (v view) changes() (changes []change) {
	compare := func(at ref, seen, now Version) {
		if !seen.Same(now) {
			changes = append(changes, change{
				ref: at, state: cmp.Or(now.Digest, now.ResourceVersion, "left "+seen.ResourceVersion),
			})
		}
	}
	for signal, seen := range v.signals {
		if now := signal.Revision(); now != seen {
			changes = append(changes, change{signal: signal, state: strconv.FormatUint(now, 10)})
		}
	}
	for at, seen := range v.objects {
		compare(at, seen, at.source.Version(at.key))
	}
	for at, l := range v.lists {
		members := at.source.Members(l.query)
		for key, now := range members {
			compare(ref{at.source, key}, l.members[key], now)
		}
		for key, seen := range l.members {
			if _, stays := members[key]; !stays {
				compare(ref{at.source, key}, seen, Version{})
			}
		}
	}
	return changes
}
