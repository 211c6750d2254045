package apply

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

const usualReplicasPath = ".spec.replicas"

var scalableKinds = map[schema.GroupKind]bool{
	{Group: "apps", Kind: "Deployment"}:  true,
	{Group: "apps", Kind: "StatefulSet"}: true,
	{Group: "apps", Kind: "ReplicaSet"}:  true,
	{Kind: "ReplicationController"}:      true,
}

// replicasAmong returns the field of the scale subresource, if it is among those to be removed from live.
func (s *Set) replicasAmong(ctx context.Context, c *child, live map[string]any, removed *fieldpath.Set,
	managers []metav1.ManagedFieldsEntry,
) (*fieldpath.Set, error) {
	integers := fields.Integers(live, fields.Below(removed, "spec"))
	switch {
	case integers.Empty(): // as a rule, so the CRD is seldom read
		return integers, nil
	case scalableKinds[c.id.kind]:
		return integers.Intersection(setOf(usualReplicasPath)), nil
	case !strings.Contains(c.kind.Group, "."): // the group of a CRD has a dot
		return &fieldpath.Set{}, nil
	}
	path, err := s.replicasPath(ctx, c.kind)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		scaled, err := scaledFields(managers)
		return integers.Intersection(scaled.Union(setOf(usualReplicasPath))), err
	}
	if err != nil {
		return nil, fmt.Errorf("finding out whether %s can be scaled: %w", c.kind.Kind, err)
	}
	return integers.Intersection(setOf(path)), nil
}

// withReplicasOf returns the desired object for the successor of live, with live's count if it has none.
func (s *Set) withReplicasOf(ctx context.Context, c *child, live client.Object) (*unstructured.Unstructured, error) {
	content, err := objects.Content(live)
	if err != nil {
		return nil, err
	}
	managers := live.GetManagedFields()
	leftOut := &fieldpath.Set{}
	if scalableKinds[c.id.kind] {
		// Scaling records no manager if the count had none.
		leftOut = fields.Absent(c.desired.Object, setOf(usualReplicasPath))
	}
	for _, entry := range managers {
		held, err := fields.SetOf(entry)
		if err != nil {
			return nil, err
		}
		leftOut = leftOut.Union(fields.Absent(c.desired.Object, held))
	}
	replicas, err := s.replicasAmong(ctx, c, content, leftOut, managers)
	if err != nil {
		return nil, err
	}
	desired := c.desired.DeepCopy()
	for path := range replicas.All() {
		names := strings.Split(path.String(), ".")[1:]
		count, _, _ := unstructured.NestedFieldNoCopy(content, names...)
		if err := unstructured.SetNestedField(desired.Object, count, names...); err != nil {
			return nil, err
		}
	}
	return desired, nil
}

// replicasPath returns the specReplicasPath of a custom kind, or "" if it cannot be scaled.
func (s *Set) replicasPath(ctx context.Context, kind schema.GroupVersionKind) (string, error) {
	key := clusterKind{s.target.Name, kind}
	if path, ok := s.applier.replicaPaths.Load(key); ok {
		return path.(string), nil
	}
	crd, err := s.readCRD(ctx, kind)
	if err != nil {
		return "", err
	}
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	items, _ := versions.([]any)
	for _, item := range items {
		version, _ := item.(map[string]any)
		path, _, _ := unstructured.NestedString(version, "subresources", "scale", "specReplicasPath")
		if version["name"] == kind.Version && path != "" {
			s.applier.replicaPaths.Store(key, path)
			return path, nil
		}
	}
	return "", nil // not kept, since a CRD may gain the subresource
}

type clusterKind struct {
	cluster string
	kind    schema.GroupVersionKind
}

// readCRD needs the right either to get or to list CRDs.
func (s *Set) readCRD(ctx context.Context, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	mapping, err := s.target.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	name := mapping.Resource.GroupResource().String()
	version := schema.GroupVersion{Group: "apiextensions.k8s.io", Version: "v1"}
	crd := objects.Unstructured(version.WithKind("CustomResourceDefinition"))
	err = s.target.APIReader.Get(ctx, client.ObjectKey{Name: name}, crd)
	if !apierrors.IsForbidden(err) {
		return crd, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(version.WithKind("CustomResourceDefinitionList"))
	if err := s.target.APIReader.List(ctx, list, client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// scaledFields returns what was set through the scale subresource, or handed over by us.
func scaledFields(managers []metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	scaled := &fieldpath.Set{}
	for _, entry := range managers {
		if entry.Subresource == "scale" || entry.Manager == applyhook.ReplicasManager {
			held, err := fields.SetOf(entry)
			if err != nil {
				return scaled, err
			}
			scaled = scaled.Union(held)
		}
	}
	return scaled, nil
}

// setOf returns the set of one path such as ".spec.size", or of none for "".
func setOf(dotted string) *fieldpath.Set {
	var path fieldpath.Path
	for _, name := range strings.Split(dotted, ".")[1:] {
		path = append(path, fieldpath.FieldNameElement(name))
	}
	return fieldpath.NewSet(path)
}
