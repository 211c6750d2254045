package oci

import (
	"cmp"
	"slices"
	"time"
)

const (
	// idleRequests is what a poll that finds nothing new may cost, unless deadlines demand more.
	idleRequests = 10
	// maxSpareRechecks is how many tags a poll rechecks early, with the requests that the listing left over.
	maxSpareRechecks = 8
	// maxDoubtfulRechecks is how many tags with a doubtful result jump the queue in each poll.
	maxDoubtfulRechecks = 2
	// maxBlockedRechecks is how many more do so for having been blocked last. Harbor frees a new tag once it is scanned.
	maxBlockedRechecks = 4
)

// schedule decides which tags to recheck in one poll.
type schedule struct {
	now              time.Time
	within, interval time.Duration
}

// pick returns the tags to recheck: those owed to the deadlines, a few doubtful ones, and then the oldest until spare
// is used up. Tags that were checked by the scan numbered since, or a later one, are left alone. It reorders known.
func (s schedule) pick(known []*record, spare int, since uint64) []string {
	slices.SortFunc(known, func(a, b *record) int {
		return cmp.Or(a.Checked.Compare(b.Checked), cmp.Compare(a.scan, b.scan), cmp.Compare(a.Name, b.Name))
	})
	dueCount, blocked := s.dueCount(known, since), lastBlocked(known)
	var names, early []string
	doubtful := 0
	for i, r := range known {
		switch {
		case i < dueCount:
			names = append(names, r.Name)
		case r.scan >= since:
		case slices.Contains(blocked, r):
			names = append(names, r.Name)
		case r.doubted() && doubtful < maxDoubtfulRechecks:
			names = append(names, r.Name)
			doubtful++
		case len(early) < spare:
			early = append(early, r.Name)
		}
	}
	return append(names, early[:min(len(early), max(spare-len(names), 0))]...)
}

// lastBlocked returns the few tags that have been blocked for the shortest time.
func lastBlocked(known []*record) []*record {
	blocked := slices.DeleteFunc(slices.Clone(known), func(r *record) bool { return r.Unreadable != UnreadableBlocked })
	slices.SortFunc(blocked, func(a, b *record) int {
		return cmp.Or(b.DoubtedAt.Compare(a.DoubtedAt), cmp.Compare(b.Name, a.Name))
	})
	return blocked[:min(len(blocked), maxBlockedRechecks)]
}

// dueCount returns how many of the tags, oldest check first, must be rechecked now for all to meet their deadlines
// without a burst later. Two plans do that, and it takes the cheaper:
//   - Keep pace: go through all tags at a steady rate. This asks nothing of a poll that comes early, as
//     after a restart.
//   - Catch up: share the backlog equally among the polls that are left. This asks little after an outage.
func (s schedule) dueCount(known []*record, since uint64) int {
	// A tag is due if the next poll, which may be late, could miss its deadline.
	ahead := max(min(s.interval+s.interval/5, s.within-s.within/20), 1)
	perTag := float64(max(s.within-ahead, 1)) / float64(len(known))
	var keepPace, catchUp int
	for i, r := range known {
		if r.scan >= since {
			continue
		}
		left := max(s.within-s.now.Sub(r.Checked), 0)
		keepPace = max(keepPace, int(float64(i+1)-float64(max(left-ahead, 0))/perTag))
		polls := int(min(left/ahead, time.Duration(len(known)))) + 1
		catchUp = max(catchUp, (i+polls)/polls)
	}
	return min(keepPace, catchUp)
}
