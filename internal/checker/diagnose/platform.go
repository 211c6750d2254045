package diagnose

import (
	"fmt"
	"slices"
)

// Confirmations is how often in a row a writer must do something before it counts as a habit, not as a repair.
const Confirmations = 3

// Rewrites counts the writes of one workload while its inputs stay as they are.
type Rewrites struct {
	// Written counts the wake-ups that led to a write, and Changed those after which the workload had
	// another spec or was another object.
	Written, Changed int
	// AtRest counts the writes in the few seconds after the last wake-up.
	AtRest int
}

// JudgeAdmission compares a workload's writes under admission that adds to it with those before.
// It returns the severity and evidence of an [Admission] finding, or no severity.
func JudgeAdmission(control, admitted Rewrites) (Severity, string) {
	const (
		once = "Once admission added resources, a sidecar and a toleration, as platforms do, the operator "
		// loop is more writes than a back-off that is well under way makes in a few seconds.
		loop = 4
	)
	switch {
	case admitted.AtRest >= loop && admitted.AtRest > 3*control.AtRest:
		return Error, once + fmt.Sprintf("never came to rest: it wrote %d more times while left alone.",
			admitted.AtRest)
	case admitted.Changed >= Confirmations && control.Changed == 0:
		return Error, once + "replaced or rolled it at each wake-up. Without admission it does not."
	case admitted.Written >= Confirmations && control.Written == 0:
		return Warning, once + "wrote it again at each wake-up, to no effect. Without admission it does not."
	}
	return "", ""
}

// Removal is an item that a second writer added to a list or a selector, and the operator took out.
type Removal struct {
	Object       Ref
	Path, Writer string
	// AddedBy says who adds such an item on real clusters.
	AddedBy string
	// Harmful is set if they put it back at once, or if something is lost without it.
	Harmful bool
	// Times counts how often it was taken out.
	Times int
}

// JudgeRemovals returns the findings about one object's items that were taken out whenever they were added.
// If it is known to lose others' labels too, all its metadata is replaced, which is one fault.
func JudgeRemovals(removals []Removal, known []Finding) []Finding {
	var found []Finding
	for _, r := range removals {
		losesLabels := slices.ContainsFunc(known, func(f Finding) bool {
			return f.foreign && f.Severity == Error && f.under(".metadata") &&
				(f.Object == r.Object || slices.Contains(f.Others, r.Object))
		})
		if r.Times < Confirmations || losesLabels && Under(r.Path, ".metadata") {
			continue
		}
		evidence := fmt.Sprintf("A second writer added an item %d times, and the operator removed it each time. %s",
			r.Times, r.AddedBy)
		if last := len(found) - 1; last >= 0 && found[last].Evidence == evidence {
			found[last].Paths = append(found[last].Paths, r.Path)
			continue
		}
		severity := Warning
		if r.Harmful {
			severity = Error
		}
		found = append(found, Finding{
			Cause: Fight, Severity: severity, Object: r.Object, Paths: []string{r.Path}, Count: r.Times,
			Writers: []string{r.Writer, "settle-check"}, Evidence: evidence, foreign: true,
		})
	}
	return found
}

// SameJob reports whether a Job does the work of an earlier one:
// it has that one's name, or its owner and its containers.
func SameJob(earlier, job map[string]any) bool {
	same := func(path ...string) bool { return equal(dig(earlier, path...), dig(job, path...)) }
	return !same("metadata", "uid") && same("metadata", "namespace") &&
		(same("metadata", "name") || ownerOf(earlier) == ownerOf(job) && same("spec", "template", "spec"))
}

// ReadsSecret reports whether the spec of a Pod takes one key of a Secret as a variable or a file.
func ReadsSecret(podSpec map[string]any, name, key string) bool {
	list := func(v any, field string) []any {
		items, _ := dig(v, field).([]any)
		return items
	}
	mounts := func(source any, nameField string) bool {
		items := list(source, "items")
		return text(source, nameField) == name &&
			(len(items) == 0 || slices.ContainsFunc(items, func(item any) bool { return text(item, "key") == key }))
	}
	inVolume := func(volume any) bool {
		projects := func(source any) bool { return mounts(dig(source, "secret"), "name") }
		return mounts(dig(volume, "secret"), "secretName") ||
			slices.ContainsFunc(list(dig(volume, "projected"), "sources"), projects)
	}
	inVariable := func(variable any) bool {
		ref := dig(variable, "valueFrom", "secretKeyRef")
		return text(ref, "name") == name && text(ref, "key") == key || text(variable, "secretRef", "name") == name
	}
	inContainer := func(c any) bool {
		return slices.ContainsFunc(slices.Concat(list(c, "env"), list(c, "envFrom")), inVariable)
	}
	return slices.ContainsFunc(list(podSpec, "volumes"), inVolume) ||
		slices.ContainsFunc(slices.Concat(list(podSpec, "containers"), list(podSpec, "initContainers")), inContainer)
}
