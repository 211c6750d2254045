package converge

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// This file tells the tracker's loop limiter what only the objects show: who wrote
// them, whether a write of ours was undone, and whether an edit is a person's.

// loopMemory is what an object's earlier passes saw and wrote.
type loopMemory struct {
	generation int64
	deleting   bool
	// hops counts the passes in this process that lie between a person's edit and the last pass.
	hops int
	// lastWrites is kept only while passes keep writing.
	lastWrites map[objectID]lastWrite
}

type lastWrite struct {
	deleted bool
	version string
	// undoneBy names whoever had undone the write before this one.
	undoneBy string
	// values holds a hash of what was put at each path.
	values map[string]uint32
}

// An edit that a pass in this process made is real only if it follows a person's closely.
// Far beyond that, the edits go round in a circle.
const (
	maxHops      = 4
	circularHops = 16
)

type passEdit struct {
	controller string
	hops       int
}

// passEdits holds, by UID, the latest edits that passes made to the specs of other objects.
var passEdits = cache.NewLRUExpireCache(1024)

// edited reports whether an object was deleted, or its spec edited by anybody
// but a party to a loop, since its last pass.
func (c *controller) edited(key client.ObjectKey) bool {
	obj, _ := c.inputs.primary.watch.Get(context.Background(), key)
	known, ok := c.states.Load(key)
	if obj == nil || !ok {
		return true
	}
	s := known.(*objectState)
	switch {
	case s.uid != obj.GetUID() || s.loop.deleting != (obj.GetDeletionTimestamp() != nil):
		return true
	case s.loop.generation == obj.GetGeneration():
		return false
	default:
		return hopsTo(obj, c.name) <= maxHops && !c.undoesSpec(s, obj)
	}
}

// undoesSpec reports whether passes fight over the object's own spec, and it has lost again.
func (c *controller) undoesSpec(s *objectState, obj client.Object) bool {
	last := s.loop.lastWrites[objectID{c.inputs.primary.kindID(), client.ObjectKeyFromObject(obj)}]
	return last.undoneBy != "" && last.undoneBy == cmp.Or(lastWriter(obj.GetManagedFields(), c.name), unknownWriter)
}

func hopsTo(obj client.Object, self string) int {
	found, ok := passEdits.Get(obj.GetUID())
	if !ok {
		return 0
	}
	edit, managers := found.(passEdit), obj.GetManagedFields()
	managers = slices.DeleteFunc(slices.Clone(managers), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "status"
	})
	if len(managers) > 0 && lastWriter(managers, self) != edit.controller {
		return 0
	}
	return edit.hops
}

// noteEdit records the state of the object at the start of a pass.
func (p *Pass) noteEdit(obj client.Object) {
	m := &p.state.loop
	switch {
	case m.generation != obj.GetGeneration():
		m.hops = hopsTo(obj, p.controller.name)
	case !p.state.conflictsSince.IsZero(): // this pass does the work of the last
	default:
		m.hops = maxHops
	}
	m.generation, m.deleting = obj.GetGeneration(), obj.GetDeletionTimestamp() != nil
	if !p.run.Pace.Repeating {
		m.lastWrites = nil
	}
}

// countWrite tells the limiter of a write. before is nil for a create, and after for a delete.
func (p *Pass) countWrite(through *input, before, after client.Object) {
	at := objectID{through.kindID(), client.ObjectKeyFromObject(cmp.Or(after, before))}
	w := track.Write{
		Source: through, Key: at.key, Created: before == nil, Deleted: after == nil, Child: through.holdsChildren,
	}
	for _, in := range p.controller.inputs.of(at.kindID) {
		w.Source, w.Also = in, w.Source
	}
	if through.watch == nil && w.Also == nil {
		w.Source = p.controller.inputs.primary // a live input lasts only for one pass
	}
	switch {
	case after == nil:
		w.CreatedAt = before.GetCreationTimestamp().Time
	case before == nil || before.GetGeneration() == after.GetGeneration():
	case after.GetUID() == p.state.uid:
		p.state.loop.generation = after.GetGeneration()
	default:
		passEdits.Add(after.GetUID(), passEdit{p.controller.name, p.state.loop.hops + 1}, 5*time.Minute)
		w.Circular = p.state.loop.hops >= circularHops
	}
	if p.run.Pace.Repeating || p.run.Last() {
		changes := through.changes(before, after)
		p.notePaths(at.kind.Kind, before, after, changes)
		w.Undone = p.state.loop.remember(at, before, after, changes, p.controller.name)
	}
	p.run.Sent(w)
}

func (in *input) changes(before, after client.Object) []fields.Change {
	if before == nil || after == nil {
		return nil
	}
	view, err := in.spec.View(after)
	if err != nil {
		return nil
	}
	changes, _ := objects.Changes(before, view) // without them, a loop is still found by probing
	return changes
}

const unknownWriter = "an unknown writer"

// remember keeps a write, and reports whether it restores what the last one to the object did.
// A removal does not count: a request that a controller takes away may well be made again.
func (m *loopMemory) remember(
	at objectID, before, after client.Object, changes []fields.Change, self string,
) (undone bool) {
	const most = 256
	if m.lastWrites == nil || len(m.lastWrites) > most {
		m.lastWrites = map[objectID]lastWrite{}
	}
	last, known := m.lastWrites[at]
	this := lastWrite{deleted: after == nil, values: map[string]uint32{}}
	undone = known && (before == nil && !last.deleted || after == nil && last.deleted)
	for _, c := range changes[:min(len(changes), most)] {
		was, ours := last.values[c.Path]
		undone = undone || ours && was != checksum(c.Before)
		if c.After != nil {
			this.values[c.Path] = checksum(c.After)
		}
	}
	if undone && before != nil {
		this.undoneBy = cmp.Or(lastWriter(before.GetManagedFields(), self), unknownWriter)
	}
	if known && !last.deleted && after != nil && before != nil && before.GetResourceVersion() == last.version {
		// A second write in a row, such as the status after a patch.
		maps.Copy(last.values, this.values)
		this.values, this.undoneBy, undone = last.values, last.undoneBy, false
	}
	if after != nil {
		this.version = after.GetResourceVersion()
	}
	m.lastWrites[at] = this
	return undone
}

func checksum(value any) uint32 {
	data, _ := json.Marshal(value) // it came from JSON
	return crc32.ChecksumIEEE(data)
}

// Writer implements track.Source.
func (in *input) Writer(key track.Key) string {
	if obj, _ := in.watch.Get(context.Background(), key); obj != nil {
		return lastWriter(obj.GetManagedFields(), in.manager)
	}
	return ""
}

// lastWriter names the manager that wrote last. Times are in whole seconds, so self loses a tie.
func lastWriter(managers []metav1.ManagedFieldsEntry, self string) string {
	var last metav1.ManagedFieldsEntry
	for _, e := range managers {
		if last.Time == nil || last.Time.Before(e.Time) || last.Time.Equal(e.Time) && last.Manager == self {
			last = e
		}
	}
	return last.Manager
}

// findOtherWriters describes the other side of a loop, before the pass overwrites its traces.
// A cache may lack managedFields, so it asks the server.
func (p *Pass) findOtherWriters(ctx context.Context) {
	const most = 5
	for _, cause := range p.run.Pace.Loop[:min(len(p.run.Pace.Loop), most)] {
		in, isObject := cause.Source.(*input)
		if !isObject {
			p.otherWriters = append(p.otherWriters, "a change in a poll or a table")
			continue
		}
		obj := &metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Namespace: cause.Key.Namespace, Name: cause.Key.Name},
		}
		obj.SetGroupVersionKind(in.spec.Kind)
		what, writer := describe(in.spec.Kind.Kind, obj), cause.Writer
		if writer == "" && !p.state.inLoop {
			if err := in.cluster.GetAPIReader().Get(ctx, cause.Key, obj); apierrors.IsNotFound(err) {
				p.otherWriters = append(p.otherWriters, "somebody deleting "+what)
				continue
			}
			writer = lastWriter(obj.ManagedFields, p.controller.name)
		}
		switch own := in == p.controller.inputs.primary && cause.Key == client.ObjectKeyFromObject(p.original); {
		case writer != p.controller.name:
		case own && hopsTo(p.original, p.controller.name) > 0:
			writer += " (for another object)"
		case own:
			writer = "a second " + writer + " (most likely in another process, without leader election)"
		default:
			writer += " (for another object, or in another process)"
		}
		p.otherWriters = append(p.otherWriters, cmp.Or(writer, unknownWriter)+" changing "+what)
	}
	slices.Sort(p.otherWriters)
	p.otherWriters = slices.Compact(p.otherWriters)
}
