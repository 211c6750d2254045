package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/checker/diagnose"
)

// maxProvoked is how many sorts of children are edited and deleted.
const maxProvoked = 6

const noChildren = inapplicable("the operator created no children")

// provokeChildren edits and then deletes one child of each sort, and then changes the status of one.
func (r *run) provokeChildren(ctx context.Context) (string, error) {
	children := r.representatives(maxProvoked)
	if len(children) == 0 {
		return "", noChildren
	}
	for _, secret := range choose(r, r.secretsInUse(), maxProvoked/2) {
		if !slices.ContainsFunc(children, func(t *target) bool { return r.role(t.key) == r.role(secret.key) }) {
			children = append(children, secret)
		}
	}
	edited, deleted := 0, 0
	for _, t := range children {
		original := r.rec.stored(t.key)
		ok, err := r.editChild(ctx, t)
		if err != nil {
			return "", err
		}
		if ok {
			edited++
		}
		if ok, err = r.deleteChild(ctx, t, original); err != nil {
			return "", err
		}
		if ok {
			deleted++
		}
	}
	if edited+deleted == 0 {
		return "", inapplicable("the server refused every edit and deletion of the operator's objects")
	}
	detail := fmt.Sprintf("edited %d and deleted %d of the operator's objects", edited, deleted)
	tried, err := r.tryUnready(ctx)
	if tried {
		detail += ", and made a workload unready"
	}
	return detail, err
}

// editChild reports whether the child had a field that could be changed.
func (r *run) editChild(ctx context.Context, t *target) (bool, error) {
	const immutable = inapplicable("no field of it can be changed")
	var undo func()
	edit := func() error {
		undo = r.drift(ctx, t)
		if undo == nil {
			return immutable
		}
		return nil
	}
	answered, err := r.expectAnswer(ctx, t.ref.String()+" was edited", edit, edit)
	if errors.Is(err, immutable) {
		return false, ctx.Err()
	}
	if err == nil && !answered {
		r.begin(diagnose.Input)
		undo()
		err = r.quiet(ctx)
	}
	return true, err
}

// deleteChild reports whether the child could be deleted. original is how it was before it was edited.
func (r *run) deleteChild(ctx context.Context, t *target, original *unstructured.Unstructured) (bool, error) {
	lost := r.rec.stored(t.key)
	if lost == nil {
		return false, nil
	}
	copies, readers := r.copiesOf(t, lost), r.readersOf(t)
	deleted := false
	remove := func() error {
		// Its successor may have another name.
		current := where(r.rec.childList(), func(c *target) bool { return c.key == t.key })
		if len(current) == 0 {
			current = where(r.rec.childList(), func(c *target) bool { return family(c) == family(t) })
		}
		return r.each(ctx, current[:min(1, len(current))], func(c *target) error {
			err := r.api.delete(ctx, c)
			deleted = deleted || err == nil
			return err
		})
	}
	if _, err := r.expectAnswer(ctx, t.ref.String()+" was deleted", remove, remove); err != nil {
		return false, err
	}
	r.judgeLoss(t, lost, copies)
	return deleted, r.judgeReaders(ctx, t, readers, original, lost)
}

// drift changes one field of a child that the operator is likely to own, and returns how to undo that.
// It returns nil if the server accepts no such change.
func (r *run) drift(ctx context.Context, t *target) (undo func()) {
	stored := r.rec.stored(t.key)
	if stored == nil {
		return nil
	}
	const attempts = 6
	candidates := leaves(stored.Object, t.asked, t.ref.Kind == "Secret")
	for _, l := range candidates[:min(attempts, len(candidates))] {
		set := func(v any) error {
			return r.api.patch(ctx, t, types.JSONPatchType, []object{{"op": "replace", "path": l.pointer, "value": v}})
		}
		if err := set(l.other); err == nil {
			return func() { _ = set(l.value) } // if it fails, the operator has replaced the field
		} else if apierrors.IsNotFound(err) {
			break
		}
	}
	return nil
}

// leaf is a value of an object and another that could stand there.
type leaf struct {
	pointer      string
	value, other any
}

// leaves lists the values that the operator asked for, those first that are safest to change.
func leaves(stored, asked object, secret bool) []leaf {
	var found []leaf
	var walk func(pointer string, stored, asked any)
	walk = func(pointer string, stored, asked any) {
		switch v := stored.(type) {
		case object:
			want, _ := asked.(object)
			for _, k := range slices.Sorted(maps.Keys(v)) {
				// These identify things, and changing one makes another object rather than a drifted one.
				identity := []string{
					"metadata", "status", "apiVersion", "kind", "type", "selector", "name", "namespace",
				}
				if !slices.Contains(identity, k) || pointer == "/data" {
					walk(pointer+"/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(k), v[k], want[k])
				}
			}
		case []any:
			if want, _ := asked.([]any); len(v) > 0 && len(want) > 0 {
				walk(pointer+"/0", v[0], want[0])
			}
		case int64:
			if asked != nil {
				found = append(found, leaf{pointer, v, v + 1})
			}
		case string:
			if asked != nil || secret {
				found = append(found, leaf{pointer, v, vary(v, secret)})
			}
		}
	}
	walk("", stored, asked)
	// An image is the operator's for certain, while a replica count may be left to an autoscaler.
	rank := func(l leaf) int {
		if strings.HasSuffix(l.pointer, "/image") {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(found, func(a, b leaf) int { return rank(a) - rank(b) })
	return found
}
