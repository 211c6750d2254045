package guard

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// staleRetry follows a live read that contradicted the cache. The event that
// is under way wakes us sooner, unless the change is reverted first.
const staleRetry = 5 * time.Second

// namespaceReconciler is the controller of Namespaces.
type namespaceReconciler struct{ *shared }

func (r namespaceReconciler) reconcile(ctx context.Context, p *converge.Pass, ns *corev1.Namespace) error {
	var guards guardv1.ClusterGuardList
	if err := p.List(ctx, &guards, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	s := state.Gather(ctx, state.Source{Reader: p, Versions: r.versions, Machines: needsMachines(guards.Items)}, ns)

	m, decisions := converge.State[memory](p), make([]decision, len(sections))
	for i, sec := range sections {
		decisions[i], *m = decide(s, assign(sec, s.Scope, guards.Items, r.mine), *m, p.Now())
		if wake := decisions[i].Wake; !wake.IsZero() {
			p.After(wake.Sub(p.Now()))
		}
	}

	outcomes := action.Execute(ctx, passCluster{p}, allActions(decisions))

	published, report := converge.State[entry](p), newReport(guards.Items)
	published.actions = published.actions.of(guards.Items)
	var errs []error
	for _, d := range decisions {
		for _, o := range outcomes[:len(d.Actions)] {
			m.identity.Record(o)
			m.pause.Record(o, p.Now())
			follow(ctx, p, d.guard, o, published.actions)
		}
		errs = append(errs, report.add(d, outcomes[:len(d.Actions)])...)
		outcomes = outcomes[len(d.Actions):]
	}
	if !report.partial {
		published.report = report
	}
	r.entries.Publish(p, map[types.UID]entry{ns.UID: *published})
	return errors.Join(errs...)
}

// follow announces an action, or asks for the pass that its outcome needs.
// g is nil for the undoing of what a guard left.
func follow(ctx context.Context, p *converge.Pass, g *guardv1.ClusterGuard, o action.Outcome, done actionLog) {
	switch o.Result {
	case action.Stale:
		p.After(staleRetry)
	case action.Invalid:
		log.FromContext(ctx).Info("The CRD forbids a change", "error", o.Err.Error())
		p.After(0)
	case action.Done:
		for _, n := range o.Notes {
			if n.Reason == "" {
				continue
			}
			f := newFinding(n)
			log.FromContext(ctx).Info(f.message, "reason", f.reason, "about", action.Describe(f.about))
			recordFinding(p, f)
			actions.WithLabelValues(nameOf(g), f.reason).Inc()
			done.add(g, f, p.Now())
		}
	}
}

// passCluster sends actions through the engine.
type passCluster struct{ pass *converge.Pass }

func (c passCluster) Live() client.Reader { return c.pass.Live() }

func (c passCluster) Save(ctx context.Context, _, edited client.Object) error {
	return c.pass.CreateOrPatch(ctx, edited)
}

func (c passCluster) Delete(ctx context.Context, read client.Object) error {
	return c.pass.Delete(ctx, read)
}
