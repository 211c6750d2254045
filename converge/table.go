package converge

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/settle/settle/internal/feed"
)

// A Table carries values from some passes to others in the same process, and wakes
// the readers of a value when it changes. Each entry belongs to the object whose pass
// published it, and goes with that object. After a restart the table is empty until
// the writers have had their passes.
//
// Values are compared with reflect.DeepEqual, and are shared: do not modify one once it is
// published. The zero value is ready to use. Do not copy a Table after first use.
type Table[K comparable, V any] struct {
	mu sync.Mutex
	// entries has more than one for a key only while several objects publish it. The last counts.
	entries  map[K][]tableEntry[V]
	keysOf   map[*objectState][]K
	readers  map[tableFeed[K, V]]map[*func()]struct{}
	revision uint64
}

type tableEntry[V any] struct {
	writer   *objectState
	value    V
	revision uint64
}

// Publish replaces all the entries of the object of the pass. They stay until it publishes again.
func (t *Table[K, V]) Publish(p *Pass, entries map[K]V) {
	p.state.tables.Store(t, struct{}{})
	t.publish(p.state, entries)
}

// Get returns the value of a key, if there is one. The pass is woken when that changes.
func (t *Table[K, V]) Get(p *Pass, key K) (V, bool) {
	feed.Follow(p, tableFeed[K, V]{table: t, key: key})
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.current(key)
	return e.value, e.writer != nil
}

// All returns every entry. The pass is woken when any changes.
func (t *Table[K, V]) All(p *Pass) map[K]V {
	feed.Follow(p, tableFeed[K, V]{table: t, all: true})
	return t.Snapshot()
}

// Snapshot is [Table.All] for a reader that is no pass, such as a collector of metrics.
func (t *Table[K, V]) Snapshot() map[K]V {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make(map[K]V, len(t.entries))
	for key := range t.entries {
		all[key] = t.current(key).value
	}
	return all
}

func (t *Table[K, V]) drop(writer *objectState) { t.publish(writer, nil) }

func (t *Table[K, V]) publish(writer *objectState, entries map[K]V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries, t.keysOf = map[K][]tableEntry[V]{}, map[*objectState][]K{}
	}
	isOurs := func(e tableEntry[V]) bool { return e.writer == writer }
	for _, key := range t.keysOf[writer] {
		if _, stays := entries[key]; !stays {
			t.set(key, slices.DeleteFunc(t.entries[key], isOurs))
		}
	}
	for key, value := range entries {
		known := t.entries[key]
		if i := slices.IndexFunc(known, isOurs); i < 0 || !reflect.DeepEqual(known[i].value, value) {
			t.set(key, append(slices.DeleteFunc(known, isOurs), tableEntry[V]{writer, value, t.revision + 1}))
		}
	}
	t.keysOf[writer] = slices.Collect(maps.Keys(entries))
	if len(entries) == 0 {
		delete(t.keysOf, writer)
	}
}

// set changes a key's entries, and wakes its readers. The caller holds the lock.
func (t *Table[K, V]) set(key K, entries []tableEntry[V]) {
	t.revision++
	t.entries[key] = entries
	if len(entries) == 0 {
		delete(t.entries, key)
	}
	for _, f := range []tableFeed[K, V]{{table: t, key: key}, {table: t, all: true}} {
		for wake := range t.readers[f] {
			(*wake)()
		}
	}
}

func (t *Table[K, V]) current(key K) tableEntry[V] {
	if known := t.entries[key]; len(known) > 0 {
		return known[len(known)-1]
	}
	return tableEntry[V]{}
}

// A tableFeed is one key of a table, or all of them.
type tableFeed[K comparable, V any] struct {
	table *Table[K, V]
	key   K
	all   bool
}

func (f tableFeed[K, V]) Revision() uint64 {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	if f.all {
		return f.table.revision
	}
	return f.table.current(f.key).revision
}

func (f tableFeed[K, V]) Subscribe(wake func()) (cancel func()) {
	t := f.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readers == nil {
		t.readers = map[tableFeed[K, V]]map[*func()]struct{}{}
	}
	if t.readers[f] == nil {
		t.readers[f] = map[*func()]struct{}{}
	}
	t.readers[f][&wake] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.readers[f], &wake)
		if len(t.readers[f]) == 0 {
			delete(t.readers, f)
		}
	}
}
