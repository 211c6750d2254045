package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/forge"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/controllers/provider/render"
)

const additionalManifestsKey = "manifests"

// A snapshot is all of a provider's inputs, each read once.
type snapshot struct {
	render.Inputs
	contract string
	// query is empty if the release came from a selected ConfigMap.
	query    query
	warnings []string
}

// takeSnapshot reads the inputs. If the spec has no version, it sets the one that the source
// chose for a core of the contract core.
func takeSnapshot(
	ctx context.Context, reader client.Reader, provider api.Provider, config clusterctl.Config, core string,
	download func(query) (release.Release, error),
) (s snapshot, err error) {
	s.Provider, s.Images = provider, config.Images.For(api.ManifestLabel(provider))
	if s.Variables, s.SecretUID, err = readVariables(ctx, reader, provider); err != nil {
		return s, err
	}
	if s.SecretImages, err = clusterctl.ImagesIn(s.Variables, api.ManifestLabel(provider)); err != nil {
		return s, stalled(api.ConditionInstalled, api.ReasonImageOverride, "%w", err)
	}
	var r release.Release
	if from := provider.GetSpec().FetchConfig; from != nil && from.Selector != nil {
		r, err = readSelected(ctx, reader, provider, core)
	} else {
		s.query, err = newQuery(provider, config, s.Variables)
		if err != nil {
			return s, err
		}
		s.query.Core = core
		r, err = readRemote(s.query, download)
	}
	if err != nil {
		return s, err
	}
	provider.GetSpec().Version, s.Components = r.Version, r.Components
	if err := checkSpec(provider); err != nil {
		return s, err
	}
	if s.contract, err = release.Contract(r.Metadata, r.Version); err != nil {
		return s, stalled(api.ConditionInstalled, api.ReasonIncompatible, "%w", err)
	}
	if !release.Compatible(s.contract, core) {
		return s, incompatible(r.Version, s.contract, core) // before the choice is written into the spec
	}
	s.Additional, err = readAdditional(ctx, reader, provider)
	return s, err
}

func keyOf(provider api.Provider, ref *api.Reference) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(ref.Namespace, provider.GetNamespace()), Name: ref.Name}
}

func readVariables(
	ctx context.Context, reader client.Reader, provider api.Provider,
) (map[string]string, types.UID, error) {
	ref := provider.GetSpec().ConfigSecret
	if ref == nil {
		return nil, "", nil
	}
	var secret corev1.Secret
	key := keyOf(provider, ref)
	if err := reader.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return nil, "", stalled(api.ConditionPreflight, api.ReasonSecretMissing,
			"the Secret %s in spec.configSecret does not exist", key)
	} else if err != nil {
		return nil, "", failed(api.ConditionPreflight, api.ReasonSecretUnreadable,
			fmt.Errorf("reading the Secret %s: %w", key, err))
	}
	variables := make(map[string]string, len(secret.Data))
	for name, value := range secret.Data {
		variables[name] = string(value)
	}
	return variables, secret.UID, nil
}

func readAdditional(ctx context.Context, reader client.Reader, provider api.Provider) ([]byte, error) {
	ref := provider.GetSpec().AdditionalManifests
	if ref == nil {
		return nil, nil
	}
	var cm corev1.ConfigMap
	key := keyOf(provider, ref)
	if err := reader.Get(ctx, key, &cm); apierrors.IsNotFound(err) {
		return nil, stalled(api.ConditionInstalled, api.ReasonFetch,
			"the ConfigMap %s in spec.additionalManifests does not exist", key)
	} else if err != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s: %w", key, err)
	}
	// A misspelt key must not pass for "no manifests", which would remove them.
	manifests, ok := cm.Data[additionalManifestsKey]
	if !ok {
		return nil, stalled(api.ConditionInstalled, api.ReasonFetch,
			"the ConfigMap %s in spec.additionalManifests has no key %q", key, additionalManifestsKey)
	}
	return []byte(manifests), nil
}

// readSelected reads the release from the ConfigMap that has the version, and the contents of no
// other. Without a version it takes the highest that works with the core.
func readSelected(
	ctx context.Context, reader client.Reader, provider api.Provider, core string,
) (r release.Release, err error) {
	selector, err := metav1.LabelSelectorAsSelector(provider.GetSpec().FetchConfig.Selector)
	if err != nil {
		return r, stalled(api.ConditionPreflight, api.ReasonFetchConfig, "spec.fetchConfig.selector: %w", err)
	}
	matches, err := listConfigMaps(ctx, reader, provider, selector)
	if err != nil {
		return r, err
	}
	for {
		name, version, err := release.Choose(matches, provider.GetSpec().Version)
		if err != nil {
			reason := api.ReasonFetch
			if errors.Is(err, release.ErrNoSuchVersion) {
				reason = api.ReasonIncompatible
			}
			return r, stalled(api.ConditionInstalled, reason, "selecting %q in namespace %s: %w",
				selector, provider.GetNamespace(), err)
		}
		r, err = readRelease(ctx, reader, client.ObjectKey{Namespace: provider.GetNamespace(), Name: name}, version)
		if err != nil {
			return r, err
		}
		contract, _ := release.Contract(r.Metadata, version)
		if provider.GetSpec().Version != "" || release.Compatible(contract, core) || len(matches) == 1 {
			return r, nil
		}
		matches = slices.DeleteFunc(matches, func(cm metav1.PartialObjectMetadata) bool { return cm.Name == name })
	}
}

func listConfigMaps(ctx context.Context, reader client.Reader, provider api.Provider, selector labels.Selector,
) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	if err := reader.List(ctx, &list, client.InNamespace(provider.GetNamespace()),
		client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("listing ConfigMaps: %w", err)
	}
	return list.Items, nil
}

func readRelease(
	ctx context.Context, reader client.Reader, key client.ObjectKey, version string,
) (r release.Release, err error) {
	var cm corev1.ConfigMap
	if err := reader.Get(ctx, key, &cm); err != nil {
		return r, fmt.Errorf("reading the ConfigMap %s: %w", key.Name, err)
	}
	if r, err = release.FromConfigMap(&cm, version); err != nil {
		return r, stalled(api.ConditionInstalled, api.ReasonFetch, "%w", err)
	}
	return r, nil
}

func readRemote(q query, download func(query) (release.Release, error)) (release.Release, error) {
	r, err := download(q)
	if errors.Is(err, forge.ErrGitHubToken) {
		return r, failed(api.ConditionPreflight, api.ReasonInvalidGitHubToken, err)
	} else if err != nil {
		return r, failed(api.ConditionInstalled, api.ReasonFetch, fmt.Errorf("downloading from %s: %w", q.location, err))
	}
	return r, nil
}

// A lastRender is kept for each provider, since most passes only look for drift.
type lastRender struct {
	inputs string
	result *render.Result
	err    error
}

func (r *reconciler) render(p *converge.Pass, in render.Inputs) (*render.Result, error) {
	last, inputs := converge.State[lastRender](p), in.Hash()
	if last.inputs != inputs {
		r.rendering.Lock()
		defer r.rendering.Unlock()
		result, err := render.Render(in)
		if step, ok := errors.AsType[*render.Error](err); ok {
			err = stalled(api.ConditionInstalled, step.Reason, "%s", step) // without what it redacted
		}
		*last = lastRender{inputs, result, err}
	}
	return last.result, last.err
}
