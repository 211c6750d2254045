package converge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

func TestAFinalizerIsAddedOnlyWhereAPassAsksForIt(t *testing.T) {
	b := newBed(t)
	var finalized sync.Map
	b.run(func(sites builder) {
		sites.FinalizeIfAdded("test.settle.dev/hold", func(_ context.Context, _ *converge.Pass, s *Site) error {
			finalized.Store(s.Name, true)
			return nil
		})
	}, func(ctx context.Context, p *converge.Pass, s *Site) error {
		if s.Spec.Text == "" {
			return nil
		}
		s.Labels = map[string]string{"held": "yes"}
		return p.AddFinalizer(ctx)
	})
	held, free := b.createSite(SiteSpec{Text: "x"}), &Site{ObjectMeta: b.meta("free")}
	free.Finalizers = []string{"test.settle.dev/other"}
	b.awaitReason(held, "Succeeded")
	b.awaitReason(create(b, free), "Succeeded")
	b.expectRest()
	b.expectCount("writes", b.Writes(), 3)
	if len(held.Finalizers) != 1 || held.Labels["held"] != "yes" || len(free.Finalizers) != 1 {
		t.Errorf("got %v with %v, and %v", held.Finalizers, held.Labels, free.Finalizers)
	}
	b.delete(free)
	b.delete(held)
	b.awaitGone(held)
	b.Settle(t)
	_, ranForHeld := finalized.Load("web")
	if _, ranForFree := finalized.Load("free"); !ranForHeld || ranForFree {
		t.Errorf("finalized the one with the finalizer: %t; the other: %t", ranForHeld, ranForFree)
	}
}

func TestAPausedObjectIsLeftAlone(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) {
		sites.Applies(&corev1.ConfigMap{}).
			PausedIf(func(s *Site) bool { return s.Annotations["paused"] == "true" }).
			Finalize("test.settle.dev/hold", func(context.Context, *converge.Pass, *Site) error { return nil })
	}, b.publish)
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitReason(site, "Succeeded")
	b.edit(site, `{"metadata": {"annotations": {"paused": "true"}}, "spec": {"text": "two"}}`)
	b.await(site, "Paused", func() bool { return condition(site, converge.ConditionReady).Reason == "Paused" })
	got := summary(site)
	if !slices.Equal(got, []string{
		"Ready=Unknown Paused the object is paused", "Paused=True Paused the object is paused",
	}) ||
		site.Status.ObservedGeneration != 1 {
		t.Errorf("got %q for generation %d", got, site.Status.ObservedGeneration)
	}
	b.expectNoPass(func() { b.edit(b.page("index", ""), `{"data": {"text": "by hand"}}`) })
	b.edit(site, `{"metadata": {"annotations": null}}`)
	b.awaitPage("index", "two")
	b.awaitReason(site, "Succeeded")
	if got := summary(site); len(got) != 1 {
		t.Errorf("after the pause: %q", got)
	}

	b.edit(site, `{"metadata": {"annotations": {"paused": "true"}}}`)
	b.awaitReason(site, "Paused")
	b.expectNoPass(func() { b.delete(site) })
	b.edit(site, `{"metadata": {"annotations": null}}`)
	b.awaitGone(site)
}

func TestAnOutsideWriteIsMadeOnceForEachInput(t *testing.T) {
	b := newBed(t)
	var mu sync.Mutex
	var sent []string
	var down atomic.Bool
	b.run(nil, func(ctx context.Context, p *converge.Pass, s *Site) error {
		return p.Once(ctx, "announce", s.Spec.Text, func(context.Context, string) error {
			if down.Load() {
				return errors.New("down")
			}
			mu.Lock()
			defer mu.Unlock()
			sent = append(sent, s.Spec.Text)
			return nil
		})
	})
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitReason(site, "Succeeded")
	b.expectRest()

	down.Store(true)
	b.edit(site, `{"spec": {"text": "two"}}`)
	b.expectContains(b.awaitReason(site, "Failed").Message, "announce: down")
	// The write succeeds, but for a while it cannot be recorded.
	stop := b.Fail(func(r settletest.Request) bool {
		return r.IsWrite() && r.Subresource == ""
	}, http.StatusInternalServerError)
	down.Store(false)
	b.awaitPasses(b.passes.Load() + 2)
	stop()
	b.awaitReason(site, "Succeeded")

	b.Stop(t)
	b.delete(site)
	restored := &Site{ObjectMeta: b.meta("web"), Spec: site.Spec}
	restored.Annotations = site.Annotations
	b.Start(t)
	b.awaitReason(create(b, restored), "Succeeded")
	b.expectRest()
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(sent, []string{"one", "two"}) {
		t.Errorf("sent %q", sent)
	}
}

func TestAMinimumIntervalSpacesPasses(t *testing.T) {
	b := newBed(t)
	var last, shortest atomic.Int64
	shortest.Store(int64(time.Hour))
	b.run(nil, func(_ context.Context, p *converge.Pass, s *Site) error {
		now := p.Now().UnixNano()
		shortest.Store(min(shortest.Load(), now-last.Swap(now)))
		p.MinInterval(time.Second)
		s.Status.Note = s.Spec.Text
		return nil
	})
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitNote(site, "one")
	b.edit(site, `{"spec": {"text": "two"}}`)
	b.awaitNote(site, "two")
	if gap := time.Duration(shortest.Load()); gap < time.Second {
		t.Errorf("two passes were %v apart", gap)
	}
}

func TestBackOffCanBeCapped(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) {
		sites.MaxBackoff(10 * time.Millisecond)
	}, func(context.Context, *converge.Pass, *Site) error {
		return errors.New("down")
	})
	b.createSite(SiteSpec{})
	b.awaitPasses(30) // which would take hours
}

func TestTheManagersControllerOptionsApply(t *testing.T) {
	b := newBed(t)
	const workers = 6
	var running atomic.Int64
	b.Manager = b.cluster.NewManager(t, b.setup(nil, func(ctx context.Context, _ *converge.Pass, _ *Site) error {
		for running.Add(1); running.Load() < workers && ctx.Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	}))
	b.Options.Controller.GroupKindConcurrency = map[string]int{"Site.test.settle.dev": workers}
	b.Start(t)
	for n := range workers {
		create(b, &Site{ObjectMeta: b.meta(fmt.Sprint("site-", n))})
	}
	b.awaitPasses(workers)

	b.cluster.Run(t, func(mgr manager.Manager) error {
		own := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, nil
		})
		err := b.setup(func(sites builder) { sites.WithOptions(controller.Options{Reconciler: own}) }, b.publish)(mgr)
		b.expectContains(fmt.Sprint(err), "Reconciler", "the engine's")
		return nil
	})
}

func TestAnEventCanBeAboutAnotherObject(t *testing.T) {
	b := newBed(t)
	page := create(b, b.page("index", ""))
	b.run(nil, func(_ context.Context, p *converge.Pass, _ *Site) error {
		p.EventFor(page, corev1.EventTypeNormal, "Noticed", "seen")
		return nil
	})
	b.createSite(SiteSpec{})
	b.awaitEvents("Noticed")
	var events eventsv1.EventList
	b.must(b.cluster.Client.List(t.Context(), &events, client.InNamespace(b.ns),
		client.MatchingFields{"reason": "Noticed"}))
	if about := events.Items[0].Regarding; about.UID != page.UID || about.Kind != "ConfigMap" {
		t.Errorf("the Event is about %+v", about)
	}
}

func TestWhatWasReadLiveCanBeWritten(t *testing.T) {
	b := newBed(t)
	create(b, b.page("patched", "old"))
	deleted := create(b, b.page("deleted", ""))
	var meddle sync.Once
	b.run(nil, func(ctx context.Context, p *converge.Pass, s *Site) error {
		patched, made := b.page("patched", ""), b.page("made", "new")
		if err := errors.Join(p.Live().Get(ctx, b.key("patched"), patched),
			client.IgnoreNotFound(p.Live().Get(ctx, b.key("made"), made))); err != nil {
			return err
		}
		meddle.Do(func() { b.setText("patched", "newer", "rival") })
		patched.Data["copy"] = patched.Data["text"]
		if err := errors.Join(p.Patch(ctx, patched), p.CreateOrPatch(ctx, made)); err != nil {
			return err
		}
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
		err := p.Live().List(ctx, &list, client.InNamespace(s.Namespace), client.MatchingFields{"metadata.name": "deleted"})
		for i := range list.Items {
			err = errors.Join(err, p.Delete(ctx, &list.Items[i]))
		}
		return err
	})
	b.awaitReason(b.createSite(SiteSpec{}), "Succeeded")
	b.awaitGone(deleted)
	b.awaitPage("made", "new")
	if page := b.awaitPage("patched", "newer"); page.Data["copy"] != "newer" {
		t.Errorf("a patch was not locked on what was read: %v", page.Data)
	}
	b.expectRest()
	b.expectCount("writes", b.Writes().To("configmaps"), 4) // one is the conflict
}

func TestALiveListWithoutCopiesIsOnlyForReading(t *testing.T) {
	b := newBed(t)
	create(b, b.page("index", "stays"))
	b.run(nil, func(ctx context.Context, p *converge.Pass, s *Site) error {
		var list corev1.ConfigMapList
		if err := p.Live().List(ctx, &list, client.InNamespace(s.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		return converge.WithReason("Refused", p.Delete(ctx, &list.Items[0]))
	})
	b.expectContains(b.awaitReason(b.createSite(SiteSpec{}), "Refused").Message, "has not read it")
	b.awaitPage("index", "stays")
}

func TestADryRunStoresNothing(t *testing.T) {
	b := newBed(t)
	create(b, b.page("index", "stays"))
	b.run(readsConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) error {
		page, made, invalid := b.page("index", ""), b.page("made", ""), b.page("Invalid Name", "")
		if err := p.Get(ctx, b.key("index"), page); err != nil {
			return err
		}
		page.Data["text"] = "changed"
		err := errors.Join(p.Patch(ctx, page, converge.DryRun), p.Create(ctx, made, converge.DryRun),
			p.Delete(ctx, page, converge.DryRun))
		undeclared := &corev1.Secret{ObjectMeta: b.meta("made")}
		err = errors.Join(err, p.Create(ctx, undeclared, converge.DryRun))
		s.Status.Note = fmt.Sprintf("%s %t %t", page.Data["text"], made.UID != "",
			p.Create(ctx, invalid, converge.DryRun) != nil)
		return err
	})
	b.awaitNote(b.createSite(SiteSpec{}), "changed true true")
	b.expectRest()
	b.awaitPage("index", "stays")
	b.expectCount("writes", b.Writes().To("configmaps"), 0)
}
