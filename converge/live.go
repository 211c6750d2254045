package converge

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/watch"
	"github.com/settle/settle/internal/kube/objects"
)

// liveMark tells a copy from a live read apart from a projection of the same version.
// It is kept in selfLink, which no server fills or stores any more.
const liveMark = "live"

// Live returns a reader that asks the API server, for a last look before an act that cannot be undone,
// or for a kind that is not worth a watch. The kind need not be declared, and such a read wakes
// nothing. What it returns can be given to [Pass.Patch] and [Pass.Delete], which lock on that version.
// For that the pass keeps a copy, unless a list has client.UnsafeDisableDeepCopy.
func (p *Pass) Live() client.Reader { return liveReader{p} }

type liveReader struct{ pass *Pass }

func (r liveReader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	p := r.pass
	kind, err := p.cluster.GetClient().GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	live := objects.Like(obj) // decoding into obj would keep what the server has dropped
	if err := p.cluster.GetAPIReader().Get(ctx, key, live, opts...); err != nil {
		if client.IgnoreNotFound(err) == nil {
			p.replace(p.liveInput(kind, obj), key, nil)
		}
		return err
	}
	if err := objects.Share(obj, live); err != nil {
		return err
	}
	p.noteLive(kind, obj)
	return nil
}

func (r liveReader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	p := r.pass
	kind, err := p.cluster.GetClient().GroupVersionKindFor(list)
	if err == nil {
		err = p.cluster.GetAPIReader().List(ctx, list, opts...)
	}
	if err != nil {
		p.incomplete = cmp.Or(p.incomplete, err)
		return err
	}
	if share := (&client.ListOptions{}).ApplyOptions(opts).UnsafeDisableDeepCopy; share != nil && *share {
		return nil
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return meta.EachListItem(list, func(item runtime.Object) error {
		p.noteLive(kind, item.(client.Object))
		return nil
	})
}

func (p *Pass) noteLive(kind schema.GroupVersionKind, obj client.Object) {
	obj.GetObjectKind().SetGroupVersionKind(kind)
	p.replace(p.liveInput(kind, obj), client.ObjectKeyFromObject(obj), objects.Clone(obj))
	obj.SetSelfLink(liveMark)
}

// liveInput returns the place for live reads of a kind in one Go type.
func (p *Pass) liveInput(kind schema.GroupVersionKind, like client.Object) *input {
	for _, in := range p.liveInputs(kind) {
		if reflect.TypeOf(in.spec.Like) == reflect.TypeOf(like) {
			return in
		}
	}
	in := &input{
		declaration: declaration{role: read, cluster: p.cluster, spec: watch.Spec{Kind: kind, Like: objects.Like(like)}},
	}
	p.live = append(p.live, in)
	return in
}

func (p *Pass) liveInputs(kind schema.GroupVersionKind) (found []*input) {
	for _, in := range p.live {
		if in.cluster.Name == p.cluster.Name && in.spec.Kind == kind {
			found = append(found, in)
		}
	}
	return found
}
