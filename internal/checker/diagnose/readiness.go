package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// readiness is what an object's status says of it.
type readiness int

const (
	unstated readiness = iota
	// complaining means that only a lesser condition or a loose message reports a failure.
	complaining
	notReady
	failed
	ready
)

// summaryConditions speak for the whole object. The first that a status has is the one that counts.
var summaryConditions = []string{
	"Ready", "Available", "Succeeded", "Healthy", "Synced", "Reconciled", "ReconcileSuccess", "Successful",
	"Deployed", "Installed", "Programmed", "Accepted",
}

var (
	failureCondition = regexp.MustCompile(`^(Reconcil\w*|Release)?(Degraded|Failed|Failure|Error|Stalled|Invalid)$`)
	// negativeCondition matches the types for which False is the good news.
	negativeCondition = regexp.MustCompile(`Degraded|Fail|Error|Stalled|Invalid`)

	readyPhase   = regexp.MustCompile(`(?i)^(ready|running|active|available|healthy|succe\w+|completed?|done|ok|synced)$`)
	failedPhase  = regexp.MustCompile(`(?i)error|fail|invalid|degraded`)
	pendingPhase = regexp.MustCompile(`(?i)^(pending|waiting|blocked|not ?ready|creating|provisioning|initiali[sz]ing)`)
	goodNews     = regexp.MustCompile(`(?i)\b(no|without|0) ?(error|fail)`)
	absenceWords = regexp.MustCompile(`(?i)missing|notfound|does not exist|no matches for|error`)
)

func complains(s string) bool {
	return (errorWords.MatchString(s) || absenceWords.MatchString(s)) && !goodNews.MatchString(s)
}

// statement is a part of a status, such as one condition.
type statement struct {
	readiness
	// label is as in "Ready=False (Failed)".
	label, message string
}

func (s statement) String() string {
	if s.label == "" || s.message == "" {
		return s.label + s.message
	}
	return s.label + ": " + s.message
}

// statementOf returns the part of a status that says most about whether the object works.
// There is no standard for that, so it goes by the names that most operators use.
func statementOf(status any) statement {
	conditions, _ := dig(status, "conditions").([]any)
	var all []statement
	byType := byKey(conditions, "type")
	summary := slices.IndexFunc(summaryConditions, func(name string) bool { return byType[name] != nil })
	for _, c := range conditions {
		all = append(all, conditionStatement(c, summary >= 0 && text(c, "type") == summaryConditions[summary]))
	}
	message := cmp.Or(text(status, "message"), text(status, "reason"))
	for _, key := range []string{"error", "errorMessage", "failureMessage", "lastError"} {
		if s := text(status, key); s != "" {
			message = s
			all = append(all, statement{complaining, key, s})
		}
	}
	if complains(message) {
		all = append(all, statement{complaining, "", message})
	}
	for _, s := range phaseStatements(status, message) {
		// A phase such as Running may only mean that work has begun.
		if s.readiness != ready || summary < 0 {
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		return statement{}
	}
	return slices.MaxFunc(all, func(s, t statement) int { return cmp.Compare(s.readiness, t.readiness) })
}

func conditionStatement(c any, summary bool) statement {
	name, value, reason := text(c, "type"), text(c, "status"), text(c, "reason")
	s := statement{label: name + "=" + value, message: text(c, "message")}
	if reason != "" {
		s.label += " (" + reason + ")"
	}
	holds, complaint := strings.EqualFold(value, "true"), complains(reason+" "+s.message)
	switch {
	case summary && holds:
		s.readiness = ready
	case summary && complaint, holds && failureCondition.MatchString(name):
		s.readiness = failed
	case summary:
		s.readiness = notReady
	case negativeCondition.MatchString(name):
		if holds {
			s.readiness = complaining
		}
	case complaint:
		s.readiness = complaining
	}
	return s
}

func phaseStatements(status any, message string) []statement {
	var all []statement
	for _, key := range []string{"phase", "state", "status"} {
		phase := text(status, key)
		s := statement{label: key + " " + phase, message: message}
		switch {
		case readyPhase.MatchString(phase):
			s.readiness = ready
		case failedPhase.MatchString(phase) && !goodNews.MatchString(phase):
			s.readiness = failed
		case pendingPhase.MatchString(phase):
			s.readiness = notReady
		default:
			continue
		}
		all = append(all, s)
	}
	switch dig(status, "ready") {
	case true:
		all = append(all, statement{readiness: ready})
	case false:
		all = append(all, statement{notReady, "ready false", message})
	}
	return all
}
