package converge_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/poll"
	"github.com/settle/settle/settletest"
)

func TestOnlyTheSecretsThatAreReadAreFetched(t *testing.T) {
	b := newBed(t)
	token := create(b, &corev1.Secret{ObjectMeta: b.meta("token"), StringData: map[string]string{"v": "one"}})
	b.run(func(sites builder) { sites.Reads(&corev1.Secret{}) },
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			var secret corev1.Secret
			err := p.Get(ctx, b.key("token"), &secret)
			s.Status.Note = string(secret.Data["v"])
			return client.IgnoreNotFound(err)
		})
	site := b.createSite(SiteSpec{})
	b.awaitNote(site, "one")
	b.expectNoPass(func() { create(b, &corev1.Secret{ObjectMeta: b.meta("other")}) })
	b.edit(token, `{"stringData": {"v": "two"}}`)
	b.awaitNote(site, "two")
	b.delete(token)
	b.awaitNote(site, "")
	// A cache of contents would need no get, and no cache at all one for each pass.
	b.expectCount("gets", b.Reads().To("secrets").Where(func(r settletest.Request) bool { return r.Verb == "get" }), 2)
}

func TestAKindThatGoesAwayIsMissingNotEmpty(t *testing.T) {
	b := newBed(t)
	b.installGadgets()
	b.run(func(sites builder) {
		sites.Reads(b.gadget(""), converge.Namespaces(b.ns))
	}, func(ctx context.Context, p *converge.Pass, _ *Site) error {
		return client.IgnoreNotFound(p.Get(ctx, b.key("p"), b.gadget("")))
	})
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "Succeeded")
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "gadgets." + b.gadgetKind().Group},
	}
	b.delete(crd)
	b.awaitReason(site, "KindMissing")
	b.expectRest()
	b.awaitGone(crd)
	b.installGadgets()
	b.awaitReason(site, "Succeeded")
}

func TestAForbiddenKindIsNamedAndHoldsUpNoOther(t *testing.T) {
	isPods := func(r settletest.Request) bool { return r.Resource == "pods" }
	narrowed := []converge.KindOption{converge.Matching(labels.SelectorFromSet(labels.Set{"app": "web"}))}
	for name, c := range map[string]struct {
		opts      []converge.KindOption
		forbidden func(settletest.Request) bool
	}{
		"in the manager's cache": {nil, isPods},
		"in its own cache":       {narrowed, isPods},
		"to watch alone":         {narrowed, func(r settletest.Request) bool { return isPods(r) && r.Verb == "watch" }},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Manager = b.cluster.NewManager(t, b.setup(func(sites builder) { sites.Reads(&corev1.Pod{}, c.opts...) },
				func(ctx context.Context, p *converge.Pass, _ *Site) error { return p.List(ctx, &corev1.PodList{}) }))
			allow := b.Fail(c.forbidden, http.StatusForbidden)
			b.Start(t)
			site := b.createSite(SiteSpec{})
			b.expectContains(b.awaitReason(site, "Failed").Message, "watching Pod", "injected")
			b.Settle(t)
			b.ExpectQuiet(t)
			if tries := b.Requests().To("pods"); len(tries) > 25 {
				t.Errorf("want a back-off, got %d requests", len(tries))
			}
			allow()
			b.awaitReason(site, "Succeeded")
		})
	}
}

func TestAWatchThatTheServerStopsServingFailsItsReaders(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) { sites.Reads(&corev1.Pod{}, converge.Namespaces(b.ns)) },
		func(ctx context.Context, p *converge.Pass, _ *Site) error { return p.List(ctx, &corev1.PodList{}) })
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "Succeeded")
	b.Settle(t)

	b.CutAfter(0)
	b.Heal()
	heal := b.Fail(func(r settletest.Request) bool { return r.Resource == "pods" }, http.StatusInternalServerError)
	b.expectContains(b.awaitReason(site, "Failed").Message, "watching Pod")
	heal()
	b.awaitReason(site, "Succeeded")
}

func TestMistakesInAPassAreNamed(t *testing.T) {
	b := newBed(t)
	mistakes := map[string]func(context.Context, *converge.Pass) error{
		"builder's Reads": func(ctx context.Context, p *converge.Pass) error {
			return p.Get(ctx, b.key("p"), &corev1.Pod{})
		},
		"builder's Applies": func(ctx context.Context, p *converge.Pass) error { return p.Apply(ctx, b.page("p", "")) },
		"has not read it":   func(ctx context.Context, p *converge.Pass) error { return p.Patch(ctx, b.page("p", "")) },
		"only read from namespace": func(ctx context.Context, p *converge.Pass) error {
			return p.List(ctx, &corev1.ConfigMapList{}, client.InNamespace("default"))
		},
		"one declared Index": func(ctx context.Context, p *converge.Pass) error {
			return p.List(ctx, &corev1.ConfigMapList{}, client.MatchingFields{"site": "web"})
		},
	}
	b.run(func(sites builder) {
		sites.Reads(&corev1.ConfigMap{}, converge.Namespaces(b.ns))
	}, func(ctx context.Context, p *converge.Pass, s *Site) error {
		if mistake := mistakes[s.Spec.Text]; mistake != nil {
			return mistake(ctx, p)
		}
		return nil
	})
	site := b.createSite(SiteSpec{})
	for want := range mistakes {
		b.edit(site, `{"spec": {"text": %q}}`, want)
		b.expectContains(b.awaitReason(site, "Failed").Message, want)
	}
}

func TestMistakesInADeclarationAreNamed(t *testing.T) {
	b := newBed(t)
	m := b.cluster.NewManager(t, nil)
	index := converge.Index("i", func(*corev1.Secret) []string { return nil })
	for want, declare := range map[string]func(builder){
		"declared twice":             func(sites builder) { sites.Reads(&corev1.Pod{}).Reads(&corev1.Pod{}) },
		"an option takes *v1.Secret": func(sites builder) { sites.Reads(&corev1.Pod{}, index) },
		"belong to Reads":            func(sites builder) { sites.Applies(&corev1.Secret{}, index) },
		"needs Matching or Project":  func(sites builder) { sites.Reads(&corev1.Secret{}, index) },
		"labels.Nothing": func(sites builder) {
			sites.Reads(&corev1.Pod{}, converge.Matching(labels.Nothing()))
		},
		"another cluster needs a name": func(sites builder) { sites.Reads(&corev1.Pod{}, converge.In(converge.Cluster{})) },
	} {
		mgr, err := manager.New(m.Config(), m.Options)
		b.must(err)
		b.expectContains(fmt.Sprint(b.setup(declare, b.publish)(mgr)), want)
	}
}

func TestNothingKeepsRunningAfterTheManagerStops(t *testing.T) {
	b := newSerialBed(t)
	source := poll.New(time.Hour, func(context.Context, int) (int, error) { return 0, nil })
	// Goroutines inherit this label from whoever starts them.
	pprof.Do(t.Context(), pprof.Labels("owner", b.ns), func(context.Context) {
		b.run(func(sites builder) { sites.Reads(&corev1.Secret{}).Reads(b.gadget("")).AppliesAnyKind() },
			func(ctx context.Context, p *converge.Pass, s *Site) error {
				if _, err := source.Get(p, 0); err != nil {
					return err
				}
				return b.publish(ctx, p, s)
			})
	})
	running := func() (stacks []string) {
		var profile strings.Builder
		b.must(pprof.Lookup("goroutine").WriteTo(&profile, 1))
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			// Connections are pooled, and apimachinery's filter, which is in every
			// metadata watch, hangs if it is stopped with an event in hand.
			if strings.Contains(stack, b.ns) && !strings.Contains(stack, "http2") && !strings.Contains(stack, "filteredWatch") {
				stacks = append(stacks, stack)
			}
		}
		return stacks
	}
	b.awaitReason(b.createSite(SiteSpec{}), "Succeeded")
	b.expectContains(strings.Join(running(), ""), "settle/poll", "settle/converge/internal/watch")
	b.Stop(t)
	settletest.Eventually(t, func() error {
		if stacks := running(); stacks != nil {
			return fmt.Errorf("still running:\n%s", strings.Join(stacks, "\n\n"))
		}
		return nil
	})
}
