package state

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/kube/objects"
)

const pageSize = 500

// ErrNotListed is in the errors of [GatherAll] that concern a whole kind.
var ErrNotListed = errors.New("cannot be listed")

// A Lister lists a kind in all namespaces.
type Lister interface {
	List(context.Context, client.ObjectList, ...client.ListOption) error
}

// GatherAll gathers every namespace for a command, which has no cache. It lists each kind once.
func GatherAll(ctx context.Context, live Lister, scheme *runtime.Scheme, machines bool) ([]*Namespace, error) {
	versions := []string{capi.V1beta2, capi.V1beta1}
	reader := &snapshot{live, scheme, append(Kinds(versions), Namespaces), map[schema.GroupVersionKind]*listing{}}
	var namespaces corev1.NamespaceList
	err := reader.List(ctx, &namespaces)
	all := make([]*Namespace, len(namespaces.Items))
	for i := range all {
		all[i] = Gather(ctx, Source{Reader: reader, Versions: versions, Machines: machines}, &namespaces.Items[i])
	}
	return all, err
}

type snapshot struct {
	live     Lister
	scheme   *runtime.Scheme
	kinds    []Kind
	listings map[schema.GroupVersionKind]*listing
}

// A listing holds the objects of one kind.
type listing struct {
	byKey   map[client.ObjectKey]client.Object
	byIndex map[indexEntry][]runtime.Object
	err     error
}

// An indexEntry without an index is a namespace.
type indexEntry struct{ index, value string }

func (s *snapshot) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	l := s.listingOf(ctx, obj)
	switch {
	case l.err != nil:
		return l.err
	case l.byKey[key] == nil:
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	default:
		return objects.Share(obj, l.byKey[key])
	}
}

func (s *snapshot) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	l, options := s.listingOf(ctx, list), (&client.ListOptions{}).ApplyOptions(opts)
	if l.err != nil {
		return l.err
	}
	entry := indexEntry{value: options.Namespace}
	if options.FieldSelector != nil {
		term := options.FieldSelector.Requirements()[0]
		entry = indexEntry{term.Field, term.Value}
	}
	return meta.SetList(list, l.byIndex[entry])
}

func (s *snapshot) listingOf(ctx context.Context, obj runtime.Object) *listing {
	gvk, err := apiutil.GVKForObject(obj, s.scheme)
	if err != nil {
		return &listing{err: err}
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	if s.listings[gvk] == nil {
		l := &listing{byKey: map[client.ObjectKey]client.Object{}, byIndex: map[indexEntry][]runtime.Object{}}
		if err := s.fill(ctx, l, gvk); err != nil {
			l.err = fmt.Errorf("%ss %w: %w", gvk.Kind, ErrNotListed, err)
		}
		s.listings[gvk] = l
	}
	return s.listings[gvk]
}

func (s *snapshot) fill(ctx context.Context, l *listing, gvk schema.GroupVersionKind) error {
	var kind Kind
	for _, k := range s.kinds {
		if its, _ := apiutil.GVKForObject(k.Object, s.scheme); its == gvk {
			kind = k
		}
	}
	for next := ""; ; {
		page, err := objects.ListOf(s.scheme, kind.Object, gvk)
		if err != nil {
			return err
		}
		if err := s.live.List(ctx, page, client.Limit(pageSize), client.Continue(next)); err != nil {
			return err
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			l.add(kind, gvk, item.(client.Object))
			return nil
		})
		next = page.GetContinue()
		if next == "" || err != nil {
			return err
		}
	}
}

// add keeps of an object what a cache would.
func (l *listing) add(kind Kind, gvk schema.GroupVersionKind, obj client.Object) {
	key, uid, version := client.ObjectKeyFromObject(obj), obj.GetUID(), obj.GetResourceVersion()
	obj = kind.Project(obj)
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	obj.SetUID(uid)
	obj.SetResourceVersion(version)

	l.byKey[key] = obj
	entries := []indexEntry{{value: key.Namespace}}
	for index, values := range kind.Indexes {
		for _, value := range values(obj) {
			entries = append(entries, indexEntry{index, value})
		}
	}
	for _, entry := range entries {
		l.byIndex[entry] = append(l.byIndex[entry], obj)
	}
}
