package action

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/objects"
)

// A Cluster is where actions take effect.
type Cluster interface {
	Live() client.Reader
	// Save stores edited, locked on the version that was read, and leaves the result in it.
	// It creates an object that has no resourceVersion.
	Save(ctx context.Context, read, edited client.Object) error
	Delete(ctx context.Context, read client.Object) error
}

// A Result is what became of an action.
type Result int

// The results.
const (
	// Skipped means that it waits for another action, or that another has made the same change.
	Skipped Result = iota
	Done
	// Stale means that a check contradicted the cache.
	Stale
	// Invalid means that the CRD forbids an action that may be invalid.
	Invalid
	Failed
)

// An Outcome is an action with its result.
type Outcome struct {
	Action
	Result Result
	// Err is set for Invalid and Failed.
	Err error
}

// Execute runs the actions of one namespace, and returns their outcomes in the same order.
func Execute(ctx context.Context, cluster Cluster, actions []Action) []Outcome {
	e := executor{cluster, map[corev1.ObjectReference]client.Object{}, map[Check]bool{}}
	outcomes := make([]Outcome, len(actions))
	var onNamespace, others []*Outcome
	for i, a := range actions {
		outcomes[i].Action = a
		if _, ok := a.Object.(*corev1.Namespace); ok {
			onNamespace = append(onNamespace, &outcomes[i])
		} else {
			others = append(others, &outcomes[i])
		}
	}

	recorded := e.run(ctx, onNamespace...)
	stopped := map[string]bool{}
	for _, o := range others {
		if o.Sequence == "" || recorded && !stopped[o.Sequence] {
			stopped[o.Sequence] = !e.run(ctx, o)
		}
	}
	return outcomes
}

type executor struct {
	cluster Cluster
	// saved holds the objects that earlier actions have changed.
	saved   map[corev1.ObjectReference]client.Object
	checked map[Check]bool
}

// run sends actions on one object in one request, and reports whether all are in effect.
func (e executor) run(ctx context.Context, batch ...*Outcome) bool {
	var checked []*Outcome
	for _, o := range batch {
		if e.check(ctx, o) {
			checked = append(checked, o)
		}
	}
	if len(checked) == 0 {
		return len(batch) == 0
	}
	sent, err := e.send(ctx, checked)
	for _, o := range checked {
		o.Err = err
		switch {
		case o.MayBeInvalid && apierrors.IsInvalid(err):
			o.Result = Invalid
		case err != nil:
			o.Result = Failed
		case sent:
			o.Result = Done
		}
	}
	return err == nil && len(checked) == len(batch)
}

// check makes each live read once, and sets the result of an action that must not run.
func (e executor) check(ctx context.Context, o *Outcome) bool {
	for _, check := range o.Checks {
		if _, known := e.checked[check]; !known {
			holds, err := check.Holds(ctx, e.cluster.Live())
			if err != nil {
				o.Result, o.Err = Failed, err
				return false
			}
			e.checked[check] = holds
		}
		if !e.checked[check] {
			o.Result = Stale
			return false
		}
	}
	return true
}

func (e executor) send(ctx context.Context, batch []*Outcome) (sent bool, err error) {
	read, ref := batch[0].Object, Reference(batch[0].Object)
	if saved := e.saved[ref]; saved != nil {
		read = saved
	}
	if batch[0].Change == (Delete{}) {
		return true, e.cluster.Delete(ctx, read)
	}
	edited := objects.Clone(read)
	for _, o := range batch {
		o.Change.ApplyTo(edited)
	}
	if equality.Semantic.DeepEqual(read, edited) {
		return false, nil
	}
	if err := e.cluster.Save(ctx, read, edited); err != nil {
		return false, err
	}
	e.saved[ref] = edited
	return true, nil
}
