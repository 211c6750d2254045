package converge_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge"
)

func readsConfigMaps(sites builder) { sites.Reads(&corev1.ConfigMap{}) }

func TestAPassSeesItsOwnWrites(t *testing.T) {
	b := newBed(t)
	create(b, b.page("old", ""))
	b.run(readsConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) error {
		if s.Status.Note != "" {
			return nil
		}
		var old corev1.ConfigMap
		var list corev1.ConfigMapList
		made := b.page("new", "")
		err := errors.Join(p.Get(ctx, b.key("old"), &old), p.Delete(ctx, &old), p.Create(ctx, made))
		made.Data["text"] = "patched"
		err = errors.Join(err, p.Patch(ctx, made), p.Patch(ctx, made), p.List(ctx, &list, client.InNamespace(b.ns)))
		s.Status.Note = fmt.Sprint(apierrors.IsNotFound(p.Get(ctx, b.key("old"), &old)))
		for _, cm := range list.Items {
			s.Status.Note += " " + cm.Name + " " + cm.Data["text"]
		}
		return err
	})
	b.awaitNote(b.createSite(SiteSpec{}), "true new patched")
	b.expectRest()
	b.expectCount("writes", b.Writes().To("configmaps"), 3)
}

func TestTwoCopiesDoNotUndoEachOthersPatches(t *testing.T) {
	b := newBed(t)
	b.run(nil, func(ctx context.Context, p *converge.Pass, s *Site) error {
		var second Site
		if err := p.Get(ctx, b.key(s.Name), &second); err != nil {
			return err
		}
		second.Labels, s.Annotations, s.Status.Note = map[string]string{"l": "L"}, map[string]string{"a": "A"}, "kept"
		return errors.Join(p.Patch(ctx, &second), p.Patch(ctx, s))
	})
	site := b.createSite(SiteSpec{})
	b.awaitNote(site, "kept")
	b.expectRest()
	b.expectCount("writes", b.Writes(), 3)
	if site.Labels["l"] != "L" || site.Annotations["a"] != "A" {
		t.Errorf("want both patches, got %v and %v", site.Labels, site.Annotations)
	}
}

func TestAPatchOfAProjectionSparesWhatItHides(t *testing.T) {
	b := newBed(t)
	page := b.page("index", "hidden")
	page.Annotations, page.Data["shown"] = map[string]string{"shown": "x", "hidden": "x"}, "x"
	create(b, page)
	shown := func(m map[string]string) map[string]string {
		if m["shown"] == "" {
			return nil
		}
		return map[string]string{"shown": m["shown"]}
	}
	b.run(func(sites builder) {
		sites.Reads(&corev1.ConfigMap{}, converge.Project(func(cm *corev1.ConfigMap) *corev1.ConfigMap {
			cm.Annotations, cm.Data = shown(cm.Annotations), shown(cm.Data)
			return cm
		}))
	}, func(ctx context.Context, p *converge.Pass, _ *Site) error {
		var cm corev1.ConfigMap
		if err := p.Get(ctx, b.key("index"), &cm); err != nil {
			return err
		}
		cm.Annotations, cm.Data = nil, nil
		return p.Patch(ctx, &cm)
	})
	b.awaitReason(b.createSite(SiteSpec{}), "Succeeded")
	b.expectRest()
	page = b.awaitPage("index", "hidden")
	if fmt.Sprint(page.Annotations, page.Data) != "map[hidden:x] map[text:hidden]" {
		t.Errorf("got %v and %v", page.Annotations, page.Data)
	}
}

func TestAKindWhoseStatusIsNotOursGetsNoConditions(t *testing.T) {
	b := newBed(t)
	b.Manager = b.cluster.Run(t, func(mgr manager.Manager) error {
		return converge.ForKind(mgr, b.ns, b.gadgetKind()).
			Complete(func(ctx context.Context, p *converge.Pass, g *unstructured.Unstructured) error {
				defer b.passes.Add(1)
				g.SetLabels(map[string]string{"seen": "yes"})
				return errors.Join(p.Patch(ctx, g), converge.Stalled("Refused", "for the log alone"))
			})
	})
	b.installGadgets() // even the reconciled kind may come late
	gadget := create(b, b.gadget("p"))
	b.await(gadget, "the label", func() bool { return gadget.GetLabels()["seen"] == "yes" })
	b.expectRest()
	b.expectCount("writes", b.Writes(), 1)
	b.expectContains(b.Logs(), "for the log alone")
}

func TestIgnoringThatAnObjectExistsIsReady(t *testing.T) {
	for name, declare := range map[string]func(builder){
		"in the cache": readsConfigMaps,
		"outside the cache": func(sites builder) {
			sites.Reads(&corev1.ConfigMap{}, converge.Matching(labels.SelectorFromSet(labels.Set{"ours": "yes"})))
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			create(b, b.page("index", "theirs"))
			b.run(declare, func(ctx context.Context, p *converge.Pass, _ *Site) error {
				return client.IgnoreAlreadyExists(p.Create(ctx, b.page("index", "ours")))
			})
			b.awaitReason(b.createSite(SiteSpec{}), "Succeeded")
			b.awaitPage("index", "theirs")
			b.Settle(t)
			if name == "in the cache" {
				b.expectRest()
				b.expectCount("creates", b.Writes().To("configmaps"), 0)
			}
		})
	}
}

func TestAProjectionOfTheReconciledKindDisturbsNothing(t *testing.T) {
	b := newBed(t)
	site := &Site{
		ObjectMeta: b.meta("web"), Spec: SiteSpec{Text: "hidden", Pages: []string{"hidden", "shown", "hidden too"}},
	}
	site.Finalizers = []string{"test.settle.dev/other"}
	site.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "theirs", UID: create(b, b.page("theirs", "")).UID},
	}
	ours := metav1.OwnerReference{
		APIVersion: "v1", Kind: "ConfigMap", Name: "ours", UID: create(b, b.page("ours", "")).UID,
	}
	b.must(b.cluster.Client.Status().Patch(t.Context(), create(b, site),
		mergePatch(`{"status": {"note": "hidden", "conditions": [
		{"type": "Theirs", "status": "True", "reason": "Set", "message": "",
		"lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`)))

	b.Manager = b.cluster.Run(t, func(mgr manager.Manager) error {
		shown := converge.Project(func(s *Site) *Site {
			return &Site{
				Spec: SiteSpec{
					Pages: slices.DeleteFunc(s.Spec.Pages, func(page string) bool { return strings.HasPrefix(page, "hidden") }),
				},
			}
		})
		return converge.For[*Site](mgr, b.ns, shown, converge.Namespaces(b.ns)).
			Finalize("test.settle.dev/hold", func(context.Context, *converge.Pass, *Site) error { return nil }).
			Complete(func(ctx context.Context, p *converge.Pass, s *Site) error {
				defer b.passes.Add(1)
				if s.Spec.Pages[0] == "shown" {
					s.Spec.Pages, s.OwnerReferences = []string{"changed"}, []metav1.OwnerReference{ours}
				}
				return p.Patch(ctx, s)
			})
	})
	b.awaitReason(site, "Succeeded")
	b.expectRest()
	got := fmt.Sprintf("%q %q %d %s %q", site.Spec, site.Finalizers, len(site.OwnerReferences), site.Status.Note,
		summary(site))
	want := `{"hidden" ["hidden" "changed" "hidden too"]} ["test.settle.dev/other" "test.settle.dev/hold"] 2 hidden ` +
		`["Theirs=True Set " "Ready=True Succeeded "]`
	if got != want {
		t.Errorf("want %s, got %s", want, got)
	}
	b.delete(site)
	b.await(site, "the other finalizer alone", func() bool {
		return slices.Equal(site.Finalizers, []string{"test.settle.dev/other"})
	})
}

func TestAnItemThatAProjectionTrimmedIsNotPatched(t *testing.T) {
	b := newBed(t)
	d := create(b, b.stampedDeployment(""))
	b.run(func(sites builder) {
		sites.Reads(&appsv1.Deployment{}, converge.Namespaces(b.ns),
			converge.Project(func(d *appsv1.Deployment) *appsv1.Deployment {
				c := &d.Spec.Template.Spec.Containers[0]
				*c = corev1.Container{Name: c.Name, Image: c.Image}
				return d
			}))
	}, func(ctx context.Context, p *converge.Pass, _ *Site) error {
		var d appsv1.Deployment
		if err := p.Get(ctx, b.key("web"), &d); err != nil {
			return err
		}
		d.Spec.Template.Spec.Containers[0].Image = "other"
		return p.Patch(ctx, &d)
	})
	b.expectContains(b.awaitReason(b.createSite(SiteSpec{}), "Failed").Message, "projection hides",
		".spec.template.spec.containers")
	b.await(d, "no change", func() bool { return d.Generation == 1 })
}
