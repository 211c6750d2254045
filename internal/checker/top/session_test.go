package top

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func version(at time.Duration, name, value string) diagnose.Exchange {
	return diagnose.Exchange{
		Time: epoch.Add(at), Writer: "operator", Verb: diagnose.Update, Namespace: "shop", Name: name,
		Resource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"},
		Stored:   map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"value": value}},
	}
}

func TestTheBusiestObjectsOutlastAFlood(t *testing.T) {
	s := NewSession(Options{Diffs: true})
	for i := range 50 {
		s.Count(version(time.Duration(i), "early", ""), diagnose.Written, false)
	}
	for i := range 10 * maxEntriesWithDiffs {
		at := time.Hour + time.Duration(i)*time.Millisecond
		s.Count(version(at, fmt.Sprint("once-", i), ""), diagnose.Written, false)
		if i%200 == 0 {
			s.Count(version(at, "late", ""), diagnose.Written, false)
		}
	}
	rows := s.Snapshot().Rows
	if len(rows) > maxEntriesWithDiffs || rows[0].Key.Name != "late" || rows[0].Writes != 100 ||
		rows[1].Key.Name != "early" || rows[1].Writes != 50 {
		t.Errorf("%d rows, led by %+v and %+v", len(rows), rows[0], rows[1])
	}
	if n := len(s.Diffs(rows[0].Key)); n != keptDiffs {
		t.Errorf("%d diffs are kept", n)
	}
}

func TestTheRateIsThatOfTheLastMinute(t *testing.T) {
	s := NewSession(Options{})
	for i := range 240 {
		s.Count(version(time.Duration(i)*time.Second/2, "web", ""), diagnose.Written, false)
	}
	for _, step := range []struct {
		at   time.Duration
		want float64
	}{{119 * time.Second, 2}, {149 * time.Second, 1}, {time.Hour, 0}} {
		s.Advance(epoch.Add(step.at))
		if got := s.Snapshot().Rows[0].Rate; got != step.want {
			t.Errorf("after %v the rate is %v, want %v", step.at, got, step.want)
		}
	}
}

func TestEveryObjectOfAWidespreadFaultShowsItsCause(t *testing.T) {
	s := NewSession(Options{})
	for i := range 30 {
		at := time.Duration(i) * 200 * time.Millisecond
		for n := range 40 {
			s.Observe(version(at, fmt.Sprint("web-", n), epoch.Add(at).Format(time.RFC3339Nano)))
		}
	}
	snap := s.Snapshot()
	i := slices.IndexFunc(snap.Rows, func(r Row) bool { return r.Cause() != "clock" })
	if len(snap.Rows) != 40 || len(snap.Findings) != 1 || i >= 0 {
		t.Errorf("%d rows, %d findings, and row %d has no cause", len(snap.Rows), len(snap.Findings), i)
	}
}

func TestWhatIsFoldedAwayAsAHeartbeat(t *testing.T) {
	for want, value := range map[string]func(i int) string{
		"heartbeat": func(i int) string { return epoch.Add(time.Duration(i) * 20 * time.Second).Format(time.RFC3339) },
		"timer":     func(i int) string { return strings.Repeat("entry,", i+1) },
	} {
		s := NewSession(Options{})
		for i := range 10 {
			s.Observe(version(time.Duration(i)*20*time.Second, "web", value(i)))
		}
		snap := s.Snapshot()
		if got := snap.Rows[0].Cause(); got != want || (len(snap.listed()) == 0) != (want == "heartbeat") {
			t.Errorf("the cause is %q and %d rows are listed, want %s", got, len(snap.listed()), want)
		}
		kinds := s.Report(snap, "").Tables[0].Rows
		if !slices.Equal(kinds[0], []string{"configmaps", "10", "3.3/min", "1", "operator"}) {
			t.Errorf("%s: the kinds are %q", want, kinds)
		}
	}
}

func TestALoopOverManyObjectsIsToldFromTheirTimers(t *testing.T) {
	const objects, round = 100, 5 * time.Second
	random := rand.New(rand.NewPCG(1, 2))
	for name, tc := range map[string]struct {
		offset func(n int) time.Duration
		want   string
	}{
		"at the rate limit":  {func(n int) time.Duration { return time.Duration(n) * round / objects }, "clock"},
		"independent timers": {func(int) time.Duration { return time.Duration(random.Int64N(int64(round))) }, "heartbeat"},
		"in bursts":          {func(n int) time.Duration { return time.Duration(n) * round / objects / 2 }, "heartbeat"},
	} {
		offsets := make([]time.Duration, objects)
		for n := range offsets {
			offsets[n] = tc.offset(n)
		}
		slices.Sort(offsets)
		s := NewSession(Options{})
		for i := range 6 * objects {
			at := time.Duration(i/objects)*round + offsets[i%objects]
			s.Observe(version(at, fmt.Sprint("web-", i%objects), epoch.Add(at).Format(time.RFC3339Nano)))
		}
		snap := s.Snapshot()
		i := slices.IndexFunc(snap.Rows, func(r Row) bool { return r.Cause() != tc.want })
		if i >= 0 || len(snap.Findings)*objects+len(snap.Rhythms) != objects {
			t.Errorf("%s: row %d is no %s, with %d rhythms and the findings %+v", name, i, tc.want, len(snap.Rhythms),
				snap.Findings)
		}
	}
}

func TestAnObjectThatWasNotFetchedTakesAfterALikeOne(t *testing.T) {
	s := NewSession(Options{})
	for i := range 30 {
		at := time.Duration(i) * 200 * time.Millisecond
		s.Observe(version(at, "fetched", epoch.Add(at).Format(time.RFC3339Nano)))
		s.Count(version(at, "alike", ""), diagnose.Written, false)
		other := version(at, "other-writer", "")
		other.Writer = "somebody"
		s.Count(other, diagnose.Written, false)
		if i%10 == 0 {
			s.Count(version(at, "slower", ""), diagnose.Written, false)
		}
	}
	want := map[string]string{"fetched": "clock", "alike": "clock?"}
	for _, row := range s.Snapshot().Rows {
		if row.Cause() != want[row.Key.Name] {
			t.Errorf("%s has the cause %q", row.Key.Name, row.Cause())
		}
	}
}

func TestOnlyTheControlPlanesOwnSummariesAreExcused(t *testing.T) {
	for _, tc := range []struct {
		writers     []string
		field, want string
	}{
		{[]string{"kube-controller-manager (system:kube-controller-manager)"}, "updated", "pods"},
		{[]string{"kube-controller-manager"}, "collisionCount", "unknown"},
		{[]string{"operator"}, "updated", "unknown"},
		{[]string{"kube-controller-manager", "operator"}, "updated", "unknown"},
	} {
		s := NewSession(Options{})
		for i := range 60 {
			x := version(time.Duration(i)*100*time.Millisecond, "web", "")
			x.Writer, x.Resource = tc.writers[i%len(tc.writers)], schema.GroupVersionResource{
				Group: "apps", Version: "v1", Resource: "deployments",
			}
			x.Stored = map[string]any{
				"apiVersion": "apps/v1", "kind": "Deployment", "status": map[string]any{tc.field: int64(i)},
			}
			s.Observe(x)
		}
		if snap := s.Snapshot(); snap.Rows[0].Cause() != tc.want || (len(snap.Findings) == 0) != (tc.want == "pods") {
			t.Errorf("%+v: the cause is %q, with the findings %+v", tc, snap.Rows[0].Cause(), snap.Findings)
		}
	}
}

func TestAValueIsHiddenOnceItIsSeenInASecret(t *testing.T) {
	s := NewSession(Options{Diffs: true})
	s.Observe(version(0, "web", "none"))
	s.Observe(version(1, "web", "use open sesame"))
	s.Conceal(map[string]any{"stringData": map[string]any{"password": "open sesame"}})
	if got := s.Diffs(s.Snapshot().Rows[0].Key)[0].Changes[0].After; got != "use (hidden)" {
		t.Errorf("the diff shows %q", got)
	}
}

func FuzzParseTargets(f *testing.F) {
	for _, seed := range []string{"cm", "deploy.v1.apps/web,po", "a//", ",", "configmaps.v1."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		targets, _ := ParseTargets([]string{arg})
		for _, target := range targets {
			again, err := ParseTargets([]string{target.String()})
			if err != nil || len(again) != 1 || again[0].Type != target.Type || again[0].Name != target.Name {
				t.Errorf("%q became %+v, and that %+v (%v)", arg, target, again, err)
			}
		}
	})
}
