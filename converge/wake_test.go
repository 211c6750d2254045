package converge_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

// publish keeps one page with the site's text.
func (b *bed) publish(ctx context.Context, p *converge.Pass, s *Site) error {
	return p.Apply(ctx, b.page("index", s.Spec.Text))
}

func TestANewObjectCostsTwoWritesAndAForeignLabelNone(t *testing.T) {
	b := newBed(t)
	b.run(appliesConfigMaps, b.publish)
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitReason(site, "Succeeded")
	b.Settle(t)
	b.expectCount("writes", b.Writes(), 2)
	if n := b.passes.Load(); n != 2 {
		t.Errorf("want a pass and its confirmation, got %d passes", n)
	}

	b.edit(site, `{"metadata": {"labels": {"team": "a"}}}`)
	b.edit(b.page("index", ""), `{"metadata": {"labels": {"team": "a"}}}`)
	b.awaitPasses(3)
	b.ExpectQuiet(t)
	b.expectRest()
}

func TestAControllerThatReturnsAfterEachWriteConverges(t *testing.T) {
	for name, lag := range map[string]time.Duration{
		"with prompt watches": 0, "with lagging watches": 200 * time.Millisecond,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.run(appliesConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) error {
				if controllerutil.AddFinalizer(s, "test.settle.dev/hold") {
					return p.Patch(ctx, s)
				}
				if s.Status.Note == "" {
					s.Status.Note = "begun"
					return nil
				}
				return b.publish(ctx, p, s)
			})
			b.LagWatches(lag)
			b.createSite(SiteSpec{Text: "one"})
			b.awaitPage("index", "one")
			b.expectRest()
			b.expectCount("applies", b.Writes().To("configmaps"), 1)
		})
	}
}

func TestAnnotationsLabelsAndAChildsStatusWake(t *testing.T) {
	b := newBed(t)
	web := func() *appsv1.Deployment {
		d, labels := &appsv1.Deployment{ObjectMeta: b.meta("web")}, map[string]string{"app": "web"}
		d.Spec.Selector, d.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "web", Image: "nginx"}}
		return d
	}
	b.run(func(sites builder) { sites.Applies(&appsv1.Deployment{}) },
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			d := web()
			err := p.Apply(ctx, d)
			s.Status.Note = fmt.Sprint(s.Annotations["a"], s.Labels["l"], d.Status.Replicas)
			return err
		})
	site := b.createSite(SiteSpec{})
	b.awaitNote(site, "0")
	b.edit(site, `{"metadata": {"annotations": {"a": "A"}}}`)
	b.awaitNote(site, "A0")
	b.edit(site, `{"metadata": {"labels": {"l": "L"}}}`)
	b.awaitNote(site, "AL0")
	b.must(b.cluster.Client.Status().Patch(t.Context(), web(), mergePatch(`{"status": {"replicas": 1}}`)))
	b.awaitNote(site, "AL1")
	b.expectRest()
	b.expectCount("applies", b.Writes().To("deployments"), 1)
}

func TestAListIsWokenByItsMembersAlone(t *testing.T) {
	for name, selection := range map[string]client.ListOption{
		"by label": client.MatchingLabels{"site": "web"},
		"by index": client.MatchingFields{"site": "web"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.run(func(sites builder) {
				sites.Reads(&corev1.ServiceAccount{}, converge.Index("site", func(sa *corev1.ServiceAccount) []string {
					return []string{sa.Labels["site"]}
				}))
			}, func(ctx context.Context, p *converge.Pass, s *Site) error {
				var accounts corev1.ServiceAccountList
				err := p.List(ctx, &accounts, client.InNamespace(b.ns), selection)
				s.Status.Note = "members:"
				for _, sa := range accounts.Items {
					s.Status.Note += " " + sa.Name
				}
				return err
			})
			const join, leave = `{"metadata": {"labels": {"site": "web"}}}`, `{"metadata": {"labels": {"site": "other"}}}`
			site := b.createSite(SiteSpec{})
			q, p := create(b, &corev1.ServiceAccount{ObjectMeta: b.meta("q")}),
				create(b, &corev1.ServiceAccount{ObjectMeta: b.meta("p")})
			b.edit(q, join)
			b.edit(p, join)
			b.awaitNote(site, "members: p q")
			b.edit(q, leave)
			b.awaitNote(site, "members: p")
			b.delete(p)
			b.awaitNote(site, "members:")
			b.expectNoPass(func() { b.delete(q) })
		})
	}
}

func TestATimerSurvivesEvents(t *testing.T) {
	b := newBed(t)
	deadline := sync.OnceValue(func() time.Time { return time.Now().Add(time.Second) })
	b.run(nil, func(_ context.Context, p *converge.Pass, _ *Site) error {
		if left := time.Until(deadline()); left > 0 {
			p.After(left)
			return converge.Waiting("TooEarly", "not yet") // the echo of this replaces the queue's delay
		}
		return nil
	})
	b.awaitReason(b.createSite(SiteSpec{}), "Succeeded")
}

func TestASpecEditDuringAPassIsNotLost(t *testing.T) {
	b := newBed(t)
	var once sync.Once
	b.run(nil, func(ctx context.Context, _ *converge.Pass, s *Site) (err error) {
		s.Status.Note = s.Spec.Text
		once.Do(func() {
			err = b.cluster.Client.Patch(ctx, &Site{ObjectMeta: b.meta("web")}, mergePatch(`{"spec": {"text": "two"}}`))
		})
		return err
	})
	b.awaitNote(b.createSite(SiteSpec{Text: "one"}), "two")
	b.Settle(t)
	if writes := b.Writes(); writes[0].Code != http.StatusConflict || strings.Contains(b.Logs(), `"error"`) {
		t.Errorf("want a quiet conflict, got %s\n%s", writes, b.Logs())
	}
}

func TestAFrozenCacheDoesNotHoldUpTheController(t *testing.T) {
	b := newBed(t)
	b.run(appliesConfigMaps, b.publish)
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitReason(site, "Succeeded")
	b.Settle(t)

	release := b.HoldWatches("configmaps")
	for _, text := range []string{"two", "one"} {
		b.edit(site, `{"spec": {"text": %q}}`, text)
		b.awaitPage("index", text)
	}
	release()
	b.expectRest()
	b.expectCount("applies", b.Writes().To("configmaps"), 3)
}

func TestACrashAtAnyWriteIsRecovered(t *testing.T) {
	for n := 1; n <= 3; n++ { // the finalizer, the child, the status
		t.Run(fmt.Sprint("write ", n), func(t *testing.T) {
			b := newBed(t)
			b.run(func(sites builder) {
				sites.Applies(&corev1.ConfigMap{}).
					Finalize("test.settle.dev/hold", func(context.Context, *converge.Pass, *Site) error { return nil })
			}, b.publish)
			crashed := b.CutAfter(n)
			site := b.createSite(SiteSpec{Text: "one"})
			select {
			case <-crashed:
			case <-time.After(settletest.Timeout):
				t.Fatal("the write never came")
			}
			b.Stop(t)
			b.Heal()
			b.Start(t)
			b.awaitReason(site, "Succeeded")
			b.awaitPage("index", "one")
			b.expectRest()
		})
	}
}
