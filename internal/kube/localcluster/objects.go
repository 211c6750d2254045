package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/manifest"
)

// CRD is a CustomResourceDefinition.
type CRD = apiextensionsv1.CustomResourceDefinition

// FieldManager is the owner of the fields that [Cluster.Apply] sets.
const FieldManager = "settle-local"

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// objectError says which object the API server refused.
type objectError struct {
	object *unstructured.Unstructured // as it was passed to Apply
	err    error
}

func (e *objectError) Error() string {
	name := path.Join(e.object.GetNamespace(), e.object.GetName())
	return fmt.Sprintf("applying %s %s: %v", e.object.GetKind(), name, e.err)
}

func (e *objectError) Unwrap() error { return e.err }

// ApplyDocuments is [Cluster.Apply] for manifests. Its errors name the file and line.
func (c *Cluster) ApplyDocuments(ctx context.Context, docs ...manifest.Document) error {
	objects := make([]*unstructured.Unstructured, len(docs))
	for i, doc := range docs {
		var err error
		if objects[i], err = doc.Unstructured(); err != nil {
			return err
		}
	}
	err := c.Apply(ctx, objects...)
	if failed, ok := errors.AsType[*objectError](err); ok {
		return docs[slices.Index(objects, failed.object)].Errorf("%w", failed.err)
	}
	return err
}

// InstallCRDs creates or updates CRDs and waits until they are served.
func (c *Cluster) InstallCRDs(ctx context.Context, crds ...*CRD) error {
	objects := make([]*unstructured.Unstructured, len(crds))
	for i, crd := range crds {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
		if err != nil {
			return fmt.Errorf("encoding CRD %s: %w", crd.Name, err)
		}
		objects[i] = &unstructured.Unstructured{Object: content}
		objects[i].SetGroupVersionKind(crdKind)
	}
	return c.Apply(ctx, objects...)
}

// Apply applies objects on the server side, refusing unknown fields. CRDs come
// first and are awaited, then Namespaces, then the rest in the order given. A
// namespaced object without a namespace goes to "default", and a Namespace that
// is missing is created. What another cluster set (UID, resourceVersion,
// managedFields, status) is left out, so `kubectl get -o yaml` output applies.
// The arguments are not changed.
func (c *Cluster) Apply(ctx context.Context, objects ...*unstructured.Unstructured) error {
	var crds, namespaces, others []*unstructured.Unstructured
	for _, obj := range objects {
		switch obj.GroupVersionKind().GroupKind() {
		case crdKind.GroupKind():
			crds = append(crds, obj)
		case schema.GroupKind{Kind: "Namespace"}:
			namespaces = append(namespaces, obj)
		default:
			others = append(others, obj)
		}
	}
	if err := c.applyInOrder(ctx, crds); err != nil {
		return err
	}
	for _, crd := range crds {
		if err := c.waitUntilServed(ctx, crd.GetName()); err != nil {
			return &objectError{crd, err}
		}
	}
	return c.applyInOrder(ctx, append(namespaces, others...))
}

func (c *Cluster) applyInOrder(ctx context.Context, objects []*unstructured.Unstructured) error {
	admin, err := c.client()
	if err != nil {
		return err
	}
	ensured := map[string]bool{"": true, metav1.NamespaceDefault: true}
	apply := func(obj *unstructured.Unstructured) error {
		namespaced, err := admin.IsObjectNamespaced(obj)
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("the cluster has no kind %s in %s: check the spelling, or add its CRD",
				obj.GetKind(), obj.GetAPIVersion())
		} else if err != nil {
			return err
		}
		namespace := ""
		if namespaced {
			namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
		}
		obj.SetNamespace(namespace)
		if !ensured[namespace] {
			err := admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
			if client.IgnoreAlreadyExists(err) != nil {
				return err
			}
			ensured[namespace] = true
		}
		if obj.GetName() == "" && obj.GetGenerateName() != "" {
			return admin.Create(ctx, obj, client.FieldOwner(FieldManager), client.FieldValidation(metav1.FieldValidationStrict))
		}
		return admin.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(FieldManager),
			client.ForceOwnership)
	}
	for _, obj := range objects {
		if err := apply(portable(obj)); err != nil {
			return &objectError{obj, err}
		}
	}
	return nil
}

// portable copies obj without the fields that an API server sets.
func portable(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	delete(obj.Object, "status")
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "managedFields", "selfLink",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	return obj
}

// waitUntilServed waits until discovery, in both of its forms, lists every
// served version of a CRD. Clients fail on a kind that it does not list yet.
func (c *Cluster) waitUntilServed(ctx context.Context, name string) error {
	admin, err := c.client()
	if err != nil {
		return err
	}
	disc, err := discovery.NewDiscoveryClientForConfig(c.admin)
	if err != nil {
		return err
	}
	served := func(ctx context.Context) (bool, error) {
		var crd CRD
		if err := admin.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
			return false, err
		}
		for _, cond := range crd.Status.Conditions {
			if cond.Type == apiextensionsv1.NamesAccepted && cond.Status == apiextensionsv1.ConditionFalse {
				return false, fmt.Errorf("its names are not accepted: %s", cond.Message)
			}
		}
		_, aggregated, _, err := disc.GroupsAndMaybeResources()
		if err != nil {
			return false, err
		}
		lists := func(l *metav1.APIResourceList) bool {
			return l != nil && slices.ContainsFunc(l.APIResources, func(r metav1.APIResource) bool {
				return r.Name == crd.Spec.Names.Plural
			})
		}
		return !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			gv := schema.GroupVersion{Group: crd.Spec.Group, Version: v.Name}
			single, _ := disc.ServerResourcesForGroupVersion(gv.String()) // not found until it is served
			return v.Served && (!lists(single) || aggregated != nil && !lists(aggregated[gv]))
		}), nil
	}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, served)
	if err != nil {
		return fmt.Errorf("waiting for it to be served: %w", err)
	}
	return nil
}

// client returns a new administrator's client, which knows of every kind served by now.
func (c *Cluster) client() (client.Client, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, authenticationv1.AddToScheme, apiextensionsv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	cfg := c.Config()
	cfg.WarningHandler = rest.NoWarnings{}
	return client.New(cfg, client.Options{Scheme: scheme})
}
