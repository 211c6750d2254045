package provider

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/errtext"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/poll"
)

func (r *reconciler) reconcile(ctx context.Context, p *converge.Pass, provider api.Provider) error {
	in, err := r.newInstaller(ctx, p, provider)
	if err != nil {
		return err
	}
	state, err := r.applySpec(ctx, in)
	if err != nil {
		return errors.Join(err, in.addSecondOwner(ctx))
	}
	if !state.ready {
		return converge.Waiting(state.reason, "%s", state.message)
	}
	p.Ready(state.reason, "%s", state.message)
	return nil
}

// applySpec installs what the provider asks for, and returns the state of its Deployments.
func (r *reconciler) applySpec(ctx context.Context, in installer) (state, error) {
	p, provider := in.pass, in.provider
	inputs, result, err := r.gather(ctx, p, provider)
	if err != nil {
		return state{}, err
	}
	in.result, in.changing = result, isChanging(provider, result)
	// Other providers can hold up a change, but not the repair of what is installed.
	if in.changing {
		if err := checkUpgrade(ctx, p, provider, inputs.contract); err != nil {
			return state{}, err
		}
	}
	// Before the wait for the core, which may not be Ready until we have told it that we agree.
	if in.shared, err = in.publishRequirements(ctx); err != nil {
		return state{}, in.failed(err)
	}
	if in.changing {
		if err := checkPeers(ctx, p, provider); err != nil {
			return state{}, err
		}
	}
	deployments, err := in.install(ctx)
	if err != nil {
		return state{}, err
	}
	running := readiness(deployments)
	if err := in.recordApplied(ctx, running.ready); err != nil {
		return state{}, err
	}
	warnings := slices.Concat(inputs.warnings, result.Warnings, labelWarnings(in.shared))
	setInstalled(provider, inputs.contract, strings.Join(warnings, "; "))
	return running, r.pruneDownloads(ctx, p, provider, inputs.query)
}

// gather reads the inputs and renders them.
func (r *reconciler) gather(ctx context.Context, p *converge.Pass, provider api.Provider,
) (inputs snapshot, _ *render.Result, _ error) {
	if err := checkSpec(provider); err != nil {
		return inputs, nil, err
	}
	if provider.GetStatus().InstalledVersion == "" { // before a download
		if err := checkPeers(ctx, p, provider); err != nil {
			return inputs, nil, err
		}
	}
	setPassed(provider, api.ConditionPreflight, api.ReasonPreflightPassed, "")

	inputs, err := r.snapshot(ctx, p, provider)
	if err != nil {
		return inputs, nil, err
	}
	if err := patchProvider(ctx, p, provider); err != nil { // a version that the snapshot chose
		return inputs, nil, err
	}
	result, err := r.render(p, inputs.Inputs)
	if err == nil {
		clearInstallFailure(provider)
	}
	inputs.Inputs = render.Inputs{} // they are large, and the pass may be long
	return inputs, result, err
}

func (r *reconciler) snapshot(ctx context.Context, p *converge.Pass, provider api.Provider) (snapshot, error) {
	config, err := r.readConfig(ctx, p)
	if err != nil {
		return snapshot{}, err
	}
	core, err := requiredContract(ctx, p, provider)
	if err != nil {
		return snapshot{}, err
	}
	var warnings []string
	sources := objects.SecretsFrom(p, r.SecretNamespaces)
	s, err := takeSnapshot(ctx, sources, provider, config, core, func(q query) (release.Release, error) {
		got, err := r.download(ctx, p, provider, q)
		if _, isFailure := errors.AsType[*poll.Error](err); isFailure {
			// Repairs go on while a download that was deleted cannot be made again.
			if earlier, found := r.folder().Load(q.cacheKey(), q.Version); found {
				warnings = []string{"the cache folder's copy is in use, since a new download fails: " + errtext.Stable(err)}
				return earlier, nil
			}
		}
		return got, err
	})
	s.warnings = warnings
	return s, err
}

// readConfig waits for the first answer. A file gives it at once, and Pending would cost a write of the status.
func (r *reconciler) readConfig(ctx context.Context, p *converge.Pass) (clusterctl.Config, error) {
	if r.ConfigPath == "" {
		return clusterctl.Config{}, nil
	}
	err := poll.Await(ctx, func(reader poll.Reader) error {
		_, err := r.config.Get(reader, r.ConfigPath)
		return err
	})
	if ctx.Err() != nil {
		return clusterctl.Config{}, err
	}
	config, err := r.config.Get(p, r.ConfigPath)
	if err != nil {
		err = stalled(api.ConditionPreflight, api.ReasonFetchConfig, "reading the clusterctl configuration: %w", err)
	}
	return config, err
}

// newInstaller returns one that has an empty render.
func (r *reconciler) newInstaller(ctx context.Context, p *converge.Pass, provider api.Provider) (installer, error) {
	v := clusterView{provider: provider, mapper: r.mapper, cached: p, live: p.Live()}
	v.peers = sync.OnceValues(func() (map[string]peer, error) { return peersOf(ctx, p, provider) })
	err := p.Get(ctx, client.ObjectKey{Name: provider.GetNamespace()}, &v.namespace)
	if apierrors.IsNotFound(err) {
		err = converge.ErrSkip // our cache of Namespaces is behind, and will wake us
	}
	return installer{clusterView: v, pass: p, result: &render.Result{}, inventory: r.Inventory, probes: r.probes}, err
}
