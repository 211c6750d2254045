package check

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/install"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/internal/kube/manifest"
)

// crdAsV1 converts a CRD of v1beta1, which go/v2 projects have and no present server takes.
func crdAsV1(doc manifest.Document) (*unstructured.Unstructured, error) {
	if doc.GVK.GroupVersion() != v1beta1.SchemeGroupVersion {
		return doc.Unstructured()
	}
	var old v1beta1.CustomResourceDefinition
	if err := doc.Decode(&old); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	install.Install(scheme)
	scheme.Default(&old)
	var internal apiextensions.CustomResourceDefinition
	var crd apiextensionsv1.CustomResourceDefinition
	if err := scheme.Convert(&old, &internal, nil); err != nil {
		return nil, doc.Errorf("%w", err)
	}
	if err := scheme.Convert(&internal, &crd, nil); err != nil {
		return nil, doc.Errorf("%w", err)
	}
	for i := range crd.Spec.Versions {
		version := &crd.Spec.Versions[i]
		if version.Schema == nil {
			version.Schema = &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{},
			}
		}
		root := version.Schema.OpenAPIV3Schema
		root.Type = "object"
		if crd.Spec.PreserveUnknownFields {
			preserveUnknownFields(root)
		}
	}
	crd.Spec.PreserveUnknownFields = false
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(crdKind))
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&crd)
	return &unstructured.Unstructured{Object: content}, err
}

// preserveUnknownFields says for each object of a schema what v1beta1 said once for the whole.
func preserveUnknownFields(schema *apiextensionsv1.JSONSchemaProps) {
	if schema.Type == "object" && schema.AdditionalProperties == nil || schema.Type == "" && !schema.XIntOrString {
		schema.XPreserveUnknownFields = new(true)
	}
	for name, property := range schema.Properties {
		if name != "metadata" || len(property.Properties) > 0 { // the object's own metadata takes no such mark
			preserveUnknownFields(&property)
			schema.Properties[name] = property
		}
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		preserveUnknownFields(schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
		preserveUnknownFields(schema.AdditionalProperties.Schema)
	}
}

// webhooksAsV1 gives a configuration of v1beta1 the fields that v1 requires.
func webhooksAsV1(config *unstructured.Unstructured) {
	if config.GroupVersionKind().Version != "v1beta1" {
		return
	}
	config.SetAPIVersion(admissionv1.SchemeGroupVersion.String())
	list, _ := config.Object["webhooks"].([]any)
	for _, item := range list {
		hook, ok := item.(object)
		if !ok {
			continue
		}
		hook["sideEffects"] = string(admissionv1.SideEffectClassNoneOnDryRun)
		if hook["admissionReviewVersions"] == nil {
			hook["admissionReviewVersions"] = []any{"v1beta1"}
		}
	}
}
