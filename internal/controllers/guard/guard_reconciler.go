package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/policy"
	"github.com/settle/settle/internal/controllers/guard/state"
	"github.com/settle/settle/poll"
)

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// guardReconciler is the controller of ClusterGuards.
type guardReconciler struct{ *shared }

func (r guardReconciler) reconcile(ctx context.Context, p *converge.Pass, g *guardv1.ClusterGuard) error {
	if _, err := selectorOf(g); err != nil {
		return converge.Stalled("InvalidSelector",
			"spec.namespaceSelector is invalid, so what the guard has done stays as it is: %w", err)
	}
	has, err := installedKinds(ctx, p)
	if err != nil {
		return err
	}
	policies := policy.For(g, has)
	installErr := install(ctx, p, policies)

	total, namespaces, err := r.gather(ctx, p, g)
	if err != nil {
		return errors.Join(installErr, err)
	}
	describe(p, g, total)
	if installErr != nil {
		return converge.WithReason("PolicyNotInstalled", installErr)
	}
	target := policy.Target{Namespace: openNamespace(namespaces), ControlPlane: total.controlPlane, Versions: r.versions}
	proofErr := prove(ctx, p, g, policies, target)
	return errors.Join(total.failure(), proofErr, readiness(p, g, has, total))
}

// finalize removes the policies, and waits for the namespaces' passes to remove the rest.
func (r guardReconciler) finalize(ctx context.Context, p *converge.Pass, g *guardv1.ClusterGuard) error {
	if err := p.Prune(ctx); err != nil {
		return err
	}
	total, _, err := r.gather(ctx, p, g)
	if err != nil {
		return err
	}
	if err := total.failure(); err != nil {
		return err
	}
	dropMetrics(g.Name)
	return nil
}

// gather returns the sum of the namespaces' reports. Until all have reported it is
// pending, which leaves the status alone after a restart.
func (r guardReconciler) gather(ctx context.Context, p *converge.Pass, g *guardv1.ClusterGuard,
) (*guardReport, []corev1.Namespace, error) {
	var namespaces corev1.NamespaceList
	if err := p.List(ctx, &namespaces, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, err
	}
	total := sum(g, namespaces.Items, r.entries.All(p))
	if total == nil {
		return nil, nil, fmt.Errorf("visiting the namespaces: %w", poll.ErrPending)
	}
	return total, namespaces.Items, nil
}

func installedKinds(ctx context.Context, p *converge.Pass) (policy.Installed, error) {
	return policy.FindInstalled(func(resource schema.GroupResource) (bool, error) {
		crd := state.Metadata(crdKind)
		err := p.Get(ctx, client.ObjectKey{Name: resource.String()}, crd)
		return err == nil && crd.DeletionTimestamp == nil, client.IgnoreNotFound(err)
	})
}

// readiness judges a guard whose policies and namespaces are in order. Findings do
// not count: a guard that has stopped a runaway is working.
func readiness(p *converge.Pass, g *guardv1.ClusterGuard, has policy.Installed, total *guardReport) error {
	if slices.ContainsFunc(total.overlaps, func(o overlap) bool { return o.loser == g.Name }) {
		return converge.Stalled(guardv1.Overlap, "%s", describeOverlaps(total.overlaps))
	}
	var working, idle []string
	sort := func(s section, installed bool) {
		if s.in(g) && installed {
			working = append(working, string(s))
		} else if s.in(g) {
			idle = append(idle, string(s))
		}
	}
	sort(identitySection, has.HostedClusters && has.ControlPlanes)
	sort(pauseSection, has.NodePools && has.Machines)
	sort(cleanupSection, has.NodePools && has.Machines)
	sort(limitSection, has.Machines)

	reason, lacking := "Reporting", ""
	if enforces(g) {
		reason = "Enforcing"
	}
	if len(idle) > 0 {
		lacking = ". Idle until the CRDs of HyperShift or Cluster API are installed: " + strings.Join(idle, ", ")
	}
	switch {
	case len(working) > 0:
		p.Ready(reason, "%s %s%s", reason, strings.Join(working, ", "), lacking)
	case len(idle) > 0:
		return converge.Waiting("KindMissing", "There is nothing to guard%s", lacking)
	default:
		p.Ready("NoSections", "No section is on; turn one on with, for example, machineLimit: {}")
	}
	return nil
}
