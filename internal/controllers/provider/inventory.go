package provider

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	clusterctlconfig "sigs.k8s.io/cluster-api/cmd/clusterctl/config"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/objects"
)

var inventoryKind = clusterctlv1.GroupVersion.WithKind("Provider")

// inventoryEntry returns the object by which clusterctl knows that the provider is installed.
func inventoryEntry(provider api.Provider) (render.Component, error) {
	entry := objects.Unstructured(inventoryKind)
	entry.SetNamespace(provider.GetNamespace())
	entry.SetName(api.ManifestLabel(provider))
	entry.SetLabels(map[string]string{
		clusterctlLabel: "", providerLabel: api.ManifestLabel(provider),
		clusterctlv1.ClusterctlCoreLabel: clusterctlv1.ClusterctlCoreLabelInventoryValue,
	})
	entry.Object["providerName"], entry.Object["type"] = provider.GetName(), provider.ProviderKind().Name
	entry.Object["version"] = provider.GetSpec().Version
	return render.NewComponent(entry, render.Hints{})
}

// applyInventory comes after the components, so that the entry never names a version that is not there.
func (in installer) applyInventory(ctx context.Context) error {
	entry, err := inventoryEntry(in.provider)
	if err != nil {
		return err
	}
	t, err := in.target(ctx, entry)
	if meta.IsNoMatchError(err) {
		if err := in.createInventoryCRD(ctx); err != nil {
			return in.failed(fmt.Errorf("installing clusterctl's inventory: %w", err))
		}
		return err // the CRD wakes us once it is served
	} else if err != nil {
		return in.failed(err)
	}
	return in.apply(ctx, t)
}

// createInventoryCRD makes it as clusterctl does: if it is missing, and with no owner.
func (in installer) createInventoryCRD(ctx context.Context) error {
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(clusterctlconfig.ClusterctlAPIManifest, crd); err != nil {
		return err
	}
	crd.SetLabels(map[string]string{clusterctlv1.ClusterctlCoreLabel: clusterctlv1.ClusterctlCoreLabelInventoryValue})
	return client.IgnoreAlreadyExists(in.pass.Create(ctx, crd))
}
