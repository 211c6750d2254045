package diagnose

import (
	"fmt"
	"regexp"
	"slices"
)

// ReadyTrial is an edit that cannot take effect.
type ReadyTrial struct {
	Run
	Sample Ref
	// Path is the edited field.
	Path string
	// RolloutHeld means that the writes went through, and the workloads did not follow. Otherwise they were refused.
	RolloutHeld bool
}

// underWay matches the types of the conditions with which an operator says that it is not done.
var underWay = regexp.MustCompile(`Progress|Reconciling|Updating|Upgrading|RollingOut`)

// Obstacle says what kept the edit from taking effect, or "" if nothing did.
func (t ReadyTrial) Obstacle() string {
	for _, a := range t.After.Actions {
		switch {
		case a.Injected && !t.RolloutHeld:
			return a.String() + " was refused"
		case a.RollsPods() && t.RolloutHeld:
			return "no Pod of " + a.Object.String() + " had been updated"
		}
	}
	return ""
}

// JudgeReady returns a finding if the sample claims to be ready for the generation that the edit made.
func JudgeReady(t ReadyTrial) []Finding {
	sample, obstacle := t.After.parent(t.Sample), t.Obstacle()
	path, generation := readyClaim(sample["status"])
	if obstacle == "" || path == "" || !equal(generation, dig(sample, "metadata", "generation")) {
		return nil
	}
	f := Finding{Severity: Error, Object: t.Sample, Paths: []string{path}, Count: 1}
	f.Evidence = fmt.Sprintf("After an edit of %s, %s. Yet the status said that the new generation was ready.",
		t.Path, obstacle)
	if other := newDissent(t.Before.parent(t.Sample), sample); other != "" {
		f.Severity, f.Evidence = Warning, f.Evidence+" Only the condition "+other+" says otherwise."
	}
	return blame([]Finding{f}, FalseReady, t.Before, t.After)
}

// ClaimsReady reports whether a parent's status says for which generation it is ready.
func (s Snapshot) ClaimsReady() bool {
	return slices.ContainsFunc(s.Parents, func(p content) bool {
		_, generation := readyClaim(p["status"])
		return generation != nil
	})
}

// readyClaim returns where a status says that its object is ready, and for which generation. Available is no such
// claim, since the old Pods do serve.
func readyClaim(status any) (path string, generation any) {
	conditions, _ := dig(status, "conditions").([]any)
	generation = dig(status, "observedGeneration")
	if condition := byKey(conditions, "type")["Ready"]; condition != nil {
		if own := dig(condition, "observedGeneration"); own != nil {
			generation = own
		}
		if text(condition, "status") != "True" {
			return "", nil
		}
		return ".status.conditions[type=Ready]", generation
	}
	for _, key := range []string{"phase", "state", "status"} {
		if text(status, key) == "Ready" {
			return ".status." + key, generation
		}
	}
	if dig(status, "ready") == true {
		return ".status.ready", generation
	}
	return "", nil
}

// newDissent returns the type of a condition that has turned to report a failure, or work under way.
func newDissent(before, after content) string {
	was, _ := dig(before, "status", "conditions").([]any)
	conditions, _ := dig(after, "status", "conditions").([]any)
	for _, c := range conditions {
		name, holds := text(c, "type"), text(c, "status") == "True"
		bad := underWay.MatchString(name) || negativeCondition.MatchString(name)
		if holds == bad && text(c, "status") != text(byKey(was, "type")[name], "status") {
			return name
		}
	}
	return ""
}
