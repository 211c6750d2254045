// Package deployer tells from an object's metadata whether Helm, Flux or Argo CD deploys it, and so may delete it.
package deployer

import (
	"cmp"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/internal/kube/fields"
)

const (
	instanceLabel = "app.kubernetes.io/instance"
	argoCD        = "Argo CD"
)

// An Owner is a release, Kustomization or application that an object belongs to.
type Owner struct {
	// Name reads as "the Helm release profiles".
	Name string
	// Keep is the annotation that makes the owner leave the object behind, and Kept says that the object has it.
	Keep string
	Kept bool
}

// Owners returns those that have left their marks on an object.
func Owners(obj metav1.Object) (owners []Owner) {
	for _, find := range []func(metav1.Object) (Owner, bool){HelmRelease, kustomization, application} {
		if owner, found := find(obj); found {
			owners = append(owners, owner)
		}
	}
	return owners
}

// IsHelmHook reports whether Helm runs the object as a hook, which by default it deletes before each run.
func IsHelmHook(obj metav1.Object) bool { return obj.GetAnnotations()["helm.sh/hook"] != "" }

// HelmRelease finds a release of Helm's, or of Flux's helm-controller. The label managed-by is no proof of one,
// since charts write it themselves, whoever renders them.
func HelmRelease(obj metav1.Object) (Owner, bool) {
	const policy = "helm.sh/resource-policy"
	annotations := obj.GetAnnotations()
	release, byFlux := annotations["meta.helm.sh/release-name"], fluxOwner(obj, "helm.toolkit.fluxcd.io")
	owner := Owner{Name: "the Helm release " + release, Keep: policy + ": keep", Kept: annotations[policy] == "keep"}
	if byFlux != "" {
		owner.Name = "the Flux HelmRelease " + byFlux
	}
	return owner, release != "" || byFlux != ""
}

func kustomization(obj metav1.Object) (Owner, bool) {
	const group = "kustomize.toolkit.fluxcd.io"
	has := func(key, value string) bool {
		return strings.EqualFold(obj.GetAnnotations()[group+key], value) ||
			strings.EqualFold(obj.GetLabels()[group+key], value)
	}
	name := fluxOwner(obj, group)
	return Owner{
		Name: "the Flux Kustomization " + name, Keep: group + "/prune: disabled",
		Kept: has("/prune", "disabled") || has("/reconcile", "disabled") || has("/ssa", "Ignore"),
	}, name != ""
}

func fluxOwner(obj metav1.Object, group string) string {
	labels := obj.GetLabels()
	if labels[group+"/name"] == "" {
		return ""
	}
	return path.Join(labels[group+"/namespace"], labels[group+"/name"])
}

func application(obj metav1.Object) (Owner, bool) {
	const options = "argocd.argoproj.io/sync-options"
	annotations, labels := obj.GetAnnotations(), obj.GetLabels()
	name, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	name = cmp.Or(name, labels["argocd.argoproj.io/instance"])
	// Before version 3 it tracks by a label that many others write too.
	if name == "" && slices.Contains(holders(obj, "metadata", "labels", instanceLabel), argoCD) {
		name = labels[instanceLabel]
	}
	set := strings.Split(strings.ReplaceAll(annotations[options], " ", ""), ",")
	return Owner{
		Name: "the Argo CD application " + name, Keep: options + ": Prune=false,Delete=false",
		Kept: slices.Contains(set, "Prune=false") && slices.Contains(set, "Delete=false"),
	}, name != ""
}

// SpecWriters names the tools that hold fields of the spec. They go on holding them after they have let the object go.
func SpecWriters(obj metav1.Object) []string { return holders(obj, "spec") }

var toolsByManager = map[string]string{
	"helm": "Helm", "helm-controller": "Flux", "kustomize-controller": "Flux",
	"argocd-controller": argoCD, "argocd-application-controller": argoCD,
}

// holders returns the tools whose managedFields have a field, or any below it.
func holders(obj metav1.Object, names ...string) (tools []string) {
	var field fieldpath.Path
	for _, name := range names {
		field = append(field, fieldpath.FieldNameElement(name))
	}
	for _, entry := range obj.GetManagedFields() {
		tool := toolsByManager[entry.Manager]
		if tool == "" || slices.Contains(tools, tool) {
			continue
		}
		held, err := fields.SetOf(entry)
		if err == nil && (held.Has(field) || !fields.Below(held, names...).Empty()) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// markDomains, with their subdomains, are the prefixes of what these tools, kubectl and kustomize write or obey.
var markDomains = []string{
	"helm.sh", "fluxcd.io", "argoproj.io", "kubectl.kubernetes.io", "applyset.kubernetes.io", "config.kubernetes.io",
}

// IsMark reports whether the key of one of an object's labels or annotations is about how it is deployed.
func IsMark(obj metav1.Object, key string) bool {
	switch key {
	case "app.kubernetes.io/managed-by", instanceLabel:
		return true
	case "heritage", "chart", "release": // what charts wrote before there were those
		return slices.Contains([]string{"Helm", "Tiller"}, obj.GetLabels()["heritage"])
	}
	prefix, _, hasPrefix := strings.Cut(key, "/")
	return hasPrefix && slices.ContainsFunc(markDomains, func(domain string) bool {
		return strings.HasSuffix("."+prefix, "."+domain)
	})
}
