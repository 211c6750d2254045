package system_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/objects"
)

// state returns a world's objects as YAML, and what PowerDNS serves, in a form
// that another world would share if its users had done the same.
func (w *world) state() map[string]string {
	var all []string
	for _, names := range kinds {
		all = append(all, names...)
	}
	found := map[string]ref{}
	for _, r := range w.list(all...) {
		found["tenant: "+r.String()] = r
	}
	for _, r := range w.listIn(w.shared, "Namespace", "ConfigMap", "DNSZone", "DNSRecordSet") {
		found["shared: "+r.String()] = r
	}

	names := []string{w.images.Host, "IMAGES", w.releases.Host, "RELEASES", w.cloud.AuthURLFormat(), "CLOUD"}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		names = append(names, string(found[key].listed.GetUID()), "UID of "+found[key].kind+" "+found[key].name)
	}
	anonymous := strings.NewReplacer(names...)

	state := map[string]string{}
	for key, r := range found {
		if r.namespace == releaseNamespace || r.namespace == "kube-system" || r.kind == "CustomResourceDefinition" &&
			!strings.HasSuffix(r.name, ".example.com") {
			continue
		}
		dropHistory(r.listed)
		hideDeletedUIDs(r.listed)
		r.listed.SetUID("")
		text, err := yaml.Marshal(r.listed.Object)
		must(w.t, err)
		state[anonymous.Replace(key)] = hashOrTime.ReplaceAllString(anonymous.Replace(string(text)), "*")
	}
	records, err := (&dnsUser{world: w}).served()
	must(w.t, err)
	state["PowerDNS"] = strings.Join(records, "\n")
	return state
}

// history lists the fields that tell when or how often something happened.
var history = []string{
	"resourceVersion", "generation", "observedGeneration", "managedFields", "recentActions", "settle.dev/dns-serial",
}

// Hashes are salted with UIDs and addresses, and so differ between worlds, as times do.
var hashOrTime = regexp.MustCompile(`v1:[0-9a-f]{16,}|\d{4}-\d\d-\d\dT[\d:]{8}Z`)

var anyUID = regexp.MustCompile(`[0-9a-f-]{36}`)

// hideDeletedUIDs keeps only the count of what a guard has cleaned up, since those objects have no names any more.
func hideDeletedUIDs(obj *unstructured.Unstructured) {
	const key = "settle.dev/pools-deleting-objects"
	if record, ok := obj.GetAnnotations()[key]; ok {
		objects.SetAnnotation(obj, key, anyUID.ReplaceAllString(record, "UID"))
	}
}

func dropHistory(obj *unstructured.Unstructured) {
	var walk func(any)
	walk = func(node any) {
		switch node := node.(type) {
		case map[string]any:
			for _, field := range history {
				delete(node, field)
			}
			for _, child := range node {
				walk(child)
			}
		case []any:
			for _, child := range node {
				walk(child)
			}
		}
	}
	walk(obj.Object)

	// Conditions keep the order in which they first appeared.
	if conditions, found, _ := unstructured.NestedSlice(obj.Object, "status", "conditions"); found {
		byType := map[string]any{}
		for _, c := range conditions {
			byType[c.(map[string]any)["type"].(string)] = c
		}
		// A version that changes and changes back may never have been installed. A failed upgrade shows in Ready.
		delete(byType, "ProviderUpgraded")
		_ = unstructured.SetNestedMap(obj.Object, byType, "status", "conditions")
	}
}
