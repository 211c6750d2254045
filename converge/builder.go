// Package converge builds controllers that act on every real change and on
// nothing else.
//
// A controller is one function over a [Pass]. Whatever it reads through the pass
// wakes it when that changes, so there are no event handlers to write and no
// predicates to get wrong. What it applies is sent only if it differs, and so is
// its status. Its own writes cause a confirming pass, and a controller whose
// output never settles, alone or against another writer, is slowed and reported.
//
// The function's result becomes the object's conditions, if it has a [Status]:
// nil is Ready, [Waiting] and [Stalled] wait for an input to change, and any
// other error is retried with back-off.
package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/objects"
)

// A Func makes one pass over obj, which is its own copy. Changes to obj's status
// are stored when it returns, on every path. ctx ends after ten minutes by default.
type Func[T client.Object] func(ctx context.Context, p *Pass, obj T) error

// A Builder declares a controller. Mistakes are reported by [Builder.Complete].
type Builder[T client.Object] struct {
	mgr manager.Manager
	def definition
}

// definition is a controller with its type parameter erased.
type definition struct {
	name        string
	clusterName string
	options     crcontroller.Options
	maxBackoff  time.Duration
	// declared[0] is the kind that is reconciled.
	declared          []declaration
	anyKind           bool
	noOwnerReferences bool
	only              func(client.Object) bool
	paused            func(client.Object) bool
	finalizer         string
	// lazyFinalizer leaves it to the pass to add the finalizer.
	lazyFinalizer bool
	finalize      Func[client.Object]
	reconcile     Func[client.Object]
}

// For starts a controller for objects of type T. Its name is also its field
// manager, so changing it disowns the fields that it has applied.
func For[T client.Object](mgr manager.Manager, name string, opts ...KindOption) *Builder[T] {
	return newBuilder[T](mgr, name, reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T), opts)
}

// ForKind is [For] for a kind that has no Go type.
func ForKind(
	mgr manager.Manager, name string, kind schema.GroupVersionKind, opts ...KindOption,
) *Builder[*unstructured.Unstructured] {
	return newBuilder[*unstructured.Unstructured](mgr, name, objects.Unstructured(kind), opts)
}

func newBuilder[T client.Object](mgr manager.Manager, name string, like client.Object, opts []KindOption) *Builder[T] {
	b := &Builder[T]{mgr: mgr, def: definition{name: name, maxBackoff: track.DefaultMaxBackoff}}
	return b.declare(reconciled, like, opts)
}

func (b *Builder[T]) declare(role role, like client.Object, opts []KindOption) *Builder[T] {
	d := declaration{role: role, cluster: Cluster{Cluster: b.mgr}}
	d.spec.Like = like
	for _, opt := range opts {
		opt(&d)
	}
	b.def.declared = append(b.def.declared, d)
	return b
}

// Reads declares a kind that passes may read and patch. Its CRD need not exist
// yet: a read then fails with an error for which meta.IsNoMatchError is true,
// and the CRD's arrival wakes the reader.
//
// Of Secrets and ConfigMaps only metadata is cached, unless they are narrowed by
// [Matching] or [Project]. Contents are fetched once for each version that is read.
func (b *Builder[T]) Reads(kind client.Object, opts ...KindOption) *Builder[T] {
	return b.declare(read, kind, opts)
}

// Applies declares a kind of child. Only objects that carry apply.OwnerLabel are
// cached and listed, and wake the controller, unless the kind is also given to Reads.
// Of the options, only [In] and [Namespaces] are allowed.
func (b *Builder[T]) Applies(kind client.Object, opts ...KindOption) *Builder[T] {
	return b.declare(applied, kind, opts)
}

// AppliesAnyKind allows children of kinds that are only known at run time. Each
// is watched from its first use, as if it had been given to Applies.
func (b *Builder[T]) AppliesAnyKind() *Builder[T] {
	b.def.anyKind = true
	return b
}

// Only limits the controller to the objects that mine accepts, for sharding and
// the like. It must depend on nothing but the object. Others are left untouched.
func (b *Builder[T]) Only(mine func(T) bool) *Builder[T] {
	b.def.only = func(obj client.Object) bool { return mine(obj.(T)) }
	return b
}

// Finalize adds a finalizer to every object before its first pass. Once the
// object is being deleted, fn runs in place of the usual function, and the
// finalizer is removed when it returns nil.
//
// With an empty name no finalizer is added or removed, and fn runs for as long
// as others hold the object. Without Finalize, such an object gets no passes.
func (b *Builder[T]) Finalize(finalizer string, fn Func[T]) *Builder[T] {
	b.def.finalizer, b.def.finalize, b.def.lazyFinalizer = finalizer, erase(fn), false
	return b
}

// FinalizeIfAdded is [Builder.Finalize] for a finalizer that only some objects
// need. A pass adds it with [Pass.AddFinalizer], before it makes anything to clean up.
func (b *Builder[T]) FinalizeIfAdded(finalizer string, fn Func[T]) *Builder[T] {
	b.Finalize(finalizer, fn).def.lazyFinalizer = true
	return b
}

// PausedIf gives an object no passes while paused holds for it, not even to
// finalize it. Ready is Unknown meanwhile, and Paused is True.
// paused must depend on nothing but the object.
func (b *Builder[T]) PausedIf(paused func(T) bool) *Builder[T] {
	b.def.paused = func(obj client.Object) bool { return paused(obj.(T)) }
	return b
}

// ClusterName names the manager's cluster, which keeps apart the children that
// several clusters apply into one. Changing it disowns existing children.
func (b *Builder[T]) ClusterName(name string) *Builder[T] {
	b.def.clusterName = name
	return b
}

// Workers sets how many objects may have a pass at once. The default is that of
// the manager's controller options, or else 4.
func (b *Builder[T]) Workers(n int) *Builder[T] {
	b.def.options.MaxConcurrentReconciles = n
	return b
}

// MaxBackoff caps the wait before a failed pass is tried again. The default is 5 minutes.
func (b *Builder[T]) MaxBackoff(d time.Duration) *Builder[T] {
	b.def.maxBackoff = d
	return b
}

// WithOptions passes options on to controller-runtime. ReconciliationTimeout limits
// a pass. Reconciler and RateLimiter are the engine's, and must not be set.
func (b *Builder[T]) WithOptions(options crcontroller.Options) *Builder[T] {
	options.MaxConcurrentReconciles = cmp.Or(options.MaxConcurrentReconciles, b.def.options.MaxConcurrentReconciles)
	b.def.options = options
	return b
}

// Complete adds the controller to the manager.
func (b *Builder[T]) Complete(fn Func[T]) error {
	switch {
	case b.def.name == "" || fn == nil:
		return errors.New("a controller needs a name and a function")
	case b.def.options.Reconciler != nil || b.def.options.RateLimiter != nil:
		return fmt.Errorf("building controller %s: the options Reconciler and RateLimiter are the engine's; see MaxBackoff",
			b.def.name)
	case b.def.maxBackoff <= 0:
		return fmt.Errorf("building controller %s: MaxBackoff must be positive", b.def.name)
	}
	b.def.reconcile = erase(fn)
	if err := addController(b.mgr, b.def); err != nil {
		return fmt.Errorf("building controller %s: %w", b.def.name, err)
	}
	return nil
}

func erase[T client.Object](fn Func[T]) Func[client.Object] {
	return func(ctx context.Context, p *Pass, obj client.Object) error { return fn(ctx, p, obj.(T)) }
}
