// Package objects handles API objects alike, whether they are typed,
// unstructured or metadata only.
package objects

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/fields"
)

// Unstructured returns an empty unstructured object of a kind.
func Unstructured(gvk schema.GroupVersionKind) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(gvk)
	return u
}

// Like returns an empty object of obj's Go type and kind.
func Like(obj client.Object) client.Object {
	out := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
	out.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return out
}

// Named is [Like] with obj's name, to address a request.
func Named(obj client.Object) client.Object {
	out := Like(obj)
	out.SetNamespace(obj.GetNamespace())
	out.SetName(obj.GetName())
	return out
}

// ListOf returns an empty list for objects like obj, whose kind is gvk.
func ListOf(scheme *runtime.Scheme, obj client.Object, gvk schema.GroupVersionKind) (client.ObjectList, error) {
	gvk.Kind += "List"
	var list client.ObjectList
	switch obj.(type) {
	case *unstructured.Unstructured:
		list = &unstructured.UnstructuredList{}
	case *metav1.PartialObjectMetadata:
		list = &metav1.PartialObjectMetadataList{}
	default:
		typed, err := scheme.New(gvk)
		if err != nil {
			return nil, err
		}
		list = typed.(client.ObjectList)
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	return list, nil
}

// SetAnnotation sets one annotation of an object of any Go type.
func SetAnnotation(obj metav1.Object, key, value string) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	obj.SetAnnotations(annotations)
}

// Clone returns a deep copy.
func Clone(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

// Content returns obj as a map. That of an unstructured object is not a copy.
func Content(obj runtime.Object) (map[string]any, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// Assign overwrites dst with a deep copy of src, which may be of another Go type.
func Assign(dst, src runtime.Object) error {
	into := reflect.ValueOf(dst).Elem()
	if reflect.TypeOf(dst) == reflect.TypeOf(src) {
		into.Set(reflect.ValueOf(src.DeepCopyObject()).Elem())
		return nil
	}
	if _, shares := src.(runtime.Unstructured); shares {
		src = src.DeepCopyObject()
	}
	content, err := Content(src)
	if err != nil {
		return err
	}
	if u, ok := dst.(*unstructured.Unstructured); ok {
		gvk := u.GroupVersionKind()
		u.Object = content
		if u.GetKind() == "" {
			u.SetGroupVersionKind(gvk)
		}
		return nil
	}
	into.SetZero()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, dst); err != nil {
		return fmt.Errorf("converting to %T: %w", dst, err)
	}
	return nil
}

// Share is [Assign] without the copy, where the types allow it. Neither object
// may be modified afterwards.
func Share(dst, src runtime.Object) error {
	if reflect.TypeOf(dst) != reflect.TypeOf(src) {
		return Assign(dst, src)
	}
	reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src).Elem())
	return nil
}

// Outline returns a copy of content whose top-level fields, and their own keys,
// may be set and deleted. All that lies deeper is shared.
func Outline(content map[string]any) *unstructured.Unstructured {
	out := make(map[string]any, len(content))
	for key, v := range content {
		if inner, ok := v.(map[string]any); ok {
			v = maps.Clone(inner)
		}
		out[key] = v
	}
	return &unstructured.Unstructured{Object: out}
}

// Changes returns the differences between two versions of an object.
func Changes(before, after client.Object) ([]fields.Change, error) {
	b, err := Content(before)
	if err != nil {
		return nil, err
	}
	a, err := Content(after)
	if err != nil {
		return nil, err
	}
	// Decoding into a Go type may or may not keep the first two. The last holds a projection's digest.
	return slices.DeleteFunc(fields.Diff(b, a), func(c fields.Change) bool {
		return c.Path == ".apiVersion" || c.Path == ".kind" || c.Path == ".metadata.selfLink"
	}), nil
}

// ChangedPaths returns the paths at which two versions of an object differ.
func ChangedPaths(before, after client.Object) (paths []string, err error) {
	changes, err := Changes(before, after)
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return paths, err
}
