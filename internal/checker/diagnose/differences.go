package diagnose

import (
	"cmp"
	"slices"
)

// difference returns the finding for one place of a child. Before is what the child has, and After what it should.
func (a *Analyzer) difference(m *member, at place, got, want leaf) Finding {
	d := delta{path: at.path, old: got.value(), next: want.value(), named: got.named || want.named}
	shape := Other
	if random(got.text) || random(want.text) {
		shape = Fresh
	}
	example := a.describe(d, shape, isSecret(m.ref) && secretField(at.path))
	return Finding{Severity: Error, Object: m.ref, Paths: []string{at.path}, Example: &example, Count: 1}
}

// Confirmed returns the findings of a second run that the first had too, each with the lesser severity.
func Confirmed(first, second []Finding) []Finding {
	var both []Finding
	for _, f := range second {
		i := slices.IndexFunc(first, func(g Finding) bool {
			sameChild := g.Object.GroupKind() == f.Object.GroupKind() &&
				nameSuffix.ReplaceAllString(g.Object.Name, "") == nameSuffix.ReplaceAllString(f.Object.Name, "")
			return g.Cause == f.Cause && (g.Object == f.Object || sameChild) && slices.Equal(g.Paths, f.Paths)
		})
		if i >= 0 {
			f.Severity, f.Count = max(f.Severity, first[i].Severity), 2
			both = append(both, f)
		}
	}
	return both
}

// ApartFromLoops drops the differences in what other findings show to change without end. That has no end state.
func ApartFromLoops(differences, findings []Finding) []Finding {
	return filter(differences, func(d Finding) bool {
		return !slices.ContainsFunc(findings, func(loop Finding) bool {
			comesAndGoes := loop.Cause == Recreate || loop.Cause == Children
			samePlace := slices.ContainsFunc(loop.Paths, func(path string) bool {
				return len(d.Paths) > 0 && (d.under(path) || Under(path, d.Paths[0]))
			})
			sameKind := loop.Object.GroupKind() == d.Object.GroupKind()
			return loop.spins && loop.atRest && sameKind && (comesAndGoes || samePlace)
		})
	})
}

// Lead folds the differences of one trial into the finding that says most: an error before a warning, and a child
// before a status or a checksum that only follows it. It needs at least one.
func Lead(differences []Finding) Finding {
	rank := func(f Finding) int {
		switch {
		case f.under(".status"):
			return 2
		case len(f.Paths) > 0 && digestPath.MatchString(f.Paths[0]):
			return 1
		}
		return 0
	}
	sorted := slices.Clone(differences)
	slices.SortStableFunc(sorted, func(f, g Finding) int {
		return cmp.Or(cmp.Compare(f.Severity, g.Severity), cmp.Compare(rank(f), rank(g)))
	})
	lead := sorted[0]
	lead.Paths = slices.Clone(lead.Paths)
	for _, f := range sorted[1:] {
		switch {
		case f.Severity != lead.Severity:
		case f.Object == lead.Object:
			lead.Paths = union(lead.Paths, f.Paths, maxPaths)
		default:
			lead.Others = union(lead.Others, []Ref{f.Object}, maxOthers)
		}
	}
	return lead
}

// blame fills in what the findings of one trial share.
func blame(findings []Finding, cause Cause, snapshots ...Snapshot) []Finding {
	for i := range findings {
		findings[i].Cause, findings[i].Writers = cmp.Or(findings[i].Cause, cause), writers(snapshots...)
	}
	return findings
}
