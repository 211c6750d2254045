package system_test

import (
	"errors"
	"fmt"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	providerv1 "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
)

const (
	capiNamespace = "capi-system"

	releaseMetadata = `{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Metadata, releaseSeries: [{major: 0, ` +
		`minor: 1, contract: v1beta2}]}`
	// Every release has these, with its provider's type for NAME.
	commonComponents = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: capi-NAME}
rules: [{apiGroups: [""], resources: [nodes], verbs: [deletecollection]}]
`
	infrastructureComponents = commonComponents + `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {region: "${REGION}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: only-in-VERSION}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager}
spec:
  selector: {matchLabels: {app: manager}}
  template:
    metadata: {labels: {app: manager}}
    spec: {containers: [{name: manager, image: "registry.example.com/manager:VERSION"}]}
`
)

var providerVersions = []string{"v0.1.0", "v0.1.1"}

// A providerUser has a provider of each kind. The infrastructure provider is in
// use and changes, and the add-on, which is downloaded, comes and goes.
type providerUser struct {
	*world
	version, region, workers int
	hasAddon                 bool
}

func (u *providerUser) provider(kind *providerv1.Kind) ref {
	return u.ref(kind.Name, capiNamespace, either(kind == providerv1.Core, "cluster-api", "demo"))
}

func (u *providerUser) component(kind, name string) ref { return u.ref(kind, capiNamespace, name) }

func (u *providerUser) begin() {
	u.create(u.ref("Namespace", "", capiNamespace), "{}")
	u.create(u.component("Secret", "variables"), "stringData: {REGION: region-0}")
	for _, kind := range providerv1.Kinds {
		switch kind {
		case providerv1.Addon:
			u.pushAddon()
			u.toggleAddon()
			continue
		case providerv1.Infrastructure:
			u.store(kind, providerVersions[0], infrastructureComponents)
			u.store(kind, providerVersions[1], infrastructureComponents)
		default:
			u.store(kind, providerVersions[0], commonComponents)
		}
		u.create(u.provider(kind), "spec: {version: v0.1.0, configSecret: {name: variables}, fetchConfig: {selector: "+
			"{matchLabels: {type: %s}}}}", kind.Type)
	}
	u.setWorkers()
}

func (u *providerUser) store(kind *providerv1.Kind, version, components string) {
	u.create(u.component("ConfigMap", kind.Type+"-"+version),
		"{metadata: {labels: {type: %s, provider.cluster.x-k8s.io/version: %s}}, data: {metadata: %q, components: %q}}",
		kind.Type, version, releaseMetadata, strings.NewReplacer("NAME", kind.Type, "VERSION", version).Replace(components))
}

func (u *providerUser) pushAddon() {
	layer := func(title, content string) ocispec.Descriptor {
		descriptor, err := u.releases.PushBlob("addon", "application/yaml", []byte(content))
		must(u.t, err)
		descriptor.Annotations = map[string]string{ocispec.AnnotationTitle: title}
		return descriptor
	}
	must(u.t, u.releases.PushArtifact("addon", providerVersions[0],
		layer("metadata.yaml", releaseMetadata),
		layer("components.yaml", strings.ReplaceAll(commonComponents, "NAME", "addon"))))
}

func (u *providerUser) edits() []func() {
	return []func(){
		u.touch,
		u.toggleAddon,
		u.setWorkers,
		func() {
			u.version = 1 - u.version
			u.patch(u.provider(providerv1.Infrastructure), "spec: {version: %s}", providerVersions[u.version])
		},
		func() { u.meddle(u.component("ConfigMap", "settings"), "data: {region: by-hand}") },
		func() { u.destroy(u.component("ServiceAccount", pick(u.world, "bootstrap", "ipam", "addon"))) },
		u.toggleAddon,
	}
}

func (u *providerUser) toggleAddon() {
	u.hasAddon = !u.hasAddon
	if u.hasAddon {
		u.create(u.provider(providerv1.Addon), `spec: {version: v0.1.0, fetchConfig: {oci: "http://%s/addon"}}`,
			u.releases.Host)
	} else {
		u.delete(u.provider(providerv1.Addon))
	}
}

func (u *providerUser) touch() {
	u.region++
	u.patch(u.component("Secret", "variables"), "stringData: {REGION: region-%d}", u.region)
}

func (u *providerUser) setWorkers() {
	u.workers++
	u.patch(u.provider(providerv1.Infrastructure),
		`spec: {deployment: {containers: [{name: manager, args: {--workers: "%d"}}]}}`, u.workers)
}

func (u *providerUser) check() error {
	var deployment appsv1.Deployment
	if err := u.component("Deployment", "manager").read(&deployment); err != nil {
		return errors.Join(err, u.provider(providerv1.Infrastructure).has(providerVersions[u.version], "status",
			"installedVersion"))
	}
	manager := deployment.Spec.Template.Spec.Containers[0]
	err := errors.Join(
		equal("the manager", fmt.Sprint(manager.Image, manager.Args),
			fmt.Sprintf("registry.example.com/manager:%s[--workers=%d]", providerVersions[u.version], u.workers)),
		u.component("ConfigMap", "settings").has(fmt.Sprint("region-", u.region), "data", "region"),
		u.component("ConfigMap", "addon-demo-"+providerVersions[0]).exists(u.hasAddon), // the garbage collector may lag
		u.provider(providerv1.Addon).exists(u.hasAddon))
	for i, version := range providerVersions {
		err = errors.Join(err, u.component("ConfigMap", "only-in-"+version).exists(i == u.version))
	}
	for _, kind := range providerv1.Kinds {
		err = errors.Join(err, u.component("ServiceAccount", kind.Type).exists(kind != providerv1.Addon || u.hasAddon))
	}
	return err
}

// inUse makes a Widget, which would go with its CRD.
func (u *providerUser) inUse() []ref {
	widget := u.component("Widget", "precious")
	if widget.exists(true) != nil {
		u.create(widget, "{}")
	}
	return []ref{
		widget, u.component("Deployment", "manager"), u.component("ConfigMap", "settings"),
		u.component("Secret", "variables"), u.component("ServiceAccount", "core"),
		u.component("ServiceAccount", "infrastructure"),
	}
}

func (u *providerUser) movable() []ref { return []ref{u.provider(providerv1.Infrastructure)} }

func (u *providerUser) harm() error {
	for _, r := range u.writes().To("deployments") {
		if strings.Contains(string(r.Body), `"replicas":0`) {
			return fmt.Errorf("%s stops the provider: %s", r, r.Body)
		}
	}
	return nil
}

// rollOut plays the Deployment controller for the provider.
func (w *world) rollOut() error {
	var d appsv1.Deployment
	err := w.ref("Deployment", capiNamespace, "manager").read(&d)
	if err != nil || d.Status.ObservedGeneration == d.Generation {
		return client.IgnoreNotFound(err)
	}
	return w.tenant.Client.Status().Patch(w.t.Context(), &d, client.RawPatch(types.MergePatchType, guardtest.JSON(
		`status: {observedGeneration: %d, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
  conditions: [{type: %s, status: %q, reason: MinimumReplicasAvailable}]}`, d.Generation, appsv1.DeploymentAvailable,
		corev1.ConditionTrue)))
}
