package converge_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

func TestDriftIsRepairedUntilARivalPersists(t *testing.T) {
	b := newBed(t)
	b.run(appliesConfigMaps, b.publish)
	site := b.createSite(SiteSpec{Text: "one"})
	b.delete(b.awaitPage("index", "one"))
	for range 5 {
		b.edit(b.awaitPage("index", "one"), `{"data": {"text": "theirs"}}`)
	}
	b.expectContains(b.awaitReason(site, "Contested").Message, "index", ".data.text changed by rival")
	b.awaitEvents("Repaired")
	if n := b.metric("settle_repairs_total"); n != 5 {
		t.Errorf("want 5 repairs, got %v", n)
	}
	b.awaitPage("index", "theirs")

	b.edit(site, `{"spec": {"text": "two"}}`)
	b.awaitPage("index", "two")
	b.awaitReason(site, "Succeeded")
}

func TestAForeignObjectStallsUntilItIsGone(t *testing.T) {
	b := newBed(t)
	foreign := create(b, b.page("index", "theirs"))
	b.run(appliesConfigMaps, b.publish)
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitReason(site, "NotOwned")
	b.awaitPasses(3)
	b.expectCount("attempts to create it", b.Writes().To("configmaps"), 1)
	b.awaitPage("index", "theirs")
	b.delete(foreign)
	b.awaitPage("index", "one")
}

func TestOnlyACompletePassPrunes(t *testing.T) {
	b := newBed(t)
	b.run(appliesConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) error {
		switch s.Spec.Text {
		case "early":
			return converge.Waiting("Early", "before any apply")
		case "failed list":
			_ = p.List(ctx, &corev1.PodList{})
		case "failed apply":
			_ = p.Apply(ctx, b.page("Not a name", ""))
		}
		for _, name := range s.Spec.Pages {
			if err := p.Apply(ctx, b.page(name, "")); err != nil {
				return err
			}
		}
		return p.Prune(ctx)
	})
	site := b.createSite(SiteSpec{Pages: []string{"p", "q"}})
	b.awaitReason(site, "Succeeded")
	for text, reason := range map[string]string{"early": "Early", "failed list": "Failed", "failed apply": "Failed"} {
		b.edit(site, `{"spec": {"text": %q, "pages": ["p"]}}`, text)
		b.awaitReason(site, reason)
		deletes := b.Writes().Where(func(r settletest.Request) bool { return r.Verb == "delete" })
		if len(deletes) > 0 || len(site.Status.Receipts) != 2 {
			t.Fatalf("%s: want no delete and two receipts, got %v and %s", text, site.Status.Receipts, deletes)
		}
	}
	b.edit(site, `{"spec": {"text": null}}`)
	b.awaitGone(b.page("q", ""))
	b.await(site, "one receipt", func() bool { return len(site.Status.Receipts) == 1 })
	b.expectRest()
}

func TestChildrenOfKindsKnownOnlyAtRunTime(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) { sites.AppliesAnyKind() }, func(ctx context.Context, p *converge.Pass, s *Site) error {
		for _, name := range s.Spec.Pages {
			if err := p.Apply(ctx, b.gadget(name)); err != nil {
				return err
			}
		}
		return p.Prune(ctx)
	})
	site := b.createSite(SiteSpec{Pages: []string{"p"}})
	b.awaitReason(site, "KindMissing")
	b.installGadgets()
	b.awaitReason(site, "Succeeded")
	b.delete(b.gadget("p"))
	b.await(b.gadget("p"), "it back", func() bool { return true })
	b.expectRest()

	b.Stop(t)
	b.edit(site, `{"spec": {"pages": null}}`)
	b.Start(t)
	b.awaitGone(b.gadget("p"))
}

func TestAFinalizerHoldsTheObjectUntilItsFunctionSucceeds(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) {
		sites.Applies(&corev1.ConfigMap{}).
			Finalize("test.settle.dev/pages", func(ctx context.Context, p *converge.Pass, s *Site) error {
				if s.Annotations["go"] == "" {
					return converge.Waiting("Draining", "not yet")
				}
				s.Spec.Text = "a scratch edit"
				return errors.Join(p.Release(ctx, b.page("kept", "")), p.Prune(ctx))
			})
	}, func(ctx context.Context, p *converge.Pass, s *Site) error {
		return errors.Join(b.publish(ctx, p, s), p.Apply(ctx, b.page("kept", "")))
	})
	site := create(b, &Site{ObjectMeta: b.meta("web")})
	b.awaitReason(site, "Succeeded")
	b.edit(site, `{"metadata": {"finalizers": ["test.settle.dev/pages", "test.settle.dev/other"]}}`)
	b.delete(site)
	b.awaitReason(site, "Draining")

	b.edit(site, `{"metadata": {"annotations": {"go": "yes"}}}`)
	b.await(site, "only the other finalizer", func() bool {
		return fmt.Sprint(site.Finalizers) == "[test.settle.dev/other]"
	})
	b.awaitGone(b.page("index", ""))
	if kept := b.awaitPage("kept", ""); len(kept.OwnerReferences) > 0 || site.Spec.Text != "" {
		t.Errorf("want a released page and an untouched spec, got %v and %v", kept.OwnerReferences, site.Spec)
	}
	b.expectNoPass(func() { b.edit(site, `{"metadata": {"labels": {"team": "a"}}}`) })
}

func TestChildrenInASecondCluster(t *testing.T) {
	b := newBed(t)
	other := settletest.Start(t, settletest.Options{})
	other.ApplyYAML(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", b.ns))
	far, recorder := &bed{t: t, cluster: other, ns: b.ns}, other.Record()
	b.Manager = b.cluster.Run(t, func(mgr manager.Manager) error {
		c, err := cluster.New(recorder.Config()) // its scheme lacks Site
		if err != nil {
			return err
		}
		remote := converge.Cluster{Name: "far", Cluster: c}
		return errors.Join(mgr.Add(c), b.setup(func(sites builder) {
			sites.Applies(&corev1.ConfigMap{}).Applies(&corev1.ConfigMap{}, converge.In(remote)).
				Reads(&corev1.Namespace{}, converge.In(remote))
		}, func(ctx context.Context, p *converge.Pass, s *Site) error {
			var ns corev1.Namespace
			if err := p.In(remote).Get(ctx, client.ObjectKey{Name: b.ns}, &ns); err != nil {
				return err
			}
			if ns.Labels["closed"] == "" {
				if err := p.In(remote).Apply(ctx, b.page("index", "far")); err != nil {
					return err
				}
			}
			return errors.Join(b.publish(ctx, p, s), p.Prune(ctx), p.In(remote).Prune(ctx))
		})(mgr))
	})
	site := b.createSite(SiteSpec{Text: "near"})
	b.awaitReason(site, "Succeeded")
	far.edit(far.awaitPage("index", "far"), `{"data": {"text": "edited"}}`)
	if page := far.awaitPage("index", "far"); len(page.OwnerReferences) > 0 {
		t.Errorf("the other cluster's collector would delete a child with %v", page.OwnerReferences)
	}
	b.expectRest()
	b.expectCount("writes to the other cluster", recorder.Writes(), 2)

	far.edit(&corev1.Namespace{ObjectMeta: b.meta(b.ns)}, `{"metadata": {"labels": {"closed": "yes"}}}`)
	far.awaitGone(b.page("index", ""))
	b.await(site, "the near receipt alone", func() bool {
		return len(site.Status.Receipts) == 1 && site.Status.Receipts[0].Cluster == ""
	})
	b.awaitPage("index", "near")
}
