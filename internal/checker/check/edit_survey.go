package check

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/specedit"
)

// edit is an edit of one of the samples. A reversed one leads back from its result to the sample as it was given.
type edit struct {
	specedit.Edit
	given    *sample
	from, to object
	// forward is the edit that this one reverses, if it does.
	forward *edit
	// writes are what the operator did about it, once it has been tried.
	writes []diagnose.Action
}

func (e *edit) reversed() *edit {
	return &edit{Edit: e.Reversed(), given: e.given, from: e.to, to: e.from, forward: e}
}

// reproduce tells how to make the edit by hand.
func (e *edit) reproduce() string {
	if e.forward != nil {
		return fmt.Sprintf("Create the samples with the JSON patch %s on %s, and then undo that patch.",
			e.forward.Patch(), e.given.ref)
	}
	namespace := ""
	if e.given.namespace != "" {
		namespace = " -n " + e.given.namespace
	}
	return fmt.Sprintf("Apply the samples, and then: kubectl patch%s %s %s --type=json -p '%s'",
		namespace, e.given.resource, e.given.name, strings.ReplaceAll(string(e.Patch()), "'", `'\''`))
}

// editSurvey is the edits that can be tried, and what came of them so far.
type editSurvey struct {
	untried, tried []*edit
	// refused counts those that the server would not take.
	refused int
	// updated holds the children that any edit has changed.
	updated map[diagnose.Ref]bool
}

// surveyEdits lists the edits, the first time that it is called.
func (r *run) surveyEdits(ctx context.Context) (*editSurvey, error) {
	if r.testbed.edits != nil {
		return r.testbed.edits, nil
	}
	survey := &editSurvey{updated: map[diagnose.Ref]bool{}}
	var names []string
	for _, s := range r.samples {
		names = append(names, s.name)
	}
	for _, s := range r.parentSamples() {
		schema, err := r.schemaOf(ctx, s)
		if err != nil {
			return nil, err
		}
		if schema == nil {
			continue
		}
		var others []object
		for _, other := range where(r.samples, func(o *sample) bool { return o != s && o.doc.GVK == s.doc.GVK }) {
			others = append(others, other.object.Object)
		}
		for _, e := range specedit.List(s.object.Object, schema, others, names) {
			edited, err := e.Apply(s.object.Object)
			if err != nil {
				return nil, err
			}
			// Another sample of the kind would take the operator through the same code.
			if !slices.ContainsFunc(survey.untried, func(known *edit) bool {
				return known.given.doc.GVK == s.doc.GVK && known.Path == e.Path && reflect.DeepEqual(known.New, e.New)
			}) {
				survey.untried = append(survey.untried, &edit{Edit: e, given: s, from: s.object.Object, to: edited})
			}
		}
	}
	slices.SortStableFunc(survey.untried, func(a, b *edit) int { return specedit.Compare(a.Edit, b.Edit) })
	r.testbed.edits = survey
	return survey, nil
}

// schemaOf returns nil for a sample that is no custom resource.
func (r *run) schemaOf(ctx context.Context, s *sample) (*specedit.Schema, error) {
	crds := r.api.client.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	stored, err := crds.Get(ctx, s.resource.String(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &crd); err != nil {
		return nil, err
	}
	validation, err := apihelpers.GetSchemaForVersion(&crd, s.version())
	if err != nil || validation == nil {
		return nil, err
	}
	return validation.OpenAPIV3Schema, nil
}

// nextEdits takes as many edits as can be tried at once. A dry run spares the trials those that are no use.
func (r *run) nextEdits(ctx context.Context) []*edit {
	survey, t := r.testbed.edits, r.testbed.trials[0]
	admitted := func(given *sample, manifest object) (string, error) {
		s := t.copyOf(given)
		resource := r.api.client.Resource(s.resource.WithVersion(s.version())).Namespace(s.namespace)
		options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		stored, err := resource.Create(ctx, t.place(manifest, given.namespace), options)
		if err != nil {
			return "", err
		}
		delete(stored.Object, "metadata")
		text, err := json.Marshal(stored.Object)
		return string(text), err
	}
	var edits []*edit
	for len(edits) < len(r.testbed.trials) && len(survey.untried) > 0 && ctx.Err() == nil {
		e := survey.untried[0]
		survey.untried = survey.untried[1:]
		// If even the sample fails, a webhook wants the other samples first, or takes no dry run. The trial will tell.
		from, unknown := admitted(e.given, e.from)
		to, refusal := admitted(e.given, e.to)
		switch {
		case unknown == nil && refusal != nil:
			survey.refused++
		case unknown == nil && from == to: // a default undoes it
		default:
			edits = append(edits, e)
		}
	}
	return edits
}

// editing makes one edit in each trial. A nil one stands for none.
func (r *run) editing(edits []*edit) move {
	return func(ctx context.Context, i int, t *trial) error {
		if edits[i] == nil {
			return nil
		}
		return r.editSample(ctx, t, edits[i].given, edits[i].from, edits[i].to)
	}
}

// startsOf returns the specs from which the edits start.
func startsOf(edits []*edit) []variant {
	variants := make([]variant, len(edits))
	for i, e := range edits {
		if e != nil {
			variants[i] = variant{e.given, e.from}
		}
	}
	return variants
}

// editRun is the states around an edit. The server may have refused the edit, or even the create before it.
type editRun struct {
	diagnose.Run
	created, edited bool
}

// runEdits creates the samples in a trial for each edit, makes the edit, and deletes them again.
// Its error is a *panicError if the operator did not survive that.
func (r *run) runEdits(ctx context.Context, edits []*edit) ([]editRun, error) {
	trials, runs := r.testbed.trials[:len(edits)], make([]editRun, len(edits))
	before, err := r.advanceAnswered(ctx, trials, r.creating(startsOf(edits)...))
	if err := r.survived(ctx, creation, err); err != nil {
		return nil, err
	}
	for i, t := range trials {
		runs[i].Before, runs[i].created = before[i], t.refusal == nil
	}
	after, err := r.advance(ctx, trials, r.editing(edits))
	if err := r.survived(ctx, update, err); err != nil {
		return nil, err
	}
	for i, t := range trials {
		runs[i].After, runs[i].edited = after[i], t.refusal == nil
		if runs[i].edited && !slices.Contains(r.testbed.edits.tried, edits[i]) {
			r.testbed.edits.add(edits[i], after[i].Writes())
		}
	}
	if r.testbed.panicsOnDeletion {
		return runs, r.resetTrials(ctx)
	}
	return runs, r.survived(ctx, deletion, r.clearTrials(ctx))
}

func (s *editSurvey) add(e *edit, writes []diagnose.Action) {
	e.writes, s.tried = writes, append(s.tried, e)
	for _, w := range writes {
		s.updated[w.Object] = s.updated[w.Object] || w.Outcome == diagnose.Changed && w.Subresource == ""
	}
}

// effectiveEdits returns one edit for each series of writes that an edit causes. If the provocation edit has not
// shown which those are, it tries edits for the time given.
func (r *run) effectiveEdits(ctx context.Context, limit time.Duration) ([]*edit, error) {
	first := r.testbed.edits == nil
	survey, err := r.surveyEdits(ctx)
	if err != nil {
		return nil, err
	}
	for start := time.Now(); first && len(survey.untried) > 0 && r.since(start) < limit; {
		_, err := r.runEdits(ctx, r.nextEdits(ctx))
		if err != nil && asPanic(err) == nil { // a panic is for edit to report
			return nil, err
		}
	}
	seen := map[string]bool{}
	return where(survey.tried, func(e *edit) bool {
		var series []string
		for _, w := range e.writes {
			series = append(series, fmt.Sprint(w.Object.Kind, w.Object.Name, w.Outcome, w.Subresource, w.RollsPods()))
		}
		key := strings.Join(series, " ")
		known := seen[key]
		seen[key] = true
		return !known && slices.ContainsFunc(e.writes, func(w diagnose.Action) bool { return !r.isParentRef(w.Object) })
	}), nil
}

func (r *run) isParentRef(ref diagnose.Ref) bool {
	return slices.ContainsFunc(r.parents(), func(p *target) bool {
		return p.ref.GroupKind() == ref.GroupKind() && p.name == ref.Name
	})
}
