package converge

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge/internal/watch"
)

// A Cluster is a cluster other than the manager's. Add it to the manager as well,
// so that it is started.
type Cluster struct {
	// Name must not be empty. It is stored in receipts.
	Name string
	cluster.Cluster
}

// A KindOption says where and how a declared kind is watched. A kind with no
// options, or only [In] and [Index], uses the cluster's own cache and obeys its
// settings. The other options give the kind a cache of its own, which by default
// covers the same namespaces.
type KindOption func(*declaration)

// In declares the kind in another cluster. Reach it with [Pass.In].
func In(c Cluster) KindOption {
	return func(d *declaration) {
		d.cluster = c
		if c.Name == "" || c.Cluster == nil {
			d.err = errors.New("another cluster needs a name and a cluster.Cluster")
		}
	}
}

// Matching watches only the objects with matching labels. Others read as absent.
func Matching(selector labels.Selector) KindOption {
	return func(d *declaration) {
		if selector == nil || selector.Empty() {
			return
		}
		if _, selectable := selector.Requirements(); !selectable {
			d.err = errors.New("labels.Nothing cannot be watched") // it is sent as "", which selects everything
		}
		d.spec.Selector = selector
	}
}

// Namespaces watches only these namespaces, and reading from another is an error.
// With none, the default stays: the namespaces in which the cluster's own cache
// holds the kind. metav1.NamespaceAll stands for all, whatever that cache holds.
func Namespaces(names ...string) KindOption {
	return func(d *declaration) {
		if len(names) > 0 {
			d.spec.Namespaces = slices.Sorted(slices.Values(names))
		}
	}
}

// Project caches only what keep returns, and a change to anything else runs no
// pass. Name, namespace, UID and resourceVersion are always kept; labels,
// finalizers and the deletion time are not. keep may modify and return its argument.
//
// A patch removes only the keys that the projection shows, so it empties a map or
// a struct rather than removing it. It replaces a list whole: do not patch one
// that was trimmed.
func Project[T client.Object](keep func(T) T) KindOption {
	return func(d *declaration) {
		d.requireType(reflect.TypeFor[T]())
		d.spec.Project = func(obj client.Object) client.Object { return keep(obj.(T)) }
	}
}

// Index lets [Pass.List] select by client.MatchingFields{name: value}. Such a
// list costs, and is woken by, only its own members. values sees the projection
// if there is one.
func Index[T client.Object](name string, values func(T) []string) KindOption {
	return func(d *declaration) {
		d.requireType(reflect.TypeFor[T]())
		if d.indexes == nil {
			d.indexes = map[string]client.IndexerFunc{}
		}
		d.indexes[name] = func(obj client.Object) []string { return values(obj.(T)) }
	}
}

type role int

const (
	reconciled role = iota
	read
	applied
)

type declaration struct {
	role    role
	cluster Cluster
	spec    watch.Spec
	indexes map[string]client.IndexerFunc
	err     error
}

func (d *declaration) requireType(t reflect.Type) {
	if !reflect.TypeOf(d.spec.Like).AssignableTo(t) {
		d.err = fmt.Errorf("an option takes %v", t)
	}
}

// complete checks a declaration, and fills in what follows from its role.
func (d *declaration) complete() error {
	err := d.err
	if err == nil {
		d.spec.Kind, err = d.cluster.GetClient().GroupVersionKindFor(d.spec.Like)
	}
	narrowed := d.spec.Selector != nil || d.spec.Project != nil
	switch {
	case err != nil:
	case d.role == reconciled && d.cluster.Name != "":
		err = errors.New("the reconciled kind must be in the manager's cluster")
	case d.role == applied && (narrowed || d.indexes != nil):
		err = errors.New("the options Matching, Project and Index belong to Reads, not Applies")
	case d.role == applied:
		d.spec.Selector = children
	case d.role == read && !narrowed && d.cachesAllContents():
		d.spec.OnDemand = true
		if d.indexes != nil {
			err = errors.New("an index needs Matching or Project too, since contents are not cached")
		}
	}
	if err != nil {
		return fmt.Errorf("declaring %T: %w", d.spec.Like, err)
	}
	return nil
}

// cachesAllContents reports whether caching the kind would copy every Secret or ConfigMap.
func (d *declaration) cachesAllContents() bool {
	_, metadataOnly := d.spec.Like.(*metav1.PartialObjectMetadata)
	return !metadataOnly && d.spec.Kind.Group == corev1.GroupName &&
		(d.spec.Kind.Kind == "Secret" || d.spec.Kind.Kind == "ConfigMap")
}

// children selects everything that has been applied.
var children = func() labels.Selector {
	exists, err := labels.NewRequirement(apply.OwnerLabel, selection.Exists, nil)
	if err != nil {
		panic(err)
	}
	return labels.NewSelector().Add(*exists)
}()
