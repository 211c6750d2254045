package converge

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/converge/internal/watch"
	"github.com/settle/settle/internal/kube/objects"
)

// An input is one controller's view of one watch. It is a track.Source.
type input struct {
	declaration
	// holdsChildren is set for the input that Apply and Prune use.
	holdsChildren bool
	// undeclared is set for one that AppliesAnyKind has added.
	undeclared bool
	// prefix keeps our index names apart from those of others who share the cache.
	prefix string
	watch  *watch.Watch
	// manager is the name of the controller.
	manager string
}

var inputCount atomic.Int64

func newInput(d declaration) *input {
	d.spec = d.spec.In(d.cluster.Cluster)
	in := &input{declaration: d, prefix: fmt.Sprintf("settle-%d:", inputCount.Add(1))}
	in.indexes = map[string]client.IndexerFunc{}
	for name, values := range d.indexes {
		in.indexes[in.prefix+name] = values
	}
	if d.role == applied {
		in.indexChildren()
	}
	return in
}

func (in *input) indexChildren() {
	in.holdsChildren = true
	in.indexes[apply.OwnerLabel] = func(obj client.Object) []string {
		if owner := obj.GetLabels()[apply.OwnerLabel]; owner != "" {
			return []string{owner}
		}
		return nil
	}
}

// Version reads as absent while the watch is down. No pass trusts that: it only
// makes one run, and meet the watch's error.
func (in *input) Version(key track.Key) track.Version {
	obj, _ := in.watch.Get(context.Background(), key)
	return watch.VersionOf(obj)
}

func (in *input) Members(q track.Query) map[track.Key]track.Version {
	items, _ := in.watch.List(context.Background(), q)
	members := make(map[track.Key]track.Version, len(items))
	for _, obj := range items {
		members[client.ObjectKeyFromObject(obj)] = watch.VersionOf(obj)
	}
	return members
}

func (in *input) Reached(key track.Key, resourceVersion string) bool {
	return in.watch.Reached(key, resourceVersion)
}

func (in *input) describe(obj client.Object) track.Object {
	described := track.Object{Key: client.ObjectKeyFromObject(obj), Version: watch.VersionOf(obj), Labels: obj.GetLabels()}
	if len(in.indexes) > 0 {
		described.Indexed = make(map[string][]string, len(in.indexes))
		for name, values := range in.indexes {
			described.Indexed[name] = values(obj)
		}
	}
	return described
}

type kindID struct {
	cluster string
	kind    schema.GroupVersionKind
}

// inputs are all that a controller watches. A kind has two if its children are
// cached apart from what is read of it; the one for reading comes first.
type inputs struct {
	primary *input
	// join starts an input's watch. It is set when the controller starts.
	join func(*input)

	mu     sync.RWMutex
	byKind map[kindID][]*input
	// declaredChildren are the kinds given to Applies, by cluster.
	declaredChildren map[string][]client.Object
}

func newInputs(declared []declaration) (*inputs, error) {
	ins := &inputs{byKind: map[kindID][]*input{}, declaredChildren: map[string][]client.Object{}}
	declared = slices.Clone(declared)
	slices.SortStableFunc(declared, func(a, b declaration) int { return int(a.role - b.role) })
	for _, d := range declared {
		if err := d.complete(); err != nil {
			return nil, err
		}
		id := kindID{d.cluster.Name, d.spec.Kind}
		known := ins.byKind[id]
		switch {
		case len(known) > 0 && (d.role != applied || known[len(known)-1].holdsChildren):
			return nil, fmt.Errorf("%s is declared twice", d.spec.Kind.Kind)
		case len(known) > 0 && known[0].spec.Whole() && reflect.TypeOf(known[0].spec.Like) == reflect.TypeOf(d.spec.Like):
			known[0].indexChildren()
		default:
			ins.byKind[id] = append(known, newInput(d))
		}
		switch d.role {
		case reconciled:
			ins.primary = ins.byKind[id][0]
		case applied:
			ins.declaredChildren[id.cluster] = append(ins.declaredChildren[id.cluster], d.spec.Like)
		}
	}
	return ins, nil
}

func (ins *inputs) start(join func(*input)) {
	ins.mu.Lock()
	defer ins.mu.Unlock()
	ins.join = join
	for _, known := range ins.byKind {
		for _, in := range known {
			join(in)
		}
	}
}

func (ins *inputs) of(id kindID) []*input {
	ins.mu.RLock()
	defer ins.mu.RUnlock()
	return ins.byKind[id]
}

// addChildren starts watching the children of a kind that was not declared.
func (ins *inputs) addChildren(c Cluster, kind schema.GroupVersionKind) *input {
	ins.mu.Lock()
	defer ins.mu.Unlock()
	id := kindID{c.Name, kind}
	known := ins.byKind[id]
	if len(known) > 0 && known[len(known)-1].holdsChildren {
		return known[len(known)-1]
	}
	in := newInput(declaration{
		role: applied, cluster: c, spec: watch.Spec{Kind: kind, Like: objects.Unstructured(kind), Selector: children},
	})
	in.undeclared = true
	ins.join(in)
	ins.byKind[id] = append(slices.Clone(known), in)
	return in
}
