package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The kinds that get special treatment.
var (
	CRD         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	Deployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	DaemonSet   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	StatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	Secret      = schema.GroupKind{Kind: "Secret"}
	ConfigMap   = schema.GroupKind{Kind: "ConfigMap"}
	clusterRole = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
)

// CertManagerGroup is the API group of Certificates and Issuers.
const CertManagerGroup = "cert-manager.io"

// alsoClusterScoped are well-known kinds that clusterctl takes for namespaced.
var alsoClusterScoped = sets.New("APIService", "ClusterIssuer", "FlowSchema", "IngressClass",
	"PriorityLevelConfiguration", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy",
	"ValidatingAdmissionPolicyBinding")

// An ID names an object, whatever its API version.
type ID struct {
	schema.GroupKind
	Namespace, Name string
}

// IDOf returns the ID of obj.
func IDOf(obj *unstructured.Unstructured) ID {
	return ID{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

func (id ID) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// A Component is one object to install.
type Component struct {
	ID
	Hints
	APIVersion string
	// encoded takes a tenth of the memory of the decoded object.
	encoded string
}

// Hints are what rendering knows about an object that the object does not show.
type Hints struct {
	// PinnedReplicas is set if the provider's spec, and not the release, chose a Deployment's replica count.
	PinnedReplicas bool
	// AppendedFlags are the flags that the spec added to a Deployment. Their order means nothing.
	AppendedFlags sets.Set[string]
	// OwnKind is set if one of the provider's CRDs defines the object's kind.
	OwnKind bool
	// Reads names the Secrets and ConfigMaps that a workload's pods get as files or variables.
	Reads []ID
}

// NewComponent encodes obj.
func NewComponent(obj *unstructured.Unstructured, hints Hints) (Component, error) {
	encoded, err := json.Marshal(obj.Object)
	if err != nil {
		err = fmt.Errorf("encoding %s: %w", IDOf(obj), err)
	}
	return Component{IDOf(obj), hints, obj.GetAPIVersion(), string(encoded)}, err
}

// JSON returns the object.
func (c Component) JSON() string { return c.encoded }

// Object returns a new copy of the object.
func (c Component) Object() (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	return obj, obj.UnmarshalJSON([]byte(c.encoded))
}

// distinct merges each object into any earlier one of its name, which lets
// additional manifests amend the components.
func distinct(objs []*unstructured.Unstructured) ([]*draft, error) {
	var drafts []*draft
	byID := map[ID]*draft{}
	for _, obj := range objs {
		if obj.GetAPIVersion() == "" || obj.GetKind() == "" || obj.GetName() == "" {
			return nil, fmt.Errorf("every component needs an apiVersion, a kind and a metadata.name, but one has %q, %q and %q",
				obj.GetAPIVersion(), obj.GetKind(), obj.GetName())
		}
		id := IDOf(obj)
		if byID[id] == nil {
			byID[id] = &draft{Unstructured: obj}
			drafts = append(drafts, byID[id])
			continue
		}
		later, err := json.Marshal(obj.Object)
		if err == nil {
			err = byID[id].edit(func(doc []byte) ([]byte, error) { return jsonpatch.MergePatch(doc, later) })
		}
		if err != nil {
			return nil, fmt.Errorf("merging the two definitions of %s: %w", id, err)
		}
	}
	return drafts, nil
}

// edit changes the object as JSON.
func (d *draft) edit(change func([]byte) ([]byte, error)) error {
	doc, err := json.Marshal(d.Object)
	if err != nil {
		return err
	}
	if doc, err = change(doc); err != nil {
		return err
	}
	if d.UnmarshalJSON(doc) != nil { // its error quotes the whole object
		return errors.New("the result is not an object with a kind")
	}
	return nil
}

func (d *draft) is(kind schema.GroupKind) bool { return d.GroupVersionKind().GroupKind() == kind }

// finish encodes the drafts and puts them in order.
func (r *renderer) finish() error {
	scopes := map[schema.GroupKind]string{}
	for _, d := range r.drafts {
		if d.is(CRD) {
			group, _, _ := unstructured.NestedString(d.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(d.Object, "spec", "names", "kind")
			scopes[schema.GroupKind{Group: group, Kind: kind}], _, _ = unstructured.NestedString(d.Object, "spec", "scope")
		}
	}
	seen := sets.New[ID]()
	for _, d := range r.drafts {
		scope, own := scopes[d.GroupVersionKind().GroupKind()]
		d.OwnKind = own
		if scope == "Cluster" || !own && alsoClusterScoped.Has(d.GetKind()) {
			d.SetNamespace("")
		}
		if d.is(clusterRole) && d.Object["aggregationRule"] != nil {
			delete(d.Object, "rules") // Kubernetes fills them in
		}
		delete(d.Object, "status")
		id := IDOf(d.Unstructured)
		if seen.Has(id) {
			return fmt.Errorf("the patches give two components the name %s", id)
		}
		seen.Insert(id)
		d.Reads = d.reads()
		c, err := NewComponent(d.Unstructured, d.Hints)
		if err != nil {
			return err
		}
		r.Result.Components = append(r.Result.Components, c)
	}
	sortForApplying(r.Result.Components)
	return nil
}

// sortForApplying keeps the release's order, but for what must come first.
func sortForApplying(components []Component) {
	slices.SortStableFunc(components, func(a, b Component) int { return cmp.Compare(a.stage(), b.stage()) })
	// A pod that starts before its Secret is written would keep the old value.
	for at, c := range components {
		reader := slices.IndexFunc(components[:at], func(earlier Component) bool {
			return slices.Contains(earlier.Reads, c.ID)
		})
		if reader >= 0 {
			copy(components[reader+1:at+1], components[reader:at])
			components[reader] = c
		}
	}
}

// stage orders components: a pod needs its certificate and its CRDs, and a
// custom resource may need the pod's webhook.
func (c Component) stage() int {
	switch {
	case c.OwnKind:
		return 3
	case c.Group == CertManagerGroup:
		return 0
	case c.GroupKind == CRD:
		return 1
	}
	return 2
}
