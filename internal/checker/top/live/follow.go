package live

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/settle/settle/internal/checker/top"
)

const (
	// An object is followed from its third change, unless it is idle between them.
	changesToFollow = 3
	idleTimeout     = 2 * time.Minute
	// One fault mostly shows in every object of its kind, so a few of each are enough.
	maxFollowed        = 64
	maxFollowedPerKind = 16
	// A follower's pace is measured for this long before a faster object may replace it.
	minFollowTime = 10 * time.Second

	candidatesPerGeneration = 20000
)

// pace is how often an object has changed since some time.
type pace struct {
	changes     int
	first, last time.Time
}

func (p *pace) gap(now time.Time) time.Duration {
	return now.Sub(p.first) / time.Duration(max(p.changes-1, 1))
}

// candidates are the objects that changed most recently and are not followed.
type candidates struct{ young, old map[top.Key]*pace }

func (c *candidates) note(key top.Key, now time.Time) *pace {
	p := c.young[key]
	if p == nil {
		p = c.old[key]
		delete(c.old, key)
		if c.young == nil || len(c.young) >= candidatesPerGeneration {
			c.old, c.young = c.young, map[top.Key]*pace{}
		}
	}
	if p == nil || now.Sub(p.last) > idleTimeout {
		p = &pace{first: now}
	}
	p.changes++
	p.last, c.young[key] = now, p
	return p
}

// waiting counts the objects that keep changing and are not followed.
func (c *candidates) waiting(now time.Time) (n int) {
	for _, generation := range []map[top.Key]*pace{c.young, c.old} {
		for _, p := range generation {
			if p.changes >= changesToFollow && now.Sub(p.last) <= idleTimeout {
				n++
			}
		}
	}
	return n
}

// follower is the watch of one object's contents. The watcher's mutex guards its pace.
type follower struct {
	pace
	key  top.Key
	stop context.CancelFunc
}

func (w *Watcher) isFollowed(key top.Key) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.followed[key] != nil
}

// consider follows an object that keeps changing, if there is a place for it.
func (w *Watcher) consider(ctx context.Context, k *kind, key top.Key, from string, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.changing.note(key, now)
	if p.changes < changesToFollow || !w.makeRoom(key, p.gap(now), now) {
		return
	}
	delete(w.changing.young, key)
	ctx, stop := context.WithCancel(ctx)
	f := &follower{pace: pace{first: now}, key: key, stop: stop}
	w.followed[key] = f
	w.running.Go(func() {
		defer stop()
		w.follow(ctx, k, f, from)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.followed[key] == f {
			delete(w.followed, key)
		}
	})
}

// makeRoom reports whether there is a place, and takes it from a follower of less than half the pace if need be.
func (w *Watcher) makeRoom(key top.Key, gap time.Duration, now time.Time) bool {
	ofKind := 0
	for other := range w.followed {
		if other.Resource == key.Resource {
			ofKind++
		}
	}
	if ofKind < maxFollowedPerKind && len(w.followed) < maxFollowed {
		return true
	}
	var slowest *follower
	for other, f := range w.followed {
		helps := ofKind < maxFollowedPerKind || other.Resource == key.Resource
		if helps && now.Sub(f.first) >= minFollowTime && (slowest == nil || f.gap(now) > slowest.gap(now)) {
			slowest = f
		}
	}
	if slowest == nil || slowest.gap(now) < 2*gap {
		return false
	}
	slowest.stop()
	delete(w.followed, slowest.key)
	return true
}

// follow shows the diagnosis every version of an object, until that is idle or the watch ends. There
// is no retry: the metadata takes over again, and will start another follower if changes go on.
func (w *Watcher) follow(ctx context.Context, k *kind, f *follower, from string) {
	idle := time.AfterFunc(idleTimeout, f.stop)
	defer idle.Stop()
	events, err := w.dynamic.Resource(k.gvr).Namespace(f.key.Namespace).Watch(ctx, metav1.ListOptions{
		ResourceVersion: from, FieldSelector: byName(f.key.Name), LabelSelector: w.opts.Selector,
	})
	if err != nil {
		return
	}
	defer events.Stop()
	first := true
	for e := range events.ResultChan() {
		object, ok := e.Object.(*unstructured.Unstructured)
		if !ok || e.Type == watch.Error || ctx.Err() != nil {
			return
		}
		idle.Reset(idleTimeout)
		x := k.exchange(object)
		x.Verb, x.Stored = w.verb(e.Type), object.Object
		if first {
			w.session.Baseline(x) // this change was counted from its metadata
		} else {
			w.session.Observe(x)
		}
		first = false
		w.mu.Lock()
		f.changes++
		w.mu.Unlock()
	}
}
