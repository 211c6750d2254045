package provider

import (
	"cmp"
	"context"
	"errors"
	"time"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/poll"
)

// notOwnedRetry is the pause before another look at an object that is not ours, and so is not watched.
const notOwnedRetry = 15 * time.Second

// An installer brings the cluster in line with one render, during one pass.
type installer struct {
	clusterView
	pass   *converge.Pass
	result *render.Result
	// changing is false if the render has been applied in full before, so that only drift is left.
	changing bool
	// shared are the CRDs, by name, that other providers ship too.
	shared    map[string]sharedCRD
	inventory bool
	probes    *poll.Poller[probe, struct{}]
}

// install applies the components and removes the dropped ones. It returns the Deployments.
func (in installer) install(ctx context.Context) ([]workload, error) {
	refusal := in.refused(checkSharedCRDs(in.shared))
	if in.changing && refusal == nil {
		refusal = in.prepare(ctx)
	}
	if in.changing && refusal != nil {
		return nil, refusal
	}
	deployments, err := in.applyAll(ctx)
	err = errors.Join(refusal, err)
	if err == nil && in.inventory {
		err = in.applyInventory(ctx)
	}
	if err != nil {
		return nil, err
	}
	return deployments, in.prune(ctx)
}

// refused reports err as a reason not to begin. It returns nil for nil.
func (in installer) refused(err error) error {
	if err == nil {
		return nil
	}
	in.pass.After(notOwnedRetry)
	condition, reason := installStep(in.provider)
	return stalled(condition, reason, "%w", err)
}

// isOthers reports whether c is a CRD that is not for us to write.
func (in installer) isOthers(c render.Component) bool {
	s, shared := in.shared[c.Name]
	return shared && c.GroupKind == render.CRD && (s.owner != "" || s.check() != nil)
}

// failed reports err as a failure of the install or the upgrade. It returns nil for nil.
func (in installer) failed(err error) error {
	condition, reason := installStep(in.provider)
	return failed(condition, reason, err)
}

func (in installer) applyAll(ctx context.Context) ([]workload, error) {
	var deployments []workload
	var errs []error
	var awaited error
	revisions := in.newRevisions(in.result, in.changing, in.pass.Preview)
	for _, c := range in.result.Components {
		// A change keeps its order, but one failed repair holds up no other. Our own CRDs
		// do not wait for the others', whose provider may be waiting for ours.
		if in.changing && (errs != nil || awaited != nil && c.GroupKind != render.CRD) {
			break
		}
		if in.isOthers(c) {
			awaited = cmp.Or(awaited, in.awaitCRD(in.shared[c.Name]))
			continue
		}
		t, err := in.applyComponent(ctx, c, revisions)
		if err == nil && c.GroupKind == render.Deployment {
			var w workload
			w, err = workloadOf(t)
			deployments, err = append(deployments, w), in.failed(err)
		}
		if err != nil {
			errs = append(errs, explainMissingKind(c, err))
		}
	}
	return deployments, errors.Join(append(errs, awaited)...)
}

// awaitCRD returns an error while a change that all have agreed on is yet to be applied.
func (in installer) awaitCRD(s sharedCRD) error {
	if s.wanted == s.live || s.check() != nil {
		return nil
	}
	condition, _ := installStep(in.provider)
	return waiting(condition, api.ReasonSharedCRD, "waiting for the provider %s to update the CRD %s", s.owner, s.name)
}

// applyComponent has a short timeout wherever the provider's own webhooks are likely to be asked: with
// its own kinds, and with repairs. Other reads may take long while the caches fill.
func (in installer) applyComponent(
	ctx context.Context, c render.Component, revisions *revisions,
) (t *target, err error) {
	read := func(ctx context.Context) (err error) {
		t, err = in.target(ctx, c)
		return in.failed(err)
	}
	write := func(ctx context.Context) error {
		if err := revisions.setRevisions(ctx, t); err != nil {
			return in.failed(in.result.Redact(err))
		}
		return in.apply(ctx, t)
	}
	if c.OwnKind {
		err = in.withTimeout(ctx, c, func(ctx context.Context) error {
			if err := read(ctx); err != nil {
				return err
			}
			return write(ctx)
		})
		return t, err
	}
	if err := read(ctx); err != nil {
		return nil, err
	}
	if in.changing {
		return t, write(ctx)
	}
	return t, in.withTimeout(ctx, c, write)
}

// apply leaves the live object in t.desired.
func (in installer) apply(ctx context.Context, t *target) error {
	if err := in.pass.Apply(ctx, t.desired, t.options()...); err != nil {
		return in.failed(in.result.Redact(err))
	}
	if in.changing && t.replaceable() && t.desired.GetDeletionTimestamp() != nil {
		in.pass.After(time.Second) // one that we had not taken over yet is not watched
		condition, _ := installStep(in.provider)
		return waiting(condition, api.ReasonReplacing, "%s is being deleted, and will then be made again", t.ID)
	}
	return nil
}
