package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxMissing is how many missing things are named.
const maxMissing = 5

// missing is a Secret, a ConfigMap or a CRD that the cluster lacks.
type missing struct{ kind, name string }

func (m missing) advice() string {
	if m.kind == "CRD" {
		return fmt.Sprintf("The cluster has no CRD for %s: add it to the CRDs (--crds).", m.name)
	}
	return fmt.Sprintf("The %s %s does not exist: add it to the manifests (-f).", m.kind, m.name)
}

var (
	// Quotes may be escaped, as they are in a structured log.
	absentObject = regexp.MustCompile(`(?i)\b(secret|config ?map)s? \\?["']?([a-z0-9][\w./-]*)\\?["']?` +
		`(?: in namespace \S+)? (?:is |was )?(?:not found|does not exist|missing)`)
	absentKind = regexp.MustCompile(`no matches for kind \\?"(\w+)\\?" in (?:versions?|group) \[?\\?"([\w./-]+)` +
		`|no matches for ([\w./-]+), (?:Resource|Kind)=`)
	// A string under a name such as clientSecret may be the credential itself, so only these are taken for names.
	nameField      = regexp.MustCompile(`(?i)(secret|configmap)(name|ref)$|^existing(secret|configmap)$|^configmap$`)
	referenceField = regexp.MustCompile(`(?i)(secret|configmap)(key)?(ref|reference|selector)?s?$`)
)

// ifAbsent returns the Secret or ConfigMap of this name, unless it exists. Any word that holds the kind will do.
func (a *Analyzer) ifAbsent(word, namespace, name string) []missing {
	kind := "ConfigMap"
	if strings.Contains(strings.ToLower(word), "secret") {
		kind = "Secret"
	}
	if before, after, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = before, after
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 || name == "is" || name == "was" {
		return nil
	}
	// A message seldom gives the namespace, so one of this name anywhere may be the one.
	resource := schema.GroupResource{Resource: strings.ToLower(kind) + "s"}
	for key := range a.objects {
		anywhere := namespace == "" || key.namespace == namespace
		if key.resource == resource && key.name == name && anywhere && a.lookup(key).stored != nil {
			return nil
		}
	}
	return []missing{{kind, strings.TrimPrefix(namespace+"/"+name, "/")}}
}

// missingIn returns what a message says is missing, and still is. It finds what was looked up in a cache.
func (a *Analyzer) missingIn(message string) []missing {
	var found []missing
	for _, m := range absentObject.FindAllStringSubmatch(message, -1) {
		found = union(found, a.ifAbsent(m[1], "", m[2]), maxMissing)
	}
	for _, m := range absentKind.FindAllStringSubmatch(message, -1) {
		found = union(found, []missing{{"CRD", cmp.Or(m[3], m[1]+" in "+m[2])}}, maxMissing)
	}
	return found
}

// missingFrom returns what the server did not find.
func (a *Analyzer) missingFrom(refusals []*refusal) []missing {
	var found []missing
	for _, r := range refusals {
		k := r.object
		ownChild := slices.ContainsFunc(refusals, func(w *refusal) bool { return w.object == k && w.rejected })
		switch resource := k.resource.String(); {
		case r.lacksKind():
			found = union(found, []missing{{"CRD", resource}}, maxMissing)
		case r.code == http.StatusNotFound && !ownChild && (resource == "secrets" || resource == "configmaps"):
			found = union(found, a.ifAbsent(resource, k.namespace, k.name), maxMissing)
		}
	}
	return found
}

// danglingIn returns the Secrets and ConfigMaps to which a part of a spec refers in vain. field is the part's name.
func (a *Analyzer) danglingIn(field string, value any, namespace string) []missing {
	var found []missing
	switch v := value.(type) {
	case string:
		if nameField.MatchString(field) {
			return a.ifAbsent(field, namespace, v)
		}
	case []any:
		for _, item := range v {
			found = union(found, a.danglingIn(field, item, namespace), maxMissing)
		}
	case map[string]any:
		if v["optional"] == true {
			return nil
		}
		if referenceField.MatchString(field) {
			found = a.ifAbsent(field, cmp.Or(text(v, "namespace"), namespace), text(v, "name"))
		}
		for _, k := range slices.Sorted(maps.Keys(v)) {
			found = union(found, a.danglingIn(k, v[k], namespace), maxMissing)
		}
	}
	return found
}
