package action

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/objects"
)

// An Action is one change of one object.
type Action struct {
	// Object is as it was read, and is not modified. One without a resourceVersion is created.
	Object client.Object
	Change Change
	// Checks are the live reads that must precede the action, since a stale cache would make it harmful.
	Checks []Check
	// Sequence ties actions together. One of a sequence waits for those before it, and for
	// the Namespace's, which hold the record that lets a later pass finish the sequence.
	Sequence string
	// MayBeInvalid says that the object's CRD may forbid the change. That is an outcome, and no error.
	MayBeInvalid bool

	// Notes say what the action does.
	Notes []Note
	// ReportAs is the reason of the finding under which Report mode lists the action, if it does.
	ReportAs string
}

// A Change edits an object. Its type is comparable.
type Change interface {
	ApplyTo(client.Object)
}

// Annotate sets an annotation, or removes it if the value is empty.
type Annotate struct{ Key, Value string }

// ApplyTo implements Change.
func (a Annotate) ApplyTo(obj client.Object) {
	if a.Value == "" {
		delete(obj.GetAnnotations(), a.Key)
		return
	}
	objects.SetAnnotation(obj, a.Key, a.Value)
}

// Label sets a label, or removes it if the value is empty.
type Label struct{ Key, Value string }

// ApplyTo implements Change.
func (l Label) ApplyTo(obj client.Object) {
	if l.Value == "" {
		delete(obj.GetLabels(), l.Key)
		return
	}
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{l.Key: l.Value}))
}

// Delete deletes the object.
type Delete struct{}

// ApplyTo implements Change.
func (Delete) ApplyTo(client.Object) {}

// A Check asks the API server whether what a decision rests on still holds. Its type is comparable.
type Check interface {
	Holds(ctx context.Context, live client.Reader) (bool, error)
}

// Exists reads an object for a [Check].
func Exists(ctx context.Context, live client.Reader, key client.ObjectKey, into client.Object) (bool, error) {
	err := live.Get(ctx, key, into)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading %s: %w", key, err)
	}
	return err == nil, nil
}
