package converge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/poll"
	"github.com/settle/settle/settletest"
)

func summary(s *Site) (lines []string) {
	for _, c := range s.Status.Conditions {
		lines = append(lines, fmt.Sprintf("%s=%s %s %s", c.Type, c.Status, c.Reason, c.Message))
	}
	return lines
}

func TestEveryReturnPathStoresTheStatus(t *testing.T) {
	for name, c := range map[string]struct {
		end  func() error
		want []string
	}{
		"nil": {func() error { return nil }, []string{"Ready=True Succeeded "}},
		"waiting": {func() error { return converge.Waiting("Soon", "a bit") }, []string{
			"Ready=False Soon a bit", "Reconciling=True Soon a bit",
		}},
		"stalled": {func() error { return converge.Stalled("Bad", "fix it") }, []string{
			"Ready=False Bad fix it", "Stalled=True Bad fix it",
		}},
		"error": {func() error { return errors.New("broken") }, []string{
			"Ready=False Failed broken", "Reconciling=True Failed broken",
		}},
		"panic": {func() error { panic("oops") }, []string{
			"Ready=False Failed panic: oops", "Reconciling=True Failed panic: oops",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.run(nil, func(_ context.Context, _ *converge.Pass, s *Site) error {
				s.Status = SiteStatus{Note: "early"}
				// Flipping a condition within a pass must not move its time.
				for _, status := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionTrue} {
					meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{Type: "Own", Status: status, Reason: "Set"})
				}
				return c.end()
			})
			site := b.createSite(SiteSpec{})
			b.awaitNote(site, "early")
			if diff := cmp.Diff(append([]string{"Own=True Set "}, c.want...), summary(site)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			b.expectRest()
			b.expectCount("writes", b.Writes(), 1)
		})
	}
}

func TestAnErrorIsRetriedAndReportedOnce(t *testing.T) {
	b := newBed(t)
	b.run(nil, func(context.Context, *converge.Pass, *Site) error {
		if b.passes.Load() < 3 {
			return converge.WithReason("Flaky", errors.New("not now"))
		}
		return nil
	})
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "Succeeded")
	b.Settle(t)
	b.expectCount("writes", b.Writes(), 2)
	events, logs := b.awaitEvents("Flaky"), strings.Count(b.Logs(), "The pass failed")
	if len(events) != 1 || logs != 1 || len(site.Status.Conditions) != 1 {
		t.Errorf("want one Event, one log line and one condition; got %q, %d and %q", events, logs, summary(site))
	}
}

func TestUnstableOutputStopsAndIsNamed(t *testing.T) {
	for path, spoil := range map[string]func(*Site, *corev1.ConfigMap, string){
		".status.note": func(s *Site, _ *corev1.ConfigMap, v string) { s.Status.Note = v },
		".data.text":   func(_ *Site, page *corev1.ConfigMap, v string) { page.Data["text"] = v },
		"was created":  func(_ *Site, page *corev1.ConfigMap, v string) { page.Name = v },
	} {
		t.Run(path, func(t *testing.T) {
			b := newBed(t)
			b.run(appliesConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) error {
				page := b.page("index", "")
				if s.Spec.Text != "steady" {
					spoil(s, page, fmt.Sprint("confidential-", b.passes.Load()))
				}
				return errors.Join(p.Apply(ctx, page), p.Prune(ctx))
			})
			site := b.createSite(SiteSpec{})
			marked := func() bool { return condition(site, converge.ConditionUnstable).Status == metav1.ConditionTrue }
			b.await(site, "Unstable", marked)
			b.Settle(t)
			b.ExpectQuiet(t)
			message := condition(site, converge.ConditionUnstable).Message
			b.expectContains(message, path)
			if strings.Contains(message, "confidential") || b.metric("settle_unstable_objects") != 1 {
				t.Errorf("want no value in %q, and a gauge of 1, not %v", message, b.metric("settle_unstable_objects"))
			}

			// A real change is still acted on, and says nothing new.
			before := b.passes.Load()
			b.edit(site, `{"spec": {"text": "other"}}`)
			b.awaitPasses(before + 6)
			b.Settle(t)
			if events := b.awaitEvents("Unstable"); len(events) != 1 || events[0] != message {
				t.Errorf("want one Event with the message, got %q", events)
			}

			b.edit(site, `{"spec": {"text": "steady"}}`)
			b.await(site, "no Unstable", func() bool { return !marked() })
			b.expectRest()
			if n := b.metric("settle_unstable_objects"); n != 0 {
				t.Errorf("the gauge is still %v", n)
			}
		})
	}
}

func TestAStatusFieldThatTheCRDLacksIsReportedNotResent(t *testing.T) {
	b := newBed(t)
	b.run(nil, func(_ context.Context, _ *converge.Pass, s *Site) error {
		s.Status.Unknown = "new"
		return nil
	})
	site := b.createSite(SiteSpec{})
	b.expectContains(b.awaitEvents("StatusPruned")[0], ".status.unknown", "CRD")
	b.edit(site, `{"metadata": {"labels": {"team": "a"}}}`)
	b.awaitPasses(2)
	b.Settle(t)
	b.expectCount("writes", b.Writes(), 1)
}

func TestAPollIsPendingOnlyForANewGeneration(t *testing.T) {
	b := newBed(t)
	var answer atomic.Value // an error, a string, or anything else for no answer yet
	set := func(v any) { answer.Store([]any{v}) }
	set(nil)
	source := poll.New(20*time.Millisecond, func(ctx context.Context, q string) (string, error) {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			switch v := answer.Load().([]any)[0].(type) {
			case error:
				return "", v
			case string:
				return q + v, nil
			}
		}
		return "", ctx.Err()
	}, poll.Timeout(time.Hour))
	b.run(appliesConfigMaps, func(ctx context.Context, p *converge.Pass, s *Site) error {
		s.Status.Note = "asking"
		value, err := source.Get(p, s.Spec.Text)
		if !poll.HasValue(err) {
			return fmt.Errorf("asking: %w", err)
		}
		s.Status.Note = value
		return errors.Join(err, p.Apply(ctx, b.page("index", value)))
	})
	site := b.createSite(SiteSpec{Text: "v"})
	if ready := b.awaitReason(site, "Pending"); ready.Status != metav1.ConditionUnknown {
		t.Errorf("want Ready=Unknown, got %v", ready)
	}
	set("1")
	b.awaitNote(site, "v1")
	b.expectNoPass(func() {}) // although the source is polled

	set(errors.New("down"))
	b.expectContains(b.awaitReason(site, "SourceFailed").Message, "down")
	b.awaitPage("index", "v1")
	set("1")
	b.awaitReason(site, "Succeeded")

	set(nil)
	b.expectRest()
	before := b.passes.Load()
	set("1")
	b.awaitPasses(before + 1)
	b.ExpectQuiet(t)
}

func TestASkippedObjectKeepsItsStatus(t *testing.T) {
	b := newBed(t)
	b.run(nil, func(_ context.Context, _ *converge.Pass, s *Site) error {
		s.Status.Note = "ours"
		return converge.ErrSkip
	})
	b.createSite(SiteSpec{})
	b.awaitPasses(1)
	b.ExpectQuiet(t)
}

func TestConflictsThatLastAreReported(t *testing.T) {
	b := newSerialBed(t)
	was := *converge.ConflictPatience
	*converge.ConflictPatience = 200 * time.Millisecond
	t.Cleanup(func() { *converge.ConflictPatience = was })

	b.run(appliesConfigMaps, b.publish)
	stop := b.Fail(func(r settletest.Request) bool { return r.Verb == "apply" }, http.StatusConflict)
	site := b.createSite(SiteSpec{})
	b.expectContains(b.awaitReason(site, "Failed").Message, "applying ConfigMap")
	stop()
	b.awaitReason(site, "Succeeded")
}

func TestAPassThatRunsOutOfTimeIsReported(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) {
		sites.WithOptions(controller.Options{ReconciliationTimeout: 10 * time.Millisecond})
	}, func(ctx context.Context, _ *converge.Pass, _ *Site) error {
		<-ctx.Done()
		return ctx.Err()
	})
	b.expectContains(b.awaitReason(b.createSite(SiteSpec{}), "Failed").Message, "deadline exceeded")
}

func TestEventsOfOneReasonKeepTheirNotes(t *testing.T) {
	b := newBed(t)
	b.run(nil, func(_ context.Context, p *converge.Pass, s *Site) error {
		if s.Status.Note == "" {
			p.Event(corev1.EventTypeNormal, "Removed", "first")
			p.Event(corev1.EventTypeNormal, "Removed", "second %s", strings.Repeat("é", 2000))
		}
		s.Status.Note = "done"
		return nil
	})
	b.createSite(SiteSpec{})
	settletest.Eventually(t, func() error {
		notes := strings.Join(b.awaitEvents("Removed"), " ")
		if !strings.Contains(notes, "first") || !strings.Contains(notes, "second") {
			return fmt.Errorf("want both notes, got %q", notes)
		}
		return nil
	})
}

func TestAPendingAnswerOrASkipHidesNoError(t *testing.T) {
	for _, harmless := range []error{converge.ErrSyncing, poll.ErrPending, converge.ErrSkip} {
		t.Run(harmless.Error(), func(t *testing.T) {
			b := newBed(t)
			b.run(nil, func(_ context.Context, _ *converge.Pass, s *Site) error {
				if s.Labels == nil {
					return nil
				}
				return errors.Join(harmless, converge.Stalled("Broken", "the real error"))
			})
			site := b.createSite(SiteSpec{})
			b.awaitReason(site, "Succeeded")
			b.edit(site, `{"metadata": {"labels": {"team": "a"}}}`) // the generation stays
			if ready := b.awaitReason(site, "Broken"); ready.Message != "the real error" {
				t.Errorf("got %q", ready.Message)
			}
			b.expectRest()
		})
	}
}

func TestErrorsTurnTheirConditionsFalse(t *testing.T) {
	b := newBed(t)
	b.run(nil, func(_ context.Context, _ *converge.Pass, s *Site) error {
		converge.SetCondition(s, "Fetched", metav1.ConditionTrue, "Done", "")
		converge.SetCondition(s, "Built", metav1.ConditionTrue, "Done", "")
		return errors.Join(
			converge.WithCondition("Fetched", poll.ErrPending),
			fmt.Errorf("building: %w", converge.WithCondition("Built", converge.Stalled("BadInput", "no such page"))),
			converge.WithCondition("Served", converge.WithCondition("Routed", converge.Waiting("NoRoute", "soon"))),
			converge.WithCondition("Never", nil))
	})
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "BadInput")
	want := []string{"Fetched=True Done ", "Built=False BadInput building: no such page", "Routed=False NoRoute soon"}
	if diff := cmp.Diff(want, summary(site)[:3]); diff != "" || len(site.Status.Conditions) != 5 {
		t.Errorf("(-want +got):\n%s\nin %q", diff, summary(site))
	}
	b.expectRest()
}

func TestAReasonThatTheAPIRefusesDoesNotLeaveReadyTrue(t *testing.T) {
	b := newBed(t)
	b.run(nil, func(_ context.Context, _ *converge.Pass, s *Site) error {
		converge.SetCondition(s, "Resolved", metav1.ConditionFalse, "", "no answer")
		return converge.Waiting("waiting for DNS", "no record yet")
	})
	site := b.createSite(SiteSpec{})
	b.expectContains(b.awaitReason(site, "InvalidReason").Message, "waiting for DNS", "no record yet")
	b.expectContains(condition(site, "Resolved").Message, "no answer")
	b.expectRest()
}

func TestControlCharactersAreSpelledOutInConditionsAndEvents(t *testing.T) {
	const text, spelled = "a\x1b[2J\r\u009b\u202eé", `a\x1b[2J\r\u009b\u202eé`
	b := newBed(t)
	b.run(nil, func(_ context.Context, p *converge.Pass, s *Site) error {
		converge.SetCondition(s, "Own", metav1.ConditionTrue, "Set", text+"\n")
		if b.passes.Load() == 1 {
			p.Event(corev1.EventTypeNormal, "Noted", "%s", text)
		}
		return converge.Stalled("Bad", "%s", text)
	})
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "Bad")
	want := []string{"Own=True Set " + spelled + `\n`, "Ready=False Bad " + spelled, "Stalled=True Bad " + spelled}
	if diff := cmp.Diff(want, summary(site)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	b.expectContains(b.awaitEvents("Noted")[0], spelled)
	b.expectContains(b.awaitEvents("Bad")[0], spelled)
	b.expectRest()
	b.expectCount("writes", b.Writes(), 1)
}
