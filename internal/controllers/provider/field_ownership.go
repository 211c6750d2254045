package provider

import (
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/internal/controllers/provider/render"
)

// shareFields takes out of the desired object what is for others to set.
func (t *target) shareFields() {
	switch {
	case t.GroupKind == render.Deployment:
		t.shareReplicas()
		t.keepFlagOrder()
	case t.GroupKind == render.CRD:
		path := []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
		t.shareCABundle(t.desired.Object, t.liveContent(), path, nil)
	case isWebhookConfiguration(t.ID):
		for _, webhook := range render.Items(t.desired.Object, "webhooks") {
			name, _ := webhook["name"].(string)
			t.shareCABundle(webhook, named(render.Items(t.liveContent(), "webhooks"), name),
				[]string{"clientConfig", "caBundle"}, fieldpath.MakePathOrDie("webhooks", fieldpath.KeyByFields("name", name)))
		}
	case t.Kind == "APIService":
		t.shareCABundle(t.desired.Object, t.liveContent(), []string{"spec", "caBundle"}, nil)
	}
}

func isWebhookConfiguration(id render.ID) bool {
	return id.Group == "admissionregistration.k8s.io" && strings.HasSuffix(id.Kind, "WebhookConfiguration")
}

func (t *target) liveContent() map[string]any {
	if t.live == nil {
		return nil
	}
	return t.live.Object
}

func named(items []map[string]any, name string) map[string]any {
	if at := slices.IndexFunc(items, func(item map[string]any) bool { return item["name"] == name }); at >= 0 {
		return items[at]
	}
	return nil
}

// shareCABundle sends a bundle only where nobody else provides one. desired and
// live are the parts of the two objects at base.
func (t *target) shareCABundle(desired, live map[string]any, path []string, base fieldpath.Path) {
	for _, name := range path {
		base = append(base, fieldpath.PathElement{FieldName: &name})
	}
	shipped, _, _ := unstructured.NestedString(desired, path...)
	current, _, _ := unstructured.NestedString(live, path...)
	injected := false
	for key := range t.desired.GetAnnotations() {
		injected = injected || strings.HasPrefix(key, "cert-manager.io/inject-")
	}
	unstructured.RemoveNestedField(desired, path...)
	var keep string
	switch _, served, _ := unstructured.NestedFieldNoCopy(desired, path[:len(path)-1]...); {
	case !served, t.othersOwn(base):
	case injected && t.anyoneOwns(base): // inherited: leaving it out would blank a bundle that works
		keep = current
	case !injected && isPEM(shipped): // releases often ship a placeholder
		keep = shipped
	}
	if keep != "" {
		_ = unstructured.SetNestedField(desired, keep, path...) // the parent was just found
	}
}

func isPEM(encoded string) bool {
	data, _ := base64.StdEncoding.DecodeString(encoded)
	block, _ := pem.Decode(data)
	return block != nil
}

// Stakater's Reloader restarts pods by setting a variable in one of their containers.
const reloaderManager = "Reloader"

var reloaderVariable = regexp.MustCompile(`^STAKATER_.+_(SECRET|CONFIGMAP|SECRETPROVIDERCLASS)$`)

// reloaderVariables returns the paths of those in the containers that stay.
func (t *target) reloaderVariables() (paths []fieldpath.Path) {
	containers := append(slices.Clone(podSpec), "containers")
	for _, container := range render.Items(t.desired.Object, containers...) {
		name, _ := container["name"].(string)
		at := fieldpath.MakePathOrDie("spec", "template", "spec", "containers", fieldpath.KeyByFields("name", name))
		for _, variable := range render.Items(named(render.Items(t.liveContent(), containers...), name), "env") {
			key, _ := variable["name"].(string)
			path := slices.Concat(at, fieldpath.MakePathOrDie("env", fieldpath.KeyByFields("name", key)))
			// After a restore, whoever made the whole container holds the variable.
			byHand := slices.ContainsFunc(t.fieldOwners, func(o fieldOwner) bool {
				return o.fields.Has(path) && o.Manager != reloaderManager && (!o.fields.Has(at) || o.Manager == t.manager)
			})
			if reloaderVariable.MatchString(key) && !byHand && named(render.Items(container, "env"), key) == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// keepFlagOrder leaves appended flags in the order in which they run. The Cluster
// API Operator appends them at random, and sorting them would restart the pods.
func (t *target) keepFlagOrder() {
	containers := append(slices.Clone(podSpec), "containers")
	for _, container := range render.Items(t.desired.Object, containers...) {
		name, _ := container["name"].(string)
		wanted, _, _ := unstructured.NestedStringSlice(container, "args")
		running, _, _ := unstructured.NestedStringSlice(named(render.Items(t.liveContent(), containers...), name), "args")
		if len(wanted) > 0 && sameFlags(wanted, running, t.AppendedFlags.Has) {
			_ = unstructured.SetNestedStringSlice(container, running, "args")
		}
	}
}

// sameFlags reports whether two lists differ at most in the order of movable flags.
func sameFlags(a, b []string, movable func(key string) bool) bool {
	mayMove := func(arg string) bool {
		key, _, valued := strings.Cut(arg, "=")
		return valued && movable(key)
	}
	return slices.EqualFunc(a, b, func(x, y string) bool { return x == y || mayMove(x) && mayMove(y) }) &&
		slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
