package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Merge folds findings so that one fault is one finding, drops the symptoms of another finding, and
// sorts errors first. Findings of different writers stay apart if byWriter is set.
func Merge(findings []Finding, byWriter bool) []Finding {
	type fault struct {
		cause                  Cause
		severity               Severity
		kind, subject, writers string
	}
	merged := []Finding{}
	index := map[fault]int{}
	for _, f := range rootsOf(findings, byWriter) {
		key := fault{cause: f.Cause, severity: f.Severity, subject: f.foughtOver()}
		switch {
		case f.foreign || f.Cause == NoBackoff:
		case f.Reproduce != "": // the result of a trial, which is folded already
			key.kind, key.subject = f.Object.String(), f.Reproduce
		case slices.ContainsFunc(findings, func(g Finding) bool { return sameStamp(&f, &g) }):
			key.kind = f.Paths[0]
		default:
			key.kind = f.Object.GroupKind().String()
		}
		if byWriter {
			key.writers = strings.Join(f.Writers, "\n")
		}
		if i, ok := index[key]; ok {
			merged[i].absorb(&f)
			continue
		}
		index[key] = len(merged)
		f.Paths = union(nil, f.Paths, maxPaths)
		f.Writers = union(nil, f.Writers, maxWriters)
		f.Others = slices.Clone(f.Others)
		f.Fix = cmp.Or(f.Fix, f.Cause.Fix())
		merged = append(merged, f)
	}
	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return merged
}

// rootsOf returns the findings that no other explains, each with those that it may have caused.
func rootsOf(findings []Finding, byWriter bool) []Finding {
	counts := func(root, symptom *Finding) bool {
		return root.Severity == Error && (!byWriter || overlap(root.Writers, symptom.Writers))
	}
	var roots, symptoms []Finding
	for _, f := range findings {
		switch {
		case slices.ContainsFunc(findings, func(g Finding) bool { return counts(&g, &f) && restates(&g, &f) }):
		case slices.ContainsFunc(findings, func(g Finding) bool { return counts(&g, &f) && explains(&g, &f) }):
			symptoms = append(symptoms, f)
		default:
			roots = append(roots, f)
		}
	}
	for _, f := range symptoms {
		i := slices.IndexFunc(roots, func(g Finding) bool { return counts(&g, &f) && explains(&g, &f) })
		if i >= 0 {
			roots[i].addConsequences(f)
		}
	}
	return roots
}

// Consequences returns the findings that were left out because f may explain them. Whoever sets f aside must show them.
func (f *Finding) Consequences() []Finding { return slices.Clone(f.consequences) }

func (f *Finding) addConsequences(more ...Finding) {
	room := min(len(more), maxOthers-len(f.consequences))
	f.consequences = slices.Concat(f.consequences, more[:room])
}

var fightSubject = regexp.MustCompile(`^\.metadata\.(labels|annotations)|^(\.spec|\.status|\.metadata)?\.\w+`)

// foughtOver names the part of an object that a fight is about. Labels and annotations are one, and so is a pod
// template, because one assignment replaces them. It is empty for other causes.
func (f *Finding) foughtOver() string {
	if f.Cause != Fight || len(f.Paths) == 0 {
		return ""
	}
	return strings.Replace(fightSubject.FindString(f.Paths[0]), ".annotations", ".labels", 1)
}

// under reports whether the finding's first path is in this part of the object.
func (f *Finding) under(root string) bool { return len(f.Paths) > 0 && Under(f.Paths[0], root) }

// sameStamp reports whether two kinds have one fault at one label or annotation, as a shared helper gives them.
func sameStamp(f, g *Finding) bool {
	return f.Cause == g.Cause && f.Severity == g.Severity && f.Object.GroupKind() != g.Object.GroupKind() &&
		(f.under(".metadata.annotations") || f.under(".metadata.labels")) && len(g.Paths) > 0 && f.Paths[0] == g.Paths[0]
}

// restates reports whether a warning is only a weaker sign of the fault that an error names.
func restates(root, warning *Finding) bool {
	switch {
	case warning.Severity != Warning:
		return false
	case root.Cause == NoBackoff && warning.Cause == NoBackoff:
		return true
	case root.Object.GroupKind() != warning.Object.GroupKind():
		return false
	case root.Cause == warning.Cause:
		return overlap(root.Paths, warning.Paths) || warning.noOp && root.under(managedFieldsPath)
	}
	// A time in whole seconds, or an order, often comes out as before. That write then changes nothing.
	byChance := root.Cause == Clock || root.Cause == Order || root.Cause == ErrorText
	samePart := warning.vague && root.under(".status") == warning.under(".status")
	return warning.noOp && root.Object == warning.Object && byChance && (samePart || overlap(root.Paths, warning.Paths))
}

// explains reports whether symptom may be only a consequence of root.
func explains(root, symptom *Finding) bool {
	switch {
	case symptom.Reproduce != "":
		return false
	case symptom.derived:
		// A status that flips may itself follow the rollouts that the digest starts.
		alternates := (root.Cause == Flip || root.Cause == Fight) && root.unprompted && !root.under(".status")
		restless := slices.Contains([]Cause{Clock, Order, Regenerated, Growth, Recreate}, root.Cause)
		return !root.derived && (alternates || restless)
	case symptom.Provocation == "":
		return false
	case (root.spins || root.Provocation == symptom.Provocation) && reportsOn(symptom, root):
		return true
	}
	// The harm of failing open is done again on each retry.
	return root.Cause == FailOpen && symptom.Cause != FailOpen && symptom.Cause != ErrorText &&
		symptom.Provocation == root.Provocation && root.Object.GroupKind() == symptom.Object.GroupKind()
}

// reportsOn reports whether status may only be following the rollouts of a child that keeps changing.
func reportsOn(status, child *Finding) bool {
	changes := len(child.Paths) > 0 && !child.noOp && !child.under(".status") && !child.under(managedFieldsPath)
	return (status.Cause == Flip || status.Cause == Unknown) && status.under(".status") &&
		changes && child.Object.GroupKind() != status.Object.GroupKind()
}

// withoutDrivenRepeats drops the repeated requests that are only the passes of a loop which something else drives.
// A write that changes nothing wakes nobody, so it is taken for the driver only if there is no other.
func withoutDrivenRepeats(findings []Finding) []Finding {
	during := func(f, driver *Finding) bool {
		return (driver.Provocation == f.Provocation || driver.Severity == Error && driver.atRest) &&
			(f.Provocation != "" || overlap(f.Writers, driver.Writers))
	}
	drivers := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool {
		return f.noOp && f.Severity == Error && slices.ContainsFunc(findings, func(g Finding) bool {
			sameFault := g.Object == f.Object && (g.Cause == f.Cause || g.under(managedFieldsPath))
			return g.Severity == Error && (g.spins && !g.noOp || g.retried) && !sameFault && during(&f, &g)
		})
	})
	return slices.DeleteFunc(slices.Clone(drivers), func(f Finding) bool {
		return f.Cause == NoBackoff && slices.ContainsFunc(drivers, func(g Finding) bool {
			return g.Cause != NoBackoff && g.spins && during(&f, &g)
		})
	})
}
