package converge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/metrictest"
	"github.com/settle/settle/poll"
	"github.com/settle/settle/settletest"
)

// awaitNotReady waits until these are all of the controller's series:
// "Site Bad: 2" for a count, and "Site Bad web: 1" for an object in the bed's namespace.
func (b *bed) awaitNotReady(want ...string) {
	b.t.Helper()
	slices.Sort(want)
	settletest.Eventually(b.t, func() error {
		var got []string
		for _, s := range metrictest.Find(b.t, "settle_not_ready_objects", "controller", b.ns) {
			got = append(got, fmt.Sprintf("%s %s: %v", s.Labels["kind"], s.Labels["reason"], s.Value))
		}
		for _, s := range metrictest.Find(b.t, "settle_object_not_ready", "object_namespace", b.ns) {
			got = append(got, fmt.Sprintf("%s %s %s: %v", s.Labels["kind"], s.Labels["reason"], s.Labels["object_name"],
				s.Value))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("the series differ (-want +got):\n%s", cmp.Diff(want, got))
		}
		return nil
	})
}

const noneFailed = "Site Failed: 0"

func (b *bed) awaitOnlyWeb(reason string) {
	b.t.Helper()
	b.awaitNotReady(noneFailed, "Site "+reason+": 1", "Site "+reason+" web: 1")
}

// endAsTold stalls with a Site's text for a reason, but for the texts below.
func endAsTold(_ context.Context, _ *converge.Pass, s *Site) error {
	switch s.Spec.Text {
	case "":
		return nil
	case "pending":
		return poll.ErrPending
	case "skip":
		return converge.ErrSkip
	default:
		return converge.Stalled(s.Spec.Text, "as told")
	}
}

func TestAnObjectHasASeriesWhileItIsNotReady(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) {
		sites.Only(func(s *Site) bool { return s.Namespace == b.ns && s.Labels["shard"] == "" }).
			PausedIf(func(s *Site) bool { return s.Spec.Text == "pause" }).
			Finalize("settle.dev/test", endAsTold)
	}, endAsTold)
	site := b.createSite(SiteSpec{Text: "Bad"})
	tell := func(text string) { b.edit(site, `{"spec":{"text":%q}}`, text) }
	b.awaitOnlyWeb("Bad")

	for _, step := range []struct{ text, reason string }{
		{"Worse", "Worse"}, {"", ""}, {"pending", "Pending"}, {"pause", "Paused"}, {"skip", ""}, {"Bad", "Bad"},
	} {
		tell(step.text)
		if step.reason == "" {
			b.awaitNotReady(noneFailed)
		} else {
			b.awaitOnlyWeb(step.reason)
		}
	}

	b.edit(site, `{"metadata":{"labels":{"shard":"other"}}}`)
	b.awaitNotReady(noneFailed)
	b.edit(site, `{"metadata":{"labels":null}}`)
	b.awaitOnlyWeb("Bad")

	isStatusWrite := func(r settletest.Request) bool { return r.IsWrite() && r.Subresource == "status" }
	heal := b.Fail(isStatusWrite, http.StatusForbidden)
	tell("")
	b.awaitOnlyWeb("StatusNotStored")
	heal()
	b.awaitNotReady(noneFailed)

	tell("InUse")
	b.delete(site)
	b.awaitReason(site, "InUse")
	b.awaitOnlyWeb("InUse")
	tell("")
	b.awaitGone(site)
	b.awaitNotReady(noneFailed)
}

func TestSeriesComeBackFromTheStatusWhileAnswersArePending(t *testing.T) {
	b := newBed(t)
	var restarted atomic.Bool
	b.run(nil, func(ctx context.Context, p *converge.Pass, s *Site) error {
		if restarted.Load() {
			return poll.ErrPending
		}
		return endAsTold(ctx, p, s)
	})
	b.awaitReason(b.createSite(SiteSpec{Text: "Bad"}), "Bad")
	b.awaitReason(create(b, &Site{ObjectMeta: b.meta("fine")}), "Succeeded")
	b.Settle(t)
	b.Stop(t)
	b.awaitNotReady()

	restarted.Store(true)
	before := b.passes.Load()
	b.Start(t)
	b.awaitPasses(before + 2)
	b.ExpectQuiet(t)
	b.awaitOnlyWeb("Bad")
}

func TestAKindWithoutAStatusHasSeriesInEachManager(t *testing.T) {
	b := newBed(t)
	setup := func(mgr manager.Manager) error {
		return converge.For[*corev1.ConfigMap](mgr, b.ns, converge.Namespaces(b.ns)).
			Complete(func(_ context.Context, _ *converge.Pass, page *corev1.ConfigMap) error {
				if page.Data["text"] == "broken" {
					return errors.New("broken")
				}
				return nil
			})
	}
	page := create(b, b.page("index", "broken"))
	first := b.cluster.Run(t, setup)
	b.cluster.Run(t, setup)
	b.awaitNotReady("ConfigMap Failed: 2", "ConfigMap Failed index: 2")
	first.Stop(t)
	b.awaitNotReady("ConfigMap Failed: 1", "ConfigMap Failed index: 1")
	b.delete(page)
	b.awaitNotReady("ConfigMap Failed: 0")
}

func TestTheOldestOfEachReasonAreNamedAndAllAreCounted(t *testing.T) {
	const most = 100
	b := newBed(t)
	var named []string
	var oldest *Site
	for i := range most {
		oldest = create(b, &Site{ObjectMeta: b.meta(fmt.Sprint("old-", i)), Spec: SiteSpec{Text: "Bad"}})
		named = append(named, fmt.Sprintf("Site Bad %s: 1", oldest.Name))
		oldest.Status.Conditions = []metav1.Condition{{
			Type: converge.ConditionReady, Status: metav1.ConditionFalse, Reason: "Bad",
			LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Duration(i+1) * time.Hour)),
		}}
		b.must(b.cluster.Client.Status().Update(t.Context(), oldest))
	}
	create(b, &Site{ObjectMeta: b.meta("a-newcomer"), Spec: SiteSpec{Text: "Bad"}})
	b.createSite(SiteSpec{Text: "Rare"})
	b.run(nil, endAsTold)
	others := []string{noneFailed, "Site Rare: 1", "Site Rare web: 1"}
	b.awaitNotReady(slices.Concat(named, others, []string{"Site Bad: 101"})...)

	b.delete(oldest)
	b.awaitNotReady(slices.Concat(named[:most-1], others, []string{"Site Bad: 100", "Site Bad a-newcomer: 1"})...)
}
