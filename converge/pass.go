package converge

import (
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/feed"
	"github.com/settle/settle/poll"
)

// A Pass is one run of a controller's function, and its way to the cluster. It
// is a client.Reader whose reads are remembered, and a poll.Reader.
//
// A pass sees each object once: reading it again gives the same version, or the
// pass's own later write. Writes are locked on that version. If one conflicts,
// return the error: the pass ends quietly and runs again.
//
// A Pass is not safe for concurrent use, and not valid after the function returns.
type Pass struct {
	*passState
	cluster Cluster
}

// passState is shared by the views that [Pass.In] returns.
type passState struct {
	controller *controller
	run        *track.Run
	follower
	state *objectState
	now   time.Time
	// original is the object of the pass as it was found, and obj is the author's copy.
	original, obj client.Object

	// seen holds each object as the pass knows it; nil if absent. Values are shared with the cache.
	seen map[seenKey]client.Object
	// replaced holds the versions that the pass has written over, of which the author may still have a copy.
	replaced map[seenKey][]client.Object
	written  map[*input][]client.ObjectKey
	// live holds the kinds that were read past the cache. They have no watch.
	live []*input
	childState

	after, minInterval time.Duration
	changed            bool
	changedPaths       []string
	otherWriters       []string
	conflict           bool
	// lostRace is the error of a Create that met an object which the cache lacks.
	lostRace error
	success  outcome
}

// follower is embedded under this name, so that it adds nothing to what a Pass exports.
type follower = feed.Func

type seenKey struct {
	input *input
	key   client.ObjectKey
}

var (
	_ client.Reader = (*Pass)(nil)
	_ poll.Reader   = (*Pass)(nil)
)

func newPass(c *controller, run *track.Run, reader poll.Reader) *Pass {
	return &Pass{cluster: c.home, passState: &passState{
		controller: c, run: run,
		follower: func(f feed.Feed) {
			feed.Follow(reader, f)
			run.Follow(f)
		},
		seen: map[seenKey]client.Object{}, replaced: map[seenKey][]client.Object{},
		written: map[*input][]client.ObjectKey{},
		success: outcome{reason: reasonSucceeded},
	}}
}

// In returns the same pass, reading and writing another cluster.
func (p *Pass) In(c Cluster) *Pass {
	return &Pass{passState: p.passState, cluster: c.withFence(p.controller.fence)}
}

// After asks for another pass no later than d from now, even if nothing changes.
// It holds until the next pass, which must ask again.
func (p *Pass) After(d time.Duration) {
	d = max(d, time.Millisecond)
	if p.after == 0 || d < p.after {
		p.after = d
	}
}

// MinInterval makes the next pass wait until d after the end of this one, whatever
// changes meanwhile. Use it where a pass costs much and its inputs change often.
func (p *Pass) MinInterval(d time.Duration) { p.minInterval = max(p.minInterval, d) }

// Now returns the time of its first call in this pass, so that all decisions agree.
// Call it after reading, since a read may wait long for its cache to fill.
func (p *Pass) Now() time.Time {
	if p.now.IsZero() {
		p.now = time.Now()
	}
	return p.now
}

// Ready sets the reason and message that the Ready condition gets if the pass returns nil.
func (p *Pass) Ready(reason, format string, args ...any) {
	p.success = outcome{reason: reason, message: fmt.Sprintf(format, args...)}
}
