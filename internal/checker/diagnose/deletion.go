package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// DeletionTrial is a deletion of the parents, with a garbage collector at work.
type DeletionTrial struct {
	Run
	// How is as in "in the foreground".
	How        string
	Foreground bool
	// Given are the samples. The finalizers that they came with are not the operator's.
	Given []content
	// WorkloadsReady is set if workloads get the status that their Pods would cause.
	WorkloadsReady bool
}

// mostRemade is how often a child may be made again by passes that have not yet seen the deletion.
const mostRemade = 2

// unreachable matches the report of a finalizer that needs a Pod or a service which does not run here.
var unreachable = regexp.MustCompile(`(?i)\bdial\b|connection refused|no such host|i/o timeout|name resolution|` +
	`name or service not known|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UnknownHost|dns error|connect(ion)? timed out`)

var protection = regexp.MustCompile(`(?i)protect|prevent.?(delet|destroy)`)

// JudgeDeletion returns what is stuck or left behind. A deletion that waits with good reason gives a note instead.
func (a *Analyzer) JudgeDeletion(t DeletionTrial, v Variation) (found []Finding, note string) {
	found = t.remade()
	for _, m := range t.terminating() {
		if reason := t.reasonToWait(m); reason != "" {
			return blame(found, StuckDeletion, t.Before),
				fmt.Sprintf("The deletion of %s did not end, and was not judged: %s.", refOf(m), reason)
		}
		if len(found) == 0 {
			found = append(found, a.stuck(t, m))
		}
	}
	if len(found) == 0 && len(t.After.Parents) == 0 {
		found = t.leaks(v)
	}
	return blame(found, StuckDeletion, t.Before, t.After), ""
}

// terminating returns the objects that a finalizer other than the collector's holds, children first.
func (t *DeletionTrial) terminating() []content {
	return filter(slices.Concat(t.After.Children, t.After.Parents), func(object content) bool {
		return dig(object, "metadata", "deletionTimestamp") != nil && len(finalizersOf(object)) > 0
	})
}

func finalizersOf(object content) []string {
	var names []string
	list, _ := dig(object, "metadata", "finalizers").([]any)
	for _, name := range list {
		if name != "foregroundDeletion" {
			names = append(names, render(name))
		}
	}
	return names
}

func (t *DeletionTrial) reasonToWait(object content) string {
	said := slices.Concat(t.After.complaints(), t.After.Log, []string{statementOf(object["status"]).String()})
	for _, given := range t.Given {
		if refOf(given).sameObject(refOf(object)) && overlap(finalizersOf(given), finalizersOf(object)) {
			return "the sample came with its finalizer"
		}
	}
	for at, l := range leavesOf(content{"spec": object["spec"], "metadata": object["metadata"]}) {
		if protection.MatchString(at.path) && l.text == "true" {
			return at.path + " protects it"
		}
	}
	if slices.ContainsFunc(said, unreachable.MatchString) {
		return "the operator tries to reach something that does not run here"
	}
	for _, w := range t.After.Writes() {
		stays := slices.ContainsFunc(t.After.Children, func(c content) bool { return refOf(c).sameObject(w.Object) })
		waits := w.Object.Kind == "Pod" || isRolledOut(w.Object) && !t.WorkloadsReady
		if stays && waits {
			return "the operator may wait for the Pods of " + w.Object.String() + ", which do not run here"
		}
	}
	return ""
}

func (a *Analyzer) stuck(t DeletionTrial, object content) Finding {
	f := Finding{Severity: Error, Object: refOf(object), Paths: []string{".metadata.finalizers"}, Count: 1}
	f.Evidence = fmt.Sprintf("The sample was deleted %s, and this object kept the finalizer %s.",
		t.How, strings.Join(finalizersOf(object), ", "))
	if complaints := t.After.complaints(); len(complaints) > 0 {
		f.Evidence += " " + a.sentence("The operator reports:", complaints[len(complaints)-1])
	} else if log := t.After.Log; len(log) > 0 {
		f.Evidence += " " + a.sentence("Its log says:", log[len(log)-1])
	}
	return f
}

// remade finds a child that holds up its owner's deletion, and is made again as fast as the collector deletes it.
func (t *DeletionTrial) remade() []Finding {
	for _, child := range t.Before.Children {
		ref := refOf(child)
		times := len(filter(t.After.Writes(), func(w Action) bool {
			sameName := w.Object.Name == ref.Name || dig(child, "metadata", "generateName") != nil
			return w.Outcome == Created && w.Object.GroupKind() == ref.GroupKind() && sameName
		}))
		siblings := len(filter(t.Before.Children, func(c content) bool {
			stem := text(child, "metadata", "generateName")
			return stem != "" && text(c, "metadata", "generateName") == stem && refOf(c).Kind == ref.Kind
		}))
		if t.Foreground && times > mostRemade*max(siblings, 1) && dig(firstOwner(child), "blockOwnerDeletion") == true {
			return []Finding{{Severity: Error, Object: ref, Count: times, Evidence: fmt.Sprintf(
				"The sample was deleted %s. Each time the garbage collector deleted this child, the operator made "+
					"it again, and the deletion waits for it.", t.How)}}
		}
	}
	return nil
}

func (t *DeletionTrial) leaks(v Variation) []Finding {
	left := v.view(t.After)
	var found []Finding
	for _, id := range identitiesOf(left) {
		m := left[id]
		given := slices.ContainsFunc(t.Given, func(sample content) bool { return refOf(sample).sameObject(m.ref) })
		if given || v.isKept(m) {
			continue
		}
		why := "It has no owner."
		if owner := firstOwner(m.object); owner != nil {
			ownedBySample := slices.ContainsFunc(t.Before.Parents, func(p content) bool {
				return text(p, "metadata", "uid") == text(owner, "uid")
			})
			if !ownedBySample {
				continue // it stays with its owner
			}
			why = "It is cluster-scoped, so the garbage collector ignores its namespaced owner."
		}
		found = append(found, Finding{
			Cause: Leak, Severity: Warning, Object: m.ref, Count: 1,
			Evidence: fmt.Sprintf("The sample was deleted %s, and this child outlived it. %s", t.How, why),
		})
	}
	return found
}

// isRolledOut reports whether a change of an object's pod template replaces its Pods.
func isRolledOut(ref Ref) bool {
	return ref.GroupKind().Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, ref.Kind)
}
