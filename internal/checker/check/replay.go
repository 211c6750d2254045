package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

// replay deletes the parents and their children, and applies the parents again, so that the
// operator's first steps can be seen under other conditions. prepare, if any, runs in between.
func (r *run) replay(ctx context.Context, prepare func()) error {
	if err := r.tearDown(ctx); err != nil {
		return err
	}
	r.begin(diagnose.Input)
	if prepare != nil {
		prepare()
	}
	return r.applySamples(ctx, r.parentSamples())
}

func (r *run) tearDown(ctx context.Context) error {
	if err := r.mayStartAgain(); err != nil {
		return err
	}
	return r.removeAll(ctx, r.parents(), nil)
}

func (r *run) mayStartAgain() error {
	var overflow bool
	r.rec.locked(func() { overflow = r.rec.overflow })
	switch {
	case overflow:
		return inapplicable("the operator has made too many children to start again")
	case r.parentSamples()[0].rank() == 0:
		return inapplicable("a Namespace cannot be deleted and applied again")
	}
	return nil
}

// removeAll deletes parents, then the inputs that their finalizers may need, and then every child.
func (r *run) removeAll(ctx context.Context, parents, inputs []*target) error {
	r.begin(diagnose.Input)
	for _, targets := range [][]*target{parents, inputs} {
		if err := r.remove(ctx, targets); err != nil {
			return err
		}
	}
	// Not every child has an owner, and a pass that is under way may bring a child back.
	for range 5 {
		if _, err := r.quietFor(ctx, r.window(quietWindow/2), busyTimeout/2); err != nil {
			return err
		}
		children := r.rec.childList()
		if len(children) == 0 {
			break
		}
		if err := r.remove(ctx, children); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes objects. Finalizers get a moment, and are then taken off.
func (r *run) remove(ctx context.Context, targets []*target) error {
	uids := map[*target]string{}
	for _, t := range targets {
		if stored := r.rec.stored(t.key); stored != nil {
			uids[t] = string(stored.GetUID())
		}
	}
	left := func() []*target {
		r.proxy.Flush()
		return where(targets, func(t *target) bool {
			stored := r.rec.stored(t.key)
			return stored != nil && string(stored.GetUID()) == uids[t]
		})
	}
	if err := r.each(ctx, targets, func(t *target) error { return r.api.delete(ctx, t) }); err != nil {
		return err
	}
	silent := r.silence()
	if _, err := r.until(ctx, busyTimeout, func() bool {
		return len(left()) == 0 || silent() > r.window(time.Second)
	}); err != nil {
		return err
	}
	if err := r.each(ctx, left(), func(t *target) error { return r.api.setFinalizers(ctx, t, nil) }); err != nil {
		return err
	}
	if stuck := left(); len(stuck) > 0 {
		return inapplicable(fmt.Sprintf("%s could not be deleted, to start again", stuck[0].ref))
	}
	return nil
}

// judgeReplay compares a replay under a fault with the first run: it must not make more children, nor a
// second identity.
func (r *run) judgeReplay(writes []write, fault string) {
	for _, w := range where(writes, func(w write) bool { return !r.idleWrites[w.mark] }) {
		normal := 0
		for _, b := range alike(r.baseline, []write{w}) {
			normal += max(len(b.names), 1)
		}
		switch {
		case w.outcome == diagnose.Created && normal > 0 && len(w.names) > normal:
			w.change = diagnose.Change{Path: ".metadata.name", Before: w.names[0], After: w.names[len(w.names)-1]}
			r.find(diagnose.Children, diagnose.Error, []write{w}, fmt.Sprintf(
				"While %s, the operator created %d equivalent children for one owner, where it otherwise creates %d.",
				fault, len(w.names), normal))
		case w.object.Kind == "Secret" && w.change.Shape == diagnose.Fresh && normal == 0:
			r.find(diagnose.Regenerated, diagnose.Error, []write{w},
				fmt.Sprintf("While %s, the operator replaced a value that it had just generated.", fault))
		}
	}
}

// generatesNames reports whether a replay gave any child a name that it did not have the first time.
func (r *run) generatesNames(writes []write) bool {
	return slices.ContainsFunc(writes, func(w write) bool {
		return slices.ContainsFunc(w.names, func(name string) bool {
			return !slices.ContainsFunc(r.baseline, func(b write) bool { return slices.Contains(b.names, name) })
		})
	})
}
