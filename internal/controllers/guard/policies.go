package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/policy"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// install keeps exactly these policies. We own all of their spec: an added
// exclusion would disable one as surely as a changed rule.
func install(ctx context.Context, p *converge.Pass, policies []policy.Policy) error {
	var errs []error
	for _, pol := range policies {
		err := p.Apply(ctx, pol.Definition, apply.OwnAll("spec"))
		if err == nil {
			err = p.Apply(ctx, pol.Binding, apply.OwnAll("spec"))
		}
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return p.Prune(ctx)
}

// prove tries each version of each policy until it has refused a dry run. The
// proof is kept in the status, so a restart sends nothing.
func prove(ctx context.Context, p *converge.Pass, g *guardv1.ClusterGuard, policies []policy.Policy, in policy.Target,
) error {
	var states []guardv1.Policy
	var errs []error
	for _, pol := range policies {
		state := guardv1.Policy{Name: pol.Definition.Name, State: guardv1.Proven, Proof: pol.Fingerprint()}
		if !slices.Contains(g.Status.Policies, state) {
			if err := pol.Prove(ctx, p, in); errors.Is(err, policy.ErrNoControlPlane) {
				state.State, state.Proof = guardv1.Untried, ""
			} else if err != nil {
				state.State, state.Proof = guardv1.Unproven, ""
				errs = append(errs, fmt.Errorf("policy %s is not in force yet: %w", state.Name, err))
			}
		}
		states = append(states, state)
	}
	g.Status.Policies = states
	setPolicyMetrics(g.Name, states)
	if len(errs) == 0 {
		return nil
	}
	p.After(proofDelay(g, p.Now()))
	return converge.Waiting("PolicyNotInForce", "%w", errors.Join(errs...))
}

// proofDelay grows with the wait. A policy normally takes effect within a second.
func proofDelay(g *guardv1.ClusterGuard, now time.Time) time.Duration {
	const least, most = 250 * time.Millisecond, 30 * time.Second
	ready := meta.FindStatusCondition(g.Status.Conditions, converge.ConditionReady)
	if ready == nil || ready.Status != metav1.ConditionFalse {
		return least
	}
	return min(max(now.Sub(ready.LastTransitionTime.Time)/8, least), most)
}

// openNamespace returns one in which a dry run meets the policies.
func openNamespace(namespaces []corev1.Namespace) string {
	name := ""
	for i := range namespaces {
		ns := &namespaces[i]
		open := !metav1.HasLabel(ns.ObjectMeta, records.BreakGlassLabel) && ns.DeletionTimestamp == nil
		if open && (name == "" || ns.Name == metav1.NamespaceDefault) {
			name = ns.Name
		}
	}
	return name
}
