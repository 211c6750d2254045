package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/poll"
)

const (
	// componentTimeout is how long one component may hold up the others. A webhook may take 30 seconds to time out.
	componentTimeout = 5 * time.Second
	probeInterval    = 30 * time.Second
)

// A probe asks, outside any pass, whether the API server answers for a component.
type probe struct {
	manager, object string
	// list is set for a kind that may have a conversion webhook.
	list bool
}

func newProber(mgr manager.Manager) *poll.Poller[probe, struct{}] {
	return poll.New(probeInterval, func(ctx context.Context, q probe) (none struct{}, _ error) {
		obj := &unstructured.Unstructured{}
		err := obj.UnmarshalJSON([]byte(q.object))
		if err == nil && q.list {
			err = mgr.GetAPIReader().List(ctx, listOf(obj.GroupVersionKind()), client.HasLabels{apply.OwnerLabel})
		}
		if err == nil {
			err = mgr.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(obj),
				client.FieldOwner(q.manager), client.ForceOwnership, client.DryRunAll)
		}
		if ctx.Err() != nil || apierrors.IsInternalError(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
			return none, err
		}
		return none, nil // a refusal is an answer too, and the pass will get its own
	}, poll.Named("provider-probes"))
}

// unanswered holds the components of a provider for which the last request took too long.
type unanswered struct{ sets.Set[render.ID] }

// withTimeout calls send, but gives up early, as behind a webhook that never answers. The
// component then costs a pass nothing until a probe has had an answer.
func (in installer) withTimeout(ctx context.Context, c render.Component, send func(context.Context) error) error {
	slow := converge.State[unanswered](in.pass)
	q := probe{fieldManager(in.provider.ProviderKind()), c.JSON(), c.OwnKind}
	if !slow.Has(c.ID) {
		brief, cancel := context.WithTimeout(ctx, componentTimeout)
		defer cancel()
		if err := send(brief); err == nil || !errors.Is(brief.Err(), context.DeadlineExceeded) {
			return err
		}
		slow.Set = sets.New(c.ID).Union(slow.Set)
		for _, other := range in.result.Components {
			if c.OwnKind && other.OwnKind { // one server has all the provider's webhooks
				slow.Insert(other.ID)
			}
		}
	}
	if _, err := in.probes.Get(in.pass, q); err != nil {
		return in.failed(fmt.Errorf("the API server does not answer for %s: %w", c.ID, in.result.Redact(err)))
	}
	slow.Delete(c.ID)
	return send(ctx)
}
