package cli

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard"
	"github.com/settle/settle/internal/term"
)

func guardPlanner() planner {
	return planner{
		kinds:       []schema.GroupKind{guardv1.GroupVersion.WithKind("ClusterGuard").GroupKind()},
		offline:     true,
		addToScheme: guard.AddToScheme,
		validate:    func(obj runtime.Object) error { return guard.Validate(obj.(*guardv1.ClusterGuard)) },
		plan:        planGuards,
	}
}

// plannedGuards says what the ClusterGuards would do and find. The objects show neither a deletion nor a finding.
type plannedGuards struct {
	Actions  []guardv1.Note `json:"actions"`
	Findings []guardv1.Note `json:"findings"`
}

func planGuards(ctx context.Context, in planInput) ([]planned, error) {
	guards := make([]*guardv1.ClusterGuard, len(in.objects))
	for i, obj := range in.objects {
		guards[i] = obj.(*guardv1.ClusterGuard)
		if guards[i].Spec.Mode != guardv1.Enforce {
			in.progress.Printf("ClusterGuard %s only reports. To plan its changes, set spec.mode: Enforce.",
				term.Safe(guards[i].Name))
		}
	}
	if in.cluster == nil {
		in.progress.Printf("Without a cluster, only a guard's admission policies are shown. Pass --kubeconfig for the rest.")
	}
	preview, err := guard.Plan(ctx, in.cluster, guards, time.Now())
	if err != nil {
		return nil, err
	}
	all := &plannedGuards{append([]guardv1.Note{}, preview.Actions...), append([]guardv1.Note{}, preview.Findings...)}
	plans := []planned{{notes: describeFindings(all.Findings), guards: all}}
	for _, change := range preview.Changes {
		plans = append(plans, planned{live: change.Live, desired: change.Desired, notes: describeActions(change.Actions)})
	}
	return plans, nil
}

// writeComments heads YAML output.
func (g *plannedGuards) writeComments(out *strings.Builder) {
	if len(g.Actions) == 0 {
		fmt.Fprintln(out, "# The guards would change nothing.")
	}
	for _, line := range append(describeActions(g.Actions), describeFindings(g.Findings)...) {
		fmt.Fprintln(out, "# "+term.Safe(line))
	}
}

func describeAction(n guardv1.Note) string { return subjectOf(n) + ": " + n.Message }

func subjectOf(n guardv1.Note) string { return n.Kind + " " + path.Join(n.Namespace, n.Name) }

func describeActions(actions []guardv1.Note) (lines []string) {
	for _, n := range actions {
		lines = append(lines, describeAction(n))
	}
	return lines
}

func describeFindings(findings []guardv1.Note) (lines []string) {
	for _, n := range findings {
		lines = append(lines, n.Reason+": "+describeAction(n))
	}
	return lines
}
