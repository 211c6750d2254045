package apply

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// Receipt records that an object was applied, and in what state that left it.
type Receipt struct {
	// Cluster names the cluster that holds the object. It is empty for the owner's own.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Namespace is the object's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	Name string `json:"name"`
	// Digest is a salted hash, after the version of its format. One that does not match costs one apply.
	Digest string `json:"digest"`
}

const digestFormat = "v1:"

func (r Receipt) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

func (r Receipt) id() childID {
	return childID{r.Cluster, r.gvk().GroupKind(), types.NamespacedName{Namespace: r.Namespace, Name: r.Name}}
}

// Receipts returns what to keep in the owner's status, sorted: the stored
// receipts, updated by this and earlier reconciles. A child that was not reached
// keeps its receipt until it is pruned or released.
func (s *Set) Receipts() []Receipt {
	all := slices.Grow([]Receipt(nil), len(s.memory))
	for id, r := range s.stored {
		if !s.memory[id].hasReceipt() {
			all = append(all, r)
		}
	}
	for id, h := range s.memory {
		if !h.hasReceipt() {
			continue
		}
		all = append(all, Receipt{
			Cluster: id.cluster, APIVersion: h.apiVersion, Kind: id.kind.Kind, Namespace: id.key.Namespace, Name: id.key.Name,
			Digest: h.digest,
		})
	}
	slices.SortFunc(all, func(a, b Receipt) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.APIVersion, b.APIVersion),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// digest hashes the intent together with what the server made of it. The UID
// is the salt: receipts are readable by people who may not read a Secret child.
func digest(c *child, live client.Object, manager string) (string, error) {
	return digestWith(c, live, manager, false)
}

// digestWith leaves a count that we do not set out of an owned subtree, unless told
// otherwise. Receipts of format v1 exist in both forms.
func digestWith(c *child, live client.Object, manager string, withCount bool) (string, error) {
	if c.createOnly {
		return digestOf([]any{live.GetUID()})
	}
	content, err := normalContent(withoutManagers(c, live))
	if err != nil {
		return "", err
	}
	if c.excepted != nil {
		content = fields.Removing(content, c.excepted)
	}
	parts := []any{c.intent[:], live.GetUID()}
	managers, ours := live.GetManagedFields(), &fieldpath.Set{}
	if at := fields.Applied(managers, manager); at >= 0 {
		if ours, err = fields.SetOf(managers[at]); err != nil {
			return "", err
		}
		// Encoded again, since the bytes differ between JSON and protobuf replies.
		canonical, err := ours.ToJSON()
		if err != nil {
			return "", err
		}
		parts = append(parts, canonical, fields.Project(content, ours))
	}
	if c.subtree != nil {
		scaled, err := scaledFields(managers)
		if err != nil {
			return "", err
		}
		if scalableKinds[c.id.kind] {
			scaled = setOf(usualReplicasPath) // scaling records no manager if the count had none
		}
		scaled = scaled.Difference(ours)
		if !scaled.Empty() && !withCount {
			content = fields.Without(content, scaled).(map[string]any)
		}
		whole, _, _ := unstructured.NestedFieldNoCopy(content, c.subtree...)
		parts = append(parts, whole)
	}
	return digestOf(parts)
}

func digestOf(parts []any) (string, error) {
	sum, err := hash(parts)
	return digestFormat + hex.EncodeToString(sum[:16]), err
}

// withoutManagers spares the conversion of managedFields, which costs more than all
// the rest of a small object. No digest covers them, unless all metadata is owned.
func withoutManagers(c *child, live client.Object) client.Object {
	if _, wide := live.(*unstructured.Unstructured); wide || slices.Equal(c.subtree, []string{"metadata"}) {
		return live
	}
	lean := objects.Like(live)
	_ = objects.Share(lean, live) // they are of one type
	lean.SetManagedFields(nil)
	return lean
}

// normalContent returns an object's content in a form that does not depend on
// whether it came as JSON or as protobuf. The result may share memory with obj.
func normalContent(obj client.Object) (map[string]any, error) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return u.Object, nil
	}
	// Protobuf has no place for the kind of a nested object, such as a volume claim
	// template. Only built-in types are sent that way; another may have these
	// methods merely from a struct that it embeds.
	if message, ok := obj.(protobuf); ok && strings.HasPrefix(reflect.TypeOf(obj).Elem().PkgPath(), "k8s.io/") {
		data, err := message.Marshal()
		if err != nil {
			return nil, err
		}
		obj = objects.Like(obj)
		if err := obj.(protobuf).Unmarshal(data); err != nil {
			return nil, err
		}
	}
	content, err := objects.Content(obj)
	dropWhere(content, func(v any) bool {
		list, isList := v.([]any)
		return v == nil || isList && len(list) == 0
	})
	return content, err
}

type protobuf interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func hash(parts []any) ([sha256.Size]byte, error) {
	data, err := json.Marshal(parts)
	return sha256.Sum256(data), err
}

// dropWhere removes, at any depth, the map entries whose value is unwanted.
func dropWhere(node any, unwanted func(any) bool) {
	switch node := node.(type) {
	case map[string]any:
		for key, v := range node {
			if unwanted(v) {
				delete(node, key)
			} else {
				dropWhere(v, unwanted)
			}
		}
	case []any:
		for _, v := range node {
			dropWhere(v, unwanted)
		}
	}
}
