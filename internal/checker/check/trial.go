package check

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The provocations edit, crash, ready, upgrade and delete compare runs. A trial creates the samples from nothing and
// makes its moves. Trials in namespaces of their own make each move together, and so share the wait for quiet.

// trial is a set of the samples, and all that the operator does for it.
type trial struct {
	// namespace holds its copies. If it is empty, the samples are where they were given, and no other trial runs.
	namespace string
	samples   []*sample
	// refusal is why the server did not take the last move.
	refusal error
}

func (t *trial) covers(namespace, name string) bool {
	return t.namespace == "" || namespace == t.namespace || strings.Contains(name, t.namespace)
}

// copyOf returns the trial's copy of a sample that was given.
func (t *trial) copyOf(given *sample) *sample {
	return t.samples[slices.IndexFunc(t.samples, func(s *sample) bool { return s.given == given })]
}

// newTrial copies the samples that can be deleted and made again.
func (r *run) newTrial(namespace string) *trial {
	t := &trial{namespace: namespace}
	for _, given := range r.samples {
		if given.namespace == "" && !r.isParent(given) {
			continue
		}
		s := *given
		s.given, s.object = given, t.place(given.object.Object, given.namespace)
		s.namespace, s.ref.Namespace = s.object.GetNamespace(), s.object.GetNamespace()
		t.samples = append(t.samples, &s)
	}
	return t
}

// place moves a manifest from its namespace to the trial's, with its references.
func (t *trial) place(manifest object, from string) *unstructured.Unstructured {
	placed := (&unstructured.Unstructured{Object: manifest}).DeepCopy()
	if t.namespace != "" {
		moveNamespace(placed.Object, from, t.namespace)
	}
	return placed
}

func moveNamespace(value any, from, to string) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			moveNamespace(item, from, to)
		}
	case object:
		for key, item := range v {
			if item == from && strings.HasSuffix(strings.ToLower(key), "namespace") {
				v[key] = to
			}
			moveNamespace(item, from, to)
		}
	}
}

// variant is a sample with another spec. The zero value stands for the samples as they were given.
type variant struct {
	given  *sample
	object object
}

// move is done to one of several trials. Its error is the server's refusal.
type move func(ctx context.Context, i int, t *trial) error

// creating applies the samples, each trial's with its variant.
func (r *run) creating(variants ...variant) move {
	return func(ctx context.Context, i int, t *trial) error {
		for _, s := range t.samples {
			applied := *s
			if i < len(variants) && variants[i].given == s.given {
				applied.object = t.place(variants[i].object, s.given.namespace)
			}
			if err := r.onceAdmitting(ctx, func() error { return r.apply(ctx, &applied) }); err != nil {
				return err
			}
		}
		return nil
	}
}

// onceAdmitting sends a write again while the webhooks of an operator that was restarted are not yet served.
func (r *run) onceAdmitting(ctx context.Context, send func() error) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, 10*tick, r.Patience, true, func(context.Context) (bool, error) {
		defer r.api.timeTrip(time.Now())
		err = send()
		return !webhookDown(err) || r.operator.alive() != nil, nil
	})
	return err
}

// editSample sends only what differs, so that it leaves alone what the operator has added to the sample.
func (r *run) editSample(ctx context.Context, t *trial, given *sample, from, to object) error {
	was, err := json.Marshal(t.place(from, given.namespace))
	if err != nil {
		return err
	}
	next, err := json.Marshal(t.place(to, given.namespace))
	if err != nil {
		return err
	}
	patch, err := jsonpatch.CreateMergePatch(was, next)
	if err != nil {
		return err
	}
	s := t.copyOf(given)
	resource := r.api.client.Resource(s.resource.WithVersion(s.version())).Namespace(s.namespace)
	return r.onceAdmitting(ctx, func() error {
		_, err := resource.Patch(ctx, s.name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
}
