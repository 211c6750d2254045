package diagnose

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const quick = 50 * time.Millisecond

func TestLoopsAreNamedFromRequestsAndFromWatches(t *testing.T) {
	for cause, value := range map[Cause]func(f *feed, i int) any{
		Clock:       func(f *feed, _ int) any { return f.now.Format(time.RFC3339Nano) },
		Order:       func(_ *feed, i int) any { return []string{"a,b,c", "c,a,b"}[i%2] },
		Regenerated: func(*feed, int) any { return rand.Text() },
		Flip:        func(_ *feed, i int) any { return []string{"Working", "Ready"}[i%2] },
		ErrorText:   func(_ *feed, i int) any { return fmt.Sprintf("the request %d has failed", i*7919) },
		Growth:      func(_ *feed, i int) any { return strings.Repeat("line\n", i+1) },
		Unknown:     func(_ *feed, i int) any { return int64(i) },
	} {
		for _, watch := range []bool{false, true} {
			t.Run(fmt.Sprint(cause, " watch=", watch), func(t *testing.T) {
				f := newFeed(t)
				f.watch = watch
				for i := range 100 {
					f.set("op", "a", quick/2, value(f, i))
					f.set("op", "b", quick/2, value(f, i))
				}
				f.expect(fmt.Sprintf("error %s [.data.x] [op]", cause))
				if got := f.Findings(); len(got) == 1 && len(got[0].Others) != 1 {
					t.Errorf("the other objects are %v, want b", got[0].Others)
				}
			})
		}
	}
}

func TestSlowFightIsAnErrorAndOneRepairIsNot(t *testing.T) {
	f := newFeed(t)
	f.watch = true
	f.set("op", "a", 0, "blue")
	f.set("kubectl", "a", time.Minute, "green")
	f.set("op", "a", quick, "blue")
	f.expect()
	for range 5 {
		f.set("argo", "a", 10*time.Second, "green")
		f.set("op", "a", quick, "blue")
	}
	f.expect("error fight [.data.x] [argo kubectl op]")
}

func TestWhatIsNoFault(t *testing.T) {
	f := newFeed(t)
	for i := range 60 {
		f.set("op", "burst", 20*time.Millisecond, strings.Repeat("line\n", i+1))
	}
	for range 50 {
		f.set("op", "heartbeat", 2*time.Second, f.now.Format(time.RFC3339))
	}
	for range 200 {
		x := f.exchange("op", Update, "lock", quick)
		x.Resource = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
		if !f.Observe(x).Routine {
			t.Fatal("a lease renewal is not routine")
		}
	}
	f.expect()
	if got := f.Rhythms(); len(got) != 1 || got[0].Object.Name != "heartbeat" || got[0].Every != 2*time.Second {
		t.Errorf("the rhythms are %v, want the heartbeat every 2s", got)
	}
}

func TestWithoutBodiesOnlyTheRateShows(t *testing.T) {
	f := newFeed(t)
	f.bodiless = true
	for range 100 {
		f.set("op", "a", quick, nil)
	}
	f.expect("error unknown [] [op]")
}

func TestRetries(t *testing.T) {
	for name, tc := range map[string]struct {
		gap  func(attempt int) time.Duration
		want []string
	}{
		"flat": {func(int) time.Duration { return 200 * time.Millisecond },
			[]string{"error no-backoff [] [op]"}},
		"one second": {func(int) time.Duration { return time.Second }, []string{"error no-backoff [] [op]"}},
		"doubling":   {func(i int) time.Duration { return 5 * time.Millisecond << i }, nil},
		"doubling, with slow passes": {func(i int) time.Duration {
			return 400*time.Millisecond + 5*time.Millisecond<<i
		}, nil},
		"slow": {func(int) time.Duration { return 5 * time.Second }, nil},
	} {
		for _, mode := range []Mode{Passive, Failing} {
			t.Run(fmt.Sprint(name, " mode=", mode), func(t *testing.T) {
				f := newFeed(t)
				length := time.Minute
				if mode == Failing {
					f.begin(mode)
					length = 15 * time.Second
				}
				for i, end := 0, f.now.Add(length); f.now.Before(end); i++ {
					x := f.exchange("op", Create, "a", tc.gap(i))
					x.Code, x.Injected = 500, mode == Failing
					f.Observe(x)
					if tc.want == nil {
						f.expect() // at no moment
					}
				}
				f.expect(tc.want...)
			})
		}
	}
}

func TestWritesThatChangeNothing(t *testing.T) {
	const stored = `{"spec":{"cpu":"500m","image":"mirror/web","ports":[{"port":80,"protocol":"TCP"}]}}`
	for _, tc := range []struct {
		patchType  types.PatchType
		body, want string
	}{
		{types.MergePatchType, `{"spec":{"ports":[{"port":80}]}}`, "defaults [.spec.ports[0].protocol]"},
		{types.MergePatchType, `{"spec":{"cpu":"0.5"}}`, "spelling [.spec.cpu]"},
		{types.StrategicMergePatchType, `{"spec":{"args":[]}}`, "spelling [.spec.args]"},
		{types.JSONPatchType, `[{"op":"replace","path":"/spec/image","value":"web"}]`, "admission [.spec.image]"},
		{types.ApplyPatchType, `{"kind":"ConfigMap","spec":{"extra":true}}`, "admission [.spec.extra]"},
		{"", `{"kind":"ConfigMap","spec":{"ports":[{"port":80}]}}`, "defaults [.spec]"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			f := newFeed(t)
			for range 12 {
				x := f.exchange("op", Patch, "a", time.Minute)
				x.PatchType, x.Body, x.Stored = tc.patchType, parse(t, `{"body":%s}`, tc.body)["body"],
					f.object("a", parse(t, stored))
				f.Observe(x)
			}
			f.expect("warning " + tc.want + " [op]")
		})
	}
}

// A time that changes once a second is a fault or a heartbeat, depending on what it follows.
func TestOnceASecond(t *testing.T) {
	for name, tc := range map[string]struct {
		idle, watchesHeld bool
		want              []string
	}{
		"follows pokes":              {false, false, []string{"error clock [.data.x] [op]"}},
		"follows its own events":     {true, false, []string{"error clock [.data.x] [op]"}},
		"follows a timer of its own": {true, true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			pass := func(mode Mode, writes bool) {
				f.begin(mode)
				for range 4 {
					for range 9 {
						f.Poked()
					}
					f.now = f.now.Add(time.Second)
					if writes {
						f.set("op", "a", 0, f.now.Format(time.RFC3339))
					}
				}
			}
			pass(Input, true)
			pass(Poke, true)
			pass(Idle, tc.idle)
			pass(WatchesHeld, tc.watchesHeld)
			pass(Idle, tc.idle)
			f.expect(tc.want...)
		})
	}
}

func TestDigestFollowsItsSource(t *testing.T) {
	f := newFeed(t)
	for i := range 100 {
		f.kind, f.resource = "ConfigMap", "configmaps"
		f.set("op", "config", quick/2, []string{"a,b", "b,a"}[i%2])
		f.kind, f.resource = "Pod", "pods"
		f.set("op", "web", quick/2, strings.Repeat([]string{"a1", "2b"}[i%2], 32))
	}
	f.expect("error order [.data.x] [op]")
}

func TestSecretValuesNeverShow(t *testing.T) {
	f := newFeed(t)
	var shown, values []string
	for i := range 100 {
		plain := fmt.Sprintf("plain words %d", i)
		encoded := base64.StdEncoding.EncodeToString([]byte(plain))
		values = append(values, plain, encoded)
		f.kind, f.resource = "Secret", "secrets"
		shown = append(shown, fmt.Sprint(f.set("op", "s", quick, encoded)))
		f.kind, f.resource = "ConfigMap", "configmaps"
		shown = append(shown, fmt.Sprint(f.set("op", "copy", quick, strings.Repeat("padding ", 30)+plain+" and "+encoded)))
	}
	findings := f.Findings()
	if len(findings) == 0 {
		t.Fatal("nothing was found, so nothing could have leaked")
	}
	for _, finding := range findings {
		shown = append(shown, fmt.Sprint(finding, *finding.Example))
	}
	all := strings.Join(shown, "\n") + f.Scrub("log: "+values[0])
	for _, value := range values {
		if strings.Contains(all, value) {
			t.Fatalf("%q is shown", value)
		}
	}
}

func TestMemoryIsBoundedAndFindingsOutliveTheirEvidence(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	f := newFeed(t)
	f.Analyzer = New(Options{MaxBytes: 1 << 20})
	for i := range 20 {
		f.set("op", "looper", quick, []string{"a,b", "b,a"}[i%2])
	}
	before := heap()
	for i := range 10_000 {
		f.set("other", fmt.Sprint("object-", i), time.Millisecond, strings.Repeat("x", 2000))
	}
	if grown := heap() - before; grown > 8<<20 {
		t.Errorf("20 MB of objects left %d bytes on the heap", grown)
	}
	f.expect("error order [.data.x] [op]")
}
