package provider

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/kube/objects"
)

// maxPlainBundle is half of what kubectl apply can record of an object, since JSON's escapes add to it.
const maxPlainBundle = validation.TotalAnnotationSizeLimitB / 2

// A Bundler reads what providers need, to be taken to a cluster that cannot reach their sources.
// Give it the core first, since the others depend on its contract.
type Bundler struct {
	Options
	// Sources holds the Secrets and ConfigMaps.
	Sources client.Reader
	// Cluster may be nil. A provider without a version gets the one that it has there.
	Cluster client.Client
	// Warn is told what the user should know about a provider.
	Warn func(provider api.Provider, warning string)

	coreContract string
}

// A Bundled is the release that one provider needs.
type Bundled struct {
	release.Release
	// Provider has the release's version in its spec.
	Provider api.Provider

	// Either query is the download's, or selected is the ConfigMap that the provider's selector chose.
	query    query
	selected *corev1.ConfigMap
}

// Release returns the release that provider needs. It does not render, so it needs none of the variables.
func (b *Bundler) Release(ctx context.Context, provider api.Provider) (Bundled, error) {
	provider = provider.DeepCopyObject().(api.Provider)
	provider.GetSpec().AdditionalManifests = nil // which are no part of the release
	_, bundled, err := b.read(ctx, provider)
	if from := provider.GetSpec().FetchConfig; err != nil || from == nil || from.Selector == nil {
		return bundled, err
	}
	if bundled.selected, err = b.selectedConfigMap(ctx, provider); err != nil {
		return bundled, err
	}
	bundled.Release, err = release.FromConfigMap(bundled.selected, provider.GetSpec().Version)
	return bundled, err
}

// read takes a snapshot as a plan does, and modifies provider.
func (b *Bundler) read(ctx context.Context, provider api.Provider) (snapshot, Bundled, error) {
	bundled, spec := Bundled{Provider: provider}, provider.GetSpec()
	if err := inheritState(ctx, b.Cluster, provider); err != nil {
		return snapshot{}, bundled, err
	}
	// Credentials are rarely kept beside the manifests, and a public release needs none.
	if spec.ConfigSecret != nil {
		key := keyOf(provider, spec.ConfigSecret)
		if err := b.Sources.Get(ctx, key, &corev1.Secret{}); apierrors.IsNotFound(err) {
			b.Warn(provider, fmt.Sprintf("the Secret %s is not in the input, so its tokens, variables and overrides "+
				"are not used", key))
			spec.ConfigSecret = nil
		}
	}
	core, err := plannedContract(ctx, b.Cluster, provider, b.coreContract)
	if err != nil {
		return snapshot{}, bundled, err
	}
	unversioned := spec.Version == ""
	inputs, err := readWith(ctx, provider, b.Sources, core, b.Options, func(q query) (_ release.Release, err error) {
		bundled.Release, err = b.keptOrFetched(ctx, provider, b.Sources, q)
		return bundled.Release, err
	})
	bundled.query = inputs.query
	if provider.ProviderKind() == api.Core {
		b.coreContract = inputs.contract
	}
	if err == nil && unversioned {
		b.Warn(provider, fmt.Sprintf("it has no version, so %s was chosen", spec.Version))
	}
	return inputs, bundled, err
}

func (b *Bundler) selectedConfigMap(ctx context.Context, provider api.Provider) (*corev1.ConfigMap, error) {
	selector, err := metav1.LabelSelectorAsSelector(provider.GetSpec().FetchConfig.Selector)
	if err != nil {
		return nil, err
	}
	matches, err := listConfigMaps(ctx, b.Sources, provider, selector)
	if err != nil {
		return nil, err
	}
	key := client.ObjectKey{Namespace: provider.GetNamespace()}
	if key.Name, _, err = release.Choose(matches, provider.GetSpec().Version); err != nil {
		return nil, err
	}
	cm := &corev1.ConfigMap{}
	return cm, b.Sources.Get(ctx, key, cm)
}

// ConfigMap returns the ConfigMap in which the controller looks for the release, with the provider as it is.
func (b Bundled) ConfigMap() (*corev1.ConfigMap, error) {
	cm := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	cm.Namespace = b.Provider.GetNamespace()
	if b.selected != nil {
		cm.Name, cm.Labels = b.selected.Name, b.selected.Labels
		return cm, b.StoreWithin(cm, maxPlainBundle)
	}
	cm.Name = downloadName(b.Provider, b.Version)
	if err := storeDownload(cm, b.Provider, b.query, b.Release); err != nil {
		return nil, err
	}
	cm.OwnerReferences = nil // it is the user's, and cannot be downloaded again
	objects.SetAnnotation(cm, originAnnotation, originFormat+b.query.location)
	return cm, b.StoreWithin(cm, maxPlainBundle)
}

// NeedsServerSideApply reports whether cm is too large for the annotation in which kubectl apply records it.
func NeedsServerSideApply(cm *corev1.ConfigMap) bool {
	const otherAnnotations = 1 << 10
	recorded, _ := json.Marshal(cm) // a ConfigMap always encodes
	return len(recorded) > validation.TotalAnnotationSizeLimitB-otherAnnotations
}
