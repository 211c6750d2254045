package top

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
)

// A loop over many objects is slowed by the client's rate limit, or by its few workers, until each
// object seems to have a timer. The difference is that its writer never pauses.

// writerResource is one writer's work on one resource.
type writerResource struct {
	resource schema.GroupResource
	writer   string
}

const (
	cadenceWindow = 32
	slowestLimit  = 450 * time.Millisecond
	pause         = 3 * time.Second
	// The timers of fewer objects may be evenly spaced by chance.
	fewestSaturated = 8
	listedOthers    = 20
)

// cadence measures for how long a writer's requests have come at even, short gaps.
type cadence struct {
	began, last   time.Time
	gaps          []time.Duration
	even, longest time.Duration
}

func (c *cadence) add(t time.Time) {
	gap := t.Sub(c.last)
	c.last = t
	if gap.Abs() > pause {
		c.began, c.gaps, c.even = t, c.gaps[:0], 0
		return
	}
	c.gaps = append(c.gaps, max(gap, 0))
	if len(c.gaps) < cadenceWindow {
		return
	}
	slices.Sort(c.gaps)
	var all, long time.Duration
	median := c.gaps[cadenceWindow/2]
	for _, gap := range c.gaps {
		all += gap
		if gap > 2*median {
			long += gap
		}
	}
	// Of the time between independent timers, more than half falls in the long gaps.
	c.gaps = c.gaps[:0]
	if median <= slowestLimit && 4*long < all {
		c.even += all
	}
	if 3*c.even >= 2*t.Sub(c.began) {
		c.longest = max(c.longest, c.even)
	}
}

var heartbeatField = regexp.MustCompile(`(?i)heartbeat|renew`)

// reportSaturation makes a warning of the periodic rows that one writer went round several times without a pause.
func (s *Snapshot) reportSaturation(cadences map[writerResource]*cadence) {
	every := map[diagnose.Ref]time.Duration{}
	for _, r := range s.Rhythms {
		every[r.Object] = r.Every
	}
	var keys []writerResource
	members := map[writerResource][]*Row{}
	for i := range s.Rows {
		if row := &s.Rows[i]; row.Periodic && len(row.Writers) > 0 {
			j := row.writerResource()
			members[j] = append(members[j], row)
			if len(members[j]) == fewestSaturated {
				keys = append(keys, j)
			}
		}
	}
	for _, j := range keys {
		rows := members[j]
		i := slices.IndexFunc(rows, func(r *Row) bool { return !r.Inferred })
		if i < 0 || cadences[j] == nil || cadences[j].longest < 3*every[rows[i].Object] ||
			heartbeatField.MatchString(rows[i].Paths[0]) {
			continue
		}
		f := saturation(rows[i], rows, every[rows[i].Object])
		// An object whose pace was uneven has the same warning already. Rows point into the old slice.
		s.Findings = append(slices.DeleteFunc(slices.Clone(s.Findings), func(g diagnose.Finding) bool {
			return g.Severity == f.Severity && g.Cause == f.Cause && g.Object.GroupKind() == f.Object.GroupKind() &&
				slices.Equal(g.Writers, f.Writers)
		}), f)
		for _, row := range rows {
			row.Finding, row.Periodic, row.Heartbeat = &f, false, false
			delete(every, row.Object)
		}
	}
	s.Rhythms = slices.DeleteFunc(s.Rhythms, func(r diagnose.Rhythm) bool { return every[r.Object] == 0 })
}

func saturation(example *Row, rows []*Row, every time.Duration) diagnose.Finding {
	causes := map[diagnose.Shape]diagnose.Cause{
		diagnose.Timed: diagnose.Clock, diagnose.Fresh: diagnose.Regenerated, diagnose.Grew: diagnose.Growth,
	}
	cause := cmp.Or(causes[example.shape], diagnose.Unknown)
	f := diagnose.Finding{
		Cause: cause, Severity: diagnose.Warning, Fix: cause.Fix(), Object: example.Object, Paths: example.Paths[:1],
		Writers: example.Writers[:1],
		Evidence: fmt.Sprintf("%d objects change in turn, each about every %s, and the writer never pauses. "+
			"That is probably a loop which runs as fast as its client allows, and not a timer.", len(rows),
			every.Round(100*time.Millisecond)),
	}
	for _, row := range rows {
		f.Count += row.Writes
		if row != example && len(f.Others) < listedOthers {
			f.Others = append(f.Others, row.Object)
		}
	}
	return f
}
