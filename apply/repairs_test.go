package apply

import (
	"slices"
	"testing"
	"time"

	"github.com/settle/settle/internal/kube/applyhook"
)

func TestPersistentDriftIsRepairedOnceAMinuteAndStaysContested(t *testing.T) {
	for _, rivalEvery := range []int64{1, 10} {
		var h history
		var repaired []int64
		var contestedAt []int64
		drifted := false
		for second := range int64(700) {
			now := time.Unix(second, 0)
			drifted = drifted || second%rivalEvery == 0 && (second < 400 || second == 690)
			if !drifted {
				h.repairs.noteSettled()
			} else if !h.repairs.mustWait(now) {
				h.countRepair(now, applyhook.Drift{})
				repaired, drifted = append(repaired, second), false
			}
			if wait, contested := h.repairs.contestedFor(now); contested {
				contestedAt = append(contestedAt, second)
				if wait <= 0 || wait > time.Minute {
					t.Fatalf("at %ds the delay is %v", second, wait)
				}
			}
		}
		want := []int64{0, rivalEvery, 2 * rivalEvery, 3 * rivalEvery, 4 * rivalEvery}
		for last := want[4]; last < 400; last += 60 {
			want = append(want, last+60)
		}
		end := want[len(want)-1] + 60
		want = append(want, 690)
		if !slices.Equal(repaired, want) {
			t.Errorf("want repairs at %v, got %v", want, repaired)
		}
		first, last := contestedAt[0], contestedAt[len(contestedAt)-1]
		if first != 5*rivalEvery || last != end-1 || int64(len(contestedAt)) != last-first+1 {
			t.Errorf("want it contested from %d until %d without a gap, got %v", 5*rivalEvery, end, contestedAt)
		}
	}
}
