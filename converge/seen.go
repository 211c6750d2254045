package converge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge/internal/track"
	"github.com/settle/settle/internal/kube/objects"
)

// unwatchedInterval is how soon a pass looks again at what no watch will report.
const unwatchedInterval = time.Minute

// childReads are what the author has read of the kinds that can be children. Apply
// is locked on them, though it may know better from another cache or from the server.
type childReads struct {
	// shown names the input that answered each Get.
	shown  map[objectID]*input
	listed []listing
	// applied are those of shown that the pass has applied.
	applied map[objectID]bool
	// foundUncached is set if the next pass must look past the cache too.
	foundUncached bool
}

type objectID struct {
	kindID
	key client.ObjectKey
}

type listing struct {
	input   *input
	query   track.Query
	members []client.Object
}

func (in *input) kindID() kindID { return kindID{in.cluster.Name, in.spec.Kind} }

// holdsOnlyChildren reports whether an object without the owner label reads as absent.
func (in *input) holdsOnlyChildren() bool { return in.role == applied }

// childInput returns the input that holds the children of in's kind, or nil.
func (p *Pass) childInput(in *input) *input {
	known := p.controller.inputs.of(in.kindID())
	if last := known[len(known)-1]; last.holdsChildren {
		return last
	}
	return nil
}

func (p *Pass) mayBeChildren(in *input) bool { return p.controller.anyKind || p.childInput(in) != nil }

func (p *Pass) show(in *input, key client.ObjectKey) {
	if p.shown == nil {
		p.shown = map[objectID]*input{}
	}
	p.shown[objectID{in.kindID(), key}] = in
}

// inputToShow returns the input from which to answer the author's Get. If in lacks the object and
// there is reason to doubt it, that is the children's, which is given the server's answer.
func (p *Pass) inputToShow(ctx context.Context, in *input, key client.ObjectKey) (*input, error) {
	if !p.mayBeChildren(in) {
		return in, nil
	}
	obj, err := p.load(ctx, in, key)
	if err != nil {
		return nil, err
	}
	if in.watch.ClusterScoped() {
		key.Namespace = ""
	}
	id := objectID{in.kindID(), key}
	if earlier := p.shown[id]; earlier != nil && (obj == nil || earlier == in) {
		return earlier, nil
	}
	if obj == nil && (in.holdsOnlyChildren() || p.childMemory().missed[id]) && p.childInput(in) != nil {
		in = p.childInput(in)
		if err := p.loadUncached(ctx, in, key); err != nil {
			return nil, err
		}
	}
	p.show(in, key)
	return in, nil
}

// needsLiveList reports whether to ask the server for the members that a list of in lacks. A predecessor
// that has left one object without our label has left the others so too.
func (p *Pass) needsLiveList(in *input) bool {
	return in.undeclared || in.holdsOnlyChildren() && len(p.childMemory().missed) > 0
}

func (p *Pass) loadUncached(ctx context.Context, in *input, key client.ObjectKey) error {
	obj, err := p.load(ctx, in, key)
	if err != nil {
		return err
	}
	if obj == nil {
		if in.undeclared {
			p.After(unwatchedInterval)
		}
		obj = objects.Like(in.spec.Like)
		if err := in.cluster.GetAPIReader().Get(ctx, key, obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		p.After(unwatchedInterval)
	}
	p.seen[seenKey{in, key}], p.foundUncached = obj, true
	return nil
}

// listMembers answers the author's List.
func (p *Pass) listMembers(ctx context.Context, in *input, q track.Query) ([]client.Object, error) {
	members, err := p.members(ctx, in, q)
	if err == nil && q.Index != apply.OwnerLabel && p.needsLiveList(in) {
		members, err = p.addUncached(ctx, in, q, members)
	}
	if err == nil && p.mayBeChildren(in) {
		p.listed = append(p.listed, listing{in, q, members})
	}
	return members, err
}

func (p *Pass) addUncached(ctx context.Context, in *input, q track.Query, members []client.Object,
) ([]client.Object, error) {
	namespaces := []string{q.Namespace}
	if q.Namespace == "" && in.spec.Namespaces != nil {
		namespaces = in.spec.Namespaces
	}
	if in.undeclared {
		p.After(unwatchedInterval)
	}
	all := slices.Clone(members)
	for _, namespace := range namespaces {
		list, err := objects.ListOf(in.cluster.GetScheme(), in.spec.Like, in.spec.Kind)
		if err == nil {
			err = in.cluster.GetAPIReader().List(ctx, list, &client.ListOptions{Namespace: namespace, LabelSelector: q.Selector})
		}
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", in.spec.Kind.Kind, err)
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // ListOf made a list, and this returns no error
			obj := item.(client.Object)
			at := seenKey{in, client.ObjectKeyFromObject(obj)}
			if !hasMember(members, at.key) {
				if p.seen[at] == nil {
					p.seen[at] = obj
				}
				all, p.foundUncached = append(all, p.seen[at]), true
			}
			return nil
		})
	}
	slices.SortFunc(all, func(a, b client.Object) int { return compareToKey(a, client.ObjectKeyFromObject(b)) })
	return all, nil
}

func compareToKey(obj client.Object, key client.ObjectKey) int {
	return compareKeys(client.ObjectKeyFromObject(obj), key)
}

func hasMember(sorted []client.Object, key client.ObjectKey) bool {
	_, found := slices.BinarySearchFunc(sorted, key, compareToKey)
	return found
}

// covers reports whether the list would have had live as a member, had it known it.
func (l listing) covers(live client.Object) bool {
	view, err := l.input.spec.View(live)
	return err == nil && (l.input.holdsOnlyChildren() || l.input.spec.Holds(live)) &&
		l.query.Matches(l.input.describe(view))
}

func (p *Pass) idOf(obj client.Object) objectID {
	kind, _ := p.cluster.GetClient().GroupVersionKindFor(obj) // it has been identified before
	return objectID{kindID{p.cluster.Name, kind}, client.ObjectKeyFromObject(obj)}
}

func (c childClient) Seen(live client.Object) (client.Object, bool) {
	p, id := c.pass, c.pass.idOf(live)
	for _, in := range p.liveInputs(id.kind) {
		if seen, read := p.seen[seenKey{in, id.key}]; read {
			return seen, true
		}
	}
	if in := p.shown[id]; in != nil {
		return p.seen[seenKey{in, id.key}], true
	}
	absent := false
	for _, l := range p.listed {
		if l.input.kindID() != id.kindID {
			continue
		}
		if hasMember(l.members, id.key) {
			return p.seen[seenKey{l.input, id.key}], true
		}
		absent = absent || l.covers(live)
	}
	return nil, absent
}

func (c childClient) Missed(live client.Object) {
	m, id := c.pass.childMemory(), c.pass.idOf(live)
	if m.missed == nil {
		m.missed = map[objectID]bool{}
	}
	if !m.missed[id] {
		c.pass.After(0) // the next pass knows more, so it need not back off
	}
	m.missed[id], c.pass.foundUncached = true, true
}

// Expects is true of any child after a restart, if the object has not changed: one
// without a receipt was then refused before, and a create would be a needless write.
func (c childClient) Expects(child client.Object) bool {
	p := c.pass
	if p.shown != nil || p.live != nil {
		id := c.pass.idOf(child)
		found := func(in *input) bool { return p.seen[seenKey{in, id.key}] != nil }
		if found(p.shown[id]) || slices.ContainsFunc(p.liveInputs(id.kind), found) {
			return true
		}
	}
	status := statusOf(p.original)
	return status != nil && status.ObservedGeneration == p.original.GetGeneration() && !p.childMemory().warm
}
