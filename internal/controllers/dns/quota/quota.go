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
	// forgetAfter is how long a count is kept that nobody asks for.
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
	// used is guarded by the Meter's lock.
	used time.Time

	mu      sync.Mutex
	counted time.Time
	sets    map[string]Usage
	total   int
	// copied has the entries of each copy. That of a refused record set stays as large as it was.
	copied      map[string]int
	copiedTotal int
	// firstRefused is nil until it is needed, and again after each change.
	firstRefused *Usage
}

func newTenant() *tenant { return &tenant{sets: map[string]Usage{}, copied: map[string]int{}} }

// NewMeter takes 0 for [DefaultLimit].
func NewMeter(limit int) *Meter {
	return &Meter{limit: cmp.Or(limit, DefaultLimit), tenants: map[string]*tenant{}}
}

// Refusal is the message for a record set that is past the limit.
func (m *Meter) Refusal() string {
	return fmt.Sprintf("With the other record sets of its namespace, this one exceeds the limit of %d entries. "+
		"What is served under its names stays as it is", m.limit)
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

// AdmitCopy reports whether a record set that has just been measured may be copied over replica, which may be nil.
// Age alone would let a tenant fill the shared cluster, by growing its record sets from the youngest to the oldest.
func (m *Meter) AdmitCopy(now time.Time, set, replica *v1alpha1.DNSRecordSet, u Usage) bool {
	t := m.tenant(set.Namespace, now)
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.copied[set.Name]
	if replica == nil {
		t.setCopied(set.Name, 0)
	} else if !known {
		t.setCopied(set.Name, usageOf(replica).entries)
	}
	growth := u.entries - t.copied[set.Name]
	if u.Exceeds || growth > 0 && t.copiedTotal+growth > m.limit {
		return false
	}
	t.setCopied(set.Name, u.entries)
	return true
}

// DropCopy frees the room of a record set that has no copy any more.
func (m *Meter) DropCopy(now time.Time, set *v1alpha1.DNSRecordSet) {
	t := m.tenant(set.Namespace, now)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setCopied(set.Name, 0)
}

func (t *tenant) setCopied(name string, entries int) {
	t.copiedTotal += entries - t.copied[name]
	t.copied[name] = entries
	if entries == 0 {
		delete(t.copied, name)
	}
}

func (m *Meter) tenant(namespace string, now time.Time) *tenant {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tenants[namespace] == nil {
		maps.DeleteFunc(m.tenants, func(_ string, t *tenant) bool { return now.Sub(t.used) > forgetAfter })
		m.tenants[namespace] = newTenant()
	}
	m.tenants[namespace].used = now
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
			t.setCopied(set.Name, 0)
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
		t.setCopied(name, 0)
	}
	t.see(all)
	t.counted = now
}

// firstPast returns the oldest record set that does not fit. The total must exceed the limit.
func (t *tenant) firstPast(limit int) Usage {
	if t.firstRefused == nil {
		for _, u := range slices.SortedFunc(maps.Values(t.sets), byAge) {
			limit -= u.entries
			if limit < 0 {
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
