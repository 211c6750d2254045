package converge_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

func (b *bed) stampedDeployment(stamp string) *appsv1.Deployment {
	d, labels := &appsv1.Deployment{ObjectMeta: b.meta("web")}, map[string]string{"app": "web"}
	d.Annotations = map[string]string{"stamp": stamp}
	d.Spec.Selector, d.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "web", Image: "nginx"}}
	return d
}

// applyClock loops through the Deployment controller, until the site has a text.
func (b *bed) applyClock(ctx context.Context, p *converge.Pass, s *Site) error {
	stamp := s.Spec.Text
	if stamp == "" {
		stamp = time.Now().String()
	}
	return p.Apply(ctx, b.stampedDeployment(stamp))
}

// text returns the text of a page, or nothing if there is none.
func (b *bed) text(ctx context.Context, p *converge.Pass, name string) (string, error) {
	var page corev1.ConfigMap
	err := p.Get(ctx, b.key(name), &page)
	return page.Data["text"], client.IgnoreNotFound(err)
}

// answer calls fn, as another controller would be, whenever an object of the list's kind changes.
func (b *bed) answer(list client.ObjectList, fn func(client.Object)) {
	stream, err := b.cluster.Client.Watch(b.t.Context(), list, client.InNamespace(b.ns))
	b.must(err)
	go func() {
		for event := range stream.ResultChan() {
			if obj, ok := event.Object.(client.Object); ok {
				fn(obj)
			}
		}
	}()
}

// setText is edit for a goroutine that may outlive the test.
func (b *bed) setText(name, text, manager string) {
	_ = b.cluster.Client.Patch(b.t.Context(), b.page(name, ""), mergePatch(`{"data": {"text": %q}}`, text),
		client.FieldOwner(manager))
}

type loopCase struct {
	// start returns each writer's requests.
	start func(b *bed) []func() settletest.Requests
	// names is what the report must name.
	names []string
}

func (b *bed) writers() []func() settletest.Requests { return []func() settletest.Requests{b.Writes} }

var loopCases = map[string]loopCase{
	"a clock in a Deployment": {
		names: []string{".metadata.annotations.stamp", "kube-controller-manager", "Deployment"},
		start: func(b *bed) []func() settletest.Requests {
			b.run(func(sites builder) { sites.Applies(&appsv1.Deployment{}) }, b.applyClock)
			b.createSite(SiteSpec{})
			return b.writers()
		},
	},
	"two objects that patch one field": {
		names: []string{".data.text", "for another object", "ConfigMap"},
		start: func(b *bed) []func() settletest.Requests {
			create(b, b.page("index", ""))
			b.run(readsConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) error {
				page := b.page("index", "")
				if err := p.Get(ctx, b.key("index"), page); err != nil {
					return err
				}
				page.Data["text"] = s.Name
				return p.Patch(ctx, page)
			})
			b.createSite(SiteSpec{})
			create(b, &Site{ObjectMeta: b.meta("other")})
			return b.writers()
		},
	},
	"two processes that write one status": {
		names: []string{".status.note", "in another process", "Site"},
		start: func(b *bed) (writers []func() settletest.Requests) {
			for _, note := range []string{"old", "new"} {
				b.run(nil, func(_ context.Context, _ *converge.Pass, s *Site) error {
					s.Status.Note = note
					return nil
				})
				writers = append(writers, b.Writes)
			}
			b.createSite(SiteSpec{Text: "x"}) // the server tracks no managers of an object that begins empty
			return writers
		},
	},
	"two objects that count up each other's spec": {
		names: []string{".spec.text", "for another object", "Site"},
		start: func(b *bed) (writers []func() settletest.Requests) {
			b.run(nil, func(ctx context.Context, p *converge.Pass, s *Site) error {
				var other Site
				if err := p.Get(ctx, b.key(map[string]string{"web": "other", "other": "web"}[s.Name]), &other); err != nil {
					return client.IgnoreNotFound(err)
				}
				ours, _ := strconv.Atoi(s.Spec.Text)
				if theirs, _ := strconv.Atoi(other.Spec.Text); theirs <= ours {
					other.Spec.Text = strconv.Itoa(ours + 1)
				}
				return p.Patch(ctx, &other)
			})
			for _, name := range []string{"web", "other"} {
				create(b, &Site{ObjectMeta: b.meta(name), Spec: SiteSpec{Text: "0"}})
				writers = append(writers, func() (to settletest.Requests) {
					for _, r := range b.Writes() {
						if (r.Name == name) == (r.Subresource == "status") {
							to = append(to, r)
						}
					}
					return to
				})
			}
			return writers
		},
	},
	"a counter that another controller feeds back": {
		names: []string{".status.note", "feeder changing ConfigMap"},
		start: func(b *bed) []func() settletest.Requests {
			create(b, b.page("count", "0"))
			b.answer(&SiteList{}, func(obj client.Object) {
				n, _ := strconv.Atoi(obj.(*Site).Status.Note)
				b.setText("count", strconv.Itoa(n+1), "feeder")
			})
			b.run(readsConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) (err error) {
				s.Status.Note, err = b.text(ctx, p, "count")
				return err
			})
			b.createSite(SiteSpec{})
			return b.writers()
		},
	},
	"a rival that edits ten children": {
		names: []string{".data.text", "rival changing ConfigMap"},
		start: func(b *bed) []func() settletest.Requests {
			b.answer(&corev1.ConfigMapList{}, func(obj client.Object) { b.setText(obj.GetName(), "theirs", "rival") })
			b.run(appliesConfigMaps, func(ctx context.Context, p *converge.Pass, _ *Site) error {
				for n := range 10 {
					if err := p.Apply(ctx, b.page(fmt.Sprint("page-", n), "ours")); err != nil {
						return err
					}
				}
				return nil
			})
			b.createSite(SiteSpec{})
			return b.writers()
		},
	},
}

// The cases share one test, and so its two minutes of waiting.
func TestLoopsThroughOtherWriters(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(addSite), CRDs: []string{"testdata"}, Controllers: []string{"deployment-controller"},
	})
	probe := &bed{t: t, cluster: c, ns: c.Namespace(t)}
	d := create(probe, probe.stampedDeployment(""))
	probe.await(d, "the Deployment controller's answer", func() bool { return d.Status.ObservedGeneration > 0 })

	var cases sync.WaitGroup
	run := func(name string, test func(*bed)) {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(&bed{t: t, cluster: c, ns: c.Namespace(t)}) }) })
	}
	for name, loop := range loopCases {
		run(name, loop.expectSlowed)
	}
	run("real work", followsARealInput)
	run("a slowed object", reachesASlowedObject)
	cases.Wait()
}

func (loop loopCase) expectSlowed(b *bed) {
	writers := loop.start(b)
	b.expectContains(strings.Join(b.awaitLoopReports(), " "), loop.names...)
	reported := time.Now()
	began := reported
	for _, writes := range writers {
		if first := writes()[0].Time; first.Before(began) {
			began = first
		}
	}
	// A starved machine takes longer to make the writes that show the loop. Its first minute lasts until the report.
	if late := reported.Add(10*time.Second - time.Minute); late.After(began) {
		began = late
	}
	time.Sleep(time.Until(began.Add(2 * time.Minute)))
	for _, writes := range writers {
		var perMinute [3]int
		for _, r := range writes() {
			perMinute[min(max(r.Time.Sub(began)/time.Minute, 0), 2)]++
		}
		b.t.Logf("%d writes in the first minute, and %d in the second", perMinute[0], perMinute[1])
		if perMinute[0] > 60 || perMinute[1] > 6 {
			b.t.Errorf("want at most 60 and 6:%s", writes())
		}
	}
}

func (b *bed) awaitLoopReports() (notes []string) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		notes = b.awaitEvents(converge.ConditionUnstable)
		if !strings.Contains(strings.Join(notes, " "), "slowed") {
			return fmt.Errorf("no Event tells of a loop: %q", notes)
		}
		return nil
	})
	return notes
}

// expectFollowed changes the page "input" twice a second, and fails unless each text reaches the site's note before
// ten more have been sent. That is five seconds, or longer on a machine that stalls.
func (b *bed) expectFollowed(site *Site, changes int) {
	b.t.Helper()
	for n := range changes {
		b.edit(b.page("input", ""), `{"data": {"text": "%d"}}`, n+1)
		time.Sleep(500 * time.Millisecond)
		b.must(b.cluster.Client.Get(b.t.Context(), b.key(site.Name), site))
		if followed, _ := strconv.Atoi(site.Status.Note); n-followed >= 10 {
			b.t.Fatalf("change %d has not been followed after %d more", followed+1, n-followed)
		}
	}
	b.awaitNote(site, strconv.Itoa(changes))
}

func readsPagesAndAppliesDeployments(sites builder) {
	sites.Reads(&corev1.ConfigMap{}).Applies(&appsv1.Deployment{})
}

func followsARealInput(b *bed) {
	create(b, b.page("input", "0"))
	b.run(readsPagesAndAppliesDeployments, func(ctx context.Context, p *converge.Pass, s *Site) (err error) {
		if s.Status.Note, err = b.text(ctx, p, "input"); err != nil {
			return err
		}
		return p.Apply(ctx, b.stampedDeployment(s.Status.Note))
	})
	site := b.createSite(SiteSpec{})
	b.expectFollowed(site, 120)
	b.expectRest()
	for _, r := range b.Writes() {
		if strings.Contains(string(r.Body), converge.ConditionUnstable) {
			b.t.Errorf("real work was called unstable: %s", r.Body)
		}
	}
}

func reachesASlowedObject(b *bed) {
	create(b, b.page("input", "0"))
	b.run(func(sites builder) {
		readsPagesAndAppliesDeployments(sites)
		sites.Finalize("test.settle.dev/hold", func(context.Context, *converge.Pass, *Site) error { return nil })
	}, func(ctx context.Context, p *converge.Pass, s *Site) (err error) {
		if s.Status.Note, err = b.text(ctx, p, "input"); err != nil {
			return err
		}
		return b.applyClock(ctx, p, s)
	})
	site := b.createSite(SiteSpec{})
	slowed := func() bool { return condition(site, converge.ConditionUnstable).Reason == "WriteLoop" }
	// A wait lasts a minute, so this leaves room for a busy machine.
	atOnce := func(what string, fn func()) {
		began := time.Now()
		fn()
		if time.Since(began) > 15*time.Second {
			b.t.Errorf("%s took %v", what, time.Since(began))
		}
	}
	b.await(site, "a loop", slowed)
	b.expectFollowed(site, 20)
	atOnce("an edit", func() {
		b.edit(site, `{"spec": {"text": "steady"}}`)
		b.await(site, "no Unstable", func() bool { return condition(site, converge.ConditionUnstable).Status == "" })
	})
	b.edit(site, `{"spec": {"text": ""}}`)
	b.await(site, "a loop again", slowed)
	atOnce("a deletion", func() {
		b.delete(site)
		b.awaitGone(site)
	})
}
