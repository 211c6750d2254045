package diagnose

import (
	"fmt"
	"testing"
	"time"
)

func createdAt(seconds ...int64) CreationTimes {
	var b CreationTimes
	for _, s := range seconds {
		b = append(b, time.Unix(s, 0))
	}
	return b
}

func TestWhenTheNextChildIsDue(t *testing.T) {
	for name, tc := range map[string]struct {
		creationTimes CreationTimes
		want          time.Time
	}{
		"none":        {},
		"replicas":    {createdAt(0, 0, 1), time.Time{}},
		"a short gap": {createdAt(2, 0), time.Unix(14, 0)},
		"a long gap":  {createdAt(0, 3, 13), time.Unix(35, 0)},
	} {
		if got := tc.creationTimes.NextBy(12 * time.Second); !got.Equal(tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestOnlyChildrenThatOutrunTheirTimerAreAnError(t *testing.T) {
	for name, tc := range map[string]struct {
		creationTimes CreationTimes
		restarts      int
		want          Severity
	}{
		"a schedule":                     {createdAt(0, 5, 10), 1, Warning},
		"a schedule as quick as a start": {createdAt(0, 1, 2, 3), 3, Warning},
		"a schedule of three at a time":  {createdAt(0, 0, 0, 8, 8, 8), 1, Warning},
		"a burst with each pass":         {createdAt(0, 0, 0, 0, 8), 3, Error},
		"one with each pass":             {createdAt(0, 5, 10), 3, Error},
	} {
		if got, _ := tc.creationTimes.Judge(tc.restarts, 4*time.Second); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestChildrenAreCountedAcrossNamespaces(t *testing.T) {
	f := newFeed(t)
	f.pokes(Poke, func(i int) {
		x := f.exchange("op", Create, "config", time.Millisecond)
		x.Namespace, x.Stored = fmt.Sprint("tenant-", i), f.object("config", nil)
		f.Observe(x)
	})
	f.expect("error children [.metadata.name] [op]")
}
