package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Permission is what RBAC must allow. Resource may have a subresource, as in widgets/finalizers.
type Permission struct {
	Verb            string
	Group, Resource string
	Namespace, Name string
}

// Denial is a permission that the operator needed and lacked.
type Denial struct {
	Permission
	Object Ref
	Writer string
	// Reason is why it was needed, where the request does not show that.
	Reason string
}

var deniedVerb = regexp.MustCompile(`cannot (\w+) resource`)

// DenialOf returns the permission whose lack the exchange shows. e is what [Analyzer.Observe] made of it.
func DenialOf(x *Exchange, e Effect) Denial {
	resource := strings.TrimSuffix(x.Resource.Resource+"/"+x.Subresource, "/")
	d := Denial{Permission{string(x.Verb), x.Resource.Group, resource, x.Namespace, x.Name}, e.Object, x.Writer, ""}
	if verb := deniedVerb.FindStringSubmatch(x.Denied); verb != nil {
		d.Verb = verb[1] // an apply needs create too
	} else {
		d.Reason = x.Denied // such as a role that grants more than the operator has
	}
	return d
}

// OwnerPermissions returns what the admission plugin OwnerReferencesPermissionEnforcement, which OpenShift turns on,
// demands of a write. before is nil for a create. An owner's kind stands in the place of its resource.
func OwnerPermissions(x *Exchange, e Effect, before content) []Denial {
	was, _ := dig(before, "metadata", "ownerReferences").([]any)
	owners, _ := dig(x.Stored, "metadata", "ownerReferences").([]any)
	if e.Outcome != Created && e.Outcome != Changed || equal(was, owners) {
		return nil
	}
	var needs []Denial
	if e.Outcome == Changed {
		needs = append(needs, Denial{
			Permission{"delete", x.Resource.Group, x.Resource.Resource, x.Namespace, e.Object.Name}, e.Object, x.Writer,
			"Where owner references are enforced, as on OpenShift, only who may delete an object may change its owners",
		})
	}
	for _, owner := range owners {
		kind := Ref{APIVersion: text(owner, "apiVersion"), Kind: text(owner, "kind")}.GroupKind()
		blocked := dig(byKey(was, "uid")[text(owner, "uid")], "blockOwnerDeletion") == true
		if dig(owner, "blockOwnerDeletion") == true && !blocked {
			needs = append(needs, Denial{
				Permission{"update", kind.Group, kind.Kind + "/finalizers", x.Namespace, text(owner, "name")},
				e.Object, x.Writer,
				"Where owner references are enforced, as on OpenShift, an owner reference with blockOwnerDeletion needs that",
			})
		}
	}
	return needs
}

// JudgeDenials returns a finding for each resource, with the verbs that the account lacks.
func (a *Analyzer) JudgeDenials(account string, denials []Denial) []Finding {
	var found []Finding
	for i, d := range denials {
		sameResource := func(other Denial) bool { return other.Group == d.Group && other.Resource == d.Resource }
		if slices.IndexFunc(denials, sameResource) < i {
			continue
		}
		var verbs []string
		for _, other := range filter(denials, sameResource) {
			verbs = append(verbs, other.Verb)
		}
		slices.Sort(verbs)
		name, subresource, _ := strings.Cut(d.Resource, "/")
		f := Finding{Cause: Forbidden, Severity: Error, Object: d.Object, Writers: []string{d.Writer}, Count: len(verbs)}
		f.Evidence = "The operator needs to " + strings.Join(slices.Compact(verbs), ", ") + " " + d.Resource +
			" in the API group \"" + d.Group + "\", which the roles of " + account + " do not allow."
		if d.Reason != "" {
			f.Evidence += a.sentence("", d.Reason)
		}
		resource := schema.GroupResource{Group: d.Group, Resource: name}.String()
		if subresource != "" {
			resource += " --subresource=" + subresource
		}
		f.Reproduce = "kubectl auth can-i " + d.Verb + " " + resource + " --as=" + account + " " +
			cmp.Or(namespaceFlag(d.Namespace), "--all-namespaces")
		found = append(found, f)
	}
	return found
}

func namespaceFlag(namespace string) string {
	if namespace == "" {
		return ""
	}
	return "-n " + namespace
}
