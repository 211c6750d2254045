package converge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/converge/internal/watch"
	"github.com/settle/settle/internal/kube/objects"
)

// Get reads an object of a declared kind from the cache. The controller is
// woken when it changes, or, if it is not found, when it appears. With
// client.UnsafeDisableDeepCopy, obj shares memory with the cache.
//
// Of a kind that is only in Applies, the cache holds only children. The server is asked about any other object.
func (p *Pass) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	in, err := p.inputFor(obj, read)
	if err != nil {
		return err
	}
	if in, err = p.inputToShow(ctx, in, key); err != nil {
		return err
	}
	return p.get(ctx, in, key, obj, opts)
}

// inputFor finds the input that serves an object or a list in a role.
func (p *Pass) inputFor(obj runtime.Object, role role) (*input, error) {
	kind, err := p.cluster.GetClient().GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	if _, ok := obj.(client.ObjectList); ok && meta.IsListType(obj) {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	for _, in := range p.controller.inputs.of(kindID{p.cluster.Name, kind}) {
		if role == read || in.holdsChildren {
			return in, nil
		}
	}
	if p.controller.anyKind {
		return p.controller.inputs.addChildren(p.cluster, kind), nil
	}
	method := "Reads"
	if role == applied {
		method = "Applies"
	}
	return nil, fmt.Errorf("%s is not declared for this cluster: add it with the builder's %s", kind.Kind, method)
}

// open waits for an input's watch, and makes its state a dependency.
func (p *Pass) open(ctx context.Context, in *input, namespace string) error {
	if namespace != "" && in.spec.Namespaces != nil && !slices.Contains(in.spec.Namespaces, namespace) {
		return fmt.Errorf("%s is only read from namespace %s, not from %s",
			in.spec.Kind.Kind, strings.Join(in.spec.Namespaces, ", "), namespace)
	}
	in.watch.Wait(ctx)
	p.run.Follow(in.watch)
	return ctx.Err()
}

// load returns an object as the pass knows it, or nil.
func (p *Pass) load(ctx context.Context, in *input, key client.ObjectKey) (client.Object, error) {
	err := p.open(ctx, in, key.Namespace)
	if err != nil {
		return nil, err
	}
	if in.watch.ClusterScoped() {
		key.Namespace = "" // as in its events
	}
	obj, known := p.seen[seenKey{in, key}]
	if known {
		return obj, nil
	}
	p.run.Get(in, key, func() track.Version {
		obj, err = in.watch.Get(ctx, key)
		return watch.VersionOf(obj)
	})
	if err == nil {
		p.seen[seenKey{in, key}] = obj
	}
	return obj, err
}

// fill fetches the rest of an object of which only metadata is cached, unless
// metadata is all that the caller wants.
func (p *Pass) fill(ctx context.Context, in *input, obj client.Object, wanted runtime.Object) (client.Object, error) {
	if !in.spec.OnDemand || !isMetadata(obj) || isMetadata(wanted) {
		return obj, nil
	}
	whole, err := in.watch.Content(ctx, obj)
	if err == nil {
		p.seen[seenKey{in, client.ObjectKeyFromObject(obj)}] = whole
	}
	return whole, err
}

func isMetadata(obj runtime.Object) bool {
	_, ok := obj.(*metav1.PartialObjectMetadata)
	return ok
}

func (p *Pass) get(
	ctx context.Context, in *input, key client.ObjectKey, into client.Object, opts []client.GetOption,
) error {
	obj, err := p.load(ctx, in, key)
	if err == nil {
		obj, err = p.fill(ctx, in, obj, into)
	}
	if err != nil {
		return err
	}
	if obj == nil {
		resource, _ := meta.UnsafeGuessKindToResource(in.spec.Kind)
		return apierrors.NewNotFound(resource.GroupResource(), key.Name)
	}
	if share := (&client.GetOptions{}).ApplyOptions(opts).UnsafeDisableDeepCopy; share != nil && *share {
		return objects.Share(into, obj)
	}
	return copyOut(in, into, obj)
}

func copyOut(in *input, into, obj client.Object) error {
	if err := objects.Assign(into, obj); err != nil {
		return err
	}
	in.prepareCopy(into)
	return nil
}

// prepareCopy gives a copy from the cache the form in which authors get it.
func (in *input) prepareCopy(obj client.Object) {
	obj.GetObjectKind().SetGroupVersionKind(in.spec.Kind)
	obj.SetSelfLink("") // holds a projection's digest
}
