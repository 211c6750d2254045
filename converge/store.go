package converge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// storeStatus sends the status of the pass's object if it differs.
func (p *Pass) storeStatus(ctx context.Context, m *objectState, o outcome) error {
	changes, err := p.unsentStatus(m)
	if err != nil {
		return err
	}
	if p.checkStability(m, changes, o) {
		changes, err = p.unsentStatus(m)
	}
	if err != nil || len(changes) == 0 {
		return err
	}
	sent := objects.Clone(p.obj)
	if err := p.patchStatus(ctx, p.obj); err != nil {
		return err
	}
	p.recordReadyChange(o)
	return p.notePruned(ctx, m, sent)
}

// unsentStatus returns the changes to the status that are worth sending.
func (p *Pass) unsentStatus(m *objectState) ([]fields.Change, error) {
	if reflect.DeepEqual(p.original, p.obj) {
		return nil, nil // as after most passes, and far cheaper than a diff
	}
	changes, sum, err := statusChanges(p.origin(p.controller.inputs.primary, p.stored(), p.obj), p.obj)
	if err != nil || sum == m.prunedStatusHash {
		return nil, err
	}
	return changes, nil
}

// notePruned remembers how the stored status differs from the one that was sent,
// or every pass would send it again.
func (p *Pass) notePruned(ctx context.Context, m *objectState, sent client.Object) error {
	changes, sum, err := statusChanges(p.obj, sent)
	if err != nil {
		return err
	}
	m.prunedStatusHash = sum
	if lost := slices.DeleteFunc(changes, func(c fields.Change) bool { return c.After == nil }); len(lost) > 0 {
		message := "The API server did not keep " + summarize(paths(lost)) +
			". The CRD is probably older than the controller: update it."
		log.FromContext(ctx).Info(message)
		p.Event(corev1.EventTypeWarning, "StatusPruned", "%s", message)
	}
	return nil
}

// statusChanges returns the differences between two statuses, and their hash.
func statusChanges(before, after client.Object) (changes []fields.Change, sum [sha256.Size]byte, err error) {
	var sides [2]map[string]any
	for i, obj := range []client.Object{before, after} {
		content, err := objects.Content(obj)
		if err != nil {
			return nil, sum, err
		}
		sides[i] = map[string]any{"status": content["status"]}
	}
	changes = fields.Diff(sides[0], sides[1])
	data, err := json.Marshal(changes)
	return changes, sha256.Sum256(data), err
}
