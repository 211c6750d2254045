package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/fields"
)

// operatorManager is the field manager of the Cluster API Operator's applies.
const operatorManager = "capi-operator"

// takingOver reports whether the provider's last complete install was not ours.
func takingOver(provider api.Provider) bool {
	return provider.GetStatus().InstalledVersion != "" &&
		!render.IsHash(provider.GetAnnotations()[api.AppliedHashAnnotation])
}

// leftovers returns what the Cluster API Operator installed for the provider, and is not wanted.
func (v clusterView) leftovers(ctx context.Context, wanted sets.Set[render.ID]) ([]*unstructured.Unstructured, error) {
	if !takingOver(v.provider) {
		return nil, nil
	}
	recorded, err := v.operatorRecord(ctx)
	if err != nil {
		return nil, err
	}
	kinds, listed := slices.Clone(usualKinds), sets.New[render.ID]()
	for _, obj := range recorded {
		kind := obj.GroupVersionKind()
		listed.Insert(render.ID{GroupKind: kind.GroupKind(), Name: obj.Name})
		if kind.GroupKind() != render.CRD && kind.Kind != "Namespace" &&
			!slices.ContainsFunc(kinds, func(known schema.GroupVersionKind) bool {
				return known.GroupKind() == kind.GroupKind()
			}) {
			kinds = append(kinds, kind)
		}
	}
	var found []*unstructured.Unstructured
	keep := wanted.Union(sourcesOf(v.provider))
	for _, kind := range kinds {
		labelled, err := v.labelled(ctx, kind)
		if err != nil {
			return nil, err
		}
		for _, obj := range labelled {
			if !keep.Has(render.IDOf(&obj)) && installedByOperator(&obj, v.provider, listed) {
				found = append(found, &obj)
			}
		}
	}
	return found, nil
}

// labelled returns the objects of a kind that have the provider's two labels, in its namespace or in none.
func (v clusterView) labelled(ctx context.Context, kind schema.GroupVersionKind) ([]unstructured.Unstructured, error) {
	// A list that fails would stop the pass from pruning, and cert-manager's kinds need not exist.
	if _, err := v.mapper.RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
		return nil, nil
	}
	list := listOf(kind)
	err := v.live.List(ctx, list, client.InNamespace(v.provider.GetNamespace()),
		client.MatchingLabels{clusterctlLabel: "", providerLabel: api.ManifestLabel(v.provider)})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", kind.Kind, err)
	}
	return list.Items, nil
}

// installedByOperator asks for more proof than the two labels, which people copy.
func installedByOperator(obj *unstructured.Unstructured, provider api.Provider, listed sets.Set[render.ID]) bool {
	id := render.IDOf(obj)
	switch {
	case obj.GetLabels()[apply.OwnerLabel] != "", obj.GetLabels()[release.VersionLabel] != "",
		obj.GetDeletionTimestamp() != nil:
		return false
	case id.Namespace != "":
		// A foreground deletion leaves only the second owner, which we gave to those that had the first.
		return slices.ContainsFunc(obj.GetOwnerReferences(), refersTo(provider)) ||
			slices.ContainsFunc(obj.GetOwnerReferences(), isNamespace)
	case listed.Has(id), fields.Applied(obj.GetManagedFields(), operatorManager) >= 0:
		return true
	}
	// Left behind, a webhook of the provider's would refuse requests for good.
	return isWebhookConfiguration(id) &&
		slices.ContainsFunc(render.Items(obj.Object, "webhooks"), func(webhook map[string]any) bool {
			namespace, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "namespace")
			return namespace == provider.GetNamespace()
		})
}

// operatorRecord returns the objects in the Cluster API Operator's cache Secret, if it can be read.
func (v clusterView) operatorRecord(ctx context.Context) ([]metav1.PartialObjectMetadata, error) {
	var secret corev1.Secret
	key := client.ObjectKey{
		Namespace: v.provider.GetNamespace(),
		Name:      downloadName(v.provider, v.provider.GetStatus().InstalledVersion) + "-cache",
	}
	err := v.live.Get(ctx, key, &secret)
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	data := secret.Data["cache"]
	if !bytes.HasPrefix(data, []byte("[")) {
		data, err = release.Gunzip(data)
	}
	var recorded []metav1.PartialObjectMetadata
	if err != nil || json.Unmarshal(data, &recorded) != nil {
		log.FromContext(ctx).Info("Ignoring a cache Secret that cannot be read", "secret", key)
		return nil, nil //nolint:nilerr // it only helps to find leftovers
	}
	return slices.DeleteFunc(recorded, func(obj metav1.PartialObjectMetadata) bool { return obj.Kind == "" }), nil
}
