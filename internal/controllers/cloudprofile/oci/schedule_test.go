package oci

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/settle/settle/internal/remote/oci/ocitest"
)

const day = 24 * time.Hour

// TestScheduleMeetsDeadlinesWithoutBursts polls with jitter for three windows after a first sync.
func TestScheduleMeetsDeadlinesWithoutBursts(t *testing.T) {
	for _, c := range []struct {
		name             string
		tags, spare      int
		within, interval time.Duration
		outage           time.Duration
		limit            int
	}{
		{name: "the defaults", tags: 1000, spare: 6, within: day, interval: 5 * time.Minute, limit: 6},
		{name: "no request to spare", tags: 1000, within: day, interval: 5 * time.Minute, limit: 5},
		{name: "an outage of half the window", tags: 1000, within: day, interval: 5 * time.Minute, outage: day / 2, limit: 9},
		{name: "a tiny interval", tags: 50, within: day, interval: 30 * time.Second, limit: 1},
		{name: "a long interval", tags: 1000, spare: 8, within: day, interval: time.Hour, limit: 55},
		{name: "an interval near the window", tags: 100, within: day, interval: 19 * time.Hour, limit: 100},
		{name: "a short window", tags: 1000, within: time.Hour, interval: time.Minute, limit: 21},
	} {
		t.Run(c.name, func(t *testing.T) {
			byName, known := map[string]*record{}, make([]*record, c.tags)
			for i := range known {
				known[i] = &record{Name: fmt.Sprint(i), Checked: start}
				byName[known[i].Name] = known[i]
			}
			random, now, busiest := rand.New(rand.NewPCG(3, 4)), start.Add(c.outage), 0
			for scan := uint64(1); now.Before(start.Add(3 * c.within)); scan++ {
				now = now.Add(time.Duration(float64(c.interval) * (0.8 + 0.4*random.Float64())))
				names := schedule{now, c.within, c.interval}.pick(known, c.spare, scan)
				if age := now.Sub(known[0].Checked); age > c.within {
					t.Fatalf("tag %s went unchecked for %s", known[0].Name, age)
				}
				for _, name := range names {
					byName[name].Checked, byName[name].scan = now, scan
				}
				busiest = max(busiest, len(names))
			}
			atMost(t, "rechecks of the busiest poll", busiest, c.limit)
		})
	}
}

func TestOwed(t *testing.T) {
	known := make([]*record, 1000)
	for i := range known {
		known[i] = &record{Checked: start}
	}
	for _, c := range []struct {
		name            string
		interval, after time.Duration
		want            int
	}{
		{"a restart owes nothing, with a long interval", time.Hour, 3 * time.Second, 0},
		{"nor with a huge one", 30 * day, 3 * time.Second, 0},
		{"a poll after a huge interval owes all", 30 * day, 30 * day, 1000},
		{"an interval as long as the window owes all", day, day, 1000},
		{"a tiny interval owes nothing at first", time.Nanosecond, time.Second, 0},
		{"an outage beyond the window owes all", time.Minute, 2 * day, 1000},
	} {
		equal(t, c.name, schedule{start.Add(c.after), day, c.interval}.dueCount(known, 1), c.want)
	}
}

func TestASmallRepositoryNoticesAMoveAtOnce(t *testing.T) {
	b := newBed(t, bearer, Options{}, 7)
	b.scan()
	for i, tag := range b.tags {
		b.push(tag, "moved")
		b.ExpireTokens()
		tags, _ := b.scan()
		equal(t, tag, tags[i].Version, "moved")
	}
}

func TestEveryMoveIsNoticedInTimeAcrossRestarts(t *testing.T) {
	const interval = 20 * time.Minute
	b := newBed(t, ocitest.Options{}, Options{CacheDir: t.TempDir(), PollInterval: interval}, 300)
	b.scan()
	for _, version := range []string{"first day", "second day"} {
		for _, tag := range b.tags {
			b.push(tag, version)
		}
		var tags []Tag
		for poll := range int(day / interval) {
			if poll%5 == 0 {
				b.restart()
			}
			b.wait(interval)
			var cost ocitest.Counts
			tags, cost = b.scan()
			atMost(t, "rechecks", cost.Heads, maxSpareRechecks)
		}
		for _, tag := range tags {
			equal(t, tag.Name, tag.Version, version)
		}
	}
}

func TestRecheckActsOncePerValue(t *testing.T) {
	b := newBed(t, ocitest.Options{}, Options{CacheDir: t.TempDir(), Parallel: 1}, 50)
	b.scan()
	b.push(b.tags[49], "moved")
	b.query.Recheck = "now"
	b.FailTag(b.tags[30], ocitest.Fault{Status: http.StatusForbidden})
	b.scanFails("403")
	b.Heal()
	b.restart()
	tags, cost := b.scan()
	equal(t, "the moved tag", tags[49].Version, "moved")
	equal(t, "checks, with the interrupted recheck finished", cost.Heads, 20+maxSpareRechecks)

	b.restart()
	_, cost = b.scan()
	atMost(t, "requests with the same value", cost.Total, 10)

	b.query.Recheck = ""
	b.wait(time.Hour)
	b.scan()
	b.query.Recheck = "now"
	_, cost = b.scan()
	equal(t, "checks when a value comes back later", cost.Heads, 50)
}
