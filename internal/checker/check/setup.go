package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// noteSetup adds to the report what is amiss with the files or the operator's surroundings.
func (r *run) noteSetup(ctx context.Context) {
	for _, note := range r.Notes {
		r.note("%s", note)
	}
	for _, s := range where(r.parentSamples(), func(s *sample) bool { return s.admitted }) {
		r.noteMissing(ctx, s)
	}
	if r.operator.process == nil {
		return
	}
	if open := r.operator.meter.exposed(); len(open) > 0 {
		r.note("The operator listened on %s, which other machines can reach. Give it loopback addresses if it can take them.",
			strings.Join(open, " and "))
	}
}

// noteMissing comes last in a run, since a sample may as well name a Secret for the operator to create.
func (r *run) noteMissing(ctx context.Context, s *sample) {
	for _, ref := range references(".spec", "spec", s.object.Object["spec"]) {
		ref.namespace = cmp.Or(ref.namespace, s.namespace, r.Namespace)
		resource := corev1.SchemeGroupVersion.WithResource(strings.ToLower(ref.kind) + "s")
		_, err := r.api.client.Resource(resource).Namespace(ref.namespace).Get(ctx, ref.name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			continue
		}
		what := fmt.Sprintf("names the %s %s/%s, which does not exist", ref.kind, ref.namespace, ref.name)
		if ref.mayBeValue {
			what = "seems to name a Secret that does not exist"
		}
		r.note("%v", s.doc.Errorf("%s %s. If the operator reads it, add one with test values to the samples, "+
			"and to their kustomization if they have one.", ref.path, what))
	}
}

// reference is a field that, by its name, refers to a Secret or a ConfigMap.
type reference struct {
	path, kind, namespace, name string
	// mayBeValue marks a field such as clientSecret, which may hold the credential itself.
	mayBeValue bool
}

var referenceField = regexp.MustCompile(`(?i)(secret|configmap)(s?|(?:key)?(?:ref|reference|selector)s?|names?)$`)

// references returns those in the value of a field, at any depth.
func references(path, field string, value any) (found []reference) {
	ref := reference{path: path}
	match := referenceField.FindStringSubmatch(field)
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			found = append(found, references(fmt.Sprintf("%s[%d]", path, i), field, item)...)
		}
	case string:
		ref.name = value
		ref.mayBeValue = match != nil && len(match[2]) <= 1 && !strings.HasPrefix(field, "existing")
	case object:
		if value["optional"] == true {
			return nil
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, references(path+"."+key, key, value[key])...)
		}
		ref.name, _ = value["name"].(string)
		ref.namespace, _ = value["namespace"].(string)
		if kind, _ := value["kind"].(string); kind != "" {
			match = nil
			if kind == "Secret" || kind == "ConfigMap" {
				match = referenceField.FindStringSubmatch(kind)
			}
		}
	}
	if match == nil || len(found) > 0 || len(validation.IsDNS1123Subdomain(ref.name)) > 0 {
		return found
	}
	ref.kind = "Secret"
	if strings.EqualFold(match[1], "configmap") {
		ref.kind, ref.mayBeValue = "ConfigMap", false
	}
	return []reference{ref}
}
