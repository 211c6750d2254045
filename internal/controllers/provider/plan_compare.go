package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/objects"
)

func (v clusterView) compare(ctx context.Context, set *apply.Set, result *render.Result) (changes []Change, _ error) {
	changing := isChanging(v.provider, result)
	shared, err := v.sharedCRDs(ctx, result, changing)
	if err = cmp.Or(err, checkSharedCRDs(shared)); err != nil {
		return nil, err
	}
	revisions := v.newRevisions(result, changing, set.Preview)
	revisions.next = "new" // a Secret from a file has no UID to salt the real one
	for _, c := range result.Components {
		if c.GroupKind == render.CRD && shared[c.Name].owner != "" {
			continue
		}
		change, err := v.change(ctx, set, c, revisions)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	if takingOver(v.provider) && changes != nil {
		changes[0].Notes = slices.Insert(changes[0].Notes, 0, describe(v.provider)+" would be taken over in place")
	}
	dropped, err := v.dropped(ctx, result)
	for _, live := range dropped {
		changes = append(changes, Change{Live: live, Notes: []string{render.IDOf(live).String() + " would be deleted"}})
	}
	return changes, err
}

func (v clusterView) change(ctx context.Context, set *apply.Set, c render.Component, revisions *revisions,
) (change Change, _ error) {
	t, err := v.target(ctx, c)
	if meta.IsNoMatchError(err) {
		if !c.OwnKind {
			change.Notes = []string{"Nothing would be written yet: " + explainMissingKind(c, err).Error()}
		}
		change.Desired, err = c.Object()
		return change, err
	} else if err != nil {
		return change, err
	}
	if err := v.checkApplicable(t); err != nil {
		return change, err
	}
	if err := revisions.setRevisions(ctx, t); err != nil {
		return change, fmt.Errorf("the change would fail: %w", err)
	}
	change.Live, change.Desired = t.live, t.desired
	if t.live == nil {
		return change, nil
	}
	if gainsConvertedVersion(t) {
		change.Notes = []string{t.String() + " gains a version, so the provider's pods would stop first"}
	}
	after := t.desired.DeepCopy()
	err = set.Preview(ctx, after, t.optionsInPlace()...)
	if _, immutable := errors.AsType[*apply.ImmutableError](err); immutable && t.replaceable() {
		change.Notes = []string{t.String() + " would be replaced, because an immutable field changes"}
		err = set.Preview(ctx, after, t.options()...)
	}
	if err != nil {
		return change, fmt.Errorf("the change would fail: %w", err)
	}
	for _, label := range []string{apply.OwnerLabel, apply.SignatureLabel} {
		if t.live.GetLabels()[label] == "" { // ours are no change that a plan should show
			unstructured.RemoveNestedField(after.Object, "metadata", "labels", label)
		}
	}
	change.Desired = after
	return change, nil
}

// dropped returns the live objects that pruning would delete.
func (v clusterView) dropped(ctx context.Context, result *render.Result) ([]*unstructured.Unstructured, error) {
	wanted := idsOf(result)
	found, err := v.leftovers(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, receipt := range v.provider.GetStatus().Receipts {
		id := idOf(receipt)
		if wanted.Has(id) || id.GroupKind == render.CRD || id.GroupKind == inventoryKind.GroupKind() {
			continue
		}
		live := objects.Unstructured(schema.FromAPIVersionAndKind(receipt.APIVersion, receipt.Kind))
		switch err := v.live.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live); {
		case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", id, err)
		case live.GetLabels()[apply.OwnerLabel] != "":
			found = append(found, live)
		}
	}
	return found, nil
}
