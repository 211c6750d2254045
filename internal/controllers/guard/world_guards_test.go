package guard_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
)

// These make a world's guards, and wait for what they report.

func (w *world) guardNamed(name, spec string) *object {
	return guardtest.Parse(`{apiVersion: settle.dev/v1alpha1, kind: ClusterGuard, metadata: {name: %s},
  spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}, %s}}`, name, w.home(), spec)
}

func (w *world) newGuard(name, spec string) *object {
	w.t.Helper()
	g := w.create(w.guardNamed(name, spec))
	w.removeAtEnd(g)
	return g
}

func (w *world) removeAtEnd(g *object) {
	w.t.Cleanup(func() {
		w.m.Heal()
		ctx := context.Background()
		w.must(client.IgnoreNotFound(w.Client.Delete(ctx, g)))
		if w.t.Failed() { // the manager may be stopped
			_ = w.Client.Patch(ctx, g, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
			_ = w.Client.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicy{})
		}
		w.eventually(func() error {
			return equal("the guard is gone", apierrors.IsNotFound(w.Client.Get(ctx, client.ObjectKeyFromObject(g), g)), true)
		})
	})
}

// guard makes the world's guard, and waits until it is Ready.
func (w *world) guard(spec string) *object {
	w.t.Helper()
	g := w.newGuard(w.home(), spec)
	w.awaitReady(g)
	return g
}

// plainGuard is for plain Cluster API, whose namespace goes by its own labels.
func (w *world) plainGuard(spec string) *object {
	w.t.Helper()
	const selector = "{spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}}"
	g := w.create(with(w.guardNamed(w.home(), spec), selector, w.ControlPlaneNamespace()))
	w.removeAtEnd(g)
	w.awaitReady(g)
	return g
}

func (w *world) status(g *object) guardv1.ClusterGuardStatus {
	w.t.Helper()
	var typed guardv1.ClusterGuard
	w.must(w.Client.Get(w.t.Context(), client.ObjectKeyFromObject(g), &typed))
	if typed.Status.ObservedGeneration != typed.Generation {
		return guardv1.ClusterGuardStatus{}
	}
	return typed.Status
}

func (w *world) awaitReady(g *object) {
	w.t.Helper()
	w.awaitCondition(g, "Ready", "True ")
}

// awaitCondition waits until "<status> <reason>: <message>" has all the parts.
func (w *world) awaitCondition(g *object, conditionType string, parts ...string) {
	w.t.Helper()
	w.eventually(func() error {
		status := w.status(g)
		c := meta.FindStatusCondition(status.Conditions, conditionType)
		if c == nil {
			return fmt.Errorf("no condition %s in %+v", conditionType, status)
		}
		return contains(conditionType, fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message), parts...)
	})
}

func (w *world) awaitNoCondition(g *object, conditionType string) {
	w.t.Helper()
	w.eventually(func() error {
		status := w.status(g)
		return errors.Join(
			equal("the status is current", status.ObservedGeneration > 0, true),
			equal(conditionType, meta.FindStatusCondition(status.Conditions, conditionType), (*metav1.Condition)(nil)))
	})
}

// awaitFindings waits for exactly these, each as "<reason> <kind> <name>".
func (w *world) awaitFindings(g *object, want ...string) {
	w.t.Helper()
	slices.Sort(want)
	w.eventually(func() error {
		var got []string
		for _, f := range w.status(g).Findings {
			got = append(got, f.Reason+" "+f.Kind+" "+f.Name)
		}
		slices.Sort(got)
		return equal("findings", strings.Join(got, "; "), strings.Join(want, "; "))
	})
}

// awaitOneEvent waits for an Event about obj, and fails if it was recorded twice.
func (w *world) awaitOneEvent(obj *object, reason string, parts ...string) {
	w.t.Helper()
	w.eventually(func() error {
		var list eventsv1.EventList
		w.must(w.Client.List(w.t.Context(), &list, client.InNamespace(obj.GetNamespace())))
		found := slices.DeleteFunc(list.Items, func(e eventsv1.Event) bool {
			return e.Regarding.UID != obj.GetUID() || e.Reason != reason || contains("", e.Note, parts...) != nil
		})
		if len(found) > 1 || len(found) == 1 && found[0].Series != nil {
			w.t.Fatalf("the Event was recorded more than once: %+v", found)
		}
		return equal(reason+" Events", len(found), 1)
	})
}
