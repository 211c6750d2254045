package check

import (
	"bytes"
	"slices"
	"sync"

	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	maxNotableLines = 200
	// maxLine is how much of a line is read. A structured log puts a whole stack trace on one.
	maxLine = 8 << 10
)

// notableLines keeps the lines of the operator's output that may bear on a trial.
type notableLines struct {
	mu sync.Mutex
	// on is set by the first reset, so that nothing is searched until a trial begins.
	on      bool
	partial []byte
	kept    []string
}

func (n *notableLines) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.on {
		return len(p), nil
	}
	for piece := range bytes.Lines(p) {
		n.partial = append(n.partial, piece[:min(len(piece), maxLine-len(n.partial))]...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		line := string(bytes.TrimSpace(n.partial))
		n.partial = n.partial[:0]
		// Panics have room of their own, which errors cannot use up.
		room := len(n.kept) < maxNotableLines || len(n.kept) < 2*maxNotableLines && diagnose.IsPanic(line)
		if room && diagnose.Notable(line) {
			n.kept = append(n.kept, line)
		}
	}
	return len(p), nil
}

func (n *notableLines) reset() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.on, n.kept = true, nil
}

func (n *notableLines) lines() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.kept)
}

// firstPanic returns the first line that tells of one, or "".
func firstPanic(log []string) string {
	if i := slices.IndexFunc(log, diagnose.IsPanic); i >= 0 {
		return log[i]
	}
	return ""
}
