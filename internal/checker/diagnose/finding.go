package diagnose

import "slices"

// Cause is why a controller does not go quiet, or goes quiet too soon.
type Cause string

// The causes. Scripts rely on these names.
const (
	Clock        Cause = "clock"
	Order        Cause = "order"
	Regenerated  Cause = "regenerated"
	Defaults     Cause = "defaults"
	Spelling     Cause = "spelling"
	Admission    Cause = "admission"
	Fight        Cause = "fight"
	Flip         Cause = "flip"
	ErrorText    Cause = "error-text"
	Recreate     Cause = "recreate"
	Growth       Cause = "growth"
	Children     Cause = "children"
	NoBackoff    Cause = "no-backoff"
	MissedWakeup Cause = "missed-wakeup"
	FailOpen     Cause = "fail-open"
	Unknown      Cause = "unknown"

	IgnoredEdit   Cause = "ignored-edit"
	Panic         Cause = "panic"
	CrashUnsafe   Cause = "crash-unsafe"
	StuckDeletion Cause = "stuck-deletion"
	Leak          Cause = "leak"
	Upgrade       Cause = "upgrade"
	Forbidden     Cause = "forbidden"
	FalseReady    Cause = "false-ready"
)

var advice = map[Cause]struct{ title, fix string }{
	Clock: {"a clock value is rewritten", "Change a timestamp only when the thing that it dates changes."},
	Order: {"the order is unstable",
		"Sort what comes from a map, a set or a remote list before you render, hash or compare it."},
	Regenerated: {"a secret or identity is regenerated", "Generate the value once, store it and read it back. " +
		"Verify a salted hash instead of computing it again, and recover from a surviving copy."},
	Defaults: {"server defaults are rewritten",
		"Set and compare only the fields that you own, or use server-side apply."},
	Spelling: {"the same value is written again",
		"Compare by meaning (equality.Semantic, Quantity.Cmp), leave empty values out, and write only on a difference."},
	Admission: {"the server alters or prunes the write",
		"Compare against a dry run or give up the field. If it is pruned, ship a CRD that matches the code."},
	Fight: {"two writers fight over a field", "Give each field one owner. Merge labels, annotations and list " +
		"items instead of replacing them, and leave a scaled replica count alone."},
	Flip: {"a state flips and flips back",
		"Compute the state in memory and write it once. Report progress only for a new generation."},
	ErrorText: {"an error message keeps changing",
		"Keep a stable reason and message in status, and send request IDs, addresses and times to the log."},
	Recreate: {"an object is deleted and made again",
		"Update in place, recreate only when an immutable field really differs, and record that one-off work is done."},
	Growth: {"an object grows without bound", "Replace entries by key, drop stale ones, and cap the length."},
	Children: {"children are duplicated",
		"Give children deterministic names, or track pending creates. Look for them where you create them."},
	NoBackoff: {"work is repeated without back-off",
		"Return the error to a rate-limited queue, watch instead of polling, and do not retry a permanent error."},
	MissedWakeup: {"a change does not wake the operator", "Watch everything that you read or write. A generation filter " +
		"hides labels, annotations, finalizers and status, so filter each watch by itself, and requeue after your own " +
		"metadata write."},
	FailOpen: {"a failure is taken for an answer",
		"Treat only \"not found\" as absence. On any other error stop the pass, and never prune from an incomplete list."},
	Unknown: {"an object keeps changing",
		"Find what the value is computed from. It should change only when an input does."},

	IgnoredEdit: {"an edit of the spec is ignored", "Apply the whole desired object, and prune what is no longer " +
		"wanted. Do not compare by \"is a subset of\", merge into the live map, or take zero for absent."},
	Panic: {"a valid spec kills the operator", "Expect every optional field to be absent, and every list to be " +
		"empty. Have the CRD refuse what the code cannot take."},
	CrashUnsafe: {"a crash between two writes does lasting harm", "Let each step check its own result, not that " +
		"of the step before, and treat \"already exists\" as done."},
	StuckDeletion: {"a deletion does not end", "Stop reconciling once there is a deletionTimestamp, and let a " +
		"finalizer go on without what is gone."},
	Leak: {"a deletion leaves something behind", "Give the child an owner reference, or delete it in a " +
		"finalizer. A namespaced object cannot own a cluster-scoped one."},
	Upgrade: {"an upgrade disturbs workloads", "Keep versions and new labels out of selectors, claim templates " +
		"and pod templates."},
	Forbidden: {"the operator's role is too small", "Add the permission to the role that you ship."},
	FalseReady: {"the status claims too much", "Report Ready for a generation only once its writes have " +
		"succeeded and its workloads have rolled out."},
}

// Title describes the cause in a few words.
func (c Cause) Title() string { return advice[c].title }

// Fix is the usual remedy.
func (c Cause) Fix() string { return advice[c].fix }

// Valid reports whether c is one of the causes.
func (c Cause) Valid() bool { _, ok := advice[c]; return ok }

// Severity tells a fault from mere waste.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one fault, however many objects have it.
type Finding struct {
	Cause    Cause    `json:"cause"`
	Severity Severity `json:"severity"`
	// Object is the one wrongly written or left stale.
	Object Ref `json:"object"`
	// Others are further objects with the same fault; at most maxOthers are listed.
	Others   []Ref    `json:"others,omitempty"`
	Paths    []string `json:"paths"`
	Writers  []string `json:"writers"`
	Evidence string   `json:"evidence"`
	// Example is a short before-and-after.
	Example *Change `json:"example,omitempty"`
	// Provocation is the name of the episode that showed the fault.
	Provocation string `json:"provocation,omitempty"`
	// Count is how many writes or requests bear the finding out.
	Count int    `json:"count"`
	Fix   string `json:"fix"`
	// Reproduce is the shortest way to see the fault again, if it takes a step of the user's.
	Reproduce string `json:"reproduce,omitempty"`

	// derived marks a digest, which follows whatever it is a digest of.
	derived bool
	// foreign marks a fight with the observer's second writer, which is one fault on whatever kind.
	foreign bool
	// spins marks a loop that needs no poke, and atRest one that needs no failure either.
	spins, atRest bool
	// unprompted marks changes that came with no new input, failure or second writer.
	unprompted bool
	// noOp marks writes that changed nothing, and vague those of them that show no reason.
	noOp, vague bool
	// retried marks a request that keeps failing.
	retried bool
	// consequences are the findings that were left out because this one may explain them.
	consequences []Finding
}

const (
	maxOthers  = 20
	maxPaths   = 12
	maxWriters = 8
)

func (f *Finding) absorb(g *Finding) {
	f.Paths = union(f.Paths, g.Paths, maxPaths)
	f.Writers = union(f.Writers, g.Writers, maxWriters)
	f.Others = union(f.Others, g.Others, maxOthers)
	f.addConsequences(g.consequences...)
	if g.Object == f.Object {
		f.Count = max(f.Count, g.Count)
		return
	}
	f.Count += g.Count
	f.Others = union(f.Others, []Ref{g.Object}, maxOthers)
}

// union appends to set what it lacks of more, up to a limit. The result is never nil.
func union[T comparable](set, more []T, limit int) []T {
	if set == nil {
		set = []T{}
	}
	for _, v := range more {
		if len(set) < limit && !slices.Contains(set, v) {
			set = append(set, v)
		}
	}
	return set
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}
