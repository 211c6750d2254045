package check

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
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

// start begins a new record, and makes a move in each trial.
func (r *run) start(ctx context.Context, trials []*trial, m move) {
	r.begin(diagnose.Input)
	r.operator.notable.reset()
	var g errgroup.Group
	g.SetLimit(4)
	for i, t := range trials {
		g.Go(func() error {
			t.refusal = m(ctx, i, t)
			return nil
		})
	}
	_ = g.Wait() // no task fails
}

// advance makes a move in each trial, and returns the states in which they come to rest.
func (r *run) advance(ctx context.Context, trials []*trial, m move) ([]diagnose.Snapshot, error) {
	r.start(ctx, trials, m)
	err := r.awaitRest(ctx, r.lab.pause)
	return r.snapshots(trials), err
}

// advanceAnswered is advance for a move that the operator is expected to answer, such as a create.
func (r *run) advanceAnswered(ctx context.Context, trials []*trial, m move) ([]diagnose.Snapshot, error) {
	r.start(ctx, trials, m)
	silent := r.silence()
	_, err := r.until(ctx, r.Patience, func() bool {
		return silent() > r.window(shortRest) || !slices.ContainsFunc(trials, func(t *trial) bool {
			return t.refusal == nil && r.rec.stored(t.samples[len(t.samples)-1].key) != nil && len(r.actionsIn(t)) == 0
		})
	})
	if err == nil {
		err = r.awaitRest(ctx, r.lab.pause)
	}
	return r.snapshots(trials), err
}

// awaitRest waits until the operator is silent or only repeats itself, and has written nothing new for a pause.
func (r *run) awaitRest(ctx context.Context, pause time.Duration) error {
	return r.awaitRestOr(ctx, pause, func() bool { return false })
}

func (r *run) awaitRestOr(ctx context.Context, pause time.Duration, done func() bool) error {
	silent := r.silence()
	novel, wrote := time.Now(), time.Now()
	var requests, writes int
	_, err := r.until(ctx, time.Minute, func() bool {
		repeating, standingIn := false, false
		r.rec.locked(func() {
			s := r.rec.step
			if len(s.writes) > writes {
				wrote = time.Now()
			}
			if len(s.requests) > requests || len(s.writes) > writes {
				novel = time.Now()
			}
			requests, writes = len(s.requests), len(s.writes)
			repeating, standingIn = s.active.Sub(novel) > r.window(time.Second), len(r.rec.standInQueue) > 0
		})
		return done() || r.since(wrote) >= pause && (repeating || !standingIn && silent() >= r.window(quietWindow))
	})
	return err
}

// awaitOutcome gives the operator its whole patience to bring the trials to a state.
func (r *run) awaitOutcome(ctx context.Context, trials []*trial, reached func([]diagnose.Snapshot) bool) (
	[]diagnose.Snapshot, error,
) {
	var looked time.Time
	_, err := r.until(ctx, r.window(r.Patience), func() bool {
		if time.Since(looked) < quietWindow {
			return false
		}
		looked = time.Now()
		return reached(r.snapshots(trials))
	})
	if err == nil {
		err = r.awaitRest(ctx, 0)
	}
	return r.snapshots(trials), err
}

// snapshots returns the state of each trial, as it would be where the samples were given.
func (r *run) snapshots(trials []*trial) []diagnose.Snapshot {
	r.proxy.Flush()
	children, log := r.rec.childList(), r.operator.notable.lines()
	states := make([]diagnose.Snapshot, len(trials))
	for i, t := range trials {
		s := &states[i]
		for _, sample := range t.samples {
			stored := r.rec.stored(sample.key)
			switch {
			case stored == nil:
			case r.isParent(sample):
				s.Parents = append(s.Parents, stored.Object)
			case !slices.ContainsFunc(children, func(c *target) bool { return c.key == sample.key }):
				s.Children = append(s.Children, stored.Object)
			}
		}
		for _, child := range children {
			if stored := r.rec.stored(child.key); stored != nil && t.covers(child.namespace, child.name) {
				s.Children = append(s.Children, stored.Object)
			}
		}
		s.Actions = r.actionsIn(t)
		s.Log = where(log, func(line string) bool { return len(trials) == 1 || strings.Contains(line, t.namespace) })
		if t.namespace != "" {
			*s = s.Renamed(t.namespace, r.parents()[0].namespace)
		}
	}
	return states
}

func (r *run) actionsIn(t *trial) (actions []diagnose.Action) {
	r.rec.locked(func() {
		actions = where(r.rec.step.actions, func(a diagnose.Action) bool {
			return t.covers(a.Object.Namespace, a.Object.Name)
		})
	})
	return actions
}

// refuseWrites fails the operator's writes for which refused, given the index of their trial, returns true.
func (r *run) refuseWrites(trials []*trial, refused func(i int, req proxy.Request) bool) {
	r.inject(proxy.Faults{Code: neverRetried, Fail: func(req proxy.Request) string {
		if req.Verb.Reads() {
			return ""
		}
		name := req.ObjectName()
		i := slices.IndexFunc(trials, func(t *trial) bool { return t.covers(req.Namespace, name) })
		if i >= 0 && refused(i, req) {
			return failureText
		}
		return ""
	}})
}
