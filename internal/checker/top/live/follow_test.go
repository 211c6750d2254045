package live

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/top"
)

func key(resource string, n int) top.Key {
	return top.Key{Resource: schema.GroupResource{Resource: resource}, Name: fmt.Sprint(n)}
}

func TestAFasterObjectTakesTheSlowestFollowersPlace(t *testing.T) {
	start := time.Now()
	w := &Watcher{followed: map[top.Key]*follower{}}
	stopped := -1
	for i := range maxFollowedPerKind {
		w.followed[key("nodes", i)] = &follower{pace{changes: 7 + i, first: start}, key("nodes", i), func() { stopped = i }}
	}
	later := start.Add(time.Minute) // the slowest has a gap of ten seconds
	switch {
	case !w.makeRoom(key("pods", 0), time.Minute, later):
		t.Error("one kind takes the places of all")
	case w.makeRoom(key("nodes", 99), time.Millisecond, start.Add(time.Second)):
		t.Error("a follower had no time to show its pace")
	case w.makeRoom(key("nodes", 99), 6*time.Second, later), stopped != -1:
		t.Error("a follower gave way to one of much the same pace")
	case !w.makeRoom(key("nodes", 99), time.Second, later), stopped != 0:
		t.Errorf("follower %d gave way, want the slowest", stopped)
	}
}

func TestCandidatesAreBoundedAndKeepWhatStillChanges(t *testing.T) {
	now := time.Now()
	w := &Watcher{}
	var busy *pace
	for i := range 5 * candidatesPerGeneration {
		w.changing.note(key("pods", i), now)
		if i%1000 == 0 {
			busy = w.changing.note(key("nodes", 0), now)
		}
	}
	if n := len(w.changing.young) + len(w.changing.old); n > 2*candidatesPerGeneration || busy.changes != 100 {
		t.Errorf("%d candidates, and the busy one has %d changes", n, busy.changes)
	}
	if notes := strings.Join(w.Status().Notes(), "\n"); !strings.Contains(notes, "contents of 1 object ") {
		t.Errorf("the notes do not say what waits: %q", notes)
	}
	if p := w.changing.note(key("nodes", 0), now.Add(idleTimeout+time.Second)); p.changes != 1 {
		t.Errorf("after a rest it has %d changes", p.changes)
	}
}
