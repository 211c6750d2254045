package diagnose

import (
	"fmt"
	"regexp"
	"slices"
)

// pruning sums up the writes of one object from whose status the server dropped a field.
type pruning struct {
	// n counts them all, and changing those that changed something else.
	n, changing int
	paths       []string
	writers     []string
	example     *Change
	provocation string
}

func (a *Analyzer) notePruning(o *object, x *Exchange, in intent, found []mismatch, deltas []delta) {
	if mode := a.episode.mode; in.object == nil || mode != Passive && !mode.harmless() {
		return
	}
	// A write of the main resource changes the status only if the kind has no such subresource.
	if x.Subresource == "" && slices.ContainsFunc(deltas, func(d delta) bool { return Under(d.path, ".status") }) {
		found = in.droppedStatus(x.Stored)
	}
	dropped := slices.DeleteFunc(slices.Clone(found), func(m mismatch) bool {
		return m.shape != Altered || m.stored != nil || empty(m.asked) || !Under(m.path, ".status")
	})
	if len(dropped) == 0 {
		return
	}
	p := &o.pruning
	if p.n == 0 {
		p.example, p.provocation = a.describeMismatch(o, dropped[0]), a.episode.name
	}
	p.n++
	if len(deltas) > 0 {
		p.changing++
	}
	p.paths, p.writers = union(p.paths, pathsOf(dropped), maxPaths), union(p.writers, []string{x.Writer}, maxWriters)
}

func (p pruning) finding(ref Ref) Finding {
	return Finding{
		Cause: Admission, Severity: Warning, Object: ref, Paths: slices.Clone(p.paths), Writers: slices.Clone(p.writers),
		Example: p.example, Count: p.n, Provocation: p.provocation,
		Evidence: fmt.Sprintf("The server dropped it from %d writes, so the operator never reads it back.", p.n),
		Fix:      "Add the field to the CRD's schema, or generate the CRD again so that it matches the code.",
	}
}

// recordPath matches the fields in which an operator remembers what it has done.
var recordPath = regexp.MustCompile(`(?i)generation|hash|checksum|digest|version|revision|observed|applied|last|` +
	`done|initiali[sz]ed|created|deployed|provisioned|(name|ref|id)"?\]?$`)

// blamePruning names a pruned status field as the cause of the loops that go on for want of it. A stamp, a flip or
// a growing list is then no finding of its own. A lost password or a duplicated child still is.
func (o *object) blamePruning(found []Finding) []Finding {
	p := o.pruning
	if p.n < 2 {
		return found
	}
	records := slices.ContainsFunc(p.paths, recordPath.MatchString)
	var out []Finding
	for _, f := range found {
		stamp := f.Cause == Clock || f.Cause == Unknown
		symptom := stamp || f.Cause == Flip || f.Cause == Growth
		harm := f.Cause == Regenerated || f.Cause == Recreate || f.Cause == Children
		likely := stamp && f.Object == o.ref || records && (symptom || harm)
		if f.Severity != Error || !f.unprompted || 2*p.n < f.Count || !likely {
			out = append(out, f)
			continue
		}
		root := p.finding(o.ref)
		root.Severity, root.Provocation, root.spins, root.atRest = Error, f.Provocation, f.spins, f.atRest
		root.Evidence += fmt.Sprintf(" It does the work again in each pass, and so %s of %s changed %d times.",
			f.Paths[0], f.Object, f.Count)
		if harm {
			out = append(out, f)
		} else {
			root.addConsequences(f)
		}
		out = append(out, root)
	}
	return out
}
