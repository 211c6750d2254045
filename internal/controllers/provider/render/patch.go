package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	api "github.com/settle/settle/api/provider/v1alpha2"
)

// maxCopied bounds what the copy operations of one JSON patch may add, since each can double an object.
const maxCopied = 4 << 20

// A patch is an entry of patches or of manifestPatches.
type patch struct {
	target       api.PatchTarget
	apply        func(doc []byte) ([]byte, error)
	setsReplicas bool
	// operations is set for a JSON patch, in which a name is never just a placeholder.
	operations bool
}

var errNoAPIVersion = errors.New("has no apiVersion, so it matches no component")

func (r *renderer) patch() error {
	spec := r.Provider.GetSpec()
	if len(spec.Patches) > 0 && len(spec.ManifestPatches) > 0 {
		return errors.New("set spec.patches or spec.manifestPatches, not both")
	}
	for i, text := range spec.ManifestPatches {
		field := fmt.Sprintf("spec.manifestPatches[%d]", i)
		p, err := parseManifestPatch(text)
		if errors.Is(err, errNoAPIVersion) {
			r.warn("%s %v", field, err)
			continue
		} else if err == nil {
			err = r.applyPatch(field, p)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	for i, entry := range spec.Patches {
		field := fmt.Sprintf("spec.patches[%d]", i)
		p, err := parsePatch(entry)
		if err == nil {
			err = r.applyPatch(field, p)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	return nil
}

func parseManifestPatch(text string) (patch, error) {
	body := &unstructured.Unstructured{}
	doc, err := yaml.YAMLToJSON([]byte(text))
	switch {
	case err != nil:
		return patch{}, err
	case kjson.Unmarshal(doc, &body.Object) != nil:
		return patch{}, errors.New("it must be a map; a JSON patch belongs in spec.patches")
	case body.GetAPIVersion() == "":
		return patch{}, errNoAPIVersion
	case body.GetKind() == "":
		return patch{}, errors.New("it has no kind")
	}
	target := api.PatchTarget{Kind: body.GetKind(), Name: body.GetName()}
	// These two need not match, so they must not be merged in either.
	delete(body.Object, "apiVersion")
	body.SetNamespace("")
	return mergePatch(target, body.Object)
}

func parsePatch(entry api.Patch) (patch, error) {
	var target api.PatchTarget
	if entry.Target != nil {
		target = *entry.Target
	}
	doc, err := yaml.YAMLToJSON([]byte(entry.Patch))
	if err != nil {
		return patch{}, err
	}
	if !bytes.HasPrefix(doc, []byte("[")) {
		var body map[string]any
		if kjson.Unmarshal(doc, &body) != nil || body == nil {
			return patch{}, errors.New("it must be a list of JSON patch operations, or a map to merge")
		}
		return mergePatch(target, body)
	}
	operations, err := jsonpatch.DecodePatch(doc)
	if err != nil {
		return patch{}, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = maxCopied
	return patch{
		target: target, operations: true,
		apply: func(doc []byte) ([]byte, error) { return operations.ApplyWithOptions(doc, options) },
		setsReplicas: slices.ContainsFunc(operations, func(op jsonpatch.Operation) bool {
			path, _ := op.Path()
			return path == "/spec/replicas" && op.Kind() != "remove" && op.Kind() != "test"
		}),
	}, nil
}

func mergePatch(target api.PatchTarget, body map[string]any) (patch, error) {
	replicas, _, _ := unstructured.NestedFieldNoCopy(body, "spec", "replicas")
	encoded, err := json.Marshal(body)
	return patch{
		target:       target,
		apply:        func(doc []byte) ([]byte, error) { return jsonpatch.MergePatch(doc, encoded) },
		setsReplicas: replicas != nil,
	}, err
}

func (r *renderer) applyPatch(field string, p patch) error {
	selector, err := labels.Parse(p.target.LabelSelector)
	if err != nil {
		return fmt.Errorf("target.labelSelector: %w", err)
	}
	matched := false
	for _, d := range r.drafts {
		if !matches(p.target, d) || !selector.Matches(labels.Set(d.GetLabels())) {
			continue
		}
		matched = true
		before := IDOf(d.Unstructured)
		err := d.edit(p.apply)
		if err == nil {
			err = d.checkPatched(before.GroupKind)
		}
		if err != nil {
			return fmt.Errorf("patching %s: %w", before, err)
		}
		// Under another name, the component would be deleted and made anew. Beside
		// a name that is only a placeholder, the namespace is one too.
		if d.GetName() != before.Name {
			if p.operations {
				r.warn("%s cannot rename %s", field, before)
			}
			d.SetName(before.Name)
			d.SetNamespace(before.Namespace)
		}
		d.PinnedReplicas = d.PinnedReplicas || p.setsReplicas
	}
	if !matched {
		r.warn("%s matches no component", field)
	}
	return nil
}

func matches(t api.PatchTarget, d *draft) bool {
	gvk := d.GroupVersionKind()
	same := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	return same(t.Group, gvk.Group) && same(t.Version, gvk.Version) && same(t.Kind, gvk.Kind) &&
		same(t.Name, d.GetName()) && same(t.Namespace, d.GetNamespace())
}

// checkPatched finds the mistakes that need no API server.
func (d *draft) checkPatched(kind schema.GroupKind) error {
	if !d.is(kind) {
		return fmt.Errorf("it would become a %s; narrow the target", d.GetKind())
	}
	typed, err := clientgoscheme.Scheme.New(d.GroupVersionKind())
	if runtime.IsNotRegisteredError(err) {
		return nil
	} else if err != nil {
		return err
	}
	doc, err := json.Marshal(d.Object)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(doc, typed)
}
