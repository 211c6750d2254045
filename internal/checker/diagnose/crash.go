package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Run is the state before a move, which is empty for a create, and the state in which it ended.
type Run struct{ Before, After Snapshot }

// CrashTrial is one move made twice: once undisturbed, and once with the operator killed on the way.
type CrashTrial struct {
	Unbroken, Crashed Run
	// Write is the last before the kill, and During names the move, as in "the create".
	Write  Action
	During string
	// Exits is set if the operator did not stay up after the kill.
	Exits bool
}

// JudgeCrash returns a finding for each way in which the two runs ended differently.
func (a *Analyzer) JudgeCrash(t CrashTrial, v Variation) []Finding {
	c := crashComparison{
		analyzer: a, CrashTrial: t, variation: v,
		wantBefore: v.view(t.Unbroken.Before), want: v.view(t.Unbroken.After),
		gotBefore: v.view(t.Crashed.Before), got: v.view(t.Crashed.After),
	}
	var found []Finding
	for _, id := range identitiesOf(c.want, c.got) {
		// Helm records a release that a crash has cut short, and goes on with the next.
		if !v.objects[id] && !strings.HasPrefix(id.name, "sh.helm.release.") {
			found = append(found, c.compare(id)...)
		}
	}
	found = append(found, c.partedCopies()...)
	if t.Exits {
		found = []Finding{{Severity: Error, Object: t.Write.Object, Evidence: "It then exits at each start."}}
	}
	for i := range found {
		found[i].Evidence = fmt.Sprintf("The operator was killed during %s, after %s, and started again. %s",
			t.During, t.Write, found[i].Evidence)
	}
	return blame(found, CrashUnsafe, t.Unbroken.After)
}

type crashComparison struct {
	analyzer *Analyzer
	CrashTrial
	variation                        Variation
	wantBefore, want, gotBefore, got view
}

func (c *crashComparison) compare(id identity) []Finding {
	want, got := c.want[id], c.got[id]
	whole := func(m *member, evidence string) []Finding {
		return []Finding{{Severity: Error, Object: m.ref, Count: 1, Evidence: evidence}}
	}
	switch {
	case got == nil:
		return whole(want, "This child is then missing. An unbroken run has it.")
	case want == nil && c.gotBefore[id] != nil:
		return whole(got, "This child is then still there. An unbroken run deletes it.")
	case want == nil && slices.ContainsFunc(c.Unbroken.After.Writes(), got.isDeletedBy):
		return whole(got, "This child is then still there. An unbroken run deletes it again.")
	case want == nil:
		return nil // the unbroken run may not have come as far yet
	case got.count != want.count:
		return whole(got, fmt.Sprintf("There are then %d of these. An unbroken run has %d.", got.count, want.count))
	case replaced(c.wantBefore[id], want) && c.gotBefore[id] != nil && !replaced(c.gotBefore[id], got):
		return whole(got, "This child is then the old one. An unbroken run replaces it.")
	}
	var found []Finding
	for _, at := range placesOf(want.leaves, got.leaves) {
		if severity := c.grade(id, at); severity != "" {
			f := c.analyzer.difference(got, at, got.leaves[at], want.leaves[at])
			f.Severity = severity
			f.Evidence = fmt.Sprintf("Its %s then ends otherwise (Before) than in an unbroken run (After).", at.path)
			found = append(found, f)
		}
	}
	return found
}

func (m *member) isDeletedBy(a Action) bool {
	return a.Outcome == Deleted && a.Object.sameObject(m.ref)
}

func replaced(before, after *member) bool {
	return before != nil && before.count == 1 && after.count == 1 && before.uid() != after.uid()
}

// pathTaken matches the parts of a status that tell how the operator got there, or how often. Any list may.
var pathTaken = regexp.MustCompile(`(?i:message|reason|history|attempt|retr(y|ies))|\.last[A-Z]|(\.c|C)ount$|\[`)

// grade says how much a difference at one place matters, or "" if there is none.
func (c *crashComparison) grade(id identity, at place) Severity {
	m := c.got[id]
	got, want := m.leaves[at], c.want[id].leaves[at]
	switch {
	case Under(at.path, ".status") && m.parent:
		return c.gradeStatus(m, at, got, want)
	case Under(at.path, ".status"), strings.Contains(at.path, "kopf"):
		return ""
	case Under(at.path, ".metadata.annotations") && got.present &&
		digits.ReplaceAllString(got.text, "0") == digits.ReplaceAllString(want.text, "0"):
		return "" // a count of the steps that were taken
	case !c.variation.varies(id, at) && !got.same(want):
		if !want.present && !leafOf(c.gotBefore[id], at).present {
			return "" // the trace of an extra step, such as a second rollout
		}
		return Error
	case at.part != "":
		return ""
	case want.present && !got.present:
		return Error
	}
	// A value that differs from run to run must still change if it does in an unbroken one, as a restart stamp does.
	was, wasUnbroken := leafOf(c.gotBefore[id], at), leafOf(c.wantBefore[id], at)
	if was.present && wasUnbroken.present && got.text == was.text && want.text != wasUnbroken.text {
		return Error
	}
	return ""
}

func (c *crashComparison) gradeStatus(m *member, at place, got, want leaf) Severity {
	switch {
	case got.same(want), !want.present, c.Unbroken.After.Unready() && !c.Crashed.After.Unready():
		return ""
	case c.Unbroken.After.Ready() && !c.Crashed.After.Ready() && isSummary(at.path):
		return Error
	case pathTaken.MatchString(at.path), at.part != "", got.present && c.variation.varies(m.identity, at):
		return ""
	case !got.present:
		return Error
	}
	return Warning
}

func isSummary(path string) bool {
	return slices.Contains([]string{".status.phase", ".status.state", ".status.status", ".status.ready"}, path) ||
		strings.HasSuffix(path, "].status")
}

func leafOf(m *member, at place) leaf {
	if m == nil {
		return leaf{}
	}
	return m.leaves[at]
}

// partedCopies finds a generated value that two children share after an unbroken run, and not after the crash.
func (c *crashComparison) partedCopies() []Finding {
	type holder struct {
		id identity
		at place
	}
	first := map[string]holder{}
	var found []Finding
	for _, id := range identitiesOf(c.want) {
		for _, at := range placesOf(c.want[id].leaves) {
			value := c.want[id].leaves[at]
			if !c.variation.varies(id, at) || len(value.text) < 8 || value.text != value.timeless || c.got[id] == nil {
				continue
			}
			original, isCopy := first[value.text]
			if !isCopy {
				first[value.text] = holder{id, at}
				continue
			}
			got, want := c.got[id].leaves[at], c.got[original.id].leaves[original.at]
			if got.present && want.present && got.text != want.text {
				found = append(found, Finding{
					Severity: Error, Object: c.got[id].ref, Paths: []string{at.path}, Count: 1,
					Evidence: fmt.Sprintf("Its %s then differs from %s of %s. After an unbroken run they are equal.",
						at.path, original.at.path, c.got[original.id].ref),
				})
			}
		}
	}
	return found
}
