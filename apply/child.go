package apply

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/cascade"
	"github.com/settle/settle/internal/kube/objects"
)

// A child is one object to apply.
type child struct {
	options
	id   childID
	kind schema.GroupVersionKind
	like client.Object
	// argsHash is a cheap hash of the caller's arguments, and intent that of desired.
	argsHash, intent [sha256.Size]byte
	// desired is the body of the apply. It is nil until [Set.render].
	desired *unstructured.Unstructured
	// uncached means that the cache lacks the child.
	uncached bool
	// replacing means that the child has been deleted in order to make it again, but is not gone.
	replacing bool
}

func (c *child) apiVersion() string { return c.kind.GroupVersion().String() }

// identify returns the ID and the kind of obj.
func (s *Set) identify(obj client.Object) (childID, schema.GroupVersionKind, error) {
	gvk, err := s.target.Client.GroupVersionKindFor(obj)
	if err = cmp.Or(s.unusable, err); err != nil {
		return childID{}, gvk, fmt.Errorf("%s: %w", obj.GetName(), err)
	}
	id := childID{s.target.Name, gvk.GroupKind(), client.ObjectKeyFromObject(obj)}
	if s.memory[id] != nil {
		return id, gvk, nil // it has passed these checks before, and the REST mapper is slow
	}
	namespaced, err := s.isNamespaced(id.kind, obj)
	switch {
	case err != nil:
	case id.key.Name == "":
		err = errors.New("it has no name")
	case !namespaced:
		id.key.Namespace = ""
	case id.key.Namespace == "":
		err = errors.New("it has no namespace")
	}
	if err != nil {
		return id, gvk, fmt.Errorf("%s: %w", id, err)
	}
	return id, gvk, nil
}

func (s *Set) isNamespaced(kind schema.GroupKind, obj client.Object) (bool, error) {
	if namespaced, known := s.namespaced[kind]; known {
		return namespaced, nil
	}
	namespaced, err := s.target.Client.IsObjectNamespaced(obj)
	if err != nil {
		return false, err
	}
	if s.namespaced == nil {
		s.namespaced = map[schema.GroupKind]bool{}
	}
	s.namespaced[kind] = namespaced
	return namespaced, nil
}

// prepare works out which child obj is, and its intent. Most calls repeat the
// last one's arguments, and need no body for that.
func (s *Set) prepare(obj client.Object, opts []Option) (*child, error) {
	c := &child{like: obj}
	for _, opt := range opts {
		opt(&c.options)
	}
	var err error
	if c.id, c.kind, err = s.identify(obj); err != nil {
		return nil, err
	}
	if c.createOnly {
		return c, nil // what it holds does not matter, so it has one intent
	}
	c.argsHash, err = s.hashArguments(c)
	if h := s.memory[c.id]; err == nil && h != nil && h.argsHash == c.argsHash {
		c.intent = h.intent
	} else if err == nil {
		err = s.render(c)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.id, err)
	}
	return c, nil
}

func (s *Set) hashArguments(c *child) ([sha256.Size]byte, error) {
	_, wide := c.like.(*unstructured.Unstructured)
	return hash([]any{c.like, wide, c.kind.Version, c.subtree, s.mayReference(c), c.retain, c.signed,
		s.ownerKind.Version, s.owner.GetUID(), s.label})
}

// render gives c the body of its apply, unless it has one.
func (s *Set) render(c *child) error {
	if c.desired != nil {
		return nil
	}
	content, err := objects.Content(c.like)
	if err != nil {
		return err
	}
	u := objects.Outline(content)
	if _, ok := c.like.(*unstructured.Unstructured); !ok {
		dropWhere(u.Object, func(v any) bool { return v == nil }) // a Go type's way to say nothing
	}
	delete(u.Object, "status")
	for _, serverSet := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink",
	} {
		unstructured.RemoveNestedField(u.Object, "metadata", serverSet)
	}
	u.SetGroupVersionKind(c.kind)
	u.SetNamespace(c.id.key.Namespace)
	u.SetLabels(with(u.GetLabels(), OwnerLabel, s.label))
	if c.signed {
		u.SetLabels(with(u.GetLabels(), SignatureLabel, s.signature(c.id)))
	}
	if c.retain {
		u.SetAnnotations(with(u.GetAnnotations(), applyhook.RetainAnnotation, retainFormat))
	}
	// An object that was read, or given to SetControllerReference, brings references of its own.
	refs, unwanted := u.GetOwnerReferences(), s.isUnwantedReference(c)
	if cascade.CanReference(s.owner, c.id.key.Namespace) && slices.ContainsFunc(refs, unwanted) {
		u.SetOwnerReferences(slices.DeleteFunc(refs, unwanted))
	}
	if s.mayReference(c) && metav1.GetControllerOf(u) == nil {
		u.SetOwnerReferences(append(u.GetOwnerReferences(), *metav1.NewControllerRef(s.owner, s.ownerKind)))
	}
	if c.id.kind == (schema.GroupKind{Kind: "Secret"}) {
		if err := foldStringData(u); err != nil {
			return err
		}
	}
	c.desired = u
	if !c.createOnly {
		c.intent, err = hash([]any{u.Object, c.subtree})
	}
	return err
}

func (s *Set) mayReference(c *child) bool {
	return s.target.Name == "" && cascade.CanReference(s.owner, c.id.key.Namespace) &&
		!s.applier.NoOwnerReferences && !c.retain && !applyhook.IsNeverPruned(c.id.kind)
}

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

// foldStringData moves stringData into data. The server would do the same, but
// we would then own fields that are never stored, and miss edits to those that are.
func foldStringData(secret *unstructured.Unstructured) error {
	plain, _ := secret.Object["stringData"].(map[string]any)
	for key, value := range plain {
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("stringData.%s is not a string", key)
		}
		if secret.Object["data"] == nil {
			secret.Object["data"] = map[string]any{}
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		if err := unstructured.SetNestedField(secret.Object, encoded, "data", key); err != nil {
			return errors.New("data is not a map") // err would show its value
		}
	}
	delete(secret.Object, "stringData")
	return nil
}
