package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// EditTrial is one edit of a sample, beside a fresh create of the spec that it leads to.
type EditTrial struct {
	Sample Ref
	// Path is the edited field, and Old and New its values. An absent one is nil.
	Path     string
	Old, New any
	// Edit is as in "the removal of .spec.tls".
	Edit string
	// Before and After are the states around the edit.
	Before, After, Fresh Snapshot
	// Updated holds the children that any edit has changed.
	Updated map[Ref]bool
}

// JudgeEdit returns a finding for each place at which the edit left a child otherwise than a fresh create does.
//
// What the edit changed and a fresh create has as it was before, such as a revision or a restart stamp, is history.
func (a *Analyzer) JudgeEdit(t EditTrial, v Variation) []Finding {
	if t.Fresh.complainsMoreThan(t.Before) || len(t.Fresh.rejections()) > 0 {
		return nil // the spec is no good in any case
	}
	if t.After.complainsMoreThan(t.Fresh) && len(t.After.rejections()) == 0 {
		return nil // the operator has turned the edit down
	}
	c := editComparison{a, t, v, v.view(t.Before), v.view(t.After), v.view(t.Fresh)}
	var found []Finding
	for _, id := range identitiesOf(c.after, c.fresh) {
		if !c.isHistory(id) {
			found = append(found, c.compare(id)...)
		}
	}
	if len(found) == 0 {
		found = slices.Concat(c.overwritten(), c.unreached())
	}
	for i := range found {
		c.qualify(&found[i])
	}
	return blame(found, IgnoredEdit, t.Before, t.After)
}

type editComparison struct {
	analyzer *Analyzer
	EditTrial
	variation            Variation
	before, after, fresh view
}

func (c *editComparison) compare(id identity) []Finding {
	before, after, fresh := c.before[id], c.after[id], c.fresh[id]
	whole := func(m *member, format string) []Finding {
		return []Finding{{Severity: Error, Object: m.ref, Count: 1, Evidence: fmt.Sprintf(format, c.Edit)}}
	}
	switch {
	case after == nil:
		return whole(fresh, "After %s this child is missing. A fresh create of the same spec has it.")
	case fresh == nil && before != nil && !c.mayStay(after):
		return whole(after, "After %s this child is still there. A fresh create of the same spec does not have it.")
	case fresh == nil:
		return nil
	case before != nil && after.count == before.count && after.count != fresh.count:
		return whole(after, "After %s there are as many of these as before. A fresh create has another number.")
	case after.count != fresh.count:
		return nil
	}
	var was leaves
	if before != nil {
		was = before.leaves
	}
	var found []Finding
	retired := retiredItems(was, after.leaves, fresh.leaves)
	for _, at := range placesOf(after.leaves, fresh.leaves) {
		old, got, want := was[at], after.leaves[at], fresh.leaves[at]
		if slices.ContainsFunc(retired, func(item string) bool { return strings.Contains(at.path, item) }) {
			continue
		}
		// What is created paused lacks what the operator did before the pause.
		if got.same(want) || c.keepsHistory(after, at) || !want.present && pauseField.MatchString(c.Path) {
			continue
		}
		f := c.analyzer.difference(after, at, got, want)
		switch {
		case got.same(old):
			f.Evidence = fmt.Sprintf("After %s, the child's %s is as it was (Before). "+
				"A fresh create of the same spec has it otherwise (After).", c.Edit, at.path)
		case got.present && (old.same(want) || got.looksGenerated() || want.looksGenerated()):
			continue
		default:
			f.Severity = Warning
			f.Evidence = fmt.Sprintf("After %s, the child's %s has changed (Before), but not to what a fresh "+
				"create of the same spec has (After).", c.Edit, at.path)
		}
		if immutable.MatchString(after.kind+at.path) || isSecret(after.ref) && got.named && got.present && want.present {
			f.Severity = Warning // it takes more than an update, so the operator may mean to leave it
		}
		found = append(found, f)
	}
	return found
}

var (
	finished  = regexp.MustCompile(`(?i)^(completed?|succeeded|done|finished)$`)
	classKind = regexp.MustCompile(`(Class|Template)$`)
)

// qualify turns an error into a warning where the operator may have a reason, and adds what the server said.
func (c *editComparison) qualify(f *Finding) {
	doubt := ""
	_, switched := c.Old.(bool)
	switch {
	case c.After.complainsMoreThan(c.Fresh):
		doubt = "The operator reports that it failed."
	case finished.MatchString(text(c.Before.parent(c.Sample), "status", "phase")):
		doubt = "The sample's work may be over."
	case classKind.MatchString(c.Sample.Kind):
		doubt = "A class or a template often counts only when its users are created."
	case c.New == nil && slices.Equal(f.Paths, []string{".spec.replicas"}):
		doubt = "The operator may mean to leave the count to an autoscaler."
	case c.After.Unready() && !c.Fresh.Unready():
		doubt = "The sample is not ready."
	case c.After.Unready() && (!c.Updated[f.Object] || len(f.Paths) == 0):
		doubt = "The sample is not ready, and the operator may be waiting for that."
	case f.Object.Kind == "Pod":
		doubt = "Pods do not run here, and the operator may be waiting for that."
	case len(c.After.rejections()) == 0 && slices.ContainsFunc(c.After.Log, refusalWords.MatchString):
		doubt = "The operator's log may give a reason, but its status does not."
	case len(c.Fresh.Writes()) == 0 && isScalar(c.Old) && !switched:
		doubt = "The operator did nothing for the fresh create, so it may take this spec for incomplete."
	}
	if doubt != "" && f.Severity == Error {
		f.Severity, f.Evidence = Warning, f.Evidence+" "+doubt
	}
	for _, refused := range c.After.rejections() {
		if refused.Object.sameObject(f.Object) {
			f.Evidence += " " + c.analyzer.sentence("The server refused the write:", refused.Message)
		}
	}
}

func isScalar(v any) bool {
	switch v.(type) {
	case nil, content, []any:
		return false
	}
	return true
}

// overwritten finds an operator that writes the old value back into the spec. Go does that to a false or a zero that
// omitempty drops from an update, if the CRD has a default.
func (c *editComparison) overwritten() []Finding {
	if !isScalar(c.New) || !isScalar(c.Old) {
		return nil
	}
	for _, s := range []Snapshot{c.After, c.Fresh} {
		for _, w := range s.Writes() {
			i := slices.IndexFunc(w.Changes, func(change Change) bool { return change.Path == c.Path })
			now := leavesOf(s.parent(c.Sample))[place{path: c.Path}]
			if i < 0 || !w.Object.sameObject(c.Sample) || now.text == render(c.New) {
				continue
			}
			f := Finding{Severity: Warning, Object: c.Sample, Paths: []string{c.Path}, Example: &w.Changes[i], Count: 1}
			f.Evidence = fmt.Sprintf("The operator's %s of the sample replaces the value given for %s.", w.Verb, c.Path)
			if c.New == false { // unlike a zero, that is never a way to ask for the default
				f.Severity = Error
			}
			return []Finding{f}
		}
	}
	return nil
}

var lastKey = regexp.MustCompile(`[\w-]*\W*$`)

// unreached finds a value that a child had from the spec, and whose successor it lacks even after a fresh create.
// A zero that is taken for absent does that.
func (c *editComparison) unreached() []Finding {
	if !isScalar(c.Old) || !isScalar(c.New) {
		return nil
	}
	old, next := render(c.Old), render(c.New)
	var found []Finding
	for _, id := range identitiesOf(c.before) {
		before, after := c.before[id], c.after[id]
		if after == nil || c.isHistory(id) {
			continue
		}
		for _, at := range placesOf(before.leaves, after.leaves) {
			was, is := before.leaves[at], after.leaves[at]
			if holds(is, next) && !holds(was, next) || holds(was, old) && !is.present && isZero(c.New) {
				return nil
			}
			key := lastKey.FindString(at.path)
			if at.part != "" {
				key, _, _ = strings.Cut(strings.TrimLeft(at.part, "-"), "#")
			}
			// A small number or a switch may be there by chance, so it must have moved, or have the field's name.
			follows := !is.same(was) || strings.EqualFold(key, lastKey.FindString(c.Path)) || len(old) > len("false")
			if holds(was, old) && follows && !c.keepsHistory(after, at) {
				f := c.analyzer.difference(after, at, is, leaf{text: next, present: true, named: was.named})
				f.Severity = Warning
				f.Evidence = fmt.Sprintf("The child's %s had the value of %s. After an edit it has another (Before) "+
					"than the new one (After), as in a fresh create.", at.path, c.Path)
				found = append(found, f)
			}
		}
	}
	return found
}

// holds reports whether a leaf is this value, or a line that assigns it.
func holds(l leaf, value string) bool {
	rest := strings.Trim(strings.TrimPrefix(l.text, firstWord.FindString(l.text)), `=: ";`)
	return l.present && (l.text == value || rest == value)
}

func isZero(v any) bool {
	n, isNumber := number(v)
	return v == false || isNumber && n == 0
}
