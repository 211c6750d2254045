package guard

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/action"
)

const (
	maxFindings = 100
	maxActions  = 20
)

// lastFindings holds a guard's findings as of its last pass, in case its status could not be stored.
type lastFindings struct {
	notes []guardv1.Note
	known bool
}

// describe puts the sum of the namespaces' reports into the guard's status, Events and metrics.
func describe(p *converge.Pass, g *guardv1.ClusterGuard, total *guardReport) {
	listed := total.findings[:min(len(total.findings), maxFindings)]
	var notes []guardv1.Note
	for _, f := range listed {
		notes = append(notes, f.note())
	}
	before, last := g.Status.Findings, converge.State[lastFindings](p)
	if last.known {
		before = last.notes
	}
	*last = lastFindings{notes, true}
	for _, f := range listed {
		if needsEvent(g, f.note(), before) {
			recordFinding(p, f)
		}
	}

	g.Status.Findings = notes
	g.Status.RecentActions = latestActions(slices.Concat(g.Status.RecentActions, total.actions))
	g.Status.Summary = &guardv1.Summary{
		HostedClusters: int32(total.hostedClusters), Pools: int32(total.pools), Findings: int32(len(total.findings)),
	}
	for _, reason := range warnings {
		setWarning(g, reason, describeFindings(total.findings, reason))
	}
	setWarning(g, guardv1.Overlap, describeOverlaps(total.overlaps))
	setFindingMetrics(g.Name, total)
}

// needsEvent reports whether a finding deserves an Event: it is new, and no action has said the same.
func needsEvent(g *guardv1.ClusterGuard, n guardv1.Note, before []guardv1.Note) bool {
	switch n.Reason {
	case guardv1.PoolPaused, guardv1.PoolDeleting:
		return false
	case guardv1.MachineLimitExceeded: // its message follows the count
		return !enforces(g) && !slices.ContainsFunc(before, func(old guardv1.Note) bool {
			old.Message = n.Message
			return old == n
		})
	default:
		return !slices.Contains(before, n)
	}
}

// latestActions returns the last few, each once. Its order is total, so merging
// the namespaces' into the stored ones a second time changes nothing.
func latestActions(all []guardv1.Action) []guardv1.Action {
	compare := func(a, b guardv1.Action) int {
		return cmp.Or(a.Time.Compare(b.Time.Time), compareNotes(a.Note, b.Note))
	}
	slices.SortFunc(all, compare)
	all = slices.CompactFunc(all, func(a, b guardv1.Action) bool { return compare(a, b) == 0 })
	return all[max(len(all)-maxActions, 0):]
}

// setWarning sets a condition that is present only while it has something to say.
func setWarning(g *guardv1.ClusterGuard, conditionType, message string) {
	if message == "" {
		meta.RemoveStatusCondition(&g.Status.Conditions, conditionType)
		return
	}
	converge.SetCondition(g, conditionType, metav1.ConditionTrue, conditionType, message)
}

func describeFindings(findings []finding, reason string) string {
	var lines []string
	for _, f := range findings {
		if f.reason == reason {
			lines = append(lines, action.Describe(f.about)+": "+f.message)
		}
	}
	return action.FirstFew(lines, "; ")
}

func describeOverlaps(overlaps []overlap) string {
	type pair struct{ winner, loser string }
	names, namespaces := map[pair][]string{}, map[pair][]string{}
	for _, o := range overlaps {
		p := pair{o.winner, o.loser}
		names[p], namespaces[p] = append(names[p], string(o.section)), append(namespaces[p], o.namespace)
	}
	distinct := func(items []string) string {
		slices.Sort(items)
		return action.FirstFew(slices.Compact(items), ", ")
	}
	var lines []string
	for p := range names {
		lines = append(lines, fmt.Sprintf(
			"ClusterGuards %s and %s both have %s in the namespaces %s, where only %[1]s applies",
			p.winner, p.loser, distinct(names[p]), distinct(namespaces[p])))
	}
	slices.Sort(lines)
	return action.FirstFew(lines, "; ")
}
