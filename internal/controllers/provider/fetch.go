package provider

import (
	"context"
	"path/filepath"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/forge"
	"github.com/settle/settle/internal/controllers/provider/oci"
	"github.com/settle/settle/internal/controllers/provider/release"
)

// A query is all that a download depends on.
type query struct {
	// location is the URL or the OCI reference. It holds no credentials.
	location string
	// Exactly one of forge and oci is set.
	forge forge.Source
	oci   oci.Source

	providerType, name string
	release.Wanted
	// again is set if the cluster had this download and has lost it, which is how users ask for a new one.
	again bool
}

// cacheKey holds the credentials, so that the folder gives nobody what the source would not.
func (q query) cacheKey() string {
	return strings.Join([]string{q.location, q.providerType, q.name, q.forge.Credentials(), q.oci.Credentials()}, "\x00")
}

func (q query) fromOCI() bool { return q.oci != oci.Source{} }

// address leaves out an OCI reference's digest, whose @ could pass for the end of a login.
func (q query) address() string {
	address, _, _ := strings.Cut(q.location, "@")
	return address
}

func newQuery(provider api.Provider, config clusterctl.Config, variables map[string]string) (q query, err error) {
	q.providerType, q.name, q.Version = provider.ProviderKind().Type, provider.GetName(), provider.GetSpec().Version
	switch from := provider.GetSpec().FetchConfig; {
	case from != nil && from.OCI != "":
		q.location = from.OCI
		if q.oci, err = oci.Parse(q.location, variables); err != nil {
			return q, stalled(api.ConditionInstalled, api.ReasonFetch, "spec.fetchConfig.oci: %w", err)
		}
		return q, nil
	case from != nil && from.URL != "":
		q.location = from.URL
	default:
		config, err = config.WithProvidersIn(variables, q.name)
		if err == nil {
			q.location, err = config.URL(provider)
		}
		if err != nil {
			return q, stalled(api.ConditionPreflight, api.ReasonFetchConfig, "%w", err)
		} else if q.location == "" {
			return q, stalled(api.ConditionPreflight, api.ReasonFetchConfig,
				"clusterctl's provider table has no %s named %s; set spec.fetchConfig", provider.ProviderKind().Name, q.name)
		}
	}
	if q.forge, err = forge.Parse(q.location, variables); err != nil {
		return q, stalled(api.ConditionInstalled, api.ReasonFetch, "%w", err)
	}
	return q, nil
}

func (o Options) folder() release.Folder {
	if o.CacheDir == "" {
		return ""
	}
	return release.Folder(filepath.Join(o.CacheDir, "providers"))
}

// fetch answers a query from the cache folder or the network.
func (o Options) fetch(ctx context.Context, q query) (r release.Release, err error) {
	if !q.again {
		if r, found := o.folder().Load(q.cacheKey(), q.Version); found {
			return r, nil
		}
	}
	if q.fromOCI() {
		r, err = q.oci.Download(ctx, q.providerType, q.name, q.Wanted)
	} else {
		r, err = q.forge.Download(ctx, o.Transport, q.Wanted)
	}
	if err == nil {
		err = r.Check()
	}
	if err != nil {
		return release.Release{}, err
	}
	if err := o.folder().Save(q.cacheKey(), r); err != nil {
		log.FromContext(ctx).Error(err, "Cannot keep a download in the cache folder")
	}
	return r, nil
}
