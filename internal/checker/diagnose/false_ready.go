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
	other, available := newDissent(t.Before.parent(t.Sample), sample), path == availablePath
	switch {
	case available && other != "":
		return nil
	case available:
		f.Severity, f.Evidence = Warning,
			f.Evidence+" Available may only mean that the old Pods serve, but nothing else tells."
	case other != "":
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

const availablePath = ".status.conditions[type=Available]"

// readyClaim returns where a status says that its object is ready, and for which generation.
func readyClaim(status any) (path string, generation any) {
	conditions, _ := dig(status, "conditions").([]any)
	byType, generation := byKey(conditions, "type"), dig(status, "observedGeneration")
	name := "Ready"
	if byType[name] == nil {
		for _, key := range []string{"phase", "state", "status"} {
			if text(status, key) == "Ready" {
				return ".status." + key, generation
			}
		}
		if dig(status, "ready") == true {
			return ".status.ready", generation
		}
		name = "Available"
	}
	if text(byType[name], "status") != "True" {
		return "", nil
	}
	if own := dig(byType[name], "observedGeneration"); own != nil {
		generation = own
	}
	return item(".status.conditions", "type", name), generation
}

// newDissent returns the type of a condition that has turned to report a failure, or work under way.
func newDissent(before, after content) string {
	was, _ := dig(before, "status", "conditions").([]any)
	conditions, _ := dig(after, "status", "conditions").([]any)
	for _, c := range conditions {
		name, dissent := text(c, "type"), "False"
		if underWay.MatchString(name) || negativeCondition.MatchString(name) {
			dissent = "True"
		}
		if text(c, "status") == dissent && text(byKey(was, "type")[name], "status") != dissent {
			return name
		}
	}
	return ""
}
