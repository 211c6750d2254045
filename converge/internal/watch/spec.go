// Package watch keeps one kind of one cluster cached for the engine. Unlike a
// plain informer, a watch may begin before its kind exists or may be listed: it
// says why it has no answer, and recovers by itself.
package watch

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/settle/settle/converge/internal/inspect"
	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/objects"
)

// Spec says what to cache. With only Kind and Like set, the cluster's own cache
// is used, and its options apply. Anything narrower gets a private one.
type Spec struct {
	Kind schema.GroupVersionKind
	// Like has the Go type in which to hold objects.
	Like     client.Object
	Selector labels.Selector
	// Namespaces are all if nil. [Spec.In] fills in the default.
	Namespaces []string
	// Project reduces an object to the fields that are needed.
	Project func(client.Object) client.Object
	// OnDemand caches metadata, and leaves the rest to [Watch.Content].
	OnDemand bool

	// ownNamespaces is set if Namespaces were asked for, and are not just those of the cluster's cache.
	ownNamespaces bool
}

// In returns the spec for a cluster. Unless it names namespaces, it gets those to
// which the cluster's own cache limits the kind.
func (s Spec) In(c cluster.Cluster) Spec {
	limit := inspect.Namespaces(c.GetCache(), s.Kind)
	switch {
	case s.Namespaces == nil:
		s.Namespaces = limit
	case slices.Contains(s.Namespaces, metav1.NamespaceAll):
		s.Namespaces, s.ownNamespaces = nil, limit != nil
	default:
		s.ownNamespaces = true
	}
	return s
}

// Whole reports whether the watch holds all of every object.
func (s Spec) Whole() bool {
	return s.Selector == nil && !s.ownNamespaces && s.Project == nil && !s.OnDemand
}

// Holds reports whether obj falls within the watch.
func (s Spec) Holds(obj client.Object) bool {
	return (s.Selector == nil || s.Selector.Matches(labels.Set(obj.GetLabels()))) &&
		(s.Namespaces == nil || obj.GetNamespace() == "" || slices.Contains(s.Namespaces, obj.GetNamespace()))
}

// streamOf names the stream of events that carries key. Each of Namespaces has its
// own, and one may run ahead of another.
func (s Spec) streamOf(key client.ObjectKey) string {
	if s.Namespaces == nil {
		return metav1.NamespaceAll
	}
	return key.Namespace
}

// View returns obj as a reader of the watch would get it. The two may share memory.
func (s Spec) View(obj client.Object) (client.Object, error) {
	view := objects.Like(s.Like)
	if s.Project == nil {
		return view, objects.Share(view, obj)
	}
	if err := objects.Assign(view, obj); err != nil {
		return nil, err
	}
	return s.project(view)
}

// cached returns an empty object of the type in the cache.
func (s Spec) cached() client.Object {
	if !s.OnDemand {
		return objects.Like(s.Like)
	}
	partial := &metav1.PartialObjectMetadata{}
	partial.SetGroupVersionKind(s.Kind)
	return partial
}

func (s Spec) transform(in any) (any, error) {
	obj, ok := in.(client.Object)
	switch {
	case ok && s.Project != nil:
		return s.project(obj)
	case ok && s.OnDemand:
		// kubectl keeps a copy of the whole object here, a Secret's values included.
		annotations := obj.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		obj.SetAnnotations(annotations)
		obj.SetManagedFields(nil)
	case ok:
		shareMetadata(obj)
		shareSchemas(obj)
	}
	return in, nil
}

// digestPrefix marks a projection's digest. It is kept in selfLink, which every
// object has and no server fills any more, so it is computed once for each event.
const digestPrefix = "digest:"

func (s Spec) project(obj client.Object) (client.Object, error) {
	if strings.HasPrefix(obj.GetSelfLink(), digestPrefix) {
		return obj, nil // informers may transform an object twice
	}
	key, uid, resourceVersion := client.ObjectKeyFromObject(obj), obj.GetUID(), obj.GetResourceVersion()
	small, mark := s.projectAndMark(obj)
	small.GetObjectKind().SetGroupVersionKind(s.Kind)
	small.SetNamespace(key.Namespace)
	small.SetName(key.Name)
	small.SetUID(uid)
	small.SetResourceVersion("")
	small.SetManagedFields(nil)
	data, err := json.Marshal(small)
	if err != nil {
		return nil, fmt.Errorf("hashing the projection of %s: %w", key, err)
	}
	sum := sha256.Sum256(data)
	small.SetSelfLink(fmt.Sprintf("%s%x%s", digestPrefix, sum[:12], mark))
	small.SetResourceVersion(resourceVersion)
	return small, nil
}

// VersionOf returns the version of a cached object, or of none for nil.
func VersionOf(obj client.Object) track.Version {
	if obj == nil {
		return track.Version{}
	}
	v := track.Version{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
	if link := obj.GetSelfLink(); strings.HasPrefix(link, digestPrefix) {
		v.Digest = strings.TrimSuffix(link, allListsMark)
	}
	return v
}
