package track_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/settle/settle/converge/internal/track"
)

// A style is a way to write a controller.
type style string

const (
	plain    style = "plain"
	stepwise style = "returns after each write" // finalizer-then-return, and so on
	unstable style = "unstable output"
)

var errRetry = errors.New("a conflict or a failed request")

func childName(parent string, n int) string { return parent + strconv.Itoa(n) }

// membersOf asks the same question in three ways, which are routed differently.
func membersOf(parent string) track.Query {
	switch parent {
	case "a":
		return track.Query{Selector: labels.SelectorFromSet(labels.Set{"group": parent})}
	case "b":
		return track.Query{Namespace: "ns", Index: "group", Value: parent}
	default:
		selector, _ := labels.Parse("group in (" + parent + ")")
		return track.Query{Namespace: "ns", Selector: selector}
	}
}

// What a parent reads can change while its goal does not, so that no write of its
// own makes up for a lost event.
func (o object) input() string   { return inputNames[o.noise%len(inputNames)] }
func (o object) members() string { return parentNames[(o.uid+o.noise)%len(parentNames)] }

// goal is what a parent's status, and that of its one child, must come to say.
func goal(parent, input object, members []object, feed uint64, now time.Time) string {
	text := fmt.Sprint(parent.spec, input.spec, feed, now.Before(parent.deadline))
	for _, m := range members {
		text += fmt.Sprint(" ", m.name, "=", m.spec)
	}
	return text
}

func inGroup(all map[string]object, group string) (members []object) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name].group == group {
			members = append(members, all[name])
		}
	}
	return members
}

// A pass uses a Run as package converge does.
type pass struct {
	*world
	run   *track.Run
	after time.Duration
	// wrote holds the last revision that the pass put in each kind.
	wrote  map[*kind]int
	writes int
}

// race is what happens between a read and its return.
func (p *pass) race(k *kind) {
	p.stir()
	if p.stormy && p.IntN(6) == 0 {
		p.meddle(k)
		k.catchUp()
	}
}

func (p *pass) get(k *kind, name string) (o object) {
	p.run.Get(k, keyOf(name), func() track.Version {
		o = k.cache[name]
		p.race(k)
		return k.version(o)
	})
	o.name = name
	return o
}

func (p *pass) list(k *kind, parent string) (members []object) {
	p.run.List(k, membersOf(parent), func() map[track.Key]track.Version {
		members = inGroup(k.cache, parent)
		defer p.race(k)
		return k.Members(membersOf(parent))
	})
	return members
}

// request sends a write that is locked on read. It may fail before or after it takes effect.
func (p *pass) request(k *kind, read object, effect func()) error {
	p.writes++
	p.stir()
	if k.server[read.name].revision != read.revision || p.stormy && p.IntN(12) == 0 {
		return errRetry
	}
	effect()
	p.stir()
	if p.stormy && p.IntN(12) == 0 {
		return errRetry
	}
	p.run.Changed()
	return nil
}

func (p *pass) put(k *kind, o *object) error {
	if err := p.request(k, *o, func() { *o = k.put(*o) }); err != nil {
		return err
	}
	p.run.Wrote(k, k.describe(*o))
	p.wrote[k] = o.revision
	return nil
}

func (p *pass) remove(k *kind, o object) error {
	if err := p.request(k, o, func() { k.remove(o.name) }); err != nil {
		return err
	}
	p.run.Removed(k, keyOf(o.name), k.version(o))
	return nil
}

// reconcile adds a finalizer, gathers, keeps one child, prunes the other, and reports.
func (p *pass) reconcile(style style, parent object) error {
	if !parent.finalizer {
		parent.finalizer = true
		if err := p.put(p.parents, &parent); err != nil || style == stepwise {
			return err
		}
	}
	input, members := p.get(p.inputs, parent.input()), p.list(p.members, parent.members())
	p.run.Follow(&p.feed)
	want := goal(parent, input, members, p.feed.revision, p.now)
	p.after = parent.deadline.Sub(p.now)

	child := p.get(p.children, childName(parent.name, parent.spec%2))
	if child.status != want {
		child.status, child.group = want, parent.name
		if err := p.put(p.children, &child); err != nil || style == stepwise {
			return err
		}
	}
	for _, other := range p.list(p.children, parent.name) {
		if other.name != child.name {
			if err := p.remove(p.children, other); err != nil || style == stepwise {
				return err
			}
		}
	}
	if parent.status == want && style != unstable {
		return nil
	}
	parent.status = want
	return p.put(p.parents, &parent)
}
