package poll_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/poll"
)

const interval = time.Minute

var errDown = errors.New("down")

type fetchFunc = func(context.Context, string) (string, error)

// A bed is a poller, its source, and a stand-in for a controller's queue. Every
// test also shows that nothing is left running: synctest fails it otherwise.
type bed struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	t       *testing.T
	poller  *poll.Poller[string, string]
	readers poll.Readers
	stop    context.CancelFunc

	mu      sync.Mutex
	fetch   fetchFunc
	fetches []time.Time
	woken   []string
}

func run(t *testing.T, test func(*bed), opts ...poll.Option) {
	synctest.Test(t, func(t *testing.T) {
		b := &bed{t: t}
		b.answer("one", nil)
		b.poller = poll.New(interval, func(ctx context.Context, q string) (string, error) {
			b.mu.Lock()
			fetch := b.fetch
			b.fetches = append(b.fetches, time.Now())
			b.mu.Unlock()
			return fetch(ctx, q)
		}, opts...)
		ctx, stop := context.WithCancel(t.Context())
		b.stop = stop
		if err := b.readers.Start(ctx, b); err != nil {
			t.Fatal(err)
		}
		test(b)
	})
}

func (b *bed) Add(req reconcile.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.woken = append(b.woken, req.Name)
}

func (b *bed) serve(fetch fetchFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fetch = fetch
}

// answer makes every fetch take a second.
func (b *bed) answer(value string, err error) {
	b.serve(func(context.Context, string) (string, error) {
		select {
		case <-time.After(time.Second):
		case <-b.t.Context().Done():
		}
		return value, err
	})
}

// reconcile reads the queries on behalf of an object, and returns the last answer.
func (b *bed) reconcile(name string, queries ...string) (value string, err error) {
	var req reconcile.Request
	req.Name = name
	reader, done := b.readers.For(req)
	defer done()
	for _, q := range queries {
		value, err = b.poller.Get(reader, q)
	}
	return value, err
}

func (b *bed) expect(wantValue string, wantErr error) {
	b.t.Helper()
	value, err := b.reconcile("a", "q")
	if value != wantValue || !errors.Is(err, wantErr) || poll.HasValue(err) != (wantValue != "") {
		b.t.Fatalf("want %q, %v; got %q, %v, and HasValue is %t", wantValue, wantErr, value, err, poll.HasValue(err))
	}
}

// pass lets time go by, checks who was woken, and returns when fetches began.
func (b *bed) pass(d time.Duration, woken ...string) []time.Time {
	b.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.Sort(b.woken)
	if !slices.Equal(b.woken, woken) {
		b.t.Fatalf("want %v woken, got %v", woken, b.woken)
	}
	fetches := b.fetches
	b.woken, b.fetches = nil, nil
	return fetches
}

// expectPauses checks the pauses between fetches, which jitter may lengthen by a tenth.
func (b *bed) expectPauses(fetches []time.Time, want ...time.Duration) {
	b.t.Helper()
	for i, pause := range want {
		if got := fetches[i+1].Sub(fetches[i]) - time.Second; got < pause || got > pause+pause/10 {
			b.t.Errorf("pause %d: want %v, got %v", i, pause, got)
		}
	}
}

func TestReadersAreWokenOnlyByAChange(t *testing.T) {
	run(t, func(b *bed) {
		b.expect("", poll.ErrPending)
		b.expectPauses(b.pass(time.Hour, "a"), interval, interval, interval)
		b.expect("one", nil)
		b.answer("two", nil)
		b.pass(time.Hour, "a")
		b.expect("two", nil)
	})
}

func TestOneQueryIsFetchedOnceForAllItsReaders(t *testing.T) {
	run(t, func(b *bed) {
		for name, q := range map[string]string{"a": "q", "b": "q", "c": "q", "d": "other"} {
			_, _ = b.reconcile(name, q)
		}
		if fetches := b.pass(interval, "a", "b", "c", "d"); len(fetches) != 2 {
			b.t.Fatalf("want 2 fetches, got %d", len(fetches))
		}
	})
}

func TestAFailureKeepsTheLastGoodValue(t *testing.T) {
	run(t, func(b *bed) {
		b.answer("partial", errDown)
		b.expect("", poll.ErrPending)
		b.pass(time.Hour, "a")
		b.expect("", errDown)

		b.answer("one", nil)
		b.pass(time.Hour, "a")
		for _, err := range []error{errDown, errors.New("another cause")} {
			b.answer("partial", err)
			b.pass(time.Hour, "a")
			b.expect("one", err)
		}
		b.answer("one", nil)
		b.pass(time.Hour, "a")
		b.expect("one", nil)
	})
}

func TestANewLocalPortIsNotANewError(t *testing.T) {
	run(t, func(b *bed) {
		port := 40000
		b.serve(func(context.Context, string) (string, error) {
			port++
			return "", fmt.Errorf("read tcp 127.0.0.1:%d->127.0.0.1:443: connection reset by peer", port)
		})
		_, _ = b.reconcile("a", "q")
		b.pass(time.Hour, "a")
	})
}

func TestFailuresBackOffUpToTheInterval(t *testing.T) {
	run(t, func(b *bed) {
		b.answer("", errDown)
		b.expect("", poll.ErrPending)
		const s = time.Second
		b.expectPauses(b.pass(3*time.Hour, "a"), s, 2*s, 4*s, 8*s, 16*s, 32*s, interval, interval)
	})
}

type throttled time.Duration

func (throttled) Error() string               { return "throttled" }
func (d throttled) RetryAfter() time.Duration { return time.Duration(d) }

func (b *bed) expectConfirmed(wantValue, wantErr string) {
	b.t.Helper()
	var req reconcile.Request
	req.Name = "a"
	reader, done := b.readers.For(req)
	defer done()
	value, err := b.poller.GetConfirmed(reader, "q")
	if value != wantValue || !strings.Contains(fmt.Sprint(err), wantErr) {
		b.t.Fatalf("want %q and an error with %q; got %q, %v", wantValue, wantErr, value, err)
	}
}

func TestASecondLookFollowsWithinSecondsAndOnlyIfAskedFor(t *testing.T) {
	run(t, func(b *bed) {
		b.expectConfirmed("", poll.ErrPending.Error())
		b.pass(10*time.Second, "a")
		b.expectConfirmed("", poll.ErrPending.Error())
		b.expect("one", nil)
		if fetches := b.pass(10*time.Second, "a"); len(fetches) != 1 {
			b.t.Errorf("the second look took %d fetches", len(fetches))
		}
		b.expectConfirmed("one", "<nil>")

		b.answer("two", nil)
		b.pass(interval, "a")
		b.expect("two", nil)
		b.pass(2 * interval) // a poll confirms it too, and that is no news
		b.expectConfirmed("two", "<nil>")
	})
}

func TestAnAnswerThatKeepsChangingIsNeverConfirmed(t *testing.T) {
	run(t, func(b *bed) {
		b.serve(func(context.Context, string) (string, error) { return time.Now().String(), nil })
		b.expectConfirmed("", poll.ErrPending.Error())
		b.pass(time.Millisecond, "a")
		for _, pause := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			b.expectConfirmed("", poll.ErrPending.Error())
			b.pass(pause - time.Millisecond)
			b.pass(time.Millisecond, "a")
		}
		b.expectConfirmed("", "changes from one request to the next")

		b.answer("one", nil)
		b.pass(9*time.Second, "a")
		b.expectConfirmed("", "changes from one request to the next")
		b.pass(17*time.Second, "a")
		b.expectConfirmed("one", "<nil>")
	})
}

func TestRetryAfterIsObeyedUpToAnHour(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{
		0: time.Second, 5 * interval: 5 * interval, 99 * time.Hour: time.Hour,
	} {
		run(t, func(b *bed) {
			b.answer("", fmt.Errorf("listing: %w", throttled(asked)))
			b.expect("", poll.ErrPending)
			b.expectPauses(b.pass(2*time.Hour, "a"), want)
		})
	}
}

func TestAFetchThatHangsTimesOut(t *testing.T) {
	run(t, func(b *bed) {
		b.serve(func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		})
		b.expect("", poll.ErrPending)
		b.pass(9 * time.Second)
		b.pass(time.Second, "a")
		b.expect("", context.DeadlineExceeded)
	}, poll.Timeout(10*time.Second))
}

func TestAPanicIsAnError(t *testing.T) {
	run(t, func(b *bed) {
		b.serve(func(context.Context, string) (string, error) { panic("odd answer") })
		_, _ = b.reconcile("a", "q")
		b.pass(time.Hour, "a")
		if _, err := b.reconcile("a", "q"); !strings.Contains(fmt.Sprint(err), "odd answer") {
			b.t.Fatalf("got %v", err)
		}
	})
}

func TestPollingStopsWithTheLastReader(t *testing.T) {
	for name, leave := range map[string]func(*bed){
		"it no longer asks":    func(b *bed) { _, _ = b.reconcile("a") },
		"the controller stops": func(b *bed) { b.stop() },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(b *bed) {
				_, _ = b.reconcile("a", "q")
				_, _ = b.reconcile("b", "q")
				_, _ = b.reconcile("b")
				b.pass(interval, "a")
				leave(b)
				if fetches := b.pass(time.Hour); len(fetches) > 0 {
					b.t.Fatalf("%d fetches for nobody", len(fetches))
				}
				b.expect("", poll.ErrPending)
			})
		})
	}
}

func TestInvalidateDiscardsAFetchThatIsUnderWay(t *testing.T) {
	run(t, func(b *bed) {
		b.expect("", poll.ErrPending)
		b.pass(time.Second / 2)
		b.answer("two", nil)
		b.poller.Invalidate("q")
		b.pass(time.Second * 3 / 4)
		b.expect("", poll.ErrPending)
		b.pass(time.Second, "a")
		b.expect("two", nil)

		b.poller.Invalidate("q")
		b.expect("", poll.ErrPending)
		b.pass(time.Second, "a") // although the value is the same
		b.expect("two", nil)
	})
}

func TestTheAgeIsThatOfTheStalestQuery(t *testing.T) {
	run(t, func(b *bed) {
		expectAge := func(want ...float64) {
			b.t.Helper()
			families, err := metrics.Registry.Gather()
			var got []float64
			for _, family := range families {
				for _, m := range family.GetMetric() {
					if family.GetName() == "settle_source_age_seconds" && m.GetLabel()[1].GetValue() == "aging" {
						got = append(got, m.GetGauge().GetValue())
					}
				}
			}
			if err != nil || !slices.Equal(got, want) {
				b.t.Fatalf("want the age %v, got %v and error %v", want, got, err)
			}
		}
		_, _ = b.reconcile("a", "q")
		b.pass(11*time.Second, "a")
		expectAge(10) // since the fetch ended

		b.answer("", errDown)
		_, _ = b.reconcile("b", "other")
		b.pass(90*time.Second, "a", "b")
		expectAge(100)
		_, _ = b.reconcile("a")
		expectAge(90)
		_, _ = b.reconcile("b")
		expectAge()
	}, poll.Named("aging"))
}
