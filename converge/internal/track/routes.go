package track

import (
	"k8s.io/apimachinery/pkg/selection"
)

// An address is a place where Lists wait for events. Each waits at the narrowest
// that its query allows, so an event costs no more with ten thousand readers of
// other objects than with none.
type address struct {
	source    Source
	namespace string
	by        addressKind
	key       string
	value     string
}

type addressKind uint8

const (
	byNothing addressKind = iota
	byLabel
	byIndex
)

// A route leads the events that match query from an address to one pass.
type route struct {
	at    address
	query Query
	to    Key
}

type routes map[address]map[*route]struct{}

func (r routes) add(rt *route) {
	if r[rt.at] == nil {
		r[rt.at] = map[*route]struct{}{}
	}
	r[rt.at][rt] = struct{}{}
}

func (r routes) remove(list []*route) {
	for _, rt := range list {
		delete(r[rt.at], rt)
		if len(r[rt.at]) == 0 {
			delete(r, rt.at)
		}
	}
}

func (r routes) readers(source Source, obj Object, keys []Key) []Key {
	visit := func(at address) {
		for rt := range r[at] {
			if rt.query.Matches(obj) {
				keys = append(keys, rt.to)
			}
		}
	}
	visitLists := func(namespace string) {
		visit(address{source: source, namespace: namespace})
		for key, value := range obj.Labels {
			visit(address{source, namespace, byLabel, key, value})
		}
		for index, values := range obj.Indexed {
			for _, value := range values {
				visit(address{source, namespace, byIndex, index, value})
			}
		}
	}
	visitLists("")
	if obj.Key.Namespace != "" {
		visitLists(obj.Key.Namespace)
	}
	return keys
}

func listAddress(source Source, q Query) address {
	if q.Index != "" {
		return address{source, q.Namespace, byIndex, q.Index, q.Value}
	}
	if q.Selector != nil {
		requirements, _ := q.Selector.Requirements()
		for _, r := range requirements {
			if r.Operator() == selection.Equals || r.Operator() == selection.DoubleEquals {
				return address{source, q.Namespace, byLabel, r.Key(), r.ValuesUnsorted()[0]}
			}
		}
	}
	return address{source: source, namespace: q.Namespace}
}
