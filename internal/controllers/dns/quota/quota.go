// Package quota limits the entries in all the record sets of one tenant, which is one namespace.
// Record sets count from the oldest on, so a restart refuses the same ones.
package quota

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// DefaultLimit is the most entries of one tenant, unless another limit is chosen.
const DefaultLimit = 25_000

const (
	// entrySize is how many bytes count as one entry, in a record set of long values.
	entrySize = 256
	// recountAfter is how long a refusal may rest on record sets that have gone unnoticed.
	recountAfter = 30 * time.Second
	// forgetAfter is how long a count is kept at all.
	forgetAfter = time.Hour
)

// Usage is what one version of a record set takes.
type Usage struct {
	// Size is that of the spec as JSON.
	Size int
	// Exceeds is set if the record set is past the limit.
	Exceeds bool

	name       string
	uid        types.UID
	generation int64
	created    time.Time
	entries    int
}

func byAge(a, b Usage) int { return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.name, b.name)) }

// A Meter keeps each tenant's total as passes meet its record sets. If every pass listed
// the namespace instead, each change would wake them all. It is safe for concurrent use.
type Meter struct {
	limit int

	mu      sync.Mutex
	tenants map[string]*tenant
}

type tenant struct {
	created time.Time

	mu      sync.Mutex
	counted time.Time
	sets    map[string]Usage
	total   int
	// firstRefused is nil until it is needed, and again after each change.
	firstRefused *Usage
}

// NewMeter takes 0 for [DefaultLimit].
func NewMeter(limit int) *Meter {
	return &Meter{limit: cmp.Or(limit, DefaultLimit), tenants: map[string]*tenant{}}
}

// Refusal is the message for a record set that is past the limit.
func (m *Meter) Refusal() string {
	return fmt.Sprintf("With the older record sets of its namespace, this one exceeds the limit of %d entries. "+
		"What is served of it stays as it is", m.limit)
}

// Measure returns the usage of some record sets of one namespace, in their order.
// It lists the namespace only the first time, and now and then before it refuses.
func (m *Meter) Measure(
	ctx context.Context, cache client.Reader, now time.Time, sets ...v1alpha1.DNSRecordSet,
) ([]Usage, error) {
	if len(sets) == 0 {
		return nil, nil
	}
	t := m.tenant(sets[0].Namespace, now)
	t.mu.Lock()
	defer t.mu.Unlock()
	usages := t.see(sets)
	if t.counted.IsZero() || t.total > m.limit && now.Sub(t.counted) > recountAfter {
		var all v1alpha1.DNSRecordSetList
		if err := cache.List(ctx, &all, client.InNamespace(sets[0].Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		t.recount(all.Items, now)
	}
	t.markExceeding(m.limit, sets, usages)
	return usages, nil
}

func (t *tenant) markExceeding(limit int, sets []v1alpha1.DNSRecordSet, usages []Usage) {
	if t.total > limit {
		first := t.firstPast(limit)
		for i := range usages {
			usages[i].Exceeds = sets[i].DeletionTimestamp == nil && byAge(usages[i], first) >= 0
		}
	}
}

func (m *Meter) tenant(namespace string, now time.Time) *tenant {
	m.mu.Lock()
	defer m.mu.Unlock()
	expired := func(_ string, t *tenant) bool { return now.Sub(t.created) > forgetAfter }
	if t := m.tenants[namespace]; t == nil || expired(namespace, t) {
		maps.DeleteFunc(m.tenants, expired)
		m.tenants[namespace] = &tenant{created: now, sets: map[string]Usage{}}
	}
	return m.tenants[namespace]
}

// see brings the total up to date with some record sets. One that is being deleted does not count.
func (t *tenant) see(sets []v1alpha1.DNSRecordSet) []Usage {
	usages := make([]Usage, len(sets))
	for i := range sets {
		set := &sets[i]
		u, known := t.sets[set.Name]
		switch {
		case set.DeletionTimestamp != nil:
			t.remove(set.Name)
		case !known || u.uid != set.UID || u.generation != set.Generation || !u.created.Equal(protocol.Created(set)):
			t.remove(set.Name)
			u = usageOf(set)
			t.sets[set.Name], t.total = u, t.total+u.entries
		}
		usages[i] = u
	}
	return usages
}

func (t *tenant) remove(name string) {
	t.total -= t.sets[name].entries
	t.firstRefused = nil
	delete(t.sets, name)
}

func (t *tenant) recount(all []v1alpha1.DNSRecordSet, now time.Time) {
	gone := maps.Clone(t.sets)
	for i := range all {
		delete(gone, all[i].Name)
	}
	for name := range gone {
		t.remove(name)
	}
	t.see(all)
	t.counted = now
}

// firstPast returns the oldest record set that does not fit. The total must exceed the limit.
func (t *tenant) firstPast(limit int) Usage {
	if t.firstRefused == nil {
		for _, u := range slices.SortedFunc(maps.Values(t.sets), byAge) {
			if limit -= u.entries; limit < 0 {
				t.firstRefused = &u
				break
			}
		}
	}
	return *t.firstRefused
}

func usageOf(set *v1alpha1.DNSRecordSet) Usage {
	spec, _ := json.Marshal(&set.Spec) // it came from JSON
	return Usage{
		Size: len(spec), entries: max(len(set.Spec.Records), len(spec)/entrySize),
		name: set.Name, uid: set.UID, generation: set.Generation, created: protocol.Created(set),
	}
}
