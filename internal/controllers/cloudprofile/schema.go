package cloudprofile

import (
	"context"
	"errors"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/converge"
)

// Under cloud-profile-sync's CRD the API server hides the fields that Settle adds, such as
// excludeTags, and the next write of the object, even of its status, drops them for good.

var crdName = "managedcloudprofiles." + v1alpha1.GroupVersion.Group

const installCRD = "settle crds cloud-profiles | kubectl apply --server-side --force-conflicts -f -"

// trimCRD keeps the one version that tells whose our CRD is, and nothing of the others.
func trimCRD(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	trimmed := &apiextensionsv1.CustomResourceDefinition{}
	if crd.Name == crdName {
		trimmed.Spec.Versions = crd.Spec.Versions
	}
	return trimmed
}

func isSettles(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		if v.Name != v1alpha1.GroupVersion.Version || v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
			return false
		}
		_, hasReceipts := v.Schema.OpenAPIV3Schema.Properties["status"].Properties["receipts"]
		return hasReceipts
	})
}

// notePruning remembers, in a condition that any CRD keeps, that m has been under another. Such a
// CRD drops the rest of our status, which tells even a controller that may not read CRDs.
func notePruning(m *v1alpha1.ManagedCloudProfile) {
	if m.Status.ObservedGeneration == 0 && meta.FindStatusCondition(m.Status.Conditions, converge.ConditionReady) != nil {
		markPruned(m)
	}
}

func markPruned(m *v1alpha1.ManagedCloudProfile) {
	converge.SetCondition(m, v1alpha1.ConditionPruned, metav1.ConditionTrue, reasonForeignCRD,
		"A CRD that is not Settle's may have dropped fields of the spec")
}

// checkSchema fails if m may not be all that its user wrote. live must have been read, and is nil if there is none.
func checkSchema(ctx context.Context, cluster client.Reader, m *v1alpha1.ManagedCloudProfile,
	live *unstructured.Unstructured,
) error {
	var crd apiextensionsv1.CustomResourceDefinition
	switch err := cluster.Get(ctx, client.ObjectKey{Name: crdName}, &crd); {
	case errors.Is(err, converge.ErrSyncing):
		return err
	case err == nil && !isSettles(&crd):
		markPruned(m)
		return converge.Stalled(reasonForeignCRD, "the CRD %s is not Settle's, and drops fields such as excludeTags, "+
			"so the CloudProfile stays as it is; run %q, and then apply this object's manifest again", crdName, installCRD)
	}
	if lost := lostFields(m, live); len(lost) > 0 && !m.ConfirmsShrink() {
		return converge.Stalled(reasonFieldsLost, "a CRD that is not Settle's has dropped %s, so the CloudProfile stays "+
			"as it is; with Settle's CRD installed, apply this object's manifest again, or confirm the spec as it is "+
			"with the annotation %s", firstOf(lost), v1alpha1.AcceptShrinkAnnotation)
	}
	meta.RemoveStatusCondition(&m.Status.Conditions, v1alpha1.ConditionPruned)
	return nil
}

// lostFields returns those that m had when it was last published, and lacks after it has been under another CRD.
func lostFields(m *v1alpha1.ManagedCloudProfile, live *unstructured.Unstructured) []string {
	stored, _ := storedRecord(live)
	if stored.Owner != m.UID || !meta.IsStatusConditionTrue(m.Status.Conditions, v1alpha1.ConditionPruned) {
		return nil
	}
	return sets.List(sets.New(stored.Fields...).Delete(fieldsOf(&m.Spec)...))
}

// fieldsOf names the fields that a spec uses, each after its parent: oci.excludeTags.
func fieldsOf(spec *v1alpha1.ManagedCloudProfileSpec) []string {
	names := sets.New[string]()
	var walk func(parent string, node any)
	walk = func(parent string, node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				walk(parent, item)
			}
		case map[string]any:
			for name, value := range node {
				names.Insert(parent + "." + name)
				if !slices.Contains(freeForm, name) {
					walk(name, value)
				}
			}
		}
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(spec) // it was decoded from JSON
	walk("spec", content)
	return sets.List(names)
}

// freeForm are the fields whose keys are the user's own.
var freeForm = []string{
	"providerConfig", "labels", "annotations", "matchLabels", "capabilities", "featureToCapabilityMap", "endOfLife",
	"properties",
}
