package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/config"
	"github.com/settle/settle/internal/kube/crdschema"
	"github.com/settle/settle/internal/kube/manifest"
)

// planDecoder decodes the documents to plan, and refuses what their CRDs would.
type planDecoder struct {
	scheme     *runtime.Scheme
	validators map[schema.GroupVersionKind]*crdschema.Validator
}

// decodeAll returns an object for each document, or the faults of all.
func (d planDecoder) decodeAll(ctx context.Context, p planner, docs []manifest.Document) ([]runtime.Object, error) {
	if p.addToScheme == nil {
		return nil, nil
	}
	objects, errs := make([]runtime.Object, len(docs)), make([]error, len(docs))
	for i, doc := range docs {
		objects[i], errs[i] = d.decode(ctx, p, doc)
	}
	return objects, errors.Join(errs...)
}

// decode asks the schema last, since the other checks say how to fix what they find.
func (d planDecoder) decode(ctx context.Context, p planner, doc manifest.Document) (runtime.Object, error) {
	obj, err := d.scheme.New(doc.GVK)
	if err != nil {
		known := d.scheme.VersionsForGroupKind(doc.GVK.GroupKind())
		return nil, doc.Errorf("unknown apiVersion %q; write %s", doc.GVK.GroupVersion(), known[0])
	}
	if err := doc.Decode(obj); err != nil {
		return nil, err
	}
	if p.validate != nil {
		if err := p.validate(obj); err != nil {
			return nil, doc.Refusal(causesIn(err))
		}
	}
	if d.validators[doc.GVK] == nil {
		if d.validators[doc.GVK], err = shippedValidator(doc.GVK); err != nil {
			return nil, err
		}
	}
	sent, err := doc.Unstructured()
	if err != nil {
		return nil, err
	}
	return obj, doc.Refusal(manifest.Causes(d.validators[doc.GVK].Validate(ctx, sent)))
}

// causesIn takes each line of an error for a cause, of the field that the line begins with.
func causesIn(err error) (causes []metav1.StatusCause) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		cause := metav1.StatusCause{Message: line}
		if field, message, ok := strings.Cut(line, ": "); ok && strings.HasPrefix(field, "spec") {
			cause.Field, cause.Message = field, message
		}
		causes = append(causes, cause)
	}
	return causes
}

func shippedValidator(gvk schema.GroupVersionKind) (*crdschema.Validator, error) {
	// The files are large, so read only those whose plural may be this kind's.
	files, err := fs.Glob(config.CRDs, "crd/*/"+gvk.Group+"_"+strings.ToLower(gvk.Kind)+"*.yaml")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		var crd apiextensionsv1.CustomResourceDefinition
		content, err := config.CRDs.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(content, &crd)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		if crd.Spec.Names.Kind == gvk.Kind {
			return crdschema.New(&crd, gvk.Version)
		}
	}
	return nil, fmt.Errorf("there is no CRD for %s", gvk.Kind)
}
