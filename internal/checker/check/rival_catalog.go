package check

import (
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	rivalName      = "settle-check-rival"
	rivalFinalizer = diagnose.Marker + "rival"
)

// rivalItem is an addition to a list, a selector or a map, of a sort that real controllers make.
type rivalItem struct {
	addition
	// harmful and addedBy are as in [diagnose.Removal].
	harmful bool
	addedBy string
}

// rivalItems returns what the rival adds to an object. owner is any object that exists.
// The items are named as the real ones are, since an operator may make an exception for just those.
func rivalItems(t *target, obj *unstructured.Unstructured, owner object) []rivalItem {
	items := []rivalItem{{listItem(rivalFinalizer, "metadata", "finalizers"), true,
		"A controller that adds a finalizer puts it back, and misses its clean-up without it."}}
	// A first owner would change whose child it is.
	if len(obj.GetOwnerReferences()) > 0 {
		items = append(items, rivalItem{listItem(owner, "metadata", "ownerReferences"), false,
			"A controller that shares an object adds itself as a further owner."})
	}
	switch resource := t.resource.String(); {
	case resource == "serviceaccounts":
		items = append(items, serviceAccountItems(t.name)...)
	case resource == "services":
		items = append(items, serviceItems(obj)...)
	case resource == "configmaps":
		items = append(items, configMapItems(obj)...)
	case resource == "clusterroles.rbac.authorization.k8s.io":
		items = append(items, clusterRoleItems(obj)...)
	case t.isWorkload() && !t.hasFixedPods():
		items = append(items, workloadItems(t.key)...)
	case isWebhookResource(t.resource):
		items = append(items, webhookItems(obj)...)
	}
	return where(items, func(item rivalItem) bool { return item.missingFrom(obj.Object) })
}

func listItem(item any, path ...string) addition { return addition{path: path, item: item} }

func mapValue(value string, path ...string) addition { return addition{path: path, value: value} }

func serviceAccountItems(name string) []rivalItem {
	const openShift = "OpenShift adds a pull secret to every ServiceAccount, and again whenever it is gone."
	secret := object{"name": name + "-dockercfg-rival"}
	return []rivalItem{
		{listItem(secret, "imagePullSecrets"), true, openShift},
		{listItem(secret, "secrets"), true, openShift},
	}
}

func serviceItems(service *unstructured.Unstructured) []rivalItem {
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	if len(selector) == 0 {
		return nil
	}
	return []rivalItem{{mapValue(rivalName, "spec", "selector", "rollouts-pod-template-hash"), false,
		"Argo Rollouts adds to the selector of a Service that it is given."}}
}

const (
	injectServiceCA = "service.beta.openshift.io/inject-cabundle"
	injectsCA       = "The object asks for a CA bundle, which the injector puts back whenever it is gone."
)

func configMapItems(config *unstructured.Unstructured) []rivalItem {
	var items []rivalItem
	if config.GetAnnotations()[injectServiceCA] == "true" {
		items = append(items, rivalItem{mapValue(rivalName, "data", "service-ca.crt"), true, injectsCA})
	}
	if config.GetLabels()["config.openshift.io/inject-trusted-cabundle"] == "true" {
		items = append(items, rivalItem{mapValue(rivalName, "data", "ca-bundle.crt"), true, injectsCA})
	}
	return items
}

func clusterRoleItems(role *unstructured.Unstructured) []rivalItem {
	if role.Object["aggregationRule"] == nil {
		return nil
	}
	rule := object{"apiGroups": []any{"check.settle.dev"}, "resources": []any{"rivals"}, "verbs": []any{"get"}}
	return []rivalItem{{listItem(rule, "rules"), true,
		"Kubernetes fills in the rules of an aggregated ClusterRole, and again whenever they are gone."}}
}

func workloadItems(k key) []rivalItem {
	podSpec := podSpecPaths[k.resource.String()]
	variable := object{"name": "STAKATER_SETTLE_CHECK_SECRET", "value": rivalName}
	items := []rivalItem{{listItem(variable, slices.Concat(podSpec, []string{"containers", everyItem, "env"})...), false,
		"Reloader adds a variable to roll a workload, and its removal rolls the workload back."}}
	if k.resource.Group == "apps" {
		path := []string{"spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"}
		items = append(items, rivalItem{mapValue("2020-01-01T00:00:00Z", path...), false,
			"`kubectl rollout restart` adds this annotation, and its removal rolls the workload back."})
	}
	return items
}

func webhookItems(config *unstructured.Unstructured) []rivalItem {
	const optOut = "admissions.enforcer/disabled"
	var items []rivalItem
	annotations := config.GetAnnotations()
	if config.GetLabels()[optOut] != "true" && annotations[optOut] != "true" {
		expression := object{"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": []any{"aks"}}
		items = append(items, rivalItem{
			listItem(expression, "webhooks", everyItem, "namespaceSelector", "matchExpressions"), true,
			"AKS adds to the namespace selector of every webhook, and again whenever that is gone.",
		})
	}
	injectors := []string{injectServiceCA, "cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret"}
	if slices.ContainsFunc(injectors, func(name string) bool { return annotations[name] != "" }) {
		bundle := base64.StdEncoding.EncodeToString([]byte(rivalName))
		items = append(items, rivalItem{mapValue(bundle, "webhooks", everyItem, "clientConfig", "caBundle"), true, injectsCA})
	}
	return items
}
