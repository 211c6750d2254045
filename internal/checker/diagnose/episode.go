package diagnose

import "time"

// Marker is part of every label and annotation that the observer adds. A change that carries it is
// the observer's own edit passed along.
const Marker = "check.settle.dev/"

// InjectedID starts the request ID in the text of an injected failure.
const InjectedID = "settle-request-"

// Mode says what the observer is doing, and so which changes have no excuse.
type Mode int

// The modes.
const (
	// Passive is for an observer that does not know the inputs, and must go by rate and shape.
	Passive Mode = iota
	// Input means that inputs really changed: nothing is held against the writer.
	Input
	// Idle means that nothing is being done to the cluster.
	Idle
	// Poke means that objects get a new resourceVersion and no new content.
	Poke
	// Edit is Poke with a label and an annotation. It counts as Input if the writer uses them.
	Edit
	// Restart means that the writer was restarted at rest.
	Restart
	// CatchUp means that the writer was restarted after an input changed.
	CatchUp
	// Rival means that the observer keeps fields of its own on the writer's objects.
	Rival
	// Failing is Idle while some of the writer's requests are refused.
	Failing
	// WatchesHeld is Idle while the writer's watch events are held back. A timer goes on; a loop that wakes itself stops.
	WatchesHeld
	// Rewind means that the observer sets a stamp back, to see whether a change of it wakes its own writer.
	Rewind
)

// harmless reports whether the inputs stay as they were.
func (m Mode) harmless() bool { return m == Idle || m == Poke || m == Edit || m == Restart }

// undisturbed reports whether requests keep the writer's own pace.
func (m Mode) undisturbed() bool { return m == Passive || m == Idle || m == Failing }

type episode struct {
	name       string
	mode       Mode
	start, end time.Time
	pokes      int
	// used records that an Edit was input after all: the writer copied it, hashed it or removed it.
	used bool
	// conflict is when the writer last lost a race for an object.
	conflict time.Time
}

func (e *episode) pokeGap() time.Duration {
	return e.end.Sub(e.start) / time.Duration(max(e.pokes, 1))
}

// Begin starts an episode, which lasts until the next. Its name becomes the Provocation of findings.
func (a *Analyzer) Begin(now time.Time, name string, mode Mode) {
	a.Advance(now)
	a.closeRepeats()
	a.provoked = true
	a.episode = &episode{name: name, mode: mode, start: now, end: now}
	a.setup.over = a.setup.over || mode == Edit || mode == Rival || mode == Failing
	switch mode {
	case Poke, Edit:
		if a.lastWake == nil {
			a.firstWake = now
		}
		a.lastWake = a.episode
	case WatchesHeld:
		a.watchesHeld = a.episode
	case Restart:
		a.lastRestart = a.episode
	default:
	}
}

// Poked counts one round of pokes in the current episode.
func (a *Analyzer) Poked() { a.episode.pokes++ }

// Advance tells the analyzer that time has passed without an exchange.
func (a *Analyzer) Advance(now time.Time) {
	if now.After(a.now) {
		a.now = now
		a.episode.end = now
	}
}
