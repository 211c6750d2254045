package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/policy"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// A Preview is what some guards would do to a cluster now.
type Preview struct {
	// Changes hold only the fields that the guards read.
	Changes []*Change
	// Actions say what the changes are for, and Findings what the guards would report.
	Actions, Findings []guardv1.Note
}

// A Change is an object as it is and as it would be.
// One that is created lacks the first, and one that is deleted the second.
type Change struct {
	Live, Desired client.Object
	Actions       []guardv1.Note
}

// Validate finds what the CRD admits and the controller does not.
func Validate(g *guardv1.ClusterGuard) error {
	if _, err := selectorOf(g); err != nil {
		return fmt.Errorf("spec.namespaceSelector: %w", err)
	}
	return nil
}

// Plan only reads. The planned guards replace the cluster's of the same names, and its others keep their claims.
// Without a cluster, it gives the policies for one that has HyperShift.
func Plan(ctx context.Context, c client.Client, planned []*guardv1.ClusterGuard, now time.Time) (*Preview, error) {
	preview := &Preview{}
	has, err := servedKinds(c)
	for _, g := range planned {
		if err == nil {
			err = preview.addPolicies(ctx, c, g, policy.For(g, has))
		}
	}
	if err != nil || c == nil {
		return preview, err
	}

	var stored guardv1.ClusterGuardList
	if err := c.List(ctx, &stored); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing ClusterGuards: %w", err)
	}
	guards := replaceGuards(stored.Items, planned, now)
	namespaces, err := state.GatherAll(ctx, c, c.Scheme(), needsMachines(guards))
	if err != nil {
		return nil, err
	}
	var findings []finding
	for _, s := range namespaces {
		decisions, found, err := planNamespace(s, stored.Items, guards, planned, now)
		if err == nil {
			err = preview.addActions(ctx, c, allActions(decisions))
		}
		if err != nil {
			return nil, err
		}
		findings = append(findings, found...)
	}
	for _, f := range sortFindings(findings) {
		preview.Findings = append(preview.Findings, f.note())
	}
	return preview, nil
}

// planNamespace decides the sections of a namespace that the planned guards have, or would take from another mode.
func planNamespace(s *state.Namespace, stored, guards []guardv1.ClusterGuard, planned []*guardv1.ClusterGuard,
	now time.Time,
) (decisions []decision, findings []finding, err error) {
	isPlanned := func(name string) bool {
		return slices.ContainsFunc(planned, func(g *guardv1.ClusterGuard) bool { return g.Name == name })
	}
	for _, sec := range sections {
		before, a := assign(sec, s.Scope, stored, everyGuard), assign(sec, s.Scope, guards, everyGuard)
		findings = append(findings, overlapFindings(a, isPlanned)...)
		if before.mode == a.mode && !isPlanned(nameOf(before.guard)) && !isPlanned(nameOf(a.guard)) {
			continue
		}
		d, _ := decide(s, a, memory{}, now)
		for _, err := range d.Errs {
			if errors.Is(err, state.ErrNotListed) {
				return nil, nil, err // any part of the plan may be wrong
			}
			findings = append(findings, finding{namespacesFailing, action.Reference(s.Namespace), err.Error()})
		}
		for _, n := range d.Findings {
			findings = append(findings, plannedFinding(n))
		}
		decisions = append(decisions, d)
	}
	return decisions, findings, nil
}

func everyGuard(*guardv1.ClusterGuard) bool { return true }

func plannedFinding(n action.Note) finding {
	n.Message = cmp.Or(n.Would, n.Message)
	return newFinding(n)
}

func replaceGuards(stored []guardv1.ClusterGuard, planned []*guardv1.ClusterGuard, now time.Time,
) []guardv1.ClusterGuard {
	guards := slices.Clone(stored)
	for _, g := range planned {
		i := slices.IndexFunc(guards, func(other guardv1.ClusterGuard) bool { return other.Name == g.Name })
		if i < 0 {
			i, guards = len(guards), append(guards, guardv1.ClusterGuard{})
			guards[i].Name, guards[i].CreationTimestamp = g.Name, metav1.NewTime(now)
		}
		guards[i].Spec = g.Spec
	}
	return guards
}

func overlapFindings(a assignment, isPlanned func(string) bool) (findings []finding) {
	for _, o := range a.overlaps {
		if isPlanned(o.winner) || isPlanned(o.loser) {
			about := corev1.ObjectReference{Kind: "ClusterGuard", Name: o.loser}
			message := fmt.Sprintf("Its section %s would yield to that of %s in some namespaces", o.section, o.winner)
			findings = append(findings, finding{guardv1.Overlap, about, message})
		}
	}
	return findings
}

func servedKinds(c client.Client) (policy.Installed, error) {
	return policy.FindInstalled(func(resource schema.GroupResource) (bool, error) {
		if c == nil {
			return true, nil
		}
		_, err := c.RESTMapper().KindsFor(resource.WithVersion(""))
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return err == nil, err
	})
}

func (p *Preview) addActions(ctx context.Context, live client.Reader, actions []action.Action) error {
	cluster := &unchangedCluster{live: live}
	outcomes := action.Execute(ctx, cluster, actions)
	for _, o := range outcomes {
		if o.Err != nil {
			return o.Err
		}
		if o.Result != action.Done {
			continue
		}
		change := cluster.changeOf(o.Object)
		for _, n := range o.Notes {
			change.Actions = append(change.Actions, plannedFinding(n).note())
			p.Actions = append(p.Actions, plannedFinding(n).note())
		}
	}
	p.Changes = append(p.Changes, cluster.changes...)
	return nil
}

// unchangedCluster notes each write, and sends none.
type unchangedCluster struct {
	live    client.Reader
	changes []*Change
}

func (c *unchangedCluster) Live() client.Reader { return c.live }

func (c *unchangedCluster) Save(_ context.Context, read, edited client.Object) error {
	c.changeOf(read).Desired = edited
	return nil
}

func (c *unchangedCluster) Delete(_ context.Context, read client.Object) error {
	c.changeOf(read).Desired = nil
	return nil
}

func (c *unchangedCluster) changeOf(obj client.Object) *Change {
	for _, change := range c.changes {
		if action.Reference(cmp.Or(change.Live, change.Desired)) == action.Reference(obj) {
			return change
		}
	}
	change := &Change{Desired: obj}
	if obj.GetResourceVersion() != "" {
		change.Live = obj
	}
	c.changes = append(c.changes, change)
	return change
}
