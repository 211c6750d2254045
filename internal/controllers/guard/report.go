package guard

import (
	"cmp"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/kube/errtext"
)

const namespacesFailing = "NamespacesFailing"

// An entry is what one Namespace's passes found and did, for the guards' status. Nothing
// in it needs to survive a restart.
type entry struct {
	// report is that of the last pass that was not partial.
	report  report
	actions actionLog
}

// A report is the result of a pass.
type report struct {
	// generations are those of the guards that the pass obeyed.
	generations map[types.UID]int64
	// byGuard is keyed by the guard's name. The report of "" concerns all: it is the undoing of what a guard left.
	byGuard map[string]*guardReport
	// partial is set after a lost race, or while a cache fills. Another pass follows.
	partial bool
}

// A guardReport is what concerns one guard: in one namespace, or summed over all.
type guardReport struct {
	hostedClusters, pools int
	findings              []finding
	failures              []string
	overlaps              []overlap
	// controlPlane is one that the guard's policies can be tried on.
	controlPlane client.ObjectKey
	// actions are only in a sum, since they outlast a pass.
	actions []guardv1.Action
}

func newReport(guards []guardv1.ClusterGuard) report {
	r := report{generations: make(map[types.UID]int64, len(guards)), byGuard: map[string]*guardReport{}}
	for i := range guards {
		r.generations[guards[i].UID] = guards[i].Generation
	}
	return r
}

func (r *report) of(guard string) *guardReport {
	if r.byGuard[guard] == nil {
		r.byGuard[guard] = &guardReport{}
	}
	return r.byGuard[guard]
}

// add notes a decision and what became of its actions, and returns the errors of both.
func (r *report) add(d decision, outcomes []action.Outcome) []error {
	for _, o := range d.overlaps {
		r.of(o.winner).overlaps = append(r.of(o.winner).overlaps, o)
		r.of(o.loser).overlaps = append(r.of(o.loser).overlaps, o)
	}
	own := r.of(nameOf(d.guard))
	// A pool counts once, however many sections it has.
	own.hostedClusters, own.pools = own.hostedClusters+d.HostedClusters, max(own.pools, d.Pools)
	own.controlPlane = cmp.Or(own.controlPlane, d.ControlPlane)
	for _, n := range d.Findings {
		if n.Message != "" {
			own.findings = append(own.findings, newFinding(n))
		}
	}

	errs := d.Errs
	for _, o := range outcomes {
		r.partial = r.partial || o.Result == action.Invalid
		if o.Result == action.Failed && !slices.Contains(errs, o.Err) {
			errs = append(errs, o.Err)
		}
	}
	for _, err := range errs {
		if isLostRace(err) || errors.Is(err, converge.ErrSyncing) {
			r.partial = true
		} else {
			own.failures = append(own.failures, errtext.Stable(err))
		}
	}
	return errs
}

func isLostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
}

// sum adds up a guard's reports and actions, or returns nil while a namespace has not been
// reconciled for its present generation.
func sum(g *guardv1.ClusterGuard, namespaces []corev1.Namespace, entries map[types.UID]entry) *guardReport {
	total := &guardReport{}
	for i := range namespaces {
		e := entries[namespaces[i].UID]
		if e.report.generations[g.UID] != g.Generation {
			return nil
		}
		total.add(e.report.byGuard[g.Name])
		total.add(e.report.byGuard[""])
		total.actions = append(total.actions, e.actions[g.UID]...)
	}
	total.findings = sortFindings(total.findings)
	slices.Sort(total.failures)
	total.failures = slices.Compact(total.failures)
	return total
}

func (r *guardReport) add(other *guardReport) {
	if other == nil {
		return
	}
	r.hostedClusters, r.pools = r.hostedClusters+other.hostedClusters, r.pools+other.pools
	r.findings = append(r.findings, other.findings...)
	r.failures = append(r.failures, other.failures...)
	r.overlaps = append(r.overlaps, other.overlaps...)
	r.controlPlane = cmp.Or(r.controlPlane, other.controlPlane)
}

func (r *guardReport) failure() error {
	if len(r.failures) == 0 {
		return nil
	}
	return converge.WithReason(namespacesFailing, errors.New(action.FirstFew(r.failures, "; ")))
}

// An actionLog holds the latest actions of each guard, by its UID.
type actionLog map[types.UID][]guardv1.Action

// of returns a copy that has only these guards.
func (l actionLog) of(guards []guardv1.ClusterGuard) actionLog {
	kept := actionLog{}
	for i := range guards {
		if uid := guards[i].UID; l[uid] != nil {
			kept[uid] = l[uid]
		}
	}
	return kept
}

// add leaves the old list as it is, since that is published.
func (l actionLog) add(g *guardv1.ClusterGuard, f finding, now time.Time) {
	if g != nil {
		done := guardv1.Action{Time: metav1.NewTime(now).Rfc3339Copy(), Note: f.note()}
		l[g.UID] = latestActions(append(slices.Clone(l[g.UID]), done))
	}
}
