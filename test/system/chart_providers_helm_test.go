package system_test

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	providerv1 "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/settletest"
)

// wholeSpec has every field that can stand together. Its last text ends in a newline, which must arrive too.
const wholeSpec = `version: v0.1.0, configSecret: {name: variables}, fetchConfig: {selector: {matchLabels: {a: b}}},
  deployment: {replicas: 2, nodeSelector: {pool: a}, containers: [{name: manager, args: {--workers: "4"}}]},
  manager: {verbosity: 4, syncPeriod: 5m, controller: {cacheSyncTimeout: 120000000000}, featureGates: {A: false}},
  additionalDeployments: {other: {deployment: {replicas: 0}}}, patches: [{patch: "metadata: {}\n"}]`

const (
	firstValues = `addon: {demo: {additionalManifests: {name: more, manifests: "# first\n"}, ` + wholeSpec + `}}
core: {cluster-api: {fetchConfig: {selector: {matchLabels: {components: core}}}, manager: {verbosity: 2}}}`
	secondValues = `addon: {demo: {additionalManifests: {name: more, manifests: "# second\n"}, version: v0.2.0,
  fetchConfig: {selector: {matchLabels: {a: b}}}, deployment: {replicas: 3}}}
core: {cluster-api: {fetchConfig: {selector: {matchLabels: {components: core}}}}}`

	firstSpec  = `{additionalManifests: {name: more}, ` + wholeSpec + `}`
	secondSpec = `{additionalManifests: {name: more}, version: v0.2.0, fetchConfig: {selector: {matchLabels: {a: b}}},
  deployment: {replicas: 3}}`
)

// A providerRelease is the chart with providers, on a cluster that begins empty.
type providerRelease struct {
	*world
	flags                  []string
	core, addon, manifests ref
	uids                   map[ref]types.UID
}

func newProviderRelease(t *testing.T, flags ...string) *providerRelease {
	c := settletest.Start(t, settletest.Options{})
	w := &world{owner: t, t: t, tenant: c, shared: c}
	return &providerRelease{
		world: w, flags: flags, uids: map[ref]types.UID{},
		core:      w.ref("CoreProvider", "capi-system", "cluster-api"),
		addon:     w.ref("AddonProvider", "demo-addon-system", "demo"),
		manifests: w.ref("ConfigMap", "demo-addon-system", "more"),
	}
}

// upgrade has no workloads, so that --wait needs no kubelet.
func (r *providerRelease) upgrade(values string, flags ...string) error {
	_, err := try(r.t, "helm", slices.Concat([]string{
		"upgrade", "--install", release, chart, "--kubeconfig", r.tenant.Kubeconfig, "--namespace", releaseNamespace,
		"--create-namespace", "--set=workloads=false", "--values", writeFile(r.t, "values.yaml", values),
	}, r.flags, flags)...)
	return err
}

func (r *providerRelease) expectRefused(values, message string, flags ...string) {
	r.t.Helper()
	if err := r.upgrade(values, flags...); !strings.Contains(fmt.Sprint(err), message) {
		r.t.Fatalf("got %v, want %q", err, message)
	}
}

// expectAddon also checks that nothing has been deleted or made anew since the first call.
func (r *providerRelease) expectAddon(spec, manifests string) {
	t := r.t
	t.Helper()
	for _, kept := range []ref{r.core, r.addon, r.manifests, r.ref("Namespace", "", r.addon.namespace)} {
		obj, err := kept.get()
		must(t, err)
		r.uids[kept] = cmp.Or(r.uids[kept], obj.GetUID())
		must(t, equal(fmt.Sprint("the UID of ", kept), obj.GetUID(), r.uids[kept]))
		must(t, equal(fmt.Sprint(kept, " is being deleted"), obj.GetDeletionTimestamp() != nil, false))
		if kept == r.addon {
			expectSpec(t, obj, spec)
		}
	}
	must(t, r.manifests.has(manifests, "data", "manifests"))
}

func TestHelmEditsProvidersInPlaceAndDeletesNone(t *testing.T) {
	t.Parallel()
	r := newProviderRelease(t)
	r.create(r.ref("Namespace", "", "capi-system"), "{}") // as for the config Secret
	r.tenant.ApplyYAML(t, providerInputs)
	r.expectRefused(firstValues, "needs the CRD addonproviders.operator.cluster.x-k8s.io", "--set=crds=false")

	must(t, r.upgrade(firstValues, "--wait"))
	r.expectAddon(firstSpec, "# first\n")
	must(t, r.ref("CustomResourceDefinition", "", "clusterguards.settle.dev").exists(false))
	must(t, r.ref("ConfigMap", releaseNamespace, release+"-providers-delay-0").exists(false))
	migration{T: t, env: []string{"KUBECONFIG=" + r.tenant.Kubeconfig, lessGC}}.startSettle("providers")
	r.await(func() error { return r.core.has("v0.1.0", "status", "installedVersion") })
	installed, err := r.core.get()
	must(t, err)

	must(t, r.upgrade(secondValues))
	r.expectAddon(secondSpec, "# second\n")
	core, err := r.core.get()
	must(t, err)
	expectSpec(t, core, `{version: v0.1.0, fetchConfig: {selector: {matchLabels: {components: core}}}}`)
	must(t, equal("the finalizers", fmt.Sprint(core.GetFinalizers()), fmt.Sprint(installed.GetFinalizers())))
	must(t, equal("it has the controller's hash", core.GetAnnotations()[providerv1.AppliedHashAnnotation] != "", true))
	must(t, r.core.has("", "metadata", "annotations", "helm.sh/hook"))

	r.helm(r.tenant, "rollback", release, "1")
	live := run(t, "kubectl", "get", "coreproviders", "-A", "-o", "yaml", "--kubeconfig", r.tenant.Kubeconfig)
	var warnings strings.Builder
	code := cli.Run(t.Context(), []string{"plan", "-f", "-", "--kubeconfig", r.tenant.Kubeconfig},
		strings.NewReader(live), io.Discard, &warnings)
	if code != 0 || strings.Contains(warnings.String(), "deletes it") {
		t.Errorf("the plan ended with %d: %s", code, &warnings)
	}
	r.expectAddon(firstSpec, "# first\n")

	r.expectRefused(`addon: {demo: {namespace: other}}`, "set addon.demo.namespace=demo-addon-system, or delete it")
	must(t, r.upgrade(secondValues))
	must(t, r.upgrade(secondValues, "--set=addon.demo.enabled=false"))
	r.expectAddon(secondSpec, "# second\n")

	r.helm(r.tenant, "uninstall", release)
	r.expectAddon(secondSpec, "# second\n")

	t.Log("A release takes over a provider that kubectl has edited, and whose CRDs are there already.")
	r.patch(r.addon, `{metadata: {annotations: {meta.helm.sh/release-name: null}}, spec: {version: v0.3.0}}`)
	r.expectRefused(firstValues, "cannot be imported into the current release")
	must(t, r.upgrade(firstValues, "--take-ownership", "--force-conflicts", "--set=crds=false"))
	r.expectAddon(firstSpec, "# first\n")
	r.helm(r.tenant, "uninstall", release)
	r.expectAddon(firstSpec, "# first\n")
}

// Helm 3 works in this way too.
func TestNoChangeOfAProviderIsLostWithoutServerSideApply(t *testing.T) {
	t.Parallel()
	r := newProviderRelease(t, "--server-side=false")
	must(t, r.upgrade(`controllers: {guards: {enabled: true}}`))
	must(t, r.upgrade(firstValues, "--wait")) // an upgrade can bring the CRDs too
	r.expectAddon(firstSpec, "# first\n")
	r.expectRefused(secondValues, "first upgrade with the values that made it")
	must(t, r.upgrade(firstValues))
	must(t, r.upgrade(secondValues))
	r.expectAddon(secondSpec, "# second\n")

	t.Log("A provider that somebody else made is adopted only once Helm would keep it.")
	others := r.ref("AddonProvider", "default", "others")
	r.create(others, "spec: {version: v0.1.0}")
	adopt := []string{"--set=addon.others.namespace=default,addon.others.version=v0.1.0", "--take-ownership"}
	r.expectRefused(secondValues, "annotate addonprovider others helm.sh/resource-policy=keep", adopt...)
	r.patch(others, `{metadata: {annotations: {helm.sh/resource-policy: keep}}}`)
	must(t, r.upgrade(secondValues, adopt...))
	must(t, r.upgrade(secondValues))
	must(t, others.exists(true))
}
