package converge

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/errtext"
	"github.com/settle/settle/internal/kube/fields"
)

// checkStability marks the object unstable if even the last confirming pass writes, or one
// that is slowed for a loop. It clears the mark after a pass that ran through without writing.
// statusChanges are those that the pass is about to send. It reports whether it
// has touched the status.
func (p *Pass) checkStability(m *objectState, statusChanges []fields.Change, o outcome) bool {
	status := statusOf(p.obj)
	marked := status != nil && meta.IsStatusConditionTrue(status.Conditions, ConditionUnstable)
	writes, slowed := p.changed || len(statusChanges) > 0, len(p.run.Pace.Loop) > 0
	switch {
	case slowed && writes && (!marked || !m.inLoop):
		return p.markUnstable(m, "WriteLoop", !m.inLoop, fmt.Sprintf(
			"Passes are slowed, because every write is answered by %s. The changes: %s",
			summarize(p.otherWriters), p.describeChanges(statusChanges)))
	case slowed:
		return false
	case writes && p.run.Last():
		return p.markUnstable(m, "OutputChanges", !marked && !m.unstable,
			"The output keeps changing although no input does: "+p.describeChanges(statusChanges))
	case !writes && marked && !m.unstable && p.run.Pace.Streak:
		// The mark is that of a second process, which has found the loop first and now waits.
		p.After(2 * track.LoopInterval)
		return false
	case !writes && (m.inLoop || o.state != pending && o.state != failed):
		p.controller.setUnstable(m, false)
		m.inLoop = false
		return marked && meta.RemoveStatusCondition(&status.Conditions, ConditionUnstable)
	default:
		return false
	}
}

func (p *Pass) markUnstable(m *objectState, reason string, news bool, message string) bool {
	if news {
		p.Event(corev1.EventTypeWarning, ConditionUnstable, "%s", message)
	}
	p.controller.setUnstable(m, true)
	m.inLoop = len(p.run.Pace.Loop) > 0
	status := statusOf(p.obj)
	if status != nil {
		status.set(ConditionUnstable, metav1.ConditionTrue, outcome{
			reason: reason, message: errtext.Cut(message, maxMessage),
		})
	}
	return status != nil
}

func (c *controller) setUnstable(m *objectState, unstable bool) {
	switch {
	case unstable && !m.unstable:
		c.metrics.unstable.Inc()
	case !unstable && m.unstable:
		c.metrics.unstable.Dec()
	}
	m.unstable = unstable
}

func (p *Pass) describeChanges(statusChanges []fields.Change) string {
	all := slices.Compact(slices.Clone(p.changedPaths))
	// Receipts only follow the children, which are named already.
	own := slices.DeleteFunc(paths(statusChanges), func(path string) bool {
		return strings.HasPrefix(path, ".status.receipts")
	})
	if len(own) > 0 {
		all = append(all, summarize(own))
	}
	return summarize(all)
}

// notePaths keeps what a pass changed, if it may have to report that.
func (p *Pass) notePaths(kind string, before, after client.Object, changes []fields.Change) {
	switch {
	case !p.run.Last() && len(p.run.Pace.Loop) == 0:
	case before == nil:
		p.changedPaths = append(p.changedPaths, "a "+kind+" was created") // its name may be what is unstable
	case after == nil:
		p.changedPaths = append(p.changedPaths, "a "+kind+" was deleted")
	default:
		p.changedPaths = append(p.changedPaths, describe(kind, after)+": "+summarize(paths(changes)))
	}
}
