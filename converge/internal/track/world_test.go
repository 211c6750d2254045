package track_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/converge/internal/track"
)

// An object is the model's only shape. The zero value is an absent one.
type object struct {
	name          string
	uid, revision int
	group         string // a label, and an index
	spec          int
	status        string
	finalizer     bool
	deadline      time.Time
	writer        string
	noise         int // outside the projection
}

func (o object) exists() bool { return o.uid != 0 }

func keyOf(name string) track.Key { return track.Key{Namespace: "ns", Name: name} }

// A kind is one resource of the server, with the cache that trails it.
type kind struct {
	world     *world
	projected bool
	server    map[string]object
	// unseen are the server's changes that the cache lacks. A deleted object has no UID.
	unseen []object
	cache  map[string]object
	// unsent are the cache's changes that have not been routed, as before and after.
	unsent [][2]object
	// position is the revision that the cache has reached, and routed that of the last event.
	position, routed int
}

func (k *kind) version(o object) (v track.Version) {
	if o.exists() {
		v = track.Version{UID: types.UID(strconv.Itoa(o.uid)), ResourceVersion: strconv.Itoa(o.revision)}
		if k.projected {
			v.Digest = o.group + strconv.Itoa(o.spec) + o.status
		}
	}
	return v
}

func (k *kind) describe(o object) track.Object {
	return track.Object{
		Key: keyOf(o.name), Version: k.version(o),
		Labels: map[string]string{"group": o.group}, Indexed: map[string][]string{"group": {o.group}},
	}
}

func (k *kind) Version(key track.Key) track.Version { return k.version(k.cache[key.Name]) }

func (k *kind) Members(q track.Query) map[track.Key]track.Version {
	members := map[track.Key]track.Version{}
	for _, o := range k.cache {
		if described := k.describe(o); q.Matches(described) {
			members[described.Key] = described.Version
		}
	}
	return members
}

func (k *kind) Reached(_ track.Key, resourceVersion string) bool {
	return track.AtLeast(strconv.Itoa(k.routed), resourceVersion)
}

func (k *kind) Writer(key track.Key) string { return k.cache[key.Name].writer }

func (k *kind) put(o object) object {
	k.world.revision++
	o.revision = k.world.revision
	if !o.exists() {
		o.uid = o.revision
	}
	k.server[o.name], k.unseen = o, append(k.unseen, o)
	return o
}

func (k *kind) remove(name string) {
	if k.server[name].exists() {
		k.world.revision++
		delete(k.server, name)
		k.unseen = append(k.unseen, object{name: name, revision: k.world.revision})
	}
}

func (k *kind) store(o object) {
	k.unsent = append(k.unsent, [2]object{k.cache[o.name], o})
	k.cache[o.name] = o
	if !o.exists() {
		delete(k.cache, o.name)
	}
}

func (k *kind) watchOne() {
	if len(k.unseen) > 0 {
		k.store(k.unseen[0])
		k.position, k.unseen = k.unseen[0].revision, k.unseen[1:]
	}
}

// relist skips the states in between, and objects that came and went.
func (k *kind) relist() {
	if len(k.unseen) == 0 {
		return
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(k.cache)), maps.Keys(k.server))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if o := k.server[name]; o != k.cache[name] {
			o.name = name
			k.store(o)
		}
	}
	k.position, k.unseen = k.world.revision, nil
}

// routeOne does what a watch and a controller do with an event.
func (k *kind) routeOne() {
	if len(k.unsent) == 0 {
		return
	}
	before, after := k.unsent[0][0], k.unsent[0][1]
	k.unsent, k.routed = k.unsent[1:], max(k.routed, after.revision)
	if k.version(before).Same(k.version(after)) {
		return
	}
	var states []track.Object
	for _, o := range []object{before, after} {
		if o.exists() {
			states = append(states, k.describe(o))
		}
	}
	for _, key := range k.world.tracker.Readers(k, states...) {
		k.world.enqueue(key.Name, 0)
	}
	if k == k.world.parents {
		k.world.enqueue(after.name, 0)
	}
}

// catchUp gives an event that beats the response to a write, or the end of a read.
func (k *kind) catchUp() {
	for k.relist(); len(k.unsent) > 0; {
		k.routeOne()
	}
}

type signal struct{ revision uint64 }

func (s *signal) Revision() uint64 { return s.revision }

// never puts the resync beyond the end of a run, where it cannot hide a lost wake-up.
const never = 1000 * time.Hour

var (
	parentNames = []string{"a", "b", "c"}
	inputNames  = []string{"0", "1", "2"}
)

// A world is a server, its caches, a queue and a clock, all moved by one seed.
type world struct {
	*rand.Rand
	now      time.Time
	tracker  *track.Tracker
	revision int

	parents, inputs, members, children *kind
	feed                               signal
	// queue holds when each key is ready. An event replaces a delay, as in the real one.
	queue map[string]time.Time
	// stormy is true while others write and requests fail.
	stormy bool
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(0, 0), queue: map[string]time.Time{}, stormy: true}
	w.tracker = track.New(func() time.Time { return w.now }, func(time.Duration) time.Duration { return never })
	for _, k := range []**kind{&w.parents, &w.inputs, &w.members, &w.children} {
		*k = &kind{
			world: w, projected: k != &w.parents && w.IntN(2) == 0, server: map[string]object{}, cache: map[string]object{},
		}
	}
	for _, name := range parentNames {
		w.parents.put(object{name: name})
	}
	return w
}

func (w *world) kinds() []*kind { return []*kind{w.parents, w.inputs, w.members, w.children} }

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) enqueue(name string, after time.Duration) {
	if at, queued := w.queue[name]; !queued || w.now.Add(after).Before(at) {
		w.queue[name] = w.now.Add(after)
	}
}

// dequeue returns a key that is ready, if there is one.
func (w *world) dequeue() (string, bool) {
	for _, i := range w.Perm(len(parentNames)) {
		if at, queued := w.queue[parentNames[i]]; queued && !at.After(w.now) {
			delete(w.queue, parentNames[i])
			return parentNames[i], true
		}
	}
	return "", false
}

// stir lets a few things happen. It is called between any two steps of a pass too.
func (w *world) stir() {
	for range w.IntN(4) {
		switch k, n := pick(w, w.kinds()...), w.IntN(100); {
		case n < 40:
			k.watchOne()
		case n < 80:
			k.routeOne()
		case n < 85:
			k.relist()
		case n < 88:
			k.catchUp()
		case n < 94 && w.stormy:
			w.meddle(k)
		}
	}
}

// meddle is a write by somebody else, or a new answer from a poll.
func (w *world) meddle(k *kind) {
	name := pick(w, inputNames...)
	switch k {
	case w.parents:
		name = pick(w, parentNames...)
	case w.children:
		name = childName(pick(w, parentNames...), w.IntN(2))
	}
	o := k.server[name]
	o.name = name
	switch w.IntN(7) {
	case 0:
		k.remove(name)
		return
	case 1:
		w.feed.revision++
		for _, parent := range parentNames {
			w.enqueue(parent, 0)
		}
		return
	case 2:
		o.noise++
	case 3:
		o.group, o.deadline = pick(w, parentNames...), w.now.Add(time.Duration(w.IntN(60))*time.Second)
	case 4:
		o.status, o.finalizer = "", false
	default:
		o.spec = w.IntN(3)
	}
	if k == w.children {
		o.group = name[:1]
	}
	k.put(o)
}

// idle reports whether the caches are current and no key is queued for soon.
func (w *world) idle() bool {
	return !slices.ContainsFunc(w.kinds(), func(k *kind) bool { return len(k.unseen)+len(k.unsent) > 0 }) &&
		!slices.ContainsFunc(slices.Collect(maps.Values(w.queue)), func(at time.Time) bool { return at.Sub(w.now) < never/2 })
}
