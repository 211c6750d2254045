package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/deployer"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/internal/kube/redact"
)

// A Change is one component as it is and as it would be. Either may be nil.
type Change struct {
	Live, Desired *unstructured.Unstructured
	Notes         []string
}

// A Preview is what the controller would make of a provider.
type Preview struct {
	Changes []Change
	// Warnings are about the provider and its spec.
	Warnings []string
	// Redactor knows the credentials among the variables.
	Redactor *redact.Redactor
	// Err says why the controller would refuse the provider. The warnings are there all the same.
	Err error
}

// A planned provider is a copy of one that was given, with the state that it has in the cluster.
type planned struct {
	*Preview
	provider api.Provider
	contract string
	result   *render.Result
}

// Plan previews providers that are applied together. sources holds the Secrets and ConfigMaps.
// cluster may be nil, and gets only dry runs.
func Plan(
	ctx context.Context, providers []api.Provider, sources client.Reader, cluster client.Client, opts Options,
) []Preview {
	previews, all := make([]Preview, len(providers)), make([]planned, len(providers))
	core := ""
	for _, isCore := range []bool{true, false} { // the others depend on its contract
		for i, given := range providers {
			if (given.ProviderKind() == api.Core) != isCore {
				continue
			}
			all[i] = planned{Preview: &previews[i], provider: given.DeepCopyObject().(api.Provider)}
			all[i].Err = all[i].render(ctx, sources, cluster, core, opts)
			if isCore {
				core = all[i].contract
			}
		}
	}
	all = slices.DeleteFunc(all, func(p planned) bool { return p.Err != nil })
	peers, shipped := plannedPeers(all), sets.New[render.ID]()
	for _, p := range all {
		switch {
		case p.Err != nil:
		case cluster == nil:
			p.Changes, p.Err = creations(p.result)
		default:
			p.Err = p.compare(ctx, cluster, peers)
		}
		// A CRD is written once, however many ship it.
		p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool {
			id := render.IDOf(cmp.Or(c.Desired, c.Live))
			defer shipped.Insert(id)
			return id.GroupKind == render.CRD && shipped.Has(id)
		})
	}
	return previews
}

// render takes core for the core's contract, unless it is empty.
func (p *planned) render(
	ctx context.Context, sources client.Reader, cluster client.Client, core string, opts Options,
) error {
	p.Redactor = &redact.Redactor{}
	asGiven := helmWarning(p.provider)
	if err := inheritState(ctx, cluster, p.provider); err != nil {
		return err
	}
	if warning := cmp.Or(helmWarning(p.provider), asGiven); warning != "" {
		p.Warnings = []string{warning}
	}
	core, err := plannedContract(ctx, cluster, p.provider, core)
	if err != nil {
		return err
	}
	inputs, err := readForPlan(ctx, p.provider, sources, core, opts)
	if err != nil {
		return err
	}
	// If the files replace the config Secret, the live components hold the values of the cluster's.
	var live map[string]string
	if cluster != nil {
		live, _, _ = readVariables(ctx, objects.SecretsFrom(cluster, opts.SecretNamespaces), p.provider) // it need not exist
	}
	for _, variables := range []map[string]string{inputs.Variables, live} {
		for name, value := range variables {
			p.Redactor.AddVariable(name, value)
		}
	}
	if p.result, err = render.Render(inputs.Inputs); err != nil {
		return err
	}
	p.contract, p.Warnings = inputs.contract, append(p.Warnings, p.result.Warnings...)
	return nil
}

// plannedContract is [requiredContract], but a core among the files comes first, and cluster may be nil.
func plannedContract(
	ctx context.Context, cluster client.Client, provider api.Provider, inFiles string,
) (string, error) {
	switch {
	case !needsCoreContract(provider):
		return "", nil
	case inFiles != "" || cluster == nil:
		return inFiles, nil
	}
	contract, err := requiredContract(ctx, cluster, provider)
	if meta.IsNoMatchError(err) {
		return "", nil
	}
	return contract, err
}

// plannedPeers returns what the providers will want of their CRDs, and refuses the later of two that differ.
func plannedPeers(all []planned) map[string]peer {
	peers, first := map[string]peer{}, map[string]string{}
	for _, p := range all {
		label, requirements := api.ManifestLabel(p.provider), map[string]crdRequirement{}
		peers[label] = peer{p.provider, requirements, true}
		for _, c := range p.result.Components {
			if c.GroupKind != render.CRD || len(all) == 1 {
				continue
			}
			digest, err := digestOf(c)
			requirements[c.Name], first[c.Name] = crdRequirement{Digest: digest, InUse: true}, cmp.Or(first[c.Name], label)
			if err == nil && peers[first[c.Name]].requirements[c.Name].Digest != digest {
				err = differingCRD(c.Name, first[c.Name])
			}
			p.Err = cmp.Or(p.Err, err)
		}
	}
	return peers
}

func (p planned) compare(ctx context.Context, cluster client.Client, inFiles map[string]peer) (err error) {
	if err := checkUpgrade(ctx, cluster, p.provider, p.contract); err != nil {
		return err
	}
	applier := &apply.Applier{FieldManager: fieldManager(p.provider.ProviderKind()), NoOwnerReferences: true}
	set := applier.Begin(apply.Target{Client: cluster, APIReader: cluster}, p.provider, p.provider.GetStatus().Receipts)
	v := clusterView{provider: p.provider, mapper: cluster.RESTMapper(), cached: cluster, live: cluster}
	v.peers = sync.OnceValues(func() (map[string]peer, error) {
		peers, err := peersOf(ctx, cluster, p.provider)
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		maps.Copy(peers, inFiles)
		delete(peers, api.ManifestLabel(p.provider))
		return peers, nil
	})
	p.Changes, err = v.compare(ctx, set, p.result)
	return p.result.Redact(err)
}

// helmWarning says what Helm would do to a provider that belongs to a release.
func helmWarning(provider api.Provider) string {
	const advice = "; docs/providers-migration.md has steps that let Helm delete nothing"
	switch release, inRelease := deployer.HelmRelease(provider); {
	case release.Kept && provider.GetAnnotations()["settle.dev/values-hash"] != "":
		// Settle's chart made it, so Helm's record says to keep it too.
	case deployer.IsHelmHook(provider):
		return "it is a hook of a Helm release, so helm upgrade deletes it, with its Namespace and the credentials there" +
			advice
	case inRelease:
		return fmt.Sprintf("it belongs to %s, so helm uninstall deletes it, with its Namespace and the credentials there%s",
			release.Name, advice)
	}
	return ""
}

// readForPlan takes a snapshot, and stores no download.
func readForPlan(
	ctx context.Context, provider api.Provider, sources client.Reader, core string, opts Options,
) (snapshot, error) {
	return readWith(ctx, provider, sources, core, opts, func(q query) (release.Release, error) {
		return opts.keptOrFetched(ctx, provider, sources, q)
	})
}

func readWith(ctx context.Context, provider api.Provider, sources client.Reader, core string, opts Options,
	download func(query) (release.Release, error),
) (snapshot, error) {
	if err := checkSpec(provider); err != nil {
		return snapshot{}, err
	}
	config, err := clusterctl.Load(opts.ConfigPath)
	if err != nil {
		return snapshot{}, err
	}
	return takeSnapshot(ctx, sources, provider, config, core, download)
}

func (o Options) keptOrFetched(ctx context.Context, provider api.Provider, sources client.Reader, q query,
) (release.Release, error) {
	q, cm, err := findDownload(ctx, sources, provider, q)
	if err != nil {
		return release.Release{}, err
	}
	if r, kept := keptIn(cm, q); kept {
		return r, nil
	}
	return o.fetch(ctx, q)
}

func creations(result *render.Result) (changes []Change, err error) {
	changes = make([]Change, len(result.Components))
	for i, c := range result.Components {
		if changes[i].Desired, err = c.Object(); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// inheritState gives provider what applying it to the cluster would leave in place, and no other state.
func inheritState(ctx context.Context, cluster client.Client, provider api.Provider) error {
	live := provider.ProviderKind().New()
	if cluster != nil {
		err := cluster.Get(ctx, client.ObjectKeyFromObject(provider), live)
		if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) && err != nil {
			return err
		}
	}
	provider.SetUID(live.GetUID())
	provider.SetAnnotations(live.GetAnnotations())
	provider.GetSpec().Version = cmp.Or(provider.GetSpec().Version, live.GetSpec().Version)
	*provider.GetStatus() = *live.GetStatus()
	return nil
}
