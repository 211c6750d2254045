package diagnose

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// pokes plays an episode of 35 wake-ups, each of which the operator answers with pass.
func (f *feed) pokes(mode Mode, pass func(i int)) {
	f.begin(mode)
	for i := range 35 {
		f.now = f.now.Add(2 * quick)
		f.Poked()
		pass(i)
	}
}

func (f *feed) create(writer, name string) {
	f.version++
	x := f.exchange(writer, Create, name, time.Millisecond)
	x.Stored = f.object(name, parse(f.t, `{"metadata":{"uid":"u%d"}}`, f.version))
	f.Observe(x)
}

func (f *feed) remove(writer, name string) {
	f.Observe(f.exchange(writer, Delete, name, time.Millisecond))
}

// probe writes as the observer, and returns the new resourceVersion.
func (f *feed) probe(name, content string) string {
	f.version++
	x := f.exchange("settle-check", Patch, name, 0)
	x.Probe, x.Stored = true, f.object(name, parse(f.t, "%s", content))
	f.Observe(x)
	return f.latest()
}

func (f *feed) latest() string { return strconv.Itoa(1_000_000 + f.version) }

func TestAnswersToWakeUps(t *testing.T) {
	replace := func(f *feed, _ int) { f.remove("manager", "a"); f.create("op", "a") }
	for name, tc := range map[string]struct {
		mode Mode
		pass func(f *feed, i int)
		want []string
	}{
		"a delete and an apply go by different names": {Poke, replace, []string{"error recreate [.metadata.uid] [op]"}},
		"a child is replaced to carry an edit":        {Edit, replace, nil},
		"children are random in the middle of their names": {Poke, func(f *feed, _ int) {
			f.create("op", "web-"+strings.ToLower(rand.Text()[:5])+"-config")
		}, []string{"error children [.metadata.name] [op]"}},
		"a state flips within each pass": {Edit, func(f *feed, _ int) {
			f.set("op", "a", 0, "Working")
			f.set("op", "a", 0, "Ready")
		}, []string{"error flip [.data.x] [op]"}},
		"a hash follows the edit": {Edit, func(f *feed, i int) {
			f.set("op", "a", 0, strings.Repeat([]string{"a1", "2b"}[i%2], 32))
		}, nil},
		"a hash alternates for no reason": {Poke, func(f *feed, i int) {
			f.set("op", "a", 0, strings.Repeat([]string{"a1", "2b"}[i/7%2], 32))
		}, []string{"error order [.data.x] [op]"}},
		"a short hash goes and comes back once": {Poke, func(f *feed, i int) {
			f.set("op", "a", 0, map[bool]string{false: "5d8f7b9c4", true: "7c6b5f8d9"}[i == 20])
		}, []string{"error order [.data.x] [op]"}},
		"a choice from a map changes now and then": {Poke, func(f *feed, i int) {
			f.set("op", "a", 0, map[bool]string{false: "alpha", true: "beta"}[i == 20 || i == 25])
		}, []string{"error flip [.data.x] [op]", "warning spelling [.data] [op]"}},
		"a race with the poke is lost, and reported": {Poke, func(f *feed, _ int) {
			x := f.exchange("op", Update, "child", 0)
			x.Code = 409
			f.Observe(x)
			f.set("op", "a", 0, "The update failed")
			f.set("op", "a", 0, "Ready")
		}, nil},
		"an input's version is recorded": {Poke, func(f *feed, _ int) { f.set("op", "a", 0, f.probe("input", "{}")) }, nil},
		"an input's version is quoted": {Poke, func(f *feed, _ int) {
			f.set("op", "a", 0, "v1/input@"+f.probe("input", "{}"))
		}, nil},
		"passes are counted": {Poke, func(f *feed, i int) { f.set("op", "a", 0, int64(i)) },
			[]string{"error unknown [.data.x] [op]"}},
		"two objects record each other's version": {Idle, func(f *feed, _ int) {
			f.set("op", "a", 0, f.latest())
			f.set("op", "b", 0, f.latest())
		}, []string{"error unknown [.data.x] [op]"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.begin(Input)
			f.set("op", "a", 0, nil)
			tc.pass(f, 0)
			f.pokes(tc.mode, func(i int) { tc.pass(f, i) })
			f.expect(tc.want...)
		})
	}
}

func TestAnswersToRestarts(t *testing.T) {
	for name, tc := range map[string]struct {
		values []string // the first is from before the restarts
		want   []string
	}{
		"a new key each time": {[]string{"Zk3pQ9xLm2", "bT7vN1qRs8", "h4Gd8Kw2Pz"},
			[]string{"error regenerated [.data.x] [op]"}},
		"a new key once":          {[]string{"Zk3pQ9xLm2", "bT7vN1qRs8", "bT7vN1qRs8"}, nil},
		"a set in another order":  {[]string{"a,b", "a,b", "b,a"}, []string{"error order [.data.x] [op]"}},
		"slow progress":           {[]string{"Pending", "Migrating", "Ready"}, nil},
		"the time of the restart": {[]string{"12:00:00", "12:00:05", "12:00:10"}, []string{"warning clock [.data.x] [op]"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.begin(Input)
			for i, value := range tc.values {
				if i > 0 {
					f.begin(Restart)
				}
				f.set("op", "a", 5*time.Second, value)
			}
			f.expect(tc.want...)
		})
	}
}

func TestAnswersToASecondWriter(t *testing.T) {
	for name, tc := range map[string]struct {
		rounds int
		answer any
		want   []string
	}{
		"its field is removed":         {5, nil, []string{"error fight [.data.x] [op settle-check]"}},
		"the operator's value is kept": {5, "ours", []string{"warning fight [.data.x] [op settle-check]"}},
		"one repair":                   {1, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.begin(Input)
			f.set("op", "a", 0, tc.answer)
			f.begin(Rival)
			for range tc.rounds {
				f.probe("a", `{"data":{"x":"theirs"}}`)
				f.set("op", "a", quick, tc.answer)
			}
			f.expect(tc.want...)
		})
	}
}

func TestTheReadsOfALoopAreNoSecondFault(t *testing.T) {
	f := newFeed(t)
	for _, mode := range []Mode{Poke, Idle} {
		f.pokes(mode, func(int) {
			f.Observe(f.exchange("op", List, "", 0))
			f.set("op", "a", 0, f.now.Format(time.RFC3339Nano))
		})
	}
	f.expect("error clock [.data.x] [op]")
}

func TestStatusSentToTheMainResourceIsDropped(t *testing.T) {
	f := newFeed(t)
	f.pokes(Poke, func(int) {
		x := f.exchange("op", Patch, "a", 0)
		x.PatchType, x.Body, x.Stored = types.MergePatchType, parse(t, `{"status":{"phase":"Ready"}}`), f.object("a", nil)
		f.Observe(x)
	})
	f.expect("warning admission [.status.phase] [op]")
}

func TestOneStampOnSeveralKindsIsOneFault(t *testing.T) {
	for path, want := range map[string]int{".metadata.annotations.updated": 1, ".status.updated": 3} {
		var findings []Finding
		for i := range 3 {
			findings = append(findings, Finding{
				Cause: Clock, Severity: Error, Object: Ref{Kind: fmt.Sprint("Kind", i)}, Paths: []string{path},
			})
		}
		if got := Merge(findings, false); len(got) != want {
			t.Errorf("%s: got %v, want %d findings", path, got, want)
		}
	}
}

func TestAStatusThatFollowsARestlessChildIsNoSecondFault(t *testing.T) {
	status := Finding{
		Cause: Flip, Severity: Error, Object: Ref{Kind: "App"}, Paths: []string{".status.phase"}, Provocation: "wake",
	}
	child := Finding{Cause: Order, Severity: Error, Object: Ref{Kind: "Deployment"}, Paths: []string{".spec.env"}}
	for provocation, want := range map[string]int{"wake": 1, "restart": 2} {
		child.Provocation = provocation
		if got := Merge([]Finding{child, status}, false); len(got) != want || got[0].Cause != Order {
			t.Errorf("with the child's fault shown by %s: got %v, want %d findings", provocation, got, want)
		}
	}
}
