package diagnose

import (
	"fmt"
	"testing"
	"time"
)

func bornAt(seconds ...int64) Births {
	var b Births
	for _, s := range seconds {
		b = append(b, time.Unix(s, 0))
	}
	return b
}

func TestWhenTheNextChildIsDue(t *testing.T) {
	for name, tc := range map[string]struct {
		births Births
		want   time.Time
	}{
		"none":        {},
		"replicas":    {bornAt(0, 0, 1), time.Time{}},
		"a short gap": {bornAt(2, 0), time.Unix(14, 0)},
		"a long gap":  {bornAt(0, 3, 13), time.Unix(35, 0)},
	} {
		if got := tc.births.NextBy(12 * time.Second); !got.Equal(tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestOnlyChildrenThatOutrunTheirTimerAreAnError(t *testing.T) {
	for name, tc := range map[string]struct {
		births   Births
		restarts int
		want     Severity
	}{
		"a schedule":                     {bornAt(0, 5, 10), 1, Warning},
		"a schedule as quick as a start": {bornAt(0, 1, 2, 3), 3, Warning},
		"a schedule of three at a time":  {bornAt(0, 0, 0, 8, 8, 8), 1, Warning},
		"a burst with each pass":         {bornAt(0, 0, 0, 0, 8), 3, Error},
		"one with each pass":             {bornAt(0, 5, 10), 3, Error},
	} {
		if got, _ := tc.births.Judge(tc.restarts, 4*time.Second); got != tc.want {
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
