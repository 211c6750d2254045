package check

import "context"

// provocation is one way to disturb a settled operator. It returns what it did, for the report.
type provocation struct {
	name string
	run  func(*run, context.Context) (string, error)
}

// provocations are in the order in which they run: those that leave no trace come first, and
// failed writes, after which an operator may back off for long, come last.
var provocations = []provocation{
	{"restart", (*run).provokeRestart},
	{"wake", (*run).provokeWake},
	{"fail-reads", (*run).provokeFailedReads},
	{"rival", (*run).provokeRival},
	{"inputs", (*run).provokeInputs},
	{"children", (*run).provokeChildren},
	{"delay", (*run).provokeDelay},
	{"fail-writes", (*run).provokeFailedWrites},
}

// unprovoked stands as the provocation of a fault that needed none.
const unprovoked = "none"

// Provocations returns the names that [Options.Only] and [Options.Skip] take.
func Provocations() []string {
	names := make([]string, len(provocations))
	for i, p := range provocations {
		names[i] = p.name
	}
	return names
}
