package diagnose

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// refusalWords are those with which an operator turns down a spec.
	refusalWords = regexp.MustCompile(`(?i)invalid|immutable|unsupported|not (yet )?(supported|allowed|permitted)|` +
		`cannot|can't|must |ignor(ed|ing)|reject|refus|requires? `)
	// panicLine matches what Go, Rust, Python, Java and JavaScript print for a fault of the code, caught or not.
	panicLine = regexp.MustCompile(`Observed a panic|(?i:recovered from (a )?panic)|\bpanic: |panicked at|` +
		`runtime error: (invalid memory|index out|slice bounds|integer divide)|assignment to entry in nil map|` +
		`\b(Key|Index|Type|Attribute|ZeroDivision|UnboundLocal)Error[:(]|` +
		`\b(NullPointer|\w*IndexOutOfBounds|ClassCast|Arithmetic|NoSuchElement)Exception\b`)
	panicCause = regexp.MustCompile(`runtime error: [^"\[]*|assignment to entry in nil map`)
	// recovered matches the field in which controller-runtime logs the value.
	recovered = regexp.MustCompile(`\bpanic"?[=:] ?"((?:[^"\\]|\\.)+)"`)
	// passingTrouble ends by itself.
	passingTrouble = regexp.MustCompile(`has been modified|already exists|(?i:conflict)|\b409\b|settle check injected`)
)

// Notable reports whether a line of an operator's log may bear on a trial.
func Notable(line string) bool {
	return IsPanic(line) || (errorWords.MatchString(line) || refusalWords.MatchString(line) ||
		strings.Contains(line, "Error") || unreachable.MatchString(line)) && !passingTrouble.MatchString(line) &&
		!goodNews.MatchString(line)
}

// IsPanic reports whether a line of an operator's log tells of a panic, or of an exception that amounts to one.
func IsPanic(line string) bool { return panicLine.MatchString(line) }

// PanicText returns the part of such a line that says what went wrong.
func PanicText(line string) string {
	if cause := panicCause.FindString(line); cause != "" {
		return strings.TrimSpace(cause)
	}
	if field := recovered.FindStringSubmatch(line); field != nil {
		return field[1]
	}
	if at := panicLine.FindStringIndex(line); at != nil {
		return line[strings.LastIndexAny(line[:at[0]], " \t")+1:]
	}
	return line
}

// complaints returns what the operator reports as wrong, in the parents' status or in Events.
func (s Snapshot) complaints() []string {
	var found []string
	for _, p := range s.Parents {
		if says := statementOf(p["status"]); says.readiness == failed || says.readiness == complaining {
			found = append(found, says.String())
		}
		conditions, _ := dig(p, "status", "conditions").([]any)
		for _, c := range conditions {
			if says := conditionStatement(c, false); says.readiness != unstated {
				found = append(found, says.String())
			}
		}
		status := leavesOf(content{"status": p["status"]})
		for _, at := range placesOf(status) {
			if value := status[at].timeless; refusalWords.MatchString(value) {
				found = append(found, value)
			}
		}
	}
	for _, a := range s.Actions {
		if a.Event {
			found = append(found, a.Message)
		}
	}
	return filter(found, func(complaint string) bool { return !passingTrouble.MatchString(complaint) })
}

// complainsMoreThan reports whether the operator has a complaint here that it has not in the other snapshot.
func (s Snapshot) complainsMoreThan(other Snapshot) bool {
	known := other.complaints()
	return slices.ContainsFunc(s.complaints(), func(complaint string) bool {
		return !slices.ContainsFunc(known, func(k string) bool {
			return digits.ReplaceAllString(k, "") == digits.ReplaceAllString(complaint, "")
		})
	})
}

// rejections returns the writes that the server refused for their content, and that no write of the object followed.
func (s Snapshot) rejections() []Action {
	var standing []Action
	for _, a := range s.Actions {
		if a.rejected() || a.Landed() {
			standing = slices.DeleteFunc(standing, func(b Action) bool { return b.Object == a.Object })
		}
		if a.rejected() {
			standing = append(standing, a)
		}
	}
	return standing
}

// Panic returns the finding for a spec on which the operator panicked. path is the edited field, if any.
func (a *Analyzer) Panic(sample Ref, path, after, line string, exited bool) Finding {
	f := Finding{Cause: Panic, Severity: Error, Object: sample, Count: 2}
	if path != "" {
		f.Paths = []string{path}
	}
	f.Evidence = "The operator panicked after " + after + ", which the server accepted."
	if exited {
		f.Evidence = "The operator exited after " + after + ", which the server accepted."
	}
	if line != "" {
		f.Evidence += " " + a.sentence("Its log says:", PanicText(line))
	}
	return f
}
