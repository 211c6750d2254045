package converge

import (
	"cmp"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/watch"
)

// wrote tells every input of the kind about a write. before is nil for a create,
// and after for a delete.
func (p *Pass) wrote(through *input, before, after client.Object) {
	p.controller.metrics.sent.Inc()
	if after != nil && isGone(after) {
		after = nil
	}
	if before == nil || after == nil || before.GetResourceVersion() != after.GetResourceVersion() {
		p.changed = true
		p.run.Changed()
	}
	p.countWrite(through, before, after)
	id := through.kindID()
	key := client.ObjectKeyFromObject(cmp.Or(after, before))
	for _, in := range p.live {
		if in == through || in.kindID() == id && !isMetadata(through.spec.Like) {
			p.replace(in, key, after)
		}
	}
	for _, in := range p.controller.inputs.of(id) {
		if after != nil && isMetadata(through.spec.Like) && !isMetadata(in.spec.Like) {
			p.run.Await(in, key, watch.VersionOf(after)) // the reply shows too little
			continue
		}
		if seen, read := p.seen[seenKey{in, key}]; read && in != through && !in.shows(seen, before) {
			p.run.MarkStaleRead()
		}
		if view := p.replace(in, key, after); view != nil {
			p.written[in] = append(p.written[in], key)
			p.run.Wrote(in, in.describe(view))
		} else if before != nil {
			p.run.Removed(in, key, watch.VersionOf(before))
		}
	}
}

// replace makes a write's result, which may be nil, the version that the pass knows.
func (p *Pass) replace(in *input, key client.ObjectKey, after client.Object) (view client.Object) {
	if after != nil && in.spec.Holds(after) {
		view, _ = in.spec.View(after) // if it fails, the object counts as changed by somebody else
	}
	at := seenKey{in, key}
	if old := p.seen[at]; old != nil {
		p.replaced[at] = append(p.replaced[at], old)
	}
	p.seen[at] = view
	return view
}

// shows reports whether seen is what the input holds of a version. Either may be nil.
func (in *input) shows(seen, version client.Object) bool {
	if version == nil || seen == nil {
		return seen == nil && (version == nil || !in.spec.Holds(version))
	}
	return seen.GetResourceVersion() == version.GetResourceVersion()
}

// isGone recognises the reply to removing the last finalizer, which shows the
// object, with its old resourceVersion, although it has been deleted.
func isGone(obj client.Object) bool {
	grace := obj.GetDeletionGracePeriodSeconds()
	return obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 && grace != nil && *grace == 0
}
