package converge

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/objects"
)

// A controller may apply a child, such as a generated password, only if a Get finds none. Prune
// would then delete it in the very next pass. So a child that one pass made after finding it absent,
// and that the next reads but does not apply, is marked, and stays for as long as passes read it.
const (
	keepWhileReadAnnotation = "settle.dev/keep-while-read"
	keepWhileReadFormat     = "v1"
)

// noteApplying precedes each Apply.
func (p *Pass) noteApplying(child client.Object) {
	if p.shown == nil {
		return
	}
	id := p.idOf(child)
	in := p.shown[id]
	if in == nil || p.applied[id] {
		return
	}
	if p.applied == nil {
		p.applied = map[objectID]bool{}
	}
	p.applied[id] = true
	m := p.childMemory()
	if p.seen[seenKey{in, id.key}] != nil {
		delete(m.madeIfAbsent, id)
		return
	}
	if m.madeIfAbsent == nil {
		m.madeIfAbsent = map[objectID]bool{}
	}
	m.madeIfAbsent[id] = true
}

// keepIfOnlyRead spares such children from a Prune of the pass's cluster.
func (p *Pass) keepIfOnlyRead(ctx context.Context) error {
	if p.original.GetDeletionTimestamp() != nil {
		return nil
	}
	m := p.childMemory()
	for id, in := range p.shown {
		if id.cluster != p.cluster.Name || p.applied[id] {
			continue
		}
		in = p.childInput(in)
		if in == nil {
			continue
		}
		child, err := p.load(ctx, in, id.key)
		if err != nil {
			return err
		}
		if child == nil || !m.madeIfAbsent[id] && child.GetAnnotations()[keepWhileReadAnnotation] == "" {
			continue
		}
		if err := p.keepAndMark(ctx, in, child); err != nil {
			return err
		}
		delete(m.madeIfAbsent, id)
	}
	return nil
}

func (p *Pass) keepAndMark(ctx context.Context, in *input, child client.Object) error {
	marked := objects.Clone(child)
	marked.GetObjectKind().SetGroupVersionKind(in.spec.Kind)
	if err := p.Keep(marked); err != nil {
		return err
	}
	objects.SetAnnotation(marked, keepWhileReadAnnotation, keepWhileReadFormat)
	_, err := p.patch(ctx, patchRequest{input: in, base: child, origin: child, obj: marked})
	return err
}
