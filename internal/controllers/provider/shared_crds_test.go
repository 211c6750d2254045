package provider_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/settletest"
)

// A pair is two providers of different kinds, each with a manager of its own, as two shards have.
type pair struct {
	a, b  *bed
	group string
}

func newPair(t *testing.T) pair {
	a := newBed(t)
	return pair{a, bedIn(t, a.c, api.IPAM, a.name+"b"), "shared." + a.name + ".example.com"}
}

// crd returns a CRD whose schema has a description. Its conversion webhook is in the provider's namespace.
func (p pair) crd(kind, description string) string {
	return fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[2]ss}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1],
    clientConfig: {service: {name: webhook, namespace: shipped}}}}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {}
      schema: {openAPIV3Schema: {type: object, description: %[4]s,
        properties: {size: {type: number, default: 1.0, maximum: 10}}}}
`, p.group, strings.ToLower(kind), kind, description)
}

func (b *bed) ship(version string, crds ...string) {
	b.store(release.Release{Version: version, Metadata: []byte(metadata),
		Components: []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + version + "}}" +
			strings.Join(crds, ""))})
}

func (b *bed) upgradeWith(version string, crds ...string) {
	b.ship(version, crds...)
	b.setSpec(fmt.Sprintf(`{"version": %q}`, version))
}

func (b *bed) startWith(crds ...string) {
	b.ship("v0.1.0", crds...)
	b.start()
}

// awaitPool waits until owner applies the CRD of Pools, with a description.
func (p pair) awaitPool(owner *bed, description string) {
	p.a.Helper()
	settletest.Eventually(p.a, func() error {
		crd := get[apiextensionsv1.CustomResourceDefinition](p.a, "pools."+p.group)
		_, movable := crd.Labels["clusterctl.cluster.x-k8s.io"]
		got := fmt.Sprint(crd.Labels["cluster.x-k8s.io/provider"], crd.Spec.Conversion.Webhook.ClientConfig.Service.Namespace,
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description, movable, crd.Labels[apply.OwnerLabel] != "")
		if want := fmt.Sprint(api.ManifestLabel(owner.provider), owner.namespace, description, true, true); got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

func (p pair) createPool() client.Object {
	pool := namedObject(schema.GroupVersionKind{Group: p.group, Version: "v1", Kind: "Pool"}, "default", "users-own")
	settletest.Eventually(p.a, func() error { return p.a.c.Client.Create(p.a.Context(), pool) })
	return pool
}

func (p pair) share() pair {
	p.a.startWith(p.crd("Pool", "old"))
	p.a.awaitInstalled()
	p.b.startWith(p.crd("Pool", "old"))
	p.b.awaitInstalled()
	return p
}

func (p pair) expectQuiet() {
	p.a.m.Settle(p.a)
	p.b.expectQuietAcrossRestart()
	p.a.expectQuietAcrossRestart()
}

func TestASharedCRDChangesWhenAllAgree(t *testing.T) {
	p := newPair(t).share()
	equal(t, "the second's writes to CRDs", len(p.b.m.Writes().To("customresourcedefinitions")), 0)
	p.b.setSpec(`{"patches": [{"patch": "metadata: {labels: {cluster.x-k8s.io/v1beta2: v1}}"}]}`)
	p.b.await(api.ConditionInstalled, true, api.ReasonInstalled, "lacks the label cluster.x-k8s.io/v1beta2=v1")
	p.expectQuiet()

	// Whichever goes first is refused.
	for i, order := range [][2]*bed{{p.a, p.b}, {p.b, p.a}} {
		first, second, version, description := order[0], order[1], fmt.Sprint("v0.2.", i), fmt.Sprint("new", i)
		first.m.Settle(t)
		first.m.Reset()
		first.upgradeWith(version, p.crd("Pool", description))
		first.expectRefused(api.ConditionUpgraded, api.ReasonUpgradeFailed, "pools."+p.group,
			api.ManifestLabel(second.provider))
		second.await("Ready", true, api.ReasonInstalled)
		p.expectQuiet()

		second.upgradeWith(version, p.crd("Pool", description))
		first.awaitInstalled()
		second.awaitInstalled()
		p.awaitPool(p.a, description)
	}
	p.expectQuiet()
}

func TestProvidersThatEachApplyOneOfTheSharedCRDsUpgradeTogether(t *testing.T) {
	p := newPair(t)
	p.a.startWith(p.crd("Pool", "old"))
	p.a.awaitInstalled()
	p.b.startWith(p.crd("Pool", "old"), p.crd("Claim", "old"))
	p.b.awaitInstalled()
	p.a.upgradeWith("v0.1.1", p.crd("Pool", "old"), p.crd("Claim", "old"))
	p.a.awaitInstalled()

	p.a.upgradeWith("v0.2.0", p.crd("Claim", "new"), p.crd("Pool", "new"))
	p.b.upgradeWith("v0.2.0", p.crd("Pool", "new"), p.crd("Claim", "new"))
	p.a.awaitInstalled()
	p.b.awaitInstalled()
	p.expectQuiet()
}

func TestADroppedCRDPassesToTheNextThatShipsIt(t *testing.T) {
	p := newPair(t)
	p.a.startWith(p.crd("Pool", "old"))
	p.a.awaitInstalled()
	pool := p.createPool()
	p.b.startWith(p.crd("Pool", "theirs"))
	p.b.expectRefused(api.ConditionInstalled, api.ReasonInstallFailed, "pools."+p.group, api.ManifestLabel(p.a.provider))

	// One that was never installed holds up no change.
	p.a.upgradeWith("v0.1.1", p.crd("Pool", "new"))
	p.awaitPool(p.a, "new")

	p.a.upgradeWith("v0.2.0")
	p.b.awaitInstalled()
	p.awaitPool(p.b, "theirs")
	p.a.remove(p.a.provider)
	p.a.awaitGone(p.a.provider)
	p.a.expectKept(pool)
	p.b.expectQuietAcrossRestart()
}

func TestObjectsHoldUpOnlyTheLastProviderThatShipsTheirCRD(t *testing.T) {
	t.Parallel()
	for name, order := range map[string]func(pair) (first, last *bed){
		"the owner goes first": func(p pair) (_, _ *bed) { return p.a, p.b },
		"the owner goes last":  func(p pair) (_, _ *bed) { return p.b, p.a },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t).share()
			pool := p.createPool()
			first, last := order(p)
			first.remove(first.provider)
			first.awaitGone(first.provider)
			p.awaitPool(last, "old")
			last.expectQuietAcrossRestart()

			last.remove(last.provider)
			last.await("Ready", false, api.ReasonInUse, "Pool default/users-own")
			last.expectKept(pool)
		})
	}
}

func TestAnOwnerStaysUntilItsHeirHasTakenTheCRD(t *testing.T) {
	p := newPair(t).share()
	p.createPool()
	account := get[corev1.ServiceAccount](p.a, "v0.1.0")
	p.b.m.Stop(t)
	p.a.remove(p.a.provider)
	p.a.await("Ready", false, api.ReasonInUse, "users-own", "for "+api.ManifestLabel(p.b.provider)+" to take over")

	p.b.remove(p.b.provider)
	p.b.m.Start(t)
	p.b.await("Ready", false, api.ReasonInUse, "users-own")
	p.a.m.Restart(t)
	p.a.m.Settle(t)
	p.a.expectKept(account)
}

func TestThreeProvidersAndTheCoreUpgradeASharedCRD(t *testing.T) {
	core := bedIn(t, ownCluster(t), api.Core, "cluster-api")
	p := pair{core, bedIn(t, core.c, api.IPAM, "b"), "shared.example.com"}
	third := bedIn(t, core.c, api.Addon, "c")
	core.startWith(p.crd("Pool", "v0.1.0"))
	for _, b := range []*bed{p.b, third} {
		b.startWith(p.crd("Pool", "v0.1.0"), p.crd("Claim", "v0.1.0"))
		b.awaitInstalled()
	}
	core.upgradeWith("v0.1.1", p.crd("Pool", "v0.1.0"), p.crd("Claim", "v0.1.0"))
	core.awaitInstalled()

	// The core goes first, and so is not Ready. It applies one CRD, and waits for the other.
	for _, b := range []*bed{core, p.b} {
		b.upgradeWith("v0.2.0", p.crd("Pool", "v0.2.0"), p.crd("Claim", "v0.2.0"))
	}
	core.await(api.ConditionUpgraded, false, api.ReasonUpgradeFailed, "that of the provider addon-c;")
	third.upgradeWith("v0.2.0", p.crd("Pool", "v0.2.0"), p.crd("Claim", "v0.2.0"))
	for _, b := range []*bed{core, p.b, third} {
		b.awaitInstalled()
	}
	p.awaitPool(core, "v0.2.0")
}

func TestARestoreLetsNoRefusedChangeOfASharedCRDThrough(t *testing.T) {
	p := newPair(t).share()
	p.b.upgradeWith("v0.2.0", p.crd("Pool", "new"))
	p.b.await(api.ConditionUpgraded, false, api.ReasonUpgradeFailed)
	p.a.m.Stop(t)
	p.b.m.Stop(t)
	crd := get[apiextensionsv1.CustomResourceDefinition](p.a, "pools."+p.group)
	ownerBack, crdBack := p.a.lose(p.a.provider), p.a.lose(crd)
	p.a.awaitGone(crd)
	crdBack()
	p.b.restore(p.b.provider)
	p.b.m.Start(t)
	p.b.await("Ready", false, api.ReasonInstallFailed, "which does not exist", apply.OwnerLabel)

	ownerBack()
	p.b.await("Ready", false, api.ReasonInstallFailed, "differs")
	p.b.m.Reset()
	p.a.remove(crd)
	p.a.awaitGone(crd)
	p.b.expectWrites(0)
	p.a.m.Start(t)
	p.a.awaitInstalled()
	p.awaitPool(p.a, "old")
}

func TestACRDOfARunningProviderThatIsNotSettlesIsNotTaken(t *testing.T) {
	p := newPair(t)
	r := p.a.plainRelease(p.crd("Pool", "old"))
	p.a.installAsOperator(r)
	p.b.startWith(p.crd("Pool", "new"))
	p.b.expectRefused(api.ConditionInstalled, api.ReasonInstallFailed, api.ManifestLabel(p.a.provider))

	p.a.lose(p.a.provider) // its Deployment runs on, as one of clusterctl's does
	p.b.ship("v0.1.0", p.crd("Pool", "old"))
	p.b.awaitInstalled()
	equal(t, "writes to CRDs", len(p.b.m.Writes().To("customresourcedefinitions")), 0)

	p.a.remove(p.a.deployment())
	p.b.m.Restart(t) // which spares the wait for its next look
	p.awaitPool(p.b, "old")
}

func TestAPlanRefusesTwoCRDsThatDiffer(t *testing.T) {
	p := newPair(t).share()
	for _, b := range []*bed{p.a, p.b} {
		b.ship("v0.2.0", p.crd("Pool", "new"))
	}
	at := func(b *bed, version string) api.Provider {
		next := b.provider.DeepCopyObject().(api.Provider)
		next.GetSpec().Version = version
		return next
	}
	for _, c := range []struct {
		providers []api.Provider
		offline   bool
		want      string
	}{
		{[]api.Provider{at(p.a, "v0.2.0"), at(p.b, "v0.2.0")}, true, "1 CRD"},
		{[]api.Provider{at(p.a, "v0.2.0"), at(p.b, "v0.1.0")}, true, "the CRD pools." + p.group + " differs"},
		{[]api.Provider{at(p.b, "v0.2.0"), at(p.a, "v0.2.0")}, false, "1 CRD"},
		{[]api.Provider{at(p.a, "v0.2.0")}, false, "the CRD pools." + p.group + " differs"},
		{[]api.Provider{at(p.b, "v0.2.0")}, false, "the CRD pools." + p.group + " differs"},
		{[]api.Provider{at(p.b, "v0.1.0")}, false, "0 CRD"},
	} {
		cluster := p.a.c.Client
		if c.offline {
			cluster = nil
		}
		got, crds := "", 0
		for _, preview := range provider.Plan(t.Context(), c.providers, p.a.c.Client, cluster, p.a.opts) {
			if preview.Err != nil {
				got = preview.Err.Error()
			}
			crds += len(slices.DeleteFunc(preview.Changes, func(c provider.Change) bool {
				return c.Desired == nil || c.Desired.GetKind() != "CustomResourceDefinition"
			}))
		}
		if got == "" {
			got = fmt.Sprint(crds, " CRD")
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%d providers, offline %t: got %s, want %s", len(c.providers), c.offline, got, c.want)
		}
	}
}
